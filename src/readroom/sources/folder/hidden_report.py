"""Report hidden files to the user. These reports must never be sent to an MCP client."""

import contextlib
import functools
import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from readroom.core import humanize
from readroom.core.call import Call
from readroom.core.errors import ReadroomError
from readroom.core.filter import Filter
from readroom.core.json import Json
from readroom.core.source import Body, IsFolder
from readroom.formats.masking import MaskedBody
from readroom.sources.folder.base import FileSource
from readroom.sources.folder.policy import IGNORED
from readroom.sources.folder.source import Folder, SingleFile
from readroom.sources.folder.walk import ABSENT, File, Hidden, holds_files

_SAMPLE = 1000


def walk_all(folder: Folder) -> Iterator[File | Hidden]:
    """Yield the folder's served files, and also its hidden files and subfolders."""
    try:
        return folder.tree.walk(folder.tree.root(), Call())
    except ABSENT:
        return iter(())


def all_hidden(source: FileSource) -> Iterator[Hidden]:
    """Yield every hidden file and folder of a mount, including those inside archives."""
    chosen = [source.file] if isinstance(source, SingleFile) else []
    for node in walk_all(source) if isinstance(source, Folder) else chosen:
        if isinstance(node, Hidden):
            yield node
        elif node and holds_files(node.path):
            yield from source.hidden_in(node)


def rows(
    sources: Sequence[FileSource],
    open_converted: Callable[[Callable[[], Body], Call], Body],
    call: Call,
) -> Iterator[Json]:
    """Yield the URI and the reason of each hidden file, and then of each with masked values."""
    for source in sources:
        for node in all_hidden(source):
            call.check()
            yield {"uri": source.uri_of(node.path), "reason": node.reason}
    for source in sources:
        for entry in source.entries(Filter(), "", call):
            call.check()
            opener = functools.partial(entry.open, source, call)
            with contextlib.suppress(ReadroomError, IsFolder), open_converted(opener, call) as body:
                if isinstance(body, MaskedBody) and (count := sum(body.counts())):
                    reason = f"{humanize.counted(count, 'value')} masked"
                    yield {"uri": entry.uri, "reason": reason, "masked": count}


def ignored_warning(folder: Folder) -> str | None:
    """Return a warning that suggests an `--include`, if ignore rules hide most of a folder."""
    served = 0
    ignored: Counter[tuple[str, str]] = Counter()
    last_ancestor = ""
    for node in itertools.islice(walk_all(folder), _SAMPLE):
        if isinstance(node, File):
            served += 1
        elif node.reason.startswith(IGNORED):
            # An include makes the walk enter ignored folders. Each still counts once.
            if node.hidden_ancestor and node.hidden_ancestor == last_ancestor:
                continue
            last_ancestor = node.hidden_ancestor
            name = node.path.rstrip("/").rpartition("/")[2]
            by_ending = "." in name and not node.hidden_ancestor and not node.path.endswith("/")
            include = "*." + name.rpartition(".")[2] if by_ending else "*"
            ignored[node.reason.removeprefix(IGNORED), include] += 1
    if ignored.total() <= served:
        return None
    (rule, _), _ = ignored.most_common(1)[0]
    includes = [include for other, include in ignored if other == rule]
    glob = includes[0] if len(includes) == 1 else "*"
    if "/" not in rule.rstrip("/"):  # Such a rule means the same in any folder.
        glob = rule
    return (
        f"Ignore rules hide {'most' if served else 'all'} of {folder.summary()}, "
        f'mainly the rule {rule}. To serve those files, add --include "{glob}"'
    )
