"""Repair characters that a PDF maps to the wrong Unicode, and mark glyphs with no mapping."""

import re
import unicodedata

import pypdfium2.raw as raw

UNKNOWN = "\ufffd"

# The Equivalent_Unified_Ideograph of U+2E80 to U+2EF3, or the radical itself if it has none. From
# EquivalentUnifiedIdeograph-15.0.0.txt, © 2022 Unicode, Inc., unicode.org/terms_of_use.html.
_RADICALS = (
    "⺀厂乛乚乙亻冂𠘨刀刂卜㔾小小兀尣尢𡯂巳幺彑𫜹忄心扌攵⺚旡日月歺母民氵氺灬爫爫丬牛"
    "犭王𤴔目示礻𥫗糹纟罓罒㓁冗𦉫羊𦍌𦍋耂肀聿肉𦥑艹艹艹虎衤覀西见角𧢲讠贝𧾷车辶辶辶邑"
    "钅長镸长门𨸏阝雨青韦页风飞食𩙿飠饣𩠐马骨鬼鱼鸟卤麦黄黾斉齐歯齿竜龙龜亀龟"
)
# Fonts share a glyph between a radical and its kanji, and PDF writers often name the radical.
_LOOK_ALIKES = {chr(code): kanji for code, kanji in enumerate(_RADICALS, 0x2E80)}
_LOOK_ALIKES |= {"⼾": "戸", "⿊": "黒"}  # Unicode gives 戶 and 黑, but Japanese fonts draw these.
# No-break space, radicals, compatibility ideographs and Latin ligatures.
_LOOK_ALIKE = re.compile("[\xa0\u2e80-\u2fd5\uf900-\ufb06\U0002f800-\U0002fa1d]")


def mend(text: str) -> str:
    """Replace each look-alike Unicode character with the one that a person would type."""
    return _LOOK_ALIKE.sub(
        lambda found: _LOOK_ALIKES.get(found[0]) or unicodedata.normalize("NFKC", found[0]), text
    )


def mark_unmapped(layer: object, text: str) -> str:
    """Put U+FFFD in a page's text for each glyph that its font does not map to Unicode."""
    # Asking about every character of every page would be slow.
    sample = [*range(0, len(text), 7), *(one.start() for one in re.finditer("[\1-\10]", text))]
    if not any(raw.FPDFText_HasUnicodeMapError(layer, at) == 1 for at in sample):
        return text
    unmapped = {at for at in range(len(text)) if raw.FPDFText_HasUnicodeMapError(layer, at) == 1}
    # PDFium gives the glyph's code instead. In TeX's bitmap fonts that is ASCII, and reads well.
    if len(unmapped) > 20 and sum(text[at] in "aeiou" for at in unmapped) > len(unmapped) / 5:
        return text
    return "".join(UNKNOWN if at in unmapped else one for at, one in enumerate(text))
