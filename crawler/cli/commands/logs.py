"""`campus logs`: access log import and reports."""

import gc
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from campuscrawl.cli.output import JsonOption, print_json, print_message, print_table
from campuscrawl.config import Config
from campuscrawl.errors import CampusError

if TYPE_CHECKING:
    from campuscrawl.cluster.context import WorkspaceContext
    from campuscrawl.logs.importing.source import ImportResult

app = typer.Typer()
logs = typer.Typer(help="Import web servers' access logs and report on them.", no_args_is_help=True)
app.add_typer(logs, name="logs")

Site = Annotated[str | None, typer.Option(metavar="HOST", help="Default: all sites.")]
From = Annotated[str | None, typer.Option("--from", "--from-date", metavar="YYYY-MM-DD", help="First day.")]
To = Annotated[str | None, typer.Option("--to", "--to-date", metavar="YYYY-MM-DD", help="Last day.")]
RowFormat = Annotated[Literal["table", "json", "csv"], typer.Option("--format")]


@logs.command("import")
def run_import(
    files: Annotated[list[str], typer.Argument(help="Files, directories or globs; - is standard input.")],
    site: Annotated[str, typer.Option(metavar="HOST", help="The site of lines that name no virtual host.")],
    log_format: Annotated[
        str | None, typer.Option("--format", "--log-format", help="A LogFormat or log_format string.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Add the lines that were not imported before."""
    from campuscrawl.logs import update_exposures
    from campuscrawl.logs.importing.context import GC_THRESHOLD
    from campuscrawl.logs.importing.importer import import_logs

    gc.set_threshold(GC_THRESHOLD)
    with _open_workspace(needs_logs=False) as project:
        with _show_progress() as progress:
            results = import_logs(project.config, files, site, log_format=log_format, progress=progress)
        if as_json:
            print_json([asdict(result) for result in results])
        for result in results:
            print_message(_describe_import(result))
        if any(result.rejected for result in results):
            print_message("`campus logs rejected` gives each rejected line's number and cause.")
        update_exposures(project.config, project.store)
    if any(result.error for result in results):
        raise typer.Exit(2)


@logs.command("report")
def run_report(
    site: Site = None,
    from_date: From = None,
    to_date: To = None,
    format: Annotated[Literal["table", "json", "csv", "html"], typer.Option()] = "table",
    limit: Annotated[int, typer.Option(min=1, max=10**9, help="Maximum rows in each ranking.")] = 100,
    as_json: JsonOption = False,
) -> None:
    """Report traffic, with human visitors and robots counted separately."""
    from campuscrawl.logs.reports.filters import LogFilter
    from campuscrawl.logs.reports.traffic import TABLES, TOTALS, build_report

    with _open_workspace() as project:
        report_data = build_report(project.config, LogFilter.parse(site, from_date, to_date), limit)
    if as_json or format == "json":
        print_json(report_data)
    elif format == "table":
        print_table(["name", "total"], [[title, f"{report_data[name]:,}"] for name, title in TOTALS.items()])
        for name, title in TABLES.items():
            if rows := report_data[name]:
                print_table(list(rows[0]), (list(row.values()) for row in rows), title)
    else:
        from campuscrawl.logs.reports.render import write_report

        write_report(report_data, format, sys.stdout)


@logs.command("graph")
def run_graph(
    site: Site = None,
    from_date: From = None,
    to_date: To = None,
    format: Annotated[Literal["d3", "graphml", "csv", "html"], typer.Option()] = "d3",
    as_json: JsonOption = False,
) -> None:
    """Write the graph of the links that visitors followed."""
    from campuscrawl.graph import write_graph
    from campuscrawl.logs.reports.filters import LogFilter
    from campuscrawl.logs.reports.referer_graph import build_referer_graph

    with _open_workspace() as project:
        graph = build_referer_graph(project.config, project.store, LogFilter.parse(site, from_date, to_date))
    write_graph(graph, "d3" if as_json else format, sys.stdout)


@logs.command("orphans")
def run_orphans(
    site: Site = None,
    from_date: From = None,
    to_date: To = None,
    suspect: Annotated[
        bool, typer.Option("--suspect", help="Only temporary, backup and admin paths.")
    ] = False,
    match: Annotated[str, typer.Option(metavar="TEXT", help="Only URLs that hold this text.")] = "",
    limit: Annotated[int | None, typer.Option(min=1, help="Maximum number of rows.")] = None,
    crawl: Annotated[bool, typer.Option("--crawl", help="Queue the listed pages for scanning.")] = False,
    format: RowFormat = "table",
    as_json: JsonOption = False,
) -> None:
    """List served pages that have no inbound link or are only requested directly."""
    from campuscrawl.logs.reports.filters import LogFilter
    from campuscrawl.logs.reports.orphan_scans import SCAN_FIELDS, iter_scan_outcomes
    from campuscrawl.logs.reports.orphans import FIELDS, find_orphans, queue_orphans

    with _open_workspace() as project:
        selected = find_orphans(
            project.config,
            project.store,
            LogFilter.parse(site, from_date, to_date),
            predicate=lambda row: match in row["url"] and bool(row["suspect"] or not suspect),
            limit=limit,
        )
        refused = queue_orphans(selected, project.enqueue_urls) if crawl else {}
        rows = list(iter_scan_outcomes(project.store, selected, project.shared_config.get_entries("queued")))
    _print_rows([*FIELDS[: FIELDS.index("site")], *SCAN_FIELDS], rows, "json" if as_json else format)
    for url, reason in refused.items():
        print_message(f"Not queued: {url} ({reason})")
    if crawl:
        print_message(
            f"Queued {len(selected) - len(refused):,} for the running or next `scrapy crawl campus`."
        )


@logs.command("exposure")
def run_exposure(site: Site = None, format: RowFormat = "table", as_json: JsonOption = False) -> None:
    """Report how often each finding's URL was downloaded, and by whom."""
    from campuscrawl.logs import list_exposures, update_exposures
    from campuscrawl.logs.reports.exposure import FIELDS

    with _open_workspace() as project:
        update_exposures(project.config, project.store)
        _print_rows(FIELDS, list_exposures(project.store, site), "json" if as_json else format)


@logs.command("rejected")
def run_rejected(
    site: Site = None,
    from_date: From = None,
    to_date: To = None,
    format: RowFormat = "table",
    as_json: JsonOption = False,
) -> None:
    """List the rejected lines: file, line number and cause."""
    from campuscrawl.logs.reports.filters import LogFilter
    from campuscrawl.logs.reports.rejections import FIELDS, list_rejected

    with _open_workspace() as project:
        rows = list(list_rejected(project.config, LogFilter.parse(site, from_date, to_date)))
    _print_rows(FIELDS, rows, "json" if as_json else format)


@logs.command("remove")
def run_remove(
    site: Annotated[
        str | None, typer.Option(metavar="HOST", help="What was imported with this --site.")
    ] = None,
    before: Annotated[str | None, typer.Option(metavar="YYYY-MM-DD", help="UTC days before this.")] = None,
) -> None:
    """Delete imported log data. The source files are not modified."""
    from campuscrawl.logs.importing.removal import remove_logs
    from campuscrawl.logs.reports.filters import LogFilter

    if not site and not before:
        raise CampusError("At least one of --site and --before is required.")
    selected = LogFilter.parse(site, before)
    print_message(f"Removed {remove_logs(Config.load(), selected.site, selected.first_day):,} Parquet files.")


def _open_workspace(needs_logs: bool = True) -> "WorkspaceContext":
    from campuscrawl.cluster.context import WorkspaceContext
    from campuscrawl.logs import has_logs
    from campuscrawl.logs.backends.requirements import check_spark_requirements

    project = WorkspaceContext.open()
    check_spark_requirements(project.local_config)
    if needs_logs and not has_logs(project.local_config):
        print_message("There are no logs yet: add some with `campus logs import FILE... --site HOST`.")
    return project


def _describe_import(result: "ImportResult") -> str:
    if result.error:
        return f"{result.file} was not imported: {result.error}."
    hosts = ", ".join(result.hosts) if len(result.hosts) <= 3 else f"{len(result.hosts):,} sites"
    requests = f"{result.requests:,} requests{f' to {hosts}' if hosts else ''}"
    skipped = {"W3C directives": result.directives, "empty": result.empty_lines}
    others = "".join(f"{count:,} {name}, " for name, count in skipped.items() if count)
    return (
        f"{result.file}: {requests}, {result.rejected:,} rejected, {others}{result.known:,} imported before."
    )


def _print_rows(fields: Sequence[str], rows: Sequence[Mapping[str, Any]], format: str) -> None:
    from campuscrawl.csv_export import write_csv

    if format == "json":
        print_json(rows)
    elif format == "csv":
        write_csv(sys.stdout, fields, rows)
    elif rows:
        cells = ([row[name] for name in fields] for row in rows)
        print_table(fields, ([", ".join(c) if isinstance(c, list) else c for c in row] for row in cells))
    else:
        print_message("There are none.")


@contextmanager
def _show_progress() -> Iterator[Callable[[int, int], None]]:
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Importing", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total or None)
