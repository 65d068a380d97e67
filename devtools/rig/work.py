"""The work folder: Node.js, the pinned clients, sample files and the records of runs."""

import functools
import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

from devtools import toolchain
from devtools.rig.recipes import RECIPES
from readroom.core.profiles import ClientProfile

ROOT = Path(__file__).resolve().parents[2]


class CannotRun(Exception):
    """The rig could not be set up. That says nothing about a client."""


@dataclass(frozen=True)
class Work:
    path: Path
    node: Path
    python: Path  # Has the copy of readroom that is tried.
    docs: Path

    @property
    def readroom(self) -> list[str]:
        return [str(self.python), "-P", "-m", "readroom"]

    @property
    def samples(self) -> Path:
        return self.path / "samples"

    def installed(self, client_id: str) -> Path:
        return self.path / "clients" / RECIPES[client_id].folder

    def records(self, client_id: str, trial_name: str) -> Path:
        return self.path / "runs" / client_id / trial_name

    def install(self, client: ClientProfile) -> None:
        """Install the version that the table names."""
        package, version = RECIPES[client.id].package, pinned_version(client)
        folder = self.installed(client.id)
        manifest = folder / "node_modules" / package / "package.json"
        if not manifest.exists() or json.loads(manifest.read_bytes())["version"] != version:
            toolchain.npm_install(self.node, f"{package}@{version}", folder)


@functools.cache
def python_folders(python: Path) -> frozenset[Path]:
    """Return the folders that this Python needs to run. Refuse one that lacks readroom."""
    script = "import readroom, sys; print(sys.prefix, sys.base_prefix, sep='\\n')"
    ended = subprocess.run([python, "-I", "-c", script], capture_output=True, encoding="utf-8")
    if ended.returncode:
        raise CannotRun(f"{python} cannot import readroom. Give the Python of an installed copy.")
    return frozenset({*map(Path, ended.stdout.splitlines()), python.resolve().parent.parent})


def pinned_version(client: ClientProfile) -> str:
    return next(fact.version for fact in client.facts.values() if fact.evidence == "run")
