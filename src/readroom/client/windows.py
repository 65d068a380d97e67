"""What Windows needs, to start a server with its arguments whole and to end all that it started."""

import contextlib
import os
import re
import sys
from collections.abc import Callable, Sequence

from readroom.core.errors import SetupError

_PLAIN = re.compile(r"[\w@+./:\\-]+")
# Without this, cmd.exe looks for a program in the working folder before PATH.
CHILD_ENVIRONMENT = {"NoDefaultCurrentDirectoryInExePath": "1"} if sys.platform == "win32" else {}


def system_program(name: str) -> str:
    return os.path.join(os.environ.get("SYSTEMROOT", r"C:\Windows"), "System32", name)


def popen_arguments(argv: Sequence[str]) -> Sequence[str] | str:
    """Return what to give `Popen`. Raises `SetupError` if cmd.exe would change an argument."""
    if sys.platform != "win32" or not argv[0].lower().endswith((".cmd", ".bat")):
        return argv
    # /v:off leaves ! as it is, and /d skips the registry's AutoRun commands.
    return f'"{system_program("cmd.exe")}" /d /v:off /s /c "{batch_line(argv)}"'


def batch_line(argv: Sequence[str]) -> str:
    """Return a command line for a script such as npx.cmd, quoted so cmd.exe ignores & and |."""
    # No escape for % survives a script that expands its arguments again, as `call` does.
    if found := re.search(r"[%\r\n]", "".join(argv)):
        raise SetupError(
            f"An argument holds {'a % sign' if found[0] == '%' else 'a line break'}, which cmd.exe "
            f"may change on its way to {os.path.basename(argv[0])}. Give the value in the "
            "environment, or run the program that this script starts, such as node."
        )
    return " ".join(word if _PLAIN.fullmatch(word) else _quoted(word) for word in argv)


def _quoted(word: str) -> str:
    return '"' + re.sub(r'(\\+)(?="|\Z)', r"\1\1", word).replace('"', '""') + '"'


def job_for(pid: int) -> Callable[[], object] | None:
    """Put a process tree in a job that ends with us. Return a function that ends it, or None."""
    if sys.platform == "win32":
        import win32api
        import win32con
        import win32job

        with contextlib.suppress(win32api.error):
            job = win32job.CreateJobObject(None, "")
            kind = win32job.JobObjectExtendedLimitInformation
            limits = win32job.QueryInformationJobObject(job, kind)
            limits["BasicLimitInformation"]["LimitFlags"] |= (
                win32job.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
            )
            win32job.SetInformationJobObject(job, kind, limits)
            rights = win32con.PROCESS_SET_QUOTA | win32con.PROCESS_TERMINATE
            win32job.AssignProcessToJobObject(job, win32api.OpenProcess(rights, False, pid))
            return lambda: job.Close()
    return None
