"""Detecting a store that has lost pages which the frontier counts as done.

After each batch, the frontier records one page of it as a checkpoint. A store that was restored from a backup
or emptied lacks the latest checkpoints, or has older versions of them.
"""

from collections.abc import Sequence

import orjson

from campuscrawl.errors import CampusError
from campuscrawl.frontier import update_value
from campuscrawl.frontier.protocol import FrontierBackend, SyncRequest
from campuscrawl.store import Record, RejectedWrite, StoreBackend, WriteOperation
from campuscrawl.store.tables import PAGES

#: More than one is kept, because workers may record theirs in another order than they committed them.
MAX_CHECKPOINTS = 16
_NAME = "checkpoints"


def is_store_behind(frontier: FrontierBackend, store: StoreBackend, crawl_token: str) -> bool:
    """Return whether `store` lacks a page that the crawl with `crawl_token` has committed."""
    checkpoints = _get_checkpoints(orjson.loads(frontier.get_value(_NAME) or "{}"), crawl_token)
    pages = store.get(PAGES, [page_id for page_id, _ in checkpoints], ["fetched_at"]) if checkpoints else {}
    return any(pages.get(page_id, {}).get("fetched_at", "") < time for page_id, time in checkpoints)


def verify_store(frontier: FrontierBackend, store: StoreBackend, crawl_token: str) -> None:
    """Mark the crawl as damaged and raise CampusError if `store` is behind it."""
    if is_store_behind(frontier, store, crawl_token):
        frontier.sync_batch(SyncRequest(crawl=crawl_token, state="damaged"))
        raise CampusError(
            "The store has lost pages of this crawl (it was restored, replaced or deleted), so the crawl is "
            "incomplete. The next crawl fetches them again."
        )


def record_checkpoint(
    frontier: FrontierBackend,
    store: StoreBackend,
    crawl_token: str,
    writes: Sequence[WriteOperation],
    rejections: Sequence[RejectedWrite],
) -> None:
    """Verify the earlier checkpoints, then add one of `writes`. Call it before they are acknowledged."""
    verify_store(frontier, store, crawl_token)
    rejected_ids = {rejection.write.record["id"] for rejection in rejections}
    pages = (
        write.record for write in reversed(writes) if write.table is PAGES and "fetched_at" in write.record
    )
    if page := next((page for page in pages if page["id"] not in rejected_ids), None):

        def append_checkpoint(value: Record) -> Record:
            checkpoints = [*_get_checkpoints(value, crawl_token), [page["id"], page["fetched_at"]]]
            return {"crawl": crawl_token, "pages": checkpoints[-MAX_CHECKPOINTS:]}

        update_value(frontier, _NAME, append_checkpoint)


def _get_checkpoints(value: Record, crawl_token: str) -> list[list[str]]:
    return list(value["pages"]) if value.get("crawl") == crawl_token else []
