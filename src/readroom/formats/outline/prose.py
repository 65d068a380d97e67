"""Outlines and sections of text with headings, and of documents with pages, sheets or slides."""

import bisect
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from readroom.core import humanize, uris
from readroom.core.errors import BadRequest
from readroom.core.source import Body, MemoryBody
from readroom.formats import masking
from readroom.formats.outline import markup, parts
from readroom.formats.outline.parts import Document, Part, View

_NUMBERED = re.compile(
    r"(?:chapter|section|appendix|第|§)? ?(\d+(?:[.-]\d+)*|[a-z](?:\.\d+)+|[a-z](?=[.:]))"
    r"(?:[章節条]|[.:)]|(?![a-z]))(.*)"
)
_KIND = re.compile(r"(?:table|view|sheet|slide \d+:) (.+)")
_NUMBERS = re.compile(r"(page|slide|cell)s? ?(\d{1,9})(?: ?(?:[-–~]|to) ?(\d{1,9}))?")
_TABLE_HEAD = re.compile(r"^\| (.*) \|\n\|(?: --- \|)+$", re.MULTILINE)
_DIRECTIVE_OR_ROLE = re.compile(r"\n\.\. (?:_|[\w:-]+::)|:[a-z]+:`")
_RST = "text/x-rst"


def is_rst(text: str, name: str) -> bool:
    """Return whether a text is reStructuredText, which Sphinx projects may keep in `.txt` files."""
    kind = markup.type_by_name(name)
    is_unknown = not kind and name.lower().endswith(".txt")
    return kind == _RST or (is_unknown and bool(_DIRECTIVE_OR_ROLE.search(text, 0, 20_000)))


def headings(text: str, name: str) -> list[markup.Heading]:
    return markup.headings(text, name, _RST if is_rst(text, name) else None)


def view(
    scan: Callable[[str], Iterator[markup.Found]],
    document: Document,
    body: Body,
    section: str | None,
    is_outline: bool,
) -> View:
    """Return the outline, a section, or a section's outline. `scan` finds the headings."""
    text, info = document.text, body.info
    scan = markup.SCANNERS[_RST] if is_rst(text, info.name) else scan
    lines = [one[0] for one in info.sections] + [one[0] for one in info.bookmarks]
    starts = _line_starts(text, lines)
    # Labels are taken from the text, where they are masked.
    labels = ((starts[line], len(label)) for line, label in info.sections)
    markers = _tree(text, ((at, 1, text[at + 5 : at + 5 + length]) for at, length in labels))
    offsets = [marker.start for marker in markers]
    unit = markers[0].title.partition(" ")[0] if markers else ""
    if unit in ("sheet", "slide"):
        found = [_titled(text, marker) if unit == "slide" else marker for marker in markers]
    else:
        found = _tree(text, _bookmarks(body, starts) or scan(text)) or markers

    def row(part: Part) -> str:
        facts = document.extent(part.start, part.end)
        if unit == "sheet":
            return f"{part.title} ({facts}){_columns(text[part.start : part.end])}"
        marker = markers[max(0, bisect.bisect(offsets, part.start) - 1)] if markers else part
        if not part.title.startswith(marker.title):
            facts = f"{marker.title}, {facts}"
        return f"{part.title} ({facts})"

    top = [part for part in found if not part.parent]
    if section:
        chosen = _numbered(markers, unit, section) or (found and parts.find(found, section))
        if not chosen:
            raise BadRequest("It has no headings, so no sections. Search it, or read it by lines.")
        label = f'section "{humanize.one_line(" > ".join(one.title for one in chosen.path))}"'
        if not is_outline:
            return View(text[chosen.start : chosen.end], label, document.line(chosen.start))
        inside = dict.fromkeys(part for part in found if chosen.start <= part.start < chosen.end)
        top = [chosen] if chosen in inside else [one for one in inside if one.parent not in inside]
    total = f"{humanize.counted(len(markers), unit)}, " if markers else ""
    rows = parts.listing(top, lambda part: part.children, row)
    return View(
        rows or "It has no headings. Search it, or read it by lines.\n",
        f"outline of {label if section else total + document.extent(0, len(text))}",
    )


def _line_starts(text: str, lines: Sequence[int]) -> dict[int, int]:
    """Map each of these line numbers to the offset at which that line starts."""
    wanted = set(lines)
    starts = itertools.islice(re.finditer("(?m)^", text), max(wanted, default=0))
    return {line: found.start() for line, found in enumerate(starts, 1) if line in wanted}


def _tree(text: str, marks: Iterable[markup.Found]) -> list[Part]:
    """Build a section per heading, which ends at the next heading of the same or a higher level."""
    found: list[Part] = []
    stack: list[tuple[int, Part]] = []
    for start, level, title in marks:
        while stack and stack[-1][0] >= level:
            stack.pop()[1].end = start
        found.append(
            Part(title, start, len(text), _aliases(title), stack[-1][1] if stack else None)
        )
        stack.append((level, found[-1]))
        parts.check_count(len(found))
    for after, part in itertools.pairwise(reversed(found)):
        if part.end == part.start:  # Bookmarks can share a line.
            part.end = after.end
    return found


def _aliases(title: str) -> list[str]:
    """Return other names for a heading: its number, its text, or a bare function or table name."""
    folded = uris.fold(title)
    names = [folded.partition("(")[0]]
    if numbered := _NUMBERED.match(folded):
        names += [numbered[1], numbered[2], folded[: numbered.start(2)]]
    return [*names, kind[1]] if (kind := _KIND.match(folded)) else names


def _titled(text: str, slide: Part) -> Part:
    heading = re.compile("^# (.+)", re.MULTILINE).search(text, slide.start, slide.end)
    title = humanize.one_line(f"{slide.title}: {heading[1]}") if heading else slide.title
    return Part(title, slide.start, slide.end, [*_aliases(title), slide.title.partition(" ")[2]])


def _bookmarks(body: Body, starts: dict[int, int]) -> list[markup.Found]:
    titles = MemoryBody("\n".join(title for _, _, title in body.info.bookmarks))
    shown = titles if body.unmasked is body else masking.MaskedBody(titles)
    masked = shown.read(0, shown.size).decode("utf-8", "replace").split("\n")
    body.has_masked |= shown.has_masked
    pairs = zip(body.info.bookmarks, masked, strict=False)
    return [(starts[line], level, title) for (line, level, _), title in pairs]


def _numbered(markers: Sequence[Part], unit: str, section: str) -> Part | None:
    """Return the part that a name like `pages 7-9` or `slide 3` selects, or else None."""
    asked = _NUMBERS.fullmatch(uris.fold(section).strip())
    if not asked or asked[1] != unit:
        return None
    first, last = int(asked[2]), min(int(asked[3] or asked[2]), len(markers))
    if not 1 <= first <= last:
        total = humanize.counted(len(markers), unit)
        raise BadRequest(f"There is no {asked[0]}: it has {total}. Give {unit}s 1-{len(markers)}.")
    title = f"{unit}s {first}-{last}" if last > first else f"{unit} {first}"
    return Part(title, markers[first - 1].start, markers[last - 1].end)


def _columns(sheet: str) -> str:
    """Describe the longest table of a sheet."""
    _, *pieces = _TABLE_HEAD.split(sheet)
    tables = [
        (rows.count("\n| "), head) for head, rows in itertools.batched(pieces, 2, strict=True)
    ]
    if not tables:
        return ""
    rows, head = max(tables)
    which = f"{len(tables):,} tables, the longest with " if len(tables) > 1 else ""
    return f": {which}{humanize.counted(rows, 'row')} of {humanize.one_line(head, 400)}"
