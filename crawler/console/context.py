"""The application state and the request parameters that the routes share."""

from typing import Annotated, Any, NamedTuple

from fastapi import Depends, Query, Request
from pydantic import BaseModel, BeforeValidator, ConfigDict
from pydantic_core import PydanticUseDefault

from campuscrawl.cluster.context import WorkspaceContext
from campuscrawl.console.auth import CallerRole
from campuscrawl.console.rendering import get_catalog
from campuscrawl.console.result_cache import ResultCache
from campuscrawl.findings.localization import MessageCatalog
from campuscrawl.store import StoreBackend, ValueRange
from campuscrawl.store.filters import load_time_zone, parse_date_range, parse_time_range


class AppState:
    """The workspace and the result cache of a running console."""

    def __init__(self, project: WorkspaceContext) -> None:
        #: For the store and this workspace's own settings, which work while the frontier is down.
        self.project = project
        self.result_cache = ResultCache()
        self.zone = load_time_zone(project.local_config["CAMPUS_TIME_ZONE"])
        #: CAMPUS_LANGUAGE as last read, so that a page can be rendered while the frontier is down.
        self.language: str = project.local_config["CAMPUS_LANGUAGE"]
        self._config_version = ""

    @property
    def store(self) -> StoreBackend:
        return self.project.store

    def get_current_workspace(self) -> WorkspaceContext:
        """Return the workspace with the cluster's current lists and settings."""
        if not self.project.shared_config.is_intact:
            vars(self.project).pop("shared_config", None)
        if (version := self.project.shared_config.version) != self._config_version:
            self.project.invalidate_cache()
            self.language = self.project.config["CAMPUS_LANGUAGE"]
            self._config_version = version
        return self.project

    def to_time_range(self, dates: "DateRange") -> ValueRange:
        return parse_time_range(*dates, self.project.local_config["CAMPUS_TIME_ZONE"])


class DateRange(NamedTuple):
    """An inclusive range of dates as YYYY-MM-DD. Either end may be empty."""

    first: str
    last: str


class RequestBody(BaseModel):
    """The base class of JSON request bodies."""

    # A misspelt `host` must not pause the whole cluster.
    model_config = ConfigDict(extra="forbid", str_max_length=8000)


async def _get_app_state(request: Request) -> AppState:
    console: AppState = request.app.state.console
    return console


async def _is_public(request: Request) -> bool:
    return request.state.caller is CallerRole.PUBLIC


async def _parse_date_range(
    from_date: Annotated[str, Query(description="The first day, as YYYY-MM-DD.")] = "",
    to: Annotated[str, Query(description="The last day, as YYYY-MM-DD.")] = "",
    to_date: Annotated[str, Query(include_in_schema=False)] = "",
) -> DateRange:
    dates = DateRange(from_date, to or to_date)
    parse_date_range(*dates)  # Reports an invalid date even while the store is down.
    return dates


def _use_default_if_blank(value: Any) -> Any:
    if value == "":
        raise PydanticUseDefault
    return value


Context = Annotated[AppState, Depends(_get_app_state)]
Catalog = Annotated[MessageCatalog, Depends(get_catalog)]
IsPublic = Annotated[bool, Depends(_is_public)]
Dates = Annotated[DateRange, Depends(_parse_date_range)]
SiteParameter = Annotated[str, Query(description="A host, *.domain or URL prefix.")]
HostParameter = Annotated[str, Query(description="A host.")]
Offset = Annotated[int, Query(ge=0, description="Number of rows to skip.")]
#: `?size=` means the same as no size.
Blankable = BeforeValidator(_use_default_if_blank)
