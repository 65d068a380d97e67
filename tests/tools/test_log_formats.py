"""Logs that change format, and summaries that are too large to count line by line."""

import json
import random
import re
from datetime import datetime, timedelta

import pytest
from harness import make, run

from readroom.core import limits
from readroom.formats.logs import detect

URI = "room://docs/app.log"
USUAL = "{:%F %T} INFO fine {}\n"
OTHERS = [
    "{:%b %e %T} web pay[7]: error: odd\n",
    '{{"time":"{:%FT%T}","level":"error","msg":"odd"}}\n',
    "{:%Y年%m月%d日 %H時%M分%S秒} [エラー] odd\n",
    '10.0.0.1 - - [{:%d/%b/%Y:%T}] "GET /odd HTTP/1.1" 503 9\n',
]


def times(count, start=datetime(2019, 4, 1, 17)):
    return [start + timedelta(seconds=7200 * n // count) for n in range(count)]


def query(docs, sql):
    return json.loads(run("query", "--json", URI, sql, docs).stdout)


@pytest.mark.parametrize(
    ("other", "size"), [*((one, 300_000) for one in OTHERS), (OTHERS[0], limits.LOG_SCAN_BYTES)]
)
def test_entries_in_a_format_of_the_middle_are_entries(docs, other, size):
    made = [
        other.format(time) if f"{time:%R}" == "18:05" else USUAL.format(time, "x" * (size // 700))
        for time in times(720)
    ]
    make(docs, {"app.log": "".join(made)})
    done = run("read", URI, "--since", "18:05", "--until", "18:05", docs)
    assert done.stdout == "".join(made[390:396])
    assert "Levels: ERROR 6, INFO 714" in run("read", URI, "--outline", docs).stdout
    sql = "SELECT count(*) n, min(time) AS first FROM data WHERE level = 'ERROR'"
    assert query(docs, sql) == [{"n": 6, "first": "2019-04-01 18:05:00"}]


def test_quoted_data_with_a_time_stays_in_its_entry(docs):
    made = [USUAL.format(time, "x" * 200) for time in times(720)]
    made[390] += '{"id":7,"date":"2001-01-01 00:00"}\n1775066707\nsent at 2001-01-01 00:00\n'
    make(docs, {"app.log": "".join(made)})
    assert query(docs, "SELECT count(*) n FROM data") == [{"n": 720}]


def test_a_block_gives_the_times_and_levels_that_its_lines_do():
    chance = random.Random(1)
    parts = (
        ["", "", "", "\x1b[2m", "\tat "],
        ["2026-04-01 06:05:07", "2026-04-01 06:05:08"],
        ["", ".125", ".250", ".5"],
        ["", "", "Z", " +0900", " PM"],
        [" INFO a", " INFO ERROR", " INFOS WARN", " node-7 ERROR b", " c"],
    )
    for _ in range(30):
        lines = ["".join(map(chance.choice, parts)) for _ in range(40)] * 3
        log = detect(lines, None)
        wanted = [(time := log.time(line)) and time.replace(microsecond=0) for line in lines]
        assert log.seconds(lines) == wanted
        shapes = [re.sub(r"\d", "0", line) for line in lines]
        assert log.levels(lines, shapes) == [log.levels([one], [one])[0] for one in lines]


def test_estimates_are_marked_and_come_with_the_query_that_is_exact(docs):
    chance = random.Random(1)
    made = [
        f"{time} {'INFO sent' if n % 4 else 'ERROR lost'} 1{chance.getrandbits(64):x}\n"
        for n, time in enumerate(times(2 * limits.LOG_PATTERN_LINES))
    ]
    make(docs, {"app.log": "".join(made)})
    outline = run("read", URI, "--outline", "--until", "19:00", docs).stdout
    assert "  5,000  ERROR lost <*>" in outline and "  ~15,000  INFO sent <*>" in outline
    assert [row["n"] for row in query(docs, outline.rpartition("SQL: ")[2])] == [15_000, 5000]


def test_kinds_of_error_come_before_the_other_patterns(docs):
    words = [a + b for a in "ghijk" for b in "mnopqr"]
    made = (f"2026-04-01 18:05 {level} {word}\n" for level in ("INFO", "ERROR") for word in words)
    make(docs, {"app.log": "".join(made)})
    assert re.findall(r"  1  ERROR (\w+)", run("read", URI, "--outline", docs).stdout) == words
