"""`campus export`, `changes`, `why` and `recheck`."""

import sys
from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from campuscrawl.cli.output import JsonOption, print_json, print_message, print_table, sanitize_text

if TYPE_CHECKING:
    from campuscrawl.cluster.context import WorkspaceContext
    from campuscrawl.store import Record, StoreBackend

app = typer.Typer()

PAGE_FIELDS = (
    "url", "status", "title", "text", "content_type", "depth", "fetched_at", "duplicate_of", "duplicate",
    "id", "host", "format", "description", "noindex", "redirect", "canonical", "referrer", "source", "unread",
    "unread_location", "flagged", "first_seen", "changed_at", "crawl", "change",
)  # fmt: skip
LINK_FIELDS = ("source", "target", "text", "nofollow")
SKIP_FIELDS = ("url", "reason", "referrer", "detail", "depth", "crawl")
CHANGE_FIELDS = ("change", "status", "url", "title", "changed_at")

UrlArgument = Annotated[str, typer.Argument(metavar="URL")]


class RecordType(StrEnum):
    pages = "pages"
    links = "links"
    findings = "findings"
    skipped = "skipped"


class ExportFormat(StrEnum):
    jsonl = "jsonl"
    csv = "csv"


@app.command("export")
def run_export(
    records: RecordType,
    export_format: Annotated[
        ExportFormat, typer.Option("--format", case_sensitive=False)
    ] = ExportFormat.jsonl,
) -> None:
    """Stream pages, links, findings or skipped URLs."""
    import orjson

    from campuscrawl.cluster.context import WorkspaceContext
    from campuscrawl.csv_export import write_csv

    with WorkspaceContext.open() as project:
        if records is RecordType.findings:
            project.sync_workspace()
        fields, rows = _select_rows(project, records)
        if export_format is ExportFormat.csv:
            write_csv(sys.stdout, fields, rows)
            return
        for row in rows:
            line = orjson.dumps({name: row.get(name) for name in fields}, option=orjson.OPT_APPEND_NEWLINE)
            # Many readers end a line at these too.
            if not line.isascii():
                for separator in "\x85\u2028\u2029":
                    line = line.replace(separator.encode(), b"\\u%04x" % ord(separator))
            sys.stdout.buffer.write(line)


def _select_rows(
    project: "WorkspaceContext", records: RecordType
) -> tuple[Sequence[str], Iterator["Record"]]:
    from campuscrawl.store.skips import iter_current_skips
    from campuscrawl.store.tables import PAGES

    store = project.store
    if records is RecordType.pages:
        return _select_pages(store)
    if records is RecordType.skipped:
        return SKIP_FIELDS, iter_current_skips(store)
    if records is RecordType.links:
        pages = store.scan_records(PAGES, fields=["url", "links"])
        links = ((page["url"], *link) for page in pages for link in page["links"] or ())
        return LINK_FIELDS, (dict(zip(LINK_FIELDS, link, strict=True)) for link in links)
    from campuscrawl.findings import FIELDS, list_findings

    return FIELDS, list_findings(store, fix_days=project.config["CAMPUS_FIX_DAYS"])


def _select_pages(store: "StoreBackend") -> tuple[Sequence[str], Iterator["Record"]]:
    """Return the columns and rows of the page export: `PAGE_FIELDS`, then the fields of user pipelines."""
    from campuscrawl.store.tables import PAGES

    # A CSV header needs every name before the first row.
    pages = store.scan_records(PAGES, fields=["custom_fields"])
    custom_fields = {name for page in pages for name in page.get("custom_fields", ())}
    fields = [*PAGE_FIELDS, *sorted(custom_fields.difference(PAGE_FIELDS))]
    # A name that is custom in one record can be internal in another, so each record's own list applies.
    return fields, (
        {name: page.get(name) for name in (*PAGE_FIELDS, *page.get("custom_fields", ()))}
        for page in store.scan_records(PAGES, fields=[*fields, "custom_fields"])
    )


@app.command("changes")
def run_changes(as_json: JsonOption = False) -> None:
    """List the pages that the last crawl found new, changed or gone."""
    from campuscrawl.cluster.context import WorkspaceContext
    from campuscrawl.store.tables import PAGES

    with WorkspaceContext.open() as project:
        where = {
            "crawl": max(project.store.count_records(PAGES, "crawl"), default=0),
            "change": ["new", "changed", "gone"],
        }
        rows = [
            [page.get(name) for name in CHANGE_FIELDS]
            for page in project.store.scan_records(PAGES, where, CHANGE_FIELDS)
        ]
    rows.sort(key=lambda row: (row[0], row[2]))
    if as_json:
        print_json([dict(zip(CHANGE_FIELDS, row, strict=True)) for row in rows])
    elif rows:
        print_table(CHANGE_FIELDS[:4], (row[:4] for row in rows))
    else:
        print_message("Nothing has changed.")


@app.command("why")
def run_why(url: UrlArgument, as_json: JsonOption = False) -> None:
    """Show a URL's outcome, the rule that caused it, and its path from a seed."""
    from campuscrawl.cluster.context import WorkspaceContext
    from campuscrawl.cluster.url_trace import describe_url

    with WorkspaceContext.open() as project:
        project.sync_lists()
        _print_url_trace(describe_url(project, url), as_json)


@app.command("recheck")
def run_recheck(url: UrlArgument, as_json: JsonOption = False) -> None:
    """Fetch one page now, and update its findings."""
    from campuscrawl.cluster.context import WorkspaceContext
    from campuscrawl.cluster.recheck import recheck_url
    from campuscrawl.cluster.url_trace import describe_url
    from campuscrawl.findings.localization import MessageCatalog

    with WorkspaceContext.open() as project:
        was_read, findings = recheck_url(project, url)
        _print_url_trace({**describe_url(project, url), "findings": findings}, as_json)
    if findings and not as_json:
        print(MessageCatalog("en").format_recheck(findings))
    if not was_read:
        raise typer.Exit(1)


def _print_url_trace(trace: dict[str, Any], as_json: bool) -> None:
    from campuscrawl.cluster.url_trace import format_url_trace

    if as_json:
        print_json(trace)
    else:
        print(*map(sanitize_text, format_url_trace(trace)), sep="\n")
