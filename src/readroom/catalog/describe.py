"""Format a resource or a URI template as one line of a listing for a model."""

from readroom.core import humanize, uris
from readroom.core.source import Entry, Template


def entry(listed: Entry, seen: set[str]) -> str | None:
    """Return an entry's listing line, or None if it was deleted. Omits descriptions in `seen`."""
    fields = listed.describe()
    if fields is None:
        return None
    uri = uris.readable(listed.uri)
    facts = ["folder"] if listed.is_folder else []
    if isinstance(size := fields.get("size"), int):
        facts.append(humanize.size(size))
    line = f"{uri} ({', '.join(facts)})" if facts else uri
    description = str(fields.get("description") or fields.get("title") or "")
    is_new = description not in seen
    seen.add(description)
    return _with_description(line, description if is_new else "")


def template(listed: Template) -> str:
    line = f"{uris.readable(listed.uri_template)} (template)"
    return _with_description(line, listed.description.get("description"))


def _with_description(line: str, description: object) -> str:
    return f"{line}: {humanize.one_line(str(description))}" if description else line
