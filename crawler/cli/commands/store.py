"""`campus migrate` and `campus prune`: store maintenance."""

from contextlib import closing
from typing import Annotated

import typer

from campuscrawl.cli.output import JsonOption, print_json, print_message, print_table
from campuscrawl.errors import CampusError

app = typer.Typer()


@app.command("migrate")
def run_migrate(as_json: JsonOption = False) -> None:
    """Copy the embedded store to the server that ELASTICSEARCH_URL names. Safe to repeat."""
    from campuscrawl.config import Config
    from campuscrawl.store import EMBEDDED_FILE, migration, open_store

    config = Config.load()
    if not config["ELASTICSEARCH_URL"]:
        raise CampusError(
            "Set ELASTICSEARCH_URL, in settings.py or the environment, to the server to move to."
        )
    if not (path := config.get_data_path(EMBEDDED_FILE)).exists():
        raise CampusError(f"There is nothing to move: {path} does not exist.")
    embedded_config = config.with_values({"ELASTICSEARCH_URL": ""})
    with closing(open_store(embedded_config)) as source, closing(open_store(config)) as destination:
        tables = migration.migrate_store(source, destination)
    if as_json:
        print_json(tables)
    else:
        print_table(list(tables[0]), (list(counts.values()) for counts in tables))
    print_message(f"Migration is complete. {path} is kept, and unused while ELASTICSEARCH_URL is set.")


@app.command("prune")
def run_prune(
    days: Annotated[float, typer.Option(help="Keep everything this recent.")] = 365,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count, and drop nothing.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Drop old searches, fixed findings, and pages that crawls no longer reach."""
    from campuscrawl.config import Config
    from campuscrawl.store import open_store, retention

    with closing(open_store(Config.load())) as store:
        counts = retention.prune_records(store, days, dry_run=dry_run)
    if as_json:
        print_json(counts)
    else:
        print_table(["records", "to drop" if dry_run else "dropped"], counts.items())
