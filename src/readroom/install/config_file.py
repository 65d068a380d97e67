"""A client's config file, open for change.

Each change is made twice, to the text and to the data. The text is parsed again, and the change
is refused unless the two agree.
"""

import difflib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from readroom.check.secrets import Secrets
from readroom.client.config import files
from readroom.core.errors import SetupError
from readroom.formats import encodings
from readroom.install import backup
from readroom.install.editing.base import Editor, Route
from readroom.install.editing.json_text import JsonEditor
from readroom.install.editing.toml_text import TomlEditor
from readroom.install.editing.yaml_text import YamlEditor
from readroom.install.launch import secrets_among, without_references

_EDITORS: dict[str, Callable[[str, bool], Editor]] = {".toml": TomlEditor, ".yaml": YamlEditor}


class Document:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._stored = files.read(str(path)) if path.exists() else None
        data = self._stored or b""
        self._before = encodings.decode(data)
        self._data = self._parsed(self._before)
        if not isinstance(self._data, dict):
            raise SetupError(f"{path} does not hold names and values. Correct it.")
        marked = encodings.announced(data, None)
        self._codec = (marked or encodings.guess(data)).codec
        self._mark = "\ufeff" * bool(marked)
        editor = _EDITORS.get(path.suffix, JsonEditor)
        self._editor = editor(self._before, self._codec.startswith("utf"))

    @property
    def is_changed(self) -> bool:
        return self._editor.text != self._before

    def get(self, route: Route) -> Any:
        """A copy of the value, or None."""
        try:
            return _plain(_follow(self._data, route))
        except (LookupError, TypeError):
            return None

    def put(self, route: Route, value: Any, at: int | None = None) -> None:
        """Set a key, at this place among its siblings if it is new. An index is inserted at."""
        parent, key = self.get(route[:-1]), route[-1]
        if parent is None:
            self.put(route[:-1], [value] if isinstance(key, int) else {key: value})
        elif not isinstance(parent, list if isinstance(key, int) else dict):
            kind = "a list" if isinstance(key, int) else "an object"
            raise SetupError(f"{route[-2]!r} in {self.path} is not {kind}. Correct it.")
        elif isinstance(key, int):
            _follow(self._data, route[:-1]).insert(key, _plain(value))
            self._edit(lambda: self._editor.insert(route, value, key))
        elif key not in parent:
            _follow(self._data, route[:-1])[key] = _plain(value)
            self._edit(lambda: self._editor.insert(route, value, at))
        elif self.get(route) != value:
            _follow(self._data, route[:-1])[key] = _plain(value)
            self._edit(lambda: self._editor.replace(route, value))

    def drop(self, route: Route) -> None:
        del _follow(self._data, route[:-1])[route[-1]]
        self._edit(lambda: self._editor.drop(route))

    def diff(self) -> str:
        """With no lines of context, and no secret."""
        known = _private(self._parsed(self._before)) | _private(self._data)
        secrets = Secrets({form for one in known for form in (one, json.dumps(one)[1:-1])})
        old, new = self._before.splitlines(), self._editor.text.splitlines()
        lines = list(difflib.unified_diff(old, new, n=0, lineterm=""))[2:]
        return f"--- {self.path}\n+++ {self.path}\n" + secrets.hide("\n".join(lines)) + "\n"

    def save(self, is_private: bool = False) -> Path | None:
        """Gives the backup, if there was a file."""
        if (self._mark + self._before).encode(self._codec, "replace") != (self._stored or b""):
            raise SetupError(f"{self.path} has bytes that would not survive. Save it as UTF-8.")
        try:
            data = (self._mark + self._editor.text).encode(self._codec)
        except UnicodeError:
            raise SetupError("A path or an argument is not valid Unicode. Rename it.") from None
        return backup.store(self.path, self._stored, data, is_private)

    def _parsed(self, text: str) -> Any:
        data = files.parse(str(self.path), text)
        try:
            return {} if data is None else _plain(data)
        except RecursionError:
            raise SetupError(f"{self.path} refers to itself. Correct it.") from None

    def _edit(self, change: Callable[[], None]) -> None:
        try:
            change()
            found = self._parsed(self._editor.text)
        except (SetupError, LookupError, ValueError, AttributeError):
            found = None
        # In TOML a table with no header of its own goes when its last child does.
        if found is None or _filled(found) != _filled(self._data):
            raise SetupError(
                f"{self.path} cannot be edited without changing something else, as with a "
                "repeated key, a YAML alias, or a last line of YAML text with no line end. "
                "Write the servers out plainly, and try again."
            )
        self._data = found


def _follow(value: Any, route: Route) -> Any:
    for key in route:
        value = value[key]
    return value


def _plain(value: Any) -> Any:
    """A copy in which no part is shared, and which equals itself although NaN does not."""
    if isinstance(value, dict):
        return {key: _plain(one) for key, one in value.items()}
    if isinstance(value, list):
        return [_plain(one) for one in value]
    return value if value == value else "NaN"


def _filled(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {key: kept for key, one in value.items() if (kept := _filled(one)) != {}}


def _private(value: Any, is_inside: bool = False) -> set[str]:
    """Every value of a variable or a header, and whatever in a command or a URL looks secret."""
    if isinstance(value, dict):
        tables = ("env", "environment", "headers", "http_headers")
        return {s for key, one in value.items() for s in _private(one, is_inside or key in tables)}
    words = value if isinstance(value, list) else [value]
    texts = [word for word in words if isinstance(word, str)]
    spelled_out = {t for t in texts if without_references(t).strip() not in ("", "Bearer")}
    found = spelled_out if is_inside else secrets_among(texts)
    return found.union(*(_private(word) for word in words if isinstance(word, dict | list)))
