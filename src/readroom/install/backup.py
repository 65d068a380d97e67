"""Replace a config file atomically, after saving a backup that only the user can read."""

import contextlib
import hashlib
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import platformdirs

from readroom.core.atomic import atomic_write
from readroom.core.errors import SetupError

_BACKUPS_KEPT = 10


class _CannotRename(Exception):
    """Renaming a new file over the old one would lose its owner or its hard links."""


def store(path: Path, before: bytes | None, after: bytes, is_private: bool) -> Path | None:
    """Back up a file, write `after` if it still contains `before`, and return the backup's path."""
    real = Path(os.path.realpath(path))
    try:
        real.parent.mkdir(parents=True, exist_ok=True)
        backup = None if before is None else _back_up(real, before)
        try:
            with atomic_write(real, 0o600 if is_private else 0o666) as file:
                file.write(after)
                file.flush()
                os.fsync(file.fileno())
                if (real.read_bytes() if real.exists() else None) != before:
                    raise SetupError(f"Another program changed {path} meanwhile. Run this again.")
                if before is not None:
                    _copy_owner_and_attributes(real, file.name)
        except _CannotRename:
            with open(real, "r+b") as file:
                file.write(after)
                file.truncate()
    except OSError as error:
        raise SetupError(
            f"{path} was not written: {error.strerror} ({error.filename}). Check its permissions."
        ) from None
    return backup


def _copy_owner_and_attributes(real: Path, temporary: str) -> None:
    status = real.stat()
    if status.st_nlink != 1:
        raise _CannotRename
    if sys.platform != "win32":
        try:
            os.chown(temporary, status.st_uid, status.st_gid)
        except PermissionError:
            raise _CannotRename from None
    shutil.copystat(real, temporary)
    os.utime(temporary)  # Clients reload when the modification time changes.


def _back_up(real: Path, data: bytes) -> Path:
    """Save a copy in the user's state folder, where git cannot pick it up. Return its path."""
    digest = hashlib.sha256(os.fsencode(real)).hexdigest()[:12]
    folder = platformdirs.user_state_path("readroom", appauthor=False) / "backups" / digest
    folder.mkdir(0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(
        dir=folder, prefix=time.strftime("%Y%m%d-%H%M%S-"), suffix=f"-{real.name}", delete=False
    ) as file:
        file.write(data)
    with contextlib.suppress(OSError):
        for old in sorted(folder.iterdir(), key=os.path.getmtime)[:-_BACKUPS_KEPT]:
            old.unlink()
    return Path(file.name)
