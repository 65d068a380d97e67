"""Find a repository's `info/exclude` and the user's global ignore file, without running git."""

import os
import re
from collections.abc import Callable, Iterator

from readroom.core import lazy_re
from readroom.core.globs import Globs

type Reader = Callable[[str], bytes]  # Returns b"" for a missing file.

_LINE = lazy_re.compile(
    r'^[ \t]*(?:\[(?P<section>(?:"[^"\n]*"|[^]"\n])*)\][ \t]*)?'
    r'(?:(?P<key>\w+)[ \t]*=(?P<value>(?:"(?:\\.|[^"\\\n])*"|\\.|[^"\\#;\n])*))?',
    re.MULTILINE | re.DOTALL,
)


def paths(root: str, read: Reader) -> list[str]:
    """Return the global ignore file and `info/exclude` for `root`, lowest precedence first."""
    git, variable = os.path.join(root, ".git"), os.environ.get
    if not os.path.isdir(git):  # A worktree or a submodule.
        git = os.path.join(root, _text(read(git)).removeprefix("gitdir:").strip())
    common = os.path.join(git, _text(read(git + "/commondir")).strip())
    xdg = variable("XDG_CONFIG_HOME") or _expand("~/.config")
    chosen = variable("GIT_CONFIG_GLOBAL")
    prefix = variable("PROGRAMFILES", "") + "/Git" if os.name == "nt" else ""
    configs = [
        variable("GIT_CONFIG_SYSTEM", prefix + "/etc/gitconfig"),
        *([chosen] if chosen else [xdg + "/git/config", _expand("~/.gitconfig")]),
        common + "/config",
        git + "/config.worktree",
    ]
    settings = [value for path in configs for value in _settings(path, git, read)]
    user = settings[-1] if settings else xdg + "/git/ignore"
    return [os.path.join(root, path) for path in (user, common + "/info/exclude") if path]


def _settings(path: str, git: str, read: Reader) -> Iterator[str]:
    """Yield each value of `core.excludesFile` in a config file and the files that it includes."""
    section, folder = "", os.path.dirname(path)
    for line in _LINE.finditer(_text(read(path))):
        section = line["section"] or section
        kind, _, condition = section.partition(" ")
        setting = f"{kind}.{line['key']}".lower()
        value = re.sub(r'\\\n|"|\\(.)', r"\1", (line["value"] or "").strip())
        if setting == "core.excludesfile" and not condition:
            yield _expand(value)
        elif setting == "include.path" or (setting == "includeif.path" and _holds(condition, git)):
            yield from _settings(os.path.realpath(os.path.join(folder, _expand(value))), git, read)


def _holds(condition: str, git: str) -> bool:
    """Return whether an `includeIf` condition is a `gitdir` pattern that matches this folder."""
    kind, _, pattern = condition.strip(' "').partition(":")
    glob = "**/" + _expand(pattern).replace(os.sep, "/").removeprefix("./").lstrip("/")
    globs = Globs([glob], caseless=kind == "gitdir/i")
    return kind.startswith("gitdir") and globs.covers(os.path.realpath(git).replace(os.sep, "/"))


def _expand(path: str) -> str:
    home = os.environ.get("HOME")  # Git prefers it on Windows too, where Python does not.
    return home + path[1:] if home and path.startswith("~/") else os.path.expanduser(path)


def _text(data: bytes) -> str:
    return data.decode("utf-8-sig", "replace").replace("\r\n", "\n").replace("\0", "")
