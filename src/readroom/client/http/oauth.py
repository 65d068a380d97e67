"""OAuth in the user's browser, with the tokens kept in a private cache folder."""

import contextlib
import os
import subprocess
import sys
import threading

import platformdirs
from mcp.client.oauth import BrowserAuth, FileOAuthStore

from readroom.core.log import warn


class SignIn(BrowserAuth):
    def __init__(self, server_name: str) -> None:
        super().__init__("readroom", store=_store(), open_url=self._prompt_user)
        self._server_name = server_name
        self.is_waiting = False

    async def _prompt_user(self, url: str) -> None:
        self.is_waiting = True
        warn(f"{self._server_name} asks you to sign in. If no browser opens, visit {url}")
        threading.Thread(target=_open_browser, args=(url,), daemon=True).start()


def _store() -> FileOAuthStore | None:
    """Return the token store on disk, or None to keep tokens in memory if it is not writable."""
    folder = platformdirs.user_cache_path("readroom", appauthor=False) / "sign-in"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        os.chmod(folder, 0o700)
    except OSError:
        return None
    return FileOAuthStore(folder, encryption_key=None)


def _open_browser(url: str) -> None:
    # In a process of its own, as a browser would inherit the streams that carry the protocol.
    null = subprocess.DEVNULL
    with contextlib.suppress(OSError):
        command = [sys.executable, "-I", "-m", "webbrowser", "-t", url]
        subprocess.run(command, stdin=null, stdout=null, stderr=null, check=False)
