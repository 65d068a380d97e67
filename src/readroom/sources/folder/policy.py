"""What a mount does not serve, and why. Every route asks here."""

import fnmatch
import functools
import os
import re
from collections.abc import Container, Sequence
from typing import NamedTuple

from readroom.core import uris
from readroom.core.errors import SetupError
from readroom.core.globs import Globs
from readroom.sources.folder import gitignore
from readroom.sources.folder.directory import Directory
from readroom.sources.folder.gitignore import Ignores

IGNORED = "ignore rule "

_CREDENTIAL_ENDINGS = (
    *(".pem", ".key", ".p12", ".pfx", ".ppk", ".jks", ".kdbx", ".env"),
    *(".tfvars", ".tfvars.json"),
)
_CREDENTIAL_NAMES = re.compile(
    r"credentials(\.json)?"
    r"|id_(rsa|dsa|ecdsa|ed25519|xmss)(?!.*\.pub$)([^a-z0-9].*)?"
    r"|ssh_host_\w+_key"
    r"|service[-_]?account.*\.json"
    r"|secrets\.(.*\.)?(jsonc?|json5|ya?ml|toml|ini|cfg|conf|config|properties|xml|plist)",
    re.DOTALL,
)
# What editors, compressors, Explorer, Finder and browsers add to a name.
_COPY = re.compile(
    r"^copy of |(~|\.(bak|old|orig|gz|bz2|xz|zst)"
    r"|( - | の?|の)(copy|コピー)| \d+| ?\(\d+\))+(?=\.|$)"
)
# Every credential's name holds one of these.
_CREDENTIAL_HINTS = (
    *_CREDENTIAL_ENDINGS,
    ".tfstate",
    "credentials",
    "id_",
    "ssh_",
    "account",
    "secrets",
)


class Include:
    """One `--include` glob."""

    def __init__(self, glob: str) -> None:
        self.globs = _user_globs([glob])
        pattern = uris.fold(self.globs.lines[0])
        self.segments = pattern.strip("/").split("/")
        self._anchored = "/" in pattern.rstrip("/")

    def reaches_into(self, folder: str) -> bool:
        """Whether it could match something below the folder."""
        for name, segment in zip(uris.fold(folder).split("/"), self.segments, strict=False):
            if segment == "**" or not self._anchored:
                break
            if not fnmatch.fnmatchcase(name, segment):
                return False
        return True


class Policy:
    """The user's changes to the defaults."""

    def __init__(self, include: Sequence[str] = (), exclude: Sequence[str] = ()) -> None:
        self.includes = tuple(map(Include, include))
        self.exclude = _user_globs(exclude) if exclude else None

    def at_root(self, directory: Directory) -> "Rules":
        return Rules(self, "", gitignore.within(directory) + gitignore.above(directory.path))

    def excludes(self, path: str, is_folder: bool) -> bool:
        return self.exclude is not None and self.exclude.covers(uris.nfc(path), is_folder)


class Rules(NamedTuple):
    """The policy as it stands in one folder."""

    policy: Policy
    prefix: str  # The folder's path in the mount: NFC, and empty or ending in a slash.
    ignores: Ignores
    # In a folder that is open only to some includes: why, and which.
    reason: str | None = None
    lifts: tuple[Include, ...] = ()

    def hides(self, name: str, is_folder: bool) -> str | None:
        """The reason that the name is not served, if it is not."""
        name = uris.nfc(name)
        reason, lifts = self.judge(name, is_folder)
        path = self.prefix + name
        for lift in lifts:
            if lift.reaches_into(path) if is_folder else lift.globs.covers(path):
                return None
        return reason

    def doubtful(self, names: list[str]) -> Container[str]:
        """The files among these names that `hides` must be asked about. The others are served."""
        files = [name for name in names if name[-1] != "/"]
        if self.reason or not files:
            return set(files)
        found: set[str] = set()
        together = uris.fold("/".join(["", *files]))
        if "/." in together or any(hint in together for hint in _CREDENTIAL_HINTS):
            found.update(name for name in files if name[0] == "." or _credential(uris.fold(name)))
        for globs, below in self.ignores:
            found.update(globs.touched(below, files))
        if self.policy.exclude:
            found.update(self.policy.exclude.touched(self.prefix, files))
        return found

    def enter(self, name: str, directory: Directory) -> "Rules":
        return _entered(self, uris.nfc(name), gitignore.within(directory))

    def judge(self, name: str, is_folder: bool) -> tuple[str | None, tuple[Include, ...]]:
        """A reason to hide the name, and the includes that may lift it."""
        policy = self.policy
        if policy.exclude and (glob := policy.exclude.decisive(self.prefix + name, is_folder)):
            return f"--exclude {glob}", ()
        lifts = self.lifts if self.reason else policy.includes
        folded = uris.fold(name)  # Turns an ellipsis into dots, so it cannot show a dotfile.
        if secret := "starts with a dot" if name[0] == "." else _credential(folded):
            return secret, tuple(lift for lift in lifts if folded in lift.segments)
        if self.reason:
            return self.reason, lifts
        for globs, below in self.ignores:
            if rule := globs.decisive(below + name, is_folder):
                return (None, ()) if rule.startswith("!") else (IGNORED + rule.strip(), lifts)
        return None, ()


@functools.lru_cache(maxsize=4096)
def _entered(outer: Rules, name: str, own: Ignores) -> Rules:
    inherited = tuple((globs, f"{below}{name}/") for globs, below in outer.ignores)
    return Rules(outer.policy, f"{outer.prefix}{name}/", own + inherited, *outer.judge(name, True))


def _credential(name: str) -> str | None:
    name = _COPY.sub("", name)
    if (
        name.endswith(_CREDENTIAL_ENDINGS)
        or ".tfstate" in name
        or _CREDENTIAL_NAMES.fullmatch(name)
    ):
        return "looks like a credential"
    return None


def _user_globs(patterns: Sequence[str]) -> Globs:
    # Under an ASCII locale, other letters on a command line arrive as escaped bytes.
    typed = (uris.unescape(uris.escape(pattern)) for pattern in patterns)
    lines = [re.sub(r"^\./", "/", pattern.replace(os.sep, "/")) for pattern in typed]
    globs = Globs((re.sub(r"^(?=[#!])", r"\\", line) for line in lines), caseless=True)
    if len(globs.lines) < len(lines):
        raise SetupError(
            f"Not a valid glob: {' or '.join(map(repr, patterns))}. "
            "Use .gitignore syntax, such as '*.log' or 'build/**'."
        )
    return globs
