"""Give JSON's fractions a decimal type, so that sums of money are exact. Runs in a worker."""

from typing import Any

from readroom.formats.tables import quoted

_DIGITS = 15  # As many as a double is sure to keep.
_SCALE = " ".join(f"WHEN round(v, {scale}) = v THEN {scale}" for scale in range(1, 13))


def exact(database: Any, select: str, named: set[str]) -> str:
    """Return `select` with DECIMAL for DOUBLE in the named columns, where no digit is lost."""

    def typed(kind: Any, values: str) -> str:
        """Return the type for the column `v` of the statement `values`."""
        if "DOUBLE" not in str(kind):
            return str(kind)
        if kind.id == "struct":
            fields = ((quoted(name), child) for name, child in kind.children)
            parts = (f"{n} {typed(one, f'SELECT v.{n} v FROM ({values})')}" for n, one in fields)
            return f"STRUCT({', '.join(parts)})"
        if kind.id == "list":
            return typed(kind.children[0][1], f"SELECT unnest(v) v FROM ({values})") + "[]"
        if kind.id == "double":
            most = f"max(CASE {_SCALE} WHEN v IS NOT NULL THEN 99 END), max(abs(v))"
            ((scale, largest),) = database.sql(f"SELECT {most} FROM ({values})").fetchall()
            if scale and largest * 10**scale < 10**_DIGITS and scale < _DIGITS:
                return f"DECIMAL(38,{scale})"
        return str(kind)

    table = database.sql(select)
    columns = zip(map(quoted, table.columns), table.columns, table.types, strict=True)
    changed = ", ".join(
        f"{column}::{typed(kind, f'SELECT {column} v FROM ({select})')} AS {column}"
        for column, name, kind in columns
        if "DOUBLE" in str(kind) and named & {"*", name.lower()}
    )
    return f"SELECT * REPLACE ({changed}) FROM ({select})" if changed else select
