"""One `@room.resource`: its URI or template, its function, and its listed instances."""

import asyncio
import inspect
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from mcp.server.mcpserver import Context, ResourceSecurity
from mcp.server.mcpserver.resources import Resource
from mcp.shared.uri_template import UriTemplate
from mcp_types import InputRequiredResult

from readroom.core import limits, log, uri_templates, uris
from readroom.core.call import Call
from readroom.core.errors import Cancelled, Interruption, NotFound, ReadroomError
from readroom.core.json import Json
from readroom.core.source import Body, BodyView
from readroom.sources.functions import return_values
from readroom.sources.functions.parameters import Parameters, hints_of, to_text

type Values = Iterable[object] | Callable[..., object]
type Variables = Mapping[str, str | list[str]]


class ContextFactory(NamedTuple):
    """Makes the SDK's `Context` for a request. `Room` attaches one to each call."""

    make: Callable[[], Context[Any, Any]]


def context_of(call: Call) -> Context[Any, Any] | None:
    factory = call.attached(ContextFactory)
    return factory.make() if factory else None


class ServerLoop:
    """The server's event loop, where its async functions expect to run."""

    running: asyncio.AbstractEventLoop | None = None

    def result(self, value: object, call: Call) -> Any:
        """Return `value`, first awaiting it on the loop if it is awaitable. Blocks the thread."""
        if not inspect.isawaitable(value):
            return value

        async def wait() -> object:
            return await value

        if self.running is None:
            return asyncio.run(wait())
        return call.wait_for(asyncio.run_coroutine_threadsafe(wait(), self.running))


@dataclass(eq=False)
class Declaration:
    """A function that serves one fixed URI, or every URI that matches a template."""

    uri: str
    function: Callable[..., Any]
    description: Json  # Its fields in a listing, without the URI.
    context_parameter: str | None
    security: ResourceSecurity
    values: dict[str, Values]
    aliases: Mapping[str, object]
    ttl_ms: int | None
    stamp: bool
    loop: ServerLoop

    def __post_init__(self) -> None:
        self.template = UriTemplate.parse(self.uri)
        self.variables = self.template.variable_names
        self.parameters = Parameters(self.function, self.variables)
        self.listed: set[str] | None = None  # The instances that a client last saw.
        self._mime: str | None = self.description.get("mimeType")
        self._check_instances()
        forms = return_values.forms_of(hints_of(self.function).get("return"))
        try:
            types = {
                return_values.mime_type_for(form, self._mime, self.stamp, self.uri)
                for form in forms
            }
        except return_values.TypeMismatch as error:
            raise TypeError(f"{self.uri}: {error}") from None
        if len(types) == 1 and None not in types:
            self.description["mimeType"] = types.pop()

    def open(self, variables: Variables, call: Call) -> Body:
        """Call the function with a URI's variables, and return its result as a body."""
        if refused := self.security.validate(variables):
            raise NotFound(f"`{refused}` may not hold .., an absolute path or NUL")
        arguments = self.parameters.convert(variables)
        if self.context_parameter:
            arguments[self.context_parameter] = context_of(call)
        value = self.loop.result(self.function(**arguments), call)
        if isinstance(value, InputRequiredResult):
            raise Interruption(value)
        if isinstance(value, Resource):
            value = self.loop.result(value.read(), call)
        body = return_values.to_body(value, self._mime, self.stamp, self.uri)
        return BodyView(body, ttl_ms=self.ttl_ms, meta=self.description.get("_meta"))

    def target_of(self, alias: str, call: Call) -> Variables:
        """Return the template variables that an alias URI, such as report://latest, stands for."""
        target = self.aliases[alias]
        target = self.loop.result(target(), call) if callable(target) else target
        if target is None:
            raise NotFound("it points at nothing just now")
        if isinstance(target, Mapping):
            return {name: to_text(value) for name, value in target.items()}
        matched = self.template.match(target) if isinstance(target, str) else None
        return matched or {self.variables[0]: to_text(target)}

    def instances(self, call: Call) -> dict[str, Mapping[str, str]]:
        """Map each URI to list to its variable values. Empty if a path variable lacks `values=`."""
        needed = set(self.variables) - self.template.query_variable_names
        if not self.variables or needed - set(self.values):
            return {}
        names = [name for name in self.variables if name in self.values]
        found = list(itertools.islice(self._combinations(names, {}, call), limits.INSTANCES + 1))
        if len(found) > limits.INSTANCES:
            log.warn(f"{self.uri} lists only its first {limits.INSTANCES:,} instances")
        allowed = (one for one in found[: limits.INSTANCES] if not self.security.validate(one))
        instances = {uri_templates.expand(self.uri, one): one for one in allowed}
        self.listed = set(map(uris.canonical, instances))
        return instances

    def values_of(self, name: str, others: Mapping[str, str], call: Call) -> Iterator[str]:
        """Yield the values that `values=` declares for the template variable `name`.

        A values function gets its arguments from `others`, the other variables' values. If the
        function raises, iteration stops and the error does not propagate.
        """
        values: Any = self.values.get(name, ())
        try:
            if callable(values):
                wanted = [p for p in _parameters_of(values) if p in self.variables]
                given = {other: others[other] for other in wanted if other in others}
                if len(given) < len(wanted) or self.security.validate(given):
                    return
                converted = self.parameters.convert(given)
                values = self.loop.result(values(**{p: converted[p] for p in wanted}), call)
            yield from map(to_text, values)
        except Cancelled:
            raise
        except ReadroomError:
            return
        except Exception:
            log.warn(f"the values of {name!r} in {self.uri} failed", trace=True)

    def _combinations(
        self, names: list[str], chosen: dict[str, str], call: Call
    ) -> Iterator[Mapping[str, str]]:
        """Yield every way to extend `chosen` with one value for each of `names`."""
        if not names:
            yield chosen
            return
        for value in self.values_of(names[0], chosen, call):
            yield from self._combinations(names[1:], {**chosen, names[0]: value}, call)

    def _check_instances(self) -> None:
        for name, values in self.values.items():
            if name not in self.variables:
                known = ", ".join(self.variables) or "none"
                raise ValueError(f"{self.uri}: values= names {name!r}. Its variables are: {known}.")
            if isinstance(values, str):
                raise TypeError(f"{self.uri}: the values of {name!r} must be a list or a function.")
            if isinstance(values, Iterator):  # It would be empty from the second listing on.
                self.values[name] = list(itertools.islice(values, limits.INSTANCES))
        if self.aliases and not self.variables:
            raise ValueError(f"{self.uri}: aliases= needs a template, such as {self.uri}/{{id}}.")


def _parameters_of(function: Callable[..., object]) -> Iterable[str]:
    try:
        return inspect.signature(function).parameters
    except ValueError:  # Some built-ins, such as dict.keys, have no signature.
        return ()
