"""The resources that a `Room` declares with its decorator."""

import itertools
import re
from collections.abc import Iterator, Mapping

from readroom.core import selectors, uris
from readroom.core.call import Call
from readroom.core.errors import NotFound
from readroom.core.filter import Filter
from readroom.core.json import Json
from readroom.core.selectors import WHOLE, Selector
from readroom.core.source import Body, Entry, Source, Template
from readroom.sources.functions import errors
from readroom.sources.functions.declared import Declaration, Variables


class Functions(Source):
    """Serves declared functions, listed in order of declaration and then by URI."""

    def __init__(self) -> None:
        self._declared: dict[str, Declaration] = {}
        # Fixed URIs and aliases, as written and in their canonical form.
        self._fixed: dict[str, tuple[Declaration, str]] = {}
        # Each template's literal start, so that a read tries only the few that could match.
        self._starts: dict[str, str] = {}
        self.foreign_uris: set[str] = set()  # Fixed URIs of other sources, which beat a template.

    def add(self, declared: Declaration) -> None:
        """Add a declaration. As in the SDK, a duplicate replaces a template but not a fixed URI."""
        if declared.variables or declared.uri not in self._declared:
            self._declared[declared.uri] = declared
            for uri in declared.aliases if declared.variables else [declared.uri]:
                self._fixed[uri] = declared, uri
                self._fixed.setdefault(uris.canonical(uri), (declared, uri))
        if declared.variables:
            self._starts[declared.uri] = re.split(r"[^A-Za-z0-9:/._~+-]", declared.uri)[0].lower()

    def declares(self, uri_or_template: str) -> bool:
        return uri_or_template in self._declared

    def summary(self) -> str:
        return ", ".join(map(uris.readable, itertools.islice(self._declared, 20)))

    def match(self, uri: str) -> tuple[str, Selector] | None:
        found = self._match(selectors.strip(uri))
        if found and uri not in self._fixed:
            # A template owns the keys that it declares. The others select a part of its result.
            return selectors.split(uri, found[0].template.query_variable_names)
        return (uri, WHOLE) if self._match(uri) else None

    def uri_of(self, key: str) -> str:
        return key.partition("/")[2]

    def open(self, uri: str, call: Call) -> Body:
        found = self._match(uri)
        if found is None:
            raise NotFound
        declared, variables = found
        with errors.translated(uri):
            if isinstance(variables, str):
                variables = declared.target_of(variables, call)
            return declared.open(variables, call)

    def entries(self, filter: Filter, after: str, call: Call) -> Iterator[Entry]:
        width = 6
        for number, declared in enumerate(list(self._declared.values())):
            position = f"{number:0{width}}"
            if position >= after[:width] and _may_match(declared, filter):
                for group, row in self._rows(declared, call):
                    key = f"{position}{group}/{row['uri']}"
                    if key > after and filter.admits_uri(row["uri"]):
                        yield Entry.generated(row, key)

    def templates(self, call: Call) -> list[Template]:
        return [_template(one) for one in list(self._declared.values()) if one.variables]

    def complete(
        self, template: str, variable: str, typed: str, others: Mapping[str, str], call: Call
    ) -> Iterator[str]:
        start = uris.fold(typed)
        values = self._declared[template].values_of(variable, others, call)
        return (value for value in values if uris.fold(value).startswith(start))

    def affected_by(self, uri: str) -> tuple[list[str], bool]:
        """Return the aliases affected by a change to this URI, and whether the list may change."""
        found = self._match(uri)
        if found is None:
            return [], False
        declared, listed = found[0], found[0].listed
        is_new = listed is not None and uris.canonical(uri) not in listed
        return list(declared.aliases), is_new and bool(declared.values)

    def _rows(self, declared: Declaration, call: Call) -> Iterator[tuple[str, Json]]:
        """Yield a declaration's listing rows, each with a letter that sorts aliases first."""
        row, name = declared.description, declared.description["name"]
        if not declared.variables:
            yield "a", {"uri": declared.uri, **row}
        # Clients show a title in place of the name, so one title would make them all look alike.
        shared = {field: value for field, value in row.items() if field != "title"}
        for alias in sorted(declared.aliases):
            yield "a", {"uri": alias, **shared, "name": f"{name} {alias.rpartition('/')[2]}"}
        for uri, chosen in sorted(declared.instances(call).items()):
            if uri not in self._fixed:
                yield "b", {"uri": uri, **shared, "name": " ".join([name, *chosen.values()])}

    def _match(self, uri: str) -> tuple[Declaration, Variables | str] | None:
        """Return the declaration that serves a URI, with its variables or the matching alias."""
        if fixed := self._fixed.get(uri) or self._fixed.get(uris.canonical(uri)):
            declared, written = fixed
            is_same = written == uri or uris.canonical(written).count("/") == uri.count("/")
            if is_same:
                return declared, written if declared.variables else {}
        if uri in self.foreign_uris:
            return None
        lowered = uri.lower()
        for name in [
            key for key, start in self._starts.copy().items() if lowered.startswith(start)
        ]:
            declared, scheme = self._declared[name], name.partition(":")[0]
            same_scheme = lowered.startswith(scheme.lower() + ":")
            variables = declared.template.match(scheme + uri[len(scheme) :] if same_scheme else uri)
            if variables is not None:
                return declared, variables
        return None


def _template(declared: Declaration) -> Template:
    row = {"uriTemplate": declared.uri, **declared.description}
    return Template(row, lambda: declared.parameters.schemas)


def _may_match(declared: Declaration, filter: Filter) -> bool:
    """Return False if no URI of a declaration can pass the filter. Calls no user code."""
    if not filter.prefix or declared.aliases:
        return True
    start, prefix = uris.canonical(declared.uri.partition("{")[0]), uris.canonical(filter.prefix)
    return start.startswith(prefix) or prefix.startswith(start)
