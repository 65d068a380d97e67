"""The tags in a model's message."""

import itertools
import json
from pathlib import Path
from random import Random

from devtools.fuzz.mutation import mutated, text
from readroom.chat.cline_tags import FORMS, USE, Parser, Tag, find_all
from readroom.wire import messages

_WORDS = (
    *FORMS.values(),
    *("<think>", "</think>", "<arguments>", "</arguments>", "```", "~~~", "`", "> ", "    ", "1. "),
    *("&amp;", "\n", "[" * 2000),
    *(FORMS[USE].replace('"value"', odd) for odd in ("NaN", "1e999", "[" * 200 + "]" * 200)),
)


def tags(folder: Path):
    def attempt(chance: Random) -> None:
        message = mutated(chance, text(chance, _WORDS, 10), _WORDS)
        cuts = sorted(chance.choices(range(len(message) + 1), k=chance.randint(1, 12)))
        whole = _parsed([message])
        chunks = [message[start:end] for start, end in itertools.pairwise([0, *cuts, None])]
        assert _parsed(chunks) == whole, chunks
        if all(isinstance(piece, str) for piece in whole):
            assert "".join(whole) == message, message
        for tag in [*find_all(message), *(piece for piece in whole if isinstance(piece, Tag))]:
            messages.decode(messages.encode(tag.arguments))  # They are sent on to a server.
        value = text(chance).encode("utf-8", "replace").decode()
        written = FORMS[USE].replace('"value"', json.dumps(value))
        assert _parsed([written]) == [Tag("SERVER", "TOOL", {"name": value})], value

    yield attempt


def _parsed(chunks: list[str]) -> list:
    parser = Parser()
    pieces = [piece for chunk in chunks for piece in parser.feed(chunk)] + parser.finish()
    groups = itertools.groupby(pieces, lambda piece: isinstance(piece, str))
    return [one for is_text, some in groups for one in (["".join(some)] if is_text else some)]
