"""A workspace's frontier, store and lists."""

import hashlib
import logging
import uuid
from collections.abc import Collection, Iterable
from contextlib import ExitStack, closing
from functools import cached_property
from typing import TYPE_CHECKING, Self

from campuscrawl.cluster.hash_key import load_hash_key
from campuscrawl.cluster.shared_config import SharedConfig
from campuscrawl.config import Config
from campuscrawl.errors import CampusError
from campuscrawl.frontier import open_frontier
from campuscrawl.frontier.protocol import FrontierBackend
from campuscrawl.lists.files import LIST_FILES
from campuscrawl.lists.owners import OwnerRegistry, SiteOwner
from campuscrawl.lists.url_filter import UrlFilter
from campuscrawl.store import StoreBackend, WriteOperation, open_store
from campuscrawl.store.tables import META
from campuscrawl.urls import parse_url

if TYPE_CHECKING:
    from campuscrawl.sensitive import SensitiveDataScanner

logger = logging.getLogger(__name__)


class WorkspaceContext(ExitStack):
    """Opens each resource of a workspace on first use, and closes them all on exit."""

    def __init__(self, local_config: Config, *, worker: bool = False) -> None:
        super().__init__()
        #: This workspace's own settings. `config` overrides them with the cluster's.
        self.local_config = local_config
        self._is_worker = worker

    @classmethod
    def open(cls) -> Self:
        return cls(Config.load())

    @cached_property
    def frontier(self) -> FrontierBackend:
        return self.enter_context(closing(open_frontier(self.local_config)))

    @cached_property
    def store(self) -> StoreBackend:
        return self.enter_context(closing(open_store(self.local_config)))

    @cached_property
    def shared_config(self) -> SharedConfig:
        return SharedConfig(self.frontier, self.local_config)

    @cached_property
    def config(self) -> Config:
        return self.shared_config.get_settings(with_local_edits=not self._is_worker)

    @cached_property
    def url_filter(self) -> UrlFilter:
        return UrlFilter(
            self.config, self.shared_config.get_entries("seeds"), self.shared_config.get_entries("blacklist")
        )

    @cached_property
    def owners(self) -> OwnerRegistry:
        return OwnerRegistry(
            [SiteOwner(*entry.split("\t")) for entry in self.shared_config.get_entries("owners")]
        )

    @cached_property
    def scanner(self) -> "SensitiveDataScanner":
        from campuscrawl.sensitive import SensitiveDataScanner
        from campuscrawl.store.url_values import load_url_values

        return SensitiveDataScanner(
            self.config, self.shared_config.get_entries("words"), self.secret, load_url_values(self.store)
        )

    @cached_property
    def secret(self) -> bytes:
        """The key of every hash of a sensitive value."""
        return load_hash_key(self.local_config, self.frontier, lambda: self.store).encode()

    @cached_property
    def store_identity(self) -> str:
        self.store.write([WriteOperation("create", META, {"id": "identity", "value": uuid.uuid4().hex})])
        return str(self.store.get(META, ["identity"])["identity"]["value"])

    def invalidate_cache(self) -> None:
        """Discard the cached lists and settings, so that the next access reads the shared config."""
        for name in ("config", "url_filter", "owners", "scanner"):
            self.__dict__.pop(name, None)

    def sync_lists(self, required: Collection[str] = ()) -> None:
        """Publish this workspace's list edits.

        An unreadable file is an error for a worker, or if its list is `required`. Other callers use the
        list in force.
        """
        for problem in self.shared_config.sync_files(required=LIST_FILES if self._is_worker else required):
            logger.warning("%s", problem)
        self.invalidate_cache()

    def sync_workspace(self) -> None:
        """Publish this workspace's list edits, and rescan the stored pages if the words changed."""
        self.sync_lists()
        self.rescan_words()

    def rescan_words(self, *, force: bool = False) -> None:
        from campuscrawl.findings import rescan_words

        digest = hashlib.sha256(
            "\n".join(sorted(self.shared_config.get_entries("words"))).encode()
        ).hexdigest()
        if force or self.store.get(META, ["words"]).get("words", {}).get("value") != digest:
            rescan_words(self.store, self.scanner)
            self.store.write([WriteOperation("put", META, {"id": "words", "value": digest})])
            # A worker updates the exposures with its next alert.
            if not self._is_worker:
                self._update_exposures()

    def _update_exposures(self) -> None:
        from campuscrawl.logs import update_exposures

        try:
            update_exposures(self.config, self.store)
        except CampusError as error:
            logger.warning("The exposure of new findings is unknown: %s", error)

    def enqueue_urls(self, urls: Iterable[str]) -> list[tuple[str, str]]:
        """Add `urls` to the running or next crawl. Return each rejected URL with its skip reason."""
        self.sync_lists()
        accepted, rejected = {}, []
        for text in urls:
            url = parse_url(text)
            if url is None:
                rejected.append((text, "invalid"))
            elif skip_reason := self.url_filter.get_skip_reason(url):
                rejected.append((text, skip_reason.reason))
            else:
                accepted[url.href] = True
        self.shared_config.set_entries("queued", accepted)
        return rejected
