"""Text that an encoding, an escape or a locale could hide is found, or the result says why not."""

import json
import random

import pytest

from readroom.core.source import MemoryBody
from readroom.formats import encodings, utf16_lines
from tests.support.harness import READROOM, Client, make, run


def wide(text):
    return text.encode("utf-16-le")


def test_any_mix_of_utf16_and_8_bit_lines_reads_as_written():
    rng = random.Random(1)
    words = ["start", "ab", "向上", "一覧", "あいう", "ERROR 5", "山田"]
    for _ in range(500):
        end = rng.choice(["\r\n", "\n"])
        lines = [" ".join(rng.choices(words, k=rng.randint(1, 3))) + "." + end for _ in range(6)]
        codecs = rng.sample(["utf-8", "utf-16-le"] * 3, 6)
        body = utf16_lines.narrowed(MemoryBody(b"".join(map(str.encode, lines, codecs))))
        assert body.read(0, body.size).decode() == "".join(lines)


@pytest.mark.parametrize("codec", ["utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("text", ["a\r\nの上\r\n向上", "ગુજરાત\nગુજરાત\n", "a\n\n一\n"])
def test_plain_utf16_is_left_as_it_is(text, codec):
    body = MemoryBody(text.encode(codec))
    assert utf16_lines.narrowed(body) is body


@pytest.mark.parametrize(
    ("content", "query", "hit"),
    [
        (b"start\r\n" + wide("needle\r\n"), "needle", "2: needle"),
        (wide("\ufeffstart\r\n") + b"needle\r\n", "needle", "2: needle"),
        ("開始します\r\n".encode("cp932") + wide("最大向上\r\n"), "向上", "2: 最大向上"),
        (b"a\n" + b"\0" * 9000 + b"needle\n", "needle", "2: …needle"),
        (json.dumps(json.dumps("古城😀")), "古城😀", "1: " + json.dumps(json.dumps("古城😀"))),
    ],
    ids=["appended", "reverse", "shift_jis", "hole", "nested_json"],
)
def test_the_line_is_found(tmp_path, content, query, hit):
    found = run("search", query, make(tmp_path / "d", {"a.log": content}))
    assert found.stdout == f"room://d/a.log:{hit}\n"


def test_utf16_deep_inside_a_large_log_is_reported(tmp_path):
    half = b"a line of text\r\n" * 50_000
    found = run("search", "needle", make(tmp_path, {"a.log": half + wide("needle\r\n") + half}))
    assert "mixes UTF-16 and 8-bit lines" in found.stderr


def test_japanese_arguments_work_under_an_ascii_locale(tmp_path, monkeypatch):
    for name, value in {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}.items():
        monkeypatch.setenv(name, value)
    folder = make(tmp_path / "d", {"名簿.txt": "山田\n"})
    assert run("search", "山田", "--filter", "名簿", folder).stdout.endswith(":1: 山田\n")
    assert run("read", "room://d/名簿.txt", folder).stdout == "山田\n"


@pytest.mark.parametrize("name", ["山田", "佐藤", "高橋", "東京", "大阪府", "鈴木一郎"])
def test_a_japanese_folder_settles_a_short_euc_jp_file(tmp_path, name):
    folder = make(tmp_path / "d", {"顧客/a.csv": f"1,{name}\n".encode("euc_jp")})
    assert run("read", "room://d/顧客/a.csv", folder).stdout == f"1,{name}\n"


@pytest.mark.parametrize(
    ("text", "codec"), [("Größe", "cp1252"), ("café", "cp1252"), ("山田", "cp932")]
)
def test_a_japanese_hint_leaves_other_text_alone(text, codec):
    data = text.encode(codec)
    assert encodings.guess_legacy([data], is_japanese=True) == encodings.guess_legacy([data])


def test_a_list_names_a_folder_that_is_too_deep(tmp_path):
    folder = make(tmp_path / "d", {"a.txt": "a", "x/" * 200 + "b.txt": "b"})
    client = Client([*READROOM, "serve", folder])
    try:
        client.handshake()
        assert "not listed: room://d/x/x/" in client.tool("list_resources").header
    finally:
        client.close()
