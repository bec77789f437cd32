"""The files of a web root, and the URLs that serve them."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.parse import quote

from campuscrawl.errors import CampusError
from campuscrawl.urls import NormalizedUrl, parse_url

#: In order of precedence. A server-side index comes first, since it may hide a static one.
_INDEX_NAMES = [
    f"{stem}.{suffix}"
    for suffix in ("php", "jsp", "asp", "aspx", "html", "htm")
    for stem in ("index", "default")
]
_SCRIPT_SUFFIX = re.compile(r"\.(?:php\d?|phtml|jspx?|as[pa]x?|as[chm]x|[cv][sb]html|cf[mc]|f?cgi)", re.I)


class WebRootEntry(NamedTuple):
    """A directory entry below a web root."""

    relative_path: Path
    url: NormalizedUrl
    #: A `script` is executed rather than served. An `error` has its cause in `detail`.
    kind: Literal["file", "directory", "script", "error"]
    size: int = 0
    #: The later of its modification and its last change of name or permissions, in Unix time.
    changed_at: float = 0.0
    is_on_root_device: bool = True
    detail: str = ""


class WebRoot:
    """Maps the files under the directory `path` to URLs under `url_prefix`."""

    def __init__(self, path: Path, url_prefix: str) -> None:
        url = parse_url(url_prefix)
        if url is None or "?" in url_prefix or "#" in url_prefix:
            raise CampusError("--url-prefix must be an http or https URL without a query or a fragment.")
        self._prefix = url.href.removesuffix("/") + "/"
        self.path, self.url = path.absolute(), self._build_url(Path())
        try:
            self._names, self._device = _list_names(self.path), self.path.stat().st_dev
        except OSError as error:
            raise CampusError(
                f"PATH must be a readable directory with --url-prefix: {error.strerror}."
            ) from None
        self._real_path = self.path.resolve()

    def iter_entries(self) -> Iterator[WebRootEntry]:
        """Yield every entry. Symbolic links within the root are followed, but not from a linked directory."""
        pending = [(Path(), self._names, False)]
        while pending:
            directory, names, is_linked = pending.pop()
            names_by_case = {name.lower(): name for name in names}
            index_name = next(filter(None, map(names_by_case.get, _INDEX_NAMES)), None)
            for name in names:
                entry = self._inspect_entry(directory / name, is_index=name == index_name)
                if entry.kind == "directory":
                    path = self.path / entry.relative_path
                    is_link = path.is_symlink()
                    if is_link and (is_linked or path.parent.resolve().is_relative_to(path.resolve())):
                        continue
                    try:
                        pending.append((entry.relative_path, _list_names(path), is_linked or is_link))
                    except OSError as error:
                        entry = entry._replace(kind="error", detail=str(error.strerror))
                yield entry

    def _inspect_entry(self, relative_path: Path, *, is_index: bool) -> WebRootEntry:
        path, url = self.path / relative_path, self._build_url(relative_path)
        try:
            status = path.stat()
        except OSError as error:
            return WebRootEntry(relative_path, url, "error", detail=str(error.strerror))
        if path.is_symlink() and not path.resolve().is_relative_to(self._real_path):
            return WebRootEntry(
                relative_path, url, "error", detail="a symbolic link that leaves the web root"
            )
        is_on_root_device = status.st_dev == self._device
        entry = WebRootEntry(relative_path, url, "file", status.st_size, status.st_ctime, is_on_root_device)
        if path.is_dir():
            return entry._replace(kind="directory")
        if _SCRIPT_SUFFIX.fullmatch(path.suffix):
            return entry._replace(kind="script")
        return entry._replace(url=self._build_url(relative_path.parent, "/")) if is_index else entry

    def _build_url(self, relative_path: Path, suffix: str = "") -> NormalizedUrl:
        # The characters that browsers leave as they are stay unescaped, so that a link has the same id.
        target = quote(os.fsencode(relative_path), "/!$&'()*+,;=:@") + suffix if relative_path.parts else ""
        url = parse_url(self._prefix + target)
        assert url is not None
        return url


def _list_names(directory: Path) -> list[str]:
    return sorted(path.name for path in directory.iterdir())
