"""Run Windows programs in a Wine prefix that belongs to this checkout."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
HOME = ROOT / ".wine"
PREFIX = HOME / "prefix"
PYTHON = HOME / "python"
DISABLED = [
    "mscoree",  # Offers to download .NET.
    "mshtml",  # Offers to download a browser engine.
    "winemenubuilder.exe",  # Adds entries to the desktop's menu.
    "winedbg.exe",  # Holds a crashed program open.
    "mountmgr.sys",  # Every stat() asks it for the volume, which triples the time of imports.
]


def windows_path(path: Path) -> str:
    """Return the path as Windows programs see it. Wine maps the drive Z: to the root folder."""
    return "Z:" + str(path).replace("/", "\\")


def environment() -> dict[str, str]:
    """Return the variables for Wine. Few are inherited, as Windows programs would see them all."""
    return {
        "PATH": os.environ["PATH"],
        "HOME": str(HOME),  # Wine links a prefix's Documents and Desktop into the home folder.
        "LC_ALL": "C.UTF-8",  # The encoding of file names on the Linux side.
        "PYTHONWARNDEFAULTENCODING": "1",
        "WINEPREFIX": str(PREFIX),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": ",".join(DISABLED) + "=",
        "WINEPATH": ";".join(map(windows_path, [PYTHON, PYTHON / "Library" / "bin"])),
    }


@contextlib.contextmanager
def server() -> Iterator[None]:
    """Start this prefix's wineserver, and end it and its programs when the block ends."""
    PREFIX.mkdir(parents=True, exist_ok=True)
    quiet = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
    subprocess.run(["wineserver", "--persistent"], env=environment(), **quiet)
    try:
        # Wine's services start with the first program, and would hold its pipes open.
        subprocess.run(["wine", "winecfg", "-v", "win10"], env=environment(), check=True, **quiet)
        yield
    finally:
        subprocess.run(["wineserver", "--kill"], env=environment(), **quiet)


def run_python(*arguments: str) -> int:
    """Run the Windows Python in the checkout, copy its output and return its exit status."""
    # Under Wine, Python starts reliably only when its standard streams are pipes.
    with subprocess.Popen(
        ["wine", PYTHON / "python.exe", *arguments],
        cwd=ROOT,
        env=environment(),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as process:
        process.stdin.close()
        while chunk := process.stdout.read1():
            sys.stdout.buffer.write(chunk)
            sys.stdout.buffer.flush()
    return process.returncode
