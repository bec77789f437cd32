"""The API reference, as an OpenAPI schema and as a page."""

from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from campuscrawl.console.rendering import render_template
from campuscrawl.store import Record

api, pages = APIRouter(include_in_schema=False), APIRouter()


class ErrorResponse(BaseModel):
    """The body of an error response."""

    detail: str


ERRORS: dict[int | str, dict[str, Any]] = {
    "4XX": {
        "model": ErrorResponse,
        "description": "400: invalid input. 401: no token. 403: refused. 404: unknown.",
    },
    503: {"model": ErrorResponse, "description": "The store or the frontier is down."},
}


@api.get("/openapi.json", name="openapi")
def get_openapi_schema(request: Request) -> Record:
    schema: Record = request.app.openapi()
    schemes = {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}}
    return schema | {"components": schema["components"] | schemes, "security": [{"token": []}]}


@pages.get("/reference")
def render_reference_page(request: Request) -> Response:
    operations = [
        {"path": path, "method": method.upper(), "topic": operation["tags"][0], "parameters": [], **operation}
        for path, methods in get_openapi_schema(request)["paths"].items()
        for method, operation in methods.items()
    ]
    return render_template(
        request,
        "reference.html",
        operations=operations,
        origin=f"{request.url.scheme}://{request.url.netloc}",
    )
