"""The work that is done once, when the last page of a crawl is stored. Every function blocks."""

import logging
import subprocess
import sys
from typing import Any

import orjson

from campuscrawl.cluster.checkpoints import verify_store
from campuscrawl.cluster.context import WorkspaceContext
from campuscrawl.config import Config
from campuscrawl.crawl.policy import CrawlPolicy
from campuscrawl.engine.frontier_client import FrontierClient
from campuscrawl.logs.importing.remasking import remask_logs
from campuscrawl.sensitive import SensitiveDataScanner
from campuscrawl.store import Record, StoreBackend, WriteOperation
from campuscrawl.store.masking import apply_url_values
from campuscrawl.store.tables import META, PAGES, SKIPPED
from campuscrawl.store.url_values import load_url_values
from campuscrawl.tasks.retirement import delete_retired_records
from campuscrawl.timestamps import format_timestamp
from campuscrawl.urls import parse_url

logger = logging.getLogger(__name__)

#: Ranking holds every link in memory. Above this many pages it runs in a subprocess, to protect the worker.
MAX_PAGES_RANKED_IN_PROCESS = 20_000
_STORE_SETTINGS = ("CAMPUS_PREFIX", "ELASTICSEARCH_URL", "ELASTICSEARCH_API_KEY", "ELASTICSEARCH_CA_CERTS")


def finalize_crawl(workspace: WorkspaceContext, frontier: FrontierClient, policy: CrawlPolicy) -> None:
    store, metadata = workspace.store, frontier.crawl_metadata
    verify_store(frontier.backend, store, frontier.crawl_token)
    retire_days = workspace.config["CAMPUS_RETIRE_DAYS"]
    delete_retired_records(
        store, policy.crawl_number, set(metadata["spent_spaces"]), frontier.now / 1000, retire_days
    )
    if policy.scanner_signature != metadata["signature"]:
        # Pages scanned with the old word list may have been stored after the rescan for the new one.
        workspace.rescan_words(force=True)
    _rank_pages(workspace)
    stats = frontier.backend.get_snapshot().counters
    exhausted_traps = [name.removeprefix("spent:") for name in stats if name.startswith("spent:")]
    store.write(
        [
            WriteOperation(
                "put", META, build_crawl_record(frontier, finished=True, spent_spaces=exhausted_traps)
            )
        ]
    )
    skip_counts = dict(sorted(store.count_records(SKIPPED, "reason").items(), key=lambda item: -item[1]))
    workspace.shared_config.update_mapping(
        "summary", lambda _: {"token": frontier.crawl_token, "skipped": skip_counts}
    )
    _clear_queued_urls(workspace)
    verify_store(frontier.backend, store, frontier.crawl_token)


def build_crawl_record(frontier: FrontierClient, **fields: Any) -> Record:
    crawl = frontier.crawl
    times = {
        "started_at": format_timestamp(crawl.started_at / 1000),
        "at": format_timestamp(frontier.now / 1000),
    }
    return {"id": f"crawl-{crawl.number}", "kind": "crawl", "number": crawl.number, **times, **fields}


def mask_url_values(store: StoreBackend, config: Config, *, is_final: bool) -> None:
    """Mask the URL values that pages have revealed, in all stored records and imported logs."""
    apply_url_values(store, config, is_final=is_final)
    remask_logs(config, SensitiveDataScanner(config, url_values=load_url_values(store)))


def _rank_pages(workspace: WorkspaceContext) -> None:
    from campuscrawl.graph import update_ranks

    if sum(workspace.store.count_records(PAGES, "crawl").values()) <= MAX_PAGES_RANKED_IN_PROCESS:
        update_ranks(workspace.store)
        return
    config = workspace.local_config
    arguments = orjson.dumps([str(config.root), {name: config[name] for name in _STORE_SETTINGS}])
    child = subprocess.run(
        [sys.executable, "-P", "-m", "campuscrawl.tasks.ranking"], input=arguments, capture_output=True
    )
    if child.returncode:
        cause = child.stderr.decode(errors="replace").strip().rpartition("\n")[2] or "it was killed"
        logger.warning("Pages keep their earlier ranks, since ranking failed: %s", cause)


def _clear_queued_urls(workspace: WorkspaceContext) -> None:
    """Remove the URLs that an operator queued, once they are stored or skipped."""
    entries = {
        url.id: text for text in workspace.shared_config.get_entries("queued") if (url := parse_url(text))
    }
    done = {
        entries[url_id]
        for table in (PAGES, SKIPPED)
        for url_id in workspace.store.get(table, list(entries), ["id"])
    }
    workspace.shared_config.update_mapping(
        "queued", lambda old: {k: v for k, v in old.items() if k not in done}
    )
