"""Convert Word documents to Markdown, as they read with every tracked change accepted."""

import re
from collections.abc import Iterator

from readroom.formats.documents import arrows, drawingml, equations, markdown, text_style
from readroom.formats.documents.ooxml import Element, Package, attribute, find, tag
from readroom.formats.documents.word import runs
from readroom.formats.documents.word.numbering import Numbering, value

# Deleted text, ruby readings, the second copy of a shape, and formatting.
_SKIPPED = {"del", "moveFrom", "rt", "Fallback", "pPr", "rPr", "sdtPr"}
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_NOTES = {"footnote": "", "endnote": "e", "comment": "c"}
_HEADING_STYLE = re.compile(r"(?:heading|見出し) ?([1-9])|title", re.IGNORECASE)
_HYPERLINK = re.compile(r'\s*HYPERLINK\s+(?:"([^"]+)"|([^\s\\"]\S*))(?:.*?\\l\s+"([^"]+)")?', re.I)
_MAX_COLUMNS = 64


def write(data: bytes, out: markdown.Writer) -> None:
    package = Package(data)
    main = package.main()
    body = find(package.xml(main), "body")
    if body is None:
        raise ValueError("no body")
    reader = _Reader(package, main, out)
    out.extend(reader.blocks(body))
    for kind, prefix in _NOTES.items():
        for part in package.linked(main, f"{kind}s"):
            reader.graphics = drawingml.Graphics(package, part, out)
            for note in package.xml(part):
                if (mark := f"[^{prefix}{attribute(note, 'id')}]") in reader.marks:
                    text = markdown.one_line(" ".join(reader.blocks(note)))
                    author = attribute(note, "author") or "someone"
                    out.add(f"{mark}: {f'Comment by {author}: ' * (kind == 'comment')}{text}")
    for kind in ("header", "footer"):
        texts = []
        for part in package.linked(main, kind):
            reader.graphics = drawingml.Graphics(package, part, out)
            texts.append(
                markdown.one_line(" ".join(reader.blocks(package.xml(part), in_cell=True)))
            )
        out.extend(f"Page {kind}: {t}" for t in dict.fromkeys(texts) if t.strip("0123456789/- "))


def _children(parent: Element, *names: str) -> Iterator[Element]:
    """Yield the children with these tags, even inside content controls and insertions."""
    for child in parent:
        if tag(child) in names:
            yield child
        elif tag(child) not in _SKIPPED:
            yield from _children(child, *names)


def _field_target(instruction: str) -> str:
    """Return where a HYPERLINK field leads, or "" for other fields and links within the file."""
    if not (found := _HYPERLINK.match(instruction)):
        return ""
    return (found[1] or found[2]).replace("\\\\", "\\") + (f"#{found[3]}" if found[3] else "")


class _Reader:
    def __init__(self, package: Package, main: str, out: markdown.Writer) -> None:
        self.graphics = drawingml.Graphics(package, main, out)
        self.marks: set[str] = set()
        self._fields: list[str] = []  # The instruction of each field that is open.
        self._numbering = Numbering([package.xml(p) for p in package.linked(main, "numbering")])
        self._styles = runs.Styles([package.xml(part) for part in package.linked(main, "styles")])

    def blocks(self, parent: Element, in_cell: bool = False) -> Iterator[str]:
        for child in _children(parent, "p", "tbl", "altChunk"):
            if tag(child) == "altChunk":
                yield from self.graphics.blocks(child)
            elif tag(child) == "p":
                floating: list[str] = []
                # A table's column of numbers is empty paragraphs in a list.
                if (text := self._inline(child, floating).strip()) or in_cell:
                    yield self._styled(child, text, in_cell)
                yield from floating
                if floating:
                    yield from dict.fromkeys(arrows.describe(child))
            elif in_cell:  # Markdown has no nested tables.
                yield from (" / ".join(row).strip() for row in self._rows(child) if any(row))
            else:
                yield markdown.table(self._rows(child))

    def _inline(self, parent: Element, floating: list[str]) -> str:
        pieces = [self._piece(child, floating) for child in parent]
        if tag(parent) == "r" or not self._styles.may_restyle(parent):
            return "".join(pieces)
        return text_style.join_runs(map(self._styles.styled_run, parent, pieces))

    def _piece(self, child: Element, floating: list[str]) -> str:
        name = tag(child)
        if name == "t":
            return child.text or ""
        if name in _CHARACTERS:
            return _CHARACTERS[name]
        if name == "instrText" and self._fields:
            self._fields[-1] += child.text or ""
        if name in runs.SPECIAL:
            return runs.SPECIAL[name](child)
        if name in ("oMath", "oMathPara"):
            return equations.linear(child)
        if name == "fldChar":
            return self._field_mark(attribute(child, "fldCharType")) + self._inline(child, floating)
        if name == "txbxContent":
            floating.extend(self.blocks(child))
        elif name in drawingml.GRAPHICS:
            floating.extend(self.graphics.blocks(child))
        elif name == "docPr":
            if child.get("descr") and child.find("..//{*}blip") is None:
                floating.append(markdown.marker("Drawing", child.get("descr", "")))
            if target := drawingml.hyperlink(child, self.graphics.links):
                floating.append(f"Link: {target}")
        elif (kind := name.removesuffix("Reference")) in _NOTES:
            self.marks.add(mark := f"[^{_NOTES[kind]}{attribute(child, 'id')}]")
            return mark
        elif name not in _SKIPPED:
            text = self._inline(child, floating)
            if name == "fldSimple":
                return markdown.link(text, _field_target(attribute(child, "instr")))
            if name == "hyperlink" and (link := self.graphics.links.get(attribute(child, "id"))):
                return markdown.link(text, f"{link[1]}#{attribute(child, 'anchor')}".rstrip("#"))
            return text
        return ""

    def _field_mark(self, kind: str) -> str:
        """Track a Word field's begin, separate and end marks, and return Markdown link syntax."""
        if kind == "begin":
            self._fields.append("")
        elif self._fields:
            target = _field_target(self._fields.pop() if kind == "end" else self._fields[-1])
            return target and (f"]({target})" if kind == "end" else "[")
        return ""

    def _styled(self, paragraph: Element, text: str, in_cell: bool) -> str:
        style = value(paragraph, "pPr/pStyle")
        sources = [paragraph, *self._styles.lineage(style)]

        def setting(path: str) -> str:
            return next(filter(None, (value(source, f"pPr/{path}") for source in sources)), "")

        level = (int(setting("outlineLvl") or 9) + 1) % 10
        if named := len(sources) > 1 and _HEADING_STYLE.fullmatch(value(sources[1], "name")):
            level = int(named[1] or 1)
        depth = int(setting("numPr/ilvl") or 0)
        label = self._numbering.next(setting("numPr/numId"), depth)
        if level and not in_cell:
            return markdown.heading(level, text if label in ("", "-") else f"{label} {text}")
        if not label or not text:
            return text or label.strip("-")
        is_markdown = re.fullmatch(r"-|\d+\.", label)
        return markdown.item(depth, label if is_markdown else f"- {label}", text)

    def _rows(self, table: Element) -> Iterator[list[str]]:
        above: list[str] = []
        for row in _children(table, "tr"):
            if find(row, "trPr/del") is not None:
                continue
            cells = [""] * min(int(value(row, "trPr/gridBefore") or 0), _MAX_COLUMNS)
            for cell in _children(row, "tc"):
                merge = find(cell, "tcPr/vMerge")
                is_covered = merge is not None and attribute(merge, "val") != "restart"
                if is_covered and not any((t.text or "").strip() for t in cell.iter("{*}t")):
                    text = markdown.repeated("".join(above[len(cells) : len(cells) + 1]))
                else:
                    text = "\n".join(filter(None, self.blocks(cell, in_cell=True)))
                span = min(int(value(cell, "tcPr/gridSpan") or 1), _MAX_COLUMNS)
                cells += [text, *[markdown.MERGED_LEFT * bool(text)] * (span - 1)]
            yield cells
            above = cells
