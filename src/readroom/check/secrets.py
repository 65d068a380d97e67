"""Recognise secrets: to report them in content, and to keep them out of all that is printed."""

import itertools
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterable, Sequence

from readroom.client.address import Address, Command

_NAME = (
    r"(?:(?<!sort.)key|token|secret|password|passwd|passphrase|(?<!by)(?<!com)pass|pwd"
    r"|credentials?|auth|authorization|cookie|dsn|signature|(?<![a-z])(?:pat|pw|sig))"
)
_FLAG = re.compile(rf"(?!--no-)--?[\w-]*{_NAME}", re.IGNORECASE)
_VARIABLE = re.compile(
    rf"(?!(?:OLD)?PWD$|.*_(?:FILE|PATH|DIR|COUNT|HOST|NAME|TYPE|MODE)$)\w*{_NAME}(?:_\w*)?",
    re.IGNORECASE,
)
# Not a host and its port, nor an image and its version.
_HEADER = re.compile(
    rf"[\w-]*{_NAME}:(?!//|v?[\d.]+(?:/|$)|latest$) *(?:\w+ +)?(.+)", re.IGNORECASE
)
_SETTINGS = {"none", "true", "false", "basic", "bearer", "oauth"}
# Each begins with a literal, which keeps a search of megabytes quick. The group is the secret.
_SHAPES = {
    "a private key": r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----((?:\\n|[\sA-Za-z0-9+/=]){40,})",
    "an AWS access key": r"(A[KS]IA[0-9A-Z]{16})\b",
    "a GitHub token": r"(g(?:h[pousr]_[A-Za-z0-9]{30,}|ithub_pat_\w{30,}))",
    "a GitLab token": r"(glpat-[\w-]{20,})",
    "a Slack token": r"(xox[abprs]-[0-9]{6}[\w-]{10,})",
    "an API key": r"(sk(?<![\w-]sk)(?:-|_live_)(?=[\w-]{0,60}[0-9])[\w-]{24,})",
    "a Google API key": r"(AIza[\w-]{35})",
    "a signed token": r"(eyJ(?<![\w-]eyJ)[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{16,})",
    "a password in a URL": r"://[^\s/:@]{0,64}:([^\s/@]{1,200})@",
}
_KINDS = {kind: re.compile(shape) for kind, shape in _SHAPES.items()}
_ASSIGNED = re.compile(
    r"(?:password|passwd|secret|api[_-]?key|access[_-]?key|token)[\"']?[ \t]{0,4}[:=][ \t]{0,4}"
    r"[\"']?([\w+/=!@#%^&*~-]{12,200})(?![\w.(\[])"
)
_PLACEHOLDER = re.compile(r"example|xxx|\*\*\*|your|change|dummy|^pass|^secret$|^[$<{%\[]", re.I)
# Wider than the shapes above: hiding too much in output costs less than a false finding.
_SUSPECT = re.compile(
    rf"(?:{_NAME}[\"']?(?:=|[\"']: ?|: (?=\S*\d|bearer|basic))"
    r"[\"']?(?:bearer |basic )?+|bearer )([^\s\"'&]{4,})",
    re.IGNORECASE,
)
_IN_URL = re.compile(r"[/=]((?=[\w+-]*\d)(?=[\w+-]*[A-Za-z])[\w+-]{20,}=*)(?=[/?&#@%]|$)")
_CUT_WORD = re.compile(r"(?<=The end of its stderr:\n)\S+(?=.{1300})", re.DOTALL)
_HIDDEN = "[hidden]"


def kind_in(text: str) -> tuple[str, int] | None:
    """Return the kind and the line number of a secret that the text seems to hold, or None."""
    for kind, shape in _KINDS.items():
        for found in shape.finditer(text):
            if not _PLACEHOLDER.search(found[1]):
                return kind, text.count("\n", 0, found.start()) + 1
    lower = text.lower()
    for found in _ASSIGNED.finditer(lower):
        looks_random = len(re.findall(r"\d+", found[1])) > 1
        if looks_random and not _PLACEHOLDER.search(found[1]):
            return "a password or key", lower.count("\n", 0, found.start()) + 1
    return None


def _suspects(text: str) -> list[str]:
    return [found[1] for shape in (*_KINDS.values(), _SUSPECT) for found in shape.finditer(text)]


def _is_private(name: str, value: str) -> bool:
    """Return whether a variable or flag is named like a secret and holds no plain URL."""
    is_named = _VARIABLE.fullmatch(name) or _FLAG.fullmatch(name)
    return bool(is_named) and not re.fullmatch(r"https?://[\w.:-]+[a-z/]*", value)


def in_words(words: Sequence[str]) -> list[str]:
    """Return the secrets in a command line, recognised by option name or by shape."""
    found = [b for a, b in itertools.pairwise(words) if _FLAG.fullmatch(a) and b[:1] != "-"]
    for word in words:
        name, _, value = word.partition("=")
        headers = filter(None, map(_HEADER.fullmatch, (word, value)))
        found += [*_suspects(word), *(header[1] for header in headers)]
        found += [value] * _is_private(name, value)
        if url := re.search("https?://.*", word):
            found += _IN_URL.findall(url[0])
    return [value for value in found if value.strip().lower() not in ("", *_SETTINGS)]


class Secrets:
    """Hides known secret values, and any text with the shape of a secret."""

    def __init__(self, known: Iterable[str] = ()) -> None:
        self._known = {value for value in known if value}

    @classmethod
    def of(cls, address: Address) -> "Secrets":
        """Collect the secrets in a server's address and in this process's environment."""
        given = [value for name, value in os.environ.items() if _is_private(name, value)]
        if isinstance(address, Command):
            given += address.env.values()
            words = address.argv
        else:
            given += [part for value in address.headers.values() for part in value.split()[-1:]]
            words = (address.url,)
        return cls([*(value for value in given if len(value) >= 8), *in_words(words)])

    def hide(self, text: str) -> str:
        text = _CUT_WORD.sub("…", text)
        known = (value for value in self._known if len(value) >= 4)
        for secret in sorted({*known, *_suspects(text)}, key=len, reverse=True):
            text = text.replace(secret, _HIDDEN)
        return text

    def command_line(self, words: Sequence[str]) -> str:
        """Return a command quoted for this system's shell, with $SECRET_1 and so on for secrets."""
        secrets = sorted(self._known, key=len, reverse=True)
        splitter = re.compile(f"({'|'.join(map(re.escape, secrets)) or '(?!)'})")
        numbers: dict[str, int] = {}
        is_windows = sys.platform == "win32"

        def quote(at: int, part: str) -> str:
            if at % 2:  # `split` puts the secrets at odd positions.
                name = f"SECRET_{numbers.setdefault(part, len(numbers) + 1)}"
                return f"%{name}%" if is_windows else f'"${{{name}}}"'
            return part if is_windows or not part else shlex.quote(part)

        quoted = ["".join(itertools.starmap(quote, enumerate(splitter.split(w)))) for w in words]
        if is_windows:
            return subprocess.list2cmdline(quoted)
        return " ".join(word or "''" for word in quoted)
