"""Run a server on a loopback port."""

import contextlib
import socket
import subprocess
import time
from collections.abc import Iterator

from devtools.bench.rows import Failed


@contextlib.contextmanager
def listening(command: list[object], port: int, **options: object) -> Iterator[subprocess.Popen]:
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(list(map(str, command)), **quiet, **options) as server:
        try:
            while server.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.05)
            else:
                raise Failed(f"{command[0]} ended with status {server.returncode}")
            yield server
        finally:
            server.terminate()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]
