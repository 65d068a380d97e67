"""`readroom uninstall`."""

import click

from readroom.cli.commands import install
from readroom.core.errors import SetupError
from readroom.install import clients, entries, wrapping
from readroom.install.config_file import Document


@click.command("uninstall")
@click.argument("client")
@click.argument("name")
@install.project_option
@install.dry_run_option
@click.option("--force", is_flag=True, help="Remove an entry that readroom did not write.")
def command(client: str, name: str, project: bool, dry_run: bool, force: bool) -> None:
    """Remove a server from a client, or restore one that was wrapped."""

    def remove(app: clients.App) -> None:
        document = Document(app.file(project))
        route = entries.find(app, document, name)
        core = wrapping.core(document, route)
        if wrapping.is_wrapped(document.get(core)):
            wrapping.unwrap(app, document, core)
            install.finish(app, document, f"Restored {name!r} in", dry_run)
        elif force or entries.is_ours(document.get(core)):
            document.drop(route)
            install.finish(app, document, f"Removed {name!r} from", dry_run)
        else:
            raise SetupError(
                f"readroom did not write {name!r} in {document.path}. To remove it, add --force."
            )

    install.for_each(clients.chosen(client, project), remove)
