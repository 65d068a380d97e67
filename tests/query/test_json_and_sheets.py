"""Exact sums over JSON, the table `data` of a workbook, and the outlines of tables."""

import json
import random
from decimal import Decimal

import duckdb
import openpyxl
import pytest
from harness import make


def ask(client, name, sql):
    return client.tool("query_resources", uri=f"room://docs/{name}", sql=sql)


def rows(result):
    return [line.split("\t") for line in result.content.splitlines()[1:]]


@pytest.mark.parametrize("more", [{}, {"ts": "2026-03-01T10:00:00Z"}])
def test_json_fractions_add_up_exactly(serve, docs, more):
    chance = random.Random(0)
    cents = [chance.randrange(10**9) for _ in range(500)]
    records = ({**more, "a": n / 100, "items": [{"b": n / 100}], "c": 1 / 3} for n in cents)
    client = serve(make(docs, {"a.jsonl": "".join(json.dumps(one) + "\n" for one in records)}))
    total = f"{Decimal(sum(cents)) / 100:.2f}"
    sql = "SELECT sum(a), sum(items[1].b), max(c) FROM data"
    assert rows(ask(client, "a.jsonl", sql)) == [[total, total, str(1 / 3)]]


@pytest.mark.parametrize("start", ["{", '{"ts": "2026-03-01T10:00:00Z", '])
def test_a_half_written_last_line_is_left_out_with_a_note(serve, docs, start):
    client, sql = serve(docs), "SELECT count(*), sum(n) FROM data"
    for whole, last, wanted in [
        (1, '"n', ["1", "2"]),
        (3, '"n": 5', ["3", "6"]),
        (3, '"n": 5}', ["4", "11"]),
    ]:
        make(docs, {"a.jsonl": (start + '"n": 2}\n') * whole + start + last})
        result = ask(client, "a.jsonl", sql)
        assert rows(result) == [wanted]
        assert ("half written" in result.header) == (not last.endswith("}"))


def test_a_code_stays_a_code(serve, docs):
    client = serve(make(docs, {"a.csv": 'a,b,c\n="007",12E3,2.5E3\n"=""08""",45E1,1\n'}))
    assert rows(ask(client, "a.csv", "FROM data")) == [["007", "12E3", "2500"], ["08", "45E1", "1"]]


@pytest.mark.parametrize("name", ["Sales", "Data"])
def test_the_only_sheet_of_data_is_data(serve, docs, name):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    book.active.append(["Prices include tax"])
    sheet = book.create_sheet(name)
    for row in ["item", "yen"], ["a", 1], ["b", 2], ["c", 4], [], [], ["shop", "staff"], ["x", 9]:
        sheet.append(row)
    book.save(docs / "a.xlsx")
    client = serve(docs)
    for table in "data", name, "'room://docs/a.xlsx'":
        assert rows(ask(client, "a.xlsx", f"SELECT sum(yen) FROM {table}")) == [["7"]]


@pytest.mark.parametrize(("name", "second"), [("fee", "NULL"), ("year", "2026"), ("No.", "2026")])
def test_a_merged_first_cell_is_repeated_only_if_it_is_a_key(serve, docs, name, second):
    book = openpyxl.Workbook()
    for row in [name, "item"], [2026, "a"], [None, "b"], [2027, "c"]:
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.save(docs / "a.xlsx")
    found = rows(ask(serve(docs), "a.xlsx", f'SELECT "{name}" FROM data'))
    assert found == [["2026"], [second], ["2027"]]


def test_the_outline_of_a_table_gives_a_call_that_runs(serve, docs):
    make(docs, {"a.csv": "id,price\n1,0.5\n2,1\n", "one.json": '{"id": 1}\n'})
    make(docs, {"a.jsonl": '{"id": 1, "price": 0.5}\n{"id": 2, "price": 1}\n'})
    with duckdb.connect() as database:
        database.execute(f"COPY (SELECT range id, 0.5 price FROM range(2)) TO '{docs}/a.parquet'")
    client = serve(docs)
    for name in "a.csv", "a.jsonl", "a.parquet":
        outline = client.tool("read_resource", uri=f"room://docs/{name}", outline=True)
        assert "table data: 2 rows\ncolumns: id BIGINT, price DECIMAL" in outline.content
        tool, arguments = outline.header.partition("\nquery: ")[2].split(" ", 1)
        assert len(rows(client.tool(tool, **json.loads(arguments)))) == 2
    document = client.tool("read_resource", uri="room://docs/one.json", outline=True)
    assert "table" not in document.content
