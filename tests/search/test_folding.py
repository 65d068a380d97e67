import json
import random
import re
import unicodedata

import pytest
from harness import make

from readroom.catalog.catalog import Catalog
from readroom.core.call import Call
from readroom.core.files import identity
from readroom.core.filter import Filter
from readroom.core.source import LocalFiles, MemoryBody
from readroom.formats import encodings
from readroom.formats.text import Text
from readroom.search import Hit, encoded_needles, lines, matchers, prefilter
from readroom.search.cursor import SearchCursor
from readroom.search.scan import Search
from readroom.sources.folder.source import mount


def hits(folder, query, regex=False):
    search = Search(Catalog([mount(str(folder))]), query, regex, Filter(), Call(), 60)
    return [event for event in search.run(SearchCursor()) if isinstance(event, Hit)]


def blocks(data, matcher):
    text = Text(MemoryBody(data, None), Call())
    return list(lines.blocks(text, text.start, matcher))


@pytest.mark.parametrize("codec", ["utf-8", "cp932", "utf-16"])
@pytest.mark.parametrize(
    "pair",
    [
        ("ケーブル", "ｹｰﾌﾞﾙ"),
        ("api", "ＡＰＩ"),
        ("山田 太郎", "山田\u3000太郎"),
        ("(株)", "㈱"),
        ("手順1", "手順①"),
    ],
)
def test_compatibility_forms_match_both_ways_in_text_and_names(docs, codec, pair):
    line = "本日の㌔単価は、{}のとおりです。ご確認ください。"
    make(docs, {f"{n}_{form}.txt": line.format(form).encode(codec) for n, form in enumerate(pair)})
    for query in pair:
        found = hits(docs, query)
        assert [hit.line for hit in found] == [0, 0, 1, 1]
        assert tuple(hit.text[slice(*hit.span)] for hit in found[2:]) == pair


def test_either_wave_dash_finds_both_in_names(docs):
    make(docs, {"a9\u301c17": "", "b9\uff5e17": ""})
    assert len(hits(docs, "9\u301c17")) == len(hits(docs, "9\uff5e17")) == 2


@pytest.mark.parametrize(
    ("line", "query", "regex", "shown"),
    [
        (r'"\u6771 \u53E4\u57ce"', "古城", False, '"東 <古城>"'),
        (r'"\ud842\uDFB7 \ud800"', "𠮷", False, r'"<𠮷> \ud800"'),
        (r'"\uff79\uff70\uff8c\uff9e\uff99"', "ケーブル", False, '"<ｹｰﾌﾞﾙ>"'),
        (r'"\u53e4\u57ce"', r"\u53e4", False, r'"<\u53e4>\u57ce"'),
        (r'"\\u53e4"', "古", False, r'"<\\u53e4>"'),
        (r'"\/a\/b \"c\""', 'a/b "c"', False, r'"\/<a\/b \"c\">"'),
        (r'"R\u0026D"', "r&d", False, r'"<R\u0026D>"'),
        (r'"\u001b[1mdisk\u001b[0m full"', "disk full", False, r'"\u001b[1m<disk\u001b[0m full>"'),
        (r"| a \| b | c |", "a | b", False, r"| <a \| b> | c |"),
        (r"C:\temp\ｹｰﾌﾞﾙ", r"\temp\ケーブル", False, r"C:<\temp\ｹｰﾌﾞﾙ>"),
        ("\x1b[1;31mERROR\x1b(B\x1b[m: disk", "error: d", False, "<ERROR: d>isk"),
        ("a \ufb01le, Stra\u1e9ee", "file, strasse", False, "a <\ufb01le, Stra\u1e9ee>"),
        ("ｹｰﾌﾞﾙ", "ｹｰﾌ", False, "<ｹｰﾌ>ﾞﾙ"),
        ("パス", "ハ", False, None),
        ("\x1b[31mERROR\x1b[0m: disk", r"^error: \w", True, "<ERROR: d>isk"),
        ("a\x1b[31m", r"\x1b\[", True, "a<\x1b[>31m"),
        (r'"\u53e4\u57ce"', r"\p{Han}+", True, '"<古城>"'),
        ("ケーブル ｹｰﾌﾞﾙ", r"[\x{ff66}-\x{ff9f}]+", True, "ケーブル <ｹｰﾌﾞﾙ>"),
        ("\uff11", "[0-9]", True, None),
    ],
)
def test_a_hit_is_readable_and_its_span_marks_the_match(docs, line, query, regex, shown):
    found = hits(make(docs, {"f": f"-\n{line}\n"}), query, regex)
    marked = [
        (hit.line, f"{hit.text[:start]}<{hit.text[start:end]}>{hit.text[end:]}")
        for hit in found
        for start, end in [hit.span]
    ]
    assert marked == ([(2, shown)] if shown else [])


def test_each_match_in_a_long_escaped_line_is_found_once_from_any_cursor(monkeypatch):
    monkeypatch.setattr(lines, "CHUNK", 4096)
    rng, matcher = random.Random(1), matchers.Literal("ケーブル/")
    forms = rng.choices(["ケーブル/", "ｹｰﾌﾞﾙ/"], k=60)
    line = json.dumps(["㈱古" * rng.randint(80, 200) + form for form in forms]).replace("/", r"\/")
    marked = []
    for block in blocks(line.encode(), matcher):
        found = list(lines.matches(matcher, block))
        for number, match in enumerate(found, 1):
            assert list(lines.matches(matcher, block, match.next)) == found[number:]
            marked.append(match.text[slice(*match.span)].replace("\\", ""))
    assert marked == forms


def naive_match(query, line):
    def fold(text):
        text = text.replace("\u301c", "\uff5e").replace("\u2212", "\uff0d")
        return unicodedata.normalize("NFKC", text).casefold()

    def resolve(escape):
        return "|" if escape[0] == r"\|" else json.loads(f'"{escape[0]}"')

    plain = re.sub(r"\x1b\[[0-9;]*m", "", line)
    resolved = re.sub(r'(\\u[0-9a-fA-F]{4})+|\\["\\/|t]', resolve, plain)
    return query.casefold() in line.casefold() or any(
        fold(query) in fold(form) for form in (plain, resolved)
    )


PIECES = [
    *"ケｹブフaA\uff21sß㈱株①1㎜mé表十古\u301c\uff5e/|",
    *("ﾌﾞ", "(株)"),
    *(" ", "\u3000", "\ufb01", "fi", "\x1b[0m", r"\u53E4", r"\u0061", r"\/", r"\|", "\\\\"),
]


@pytest.mark.parametrize(
    "label", ["utf-8", "shift_jis", "euc-jp", "gb18030", "big5", "windows-1252"]
)
def test_no_shortcut_rules_out_a_line_that_matches(monkeypatch, label):
    monkeypatch.setattr(matchers, "_LEGACY_FILES_TO_DECODE", 0)
    rng, encoding = random.Random(label), encodings.named(label)
    found = ruled_out = 0
    for number in range(8):
        parts = rng.choices(PIECES[:-6], k=rng.randint(1, 3))
        query = "".join(parts)
        matcher = matchers.Literal(query)
        for _ in range(300):
            codec = rng.choice(["utf-8", encoding.codec, encoding.codec])
            pieces = rng.choices(PIECES + parts * 8, k=rng.randint(1, 7))
            raw = "".join(pieces).encode(codec, "ignore") + rng.choice([b"\n", b"\xff\n"])
            line = raw.decode(codec, encodings.REPLACE)
            is_match = naive_match(query, line)
            assert bool(matcher.find(line.encode(), 0, len(line.encode()))) == is_match, line
            shortcuts = [matcher.cannot_match_block(raw, known) for known in (None, encoding)]
            if number < 2 and (codec == "utf-8" or not encodings.is_utf8(raw)):
                shortcuts.append(matcher.cannot_match_file(raw))
            assert not (is_match and any(shortcuts)), (query, raw)
            found, ruled_out = found + is_match, ruled_out + shortcuts[1]
    assert found > 100
    assert ruled_out > 200


@pytest.mark.parametrize(
    ("codec", "query", "raw"),
    [
        ("cp932", "(株)", b"\xfa\x58"),
        ("euc_jp", "1", b"\xad\xa1"),
        ("big5hkscs", "十", b"\xa2\xcc"),
        ("cp1252", "ss", b"\xdf"),
    ],
)
def test_a_second_spelling_in_a_legacy_encoding_is_known(codec, query, raw):
    assert encoded_needles.searcher(query, (codec,))(raw)
    assert not encoded_needles.searcher(query, (codec,))(b"other")


def test_the_prefilter_keeps_what_the_header_must_account_for(docs):
    files = {"nul": b"a\0b", "noise": b"\x01\x02\xfe", "pdf": b"%PDF-1.7", "text": b"other"}
    group = LocalFiles(
        folder=str(make(docs, files)), identity=identity(docs.stat()), names=[*files]
    )
    assert prefilter.candidates([matchers.Literal("word")], [group]) == [[0, 1, 2]]


def test_no_shortcut_loses_a_character_that_folds_to_ascii_or_kanji():
    checked = 0
    for char in map(chr, (*range(0x80, 0xD800), *range(0xE000, 0x30000))):
        folded = unicodedata.normalize("NFKC", char).casefold()
        if folded != char and (found := re.search("[ -~一-鿿]", folded)):
            assert not matchers.Literal(found[0]).cannot_match_file(char.encode()), char
            checked += 1
    assert checked > 2000
