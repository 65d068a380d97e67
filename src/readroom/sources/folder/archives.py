"""A zip file, a tar file or a mail as a container of files, under the policy of its folder.

This module is imported only when one is found.
"""

import bisect
import functools
import itertools
import threading
import weakref
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass

from readroom.core import humanize, limits, secrets, uris
from readroom.core.call import Call
from readroom.core.errors import Changed, NotFound, Unreadable
from readroom.core.files import stamp
from readroom.core.filter import Filter
from readroom.core.json import Json
from readroom.core.lru import LruCache
from readroom.core.source import Body, BodyInfo, Entry, IsFolder, Omission, Source
from readroom.formats import detect, mime
from readroom.sources.folder import credentials, entries, sqlite_magic, unpacking
from readroom.sources.folder.containers import guard, looks_packed
from readroom.sources.folder.entries import FileEntry
from readroom.sources.folder.policy import Rules
from readroom.sources.folder.unpacking import Contents, Member, Path
from readroom.sources.folder.walk import Hidden, holds_files, is_mail
from readroom.sources.mount import member_key, split_key

_FINDER = "left by Finder"
_TOO_DEEP = f"archives nested over {limits.ARCHIVE_DEPTH} deep"
_HIDDEN = "holds a hidden file or a secret"
_UNCHECKED = "cannot be checked for secrets: it is encrypted, damaged, or not a zip or tar file"
_TOO_LARGE = (
    f"is too large to check for secrets (over {humanize.size(limits.ARCHIVE_BYTES)} unpacked, "
    f"or {limits.ARCHIVE_FILES:,} files)"
)

_contents: LruCache[Contents] = LruCache(4 * limits.ARCHIVE_MEMBERS)
_reasons: LruCache[str] = LruCache(4096)
_locks = weakref.WeakValueDictionary[Hashable, threading.Lock]()


@dataclass(frozen=True, slots=True, kw_only=True)
class MemberEntry(Entry):
    archive: "Archive"
    member: Member

    def describe(self) -> Json:
        member = self.member
        row: Json = {"uri": self.uri, "name": self.name, "mimeType": member.mime}
        if mime.by_name(self.name) or not member.mime.startswith("text/"):
            row["size"] = member.size  # That of a converted text is not known yet.
        if member.modified is not None:
            row["annotations"] = {"lastModified": entries.utc(int(member.modified))}
        return entries.as_archive(row)

    def version(self) -> Hashable | None:
        return self.archive.version_of(self.member)

    def open(self, source: Source, call: Call) -> Body:
        try:
            return self.archive.open_member(self.member)
        except OSError:
            return source.open(self.uri, call)  # This raises the error that explains it.


class Archive:
    """A zip file, tar file or mail, possibly nested. Member paths are tuples of names."""

    def __init__(
        self,
        entry: Entry,
        open_bytes: Callable[[], Body],
        rules: Rules,
        outer: "Archive | None" = None,
        share: float = 1,
    ) -> None:
        """`rules` decide which members are hidden.

        For a nested archive, `share` is its fraction of the `outer` archive's unpacking limit.
        """
        self.entry, self._open_bytes, self._rules = entry, open_bytes, rules
        self._outer, self._share = outer, share
        self._version = entry.version()
        self._depth: int = outer._depth + 1 if outer else 1

    @functools.cached_property
    def _stored(self) -> Body:
        """The archive's body, already closed. Use only its `size` and `info`."""
        with self._open_bytes() as body:
            return body

    @property
    def _allowance(self) -> int:
        if self._outer:
            return int(self._outer._allowance * self._share)
        return max(limits.ARCHIVE_BYTES, limits.ARCHIVE_RATIO * self._stored.size)

    @functools.cached_property
    def contents(self) -> Contents:
        key = self._version and (
            self._version,
            is_mail(self.entry.name),
            self._stored.info.encoding,
        )
        with _locks.setdefault(key or self, threading.Lock()):  # Threads unpack it only once.
            if (found := _contents.get(key)) is None:
                with self._reopen() as body:
                    found = Contents(body, self._allowance)
                _contents.put(key, found, len(found.members) + 8)
        return found

    def members(self, filter: Filter, after: str, call: Call) -> Iterator[Entry | Omission]:
        prefix, own = uris.canonical(filter.prefix), uris.canonical(self.entry.uri) + "/"
        inside = prefix.removeprefix(own).split("/") if prefix.startswith(own) else []
        path, member = split_key(after)
        last = tuple(uris.unescape(member).split("/")) if member and path == self.entry.key else ()
        for node in self.walk(filter, tuple(inside), last, call):
            if not isinstance(node, Hidden):
                yield node

    def walk(
        self, filter: Filter, inside: Path, after: Path, call: Call
    ) -> Iterator[Entry | Omission | Hidden]:
        """Yield the members, omissions and hidden members after the path `after`.

        Only paths in the folder `inside[:-1]` whose next name starts with `inside[-1]` count.
        """
        try:
            if not inside and filter.is_brief and self._is_slow():
                return
            if self._depth > limits.ARCHIVE_DEPTH:
                yield Omission(self.entry.uri, _TOO_DEEP)
                return
            contents = self.contents
        except (OSError, Unreadable):
            yield Omission(self.entry.uri, "archives that cannot be opened")
            return
        if contents.omitted:
            yield Omission(self.entry.uri, contents.omitted)
        folder, start = inside[:-1], "".join(inside[-1:])
        if holder := self._find(folder, is_holder=True):
            length = len(holder.path)
            yield from self._nested(holder).walk(filter, inside[length:], after[length:], call)
            return
        depth, shown = len(folder), after[len(folder) : len(folder) + 1]
        # The member that the cursor is in comes just before the cursor.
        for member in self._from(max(inside, after), back=bool(after)):
            path = member.path
            if path[:depth] != folder or not "".join(path[depth : depth + 1]).startswith(start):
                if path < inside:
                    continue
                return
            is_resumed = path == after[: len(path)]
            if (path < after and not is_resumed) or (filter.shallow and (path[depth],) == shown):
                continue
            call.check()
            if reason := self._reason_hidden(member):
                yield Hidden(self._entry(member).key, reason)
            elif member.omitted:
                yield Omission(self._entry(member).uri, member.omitted)
            elif filter.shallow and len(path) > depth + 1:
                shown = (path[depth],)
                yield Entry(*self._label((*folder, *shown, "")), is_folder=True)
            else:
                yield from () if is_resumed else [self._entry(member)]
                if holds_files(path[-1]) and not filter.shallow:
                    rest = after[len(path) :] if is_resumed else ()
                    yield from self._nested(member).walk(filter, (), rest, call)

    def open(self, member: str, call: Call) -> Body:
        path = tuple(uris.nfc(uris.unescape(member)).removesuffix("/").split("/"))
        archive = self
        while found := archive._find(path[:-1], is_holder=True):
            archive, path = archive._nested(found), path[len(found.path) :]
        if found := archive._find(path):
            return archive.open_member(found)
        below = archive.walk(Filter(shallow=True), (*path, ""), (), call)
        if any(isinstance(node, Entry) for node in below):
            raise IsFolder(archive._label((*path, ""))[1])
        raise NotFound

    def query(self, sql: str, offset: int, limit: int, call: Call) -> None:
        return None

    def version(self, member: str) -> Hashable:
        """Return the archive file's version token, or None if the member is not served."""
        assert isinstance(self.entry, FileEntry)
        named = self.members(Filter(f"{self.entry.uri}/{member}", shallow=True), "", Call())
        first = next((one.uri for one in named if isinstance(one, Entry)), "") if member else ""
        wanted = uris.canonical(f"{self.entry.uri}/{member}").removesuffix("/") + "/"
        if member and not (uris.canonical(first) + "/").startswith(wanted):
            return None
        return stamp(self.entry.file.directory.status(self.entry.file.name))

    def listing_version(self, call: Call) -> Hashable:
        return self.version("")

    def version_of(self, member: Member) -> Hashable | None:
        return self._version and (self._version, member.path)

    def open_member(self, member: Member) -> Body:
        body = self._member_bytes(member)
        try:
            if sqlite_magic.is_database(body, refuse_compressed=True):
                raise Unreadable("it is a packed SQLite file. Unpack it to serve its schema.")
            return guard(body, self._entry(member), lambda: self._nested(member))
        except BaseException:
            body.close()
            raise

    def check_bytes(self) -> None:
        """Raise `Unreadable` if the archive's raw bytes may expose hidden files or secrets."""
        info = self._stored.info
        key = info.version and (info.version, self._rules, info.needs_masking)
        if (reason := _reasons.get(key)) is None:
            _reasons.put(key, reason := self._reason_refused())
        if reason:
            raise Unreadable(f"it is an archive that {reason}. Unpack it to serve its files.")

    def _reason_refused(self) -> str:
        if self._stored.size > limits.ARCHIVE_BYTES or self._depth > limits.ARCHIVE_DEPTH:
            return _TOO_LARGE
        members, omitted = self.contents.members, self.contents.omitted
        is_large = sum(member.size for member in members) > limits.ARCHIVE_BYTES
        if is_large or len(members) > limits.ARCHIVE_FILES or omitted == unpacking.OVER_LIMIT:
            return _TOO_LARGE
        for member in members:
            name = member.path[-1]
            is_finders = name == ".DS_Store" or name.startswith("._")
            if self._reason_hidden(member) and not is_finders:
                return _HIDDEN
            if member.refusal or member.omitted not in ("", unpacking.LINKS):
                return _UNCHECKED
            with self._member_bytes(member) as body:
                content = body.read(0, body.size)
            if credentials.is_private_key(content):
                return _HIDDEN
            is_journal = content.startswith(sqlite_magic.JOURNALS)
            is_packed = holds_files(name) or looks_packed(content, name)
            if is_journal or is_packed or detect.may_differ_from(content):
                return "holds a database, a document or another archive, which may hold secrets"
            # Without its NULs, UTF-16 is ASCII where it matters.
            if body.info.needs_masking and secrets.find(content.replace(b"\0", b""), name):
                return _HIDDEN
        return _UNCHECKED if omitted else ""

    def _is_slow(self) -> bool:
        """Return whether listing the archive would unpack over `LISTED_ARCHIVE_BYTES`."""
        if isinstance(self.entry, MemberEntry):
            return self.entry.member.size > limits.LISTED_ARCHIVE_BYTES
        has_directory = self.entry.name.lower().endswith((".zip", ".tar"))
        return not has_directory and self._stored.size > limits.LISTED_ARCHIVE_BYTES

    def _from(self, path: Path, back: bool = False) -> Iterator[Member]:
        """Return the members from `path` onward, or with `back` from the preceding path."""
        members = self.contents.members
        first = bisect.bisect_left(members, path, key=lambda member: member.path)
        if back and first:
            first = bisect.bisect_left(members, members[first - 1].path, key=lambda one: one.path)
        return map(members.__getitem__, range(first, len(members)))

    def _find(self, path: Path, is_holder: bool = False) -> Member | None:
        """Return the served member at `path`, or None.

        With `is_holder`, return the first nested archive along the path instead.
        """
        ends = range(1, len(path) + 1) if is_holder else [len(path)]
        for wanted in (path[:end] for end in ends if not is_holder or holds_files(path[end - 1])):
            alike = () if self._depth > limits.ARCHIVE_DEPTH else self._from(wanted)
            for member in itertools.takewhile(lambda one: one.path == wanted, alike):  # noqa: B023
                if not (member.omitted or self._reason_hidden(member)):
                    return member
        return None

    def _rules_in(self, folders: Path) -> Rules | str:
        """Return the hiding rules for a folder in the archive, or why that folder is hidden."""
        rules = self._rules
        for name in folders:
            found = _FINDER if name == "__MACOSX" else ""
            if reason := _reason_folder_hidden(rules, name, True, found):
                return reason
            rules = rules.enter(name, None, found)
        return rules

    def _reason_hidden(self, member: Member) -> str | None:
        if isinstance(rules := self._rules_in(member.path[:-1]), str):
            return rules
        return rules.reason_hidden(member.path[-1], False, member.hiding)

    def _label(self, path: Path) -> tuple[str, str, str]:
        """Return a member's key, URI and name."""
        name, (key, inside) = "/".join(path), split_key(self.entry.key)
        key = member_key(key, f"{inside}/{uris.escape(name)}".removeprefix("/"))
        return key, f"{self.entry.uri}/{uris.escape(name)}", f"{self.entry.name}/{name}"

    def _entry(self, member: Member) -> MemberEntry:
        return MemberEntry(
            *self._label(member.path), {"size": member.size}, archive=self, member=member
        )

    def _nested(self, member: Member) -> "Archive":
        rules = self._rules_in(member.path[:-1])
        assert isinstance(rules, Rules)
        opener = functools.partial(self._member_bytes, member)
        share = min(1, (member.size + 1) / self.contents.nested_bytes)
        return Archive(self._entry(member), opener, rules.enter(member.path[-1], None), self, share)

    def _member_bytes(self, member: Member) -> Body:
        body, stored = self.contents.open(member, self._reopen), self._stored
        body.stored_in = stored.stored_in or stored
        body.info = BodyInfo(
            name=self._label(member.path)[2],
            modified=member.modified,
            version=self.version_of(member),
            encoding=stored.info.encoding,
            needs_masking=stored.info.needs_masking,
            note=member.note,
        )
        return body

    def _reopen(self) -> Body:
        """Open the archive again. Raises `Changed` if the file changed since it was listed."""
        stored, body = self._stored, self._open_bytes()
        is_same = (body.size, body.info.modified) == (stored.size, stored.info.modified)
        if not is_same or self._version not in (None, body.info.version):
            body.close()
            raise Changed("its archive was rewritten while being read. Read it again.")
        return body


_reason_folder_hidden = functools.lru_cache(maxsize=4096)(Rules.reason_hidden)
