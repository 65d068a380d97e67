"""`since`, `until` and the outline of a log, through a real server."""

import gzip
import json
import random
from datetime import UTC, datetime, timedelta

import pytest
from harness import make, run

from readroom.core import limits

START = datetime(2026, 4, 1, 17)
RANGE = {"since": "18:05", "until": "18:10"}
URI = "room://docs/app.log"
TOKEN = "ghp_" + "Ab3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6"


def entries(count, jitter=0, padding=""):
    """Two hours of entries. One in a hundred is an error with a stack trace."""
    chance, made = random.Random(1), []
    for n in range(count):
        time = START + timedelta(seconds=7200 * n / count + chance.uniform(0, jitter))
        rest = f"INFO 注文 {n} {padding}" if n % 100 else "ERROR failed\n\tat a.B\nCaused by: C"
        made.append(f"{time.isoformat(' ', 'milliseconds')} {rest}\n")
    return made


def inside(made):
    return [entry for entry in made if "18:05" <= entry[11:16] <= "18:10"]


def follow(client, result):
    """Return the content of every page after this one."""
    pages = []
    while more := result.header.partition("\nmore: read_resource ")[2]:
        result = client.tool("read_resource", **json.loads(more))
        pages.append(result.content)
    return "".join(pages)


@pytest.fixture
def read(serve, docs):
    def call(content, name="app.log", **given):
        call.client = serve(make(docs, {name: content}))
        return call.client.tool("read_resource", uri=f"room://docs/{name}", **given)

    return call


@pytest.mark.parametrize(
    "saved",
    [
        str.encode,
        lambda text: text.encode("cp932"),
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("utf-8-sig"),
        lambda text: gzip.compress(text.encode()),
    ],
)
def test_a_short_range_is_its_entries_with_their_line_numbers(read, saved):
    made = entries(720)
    content = saved("".join(made))
    result = read(content, "app.log.1" + ".gz" * content.startswith(b"\x1f"), **RANGE)
    assert result.content == "".join(inside(made))
    assert "from 2026-04-01 18:05:00 through 2026-04-01 18:10:59, lines 399-436" in result.header


@pytest.mark.parametrize("order", [list, lambda made: random.Random(2).sample(made, len(made))])
def test_a_long_range_is_summarised_and_then_paged_whole(read, order):
    made = order(entries(20_000, padding="x" * 200))
    result, wanted = read("".join(made), **RANGE), inside(made)
    assert len(result.text) < 5000 and len("".join(wanted)) > 200_000
    assert result.content.startswith("1,000 entries") and "ERROR 10, INFO 990" in result.content
    assert follow(read.client, result) == "".join(wanted)


@pytest.mark.parametrize(("jitter", "is_sampled"), [(0, True), (40, True), (3000, False)])
def test_a_large_log_is_bisected_only_if_it_is_nearly_in_order(docs, jitter, is_sampled):
    made = entries(limits.LOG_SCAN_BYTES // 400, jitter, "x" * 400)
    make(docs, {"app.log": "".join(made)})
    done = run("read", URI, "--since", "18:05", "--until", "18:10", docs)
    assert done.stdout == "".join(inside(made))
    assert ("order was only sampled" in done.stderr) == is_sampled


@pytest.mark.parametrize(
    ("given", "wanted"),
    [
        ({"since": "23:00", "until": "00:30"}, "bc"),
        ({"since": "00:00"}, "cd"),
        ({"until": "2026-04-01"}, "ab"),
        ({"since": "2026年4月2日"}, "cd"),
        ({"since": "Apr 2 00:10"}, "cd"),
        ({"until": "2026-04-01T14:59:59Z"}, "ab"),
        ({"since": "2026-04-01 23:59:59.6"}, "cd"),
    ],
)
def test_times_mean_what_a_person_means(read, given, wanted):
    times = {"a": "01T09:00:00", "b": "01T23:59:59.5", "c": "02T00:10:00", "d": "02T09:00:00"}
    log = "".join(f"2026-04-{time}+09:00 {name}\n" for name, time in times.items())
    assert "".join(line[-1] for line in read(log, **given).content.splitlines()) == wanted


def test_a_relative_time_counts_from_now_and_says_when_the_log_ended(read):
    old, new = (f"{datetime.now(UTC) - timedelta(minutes=n):%F %T}" for n in (60, 10))
    assert read(f"{old}Z a\n{new}Z b\n", since="-15m").content == f"{new}Z b\n"
    result = read(f"{old}Z a\n", since="-15m")
    assert result.content == "" and f"ends at {old}" in result.header


@pytest.mark.parametrize(
    ("content", "given", "problem"),
    [
        ("words\n", RANGE, "have a date and time"),
        ("2026-04-01 18:05 a\n", {"since": "teatime"}, "is not a time"),
        ("2026-04-01 18:05 a\n", {"since": "2026-04-02", "until": "2026-04-01"}, "later than"),
        ("2026-04-01 18:05 a\n", {"since": "18:05", "line": 5}, "Give one of them"),
    ],
)
def test_a_range_that_cannot_apply_is_refused(read, content, given, problem):
    result = read(content, **given)
    assert result.is_error and problem in result.text


def test_an_outline_counts_entries_and_can_be_narrowed(read):
    log = "".join(entries(720))
    whole = read(log, outline=True).content
    assert "Levels: ERROR 8, INFO 712" in whole and "Last error (line 715)" in whole
    assert "  712  INFO 注文 <*>  (line 4)" in whole and "2026-04-01 17:15  90 (ERROR 1)" in whole
    assert "Levels: ERROR 1, INFO 35" in read(log, outline=True, **RANGE).content


def test_the_outline_of_a_huge_log_is_marked_as_partial(read):
    log = "".join(entries(limits.LOG_COUNT_BYTES // 2000, padding="x" * 2100))
    assert read(log, outline=True).content.startswith("PARTIAL")


def test_secrets_stay_masked_in_a_range_and_an_outline(read):
    for given in RANGE, {"outline": True}:
        result = read(f"2026-04-01 18:06:00 ERROR bad {TOKEN}\n", **given)
        assert "***" in result.content and TOKEN[8:] not in result.text


def test_a_uri_can_name_a_range(serve, docs):
    made = entries(720)
    client = serve(make(docs, {"app.log": "".join(made)}))
    reply = client.request("resources/read", uri=f"{URI}?since=18:05&until=18:10")
    assert reply["contents"][0]["text"] == "".join(inside(made))
