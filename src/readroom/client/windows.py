"""Windows support for starting a server: quote its arguments, and end its whole process tree."""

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
    """Return the `args` for `Popen`. Raises `SetupError` if cmd.exe would alter an argument."""
    if sys.platform != "win32" or not argv[0].lower().endswith((".cmd", ".bat")):
        return argv
    # /v:off leaves ! as it is, and /d skips the registry's AutoRun commands.
    return f'"{system_program("cmd.exe")}" /d /v:off /s /c "{batch_line(argv)}"'


def batch_line(argv: Sequence[str]) -> str:
    """Return a command line for a script such as npx.cmd, quoted so cmd.exe ignores & and |."""
    line = " ".join(argv)
    # No escape for % survives every script, so only what cannot be a variable is let through.
    has_variable = any(map(_may_be_variable, line.split("%")[1:-1]))
    if has_variable or re.search(r"[\r\n]", line):
        raise SetupError(
            f"An argument holds {'% signs' if has_variable else 'a line break'}, which cmd.exe "
            f"may change on its way to {os.path.basename(argv[0])}. Give the value in the "
            "environment, or run the program that this script starts, such as node."
        )
    return " ".join(word if _PLAIN.fullmatch(word) else _quoted(word) for word in argv)


def _may_be_variable(between_signs: str) -> bool:
    """Return whether cmd.exe might expand the text between two % signs, unlike a URL's %2F."""
    name = between_signs.partition(":")[0].upper()
    return name in ("CD", "DATE", *os.environ) or not re.match("[0-9A-F]{2}", name)


def _quoted(word: str) -> str:
    return '"' + re.sub(r'(\\+)(?="|\Z)', r"\1\1", word).replace('"', '""') + '"'


def job_for(pid: int) -> Callable[[], object] | None:
    """Put a process tree in a Windows job that dies with us. Return its kill function, or None."""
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
