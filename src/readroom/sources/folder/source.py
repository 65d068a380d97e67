"""A folder, or one file, served as `room://NAME/path`."""

import functools
import os
import stat
from collections.abc import Iterable, Iterator, Mapping, Sequence

from readroom.core import uris
from readroom.core.call import Call
from readroom.core.errors import SetupError
from readroom.core.filter import Filter
from readroom.core.source import Batch, Entry, Inventory, Listed, Omission, Recipe, Template
from readroom.formats import encodings, mime
from readroom.sources.folder import inventory, poll
from readroom.sources.folder.base import FileSource, spellings
from readroom.sources.folder.directory import Directory, from_system
from readroom.sources.folder.entries import FileEntry, display
from readroom.sources.folder.own_folders import sweeper
from readroom.sources.folder.policy import Policy
from readroom.sources.folder.walk import (
    File,
    FileRun,
    FolderNode,
    Hidden,
    Tree,
    WalkOptions,
    holds_files,
)
from readroom.sources.mount import split_key


def mount(
    path: str,
    name: str | None = None,
    policy: Policy | None = None,
    encoding: str | None = None,
    rows: Sequence[str] = (),
) -> FileSource:
    """Return the source that serves a folder or a file. Raises `SetupError` if it cannot."""
    full = os.path.abspath(os.path.expanduser(path))
    try:
        mode = os.stat(full).st_mode if path else 0
    except OSError as error:
        raise SetupError(
            f"Cannot serve {path}: {error.strerror}. Check the path; it resolves to {full}."
        ) from None
    if not stat.S_ISDIR(mode) and not stat.S_ISREG(mode):
        raise SetupError(f"Cannot serve {path!r}: it is not a folder or a regular file.")
    if not os.access(full, os.R_OK):
        raise SetupError(f"Cannot serve {path}: permission denied. Run as a user who can read it.")
    if encoding:
        encodings.named(encoding)
    base_name = display(from_system(os.path.basename(full)))
    if stat.S_ISDIR(mode):
        return Folder(full, name or base_name or "root", policy or Policy(), encoding, rows)
    kind = SingleArchive if holds_files(full) else SingleFile
    return kind(full, name or os.path.splitext(base_name)[0], policy or Policy(), encoding)


def _recipe(source: FileSource, path: str, policy: Policy, rows: Sequence[str]) -> Recipe:
    settings = path, *policy.globs, source.encoding, tuple(sorted(rows)), source.show_secrets
    return Recipe(path, settings, functools.partial(_remount, source.name, *settings))


def _remount(
    name: str,
    path: str,
    include: Sequence[str],
    exclude: Sequence[str],
    encoding: str | None,
    rows: Sequence[str],
    show_secrets: bool,
) -> FileSource:
    source = mount(path, name, Policy(include, exclude), encoding, rows)
    source.show_secrets = show_secrets
    return source


class Folder(FileSource):
    """A source that serves a folder's files, except those that the policy hides."""

    def __init__(
        self, path: str, name: str, policy: Policy, encoding: str | None, rows: Sequence[str]
    ) -> None:
        super().__init__(path, name, policy, encoding, rows)
        self.tree = Tree(path, policy)
        self._walk = inventory.Walk(self)
        sweeper.add(self)

    @property
    def empty_note(self) -> str:
        # The same words whether or not something is hidden, so that they give nothing away.
        return (
            f"{self.summary()} serves no files. If the folder has some, they are hidden or "
            "ignored, and the user can serve them with --include."
        )

    def recipe(self) -> Recipe:
        return _recipe(self, os.path.realpath(self.path), self._policy, self._containers.rows)

    def inventory(self, call: Call) -> Inventory:
        return self._walk.current(call)

    def find(self, names: list[str]) -> FolderNode | File | None:
        sweeper.schedule()
        return self.tree.find(names)

    def is_listed(self, folder: FolderNode, call: Call) -> bool:
        return self.tree.is_listed(folder, call)

    def entries(self, filter: Filter, after: str, call: Call) -> Iterator[Entry]:
        for item in self.batches(filter, after, call):
            if isinstance(item, Batch):
                yield from item.entries(range(len(item.files.names)))
            elif isinstance(item, Entry):
                yield item

    def batches(self, filter: Filter, after: str, call: Call) -> Iterator[Listed]:
        sweeper.schedule()
        prefix = self._path_prefix(filter.prefix)
        for spelling in () if prefix is None else spellings(prefix):
            *parents, start = spelling.split("/")
            node = self.tree.locate(parents)
            if isinstance(node, Hidden) and node.omitted:
                return iter([Omission(self.uri_of(node.path), node.omitted)])
            if isinstance(node, FolderNode):
                word = "" if filter.word in uris.fold(self.name) else filter.word
                options = WalkOptions(uris.nfc(start), word)
                resumed = after if after.startswith(node.path) else ""
                if filter.shallow:
                    return self._children(node, resumed, options, call)
                return self._descendants(node, resumed, options, filter.is_brief, call)
        return self._members_under(filter, after, call)

    def _children(
        self, folder: FolderNode, after: str, options: WalkOptions, call: Call
    ) -> Iterator[Listed]:
        after = split_key(after)[0]
        for node in self.tree.children(folder, after, options):
            if isinstance(node, Hidden) or node.path <= after:
                continue
            if isinstance(node, File):
                yield next(self._entries_of([node], call))
            elif self.is_listed(node, call):
                yield Entry(node.path, self.uri_of(node.path), display(node.path), is_folder=True)

    def _descendants(
        self, folder: FolderNode, after: str, options: WalkOptions, is_brief: bool, call: Call
    ) -> Iterator[Listed]:
        path, whole = split_key(after)[0], Filter(is_brief=is_brief)
        if path and (container := self._containers.open(self.find(path.split("/")))):
            yield from self._containers.members(container, whole, after, call)
        for node in self.tree.walk_runs(folder, call, path, options):
            if isinstance(node, File) and holds_files(node.path):
                yield (archive := self._containers.archive(node)).entry
                yield from self._containers.members(archive, whole, "", call)
            elif isinstance(node, File):
                yield from self._entries_of([node], call)
            elif isinstance(node, FileRun) and self.encoding:
                # With a chosen encoding, the raw bytes do not tell what the text is.
                yield from self._entries_of(map(node.file, range(len(node.names))), call)
            elif isinstance(node, FileRun):
                yield self._batch(node, call)
            elif node.omitted:
                yield Omission(self.uri_of(node.path), node.omitted)

    def _batch(self, run: FileRun, call: Call) -> Batch:
        def label(position: int) -> tuple[str, str]:
            path = run.folder_path + run.names[position]
            return display(path), self.uri_of(path)

        return Batch(
            run.directory.local_files(run.names),
            run.folder_path + run.names[-1],
            lambda positions: self._entries_of(map(run.file, positions), call),
            label,
        )

    def _entries_of(self, files: Iterable[File], call: Call) -> Iterator[Entry]:
        """Yield each file's entry, followed by those of its tables if it is a database."""
        for file in files:
            if mime.by_name(file.name) or not (container := self._containers.open(file)):
                yield FileEntry.of(self, file)
            else:
                yield container.entry
                tables = self._containers.members(container, Filter(), "", call)
                yield from (table for table in tables if isinstance(table, Entry))

    def templates(self, call: Call) -> list[Template]:
        about = "A file or folder by its path. Add ?line=N&lines=M for a part of a text."
        row = {"uriTemplate": self.root_uri + "{+path}", "name": self.name, "description": about}
        return [Template(row)]

    def complete(
        self, template: str, variable: str, typed: str, others: Mapping[str, str], call: Call
    ) -> Iterator[str]:
        if variable != "path":
            return
        folder, slash, start = uris.unescape(typed).rpartition("/")
        siblings = Filter(self.root_uri + uris.escape(folder + slash), shallow=True)
        for entry in self.entries(siblings, "", call):
            path = uris.unescape(entry.uri.removeprefix(self.root_uri))
            if uris.fold(path.rstrip("/").rpartition("/")[2]).startswith(uris.fold(start)):
                # {+path} leaves %, ? and # as they are, so only those need escaping here.
                needs_escape = not path.isprintable() or set(path) & set("%?#")
                yield uris.readable(uris.escape(path)) if needs_escape else path

    def list_changes(self) -> Iterator[bool]:
        for files_changed in poll.list_changes(Tree(self.path, self._policy, is_polled=True)):
            if files_changed:
                sweeper.schedule()
            yield self._containers.poll(self.find) or files_changed


class SingleFile(FileSource):
    """A source for one file that the user named. Neither the file nor its table rows are hidden."""

    is_chosen_file = True

    def __init__(self, path: str, name: str, policy: Policy, encoding: str | None) -> None:
        """`policy` applies only to the members of an archive."""
        super().__init__(path, name, policy if holds_files(path) else Policy(), encoding, ["*"])
        self._basename = from_system(os.path.basename(path))
        sweeper.add(self)

    def summary(self) -> str:
        return uris.readable(self.root_uri + uris.escape(self._basename))

    def recipe(self) -> Recipe:
        folder, name = os.path.split(self.path)
        return _recipe(self, os.path.join(os.path.realpath(folder), name), self._policy, ())

    def inventory(self, call: Call) -> Inventory:
        return inventory.of_file(self, self.file, call)

    @property
    def file(self) -> File | None:
        return self.find([self._basename])

    def find(self, names: list[str]) -> File | None:
        if list(map(uris.nfc, names)) != [uris.nfc(self._basename)] or not os.path.isfile(
            self.path
        ):
            return None
        folder, name = os.path.split(os.path.realpath(self.path))
        return File(Directory(folder), from_system(name), self._basename)

    def entries(self, filter: Filter, after: str, call: Call) -> Iterator[Entry]:
        return (item for item in self._listed(filter, after, call) if isinstance(item, Entry))

    def _listed(self, filter: Filter, after: str, call: Call) -> Iterator[Entry | Omission]:
        path = self._path_prefix(filter.prefix)
        if path is None or not (file := self.file):
            return
        if not uris.nfc(self._basename).startswith(uris.nfc(uris.unescape(path))):
            yield from self._members_under(filter, after, call)
            return
        container = self._containers.open(file)
        if not after:
            yield container.entry if container else FileEntry.of(self, file)
        if container:
            whole = Filter(shallow=filter.shallow)
            yield from self._containers.members(container, whole, after, call)

    def list_changes(self) -> Iterator[bool]:
        existed = os.path.isfile(self.path)
        while True:
            exists = os.path.isfile(self.path)
            yield self._containers.poll(self.find) or exists != existed
            existed = exists


class SingleArchive(SingleFile):
    """A source for one archive that the user named. `Batched`, so search reports its omissions."""

    def batches(self, filter: Filter, after: str, call: Call) -> Iterator[Listed]:
        return self._listed(filter, after, call)
