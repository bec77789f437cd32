"""Routes for the seeds, blacklist, words and owners. An edit updates the file and the shared config."""

from typing import Literal

from fastapi import APIRouter, Request, Response

from campuscrawl.cluster import list_editing
from campuscrawl.console.context import Catalog, Context, Offset, RequestBody
from campuscrawl.console.rendering import paginate_rows, render_template, set_outcome_message
from campuscrawl.lists.files import LIST_FILES
from campuscrawl.lists.owners import SiteOwner

api, pages = APIRouter(prefix="/api", tags=["Lists"]), APIRouter()

Name = Literal["seeds", "blacklist", "words"]


class ListEditRequest(RequestBody):
    """The entries to add to a list and to remove from it."""

    add: tuple[str, ...] = ()
    remove: tuple[str, ...] = ()


class OwnerFields(RequestBody):
    """A row of sites.csv."""

    site: str
    owner: str = ""
    email: str = ""

    def to_row(self) -> SiteOwner:
        return SiteOwner(self.site, self.owner, self.email)


class OwnerEditRequest(OwnerFields):
    """A new row of sites.csv, and the row that it replaces."""

    replaces: OwnerFields | None = None


@api.get("/lists/{name}")
def list_entries(console: Context, name: Name) -> list[str]:
    """The cluster's seeds, blacklist or words."""
    console.get_current_workspace().sync_lists(required=[name])
    return console.project.shared_config.get_entries(name)


@api.post("/lists/{name}")
def edit_list(
    console: Context, catalog: Catalog, response: Response, name: Name, edit: ListEditRequest
) -> list[str]:
    """`add` and `remove` entries. If any is invalid, nothing is changed."""
    message = list_editing.edit_list(console.get_current_workspace(), name, edit.add, edit.remove, catalog)
    console.result_cache.invalidate_results()
    set_outcome_message(response, message)
    return console.project.shared_config.get_entries(name)


@api.get("/owners")
def list_owners(console: Context) -> list[dict[str, str]]:
    """The rows of sites.csv that are in force."""
    console.get_current_workspace().sync_lists(required=["owners"])
    return [row._asdict() for row in console.project.owners.rows]


@api.post("/owners")
def save_owner(console: Context, edit: OwnerEditRequest) -> list[dict[str, str]]:
    """Add a row of `site`, `owner` and `email` to sites.csv, instead of the row `replaces` if given."""
    old_row = edit.replaces.to_row() if edit.replaces else None
    list_editing.edit_owner(console.get_current_workspace(), old_row, edit.to_row())
    console.result_cache.invalidate_results()
    return list_owners(console)


@api.post("/owners/remove")
def remove_owner(console: Context, row: OwnerFields) -> list[dict[str, str]]:
    """Remove the row of sites.csv that has this `site`, `owner` and `email`."""
    list_editing.edit_owner(console.get_current_workspace(), row.to_row(), None)
    console.result_cache.invalidate_results()
    return list_owners(console)


@pages.get("/lists/{name}")
def render_list_page(
    request: Request,
    console: Context,
    catalog: Catalog,
    name: Literal[Name, "owners"],
    match: str = "",
    offset: Offset = 0,
) -> Response:
    shared_config = console.get_current_workspace().shared_config
    problems = shared_config.list_problems(name, catalog)
    newest_first = shared_config.get_entries(name)[::-1]
    entries = [entry for entry in newest_first if match.casefold() in entry.casefold()]
    return render_template(
        request,
        "owners.html" if name == "owners" else "list.html",
        name=name,
        file=LIST_FILES[name],
        entries=paginate_rows(entries, offset),
        problems=problems,
    )
