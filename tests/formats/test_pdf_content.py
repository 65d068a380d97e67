"""What a PDF holds beside its running text: headings, fields, comments, links and pictures."""

import re
import unicodedata

import documents
import pytest
from harness import Refused, make

from readroom.formats.documents import convert
from readroom.formats.documents.pdf import characters

PROSE = "The warehouse orders each part again once its stock falls under the reorder point."


def pdf(content, page="", catalog="", objects=()):
    """One page, which is object 3. `objects` are numbered from 10."""
    fonts = (
        "/R<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>"
        "/B<</Type/Font/Subtype/Type1/BaseFont/Helvetica-Bold>>"
        "/I<</Type/Font/Subtype/Type1/BaseFont/Times-Italic>>"
    )
    parts = {
        1: f"<</Type/Catalog/Pages 2 0 R{catalog}>>",
        2: "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        3: "<</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]/Contents 4 0 R"
        f"/Resources<</Font<<{fonts}>>>>{page}>>",
        4: f"<</Length {len(content)}>>\nstream\n{content}\nendstream",
        **dict(enumerate(objects, 10)),
    }
    body = "".join(f"{number} 0 obj\n{part}\nendobj\n" for number, part in parts.items())
    return f"%PDF-1.7\n{body}trailer<</Root 1 0 R>>\n%%EOF\n".encode()


def line(y, text, font="R", size=10, x=50):
    return f"BT /{font} {size} Tf {x} {y} Td ({text}) Tj ET\n"


def picture(width, height):
    return f"q {width} 0 0 {height} 50 400 cm BI /W 1 /H 1 /BPC 8 /CS /G /F /AHx ID 80> EI Q\n"


def text_of(data):
    return convert("pdf", data).markdown


def headings_of(data):
    return re.findall(r"(?m)^#+ .*", text_of(data))


def annotated(annotation, content=None):
    content = content or line(700, "Answer:") + line(600, "The end")
    return text_of(pdf(content, f"/Annots[<<{annotation}>>]"))


def test_bold_and_numbered_headings_are_found_but_not_captions_or_page_numbers():
    parts = [("Stock rules", 18), ("1.1 Reordering", 10), ("Table 2: Parts", 10), ("Returns", 10)]
    content = "".join(
        line(750 - 90 * n, title, "B", size) + line(720 - 90 * n, PROSE)
        for n, (title, size) in enumerate(parts)
    )
    found = headings_of(pdf(content + line(30, "7", "B", 20)))
    assert found == ["# Stock rules", "## 1.1 Reordering", "## Returns"]


def test_an_italic_title_and_a_wrapped_one_are_each_one_heading():
    content = line(750, "Rules for ordering", "B", 24) + line(722, "and returning parts", "B", 24)
    content += line(680, "Elastic Stop Nut", "I") + line(660, PROSE) + line(620, PROSE)
    found = headings_of(pdf(content))
    assert found == ["# Rules for ordering and returning parts", "## Elastic Stop Nut"]


def test_a_tag_makes_a_heading_of_plain_type():
    content = f"/H3<</MCID 0>>BDC {line(750, 'Returns')} EMC {line(738, PROSE)}"
    tree = "<</Type/StructTreeRoot/K[11 0 R]/ParentTree<</Nums[0[11 0 R]]>>>>"
    element = "<</Type/StructElem/S/H3/P 10 0 R/Pg 3 0 R/K 0>>"
    catalog = "/MarkInfo<</Marked true>>/StructTreeRoot 10 0 R"
    assert headings_of(pdf(content, "/StructParents 0", catalog, [tree, element])) == [
        "### Returns"
    ]


def test_a_bookmark_makes_a_heading_of_plain_type():
    outline = ["<</First 11 0 R>>", "<</Title(Returns)/Dest[3 0 R/Fit]>>"]
    data = pdf(line(750, "Returns") + line(720, PROSE), "", "/Outlines 10 0 R", outline)
    assert headings_of(data) == ["# Returns"]


@pytest.mark.parametrize(
    ("field", "shown"),
    [
        ("/FT/Tx/V(Alice)", "Alice"),
        ("/FT/Tx/V<FEFF5C717530>", "山田"),
        ("/FT/Tx/Ff 8192/V(swordfish)", "[hidden password]"),
        ("/FT/Tx/F 2/V(hidden)", ""),
        ("/FT/Btn/V/Yes/AS/Yes/AP<</N<</Yes 4 0 R>>>>", "☑"),
        ("/FT/Btn/V/Off/AS/Off/AP<</N<</Yes 4 0 R>>>>", "☐"),
        ("/FT/Btn/Ff 32768/V/B/AS/B/AP<</N<</B 4 0 R>>>>", "☑"),
        ("/FT/Ch/Ff 131072/V(13)/Opt[[(27)(Osaka)][(13)(Tokyo)]]", "Tokyo"),
        ("/FT/Ch/Ff 2097152/V[(a)(c)]/I[0 2]/Opt[(a)(b)(c)]", "a, c"),
    ],
)
def test_a_field_is_shown_beside_its_label(field, shown):
    text = annotated(f"/Subtype/Widget/T(n)/Rect[90 695 200 712]{field}")
    assert re.search(r"Answer:(.*)", text)[1].strip() == shown


@pytest.mark.parametrize(
    ("annotation", "shown"),
    [
        ("/Subtype/FreeText/Contents(Approved)", "[Comment: Approved]"),
        ("/Subtype/Text/T(Sato)/Contents(Two\\nlines)", "[Comment by Sato: Two lines]"),
        ("/Subtype/Highlight/T(Sato)", '[Highlight by Sato on "Answer:"]'),
        (
            "/Subtype/Link/A<</S/URI/URI(https://example.com/a)>>",
            "[Answer:](https://example.com/a)",
        ),
        ("/Subtype/FileAttachment/FS<</F(a.xlsx)>>", "[An attachment is not shown: a.xlsx]"),
    ],
)
def test_an_annotation_follows_the_text_that_it_is_on(annotation, shown):
    assert f"Answer:\n\n{shown}\n\nThe end" in annotated(f"/Rect[48 695 90 712]{annotation}")


def test_a_field_on_a_sideways_page_stays_beside_its_label():
    content = f"0 1 -1 0 595 0 cm {line(300, 'Your answer:')}{line(200, 'The end')}"
    field = "/Subtype/Widget/T(n)/FT/Tx/V(Alice)/Rect[283 112 300 200]"
    assert re.search("Your answer: +Alice", annotated(field, content))


def test_an_xfa_form_and_an_attachment_are_marked():
    catalog = "/NeedsRendering true/AcroForm<</XFA[]>>"
    catalog += "/Names<</EmbeddedFiles<</Names[(a.csv)<</F(a.csv)>>]>>>>"
    text = text_of(pdf(line(700, "Please wait"), "", catalog))
    assert "XFA form" in text and "[An attachment is not shown: a.csv]" in text


def test_a_picture_is_marked_in_place_unless_it_is_small():
    content = line(700, "Above") + line(300, "Below")
    marked = text_of(pdf(content + picture(200, 150)))
    assert "Above\n\n[Picture: ?page=1 shows it.]\n\nBelow" in marked
    assert "?page" not in text_of(pdf(content + picture(30, 30)))


def test_a_scan_with_a_stamp_in_its_margin_is_still_a_scan():
    content = picture(595, 842).replace("50 400", "0 0") + line(20, "Received 1 May")
    assert "`ocr` extra" in convert("pdf", pdf(content)).omitted


def test_every_radical_and_compatibility_ideograph_becomes_a_kanji():
    assert "西日本の戸籍 黒 辶 神" in text_of(documents.pdf(["⻄⽇本の⼾籍 ⿊ ⻌ \ufa19"]))
    radicals = {chr(code) for code in (*range(0x2E81, 0x2EF4), *range(0x2F00, 0x2FD6))} - {"\u2e9a"}
    assert all("UNIFIED" in unicodedata.name(characters.mend(one)) for one in radicals)


def test_glyphs_with_no_unicode_are_marked_and_not_given_as_other_letters():
    data = documents.pdf(["7KH ZDUHKRXVH"]).replace(b"/ToUnicode", b"/NoUnicode")
    converted = convert("pdf", data)
    assert "ZDUH" not in converted.markdown and "\ufffd" in converted.markdown
    assert "?page=1" in converted.markdown and converted.omitted


def test_hebrew_reads_from_the_right_and_its_numbers_from_the_left():
    assert "מחיר 120 שקל" in text_of(documents.pdf(["לקש 120 ריחמ"]))


@pytest.mark.parametrize("flags", ["", "/F 2"], ids=["shown", "hidden"])
def test_only_a_filled_password_field_keeps_a_pdf_s_bytes_back(serve, docs, flags):
    def form(value):
        field = f"/Subtype/Widget/T(a)/Rect[100 695 200 710]/FT/Tx/Ff 8192/V({value}){flags}"
        return pdf(line(700, "Answer"), "/Annots[10 0 R]", objects=[f"<<{field}>>"])

    client = serve(make(docs, {"a.pdf": form("swordfish"), "b.pdf": form("")}))
    for selector in ("raw=1", "page=1"):
        with pytest.raises(Refused, match="password field"):
            client.read(f"room://docs/a.pdf?{selector}")
        assert client.read(f"room://docs/b.pdf?{selector}")["blob"]


def test_characters_that_are_each_printed_twice_read_once():
    doubled = "".join(f"({letter})500({letter})56" for letter in "bend")
    content = f"BT /R 10 Tf 50 700 Td [{doubled}] TJ ET\n" + line(600, "bookkeeper 1100")
    assert convert("pdf", pdf(content)).markdown.split()[-3:] == ["bend", "bookkeeper", "1100"]
