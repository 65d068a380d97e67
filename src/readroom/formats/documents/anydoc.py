"""Convert doc, ppt, rtf, odt, odp and epub files, using the anydoc library's document model.

Only anydoc's compiled parser is called, which has no network code. anydoc's Markdown output is not
used, since it drops pictures and escapes characters that a search must find.
"""

import io
import re
import zipfile
from collections.abc import Iterator

import anydoc

from readroom.core.errors import Unreadable
from readroom.formats.documents import errors, markdown, text_style

# The parser would show an RTF's hidden and deleted text, and read 10^6 as 106.
_WORDS = rb"(?:\\[a-z]++-?\d*+ ?|[\r\n])"
_RTF_UNPRINTED = re.compile(rb"(?<!\\)\{(?=%b*?\\(?:v|deleted)(?![a-z\d]))" % _WORDS)
_RTF_STRAY_STAR = re.compile(rb"(?<![{\\])\\\*(?=\\cs\d)")  # OpenOffice's, which drops a run.
_RTF_RAISED = re.compile(rb"(?<!\\)\\super(?![a-z])%b*+ ?(?=-?\d)" % _WORDS)
_LISTED_TITLE = re.compile(rb'presentation:class="title"(?=[^<]*<draw:text-box[^<]*<text:list\b)')


def write(data: bytes, out: markdown.Writer) -> None:
    if data.startswith(b"{"):
        data = _RTF_STRAY_STAR.sub(b"", data)
        data = _RTF_RAISED.sub(rb"\g<0>^", _RTF_UNPRINTED.sub(rb"{\\*\\unprinted", data))
    elif anydoc.format_from_bytes(data) == "odp":
        data = _with_listed_titles_as_text(data)
    try:
        document = anydoc.to_document(data)
    except anydoc.EncryptedError:
        raise errors.encrypted() from None
    except anydoc.MalformedError:
        if b"Word.Document.6" in data:
            raise Unreadable("it is from Word 95 or earlier. Save it as docx.") from None
        raise
    renderer = _Renderer(document, out)
    out.extend(renderer.blocks(document.blocks))
    for note in document.notes:
        out.add(f"[^{note.id}]: {' '.join(renderer.blocks(note.blocks))}")
    # The parser does not say where a presentation's pictures stand.
    out.extend(renderer.picture(at, "") for at in sorted(renderer.unplaced))
    out.add("" if out.text() else "[No text was found. Shapes and text boxes may be left out.]")


def _with_listed_titles_as_text(data: bytes) -> bytes:
    """Turn an odp's titles that hold a list into plain text, as the parser would drop them."""
    original, file = zipfile.ZipFile(io.BytesIO(data)), io.BytesIO()
    content, count = _LISTED_TITLE.subn(b"", original.read("content.xml"))
    if not count:
        return data
    with zipfile.ZipFile(file, "w") as copy:
        for name in original.namelist():
            copy.writestr(name, content if name == "content.xml" else original.read(name))
    return file.getvalue()


class _Renderer:
    def __init__(self, document: anydoc.Document, out: markdown.Writer) -> None:
        self._assets, self._out = document.assets, out
        self.unplaced = set(range(len(self._assets)))

    def blocks(self, blocks: list[anydoc.Block]) -> Iterator[str]:
        for block in blocks:
            if listing := block.list:
                for number, item in enumerate(listing.items, listing.start):
                    label = item.marker_label or (
                        "-" if listing.marker == "bullet" else f"{number}."
                    )
                    yield markdown.item(0, label, self._lines(item.blocks))
            elif block.table:
                yield self._table(block.table)
            elif block.blocks:
                yield "> " + self._lines(block.blocks).replace("\n", "\n> ")
            elif block.text:
                yield markdown.fenced(block.text, block.lang or "")
            else:
                text = self._inlines(block.content or [])
                yield markdown.heading(block.level, text) if block.level else text

    def picture(self, at: int, description: str) -> str:
        self.unplaced.discard(at)
        asset = self._assets[at]
        label = "" if asset.media_type.startswith("image/") else "Embedded file"
        return self._out.picture(lambda: asset.data, description, str(at), label)

    def _lines(self, blocks: list[anydoc.Block]) -> str:
        return "\n".join(filter(str.strip, self.blocks(blocks))).strip()

    def _table(self, table: anydoc.Table) -> str:
        rows: list[list[str]] = []
        for slots in table.grid:
            rows.append(row := [])
            for slot in slots:
                if slot.cell:
                    row.append(self._lines(slot.cell.blocks))
                elif slot.origin_col == len(row):
                    row.append(markdown.repeated(rows[slot.origin_row or 0][len(row)]))
                else:
                    row.append(markdown.MERGED_LEFT)
        return markdown.table(rows)

    def _inlines(self, inlines: list[anydoc.Inline]) -> str:
        return text_style.join_runs(
            (self._inline(one), text_style.TextStyle(bool(one.style and one.style.strike)))
            for one in inlines
        )

    def _inline(self, inline: anydoc.Inline) -> str:
        if target := inline.target:
            text = self._inlines(inline.content or [])
            is_plain = target.kind == "anchor" or text == target.value
            return text if is_plain else f"[{text}]({target.value})"
        if source := inline.source:
            if source.asset_id is None:
                return markdown.marker("Picture", inline.alt or "")
            return self.picture(source.asset_id, inline.alt or "")
        box = "☑" if inline.checked else "☐"
        marks = {"line_break": "\n", "note_ref": f"[^{inline.note_id}]", "checkbox": box}
        return marks.get(inline.kind, inline.text or "")
