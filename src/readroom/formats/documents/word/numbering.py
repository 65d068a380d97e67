"""Compute Word's automatic list and heading numbers, which cross-references rely on."""

import re

from readroom.formats.documents.ooxml import Element, attribute, find

_ROMAN = [tens + ones for tens in ("", "x", "xx", "xxx") for ones in
          ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")][1:]  # fmt: skip
_SEQUENCES = {
    "lowerLetter": list("abcdefghijklmnopqrstuvwxyz"),
    "upperLetter": list("ABCDEFGHIJKLMNOPQRSTUVWXYZ"),
    "lowerRoman": _ROMAN,
    "upperRoman": [numeral.upper() for numeral in _ROMAN],
    "decimalEnclosedCircle": [chr(code) for code in range(0x2460, 0x2474)],
    "aiueoFullWidth": list("アイウエオカキクケコサシスセソタチツテト"),
    "irohaFullWidth": list("イロハニホヘトチリヌルヲワカヨタレソツネ"),
    "japaneseCounting": list("一二三四五六七八九十"),
}


def value(element: Element | None, path: str) -> str:
    return attribute(find(element, path), "val")


class Numbering:
    def __init__(self, parts: list[Element]) -> None:
        self._lists = {attribute(n, "numId"): n for p in parts for n in p.iterfind("{*}num")}
        self._levels = {
            attribute(scheme, "abstractNumId"): {
                int(attribute(level, "ilvl", "0")): level for level in scheme.iterfind("{*}lvl")
            }
            for part in parts
            for scheme in part.iterfind("{*}abstractNum")
        }
        self._counts: dict[str, dict[int, int]] = {}
        self._started: set[str] = set()

    def next(self, name: str, depth: int) -> str:
        """Advance a list and return its next label: a number, "-" for a bullet, or "" for none."""
        scheme = value(self._lists.get(name), "abstractNumId")
        levels = self._levels.get(scheme, {})
        if depth not in levels:
            return ""
        counts = self._counts.setdefault(scheme, {})
        if name not in self._started:
            self._started.add(name)
            for override in self._lists[name].iterfind("{*}lvlOverride"):
                if start := value(override, "startOverride"):
                    counts[int(attribute(override, "ilvl", "0"))] = int(start) - 1

        def first(level: int) -> int:
            return int(value(levels.get(level), "start") or 1)

        def numeral(found: re.Match[str]) -> str:
            level = int(found[1]) - 1
            count = counts.get(level, first(level))
            sequence = _SEQUENCES.get(value(levels.get(level), "numFmt"), [])
            return sequence[count - 1] if 0 < count <= len(sequence) else str(count)

        counts[depth] = counts.get(depth, first(depth) - 1) + 1
        for deeper in [level for level in counts if level > depth]:
            del counts[deeper]
        style = value(levels[depth], "numFmt")
        if style in ("bullet", "none"):
            return "-" if style == "bullet" else ""
        return re.sub(r"%(\d)", numeral, value(levels[depth], "lvlText")).strip()
