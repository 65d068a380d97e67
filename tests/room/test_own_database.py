"""A Room may serve a SQLite file that its own process writes: reading it drops no lock."""

import contextlib
import os
import sqlite3
import sys

import pytest

ROOM = """
import sqlite3, sys
from readroom import Room

writer = sqlite3.connect(sys.argv[1] + "/app.db", isolation_level=None)
writer.execute(f"PRAGMA journal_mode = {sys.argv[2]}")
writer.executescript("CREATE TABLE notes (text); INSERT INTO notes VALUES ('committed')")
writer.executescript("BEGIN IMMEDIATE; INSERT INTO notes VALUES ('pending')")
room = Room("app")
room.mount(sys.argv[1], "docs", rows=["*"])
room.run()
"""


@pytest.mark.parametrize("mode", ["WAL", "DELETE"])
def test_a_writer_keeps_its_locks_while_its_database_is_served(connect, docs, tmp_path, mode):
    for number in range(300):  # More empty files than descriptors are set aside.
        (docs / f"empty{number}").touch()
    (tmp_path / "app.py").write_text(ROOM, "utf-8")
    client = connect(sys.executable, tmp_path / "app.py", docs, mode)
    for _ in range(2):
        assert "room://docs/app.db/notes" in [row["uri"] for row in client.resources()]
        assert "1 table" in client.read("room://docs/app.db")["text"]
        page = client.read("room://docs/app.db/notes")["text"]
        assert "committed" in page
        assert "pending" not in page
        assert "app.db/notes" in client.tool("search_resources", query="committed").text
        count = client.tool("query_resources", uri="room://docs/app.db", sql="SELECT 6 * 7")
        assert "42" in count.content
    other = contextlib.closing(sqlite3.connect(docs / "app.db", timeout=0))
    with other as connection, pytest.raises(sqlite3.OperationalError, match="locked"):
        connection.execute("BEGIN IMMEDIATE")
    if sys.platform == "linux":
        assert len(os.listdir(f"/proc/{client.process.pid}/fd")) < 200
