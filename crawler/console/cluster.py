"""The overview page and the cluster control routes."""

from itertools import pairwise
from operator import itemgetter

from fastapi import APIRouter, Request, Response

from campuscrawl.cluster import control, launcher
from campuscrawl.cluster.host_coverage import read_coverage
from campuscrawl.cluster.rule_coverage import get_rule_coverage
from campuscrawl.cluster.status import describe_watch, read_status
from campuscrawl.console.context import AppState, Catalog, Context, Offset, RequestBody
from campuscrawl.console.findings import summarize_findings
from campuscrawl.console.rendering import OrjsonResponse, paginate_rows, render_template, set_outcome_message
from campuscrawl.console.result_cache import CachedResult
from campuscrawl.errors import CampusError
from campuscrawl.findings.coverage import select_incomplete
from campuscrawl.findings.filters import FindingFilter
from campuscrawl.store import Record

api, pages = APIRouter(prefix="/api", tags=["Cluster"]), APIRouter()

MAX_TRAPS = 20


class StartRequest(RequestBody):
    """The body of a start request."""

    mode: launcher.Mode = "crawl"


class PauseRequest(RequestBody):
    """The body of a pause or resume request."""

    #: None for the whole cluster.
    host: str | None = None


@api.get("/status", name="status", response_model=Record)
def get_status(console: Context) -> Response:
    """The crawl, its workers, hosts, skip reasons and traps."""
    return OrjsonResponse(read_status(console.project.frontier))


@api.get("/coverage", name="coverage", response_model=list[Record])
def get_coverage(console: Context) -> Response:
    """Each host as complete or incomplete, with the reasons and their remedies."""
    return OrjsonResponse(read_coverage(console.get_current_workspace()))


@api.post("/start", name="start")
def post_start(
    console: Context, catalog: Catalog, response: Response, body: StartRequest | None = None
) -> Record:
    """Start or resume a `crawl`, or start the `watch`, on the console's machine."""
    workspace, mode = console.get_current_workspace(), body.mode if body else "crawl"
    launcher.start_process(workspace, mode)
    status = read_status(workspace.frontier)
    obstacles = control.describe_obstacles(status, catalog) if status["workers"] else []
    set_outcome_message(response, " ".join([catalog("control", f"{mode}_started"), *obstacles]))
    return {"started": mode}


@api.post("/pause", name="pause")
def post_pause(
    console: Context, catalog: Catalog, response: Response, target: PauseRequest | None = None
) -> Record:
    """Send no more requests to `host` or, without one, to any."""
    with console.project.shared_config.save_backup():
        message = control.set_paused(console.project.frontier, True, target.host if target else None, catalog)
    set_outcome_message(response, message)
    return {"paused": True}


@api.post("/resume", name="resume")
def post_resume(
    console: Context, catalog: Catalog, response: Response, target: PauseRequest | None = None
) -> Record:
    """Lift the pause of `host` or, without one, of the cluster. Paused hosts then stay paused."""
    with console.project.shared_config.save_backup():
        message = control.set_paused(
            console.project.frontier, False, target.host if target else None, catalog
        )
    set_outcome_message(response, message)
    return {"paused": False}


@api.post("/stop", name="stop")
def post_stop(console: Context, catalog: Catalog, response: Response) -> Record:
    """Stop every worker. The crawl can be resumed."""
    is_stopped = control.stop_crawl(console.project.frontier)
    set_outcome_message(response, catalog("control", "stopping" if is_stopped else "nothing_to_stop"))
    return {"stopped": is_stopped}


@pages.get("/")
def render_overview_page(request: Request, console: Context, catalog: Catalog) -> Response:
    project = console.get_current_workspace()
    state = read_status(project.frontier)
    traps = sorted(state["traps"], key=itemgetter("refused"), reverse=True)[:MAX_TRAPS]
    patterns = sorted(trap["pattern"] for trap in traps)
    findings, coverage, host_coverage, outage = None, None, None, ""
    try:
        findings = summarize_findings(console, FindingFilter(state="open")).value
        host_coverage = _get_cached_coverage(console).value
        coverage = console.result_cache.get_result(
            ("rule coverage", *patterns), lambda: get_rule_coverage(console.store, patterns)
        ).value
    except CampusError as error:
        # The cluster can still be monitored and controlled while the store is down.
        outage = str(error)
    return render_template(
        request,
        "overview.html",
        status=state,
        watch_figures=describe_watch(state["watch"], catalog) if state["watch"] else [],
        rates=compute_rates(state["samples"]),
        findings=findings,
        host_coverage=host_coverage,
        incomplete_hosts=select_incomplete(host_coverage or []),
        traps=traps,
        coverage=coverage or {},
        blacklist=set(project.shared_config.get_entries("blacklist")),
        seeds=set(project.shared_config.get_entries("seeds")),
        outage=outage,
        pending=not outage and (not findings or coverage is None or host_coverage is None),
    )


@pages.get("/hosts")
def render_hosts_page(request: Request, console: Context, offset: Offset = 0) -> Response:
    # Sorted by name, so that a refresh does not reorder the rows.
    hosts = sorted(read_status(console.project.frontier)["hosts"], key=itemgetter("host"))
    return render_template(request, "hosts.html", hosts=paginate_rows(hosts, offset))


@pages.get("/coverage")
def render_coverage_page(request: Request, console: Context, offset: Offset = 0) -> Response:
    hosts, pending = _get_cached_coverage(console)
    rows = select_incomplete(hosts or []) + [row for row in hosts or [] if not row["reasons"]]
    listed = paginate_rows(rows, offset)
    return render_template(request, "coverage.html", hosts=hosts, listed=listed, pending=pending)


def _get_cached_coverage(console: AppState) -> CachedResult:
    return console.result_cache.get_result(
        ("host coverage",), lambda: read_coverage(console.get_current_workspace())
    )


def compute_rates(samples: list[list[int]]) -> list[tuple[int, float]]:
    """Return the step chart of `samples`, as (seconds since the first sample, pages per second)."""
    return [
        (time - samples[0][0], max(after - before, 0) / (end - start))
        for (start, before), (end, after) in pairwise(samples)
        if end > start
        for time in (start, end)
    ]
