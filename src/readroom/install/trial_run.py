"""Start a server once, as a client would, to see that it works."""

import contextlib
import dataclasses
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from readroom.check.secrets import Secrets
from readroom.client import stdio
from readroom.client.address import Address, Command
from readroom.client.client import Client
from readroom.client.config import files, variables
from readroom.core.call import Call
from readroom.core.errors import ReadroomError, SetupError
from readroom.sources.upstream.source import Upstream
from readroom.wire.messages import RpcError


@contextlib.contextmanager
def _started(address: Address, timeout: float | None) -> Iterator[Client]:
    try:
        with contextlib.closing(Client(address, timeout)) as client:
            client.greeting()
            yield client
    except (ReadroomError, RpcError) as error:
        why = Secrets.of(address).hide(str(error))
        if isinstance(address, Command) and address.withheld and "exited" in why:
            why += (
                "\nIt was started without this shell's keys and tokens, as many clients would "
                "start it. Give it one with --env NAME."
            )
        raise SetupError(f"Nothing was written, since the server does not work. {why}") from None


def with_only(keys: Sequence[str], address: Address, values: Mapping[str, str]) -> Address:
    """Without this shell's other keys and tokens, which many clients do not pass on."""
    if not isinstance(address, Command):
        return address
    env = {name: variables.from_environment(name) for name in keys} | {**address.env, **values}
    withheld = frozenset(filter(stdio.SECRET_NAME.search, os.environ))
    return dataclasses.replace(address, env=env, withheld=withheld)


def is_readroom(address: Address, timeout: float | None) -> bool:
    """Raises SetupError if the server does not start."""
    with _started(address, timeout) as client:
        return Upstream(client).is_readroom(Call())


def address_of(name: str, fields: dict[str, Any], file: Path) -> Address:
    """With references filled in as the client would. Those in a --header are the bridge's."""
    key = "command" if isinstance(fields.get("command"), list) else "args"
    words = fields.get(key)
    headers = []
    if isinstance(words, list) and "--" not in words and "bridge" in words:
        headers = [word for word in words if str(word).startswith("--header=")]
        fields = fields | {key: [word for word in words if word not in headers]}
    address = files.Entry(name, fields, files.workspace_of(file)).address()
    if isinstance(address, Command):
        return dataclasses.replace(address, argv=(*address.argv, *headers))
    return address


def prove(address: Address, timeout: float | None, bare: Sequence[str] | None) -> str | None:
    """Gives a URI to try. `bare` asks for an empty folder, a bare PATH, and these keys alone."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as empty:
        if bare is not None and isinstance(address, Command):
            env = {"PATH": os.defpath, "PYTHONPATH": "", **address.env}
            address = with_only(bare, dataclasses.replace(address, cwd=empty), env)
        with _started(address, timeout) as client:
            next(client.pages("tools/list", Call()))
            rows = next(client.pages("resources/list", Call())).rows
    uris = (str(row.get("uri")) for row in rows)
    return next((uri for uri in uris if not uri.endswith(("/", "://index"))), None)
