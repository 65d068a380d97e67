"""A run's temporary home folder. A trial's `register` hook is given one, inside the isolation."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from devtools.rig.recipes import RECIPES


@dataclass(frozen=True)
class Home:
    path: Path
    client_id: str
    readroom: list[str]  # The command of the copy that is tried.
    server: list[str]  # The trial's server, behind the tap that records its messages.
    environment: dict[str, str]  # All that the client is given.
    log: IO[bytes]

    def start(self, *command: object, **variables: str) -> subprocess.Popen:
        """Start a program as the client is started. It ends with the run, at the latest."""
        return subprocess.Popen(
            [str(word) for word in command],
            env=self.environment | variables,
            cwd=self.path / "w",
            stdin=subprocess.DEVNULL,
            stdout=self.log,
            stderr=self.log,
        )

    def run(self, *command: object, timeout: float = 120) -> None:
        if status := self.start(*command).wait(timeout):
            raise subprocess.CalledProcessError(status, Path(str(command[0])).name)

    def add(self, name: str, content: str | dict) -> None:
        """Append text to a file, or add keys to a JSON file."""
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        before = file.read_text("utf-8") if file.exists() else ""
        if isinstance(content, dict):
            file.write_text(json.dumps(json.loads(before or "{}") | content), "utf-8")
        else:
            file.write_text(before + content, "utf-8")


def write_entry(home: Home) -> None:
    """The default hook: name the server in the client's config file."""
    recipe = RECIPES[home.client_id]
    home.add(recipe.config, recipe.entry(home.server))
