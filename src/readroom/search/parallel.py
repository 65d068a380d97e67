"""Start a module in a second process. A search holds the GIL, so a second core needs one."""

import json
import os
import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import subprocess

_JOB = "READROOM_HELPER_JOB"  # Not an argument, which other users could see: it holds the query.


def is_possible() -> bool:
    # Windows cannot pass a folder, and two processes there would share one file position.
    return sys.platform != "win32" and (os.cpu_count() or 1) > 1


def start(module: str, arguments: object, stdin: int) -> "subprocess.Popen[bytes]":
    import subprocess  # The helper itself runs this module, and starts sooner without it.

    return subprocess.Popen(
        [sys.executable, "-P", "-m", module],
        stdin=stdin,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env={**os.environ, _JOB: json.dumps(arguments)},
        bufsize=0,
    )


def arguments() -> Any:
    """What `start` was given, in the helper."""
    return json.loads(os.environ[_JOB])
