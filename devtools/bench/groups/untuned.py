"""The same work and the same targets, on inputs of other shapes."""

from functools import partial

from devtools.bench import data
from devtools.bench.groups import listing, logs, reads, search
from devtools.bench.rows import Row, faster, within

_STDLIB = data.stdlib, "stdlib", "Python's standard library"
_DEEP = data.deep, "deep", "10,000 files up to 40 folders deep"
_FLAT = data.flat, "flat", "100,000 files in one folder"
_SJIS = data.shift_jis_log, "sjis", "a Shift_JIS log of 128 MB"
_JAPANESE = data.japanese, "japanese", "50,000 files with Japanese names and text"
_SJIS_TREE = data.shift_jis_tree, "sjis-tree", "those files in Shift_JIS"

_START = reads.start, "start", "Spawn to first read", faster(2)
_READ = reads.small_read, "read", "Small read", faster(2)
_LIST = listing.list_all, "list", "Spawn, then list all", faster(3)
_NAME = listing.find_name, "name", "Find a name", faster(10)
_TREE_SEARCH = search.rare_word, "search", "Rare word", within(2)
_REGEX = partial(search.rare_word, regex=True), "regex", "Rare regex", within(2)
_LOG_SEARCH = search.rare_word, "search", "Rare word", within(1)
_LINE = partial(logs.line_first, line=600_000), "line", "Line 600,000, the first time", within(2)

_PAIRS = {
    _STDLIB: (_LIST, _NAME, _TREE_SEARCH, _REGEX),
    _DEEP: (_READ, _NAME, _TREE_SEARCH),
    _FLAT: (_START, _LIST, _NAME, _TREE_SEARCH),
    _SJIS: (_LINE, _LOG_SEARCH, _REGEX),
    _JAPANESE: (_READ, _LIST, _NAME, _TREE_SEARCH),
    _SJIS_TREE: (_TREE_SEARCH, _REGEX),
}

ROWS = [
    Row(f"{shape}-{name}", f"{title}: {about}", target, partial(measure, source=source))
    for (source, shape, about), jobs in _PAIRS.items()
    for measure, name, title, target in jobs
]
