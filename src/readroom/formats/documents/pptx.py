"""Convert PowerPoint slides: the title, the shapes from top to bottom, then the notes."""

from collections import Counter
from collections.abc import Iterator

from readroom.core import limits
from readroom.formats.documents import arrows, drawingml, errors, markdown
from readroom.formats.documents.ooxml import Element, Package, attribute, find, tag

_SHAPES = {"sp", "grpSp", "graphicFrame", "pic", "contentPart"}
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
    people = package.linked(main, "commentAuthors") + package.linked(main, "authors")
    authors = {one.get("id"): one.get("name") for name in people for one in package.xml(name)}
    margins_before: list[str] = []
    for number, entry in enumerate(entries, 1):
        part = links[attribute(entry, "id")][1]
        slide = package.xml(part)
        out.section(f"slide {number}", "hidden" if slide.get("show") in ("0", "false") else "")
        reader, pages = _Slide(package, part, out), [slide]
        out.extend(reader.blocks(find(slide, "cSld/spTree")))
        out.extend(dict.fromkeys(arrows.describe(slide)))
        for background in slide.iterfind("{*}cSld/{*}bg"):
            out.extend(reader.graphics.within(background))
        for name in package.linked(part, "notesSlide"):
            pages.append(page := package.xml(name))
            graphics = drawingml.Graphics(package, name, out)
            shapes = (shape for shape in page.iter("{*}sp") if _role(shape) not in _BOILERPLATE)
            texts = [drawingml.text(shape, graphics.links) for shape in shapes]
            if notes := "\n".join(filter(None, texts + graphics.within(page))):
                out.add(f"Speaker notes: {notes}")
        for name in package.linked(part, "comments"):
            for comment in package.xml(name).iter("{*}cm", "{*}reply"):
                body = find(comment, "txBody")
                said = comment.findtext("{*}text", "") if body is None else drawingml.text(body)
                author = authors.get(comment.get("authorId")) or "someone"
                out.add(f"Comment by {author}: {markdown.one_line(said)}")
        # Repeated on every slide, a footer would flood a search.
        margins = [line for page in pages for line in _margins(page)]
        out.extend(line for line in dict.fromkeys(margins) if line not in margins_before)
        margins_before = margins or margins_before


def _margins(page: Element) -> Iterator[str]:
    for shape in page.iter("{*}sp"):
        label = {"hdr": "Header", "ftr": "Footer", "dt": "Date"}.get(_role(shape))
        is_automatic = label == "Date" and shape.find(".//{*}fld") is not None
        if label and not is_automatic and (text := drawingml.text(shape)):
            yield f"{label}: {markdown.one_line(text)}"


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
    def __init__(self, package: Package, part: str, out: markdown.Writer) -> None:
        self.graphics = drawingml.Graphics(package, part, out)
        # A placeholder that was never moved is where its layout, or else its master, puts it.
        self._inherited: dict[str, tuple[int, int]] = {}
        for layout in package.linked(part, "slideLayout"):
            for name in (*package.linked(layout, "slideMaster"), layout):
                for shape in package.template(name).iter("{*}sp"):
                    if _role(shape) and (position := _position(shape)):
                        self._inherited[_placeholder(shape, "idx", "0")] = position

    def blocks(self, group: Element | None) -> Iterator[str]:
        links = self.graphics.links
        for shape in self._in_reading_order(group):
            if tag(shape) == "grpSp":
                yield from self.blocks(shape)
                continue
            if _role(shape) in _TITLES:
                yield markdown.heading(1, drawingml.text(shape, links))
            elif tag(shape) == "graphicFrame":
                yield from (markdown.table(_rows(table, links)) for table in shape.iter("{*}tbl"))
            elif _role(shape) not in _BOILERPLATE:
                yield from _paragraphs(shape, links)
            yield from self.graphics.within(shape)
            if target := drawingml.hyperlink(shape.find("*/{*}cNvPr"), links):
                yield f"Link: {target}"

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


def _paragraphs(shape: Element, links: drawingml.Links) -> Iterator[str]:
    counts: Counter[int] = Counter()
    for paragraph in shape.iter("{*}p"):
        if not (text := drawingml.paragraph(paragraph, links)):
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


def _rows(table: Element, links: drawingml.Links) -> Iterator[list[str]]:
    above: dict[int, str] = {}
    for row in table.iterfind("{*}tr"):
        cells = [
            markdown.repeated(above.get(column, ""))
            if cell.get("vMerge") in ("1", "true")
            else drawingml.text(cell, links)
            or markdown.MERGED_LEFT * (cell.get("hMerge") in ("1", "true"))
            for column, cell in enumerate(row.iterfind("{*}tc"))
        ]
        yield cells
        above = dict(enumerate(cells))
