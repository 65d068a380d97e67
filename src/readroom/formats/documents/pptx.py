"""Convert PowerPoint slides: the title, the shapes from top to bottom, then the notes."""

from collections import Counter
from collections.abc import Iterator

from readroom.core import limits
from readroom.formats.documents import drawingml, errors, markdown
from readroom.formats.documents.ooxml import Element, Package, attribute, find, tag

_SHAPES = {"sp", "grpSp", "graphicFrame", "pic"}
_TITLES = {"title", "ctrTitle"}
_BOILERPLATE = {"sldNum", "dt", "ftr", "hdr", "sldImg"}
_SAME_ROW = 180_000  # Half a centimetre.


def write(data: bytes, out: markdown.Writer) -> None:
    package = Package(data)
    main = package.main()
    deck, links = package.xml(main), package.links(main)
    if tag(deck) != "presentation":
        raise ValueError("not a presentation")
    entries = deck.findall("{*}sldIdLst/{*}sldId")
    if len(entries) > limits.PAGES:
        raise errors.over(f"{limits.PAGES:,} slides")
    for number, entry in enumerate(entries, 1):
        part = links[attribute(entry, "id")][1]
        slide = package.xml(part)
        out.section(f"slide {number}", "hidden" if slide.get("show") in ("0", "false") else "")
        out.extend(_Slide(package, part).blocks(find(slide, "cSld/spTree")))
        for name in package.linked(part, "notesSlide"):
            shapes = package.xml(name).iter("{*}sp")
            texts = (drawingml.text(shape) for shape in shapes if _role(shape) not in _BOILERPLATE)
            if notes := "\n".join(filter(None, texts)):
                out.add(f"Speaker notes: {notes}")


def _placeholder(shape: Element, name: str, default: str) -> str:
    found = find(shape[0], "nvPr/ph") if len(shape) else None
    return "" if found is None else found.get(name, default)


def _role(shape: Element) -> str:
    return _placeholder(shape, "type", "body")


def _position(shape: Element) -> tuple[int, int] | None:
    for path in ("spPr/xfrm/off", "grpSpPr/xfrm/off", "xfrm/off"):
        if (offset := find(shape, path)) is not None:
            return int(offset.get("y", "0")), int(offset.get("x", "0"))
    return None


def _shapes(group: Element | None) -> Iterator[Element]:
    for child in () if group is None else group:
        if tag(child) in _SHAPES:
            yield child
        elif tag(child) == "AlternateContent":
            yield from _shapes(find(child, "Choice"))


class _Slide:
    def __init__(self, package: Package, part: str) -> None:
        self._package = package
        self._links = package.links(part)
        # A placeholder that was never moved is where its layout, or else its master, puts it.
        self._inherited: dict[str, tuple[int, int]] = {}
        for layout in package.linked(part, "slideLayout"):
            for name in (*package.linked(layout, "slideMaster"), layout):
                for shape in package.template(name).iter("{*}sp"):
                    if _role(shape) and (position := _position(shape)):
                        self._inherited[_placeholder(shape, "idx", "0")] = position

    def blocks(self, group: Element | None) -> Iterator[str]:
        for shape in self._in_reading_order(group):
            if tag(shape) == "grpSp":
                yield from self.blocks(shape)
            elif _role(shape) in _TITLES:
                yield markdown.heading(1, drawingml.text(shape))
            elif tag(shape) == "pic":
                names = find(shape, "nvPicPr/cNvPr")
                if names is not None and names.get("descr"):
                    yield f"[Picture: {markdown.one_line(names.get('descr', ''))}]"
            elif tag(shape) == "graphicFrame":
                yield from (markdown.table(_rows(table)) for table in shape.iter("{*}tbl"))
                for element in shape.iter("{*}chart", "{*}relIds"):
                    yield from drawingml.embedded(self._package, self._links, element)
            elif _role(shape) not in _BOILERPLATE:
                yield from _paragraphs(shape)

    def _in_reading_order(self, group: Element | None) -> list[Element]:
        positions = {
            shape: _position(shape) or self._inherited.get(_placeholder(shape, "idx", "0"), (0, 0))
            for shape in _shapes(group)
        }
        keys, row = {}, None
        for shape, (top, left) in sorted(positions.items(), key=lambda pair: pair[1]):
            if row is None or top - row > _SAME_ROW:
                row = top
            keys[shape] = (_role(shape) not in _TITLES, row, left)
        return sorted(keys, key=keys.__getitem__)


def _paragraphs(shape: Element) -> Iterator[str]:
    counts: Counter[int] = Counter()
    for paragraph in shape.iter("{*}p"):
        if not (text := drawingml.paragraph(paragraph)):
            continue
        settings = find(paragraph, "pPr")
        depth = 0 if settings is None else int(settings.get("lvl", "0"))
        counts = Counter({level: count for level, count in counts.items() if level <= depth})
        is_body = _role(shape) in ("body", "obj") and find(settings, "buNone") is None
        if (numbered := find(settings, "buAutoNum")) is not None:
            number = int(numbered.get("startAt", "1")) + counts[depth]
            counts[depth] += 1
            yield markdown.item(depth, f"{number}.", text)
        elif is_body or find(settings, "buChar") is not None:
            yield markdown.item(depth, "-", text)
        else:
            yield text


def _rows(table: Element) -> Iterator[list[str]]:
    above: dict[int, str] = {}
    for row in table.iterfind("{*}tr"):
        cells = [
            markdown.repeated(above.get(column, ""))
            if cell.get("vMerge") in ("1", "true")
            else drawingml.text(cell)
            or markdown.MERGED_LEFT * (cell.get("hMerge") in ("1", "true"))
            for column, cell in enumerate(row.iterfind("{*}tc"))
        ]
        yield cells
        above = dict(enumerate(cells))
