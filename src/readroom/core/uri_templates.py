"""Parse RFC 6570 URI templates, and expand them with values for their variables."""

import functools
import re
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import quote

import uritemplate


class Variable(NamedTuple):
    name: str
    operator: str
    is_list: bool

    @property
    def is_optional(self) -> bool:
        return self.operator in ("?", "&")


@functools.lru_cache(maxsize=1024)
def variables(template: str) -> tuple[Variable, ...]:
    """Return a URI template's variables. Raises ValueError if it cannot be parsed."""
    found = {
        name: Variable(name, expression.operator.value, options["explode"])
        for expression in _parsed(template).variables
        for name, options in expression.variables
    }
    return tuple(found.values())


def names(template: str) -> list[str]:
    """Return the names of a URI template's variables, or [] if it cannot be parsed."""
    try:
        return [variable.name for variable in variables(template)]
    except ValueError:
        return []


def expand(template: str, values: Mapping[str, str | list[str]]) -> str:
    """Fill in a URI template. Escapes ?, # and % even in {+name}, so that values arrive intact."""
    given: dict[str, Any] = {}
    for name, operator, _ in variables(template):
        if (value := values.get(name)) is not None:
            value = _scrub(value) if isinstance(value, str) else list(map(_scrub, value))
            is_reserved = operator in ("+", "#") and isinstance(value, str)
            given[_scrub(name)] = quote(str(value), safe="/:@!$&'()*+,;=") if is_reserved else value
    return _parsed(_scrub(template)).expand(given)


def _scrub(text: str) -> str:
    """Replace lone surrogates, which JSON and file names can hold but UTF-8 cannot."""
    return re.sub("[\ud800-\udfff]", "\ufffd", text)


_parsed = functools.lru_cache(maxsize=1024)(uritemplate.URITemplate)
