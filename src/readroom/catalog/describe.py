"""An entry or a template as one line for a model."""

from readroom.core import humanize, uris
from readroom.core.source import Entry, Template


def entry(listed: Entry, said: set[str]) -> str | None:
    """`said` gathers descriptions, so that a template's is not repeated for each instance."""
    described = listed.describe()
    if described is None:
        return None
    uri = uris.readable(listed.uri)
    facts = ["folder"] if listed.is_folder else []
    if isinstance(size := described.get("size"), int):
        facts.append(humanize.size(size))
    line = f"{uri} ({', '.join(facts)})" if facts else uri
    about = str(described.get("description") or described.get("title") or "")
    is_new = about not in said
    said.add(about)
    return _with_about(line, about if is_new else "")


def template(listed: Template) -> str:
    line = f"{uris.readable(listed.uri_template)} (template)"
    return _with_about(line, listed.description.get("description"))


def _with_about(line: str, about: object) -> str:
    return f"{line}: {humanize.one_line(str(about))}" if about else line
