"""Detect a text's encoding with Firefox's detector, and map WHATWG labels to Python codecs."""

import codecs
import contextlib
import functools
import locale
import os
import re
import unicodedata
from typing import NamedTuple

import webencodings
from chardetng_py import EncodingDetector

from readroom.core import lazy_re
from readroom.core.errors import SetupError


class Encoding(NamedTuple):
    name: str
    codec: str

    @property
    def unit(self) -> int:
        """Return the size of a code unit in bytes: 2 for UTF-16, otherwise 1."""
        return 2 if self.codec.startswith("utf-16") else 1


UTF8 = Encoding("utf-8", "utf-8")
# The codecs with kana or kanji that `guess` can name, but for UTF-8 and ISO-2022-JP.
IDEOGRAPHIC = ("cp932", "euc_jp", "gbk", "big5hkscs", "cp949")
REPLACE = "readroom.replace"  # The error handler to decode with.
_NOT_TEXT = lazy_re.compile("[\x01-\x07\x0e-\x1a\x1c-\x1f\x7f-\x9f\ue000-\uf8ff\ufffd-\uffff]")
_ASCII_OR_KANA = lazy_re.compile("[\t-\r -~\u3000-\u3002\u3041-\u30ff\uff01-\uff9f]")
# A lone character may be a Western quote or dash before a letter, as the 's of 1990's is.
_WORD = lazy_re.compile("[^\0-\x7f]{2,}|(?<![A-Za-z ])[^\0-\x7f痴](?![A-Za-z])")
# The high bytes that make a guess sure. Kanji in EUC-JP, without kana, pass for Chinese or Korean.
_ENOUGH_BYTES = {"cp932": 6, "gb18030": 48, "big5hkscs": 48, "cp949": 48}
_NO_BOM = webencodings.lookup("ascii")
_CHARACTER_SETS = (b"(", b")", b".", b"$", b"$(", b"$)")
_SHIFT_SEQUENCES = (
    *(b"\x1b" + which + bytes([final]) for which in _CHARACTER_SETS for final in b"@ABCDFIJOPQ"),
    *(b"\x1b0", b"A", b"\n", b"\x0e", b"\x0f", b"~{", b"~}"),
)


def named(label: str) -> Encoding:
    """Return the encoding with this web label or Python name, or raise `SetupError`."""
    if web := webencodings.lookup(label):
        codec = web.codec_info.name  # The web's ISO-2022-JP has half-width katakana too.
        return Encoding(web.name, "iso2022_jp_ext" if codec == "iso2022_jp" else codec)
    try:
        if "\n".encode(label) == b"\n":
            return Encoding(label, codecs.lookup(label).name)
    except LookupError:
        pass
    raise SetupError(
        f"{label!r} is not an encoding that readroom reads. "
        "Try one such as shift_jis, euc-jp, utf-16le or windows-1252."
    )


def announced(head: bytes, chosen: str | None) -> Encoding | None:
    """Return the encoding given by a byte-order mark or by the user's choice of UTF-16, if any."""
    if (marked := webencodings.decode(head[:3], _NO_BOM)[1]) is not _NO_BOM:
        return named(marked.name)
    return named(chosen) if chosen and named(chosen).unit > 1 and b"\0" in head else None


def of_head(head: bytes, chosen: str | None) -> Encoding | None:
    """Return the encoding given by a byte-order mark, UTF-16 if the bytes resemble it, or None."""
    if (marked := announced(head, chosen)) or (b"\0" not in head and is_utf8(head)):
        return marked
    head = head[:2048]
    # Any two letters read as a kanji, so what may be 8-bit text needs more proof.
    narrow = head.replace(b"\0", b"").decode("utf-8", "replace")
    may_be_narrow = b"\0\0\0" in head or (len(head) > 8 and not _NOT_TEXT.search(narrow))
    needed, found = 0.5 if may_be_narrow else 0.1 if b"\0" in head else 0.4, []
    for label in ("utf-16le", "utf-16be"):
        text = head[: len(head) // 2 * 2].decode(label, "replace").replace("\0", "")
        is_text = len(text) > 1 and len(_NOT_TEXT.findall(text)) * 100 <= len(text)
        if is_text and (count := len(_ASCII_OR_KANA.findall(text))) > needed * len(text):
            found.append((count, text.count("\n"), label))
    return named(max(found)[2]) if found else None


def guess(data: bytes) -> Encoding:
    """Guess the encoding of a small, complete text that uses a single encoding."""
    return UTF8 if is_utf8(data) and b"\x1b$" not in data else guess_legacy(data.splitlines())


def suggests_japanese(path: str) -> bool:
    """Return whether a file's path or the user's locale is Japanese."""
    language = (
        os.environ.get("LC_ALL") or os.environ.get("LANG") or locale.setlocale(locale.LC_CTYPE)
    )
    words = re.findall("[ぁ-ヿ一-鿿]+", path)
    return language.lower().startswith("ja") or any(map(_is_everyday_japanese, words))


def guess_legacy(lines: list[bytes], is_japanese: bool = False) -> Encoding:
    """Guess the encoding of lines that are not UTF-8. `is_japanese` decides only doubtful cases."""
    if (sample := b"\n".join(lines)).isascii():
        return named("iso-2022-jp")
    # One bad byte makes the detector rule an encoding out, so it is not shown the odd bad line.
    for codec in IDEOGRAPHIC:
        sound = [line for line in lines if "\ufffd" not in line.decode(codec, REPLACE)]
        lines = sound if len(sound) * 4 >= len(lines) * 3 else lines
    detector = EncodingDetector()
    detector.feed(b"\n".join(lines), last=False)  # A writer may be half-way through a character.
    found = named(detector.guess(tld=None, allow_utf8=False))
    if is_japanese and is_doubtful(lines, found):
        words = re.findall("[^\0-\x7f]+", text := sample.decode("euc_jp", REPLACE))
        is_latin = re.search("[a-z][^\0-\x7f][a-z]", text)  # As Größe is.
        if not is_latin and all(map(_is_everyday_japanese, words)):
            return named("euc-jp")
    return named("shift_jis") if found.codec != "cp932" and _is_shift_jis(sample, found) else found


def _is_shift_jis(sample: bytes, rival: Encoding) -> bool:
    """Recognise Shift_JIS that the detector misses: very short text, or half-width katakana."""
    text = sample.decode("cp932", "replace")
    runs, words = re.findall("[^\0-\x7f]+", text), _WORD.findall(text)
    if re.fullmatch("[｡-ﾟ]+", joined := "".join(runs)):
        # Other scripts fit these bytes too, but their voicing marks follow the wrong letters.
        is_sound = not re.search("[\u3099\u309a]", unicodedata.normalize("NFKC", text))
        sign = "[ﾞﾟ]" if rival.codec in (*IDEOGRAPHIC, "gb18030") else "[ｱ-ｿﾞﾟ]"
        return is_sound and len(joined) > 2 * len(runs) and bool(re.search(sign, joined))
    return 2 * sum(map(_is_everyday_japanese, words)) > len(runs)


def _is_everyday_japanese(word: str) -> bool:
    """Return whether at least half of a word is kana or common (JIS level 1) kanji."""
    common = sum(0x81 <= char.encode("cp932", "replace")[0] <= 0x98 for char in word)
    return 2 * common >= len(word) and not _NOT_TEXT.search(word)


def is_doubtful(lines: list[bytes], guessed: Encoding) -> bool:
    """Return whether these lines have too few different words to be sure of the guess."""
    words = set(re.findall(rb"[A-Za-z\x80-\xff]+", b"\n".join(lines)))
    high_bytes = sum(byte > 0x7F for word in words for byte in word)
    return 0 < high_bytes < _ENOUGH_BYTES.get(guessed.codec, 16)


def decode(data: bytes) -> str:
    """Decode a small, complete text, such as a file name, by guessing its encoding."""
    text: str = webencodings.decode(data, guess(data).name)[0]
    return text


def of_labelled(data: bytes, label: str | None) -> Encoding:
    """Return an HTML page's or email's encoding, trusting `label` only for non-UTF-8 that fits."""
    if marked := announced(data, None):
        return marked
    with contextlib.suppress(SetupError, ValueError):
        if label and not is_utf8(data) and (found := named(label)).unit == 1:
            data.decode(found.codec)
            return found
    return guess(data)


def decode_labelled(data: bytes, label: str | None) -> str:
    return data.decode(of_labelled(data, label).codec, REPLACE).removeprefix("\ufeff")


def is_utf8(data: bytes) -> bool:
    """Return whether these bytes are valid UTF-8. They may end in half a character."""
    try:
        return data.isascii() or bool(codecs.utf_8_decode(data, "strict", False))
    except UnicodeDecodeError:
        return False


def is_plain(data: bytes) -> bool:
    """Return whether these bytes decode alike in every encoding that the detector can name."""
    return data.isascii() and not (b"\x1b" in data and b"\x1b$" in data)


def _replace(error: UnicodeError) -> tuple[str, int]:
    """Decoding error handler: return a Japanese vendor character such as ①, or else U+FFFD."""
    assert isinstance(error, UnicodeDecodeError)
    first = {"euc_jp": 0xA1, "iso2022_jp_ext": 0x21}.get(error.encoding, 0x100)
    cells = [byte - first for byte in error.object[error.start : error.start + 2]]
    if len(cells) < 2 or not all(0 <= cell < 94 for cell in cells):
        return "\ufffd", error.end
    lead, trail = divmod(cells[0] * 94 + cells[1], 188)  # As in the WHATWG Encoding Standard.
    pair = lead + (0x81 if lead < 0x1F else 0xC1), trail + (0x40 if trail < 0x3F else 0x41)
    return bytes(pair).decode("cp932", "replace")[0], error.start + 2


codecs.register_error(REPLACE, _replace)


@functools.cache
def states_of(codec: str) -> frozenset[int]:
    """Return a codec's valid decoder states. Any other state crashes an ISO-2022 decoder."""
    decoder = codecs.getincrementaldecoder(codec)("replace")
    found = [decoder.getstate()[1]]
    for state in found:  # It grows until no shift leads anywhere new.
        for shift in _SHIFT_SEQUENCES:
            decoder.setstate((b"", state))
            decoder.decode(shift)
            if (reached := decoder.getstate()[1]) not in found:
                found.append(reached)
    return frozenset(found)
