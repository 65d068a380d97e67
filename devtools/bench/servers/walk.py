import os
from collections.abc import Iterator
from pathlib import Path


def files(root: str) -> Iterator[tuple[str, Path]]:
    """The files that readroom serves from generated data, at no cost for reading ignore rules."""
    for folder, folders, names in os.walk(root):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(names):
            if not name.startswith(".") and not name.endswith(".tmp"):
                path = os.path.join(folder, name)
                yield path[len(root) + 1 :].replace(os.sep, "/"), Path(path)
