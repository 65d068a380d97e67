"""Build a wheel and an sdist, then install and try each way of getting readroom.

The git URL gives the last commit. The wheel is built from the sdist, and so from the work tree.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from devtools.toolchain import UV

ROOT = Path(__file__).resolve().parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]


def uv(*arguments: object) -> bool:
    return subprocess.run([*UV, *map(str, arguments)]).returncode == 0


def works(python: str, requirement: str, resolution: str, folder: Path) -> bool:
    installed = folder / "venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    # uv lowers only what it is asked for by name.
    extras = PROJECT["optional-dependencies"]
    direct = [*PROJECT["dependencies"], *extras["sql"], *extras["chat"]]
    named = direct if resolution == "lowest-direct" else []
    install = ("pip", "install", "--python", installed, "--resolution", resolution)
    tour = [installed, ROOT / "devtools" / "distribution" / "tour.py"]
    if not uv("venv", "--python", python, folder / "venv"):
        return False
    if not named:
        if not uv(*install, f"readroom @ {requirement}"):
            return False
        if subprocess.run([*tour, "--no-extras"], cwd=folder).returncode:
            return False
    is_installed = uv(*install, f"readroom[all] @ {requirement}", *named)
    return is_installed and subprocess.run(tour, cwd=folder).returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser("python3 dev.py packaging", description=__doc__)
    parser.add_argument(
        "pythons",
        nargs="*",
        default=["3.13", "3.14"],
        metavar="PYTHON",
        help="a version, which uv finds or fetches, or a path (default: 3.13 3.14)",
    )
    pythons = parser.parse_args().pythons
    failures = 0
    with tempfile.TemporaryDirectory() as temporary:
        if not uv("build", "--out-dir", temporary, ROOT):
            return 1
        wheel = next(Path(temporary).glob("*.whl")).as_uri()
        ways = [(wheel, "lowest-direct"), (wheel, "highest"), (f"git+{ROOT.as_uri()}", "highest")]
        for requirement, resolution in ways:
            for python in pythons:
                with tempfile.TemporaryDirectory() as folder:
                    passed = works(python, requirement, resolution, Path(folder))
                kind = "wheel" if requirement == wheel else "git URL"
                print("passed" if passed else "FAILED", kind, resolution, python, flush=True)
                failures += not passed
    return int(failures > 0)


sys.exit(main())
