"""The page's SQL box, its chart of a log, and its view of what is hidden and masked."""

import contextlib
import csv
import io
import json
import sqlite3

import pytest
from harness import make
from page_actions import append, press, row
from playwright.sync_api import expect

pytestmark = pytest.mark.xdist_group("ui")
LOG = "".join(
    f"2026-04-01 18:{n // 2:02}:{n % 2 * 30:02} "
    + (f"ERROR disk {n} is full\n" if n in (20, 21) else f"INFO served {n} rows\n")
    for n in range(80)
)


def open_tab(page, name, tab):
    row(page, name).click()
    press(page, tab)
    return page


def run_sql(page, sql):
    page.get_by_label("SQL statement").fill(sql)
    page.keyboard.press("Control+Enter")


def test_sql_starts_with_a_result_and_shows_an_error_in_place(visit, docs):
    page = visit(make(docs, {"t.csv": "item,n\n<b>pen</b>,2\nink,\n"}))
    open_tab(page, "t.csv", "SQL")
    expect(page.locator(".result td")).to_have_text(["<b>pen</b>", "2", "ink", "NULL"])
    expect(page.locator(".editor")).to_contain_text("2 rows")
    run_sql(page, "SELECT nothing FROM data")
    expect(page.locator(".editor").get_by_role("alert")).to_contain_text("data(item VARCHAR")
    expect(page.locator(".result td")).to_have_count(0)


def test_a_cancelled_statement_makes_way_for_the_next(visit, docs):
    page = open_tab(visit(make(docs, {"t.csv": "n\n1\n"})), "t.csv", "SQL")
    expect(page.locator(".result td")).to_have_text(["1"])
    run_sql(page, "SELECT sum(hash(range)) FROM range(1000000000000)")
    press(page, "Cancel")
    expect(page.locator(".editor")).to_contain_text("Cancelled.")
    page.get_by_label("SQL statement").clear()
    page.keyboard.type("SELECT 6 // 2")
    press(page, "Run")
    expect(page.locator(".result td")).to_have_text(["3"])


def test_the_download_has_every_row_and_no_formula(visit, docs):
    risky = ["=1+1", "+81", "-1+1", "@A1", " =1", "\t1", "\uff1d1", "-inf"]
    kept = ["-5", "-1.5e3", "-", "東京", 'a,"b"\nc']
    rows = [{"=t": text, "n": -at} for at, text in enumerate([*risky, *kept, *["x"] * 2000])]
    page = open_tab(visit(make(docs, {"t.json": json.dumps(rows)})), "t.json", "SQL")
    expect(page.locator(".editor")).to_contain_text("First 500 of 2,013 rows")
    with page.expect_download() as saving:
        press(page, "Download CSV")
    data = saving.value.path().read_bytes()
    assert saving.value.suggested_filename == "t-result.csv"
    assert data.startswith(b'\xef\xbb\xbf"\'=t","n"\r\n')
    assert b",-1\r\n" in data
    _, *saved = csv.reader(io.StringIO(data.decode("utf-8-sig"), newline=""))
    assert [text for text, _ in saved] == [*(f"'{one}" for one in risky), *kept, *["x"] * 2000]
    assert [number for _, number in saved] == [str(-at) for at in range(2013)]


def test_a_databases_first_statement_reads_a_table_that_is_served(ui, docs):
    with contextlib.closing(sqlite3.connect(docs / "shop.db")) as database:
        database.executescript('CREATE TABLE a(n); CREATE TABLE "order list" AS SELECT 7 n')
    server = ui(make(docs, {"a.md": "# Prose\n"}), "--rows", "order*")
    for uri in ("room://docs/shop.db", "room://docs/shop.db/order%20list"):
        sql = server.ask("preview", uri=uri)["sql"]
        assert server.ask("sql", uri=uri, sql=sql)["rows"] == [["7"]]
    assert "sql" not in server.ask("preview", uri="room://docs/a.md")


def test_the_keyboard_opens_a_span_of_the_chart(visit, docs):
    page = open_tab(visit(make(docs, {"app.log": LOG})), "app.log", "Chart")
    expect(page.locator(".legend > *")).to_have_text(["80 entries", "ERROR 2", "INFO 78"])
    expect(page.locator(".log tbody tr").first).to_contain_text("is full")
    expect(page.locator(".log")).not_to_contain_text("Sampled")
    page.locator(".bar").first.focus()
    for _ in range(10):
        page.keyboard.press("ArrowRight")
    expect(page.locator(".readout")).to_have_text("2026-04-01 18:10:00 to 18:10:59: ERROR 2")
    page.keyboard.press("Enter")
    expect(page.locator(".entries")).to_have_text("\n".join(LOG.splitlines()[20:22]))
    press(page, "Open in Text")
    expect(page.locator(".marked")).to_contain_text("disk 20 is full")


def test_the_chart_follows_a_log_and_marks_sampled_patterns(visit, docs):
    page = open_tab(visit(make(docs, {"app.log": LOG})), "app.log", "Chart")
    expect(page.locator(".legend")).to_contain_text("80 entries")
    words = (str(n).translate(str.maketrans("0123456789", "ghijklmnop")) for n in range(10_100))
    append(docs / "app.log", "".join(f"2026-04-01 18:40:00 WARN no {w}\n" for w in words).encode())
    expect(page.locator(".legend")).to_contain_text("WARN 10,100")
    expect(page.get_by_role("region", name="Patterns")).to_contain_text("Sampled")


def test_the_chart_of_a_large_log_is_sampled_until_a_span_is_chosen(visit, docs):
    minutes = (f"2026-04-01 18:{n:02}:00 INFO {'word ' * 200}\n" * 600 for n in range(60))
    page = open_tab(visit(make(docs, {"app.log": "".join(minutes)})), "app.log", "Chart")
    expect(page.locator(".sampled")).to_contain_text("Only even samples")
    page.locator(".bar").nth(40).click()
    expect(page.locator(".legend")).to_contain_text("600 entries")
    expect(page.locator(".log")).not_to_contain_text("Sampled")


def test_hidden_and_masked_files_are_named_without_a_value(visit, docs):
    secret = "Zq81xLm0Pw7Tt4"
    files = {".env": f"KEY={secret}", "my app.ini": f"password = {secret}\n", "a.txt": "plain"}
    page = visit(make(docs, files))
    press(page, "Hidden")
    expect(page.get_by_role("region", name="Hidden")).to_contain_text("room://docs/.env")
    masked = page.get_by_role("region", name="Masked").get_by_role("listitem")
    expect(masked).to_have_text(["room://docs/my app.ini 1 value masked"])
    assert secret not in page.ui.post("hidden", {"server": "readroom"})[1]
    masked.get_by_role("link").click()
    expect(page.locator(".line")).to_have_text("password = " + "*" * len(secret))


def test_the_hidden_view_warns_when_masking_is_off(visit, docs):
    page = visit(make(docs, {"a.txt": "plain"}), "--show-secrets")
    press(page, "Hidden")
    expect(page.get_by_role("alert")).to_contain_text("Masking is off")
