"""A served folder, with something of each kind and some things that must stay hidden."""

import contextlib
import gzip
import sqlite3
from pathlib import Path

from readroom.catalog.catalog import Catalog
from readroom.sources.folder.policy import Policy
from readroom.sources.resolve import source_for

SECRET = b"kept-back"
_LINES = "".join(f"line {number} 日本語\n" for number in range(4000))
SERVED = {
    "a.txt": b"one line\n",
    "long.log": _LINES.encode(),
    "wide.txt": _LINES.encode("utf-16"),
    "shifting.txt": _LINES.encode("iso2022_jp"),
    "old.log.gz": gzip.compress(_LINES.encode()),
    "sub/語 %41.md": b"line\n",
    "blob.bin": bytes(range(256)),
}
HIDDEN = (".env", "sub/id_rsa", "ignored.txt", "../outside.txt")
URIS = [f"room://docs/{name}" for name in (*SERVED, "", "sub/", "app.db", "app.db/t")]


def catalog_in(folder: Path) -> Catalog:
    docs = folder / "docs"
    (docs / "sub").mkdir(parents=True)
    files = SERVED | dict.fromkeys(HIDDEN, SECRET) | {".gitignore": b"ignored.txt\n"}
    for name, data in files.items():
        (docs / name).write_bytes(data)
    with contextlib.closing(sqlite3.connect(docs / "app.db")) as database:
        database.executescript("create table t (a); insert into t values ('line')")
    return Catalog([source_for(str(docs), None, Policy(), None, ())])
