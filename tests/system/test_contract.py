"""What holds for every source, on both routes, in both eras and through each way of serving."""

import base64
import contextlib
import io
import sqlite3
import sys
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import pytest
from harness import NEW, READROOM, SERVERS, Client, Refused, make
from PIL import Image

LONG = (
    '"filler", 吾輩は猫である\r\n' * 5000 + "the key sentence\n" + "more filler\n" * 12_000 + "end"
)
ROOM = [sys.executable, SERVERS / "room_over_folder.py"]
# The command without its folder, and the start of its URIs.
SUBJECTS = {
    "folder": ([*READROOM, "serve"], "room://docs/"),
    "mount": ([*ROOM, "mount"], "room://docs/"),
    "functions": ([*ROOM, "functions"], "t://docs/"),
    "bridged": (
        [*READROOM, "bridge", "--", sys.executable, SERVERS / "bare_over_folder.py"],
        "t://docs/",
    ),
    "database": ([*READROOM, "serve"], "room://docs/docs.db/"),
    "bridged readroom": ([*READROOM, "bridge", "--", *READROOM, "serve"], "room://docs/"),
}


@dataclass
class Subject:
    client: Client
    folder: Path
    root: str

    def uri(self, name):
        return self.root + quote(name)

    def store(self, files):
        make(self.folder, files)

    def write(self, name, content):
        self.store({name: content})
        if "announce" in [tool["name"] for tool in self.client.request("tools/list")["tools"]]:
            self.client.tool("announce", uri=self.uri(name))


class Tables(Subject):
    """A table for each file, with a row for each line."""

    def store(self, files):
        with contextlib.closing(sqlite3.connect(self.folder / "docs.db")) as database, database:
            database.execute("BEGIN")
            for name, content in files.items():
                lines = content.splitlines() if isinstance(content, str) else [content]
                database.execute(f'CREATE TABLE IF NOT EXISTS "{name}" (line)')
                database.execute(f'DELETE FROM "{name}"')
                database.executemany(f'INSERT INTO "{name}" VALUES (?)', zip(lines))

    def follow(self, uri):
        """Each page on the resource route."""
        while uri:
            yield (text := self.client.read(uri)["text"])
            uri = text.partition("\nNext page: ")[2].strip()


@pytest.fixture(params=SUBJECTS)
def subject(request, connect, docs, era):
    png = io.BytesIO()
    Image.new("RGB", (30, 20), "blue").save(png, "PNG")
    files = {"日本 語.txt": "東京\n", "long.txt": LONG, "a.png": png.getvalue(), "a.bin": b"\0\xff"}
    command, root = SUBJECTS[request.param]
    if request.param == "database":
        tables = Tables(None, docs, root)
        # Wide rows, so that one page of them takes the tool several.
        tables.store(files | {"long.txt": LONG.replace("filler", "filler" * 40, 200)})
        tables.client = connect(*command, docs / "docs.db", version=era)
        return tables
    return Subject(connect(*command, make(docs, files), version=era), docs, root)


def test_what_is_listed_reads_whole_on_both_routes(subject):
    client = subject.client
    index, *listed = client.resources()
    assert index["uri"] == "readroom://index"
    assert subject.root in client.read(index["uri"])["text"]
    names = ("日本 語.txt", "long.txt", "a.png", "a.bin")
    schema = [subject.root[:-1]] if isinstance(subject, Tables) else []
    assert sorted(row["uri"] for row in listed) == sorted([*schema, *map(subject.uri, names)])

    shown, long = subject.root + "日本%20語.txt", subject.uri("long.txt")
    assert shown in client.joined("list_resources", filter="日本")
    found = client.joined("search_resources", query="吾輩")
    assert found.partition("Lines:")[2].count("吾輩") == 5000
    (check_rows if schema else check_files)(subject, shown, long)

    with pytest.raises(Refused) as refused:
        client.read(subject.uri("lonq.txt"))
    assert refused.value.code == (-32602 if client.version == NEW else -32002)
    missing = client.tool("read_resource", uri=subject.uri("lonq.txt"))
    assert missing.is_error
    assert f"Nearest: {long}" in missing.text


def check_rows(subject, shown, long):
    """A table has no bytes or picture of its own, and its lines are numbered within a page."""
    client = subject.client
    whole = "".join(subject.follow(long))
    assert client.joined("read_resource", uri=long) == whole
    assert (whole.count("吾輩"), whole.count("| more filler |")) == (5000, 12_000)
    assert client.joined("read_resource", uri=shown, line=-1) == "| 東京 |\n"
    assert "| [blob, 2 B] |" in client.read(subject.uri("a.bin"))["text"]
    hit = client.joined("search_resources", query="KEY SEN").splitlines()[1]
    hit = hit.replace(" (column line)", "")
    page, line, _ = hit.rsplit(":", 2)
    found = client.tool("read_resource", uri=page, line=int(line), lines=1)
    assert found.content == "| the key sentence |\n"


def check_files(subject, shown, long):
    client = subject.client
    for name, text in (("日本 語.txt", "東京\n"), ("long.txt", LONG)):
        assert client.read(subject.uri(name))["text"] == text
        assert client.joined("read_resource", uri=subject.uri(name)) == text
    assert base64.b64decode(client.read(subject.uri("a.bin"))["blob"]) == b"\0\xff"
    if "bare_over_folder.py" not in str(client.process.args):  # Its label is relayed as it is.
        assert client.read(subject.uri("a.png"))["mimeType"] == "image/png"
    picture = client.tool("read_resource", uri=subject.uri("a.png"))
    assert base64.b64decode(picture.images[0]["data"]) == (subject.folder / "a.png").read_bytes()

    assert client.joined("read_resource", uri=shown) == "東京\n"
    assert f"{long}:5001: the key sentence\n" in client.joined("search_resources", query="KEY SEN")
    assert client.joined("read_resource", uri=long, line=5001, lines=1) == "the key sentence\n"
    assert client.joined("read_resource", uri=long, line=-2) == "more filler\nend"


def test_sql_counts_and_pages_the_lines_of_any_source(subject):
    table, line = ('"long.txt"', "line") if isinstance(subject, Tables) else ("data", "text")
    sql = f"SELECT {line} FROM {table} WHERE {line} LIKE '%吾輩%'"
    pages = subject.client.pages("query_resources", uri=subject.uri("long.txt"), sql=sql)
    assert ": 5,000 rows" in pages[0].header
    assert "".join(page.content for page in pages).count("吾輩") == 5000


def test_pages_of_a_list_hold_each_entry_once(subject):
    subject.store({f"n{n:04}.txt": "" for n in range(1100)})
    listed = [row["uri"] for row in subject.client.resources()]
    assert len(listed) == len(set(listed)) == 1105 + isinstance(subject, Tables)
    assert (
        subject.client.joined("list_resources", filter="n*.txt").count(subject.root + "n") == 1100
    )


def test_a_change_is_notified_read_at_once_and_never_mixed_into_pages(subject):
    client, uri = subject.client, subject.uri("long.txt")
    client.subscribe(uri)
    first = client.tool("read_resource", uri=uri)
    subject.write("long.txt", LONG.replace("filler", "FILLER!"))
    assert client.notice("notifications/resources/updated")["uri"] == uri
    assert "FILLER!" in client.read(uri)["text"]
    if isinstance(subject, Tables):  # One page of rows is one version. The next is read afresh.
        assert "cursor" in first.more[1]
        rest = client.tool(first.more[0], **first.more[1]).content
        assert "filler" in rest
        assert "FILLER!" not in rest
        return
    rest = client.pages(first.more[0], **first.more[1])
    if rest[0].is_error:
        assert "rewritten" in rest[0].text
    else:
        assert first.content + "".join(page.content for page in rest) == LONG
