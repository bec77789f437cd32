"""`campus seeds`, `blacklist` and `words`: edit the list file and the cluster's shared config."""

from typing import Annotated

import typer

from campuscrawl.cli.output import JsonOption, print_json, print_message, sanitize_text

app = typer.Typer()

Entries = Annotated[list[str], typer.Argument(metavar="ENTRY...")]


def _edit_list(name: str, add: list[str], remove: list[str]) -> None:
    from campuscrawl.cluster.context import WorkspaceContext
    from campuscrawl.cluster.list_editing import edit_list
    from campuscrawl.localization import ENGLISH

    with WorkspaceContext.open() as project:
        print_message(edit_list(project, name, add, remove, ENGLISH))


def _add_commands(name: str, purpose: str) -> None:
    group = typer.Typer(help=purpose, no_args_is_help=True)
    app.add_typer(group, name=name)

    @group.command("add")
    def add_entries(entries: Entries) -> None:
        """Add entries."""
        _edit_list(name, entries, [])

    @group.command("remove")
    def remove_entries(entries: Entries) -> None:
        """Remove entries."""
        _edit_list(name, [], entries)

    @group.command("list")
    def list_entries(as_json: JsonOption = False) -> None:
        """Show the cluster's entries."""
        from campuscrawl.cluster.context import WorkspaceContext

        with WorkspaceContext.open() as project:
            project.sync_lists(required=[name])
            entries = project.shared_config.get_entries(name)
        if as_json:
            print_json(entries)
        else:
            print(*(sanitize_text(entry) + "\n" for entry in entries), sep="", end="")


_add_commands("seeds", "Edit the start URLs and the crawl's scope.")
_add_commands("blacklist", "Edit the URL patterns that are never fetched.")
_add_commands("words", "Edit the forbidden words.")
