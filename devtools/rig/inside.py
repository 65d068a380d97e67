"""Process 1 of the isolation. It takes a pickled trial on stdin, and gives back the outcome."""

import json
import os
import pickle
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from devtools.rig import isolation, model, tap
from devtools.rig.home import Home, write_entry
from devtools.rig.recipes import RECIPES, Setting
from devtools.rig.script import PROMPT_MARK, Script
from devtools.rig.trial import Outcome, Trial
from devtools.rig.work import Work


def run(work: Work, client_id: str, trial: Trial, folder: Path) -> Outcome:
    records, recipe = work.records(client_id, trial.name), RECIPES[client_id]
    wire = records / "mcp.jsonl"
    wire.touch()
    # Another hook may leave the tap out, and then there is no sign to wait for.
    patience = 25 if trial.register is write_entry else 5
    script = Script(trial.steps, lambda: _wait_for_listing(wire, patience))
    url = model.start(script.answer, records / "model.jsonl")
    installed = work.installed(client_id)
    launch = recipe.launch(Setting(url, f"{PROMPT_MARK} {trial.prompt}", folder, installed))
    environment = {
        "HOME": str(folder),
        "TMPDIR": str(folder / "tmp"),
        "PATH": f"{work.node.parent}:/usr/bin:/bin",
        "LANG": "C.UTF-8",
        "TERM": "xterm-256color",
        "DO_NOT_TRACK": "1",
        **launch.environment,
    }
    (folder / "w" / ".git").mkdir(parents=True)
    (folder / "tmp").mkdir()
    tapped = [sys.executable, tap.__file__, str(wire), *trial.server]
    program, outcome = installed / "node_modules" / recipe.program, script.outcome
    with open(records / "client.log", "wb") as log:
        home = Home(folder, client_id, work.readroom, tapped, environment, log)
        for name, content in launch.files.items():
            home.add(name, content)
        try:
            trial.register(home)
            if launch.first:
                home.run(program, *launch.first)
            home.run(program, *launch.arguments)
        except (subprocess.SubprocessError, OSError) as error:
            outcome.failure = str(error)
    if not outcome.failure and not script.is_finished:
        outcome.failure = "The client stopped before the model's last step."
    outcome.messages = tap.recorded(wire)
    steps = {name: received.strings for name, received in outcome.steps.items()}
    (records / "steps.json").write_text(json.dumps(steps, ensure_ascii=False, indent=1), "utf-8")
    return outcome


def _wait_for_listing(wire: Path, seconds: float) -> None:
    end = time.monotonic() + seconds
    listed = re.compile(rb'"(tools|resources)": ?\[|"error": ?\{')
    while time.monotonic() < end and not listed.search(wire.read_bytes()):
        time.sleep(0.1)
    time.sleep(1)  # No client says when it has taken the list in.


def main() -> None:
    work, client_id, trial, visible = pickle.load(sys.stdin.buffer)
    isolation.seal(visible)
    os.chdir(work.path)
    answer = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # A hook may print.
    with tempfile.TemporaryDirectory("", "home-", work.path / "runs", True) as folder, answer:
        pickle.dump(run(work, client_id, trial, Path(folder)), answer)


if __name__ == "__main__":
    main()
