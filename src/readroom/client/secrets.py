"""Redact the secrets in a server's command, environment and headers from messages about it."""

import base64
import functools
import itertools
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterable, Sequence
from urllib.parse import unquote, unquote_plus

from readroom.client.address import Address, Command
from readroom.client.addresses import BEFORE_PACKAGE
from readroom.core import secrets
from readroom.core.secrets import names, shapes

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
_SUSPECT = re.compile(
    rf"(?:{_NAME}[\"']?(?:=|[\"']: ?|: (?=\S*\d|bearer|basic))"
    r"[\"']?(?:bearer |basic )?+|bearer )([^\s\"'&]{4,})",
    re.IGNORECASE,
)
_IN_URL = re.compile(r"[/=]((?=[\w+-]*\d)(?=[\w+-]*[A-Za-z])[\w+-]{20,}=*)(?=[/?&#@%]|$)")
SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASS|CREDENTIAL|AUTH|DSN|_URL|COOKIE", re.IGNORECASE)
_PATH = re.compile(r"(?:[.~]{0,2}|[A-Za-z]:)[/\\][^+=]*|[^\s=:]+\.(?:py|[cm]?[jt]s|json|exe|cmd)")
_PACKAGE_OR_WORD = re.compile(r"@?[a-z_/.-]+(?:@latest|[@=]=?[\d.]+)?")


def _is_private(name: str, value: str) -> bool:
    """Return whether a variable or flag has a secret's name, and its value is not a plain URL."""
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


def _suspects(text: str) -> list[str]:
    data = text.encode("utf-8", "replace")
    found = [data[start:end].decode("utf-8", "replace") for _, start, end in secrets.scan(data)]
    # A URL's password is hidden even if it looks like a placeholder.
    in_urls = re.finditer(shapes.URL_PASSWORD, text)
    return [*found, *(one[1] for one in (*in_urls, *_SUSPECT.finditer(text)))]


def _argument_values(argv: Sequence[str]) -> Iterable[str]:
    """Yield a command's arguments, except option names, paths, packages and subcommands."""
    for before, word in itertools.pairwise(argv):
        named = re.fullmatch(r"(?:[\w.-]+=|-\w(?=.))(.*)", word, re.DOTALL)
        value = named[1] if named else word
        is_value = named or (before.startswith("-") and before not in BEFORE_PACKAGE)
        is_plain = _PACKAGE_OR_WORD.fullmatch(word) and (word.startswith("--") or not is_value)
        if not (is_plain or _PATH.fullmatch(value) or os.path.exists(value)):
            yield value


def _parts(value: str) -> list[str]:
    """Return the parts of a value that a server might print: lines, parameters and URL logins."""
    parts = re.findall(r"[?&;\s][\w.-]+=([^&;#]+)", " " + value) + _IN_URL.findall(value)
    if login := re.search(r"://([^/]*)@", value):
        parts += [login[1], base64.b64encode(os.fsencode(unquote(login[1]))).decode()]
    return parts if re.fullmatch(r"[\w+:]+://\S*", value) else parts + value.splitlines()


def _any_spelling(character: str) -> str:
    """Return a pattern for a character: plain, percent-encoded, or escaped as JSON or by repr."""
    if character.isascii() and character.isalnum():
        return character
    utf8, utf16 = (character.encode(name, "surrogatepass") for name in ("utf-8", "utf-16-be"))
    percent = "".join(rf"(?:%(?:25)?|\\x){byte:02x}" for byte in utf8)
    escaped = "".join(rf"\\\\?u{unit}" for unit in utf16.hex(" ", 2).split())
    by_repr = re.escape(ascii(character)[1:-1])
    space = r"|\+" if character == " " else ""
    return rf"(?:(?i:{percent}|{escaped}|{by_repr})|\\?{re.escape(character)}{space})"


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

    @classmethod
    def given_to(cls, address: Address) -> "Secrets":
        """Collect every value passed to a server as a secret, even values with harmless names."""
        if isinstance(address, Command):
            inherited = (value for name, value in os.environ.items() if SECRET_NAME.search(name))
            whole = [*address.env.values(), *inherited]
            values = [*_argument_values(address.argv), *whole]
        else:
            whole = list(address.headers.values())
            values = [address.url, *whole]
        parts = itertools.chain(whole, *map(_parts, values), *map(_suspects, values))
        return cls([*cls.of(address)._known, *(part for part in parts if len(part) >= 6)])

    @functools.cached_property
    def _pattern(self) -> re.Pattern[str]:
        forms = {form(value) for value in self._known for form in (str, unquote, unquote_plus)}
        longest_first = sorted((form for form in forms if len(form) >= 4), key=len, reverse=True)
        spelled = ("".join(map(_any_spelling, form)) for form in longest_first)
        return re.compile("|".join(spelled) or "(?!)")

    def hide_known(self, text: str) -> str:
        return self._pattern.sub("[hidden]", text)

    def hide(self, text: str) -> str:
        text = self.hide_known(text)
        for suspect in sorted(set(_suspects(text)), key=len, reverse=True):
            text = text.replace(suspect, "[hidden]") if len(suspect) >= 4 else text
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
