"""Each log format gives the right time, level and pattern, in Python and in DuckDB alike."""

from datetime import UTC, datetime

import duckdb
import pytest

from readroom.formats.logs import detect, sql

MODIFIED = datetime(2026, 6, 1, tzinfo=UTC).timestamp()
# All were written at 18:05:07 on 1 April 2026.
LINES = [
    ("2026-04-01T18:05:07Z WARNING disk 93% full", "WARN", "disk <*>% full"),
    ("2026-04-01T18:05:07.250+09:00 INFO saw ERROR twice", "INFO", "saw ERROR twice"),
    ("2026-04-01 18:05:07,250 [pool-1] ERROR a.Pay - no 'x y'", "ERROR", "a.Pay - no <*>"),
    ("2026-04-01 18:05:07,250 - root - CRITICAL - lost 10.0.0.1:80\r", "FATAL", "lost <*>"),
    ("2026-04-01 18:05:07.250 no error was found", None, "no error was found"),
    ("[2026-04-01 18:05:07] production.ERROR: no /srv/a.php", "ERROR", "no <*>"),
    ("ERROR 2026-04-01 18:05:07 late", "ERROR", "late"),
    ("\x1b[2m2026-04-01 18:05:07\x1b[0m \x1b[31mERROR\x1b[0m late", "ERROR", "late"),
    ("Apr  1 18:05:07 web sshd[12]: error: bad key", "ERROR", "bad key"),
    ("Apr  1 18:05:07 web cron[12]: no error here", None, "cron[<*>]: no error here"),
    ('::1 - - [01/Apr/2026:18:05:07 +0900] "GET /a/17?b HTTP/1.1" 503 9', "ERROR", "GET /a/<*>"),
    ("[Wed Apr 01 18:05:07.1 2026] [core:warn] [pid 3] slow", "WARN", "slow"),
    ("2026/04/01 18:05:07 [error] 7#7: refused", "ERROR", "<*>#<*>: refused"),
    ("E0401 18:05:07.000123    12 a.go:7] lost", "ERROR", "a.go:<*>] lost"),
    ('{"level":50,"time":"2026-04-01T18:05:07Z","msg":"no \\"a\\" 7"}', "ERROR", 'no \\"a\\" <*>'),
    ('level=warn ts=2026-04-01T18:05:07Z msg="took 7s" n=1', "WARN", "took <*>"),
    ("2026/4/1 18:05:07 INFO 注文17を受付", "INFO", "注文<*>を受付"),
    ("2026年4月1日(水) 午後6時05分07秒 [警告] 「甲」がない", "WARN", "<*>がない"),
    ("4/1/2026 6:05:07 PM [Information] up", "INFO", "up"),
    ("01-Apr-2026 18:05:07.001 SEVERE down", "ERROR", "down"),
    ("26/04/01 18:05:07 INFO up", "INFO", "up"),
    ("260401 180507 148 INFO up", "INFO", "up"),
    ("04-01 18:05:07.811  1702  2395 D Window: up", "DEBUG", "Window: up"),
]


def both_ways(log, line):
    ours = log.time(line), *log.levels([line], [line]), log.pattern(line)
    columns = (one(log, "line") for one in (sql.starts_entry, sql.time, sql.level, sql.pattern))
    query = f"SELECT {', '.join(columns)} FROM (SELECT unnest(?) AS line)"
    assert duckdb.execute(query, [[line]]).fetchone() == (True, *ours)
    return ours


@pytest.mark.parametrize(("line", "level", "pattern"), LINES)
def test_a_format_is_read_alike_by_both_engines(line, level, pattern):
    time, *rest = both_ways(detect([line], MODIFIED), line)
    assert (f"{time:%F %T}", *rest) == ("2026-04-01 18:05:07", level, pattern)


@pytest.mark.parametrize("line", ["1775066707 up", "1775066707000 up", '{"ts":1775066707.0}'])
def test_an_epoch_is_shown_in_the_zone_that_is_named(line):
    log = detect([line], MODIFIED)._replace(zone=540)
    assert both_ways(log, line)[0] == datetime(2026, 4, 2, 3, 5, 7)


def test_times_in_other_zones_are_converted_to_the_last():
    lines = ["2026-04-01T09:05:07Z a", "2026-04-01T05:35:07-03:30 b", "2026-04-01T18:05:07+09 c"]
    log = detect(lines, MODIFIED)
    assert {both_ways(log, line)[0] for line in lines} == {datetime(2026, 4, 1, 18, 5, 7)}


def test_a_missing_year_turns_at_new_year():
    lines = ["Dec 31 23:59:59 web a: b", "Jan  1 00:00:01 web a: b"]
    log = detect(lines, datetime(2027, 1, 2, tzinfo=UTC).timestamp())
    assert [both_ways(log, line)[0].year for line in lines] == [2026, 2027]
    assert "ends in 2027" in log.notes[-1]


def test_a_log_may_change_its_format():
    lines = ["Apr  1 18:05:07 web a: b"] * 2 + ["2026-04-01T18:05:07Z web a: b"] * 2
    log = detect(lines, MODIFIED)
    assert {both_ways(log, line)[0] for line in lines} == {datetime(2026, 4, 1, 18, 5, 7)}


@pytest.mark.parametrize(
    ("usual", "odd", "level"),
    [
        ("started", "Error connecting", None),
        ("started", "the user saw ERROR twice", None),
        ("started", "ERROR: no disk", "ERROR"),
        ("- INFO  [main] up", "- ERROR [main] down", "ERROR"),
        ("Info  up", "Error down", "ERROR"),
    ],
)
def test_a_level_counts_only_where_levels_stand(usual, odd, level):
    log = detect([f"2026-04-01 18:05:07 {usual}"], MODIFIED)
    assert both_ways(log, f"2026-04-01 18:05:07 {odd}")[1] == level


def test_a_long_banner_and_a_long_last_message_do_not_hide_a_log():
    assert detect(["booting"] * 150 + ["2026-04-01 18:05 a"] * 50 + ["bye"] * 150, MODIFIED)


def test_prose_that_mentions_a_time_is_not_a_log():
    assert detect(["We met on 2026-04-01 18:05.", "It rained.", "We left."], MODIFIED) is None
