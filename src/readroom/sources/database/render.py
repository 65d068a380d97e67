"""A schema and rows as Markdown. Nothing from a database can end a cell, a line or a fence."""

import re
from collections.abc import Iterable, Iterator, Sequence

from readroom.core import humanize
from readroom.sources.database.model import CELL_CHARACTERS, Table

# A backslash is doubled only where it would escape something of ours, so paths stay searchable.
_BEFORE_BAR = re.compile(r"(\\*)\|")
_LINE_END = re.compile(r"\r\n|[\n\r\u2028\u2029]")


def inline(text: str) -> str:
    if "|" in text:
        text = _BEFORE_BAR.sub(r"\1\1\\|", text)
    return text if text.isprintable() else humanize.escape_controls(_LINE_END.sub("<br>", text))


def cell(value: object) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, bytes):  # The digits may be UTF-16.
        return f"[blob, {humanize.size(int(value.replace(bytes(1), b'')))}]"
    if not isinstance(value, str):
        return str(value)
    if len(value) > CELL_CHARACTERS:
        return f"{inline(value[:CELL_CHARACTERS])}… [cut at {CELL_CHARACTERS:,} characters]"
    return '"NULL"' if value == "NULL" else inline(value)


def row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def head(names: Sequence[str]) -> list[str]:
    return [row(map(inline, names)), row("---" for _ in names)]


def title(table: Table) -> str:
    return f"{'View' if table.is_view else 'Table'} {inline(table.name)}"


def definition(table: Table) -> list[str]:
    """Paragraphs."""
    columns = head(["Column", "Type", "Null", "Default", "Comment"]) + [
        row(map(inline, (c.name, c.type, "yes" if c.nullable else "no", c.default, c.comment)))
        for c in table.columns
    ]
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", table.sql))])
    sql = humanize.escape_controls(_LINE_END.sub("\n", table.sql).strip())
    paragraphs = (
        table.comment and f"Comment: {inline(table.comment)}",
        f"It cannot be described: {inline(table.problem)}" if table.problem else "\n".join(columns),
        "\n".join(f"- {inline(fact)}" for fact in _facts(table)),
        sql and f"{fence}sql\n{sql}\n{fence}",
    )
    return list(filter(None, paragraphs))


def _facts(table: Table) -> Iterator[str]:
    if table.primary_key:
        yield f"Primary key: {_listed(table.primary_key)}"
    for columns, target, targets, on_delete in table.foreign_keys:
        fact = f"Foreign key: {_listed(columns)} references {target} {_listed(targets)}".rstrip()
        yield fact + ("" if on_delete in ("", "NO ACTION") else f" on delete {on_delete.lower()}")
    for name, columns, unique, where in table.indexes:
        fact = f"{'Unique index' if unique else 'Index'} {name}: {_listed(columns)}"
        yield fact + (where and f" where {where}")
    for check in table.checks:
        yield f"Check: {check}"


def _listed(names: Sequence[str]) -> str:
    return f"({', '.join(names)})" if names else ""
