"""Cache the tables of a large CSV file or workbook as Parquet, so that a server parses it once."""

from pathlib import Path

from readroom.core import limits
from readroom.core.call import Call
from readroom.core.lru import LruCache
from readroom.formats.tables import reading
from readroom.formats.text import Text
from readroom.query import engine, store

_known: LruCache[list[reading.Table]] = LruCache(256)


def read(text: Text, folder: Path) -> list[reading.Table]:
    """Return a CSV text's or a workbook's tables, from the cache if the text has not changed."""
    body, info = text.body, text.body.info
    if body.size < limits.MIB or info.is_generated or not info.version:
        return reading.read(text, folder)
    key = store.key(info.version, info.name, info.encoding, body.unmasked is body)

    def path(at: int) -> Path:
        return folder / f"{key}-{at}.parquet"

    tables = _known.get(key)
    if tables is None or not all(store.fetch(path(at)) for at in range(len(tables))):
        _known.put(key, tables := reading.read(text, folder))
        for at, table in enumerate(tables):
            if not path(at).exists():
                engine.POOL.run(limits.QUERY_SECONDS, _copy, text.call, table.select, path(at))
                store.keep(path(at))
    sources = (
        f"FROM read_parquet({engine.literal(path(at))}, hive_partitioning = false)"
        for at in range(len(tables))
    )
    return [table._replace(select=one) for table, one in zip(tables, sources, strict=True)]


def _copy(_: Call, select: str, path: Path) -> None:
    with engine.connect(path.parent) as database:
        database.execute(f"COPY ({select}) TO {engine.literal(path)}")
