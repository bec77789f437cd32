"""The application factory and its error handler."""

from contextlib import suppress
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from campuscrawl import __version__
from campuscrawl.cluster.context import WorkspaceContext
from campuscrawl.console import (
    cluster,
    findings,
    graph,
    lists,
    lookup,
    metrics,
    openapi,
    search,
    traffic,
    urls,
)
from campuscrawl.console.auth import AccessPolicy, CallerRole
from campuscrawl.console.context import AppState
from campuscrawl.console.rendering import OrjsonResponse, build_error_response, compile_templates, get_catalog
from campuscrawl.console.security import SecurityMiddleware
from campuscrawl.errors import BackendUnavailableError, CampusError
from campuscrawl.graph.visualization import STATIC_DIRECTORY as GRAPH_STATIC

MAX_BODY_BYTES = 4 * 1024 * 1024


def create_app(project: WorkspaceContext, access: AccessPolicy) -> ASGIApp:
    app = FastAPI(
        title="campuscrawl",
        version=__version__,
        default_response_class=OrjsonResponse,
        responses=openapi.ERRORS,
        generate_unique_id_function=lambda route: route.name,
        redirect_slashes=False,
        max_body_size=MAX_BODY_BYTES,
        # The stock pages load scripts from the internet; `reference` serves its own.
        openapi_url=None,
        # A trace would hold what someone searched for.
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.state.console = AppState(project)
    for module in search, cluster, findings, lookup, urls, lists, graph, traffic, openapi:
        app.include_router(module.api)
        app.include_router(module.pages, include_in_schema=False)
    app.include_router(metrics.api)
    # In a strict editable install each static file is a symlink to the checkout.
    app.mount("/static/graph", StaticFiles(directory=GRAPH_STATIC, follow_symlink=True))
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static"), follow_symlink=True))
    for kind in CampusError, HTTPException, RequestValidationError, Exception:
        app.add_exception_handler(kind, _handle_error)
    # Warm the caches, so that the first request is not slow.
    app.openapi()
    compile_templates()
    with suppress(CampusError):
        _ = app.state.console.get_current_workspace().url_filter
        findings.load_incident_index(app.state.console)
    return SecurityMiddleware(app, access)


def _handle_error(request: Request, error: Exception) -> Response:
    match error:
        case HTTPException():
            return build_error_response(request, error.status_code, error.detail, error.headers)
        case RequestValidationError():
            causes = (f"{each['loc'][-1]}: {each['msg']}." for each in error.errors()[:5])
            return build_error_response(request, 400, " ".join(causes))
        case BackendUnavailableError():
            # The cause names a server or a path.
            cause = (
                str(error)
                if request.state.caller is CallerRole.OPERATOR
                else get_catalog(request)("error", "store_unavailable")
            )
            return build_error_response(request, 503, cause, {"Retry-After": "5"})
        case CampusError():
            return build_error_response(request, 400, get_catalog(request).format_error(error))
    return build_error_response(request, 500, get_catalog(request)("error", "internal"))
