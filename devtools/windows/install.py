"""Install a Windows Python, the pinned wheels and shims for Wine 8 into .wine."""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

from devtools.windows.wine import HOME, PYTHON, ROOT

VERSION = "3.13"
PINS = ROOT / "constraints.txt"
SITE_PACKAGES = PYTHON / "Lib" / "site-packages"
# A WMI query or a call to CopyFile2 aborts Wine 8. The standard library can do without both.
# Its locking() fails without an errno, where Windows gives EACCES.
SITECUSTOMIZE = """import _winapi
import errno
import msvcrt
import sys

sys.modules["_wmi"] = None
del _winapi.CopyFile2


def locking(*arguments, original=msvcrt.locking):
    try:
        original(*arguments)
    except OSError as error:
        raise OSError(error.errno or errno.EACCES, error.strerror) from None


msvcrt.locking = locking
"""


def run(*command: object) -> None:
    subprocess.run([str(part) for part in command], cwd=ROOT, check=True)


def install_python() -> None:
    channel = ("--override-channels", "--channel", "conda-forge", "--platform", "win-64")
    folders = ("--root-prefix", HOME / "mamba", "--prefix", PYTHON)
    run("micromamba", "create", "--quiet", "--yes", *channel, *folders, f"python={VERSION}")


def install_wheels() -> None:
    # uv judges a requirement's markers by the target system, and pip by the host.
    target = ("--python-platform", "x86_64-pc-windows-msvc", "--python-version", VERSION)
    options = ("--quiet", "--constraints", PINS, "--target", SITE_PACKAGES)
    requirements = ("--editable", ".[all]", "--group", "dev")
    run(sys.executable, "-m", "uv", "pip", "install", *target, *options, *requirements)
    # The editable install wrote a Linux path, which is right only while the current drive is Z:.
    source = os.path.relpath(ROOT / "src", SITE_PACKAGES)
    next(SITE_PACKAGES.glob("*readroom.pth")).write_text(f"{source}\n", "utf-8")


def install_shims() -> None:
    # Wheels written in Rust import bcryptprimitives.dll, which Wine 8 lacks.
    exports = HOME / "bcryptprimitives.def"
    exports.write_text("EXPORTS\nProcessPrng = advapi32.SystemFunction036\n", "utf-8")
    library = PYTHON / "bcryptprimitives.dll"
    run("ld", "-m", "i386pep", "--shared", "--entry", "0", "-o", library, exports)
    (SITE_PACKAGES / "sitecustomize.py").write_text(SITECUSTOMIZE, "utf-8")


def install() -> None:
    """Install everything, unless it is there and the requirements have not changed."""
    inputs = (PINS, ROOT / "pyproject.toml", Path(__file__))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in inputs)).hexdigest()
    done = PYTHON / f"installed-{digest[:16]}"
    if done.exists():
        return
    print(f"Setting up .wine with Python {VERSION} for Windows ...", file=sys.stderr)
    if PYTHON.exists():
        shutil.rmtree(PYTHON)
    install_python()
    install_wheels()
    install_shims()
    done.touch()
