"""What each kind of document reads as, and how a bad one is refused."""

import datetime
import io
import random
import re
from pathlib import Path

import documents
import openpyxl
import pptx
import pypdfium2
import pytest
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.styles import Font
from PIL import Image
from pptx.chart.data import XyChartData
from pptx.enum.chart import XL_CHART_TYPE
from pptx.util import Cm

from readroom.core import limits
from readroom.core.errors import Unreadable
from readroom.formats.documents import convert, render_page
from readroom.formats.documents.sheets import number_formats

DATA = Path(__file__).parents[1] / "support" / "data"
SECTIONED = ["pdf", "xlsx", "xls", "ods", "pptx", "ipynb"]


def lines(kind, data):
    return [line for line in convert(kind, data).markdown.split("\n") if line]


def sample(kind):
    if kind in ("xls", "ods"):
        return (DATA / f"spec.{kind}").read_bytes()
    return {
        "pdf": lambda: documents.pdf(["one\ntwo", "", "三"]),
        "docx": lambda: documents.docx(["# Title", "text"]),
        "xlsx": spec_workbook,
        "pptx": lambda: documents.pptx([("a", "b\nc"), ("d", "e")]),
        "ipynb": lambda: documents.notebook(["a\nb", "c"]),
    }[kind]()


def spec_workbook():
    """data/spec.xls and data/spec.ods are this, saved by LibreOffice."""
    book = openpyxl.Workbook()
    sheet = book.active
    sheet.title = "仕様"
    sheet["B2"] = "顧客テーブル定義書"
    sheet.merge_cells("B2:AF2")
    rows = [
        ("区分", "項目", "値", "General"),
        ("基本", "文字", "00123", "@"),
        (None, "番号", 123, "00000"),
        ("他", "a|b\nc", 1234567.0, "#,##0"),
        (None, "率", 0.125, "0.0%"),
        (None, "日付", datetime.date(2024, 4, 1), "yyyy/m/d"),
        (None, "和暦", 45383, '[$-411]ggge"年"m"月"d"日"'),
        (None, "時刻", datetime.time(9, 30), "hh:mm:ss"),
    ]
    for number, (*values, code) in enumerate(rows, 3):
        for column, value in zip(("B", "H", "T"), values, strict=True):
            sheet[f"{column}{number}"] = value
        sheet[f"T{number}"].number_format = code
    sheet.merge_cells("B4:G5")
    hidden = book.create_sheet("旧")
    hidden["A1"] = "廃止"
    hidden.sheet_state = "hidden"
    return documents.saved(book)


@pytest.mark.parametrize("kind", ["xlsx", "xls", "ods"])
def test_squared_paper_reads_compactly_with_values_as_meant(kind):
    assert lines(kind, sample(kind)) == [
        "<!-- sheet 仕様 -->",
        "顧客テーブル定義書",
        "| 区分 | 項目 | 値 |",
        "| --- | --- | --- |",
        "| 基本 | 文字 | 00123 |",
        "| 基本 | 番号 | 00123 |",
        "| 他 | a\\|b<br>c | 1234567 |",
        "|  | 率 | 12.5% |",
        "|  | 日付 | 2024-04-01 |",
        "|  | 和暦 | 2024-04-01 (令和6年4月1日) |",
        "|  | 時刻 | 09:30:00 |",
        "<!-- sheet 旧 (hidden) -->",
        "廃止",
    ]


def revised_workbook():
    """data/revised.xlsx, .xls and .ods are this, saved by LibreOffice."""
    book = openpyxl.Workbook()
    sheet = book.active
    plain, struck = InlineFont(), InlineFont(strike=True)
    raised = InlineFont(vertAlign="superscript")
    sheet.append(["旧仕様", 30, "現行"])
    sheet.append([CellRichText(TextBlock(struck, "30"), "60秒"), 45])
    sheet.append([CellRichText("𠮷30", TextBlock(plain, "60")), 50])
    sheet.append([CellRichText("10", TextBlock(raised, "6"), "件"), 55])
    for place in ("A1", "B1", "A3", "B2", "B3", "B4"):
        sheet[place].font = Font(strike=True)
    return documents.saved(book)


@pytest.mark.parametrize("kind", ["", "xlsx", "xls", "ods"])
def test_struck_and_raised_text_in_a_sheet_is_marked(kind):
    data = (DATA / f"revised.{kind}").read_bytes() if kind else revised_workbook()
    assert lines(kind or "xlsx", data)[1:] == [
        "| ~~旧仕様~~ | ~~30~~ | 現行 |",
        "| --- | --- | --- |",
        "| ~~30~~60秒 | ~~45~~ |  |",
        "| ~~𠮷30~~60 | ~~50~~ |  |",
        "| 10^6件 | ~~55~~ |  |",
    ]


def test_struck_and_raised_text_in_prose_is_marked():
    looks = {"": ("", ""), "~": ("<w:strike/>", 'strike="sngStrike"')}
    looks["^"] = '<w:vertAlign w:val="superscript"/>', 'baseline="30000"'
    looks["off"] = '<w:strike w:val="0"/>', 'strike="noStrike" baseline="0"'
    runs = [("3", "~"), ("0 ", "~"), ("60 10", "off"), ("-6", "^"), (" 2", ""), ("n+1", "^")]
    runs += [(" 1", ""), ("st", "^")]
    wanted = "~~30~~ 60 10^-6 2^(n+1) 1st"
    word = "".join(f"<w:r><w:rPr>{looks[k][0]}</w:rPr><w:t>{t}</w:t></w:r>" for t, k in runs)
    assert lines("docx", documents.docx(xml=f"<w:p>{word}</w:p>")) == [wanted]
    parts, slide = documents.unzipped(documents.pptx([("X", "")])), "ppt/slides/slide1.xml"
    drawn = "".join(f"<a:r><a:rPr {looks[k][1]}/><a:t>{t}</a:t></a:r>" for t, k in runs)
    parts[slide] = parts[slide].replace(b"<a:r><a:t>X</a:t></a:r>", drawn.encode())
    assert lines("pptx", documents.zipped(parts))[1:] == [f"# {wanted}"]


@pytest.mark.parametrize(("y", "wanted"), [(804, "up to 10^12"), (798, "up to 1012")])
def test_an_exponent_in_a_pdf_is_marked(y, wanted):
    page = [(50, 800, 10, "up to 10"), (90, y, 6, "12")]
    assert lines("pdf", documents.placed_pdf([page]))[1:] == [wanted]


@pytest.mark.parametrize(
    ("stroke", "wanted"),
    [("65 803 10", "in ~~30~~60 s"), ("65 799 10", "in 3060 s"), ("20 803 500", "in 3060 s")],
    ids=["struck", "underlined", "ruled"],
)
def test_struck_text_in_a_pdf_is_marked(stroke, wanted):
    data = documents.placed_pdf([[(50, 800, 10, "in 3060 s")]], drawing=f"{stroke} 0.5 re f")
    assert lines("pdf", data)[1:] == [wanted]


NUMBERS = [
    ('0"ms"', 30, "30ms"),
    ('"第"0"章"', 3, "第3章"),
    ('#,##0,"千円"', 12345678, "12345.678千円"),
    ('"±"0.0', 0.5, "±0.5"),
    ("0.00", 1.1, "1.10"),
    ("0.00", 3.14159, "3.14159"),
    ('"$"#,##0', 1234, "$1234"),
    ('0;"▲"0', -5, "-5"),
    ('"F01_"000', 7, "F01_007"),
    ('"有";;"無"', 0, "無 (0)"),
    ("[<=999]000;000\\-0000", 600001, "060-0001"),
    ('_ * #,##0_ ;_ * \\-#,##0_ ;_ * "-"_ ;_ @_ ', 0, "0"),
]


def formatted_workbook():
    """data/formatted.xls and data/formatted.ods are this, saved by LibreOffice."""
    book = openpyxl.Workbook()
    for code, number, _ in NUMBERS:
        book.active.append([number])
        book.active.cell(book.active.max_row, 1).number_format = code
    sheet = book.create_sheet("roles")
    for row in (["", "旧", "管理者", "一般"], ["閲覧", 1, "可"], ["削除", 2, "可"], ["廃止", 3]):
        sheet.append(row)
    sheet.merge_cells("C2:D2")
    sheet.column_dimensions["B"].hidden = sheet.row_dimensions[4].hidden = True
    return documents.saved(book)


@pytest.mark.parametrize("kind", ["xlsx", "xls", "ods"])
def test_a_sheet_keeps_units_scale_merges_and_what_is_hidden(kind):
    data = formatted_workbook() if kind == "xlsx" else (DATA / f"formatted.{kind}").read_bytes()
    assert lines(kind, data)[1:] == [
        *(shown for _, _, shown in NUMBERS),
        "<!-- sheet roles -->",
        *("|  | 旧 (hidden column) | 管理者 | 一般 |", "| --- | --- | --- | --- |"),
        *("| 閲覧 | 1 | 可 | ← |", "| 削除 | 2 | 可 |  |", "| 廃止 (hidden row) | 3 |  |  |"),
    ]


def test_no_number_format_fails_or_loses_a_digit():
    chance, pieces = random.Random(3), [*'0#?,;"\\_*-[]{}円 ', "00", "[<9]", "[Red]", "General"]
    for _ in range(3000):
        show = number_formats._mask_formatter(
            "".join(chance.choices(pieces, k=chance.randint(0, 7)))
        )
        for number in (0, -7, 4321, 0.25):
            digits = re.sub("[^1-9]", "", str(number))
            assert re.sub(r"e-\d\d|[^1-8]", "", show(number)) == digits


def test_an_indented_table_stays_one_and_a_distant_table_is_another():
    rows = [["要素", None, None, "型"], ["a", None, None, "x"], [None, "b", None, "y"]]
    rows += [[None, None, "c", "z"], [], [], ["p", "q", "r", "s"], [1, 2, 3, 4]]
    found = lines("xlsx", documents.xlsx(rows))[1:]
    assert found[3:6] == ["|  | b |  | y |", "|  |  | c | z |", "| p | q | r | s |"]
    assert [at for at, line in enumerate(found) if "---" in line] == [1, 6]


def test_a_check_box_in_a_sheet_shows_its_state():
    assert lines("xlsx", (DATA / "boxes.xlsx").read_bytes())[2:] == ["Shape: ☐ yes", "Shape: ☑ no"]


def test_word_shows_what_the_page_shows():
    def field(data):
        return f"<w:r><w:fldChar><w:ffData>{data}</w:ffData></w:fldChar></w:r>"

    def styled(setting, text):
        return f"<w:r><w:rPr>{setting}</w:rPr><w:t>{text}</w:t></w:r>"

    choices = '<w:result w:val="1"/><w:listEntry w:val="dev"/><w:listEntry w:val="prod"/>'
    symbol = '<w:r><w:sym w:font="Symbol" w:char="F0A3"/></w:r>'
    math = "<m:oMath>{}</m:oMath>".format
    shown = {
        "≤10μs": symbol + run(10) + styled('<w:rFonts w:ascii="Symbol"/>', "m") + run("s"),
        "☐☑": field("<w:checkBox/>") + field("<w:checkBox><w:checked/></w:checkBox>"),
        "prod": field(f"<w:ddList>{choices}</w:ddList>"),
        "5": styled("<w:vanish/>", 3) + run(5),
        "10_2": run(10) + styled('<w:vertAlign w:val="subscript"/>', 2),
        "2^32": math(f"<m:sSup><m:e>{run(2)}</m:e><m:sup>{run(32)}</m:sup></m:sSup>"),
        "1/(a+b)": math(f"<m:f><m:num>{run(1)}</m:num><m:den>{run('a+b')}</m:den></m:f>"),
        "引当": r"<w:r><w:instrText>EQ \* jc2 \o\ad(\s\up 9(ひきあて),引当)</w:instrText></w:r>",
    }
    body = "".join(f"<w:p>{xml}</w:p>" for xml in shown.values())
    number = '<w:tc><w:p><w:pPr><w:pStyle w:val="ListNumber"/></w:pPr></w:p></w:tc>'
    covered = number.replace("<w:tc>", "<w:tc><w:tcPr><w:vMerge/></w:tcPr>")
    rows = (f"<w:tr>{first}{cell('a')}</w:tr>" for first in (number, covered, number))
    assert lines("docx", documents.docx(xml=f"{body}<w:tbl>{''.join(rows)}</w:tbl>")) == [
        *(*shown, "| 1. | a |", "| --- | --- |", "| 1. | a |", "| 2. | a |")
    ]


def test_each_series_of_a_scatter_chart_keeps_its_own_x():
    deck, data = pptx.Presentation(), XyChartData()
    for name, x in (("A", 1), ("B", 100)):
        data.add_series(name).add_data_point(x, 7)
    shapes = deck.slides.add_slide(deck.slide_layouts[6]).shapes
    shapes.add_chart(XL_CHART_TYPE.XY_SCATTER, 0, 0, Cm(9), Cm(9), data)
    found = [line for line in lines("pptx", documents.saved(deck))[2:] if "---" not in line]
    assert found == ["|  | A |", "| 1 | 7 |", "|  | B |", "| 100 | 7 |"]


@pytest.mark.parametrize("degrees", [90, 180, 270])
@pytest.mark.parametrize("is_drawn_turned", [False, True])
def test_a_turned_pdf_page_reads_like_an_upright_one(degrees, is_drawn_turned):
    # PDFium drops sideways text that has no glyphs, so this needs one of its own fonts.
    texts = ["A token lasts for thirty minutes from the time when it", "was issued.", "Next 10."]
    shown = (f"BT /Helvetica 10 Tf 50 {800 - 14 * n} Td ({t}) Tj ET" for n, t in enumerate(texts))
    data = documents.placed_pdf([[]], drawing=" ".join(shown))
    document, file = pypdfium2.PdfDocument(data), io.BytesIO()
    page = document[0]
    for drawn in page.get_objects() if is_drawn_turned else ():
        drawn.transform(pypdfium2.PdfMatrix().rotate(degrees, ccw=True))
    page.gen_content()
    page.set_rotation(degrees)
    document.save(file)
    assert lines("pdf", file.getvalue())[1:] == [" ".join(texts[:2]), texts[2]]


def test_values_after_an_empty_row_stay_in_their_columns():
    rows = [["日付", "摘要", "入金", "出金"], ["4/1", "A", 100], [], ["5月"], []]
    rows += [["5/1", "C", None, 70], ["5/2", "D", None, 30], [], ["計", None, None, 100]]
    assert lines("xlsx", documents.xlsx(rows))[1:] == [
        *("| 日付 | 摘要 | 入金 | 出金 |", "| --- | --- | --- | --- |", "| 4/1 | A | 100 |  |"),
        "5月",
        *("| 5/1 | C |  | 70 |", "| 5/2 | D |  | 30 |"),
        "| 計 |  |  | 100 |",
    ]


def test_a_mark_in_a_nearly_empty_table_names_its_column():
    rows = [["task", *(f"day{n}" for n in range(100))]]
    rows += [[f"t{n}", *[None] * n, "■"] for n in range(100)]
    assert lines("xlsx", documents.xlsx(rows))[42] == "task: t40 | day40: ■"


def test_cells_read_in_every_spelling_that_writers_use():
    cells = (
        '<x:c t="n" r="A1"><x:f>1/2</x:f><x:v>0.5</x:v></x:c><x:c r="B1" s="0"/>'
        '<x:c r="C1" t="inlineStr"><x:is><x:r><x:t>東</x:t></x:r><x:r><x:t>京&amp;</x:t></x:r>'
        '<x:rPh><x:t>トウキョウ</x:t></x:rPh></x:is></x:c><x:c t="b"><x:v>1</x:v></x:c>'
        '<x:c t="e"><x:v>#N/A</x:v></x:c><x:c><x:f>A1*2</x:f><x:v></x:v></x:c>'
    )
    parts = documents.unzipped(documents.xlsx([]))
    parts["xl/worksheets/sheet1.xml"] = (
        f'<x:worksheet xmlns:x="urn:x"><x:sheetData><x:row>{cells}</x:row>'
        '<x:row r="1048576"><x:c r="XFD1048576"><x:v>7</x:v></x:c></x:row>'
        "</x:sheetData></x:worksheet>"
    )
    assert lines("xlsx", documents.zipped(parts))[1:] == ["0.5 | 東京& | TRUE | #N/A | =A1*2", "7"]


def test_every_cell_of_a_sparse_sheet_comes_once_and_in_order():
    chance = random.Random(1)
    rows = [[f"v{r}.{c}" if chance.random() < 0.2 else None for c in range(9)] for r in range(200)]
    words = convert("xlsx", documents.xlsx(rows)).markdown.split()
    assert [w for w in words if w[0] == "v"] == [cell for row in rows for cell in row if cell]


def test_a_wrapped_japanese_sentence_is_one_line_with_ordinary_kanji():
    page = "認証トークンの有効期限は発⾏から三⼗分とし、⻑\n期の利用は認めない。\n次の段落"
    assert lines("pdf", documents.pdf([page]))[1:] == [
        "認証トークンの有効期限は発行から三十分とし、長期の利用は認めない。",
        "次の段落",
    ]


def test_a_pdf_keeps_its_headings_and_rows():
    page = [(50, 800, 20, "概要")]
    page += [(50, 760, 10, "番号"), (110, 760, 10, "顧客を一意に識別するための番号")]
    page += [(50, 746, 10, "氏名"), (110, 746, 10, "請求書の宛名に印字する名前")]
    page += [(50, 730, 10, "生年月"), (50, 718, 10, "日"), (110, 724, 10, "西暦")]
    assert lines("pdf", documents.placed_pdf([page]))[1:] == [
        "# 概要",
        "| 番号 | 顧客を一意に識別するための番号 |",
        "| --- | --- |",
        "| 氏名 | 請求書の宛名に印字する名前 |",
        "| 生年月日 | 西暦 |",
    ]


def test_a_scan_points_to_its_picture():
    assert "?page=1" in convert("pdf", documents.scanned_pdf()).markdown
    vast = documents.scanned_pdf().replace(b"256.0", b"9999.")
    assert Image.open(io.BytesIO(render_page(vast, 1))).size == (2000, 2000)
    for number in (0, 2):
        with pytest.raises(Unreadable, match=f"no page {number}"):
            render_page(vast, number)


def run(text):
    return f"<w:r><w:t>{text}</w:t></w:r>"


def cell(text, settings="", more=""):
    return f"<w:tc><w:tcPr>{settings}</w:tcPr><w:p>{run(text)}</w:p>{more}</w:tc>"


def test_word_text_reads_once_with_changes_accepted():
    box = f"<w:txbxContent><w:p>{run('box')}</w:p></w:txbxContent>"
    body = (
        f"<w:p><w:ins>{run('new')}</w:ins><w:del><w:r><w:delText>old</w:delText></w:r></w:del>"
        f"<w:r><w:ruby><w:rt>{run('かんじ')}</w:rt><w:rubyBase>{run('漢字')}</w:rubyBase></w:ruby>"
        f'<w:footnoteReference w:id="2"/><mc:AlternateContent><mc:Choice>{box}</mc:Choice>'
        f"<mc:Fallback>{box}</mc:Fallback></mc:AlternateContent></w:r></w:p>"
    )
    for style in ("ListNumber", "ListNumber", "ListBullet"):
        body += f'<w:p><w:pPr><w:pStyle w:val="{style}"/></w:pPr>{run("item")}</w:p>'
    parts = documents.unzipped(documents.docx(["# 概要"], body))
    parts["word/notes.xml"] = (
        f'<w:footnotes xmlns:w="urn:w"><w:footnote w:id="2"><w:p>{run("note")}</w:p></w:footnote>'
        "</w:footnotes>"
    )
    links = "word/_rels/document.xml.rels"
    link = b'<Relationship Id="n" Type="x/footnotes" Target="notes.xml"/></Rel'
    parts[links] = parts[links].replace(b"</Rel", link)
    assert lines("docx", documents.zipped(parts)) == [
        *("# 概要", "new漢字[^2]", "box", "1. item", "2. item", "- item", "[^2]: note")
    ]


def test_merged_and_nested_word_tables_keep_their_columns():
    nested = f"<w:tbl><w:tr>{cell('x')}{cell('')}{cell('y/')}</w:tr></w:tbl>"
    rows = [
        cell("wide", '<w:gridSpan w:val="2"/>'),
        cell("tall", '<w:vMerge w:val="restart"/>') + cell("a|b"),
        cell("", "<w:vMerge/>") + cell("c", more=nested),
    ]
    table = "<w:tbl>" + "".join(f"<w:tr>{row}</w:tr>" for row in rows) + "</w:tbl>"
    assert lines("docx", documents.docx(xml=table)) == [
        *("| wide | ← |", "| --- | --- |", "| tall | a\\|b |", "| tall | c<br>x /  / y/ |")
    ]


def test_a_slide_reads_from_top_to_bottom_then_its_notes():
    deck = pptx.Presentation(io.BytesIO(documents.pptx([("Plan", "point")])))
    slide = deck.slides[0]
    group = slide.shapes.add_group_shape()
    group.shapes.add_textbox(Cm(9), Cm(16), Cm(2), Cm(1)).text = "right"
    group.shapes.add_textbox(Cm(1), Cm(16.1), Cm(2), Cm(1)).text = "left"
    slide.shapes.add_textbox(0, 0, Cm(2), Cm(1)).text = "top"
    slide.notes_slide.notes_text_frame.text = "slowly"
    assert lines("pptx", documents.saved(deck))[1:] == [
        *("# Plan", "top", "- point", "left", "right", "Speaker notes: slowly")
    ]


def test_a_notebook_loses_its_base64_and_colours():
    outputs = [{"data": {"image/png": "QUJD"}}, {"text": ["1%\r\x1b[31mdone\x1b[0m\n"]}]
    cells = [
        {"cell_type": "markdown", "source": "![](data:image/png;base64,QUJD)"},
        {"cell_type": "code", "source": ["s = '```'"], "outputs": outputs},
    ]
    assert lines("ipynb", documents.notebook(cells)) == [
        *("<!-- cell 1 -->", "![](data:image/png)", "[Picture ?image=1]", "<!-- cell 2 -->"),
        *("````python", "s = '```'", "````", "[Picture ?image=2]"),
        *("```output", "done", "```"),
    ]


@pytest.mark.parametrize("kind", SECTIONED)
def test_each_section_names_the_line_of_its_marker(kind):
    markdown, sections, *_ = convert(kind, sample(kind))
    assert len(sections) > 1
    for number, label in sections:
        assert markdown.split("\n")[number - 1].startswith(f"<!-- {label} ")


@pytest.mark.parametrize("kind", [*SECTIONED, "docx"])
def test_a_damaged_document_is_refused_quietly(kind, capfd):
    for data in (b"", b"[1]", sample(kind)[:100]):
        with pytest.raises(Unreadable, match="damaged"):
            convert(kind, data)
    assert capfd.readouterr() == ("", "")


def test_a_protected_document_says_so():
    wrapped = b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le")
    lock = f"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{'1' * 64}>/U<{'2' * 64}>>>/ID[<00><00>]"
    for kind, data in {
        **dict.fromkeys(("docx", "xlsx", "xls", "pptx"), wrapped),
        "pdf": documents.placed_pdf([[]], lock),
        "ods": documents.zipped({"META-INF/manifest.xml": "<encryption-data/>"}),
    }.items():
        with pytest.raises(Unreadable, match="password"):
            convert(kind, data)


@pytest.mark.parametrize(
    ("limit", "kind", "named"),
    [
        ("UNPACKED_BYTES", "docx", "unpacked"),
        ("PAGES", "pdf", "pages"),
        ("PAGES", "pptx", "slides"),
        ("OUTPUT_CHARACTERS", "ipynb", "characters"),
        *(("CELLS", kind, "cells") for kind in ("xlsx", "xls", "ods")),
    ],
)
def test_a_document_over_a_limit_names_it(limit, kind, named, monkeypatch):
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(Unreadable, match=f"limit of 1 .*{named}"):
        convert(kind, sample(kind))
