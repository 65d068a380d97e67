"""`readroom chat` at a terminal or in a pipe. Answers go to stdout, and all else to stderr."""

import contextlib
import json
import sys
from collections.abc import Iterator, Sequence

import click
from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, ThreadedCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.output import create_output

from readroom.chat import history, mentions
from readroom.chat.approvals import Approvals, Verdict
from readroom.chat.loop import Chat, OutOfRounds
from readroom.chat.model import Endpoint, EndpointError, Overfull
from readroom.chat.server_state import Shelf
from readroom.chat.tools import Toolbox
from readroom.cli.terminal import output
from readroom.cli.terminal.progress import Progress
from readroom.core import humanize
from readroom.core.errors import BadRequest, NotFound, ReadroomError
from readroom.core.json import Json
from readroom.formats import encodings

_COMMANDS = {
    "/retry": "go on after an error",
    "/trim": "drop what was read, and keep what was said",
    "/clear": "start again",
    "/quit": "end",
    "/help": "show this",
}
_VERDICTS = {"y": Verdict.ONCE, "yes": Verdict.ONCE, "a": Verdict.ALWAYS, "always": Verdict.ALWAYS}


class Conversation:
    def __init__(
        self, endpoint: Endpoint, shelves: Sequence[Shelf], uses_tags: bool, rounds: int
    ) -> None:
        self._model, self._shelves, self._screen = endpoint.model, shelves, _Screen()
        self._has_person = bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())
        approvals = Approvals(self._screen.approve if self._has_person else None)
        self._chat = Chat(endpoint, Toolbox(shelves, approvals), self._screen, uses_tags, rounds)

    def ask(self, text: str) -> None:
        with self._screen.busy():
            self._chat.say(text)

    def run(self) -> int:
        """In a pipe, the exit status is that of the last line."""
        status = 0
        for line in filter(None, map(str.strip, self._typed() if self._has_person else _piped())):
            if line == "/quit":
                break
            try:
                self._obey(line)
                status = 0
            except ReadroomError as error:
                output.tell(f"{error}{self._way_on(error)}")
                status = 1 if isinstance(error, NotFound) else 2
            except KeyboardInterrupt:
                if not self._has_person:
                    raise
                output.tell("Stopped. The conversation is kept.")
        return 0 if self._has_person else status

    def _obey(self, line: str) -> None:
        if line == "/retry":
            if not self._chat.is_unanswered:
                raise BadRequest("Nothing is waiting for an answer. Type a question.")
            with self._screen.busy():
                self._chat.go_on()
        elif line == "/trim":
            output.tell(f"Dropped {humanize.counted(history.trim(self._chat.messages), 'result')}.")
        elif line == "/clear":
            self._chat.messages.clear()
            output.tell("The conversation is cleared.")
        elif line.startswith("/") and line[1:].isalpha():
            known = (f"\n  {name:8}{about}" for name, about in _COMMANDS.items())
            output.tell(f"@SERVER:URI attaches a resource. The commands are:{''.join(known)}")
        else:
            self.ask(line)

    def _way_on(self, error: ReadroomError) -> str:
        if not isinstance(error, (EndpointError, OutOfRounds)):
            return ""
        pictured = any(one.pictures for said in self._chat.messages for one in said.materials)
        if isinstance(error, Overfull):
            return " It is kept: /trim drops what was read, and /retry then goes on."
        way = " The conversation is kept: /retry goes on."
        return way + " If the model takes no pictures, /trim first." * pictured

    def _typed(self) -> Iterator[str]:
        counts = (
            f"{s.name} ({humanize.counted(len(s.lists.entries), 'resource')})"
            for s in self._shelves
        )
        output.tell(f"{self._model} with {', '.join(counts)}. Type @ and Tab to attach, or /help.")
        session: PromptSession[str] = PromptSession(
            completer=ThreadedCompleter(_Mentions(self._shelves)),
            complete_while_typing=False,
            output=create_output(sys.stderr),
        )
        while True:
            try:
                yield session.prompt("> ")
            except KeyboardInterrupt:
                continue
            except EOFError:
                return


def _piped() -> list[str]:
    return encodings.decode(sys.stdin.buffer.read()).split("\n") if sys.stdin else []


class _Mentions(Completer):
    def __init__(self, shelves: Sequence[Shelf]) -> None:
        self._shelves = shelves

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterator[Completion]:
        before = document.text_before_cursor
        typed, offered = mentions.complete(before, self._shelves)
        if commands := [name for name in _COMMANDS if before and name.startswith(before)]:
            typed, offered = before, commands
        return (Completion(output.inert_line(text), -len(typed)) for text in offered)


class _Screen:
    def __init__(self) -> None:
        self._progress = Progress("")
        self._has_begun = False
        self._blank = ""  # Held back, so that a message neither starts nor ends with empty lines.

    @contextlib.contextmanager
    def busy(self) -> Iterator[None]:
        with Progress("Waiting") as self._progress:
            try:
                yield
            finally:
                self._end_line()

    def answer(self, text: str) -> None:
        text = self._blank + text if self._has_begun else text.lstrip()
        shown = text.rstrip()
        self._blank = text[len(shown) :]
        if shown:
            self._has_begun = True
            output.write_content(shown)
            sys.stdout.flush()

    def note(self, text: str) -> None:
        self._end_line()
        with output.making_room(True):
            click.echo(output.paint(f"- {output.inert_line(text)}", dim=True), err=True)

    def approve(self, server: str, tool: str, arguments: Json) -> Verdict:
        label, self._progress.label = self._progress.label, ""
        whole = json.dumps(arguments, ensure_ascii=False)  # Never shortened: this is what runs.
        asked = output.inert_line(f"Run {tool} on {server} with {whole}?")
        with output.making_room(False):
            click.echo(f"{asked} [y]es, [N]o, [a]lways in this chat: ", nl=False, err=True)
        said = sys.stdin.readline()
        with output.making_room(True):
            click.echo("", nl=not said.endswith("\n"), err=True)
        self._progress.label = label
        return _VERDICTS.get(said.strip().lower(), Verdict.NO)

    def _end_line(self) -> None:
        if self._has_begun:
            output.write("\n")
            sys.stdout.flush()
        self._has_begun, self._blank = False, ""
