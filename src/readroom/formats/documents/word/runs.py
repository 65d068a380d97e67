"""Work out what a run of Word text displays: its style, symbols and form fields."""

import re
from collections.abc import Callable

from readroom.formats.documents import symbol_fonts, text_style
from readroom.formats.documents.ooxml import Element, attribute, find, tag
from readroom.formats.documents.word.numbering import value

_MARKS = ("{*}strike", "{*}dstrike", "{*}vertAlign", "{*}vanish")
_RUBY = re.compile(r"\s*EQ\b.*\\o\\a\w\(\\s\\up *\d+\(.*\)[,;](.*)\)\s*")


class Styles:
    def __init__(self, parts: list[Element]) -> None:
        self._by_id = {attribute(s, "styleId"): s for p in parts for s in p.iterfind("{*}style")}
        self._lineages: dict[str, list[Element]] = {}

    def lineage(self, name: str) -> list[Element]:
        if name not in self._lineages:
            lineage = self._lineages[name] = []
            style = self._by_id.get(name)
            while style is not None and style not in lineage:
                lineage.append(style)
                style = self._by_id.get(value(style, "basedOn"))
        return self._lineages[name]

    def may_restyle(self, parent: Element) -> bool:
        """Return whether any text run may be hidden, struck out, raised, lowered or a symbol."""
        for setting in parent.iter(*_MARKS, "{*}rStyle", "{*}pStyle", "{*}rFonts"):
            if tag(setting) == "rFonts":
                if not symbol_fonts.FONT_NAMES.isdisjoint(setting.values()):
                    return True
            elif not tag(setting).endswith("Style") or any(
                next(style.iter(*_MARKS), None) is not None
                for style in self.lineage(attribute(setting, "val"))
            ):
                return True
        return False

    def styled_run(self, run: Element, text: str) -> tuple[str, text_style.TextStyle]:
        if tag(run) != "r" or find(run, "t") is None:
            return text, text_style.PLAIN
        names = value(run, "rPr/rStyle"), value(run.getparent(), "pPr/pStyle")
        owners = [run, *self.lineage(names[0]), *self.lineage(names[1])]
        settings = {tag(one): one for owner in owners[::-1] for one in owner.iterfind("{*}rPr/*")}
        if _is_on(settings.get("vanish")):
            return "", text_style.PLAIN
        text = symbol_fonts.to_unicode(text, attribute(settings.get("rFonts"), "ascii"))
        is_struck = _is_on(settings.get("strike")) or _is_on(settings.get("dstrike"))
        align = text_style.VERTICAL_ALIGNS.get(attribute(settings.get("vertAlign"), "val"), "")
        return text, text_style.TextStyle(is_struck, align)


def _is_on(setting: Element | None) -> bool:
    return setting is not None and attribute(setting, "val") not in ("0", "false", "off")


def _symbol(symbol: Element) -> str:
    code = int(attribute(symbol, "char", "20"), 16)
    return symbol_fonts.to_unicode(chr(code), attribute(symbol, "font"))


def _check_box(box: Element) -> str:
    state = find(box, "checked")
    return "☑" if _is_on(find(box, "default") if state is None else state) else "☐"


def _choice(drop_down: Element) -> str:
    entries = [attribute(entry, "val") for entry in drop_down.iterfind("{*}listEntry")]
    at = int(value(drop_down, "result") or value(drop_down, "default") or 0)
    return "".join(entries[at : at + 1])


def _ruby_base(instruction: Element) -> str:
    found = _RUBY.fullmatch((instruction.text or "")[:300])
    return found[1] if found else ""


SPECIAL: dict[str, Callable[[Element], str]] = {
    "sym": _symbol,
    "checkBox": _check_box,
    "ddList": _choice,
    "instrText": _ruby_base,
}
