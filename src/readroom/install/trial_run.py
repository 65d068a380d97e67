"""Start a server once, as a client would, to see that it works."""

import contextlib
import dataclasses
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from readroom.client.address import Address, Command
from readroom.client.client import Client
from readroom.client.config import files, variables
from readroom.client.secrets import SECRET_NAME, Secrets
from readroom.core.call import Call
from readroom.core.errors import ReadroomError, SetupError
from readroom.sources.upstream.source import Upstream
from readroom.wire.messages import RpcError


@contextlib.contextmanager
def _connect(address: Address, timeout: float | None) -> Iterator[Client]:
    try:
        with contextlib.closing(Client(address, timeout)) as client:
            client.handshake()
            yield client
    except (ReadroomError, RpcError) as error:
        why = Secrets.of(address).hide(str(error))
        if isinstance(address, Command) and address.withheld and "exited" in why:
            why += (
                "\nIt was started without this shell's keys and tokens, as many clients would "
                "start it. Give it one with --env NAME."
            )
        raise SetupError(f"Nothing was written, since the server does not work. {why}") from None


def withhold_secrets(keys: Sequence[str], address: Address, values: Mapping[str, str]) -> Address:
    """Return the address with this shell's secrets withheld, except the variables in `keys`."""
    if not isinstance(address, Command):
        return address
    env = {name: variables.from_environment(name) for name in keys} | {**address.env, **values}
    withheld = frozenset(filter(SECRET_NAME.search, os.environ))
    return dataclasses.replace(address, env=env, withheld=withheld)


def is_readroom(address: Address, timeout: float | None) -> bool:
    """Start the server and return whether it is readroom. Raise SetupError if it fails."""
    with _connect(address, timeout) as client:
        return Upstream(client).is_readroom(Call())


def address_of(name: str, fields: dict[str, Any], file: Path) -> Address:
    """Return an entry's address, with variables expanded except in the bridge's headers."""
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


def verify(address: Address, timeout: float | None, needed: Sequence[str] | None) -> str | None:
    """Start a server and list its resources. Return an example resource URI, or None.

    Unless `needed` is None, the server gets an empty folder, a minimal PATH and only those secrets.
    """
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as empty:
        if needed is not None and isinstance(address, Command):
            env = {"PATH": os.defpath, "PYTHONPATH": "", **address.env}
            address = withhold_secrets(needed, dataclasses.replace(address, cwd=empty), env)
        with _connect(address, timeout) as client:
            next(client.pages("tools/list", Call()))
            rows = next(client.pages("resources/list", Call())).rows
    uris = (str(row.get("uri")) for row in rows)
    return next((uri for uri in uris if not uri.endswith(("/", "://index"))), None)
