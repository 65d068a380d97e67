"""A search sees every value in a database, or its body says what is left out."""

import contextlib
import sqlite3
import threading

import pytest
from database_servers import MariaDB, Postgres, running

from readroom.core.call import Call
from readroom.sources.database import urls
from readroom.sources.database.model import CELL_CHARACTERS
from readroom.sources.database.resources import Database
from readroom.sources.database.sqlalchemy_engine import Server
from readroom.sources.database.sqlite_engine import SQLite

pytestmark = pytest.mark.xdist_group("database servers")


@pytest.fixture(scope="module", params=[None, Postgres, MariaDB])
def engine(request, tmp_path_factory):
    """An engine, and a function that runs a statement written for SQLite on its database."""
    if request.param is None:
        path = tmp_path_factory.mktemp("values") / "shop.db"
        with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as connection:
            connection.execute("VACUUM")
            yield (
                SQLite(str(path), b"", path.stat(), path.parent.stat()),
                connection.execute,
            )
        return
    with running(request.param) as server:
        server.execute(server.first, "CREATE DATABASE shop")
        words = (
            {"BLOB": "bytea", " x'": " '\\x"} if request.param is Postgres else {"TEXT": "LONGTEXT"}
        )

        def execute(statement):
            for old, new in words.items():
                statement = statement.replace(old, new)
            server.execute("shop", statement)

        served = Server(urls.parse(server.url("shop")))
        yield served, execute
        for thread in threading.enumerate():
            if thread.name == "readroom-database":  # It may still hold a connection.
                thread.join()
        served._pool.dispose()


def pages(engine, table, rows=("*",)):
    database, call, uri = Database(engine, "shop", "room://shop/", rows), Call(), table
    while uri:
        body = database.table(uri.removeprefix("room://shop/"), call)
        yield body.read(0, body.size).decode(), body.info.omitted
        uri = body.info.next_uri


def test_long_text_and_text_in_a_blob_are_whole(engine):
    engine, execute = engine
    long, japanese = "a " * 1100 + "needle", "在庫が発注点を下回ると、翌朝に発注します。"
    blobs = [
        ('{"城": 1}', "utf-8"),
        (long + "!", "utf-8"),
        (japanese, "cp932"),
        (japanese + "!", "utf-16"),
    ]
    execute("CREATE TABLE whole (body TEXT, data BLOB)")
    for text, codec in blobs:
        execute(f"INSERT INTO whole VALUES ('{long}', x'{text.encode(codec).hex()}')")
    [(page, omitted)] = pages(engine, "whole")
    assert [text for text, _ in blobs if f"| {long} | {text} |" not in page] == []
    assert omitted == ""


def test_a_table_says_what_it_leaves_out(engine):
    engine, execute = engine
    execute("CREATE TABLE parts (body TEXT, data BLOB)")
    execute("INSERT INTO parts VALUES (NULL, x'89504e470d0a1a0a0000000d')")
    [(page, omitted)] = pages(engine, "parts")
    assert ("| NULL | [blob, 12 B] |" in page, omitted) == (True, "tables with binary values")
    execute(f"INSERT INTO parts VALUES ('{'a' * CELL_CHARACTERS}b', NULL)")
    assert [omitted for _, omitted in pages(engine, "parts")] == ["tables with values cut short"]
    assert next(pages(engine, "parts", ()))[1] == "tables whose rows are withheld"


def test_a_sorted_view_gives_each_row_once_in_few_queries(engine, monkeypatch):
    engine, execute = engine
    execute("CREATE TABLE many (id INTEGER PRIMARY KEY, grade INTEGER)")
    execute("INSERT INTO many VALUES " + ", ".join(f"({n}, {n * 7 % 5})" for n in range(3000)))
    execute("CREATE VIEW sorted AS SELECT id, grade FROM many ORDER BY grade")
    sessions, read = [], type(engine).read
    monkeypatch.setattr(type(engine), "read", lambda *given: sessions.append(1) or read(*given))
    monkeypatch.setattr("readroom.sources.database.resources._BATCH_SECONDS", 60)
    found = [page for page, _ in pages(engine, "sorted")]
    cells = (line.split() for page in found for line in page.splitlines() if line.startswith("| "))
    assert sorted(int(row[1]) for row in cells if row[1].isdigit()) == list(range(3000))
    assert len(sessions) == 2
    assert next(pages(engine, "sorted?after=1000"))[0] == found[5]


@pytest.mark.skipif(sqlite3.sqlite_version_info < (3, 45), reason="JSONB came in SQLite 3.45")
@pytest.mark.parametrize("engine", [None], indirect=True)
def test_binary_json_reads_as_json(engine):
    engine, execute = engine
    execute("""CREATE TABLE packed AS SELECT jsonb('{"a":"needle"}') AS data""")
    assert '| {"a":"needle"} |' in next(pages(engine, "packed"))[0]
