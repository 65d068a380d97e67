"""Following a log through rotations loses no line."""

import contextlib
import json
import logging
import random
import shutil
import subprocess
from logging.handlers import RotatingFileHandler

import pytest
from harness import READROOM, make

from readroom.catalog.catalog import Catalog
from readroom.catalog.tail import Change, Follower
from readroom.cli.target import Target
from readroom.core.call import Call

ROTATED = Change("rewritten", is_rotation=True)


def follow(path):
    catalog = Catalog(Target([f"logs={path}"]).sources())
    follower = Follower(catalog, "room://logs/app.log", Call())
    assert list(follower.poll()) == []
    return follower


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("mounted", ["", "app.log"])
def test_every_line_arrives_once_however_many_rotations_fall_between_polls(docs, mounted, encoding):
    handler = RotatingFileHandler(docs / "app.log", "a", 60, 20, encoding)
    follower, chance, changes = follow(docs / mounted), random.Random(4), []
    with contextlib.closing(handler):
        for number in range(300):
            handler.emit(logging.makeLogRecord({"msg": f"在庫 {number}"}))
            if chance.random() < 0.15:
                changes += follower.poll()
    changes += follower.poll()
    shown = "".join(change.text for change in changes)
    assert shown.splitlines() == [f"在庫 {number}" for number in range(300)]
    assert {change for change in changes if change.kind != "lines"} == {ROTATED}


def test_watch_prints_every_line_of_a_log_that_rotates(docs):
    command = [*READROOM, "watch", "room://docs/app.log", docs, "--json"]
    with contextlib.ExitStack() as stack:
        handler = RotatingFileHandler(docs / "app.log", "a", 60, 3, "utf-8")
        stack.callback(handler.close)
        process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
        stack.callback(process.terminate)
        events, shown = map(json.loads, process.stdout), []
        assert next(events)["event"] == "watching"
        for end in range(7, 43, 7):
            for number in range(end - 7, end):
                handler.emit(logging.makeLogRecord({"msg": f"entry {number}"}))
            while f"entry {end - 1}" not in shown:
                shown += next(events).get("text", "").splitlines()
    assert shown == [f"entry {number}" for number in range(42)]


def test_a_log_that_is_copied_and_truncated_is_read_to_its_end(docs):
    follower = follow(make(docs, {"app.log": "1\n"}))
    shutil.copy(make(docs, {"app.log": "1\n2\n"}) / "app.log", docs / "app-20270105.log")
    make(docs, {"app.log": "3\n"})
    assert list(follower.poll()) == [Change("lines", "2\n"), ROTATED, Change("lines", "3\n")]


def test_lines_written_to_the_renamed_file_arrive_masked(docs):
    follower = follow(make(docs, {"app.log": "1\n"}))
    (docs / "app.log").rename(docs / "app.log.1")
    make(docs, {"app.log": ""})
    assert list(follower.poll()) == []
    token = "ghp_" + "a1B2" * 9
    make(docs, {"app.log.1": f"1\nsent {token}\n", "app.log": "3\n"})
    rest, *others = follower.poll()
    assert rest.text.startswith("sent ") and token not in rest.text
    assert others == [ROTATED, Change("lines", "3\n")]
