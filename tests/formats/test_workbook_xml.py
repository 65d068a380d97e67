"""A workbook reads the same however its XML is written."""

import re

import documents
import pytest

from readroom.formats.documents import convert

SHEET = "xl/worksheets/sheet1.xml"
BOOK = documents.xlsx([["one", "two"], [1, 2]])
REWRITES = {
    "spaced end tags": lambda xml: re.sub(r"(</\w+)>", r"\1 >", xml),
    "a cell in a comment": lambda xml: xml.replace("</row>", "<!-- <c><v>9</v></c> --></row>"),
    "cdata": lambda xml: re.sub(r"<v>(\d)", r"<v><![CDATA[\1]]>", xml),
    "prefixes": lambda xml: re.sub(r"<(/?)(?=\w)", r"<\1x:", xml).replace("xmlns=", "xmlns:x="),
    "utf-16": lambda xml: re.sub(r"<\?xml.*?>\s*", "", xml).encode("utf-16"),
}


@pytest.mark.parametrize("rewrite", REWRITES)
def test_equal_xml_gives_equal_text(rewrite):
    parts = documents.unzipped(BOOK)
    parts[SHEET] = REWRITES[rewrite](parts[SHEET].decode())
    assert convert("xlsx", documents.zipped(parts)).markdown.endswith(
        "| one | two |\n| --- | --- |\n| 1 | 2 |\n"
    )


def test_an_entity_is_not_expanded():
    parts = documents.unzipped(BOOK)
    xml = re.sub(r"<\?xml.*?>", "", parts[SHEET].decode()).replace("<v>2<", "<v>&e;<")
    parts[SHEET] = '<!DOCTYPE worksheet [<!ENTITY e "777">]>' + xml
    assert "777" not in convert("xlsx", documents.zipped(parts)).markdown
