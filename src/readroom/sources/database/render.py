"""Render schemas and rows as Markdown. No value from a database can end a cell, line or fence."""

import re
from collections.abc import Iterator, Sequence

from readroom.core import humanize
from readroom.formats.documents import markdown
from readroom.sources.database.model import CELL_CHARACTERS, Table

# A backslash is doubled only where it would escape something of ours, so paths stay searchable.
_BEFORE_BAR = re.compile(r"(\\*)\|")
_LINE_END = re.compile(r"\r\n|[\n\r\u2028\u2029]")


def inline(text: str) -> str:
    """Escape text so that it stays within one line or table cell."""
    if "|" not in text and text.isprintable():
        return text
    text = _LINE_END.sub("\n", _BEFORE_BAR.sub(r"\1\1|", text))
    return humanize.escape_controls(markdown.escape(text))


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


def table_header(names: Sequence[str]) -> list[str]:
    return [markdown.join_cells(map(inline, names)), markdown.join_cells("---" for _ in names)]


def title(table: Table) -> str:
    return f"{'View' if table.is_view else 'Table'} {inline(table.name)}"


def definition(table: Table) -> list[str]:
    """Return the Markdown paragraphs that describe a table's columns, keys and indexes."""
    columns = table_header(["Column", "Type", "Null", "Default", "Comment"])
    for c in table.columns:
        cells = c.name, c.type, "yes" if c.nullable else "no", c.default, c.comment
        columns.append(markdown.join_cells(map(inline, cells)))
    sql = humanize.escape_controls(_LINE_END.sub("\n", table.sql).strip())
    paragraphs = (
        table.comment and f"Comment: {inline(table.comment)}",
        f"It cannot be described: {inline(table.problem)}" if table.problem else "\n".join(columns),
        "\n".join(f"- {inline(line)}" for line in _constraints(table)),
        markdown.fenced(sql, "sql"),
    )
    return list(filter(None, paragraphs))


def _constraints(table: Table) -> Iterator[str]:
    if table.primary_key:
        yield f"Primary key: {_tuple(table.primary_key)}"
    for columns, target, targets, on_delete in table.foreign_keys:
        line = f"Foreign key: {_tuple(columns)} references {target} {_tuple(targets)}".rstrip()
        yield line + ("" if on_delete in ("", "NO ACTION") else f" on delete {on_delete.lower()}")
    for name, columns, unique, where in table.indexes:
        line = f"{'Unique index' if unique else 'Index'} {name}: {_tuple(columns)}"
        yield line + (where and f" where {where}")
    for check in table.checks:
        yield f"Check: {check}"


def _tuple(names: Sequence[str]) -> str:
    return f"({', '.join(names)})" if names else ""
