"""RFC 6570 templates: their variables, and the URI for a set of values."""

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
    """Raises ValueError for a template that cannot be parsed."""
    found = {
        name: Variable(name, expression.operator.value, options["explode"])
        for expression in _parsed(template).variables
        for name, options in expression.variables
    }
    return tuple(found.values())


def names(template: str) -> list[str]:
    """None for a template that cannot be parsed."""
    try:
        return [variable.name for variable in variables(template)]
    except ValueError:
        return []


def expand(template: str, values: Mapping[str, str | list[str]]) -> str:
    """Each value arrives as it was given, even under {+name}, which would let ?, # and % pass."""
    given: dict[str, Any] = {}
    for name, operator, _ in variables(template):
        if (value := values.get(name)) is not None:
            value = _whole(value) if isinstance(value, str) else list(map(_whole, value))
            is_reserved = operator in ("+", "#") and isinstance(value, str)
            given[_whole(name)] = quote(str(value), safe="/:@!$&'()*+,;=") if is_reserved else value
    return _parsed(_whole(template)).expand(given)


def _whole(text: str) -> str:
    """JSON and file names can hold half a surrogate pair, which has no UTF-8 form."""
    return re.sub("[\ud800-\udfff]", "\ufffd", text)


_parsed = functools.lru_cache(maxsize=1024)(uritemplate.URITemplate)
