"""Get a picture or an embedded file out of a document, in a form that a model can read.

Other bytes are never given out, since a secret in them could not be masked.
"""

import io
import re

from readroom.core import humanize, limits
from readroom.core.errors import Unreadable
from readroom.core.source import MemoryBody
from readroom.formats import detect, documents, mime
from readroom.formats.documents import errors
from readroom.formats.documents.markdown import PictureFound, Writer
from readroom.formats.documents.ooxml import OLE

_OLD_FORMATS = {
    "WordDocument": "doc",
    "Workbook": "xls",
    "PowerPoint Document": "ppt",
}  # By stream.
_PREFACE = "[The text of an embedded file. Its own pages and pictures cannot be shown.]\n\n"
_ADVICE = "Save the document as a PDF, and read its page with ?page=N."


def extract(kind: str, data: bytes, number: int) -> tuple[str, bytes]:
    """Return the MIME type and bytes of the Nth picture, or of the Nth embedded file's text."""
    out = Writer(wanted_picture=number)
    try:
        documents.convert(kind, data, out=out)
    except PictureFound as found:
        name, content = _unwrapped(found.name, found.data)
    else:
        count = humanize.counted(len(out.pictures), "picture")
        raise Unreadable(f"it has {count}. Give a number that a marker in its text shows.")
    if len(content) > limits.PICTURE_BYTES:
        raise errors.picture_too_large()
    if re.search(r"/media/[^/]*\.pdf$", name):  # As Office for Mac stores a pasted picture.
        return "image/png", documents.render_page(content, 1)
    body = MemoryBody(content, name=name)
    if (inner := detect.kind_of(body)) in detect.CONVERTERS:
        text = documents.convert(inner or "", content, out=Writer(is_embedded=True)).markdown
        return detect.MARKDOWN, (_PREFACE + text).encode("utf-8", "replace")
    if (form := mime.kind_of(body)).is_picture or (content and form.is_text):
        return form.mime, content
    if name.lower().endswith(documents.METAFILES):
        raise Unreadable(f"it is an EMF or WMF drawing, which cannot be shown. {_ADVICE}")
    raise Unreadable(f"it is in a format that cannot be shown. {_ADVICE}")


def _unwrapped(name: str, data: bytes) -> tuple[str, bytes]:
    """Return the PDF or Office file inside an OLE object, or no bytes if it holds neither."""
    if not data.startswith(OLE):
        return name, data
    from xlrd.compdoc import CompDoc  # type: ignore[import-untyped]

    with documents.translate_errors("OLE object"):
        storage = CompDoc(data, logfile=io.StringIO())
        streams = {entry.name for entry in storage.dirlist}
        for stream in sorted(streams & {"CONTENTS", "Package", "\x01Ole10Native"}):
            content = storage.get_named_stream(stream) or b""
            if start := re.search(rb"%PDF-|PK\x03\x04", content[:4096]):
                return "", content[start.start() :]
    for stream in sorted(streams & _OLD_FORMATS.keys()):
        return f"embedded.{_OLD_FORMATS[stream]}", data
    return name, b""
