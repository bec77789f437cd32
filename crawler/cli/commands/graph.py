"""`campus graph`: the link graph and its reports."""

import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from campuscrawl.cli.output import FromOption, JsonOption, ToOption, print_json, print_message, print_table
from campuscrawl.cli.streams import open_output_file
from campuscrawl.errors import CampusError

#: The limit on linking pages in a table cell. JSON and CSV list all of them.
MAX_LISTED_PAGES = 3

app = typer.Typer()

Report = Literal["broken", "redirects", "sitemap-only", "outside", "nodes"]


@app.command("graph")
def run_graph(
    report: Annotated[Report | None, typer.Argument(help="A report, in place of the graph.")] = None,
    site: Annotated[str, typer.Option(help="A host, *.domain or URL prefix.")] = "",
    format: Annotated[
        str, typer.Option(help="d3 (the default), graphml, csv or html; for a report, csv.")
    ] = "",
    level: Annotated[Literal["page", "site"], typer.Option(help="The unit that a node represents.")] = "page",
    from_date: FromOption = "",
    to_date: ToOption = "",
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write the graph to this file.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Write the link graph, or report broken links, redirects, sitemap-only pages or outside domains."""
    from campuscrawl.config import Config
    from campuscrawl.graph import REPORTS, page_graph, site_graph, write_graph
    from campuscrawl.graph.export import check_format
    from campuscrawl.store import open_store
    from campuscrawl.store.filters import parse_time_range

    check_format(format or "d3")
    if report and (output or format.lower() not in ("", "csv")):
        raise CampusError("A report goes to standard output: as a table, with --json or with --format csv.")
    if report in REPORTS and (from_date or to_date or level != "page"):
        raise CampusError(f"The {report} report is of pages as they are now: it takes no dates or level.")
    config = Config.load()
    period = parse_time_range(from_date, to_date, config["CAMPUS_TIME_ZONE"])
    with closing(open_store(config)) as store:
        if report in REPORTS:
            _print_report(REPORTS[str(report)](store, site), as_json, bool(format))
            return
        graph = (site_graph if level == "site" else page_graph)(store, site, period)
    if not graph.nodes:
        print_message("No stored page matches.")
    if report:
        _print_report(
            sorted(graph.compute_node_metrics(), key=lambda node: -node["pagerank"]), as_json, bool(format)
        )
    elif output:
        with open_output_file(output) as file:
            write_graph(graph, format or "d3", file)
    else:
        write_graph(graph, format or "d3", sys.stdout)


def _print_report(rows: list[dict[str, Any]], as_json: bool, as_csv: bool) -> None:
    from campuscrawl.csv_export import write_csv

    if as_json:
        print_json(rows)
    elif not rows:
        print_message("There are none.")
    elif as_csv:
        write_csv(sys.stdout, list(rows[0]), rows)
    else:
        print_table(
            list(rows[0]), ([_format_cell(name, value) for name, value in row.items()] for row in rows)
        )


def _format_cell(name: str, value: Any) -> object:
    if name == "pages":
        return " ".join(value[:MAX_LISTED_PAGES]) + (" …" if len(value) > MAX_LISTED_PAGES else "")
    return " → ".join(value) if name == "chain" else f"{value:.3g}" if name == "pagerank" else value
