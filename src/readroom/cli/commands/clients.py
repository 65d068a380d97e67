"""`readroom clients`."""

import shutil
import textwrap
from collections.abc import Iterator
from typing import Any

import click

from readroom.cli.terminal import output
from readroom.core import profiles
from readroom.core.errors import NotFound
from readroom.core.profiles import ClientProfile, Fact

_OVERVIEW = {"model_reads": "READS", "attach": "ATTACH"}
_LEGEND = (
    "READS and ATTACH: which URIs the model can read, and which a person can attach. EVIDENCE: "
    "run is measured, and read is from docs, source or reports. "
    "`readroom clients NAME` gives every fact."
)


@click.command("clients")
@click.argument("name", required=False)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(name: str | None, as_json: bool) -> None:
    """Show what each client does with Resources, and how that is known."""
    if not as_json:
        output.write("\n".join(_overview() if name is None else _details(_find(name))) + "\n")
    elif name is None:
        output.write_json_array(map(_as_json, profiles.known()))
    else:
        output.write_json(_as_json(_find(name)))


def format_fact(fact: Fact) -> str:
    if fact.evidence == "unknown":
        return "unknown"
    if isinstance(fact.value, bool):
        return "yes" if fact.value else "no"
    text = str(fact.value)
    if isinstance(fact.value, dict):
        text = ", ".join(f"{size:,} {unit}" for unit, size in fact.value.items())
    return f"at least {text}" if fact.at_least else text


def evidence_of(client: ClientProfile) -> list[tuple[str, str, str]]:
    """Return each distinct (kind of evidence, version, date) behind a client's facts."""
    found = ((fact.evidence, fact.version, fact.date) for fact in client.facts.values())
    return list(dict.fromkeys(found))


def _find(name: str) -> ClientProfile:
    for client in profiles.known():
        if name.casefold() in (client.id, client.title.casefold()):
            return client
    if (client := profiles.identify(name)) in profiles.known():
        return client
    ids = ", ".join(client.id for client in profiles.known())
    raise NotFound(f"No client is named {name!r}. Choose from: {ids}.")


def _as_json(client: ClientProfile) -> dict[str, Any]:
    facts = {
        name: {**client.fact(name)._asdict(), "meaning": meaning}
        for name, meaning in profiles.meanings().items()
    }
    return {**client._asdict(), "budget": client.budget._asdict(), "facts": facts}


def _overview() -> Iterator[str]:
    rows = [["CLIENT", *_OVERVIEW.values(), "EVIDENCE", "DATE", "VERSION"]]
    for client in profiles.known():
        evidence, version, date = evidence_of(client)[0]
        values = [format_fact(client.fact(name)) for name in _OVERVIEW]
        rows.append([client.id, *values, evidence, date, version])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        line = "  ".join(map(str.ljust, row, widths)).rstrip()
        yield output.paint(line, bold=True) if row is rows[0] else line
    yield ""
    yield _wrapped(_LEGEND)


def _details(client: ClientProfile) -> Iterator[str]:
    yield output.paint(client.title, bold=True)
    yield f"clientInfo.name: {', '.join(client.names) or 'unknown'}"
    sizes = ", ".join(f"{size:,} {unit}" for unit, size in client.budget._asdict().items())
    yield _wrapped(f"readroom's results fit in {sizes}.")
    for source in evidence_of(client):
        yield ""
        yield output.paint("Evidence: {}. Version: {}. Date: {}.".format(*source), bold=True)
        for name, meaning in profiles.meanings().items():
            fact = client.fact(name)
            if (fact.evidence, fact.version, fact.date) == source:
                yield f"  {name}: {format_fact(fact)}"
                yield output.paint(_wrapped(f"{meaning}. {fact.note}", indent=6), dim=True)
    if unknown := [name for name in profiles.meanings() if name not in client.facts]:
        yield ""
        yield output.paint("Evidence: unknown.", bold=True)
        yield _wrapped(", ".join(unknown), indent=2)


def _wrapped(text: str, indent: int = 0) -> str:
    width, margin = max(40, shutil.get_terminal_size().columns), " " * indent
    return textwrap.fill(text, width, initial_indent=margin, subsequent_indent=margin)
