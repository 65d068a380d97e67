#!/usr/bin/env python3
"""Work on readroom from a checkout. Each command sets up .venv first, and needs only Python.

python3 dev.py sample       serve the bundled sample folder
python3 dev.py check        run every check: wheels, ruff, mypy, import-linter and the tests
python3 dev.py wheels       check that every dependency has a wheel for each supported system
python3 dev.py windows      run the tests on a Windows Python under Wine (x86-64 Linux)
python3 dev.py bench        measure readroom beside its peers
python3 dev.py rig          compare real MCP clients with the client table (Linux, root)
python3 dev.py conformance  run the official MCP conformance suite
python3 dev.py fuzz         fuzz readroom's own parsers: [TARGET] [--seconds N]
python3 dev.py packaging    install a wheel and a git URL, and run every command: [PYTHON...]
python3 dev.py pin          rewrite constraints.txt with today's versions

Set UV_PYTHON to a version or a path to choose the Python of .venv.
"""

import functools
import glob
import hashlib
import os
import platform
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
SCRIPTS = "Scripts" if os.name == "nt" else "bin"
VENV = ROOT / ".venv"
BIN = VENV / SCRIPTS
PYTHON = BIN / "python"
PINS = ROOT / "constraints.txt"
PROJECT = ROOT / "pyproject.toml"

NEWEST_PYTHON = (ROOT / ".python-version").read_text("utf-8").strip()
PORTABLE_PYTHON = "3.13"  # The newest for which every dependency has wheels on every system.
SUPPORTED = [
    ("x86_64-pc-windows-msvc", PORTABLE_PYTHON),
    ("aarch64-apple-darwin", PORTABLE_PYTHON),
    ("aarch64-unknown-linux-gnu", PORTABLE_PYTHON),
    ("x86_64-unknown-linux-gnu", PORTABLE_PYTHON),
    ("x86_64-unknown-linux-gnu", NEWEST_PYTHON),
]
OLDEST_MACOS = "15.0"

# What the tests run beyond Python: a glob that finds it, and Debian's package.
SYSTEM_PACKAGES = [
    ("/usr/bin/chromium", "chromium"),
    ("/usr/lib/postgresql/*/bin/postgres", "postgresql"),
    ("/usr/sbin/mariadbd", "mariadb-server"),
    ("/usr/sbin/nginx", "nginx"),
]
# During set-up, stdin and stdout may already belong to an MCP client.
OFF_STDIO = {"stdin": subprocess.DEVNULL, "stdout": sys.stderr}


def run(*command, **options):
    status = subprocess.run([str(part) for part in command], cwd=ROOT, **options).returncode
    if status:
        sys.exit(status)


def fingerprint(*values):
    return hashlib.sha256(repr(values).encode()).hexdigest()[:16]


@functools.cache
def find_uv():
    """Return the path of the pinned uv, installing it into .uv on first use."""
    pin = next(line for line in PINS.read_text("utf-8").splitlines() if line.startswith("uv=="))
    home = ROOT / ".uv"
    done = home / f"installed-{fingerprint(pin)}"
    if not done.exists():
        venv.create(home, with_pip=True, clear=True)
        pip = (home / SCRIPTS / "python", "-m", "pip")
        run(*pip, "install", "--quiet", "--disable-pip-version-check", pin, **OFF_STDIO)
        done.touch()
    return home / SCRIPTS / "uv"


def wanted_python():
    has_newest_wheels = sys.platform == "linux" and platform.machine() == "x86_64"
    return os.environ.get("UV_PYTHON") or (NEWEST_PYTHON if has_newest_wheels else PORTABLE_PYTHON)


def make_venv():
    """Create .venv, replacing one that was made for another Python or in another folder."""
    done = VENV / f"python-{fingerprint(wanted_python(), ROOT)}"
    if done.exists() and shutil.which(PYTHON):
        return
    print(f"Setting up .venv with Python {wanted_python()} ...", file=sys.stderr)
    options = ("--quiet", "--clear", "--python", wanted_python())
    run(find_uv(), "venv", *options, VENV, **OFF_STDIO)
    done.touch()


def once(step):
    """Run a step in .venv once for each state of the project's requirements."""

    @functools.wraps(step)
    def run_if_needed():
        make_venv()
        done = VENV / f"{step.__name__}-{fingerprint(PINS.read_bytes(), PROJECT.read_bytes())}"
        if not done.exists():
            step()
            done.touch()

    return run_if_needed


def install(*requirements):
    options = ("--quiet", "--compile-bytecode", "--python", VENV, "--constraints", PINS)
    run(find_uv(), "pip", "install", *options, *requirements, **OFF_STDIO)


@once
def install_for_use():
    install("-e", ".")


@once
def install_for_development():
    install("-e", ".[all]", "--group", "dev")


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


def resolve(*options, **run_options):
    """Resolve the project's requirements with every extra, without installing them."""
    plain = ("--quiet", "--no-header", "--no-annotate", "--python", VENV)
    run(find_uv(), "pip", "compile", PROJECT, "--all-extras", *plain, *options, **run_options)


def sample(*arguments):
    install_for_use()
    run(BIN / "readroom", "serve", "examples/sample", *arguments)


def wheels():
    make_venv()
    environment = {**os.environ, "MACOSX_DEPLOYMENT_TARGET": OLDEST_MACOS}
    for system, version in SUPPORTED:
        print(f"Resolving wheels for Python {version} on {system}", flush=True)
        target = ("--python-platform", system, "--python-version", version)
        only_wheels = ("--only-binary", ":all:", "--constraints", PINS)
        resolve(*target, *only_wheels, env=environment, stdout=subprocess.DEVNULL)


def check(*arguments):
    install_for_development()
    install_system_packages()
    once(wheels)()
    run(BIN / "ruff", "check")
    run(BIN / "ruff", "format", "--check")
    run(BIN / "mypy")
    if sys.platform != "win32":  # Finds calls that Windows lacks.
        run(BIN / "mypy", "--platform", "win32", "--cache-dir", ".mypy_cache/win32")
    run(BIN / "lint-imports", "--no-cache")
    strict = {**os.environ, "PYTHONWARNDEFAULTENCODING": "1"}
    run(BIN / "pytest", "-q", "-rfEs", "-n", "auto", *arguments, env=strict)


def pin():
    make_venv()
    everywhere = ("--universal", "--python-version", PORTABLE_PYTHON)
    resolve("--group", "dev", *everywhere, "--upgrade", "-o", PINS)


def run_tool(package, *arguments):
    install_for_development()
    run(PYTHON, "-m", package, *arguments)


COMMANDS = {
    "sample": sample,
    "check": check,
    "wheels": wheels,
    "pin": pin,
    "windows": functools.partial(run_tool, "devtools.windows"),
    "bench": functools.partial(run_tool, "devtools.bench"),
    "rig": functools.partial(run_tool, "devtools.rig"),
    "conformance": functools.partial(run_tool, "devtools.conformance"),
    "fuzz": functools.partial(run_tool, "devtools.fuzz"),
    "packaging": functools.partial(run_tool, "devtools.distribution"),
}

if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in COMMANDS:
        sys.exit(__doc__)
    try:
        COMMANDS[sys.argv[1]](*sys.argv[2:])
    except KeyboardInterrupt:
        sys.exit(130)
