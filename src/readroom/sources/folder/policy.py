"""Decide which files of a mount are hidden, and why. Listing, reading and search all ask here."""

import fnmatch
import functools
import os
import re
from collections.abc import Container, Sequence
from typing import NamedTuple

from readroom.core import uris
from readroom.core.errors import SetupError
from readroom.core.globs import Globs, expand_braces
from readroom.sources.folder import credentials, gitignore
from readroom.sources.folder.directory import Directory
from readroom.sources.folder.gitignore import IgnoreRules

IGNORED = "ignore rule "


class Include:
    """One `--include` glob."""

    def __init__(self, glob: str) -> None:
        self.globs = Globs([glob], caseless=True)
        pattern = uris.fold(glob)
        self.segments = pattern.strip("/").split("/")
        self._anchored = "/" in pattern.rstrip("/")

    def reaches_into(self, folder: str) -> bool:
        """Return whether the glob could match something below the folder."""
        for name, segment in zip(uris.fold(folder).split("/"), self.segments, strict=False):
            if segment == "**" or not self._anchored:
                break
            if not fnmatch.fnmatchcase(name, segment):
                return False
        return True


class Policy:
    """The user's `--include` and `--exclude` globs, which adjust what is hidden by default."""

    def __init__(self, include: Sequence[str] = (), exclude: Sequence[str] = ()) -> None:
        self.globs = tuple(sorted(include)), tuple(sorted(exclude))
        self.includes = tuple(map(Include, _user_globs(include)))
        self.exclude = Globs(_user_globs(exclude), caseless=True) if exclude else None

    def at_root(self, directory: Directory) -> "Rules":
        return Rules(self, "", gitignore.in_folder(directory) + gitignore.above(directory.path))

    def excludes(self, path: str, is_folder: bool) -> bool:
        return self.exclude is not None and self.exclude.covers(uris.nfc(path), is_folder)


class Rules(NamedTuple):
    """The policy together with the ignore rules that apply in one folder."""

    policy: Policy
    prefix: str  # The folder's path in the mount: NFC, and empty or ending in a slash.
    ignores: IgnoreRules
    # Set in a hidden folder that includes reach into: why it is hidden, and which includes.
    reason: str | None = None
    includes: tuple[Include, ...] = ()
    in_secrets: bool = False  # It is, or is below, a folder with a name such as `secrets`.

    def reason_hidden(self, name: str, is_folder: bool, found: str = "") -> str | None:
        """Return why a file or subfolder of this folder is hidden, or None if it is served."""
        name = uris.nfc(name)
        reason, includes = self.apply(name, is_folder, found)
        path = self.prefix + name
        for include in includes:
            if include.reaches_into(path) if is_folder else include.globs.covers(path):
                return None
        return reason

    def maybe_hidden(self, names: list[str]) -> Container[str]:
        """Return the files among these names that may be hidden. The other files are served."""
        files = [name for name in names if name[-1] != "/"]
        if self.reason or self.in_secrets or not files:
            return set(files)
        found: set[str] = set()
        joined = uris.fold("/".join(["", *files]))
        if "/." in joined or credentials.may_name_any(joined):
            is_credential = credentials.has_credential_name
            found.update(n for n in files if n[0] == "." or is_credential(uris.fold(n)))
        for globs, relative in self.ignores:
            found.update(globs.matched_names(relative, files))
        if self.policy.exclude:
            found.update(self.policy.exclude.matched_names(self.prefix, files))
        return found

    def enter(self, name: str, directory: Directory | None, found: str = "") -> "Rules":
        own = gitignore.in_folder(directory) if directory else ()
        return _rules_of_subfolder(self, uris.nfc(name), own, found)

    def apply(
        self, name: str, is_folder: bool, found: str = ""
    ) -> tuple[str | None, tuple[Include, ...]]:
        """Return why a name is hidden, if it is, and the `--include` globs that may override that.

        `found` is a reason from the file itself, such as a hidden attribute. As for a dotfile, only
        a glob that spells out the name overrides that reason.
        """
        policy = self.policy
        if policy.exclude and (glob := policy.exclude.last_match(self.prefix + name, is_folder)):
            return f"--exclude {glob}", ()
        includes = self.includes if self.reason else policy.includes
        folded = uris.fold(name)  # Not for the dot test: folding turns "…" into dots.
        if name[0] == "." or credentials.has_credential_name(folded, is_folder):
            found = "starts with a dot" if name[0] == "." else "looks like a credential"
        if found:
            return found, tuple(include for include in includes if folded in include.segments)
        if self.in_secrets and not is_folder and credentials.is_data(folded):
            names = {folded, *credentials.FOLDERS}
            return "in a folder of secrets", tuple(i for i in includes if names & {*i.segments})
        if self.reason:
            return self.reason, includes
        for globs, relative in self.ignores:
            if rule := globs.last_match(relative + name, is_folder):
                return (None, ()) if rule.startswith("!") else (IGNORED + rule.strip(), includes)
        return None, ()


@functools.lru_cache(maxsize=4096)
def _rules_of_subfolder(outer: Rules, name: str, own: IgnoreRules, found: str) -> Rules:
    inherited = tuple((globs, f"{relative}{name}/") for globs, relative in outer.ignores)
    prefix, hiding = f"{outer.prefix}{name}/", outer.apply(name, True, found)
    in_secrets = outer.in_secrets or uris.fold(name) in credentials.FOLDERS
    return Rules(outer.policy, prefix, own + inherited, *hiding, in_secrets)


def _user_globs(patterns: Sequence[str]) -> list[str]:
    """Convert the user's globs to `.gitignore` lines, with braces both expanded and literal."""
    found: list[str] = []
    for pattern in patterns:
        # Under an ASCII locale, other letters on a command line arrive as escaped bytes.
        typed = uris.unescape(uris.escape(pattern)).replace(os.sep, "/")
        try:
            forms = dict.fromkeys([typed, *expand_braces(typed)])
        except ValueError as error:
            raise SetupError(f"Cannot use the glob {pattern!r}: {error}. Use * instead.") from None
        lines = [re.sub(r"^(?=[#!])", r"\\", re.sub(r"^\./", "/", form)) for form in forms]
        valid = Globs(lines).lines
        if lines[0] not in valid:
            raise SetupError(
                f"Not a valid glob: {pattern!r}. "
                "Use .gitignore syntax, such as '*.log' or 'build/**'."
            )
        found += valid
    return found
