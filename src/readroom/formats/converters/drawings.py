"""The text of shapes, charts and diagrams, which all Office formats write alike."""

from readroom.formats.converters import looks, markdown
from readroom.formats.converters.package import Element, Package, attribute, find, tag


def paragraph(element: Element) -> str:
    pieces = element.iter("{*}t", "{*}br")
    runs = (("\n" if tag(piece) == "br" else piece.text or "", _look(piece)) for piece in pieces)
    return looks.joined(runs).strip()


def _look(piece: Element) -> looks.Look:
    if (settings := find(piece.getparent(), "rPr")) is None:
        return looks.PLAIN
    is_raised = not settings.get("baseline", "0").startswith(("0", "-"))
    return looks.Look(settings.get("strike", "noStrike") != "noStrike", is_raised)


def text(body: Element) -> str:
    return "\n".join(filter(None, map(paragraph, body.iter("{*}p"))))


def embedded(package: Package, links: dict[str, tuple[str, str]], element: Element) -> list[str]:
    """A chart's data, or a SmartArt diagram's labels."""
    part = links.get(attribute(element, "dm") or attribute(element, "id"), ("", ""))[1]
    if part not in package:
        return []
    root = package.xml(part)
    if tag(element) != "chart":
        return [markdown.item(0, "-", line) for line in text(root).splitlines()]
    title = find(root, "chart/title")
    blocks = [f"Chart: {markdown.flat(text(title))}" if title is not None else "Chart:"]
    labels: dict[int, str] = {}
    columns = []
    for series in root.iter("{*}ser"):
        labels = labels or _points(series, "cat") or _points(series, "xVal")
        name = series.findtext("{*}tx//{*}v") or ""
        columns.append((name, _points(series, "val") or _points(series, "yVal")))
    indexes = sorted({index for _, values in columns for index in values})
    rows = [[labels.get(i, ""), *(values.get(i, "") for _, values in columns)] for i in indexes]
    return [*blocks, markdown.table([["", *(name for name, _ in columns)], *rows])]


def _points(series: Element, name: str) -> dict[int, str]:
    points: dict[int, str] = {}
    for point in series.iterfind(f"{{*}}{name}//{{*}}pt"):
        points.setdefault(int(point.get("idx", "0")), point.findtext("{*}v") or "")
    return points
