"""`campus findings`: triage."""

import getpass
import json
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from campuscrawl.cli.output import JsonOption, print_json, print_message, print_table, sanitize_text
from campuscrawl.errors import CampusError

if TYPE_CHECKING:
    from campuscrawl.findings.localization import MessageCatalog
    from campuscrawl.findings.triage import Selection

app = typer.Typer()
findings = typer.Typer()
app.add_typer(findings, name="findings")

Ids = Annotated[
    list[str] | None, typer.Argument(metavar="ID...", help="Findings or incidents, from `campus findings`.")
]
AllOption = Annotated[bool, typer.Option("--all", help="Every finding that matches the filter.")]
KindOption = Annotated[str, typer.Option(help="Such as cn_id or word.")]
SeverityOption = Annotated[str, typer.Option(help="high, medium or low.")]
SiteOption = Annotated[str, typer.Option(help="A host, *.domain or URL prefix.")]
OwnerOption = Annotated[str, typer.Option(help="An owner's name or address, as in sites.csv.")]
OverdueOption = Annotated[bool, typer.Option("--overdue", help="Only open findings past their due date.")]
ReasonOption = Annotated[str, typer.Option(help="Why; shown in the history and in reports.")]


@findings.callback(invoke_without_command=True)
def show_findings(
    context: typer.Context,
    state: Annotated[
        str, typer.Option(help="open, restricted, accepted, fixed or all. Default: open; with --json, all.")
    ] = "",
    kind: KindOption = "",
    severity: SeverityOption = "",
    site: SiteOption = "",
    owner: OwnerOption = "",
    incident: Annotated[str, typer.Option(metavar="ID", help="Each URL of this incident.")] = "",
    overdue: OverdueOption = False,
    unread: Annotated[bool, typer.Option("--unread", help="Only the files that could not be read.")] = False,
    reason: Annotated[
        str, typer.Option(help="Only the files unread for this reason, such as encrypted.")
    ] = "",
    as_json: JsonOption = False,
) -> None:
    """List incidents, worst first, and unread files; or decide on findings."""
    if command := context.invoked_subcommand:
        # Ignoring a filter here would widen `accept --all` to every finding.
        if any((state, kind, severity, site, owner, incident, overdue, unread, reason, as_json)):
            raise CampusError(f"Options must follow `campus findings {command}`.")
        return
    from campuscrawl.cluster.context import WorkspaceContext
    from campuscrawl.cluster.triage import open_triage
    from campuscrawl.findings import list_unread
    from campuscrawl.findings.filters import FindingFilter, attach_owners
    from campuscrawl.findings.grouping import group_incidents, select_incidents
    from campuscrawl.findings.localization import MessageCatalog
    from campuscrawl.store.filters import load_time_zone

    state = state.strip() or ("all" if as_json or incident else "open")
    filters = FindingFilter.parse(state, kind, severity, site, owner, incident, overdue, reason, unread)
    unread = filters.unread
    with WorkspaceContext.open() as project:
        project.sync_workspace()
        owners, catalog = (
            project.owners,
            MessageCatalog("en", load_time_zone(project.config["CAMPUS_TIME_ZONE"])),
        )
        files = filters.select_unread(attach_owners(list_unread(project.store), owners), owners)
        incidents = [] if unread else group_incidents(open_triage(project).load_findings())
    # A custom detector may add any kind, so an unknown kind is not an error.
    if (
        filters.kind
        and incidents
        and filters.kind not in (kinds := {each.lead["kind"] for each in incidents})
    ):
        print_message(f"No finding is of kind {kind}; there are {', '.join(sorted(kinds))}.")
    if as_json:
        records = (finding for each in incidents for finding in each.findings)
        _print_array(files if unread else filters.select_findings(records, owners))
        if files and not unread:
            print_message(f"Files that could not be read: {len(files)}. Add --unread to list them.")
        return
    incidents = select_incidents(incidents, filters, owners)
    for each in incidents:
        _print_incident(each.to_line(), catalog, lists_urls=bool(filters.incident))
    if unread or filters.includes_unread:
        _print_unread_files(files)
    states = Counter(finding["state"] for each in incidents for finding in each.findings)
    counts = ", ".join(f"{count} {name}" for name, count in states.items())
    empty_count = f"0 {filters.state}" if filters.state else "none"
    summary = "" if unread else f"Incidents: {len(incidents)}. Findings: {counts or empty_count}. "
    print_message(f"{summary}Files that could not be read: {len(files)}.")


@findings.command("accept")
def run_accept(
    ids: Ids = None,
    reason: ReasonOption = "",
    until: Annotated[str, typer.Option(metavar="YYYY-MM-DD", help="The acceptance's last day.")] = "",
    site_wide: Annotated[
        bool,
        typer.Option("--site-wide", help="On each of the owner's pages of the host with just these values."),
    ] = False,
    select_all: AllOption = False,
    kind: KindOption = "",
    severity: SeverityOption = "",
    site: SiteOption = "",
    owner: OwnerOption = "",
    overdue: OverdueOption = False,
    as_json: JsonOption = False,
) -> None:
    """Accept findings until new values appear in them."""
    from campuscrawl.cluster.context import WorkspaceContext
    from campuscrawl.cluster.triage import accept_selection

    selection = _build_selection(ids, select_all, "open", kind, severity, site, owner, overdue)
    with WorkspaceContext.open() as project:
        project.sync_lists()
        accepted = accept_selection(
            project, selection, _get_user_name(), reason, until, site_wide=site_wide, replaces=True
        )
    if as_json:
        _print_array(accepted)
    subject = _describe_findings(accepted) + (", and on new pages" if site_wide else "")
    print_message(f"Accepted {subject}, until {f'{until} or until ' if until else ''}new values appear.")


@findings.command("reopen")
def run_reopen(
    ids: Ids = None,
    reason: ReasonOption = "",
    select_all: AllOption = False,
    kind: KindOption = "",
    severity: SeverityOption = "",
    site: SiteOption = "",
    owner: OwnerOption = "",
    as_json: JsonOption = False,
) -> None:
    """Revoke the acceptance of findings."""
    from campuscrawl.cluster.context import WorkspaceContext
    from campuscrawl.cluster.triage import reopen_selection

    selection = _build_selection(ids, select_all, "accepted", kind, severity, site, owner)
    with WorkspaceContext.open() as project:
        project.sync_lists()
        reopened = reopen_selection(project, selection, _get_user_name(), reason)
    if as_json:
        _print_array(reopened)
    states = " or ".join(dict.fromkeys(finding["state"] for finding in reopened))
    print_message(f"{_describe_findings(reopened)} {'is' if len(reopened) == 1 else 'are'} {states}.")


@findings.command("recheck")
def run_recheck(
    ids: Ids = None,
    select_all: AllOption = False,
    kind: KindOption = "",
    severity: SeverityOption = "",
    site: SiteOption = "",
    owner: OwnerOption = "",
    overdue: OverdueOption = False,
    as_json: JsonOption = False,
) -> None:
    """Fetch the pages of findings now. Status 1 if the state of any could not be confirmed."""
    from campuscrawl.cluster.context import WorkspaceContext
    from campuscrawl.cluster.recheck import recheck_findings
    from campuscrawl.cluster.triage import open_triage
    from campuscrawl.findings.localization import MessageCatalog

    selection = _build_selection(ids, select_all, "open", kind, severity, site, owner, overdue)
    with WorkspaceContext.open() as project:
        project.sync_lists()
        results = recheck_findings(project, open_triage(project).resolve_selection(selection))
    if as_json:
        _print_array(results)
    else:
        _print_lines(f"{each['id']}  {each['outcome']:<11}  {each['url']}" for each in results)
    print_message(MessageCatalog("en").format_recheck(results))
    if any(each["cause"] for each in results):
        raise typer.Exit(1)


@findings.command("history")
def run_history(
    id: Annotated[str, typer.Argument(metavar="ID", help="A finding or an incident.")],
    as_json: JsonOption = False,
) -> None:
    """Show what happened to a finding, oldest first."""
    from campuscrawl.cluster.context import WorkspaceContext
    from campuscrawl.cluster.triage import open_triage

    with WorkspaceContext.open() as project:
        events = open_triage(project).read_history(id)
    if as_json:
        print_json(events)
        return
    columns = ["time", "event", "actor", "reason"]
    columns += ["until"] if any(event["until"] for event in events) else []
    columns += ["finding"] if len({event["finding"] for event in events}) > 1 else []
    print_table(columns, ([event[name] for name in columns] for event in events))


def _build_selection(
    ids: list[str] | None,
    select_all: bool,
    state: str,
    kind: str,
    severity: str,
    site: str,
    owner: str,
    overdue: bool = False,
) -> "Selection":
    """Return the selection of `ids`, or with `select_all` that of the findings in `state`."""
    from campuscrawl.findings.filters import FindingFilter
    from campuscrawl.findings.triage import Selection

    if bool(ids) == select_all:
        raise CampusError("Give either one or more IDs, or --all for every finding that matches the filter.")
    filters = FindingFilter.parse(state if select_all else "", kind, severity, site, owner, overdue=overdue)
    return Selection(ids or None, filters)


def _get_user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return f"uid {os.getuid()}"


def _describe_findings(records: Sequence[dict[str, Any]]) -> str:
    return f"{records[0]['kind']} on {records[0]['url']}" if len(records) == 1 else f"{len(records)} findings"


def _print_array(records: Iterable[dict[str, Any]]) -> None:
    print("[", end="")
    for index, record in enumerate(records):
        print(",\n" if index else "\n", json.dumps(record, ensure_ascii=False), end="")
    print("\n]")


def _print_lines(lines: Iterable[str]) -> None:
    """Print `lines` without wrapping, so that an id or a URL can be copied at any terminal width."""
    print(*map(sanitize_text, lines), sep="\n")


def _print_incident(line: dict[str, Any], catalog: "MessageCatalog", *, lists_urls: bool) -> None:
    from campuscrawl.findings.url_types import get_file_name

    kind = f"{line['kind']} ({', '.join(line['categories'])})" if line["categories"] else line["kind"]
    status = catalog.format_due(line) if line["state"] == "open" else line["state"]
    other_count = len(line["urls"]) - 1
    if lists_urls:
        urls = [
            text for each in line["urls"] for text in (f"{each['id']}  {each['state']}", f"  {each['url']}")
        ]
    else:
        noun = "page" if other_count == 1 else "pages"
        others = f"and {other_count} more {noun}: incident {line['incident']}" if other_count else ""
        urls = [line["url"], others]
    details = [
        *urls,
        "  ".join(filter(None, [get_file_name(line["url"]), line["location"], line["sample"]])),
        line["unconfirmed"] and f"unconfirmed: {catalog('unconfirmed', line['unconfirmed'])}",
        _format_owner(line),
    ]
    heading = f"{line['id']}  {line['severity']:<6}  {kind}  {line['count']}  {status}"
    _print_lines([heading, *(f"  {detail}" for detail in details if detail), ""])


def _print_unread_files(files: list[dict[str, Any]]) -> None:
    from campuscrawl.findings.grouping import group_by_owner
    from campuscrawl.findings.unread import collapse_pictures
    from campuscrawl.findings.url_types import get_file_name

    for report in group_by_owner((), files):
        lines = [f"Unread: {_format_owner(report.unread[0])}"]
        for file in collapse_pictures(report.unread):
            others = f"and {file['pages'] - 1} more pages" if file["pages"] > 1 else ""
            summary = "  ".join(filter(None, [file["reason"], get_file_name(file["url"]), file["location"]]))
            details = filter(None, [file["url"], others, file["referrer"] and f"from {file['referrer']}"])
            lines += [f"  {summary}", *(f"    {detail}" for detail in details)]
        _print_lines([*lines, ""])


def _format_owner(record: dict[str, Any]) -> str:
    return " ".join(filter(None, [record["owner"], record["email"]])) or "No owner in sites.csv"
