"""SQLite files and database servers: what is served, what never is, and how rows are paged."""

import contextlib
import itertools
import json
import os
import random
import re
import shutil
import sqlite3
import sys
from typing import NamedTuple

import pytest
from database_servers import MariaDB, Postgres, free_port, running
from harness import READROOM, Refused, make, run

from readroom.cli.target import Target

ONE_WORKER = pytest.mark.xdist_group("database servers")
SECRET = "row-secret"
USERS = (
    f"CREATE TABLE users (id INTEGER PRIMARY KEY, token); INSERT INTO users VALUES (1, '{SECRET}')"
)
_numbers = itertools.count()


def sql(path, script):
    with contextlib.closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)
    return path


@pytest.fixture
def writer(docs):
    """A connection that keeps its write-ahead log open."""
    with contextlib.closing(sqlite3.connect(docs / "app.db", isolation_level=None)) as connection:
        connection.executescript(f"PRAGMA journal_mode = WAL; {USERS}")
        yield connection


@pytest.fixture(scope="session")
def servers():
    started = {}
    with contextlib.ExitStack() as stack:
        yield (
            lambda kind: (
                started.get(kind) or started.setdefault(kind, stack.enter_context(running(kind)))
            )
        )


class Shop(NamedTuple):
    place: str
    schema: str
    tables: str
    execute: object
    server: object = None


@pytest.fixture
def shop(request, tmp_path, servers):
    if request.param is None:
        path = sql(tmp_path / "shop.db", "VACUUM")
        uri = "room://shop/shop.db"
        return Shop(f"sqlite:///{path}", uri, uri + "/", lambda *some: sql(path, ";".join(some)))
    server, name = servers(request.param), f"shop{next(_numbers)}"
    server.execute(server.first, f"CREATE DATABASE {name}")
    uris = "room://shop/schema", "room://shop/tables/"
    return Shop(f"shop={server.url(name)}", *uris, lambda *s: server.execute(name, *s), server)


def on(*kinds):
    cases = [
        pytest.param(kind, marks=[ONE_WORKER] if kind else [], id=kind.scheme if kind else "sqlite")
        for kind in kinds
    ]
    return pytest.mark.parametrize("shop", cases, indirect=True)


def rows_in(text):
    """The cells of each row, in every page."""
    pages = re.findall(r"## Rows .*\n\n.*\n\n.*\n.*\n((?:\|.*\n)+)", text)
    return [re.split(r"(?<!\\)\|", line)[1:-1] for page in pages for line in page.splitlines()]


def listed(client):
    return [row["uri"] for row in client.resources()[1:]]


@on(None, Postgres, MariaDB)
def test_a_schema_shows_keys_and_indexes_and_follows_a_migration(serve, shop):
    shop.execute(
        "CREATE TABLE customers (id INTEGER PRIMARY KEY, name VARCHAR(40) NOT NULL)",
        "CREATE TABLE orders (id INTEGER PRIMARY KEY, buyer INTEGER, total INTEGER DEFAULT 7, "
        "FOREIGN KEY (buyer) REFERENCES customers (id))",
        "CREATE UNIQUE INDEX by_name ON customers (name)",
        "CREATE VIEW big AS SELECT id FROM orders WHERE total > 100",
    )
    client = serve(shop.place)
    names = ("big", "customers", "orders")
    assert listed(client) == [shop.schema, *(shop.tables + name for name in names)]
    assert not any("size" in row for row in client.resources())
    schema = client.read(shop.schema)
    assert schema["mimeType"] == "text/markdown"
    assert schema["_meta"]["readroom/converted"]
    for fact in ("2 tables, 1 view", "(buyer) references customers (id)", "by_name: (name)"):
        assert fact in schema["text"]
    assert "| yes | 7 |" in schema["text"]
    assert "> 100" in client.read(shop.tables + "big")["text"]

    client.subscribe(shop.schema)
    shop.execute("ALTER TABLE orders ADD 配送先 TEXT", "CREATE TABLE refunds (id INTEGER)")
    assert f"{shop.tables}orders:" in client.joined("search_resources", query="配送先")
    assert client.notice("notifications/resources/updated")["uri"] == shop.schema
    client.notice("notifications/resources/list_changed")
    assert shop.tables + "refunds" in listed(client)


@on(None, Postgres, MariaDB)
def test_pages_hold_each_row_once_whatever_the_key(serve, shop):
    chance = random.Random(6)
    labels = ["a", "Z", "é", "東京", "50%s", "x''y", ":b", ""]
    values = [f"('{chance.choice(labels)}', {n}, '2024-01-{n % 28 + 1:02}')" for n in range(450)]
    chance.shuffle(values)
    columns = "label VARCHAR(20) NOT NULL, n INTEGER NOT NULL, day DATE NOT NULL"
    ending = "" if shop.server else " WITHOUT ROWID"
    shop.execute(
        f"CREATE TABLE keyed ({columns}, PRIMARY KEY (label, day, n)){ending}",
        f"INSERT INTO keyed VALUES {', '.join(values)}",
        "CREATE TABLE keyless AS SELECT * FROM keyed",
        "CREATE VIEW seen AS SELECT * FROM keyed",
    )
    client, uri = serve(shop.place, "--rows", "*"), shop.tables + "keyed"
    for name in ("keyed", "keyless", "seen"):
        text = client.joined("read_resource", uri=shop.tables + name)
        assert sorted(int(row[1]) for row in rows_in(text)) == list(range(450))
    assert "By position" in text
    found = client.joined("search_resources", query="| 2024-01-").partition("Lines:")[2]
    assert found.count("2024-01-") == 3 * 450

    assert "one page of a table" in client.tool("read_resource", uri=uri, line=-3).text
    assert len(rows_in(client.read(f"{uri}?after=447")["text"])) == 3

    first = client.read(uri)["text"]
    seen = [int(row[1]) for row in rows_in(first)]
    shop.execute(f"DELETE FROM keyed WHERE n IN ({seen[0]}, {seen[-1]})")
    rest = client.joined("read_resource", uri=first.partition("Next page: ")[2].strip())
    assert sorted(seen + [int(row[1]) for row in rows_in(rest)]) == list(range(450))
    for token in ("x", "-1", "1.e30", "1.WzFd", "1.W1tdXQ", "9" * 30):
        assert (
            "not a place"
            in client.tool("read_resource", uri=f"{shop.tables}keyed?after={token}").text
        )


@on(None, Postgres, MariaDB)
def test_odd_names_and_cells_cannot_break_a_uri_or_a_table(serve, shop):
    is_postgres = isinstance(shop.server, Postgres)
    kind, blob = ("BYTEA", r"'\x00ff01'") if is_postgres else ("BLOB", "x'00ff01'")
    names = ["a/b", 'q"; DROP --', "50%s", "x?after=1", "..", "~", "日本 語#"]
    for quoted in ('"' + name.replace('"', '""') + '"' for name in names):
        shop.execute(
            f'CREATE TABLE {quoted} ("a|%b" TEXT, data {kind}, big TEXT, nil TEXT)',
            f"INSERT INTO {quoted} VALUES ('x|y\n# z\x1b', {blob}, '{'長' * 3000}', NULL)",
        )
    client = serve(shop.place, "--rows=*")
    tables = listed(client)[1:]
    assert len(set(tables)) == len(names)
    for uri in tables:
        assert rows_in(client.read(uri)["text"]) == [
            [r" x\|y<br># z\x1b ", " [blob, 3 B] ", f" {'長' * 3000} ", " NULL "]
        ]
    assert client.joined("search_resources", query="[blob").count("[blob") == len(names)


def test_a_search_of_many_tables_loses_none_to_a_view_that_fails(serve, docs):
    tables = (f"CREATE TABLE t{n:03} (a); INSERT INTO t{n:03} VALUES ('hit');" for n in range(90))
    sql(docs / "a.db", f"BEGIN; {''.join(tables)} CREATE VIEW t050x AS SELECT abs(1 << 63); COMMIT")
    result = serve(docs / "a.db").tool("search_resources", query="hit")
    assert re.findall(r"a\.db/t(\d+):", result.content) == [f"{n:03}" for n in range(90)]
    assert "not searched: room://a/a.db/t050x: SQLite says: integer overflow" in result.header


@on(None, Postgres, MariaDB)
def test_secrets_in_a_schema_are_masked(serve, shop):
    shop.execute(
        "CREATE TABLE users (id INTEGER, password VARCHAR(40) DEFAULT 'swordfish')",
        "CREATE VIEW link AS SELECT 'postgres://me:swordfish@db/a' AS url",
    )
    assert "ordfis" not in serve(shop.place).read(shop.schema)["text"]
    assert "swordfish" in serve(shop.place, "--show-secrets").read(shop.schema)["text"]


@on(None, Postgres, MariaDB)
def test_a_schema_states_constraints_as_they_are(serve, shop):
    shop.execute(
        "CREATE TABLE users (id INTEGER PRIMARY KEY, mail VARCHAR(40), gone INT CHECK (gone>0))",
        "CREATE TABLE orders (q INTEGER, u INTEGER, twice INTEGER GENERATED ALWAYS AS (q * 2) "
        "STORED, FOREIGN KEY (u) REFERENCES users (id) ON DELETE CASCADE)",
    )
    wanted = [r"users \(id\) on delete cascade", r"gone`? ?> ?0", r"(?i)generated .*q`? \* 2"]
    if isinstance(shop.server, MariaDB):
        day = "d DATE DEFAULT (CURDATE() + INTERVAL 1 DAY) COMMENT 'due'"
        shop.execute(f"ALTER TABLE users ADD {day}, ADD UNIQUE live (mail(10))")
        wanted += [r"interval 1 day\) \| due", r"live: \(mail\(10\)\)"]
    else:
        shop.execute("CREATE UNIQUE INDEX live ON users (mail) WHERE gone IS NULL")
        wanted += [r"live: \(mail\) where \(?gone IS NULL"]
    if isinstance(shop.server, Postgres):
        shop.execute("CREATE TYPE st AS ENUM ('open', 'paid')", "ALTER TABLE orders ADD s st")
        wanted += [r"st \('open', 'paid'\)"]
    schema = serve(shop.place).read(shop.schema)["text"]
    assert [fact for fact in wanted if not re.search(fact, schema)] == []


def test_sqlite_pages_null_keys_hidden_rowids_and_keys_that_no_uri_can_hold(serve, docs):
    tables = {
        "nulls": ("(k TEXT PRIMARY KEY, n)", "NULL"),
        "shadowed": ("(rowid, n, oid DEFAULT 1, _rowid_ DEFAULT 1)", "1"),
        "blobs": ("(k PRIMARY KEY, n) WITHOUT ROWID", "CAST(i AS BLOB)"),
        "long": ("(k PRIMARY KEY, n) WITHOUT ROWID", "printf('%.900c', 'x') || i"),
        "broken": ("(k PRIMARY KEY, n) WITHOUT ROWID", "CAST(x'ff' AS TEXT) || i"),
        "cased": (
            "(k COLLATE NOCASE, n, PRIMARY KEY (k COLLATE BINARY)) WITHOUT ROWID",
            "iif(i % 2, 'a', 'A') || (i / 2)",
        ),
    }
    count = "WITH RECURSIVE c(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM c WHERE i < 450)"
    for name, (shape, key) in tables.items():
        into = f"{name} ({'rowid' if name == 'shadowed' else 'k'}, n)"
        sql(
            docs / "a.db",
            f"CREATE TABLE {name} {shape}; {count} INSERT INTO {into} SELECT {key}, i FROM c",
        )
    client = serve(docs / "a.db")
    for name in tables:
        rows = rows_in(client.joined("read_resource", uri=f"room://a/a.db/{name}"))
        assert sorted(int(row[1]) for row in rows) == list(range(1, 451)), name


def test_a_database_found_in_a_folder_gives_its_schema_and_nothing_else(serve, docs, writer):
    sql(docs / "notes.txt", f"PRAGMA page_size = 512; PRAGMA journal_mode = PERSIST; {USERS}")
    shutil.copy(docs / "app.db-wal", docs / "copy.bin")
    shutil.copy(docs / "app.db-wal", docs / "gone.db-wal")
    make(docs, {"my-journal": "dear diary"})
    hidden = ["app.db-wal", "app.db-shm", "notes.txt-journal", "gone.db-wal"]
    names = ["app.db", "notes.txt"]
    if os.name == "posix":
        (docs / "link.log").symlink_to("app.db")
        (docs / "log-link").symlink_to("app.db-wal")
        os.link(docs / "notes.txt", docs / "twin.pdf")
        names, hidden = [*names, "link.log", "twin.pdf"], [*hidden, "log-link"]
    client = serve(docs, "--include", "*")
    assert not {f"room://docs/{name}" for name in hidden} & set(listed(client))
    assert client.read("room://docs/my-journal")["text"] == "dear diary"
    for name in (*hidden, "copy.bin", "app.db/sqlite_master"):
        with pytest.raises(Refused):
            client.read(f"room://docs/{name}?raw=1")
    for name in names:
        for uri in (f"room://docs/{name}{end}" for end in ("", "/users", "/users?after=0")):
            for text in (client.read(uri)["text"], run("read", "--raw", uri, docs).stdout):
                assert "Table users" in text
                assert SECRET not in text
    missed = client.tool("search_resources", query=SECRET)
    assert missed.header.startswith("No ") and SECRET not in missed.content
    assert "room://docs/notes.txt:" in client.joined("search_resources", query="Primary key: (id)")


def test_rows_allows_only_the_tables_that_it_names(serve, connect, docs):
    for name in ("a.db", "users.db"):
        sql(docs / name, f"{USERS}; CREATE TABLE other AS SELECT * FROM users")

    def found(client):
        return re.findall(r"docs/(\S+):\d+ ", client.joined("search_resources", query=SECRET))

    assert found(serve(docs, "--rows", "user*")) == ["a.db/users", "users.db/users"]
    assert found(serve(docs, "--rows", "a.db/*")) == ["a.db/other", "a.db/users"]
    room = (
        f"import readroom; r = readroom.Room('r'); r.mount({str(docs)!r}, rows='a.db/o*'); r.run()"
    )
    assert found(connect(sys.executable, "-c", room)) == ["a.db/other"]


def test_a_list_of_a_folder_resumes_among_tables(serve, docs):
    script = ";".join(f"CREATE TABLE t{n} (a)" for n in range(1100))
    sql(docs / "a.db", f"BEGIN; {script}; COMMIT")
    client = serve(make(docs, {"a.db.md": "", "a.db-x": "", "b.md": ""}))
    assert len(set(listed(client))) == len(listed(client)) == 1104
    assert client.joined("list_resources", filter="room://docs/a.db/t10*").count("\n") == 111


def test_a_writers_commits_are_told_and_read_at_once(serve, docs, writer):
    client, uri = serve(docs / "app.db"), "room://app/app.db/users"
    client.subscribe(uri)
    writer.execute("PRAGMA busy_timeout = 0")
    for number in range(2, 12):
        writer.executescript(f"BEGIN; INSERT INTO users VALUES ({number}, 'new')")
        assert len(rows_in(client.read(uri)["text"])) == number - 1
        writer.execute("COMMIT")
        assert len(rows_in(client.read(uri)["text"])) == number
    assert client.notice("notifications/resources/updated")["uri"] == uri


@pytest.mark.parametrize("mode", ["WAL", "DELETE"])
def test_reading_leaves_the_folder_as_it_was(serve, docs, mode):
    name = "a#%.db" if os.name == "nt" else "a?#%.db"  # Windows allows no ? in a name.
    path = sql(docs / name, f"PRAGMA journal_mode = {mode}; {USERS}")
    before = path.read_bytes(), docs.stat().st_mtime_ns
    assert SECRET in serve(docs, "--rows=*").joined("search_resources", query=SECRET)
    assert (path.read_bytes(), docs.stat().st_mtime_ns) == before


def test_a_damaged_file_a_broken_view_and_an_endless_one_fail_alone(serve, docs):
    make(docs, {"bad.db": b"SQLite format 3\0" + b"junk" * 500})
    endless = "WITH RECURSIVE c(i) AS (SELECT 1 UNION ALL SELECT i FROM c) SELECT max(i) FROM c"
    sql(docs / "a.db", f"{USERS}; CREATE VIEW v AS SELECT * FROM nil; CREATE VIEW w AS {endless}")
    client = serve(docs, "--rows=*")
    assert "room://docs/bad.db" in listed(client)
    assert "not a database" in client.tool("read_resource", uri="room://docs/bad.db").text
    assert "no such table" in client.read("room://docs/a.db")["text"]
    assert "deadline" in client.tool("read_resource", uri="room://docs/a.db/w").text
    assert SECRET in client.read("room://docs/a.db/users")["text"]


def test_serving_plain_files_imports_no_database_library(connect, docs):
    make(docs, {"a.md": "text", "b.bin": b"\0"})
    client = connect(*READROOM, "serve", docs, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "a.md" in client.joined("search_resources", query="text")
    assert "readroom.sources.folder" in client.stderr
    assert not re.search("sqlite3|sqlalchemy", client.stderr)


@on(Postgres, MariaDB)
def test_a_server_gives_comments_but_only_allowed_rows_and_never_writes(serve, shop):
    shop.execute(
        *USERS.replace("token", "token TEXT").split(";"),
    )
    if isinstance(shop.server, Postgres):
        shop.execute(
            "COMMENT ON TABLE users IS '利用者'",
            "COMMENT ON COLUMN users.token IS 'for the API'",
            "CREATE SEQUENCE counter",
            "CREATE VIEW bump AS SELECT nextval('counter')",
            "CREATE SCHEMA audit",
            "CREATE TABLE audit.log (who INTEGER REFERENCES users, place POINT)",
        )
    else:
        shop.execute(
            "ALTER TABLE users COMMENT '利用者', MODIFY token TEXT COMMENT 'for the API'",
            "CREATE FUNCTION wipe() RETURNS INTEGER BEGIN DELETE FROM users; RETURN 1; END",
            "CREATE VIEW bump AS SELECT wipe() AS n",
        )
    client = serve("shop=env:SHOP", "--rows=bump", env={"SHOP": shop.place.partition("=")[2]})
    schema = client.read(shop.schema)["text"]
    assert "Comment: 利用者" in schema
    assert "| for the API |" in schema
    if isinstance(shop.server, Postgres):
        log = client.read(shop.tables + "audit.log")["text"]
        assert "references users (id)" in log
        assert "| place | point |" in log
    assert "--rows" in client.read(shop.tables + "users?after=0")["text"]
    missed = client.tool("search_resources", query=SECRET)
    assert missed.header.startswith("No ") and SECRET not in missed.content
    refused = client.tool("read_resource", uri=shop.tables + "bump")
    assert re.search("read.only transaction|it is broken", refused.text, re.IGNORECASE)
    assert SECRET in serve(shop.place, "--rows=users").read(shop.tables + "users")["text"]
    assert not client.stderr


@on(Postgres, MariaDB)
def test_a_server_that_is_down_fails_alone_and_is_retried(serve, shop, docs):
    shop.execute("CREATE TABLE t (a INTEGER)")
    client = serve(shop.place, make(docs, {"a.md": "fine"}))
    assert shop.tables + "t" in listed(client)
    shop.server.stop()
    try:
        assert listed(client) == [shop.schema, "room://docs/a.md"]
        assert "cannot be reached" in client.tool("list_resources").header
        assert "cannot be reached" in client.tool("read_resource", uri=shop.schema).text
    finally:
        shop.server.start()
    assert "Table t" in client.read(shop.schema)["text"]

    wrong = run("read", "room://shop/schema", "shop=" + shop.server.url("x", "hunter3"))
    assert re.search("authentication failed|Access denied", wrong.stderr)
    checked = run("check", shop.place)
    assert checked.returncode == 0, checked.stdout
    assert "hunter" not in wrong.stderr + checked.stdout + checked.stderr + client.stderr


@pytest.mark.parametrize(
    "places",
    [
        ["postgres://me:hunter2@HERE/a"],
        ["mysql://me@HERE/a?password=hunter2"],
        ["postgresql://me:x@hunter2@HERE/a"],
        ["postgresql://me:hunter2/a"],
        ["oracle://me:hunter2@HERE/a"],
        ["env:postgresql://me:hunter2@HERE/a"],
        ["mysql://me:hunter2@HERE/a", "mariadb://me:hunter2@HERE/a"],
    ],
)
def test_no_error_holds_a_password(places):
    here = f"127.0.0.1:{free_port()}"
    done = run("read", "room://a/schema", *(place.replace("HERE", here) for place in places))
    assert done.returncode
    assert not re.search("hunter2|Traceback", done.stdout + done.stderr)


def test_a_password_travels_in_the_environment_and_not_in_arguments():
    url = "postgresql://me:hunter2@127.0.0.1:1/shop"
    target = Target([url, "b=mysql://me@127.0.0.1:1/x"], rows=["a*"])
    expected = ["shop=env:READROOM_DATABASE_1", "b=mysql://me@127.0.0.1:1/x", "--rows=a*"]
    assert target.serve_arguments() == expected
    assert "hunter2" not in json.dumps(target.address().argv)
    assert target.address().env == {"READROOM_DATABASE_1": url}
