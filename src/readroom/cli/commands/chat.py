"""`readroom chat`."""

import contextlib
import importlib.util
import sys
from typing import Any

import click

from readroom.cli.session import unwind_on_sigterm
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
    from readroom.chat.server_state import ServerState
    from readroom.cli.terminal.chat import Conversation
    from readroom.connections import connect_all

    target = Target(**given)
    unwind_on_sigterm()
    with contextlib.ExitStack() as stack:
        endpoint = stack.enter_context(contextlib.closing(Endpoint(base_url, model, api_key_env)))
        with Progress("Connecting") as progress:
            opened = stack.enter_context(connect_all(target.addresses(), target.timeout))
            failures = [f"{one.name} did not start. {one.error}" for one in opened if one.error]
            if len(failures) == len(opened):
                raise SetupError("\n".join(failures))
            for failure in failures:
                output.inform(failure)
            progress.label = "Listing"
            servers = [ServerState(one) for one in opened if not one.error]
            for server in servers:
                server.refresh()
                if server.lists.problem:
                    output.inform(f"{server.name}: {server.lists.problem}")
        conversation = Conversation(endpoint, servers, tags, max_rounds)
        if prompt is None:
            sys.exit(conversation.run())
        conversation.ask(prompt)
