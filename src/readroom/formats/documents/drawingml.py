"""Extract shapes' text, pictures, charts and diagrams, which all Office formats store alike."""

import contextlib
import functools
import itertools
from collections.abc import Iterator

from readroom.formats.documents import METAFILES, equations, markdown, symbol_fonts, text_style
from readroom.formats.documents.ooxml import Element, Package, attribute, find, tag
from readroom.formats.documents.sheets import number_formats

type Links = dict[str, tuple[str, str]]

_MEDIA = {"videoFile": "Video", "audioFile": "Audio", "wavAudioFile": "Audio", "contentPart": "Ink"}
_OBJECTS = ("oleObj", "oleObject", "OLEObject", "altChunk")
GRAPHICS = frozenset({"blip", "imagedata", "chart", "relIds", *_OBJECTS, *_MEDIA})


def paragraph(element: Element, links: Links | None = None) -> str:
    def target(piece: Element) -> str:
        return hyperlink(find(piece.getparent(), "rPr"), links) if links else ""

    pieces = (
        piece
        for piece in element.iter("{*}t", "{*}br", "{*}oMath")
        if next(piece.iterancestors("{*}oMath", "{*}del"), None) is None
    )
    return "".join(
        markdown.link(text_style.join_runs((_text(one), _style(one)) for one in run), to)
        for to, run in itertools.groupby(pieces, target)
    ).strip()


def hyperlink(settings: Element | None, links: Links) -> str:
    """Return the external URL that a text run or a shape links to, or "" if there is none."""
    kind, target = links.get(attribute(find(settings, "hlinkClick"), "id"), ("", ""))
    return target if kind == "hyperlink" else ""


def _text(piece: Element) -> str:
    if tag(piece) == "oMath":
        return equations.linear(piece)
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


def text(body: Element, links: Links | None = None) -> str:
    return "\n".join(filter(None, (paragraph(one, links) for one in body.iter("{*}p"))))


class Graphics:
    """Converts the pictures, charts, diagrams and objects of one OOXML part to Markdown."""

    def __init__(self, package: Package, part: str, out: markdown.Writer) -> None:
        self.links = package.links(part)
        self._package, self._out = package, out

    def within(self, parent: Element) -> list[str]:
        found = parent.iter(*(f"{{*}}{name}" for name in GRAPHICS))
        # An object is often stored twice, for new programs and for old ones.
        return list(dict.fromkeys(block for element in found for block in self.blocks(element)))

    def blocks(self, element: Element) -> Iterator[str]:
        name = tag(element)
        keys = (attribute(element, key) for key in ("dm", "embed", "id", "relid", "link"))
        part = next((self.links[key][1] for key in keys if key in self.links), "")
        owner = next(element.iterancestors("{*}oleObj", "{*}object", "{*}buBlip"), None)
        is_preview = owner is not None and part.lower().endswith(METAFILES)
        if not part or is_preview or (owner is not None and tag(owner) == "buBlip"):
            return
        if name in _MEDIA:
            yield markdown.marker(_MEDIA[name], part)
        elif part not in self._package:
            yield markdown.marker("Linked file, not fetched", f"{_alt_text(element)} {part}")
        elif name == "chart":
            yield from _chart(self._package.template(part))
        elif name == "relIds":
            root = self._package.template(part)
            yield from (markdown.item(0, "-", line) for line in text(root).splitlines())
            pictures = Graphics(self._package, part, self._out)
            yield from (block for one in root.iter("{*}blip") for block in pictures.blocks(one))
        else:
            load = functools.partial(self._package.picture, part)
            about = element.get("progId") or element.get("ProgID") or _alt_text(element)
            yield self._out.picture(load, about, part, "Embedded object" * (name in _OBJECTS))


def _alt_text(element: Element) -> str:
    for owner in itertools.islice(element.iterancestors(), 5):
        names = (owner, *owner.iterfind("{*}nvPicPr/{*}cNvPr"), *owner.iterfind("{*}docPr"))
        if found := next(filter(None, (one.get("descr") or one.get("alt") for one in names)), ""):
            return found
    return ""


def _chart(root: Element) -> list[str]:
    def title(of: Element | None) -> str:
        return "" if of is None else markdown.one_line(text(of) or of.findtext(".//{*}v") or "")

    axes = ", ".join(filter(None, map(title, root.iterfind(".//{*}plotArea/*/{*}title"))))
    blocks = [
        f"Chart: {title(find(root, 'chart/title'))}".strip() + f" (axes: {axes})" * bool(axes)
    ]
    # The kinds that came with Office 2016, such as waterfalls, keep their data apart.
    levels = (
        [point.text or "" for point in level] for level in root.iterfind(".//{*}data/*/{*}lvl")
    )
    blocks.append(markdown.table(levels))
    # Series share a table only if they share their labels, which those of a scatter chart may not.
    tables: dict[tuple[tuple[int, str], ...], list[tuple[str, dict[int, str]]]] = {}
    labels: dict[int, str] = {}
    for series in root.iter("{*}ser"):
        labels = _points(series, "cat") or _points(series, "xVal") or labels
        name = series.findtext("{*}tx//{*}v") or series.findtext("{*}tx//{*}f") or ""
        values = _points(series, "val") or _points(series, "yVal")
        # A workbook that Excel never saved has only the range of cells.
        values = values or {0: series.findtext("{*}val//{*}f") or ""}
        tables.setdefault(tuple(labels.items()), []).append((name, values))
    for shared, columns in tables.items():
        labels, indexes = dict(shared), sorted({index for _, values in columns for index in values})
        rows = [[labels.get(i, ""), *(values.get(i, "") for _, values in columns)] for i in indexes]
        names = (name or f"Series {at}" for at, (name, _) in enumerate(columns, 1))
        blocks.append(markdown.table([["", *names], *rows]))
    return list(filter(None, blocks))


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
