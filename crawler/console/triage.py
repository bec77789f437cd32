"""Routes that accept, reopen and recheck findings."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from fastapi import APIRouter, HTTPException, Response
from pydantic import Field

from campuscrawl.cluster.recheck import recheck_findings
from campuscrawl.cluster.triage import accept_selection, open_triage, reopen_selection
from campuscrawl.console.context import AppState, Catalog, Context, RequestBody
from campuscrawl.console.incident_index import get_incident_index
from campuscrawl.console.rendering import set_outcome_message
from campuscrawl.findings.filters import FindingFilter
from campuscrawl.findings.localization import MessageCatalog
from campuscrawl.findings.triage import Selection, StaleSelectionError, UnknownFindingError
from campuscrawl.localization import LocalizedError, Translator
from campuscrawl.store import Record

api = APIRouter()

#: The console has one token and no user names.
ACTOR = "console"


class FilterFields(RequestBody):
    """The parameters of `GET /api/findings`."""

    state: str = ""
    kind: str = ""
    severity: str = ""
    site: str = ""
    owner: str = ""
    incident: str = ""
    overdue: bool = False


class SelectionRequest(RequestBody):
    """The findings that `ids` name, those that match `filter`, or with both the intersection."""

    ids: list[str] | None = None
    filter: FilterFields | None = None
    whole_incidents: bool = False
    versions: list[Annotated[str, Field(pattern="^[0-9a-f]{24}$")]] | None = None

    def to_selection(self) -> Selection:
        if self.ids is None and self.filter is None:
            raise LocalizedError("empty_selection")
        filters = FindingFilter.parse(**(self.filter or FilterFields()).model_dump())
        return Selection(self.ids, filters, self.whole_incidents, self.versions)


class ReopenRequest(SelectionRequest):
    """The body of a request to reopen findings."""

    reason: str = ""


class AcceptRequest(ReopenRequest):
    """The body of a request to accept findings."""

    until: str = ""
    site_wide: bool = False


@api.post("/findings/accept", name="accept_many")
def post_accept_many(
    console: Context, catalog: Catalog, response: Response, body: AcceptRequest
) -> list[Record]:
    """Accept the findings of `ids` or `filter`, with a `reason`, until new values appear or `until` ends."""
    with translate_errors(console, catalog):
        # A caller that sends no `versions` has not seen an earlier acceptance, and so may not replace it.
        findings = accept_selection(
            console.get_current_workspace(),
            body.to_selection(),
            ACTOR,
            body.reason,
            body.until,
            site_wide=body.site_wide,
            replaces=body.versions is not None,
        )
    return _complete_action(console, response, findings, catalog("triage", "accepted", count=len(findings)))


@api.post("/findings/reopen", name="reopen_many")
def post_reopen_many(
    console: Context, catalog: Catalog, response: Response, body: ReopenRequest
) -> list[Record]:
    """Revoke the acceptance of the findings of `ids` or `filter`."""
    with translate_errors(console, catalog):
        findings = reopen_selection(console.get_current_workspace(), body.to_selection(), ACTOR, body.reason)
    return _complete_action(console, response, findings, catalog("triage", "reopened", count=len(findings)))


@api.post("/findings/recheck", name="recheck_many")
def post_recheck_many(
    console: Context, catalog: Catalog, response: Response, body: SelectionRequest
) -> list[Record]:
    """Fetch the pages of the findings of `ids` or `filter` now. Each is returned with its `outcome`."""
    project = console.get_current_workspace()
    with translate_errors(console, catalog):
        results = recheck_findings(project, open_triage(project).resolve_selection(body.to_selection()))
    return _complete_action(console, response, results, catalog.format_recheck(results))


@api.post("/findings/{id}/accept", name="accept")
def post_accept(
    console: Context, catalog: Catalog, response: Response, id: str, body: AcceptRequest | None = None
) -> Record:
    """Accept a finding until new values appear, with a `reason`; `site_wide` for the same on all its site."""
    body = (body or AcceptRequest()).model_copy(update={"ids": [id]})
    return select_finding(post_accept_many(console, catalog, response, body), id)


@api.post("/findings/{id}/reopen", name="reopen")
def post_reopen(
    console: Context, catalog: Catalog, response: Response, id: str, body: ReopenRequest | None = None
) -> Record:
    """Revoke the acceptance of a finding."""
    body = (body or ReopenRequest()).model_copy(update={"ids": [id]})
    return select_finding(post_reopen_many(console, catalog, response, body), id)


def describe_page_recheck(catalog: MessageCatalog, trace: Record, was_read: bool) -> str:
    """Return the outcome message of the recheck of one page. `trace` has the resulting `findings`."""
    if trace["findings"]:
        return catalog.format_recheck(trace["findings"])
    if was_read and not trace.get("unread"):
        return catalog("recheck", "read", status=trace["status"])
    cause = (
        catalog("unread", trace["unread"])
        if was_read
        else catalog("skip_reason", trace["reason"] or "server_error")
    )
    return catalog("recheck", "not_read", cause=cause)


@contextmanager
def translate_errors(console: AppState, catalog: Translator | None = None) -> Iterator[None]:
    """Convert an unknown id to status 404 and a stale selection to 409, in the language of `catalog`."""
    catalog = catalog or Translator(console.language)
    try:
        yield
    except UnknownFindingError as error:
        raise HTTPException(404, catalog.format_error(error)) from None
    except StaleSelectionError as error:
        # The page may have come from a snapshot that a crawl has outdated.
        console.result_cache.invalidate_results()
        raise HTTPException(409, catalog.format_error(error)) from None


def _complete_action(
    console: AppState, response: Response, findings: list[Record], message: str
) -> list[Record]:
    get_incident_index(console).apply_changes()
    set_outcome_message(response, message)
    return findings


def select_finding(findings: list[Record], id: str) -> Record:
    """Return the finding `id` of `findings`, or the first if `id` is an incident's."""
    return next((finding for finding in findings if finding["id"] == id.lower()), findings[0])
