"""`campus scan`: the crawl's detectors on local files."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from campuscrawl.cli.output import JsonOption, print_json, print_message, print_table
from campuscrawl.errors import CampusError

if TYPE_CHECKING:
    from campuscrawl.sensitive.files import FileResult

app = typer.Typer()


@app.command("scan")
def run_scan(
    paths: Annotated[list[Path], typer.Argument(help="Files, and directories to scan recursively.")],
    url_prefix: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Record the findings of a web root under the URLs that serve it."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Look for personal data, secrets and forbidden words in local files.

    The status is 1 if anything is found, else 2 if a document could not be read, else 0.
    """
    from campuscrawl.config import Config
    from campuscrawl.sensitive.files import scan_files

    findings = []
    files = unread = media = 0
    if url_prefix is None:
        results: Iterable[FileResult] = scan_files(Config.load(required=False), paths)
        unconfirmed_count = 0
    else:
        results, unconfirmed_count = _scan_web_root(paths, url_prefix)
    for result in results:
        files += 1
        findings += result.findings
        media += result.is_media
        unread += bool(result.unread) and not result.is_media
        for reason in result.unread:
            print_message(f"Not read: {result.path}: {reason}")
    if as_json:
        print_json(findings)
    elif findings:
        fields = ("url", "kind", "severity", "count", "location", "sample")
        columns = ("URL" if url_prefix else "File", *map(str.title, fields[1:]))
        print_table(columns, ([row[f] for f in fields] for row in findings))
    print_message(
        f"Files: {files}. Findings: {len(findings)}. Documents not read in full: {unread}. "
        f"Pictures and recordings, not read: {media}."
    )
    raise typer.Exit(1 if findings else 2 if unconfirmed_count or unread or 0 < media == files else 0)


def _scan_web_root(paths: list[Path], url_prefix: str) -> "tuple[list[FileResult], int]":
    """Return the result of each file, and the number of earlier findings that could not be checked."""
    from campuscrawl.cluster.context import WorkspaceContext
    from campuscrawl.logs import update_exposures
    from campuscrawl.tasks.web_root import WebRootScanner
    from campuscrawl.tasks.web_root_files import WebRoot

    if len(paths) != 1:
        raise CampusError(f"--url-prefix takes one directory, got {len(paths)} paths.")
    root = WebRoot(paths[0], url_prefix)
    with WorkspaceContext.open() as workspace:
        workspace.sync_workspace()
        scanner = WebRootScanner(workspace, root)
        results = scanner.scan_files()
        update_exposures(workspace.config, workspace.store)
        if skip_reason := workspace.url_filter.get_skip_reason(root.url):
            print_message(f"--url-prefix is excluded from crawls ({skip_reason.reason}), so none checks it.")
    if scanner.unconfirmed_count:
        print_message(
            f"Earlier findings that stay unconfirmed: {scanner.unconfirmed_count}. "
            "Their files were not read in full, or the directory may be unmounted."
        )
    print_message(
        f"Findings closed: {scanner.closed_count}. Server-side scripts, not read: {scanner.script_count}. "
        "`campus notify` or the next crawl notifies the owners."
    )
    return results, scanner.unconfirmed_count
