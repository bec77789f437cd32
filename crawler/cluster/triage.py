"""Triage under a workspace's settings, shared by the CLI and the console."""

from campuscrawl.cluster.context import WorkspaceContext
from campuscrawl.findings.triage import FindingTriage, Selection, parse_expiry
from campuscrawl.store import Record


def open_triage(context: WorkspaceContext) -> FindingTriage:
    return FindingTriage(context.store, context.owners, context.config["CAMPUS_FIX_DAYS"])


def accept_selection(
    context: WorkspaceContext,
    selection: Selection,
    actor: str,
    reason: str,
    until: str,
    *,
    site_wide: bool,
    replaces: bool,
) -> list[Record]:
    """Accept `selection` with the masked `reason`, until the date or time `until` if that is not empty."""
    expiry = parse_expiry(until, context.config["CAMPUS_TIME_ZONE"])
    return open_triage(context).accept_findings(
        selection, actor, context.scanner.mask_text(reason), expiry, site_wide=site_wide, replaces=replaces
    )


def reopen_selection(
    context: WorkspaceContext, selection: Selection, actor: str, reason: str
) -> list[Record]:
    return open_triage(context).reopen_findings(
        selection, actor, reason and context.scanner.mask_text(reason)
    )
