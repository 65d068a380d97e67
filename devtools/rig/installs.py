"""Check that an entry written by `readroom install` delivers a file to the model."""

import json
from collections.abc import Iterator

from devtools.rig import http
from devtools.rig.arrivals import deliver
from devtools.rig.home import Home
from devtools.rig.recipes import RECIPES, SERVER_NAME
from devtools.rig.trial import Verdict
from devtools.rig.work import Work
from readroom.core.profiles import ClientProfile


def _install(home: Home, *target: str) -> None:
    home.run(*home.readroom, "install", home.client_id, "--name", SERVER_NAME, *target)
    if home.client_id in ("gemini", "qwen"):  # The approval that a person would give when asked.
        file = home.path / RECIPES[home.client_id].config
        settings = json.loads(file.read_bytes())
        settings["mcpServers"][SERVER_NAME]["trust"] = True
        file.write_text(json.dumps(settings), "utf-8")


def install_folder(home: Home) -> None:
    _install(home, home.server[-1])


def install_url(home: Home) -> None:
    home.environment["TEAM_TOKEN"] = http.TOKEN
    _install(home, http.serve(home), "--header", "Authorization: Bearer ${TEAM_TOKEN}")


def check(work: Work, client: ClientProfile) -> Iterator[Verdict]:
    yield deliver(work, client, "install-folder", install_folder)
    yield deliver(work, client, "install-url", install_url)
