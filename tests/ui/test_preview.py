"""What the page's previews and "As seen by" show, in headless Chromium."""

import base64
import contextlib
import io
import json
import random
import sqlite3

import documents
import pytest
from harness import READROOM, make
from PIL import Image
from playwright.sync_api import expect

pytestmark = pytest.mark.xdist_group("ui")

STORED = [
    *("100*200*300", "__init__.py", r"\\fs\share\_old", "`a` &amp; <b>"),
    *("cells[0](x)", r"a|b\|c"),
]


def choose(page, name):
    page.get_by_role("treeitem", name=name, exact=True).click()
    expect(page.locator(".titles h1")).to_have_text(name)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def noise(side):
    file = io.BytesIO()
    Image.frombytes("RGB", (side, side), random.Random(0).randbytes(3 * side**2)).save(file, "PNG")
    return file.getvalue()


def test_converted_text_shows_the_stored_characters(visit, docs):
    make(docs, {"a.xlsx": documents.xlsx([STORED, [1] * 6, STORED])})
    make(docs, {"a.docx": documents.docx([f"# {STORED[2]}", *STORED])})
    page = visit(docs)
    choose(page, "a.xlsx")
    expect(page.locator("th")).to_have_text(STORED)
    expect(page.locator("tr:last-child td")).to_have_text(STORED)
    choose(page, "a.docx")
    expect(page.locator(".prose > *")).to_have_text([STORED[2], *STORED])
    expect(page.locator(".prose h1")).to_have_text(STORED[2])


def test_a_databases_columns_and_values_show_the_stored_characters(visit, docs):
    rng = random.Random(3)
    pieces = [*"*_`\\|[]()~#-a\n", " | ", "~~", "&lt;", "---"]
    values = [*STORED, *("x" + "".join(rng.choices(pieces, k=6)) for _ in range(60))]
    with contextlib.closing(sqlite3.connect(docs / "a.db")) as database, database:
        database.execute('create table t ("__init__")')
        database.executemany("insert into t values (?)", [(one,) for one in values])
    page = visit(docs / "a.db", "--rows", "*")
    choose_table = page.get_by_role("treeitem", name="t", exact=True)
    choose_table.click()
    rows = page.locator(".prose table").last
    expect(rows.locator("th")).to_have_text(["__init__"])
    assert rows.locator("td").all_text_contents() == values


def test_a_converted_page_keeps_its_blocks_and_marks(visit, docs):
    body = (
        "<ol start=3><li>three<ul><li>inner</li></ul></li></ol><blockquote>said</blockquote>"
        "<pre># code\n\n- more</pre><p><del>30</del> <a href='b.html'>next</a></p>"
    )
    page = visit(make(docs, {"a.html": f"<!doctype html><html><body>{body}</body></html>"}))
    choose(page, "a.html")
    expect(page.locator(".prose li")).to_have_text(["three", "inner"])
    expect(page.locator(".prose li").first).to_have_attribute("value", "3")
    expect(page.locator(".prose :is(blockquote, pre, s, a[title='b.html'])")).to_have_text(
        ["said", "# code - more", "30", "next"]
    )


def test_a_pdfs_pages_are_turned_as_pictures(visit, docs):
    page = visit(make(docs, {"a.pdf": documents.pdf(["first words", "second", "third one"])}))
    choose(page, "a.pdf")
    expect(page.locator(".prose")).not_to_contain_text("<!--")
    press(page, "page 2")
    second = page.get_by_alt_text("Page 2").get_attribute("src")
    press(page, "Next")
    expect(page.get_by_alt_text("Page 3")).not_to_have_js_property("naturalWidth", 0)
    assert page.get_by_alt_text("Page 3").get_attribute("src") != second
    expect(page.get_by_role("button", name="Next")).to_be_disabled()
    press(page, "Previous")
    assert page.get_by_alt_text("Page 2").get_attribute("src") == second


@pytest.mark.parametrize("is_readroom", [True, False])
def test_a_servers_pdf_has_page_pictures(visit, docs, scripted, is_readroom):
    data = documents.pdf(["first words", "second"])
    item = {"uri": "x://a.pdf", "blob": base64.b64encode(data).decode()}
    plain = scripted(resources=[{**item, "name": "a.pdf"}], contents={item["uri"]: [item]})
    own = [*READROOM, "serve", make(docs, {"a.pdf": data})]
    page = visit("--", *(own if is_readroom else plain))
    choose(page, "a.pdf")
    press(page, "page 2")
    expect(page.get_by_alt_text("Page 2")).to_be_visible()


def test_a_pictures_marker_links_to_the_picture(visit, docs):
    from docx import Document

    document = Document()
    document.add_picture(io.BytesIO(noise(20)))
    page = visit(make(docs, {"a.docx": documents.saved(document)}))
    choose(page, "a.docx")
    page.get_by_role("link", name="Picture").click()
    expect(page.locator(".picture")).to_have_js_property("naturalWidth", 20)


def test_a_large_workbook_has_sheet_tabs_and_a_fixed_header(visit, docs):
    from openpyxl import Workbook

    book = Workbook(write_only=True)
    sales, notes = book.create_sheet("売上"), book.create_sheet("Notes")
    for cells in [["Sales"], [], ["id", "text"], *([n, "long " * 80] for n in range(3000))]:
        sales.append(cells)
    for cells in [["who", "what"], ["Sato", "two\nlines"]]:
        notes.append(cells)
    page = visit(make(docs, {"a.xlsx": documents.saved(book)}))
    choose(page, "a.xlsx")
    expect(page.get_by_role("group", name="Sheets").locator("*")).to_have_text(["売上", "Notes"])
    expect(page.locator(".grid :is(.title, th)")).to_have_text(["Sales", "id", "text"])
    page.locator(".grid .notice").scroll_into_view_if_needed()
    expect(page.locator("tbody tr")).to_have_count(1000)
    page.locator("tbody tr").nth(500).scroll_into_view_if_needed()
    expect(page.locator("th").first).to_be_in_viewport()
    press(page, "Notes")
    expect(page.locator("td")).to_have_count(2)
    assert page.locator("td").all_inner_texts() == ["Sato", "two\nlines"]
    widths = [page.locator(one).bounding_box()["width"] for one in ("table", "main")]
    assert widths[0] == widths[1]
    expect(page.locator("main")).not_to_contain_text("<!--")


@pytest.mark.parametrize("name", ["a.md", "a.docx", "a.rst"])
def test_an_outline_jumps_to_its_place(visit, docs, name):
    titles = [f"Part {n}" for n in range(5)]
    heading = "{}\n======" if name == "a.rst" else "# {}"
    blocks = [one for title in titles for one in [heading.format(title), *["Words."] * 40]]
    text = "\n\n".join(blocks)
    forms = {"a.md": f"---\ntitle: A\n---\n{text}", "a.docx": documents.docx(blocks), "a.rst": text}
    page = visit(make(docs, {name: forms[name]}))
    choose(page, name)
    expect(page.get_by_label("Outline").get_by_role("button")).to_have_text(titles)
    press(page, "Part 3")
    expect(page.locator(".body").get_by_text("Part 3")).to_be_in_viewport()
    press(page, "Text")
    press(page, "Part 1")
    expect(page.locator(".marked")).to_contain_text("Part 1")


def test_markdown_is_read_as_its_writer_meant(visit, docs):
    text = (
        "---\ntitle: A\n---\n# Real\n\n**「重要」**な点は**「一つ」**。2 * 3 と 4 * 5\n\n"
        "| a |\n|---|\n| one<br>two `<br>` |\n"
    )
    page = visit(make(docs, {"a.md": text}))
    choose(page, "a.md")
    expect(page.locator(".prose :is(h1, h2, hr)")).to_have_text(["Real"])
    expect(page.locator(".prose pre")).to_have_text("title: A")
    expect(page.locator(".prose strong")).to_have_text(["「重要」", "「一つ」"])
    expect(page.locator(".prose p")).to_contain_text("2 * 3 と 4 * 5")
    assert page.locator("td").inner_text() == "one\ntwo <br>"


def test_tab_separated_text_has_all_its_rows_and_columns(visit, docs):
    files = {"a.tsv": 'id\tsize\n1\t"5 inch\n2\tsmall\n3\t"big"\n', "b.csv": "a\tb\n1,5\t2"}
    page = visit(make(docs, files))
    choose(page, "a.tsv")
    expect(page.locator("td")).to_have_text(["1", '"5 inch', "2", "small", "3", "big"])
    choose(page, "b.csv")
    expect(page.locator("th, td")).to_have_text(["a", "b", "1,5", "2"])


def test_a_table_shows_every_cell_whatever_is_taken_for_its_header(ui, docs):
    rng, server = random.Random(5), ui(docs)
    for turn in range(20):
        forms = ["", "", "word", "name{}", "{}", "note{}:"]
        rows = [[rng.choice(forms).format(rng.randrange(99)) for _ in range(4)] for _ in range(12)]
        make(docs, {f"{turn}.csv": "\n".join(map(",".join, rows))})
        tables = server.ask("preview", uri=f"room://docs/{turn}.csv")["tables"]
        shown = [row for one in tables for row in one["titles"] + one["head"] + one["rows"]]
        assert shown == [row for row in rows if any(row)]


def test_a_pictures_fate_is_what_the_client_table_says(visit, docs):
    page = visit(make(docs, {"a.png": noise(300)}))
    choose(page, "a.png")
    press(page, "As seen by")
    for client, badges in {
        "cline": ["Nothing arrives", "Only a caption"],
        "copilot": ["Nothing arrives", "Dropped"],
        "gemini": ["Only a placeholder", "Arrives as a picture"],
        "codex": ["Base64 as text", "Over its limit", "Arrives as a picture"],
    }.items():
        page.get_by_label("Client").select_option(client)
        expect(page.locator(".sides .badge")).to_have_text(badges)
    expect(page.locator(".verdict").first).to_contain_text("cut to at most 40,000 characters")


def test_gemini_reads_only_what_is_listed_even_before_the_tree_loads(ui, scripted):
    contents = {uri: [{"uri": uri, "text": "words"}] for uri in ("x://a", "x://tides/hull")}
    server = ui("--", *scripted(resources=[{"uri": "x://a", "name": "a"}], contents=contents))
    name = json.loads(server.post("start", {})[1])["servers"][0]["name"]
    views = [server.ask("client_view", name, uri=uri, client="gemini") for uri in contents]
    assert [view["native"][0]["form"] for view in views] == ["whole", "nothing"]
