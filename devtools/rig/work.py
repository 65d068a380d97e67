"""The work folder: Node.js, the pinned clients, sample files and the records of runs."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from devtools.rig.recipes import RECIPES
from readroom.core.profiles import ClientProfile

ROOT = Path(__file__).resolve().parents[2]


class CannotRun(Exception):
    """The rig could not be set up. That says nothing about a client."""


@dataclass(frozen=True)
class Work:
    path: Path

    @property
    def node_bin(self) -> Path:
        return self.path / "node" / "bin"

    @property
    def samples(self) -> Path:
        return self.path / "samples"

    def installed(self, client_id: str) -> Path:
        return self.path / "clients" / RECIPES[client_id].folder

    def records(self, client_id: str, trial_name: str) -> Path:
        return self.path / "runs" / client_id / trial_name

    def install(self, client: ClientProfile) -> None:
        """Install the version that the table names. No package's install script runs."""
        if not (self.node_bin / "node").exists():
            if not shutil.which("micromamba"):
                raise CannotRun(f"Install micromamba, or put Node.js 24 in {self.node_bin.parent}.")
            into = self.node_bin.parent
            self._run("micromamba", "create", "-yq", "-p", into, "-c", "conda-forge", "nodejs=24")
        package, version = RECIPES[client.id].package, pinned_version(client)
        folder = self.installed(client.id)
        manifest = folder / "node_modules" / package / "package.json"
        if not manifest.exists() or json.loads(manifest.read_bytes())["version"] != version:
            quiet = ("--ignore-scripts", "--no-audit", "--no-fund")
            self._run("npm", "install", "--prefix", folder, *quiet, f"{package}@{version}")

    def _run(self, *command: object) -> None:
        words = [str(word) for word in command]
        print(*words, file=sys.stderr, flush=True)
        path = f"{self.node_bin}{os.pathsep}{os.environ.get('PATH', '')}"
        ended = subprocess.run(words, env={**os.environ, "PATH": path}, stdout=sys.stderr)
        if ended.returncode:
            raise CannotRun(f"{words[0]} ended with status {ended.returncode}.")


def pinned_version(client: ClientProfile) -> str:
    return next(fact.version for fact in client.facts.values() if fact.evidence == "run")
