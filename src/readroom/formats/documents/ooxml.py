"""Read the zip of XML parts that makes up an Office file."""

import functools
import io
import posixpath
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any
from urllib.parse import unquote

from lxml import etree

from readroom.core import limits
from readroom.core.humanize import size
from readroom.formats.documents import errors

Element = etree._Element
_NO_MEMORY = 2  # libxml2 reports it as a syntax error with this code.
_PARSING: dict[str, Any] = {"resolve_entities": False, "remove_comments": True, "remove_pis": True}
OLE = b"\xd0\xcf\x11\xe0"


class Package:
    def __init__(self, data: bytes) -> None:
        refuse_encrypted(data)
        self._zip = zipfile.ZipFile(io.BytesIO(data))
        self._parts = {p.filename.replace("\\", "/").lower(): p for p in self._zip.infolist()}
        self._unpacked = 0
        # For parts that many others share, which must count once against the limit.
        self.template = functools.cache(self.xml)

    def __contains__(self, name: str) -> bool:
        return name.lower() in self._parts

    @contextmanager
    def open(self, name: str) -> Iterator[IO[bytes]]:
        """Open a part (a file in the zip), and count its size against the unpacking limit."""
        part = self._parts[name.lower()]
        if part.flag_bits & 1:
            raise errors.encrypted()
        self._unpacked += part.file_size
        if self._unpacked > limits.UNPACKED_BYTES:
            raise errors.over(f"{size(limits.UNPACKED_BYTES)} when unpacked")
        try:
            with self._zip.open(part) as file:
                yield file
        except etree.XMLSyntaxError as error:
            if getattr(error, "code", None) == _NO_MEMORY:
                raise MemoryError from None
            raise

    def picture(self, name: str) -> bytes:
        if self._parts[name.lower()].file_size > limits.PICTURE_BYTES:
            raise errors.picture_too_large()
        with self.open(name) as file:
            return file.read(limits.PICTURE_BYTES)

    def xml(self, name: str) -> Element:
        with self.open(name) as file:
            return etree.parse(file, etree.XMLParser(**_PARSING)).getroot()

    def elements(self, name: str, *tags: str) -> Iterator[Element]:
        """Stream a part's XML elements with these tags. Each is freed when the next is read."""
        with self.open(name) as file:
            for _, element in etree.iterparse(file, tag=[f"{{*}}{t}" for t in tags], **_PARSING):
                yield element
                element.clear()
                while element.getprevious() is not None:
                    del element.getparent()[0]

    def links(self, name: str) -> dict[str, tuple[str, str]]:
        """Return the type and target of each of a part's relationships, by id."""
        folder, file = posixpath.split(name)
        listing = posixpath.join(folder, "_rels", f"{file}.rels")
        links = {}
        for link in self.xml(listing) if listing in self else ():
            target = link.get("Target", "")
            if link.get("TargetMode") != "External":
                target = posixpath.normpath(posixpath.join(folder, unquote(target))).lstrip("/")
            links[link.get("Id", "")] = (link.get("Type", "").rpartition("/")[2], target)
        return links

    def linked(self, name: str, kind: str) -> list[str]:
        return [to for found, to in self.links(name).values() if found == kind and to in self]

    def main(self) -> str:
        return self.linked("", "officeDocument")[0]


def refuse_encrypted(data: bytes) -> None:
    """Raise `Unreadable` for a password-protected Office file, which is an OLE wrapper."""
    if data.startswith(OLE) and "EncryptedPackage".encode("utf-16-le") in data:
        raise errors.encrypted()


# Namespaces are ignored, as the strict and transitional formats differ only in those.
def tag(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def attribute(element: Element | None, name: str, default: str = "") -> str:
    """Return the value of a namespaced XML attribute, whatever its namespace."""
    if element is not None:
        for key, value in element.items():
            if str(key).endswith(f"}}{name}"):
                return str(value)
    return default


def find(element: Element | None, path: str) -> Element | None:
    return None if element is None else element.find("{*}" + path.replace("/", "/{*}"))
