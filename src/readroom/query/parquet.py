"""Copy a Parquet file for DuckDB, with its secrets masked value by value."""

import re
from pathlib import Path

import stringzilla

from readroom.core import limits, secrets
from readroom.core.call import Call
from readroom.core.source import Body
from readroom.query import engine, store
from readroom.query.engine import literal, quoted

_STEP = 4 * limits.MIB
# A JSON string, or the asterisks that stand where a secret number was.
_BARE_MASK = re.compile(r'("(?:[^"\\\n]|\\.)*+")|(?<=[:\s])\*+(?=\s*[,}])')


def with_masks_quoted(text: str) -> str:
    """Quote the masked bare values in JSON text, so that the JSON is valid again."""
    return _BARE_MASK.sub(lambda found: found[1] or f'"{found[0]}"', text) if "*" in text else text


def copy(body: Body, folder: Path, call: Call) -> Path:
    """Return the path of a private copy of a Parquet file, with secret values masked.

    Masking compressed bytes would corrupt the file, so the values are decoded and rewritten.
    """
    stored, steps = body.unmasked, range(0, body.size, _STEP)
    version = body.info.version or [stringzilla.hash(stored.read(at, _STEP)) for at in steps]
    path = folder / f"{store.key(version, body.info.name, stored is body)}.parquet"
    if not store.fetch(path):
        original = path if stored is body else path.with_suffix(".original")
        with original.open("wb") as file:
            for at in steps:
                call.check()
                file.write(stored.read(at, _STEP))
        if original != path:
            engine.POOL.run(limits.QUERY_SECONDS, _mask, call, original, path)
            original.unlink(missing_ok=True)
        if not body.info.is_generated:
            store.keep(path)
    return path


def _mask(_: Call, original: Path, path: Path) -> None:
    """Rewrite a Parquet file with asterisks in place of its secrets. Runs in a worker."""
    with engine.connect(path.parent) as database:
        source = f"read_parquet({literal(original)})"
        table, changed = database.sql(f"FROM {source}"), []
        for at, (name, kind) in enumerate(zip(table.columns, table.types, strict=True)):
            is_json = kind.id in ("list", "array", "struct", "map", "union", "variant")
            is_json = is_json or str(kind) == "JSON"
            text = f"data.{quoted(name)}{'::JSON' * is_json}::VARCHAR"
            if secrets.is_secret_name(name):
                changed.append(f"repeat('*', length({text})) AS {quoted(name)}")
            elif is_json or kind.id in ("varchar", "blob", "enum"):
                values = database.execute(f"SELECT DISTINCT {text} FROM {source} data")
                masked: dict[str, str] = {}
                while batch := values.fetchmany(10_000):
                    found = ((old, _masked(old, is_json)) for (old,) in batch if old)
                    masked |= {old: new for old, new in found if new}
                if masked:
                    create = f"CREATE TABLE m{at} AS SELECT unnest(?) AS old, unnest(?) AS new"
                    database.execute(create, [list(masked), list(masked.values())])
                    new = f"coalesce((SELECT m.new FROM m{at} m WHERE m.old = {text}), {text})"
                    changed.append(f"{new}{'::JSON' * is_json} AS {quoted(name)}")
        if changed:
            select = f"SELECT * REPLACE ({', '.join(changed)}) FROM {source} data"
            database.execute(f"COPY ({select} ORDER BY file_row_number) TO {literal(path)}")
    if not changed:
        original.replace(path)


def _masked(text: str, is_json: bool) -> str:
    """Return a value with its secrets masked, or "" if it has none."""
    data = bytearray(text.encode())
    if not (spans := secrets.find(bytes(data), "value.json" * is_json)):
        return ""
    for start, end in spans:
        data[start:end] = b"*" * (end - start)
    text = data.decode("utf-8", "replace")
    return with_masks_quoted(text) if is_json else text
