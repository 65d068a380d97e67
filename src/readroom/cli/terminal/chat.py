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
from readroom.chat.loop import Chat, OutOfRounds
from readroom.chat.model import ContextOverflow, Endpoint, EndpointError
from readroom.chat.server_state import ServerState
from readroom.chat.tools import Approval, Toolbox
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
_ANSWERS: dict[str, Approval] = {"y": "once", "yes": "once", "a": "always", "always": "always"}


class Conversation:
    def __init__(
        self, endpoint: Endpoint, servers: Sequence[ServerState], uses_tags: bool, rounds: int
    ) -> None:
        self._model, self._servers, self._screen = endpoint.model, servers, _Screen()
        self._is_interactive = bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())
        toolbox = Toolbox(servers, self._screen.approve if self._is_interactive else None)
        self._chat = Chat(endpoint, toolbox, self._screen, uses_tags, rounds)

    def ask(self, text: str) -> None:
        with self._screen.busy():
            self._chat.send(text)

    def run(self) -> int:
        """Handle each input line and return the exit status, which in a pipe is the last line's."""
        status = 0
        lines = self._prompted_lines() if self._is_interactive else _piped_lines()
        for line in filter(None, map(str.strip, lines)):
            if line == "/quit":
                break
            try:
                self._handle_line(line)
                status = 0
            except ReadroomError as error:
                output.inform(f"{error}{self._recovery_hint(error)}")
                status = 1 if isinstance(error, NotFound) else 2
            except KeyboardInterrupt:
                if not self._is_interactive:
                    raise
                output.inform("Stopped. The conversation is kept.")
        return 0 if self._is_interactive else status

    def _handle_line(self, line: str) -> None:
        if line == "/retry":
            if not self._chat.is_unanswered:
                raise BadRequest("Nothing is waiting for an answer. Type a question.")
            with self._screen.busy():
                self._chat.resume()
        elif line == "/trim":
            count = history.trim(self._chat.messages)
            output.inform(f"Dropped {humanize.counted(count, 'result')}.")
        elif line == "/clear":
            self._chat.messages.clear()
            output.inform("The conversation is cleared.")
        elif line.startswith("/") and line[1:].isalpha():
            known = (f"\n  {name:8}{about}" for name, about in _COMMANDS.items())
            output.inform(f"@SERVER:URI attaches a resource. The commands are:{''.join(known)}")
        else:
            self.ask(line)

    def _recovery_hint(self, error: ReadroomError) -> str:
        if not isinstance(error, (EndpointError, OutOfRounds)):
            return ""
        has_pictures = any(one.pictures for sent in self._chat.messages for one in sent.outputs)
        if isinstance(error, ContextOverflow):
            return " It is kept: /trim drops what was read, and /retry then goes on."
        hint = " The conversation is kept: /retry goes on."
        return f"{hint} If the model takes no pictures, /trim first." if has_pictures else hint

    def _prompted_lines(self) -> Iterator[str]:
        served = ", ".join(
            f"{s.name} ({humanize.counted(len(s.lists.entries), 'resource')})"
            for s in self._servers
        )
        output.inform(f"{self._model} with {served}. Type @ and Tab to attach, or /help.")
        session: PromptSession[str] = PromptSession(
            completer=ThreadedCompleter(_MentionCompleter(self._servers)),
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


def _piped_lines() -> list[str]:
    return encodings.decode(sys.stdin.buffer.read()).split("\n") if sys.stdin else []


class _MentionCompleter(Completer):
    def __init__(self, servers: Sequence[ServerState]) -> None:
        self._servers = servers

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterator[Completion]:
        before = document.text_before_cursor
        typed, offered = mentions.complete(before, self._servers)
        if commands := [name for name in _COMMANDS if before and name.startswith(before)]:
            typed, offered = before, commands
        return (Completion(output.escape_line(text), -len(typed)) for text in offered)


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
        visible = text.rstrip()
        self._blank = text[len(visible) :]
        if visible:
            self._has_begun = True
            output.write_content(visible)
            sys.stdout.flush()

    def note(self, text: str) -> None:
        self._end_line()
        with output.pause_spinner(True):
            click.echo(output.paint(f"- {output.escape_line(text)}", dim=True), err=True)

    def approve(self, server: str, tool: str, arguments: Json) -> Approval:
        label, self._progress.label = self._progress.label, ""
        whole = json.dumps(arguments, ensure_ascii=False)  # Never shortened: this is what runs.
        asked = output.escape_line(f"Run {tool} on {server} with {whole}?")
        with output.pause_spinner(False):
            click.echo(f"{asked} [y]es, [N]o, [a]lways in this chat: ", nl=False, err=True)
        reply = sys.stdin.readline()
        with output.pause_spinner(True):
            click.echo("", nl=not reply.endswith("\n"), err=True)
        self._progress.label = label
        return _ANSWERS.get(reply.strip().lower(), "no")

    def _end_line(self) -> None:
        if self._has_begun:
            output.write("\n")
            sys.stdout.flush()
        self._has_begun, self._blank = False, ""
