"""An archive is a folder, under the same policy and within limits."""

import bz2
import gzip
import io
import lzma
import random
import re
import struct
import tarfile
import unicodedata
import zipfile
import zlib
from email.message import EmailMessage
from pathlib import Path

import pytest
from documents import docx, zipped
from harness import Refused, make, run

from readroom.core import limits
from readroom.core.call import Call
from readroom.core.filter import Filter
from readroom.formats.conversion import cache, decompress
from readroom.sources.folder.source import mount

ROOT = "room://docs/"
VALUE = "Zk83hqPw71x"


def tarred(files):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as archive:
        for name, content in files.items() if isinstance(files, dict) else files:
            member = tarfile.TarInfo(name)
            if content is None:
                member.type, member.linkname = tarfile.SYMTYPE, "a.txt"
            member.size = len(content or b"")
            archive.addfile(member, io.BytesIO(content or b""))
    return out.getvalue()


def mailed(files):
    message = EmailMessage()
    message["From"], message["Subject"] = "a@example.com", "Files"
    message.set_content("See the attachments.")
    for name, content in files.items():
        message.add_attachment(content, "application", "octet-stream", filename=name)
    return message.as_bytes()


def zipped_as(names, extra=b""):
    """Return a zip file whose names are these bytes, without the UTF-8 flag."""
    out, stand_ins = io.BytesIO(), [chr(81 + at) * len(name) for at, name in enumerate(names)]
    with zipfile.ZipFile(out, "w") as archive:
        for entry in map(zipfile.ZipInfo, stand_ins):
            entry.extra = extra
            archive.writestr(entry, "text")
    data = out.getvalue()
    for stand_in, name in zip(stand_ins, names, strict=True):
        data = data.replace(stand_in.encode(), name)
    return data


PACKERS = {
    "a.zip": zipped,
    "a.tar": tarred,
    "a.tgz": lambda files: gzip.compress(tarred(files)),
    "a.tar.bz2": lambda files: bz2.compress(tarred(files)),
    "a.tar.xz": lambda files: lzma.compress(tarred(files)),
    "a.tar.zst": lambda files: decompress.zstd.compress(tarred(files)),
    "a.eml": mailed,
}


def names(client):
    return [row["name"] for row in client.resources()[1:]]


@pytest.mark.parametrize("is_named", [False, True])
@pytest.mark.parametrize("name", PACKERS)
def test_members_are_served_as_files_are(serve, docs, name, is_named):
    files = {"a b.log": b"one\ntwo\n", "c.docx": docx(["walrus"]), "d.csv": b"n\n1\n2\n"}
    files |= {"e.yaml": f"password: {VALUE}\n".encode(), "in.zip": zipped({"x/y.txt": "walrus"})}
    make(docs, {name: PACKERS[name](files)})
    client, uri = serve(f"docs={docs / name}" if is_named else docs), ROOT + name
    assert names(client) == [name, *(f"{name}/{one}" for one in [*files, "in.zip/x/y.txt"])]
    assert client.tool("read_resource", uri=uri + "/a%20b.log", line=-1).content == "two\n"
    assert VALUE not in client.read(uri + "/e.yaml")["text"]
    assert "d.csv" in client.read(uri)["text"]
    assert "y.txt" in client.read(uri + "/in.zip/x")["text"]
    found = client.tool("search_resources", query="walrus").content
    assert f"{uri}/c.docx:" in found and f"{uri}/in.zip/x/y.txt:" in found
    assert "c.docx" not in client.tool("search_resources", query="walrus", filter="*.txt").text
    total = client.tool("query_resources", uri=uri + "/d.csv", sql="SELECT sum(n) * 111 FROM data")
    assert "333" in total.content
    with pytest.raises(Refused, match="Unpack it"):
        client.read(uri + "?raw=1")


def test_hidden_members_look_missing_and_the_user_is_told(serve, docs):
    hidden = [".env", ".git/config", "id_rsa", "x.tmp", "drafts/a.md", "__MACOSX/a.txt", "deploy"]
    files = dict.fromkeys(hidden, b"PuTTY-User-Key-" + b"File-3 walrus") | {"ok.txt": b"fine"}
    make(docs, {".gitignore": "*.tmp", "a.zip": zipped({**files, "b.tar": tarred(files)})})
    client = serve(docs, "--exclude", "drafts")
    assert names(client) == ["a.zip", "a.zip/b.tar", "a.zip/b.tar/ok.txt", "a.zip/ok.txt"]
    header = client.tool("search_resources", query="walrus").header
    assert "No match" in header and "not searched" not in header
    report = str(run("ls", docs, "--hidden", "--exclude", "drafts").stdout)
    for path in (folder + name for folder in ("a.zip/", "a.zip/b.tar/") for name in hidden):
        assert ROOT + path in report
        for uri in path, path.replace("/config", "").replace("/a.md", "/"):
            with pytest.raises(Refused, match="was not found"):
                client.read(ROOT + uri)
    assert "a.zip/.env" in names(serve(docs, "--include", ".env"))


def test_names_are_decoded_with_one_decision(serve, docs):
    wanted = ["仕様書/予定表.txt", "仕様書/表.txt", "凜.txt"]
    old = b"\x82\xa0.txt"
    field = b"\1" + struct.pack("<L", zlib.crc32(old)) + "한글.txt".encode()
    files = {
        "field.zip": zipped_as([old], b"up" + struct.pack("<H", len(field)) + field),
        "mac.zip": zipped_as([unicodedata.normalize("NFD", "ガイド.txt").encode()]),
        "win.zip": zipped_as([name.replace("/", "\\").encode("cp932") for name in wanted]),
    }
    client = serve(make(docs, files))
    members = [name for name in names(client) if name not in files]
    assert members == [
        "field.zip/한글.txt",
        "mac.zip/ガイド.txt",
        *("win.zip/" + n for n in wanted),
    ]
    assert all(client.read(ROOT + name)["text"] == "text" for name in members)


@pytest.mark.parametrize("shallow", [False, True])
@pytest.mark.parametrize("prefix", ["", "a.zip/", "a.zip/d/", "a.zip/d", "a.zip/d/b.zip/"])
def test_a_listing_resumes_after_any_entry(docs, prefix, shallow):
    inner = dict.fromkeys(["a", "d-e", "d/a", "d/b/c", "d/b/d", "d/é f", "d.txt", "z"], "x")
    outer = zipped({**inner, "d/b.zip": zipped(inner)})
    source = mount(str(make(docs, {"a.zip": outer, "a.zip.txt": "x", "b.zip": outer})))
    filter = Filter(ROOT + prefix, shallow)
    whole = list(source.entries(filter, "", Call()))
    assert len(whole) > 2 and all(one.uri.startswith(filter.prefix) for one in whole)
    for at, entry in enumerate(whole, 1):
        assert source.uri_of(entry.key) == entry.uri
        rest = source.entries(filter, entry.key, Call())
        assert [one.uri for one in rest] == [one.uri for one in whole[at:]]


def test_odd_members_are_accounted_for(serve, docs):
    locked = bytearray(zipped({"a.txt": "walrus"}))
    locked[locked.index(b"PK\1\2") + 8] |= 1
    odd = [("a.txt", b"old"), ("a.txt", b"new"), ("link", None), ("../up.txt", b"walrus")]
    odd += [("/etc/motd", b"hello"), ("app.db", b"SQLite format 3\0walrus")]
    client = serve(make(docs, {"locked.zip": bytes(locked), "odd.tar": tarred(odd)}))
    header = client.tool("search_resources", query="walrus").header
    for words in "No match", "encrypted", "links", "unsafe name", "another one has", "SQLite":
        assert words in header
    assert client.read(ROOT + "odd.tar/a.txt")["text"] == "new"
    assert client.read(ROOT + "odd.tar/etc/motd")["text"] == "hello"


@pytest.mark.parametrize("name", ["a.zip", "a.tar", "a.tgz"])
def test_a_damaged_archive_gives_what_it_can(serve, docs, name):
    noise = random.Random(1).randbytes(30_000).hex().encode()
    data = PACKERS[name]({"a.txt": b"walrus", "b.txt": noise})
    client = serve(make(docs, {name: data[: len(data) // 2]}))
    result = client.tool("search_resources", query="walrus")
    assert f"{name}/a.txt:1" in result.content and "damaged parts of archives" in result.header
    assert "damaged" in client.read(ROOT + name)["text"]


def test_limits_refuse_only_what_is_past_them(serve, docs):
    nested = zipped({"a.txt": "walrus"})
    for _ in range(limits.ARCHIVE_DEPTH):
        nested = zipped({"n.zip": nested})
    head, _, rest = zipped({"a.txt": "x"}).partition(b"PK\1\2")
    entry = b"PK\1\2" + rest[:-22]

    def repeated(count):
        end = struct.pack("<4s8xLL2x", b"PK\5\6", len(entry) * count, len(head))
        return head + entry * count + end

    bomb = {"a.txt": b"fine", "b.txt": bytes(limits.ARCHIVE_BYTES * 2)}
    files = {"deep.zip": nested, "many.zip": repeated(limits.ARCHIVE_MEMBERS + 1)}
    files |= {"same.zip": repeated(2), "z.zip": zipped(bomb), "z.tgz": PACKERS["a.tgz"](bomb)}
    client = serve(make(docs, files))
    header = client.tool("search_resources", query="walrus").header
    assert re.search(r"past a limit.*many.zip.*z.tgz", header)
    assert "nested over" in header and "overlaps" in header and "more than the limit" in header
    assert {client.read(f"{ROOT}z.{kind}/a.txt")["text"] for kind in ("zip", "tgz")} == {"fine"}


def test_a_large_tar_is_unpacked_once_and_not_for_a_plain_listing(docs, monkeypatch):
    rng, passes, chunks = random.Random(1), [], decompress.chunks
    files = {f"{number}.txt": rng.randbytes(40_000) for number in range(40)}
    source = mount(str(make(docs, {"a.tgz": PACKERS["a.tgz"](files)})))
    monkeypatch.setattr("readroom.core.files.time.time", lambda: 1 << 33)  # The file has settled.
    monkeypatch.setattr(decompress, "chunks", lambda *given: passes.append(1) or chunks(*given))
    assert len(list(source.entries(Filter(is_brief=True), "", Call()))) == 1 and not passes
    for name, content in files.items():
        assert len(list(source.entries(Filter(), "", Call()))) == 41
        with source.open(f"{ROOT}a.tgz/{name}", Call()) as body:
            assert body.read(0, body.size) == content
    assert len(passes) == 1


def test_the_index_ranks_members_and_follows_the_archive(serve, docs):
    files = {f"{number}.md": f"filler {number}" for number in range(limits.UNINDEXED_FILES + 50)}
    make(docs, {"a.zip": zipped({**files, "z z.md": "The walrus migrates in winter."})})
    run("index", docs)
    client = serve(docs)
    for query in "walrus", "when does a walrus migrate", "z z":
        assert "a.zip/z%20z.md" in client.tool("search_resources", query=query).content
    assert "searched 251 " in client.tool("search_resources", query="walrus").header
    make(docs, {"a.zip": zipped({**files, "1.md": "A walrus."})})
    found = client.tool("search_resources", query="walrus").content
    assert "a.zip/1.md" in found and "z.md" not in found


def test_a_member_is_watched_and_its_cached_text_goes_with_the_archive(serve, docs):
    make(docs, {"a.zip": zipped({"a.docx": docx(["walrus"])})})
    client, uri = serve(docs), ROOT + "a.zip/a.docx"
    client.request("resources/subscribe", uri=uri)
    make(docs, {"a.zip": zipped({"a.docx": docx(["narwhal"])})})
    assert client.notice("notifications/resources/updated")["uri"] == uri
    assert "narwhal" in str(run("read", uri, docs).stdout)
    stored = Path(cache.folder())
    assert list(stored.iterdir())
    (docs / "a.zip").unlink()
    cache.sweep(lambda _: False)
    assert not list(stored.iterdir())
