import base64
import io
import random

import pytest
from harness import Refused, make
from PIL import Image

from readroom.core import limits

WINDOWS = "①㈱～髙 C:\\temp に保存しました。\r\n東京の天気は晴れ、売上を確認してください。\r\n"
PLAIN = "日本語のテキストです。\n東京の天気は晴れ、売上を確認してください。\n"


@pytest.mark.parametrize(
    ("text", "codec", "mark", "named"),
    [
        (WINDOWS, "cp932", "", "shift_jis"),
        (PLAIN, "euc_jp", "", "euc-jp"),
        (PLAIN, "iso2022_jp", "", "iso-2022-jp"),
        (WINDOWS, "utf-16-le", "\ufeff", "utf-16le"),
        (WINDOWS, "utf-16-be", "\ufeff", "utf-16be"),
        (WINDOWS, "utf-8", "\ufeff", None),
    ],
)
def test_each_encoding_reads_tails_and_searches_exactly(serve, docs, text, codec, mark, named):
    client = serve(make(docs, {"a.txt": (mark + text).encode(codec)}))
    uri, (first, second) = "room://docs/a.txt", text.splitlines(keepends=True)
    item = client.read(uri)
    assert item["text"] == text
    assert item["_meta"]["readroom/encoding"].startswith(named or "utf-8")
    whole = client.tool("read_resource", uri=uri)
    assert whole.content == text
    assert f"{named})" in whole.header if named else " B)" in whole.header
    assert client.joined("read_resource", uri=uri, line=-1) == second
    assert client.read(uri + "?line=1&lines=1")["text"] == first
    assert base64.b64decode(client.read(uri + "?raw=1")["blob"]) == (mark + text).encode(codec)
    assert f"{uri}:2: {second.strip()}\n" in client.joined("search_resources", query="東京")
    found = client.joined("search_resources", query=f"^{first[0]}.*。$", regex=True)
    assert f"{uri}:1: {first.strip()}\n" in found


def test_japanese_after_megabytes_of_ascii_is_still_recognised(serve, docs):
    client = serve(make(docs, {"a.log": b"plain line\n" * 600_000 + WINDOWS.encode("cp932")}))
    assert client.joined("read_resource", uri="room://docs/a.log", line=-2) == WINDOWS
    assert "a.log:600002: 東京" in client.joined("search_resources", query="東京")


def test_encoding_option_overrides_a_guess_but_spares_utf8(serve, docs):
    make(docs, {"short.txt": "鯖".encode("cp932"), "utf8.txt": "鯖"})
    client = serve(docs, "--encoding", "cp932")
    assert [client.read(f"room://docs/{n}.txt")["text"] for n in ("short", "utf8")] == ["鯖", "鯖"]
    make(docs, {"wide.txt": PLAIN.encode("utf-16-le")})
    assert serve(docs, "--encoding", "utf-16le").read("room://docs/wide.txt")["text"] == PLAIN


def test_content_decides_text_or_blob_and_list_agrees_with_read(serve, docs):
    noise = random.Random(1).randbytes(3000)
    files = {
        "config.json": ('{"city": "東京"}', "application/json", "text"),
        "a.ts": ("let a = 1", "text/x-typescript", "text"),
        "a.rs": ("fn a() {}", "text/x-rust", "text"),
        "a.yaml": ("a: 1", "application/yaml", "text"),
        "a.toml": ("a = 1", "application/toml", "text"),
        "a.sql": ("select 1", "application/sql", "text"),
        "Dockerfile": ("FROM scratch", "text/plain", "text"),
        "app.log.1": ("\x1b[31mERROR\x1b[0m 失敗\n", "text/plain", "text"),
        "fix.dat": ("8=FIX.4.2\x019=65\x01" * 20, "text/plain", "text"),
        "holed.log": ("\0" * 20_000 + "after copytruncate\n", "text/plain", "text"),
        "empty": ("", "text/plain", "text"),
        "video.ts": (noise, "application/octet-stream", "blob"),
        "photo.png": (picture("JPEG", (8, 8)), "image/jpeg", "blob"),
    }
    make(docs, {name: content for name, (content, _, _) in files.items()})
    client = serve(docs, env={"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"})
    listed = {row["name"]: row["mimeType"] for row in client.resources()}
    for name, (content, mime, form) in files.items():
        item = client.read(f"room://docs/{name}")
        assert (listed[name], item["mimeType"]) == (mime, mime), name
        assert item[form] == (content if form == "text" else base64.b64encode(content).decode())


def test_half_a_character_is_held_back_until_it_is_whole(serve, docs):
    client = serve(make(docs, {"a.log": "接続\n完了".encode()[:-1]}))
    assert client.read("room://docs/a.log")["text"] == "接続\n完"
    tail = client.tool("read_resource", uri="room://docs/a.log", line=-1)
    assert (tail.content, tail.more) == ("完", None)
    assert "half a character" in tail.header
    assert client.joined("search_resources", query="完").endswith(":2: 完\n")


def test_past_8_mib_text_gives_an_overview_and_binary_an_error(serve, docs):
    exact = "0123456\n" * (limits.WHOLE_READ_BYTES // 8)
    make(docs, {"exact.md": exact, "big.md": exact + "end\n", "big.bin": b"\0\1" * (5 << 20)})
    client = serve(docs)
    assert client.read("room://docs/exact.md")["text"] == exact
    overview = client.read("room://docs/big.md")
    assert overview["text"].startswith("This is an overview")
    assert (overview["mimeType"], overview["_meta"]) == ("text/plain", {"readroom/overview": True})
    head, tail, window = (w for w in overview["text"].split() if "?line=" in w)
    assert client.read(head)["text"] == client.read(window)["text"] == "0123456\n" * 200
    assert client.read(tail)["text"] == "0123456\n" * 199 + "end\n"
    with pytest.raises(Refused, match=r"10\.0 MB of binary data"):
        client.read("room://docs/big.bin")


def picture(format_name, size, noisy=False, mode="RGB", **options):
    image = Image.new(mode, size, "red")
    if noisy:
        image = Image.frombytes(
            mode, size, random.Random(2).randbytes(size[0] * size[1] * len(mode))
        )
    out = io.BytesIO()
    image.save(out, format_name, **options)
    return out.getvalue()


def test_pictures_arrive_upright_and_fit(serve, docs):
    sideways = Image.Exif()
    sideways[274] = 6
    files = {
        "small.png": (picture("PNG", (40, 20)), (40, 20), False),
        "heavy.png": (picture("PNG", (950, 950), noisy=True), None, True),
        "alpha.png": (picture("PNG", (900, 900), noisy=True, mode="RGBA"), None, True),
        "wide.png": (picture("PNG", (4000, 100)), (2000, 50), True),
        "really-jpeg.png": (picture("JPEG", (30, 10)), (30, 10), False),
        "phone.jpg": (picture("JPEG", (30, 10), exif=sideways), (10, 30), False),
        "old.bmp": (picture("BMP", (5, 5)), (5, 5), False),
        "print.jpg": (picture("JPEG", (5, 5), mode="CMYK"), (5, 5), False),
    }
    client = serve(make(docs, {name: data for name, (data, _, _) in files.items()}))
    for name, (_, size, shrunk) in files.items():
        result = client.tool("read_resource", uri=f"room://docs/{name}")
        (block,) = result.images
        with Image.open(io.BytesIO(base64.b64decode(block["data"]))) as shown:
            assert block["mimeType"] == shown.get_format_mimetype() in ("image/png", "image/jpeg")
            assert shown.size == (size or shown.size)
            assert 274 not in shown.getexif()
        assert len(block["data"]) < 1_000_000
        assert ("shrunk" in result.content) == shrunk, name


@pytest.mark.parametrize("name", ["@cline/core", "continue-cli-client"])
def test_a_client_that_would_show_base64_gets_the_caption_alone(serve, docs, name):
    client = serve(make(docs, {"a.png": picture("PNG", (40, 20))}), name=name)
    result = client.tool("read_resource", uri="room://docs/a.png")
    assert len(result.raw["content"]) == 1
    assert "40x20" in result.content


def test_a_damaged_or_huge_picture_and_other_binaries_give_words(serve, docs):
    whole = picture("PNG", (200, 200), noisy=True)
    huge = picture("PNG", (9000, 9000), mode="1")
    client = serve(make(docs, {"cut.png": whole[:5000], "huge.png": huge, "a.bin": b"\0\1" * 99}))
    for name, said in (("cut.png", "damaged"), ("huge.png", "64,000,000 pixels")):
        result = client.tool("read_resource", uri=f"room://docs/{name}")
        assert result.is_error
        assert said in result.text
    assert client.tool("read_resource", uri="room://docs/a.bin").content.startswith("Binary data")


def test_a_file_with_only_cr_has_the_same_lines_as_one_with_lf(serve, docs):
    client = serve(make(docs, {"mac.csv": "id,name\r1,東京\r2,大阪\r"}))
    uri = "room://docs/mac.csv"
    assert "lines 1-3" in client.tool("read_resource", uri=uri).header
    assert client.joined("read_resource", uri=uri, line=2, lines=1) == "1,東京\r"
    assert client.joined("read_resource", uri=uri, line=-1) == "2,大阪\r"
    assert client.joined("search_resources", query="^1.*$", regex=True).endswith(
        ":2 (column id): 1,東京\n"
    )


def test_a_compiled_file_full_of_words_is_still_binary(serve, docs):
    client = serve(make(docs, {"a.pyc": b"\xcb\r\r\n\0\0\0\0\xe3" + b"a docstring " * 900}))
    assert "blob" in client.read("room://docs/a.pyc")
