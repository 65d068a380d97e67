"""Convert HTML tables saved with an .xls or .xlsx name, as business systems export them."""

from readroom.formats.documents import html, markdown


def write(data: bytes, out: markdown.Writer) -> None:
    out.section("sheet 1")
    out.add(html.to_markdown(html.decode(data), out))
