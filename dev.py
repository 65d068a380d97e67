#!/usr/bin/env python3
"""Work on readroom from a checkout. Each command sets up .venv first, and needs only Python.

python3 dev.py sample       serve the bundled sample folder
python3 dev.py check        run every check: ruff, mypy, import-linter and the tests
python3 dev.py bench        measure readroom beside its peers (also needs Node.js)
python3 dev.py rig          compare real MCP clients with the client table (Linux, root)
python3 dev.py conformance  run the official MCP conformance suite (also needs Node.js 24)
python3 dev.py fuzz         fuzz readroom's own parsers: [TARGET] [--seconds N]
python3 dev.py packaging    install a wheel and a git URL, and run every command: [PYTHON...]
python3 dev.py pin          rewrite constraints.txt with today's versions
"""

import glob
import hashlib
import os
import shutil
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTHON = BIN / "python"
PINS = ROOT / "constraints.txt"
PROJECT = ROOT / "pyproject.toml"
# What the tests run beyond Python: a glob that finds it, and Debian's package.
SYSTEM_PACKAGES = [
    ("/usr/bin/chromium", "chromium"),
    ("/usr/lib/postgresql/*/bin/postgres", "postgresql"),
    ("/usr/sbin/mariadbd", "mariadb-server"),
    ("/usr/sbin/nginx", "nginx"),
]


def run(*command, **options):
    status = subprocess.run([str(part) for part in command], cwd=ROOT, **options).returncode
    if status:
        sys.exit(status)


def install(name, *requirements):
    """Install once for each state of the project's requirements."""
    wanted = hashlib.sha256(PINS.read_bytes() + PROJECT.read_bytes() + bytes(ROOT)).hexdigest()
    done = VENV / f"installed-{name}-{wanted[:16]}"
    if done.exists():
        return
    print("Setting up .venv ...", file=sys.stderr)
    if not (VENV / "pyvenv.cfg").exists():
        venv.create(VENV, with_pip=True)
    # stdin and stdout may already belong to an MCP client.
    pip = (PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check")
    run(*pip, "-c", PINS, *requirements, stdin=subprocess.DEVNULL, stdout=sys.stderr)
    done.touch()


def install_for_development():
    tools = tomllib.loads(PROJECT.read_text("utf-8"))["dependency-groups"]["dev"]
    install("dev", "-e", ".[all]", *tools)


def install_system_packages():
    """Only as root in CI. Elsewhere, tests that lack a program skip and say so."""
    missing = [package for probe, package in SYSTEM_PACKAGES if not glob.glob(probe)]
    if not (missing and os.environ.get("CI") and shutil.which("apt-get") and os.geteuid() == 0):
        return
    # Debian starts a package's service unless this script says no.
    policy, kept = Path("/usr/sbin/policy-rc.d"), Path("/usr/sbin/policy-rc.d.before-readroom")
    if policy.exists():
        policy.rename(kept)
    try:
        policy.write_text("#!/bin/sh\nexit 101\n", "utf-8")
        policy.chmod(0o755)
        quiet = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
        run("apt-get", "update", "-qq", env=quiet)
        run("apt-get", "install", "-qq", "-y", "--no-install-recommends", *missing, env=quiet)
    finally:
        policy.unlink(missing_ok=True)
        if kept.exists():
            kept.rename(policy)


def sample(*arguments):
    install("run", "-e", ".")
    run(BIN / "readroom", "serve", "examples/sample", *arguments)


def check(*arguments):
    install_for_development()
    install_system_packages()
    run(BIN / "ruff", "check")
    run(BIN / "ruff", "format", "--check")
    run(BIN / "mypy")
    if sys.platform != "win32":  # Finds calls that Windows lacks.
        run(BIN / "mypy", "--platform", "win32", "--cache-dir", ".mypy_cache/win32")
    run(BIN / "lint-imports", "--no-cache")
    strict = {**os.environ, "PYTHONWARNDEFAULTENCODING": "1"}
    run(BIN / "pytest", "-q", "-rfEs", "-n", "auto", "--dist", "loadgroup", *arguments, env=strict)


def bench(*arguments):
    install_for_development()
    run(PYTHON, "-m", "bench", *arguments)


def rig(*arguments):
    install_for_development()
    run(PYTHON, "-m", "rig", *arguments)


def conformance(*arguments):
    install_for_development()
    run(PYTHON, "-m", "conformance", *arguments)


def fuzz(*arguments):
    install_for_development()
    run(PYTHON, "-m", "fuzz", *arguments)


def packaging(*arguments):
    install("pin", "uv")
    run(PYTHON, "-m", "distribution", *arguments)


def pin():
    install("pin", "uv")
    PINS.unlink()
    options = ("--universal", "--python-version", "3.11", "--no-header", "--no-annotate", "--quiet")
    run(
        BIN / "uv",
        "pip",
        "compile",
        PROJECT,
        "--all-extras",
        "--group",
        "dev",
        *options,
        "-o",
        PINS,
    )


if __name__ == "__main__":
    every = (sample, check, bench, rig, conformance, fuzz, packaging, pin)
    commands = {command.__name__: command for command in every}
    if len(sys.argv) < 2 or sys.argv[1] not in commands:
        sys.exit(__doc__)
    try:
        commands[sys.argv[1]](*sys.argv[2:])
    except KeyboardInterrupt:
        sys.exit(130)
