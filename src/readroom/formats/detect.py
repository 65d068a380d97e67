"""Which bodies have a text to be derived, judged by their first bytes and then their name."""

from readroom.core.source import Body
from readroom.formats import mime

MARKDOWN = "text/markdown"
_ZIP, _OLE, _PDF = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"%PDF-"
COMPRESSIONS = {
    b"\x1f\x8b\x08": "gz",
    b"BZh": "bz2",
    b"\xfd7zXZ\0": "xz",
    b"\x28\xb5\x2f\xfd": "zst",
}
_STARTS = (_ZIP, _OLE, _PDF, *COMPRESSIONS)
_ARCHIVES = (".tar", ".tgz", ".tbz2", ".txz")

_OFFICE = "application/vnd.openxmlformats-officedocument."
_BY_MIME = {
    _OFFICE + "wordprocessingml.document": "docx",
    _OFFICE + "spreadsheetml.sheet": "xlsx",
    _OFFICE + "presentationml.presentation": "pptx",
    "application/vnd.ms-excel": "xls",
    "application/vnd.oasis.opendocument.spreadsheet": "ods",
}
_BY_ENDING = {kind: kind for kind in _BY_MIME.values()}
_BY_ENDING |= {"docm": "docx", "xlsm": "xlsx", "pptm": "pptx"}


def kind_of(body: Body) -> str | None:
    """One of the converters' kinds, or one of `COMPRESSIONS`."""
    head = body.read(0, 16)
    if body.info.is_utf8 or not head.startswith(_STARTS):
        is_notebook = body.info.name.lower().endswith(".ipynb") or "ipynb" in (body.info.mime or "")
        return "ipynb" if is_notebook and b"{" in head else None
    if head.startswith(_PDF):
        return "pdf"
    name = body.info.name.lower()
    for start, compression in COMPRESSIONS.items():
        if head.startswith(start):
            is_real = compression != "bz2" or head[4:10] in (b"1AY&SY", b"\x17rE8P\x90")
            is_archive = name.endswith(_ARCHIVES) or inner_name(name).endswith(_ARCHIVES)
            return compression if is_real and not is_archive else None
    return (
        _BY_ENDING.get(name.rpartition(".")[2])
        or _BY_MIME.get(mime.essence(body.info.mime or ""))
        or _BY_MIME.get(mime.signature(body.read(0, mime.HEAD_BYTES)) or "")
    )


def listed_type(body: Body) -> str | None:
    """The type of the derived text, if there is one. Nothing is converted."""
    kind = kind_of(body)
    if kind in COMPRESSIONS.values():
        return mime.by_name(inner_name(body.info.name)) or mime.PLAIN
    return MARKDOWN if kind else None


def inner_name(name: str) -> str:
    stem, _, ending = name.rpartition(".")
    return stem if ending.lower() in COMPRESSIONS.values() else name


def may_differ_from(data: bytes) -> bool:
    """Whether a file with these bytes may read as a text that they do not show."""
    if not data or data[0] not in _FIRST_BYTES:
        return False
    return data.startswith(_OPAQUE) or (b"{" in data[:4] and b'"nbformat"' in data)


_OPAQUE = (*_STARTS, b"SQLite format 3\0")
_FIRST_BYTES = {start[0] for start in (*_OPAQUE, b"{", b"\xef")}
