"""Run a server's command with the working folder and PATH that it had in the user's shell.

Few clients can set a working folder, and none can add to PATH. Config files name this module, so
its name and arguments (FOLDER PATHS COMMAND...) are fixed. A `-` skips FOLDER or PATHS.
"""

import os
import subprocess
import sys

from readroom.client import windows
from readroom.core.errors import SetupError


def main(folder: str, paths: str, *command: str) -> None:
    if paths != "-":
        os.environ["PATH"] = paths + os.pathsep + os.environ.get("PATH", os.defpath)
    try:
        if folder != "-":
            os.chdir(folder)
        if sys.platform == "win32":  # There exec would end this process, which the client watches.
            os.environ.update(windows.CHILD_ENVIRONMENT)
            sys.exit(subprocess.call(windows.popen_arguments(command)))
        os.execv(command[0], command)
    except SetupError as error:
        sys.exit(f"readroom: {error}")
    except OSError as error:
        what = error.filename or command[0]
        sys.exit(f"readroom: {what}: {error.strerror}. Run `readroom install --force` again.")


if __name__ == "__main__":
    main(*sys.argv[1:])
