"""Find or install the programs that the development tools run: Node.js, ripgrep and uv."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

NODE_MAJOR = 26
RIPGREP_MAJOR = 15
UV = (sys.executable, "-m", "uv", "--quiet")


class Unavailable(Exception):
    """A program is missing, and could not be installed."""


def node(folder: Path, not_under: Iterable[str] = ()) -> Path:
    """Return the node on PATH if its version is right, or else one installed in `folder`."""
    return _program("node", "nodejs", NODE_MAJOR, folder, not_under)


def ripgrep(folder: Path) -> Path:
    """Return the rg on PATH if its version is right, or else one installed in `folder`."""
    return _program("rg", "ripgrep", RIPGREP_MAJOR, folder)


def npm_install(node: Path, package: str, folder: Path) -> None:
    """Install an npm package into `folder`. No package's install script runs."""
    path = path_with(node)  # npm starts whichever node comes first.
    if not (npm := shutil.which("npm", path=path)):
        raise Unavailable(f"npm is neither beside {node} nor on PATH.")
    options = ("--ignore-scripts", "--no-audit", "--no-fund")
    _install(npm, "install", "--prefix", folder, *options, package, env=os.environ | {"PATH": path})


def path_with(program: Path) -> str:
    """Return PATH with the program's folder in front."""
    return os.pathsep.join([str(program.parent), *os.get_exec_path()])


def version(program: Path) -> str:
    """Return the version that the program prints, or "" if it prints none."""
    ended = subprocess.run([program, "--version"], stdin=subprocess.DEVNULL, capture_output=True)
    found = re.search(rb"\d+(\.\d+)+", ended.stdout)
    return found[0].decode() if found else ""


def _program(
    name: str, package: str, major: int, folder: Path, not_under: Iterable[str] = ()
) -> Path:
    def find(path: str | None) -> Path | None:
        found = shutil.which(name, path=path)
        is_right = found and version(Path(found)).startswith(f"{major}.")
        return Path(found).absolute() if is_right else None

    on_path = find(None)
    if on_path and not any(
        place.is_relative_to(top) for top in not_under for place in (on_path, on_path.resolve())
    ):
        return on_path
    prefix = folder / f"{package}-{major}"
    # On Windows, conda puts a program in any of these.
    places = os.pathsep.join(str(prefix / part) for part in ("bin", "", "Library/bin"))
    if not find(places) and shutil.which("micromamba"):
        channel = ("--override-channels", "--channel", "conda-forge")
        _install("micromamba", "create", "-yq", "--prefix", prefix, *channel, f"{package}={major}")
    if installed := find(places):
        return installed
    raise Unavailable(f"No usable {name} {major} was found. Put it, or micromamba, on PATH.")


def _install(*command: object, env: dict[str, str] | None = None) -> None:
    words = [str(word) for word in command]
    print(*words, file=sys.stderr, flush=True)
    ended = subprocess.run(words, env=env, stdin=subprocess.DEVNULL, stdout=sys.stderr)
    if ended.returncode:
        raise Unavailable(f"{Path(words[0]).name} ended with status {ended.returncode}.")
