"""Give JSON's fractions a decimal type, so that sums of money are exact. Runs in a worker."""

from typing import Any

from readroom.formats.tables import quoted

_DIGITS = 15  # As many as a double is sure to keep.
_SCALE = " ".join(f"WHEN round(v, {scale}) = v THEN {scale}" for scale in range(1, 13))


def exact(database: Any, select: str, named: set[str]) -> str:
    """Return `select` with DECIMAL for DOUBLE in the named columns, where no digit is lost."""

    def typed(kind: Any, values: str) -> str:
        """Return the DuckDB type `kind`, with DECIMAL in place of each DOUBLE that fits one.

        `values` is a SELECT that gives the data to check, as the column `v`.
        """
        if "DOUBLE" not in str(kind):
            return str(kind)
        if kind.id == "struct":
            fields = ((quoted(name), child) for name, child in kind.children)
            parts = (f"{n} {typed(one, f'SELECT v.{n} v FROM ({values})')}" for n, one in fields)
            return f"STRUCT({', '.join(parts)})"
        if kind.id == "list":
            return typed(kind.children[0][1], f"SELECT unnest(v) v FROM ({values})") + "[]"
        if kind.id == "double":
            most = f"max(CASE {_SCALE} WHEN v IS NOT NULL THEN {_DIGITS} END), max(abs(v))"
            ((scale, largest),) = database.sql(f"SELECT {most} FROM ({values})").fetchall()
            if scale and max(1, largest) * 10**scale < 10**_DIGITS:
                return f"DECIMAL(38,{scale})"
        return str(kind)

    table = database.sql(select)
    kinds = {
        quoted(name): kind
        for name, kind in zip(table.columns, table.types, strict=True)
        if "DOUBLE" in str(kind) and named & {"*", name.lower()}
    }
    if not kinds:
        return select
    # So that the JSON is parsed once, however many fields it has.
    database.execute(f"CREATE TEMP TABLE fractions AS SELECT {', '.join(kinds)} FROM ({select})")
    casts = [f"{n}::{typed(k, f'SELECT {n} v FROM fractions')} AS {n}" for n, k in kinds.items()]
    database.execute("DROP TABLE temp.fractions")
    return f"SELECT * REPLACE ({', '.join(casts)}) FROM ({select})"
