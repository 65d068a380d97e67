"""The `readroom` command. Each subcommand is a module, imported only when it runs."""

import errno
import gc
import importlib
import io
import sys
from typing import Any

import click

import readroom
from readroom.cli.terminal import output
from readroom.core.errors import NotFound, ReadroomError

COMMANDS = (
    "serve",
    "bridge",
    "install",
    "uninstall",
    "check",
    "ls",
    "read",
    "search",
    "query",
    "index",
    "cache",
    "watch",
    "ui",
    "chat",
    "clients",
)


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = importlib.import_module(f"readroom.cli.commands.{cmd_name}")
        command: click.Command = module.command
        return command

    def main(self, *args: Any, **options: Any) -> Any:
        gc.set_threshold(20_000)  # Imports make many objects and little garbage.
        # Windows would write a pipe or a file in its code page, beside UTF-8 on stdout.
        if isinstance(sys.stderr, io.TextIOWrapper) and not sys.stderr.isatty():
            sys.stderr.reconfigure(encoding="utf-8", errors="backslashreplace")
        # On Windows click would expand --include "*.log" against the working folder.
        return super().main(*args, windows_expand_args=False, **options)

    def invoke(self, ctx: click.Context) -> Any:
        """Run a subcommand, turning its errors into a message and an exit status."""
        try:
            try:
                return super().invoke(ctx)
            finally:
                if sys.stdout and not sys.stdout.closed:
                    sys.stdout.flush()  # Here a failure can still be explained.
        except click.UsageError as error:
            if (shown := _without_credentials(error.format_message())) != error.format_message():
                raise click.UsageError(shown, error.ctx) from None
            raise
        except ReadroomError as error:
            output.inform(_without_credentials(str(error), only_certain=True))
            ctx.exit(1 if isinstance(error, NotFound) else 2)
        except KeyboardInterrupt:
            ctx.exit(130)
        except OSError as error:
            output.discard_stdout()
            # Windows reports a closed pipe as an invalid argument.
            is_windows_pipe = sys.platform == "win32" and error.errno == errno.EINVAL
            if isinstance(error, BrokenPipeError) or is_windows_pipe:
                ctx.exit(141)
            output.inform(f"Could not go on: {error}")
            ctx.exit(2)


def _without_credentials(message: str, *, only_certain: bool = False) -> str:
    """Return a message that may quote our arguments, with each connection string hidden."""
    from readroom.client.secrets import Secrets, in_words
    from readroom.sources.database.urls import is_connection_string

    words = (word.partition("=")[2] if word.startswith("-") else word for word in sys.argv[1:])
    suspects = filter(is_connection_string, words)
    return Secrets(one for one in suspects if not only_certain or in_words([one])).hide_known(
        message
    )


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(readroom.__version__, message="readroom %(version)s")
@click.pass_context
def main(ctx: click.Context) -> None:
    """MCP Resources that work in every client."""
    # This imports logging, which would slow the start of the one command that has no server.
    if ctx.invoked_subcommand != "serve":
        output.route_logging()
