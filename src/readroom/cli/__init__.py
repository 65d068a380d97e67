"""The `readroom` command. Each subcommand is a module, imported only when it runs."""

import importlib
from typing import Any

import click

import readroom
from readroom.core.errors import NotFound, ReadroomError

COMMANDS = ("serve", "ls")


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"readroom.cli.{cmd_name}").command
        return command

    def main(self, *args: Any, **options: Any) -> Any:
        # On Windows click would expand --include "*.log" against the working folder.
        return super().main(*args, windows_expand_args=False, **options)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ReadroomError as error:
            from readroom.cli.output import tell

            tell(str(error))
            ctx.exit(1 if isinstance(error, NotFound) else 2)
        except KeyboardInterrupt:
            ctx.exit(130)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(readroom.__version__, message="readroom %(version)s")
def main() -> None:
    """MCP Resources that work in every client."""
