"""Set up .wine if needed, then run pytest there with this command's arguments."""

import contextlib
import platform
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator

from devtools.windows import wine
from devtools.windows.install import install

PROGRAMS = {
    "wine": "Debian's packages wine and wine64",
    "wineserver": "Debian's packages wine and wine64",
    "ld": "Debian's package binutils",
    "micromamba": "conda-forge's package micromamba",
}


@contextlib.contextmanager
def exclusive() -> Iterator[None]:
    """Refuse a second run in this checkout, since the first to finish would end the other."""
    import fcntl  # Windows lacks it, and must get as far as the message in main().

    wine.HOME.mkdir(exist_ok=True)
    with open(wine.HOME / "lock", "wb") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            sys.exit("Another `dev.py windows` is using .wine. Run this one when it has ended.")
        yield


def main() -> int:
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        sys.exit("This command needs x86-64 Linux. On Windows, run: python dev.py check")
    for program, package in PROGRAMS.items():
        if not shutil.which(program):
            sys.exit(f"{program} was not found. Install {package}.")
    try:
        with exclusive():
            install()
            with wine.server():
                return wine.run_python("-m", "pytest", "-q", "-rfEs", *sys.argv[1:])
    except subprocess.CalledProcessError as error:
        command = shlex.join(error.cmd)
        sys.exit(f"Setting up .wine failed: `{command}` exited with status {error.returncode}.")


sys.exit(main())
