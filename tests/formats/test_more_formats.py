"""Pages, mail, RTF, OpenDocument text, EPUB, xlsb and Parquet, through a real server."""

import base64
import gzip
import io
import struct
from email.message import EmailMessage

import documents
import duckdb
import pytest
from harness import Refused, make
from PIL import Image

from readroom.core.errors import Unreadable
from readroom.formats.documents import convert, mail

TOKEN = "gh" + "p_" + "q7Zr2LmX9vKd4TbW8nYc3HsF6gJp5AeU1oRi"
ODF = "urn:oasis:names:tc:opendocument:xmlns:"


def page(body, head=""):
    return f"<!DOCTYPE html>\n<html><head>{head}</head><body>{body}</body></html>"


def png():
    Image.new("RGB", (3, 2)).save(file := io.BytesIO(), "png")
    return file.getvalue()


def eml(body="text", files=(), **how):
    message = EmailMessage()
    message["From"], message["Subject"] = "a@example.com", "見積"
    message.set_content(body, **how)
    for name, content in files:
        message.add_attachment(content, "application", "octet-stream", filename=name)
    return message.as_bytes()


def odt(body):
    spaces = " ".join(f'xmlns:{name}="{ODF}{name}:1.0"' for name in ("office", "text", "table"))
    text = f"<office:body><office:text>{body}</office:text></office:body>"
    return documents.zipped(
        {
            "mimetype": "application/vnd.oasis.opendocument.text",
            "content.xml": f"<office:document-content {spaces}>{text}</office:document-content>",
        }
    )


def xlsb(sheets):
    """Return a workbook from each sheet's name, state and rows."""

    def record(kind, data=b""):
        return (
            bytes([kind] if kind < 128 else [kind & 127 | 128, kind >> 7])
            + bytes([len(data)])
            + data
        )

    def string(text):
        return struct.pack("<I", len(text)) + text.encode("utf-16-le")

    parts, book, links = {}, record(131) + record(143), ""
    for at, (name, state, rows) in enumerate(sheets):
        book += record(156, struct.pack("<II", state, at + 1) + string(f"r{at}") + string(name))
        links += f'<Relationship Id="r{at}" Type="a/worksheet" Target="worksheets/{at}.bin"/>'
        cells = record(129) + record(148, struct.pack("<4I", 0, len(rows), 0, 2)) + record(145)
        for number, row in enumerate(rows):
            cells += record(0, struct.pack("<I21x", number))
            for column, value in enumerate(row):
                is_text = isinstance(value, str)
                data = string(value) if is_text else struct.pack("<d", value)
                cells += record(5 + is_text, struct.pack("<II", column, 0) + data)
        parts[f"xl/worksheets/{at}.bin"] = cells + record(146) + record(130)
    parts["xl/workbook.bin"] = book + record(144) + record(157, bytes(26)) + record(132)
    parts["xl/_rels/workbook.bin.rels"] = f"<Relationships>{links}</Relationships>"
    return documents.zipped(parts)


def parquet(path, select):
    with duckdb.connect() as database:
        database.sql(select).write_parquet(str(path), compression="zstd")


@pytest.fixture
def text_of(serve, docs):
    return lambda name, data: serve(make(docs, {name: data})).read(f"room://docs/{name}")["text"]


def test_a_page_loses_only_its_scripts_styles_and_menus(text_of):
    body = """<nav><a href="/">Home</a></nav><form><h1>Spec</h1><p>Set <b>a_b</b>[0] &lt;now&gt;
        </p><div hidden>Second tab</div><pre>{{ x }} \\[</pre></form><script>go()</script>"""
    text = text_of("a.html", page(body, "<title>Spec</title><style>p {}</style>"))
    assert text == "# Spec\n\nSet a_b[0] <now>\n\nSecond tab\n\n```\n{{ x }} \\[\n```\n"


def test_a_menu_that_is_left_open_keeps_the_content(text_of):
    assert "All the content" in text_of("a.html", page("<p>Hi</p><nav><p>All the content</p>"))


@pytest.mark.parametrize("codec", ["cp932", "euc_jp", "iso2022_jp", "utf-8-sig", "utf-16"])
def test_a_page_reads_alike_in_every_encoding(text_of, codec):
    label = "EUC-JP" if codec == "euc_jp" else "Shift_JIS"  # Saving a page again leaves its label.
    assert text_of("a.htm", page("在庫", f'<meta charset="{label}">').encode(codec)) == "在庫\n"


@pytest.mark.parametrize(
    "source",
    [
        page("{% for a in b %}<p>row</p>{% endfor %}"),
        page('<p v-if="a">row</p>'),
        page('<div id="app"></div><script src="a.js"></script>'),
        '<div class="card">row</div>',
    ],
)
def test_templates_and_shells_are_served_as_source(text_of, source):
    assert text_of("a.html", source) == source


def test_search_finds_a_pages_text_and_names_a_match_in_its_source(serve, docs):
    client = serve(make(docs, {"a.html": page('<p id="banner">&#x5728;<i>庫</i></p>')}))
    assert "a.html:1: 在庫" in client.tool("search_resources", query="在庫").text
    assert "only in its HTML source" in client.tool("search_resources", query="banner").text
    assert "HTML source" not in client.tool("search_resources", query="absent").text


def test_a_pages_source_is_masked(serve, docs):
    client = serve(make(docs, {"a.html": page(f"<p>sent {TOKEN}</p>")}))
    source = client.tool("read_resource", uri="room://docs/a.html?raw=1").text
    assert "<p>sent " in source and TOKEN[8:] not in source
    assert "HTML source" not in client.tool("search_resources", query=TOKEN[8:20]).text


HIDDEN = {
    "split.html": page(f"<p>sent {TOKEN[:2]}<b>{TOKEN[2:]}</b></p>"),
    "body.eml": eml(f"sent {TOKEN}", cte="base64"),
    "file.eml": eml(files=[("a.txt", f"sent {TOKEN}\n".encode())]),
    "packed.eml": eml(files=[("a.gz", gzip.compress(f"sent {TOKEN}\n".encode()))]),
    "shown.rtf": rf"{{\rtf1 sent \'67{TOKEN[1:]}\par}}",
    "hidden.rtf": rf"{{\rtf1 text{{\v  sent \'67{TOKEN[1:9]}\b {TOKEN[9:]}}}\par}}",
}


def test_encoded_bytes_do_not_give_a_secret_away(serve, docs):
    clean = eml(files=[("a.png", png())])
    client = serve(make(docs, {**HIDDEN, "clean.eml": clean}))
    for name in HIDDEN:
        assert TOKEN[8:] not in client.read(f"room://docs/{name}")["text"]
        with pytest.raises(Refused, match="secret"):
            client.read(f"room://docs/{name}?raw=1")
    assert base64.b64decode(client.read("room://docs/clean.eml?raw=1")["blob"]) == clean


def test_a_mail_in_iso_2022_jp_keeps_its_vendor_characters(text_of):
    stored = b"\x1b$B-!" + "在庫".encode("iso2022_jp")
    subject = b"Subject: =?ISO-2022-JP?B?%b?=\r\n" % base64.b64encode(stored)
    data = subject + b"Content-Type: text/plain; charset=ISO-2022-JP\r\n\r\n" + stored
    assert text_of("a.eml", data) == "# ①在庫\n\n①在庫\n"


def test_attachments_have_safe_unique_names_that_the_text_gives(text_of):
    data = eml(files=[("../表.csv", b"1"), ("表.csv", b"22"), ("..", b"333")])
    assert mail.attachments(data) == [("表.csv", b"1"), ("表 (2).csv", b"22"), ("_", b"333")]
    assert "- 表 (2).csv (2 bytes)" in text_of("a.eml", data)


def test_a_saved_page_gives_its_pictures(serve, docs):
    message = EmailMessage()
    message.set_content(page('<p>在庫<img src="cid:a" alt="図">'), "html", "shift_jis", "base64")
    message.add_related(png(), "image", "png", cid="<a>")
    client = serve(make(docs, {"a.mht": message.as_bytes()}))
    assert client.read("room://docs/a.mht")["text"] == "在庫[Picture ?image=1: 図]\n"
    assert client.tool("read_resource", uri="room://docs/a.mht?image=1").images


def test_a_saved_page_survives_a_line_break_in_its_title(text_of):
    data = b"Subject: two\nlines\nContent-Type: text/html\n\n<p>marker</p>"
    assert text_of("a.mhtml", data) == "marker\n"


def test_odp_keeps_a_title_that_holds_a_list(text_of):
    names = {"office": "office", "text": "text", "draw": "drawing", "presentation": "presentation"}
    spaces = " ".join(f'xmlns:{short}="{ODF}{name}:1.0"' for short, name in names.items())
    content = f"""<office:document-content {spaces}><office:body><office:presentation><draw:page>
        <draw:frame presentation:class="title"><draw:text-box><text:list><text:list-item>
        <text:p>marker</text:p></text:list-item></text:list></draw:text-box></draw:frame>
        </draw:page></office:presentation></office:body></office:document-content>"""
    parts = {"mimetype": "application/vnd.oasis.opendocument.presentation", "content.xml": content}
    assert "marker" in text_of("a.odp", documents.zipped(parts))


def test_rtf_reads_as_it_is_printed(text_of):
    source = rb"{\rtf1\ansi\ansicpg932 \'8d\'dd a_b* 10{\super 6}{\v x}{\deleted y} {\strike 30}}"
    assert text_of("a.rtf", source) == "在 a_b* 10^6 ~~30~~\n"


def test_odt_keeps_headings_and_merged_cells(text_of):
    cell = "<table:table-cell{}><text:p>{}</text:p></table:table-cell>".format
    wide = cell(' table:number-columns-spanned="2"', "c") + "<table:covered-table-cell/>"
    rows = (
        f"<table:table-row>{r}</table:table-row>" for r in (cell("", "a") + cell("", "b"), wide)
    )
    body = f'<text:h text:outline-level="2">題</text:h><table:table>{"".join(rows)}</table:table>'
    assert text_of("a.odt", odt(body)) == "## 題\n\n| a | b |\n| --- | --- |\n| c | ← |\n"


@pytest.mark.parametrize(
    ("name", "make_file"),
    [
        ("a.doc", lambda: rb"{\rtf1 marker}"),
        ("a.doc", lambda: page("marker")),
        ("a.doc", lambda: eml(page("marker"), subtype="html")),
        ("a.doc", lambda: documents.docx(["marker"])),
        ("a.docx", lambda: odt("<text:p>marker</text:p>")),
        ("a.xls", lambda: documents.xlsx([["marker"]])),
        ("a.pdf", lambda: b"HTTP/1.1 200 OK\r\n\r\n" + documents.pdf(["marker"])),
    ],
)
def test_content_counts_for_more_than_the_ending(text_of, name, make_file):
    assert text_of(name, make_file()).splitlines()[-1] == "marker"


def test_xlsb_and_html_named_xls_are_queried_as_sheets(serve, docs):
    rows = [["name", "count"], ["a", 1.5], ["b", 2]]
    table = "".join("<tr><td>{}</td><td>{}</td></tr>".format(*row) for row in rows)
    book = xlsb([("one", 0, rows), ("private", 2, [["unshown"]])])
    client = serve(make(docs, {"a.xlsb": book, "a.xls": f"<table>{table}</table>"}))
    for uri in ("room://docs/a.xlsb", "room://docs/a.xls"):
        assert (
            "3.5" in client.tool("query_resources", uri=uri, sql="SELECT sum(count) FROM data").text
        )
    assert "unshown" not in client.read("room://docs/a.xlsb")["text"]


def test_parquet_gives_its_columns_and_masked_rows(serve, docs):
    docs.mkdir(exist_ok=True)
    parquet(docs / "a.parquet", "SELECT 1 AS id, 'swordfish' AS password, NULL::DATE AS day")
    client = serve(docs)
    text = client.read("room://docs/a.parquet")["text"]
    assert "- password (VARCHAR)" in text and "| 1 | ********* | NULL |" in text
    with pytest.raises(Refused, match="--show-secrets"):
        client.read("room://docs/a.parquet?raw=1")


def test_long_parquet_says_that_rows_are_left_out(serve, docs):
    docs.mkdir(exist_ok=True)
    parquet(docs / "a.parquet", "SELECT range AS id FROM range(100_001)")
    client, uri = serve(docs), "room://docs/a.parquet"
    assert "query_resources reads them all" in client.tool("read_resource", uri=uri).text
    assert "later rows of Parquet" in client.tool("search_resources", query="absent").text
    assert "100000" in client.tool("query_resources", uri=uri, sql="SELECT max(id) FROM data").text


@pytest.mark.parametrize("query", ["banner", "absent"])
def test_a_search_says_when_a_page_s_source_is_refused(serve, docs, query):
    split = page(f'<p id="banner">sent {TOKEN[:2]}<b>{TOKEN[2:]}</b></p>')
    found = serve(make(docs, {"a.html": split})).tool("search_resources", query=query).text
    assert "a.html: its HTML source was not searched" in found


def test_a_paragraph_is_one_line_wherever_its_html_wraps():
    source = page("<p>the reorder\n  point</p><p>在庫が\n  減る</p><pre>一\n二\n  x</pre>")
    text = convert("html", source.encode()).markdown
    assert text == "the reorder point\n\n在庫が減る\n\n```\n一\n二\n  x\n```\n"
    kept = page('<div style="white-space: pre-wrap">one\ntwo</div>')
    assert convert("html", kept.encode()).markdown == "one\ntwo\n"


@pytest.mark.parametrize("shape", ["{} ₽", "฿{}", "{} kr", "kr. {}", "{} zł", "HK${}", "{} SEK"])
def test_amounts_in_any_currency_add_up(serve, docs, shape):
    rows = [["item", "price"], ["a", shape.format(1200)], ["b", shape.format(34)]]
    client = serve(make(docs, {"a.xlsx": documents.xlsx(rows)}))
    sql = "SELECT sum(price) FROM Sheet1"
    assert "1234" in client.tool("query_resources", uri="room://docs/a.xlsx", sql=sql).content


def test_an_ods_comment_names_its_cell_and_is_no_row(serve, docs):
    def row(name, note=""):
        value = f"<table-cell>{note}<p>7</p></table-cell>"
        return f"<table-row><table-cell><p>{name}</p></table-cell>{value}</table-row>"

    rows = row("item").replace("7", "n") + row("a", "<annotation><p>Check</p></annotation>")
    table = f'<table xmlns:t="t" t:name="S">{rows}</table>'
    book = f"<a><body><spreadsheet>{table}</spreadsheet></body></a>"
    client = serve(make(docs, {"a.ods": documents.zipped({"content.xml": book})}))
    assert "Comment on B2: Check" in client.read("room://docs/a.ods")["text"]
    found = client.tool("query_resources", uri="room://docs/a.ods", sql="SELECT * FROM S")
    assert not found.is_error and "Check" not in found.text


def test_an_xlsb_error_reads_as_excel_shows_it():
    parts = documents.unzipped(xlsb([("S", 0, [["ratio", 1.0]])]))
    number, error = (
        b"\5\x10" + struct.pack("<IId", 1, 0, 1),
        b"\3\x09" + struct.pack("<IIB", 1, 0, 7),
    )
    parts["xl/worksheets/0.bin"] = parts["xl/worksheets/0.bin"].replace(number, error)
    assert "ratio | #DIV/0!" in convert("xlsb", documents.zipped(parts)).markdown


def epub(body):
    package = (
        '<package xmlns="http://www.idpf.org/2007/opf" version="3.0"><metadata/><manifest>'
        '<item id="a" href="a.xhtml" media-type="application/xhtml+xml"/></manifest>'
        '<spine><itemref idref="a"/></spine></package>'
    )
    container = (
        '<container xmlns="urn:oasis:names:tc:opendocument:xmlns:container"><rootfiles>'
        '<rootfile full-path="a.opf" media-type="application/oebps-package+xml"/>'
        "</rootfiles></container>"
    )
    chapter = f'<html xmlns="http://www.w3.org/1999/xhtml"><body>{body}</body></html>'
    parts = {"mimetype": "application/epub+zip", "META-INF/container.xml": container}
    return documents.zipped({**parts, "a.opf": package, "a.xhtml": chapter})


def test_an_epub_is_read_searched_and_masked(serve, docs):
    client = serve(make(docs, {"a.epub": epub(f"<h1>在庫</h1><p>sent {TOKEN}</p>")}))
    text = client.read("room://docs/a.epub")["text"]
    assert text.startswith("# 在庫\n\nsent ") and TOKEN[8:] not in text
    assert "a.epub:1: # 在庫" in client.tool("search_resources", query="在庫").text


def test_a_document_in_which_no_text_is_found_says_so():
    assert convert("epub", epub("")).markdown.startswith("[No text was found.")


@pytest.mark.parametrize("kind", ["xlsb", "doc", "ppt", "odt", "odp", "epub", "msg", "parquet"])
def test_a_file_that_is_cut_short_is_refused_quietly(kind, capfd):
    ole = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(92)
    with pytest.raises(Unreadable, match="damaged"):
        convert(kind, ole if kind in ("doc", "ppt", "msg") else epub("")[:100])
    assert capfd.readouterr() == ("", "")
