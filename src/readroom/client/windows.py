"""What Windows needs, to start a server with its arguments whole and to end all that it started."""

import contextlib
import re
import sys
from collections.abc import Callable, Sequence

_PLAIN = re.compile(r"[\w@+./:\\-]+")


def batch_line(argv: Sequence[str]) -> str:
    """Return a command line for a script such as npx.cmd, quoted so cmd.exe ignores & and |."""
    if any("\n" in word or "\r" in word for word in argv):
        raise ValueError("cmd.exe drops what follows a line break")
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
