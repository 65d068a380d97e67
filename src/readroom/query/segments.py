"""Copy a text's log entries to Parquet files, one for each segment, and cache them by content.

A segment starts at an entry near a fixed offset, so an append rebuilds only the last segments. The
expensive columns, `time` and `pattern`, are stored once a statement names them. Until then a view
computes them.
"""

import itertools
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import stringzilla

from readroom.catalog.paging import Fingerprint
from readroom.core import humanize, limits, secrets
from readroom.core.lru import LruCache
from readroom.formats import logs
from readroom.formats.text import CHUNK, Position, Text
from readroom.query import engine, entries, store
from readroom.query.engine import literal
from readroom.query.parquet import with_masks_quoted

_SIZES = 32 * limits.MIB, 4 * limits.MIB, limits.MIB  # Segments get shorter towards the end.
_LONG_LINE = 64 * limits.KIB
_QUIET_SECONDS = 60  # The last segment of a file that is still being written is not cached.
_ALWAYS_HASHED_BYTES = 256 * limits.MIB

type _Span = tuple[int, int]


class _Survey(NamedTuple):
    """Cached facts about a file's segments, so that each query need not read the whole file."""

    version: object
    fingerprint: Fingerprint
    digests: dict[_Span, tuple[int, int]]  # A segment's hash and its number of line breaks.


_surveys: LruCache[_Survey] = LruCache(1024)


def select(uri: str, text: Text, rules: entries.Rules, named: set[str], folder: Path) -> str:
    """Copy a text into `folder`, and return the SELECT that gives its entries."""
    body, call, info = text.body, text.call, text.body.info
    wanted = frozenset(named & entries.COSTLY)
    is_quiet = time.time() - (info.modified or 0) > _QUIET_SECONDS
    digests, formats = _digests(uri, text, rules), list[logs.LogFormat]()

    def load(span: _Span) -> Path:
        key = store.key(digests[span], span, rules, info.name, info.encoding, body.unmasked is body)
        paths = {
            columns: folder / f"{'-'.join([key, *sorted(columns)])}.parquet"
            for columns in entries.COMBINATIONS
        }
        had = next((columns for columns, path in paths.items() if store.fetch(path)), None)
        if had is not None and had >= wanted:
            return paths[had]
        call.progress(f"loading {humanize.size(span[0])} of {humanize.size(body.size)}")
        path, old = paths[wanted.union(had or ())], None if had is None else paths[had]
        source = old or write_utf8(Text(body, call), span, path.with_suffix(".txt"), rules.is_json)
        missing = wanted.difference(had or ())
        arguments = source, path, rules, missing
        strays = engine.POOL.run(limits.QUERY_SECONDS, entries.convert, call, *arguments)
        log = strays and logs.format_of(Text(body, call), strays)
        if log and len(log.layouts) > len(rules.log.layouts):
            formats.append(log._replace(notes=()))
        if not (formats or info.is_generated) and (is_quiet or span[1] < body.size):
            store.keep(path, old)
        return path

    # Masking and the workers both run without the GIL.
    with ThreadPoolExecutor(engine.WORKERS) as threads:
        files = ", ".join(map(literal, threads.map(load, digests)))
    if formats:  # An entry in another format was met, so the entries must be found again.
        return select(uri, text, rules._replace(log=formats[-1]), named, folder)
    before = list(itertools.accumulate((lines for _, lines in digests.values()), initial=0))
    return entries.view(uri, f"[{files}]", before, rules, wanted)


def write_utf8(text: Text, span: _Span, path: Path, is_json: bool) -> Path:
    """Write a part of a text, masked, as UTF-8 with LF at the end of each line."""
    at, piece = Position(span[0], 0), "\n"
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        while data := text.body.read(at.offset, min(limits.MIB, span[1] - at.offset)):
            text.call.check()
            decoded, after = text.decode(data[: text.whole_lines(data) or None], at)
            if after.offset == at.offset:  # Half a character, which a writer has yet to finish.
                break
            piece, at = decoded, after
            if "\r" in piece:
                piece = piece.replace("\r\n", "\n").replace(text.line_end, "\n")
            file.write(piece)
        file.write("" if piece.endswith("\n") else "\n")
    if is_json and text.body.has_masked:
        path.write_bytes(with_masks_quoted(path.read_bytes().decode()).encode())
    return path


def _digests(uri: str, text: Text, rules: entries.Rules) -> dict[_Span, tuple[int, int]]:
    stored, known = text.body.unmasked, {}
    if last := _surveys.get((uri, rules)):
        has_grown = stored.size > last.fingerprint.size > _ALWAYS_HASHED_BYTES
        if last.version and last.version == stored.info.version:
            return last.digests
        known = last.digests if has_grown and last.fingerprint.holds_for(stored) else {}

    def digest(start: int, end: int) -> tuple[int, int]:
        # What lies near a segment can decide whether a value in it is masked.
        first, hashes, lines = max(0, start - secrets.REACH), [], 0
        edges = stored.read(first, start - first) + stored.read(end, secrets.REACH)
        for at in range(start, end, CHUNK):
            text.call.check()
            hashes.append(stringzilla.hash(data := stored.read(at, min(CHUNK, end - at))))
            lines += stringzilla.count(text.breaks(data), b"\n")
        return stringzilla.hash(repr(hashes).encode() + edges), lines

    settled = max(0, stored.size - 2 * CHUNK)
    offsets = [0]
    for size in _SIZES:
        offsets += range(offsets[-1] + size, settled, size)
    starts = {_entry_after(text, rules, offset) for offset in offsets if offset}
    spans = itertools.pairwise([*sorted({text.start.offset, *filter(None, starts)}), stored.size])
    digests = {span: known.get(span) or digest(*span) for span in spans}
    if not stored.info.is_generated:
        fingerprint = Fingerprint.of(stored, stored.size)
        _surveys.put((uri, rules), _Survey(stored.info.version, fingerprint, digests))
    return digests


def _entry_after(text: Text, rules: entries.Rules, offset: int) -> int | None:
    """Return the offset of a log entry that starts soon after `offset`, or None if none does."""
    data = text.body.unmasked.read(offset, CHUNK)
    at = text.after_lines(data, 1) or len(data)
    while length := text.after_lines(data[at : at + _LONG_LINE], 1):
        line, _ = text.decode(data[at : at + length], Position(offset + at, 0))
        if line.startswith("{") if rules.is_json else rules.log.match(line):
            return offset + at
        at += length
    return None
