"""Distinguish a text's UTF-8 lines, even if damaged, from lines in a legacy encoding. No I/O."""

from collections.abc import Iterator

from readroom.core import lazy_re
from readroom.formats import encodings

_WIDE = rb"(?:[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3})"
_CUT = rb"\xff|[\xe0-\xf4][\x80-\xbf]{1,2}(?![\x80-\xff])"
# What a UTF-8 line has and a legacy line seldom does: a run of high bytes that is valid as a whole,
# or a wide character before another. Matching the first byte alone lets `re` skip quickly.
_CANDIDATE = lazy_re.compile(
    rb"[\xc2-\xf4](?:(?<![\x80-\xfe].)[\x80-\xbf](?:(?<=[\xe0-\xf4].)[\x80-\xbf]{1,2})?"
    rb"(?:[\xc2-\xdf][\x80-\xbf]|[\xe0-\xf4][\x80-\xbf]{1,3})*+(?![\x80-\xfe])"
    rb"|(?<=[\xe0-\xef])[\x80-\xbf]{2}(?:%b|%b|[\xe0-\xf4](?![\x80-\xff])))" % (_WIDE, _CUT)
)
_DAMAGE = lazy_re.compile(_CUT + rb"|(?:[\xc2\xc3]|(?<![A-Za-z])[\xc4-\xf4])\r?\Z")
# Two-byte characters arise by accident, so they count only in a Latin word or a long one.
_CONVINCING = lazy_re.compile(
    "[\u0800-\ufffc\U00010000-\U0010ffff]+|[\x80-\u07ff]{5,}"
    "|(?<=[A-Za-z])[\x80-\u024f]|[\x80-\u024f](?=[A-Za-z])"
)
_TWO_BYTE_LEAD = lazy_re.compile(rb"[\xc2-\xdf]")


def legacy_lines(data: bytes, line_end: bytes) -> Iterator[bytes]:
    """Yield the lines that are in a legacy encoding, as opposed to valid or damaged UTF-8."""
    if b"\x1b$" in data or not encodings.is_utf8(data):
        for line in data.split(line_end):
            if line.isascii():
                is_legacy = not encodings.is_plain(line)
            else:
                is_legacy = not (
                    encodings.is_utf8(_DAMAGE.sub(b"", line) + b"\n")
                    or (_CANDIDATE.search(line) and _is_convincing(line))
                )
            if is_legacy:
                yield line


def spans(data: bytes, line_end: bytes, codec: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end of the UTF-8 lines among lines of the legacy `codec`."""
    # In ISO-2022-JP, ASCII bytes may be kanji.
    if "2022" not in codec and encodings.is_utf8(data) and not _TWO_BYTE_LEAD.search(data):
        yield 0, len(data)
        return
    end = 0
    while found := _CANDIDATE.search(data, end):
        start = data.rfind(line_end, 0, found.start()) + 1
        end = data.find(line_end, found.start()) + 1 or len(data)
        line = data[start:end]
        if _is_convincing(line) or (encodings.is_utf8(line) and not _is_ideographic(line, codec)):
            yield start, end


def _is_ideographic(line: bytes, codec: str) -> bool:
    is_multibyte = codec in (*encodings.IDEOGRAPHIC, "gb18030")
    return is_multibyte and "\ufffd" not in line.decode(codec, encodings.REPLACE)


def _is_convincing(line: bytes) -> bool:
    """Return whether a line has enough valid multibyte UTF-8 to outweigh its invalid bytes."""
    text = line.replace(b"\xff", b"").replace(b"\xef\xbf\xbd", b"\xef\xbf\xbc")
    decoded = text.decode("utf-8", "replace")
    weight = sum(len(run) ** 2 for run in _CONVINCING.findall(decoded))
    return weight >= max(1, decoded.count("\ufffd"))
