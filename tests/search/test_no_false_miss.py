"""Wherever a word is put, a search finds it or says that its resource was not searched."""

import gzip
import json
import random
import re
import unicodedata

import documents
import pytest
from harness import make

PROSE = [
    "本日の売上を確認してください。",
    "在庫が不足しているため、出荷を停止しました。",
    "2027-01-05 10:00:00 INFO request done",
]
# A query, and the ways in which it may be written.
WORDS = {
    "ケーブル": ["ケーブル", "ｹｰﾌﾞﾙ"],
    "timeout": ["timeout", "TimeOut", "ｔｉｍｅｏｕｔ"],
    "古城の鍵": ["古城の鍵"],
}
CODECS = ["utf-8", "utf-8-sig", "cp932", "euc_jp", "utf-16", "utf-16-le"]
FILTERS = {
    "": r".*",
    "a/": r"a/.*",
    "room://docs/b/": r"b/.*",
    "*.{log,json}": r".*\.(log|json)",
    "!*.log": r".*(?<!\.log)",
    "a/**/*.log": r"a/.*\.log",
    "nosuchdir": r"(?!)",
}


def lines_with(rng, word):
    lines = PROSE * rng.choice([3, 40])
    lines.insert(rng.randrange(len(lines) + 1), f"これは {word} についての記録です。")
    return lines


def encoded(rng, word):
    return rng.choice(["\n", "\r\n"]).join(lines_with(rng, word)).encode(rng.choice(CODECS))


def mixed(rng, word):
    first, second = rng.sample(["utf-8", "cp932"], 2)
    return "\n".join([*PROSE * 5, ""]).encode(first) + "\n".join(lines_with(rng, word)).encode(
        second
    )


def damaged(rng, word):
    lines = [line.encode() for line in lines_with(rng, word)]
    lines.insert(rng.randrange(3), rng.choice([b"\xff", "売上".encode()[:-1], bytes(300)]))
    return b"\n".join(lines)


def restyled(rng, word):
    forms = [f"{word[:2]}\x1b[31m{word[2:]}\x1b[0m", unicodedata.normalize("NFD", word)]
    return "\n".join(lines_with(rng, rng.choice(forms))).encode()


def cut_short(rng, word):
    return gzip.compress(damaged(rng, word) + b"\n" + rng.randbytes(900).hex().encode())[:-99]


READ = [
    ("log", encoded),
    ("log", mixed),
    ("log", damaged),
    ("1", damaged),
    ("txt", restyled),
    ("json", lambda rng, word: json.dumps(lines_with(rng, word), indent=1).encode()),
    ("gz", lambda rng, word: gzip.compress(encoded(rng, word))),
    ("gz", cut_short),
    ("xlsx", lambda _, word: documents.xlsx([["name"], [word]])),
]
UNREAD = [
    ("jar", lambda _, word: documents.zipped({"a.txt": word})),
    ("pdf", lambda *_: documents.scanned_pdf()),
    ("docx", lambda _, word: documents.docx([word])[:200]),
]


@pytest.mark.parametrize("query", WORDS)
def test_a_word_is_found_or_its_resource_is_named(serve, docs, query):
    rng, files, unread = random.Random(query), {}, set()
    for number, (ending, write) in enumerate(READ * 3 + UNREAD):
        name = f"{rng.choice(['a', 'a/c', 'b'])}/{number}.{ending}"
        files[name] = write(rng, rng.choice(WORDS[query]))
        if (ending, write) in UNREAD:
            unread.add(name)
    client = serve(make(docs, files))
    for filter, pattern in FILTERS.items():
        result = client.tool("search_resources", query=query, filter=filter)
        selected = {name for name in files if re.fullmatch(pattern, name)}
        found = set(re.findall(r"^room://docs/([\w/.]+):", result.content, re.MULTILINE))
        left_out = "".join(re.findall(r"^not searched: .*\n?", result.header, re.MULTILINE))
        assert found == selected - unread, filter
        assert set(re.findall(r"room://docs/([\w/.]+)", left_out)) == selected & unread, filter
        assert result.header.startswith(f"{len(found)} matching" if found else "No match")
        assert f"searched {len(found)} resource" in result.header
        assert ("selects nothing" in result.header) == (not selected)
