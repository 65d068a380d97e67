"""Compute a version of readroom's code, so that caches are rebuilt when the code changes."""

import functools
import hashlib
import sys
from pathlib import Path

_ROOT = Path(__file__).parent.parent


@functools.cache
def code_version(packages: tuple[str, ...], libraries: tuple[str, ...]) -> str:
    """Return a digest of our packages' source, and of the libraries' and Python's versions."""
    from importlib.metadata import distributions

    versions = [one.version for name in libraries for one in distributions(name=name)]
    digest = hashlib.sha256(repr((sys.version, versions)).encode())
    for path in sorted(path for name in packages for path in (_ROOT / name).rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()
