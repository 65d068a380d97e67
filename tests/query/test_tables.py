"""CSV files and workbooks as people save them, through a real server."""

import csv
import io
import random
from datetime import date
from decimal import Decimal

import openpyxl
import pytest
from harness import make

SUM = "SELECT count(*), sum(amount) FROM data"


@pytest.fixture
def client(serve, docs):
    return serve(docs)


def ask(client, docs, content, sql=SUM, name="a.csv"):
    """The rows of a result, and its header."""
    make(docs, {name: content})
    result = client.tool("query_resources", uri=f"room://docs/{name}", sql=sql)
    assert not result.is_error, result.text
    rows = [line.split("\t") for line in result.content.splitlines()[1:]]
    return rows, result.text.removesuffix(result.content)


LAYOUTS = [
    "item,amount\na,100\nb,250\n",
    "sep=|\nitem|amount\na|100\nb|250",
    "item\tamount\t\r\na\t100\t\r\n\r\nb\t250\t\r\n",
    'item;amount\n"a;\n""x""";100\nb;250\n',
    'item,amount\n"a,100\nb,250\n',
    'item, amount\n"a" x, 100\n"b, c" , 250\n',
    "Sales, April\nDate:,2026-04-01\n\n,item,,amount\n,a,,100\n,b,,250\n\nSource: the shop\n",
    "item,amount\na,100\nitem,amount\nb,250\n",
    "item,amount,note\na,100\nb,250,x\n※税込\n",
    "item,amount\na,100\nb,250\nTotal,350\n",
    "item,amount\na,100\nb,250\n,350\n",
    "item,amount\na,100\n小　計,100\nb,250\n小計,250\n合計,350\n",
    "item,amount\nTotal Care,100\nb,250\n",
    "item,amount\n時計,175\n体温計,175\n",
    "item,kind,amount\na,Partial,100\nb,Total,250\n",
    "item,amount\na,100\nb,250\n\nshop,staff\nTokyo,7\n",
    "amount\n100\n250\n",
    "day,amount\n2026/4/1,100\n2026/4/2,250\nTotal sales,350\nAverage,175\n",
    "item,amount\na,100\nb,250\nAverage,175\nTotal sales,350\n",
    "item,amount\nGood,100\nAverage,250\n",
    'item,amount\n="007",1.0E2\n="008",="250"\n',
    "Sales\n\namount\n100\n250\n",
    "item,qty,amount\n,個,円\na,1,100\nb,1,250\n",
    "作成日,2026/4/1\n件数,2\n\nitem,qty,amount\na,1,100\nb,1,250\n",
]


def test_every_layout_gives_the_same_count_and_sum(client, docs):
    for content in LAYOUTS:
        assert ask(client, docs, content)[0] == [["2", "350"]], content


@pytest.mark.parametrize(
    "cases",
    [
        {"1,200|¥3,000|５００円|(1,200)|▲5|△6": "1200|3000|500|-1200|-5|-6"},
        {"1.234,50 €|1 000,25 €|-3,5": "1234.50|1000.25|-3.50", "12%|0.5%": "0.120|0.005"},
        {"00123|45": "00123|45", "090-1234-5678|03-1234-5678": "090-1234-5678|03-1234-5678"},
        {"2026/4/1|2026年4月2日(木)|令和8年4月3日": "2026-04-01|2026-04-02|2026-04-03"},
        {
            "1/4/2026|13/4/2026": "2026-04-01|2026-04-13",
            "4/1/2026|4/13/26": "2026-04-01|2026-04-13",
        },
        {
            "Apr 1, 2026 6:05 PM": "2026-04-01 18:05:00",
            "2026-04-01T09:00+09:00": "2026-04-01 00:00:00",
        },
        {
            "TRUE|false": "true|false",
            "9:05|18:00": "09:05:00|18:00:00",
            "1.2.10|1.3.11": "1.2.10|1.3.11",
        },
    ],
)
def test_values_are_read_by_their_column(client, docs, cases):
    for cells, expected in cases.items():
        content = "k\tv\n" + "".join(f"x\t{cell}\n" for cell in cells.split("|"))
        rows, _ = ask(client, docs, content, "SELECT v FROM data", "a.tsv")
        assert "|".join(value for (value,) in rows) == expected


def test_numbers_under_a_name_for_dates_are_dates(client, docs):
    rows, header = ask(client, docs, "date,n\n46113,46113\n20260402,1\n", "FROM data")
    assert rows == [["2026-04-01", "46113"], ["2026-04-02", "1"]]
    assert "46113 is read as 2026-04-01" in header


def test_a_misfit_beyond_the_sample_is_named_and_kept(client, docs):
    content = "item,amount\n" + "a,2\n" * 7001 + "b,ask\n" + "a,0.5\n"
    rows, header = ask(client, docs, content, "SELECT sum(amount), max(amount_text) FROM data")
    assert rows == [["14002.5", "ask"]]
    assert "amount: 1 value" in header
    assert "line 7003: ask" in header


def test_what_could_be_otherwise_is_stated(client, docs):
    content = "day;item;amount\n01/02/2026;a;1.200\n03/02/2026;b;300\nSumme;;1.500\n"
    rows, header = ask(client, docs, content, "SELECT min(day), sum(amount) FROM data")
    assert rows == [["2026-02-01", "1500"]]
    for note in "day/month/year", "1.200 is read as 1200", "totals, left out: 1 row (at line 4":
        assert note in header


def test_columns_are_named_from_two_rows_or_by_position(client, docs):
    for content, names in {
        "shop,Q1,,Q2,\n,qty,yen,qty,yen\na,1,2,3,4\n": [
            "shop",
            "Q1 qty",
            "Q1 yen",
            "Q2 qty",
            "Q2 yen",
        ],
        "a,1\nb,2\n": ["column1", "column2"],
        "n,N,\na,1,2\n": ["n", "N_2", "column3"],
        "shop,2025,2026\na,10,20\n": ["shop", "2025", "2026"],
    }.items():
        assert [row[0] for row in ask(client, docs, content, "DESCRIBE data")[0]] == names


@pytest.mark.parametrize("seed", range(4))
def test_random_tables_add_up_exactly(client, docs, seed):
    chance, out = random.Random(seed), io.StringIO()
    amounts = [Decimal(chance.randrange(-(10**9), 10**9)) / 100 for _ in range(300)]
    texts = ["x" + "".join(chance.choices('a ,;|"\t\nあ', k=6)) + "x" for _ in amounts]
    marks = str.maketrans(",.", ".," if seed % 2 else ",.")
    cells = [f"{amount:,.2f}".translate(marks) for amount in amounts]
    rows = [("text", "amount"), *zip(texts, cells, strict=True)]
    csv.writer(out, delimiter=",;\t|"[seed]).writerows(rows)
    sql = "SELECT count(*), sum(amount), sum(length(text)) FROM data"
    assert ask(client, docs, out.getvalue().encode(), sql)[0] == [
        ["300", f"{sum(amounts):.2f}", "2400"]
    ]


def workbook():
    book, out = openpyxl.Workbook(), io.BytesIO()
    sheet = book.active
    sheet.title = "売上"
    for row in [
        ["売上表"],
        [],
        ["日付", "品名", "請求", None],
        [None, None, "金額", "送料"],
        [date(2026, 4, 1), "a|b\nc", 100.25, 500],
        [None, "d", 200.25, None],
        [date(2026, 5, 1), "e", 300, 700],
        [],
        ["合計", None, 600.5, 1200],
    ]:
        sheet.append(row)
    for merged in "A3:A4", "B3:B4", "C3:D3", "A5:A6", "D5:D6", "A9:B9":
        sheet.merge_cells(merged)
    sheet["C5"].number_format = '#,##0"円"'
    sheet["C6"].comment = openpyxl.comments.Comment("a | b", "")
    sheet["C7"].font = openpyxl.styles.Font(strike=True)
    sheet.row_dimensions[6].hidden = True
    book.save(out)
    return out.getvalue()


def test_a_sheet_adds_up_as_the_spreadsheet_does(client, docs):
    sql = "SELECT month(日付), min(品名), sum(金額), sum(送料) FROM 売上"
    rows, header = ask(client, docs, workbook(), f"{sql} GROUP BY 1 ORDER BY 1", "a.xlsx")
    assert rows == [["4", '"a|b\\nc"', "300.50", "500"], ["5", "e", "300.00", "700"]]
    for note in "struck", "merged", "hidden", "totals":
        assert note in header


def test_a_second_table_after_one_empty_row_is_not_summed_with_the_first(client, docs):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for row in ["item", "amount"], ["a", 1], ["b", 2], [], ["staff", "age"], ["c", 40], ["d", 50]:
        book.active.append(row)
    book.save(saved)
    assert ask(client, docs, saved.getvalue(), "SELECT sum(amount) FROM Sheet", "a.xlsx")[0] == [
        ["3"]
    ]


def test_an_outline_gives_types_rows_and_notes(client, docs):
    make(docs, {"a.csv": "Sales\n\nitem,amount\na,1.5\nb,2\nTotal,3.5\n", "a.xlsx": workbook()})
    outline = client.tool("read_resource", uri="room://docs/a.csv", outline=True).content
    for part in "data: 2 rows", "amount DECIMAL(38,1)", "line 4: a | 1.5", "totals", "FROM data":
        assert part in outline
    sheet = client.tool("read_resource", uri="room://docs/a.xlsx", outline=True, section="売上")
    assert "日付 DATE" in sheet.content


@pytest.mark.parametrize("top", ["sep=|\n", "Staff, April\n\n"])
def test_a_secret_column_is_masked_under_any_header(client, docs, top):
    content = f"{top}user|role|password\nann|dev|opensesame\n"
    assert ask(client, docs, content, "FROM data")[0] == [["ann", "dev", "*" * 10]]


def test_a_cached_table_keeps_its_notes_and_follows_a_change(client, docs):
    for amount in 2, 30:
        content = "item,amount\n" + f"{'x' * 100},{amount}\n" * 11_000 + "b,ask\n"
        rows, _ = ask(client, docs, content)
        again = client.tool("query_resources", uri="room://docs/a.csv", sql=SUM)
        assert rows == [["11001", str(11_000 * amount)]]
        assert "\t".join(rows[0]) in again.content
        assert "line 11002: ask" in again.text
