"""SQL over logs, JSON, Parquet and tables, through a real server."""

import collections
import gzip
import json
import random
import sqlite3
from contextlib import closing
from datetime import datetime, timedelta

import duckdb
import openpyxl
import pytest
from harness import READROOM, make, run

TOKEN = "ghp_" + "Ab3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6"
BY_LEVEL = "SELECT level, count(*) FROM data GROUP BY 1 ORDER BY 1"


def log(count, seed=0):
    """Entries of a log, some with a stack trace."""
    chance = random.Random(seed)
    for n in range(count):
        time = datetime(2026, 3, 1) + timedelta(seconds=n)
        level = chance.choice(["INFO", "INFO", "WARN", "ERROR"])
        trace = "\nTraceback:\n\n  at pay.py" if chance.random() < 0.1 else ""
        yield f"{time.isoformat()}Z {level} 注文 {n} took {chance.randrange(999)}ms{trace}\n"


def counted(entries):
    levels = collections.Counter(entry.split()[1] for entry in entries)
    return [[level, str(count)] for level, count in sorted(levels.items())]


def ask(client, name, sql, **more):
    return client.tool("query_resources", uri=f"room://docs/{name}", sql=sql, **more)


def rows(client, name, sql):
    pages = client.pages("query_resources", uri=f"room://docs/{name}", sql=sql)
    assert not pages[-1].is_error, pages[-1].text
    return [line.split("\t") for line in "".join(p.content for p in pages).split("\n")[1:-1]]


@pytest.mark.parametrize(
    ("encoding", "end"), [("utf-8", "\n"), ("cp932", "\r\n"), ("utf-16", "\r\n")]
)
def test_every_entry_keeps_its_line_time_and_stack_trace_across_segments(docs, encoding, end):
    entries = list(log(40_000))
    make(docs, {"app.log": "".join(entries).replace("\n", end).encode(encoding)})
    done = run(
        "query", "--json", "room://docs/app.log", "SELECT line, time, level, text FROM data", docs
    )
    wanted, line = [], 1
    for entry in entries:
        time, level = entry[:19].replace("T", " "), entry.split()[1]
        wanted.append({"line": line, "time": time, "level": level, "text": entry[:-1]})
        line += entry.count("\n")
    assert json.loads(done.stdout) == wanted


def test_a_cached_log_follows_appends_rewrites_and_damage(serve, docs, cache):
    entries, client = list(log(60_000)), serve(docs)
    for current in entries[:50_000], entries, list(log(60_000, seed=1)):
        make(docs, {"app.log": "".join(current)})
        assert rows(client, "app.log", BY_LEVEL) == counted(current)
    assert rows(client, "app.log", "SELECT count(DISTINCT pattern), max(time) FROM data") == [
        ["1", "2026-03-01 16:39:59"]
    ]
    assert "0 B  converted text and copies for SQL" not in run("cache").stdout
    copies = list(cache.glob("derived/*.parquet"))
    assert copies
    for copy in copies:
        copy.write_bytes(copy.read_bytes()[:100])
    assert rows(client, "app.log", BY_LEVEL) == counted(current)


def test_two_servers_fill_one_cache_at_once(serve, docs):
    entries = list(log(50_000))
    clients = [serve(make(docs, {"app.log": "".join(entries)})) for _ in range(2)]
    arguments = {"uri": "room://docs/app.log", "sql": BY_LEVEL}
    sent = [one.send("tools/call", name="query_resources", arguments=arguments) for one in clients]
    for client, request in zip(clients, sent, strict=True):
        text = client.reply(request)["result"]["content"][0]["text"]
        assert text.endswith("".join("\t".join(row) + "\n" for row in counted(entries)))


def test_a_cache_that_cannot_be_written_only_costs_time(serve, docs, cache):
    (cache / "derived").write_bytes(b"")
    entries = list(log(40_000))
    client = serve(make(docs, {"app.log": "".join(entries)}))
    assert rows(client, "app.log", BY_LEVEL) == counted(entries)


def test_a_glob_joins_rotated_files_and_names_what_it_left_out(serve, docs):
    new, old = list(log(50)), list(log(70, seed=1))
    files = {"app.log": "".join(new), "app.log.1.gz": gzip.compress("".join(old).encode())}
    client = serve(make(docs, files | {"app.log.bin": b"\0\xff\0"}))
    assert rows(client, "app.log*", BY_LEVEL) == counted(new + old)
    header = ask(client, "app.log*", BY_LEVEL).header
    assert "joined 2 files: room://docs/app.log, room://docs/app.log.1.gz" in header
    assert "left out 1 file: room://docs/app.log.bin (binary)" in header


def test_a_json_log_has_its_own_fields_and_a_time_and_level(serve, docs):
    lines = [
        {"ts": "2026-03-01T10:00:00Z", "level": "warn", "ms": 5, "user": {"id": "a"}},
        {"ts": "2026-03-01T10:00:09Z", "level": "error", "ms": 7, "Ms": None, "e": {}},
    ]
    client = serve(make(docs, {"app.log": "".join(json.dumps(one) + "\n" for one in lines)}))
    assert rows(client, "app.log", "SELECT time, level, json_level, ms - 6, user.id FROM data") == [
        ["2026-03-01 10:00:00", "WARN", "warn", "-1", "a"],
        ["2026-03-01 10:00:09", "ERROR", "error", "1", "NULL"],
    ]


def test_answers_equal_those_of_sqlite(serve, docs):
    chance = random.Random(0)
    orders = [(n, chance.randrange(9), chance.randrange(-50, 900)) for n in range(500)]
    people = [(n, f"顧客{n % 7}") for n in range(8)]
    files = {
        "orders.csv": "id,who,yen\n" + "".join("{},{},{}\n".format(*one) for one in orders),
        "people.json": json.dumps([{"id": n, "about": {"name": name}} for n, name in people]),
    }
    sql = "SELECT {}, count(*), sum(yen), min(yen) FROM data o LEFT JOIN {} p ON p.id = o.who "
    sql += "WHERE yen > 0 GROUP BY 1 ORDER BY 1 NULLS LAST"
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript("CREATE TABLE data (id, who, yen); CREATE TABLE people (id, name)")
        database.executemany("INSERT INTO data VALUES (?, ?, ?)", orders)
        database.executemany("INSERT INTO people VALUES (?, ?)", people)
        wanted = database.execute(sql.format("name", "people")).fetchall()
    ours = sql.format("about.name", "'room://docs/people.json'")
    assert rows(serve(make(docs, files)), "orders.csv", ours) == [
        ["NULL" if cell is None else str(cell) for cell in row] for row in wanted
    ]


def test_a_workbook_has_a_table_for_each_sheet(serve, docs):
    book = openpyxl.Workbook()
    for name, value in ("売上", 5), ("Costs", 2):
        sheet = book.create_sheet(name)
        for row in ["item", "yen"], ["a", value], ["b", 10 * value]:
            sheet.append(row)
    book.save(docs / "a.xlsx")
    sql = """SELECT sum(s.yen - c.yen) FROM 売上 s JOIN "room://docs/a.xlsx".Costs c USING (item)"""
    assert rows(serve(docs), "a.xlsx", sql) == [["33"]]


def test_null_empty_text_and_decimals_stay_distinct(serve, docs):
    sql = "SELECT NULL a, 'NULL' b, '' c, 'x' || chr(9) d, 0.1 + 0.2 e, 12345678901234567890.10 f"
    make(docs, {"a.txt": ""})
    assert rows(serve(docs), "a.txt", sql) == [
        ["NULL", '"NULL"', '""', '"x\\t"', "0.3", "12345678901234567890.10"]
    ]
    assert run("query", "room://docs/a.txt", sql, docs).stdout == (
        'a,b,c,d,e,f\n,NULL,"",x\t,0.3,12345678901234567890.10\n'
    )


def test_pages_join_while_the_log_grows_or_say_that_they_cannot(serve, docs):
    text, sql = "".join(f"line {n}\n" for n in range(9000)), "SELECT DISTINCT text FROM data"
    client = serve(make(docs, {"a.txt": text}))
    first = ask(client, "a.txt", sql)
    assert "9,000 rows, showing 1-" in first.header
    make(docs, {"a.txt": "new\n" + text * 2 + "newer\n"})
    rest = client.joined(first.more[0], **first.more[1])
    assert sorted((first.content + rest).splitlines()[1:]) == sorted(text.splitlines())
    assert "would not join" in serve(docs).tool(first.more[0], **first.more[1]).text
    long = ask(client, "a.txt", "FROM data").header
    assert "18,002 rows" in long
    assert "pages end after 10,000 rows" in long


def test_secrets_are_masked_before_a_statement_can_test_them(serve, docs):
    make(docs, {"a.log": f"sent {TOKEN}\n", "a.csv": "id,password\n1,hunter2x\n"})
    make(docs, {"a.json": json.dumps([{"password": 73918264, "note": TOKEN}])})
    duckdb.connect().execute(
        f"COPY (SELECT 1 id, 'hunter2x' AS password, 'sent {TOKEN}' note, "
        f"{{'api_key': 'hunter2x9Q', 'n': 2}} nested) TO '{docs / 'a.parquet'}'"
    ).close()
    client = serve(docs)
    secret = f"{TOKEN[-9:]}|hunter|7391"
    sql = f"SELECT count(*), count_if(regexp_matches(d::VARCHAR, '{secret}')) FROM data d"
    for name in "a.log", "a.json", "a.parquet", "a.csv":
        assert rows(client, name, sql) == [["1", "0"]], name
    assert rows(client, "a.parquet", "SELECT id, nested.n FROM data") == [["1", "2"]]
    assert "masked" in ask(client, "a.log", "FROM data").header
    assert rows(serve(docs, "--show-secrets"), "a.parquet", sql) == [["1", "1"]]


def test_each_kind_of_statement_that_reaches_beyond_the_data_is_refused(
    serve, docs, tmp_path, cache
):
    make(docs, {"a.txt": "one\n", ".env": "A=b\n"})
    other = make(tmp_path, {"other.csv": "a\n1\n"}) / "other.csv"
    client = serve(docs)
    for reason, statements in {
        "Only one SELECT": [
            "SELECT 1; SELECT 2",
            "DROP VIEW data",
            "CREATE TABLE t AS SELECT 1",
            "WITH gone AS (DELETE FROM data RETURNING *) FROM gone",
            f"COPY data TO '{other}'",
            f"ATTACH '{tmp_path / 'a.db'}'",
            "LOAD json",
            "SET threads = 1",
            "PRAGMA version",
            "SHOW temp_directory",
            "EXPLAIN SELECT 1",
            "-- nothing",
        ],
        "is not allowed": [
            f"FROM read_csv('{other}')",
            f"SELECT (FROM glob('{tmp_path}/*'))",
            "FROM query('SELECT 1')",
            "FROM duckdb_views()",
            "SELECT system.main.CURRENT_SETTING('temp_directory')",
            "SELECT 'temp_directory'.current_setting()",
            "SELECT getenv('HOME')",
            "SELECT pg_get_viewdef(1)",
            "SELECT json_serialize_plan('FROM data')",
        ],
        "no table": [
            "FROM duckdb_views",
            "FROM information_schema.views",
            "FROM (WITH sqlite_master AS (SELECT 1) SELECT 1), sqlite_master",
            "FROM 'other.csv'",
        ],
        "was not found": ["FROM 'room://docs/.env'"],
        "cannot be parsed": ["SELEC 1"],
    }.items():
        for sql in statements:
            result = ask(client, "a.txt", sql)
            assert result.is_error, sql
            assert reason in result.text, sql
            assert str(cache) not in result.text
    shadowed = f"""FROM (WITH "{other}" AS (SELECT 1) SELECT 1), '{other}'"""
    assert "Permission Error" in ask(client, "a.txt", shadowed).text
    assert other.read_bytes() == b"a\n1\n"


def test_an_error_lists_the_columns_and_shows_no_path(serve, docs, cache):
    client = serve(make(docs, {"a.txt": "one\n", "bad.jsonl": '{"a": 1}\n{"a": \n{"a": 2}\n'}))
    assert (
        "data(uri VARCHAR, line BIGINT, time TIMESTAMP,"
        in ask(client, "a.txt", "SELECT x FROM data").text
    )
    assert rows(client, "a.txt", "DESCRIBE data")[1][:2] == ["line", "BIGINT"]
    result = ask(client, "bad.jsonl", "FROM data")
    assert result.is_error
    assert cache.name not in result.text


def test_a_runaway_statement_ends_and_the_server_goes_on(serve, docs):
    client = serve(make(docs, {"a.txt": "one\n"}))
    greedy = ask(
        client, "a.txt", "SELECT len(list(repeat('x', 100000) || range)) FROM range(99999)"
    )
    assert "memory" in greedy.text
    arguments = {"uri": "room://docs/a.txt", "sql": "SELECT sum(range) FROM range(10000000000000)"}
    for _ in range(2):  # Enough to hold every worker.
        request = client.send("tools/call", name="query_resources", arguments=arguments)
        assert rows(client, "a.txt", "SELECT text FROM data") == [["one"]]
        client.notify("notifications/cancelled", requestId=request)
    assert rows(client, "a.txt", "SELECT text FROM data") == [["one"]]


def test_another_readrooms_overview_is_not_counted_as_the_file(docs):
    make(docs, {"big.txt": ("x" * 999 + "\n") * 9000})
    sql = "SELECT count(*) FROM data"
    done = run("query", "room://docs/big.txt", sql, "--", *READROOM, "serve", docs)
    assert (done.returncode, done.stdout) == (2, "")
    assert "only a part" in done.stderr
