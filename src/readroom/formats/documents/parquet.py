"""Convert a Parquet file to a list of its columns and a table of its first rows."""

import tempfile
from pathlib import Path

import duckdb

from readroom.core import limits
from readroom.formats import detect
from readroom.formats.documents import markdown

_NO_EXTENSIONS = ("autoinstall_known_extensions", "autoload_known_extensions")


def write(data: bytes, out: markdown.Writer) -> None:
    with (
        tempfile.TemporaryDirectory(prefix="readroom-") as folder,
        duckdb.connect(config={**dict.fromkeys(_NO_EXTENSIONS, False), "threads": 1}) as database,
    ):
        (path := Path(folder, "data.parquet")).write_bytes(data)
        database.execute("SET TimeZone = 'UTC'; SET temp_directory = ''")
        table = database.read_parquet(str(path), hive_partitioning=False)
        total = table.count("*").fetchall()[0][0]
        most = limits.PARQUET_CELLS // len(table.columns)
        # JSON quotes the names in a nested value, as the rules for secrets expect.
        columns = (
            f"{'to_json' * (kind.id in ('struct', 'map', 'list'))}(#{at})::VARCHAR"
            for at, kind in enumerate(table.types, 1)
        )
        rows = table.limit(most).select(", ".join(columns)).fetchall()
        out.add(f"Rows: {total:,}. Columns:")
        out.extend(f"- {n} ({kind})" for n, kind in zip(table.columns, table.types, strict=True))
        if total > most:
            out.add(f"[Only the first {most:,} rows follow. query_resources reads them all.]")
            out.omitted = detect.LONG_PARQUET
        cells = (["NULL" if cell is None else cell for cell in row] for row in rows)
        out.add(markdown.table([table.columns, *cells]))
