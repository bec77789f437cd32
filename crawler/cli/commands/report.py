"""`campus report`: one HTML file."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from campuscrawl.cli.commands.findings import OwnerOption, SiteOption
from campuscrawl.cli.output import FromOption, JsonOption, ToOption, print_message
from campuscrawl.cli.streams import open_output_file

app = typer.Typer()


@app.command("report")
def run_report(
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Default: standard output; at a terminal, report.html."),
    ] = None,
    owner: OwnerOption = "",
    site: SiteOption = "",
    summary: Annotated[
        bool, typer.Option("--summary", help="The period's figures, with no URL or sample.")
    ] = False,
    from_date: FromOption = "",
    to_date: ToOption = "",
    as_json: JsonOption = False,
) -> None:
    """Write the incidents and unread files, by owner and site, with the crawl's coverage; or a summary."""
    from campuscrawl.cluster.context import WorkspaceContext
    from campuscrawl.cluster.reports import read_report, render_html
    from campuscrawl.findings.filters import FindingFilter

    filters = FindingFilter.parse(site=site, owner=owner)
    with WorkspaceContext.open() as project:
        content = read_report(project, filters, (from_date, to_date), is_summary=summary)
        language = project.config["CAMPUS_LANGUAGE"]
        chunks = (
            [json.dumps(content, ensure_ascii=False), "\n"]
            if as_json
            else render_html(project, content, language)
        )
    if output is None and (as_json or not sys.stdout.isatty()):
        sys.stdout.writelines(chunks)
        return
    path = output or Path("report.html")
    # The report lists the URLs of leaks, so only its owner may read it.
    with open_output_file(path, new_file_mode=0o600) as file:
        file.writelines(chunks)
    print_message(f"Wrote {path}.")
