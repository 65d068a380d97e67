"""What names a resource, or a place in one: URIs, filters, templates and cursors."""

import contextlib
import json
import re
from pathlib import Path
from random import Random

from devtools.fuzz.folder import HIDDEN, SECRET, URIS, catalog_in
from devtools.fuzz.mutation import NUMBERS, mutated, text
from readroom.catalog.catalog import Catalog
from readroom.core import cursors as packing
from readroom.core import uri_templates as expanding
from readroom.core import uris as spelling
from readroom.core.call import Call
from readroom.core.errors import BadRequest, ReadroomError
from readroom.core.filter import parse_filter
from readroom.core.globs import Globs
from readroom.core.source import IsFolder
from readroom.search.cursor import SearchCursor
from readroom.tools import registry
from readroom.tools.registry import ToolRegistry

_URI_WORDS = ("../", "%2e%2e/", "./", "//", "?line=", "&lines=", "?raw=1", "?page=", "::$DATA")
_GLOB_WORDS = ("**", "**/", "[a-z]", "[!", "[[:alpha:]]", "[[:no:]]", "!", "room://docs/", "*.txt")
_TEMPLATE_WORDS = ("{a}", "{+b}", "{?a,b}", "{/a*}", "{a:3}", "{a:", "{#", "{;a}", "{.a}", "{a=")


def uris(folder: Path):
    catalog = catalog_in(folder)
    known = [*URIS, *(f"room://docs/{name}" for name in HIDDEN), "readroom://index"]

    def attempt(chance: Random) -> None:
        name = _as_on_disk(text(chance))
        escaped = spelling.escape(name)
        assert escaped.isascii() and spelling.unescape(escaped) == name, name
        assert spelling.escape_letters(spelling.readable(escaped)) == escaped, name
        uri = mutated(chance, chance.choice(known), _URI_WORDS)
        with contextlib.suppress(ReadroomError, IsFolder), catalog.open(uri, Call())[0] as body:
            assert SECRET not in body.read(0, 4096), uri
        assert SECRET.decode() not in _call(catalog, "read_resource", uri=uri), uri
        pattern = text(chance, _GLOB_WORDS)
        Globs([pattern]).covers(name)
        with contextlib.suppress(BadRequest):
            parse_filter(pattern).admits_uri(uri)
        _call(catalog, "list_resources", filter=chance.choice([pattern, uri]))
        found = _call(catalog, "search_resources", query="kept.back", regex=True, filter=uri)
        assert SECRET.decode() not in found, uri
        _call(catalog, "search_resources", query=pattern, regex=chance.random() < 0.5, filter="a.t")

    yield attempt


def templates(folder: Path):
    def attempt(chance: Random) -> None:
        template = mutated(chance, "x://" + text(chance, _TEMPLATE_WORDS), _TEMPLATE_WORDS)
        if names := expanding.names(template):
            values = {name: chance.choice([text(chance), [text(chance)], []]) for name in names}
            expanding.expand(template, values).encode()
        value = text(chance).encode("utf-8", "replace").decode()
        for simple in ("x://h/{a}", "x://h/{+a}"):
            uri = expanding.expand(simple, {"a": value})
            assert spelling.unescape(uri) == f"x://h/{value}" and not re.search("[?# ]", uri), value

    yield attempt


def cursors(folder: Path):
    catalog = catalog_in(folder)
    counts = {"r": 5, "l": 3, "s": len(SearchCursor._fields) - 1, "p": 1}
    keys = ["", *(uri.removeprefix("room://docs/") for uri in URIS), "app.db//t", *HIDDEN]
    calls = [("read_resource", {"uri": uri}) for uri in URIS]
    calls += [("search_resources", {"query": "line", "filter": uri}) for uri in URIS]
    real = [
        (tool, json.loads(more[1]))
        for tool, given in calls
        if (more := re.search(r"^more: \S+ (.*)", _call(catalog, tool, **given), re.MULTILINE))
    ]
    real += [("list_resources", {"cursor": packing.pack("l", 0, stage, 1)}) for stage in range(3)]

    def attempt(chance: Random) -> None:
        tool, given = chance.choice(real)
        kind = given["cursor"][0]
        numbers, key = packing.unpack(given["cursor"], kind, counts[kind])
        for at in chance.choices(range(len(numbers)), k=chance.randint(0, 2)):
            numbers[at] = chance.choice([*NUMBERS, numbers[at] + 1, numbers[at] // 2])
        key = _as_on_disk(chance.choice([key, key, mutated(chance, chance.choice(keys))]))
        cursor = packing.pack(kind, *numbers, key=key)
        if max(numbers) < 2**63:
            assert packing.unpack(cursor, kind, len(numbers)) == (numbers, key), cursor
        cursor = mutated(chance, cursor) if chance.random() < 0.2 else cursor
        assert SECRET.decode() not in _call(catalog, tool, **given | {"cursor": cursor}), cursor
        with contextlib.suppress(BadRequest):
            catalog.page(packing.pack("p", chance.choice(NUMBERS), key=key), Call())

    yield attempt


def _as_on_disk(name: str) -> str:
    return name.encode("utf-8", "surrogatepass").decode("utf-8", "surrogateescape")


def _call(catalog: Catalog, name: str, **given: object) -> str:
    try:
        result = ToolRegistry(catalog.served).run(registry.BUILT_IN[name], given, Call())
    except Exception as error:
        error.add_note(f"in {name} {given!r:.300}")
        raise
    return result["content"][0]["text"]
