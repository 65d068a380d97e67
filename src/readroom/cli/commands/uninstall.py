"""`readroom uninstall`."""

import click

from readroom.cli.commands import install
from readroom.core.errors import SetupError
from readroom.install import clients, entries, wrapping
from readroom.install.config_file import ConfigFile


@click.command("uninstall")
@click.argument("client")
@click.argument("name")
@install.project_option
@install.dry_run_option
@click.option("--force", is_flag=True, help="Remove an entry that readroom did not write.")
def command(client: str, name: str, project: bool, dry_run: bool, force: bool) -> None:
    """Remove a server from a client, or restore one that was wrapped."""

    def remove(app: clients.App) -> None:
        config = ConfigFile(app.file(project))
        key_path = entries.find(app, config, name)
        transport = wrapping.transport_path(config, key_path)
        if wrapping.is_wrapped(config.get(transport)):
            wrapping.unwrap(app, config, transport)
            install.finish(app, config, f"Restored {name!r} in", dry_run)
        elif force or entries.is_ours(config.get(transport)):
            config.drop(key_path)
            install.finish(app, config, f"Removed {name!r} from", dry_run)
        else:
            raise SetupError(
                f"readroom did not write {name!r} in {config.path}. To remove it, add --force."
            )

    install.for_each(clients.select(client, project), remove)
