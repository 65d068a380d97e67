"""A sheet that Excel's own menus do not show is left out, with a note."""

from pathlib import Path

import documents
import openpyxl
import pytest
from harness import Refused, make


def xlsx():
    book = openpyxl.Workbook()
    book.active["A1"] = "顧客"
    sheet = book.create_sheet("旧")
    sheet["A1"], sheet.sheet_state = "廃止", "veryHidden"
    return documents.saved(book)


def xls():
    data = (Path(documents.__file__).parent / "data/spec.xls").read_bytes()
    rest = b"\0\1\1" + "旧".encode("utf-16-le")  # Of the record that starts with its visibility.
    return data.replace(b"\1" + rest, b"\2" + rest)


@pytest.mark.parametrize("workbook", [xlsx, xls])
def test_a_very_hidden_sheet_is_noted_without_its_content(serve, docs, workbook):
    name = f"a.{workbook.__name__}"
    client = serve(make(docs, {name: workbook()}))
    with pytest.raises(Refused, match="very hidden sheet"):
        client.read(f"room://docs/{name}?raw=1")
    text = client.read("room://docs/" + name)["text"]
    assert "顧客" in text
    assert "a very hidden sheet is left out" in text
    assert not {"旧", "廃"} & set(text)
