"""A client runs with no network but loopback, its own process ids, and no sight of any home."""

import os
import shutil
import socket
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from devtools.rig.work import CannotRun

_SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
HIDDEN = (
    "/root",
    "/home",
    "/run",
    "/etc/claude-code",
    "/etc/codex",
    "/etc/gemini-cli",
    "/etc/qwen-code",
    "/etc/opencode",
)


def require() -> None:
    if sys.platform != "linux" or os.geteuid() != 0:
        raise CannotRun("The rig needs Linux and root, to isolate each client.")
    for program in ("unshare", "ip", "mount"):
        if not shutil.which(program, path=_SYSTEM_PATH):
            raise CannotRun(f"The rig needs `{program}`. Install util-linux, iproute2 and mount.")


def around(command: list[str]) -> list[str]:
    """The command, as process 1 of new namespaces. Whatever it starts ends with it."""
    unshare = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
    return ["env", "-i", f"PATH={_SYSTEM_PATH}", "LANG=C.UTF-8", *unshare, *command]


def seal(visible: Iterable[Path]) -> None:
    """From inside: bring up loopback, and hide the homes except for the `visible` folders."""
    if os.getpid() != 1 or [name for _, name in socket.if_nameindex()] != ["lo"]:
        raise CannotRun("This is not a loopback-only namespace. Use `python3 dev.py rig`.")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    kept = {
        folder: os.open(folder, os.O_PATH)
        for folder in sorted(visible)
        if any(folder.is_relative_to(hidden) for hidden in HIDDEN)
    }
    for hidden in filter(os.path.isdir, HIDDEN):
        subprocess.run(["mount", "-n", "-t", "tmpfs", "none", hidden], check=True)
    for folder, handle in kept.items():
        folder.mkdir(parents=True, exist_ok=True)
        bind = ["mount", "-n", "-c", "--bind", f"/proc/self/fd/{handle}", folder]
        subprocess.run(bind, pass_fds=[handle], check=True)
        os.close(handle)
