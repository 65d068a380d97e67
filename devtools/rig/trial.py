"""One run of one client: what the model is to do, and what it received."""

import json
import pickle
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from devtools.rig import isolation
from devtools.rig.home import Home, write_entry
from devtools.rig.work import ROOT, CannotRun, Work, python_folders

_MEDIA = re.compile(r"/(source/data|inlineData/data|image_url(/url)?|file_data)$")
_PNG_IN_BASE64 = "iVBORw0K"


class Step(NamedTuple):
    """A call by the model, of a server's tool or of one of the client's own."""

    pattern: str  # Finds the tool, under whatever name the client gives it.
    arguments: dict
    names_server: bool = False


def call(tool: str, **arguments: object) -> Step:
    return Step(rf"(^|[_:.-]){re.escape(tool)}$", arguments)


def read(uri: str) -> Step:
    return Step(r"(read|access)_?mcp_?resource(tool)?$", {"uri": uri}, names_server=True)


LIST = Step(r"list_?mcp_?resources(tool)?$", {}, names_server=True)
LIST_EVERY_SERVER = LIST._replace(names_server=False)
LIST_TEMPLATES = Step(r"list_?mcp_?resource_?templates(tool)?$", {}, names_server=True)


@dataclass(frozen=True)
class Trial:
    name: str
    server: list[str]
    steps: dict[str, Step]
    prompt: str = "go"
    register: Callable[[Home], None] = write_entry  # A module's function, since it is pickled.


@dataclass
class Received:
    """The strings that one request to the model added, each with its place in the request."""

    strings: list[tuple[str, str]] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "\n".join(text for place, text in self.strings if not _MEDIA.search(place))

    @property
    def picture(self) -> str:
        """What became of a PNG, in the client table's words."""
        if any(_MEDIA.search(place) for place, _ in self.strings):
            return "image"
        if _PNG_IN_BASE64 in self.text:
            return "base64 text"
        if re.search(r"(?<![:/\w])/[\w./-]+\.png", self.text):
            return "file path"
        return "placeholder" if "image/png" in self.text else "dropped"

    def holds(self, wanted: str) -> bool:
        """Some clients show the model a result JSON-escaped, once or twice."""
        text = self.text
        for _ in range(3):
            if wanted in text:
                return True
            wanted = json.dumps(wanted, ensure_ascii=False)[1:-1]
        return False


@dataclass
class Outcome:
    prompt: Received = field(default_factory=Received)
    steps: dict[str, Received] = field(default_factory=dict)  # Empty if no tool could do it.
    messages: list[dict] = field(default_factory=list)  # From the tap, in both directions.
    failure: str = ""

    def requests(self, method: str) -> list[dict]:
        return [sent.get("params") or {} for sent in self.messages if sent.get("method") == method]


class Broke(Exception):
    """A client did not get through a trial, so nothing can be concluded from it."""


class Verdict(NamedTuple):
    subject: str
    expected: object
    observed: object = None
    unchecked: str = ""  # Why the rig cannot tell.

    @property
    def is_mismatch(self) -> bool:
        return not self.unchecked and self.expected != self.observed


def server(name: str, *arguments: object, python: object = sys.executable) -> list[str]:
    return [
        str(python),
        str(ROOT / "devtools" / "rig" / "servers" / f"{name}.py"),
        *map(str, arguments),
    ]


def play(work: Work, client_id: str, trial: Trial) -> Outcome:
    records = work.records(client_id, trial.name)
    shutil.rmtree(records, ignore_errors=True)
    records.mkdir(parents=True)
    pythons = python_folders(Path(sys.executable)) | python_folders(work.python)
    visible = {ROOT, work.path, work.docs, *pythons}
    ended = subprocess.run(
        isolation.around([sys.executable, "-B", "-m", "devtools.rig.inside"]),
        cwd=ROOT,
        input=pickle.dumps((work, client_id, trial, visible)),
        capture_output=True,
    )
    if ended.returncode:
        said = ended.stderr.decode("utf-8", "replace")[-800:]
        raise CannotRun(f"The isolated run failed: {said}")
    outcome = pickle.loads(ended.stdout)
    if outcome.failure:
        raise Broke(f"{outcome.failure} See {records}")
    return outcome
