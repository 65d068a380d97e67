"""Check that a model can list, search and read a real folder of docs after `readroom install`."""

import collections
import functools
import re
import subprocess
from collections.abc import Iterator
from typing import NamedTuple

from devtools.rig.arrivals import holds
from devtools.rig.installs import install_folder
from devtools.rig.trial import Step, Trial, Verdict, call, play
from devtools.rig.work import CannotRun, Work
from readroom.core.profiles import ClientProfile

_SUFFIXES = (".md", ".rst", ".txt")
_FITS_EVERY_CLIENT = 4000  # Characters.


class Case(NamedTuple):
    step: Step
    expected: str


@functools.cache
def _cases(work: Work) -> dict[str, Case]:
    """Return calls and their right answers, which come from reading the files directly."""
    files = {
        path.relative_to(work.docs).as_posix(): path.read_bytes().decode("utf-8", "replace")
        for path in sorted(work.docs.rglob("*"))
        if path.suffix in _SUFFIXES and path.is_file()
    }
    short = [name for name, text in files.items() if 0 < len(text) <= _FITS_EVERY_CLIENT]
    if not short:
        kinds = ", ".join(_SUFFIXES)
        raise CannotRun(f"{work.docs} has no short file ({kinds}). Give --docs another folder.")
    page = max(short, key=lambda name: len(files[name]))
    longest = max(files, key=lambda name: len(files[name]))
    lines = files[longest].removesuffix("\n").split("\n")
    counts = collections.Counter(line for text in files.values() for line in text.split("\n"))
    # The last such line lies past the first page, if the file has several.
    number, phrase = max(
        (counts[line] == 1 and 20 < len(line) < 200, number, line.strip())
        for number, line in enumerate(lines, 1)
    )[1:]
    base = _base_uri(work)
    return {
        f"list {page}": Case(call("list_resources", filter=page), base + page),
        f"read {page}": Case(call("read_resource", uri=base + page), files[page].strip()),
        f"search finds {longest}:{number}": Case(
            call("search_resources", query=phrase), f"{base}{longest}:{number}:"
        ),
        f"the end of {longest}": Case(
            call("read_resource", uri=base + longest, line=-10), "\n".join(lines[-10:]).strip()
        ),
    }


def _base_uri(work: Work) -> str:
    command = [*work.readroom, "ls", work.docs]
    ended = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8")
    if not (found := re.search(r"\broom://[^/]+/", ended.stdout)):
        raise CannotRun(f"`readroom ls` listed nothing in {work.docs}. {ended.stderr}")
    return found[0]


def check(work: Work, client: ClientProfile) -> Iterator[Verdict]:
    cases = _cases(work)
    steps = {name: case.step for name, case in cases.items()}
    server = [*work.readroom, "serve", str(work.docs)]
    outcome = play(work, client.id, Trial("docs", server, steps, register=install_folder))
    for name, case in cases.items():
        yield Verdict(name, *holds(case.expected)(client, outcome, name))
