"""Copy the resources that a URI or glob names, with secrets masked, and define DuckDB views."""

import collections
import json
import re
from collections.abc import Iterator
from pathlib import Path

from readroom.catalog.catalog import Catalog, Convert, ListPosition
from readroom.core import humanize, limits, uris
from readroom.core.call import Call
from readroom.core.errors import BadRequest, NotFound, Unreadable
from readroom.core.files import FileBody
from readroom.core.selectors import WHOLE
from readroom.core.source import META_OVERVIEW, Body, IsFolder, Queryable
from readroom.formats import detect, logs, mime
from readroom.formats.conversion import cache
from readroom.formats.tables import reading
from readroom.formats.text import Text
from readroom.query import entries, parquet, segments, store
from readroom.query.engine import View, literal
from readroom.query.tables import read as read_tables

_TEXT, _JSON, _PARQUET, _TABLE, _BINARY = "text", "JSON", "Parquet", "a table", "binary"
_ROTATED = re.compile(r"[._-][\d_-]+$")
_FILES_NAMED = 8


class Loader:
    """Copies resources into one query's folder, and collects notes on guesses and omissions."""

    def __init__(self, catalog: Catalog, folder: Path, columns: set[str], call: Call) -> None:
        """`columns` are the column names in the SQL. Only those expensive columns are computed."""
        self._catalog, self._folder, self._columns, self._call = catalog, folder, columns, call
        self._size = 0
        self.notes: list[str] = []
        self.is_masking = self._has_json = False

    def load(self, uri: str, name: str = "data") -> list[View]:
        """Return the views for a resource or a glob, with the main table named `name`.

        Unless `name` is "data", a workbook's sheets go in a schema called `name`.
        """
        self._has_json, call = False, self._call
        try:
            body, route = self._catalog.open(uri, self._call, Convert.FOR_SQL)
        except (NotFound, IsFolder) as error:
            if isinstance(error, NotFound) and not re.search(r"[*?\[{,]", uri):
                raise
            tables = self._joined(uri)
        else:
            with body:
                source, base, selector = route
                if isinstance(source, Queryable) and source.query(base, "SELECT 1", 0, 1, call):
                    raise BadRequest("A database cannot be joined with files. Query it on its own.")
                if selector != WHOLE:
                    raise BadRequest("SQL reads a whole resource. Choose a part of it with WHERE.")
                tables = self._tables(uris.readable(base), body, _kind(body))
        if not tables:
            raise Unreadable(f"{humanize.one_line(uri)} holds no table. Read it as text.")
        schema = () if name == "data" else (name,)
        paths = (((*schema, sheet) if sheet else (name,), one) for sheet, one in tables.items())
        views = {str(path).lower(): View(path, one, self._has_json) for path, one in paths}
        return list(views.values())  # A sheet may itself be named Data.

    def _joined(self, glob: str) -> dict[str, str]:
        """Combine the tables of the files that match a glob, using only the commonest file kind."""
        found = []
        for uri in self._selected(glob):
            try:
                with self._catalog.open(uri, self._call, Convert.FOR_SQL)[0] as body:
                    kind = _kind(body) if body.size else "empty"
            except IsFolder:  # An archive. Its members follow.
                continue
            except (Unreadable, NotFound) as error:
                reason = f"{uri} cannot be read: {error}"
                raise Unreadable(f"{reason} To leave it out, add !{uri}") from None
            found.append((uri, kind))
        kinds = collections.Counter(kind for _, kind in found if kind not in (_BINARY, "empty"))
        if not kinds:
            reason = f"{humanize.one_line(glob)} selects no text or table."
            raise NotFound(f"{reason} A database is queried by its own URI.")
        chosen = kinds.most_common(1)[0][0]
        left_out = [f"{uri} ({kind})" for uri, kind in found if kind != chosen]
        joined = [uri for uri, kind in found if kind == chosen]
        self.notes.append(f"joined {_listed(joined)}")
        self.notes += [f"left out {_listed(left_out)}"] * bool(left_out)
        selects = collections.defaultdict(list)
        for uri in joined:
            with self._catalog.open(uri, self._call, Convert.FOR_SQL)[0] as body:
                for sheet, select in self._tables(uri, body, chosen).items():
                    label = "" if chosen == _TEXT else f", {literal(uri)} AS uri"
                    selects[sheet].append(f"FROM (SELECT *{label} FROM ({select}))")
        return {sheet: " UNION ALL BY NAME ".join(some) for sheet, some in selects.items()}

    def _selected(self, glob: str) -> Iterator[str]:
        catalog, call = self._catalog, self._call
        selected = catalog.entries(catalog.parse_filter(glob, call), ListPosition(1), call)
        for count, (_, entry) in enumerate(selected):
            call.check()
            if count == limits.QUERY_FILES:
                raise BadRequest(f"The glob selects over {count} files. Narrow it.")
            yield uris.readable(entry.uri)

    def _tables(self, uri: str, body: Body, kind: str) -> dict[str, str]:
        """Map each of a resource's table names to a SELECT. The key "" is the main table."""
        self._size += body.size
        if self._size > limits.QUERY_INPUT_BYTES:
            raise BadRequest(f"A query reads at most {humanize.size(limits.QUERY_INPUT_BYTES)}.")
        if kind == _BINARY:
            raise Unreadable(f"{uri} is neither text nor a table, so it cannot be queried.")
        if body.info.next_uri or META_OVERVIEW in (body.info.meta or {}):
            reason = f"the server gives only a part of {uri}, so an answer would be incomplete."
            raise Unreadable(f"{reason} Query the file itself, or use that server's own tool.")
        self._has_json |= kind == _JSON
        self.is_masking |= body.unmasked is not body
        folder = store.subfolder(self._folder, self._origin(uri, body, kind in (_TEXT, _JSON)))
        if kind == _PARQUET:
            path = parquet.copy(body, folder, self._call)
            return {"": f"FROM read_parquet({literal(path)}, hive_partitioning = false)"}
        text = Text(body, self._call)
        end, unfinished = _unfinished(text) if kind == _JSON else (body.size, "")
        self.notes += [f"{uri}: its last line is half written, and is left out"] * bool(unfinished)
        if kind == _TABLE:
            found = read_tables(text, folder)
            tables = {one.name: one.select for one in found}
            tables |= {"": main.select} if (main := reading.main_table(found)) else {}
            if main and main.name != "data" and found[1:]:
                self.notes.append(f"{uri}: data is the sheet {main.name}")
            for one in found:
                label = uri if one.name == "data" else f"{uri}, {one.name}"
                self.notes += [f"{label}: {note}" for note in one.notes]
        elif kind == _JSON and not (_is_json_lines(text) and logs.format_of(text)):
            path = segments.write_utf8(text, (text.start.offset, end), folder / "a", is_json=True)
            largest = min(max(body.size * 3, limits.MIB), limits.QUERY_MEMORY_BYTES // 8)
            options = f"sample_size = -1, maximum_object_size = {largest}"
            tables = {"": f"FROM read_json({literal(path)}, {options}, hive_partitioning = false)"}
        else:
            log = logs.format_of(text) or entries.PLAIN
            rules = entries.Rules(log._replace(notes=()), _is_json_lines(text))
            tables = {"": segments.select(uri, text, rules, self._columns, folder)}
            if unfinished:
                tables[""] = f"FROM ({tables['']}) WHERE text != {literal(unfinished)}"
            log = logs.format_of(text) or log  # Loading may have met another format.
            self.notes += log.notes if "time" in self._columns or "*" in self._columns else ()
            if rules.is_json:
                self.notes.append("fields are columns too, and a field such as level is json_level")
        self.notes += [f"{uri}: {note}" for note in text.notes]
        return tables

    def _origin(self, uri: str, body: Body, may_grow: bool) -> object:
        """Return the path and version of a resource's file, for the cache, or None if no file."""
        source, base, _ = self._catalog.locate(uri, self._call)
        if source and not body.info.is_generated:
            with source.open(base, self._call) as file:
                if isinstance(file, FileBody):
                    return cache.origin_of(file, file.size * may_grow)
                if isinstance(file.stored_in, FileBody):
                    return cache.origin_of(file.stored_in)
        return None


def is_records(body: Body) -> bool:
    """Return whether a body is Parquet, or JSON Lines of several lines."""
    if (kind := _kind(body)) != _JSON:
        return kind == _PARQUET or (body.info.meta or {}).get("readroom/converted") == "parquet"
    return _is_json_lines(text := Text(body, Call())) and text.find_tail(2)[1] > 1


def _unfinished(text: Text) -> tuple[int, str]:
    """Return the offset and text of an incomplete last JSON line, or else (size, "")."""
    size = text.body.size
    if _is_json_lines(text) and (start := text.find_tail(1)[0]).offset > text.start.offset:
        line = text.decode(text.body.read(start.offset, size), start)[0]
        try:
            json.loads(line := parquet.with_masks_quoted(line))
        except (ValueError, RecursionError):
            if line.startswith("{") and not line.endswith(text.line_end):
                return start.offset, line.replace("\0", "")
    return size, ""


def _kind(body: Body) -> str:
    if body.unmasked.read(0, 4) == b"PAR1" == body.unmasked.read(max(0, body.size - 4), 4):
        return _PARQUET
    declared, is_text = mime.kind_of(body)
    named = mime.by_name(_ROTATED.sub("", detect.inner_name(body.info.name))) or ""
    types = {mime.essence(declared), named}
    if not is_text:
        return _BINARY
    if reading.is_workbook(body) or types & {*reading.DELIMITED}:
        return _TABLE
    is_json = any(re.search(r"[/+](x-)?(nd)?jsonl?$", one) for one in types)
    return _JSON if is_json or _is_json_lines(Text(body, Call())) else _TEXT


def _is_json_lines(text: Text) -> bool:
    """Return whether most of a text's first lines look like complete JSON objects."""
    head = text.decode(text.body.read(text.start.offset, 64 * limits.KIB), text.start)[0]
    whole = head.rpartition(text.line_end)[0] or head
    lines = [line.rstrip() for line in whole.split(text.line_end)[:100] if line.strip()]
    return 2 * sum(bool(re.fullmatch(r'\{\s*".*\}', line)) for line in lines) > len(lines)


def _listed(names: list[str]) -> str:
    rest = len(names) - _FILES_NAMED
    shown = ", ".join(names[:_FILES_NAMED]) + f" and {rest} more" * (rest > 0)
    return f"{humanize.counted(len(names), 'file')}: {shown}"
