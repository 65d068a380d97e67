"""A client's config file, open for editing.

Each change is made twice, to the text and to the data. The text is parsed again, and the change
is refused unless the two agree.
"""

import difflib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from readroom.client.config import files
from readroom.client.secrets import Secrets
from readroom.core.errors import SetupError
from readroom.formats import encodings
from readroom.install import backup
from readroom.install.editing.base import Editor, KeyPath
from readroom.install.editing.json_text import JsonEditor
from readroom.install.editing.toml_text import TomlEditor
from readroom.install.editing.yaml_text import YamlEditor
from readroom.install.launch import secrets_among, without_references

_PRIVATE = ("env", "environment", "headers", "http_headers")  # Any value in these may be a secret.
_EDITORS: dict[str, Callable[[str, bool], Editor]] = {".toml": TomlEditor, ".yaml": YamlEditor}


class ConfigFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._on_disk = files.read(str(path)) if path.exists() else None
        data = self._on_disk or b""
        self._before = encodings.decode(data)
        self._data = self._parse(self._before)
        if not isinstance(self._data, dict):
            raise SetupError(f"{path} does not hold names and values. Correct it.")
        declared = encodings.announced(data, None)
        self._codec = (declared or encodings.guess(data)).codec
        self._bom = "\ufeff" * bool(declared)
        editor = _EDITORS.get(path.suffix, JsonEditor)
        self._editor = editor(self._before, self._codec.startswith("utf"))

    @property
    def is_changed(self) -> bool:
        return self._editor.text != self._before

    def get(self, key_path: KeyPath) -> Any:
        """Return a copy of the value at a key path, or None if there is none."""
        try:
            return _copy(_lookup(self._data, key_path))
        except (LookupError, TypeError):
            return None

    def put(self, key_path: KeyPath, value: Any, at: int | None = None) -> None:
        """Set a key or insert a list item, creating parents. A new key goes at position `at`."""
        parent, key = self.get(key_path[:-1]), key_path[-1]
        if parent is None:
            self.put(key_path[:-1], [value] if isinstance(key, int) else {key: value})
        elif not isinstance(parent, list if isinstance(key, int) else dict):
            kind = "a list" if isinstance(key, int) else "an object"
            raise SetupError(f"{key_path[-2]!r} in {self.path} is not {kind}. Correct it.")
        elif isinstance(key, int):
            _lookup(self._data, key_path[:-1]).insert(key, _copy(value))
            self._edit(lambda: self._editor.insert(key_path, value, key))
        elif key not in parent:
            _lookup(self._data, key_path[:-1])[key] = _copy(value)
            self._edit(lambda: self._editor.insert(key_path, value, at))
        elif self.get(key_path) != value:
            _lookup(self._data, key_path[:-1])[key] = _copy(value)
            self._edit(lambda: self._editor.replace(key_path, value))

    def drop(self, key_path: KeyPath) -> None:
        del _lookup(self._data, key_path[:-1])[key_path[-1]]
        self._edit(lambda: self._editor.drop(key_path))

    def diff(self) -> str:
        """Return the unsaved changes as a unified diff, with no context and secrets hidden."""
        known = _secrets_in(self._parse(self._before)) | _secrets_in(self._data)
        secrets = Secrets(known)
        old, new = self._before.splitlines(), self._editor.text.splitlines()
        lines = list(difflib.unified_diff(old, new, n=0, lineterm=""))[2:]
        return f"--- {self.path}\n+++ {self.path}\n" + secrets.hide("\n".join(lines)) + "\n"

    def save(self, is_private: bool = False) -> Path | None:
        """Write the changes. Return the backup's path, or None if the file is new."""
        if (self._bom + self._before).encode(self._codec, "replace") != (self._on_disk or b""):
            raise SetupError(f"{self.path} has bytes that would not survive. Save it as UTF-8.")
        try:
            data = (self._bom + self._editor.text).encode(self._codec)
        except UnicodeError:
            raise SetupError("A path or an argument is not valid Unicode. Rename it.") from None
        return backup.store(self.path, self._on_disk, data, is_private)

    def _parse(self, text: str) -> Any:
        data = files.parse(str(self.path), text)
        try:
            return {} if data is None else _copy(data)
        except RecursionError:
            raise SetupError(f"{self.path} refers to itself. Correct it.") from None

    def _edit(self, change: Callable[[], None]) -> None:
        """Apply a change to the text, and raise SetupError unless it parses to the edited data."""
        try:
            change()
            found = self._parse(self._editor.text)
        except (SetupError, LookupError, ValueError, AttributeError):
            found = None
        # In TOML a table with no header of its own goes when its last child does.
        if found is None or _without_empty_tables(found) != _without_empty_tables(self._data):
            raise SetupError(
                f"{self.path} cannot be edited without changing something else, as with a "
                "repeated key, a YAML alias, or a last line of YAML text with no line end. "
                "Write the servers out plainly, and try again."
            )
        self._data = found


def _lookup(value: Any, key_path: KeyPath) -> Any:
    for key in key_path:
        value = value[key]
    return value


def _copy(value: Any) -> Any:
    """Return a deep copy with no shared objects, and NaN as a string so that copies are equal."""
    if isinstance(value, dict):
        return {key: _copy(one) for key, one in value.items()}
    if isinstance(value, list):
        return [_copy(one) for one in value]
    return value if value == value else "NaN"


def _without_empty_tables(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {key: kept for key, one in value.items() if (kept := _without_empty_tables(one)) != {}}


def _secrets_in(value: Any, all_secret: bool = False) -> set[str]:
    """Return the values of variables and headers, and whatever else looks like a secret."""
    if isinstance(value, dict):
        nested = (_secrets_in(one, all_secret or key in _PRIVATE) for key, one in value.items())
        return set[str]().union(*nested)
    words = value if isinstance(value, list) else [value]
    texts = [word for word in words if isinstance(word, str)]
    literals = {t for t in texts if without_references(t).strip() not in ("", "Bearer")}
    found = literals if all_secret else secrets_among(texts)
    return found.union(*(_secrets_in(word) for word in words if isinstance(word, dict | list)))
