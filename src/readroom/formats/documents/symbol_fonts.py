"""Map symbol fonts to Unicode. In the Symbol font, "10 ms" is displayed as "10 μs"."""

_SYMBOL = dict(
    zip(
        (*range(0x20, 0x7F), *range(0xA1, 0xE0), 0xE5, 0xF2),
        " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾"
        "αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼"
        "ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…|—↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓∑∫",
        strict=True,
    )
)
# Of the picture fonts, only the boxes, marks and arrows.
_WINGDINGS = dict(
    zip(
        b"lnopqru\x9f\xa1\xa7\xa8\xdf\xe0\xe1\xe2\xe7\xe8\xfb\xfc\xfd\xfe",
        "●■☐☐☐☐◆•○▪☐←→↑↓←→✗✓☒☑",
        strict=True,
    )
)
_WINGDINGS_2 = dict(zip(b"OPQRST\xa3", "✗✓☒☑☒☒☐", strict=True))
FONT_NAMES = frozenset({"Symbol", "Wingdings", "Wingdings 2"})
_FONTS = {
    name: table | {0xF000 + code: char for code, char in table.items()}
    for name, table in {
        "symbol": _SYMBOL,
        "symbolmt": _SYMBOL,
        "wingdings": _WINGDINGS,
        "wingdings2": _WINGDINGS_2,
    }.items()
}


def to_unicode(text: str, font: str) -> str:
    """Return the characters that a font displays for `text`. PDF font prefixes are ignored."""
    table = _FONTS.get(font.rpartition("+")[2].partition("-")[0].replace(" ", "").lower())
    return text.translate(table) if table else text
