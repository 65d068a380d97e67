"""Tell text from binary by content, and name the MIME type.

The table is our own because the system's differs from one machine to the next, and calls `.ts` a
video on most.
"""

import codecs
import re
from typing import NamedTuple

from readroom.core.source import Body
from readroom.formats import encodings

HEAD_BYTES = 8192
_HOLE_REACH = 32 * HEAD_BYTES
_MOST_HOLES = 256
PLAIN = "text/plain"
BINARY = "application/octet-stream"

_ENDINGS = {
    "application/json": "json geojson har",
    "application/jsonl": "jsonl ndjson",
    "application/sql": "sql",
    "application/toml": "toml",
    "application/xml": "xml xsd xsl xslt wsdl csproj",
    "application/yaml": "yaml yml",
    "image/svg+xml": "svg",
    "text/css": "css",
    "text/csv": "csv",
    "text/html": "html htm",
    "text/javascript": "js mjs cjs jsx",
    "text/markdown": "md markdown mdx",
    "text/tab-separated-values": "tsv",
    "text/x-c": "c h",
    "text/x-c++": "cc cpp cxx hpp",
    "text/x-csharp": "cs",
    "text/x-diff": "diff patch",
    "text/x-go": "go",
    "text/x-java": "java",
    "text/x-kotlin": "kt kts",
    "text/x-php": "php",
    "text/x-powershell": "ps1 psm1",
    "text/x-python": "py pyi",
    "text/x-rst": "rst",
    "text/x-ruby": "rb",
    "text/x-rust": "rs",
    "text/x-shellscript": "sh bash zsh",
    "text/x-swift": "swift",
    "text/x-typescript": "ts tsx mts cts",
    PLAIN: "txt log ini cfg conf properties bat",
}
_TEXT_TYPES = {ending: mime for mime, endings in _ENDINGS.items() for ending in endings.split()}
_BINARY_TYPES = (
    *("image/", "audio/", "video/", "font/", BINARY, "application/pdf", "application/zip"),
    *("application/gzip", "application/x-gzip", "application/x-tar", "application/wasm"),
    *("application/msword", "application/vnd.ms-", "application/vnd.openxmlformats"),
    *("application/vnd.oasis", "application/vnd.sqlite", "application/x-protobuf"),
)
_ALSO_VIDEO = {"ts", "mts"}
# Text has tabs, line ends, form feeds, escapes and backspaces, and few other control bytes.
_ORDINARY_BYTES = bytes(range(8, 14)) + b"\x1b" + bytes(range(32, 256))


class Kind(NamedTuple):
    mime: str
    is_text: bool

    @property
    def is_picture(self) -> bool:
        return not self.is_text and self.mime.startswith("image/")


def by_name(name: str) -> str | None:
    """Return the MIME type for a file name with a known text extension, or None for other names."""
    ending = _ending(name)
    return None if ending in _ALSO_VIDEO else _TEXT_TYPES.get(ending)


def essence(mime: str) -> str:
    return mime.partition(";")[0].strip().lower()


def is_json(mime: str) -> bool:
    return essence(mime).endswith(("/json", "+json"))


def is_textual(mime: str) -> bool:
    """Return False only for MIME types that are known not to be text."""
    kind = essence(mime)
    return kind.endswith(("+xml", "+json")) or not kind.startswith(_BINARY_TYPES)


def kind_of(body: Body) -> Kind:
    """Return a body's MIME type and whether it is text, judging by its first bytes."""
    body = body.unmasked
    if not body.info.is_utf8:
        head = body.read(0, HEAD_BYTES)
        declared = None if body.info.mime in (None, BINARY) else body.info.mime
        if (declared and not is_textual(declared)) or not (
            _is_text(head, body.info.encoding) or _is_text_with_holes(body, head)
        ):
            # A signature knows a JPEG from a PNG, but not what a zip file is for.
            is_specific = declared and not is_textual(declared) and "image/" not in declared
            return Kind((declared if is_specific else signature(head) or declared) or BINARY, False)
    named = _TEXT_TYPES.get(_ending(body.info.name), PLAIN)
    return Kind(named if body.info.mime in (None, BINARY) else body.info.mime or named, True)


def signature(head: bytes) -> str | None:
    """Return the MIME type of the binary format that these first bytes announce, if any."""
    import filetype

    found: str | None = filetype.guess_mime(head)
    return found


def _ending(name: str) -> str:
    return name.rpartition(".")[2].lower() if "." in name else ""


def _is_text_with_holes(body: Body, head: bytes) -> bool:
    """Return whether a body is text apart from runs of NULs, as a crash or log rotation leaves."""
    if b"\0" not in head or signature(head):
        return False
    if head.count(0) > HEAD_BYTES // 2 and body.size > HEAD_BYTES:  # Look past the hole.
        head = body.read(0, _HOLE_REACH)
        head += body.read(max(len(head), body.size - HEAD_BYTES), HEAD_BYTES)
    pieces = re.split(rb"\0+", head, maxsplit=_MOST_HOLES)
    rest = b"".join(pieces)[:HEAD_BYTES]
    lines = rest.count(b"\n")
    # Where records are padded with NULs, there are more runs than lines.
    has_lines = len(pieces) <= lines + 2 and (
        len(rest) < lines * 1000 or (encodings.is_utf8(rest) and (lines > 0 or not pieces[0]))
    )
    has_few_controls = len(rest.translate(None, _ORDINARY_BYTES)) * 50 < len(rest)
    return has_lines and has_few_controls and _is_text(rest, None)


def _is_text(head: bytes, chosen: str | None) -> bool:
    if head.startswith(b"%PDF-"):  # The one common binary format that can be all ASCII.
        return False
    wide = encodings.of_head(head, chosen)
    if wide is not None and wide.unit > 1:
        text = re.sub("\0{4,}", "", head.decode(wide.codec, "replace"))
        return "\0" not in text and not (chosen and signature(head))
    controls = head.translate(None, _ORDINARY_BYTES)
    if controls.count(0) * 100 > len(head):
        return False
    if not controls or head.isascii():
        return True
    # Separators such as FIX's are fine in UTF-8. Among other high bytes, many mean noise.
    is_utf8 = len(head) > 64 and "\ufffd" not in codecs.utf_8_decode(head, "replace", False)[0]
    few = len(controls) * 50 <= len(head) and b"\0" not in controls
    return is_utf8 or (few and not signature(head))
