"""An archive's bytes are served only if all that it holds would be."""

import base64
import gzip
import io
import lzma
import tarfile

import pytest
from documents import zipped
from harness import Refused, make

from readroom.core import limits

SECRET = "pass" + "word: Zk83hqPw71x\n"
UNSAFE = [
    {"app/.env": b""},
    {"./.git/config": b""},
    {"secrets/db": b""},
    {"パスワード.csv": b""},
    {"drafts/a.md": b""},
    {"deploy": b"PuTTY-User-Key-" + b"File-3"},
    {"data": b"SQLite format 3\0"},
    {"inner": zipped({"a": "b"})},
    {"config.yaml": SECRET.encode()},
    {"config.yaml": SECRET.encode("utf-16")},
]


def tarred(files):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return out.getvalue()


PACKERS = {
    "a.zip": zipped,
    "a.tar": tarred,
    "a.tar.gz": lambda files: gzip.compress(tarred(files)),
    "renamed": lambda files: lzma.compress(tarred(files)),
}


@pytest.mark.parametrize("name", PACKERS)
def test_an_archive_is_refused_only_for_what_it_holds(serve, docs, name):
    client = serve(docs, "--exclude", "drafts")
    for files in UNSAFE:
        make(docs, {name: PACKERS[name]({"a.txt": b"text", **files})})
        for selector in ["?raw=1"] if "." in name else ["", "?raw=1"]:
            with pytest.raises(Refused, match=r"archive that holds .* Unpack it"):
                client.read(f"room://docs/{name}{selector}")
    make(docs, {name: PACKERS[name]({"./a.txt": b"text", "__MACOSX/._a.txt": b""})})
    blob = client.read(f"room://docs/{name}?raw=1")["blob"]
    assert base64.b64decode(blob) == (docs / name).read_bytes()


def test_an_archive_that_cannot_be_checked_is_refused(serve, docs):
    locked = bytearray(zipped({"a": "b"}))
    locked[locked.index(b"PK\1\2") + 8] |= 1
    files = {"a.7z": b"7z\xbc\xaf\x27\x1c", "a.rar": b"Rar!\x1a\x07", "locked.zip": bytes(locked)}
    files |= {"cut.zip": zipped({"a": "b"})[:-30], "two.tar": tarred({"a": b""}) * 2}
    large = {"big.zip": zipped({"a": bytes(limits.ARCHIVE_BYTES + 1)})}
    large["many.zip"] = zipped({str(n): "" for n in range(limits.ARCHIVE_FILES + 1)})
    client = serve(make(docs, files | large))
    for name in files | large:
        with pytest.raises(Refused, match="too large" if name in large else "cannot be checked"):
            client.read(f"room://docs/{name}?raw=1")
