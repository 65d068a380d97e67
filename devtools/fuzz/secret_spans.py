"""The rules that find secrets."""

import itertools
from pathlib import Path
from random import Random

from devtools.fuzz.mutation import text
from readroom.core import secrets

_WORDS = (
    *("password", "api_key", "Cookie", "Authorization", "token", "パスワード", "：", "「", "value"),
    *("=", ": ", ": |\n  ", '"', "'", '\\"', '"""', "\n", "\n  ", " ", ";", "&", "|", ",", "--"),
    *(
        "<",
        ">",
        "</",
        "${",
        "}",
        "[",
        "://",
        ":",
        "@",
        "Bearer ",
        "curl -u ",
        "mysql -p",
        "hunter2",
    ),
    *("kind: Secret\n", "\ndata:\n  a: ", "\n---", "ghp_", "eyJ", ".", "UFJJVkFURSBLRV"),
    *(f"-----{edge} PRIVATE KEY-----\n" for edge in ("BEGIN", "END")),
    "a1B2" * 16,
)


def secret_spans(folder: Path):
    def attempt(chance: Random) -> None:
        pieces = (text(chance, _WORDS, 12) * chance.choice([1] * 9 + [40]) for _ in range(200))
        whole = "".join(pieces)
        data = whole.encode(chance.choice(["utf-8", "cp932"]), "replace")
        name = chance.choice(["", "a.py", "a.yaml"])
        spans = secrets.find(data, name)
        edges = [-1, *itertools.chain(*spans), len(data) + 1]
        assert all(a < b for a, b in itertools.pairwise(edges)), spans

        start = chance.randint(0, len(data))
        page, first = range(start, start + 2000), max(0, start - secrets.REACH)
        seen = secrets.find(data[first : page.stop + secrets.REACH], name)
        assert _covered(seen, first, page) == _covered(spans, 0, page), start
        secrets.redact(whole[:2000])

    yield attempt


def _covered(spans: list[tuple[int, int]], offset: int, page: range) -> set[int]:
    return {at for start, end in spans for at in range(start + offset, end + offset) if at in page}
