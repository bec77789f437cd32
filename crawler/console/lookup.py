"""Routes that explain what happened to a URL, and queue it."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from campuscrawl.cluster.url_trace import describe_url
from campuscrawl.console.context import Catalog, Context, RequestBody
from campuscrawl.console.rendering import render_template, set_outcome_message
from campuscrawl.store import Record

api, pages = APIRouter(prefix="/api", tags=["URLs"]), APIRouter()


class EnqueueRequest(RequestBody):
    """The URLs to add to the frontier."""

    urls: list[str]


@api.get("/why", name="why")
def get_url_trace(console: Context, url: str) -> Record:
    """What happened to any URL, by which rule, and the path to it from a seed."""
    console.get_current_workspace().sync_lists()
    return describe_url(console.project, url.strip())


@api.post("/queue", name="queue")
def post_queue(console: Context, catalog: Catalog, response: Response, body: EnqueueRequest) -> Record:
    """Add `urls` to the running crawl, or else the next, under the usual rules."""
    project = console.get_current_workspace()
    refused = [
        {"url": project.scanner.mask_url(url), "reason": why} for url, why in project.enqueue_urls(body.urls)
    ]
    return report_queued(response, catalog, len(body.urls) - len(refused), refused)


def report_queued(response: Response, catalog: Catalog, queued_count: int, refused: list[Record]) -> Record:
    """Set the outcome message of `response`, and return its body. Each of `refused` has a `reason`."""
    sentences = [catalog("why", "queued_count", count=queued_count)] if queued_count or not refused else []
    if refused:
        reasons = ", ".join(sorted({catalog("skip_reason", each["reason"]) for each in refused}))
        sentences.append(catalog("why", "refused_count", count=len(refused), reasons=reasons))
    set_outcome_message(response, " ".join(sentences))
    return {"queued": queued_count, "refused": refused}


@pages.get("/why")
def render_url_trace_page(request: Request, console: Context, url: str = "") -> Response:
    trace = get_url_trace(console, url) if url.strip() else None
    if trace and trace["outcome"] in ("stored", "skipped"):
        return RedirectResponse(f"{request.state.base}/pages/{trace['id']}", 303)
    return render_template(request, "why.html", page=trace)
