"""What Windows needs, to start a server with its arguments whole and to end all that it started."""

import contextlib
import re
import sys
from collections.abc import Callable, Sequence

_PLAIN = re.compile(r"[\w@+./:\\-]+")


def batch_line(argv: Sequence[str]) -> str:
    """For a script such as npx.cmd. cmd.exe reads this line, and would act on a bare & or |."""
    if any("\n" in word or "\r" in word for word in argv):
        raise ValueError("cmd.exe drops what follows a line break")
    return " ".join(word if _PLAIN.fullmatch(word) else _quoted(word) for word in argv)


def _quoted(word: str) -> str:
    return '"' + re.sub(r'(\\+)(?="|\Z)', r"\1\1", word).replace('"', '""') + '"'


def job_for(pid: int) -> Callable[[], object] | None:
    """Gives a call that ends the process and its descendants. They also end when we do."""
    if sys.platform == "win32":
        import win32api
        import win32con
        import win32job

        with contextlib.suppress(win32api.error):
            job, kind = (
                win32job.CreateJobObject(None, ""),
                win32job.JobObjectExtendedLimitInformation,
            )
            limits = win32job.QueryInformationJobObject(job, kind)
            limits["BasicLimitInformation"]["LimitFlags"] |= (
                win32job.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
            )
            win32job.SetInformationJobObject(job, kind, limits)
            rights = win32con.PROCESS_SET_QUOTA | win32con.PROCESS_TERMINATE
            win32job.AssignProcessToJobObject(job, win32api.OpenProcess(rights, False, pid))
            return lambda: job.Close()
    return None
