"""`campus popular`: the most searched terms."""

import time
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Annotated

import typer

from campuscrawl.cli.output import FromOption, JsonOption, ToOption, print_json, print_message, print_table
from campuscrawl.errors import BackendUnavailableError, CampusError

if TYPE_CHECKING:
    from campuscrawl.search.log_tail import LogFollower

POLL_SECONDS = 0.5

app = typer.Typer()
popular = typer.Typer()
app.add_typer(popular, name="popular")


@popular.callback(invoke_without_command=True)
def show_terms(
    context: typer.Context,
    size: Annotated[int, typer.Option(help="Maximum number of terms.")] = 10,
    from_date: FromOption = "",
    to_date: ToOption = "",
    category: Annotated[str, typer.Option(help="Only searches in this category.")] = "",
    raw: Annotated[bool, typer.Option("--raw", help="Without the excluded and pinned terms' lists.")] = False,
    unanswered: Annotated[
        bool, typer.Option("--unanswered", help="Only searches that found nothing.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """List the most searched terms, or import a search service's log."""
    if context.invoked_subcommand:
        return
    from campuscrawl.config import Config
    from campuscrawl.search import popular_terms
    from campuscrawl.store import open_store

    config = Config.load()
    with closing(open_store(config)) as store:
        terms = popular_terms(
            store, config, size=size, from_date=from_date, to_date=to_date, category=category,
            curated=not raw, unanswered=unanswered,
        )  # fmt: skip
    if as_json:
        print_json(terms)
    elif terms:
        print_table(["keyword", "count"], ([term["keyword"], term["count"]] for term in terms))
    else:
        print_message("No such search is logged. `campus popular import` reads another service's log.")


@popular.command("import")
def import_logs(
    files: Annotated[list[str], typer.Argument(help="Files, directories or globs; compressed ones too.")],
    follow: Annotated[
        bool, typer.Option("--follow", help="Keep importing as the files grow and rotate.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Import lines like `2026-03-02 09:15:01,120 [INFO] - {word: dorm, total: 12, category: notice}`."""
    from campuscrawl.config import Config
    from campuscrawl.logs.parsing.blocks import find_files
    from campuscrawl.search.log_import import SearchLogImporter
    from campuscrawl.search.log_tail import LogFollower
    from campuscrawl.store import open_store

    config, paths = Config.load(), find_files(files)
    with closing(open_store(config)) as store:
        importer = SearchLogImporter(store, config)
        if follow:
            with closing(LogFollower(importer, files)) as follower, suppress(KeyboardInterrupt):
                _follow_logs(follower)
        else:
            for path in paths:
                importer.import_file(path)
    counts = importer.counts
    if as_json:
        print_json(vars(counts))
    print_message(
        f"Searches imported: {counts.imported}; known: {counts.known}. Other lines: {counts.passed_over}."
    )
    if counts.undecodable:
        raise CampusError(
            f"Searches left out as they are not Unicode: {counts.undecodable}. Set CAMPUS_LEGACY_ENCODING "
            "to the log's encoding (gb18030, cp949) and import again."
        )


def _follow_logs(follower: "LogFollower") -> None:
    outage = ""
    while True:
        try:
            follower.poll_files()
            outage = ""
        except BackendUnavailableError as error:
            if outage != str(error):
                print_message(f"{error} Trying again.")
            outage = str(error)
        time.sleep(POLL_SECONDS)
