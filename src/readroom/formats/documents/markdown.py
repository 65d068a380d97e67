"""Build Markdown. Only table cells are escaped, so that a search finds the original text."""

import re
from collections.abc import Callable, Iterable, Sequence

from readroom.core import limits
from readroom.core.json import Json
from readroom.formats.documents import errors

LONGEST_LABEL = 40
MERGED_LEFT = "←"  # In a cell that the one on its left covers.
_ITEM = re.compile(r" *(-|\d+\.) ")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x85\u2028\u2029\ud800-\udfff]")


class PictureFound(BaseException):
    """Stops a converter at the requested picture. Not an `Exception`, so converters let it pass."""

    def __init__(self, name: str, data: bytes) -> None:
        self.name, self.data = name, data


class Writer:
    """Collects Markdown blocks, and records the line on which each page or sheet starts."""

    def __init__(self, wanted_picture: int | None = None, is_embedded: bool = False) -> None:
        self.pictures: dict[str | int, int] = {}  # Their numbers, by name if they have one.
        self._wanted_picture, self._is_embedded = wanted_picture, is_embedded
        self.sections: list[tuple[int, str]] = []
        self.bookmarks: list[tuple[int, int, str]] = []  # For `BodyInfo.bookmarks`.
        self.omitted = ""  # For `BodyInfo.omitted`.
        self.recognized: Json | None = None  # As `convert` takes it.
        self.scans: list[int] = []  # For `Converted.scans`.
        self.is_declined = False  # The file is better served as it is.
        self._parts: list[str] = []
        self._lines = self._section_start = 0
        self._characters = 0
        self._in_list = False

    def section(self, label: str, note: str = "") -> None:
        label = one_line(label)
        self.add(f"<!-- {label}{f' ({note})' if note else ''} -->")
        self.sections.append((self._lines, label))
        self._section_start = len(self._parts) - 1

    def picture(
        self, load: Callable[[], bytes], description: str = "", name: str = "", label: str = ""
    ) -> str:
        """Number a picture or an embedded file, and return its marker for the caller to place.

        `?image=N` runs the converter again up to the Nth picture, and only then calls `load`.
        Pictures with the same `name` share a number.
        """
        number = self.pictures.setdefault(name or len(self.pictures), len(self.pictures) + 1)
        if number == self._wanted_picture:
            raise PictureFound(name, load())
        selector = "" if self._is_embedded else f" ?image={number}"
        return marker((label or "Picture") + selector, description)

    def last_section(self) -> tuple[list[str], int]:
        """Return the lines of the latest page or sheet, and the number of its first line."""
        return "".join(self._parts[self._section_start :]).strip().split("\n"), self.sections[-1][0]

    def add(self, block: str) -> None:
        if not block.strip():
            return
        self._characters += len(block)
        check_length(self._characters)
        block = _CONTROLS.sub(" ", block.replace("\r\n", "\n")).strip("\n").rstrip()
        is_item = bool(_ITEM.match(block))
        gap = "\n" if self._parts and not (is_item and self._in_list) else ""
        self._in_list = is_item
        self._parts.append(f"{gap}{block}\n")
        self._lines += self._parts[-1].count("\n")

    def extend(self, blocks: Iterable[str]) -> None:
        for block in blocks:
            self.add(block)

    def text(self) -> str:
        return "".join(self._parts)


def check_length(characters: int) -> None:
    if characters > limits.OUTPUT_CHARACTERS:
        raise errors.over(f"{limits.OUTPUT_CHARACTERS:,} characters of text")


def one_line(text: str) -> str:
    return " ".join(filter(None, map(str.strip, text.splitlines())))


def marker(label: str, description: str = "") -> str:
    """Return a bracketed placeholder for non-text content, such as `[Picture: a chart]`."""
    description = one_line(description).replace("[", "(").replace("]", ")")
    return f"[{label}: {description}]" if description else f"[{label}]"


def link(text: str, target: str) -> str:
    return f"[{text}]({target})" if text.strip() and target not in ("", text) else text


def heading(level: int, text: str) -> str:
    return f"{'#' * min(level, 6)} {one_line(text)}" if text.strip() else ""


def item(depth: int, marker: str, text: str) -> str:
    indent = "    " * min(depth, 8)
    return f"{indent}{marker} " + text.strip().replace("\n", f"\n{indent}  ")


def table(rows: Iterable[Sequence[str]]) -> str:
    """Return a Markdown table whose header is the first row. Empty rows are left out."""
    filled = [cells for cells in rows if any(cells)]
    if not filled:
        return ""
    width = max(map(len, filled))
    lines = [row(cells, width) for cells in filled]
    lines.insert(1, "|" + " --- |" * width)
    return "\n".join(lines)


def row(cells: Sequence[str], width: int) -> str:
    # One pass over the whole row is quicker than one for each cell.
    line = escape("\0".join(cells)) + "\0" * (width - len(cells))
    return join_cells(line.split("\0"))


def escape(text: str) -> str:
    return text.replace("|", "\\|").replace("\r", "").replace("\n", "<br>")


def join_cells(escaped: Iterable[str]) -> str:
    return f"| {' | '.join(escaped)} |"


def fenced(text: str, language: str) -> str:
    """Return a code block whose fence the text cannot close, or "" for blank text."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}" if text.strip() else ""


def repeated(merged: str) -> str:
    """Return the text for a merged cell's lower rows: the cell's text if short, or else "↑"."""
    return merged if len(merged) <= LONGEST_LABEL else "↑"
