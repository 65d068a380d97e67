"""`readroom watch`."""

import itertools
import sys
import threading
import time
from typing import Any

import click

from readroom.catalog.tail import Change, Follower
from readroom.catalog.watch import Listener, Watcher
from readroom.cli.session import explained, visit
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
    with visit(Target(**given), "") as (catalog, _):
        source, uri, _view = catalog.route(uri)
        if source is None:
            raise catalog.not_found(uri, Call())
        changed = threading.Event()
        listener, watcher = Listener(lambda _: changed.set(), lambda _: None), Watcher(catalog)
        watcher.subscribe(listener, uri)  # Before the first look, so that nothing falls between.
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
            facts = {"size": change.size} if change.kind == "binary" else {}
            said = _NOTICES[change.kind].format(size=humanize.size(change.size))
            self.notice(change.kind, said, facts)
        elif self._as_json:
            self._json("lines", {"text": change.text})
        elif change.text:
            output.write_content(change.text)
            self._is_mid_line = not change.text.endswith("\n")

    def notice(self, event: str, said: str, facts: Json) -> None:
        if self._as_json:
            self._json(event, facts)
        self.finish()
        if not self._as_json:
            output.tell(f"{time.strftime('%H:%M:%S')} {uris.readable(self._uri)} {said}")

    def finish(self) -> None:
        if self._is_mid_line:
            output.write("\n")
            self._is_mid_line = False
        sys.stdout.flush()

    def _json(self, event: str, facts: Json) -> None:
        now = humanize.iso_time(int(time.time()))
        output.write_json({"event": event, "uri": self._uri, "time": now, **facts})


def _follow(follower: Follower, changed: threading.Event, printer: _Printer) -> None:
    trouble = ""
    for count in itertools.count():
        changed.clear()
        try:
            for change in follower.poll():
                printer.change(change)
            trouble = ""
        except Changed:
            changed.set()  # It was cut short under us. The next look tells of that.
        except (ReadroomError, Interruption) as error:
            if not count:
                raise
            if trouble != (trouble := str(explained(error))):
                printer.notice("error", f"cannot be read: {trouble}", {"message": trouble})
        printer.finish()
        if not count:
            printer.notice("watching", "is being watched. Ctrl-C stops.", {})
        while not changed.wait(_TICK_SECONDS):
            output.check_reader()
            if trouble:
                break
