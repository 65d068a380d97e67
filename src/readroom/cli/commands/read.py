"""`readroom read`."""

import contextlib
import os
import sys
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

import click

from readroom.catalog import ranges, streaming
from readroom.catalog.catalog import Catalog, Convert
from readroom.cli.session import open_catalog
from readroom.cli.target import Target, TargetCommand, target_options
from readroom.cli.terminal import output
from readroom.cli.terminal.progress import Progress
from readroom.core import files, humanize
from readroom.core.atomic import atomic_write
from readroom.core.call import Call
from readroom.core.errors import BadRequest, SetupError, Unreadable
from readroom.core.json import to_base64
from readroom.core.limits import KIB
from readroom.core.selectors import Selector
from readroom.core.source import Body
from readroom.formats import masking, mime
from readroom.formats.text import CHUNK, Text
from readroom.tools import resource_read

_BASE64_PIECE = 3 * 64 * KIB  # A multiple of 3 needs no padding, so the pieces join.
_COUNT = click.IntRange(1)


@click.command("read", cls=TargetCommand)
@click.argument("uri")
@click.option("--line", type=int, metavar="N", help="Start at this line. -N counts from the end.")
@click.option("--lines", type=_COUNT, metavar="N", help="Stop after this many lines.")
@click.option("--tail", type=_COUNT, metavar="N", help="Start N lines from the end.")
@click.option("--outline", is_flag=True, help="List its headings, sheets, keys or operations.")
@click.option(
    "--section", metavar="NAME", help="Give one of those, or 'pages 7-9', or a JSON pointer."
)
@click.option("--since", metavar="TIME", help="A log's entries from a date, a time or -15m.")
@click.option("--until", metavar="TIME", help="Up to this time. 18:10 includes 18:10:59.")
@click.option("--raw", is_flag=True, help="Give the stored bytes, in their own encoding.")
@click.option("-o", "--output", "path", type=click.Path(readable=False), help="Write this file.")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON object.")
@target_options
def command(
    uri: str,
    line: int | None,
    lines: int | None,
    tail: int | None,
    outline: bool,
    section: str | None,
    since: str | None,
    until: str | None,
    raw: bool,
    path: str | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Print a resource, its outline, a section or some of its lines.

    TARGET is folders and files, a URL, -- COMMAND..., or --config FILE.
    """
    if tail and line is not None:
        raise SetupError("--tail and --line both say where to start. Give one of them.")
    line, path = -tail if tail else line, None if path == "-" else path
    with open_catalog(Target(**given), "Reading") as (catalog, progress):
        route = catalog.locate(uri, Call())
        selector = route.selector.overridden(
            line=line, lines=lines, raw=raw or None, outline=outline or None, section=section
        ).overridden(since=since, until=until)
        if selector.raw and selector.selects_lines:
            raise SetupError("--raw gives all the bytes. Leave it out to choose a part.")
        if path and _is_source(path, catalog, route.uri):
            raise SetupError(f"{path} is the file that is being read. Give -o another path.")
        wants_text = selector.selects_lines or (path is None and output.at_terminal())
        conversion = Convert.ALL if wants_text else Convert.FILES
        convert = Convert.NOTHING if selector.raw else conversion
        try:
            with streaming.open_or_list(catalog, uri, Call(), convert) as body:
                if path is None and output.at_terminal():
                    _print(_json(uri, body, selector) if as_json else _for_terminal(body, selector))
                    return
                pieces = _json(uri, body, selector) if as_json else _for_pipe(body, selector)
                if path is None:
                    _copy(pieces, sys.stdout.buffer, progress)
                else:
                    with _saving(path) as file:
                        _copy(pieces, file, progress)
        except Unreadable as error:
            raise resource_read.about(uri, error) from None


def _is_source(path: str, catalog: Catalog, uri: str) -> bool:
    """Return whether `path` is the very file that `uri` reads, through any link."""
    if not os.path.isfile(path):
        return False
    # A file's version starts with its device and inode.
    stamp, version = files.stamp(os.stat(path)), catalog.version(uri)
    return isinstance(stamp, tuple) and isinstance(version, tuple) and stamp[:2] == version[:2]


def _is_bytes(body: Body, selector: Selector) -> bool:
    kind = mime.kind_of(body)
    if not kind.is_text and selector.selects_lines:
        raise BadRequest(
            f"{humanize.one_line(kind.mime)} has no lines. Read all of it, with -o FILE."
        )
    return selector.raw or not kind.is_text or (body.info.is_blob and not selector.selects_lines)


def _selected_text(text: Text, selector: Selector) -> Iterator[str]:
    part = ranges.resolve(text, selector)
    for note in [part.label] * bool(part.times) + [*part.notes]:
        output.inform(f"note: {note}")
    pieces = streaming.text_pieces(part.text, part.start, part.text.body.size, part.lines)
    return _with_notes(text, pieces)


def _with_notes(text: Text, pieces: Iterable[str]) -> Iterator[str]:
    """Yield a text's chunks, then print any encoding, truncation or masking warnings on stderr."""
    masked: list[str] = []
    for piece in pieces:
        masked = masked or masking.notes(text.body, piece)
        yield piece
    for note in text.notes + masked:
        output.inform(f"note: {note}")


def _bytes(body: Body, length: int = CHUNK) -> Iterator[bytes]:
    yield from streaming.byte_pieces(body, length)
    if body.has_masked:
        output.inform(f"note: {masking.NOTE}")


def _for_pipe(body: Body, selector: Selector) -> Iterator[str] | Iterator[bytes]:
    if body.parts and selector.raw:
        raise Unreadable(f"it has {len(body.parts)} parts. Add --json to get the bytes of each.")
    if _is_bytes(body, selector):
        return _bytes(body)
    return _selected_text(Text(body, Call()), selector)


def _for_terminal(body: Body, selector: Selector) -> Iterator[str]:
    kind = mime.kind_of(body)
    if selector.raw or not kind.is_text:
        raise Unreadable(
            f"{'raw' if selector.raw else 'binary'} data ({humanize.one_line(kind.mime)}, "
            f"{humanize.size(body.size)}) could garble a terminal. Add -o FILE, or pipe it."
        )
    text = Text(body, Call())
    return (piece.replace(text.line_end, "\n") for piece in _selected_text(text, selector))


def _json(uri: str, body: Body, selector: Selector) -> Iterator[str]:
    """Yield a `resources/read` result as chunks of JSON, without the usual size limit."""
    parts = [body] if selector.selects_lines else body.parts or [body]
    for number, part in enumerate(parts):
        if _is_bytes(part, selector):
            key, pieces = "blob", _bytes(part, _BASE64_PIECE)
            values: Iterator[str] = map(to_base64, pieces)
        else:
            key, window = "text", _selected_text(Text(part, Call()), selector)
            values = (output.to_json(piece)[1:-1] for piece in window)
        item = output.to_json({"uri": uri, "mimeType": mime.kind_of(part).mime, key: ""})
        yield (", " if number else '{"contents": [') + item.removesuffix('"}')
        yield from values
        yield '"}'
    yield "]}\n"


def _print(pieces: Iterable[str]) -> None:
    piece = "\n"
    for piece in filter(None, pieces):
        output.write_content(piece)
    if not piece.endswith("\n"):
        output.write("\n")


def _copy(pieces: Iterable[str | bytes], file: BinaryIO, progress: Progress) -> None:
    written = 0
    for piece in pieces:
        data = piece.encode("utf-8", "backslashreplace") if isinstance(piece, str) else piece
        written += file.write(data)
        progress.label = f"Reading: {humanize.size(written)} so far"


@contextlib.contextmanager
def _saving(path: str) -> Iterator[BinaryIO]:
    """Yield a file to write to, which replaces `path` if the block ends without an error."""
    try:
        # A device or a named pipe must be written to, not replaced.
        is_special = os.path.exists(path) and not os.path.isfile(path)
        with open(path, "wb") if is_special else atomic_write(os.path.realpath(path)) as file:
            if file.isatty():
                raise SetupError(f"{path} is a terminal. Leave -o out, or name a file.")
            yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        raise SetupError(f"Cannot write {path}: {error.strerror}. Give -o another path.") from None
