"""HTML, JSON and file responses. Templates escape all values; only catalog messages add markup."""

import io
import re
import tempfile
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from datetime import datetime
from typing import Any, NamedTuple, TextIO
from urllib.parse import quote, unquote, urlencode

import orjson
from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context
from jinja2.runtime import Context
from markupsafe import Markup, escape
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response, StreamingResponse

from campuscrawl import __version__
from campuscrawl.cluster.status import format_duration
from campuscrawl.cluster.url_trace import explain_outcome
from campuscrawl.findings.localization import MessageCatalog
from campuscrawl.localization import LANGUAGES

ROWS_PER_PAGE = 100
#: Percent-encoded CJK text takes 9 bytes for each character, and a proxy may limit headers to 4 KB.
MAX_OUTCOME_LENGTH = 300

_API_PATHS = ("/search", "/popular", "/metrics", "/openapi.json")
_ESCAPED_LETTERS = re.compile(r"(?:%[89A-F][0-9A-F])+", re.I)
_MEDIA_TYPES = {"json": "application/json", "csv": "text/csv", "html": "text/html"}


class OrjsonResponse(JSONResponse):
    """A JSON response that is serialized by orjson."""

    def render(self, content: Any) -> bytes:
        return orjson.dumps(content)


class PaginatedRows(NamedTuple):
    """One page of a long list."""

    rows: Sequence[Any]
    offset: int
    total: int
    size: int = ROWS_PER_PAGE


def paginate_rows(rows: Sequence[Any], offset: int) -> PaginatedRows:
    """Return the page of `rows` at `offset`, or the last page if removals put `offset` past the end."""
    offset = min(offset, max(len(rows) - 1, 0) // ROWS_PER_PAGE * ROWS_PER_PAGE)
    return PaginatedRows(rows[offset : offset + ROWS_PER_PAGE], offset, len(rows))


def is_api(request: Request) -> bool:
    path: str = request.scope["path"]
    return path.startswith("/api/") or path in _API_PATHS


def get_query_parameters(request: Request) -> dict[str, str]:
    return {name: value for name, value in request.query_params.items() if name != "token"}


def get_catalog(request: Request) -> MessageCatalog:
    """Return the catalog of the user's language, which defaults to CAMPUS_LANGUAGE."""
    language = request.cookies.get("campus-language", "")
    return MessageCatalog(language if language in LANGUAGES else request.app.state.console.language)


def set_outcome_message(response: Response, message: str) -> None:
    """Set the text that console.js shows when the action that `response` answers has completed."""
    response.headers["X-Outcome"] = quote(textwrap.shorten(message, MAX_OUTCOME_LENGTH, placeholder="…"))


def render_template(request: Request, template: str, /, **values: Any) -> HTMLResponse:
    """Render `template` with `values`.

    The page's links and forms repeat `query`. If `pending` is true, the page polls for updates.
    """
    shared = {
        "base": request.state.base,
        "path": request.scope["path"],
        "query": get_query_parameters(request),
        "zone": request.app.state.console.zone,
        "say": get_catalog(request),
        "pending": False,
    }
    return HTMLResponse(_templates.get_template(template).render(shared | values))


def compile_templates() -> None:
    for name in _templates.list_templates():
        _templates.get_template(name)


def build_error_response(
    request: Request, status: int, cause: str, headers: Mapping[str, str] | None = None
) -> Response:
    if is_api(request) or status == 403:
        return OrjsonResponse({"detail": cause.encode(errors="replace").decode()}, status, headers)
    if status == 401:
        page = render_template(request, "sign_in.html", tried="token" in request.query_params)
    else:
        page = render_template(request, "error.html", status=status, cause=cause)
    return HTMLResponse(page.body, status, headers)


def build_download_response(name: str, write: Callable[[TextIO], None]) -> Response:
    """Stream the output of `write` from a temporary file, since a large graph does not fit in memory."""
    with ExitStack() as stack:
        file = stack.enter_context(tempfile.TemporaryFile())
        text = io.TextIOWrapper(file, "utf-8", newline="")
        write(text)
        text.detach().seek(0)
        opened = stack.pop_all()

    def iter_chunks() -> Iterator[bytes]:
        with opened:
            yield from iter(lambda: file.read(1 << 20), b"")

    media_type = _MEDIA_TYPES.get(name.rpartition(".")[2], "application/xml")
    return StreamingResponse(
        iter_chunks(), 200, {"Content-Disposition": f'attachment; filename="{name}"'}, media_type
    )


@pass_context
def _build_href(context: Context, path: str, /, *kept: Mapping[str, Any], **more: Any) -> str:
    parameters = {name: value for each in (*kept, more) for name, value in each.items()}
    query = urlencode({name: value for name, value in parameters.items() if value})
    return f"{context['base']}{path}{'?' if query else ''}{query}"


@pass_context
def _format_markup(context: Context, section: str, name: str, /, **values: object) -> Markup:
    """Format a message that contains `code` spans or [text]({url}) links. `values` are escaped."""
    template = str(escape(context["say"].get_template(section, name, values.get("count"))))
    template = re.sub(r"`(.+?)`", r"<code>\1</code>", template)
    return Markup(re.sub(r"\[(.+?)\]\((\{\w+\})\)", r'<a href="\2">\1</a>', template)).format(**values)


@pass_context
def _format_local_time(context: Context, timestamp: str | None) -> str:
    return (
        f"{datetime.fromisoformat(timestamp).astimezone(context['zone']):%Y-%m-%d %H:%M}" if timestamp else ""
    )


def _decode_url(url: str) -> str:
    """Decode the printable non-ASCII characters of `url`, and keep every other escape."""

    def decode_match(match: re.Match[str]) -> str:
        text = unquote(match[0])
        return text if text.isprintable() and "\ufffd" not in text else match[0]

    return _ESCAPED_LETTERS.sub(decode_match, url)


def _label_cells(rows: Markup, headings: Sequence[str]) -> Markup:
    """Set `data-label` on each cell of the table `rows` to its heading, which a narrow layout displays."""
    labels = [escape(heading.lstrip("#")) for heading in headings]

    def label_row(row: re.Match[str]) -> str:
        remaining_labels = iter(labels)
        return re.sub(r"<td\b", lambda _: f'<td data-label="{next(remaining_labels, "")}"', row[0])

    return Markup(re.sub(r"<tr\b.*?</tr>", label_row, str(rows), flags=re.S))


_templates = Environment(
    loader=PackageLoader("campuscrawl.console"),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=lambda value: "" if value is None else value,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals.update(
    href=_build_href,
    say_html=_format_markup,
    explain_outcome=explain_outcome,
    languages=LANGUAGES,
    product_version=__version__,
)
_templates.filters.update(
    when=_format_local_time,
    readable=_decode_url,
    duration=pass_context(lambda context, seconds: format_duration(seconds, context["say"].language)),
    label_cells=_label_cells,
    number="{:,}".format,
    words=lambda name: name.replace("_", " "),
)
