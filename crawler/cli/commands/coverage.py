"""`campus coverage`: which hosts were read incompletely."""

import typer

from campuscrawl.cli.output import JsonOption, print_json, print_message, print_table

app = typer.Typer()


@app.command("coverage")
def show_coverage(as_json: JsonOption = False) -> None:
    """List each host as complete or incomplete, with the reasons and their remedies."""
    from campuscrawl.cluster.context import WorkspaceContext
    from campuscrawl.cluster.host_coverage import format_coverage_total, read_coverage
    from campuscrawl.findings.coverage import select_incomplete

    with WorkspaceContext.open() as workspace:
        workspace.sync_lists()
        coverage = read_coverage(workspace)
    if as_json:
        print_json(coverage)
        return
    rows = [
        [row["host"], row["coverage"], row["pages"], gap["reason"], gap["count"], gap["remedy"]]
        for row in select_incomplete(coverage)
        for gap in row["reasons"]
    ]
    rows += [[row["host"], row["coverage"], row["pages"]] for row in coverage if not row["reasons"]]
    print_table(["host", "coverage", "pages", "reason", "URLs", "remedy"], rows)
    print_message(format_coverage_total(coverage))
