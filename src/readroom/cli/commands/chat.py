"""`readroom chat`."""

import contextlib
import importlib.util
import signal
import sys
from typing import Any

import click

from readroom.cli.target import Target, TargetCommand, target_options
from readroom.cli.terminal import output
from readroom.cli.terminal.progress import Progress
from readroom.core.errors import SetupError


@click.command("chat", cls=TargetCommand)
@click.option("--prompt", metavar="TEXT", help="Ask this, print the answer and end.")
@click.option(
    "--base-url",
    envvar="READROOM_BASE_URL",
    show_envvar=True,
    metavar="URL",
    help="An OpenAI-compatible endpoint, such as http://localhost:11434/v1 for Ollama.",
)
@click.option(
    "--model", envvar="READROOM_MODEL", show_envvar=True, metavar="NAME", help="A model there."
)
@click.option("--api-key-env", metavar="VAR", help="The variable that holds the endpoint's key.")
@click.option("--tags", is_flag=True, help="Use Cline's text tags, for a model without tool calls.")
@click.option(
    "--max-rounds",
    type=click.IntRange(1),
    default=20,
    show_default=True,
    metavar="N",
    help="How often the model may be asked for one answer.",
)
@target_options
def command(
    prompt: str | None,
    base_url: str | None,
    model: str | None,
    api_key_env: str | None,
    tags: bool,
    max_rounds: int,
    **given: Any,
) -> None:
    """Let a model answer from the resources. @SERVER:URI attaches one.

    TARGET is folders and files, a URL, -- COMMAND..., or --config FILE.
    """
    if not all(map(importlib.util.find_spec, ("openai", "prompt_toolkit"))):
        raise SetupError('chat needs the extra of that name. Run: pip install ".[chat]"')
    if prompt is not None and not prompt.strip():
        raise SetupError("--prompt is empty. Give a question, or leave it out.")
    from readroom.chat.model import Endpoint
    from readroom.chat.server_state import Shelf
    from readroom.cli.terminal.chat import Conversation
    from readroom.connections import connect_all

    target = Target(**given)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    with contextlib.ExitStack() as stack:
        endpoint = stack.enter_context(contextlib.closing(Endpoint(base_url, model, api_key_env)))
        with Progress("Connecting") as progress:
            servers = stack.enter_context(connect_all(target.addresses(), target.timeout))
            failures = [f"{one.name} did not start. {one.error}" for one in servers if one.error]
            if len(failures) == len(servers):
                raise SetupError("\n".join(failures))
            for failure in failures:
                output.tell(failure)
            progress.label = "Listing"
            shelves = [Shelf(server) for server in servers if not server.error]
            for shelf in shelves:
                shelf.refresh()
                if shelf.lists.problem:
                    output.tell(f"{shelf.name}: {shelf.lists.problem}")
        conversation = Conversation(endpoint, shelves, tags, max_rounds)
        if prompt is None:
            sys.exit(conversation.run())
        conversation.ask(prompt)
