"""Cluster metrics for Prometheus. They reset with each crawl, so all are gauges."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from campuscrawl.cluster.status import CrawlStatus, read_status
from campuscrawl.console.context import Context
from campuscrawl.timestamps import parse_timestamp

api = APIRouter(tags=["Cluster"])

_STATES = ("none", "running", "paused", "waiting", "interrupted", "stopped", "finished", "damaged")
_GAUGES = {
    "crawl": ("crawl_number", "The number of the running or last crawl."),
    "seconds": ("crawl_duration_seconds", "How long it has run."),
    "pages": ("pages", "URLs with a response."),
    "queued": ("queued_urls", "Queued URLs."),
    "in_progress": ("leased_urls", "URLs leased by workers."),
    "rate": ("pages_per_second", "The recent rate; after the crawl, its average."),
    "duplicates": ("duplicate_pages", "Duplicate pages."),
    "flagged": ("flagged_pages", "Pages with findings."),
    "unread": ("unread_pages", "Pages that could not be read in full."),
}
_WATCH_GAUGES = {
    "hosts": ("watch_hosts", "Watched hosts."),
    "sources": ("watch_sources", "Pages that are polled for new URLs."),
    "new_pages": ("watch_new_pages", "New pages that are rechecked on a decaying schedule."),
    "findings": ("watch_finding_pages", "Pages that are rechecked for their open findings."),
    "pages": ("watch_pages", "Pages in the sweep."),
    "stalest_seconds": ("watch_stalest_page_seconds", "The age of the least recently fetched page."),
    "detection_seconds": ("watch_detection_seconds", "An upper bound on the median time to detection."),
    "detection_samples": ("watch_detection_samples", "The number of new pages in that median."),
}
_HOST_GAUGES = {
    "pages": ("host_pages", "URLs with a response, by host."),
    "queued": ("host_queued_urls", "Queued URLs, by host."),
    "delay": ("host_delay_seconds", "The present delay, by host."),
    "errors": ("host_errors", "Failed requests, by host."),
}


@api.get("/metrics", name="metrics", response_class=PlainTextResponse)
def get_metrics(console: Context) -> Response:
    """The cluster's metrics, in Prometheus's text format."""
    text = generate_latest(ClusterCollector(read_status(console.project.frontier)))
    return Response(text, media_type="text/plain; version=0.0.4")


@dataclass
class ClusterCollector(Collector):
    """Expose a `CrawlStatus` as gauges."""

    status: CrawlStatus

    def collect(self) -> Iterator[GaugeMetricFamily]:
        status = self.status
        for field, (name, help) in _GAUGES.items():
            yield GaugeMetricFamily(f"campus_{name}", help, status[field])
        for field, (name, help) in _WATCH_GAUGES.items():
            if status["watch"] and status["watch"][field] is not None:
                yield GaugeMetricFamily(f"campus_{name}", help, status["watch"][field])
        yield GaugeMetricFamily("campus_workers", "Live workers.", len(status["workers"]))
        yield GaugeMetricFamily("campus_sites_down", "Sites that are unreachable.", len(status["down"]))
        ended = parse_timestamp(status["ended_at"]) if status["ended_at"] else 0
        yield GaugeMetricFamily("campus_crawl_end_timestamp_seconds", "When it ended, or 0.", ended)
        states = dict.fromkeys(_STATES, 0) | {status["state"]: 1}
        yield _build_labelled_gauge("crawl_state", "1 for the crawl's state.", "state", states)
        yield _build_labelled_gauge("responses", "Responses by HTTP status.", "status", status["statuses"])
        yield _build_labelled_gauge(
            "skipped_urls", "URLs not fetched, by reason.", "reason", status["skipped"]
        )
        workers = {worker["name"]: worker["pages"] for worker in status["workers"]}
        yield _build_labelled_gauge(
            "worker_pages", "URLs with a response, by live worker.", "worker", workers
        )
        for field, (name, help) in _HOST_GAUGES.items():
            yield _build_labelled_gauge(
                name, help, "host", {host["host"]: host[field] for host in status["hosts"]}
            )


def _build_labelled_gauge(name: str, help: str, label: str, values: Mapping[str, float]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"campus_{name}", help, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
