"""Recognise secrets: to report them in content, and to keep them out of all that is printed."""

import itertools
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterable, Sequence

from readroom.client.address import Address, Command
from readroom.core import secrets
from readroom.core.secrets import names, shapes, values

# Wider than what is masked in files, since hiding too much in a message costs little.
_NAME = (
    rf"(?:(?<!sort.)(?:{names.WORDS})|{names.ENDINGS}|(?<!by)(?<!com)pass"
    rf"|(?<![a-z])(?:{names.ABBREVIATIONS}))"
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
_SAMPLE = re.compile(r"example|xxx|\*\*\*|your|change|dummy|^pass|^secret$|^[$<{%\[]", re.I)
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
    data = text.encode("utf-8", "replace")
    for kind, start, end in secrets.scan(data):
        value = data[start:end].decode("latin-1")
        if not _SAMPLE.search(value) and (kind != secrets.NAMED or values.is_random(value, 12)):
            return kind, data.count(b"\n", 0, start) + 1
    return None


def _suspects(text: str) -> list[str]:
    data = text.encode("utf-8", "replace")
    found = [data[start:end].decode("utf-8", "replace") for _, start, end in secrets.scan(data)]
    # A URL's password is hidden even if it looks like a placeholder.
    in_urls = re.finditer(shapes.URL_PASSWORD, text)
    return [*found, *(one[1] for one in (*in_urls, *_SUSPECT.finditer(text)))]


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
        known = {value for value in (*self._known, *_suspects(text)) if len(value) >= 4}
        for secret in sorted(known, key=len, reverse=True):
            text = text.replace(secret, _HIDDEN)
        return secrets.redact(text)

    def command_line(self, words: Sequence[str]) -> str:
        """Return a command quoted for this system's shell, with $SECRET_1 and so on for secrets."""
        known = sorted(self._known, key=len, reverse=True)
        splitter = re.compile(f"({'|'.join(map(re.escape, known)) or '(?!)'})")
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
