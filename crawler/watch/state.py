"""What the watch stores: a META record for each host and for each sitemap. Only ids identify pages."""

from dataclasses import asdict, dataclass, field, fields
from typing import Any

import orjson

from campuscrawl.config import Config
from campuscrawl.frontier.protocol import CrawlState
from campuscrawl.store import Record, StoreBackend, WriteOperation
from campuscrawl.store.records import save_records
from campuscrawl.store.tables import META
from campuscrawl.watch.policy import HostSchedule, Source

HOST_KIND = "watch_host"
#: The values of "watch" in the crawl metadata. A full watch also fetches every page, like any crawl.
FULL_WATCH, INCREMENTAL_WATCH = "full", "incremental"


@dataclass(slots=True)
class HostState(HostSchedule):
    """A host's schedule, with the progress of learning and the figures for the status."""

    #: The arguments of the `WatchPolicy` that planned the last round.
    intervals: list[float] = field(default_factory=list)
    #: The crawl, time and page count at which the sources were last derived from the link graph.
    learned_crawl: int = 0
    learned_at: float = 0.0
    learned_page_count: int = 0
    #: The fetch time of the stalest page that the lists allow, or 0 if there is none.
    stalest_at: float = 0.0
    #: For the latest discoveries: when the URL was found, and the seconds since its source last lacked it.
    detections: dict[str, list[float]] = field(default_factory=dict)


def get_intervals(config: Config) -> list[float]:
    """Return the arguments of `WatchPolicy`."""
    return [config["CAMPUS_WATCH_INTERVAL"], config["CAMPUS_SWEEP_INTERVAL"]]


def is_watch(crawl: CrawlState) -> bool:
    """Return whether `campus watch` began `crawl`."""
    return bool(orjson.loads(crawl.terms).get("watch"))


def decode_host_state(record: Record) -> HostState:
    values: dict[str, Any] = {
        each.name: record[each.name] for each in fields(HostState) if each.name in record
    }
    values["sources"] = {url_id: Source(**source) for url_id, source in record.get("sources", {}).items()}
    return HostState(**values)


def load_host_state(store: StoreBackend, host: str) -> HostState:
    record_id = f"{HOST_KIND} {host}"
    return decode_host_state(store.get(META, [record_id]).get(record_id, {}))


def save_host_state(store: StoreBackend, host: str, state: HostState) -> None:
    record = {"id": f"{HOST_KIND} {host}", "kind": HOST_KIND, **asdict(state)}
    save_records(store, [WriteOperation("put", META, record)])


def get_sitemap_record_id(url_id: str) -> str:
    return f"watch_sitemap {url_id}"


def get_sitemap_kind(host: str) -> str:
    return f"watch_sitemaps {host}"
