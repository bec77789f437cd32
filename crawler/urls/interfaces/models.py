"""The input and the result of the classifiers."""

import re
from collections.abc import Collection
from typing import NamedTuple, Self
from urllib.parse import unquote

from campuscrawl.urls.normalize import NormalizedUrl

_SCRIPT_EXTENSION = re.compile(r"\.(?:php\d?|aspx?|ashx|jsp|do|action|cfm)$", re.I)


class InterfacePage(NamedTuple):
    """A URL that is not fetched."""

    description: str
    #: Whether a GET request may change state, for example by locking the page for editing.
    is_action: bool = False
    #: References, relative to the URL, to the content that it shows and that no other link may lead to.
    content_hrefs: tuple[str, ...] = ()


EDITOR = InterfacePage("an editor, which may lock the page", is_action=True)
ACTION = InterfacePage("a link that changes the site", is_action=True)
ACCOUNT_PAGE = InterfacePage("a login, account or administration page")
PAGE_VIEW = InterfacePage("a tool for another page, or a view of it")
DIFF = InterfacePage("a comparison of revisions")
_LIST_VARIANT = InterfacePage("a list with another filter, order or length")


class ParsedTarget(NamedTuple):
    """The path and query of a URL."""

    #: Percent-decoded.
    path: str
    #: The values stay percent-encoded, so that a derived URL keeps the site's encoding.
    parameters: dict[str, str]

    @classmethod
    def from_url(cls, url: NormalizedUrl) -> Self:
        path, _, query = url.path.partition("?")
        return cls(unquote(path), dict(pair.partition("=")[::2] for pair in query.split("&") if pair))

    @property
    def is_script(self) -> bool:
        """Whether the path ends in the name of a server-side script, and therefore not in a page's name."""
        return _SCRIPT_EXTENSION.search(self.path) is not None

    def build_query(self, kept_names: Collection[str], **added: str) -> str:
        """Return a query with the parameters in `kept_names` and `added`, starting with `?`."""
        kept = {name: value for name, value in self.parameters.items() if name in kept_names}
        return "?" + "&".join(f"{name}={value}" for name, value in (kept | added).items())

    def classify_list(self, kept_names: Collection[str], path: str = "") -> InterfacePage | None:
        """Return None if the list has only parameters in `kept_names`, and otherwise refer to that list.

        `path` is a reference to the list's own path, if that differs from this one.
        """
        if not path and all(name in kept_names for name in self.parameters):
            return None
        return _LIST_VARIANT._replace(content_hrefs=(path + self.build_query(kept_names),))
