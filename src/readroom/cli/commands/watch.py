"""`readroom watch`."""

import sys
import threading
import time
from typing import Any

import click

from readroom.catalog.tail import Change, Follower
from readroom.catalog.watch import Listener, Watcher
from readroom.cli.session import for_terminal, open_catalog
from readroom.cli.target import Target, TargetCommand, target_options
from readroom.cli.terminal import output
from readroom.core import humanize, uris
from readroom.core.call import Call
from readroom.core.errors import Changed, Interruption, ReadroomError
from readroom.core.json import Json

_TICK_SECONDS = 0.5  # Also how soon Ctrl-C is noticed on Windows.
_NOTICES = {
    "appeared": "appeared",
    "rewritten": "was rewritten or rotated",
    "gone": "is not there. Waiting for it",
    "binary": "is now {size} of binary data",
}


@click.command("watch", cls=TargetCommand)
@click.argument("uri")
@click.option(
    "--tail",
    type=click.IntRange(0),
    default=10,
    show_default=True,
    metavar="N",
    help="First print the last N lines.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
@target_options
def command(uri: str, tail: int, as_json: bool, **given: Any) -> None:
    """Print a resource's changes as they come: of a log, only the new lines.

    TARGET is folders and files, a URL, -- COMMAND..., or --config FILE.
    """
    with open_catalog(Target(**given), "") as (catalog, _):
        source, uri, _view = catalog.route(uri)
        if source is None:
            raise catalog.not_found(uri, Call())
        changed = threading.Event()
        listener, watcher = Listener(lambda _: changed.set(), lambda _: None), Watcher(catalog)
        watcher.subscribe(listener, uri)  # Before the first poll, so no change is missed.
        try:
            _follow(Follower(catalog, uri, Call(), tail), changed, _Printer(uri, as_json))
        finally:
            watcher.remove(listener)


class _Printer:
    def __init__(self, uri: str, as_json: bool) -> None:
        self._uri, self._as_json = uri, as_json
        self._is_mid_line = False

    def change(self, change: Change) -> None:
        if change.kind != "lines":
            fields = {"size": change.size} if change.kind == "binary" else {}
            text = _NOTICES[change.kind].format(size=humanize.size(change.size))
            self.notice(change.kind, text, fields)
        elif self._as_json:
            self._json("lines", {"text": change.text})
        elif change.text:
            output.write_content(change.text)
            self._is_mid_line = not change.text.endswith("\n")

    def notice(self, event: str, text: str, fields: Json) -> None:
        if self._as_json:
            self._json(event, fields)
        self.finish()
        if not self._as_json:
            output.inform(f"{time.strftime('%H:%M:%S')} {uris.readable(self._uri)} {text}")

    def finish(self) -> None:
        if self._is_mid_line:
            output.write("\n")
            self._is_mid_line = False
        sys.stdout.flush()

    def _json(self, event: str, fields: Json) -> None:
        now = humanize.iso_time(int(time.time()))
        output.write_json({"event": event, "uri": self._uri, "time": now, **fields})


def _follow(follower: Follower, changed: threading.Event, printer: _Printer) -> None:
    last_error = ""
    is_first = True
    while True:
        changed.clear()
        try:
            for change in follower.poll():
                printer.change(change)
            last_error = ""
        except Changed:
            changed.set()  # It was truncated during the read. The next poll reports that.
        except (ReadroomError, Interruption) as error:
            if is_first:
                raise
            if (message := str(for_terminal(error))) != last_error:
                last_error = message
                printer.notice("error", f"cannot be read: {last_error}", {"message": last_error})
        printer.finish()
        if is_first:
            printer.notice("watching", "is being watched. Ctrl-C stops.", {})
            is_first = False
        while not changed.wait(_TICK_SECONDS):
            output.check_reader()
            if last_error:
                break
