"""Read the table of contents of a zip file, a tar file or a mail, and unpack its members.

Members are unpacked to memory or to an anonymous temporary file, never to a path.
"""

import contextlib
import io
import os
import re
import stat
import struct
import tarfile
import tempfile
import threading
import time
import weakref
import zipfile
from collections.abc import Callable, Generator, Hashable, Iterator
from dataclasses import dataclass
from typing import Any

from readroom.core import limits, uris
from readroom.core.errors import Changed, TransientError, Unreadable
from readroom.core.files import unreadable
from readroom.core.lru import LruCache
from readroom.core.source import Body, BodyInfo, MemoryBody
from readroom.formats import detect, encodings, mime
from readroom.formats.conversion import decompress
from readroom.sources.folder import credentials
from readroom.sources.folder.walk import holds_files, is_mail

# What is left out, as plurals that a search can count.
DAMAGED, OVER_LIMIT = "damaged parts of archives", "archives past a limit on size or count"
LINKS, UNSAFE = "links and special files in archives", "members with an unsafe name"
DUPLICATES = "members whose name another one has"

_MEMBER_COST = 4 * limits.KIB  # Counted against the allowance, so that empty members add up.
_LOCAL_HEADER = struct.Struct("<4s2xHH4xLLLHH")
_UTF8_FLAG, _SIZES_FOLLOW_FLAG = 0x800, 0x8

type Path = tuple[str, ...]


@dataclass(slots=True)
class Member:
    """One file in an archive."""

    name: str | bytes  # As stored. Bytes if the archive does not say what their encoding is.
    size: int
    modified: float | None
    place: int | zipfile.ZipInfo  # An offset in the archive's stream, or a zip entry.
    omitted: str = ""  # Why it is not listed.
    refusal: str = ""  # Why it is listed but cannot be read.
    hiding: str = ""  # A reason to hide it that its name does not show.
    note: str = ""
    path: Path = ()
    mime: str = mime.BINARY


class _Unpacked(Body):
    """A body that decompresses `chunks` lazily into a temporary file, until `finish` is called."""

    def __init__(self, chunks: Generator[bytes]) -> None:
        self._chunks, self._lock = chunks, threading.Lock()
        self._file = tempfile.SpooledTemporaryFile(limits.MIB)  # noqa: SIM115 - closed with this
        weakref.finalize(self, self._file.close)
        self.size, self.info, self.is_cut = 0, BodyInfo(), False

    def read(self, offset: int, length: int) -> bytes:
        with self._lock:
            try:
                while self.size < offset + length and (chunk := next(self._chunks, b"")):
                    self._file.seek(self.size)
                    self.size += self._file.write(chunk)
            except EOFError:
                self.is_cut = True
            except OSError as error:
                raise unreadable(error) from None
            self._file.seek(min(offset, self.size))
            return self._file.read(length)

    def finish(self, size: int, key: Hashable) -> "_Unpacked":
        """Decompress up to `size` bytes, close the input, and cache this body under `key`."""
        self.read(size, 0)
        self._chunks.close()
        if self.size <= limits.MIB:
            _in_memory.put(key, self, self.size + _MEMBER_COST)
        else:  # The least weight bounds the number of open files.
            _on_disk.put(key, self, max(self.size, limits.DISK_CACHE_BYTES // 32))
        return self


_in_memory: LruCache[_Unpacked] = LruCache(limits.CACHE_BYTES)
_on_disk: LruCache[_Unpacked] = LruCache(limits.DISK_CACHE_BYTES)


class _Slice(Body):
    def __init__(self, body: Body, start: int, size: int) -> None:
        self._body, self._start, self.size, self.info = body, start, size, BodyInfo()

    def read(self, offset: int, length: int) -> bytes:
        return self._body.read(self._start + offset, max(0, min(length, self.size - offset)))

    def close(self) -> None:
        self._body.close()


class _Reader(io.RawIOBase):
    """Adapts a `Body` to a file object for zipfile and tarfile, and refuses oversized headers."""

    def __init__(self, body: Body, offset: int = 0) -> None:
        self._body, self._offset = body, offset

    def seek(self, offset: int, whence: int = 0) -> int:
        self._offset = max(0, offset + (0, self._offset, self._body.size)[whence])
        return self._offset

    def read(self, size: int | None = -1) -> bytes:
        size = self._body.size - self._offset if size is None or size < 0 else size
        data = self._body.read(self._offset, min(size, limits.ARCHIVE_BYTES + 1))
        is_directory = data.startswith(b"PK\1\2")
        if len(data) > limits.ARCHIVE_BYTES or (
            is_directory and data.count(b"PK\1\2") > limits.ARCHIVE_MEMBERS
        ):
            raise OverflowError
        self._offset += len(data)
        return data


class Contents:
    """An archive's members in the order of their paths. It keeps no file open."""

    def __init__(self, body: Body, allowance: int) -> None:
        """`allowance` is the limit on the total unpacked size of the members, in bytes."""
        self.members: list[Member] = []
        self.omitted, self._left, self._key = "", allowance, object()
        self._compression = detect.compression_of(body.read(0, 16))
        self._is_mail, self._end = is_mail(body.info.name), 0
        stream = body if self._is_mail else self._stream(body)
        is_zip = body.info.name.lower().endswith(".zip") or body.read(0, 4) == b"PK\3\4"
        try:
            if self._is_mail:
                stream = self._read_mail(body)
            elif is_zip and not self._compression:
                self._read_zip(body)
            else:
                self._read_tar(stream)
        except (Changed, TransientError):
            raise
        except Exception as error:  # The libraries raise many types for damaged data.
            self.omitted = OVER_LIMIT if isinstance(error, OverflowError) else DAMAGED
            self.members = [] if self._is_mail else self.members
        if isinstance(stream, _Unpacked):
            self._end = stream.finish(0, self._key).size
        self._name_members(body.info.encoding)
        self.nested_bytes = 1 + sum(one.size for one in self.members if holds_files(one.path[-1]))
        for member in self.members:
            self._look_at(member, stream)

    def open(self, member: Member, open_archive: Callable[[], Body]) -> Body:
        """Return a member's bytes. The archive is opened only if they are not cached."""
        if member.refusal:
            raise Unreadable(member.refusal)
        if isinstance(place := member.place, int) and not self._end:
            return _Slice(open_archive(), place, member.size)
        key = self._key if isinstance(place, int) else (self._key, place.header_offset)
        if not (found := _in_memory.get(key) or _on_disk.get(key)):
            with open_archive() as body:
                stream = self._stream(body) if isinstance(place, int) else _inflated(body, place)
                assert isinstance(stream, _Unpacked)
                found = stream.finish(self._end if isinstance(place, int) else member.size + 1, key)
        if isinstance(place, int):
            return _Slice(found, place, member.size)
        if found.is_cut or found.size < member.size:
            raise Unreadable("its data in the archive is damaged. Get another copy.")
        return _Slice(found, 0, member.size)

    def _stream(self, body: Body) -> Body:
        """Return the body that member offsets refer to, decompressing the archive if needed."""
        if self._is_mail:
            return _joined(_attachments(body))
        return _Unpacked(decompress.chunks(body, self._compression)) if self._compression else body

    def _add(self, member: Member) -> None:
        self._left -= _MEMBER_COST
        if len(self.members) == limits.ARCHIVE_MEMBERS or self._left < 0:
            raise OverflowError
        if member.size > min(self._left, limits.EXPANDED_BYTES):
            member.refusal = "it unpacks to more than the limit. Unpack the archive to serve it."
        self._left -= 0 if member.refusal else member.size
        self.members.append(member)

    def _read_mail(self, body: Body) -> Body:
        attachments, offset = _attachments(body), 0
        for name, content in attachments:
            self._add(Member(name, len(content), body.info.modified, offset))
            offset += len(content)
        return _joined(attachments).finish(offset, None)

    def _read_zip(self, body: Body) -> None:
        try:
            entries = zipfile.ZipFile(_Reader(body)).filelist
        except (zipfile.BadZipFile, UnicodeError):
            entries, self.omitted = list(_local_entries(body)), DAMAGED
        end = 0
        for one in sorted(entries, key=lambda one: one.header_offset):
            # zipfile has put the Unicode path field, if there is one, in `filename`.
            has_field = one.filename != one.orig_filename.replace(os.sep, "/")
            is_unicode = has_field or one.flag_bits & _UTF8_FLAG
            name = one.filename if is_unicode else one.orig_filename.encode("cp437")
            member = Member(name, one.file_size, time.mktime((*one.date_time, 0, 0, -1)), one)
            if stat.S_ISLNK(one.external_attr >> 16):
                member.omitted = LINKS
            if one.external_attr & 0x6 and one.create_system != 3:  # Not made on Unix.
                member.hiding = "marked hidden by the system"
            if one.flag_bits & 1:
                member.refusal = "it is encrypted. Unpack the archive to serve it."
            elif one.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                member.refusal = "its compression is not Deflate. Unpack the archive to serve it."
            elif one.header_offset < end:
                member.refusal = "its data overlaps another member's. Get another copy."
            end = max(end, one.header_offset + _LOCAL_HEADER.size + one.compress_size)
            self._add(member)

    def _read_tar(self, stream: Body) -> None:
        most = min(self._left, limits.EXPANDED_BYTES) if self._compression else stream.size
        file: Any = _Reader(stream)
        with tarfile.TarFile(fileobj=file, encoding="utf-8") as tar:
            for one in tar:
                if self._compression and tar.offset > most:
                    raise OverflowError
                if one.size < 0:
                    raise EOFError
                name = one.name.encode("utf-8", "surrogateescape") + b"/" * one.isdir()
                member = Member(name, one.size, max(0, min(1 << 34, one.mtime)), one.offset_data)
                if not one.isreg() or one.issparse():
                    member.omitted, member.size = LINKS, 0
                self._add(member)
                end = one.offset_data + member.size
                if not stream.read(end - 1, 1):
                    member.size -= end - stream.size
                    member.note = "the archive is cut short, so the end of this file is missing"
                    raise EOFError
            # tarfile stops silently at a damaged header, and a whole archive ends in zeros.
            rest = stream.read(tar.offset, limits.ARCHIVE_BYTES)
            if not rest or rest.strip(b"\0") or (isinstance(stream, _Unpacked) and stream.is_cut):
                raise EOFError

    def _name_members(self, chosen: str | None) -> None:
        """Decode the members' paths, with one encoding for all, and drop directory entries."""
        undeclared = [one.name + b"\n" for one in self.members if isinstance(one.name, bytes)]
        sample = b"".join(name for name in undeclared if not name.isascii())
        chosen = None if encodings.is_utf8(sample) else chosen
        codec = (encodings.named(chosen) if chosen else encodings.guess(sample)).codec
        for one in self.members:
            name = one.name if isinstance(one.name, str) else one.name.decode(codec, "replace")
            # After decoding, as the second byte of a Shift_JIS letter may be a backslash.
            names = re.split(r"[/\\]", re.sub(r"^[A-Za-z]:(?=[/\\])", "", uris.nfc(name)))
            if names[-1] or one.size:
                path = tuple(name for name in names if name not in ("", ".", ".."))
                one.path = path[: limits.FOLDER_DEPTH] or ("unnamed",)
                one.omitted = UNSAFE if ".." in names or one.path != path else one.omitted
        # Among members of one name the last is served, as it is the one that unpacking leaves.
        named = (one for one in reversed(self.members) if one.path)
        self.members = sorted(named, key=lambda one: one.path)
        taken: Path = ()
        for one in self.members:
            if taken and one.path[: len(taken)] == taken:
                one.omitted = one.omitted or DUPLICATES
            elif not one.omitted:
                taken = one.path

    def _look_at(self, member: Member, stream: Body) -> None:
        """Set a member's MIME type from its first bytes, and hide it if it is a private key."""
        if named := mime.by_name(member.path[-1]):
            member.mime = named
        elif not (member.omitted or member.refusal):
            place, length = member.place, min(member.size, credentials.HEAD_BYTES)
            source = stream if isinstance(place, int) else _inflated(stream, place, length)
            head = source.read(place if isinstance(place, int) else 0, length)
            body = MemoryBody(head, name=member.path[-1])
            member.mime = detect.listed_type(body) or mime.kind_of(body).mime
            member.hiding = "a private key" if credentials.is_private_key(head) else member.hiding


def _joined(attachments: list[tuple[str, bytes]]) -> _Unpacked:
    return _Unpacked(content for _, content in attachments if content)


def _inflated(body: Body, entry: zipfile.ZipInfo, step: int = limits.MIB) -> _Unpacked:
    def chunks() -> Generator[bytes]:
        try:
            header = _LOCAL_HEADER.unpack(body.read(entry.header_offset, _LOCAL_HEADER.size))
            data: Any = _Reader(body, entry.header_offset + _LOCAL_HEADER.size + sum(header[-2:]))
            file = zipfile.ZipExtFile(data, "r", entry)  # It checks the size and the checksum.
            while chunk := file.read(step):
                yield chunk
        except (Changed, TransientError):
            raise
        except Exception:
            raise EOFError from None

    return _Unpacked(chunks())


def _local_entries(body: Body) -> Iterator[zipfile.ZipInfo]:
    """Yield a zip file's entries from their local headers, if the central directory is missing."""
    data, offset = body.read(0, limits.ARCHIVE_BYTES), 0
    with contextlib.suppress(struct.error, ValueError):
        while data.startswith(b"PK\3\4", offset):
            _, flags, method, *sizes, named, extra = _LOCAL_HEADER.unpack_from(data, offset)
            name = data[offset + _LOCAL_HEADER.size : offset + _LOCAL_HEADER.size + named]
            entry = zipfile.ZipInfo(name.decode("cp437"))
            start = end = offset + _LOCAL_HEADER.size + named + extra
            while flags & _SIZES_FOLLOW_FLAG:
                end = data.index(b"PK\7\x08", end) + 16
                if (sizes := [*struct.unpack_from("<3L", data, end - 12)])[1] == end - 16 - start:
                    break
            entry.CRC, entry.compress_size, entry.file_size = sizes
            entry.header_offset, entry.compress_type, entry.flag_bits = offset, method, flags & 1
            offset = max(end, start + entry.compress_size)
            yield entry


def _attachments(body: Body) -> list[tuple[str, bytes]]:
    if not detect.kind_of(body) or body.size > limits.DOCUMENT_BYTES:
        return []  # Reading the mail itself says what is wrong.
    from readroom.formats.documents import mail

    return mail.attachments(body.read(0, body.size))
