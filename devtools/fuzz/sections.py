"""Outlines and sections of each syntax."""

import json
from pathlib import Path
from random import Random

import yaml

from devtools.fuzz.mutation import mutated, retyped, text
from readroom.catalog import ranges
from readroom.core.call import Call
from readroom.core.errors import BadRequest, Unreadable
from readroom.core.selectors import Selector
from readroom.core.source import MemoryBody
from readroom.formats.text import Text

_WORDS = (
    *("\n# A", "\n## 1.2 B", "\n## A", "\nC\n===\n", "\n---\n", "\n```\n", "<h1>A</h1>", "<h2>"),
    *("<!--", "-->", " > ", " [2]", "&a ", "*a", "\n<<: *a", "****", "//", "page 1", "POST /a"),
)
_NODE = {"$ref": "#/definitions/語"}
_SPEC = {
    "swagger": "2.0",
    "paths": {
        "/a": {"parameters": [_NODE], "post": {"operationId": "add", "tags": ["t"], **_NODE}}
    },
    "definitions": {"語": {"next": _NODE, "a/~b": [1.5, None, "x\ny"]}},
}
_NAMES = ("A", "1.2", "A > B", "add", "t", "POST /a", "/paths/~1a", "/definitions/語/a~1~0b/0")


def sections(folder: Path):
    def attempt(chance: Random) -> None:
        spec = retyped(chance, _SPEC) if chance.random() < 0.5 else _SPEC
        prose = text(chance, _WORDS, 30)
        mime, good = chance.choice(
            [
                *((mime, prose) for mime in ("text/markdown", "text/x-rst", "text/html")),
                ("application/json", json.dumps(spec, indent=chance.choice([None, 1]))),
                ("application/yaml", yaml.safe_dump(spec, allow_unicode=True)),
            ]
        )
        body = MemoryBody(mutated(chance, good, _WORDS), mime)
        whole, name = body.read(0, body.size), mutated(chance, chance.choice(_NAMES), _WORDS)

        def read(section: str | None, outline: bool = False) -> None:
            part = ranges.resolve(Text(body, Call()), Selector(outline=outline, section=section))
            if part.start.line:  # A section is a piece of the text, from the line that it names.
                piece = part.text.body.read(0, part.text.body.size).strip()
                assert piece in whole.split(b"\n", part.start.line - 1)[-1], (whole, section)

        try:
            read(None, outline=True)
            read(name, chance.random() < 0.3)
        except Unreadable:
            assert not mime.startswith("text/"), whole
        except BadRequest as error:
            for suggestion in str(error).split("\n  ")[1:] if mime.startswith("text/") else ():
                read(suggestion)

    yield attempt
