"""The worker reads only the SQLite file that the hiding rules judged."""

import contextlib
import sqlite3
from operator import methodcaller

import pytest

from readroom.core.call import Call
from readroom.core.errors import Changed
from readroom.sources.database.sqlite_engine import SQLite


@pytest.mark.parametrize("swapped", ["file", "folder"])
def test_a_database_swapped_after_it_was_judged_is_not_read(tmp_path, swapped):
    served, hidden = (tmp_path / name / "app.db" for name in ("served", "hidden"))
    for path in (served, hidden):
        path.parent.mkdir()
        with contextlib.closing(sqlite3.connect(path)) as connection:
            connection.execute(f"CREATE TABLE {path.parent.name} (a)")
    engine = SQLite(str(served), b"", served.stat(), served.parent.stat())
    assert engine.read(methodcaller("names"), Call()) == ["served"]
    old, new = (served, hidden) if swapped == "file" else (served.parent, hidden.parent)
    old.rename(tmp_path / "moved")
    new.rename(old)
    with pytest.raises(Changed, match="replaced"):
        engine.read(methodcaller("names"), Call())
