"""Replace a config file in one step, after a private backup."""

import contextlib
import hashlib
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import platformdirs

from readroom.core.errors import SetupError

_BACKUPS_KEPT = 10


def store(path: Path, before: bytes | None, after: bytes, is_private: bool) -> Path | None:
    """Raises SetupError unless the file still holds `before`. Gives the backup."""
    real = Path(os.path.realpath(path))
    try:
        real.parent.mkdir(parents=True, exist_ok=True)
        backup = None if before is None else _back_up(real, before)
        draft = real.with_name(f".readroom-{os.urandom(6).hex()}")
        try:
            _create(draft, after, 0o600 if is_private or backup else 0o666)
            is_replaceable = before is None or _dress(draft, real)
            if (real.read_bytes() if real.exists() else None) != before:
                raise SetupError(f"Another program changed {path} meanwhile. Run this again.")
            if is_replaceable:
                os.replace(draft, real)
            else:
                with open(real, "r+b") as file:
                    file.write(after)
                    file.truncate()
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise SetupError(
            f"{path} was not written: {error.strerror} ({error.filename}). Check its permissions."
        ) from None
    return backup


def _create(path: Path, data: bytes, mode: int) -> None:
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _dress(draft: Path, real: Path) -> bool:
    """Give the draft the file's owner and permissions. False if replacing would lose something."""
    open(real, "ab").close()  # Replacing alone would get past a read-only file.
    status = real.stat()
    if sys.platform != "win32":
        try:
            os.chown(draft, status.st_uid, status.st_gid)
        except PermissionError:
            return False
    shutil.copystat(real, draft)
    os.utime(draft)  # Clients watch the time.
    return status.st_nlink == 1


def _back_up(real: Path, data: bytes) -> Path:
    """Not beside the file, where it could be committed."""
    which = hashlib.sha256(os.fsencode(real)).hexdigest()[:12]
    folder = platformdirs.user_state_path("readroom", appauthor=False) / "backups" / which
    folder.mkdir(0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(
        dir=folder, prefix=time.strftime("%Y%m%d-%H%M%S-"), suffix=f"-{real.name}", delete=False
    ) as file:
        file.write(data)
    with contextlib.suppress(OSError):
        for old in sorted(folder.iterdir(), key=os.path.getmtime)[:-_BACKUPS_KEPT]:
            old.unlink()
    return Path(file.name)
