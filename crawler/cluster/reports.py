"""A workspace's reports, shared by the CLI and the console."""

from collections.abc import Iterator

from campuscrawl.cluster.context import WorkspaceContext
from campuscrawl.cluster.host_coverage import read_coverage
from campuscrawl.errors import CampusError
from campuscrawl.findings.filters import FindingFilter
from campuscrawl.findings.report import build_report, render_report
from campuscrawl.findings.summary import build_summary, render_summary
from campuscrawl.store import Record
from campuscrawl.store.filters import load_time_zone


def read_report(
    context: WorkspaceContext, filters: FindingFilter, dates: tuple[str, str], *, is_summary: bool
) -> Record:
    """Return the report of `filters`, or its summary for the inclusive range `dates`."""
    if any(dates) and not is_summary:
        raise CampusError("from_date and to_date apply only to the summary report.")
    context.sync_workspace()
    store, config, coverage = context.store, context.config, read_coverage(context)
    if is_summary:
        return build_summary(store, config, context.owners, coverage, filters, dates)
    return build_report(store, context.owners, coverage, filters, config["CAMPUS_FIX_DAYS"])


def render_html(context: WorkspaceContext, report: Record, language: str) -> Iterator[str]:
    """Yield the chunks of the HTML file of `report`, which `read_report` returned."""
    render = render_summary if "trend" in report else render_report
    return render(report, language, load_time_zone(context.config["CAMPUS_TIME_ZONE"]))
