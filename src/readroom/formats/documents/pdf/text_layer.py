"""Read PDFium's text layer into text runs. For speed, it measures words and seldom characters."""

import bisect
import ctypes
import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

import pypdfium2.raw as raw

from readroom.formats.documents import symbol_fonts, text_style
from readroom.formats.documents.pdf import characters, lines
from readroom.formats.documents.pdf.model import Page, Run

# PDFium puts U+0002 or U+FFFE, and no line break, for a hyphen at the end of a line.
_WORD = re.compile(r"[^\s\x02\ufffe]+[\x02\ufffe]?|[\x02\ufffe]")
_HYPHEN = re.compile("[\x02\ufffe]")
_NUMBER = re.compile(r"\d+[-\u2212]?\d+")
_DOUBLED = re.compile(r"(\S)\1(\S)\2").search  # Mock bold may print each character twice in turn.
_ACCENT = re.compile("[`¨¯´¸\\u02c6-\\u036f]").search
_BOLD = re.compile(rb"(?i)bold|black|heavy|demi|-medi(ital)?$|(cm|sf)bx|-bd|[-+]W[6-9]").search


@dataclass(slots=True)
class _Span:
    """Consecutive characters of the text layer that are printed side by side."""

    start: int
    end: int
    left: float
    right: float
    baseline: float
    size: float
    is_sideways: bool = False
    tab_stops: tuple[float, ...] = ()


class TextLayer:
    """The text of one page. Ruling lines from `page` split text runs and mark strikethrough."""

    def __init__(self, layer: object, page: Page) -> None:
        self._layer, self._page = layer, page
        self._box, self._matrix = raw.FS_RECTF(), raw.FS_MATRIX()
        self._x, self._y = ctypes.c_double(), ctypes.c_double()
        self._name = ctypes.create_string_buffer(200)
        self._ends: dict[int, int] = {}  # Of each run, by its start.
        count = raw.FPDFText_CountChars(layer)
        buffer = (ctypes.c_ushort * (2 * count + 2))()
        written = raw.FPDFText_GetText(layer, 0, count, buffer)
        text = bytes(buffer)[: 2 * max(written - 1, 0)].decode("utf-16-le", "replace")
        if len(text) != count:  # Positions in the text must be those of the characters.
            codes = (raw.FPDFText_GetUnicode(layer, index) for index in range(count))
            text = "".join(chr(code) if 0 < code < 0x110000 else " " for code in codes)
        text = re.sub("[\uf020-\uf0ff]", self._symbol, text)
        self._text = characters.mark_unmapped(layer, text)

    def runs(self) -> list[Run]:
        runs = lines.stack([self._run(span) for span in self._spans()])
        return [run for run in self._without_overprint(runs) if run.text]

    def _spans(self) -> Iterator[_Span]:
        layer, box, x, y = self._layer, self._box, self._x, self._y
        words = [word.span() for word in _WORD.finditer(self._text)][::-1]
        span = None
        while words:
            start, end = words.pop()
            raw.FPDFText_GetCharOrigin(layer, start, x, y)
            raw.FPDFText_GetLooseCharBox(layer, end - 1, box)
            left, right, baseline = x.value, box.right, y.value
            is_lone = end - start == 1
            if is_lone and span and span.is_sideways and self._continues_sideways(span, start):
                span.end = end
                continue
            follows = span and self._follows(span, start, left, baseline)
            size = span.size if span and follows else self._size(start)
            is_sideways = not follows and abs(self._matrix.b) > abs(self._matrix.a)
            if not is_lone:
                ems = lines.ems(self._text[start:end])
                is_level = box.bottom - size / 2 < baseline < box.top and left < box.left
                is_compact = ems * 0.3 < (right - left) / size < ems * 1.3 + 0.5
                if (
                    is_sideways
                    or not (is_level and is_compact)
                    or self._is_shuffled(start, end, size)
                ):
                    # The word is vertical, spread over cells, or drawn out of order.
                    words += ((at, at + 1) for at in reversed(range(start, end)))
                    continue
            if span and follows:
                is_spaced = left - span.right > lines.SPACE * size
                if is_spaced and raw.FPDFText_IsGenerated(layer, start - 1):  # No space is printed.
                    span.tab_stops += (left,)
                span.end, span.right = end, max(right, span.right)
                continue
            left = box.left if is_lone else left  # A vertical font's origin is elsewhere.
            if span:
                yield span
            span = _Span(start, end, left, right, baseline, size, is_sideways)
        if span:
            yield span

    def _is_shuffled(self, start: int, end: int, size: float) -> bool:
        """Return whether a word was drawn in pieces that do not follow one another."""
        if (count := raw.FPDFText_CountRects(self._layer, start, end - start)) < 2:
            return False
        if _ACCENT(self._text, start, end):  # It is drawn over its letter.
            return False
        left, top, right, bottom = (ctypes.c_double() for _ in range(4))
        pieces = []
        for index in range(count):
            raw.FPDFText_GetRect(self._layer, index, left, top, right, bottom)
            pieces.append((left.value, right.value))
        return any(
            b[1] < a[1] - size / 8 or b[0] - a[1] > size / 2 for a, b in itertools.pairwise(pieces)
        )

    def _follows(self, span: _Span, start: int, left: float, baseline: float) -> bool:
        gap, rise = (left - span.right) / span.size, (baseline - span.baseline) / span.size
        if span.is_sideways or gap < -0.3 or not -0.35 < rise < 0.5:
            return False
        if gap < 0.1:
            return True
        before, rules = (
            self._text[span.end - 3 if span.end > 2 else 0 : span.end],
            self._page.vertical_rules,
        )
        if lines.is_gap(before, gap, self._text[start]):
            return False
        return not rules or not lines.is_ruled(rules, span.right, left, baseline + 2)

    def _continues_sideways(self, span: _Span, start: int) -> bool:
        (x, y), (last_x, last_y) = self._origin(start), self._origin(span.end - 1)
        self._size(start)
        a, b = self._matrix.a, self._matrix.b
        across = ((x - last_x) * b - (y - last_y) * a) / (math.hypot(a, b) or 1)
        is_near = abs(across) < span.size / 2 and abs(y - last_y) < 1.6 * span.size
        return abs(b) > abs(a) and is_near

    def _run(self, span: _Span) -> Run:
        start, last = span.start, span.end - 1
        middle = (start + last) // 2
        middle -= self._text[middle].isspace()
        size = span.size
        if last > start:
            size = sorted((size, self._size(middle), self._size(last)))[1]
        left, right, bottom = span.left, span.right, span.baseline - 0.2 * size
        top = bottom + size
        if span.is_sideways:
            for index in (start, last):
                raw.FPDFText_GetLooseCharBox(self._layer, index, box := self._box)
                left, right = min(left, box.left), max(right, box.right)
                bottom, top = min(bottom, box.bottom), max(top, box.top)
        is_bold = all(_BOLD(self._font(index)) for index in (start, last))
        self._ends[start], text = span.end, self._marked(span)
        return Run(text, left, right, bottom, top, size, is_bold, start, tab_stops=span.tab_stops)

    def _marked(self, span: _Span) -> str:
        """Return a span's text, with its struck-out parts and exponents marked."""
        struck = self._struck(span)
        changes = (span.start + at for at in range(1, len(struck)) if struck[at] != struck[at - 1])
        parts = []
        for start, end in itertools.pairwise([span.start, *changes, span.end]):
            part = self._text[start:end]
            for number in reversed(list(_NUMBER.finditer(part))):
                if at := self._exponent(start + number.start(), start + number.end()):
                    part = f"{part[: at - start]}^{part[at - start :]}"
            style = text_style.TextStyle(struck=bool(struck) and struck[start - span.start])
            parts.append(text_style.mark_up(part, style))
        return _printed("".join(parts))

    def _exponent(self, start: int, end: int) -> int:
        """Return the index at which a number's digits become superscript, or 0 if they do not."""
        if (small := self._size(end - 1)) > 0.85 * self._size(start):
            return 0
        if self._origin(end - 1)[1] - self._origin(start)[1] <= small / 4:
            return 0
        return next(at for at in range(start, end) if self._size(at) == small)

    def _struck(self, span: _Span) -> list[bool]:
        """Return whether a stroke crosses each character, or [] if no stroke is near."""
        rules, size = self._page.horizontal_rules, span.size
        low, high = (bisect.bisect(rules, (span.baseline + size * up,)) for up in (0.15, 0.5))
        # A table's rule or a chart's grid runs on past the text.
        near = [
            rule
            for rule in rules[low:high]
            if span.left - size / 2 < rule.low and rule.high < span.right + size / 2
        ]
        indexes = range(span.start, span.end) if near else ()
        middles = (sum(self._sides(index)) / 2 for index in indexes)
        return [any(rule.low < middle < rule.high for rule in near) for middle in middles]

    def _without_overprint(self, runs: list[Run]) -> Iterator[Run]:
        """Merge text runs that draw the same characters in the same place, as fake bold does."""
        yield from (run for run in runs if run.is_vertical)
        for line in lines.group([run for run in runs if not run.is_vertical], tolerance=0.15):
            pile, right = [line[0]], line[0].right
            for run in line[1:]:
                if run.left > right - min(run.size / 3, (run.right - run.left) / 2):
                    yield from self._merged(pile)
                    pile = []
                pile.append(run)
                right = max(right, run.right)
            yield from self._merged(pile)

    def _merged(self, pile: list[Run]) -> list[Run]:
        if len(pile) == 1 and not _DOUBLED(pile[0].text):
            return pile
        indexes = (at for run in pile for at in range(run.start, self._ends[run.start]))
        placed = [(*self._sides(at), self._text[at]) for at in indexes if self._text[at].strip()]
        text, size, last_left, last_right = "", pile[0].size, -math.inf, math.inf
        for left, right, character in sorted(placed):
            if left - last_left < (min(right - left, last_right - last_left)) / 2:
                if character == text[-1]:
                    continue
                return pile  # Different texts overlap, and must not be shuffled together.
            text += " " * (left - last_right > size * 0.15) + character
            last_left, last_right = left, right
        is_single = len(pile) == 1 and len(text.replace(" ", "")) == len(placed)
        return pile if is_single else [pile[0]._replace(text=_printed(text), right=last_right)]

    def _sides(self, index: int) -> tuple[float, float]:
        raw.FPDFText_GetLooseCharBox(self._layer, index, self._box)
        return self._box.left, self._box.right

    def _origin(self, index: int) -> tuple[float, float]:
        raw.FPDFText_GetCharOrigin(self._layer, index, self._x, self._y)
        return self._x.value, self._y.value

    def _size(self, index: int) -> float:
        """Return a character's printed size, and leave its matrix in `_matrix`."""
        raw.FPDFText_GetMatrix(self._layer, index, self._matrix)
        points: float = raw.FPDFText_GetFontSize(self._layer, index)
        return round(abs(points) * math.hypot(self._matrix.c, self._matrix.d), 1) or 1

    def _font(self, index: int) -> bytes:
        self._name.value = b""
        raw.FPDFText_GetFontInfo(self._layer, index, self._name, len(self._name), None)
        return self._name.value

    def _symbol(self, private: re.Match[str]) -> str:
        found = symbol_fonts.to_unicode(private[0], self._font(private.start()).decode("latin-1"))
        return found if len(found) == 1 else private[0]


def _printed(text: str) -> str:
    return lines.normalize(" ".join(_HYPHEN.sub("-", text).split()))
