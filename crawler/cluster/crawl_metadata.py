"""The crawl metadata, which the worker that begins a campus crawl sets for all workers."""

import logging
import socket
from typing import Any

import orjson

from campuscrawl.cluster.checkpoints import is_store_behind
from campuscrawl.cluster.context import WorkspaceContext
from campuscrawl.cluster.hash_key import record_hash_key
from campuscrawl.cluster.membership import UNFINISHED_STATES
from campuscrawl.config import Config
from campuscrawl.errors import CampusError
from campuscrawl.frontier.protocol import SyncRequest
from campuscrawl.store.tables import META, PAGES
from campuscrawl.urls.normalize import compute_digest

logger = logging.getLogger(__name__)


def build_crawl_metadata(context: WorkspaceContext) -> dict[str, Any]:
    store = context.store
    record_hash_key(store, context.secret.decode())
    crawls = sorted(store.scan_records(META, {"kind": "crawl"}), key=lambda crawl: crawl["number"])
    finished = next((crawl for crawl in reversed(crawls) if crawl["finished"]), {})
    return {
        "store": context.store_identity,
        "store_location": _get_store_location(context.local_config),
        "shared_store": bool(context.local_config["ELASTICSEARCH_URL"]),
        "signature": context.scanner.signature,
        "stamp": context.shared_config.version,
        "last_number": crawls[-1]["number"] if crawls else 0,
        "last_finished": finished.get("number"),
        "spent_spaces": finished.get("spent_spaces", []),
        "repeat": bool(crawls or next(store.scan_records(PAGES, fields=["id"], limit=1), None)),
    }


def abandon_damaged_crawl(context: WorkspaceContext) -> None:
    """End an unfinished crawl whose store has lost pages, so that a new crawl begins."""
    crawl = context.frontier.get_snapshot(details=False).crawl
    metadata = orjson.loads(crawl.terms)
    if metadata.get("store") == context.store_identity:
        has_lost_pages = is_store_behind(context.frontier, context.store, crawl.token)
    else:
        # A different store at another location is a configuration error, which `check_store` reports.
        has_lost_pages = metadata.get("store_location") == _get_store_location(context.local_config)
    if has_lost_pages:
        logger.warning(
            "The store has lost pages of crawl %d (it was restored, replaced or deleted); "
            "a new crawl fetches them again.",
            crawl.number,
        )
        if crawl.state in UNFINISHED_STATES:
            context.frontier.sync_batch(SyncRequest(crawl=crawl.token, state="damaged"))


def _get_store_location(config: Config) -> str:
    server = config["ELASTICSEARCH_URL"].rpartition("@")[2]
    return compute_digest(server or f"{socket.gethostname()} {config.root}")


def check_store(context: WorkspaceContext, metadata: dict[str, Any]) -> None:
    """Raise CampusError unless the store of `context` is the one recorded in `metadata`."""
    if context.store_identity == metadata["store"]:
        return
    remedy = (
        "give it the same ELASTICSEARCH_URL and CAMPUS_PREFIX as the others"
        if metadata["shared_store"]
        else "that is a SQLite file elsewhere; to use several machines, set ELASTICSEARCH_URL on all of them"
    )
    raise CampusError(
        f"This worker's store is not the unfinished crawl's: {remedy} (or discard that crawl with "
        "-s SCHEDULER_FLUSH_ON_START=1)."
    )
