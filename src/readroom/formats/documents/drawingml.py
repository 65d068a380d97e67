"""Extract the text of shapes, charts and diagrams, which all Office formats store alike."""

import contextlib

from readroom.formats.documents import markdown, symbol_fonts, text_style
from readroom.formats.documents.ooxml import Element, Package, attribute, find, tag
from readroom.formats.documents.sheets import number_formats


def paragraph(element: Element) -> str:
    pieces = element.iter("{*}t", "{*}br")
    return text_style.join_runs((_text(piece), _style(piece)) for piece in pieces).strip()


def _text(piece: Element) -> str:
    text = "\n" if tag(piece) == "br" else piece.text or ""
    # The symbol font draws only private-use characters.
    kind = "sym" if "\uf000" < max(text, default="") < "\uf100" else "latin"
    font = find(piece.getparent(), f"rPr/{kind}")
    return text if font is None else symbol_fonts.to_unicode(text, font.get("typeface", ""))


def _style(piece: Element) -> text_style.TextStyle:
    if (settings := find(piece.getparent(), "rPr")) is None:
        return text_style.PLAIN
    vertical_align = text_style.vertical_align_of(settings.get("baseline", "0"))
    return text_style.TextStyle(settings.get("strike", "noStrike") != "noStrike", vertical_align)


def text(body: Element) -> str:
    return "\n".join(filter(None, map(paragraph, body.iter("{*}p"))))


def embedded(package: Package, links: dict[str, tuple[str, str]], element: Element) -> list[str]:
    """Return Markdown blocks for a chart's data or a SmartArt diagram's labels."""
    part = links.get(attribute(element, "dm") or attribute(element, "id"), ("", ""))[1]
    if part not in package:
        return []
    root = package.xml(part)
    if tag(element) != "chart":
        return [markdown.item(0, "-", line) for line in text(root).splitlines()]
    title = find(root, "chart/title")
    blocks = [f"Chart: {markdown.one_line(text(title))}" if title is not None else "Chart:"]
    # Series share a table only if they share their labels, which those of a scatter chart may not.
    tables: dict[tuple[tuple[int, str], ...], list[tuple[str, dict[int, str]]]] = {}
    labels: dict[int, str] = {}
    for series in root.iter("{*}ser"):
        labels = _points(series, "cat") or _points(series, "xVal") or labels
        name = series.findtext("{*}tx//{*}v") or ""
        values = _points(series, "val") or _points(series, "yVal")
        tables.setdefault(tuple(labels.items()), []).append((name, values))
    for shared, columns in tables.items():
        labels, indexes = dict(shared), sorted({index for _, values in columns for index in values})
        rows = [[labels.get(i, ""), *(values.get(i, "") for _, values in columns)] for i in indexes]
        blocks.append(markdown.table([["", *(name for name, _ in columns)], *rows]))
    return blocks


def _points(series: Element, name: str) -> dict[int, str]:
    points: dict[int, str] = {}
    code = series.findtext(f"{{*}}{name}//{{*}}formatCode")
    format_number = number_formats.formatter(code or "", from_1904=False)
    for point in series.iterfind(f"{{*}}{name}//{{*}}pt"):
        value = point.findtext("{*}v") or ""
        with contextlib.suppress(ValueError):
            value = format_number(float(value)) if code else value
        points.setdefault(int(point.get("idx", "0")), value)
    return points
