import itertools
import json
import os
import sys

import pytest
from harness import NEW, OLD, READROOM, SERVERS, Client

# Servers should buffer their output and cache their bytecode here, as they do under a client.
os.environ.pop("PYTHONUNBUFFERED", None)
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    """No test touches the user's own cache."""
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("READROOM_CACHE_DIR", str(folder))
    return folder


@pytest.fixture
def connect():
    """Start any server command. Each is ended with the test."""
    clients = []

    def start(*command, handshake=True, **how):
        clients.append(Client(command, **how))
        if handshake:
            clients[-1].handshake_result = clients[-1].handshake()
        return clients[-1]

    yield start
    for client in clients:
        client.close()


@pytest.fixture
def serve(connect):
    return lambda *arguments, **how: connect(*READROOM, "serve", *arguments, **how)


@pytest.fixture(params=[OLD, NEW])
def era(request):
    return request.param


@pytest.fixture
def docs(tmp_path):
    """An empty folder that is served as room://docs/."""
    (tmp_path / "docs").mkdir()
    return tmp_path / "docs"


@pytest.fixture
def scripted(tmp_path):
    """The command of a server that follows a script. See servers/scripted.py."""
    numbers = itertools.count()

    def command(**script):
        path = tmp_path / f"script{next(numbers)}.json"
        path.write_text(json.dumps(script), "utf-8")
        return [sys.executable, SERVERS / "scripted.py", path]

    return command
