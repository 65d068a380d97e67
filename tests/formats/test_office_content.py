"""What Office files hold besides running text: pictures, links, arrows, charts and equations."""

import base64
import io
import sys

import openpyxl
import pytest
from openpyxl.chart import BarChart, Reference
from openpyxl.drawing.image import Image as SheetImage
from PIL import Image
from pptx import Presentation
from pptx.util import Cm

from readroom.formats.documents import convert, embedded
from readroom.formats.documents.sheets import number_formats, ods
from tests.support import documents
from tests.support.harness import READROOM, make, run

SECRET = "ghp_" + "a1B2c3D4e5F6" * 3


def png(colour):
    Image.new("RGB", (8, 8), colour).save(out := io.BytesIO(), "PNG")
    return out.getvalue()


RED, BLUE = png("red"), png("blue")


def lines(kind, data):
    return list(filter(None, convert(kind, data).markdown.split("\n")))


def blank_slide():
    deck = Presentation()
    return deck, deck.slides.add_slide(deck.slide_layouts[6]).shapes


def with_pictures(kind):
    files = [io.BytesIO(RED), io.BytesIO(BLUE)]
    if kind == "ipynb":
        outputs = [{"data": {"image/png": base64.b64encode(p).decode()}} for p in (RED, BLUE)]
        return documents.notebook([{"cell_type": "code", "source": "x", "outputs": outputs}])
    if kind == "docx":
        from docx import Document

        document = Document()
        for file in files:
            document.add_picture(file)
    elif kind == "pptx":
        document, shapes = blank_slide()
        for at, file in enumerate(files):
            shapes.add_picture(file, 0, Cm(5 * at))
    else:
        document = openpyxl.Workbook()
        for at, file in enumerate(files, 1):
            document.active.add_image(SheetImage(file), f"A{at}")
    return documents.saved(document)


def word_with(xml, target, mode="Internal", **parts):
    """A Word file whose relationship `x` leads to `target`."""
    files = documents.unzipped(documents.docx(xml=f"<w:p><w:r>{xml}</w:r></w:p>"))
    link = f'<Relationship Id="x" Type="t/image" Target="{target}" TargetMode="{mode}"/></Rel'
    name = "word/_rels/document.xml.rels"
    files[name] = files[name].replace(b"</Rel", link.encode())
    return documents.zipped(files | {f"word/{target}": data for data in parts.values()})


@pytest.mark.parametrize("kind", ["docx", "pptx", "xlsx", "ipynb"])
def test_a_marker_leads_to_its_picture(serve, docs, kind):
    client, uri = serve(make(docs, {f"a.{kind}": with_pictures(kind)})), f"room://docs/a.{kind}"
    text = client.tool("read_resource", uri=uri).text
    assert f'"{uri}?image=1"' in text
    assert "[Picture ?image=2" in text
    (image,) = client.tool("read_resource", uri=uri + "?image=2").images
    assert base64.b64decode(image["data"]) == BLUE
    assert base64.b64decode(client.read(uri + "?image=1")["blob"]) == RED
    assert "it has 2 pictures" in client.tool("read_resource", uri=uri + "?image=3").text


def test_the_terminal_saves_a_picture(docs):
    make(docs, {"a.docx": with_pictures("docx")})
    run("read", "room://docs/a.docx?image=2", docs, "-o", docs.parent / "copy")
    assert (docs.parent / "copy").read_bytes() == BLUE


@pytest.mark.parametrize("is_bridged", [False, True])
def test_a_generated_document_gives_its_pictures(connect, docs, is_bridged):
    make(docs, {"a.docx": with_pictures("docx")})
    start = (
        "from mcp.server import MCPServer as S" if is_bridged else "from readroom import Room as S"
    )
    script = f"""{start}
server = S("specs")
@server.resource("spec://latest")
def latest() -> bytes:
    return open({str(docs / "a.docx")!r}, "rb").read()
server.run()"""
    client = connect(*[*READROOM, "bridge", "--"] * is_bridged, sys.executable, "-c", script)
    assert '"spec://latest?image=1"' in client.tool("read_resource", uri="spec://latest").text
    (image,) = client.tool("read_resource", uri="spec://latest?image=2").images
    assert base64.b64decode(image["data"]) == BLUE
    assert base64.b64decode(client.read("spec://latest?image=1")["blob"]) == RED


def test_an_embedded_workbook_is_masked_text_that_pages(serve, docs):
    book = documents.xlsx([["token", SECRET], *([n, "some words"] for n in range(5000))])
    outer = word_with('<o:OLEObject r:id="x" ProgID="Excel"/>', "b.xlsx", data=book)
    client, uri = serve(make(docs, {"a.docx": outer})), "room://docs/a.docx?image=1"
    assert lines("docx", outer) == ["[Embedded object ?image=1: Excel]"]
    text = client.joined("read_resource", uri=uri)
    assert text == client.read(uri)["text"]
    assert "| 4999 |" in text
    assert SECRET not in text


def test_a_metafile_is_refused_with_the_next_step(serve, docs):
    data = word_with('<v:imagedata r:id="x"/>', "a.emf", data=b"\1\0\0\0" * 30)
    client = serve(make(docs, {"a.docx": data}))
    assert "EMF or WMF" in client.tool("read_resource", uri="room://docs/a.docx?image=1").text


def test_a_linked_picture_has_no_number():
    data = word_with('<v:imagedata r:id="x"/>', "file:///logo.png", "External")
    assert lines("docx", data) == ["[Linked file, not fetched: file:///logo.png]"]


@pytest.mark.parametrize(
    ("code", "displayed", "value", "expected"),
    [
        ('"$"#,##0', "$1,200", 1200, "$1200"),
        ('"$"#,##0_);("$"#,##0)', "($1,200)", -1200, "-$1200"),
        ("[$¥-411]#,##0", "¥1,200", 1200, "¥1200"),
        ('"\\"#,##0', "¥1,200", 1200, "¥1200"),
        ("#,##0.0\\ [$€-407]", "1.200,5 €", 1200.5, "1200.5 €"),
    ],
)
def test_an_amount_keeps_its_currency(code, displayed, value, expected):
    assert number_formats.formatter(code, False)(value) == expected
    assert ods._number(value, displayed) == expected


def test_sql_sums_amounts_and_reads_no_chart_or_link_as_a_row(serve, docs):
    book = openpyxl.Workbook()
    sheet = book.active
    for row in (["item", "price"], ["a", 1200], ["b", -200], ["c", 50]):
        sheet.append(row)
        sheet.cell(sheet.max_row, 2).number_format = "[$€-2]#,##0"
    sheet["A2"].hyperlink = "https://example.com/a"
    chart = BarChart()
    chart.title = "Prices"
    chart.add_data(Reference(sheet, 2, 1, 2, 4), titles_from_data=True)
    sheet.add_chart(chart)
    data = documents.saved(book)
    assert {"Shape: Chart: Prices", "<!-- link: [a](https://example.com/a) -->"} < {
        *lines("xlsx", data)
    }
    sql = "SELECT count(*) || '/' || sum(price) FROM data"
    assert (
        "3/1050"
        in serve(make(docs, {"a.xlsx": data}))
        .tool("query_resources", uri="room://docs/a.xlsx", sql=sql)
        .text
    )


def test_arrows_name_the_shapes_that_they_join():
    deck, shapes = blank_slide()
    a, b, c = (shapes.add_shape(1, Cm(6 * at), 0, Cm(3), Cm(2)) for at in range(3))
    a.text, b.text, c.text = "A", "B", "C"
    glued, loose = (shapes.add_connector(1, Cm(12), Cm(1), Cm(9), Cm(1)) for _ in range(2))
    glued.begin_connect(a, 3)
    glued.end_connect(b, 1)
    for arrow in (glued, loose):
        line = arrow.line._get_or_add_ln()
        line.append(line.makeelement(line.tag.removesuffix("ln") + "tailEnd", type="arrow"))
    assert lines("pptx", documents.saved(deck))[-2:] == ["A → B", "C → B (by position)"]


def test_a_hyperlink_field_is_a_link():
    mark = '<w:r><w:fldChar w:fldCharType="{}"/></w:r>'.format
    pieces = (' HYPERLINK "https://exam', r'ple.com/" \l "top"')
    code = "".join(f"<w:r><w:instrText>{piece}</w:instrText></w:r>" for piece in pieces)
    xml = f"<w:p>{mark('begin')}{code}{mark('separate')}<w:r><w:t>a</w:t></w:r>{mark('end')}</w:p>"
    assert lines("docx", documents.docx(xml=xml)) == ["[a](https://example.com/#top)"]


def test_an_equation_keeps_its_structure():
    def m(name, *parts):
        inner = "".join(p if p[0] == "<" else f"<m:r><m:t>{p}</m:t></m:r>" for p in parts)
        return f"<m:{name}>{inner}</m:{name}>"

    sigma = m("naryPr", '<m:chr m:val="∑"/>')
    shown = {
        "∑_(i=1)^n x": m("nary", sigma, m("sub", "i=1"), m("sup", "n"), m("e", "x")),
        "∫_0^1 x": m("nary", m("sub", "0"), m("sup", "1"), m("e", "x")),
        "2 1/2": m("r", "2") + m("f", m("num", "1"), m("den", "2")),
        "x^(1/3)": m("rad", m("deg", "3"), m("e", "x")),
        "(1, 2; 1, 2)": m("d", m("e", m("m", *[m("mr", m("e", "1"), m("e", "2"))] * 2))),
    }
    body = "".join(f"<w:p>{m('oMath', xml)}</w:p>" for xml in shown.values())
    assert lines("docx", documents.docx(xml=body)) == list(shown)


def test_an_arrow_between_floating_word_shapes_is_found_by_position():
    def shape(x, line="", text=""):
        return (
            '<w:r><w:drawing><anchor xmlns="urn:any">'
            f"<positionH><posOffset>{Cm(x)}</posOffset></positionH><wsp><spPr>"
            f'<xfrm><ext cx="{Cm(3)}" cy="0"/></xfrm>{line}</spPr>'
            f"<w:txbxContent><w:p><w:r><w:t>{text}</w:t></w:r></w:p></w:txbxContent>"
            "</wsp></anchor></w:drawing></w:r>"
        )

    xml = shape(0, text="A") + shape(3, '<ln><tailEnd type="arrow"/></ln>') + shape(6, text="B")
    assert lines("docx", documents.docx(xml=f"<w:p>{xml}</w:p>"))[-1] == "A → B (by position)"


def test_an_ods_sheet_keeps_its_pictures_and_arrows():
    content = """<document-content xmlns="urn:any" xmlns:d="urn:draw"><automatic-styles>
    <style d:name="s"><graphic-properties d:marker-end="Arrow"/></style></automatic-styles>
    <body><spreadsheet><table d:name="flow"><shapes>
    <frame><image d:href="Pictures/1.png"/><desc>A screen</desc></frame>
    <rect d:id="a"><p>A</p></rect><rect d:id="b"><p>B</p></rect>
    <connector d:style-name="s" d:start-shape="a" d:end-shape="b"/>
    </shapes></table></spreadsheet></body></document-content>"""
    data = documents.zipped({"content.xml": content, "Pictures/1.png": RED})
    assert lines("ods", data)[1:] == ["Shape: [Picture ?image=1: A screen]", "Shape: A → B"]
    assert embedded.extract("ods", data, 1) == ("image/png", RED)
