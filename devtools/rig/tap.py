"""Sit between a client and a stdio server, and record each line: tap.py LOG COMMAND..."""

import contextlib
import json
import os
import subprocess
import sys
import threading


def recorded(path) -> list[dict]:
    messages = []
    for line in path.read_bytes().splitlines():
        with contextlib.suppress(ValueError):
            messages.append(json.loads(line))
    return messages


def main(log_path, *command):
    log = os.open(log_path, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def pump(source, sink):
        with contextlib.suppress(BrokenPipeError), sink:
            for line in source:
                os.write(log, line)
                sink.write(line)
                sink.flush()

    threading.Thread(target=pump, args=(sys.stdin.buffer, server.stdin), daemon=True).start()
    pump(server.stdout, sys.stdout.buffer)
    os._exit(server.wait())  # The other thread may hold stdin's lock.


if __name__ == "__main__":
    main(*sys.argv[1:])
