"""Refuse the bytes of an archive, unless all that it holds would be served as it is."""

import io
import re
from collections.abc import Iterator

from readroom.core import humanize, lazy_re, limits, secrets
from readroom.core.errors import Unreadable
from readroom.core.lru import LruCache
from readroom.core.source import Body
from readroom.formats import detect, encodings
from readroom.sources.folder import credentials, sqlite_magic
from readroom.sources.folder.policy import Policy, Rules

_SIGNATURE = lazy_re.compile(
    rb"PK\x03\x04|7z\xbc\xaf|Rar!\x1a|MSCF\0|xar!\0|!<arch>\n|\xed\xab\xee\xdb|\x1f\x9d"
    rb"|\x04\x22\x4d\x18|LZIP\x01|07070[127][0-9A-Fa-f]{70}|..-lh[0-7d]-|.{257}ustar[\0 ]",
    re.DOTALL,
)
_ENDING = lazy_re.compile(r"\.(zip|tar(\.(br|lzma))?|iso|dmg)$", re.IGNORECASE)
_HEAD_BYTES = 512
_LEFT_BY_FINDER = lazy_re.compile(r"(^|/)(\._[^/]*|\.DS_Store)$")
_HIDDEN = "holds a hidden file or a secret"
_TOO_LARGE = (
    f"is too large to check for secrets (over {humanize.size(limits.ARCHIVE_BYTES)} unpacked, "
    f"or {limits.ARCHIVE_FILES:,} files)"
)

_reasons: LruCache[str] = LruCache(4096)


def check(body: Body, policy: Policy, show_secrets: bool) -> None:
    """Raise `Unreadable` if a body is an archive that may hold something that is not served."""
    head = body.read(0, _HEAD_BYTES)
    compression = detect.compression_of(head[:16])
    if not compression and (not _is_archive(head, body.info.name) or detect.kind_of(body)):
        return
    key = body.info.version and (body.info.version, policy, show_secrets)
    if (reason := _reasons.get(key)) is None:
        reason = _reason_refused(body, compression, Rules(policy, "", ()), show_secrets)
        _reasons.put(key, reason)
    if reason:
        raise Unreadable(f"it is an archive that {reason}. Unpack it to serve its files.")


def _is_archive(head: bytes, name: str) -> bool:
    return bool(_SIGNATURE.match(head) or _ENDING.search(name))


def _reason_refused(body: Body, compression: str | None, rules: Rules, show_secrets: bool) -> str:
    from readroom.formats.conversion import decompress

    name, most = detect.inner_name(body.info.name), limits.ARCHIVE_BYTES
    if compression and not _is_archive(decompress.head(body, compression, _HEAD_BYTES), name):
        return ""
    if body.size > most:
        return _TOO_LARGE
    data = decompress.head(body, compression, most + 1) if compression else body.read(0, most)
    try:
        for path, content in _members(data):
            if _is_hidden(path, rules) or credentials.is_private_key(content):
                return _HIDDEN
            is_journal = content.startswith(sqlite_magic.JOURNALS)
            if is_journal or detect.may_differ_from(content) or _is_archive(content, path):
                return "holds a database, a document or another archive, which may hold secrets"
            # Without its NULs, UTF-16 is ASCII where it matters.
            if not show_secrets and secrets.find(content.replace(b"\0", b""), path):
                return _HIDDEN
    except OverflowError:
        return _TOO_LARGE
    except Exception:  # The libraries raise many types for damaged data.
        return "cannot be checked for secrets: it is encrypted, damaged, or not a zip or tar file"
    return ""


def _members(data: bytes) -> Iterator[tuple[str, bytes]]:
    """Yield each member's path and content. Raises `OverflowError` if there is too much."""
    import tarfile
    import zipfile

    if data.startswith(b"PK"):
        archive = zipfile.ZipFile(io.BytesIO(data))
        _check_size(len(archive.filelist), sum(one.file_size for one in archive.filelist))
        for one in archive.filelist:
            if one.compress_type > zipfile.ZIP_DEFLATED:  # Others are unpacked without a bound.
                raise NotImplementedError
            name = one.orig_filename.encode("utf-8" if one.flag_bits & 0x800 else "cp437")
            yield encodings.decode(name), archive.open(one).read(one.file_size)
        return
    _check_size(0, total := len(data))
    with tarfile.open(fileobj=io.BytesIO(data), mode="r:", encoding="utf-8") as tar:
        for count, member in enumerate(tar, 1):
            _check_size(count, total := total + member.size * member.issparse())
            file = tar.extractfile(member) if member.isfile() else None
            name = member.name.encode("utf-8", "surrogateescape") + b"/" * member.isdir()
            yield encodings.decode(name), file.read() if file else b""
        if data[tar.offset :].strip(b"\0"):  # tarfile stops silently at a damaged header.
            raise tarfile.ReadError


def _check_size(files: int, size: int) -> None:
    if files > limits.ARCHIVE_FILES or size > limits.ARCHIVE_BYTES:
        raise OverflowError


def _is_hidden(path: str, rules: Rules) -> bool:
    *folders, name = re.split(r"[/\\]", _LEFT_BY_FINDER.sub("/", path))
    for folder in folders[: limits.FOLDER_DEPTH]:
        if folder.strip("."):
            rules = rules.enter(folder, None)
    is_too_deep = len(folders) > limits.FOLDER_DEPTH
    return is_too_deep or bool(name and rules.reason_hidden(name, False))
