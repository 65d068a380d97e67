import bz2
import gzip
import io
import lzma
import random
import struct
import subprocess
import tarfile

import pytest
from harness import READROOM, make

from readroom.core.call import Call
from readroom.core.source import MemoryBody
from readroom.formats import encodings, mime
from readroom.formats.conversion.decompress import zstd
from readroom.formats.text import Text

JAPANESE = ["東京の天気は晴れです。", "ERROR 接続に失敗しました", "1,山田,30", "売上を確認", "ok"]
LOG = "".join(f"{n} {line}\n" for n, line in enumerate(JAPANESE * 4))
COMPRESS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zst": zstd.compress}


def decoded(data, step=None, **info):
    """Decode in pieces, each with a new `Text`, as pages are."""
    body, pieces = MemoryBody(data, **info), []
    at = Text(body, Call()).start
    while at.offset < len(data):
        piece, after = Text(body, Call()).decode(body.read(at.offset, step or len(data)), at)
        assert after.offset > at.offset
        pieces.append(piece)
        at = after
    return "".join(pieces)


@pytest.mark.parametrize(
    ("text", "codec"),
    [
        ("id,name\n1,山田\n2,Smith\n", "cp932"),
        ("名前,年齢\n山田,30\n", "cp932"),
        ("髙橋,渡邊\n", "cp932"),
        ("price\n100円\n", "cp932"),
        ("1,ﾔﾏﾀﾞ ﾀﾛｳ,100\n2,ｽｽﾞｷ ｲﾁﾛｳ,200\n", "cp932"),
        ("ﾀﾅｶ ｲﾁﾛｳ\n", "cp932"),
        ("手順①を実行します。㈱山田\n", "euc_jis_2004"),
        (LOG + "ﾃｽﾄ\n", "iso2022_jp_ext"),
        *((text, "cp1252") for text in ("café\n", "Müller\n", "it\u2019s “x”\n", "Größe\n")),
        ("这是一个中文文件。\n", "gbk"),
        ("张三,北京\n", "gbk"),
        ("這是一個中文檔案\n", "big5"),
        ("김철수,서울\n", "cp949"),
        ("ПРИВЕТ МИР\n", "cp1251"),
        ("привет мир\n", "koi8_r"),
        *(
            (text, codec)
            for text in (LOG, "plain\r\n", "山田\n", "山田,東京\n", "こんにちは、世界")
            for codec in ("utf-16-le", "utf-16-be")
        ),
    ],
    ids=lambda value: ascii(value[:12]),
)
def test_a_short_or_unmarked_file_reads_without_an_option(text, codec):
    assert mime.kind_of(MemoryBody(text.encode(codec))).is_text
    assert decoded(text.encode(codec)) == text


@pytest.mark.parametrize("line", [b"a \xff b", b"cut \xe3\x81", b"\xe6\x8e\xa5\xe7\xb6", b"x \xe3"])
def test_damage_in_utf8_costs_one_character_and_asks_no_detector(line, monkeypatch):
    monkeypatch.delattr(encodings, "EncodingDetector")
    data = line + b"\n" + LOG.encode()
    assert decoded(data) == decoded(data, 16) == data.decode("utf-8", "replace")


@pytest.mark.parametrize("codec", ["cp932", "euc_jp"])
def test_damage_in_a_legacy_file_spares_the_other_lines(codec):
    assert decoded("接続".encode(codec)[:-1] + b"\n" + LOG.encode(codec)).endswith("\n" + LOG)


@pytest.mark.parametrize("codec", ["cp932", "euc_jp", "iso2022_jp"])
@pytest.mark.parametrize("seed", range(8))
def test_any_piece_of_mixed_lines_decodes_as_in_the_whole(codec, seed):
    rng = random.Random(seed)
    lines = [rng.choice(JAPANESE) * rng.choice([1, 1, 1, 900]) + "\n" for _ in range(20)] + [LOG]
    data = b"".join(line.encode(rng.choice([codec, "utf-8"])) for line in lines)
    data += LOG.encode(codec)
    assert decoded(data) == decoded(data, rng.randrange(2000, 9000)) == "".join(lines) + LOG


def test_a_legacy_line_that_is_valid_utf8_by_accident_stays_legacy():
    line = "未満\n".encode("euc_jp")[:2] + b"\n"
    assert encodings.is_utf8(line)
    data = LOG.encode("euc_jp") + b"ok\n" * 9000 + line
    text = Text(MemoryBody(data), Call())
    assert text.decode(line, text.find_tail(1)[0])[0] == "未\n"


def test_legacy_lines_after_a_utf8_mark_read():
    assert decoded(LOG.encode("utf-8-sig") + LOG.encode("cp932")) == LOG * 2


@pytest.mark.parametrize("codec", ["utf-8", "cp932"])
@pytest.mark.parametrize("length", [1, 5, 300, 9000, 700_000])
@pytest.mark.parametrize("lines_before", [0, 1, 20])
def test_a_log_with_a_run_of_nuls_is_text(codec, length, lines_before):
    before = "".join(LOG.splitlines(keepends=True)[:lines_before])
    text = before + "\0" * length + LOG
    assert mime.kind_of(MemoryBody(text.encode(codec))).is_text
    assert decoded(text.encode(codec)) == text


def test_binaries_with_runs_of_nuls_stay_binary():
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        member = tarfile.TarInfo("a.log")
        member.size = len(LOG.encode())
        tar.addfile(member, io.BytesIO(LOG.encode()))
    records = b"".join(struct.pack("<i32s", n, b"user") for n in range(99))
    numbers = struct.pack("<500h", *range(-250, 250))
    noise = bytes(9000) + random.Random(1).randbytes(3000)
    for data in (archive.getvalue(), records, numbers, noise, bytes(50_000)):
        assert not mime.kind_of(MemoryBody(data)).is_text


def test_a_doubtful_guess_is_noted_in_the_tool_the_resource_and_the_terminal(serve, docs):
    make(docs, {"few.csv": "1,山田\n".encode("cp932"), "many.log": LOG.encode("cp932")})
    client, uri = serve(docs), "room://docs/few.csv"
    assert "--encoding" in client.tool("read_resource", uri=uri).header
    assert "--encoding" in client.read(uri)["_meta"]["readroom/note"]
    assert "note" not in client.tool("read_resource", uri="room://docs/many.log").header
    done = subprocess.run([*READROOM, "read", uri, docs], capture_output=True, check=True)
    assert (done.stdout.decode(), b"--encoding" in done.stderr) == ("1,山田\n", True)


def test_mixed_lines_and_a_compressed_log_with_a_hole_are_searched(serve, docs):
    files = {
        "a.log": LOG.encode() + "古城を検索します\n".encode("cp932"),
        "b.log": LOG.encode("cp932") + "古城を検索します\n".encode(),
        "c.log.2.gz": gzip.compress(bytes(900_000) + (LOG + "古城を検索します\n").encode()),
        "d.log": (LOG + "古城を検索します\n").encode("utf-16-be"),
    }
    found = serve(make(docs, files)).joined("search_resources", query="古城")
    assert [name for name in files if f"{name}:21: 古城を検索します" in found] == list(files)


@pytest.mark.parametrize("ending", COMPRESS)
def test_a_cut_or_damaged_archive_gives_its_intact_lines_and_a_note(serve, docs, ending):
    rng = random.Random(1)
    text = "".join(f"{n} {rng.random()}\n" for n in range(60_000))
    data = COMPRESS[ending](text.encode())
    most = len(data) * 9 // 10
    files = {"cut": data[:most], "bad": data[:most] + b"\xff" * 99 + data[most + 99 :]}
    client = serve(make(docs, {f"{name}.{ending}": data for name, data in files.items()}))
    for name in files:
        uri = f"room://docs/{name}.{ending}"
        assert client.read(uri)["text"][:800_000] == text[:800_000]
        assert "damaged or not complete" in client.tool("read_resource", uri=uri).header
    cut = client.read(f"room://docs/cut.{ending}")["text"]
    assert text.startswith(cut)
    assert cut.endswith("\n")
