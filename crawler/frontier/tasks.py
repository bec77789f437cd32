"""The kinds of task that the frontier holds, and their stored form."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, Literal, NamedTuple

import orjson

from campuscrawl.frontier.migration import upgrade_payload
from campuscrawl.frontier.protocol import MAINTENANCE_HOST
from campuscrawl.urls import from_href

#: The crawl's statistics of tasks with a `periodic_id`, which are not part of its backlog.
PERIODIC_QUEUED_STAT, PERIODIC_DONE_STAT = "periodic_queued", "periodic_done"


class TrapSuspicion(NamedTuple):
    """Why a URL may lie in a trap: it was found only on pages without new content."""

    #: The number of such pages in a row that led to it.
    hop_count: int
    #: The digest of its referrer's wording.
    shape: str = ""
    #: One URL for each URL template among those pages.
    lineage: Sequence[str] = ()
    #: Whether they continue a series of pages that had content, as deleted articles do.
    is_long_run: bool = False
    is_from_error_page: bool = False
    #: The growth of its list when it was last deferred; -1 after the first deferral, None before it.
    deferred_growth: int | None = None


class Discovery(NamedTuple):
    """How a check by the watch led to a URL."""

    #: The id of the checked page or sitemap, and the timestamp of the last response that lacked the URL.
    source_id: str
    absent_at: str
    #: The number of links from there; 0 for a stored page that the source reports as changed.
    hop_count: int = 0
    #: The counter of consecutive duplicates that the source has offered under this link's text and template.
    duplicate_counter: str = ""


@dataclass(slots=True)
class Task:
    """A unit of work. Every field after `referrer` is stored by name, and only if it is truthy."""

    #: The stored number of the subclass.
    kind: ClassVar[int]

    url: str = ""
    depth: int = 0
    referrer: str = ""

    @property
    def host(self) -> str:
        """The host whose queue holds the task."""
        url = from_href(self.url)
        return url.host if url else MAINTENANCE_HOST

    @property
    def is_suspected_trap(self) -> bool:
        return False

    def encode(self) -> str:
        # Most of the referrer is a prefix of the URL, and is stored as that prefix's length.
        prefix_length = self.referrer.rfind("/") + 1
        while prefix_length and not self.url.startswith(self.referrer[:prefix_length]):
            prefix_length = self.referrer.rfind("/", 0, prefix_length - 1) + 1
        values = [self.kind, self.url, self.depth, prefix_length, self.referrer[prefix_length:]]
        if options := {name: value for name in _OPTION_NAMES[self.kind] if (value := getattr(self, name))}:
            values.append(options)
        return orjson.dumps(values, default=tuple).decode()


@dataclass(slots=True)
class RequestTask(Task):
    """A task that downloads its URL."""

    #: The spider's method that receives the response, unless `request` names another.
    callback_name: ClassVar[str] = ""

    #: The fields in which its Scrapy request differs from a plain GET.
    request: dict[str, Any] | None = None
    #: For a request that stays in one worker: its id there, and the name of that worker.
    local_id: str = ""
    owner: str = ""
    #: Whether the operator named its host, which may then have a local address.
    is_host_named: bool = False
    #: By the name of each retry limit, the attempts that count against it.
    retry_counts: dict[str, int] = field(default_factory=dict)
    cookies: Sequence[Any] = ()
    #: The URL and the referrer, less any value that only the pages on the way to it could recognize.
    masked_urls: Sequence[str] = ()
    #: For a check by the watch: its id in the frontier, which is free again when the check is done.
    periodic_id: str = ""
    #: The earliest time for the request, on the frontier's clock.
    not_before: int = 0
    #: For a retry by the watch: the timestamp of the URL's first failure.
    failed_at: str = ""

    def count_retry(self, name: str, cost: int = 1) -> int:
        """Add `cost` to the attempts under `name`, and return their total."""
        self.retry_counts = {**self.retry_counts, name: self.retry_counts.get(name, 0) + cost}
        return self.retry_counts[name]


@dataclass(slots=True)
class PageTask(RequestTask):
    """A request of any spider. The campus spider also uses the fields below."""

    kind = 0

    #: How it was found, unless by a link or as a seed.
    source: str = ""
    is_attachment: bool = False
    suspicion: TrapSuspicion | None = None
    #: The ids of the URLs that redirected to it, and whether one of them set a cookie.
    redirect_chain: Sequence[str] = ()
    has_new_cookie: bool = False
    #: Whether it was queued under its id without a session id, to stand for the URLs of every session.
    is_sessionless: bool = False
    #: Whether its referrer also links to other values of its possible session id, which is therefore none.
    is_distinct_variant: bool = False
    #: Whether it only adds a session id to the URL that redirected to it.
    is_session_redirect: bool = False
    is_recheck: bool = False
    #: An attachment to recheck next, with this page's cookies.
    attachment_url: str = ""
    discovery: Discovery | None = None

    @property
    def is_suspected_trap(self) -> bool:
        return self.suspicion is not None


@dataclass(slots=True)
class RobotsTask(RequestTask):
    """A request for robots.txt, on behalf of `page_url`."""

    kind = 1

    page_url: str = ""
    task_id: str = ""
    #: When the host began to fail, on the frontier's clock.
    failing_since: int = 0
    #: The host's pages so far.
    page_count: int = 0
    redirect_count: int = 0
    proxy: str = ""
    proxy_authorization: str = ""

    @property
    def is_for_other_host(self) -> bool:
        return Task(self.page_url).host != self.host


@dataclass(slots=True)
class SitemapTask(RequestTask):
    """A request for a sitemap or a sitemap index."""

    kind = 2
    callback_name = "parse_sitemap"

    #: Whether it is the conventional URL, which nothing names.
    is_guessed: bool = False
    index_depth: int = 0
    redirect_count: int = 0


@dataclass(slots=True)
class ComparisonTask(RequestTask):
    """Requests for a stored page as each client profile in turn, to detect cloaking."""

    kind = 3
    callback_name = "parse_comparison"

    profile_index: int = 0
    #: The fields of the first `Detection` that a profile gave.
    detection: Sequence[Any] = ()
    #: Whether a profile was refused, so that the comparison cannot close a finding.
    is_inconclusive: bool = False


@dataclass(slots=True)
class DownloadTask(RequestTask):
    """A request that a component awaits, and that bypasses the scheduler."""

    kind = 4


@dataclass(slots=True)
class RevisitTask(Task):
    """Queues the stored pages of its URL's host. It waits in that host's queue, behind seeds and sitemaps."""

    kind = 5

    #: Whether it queues the attachments that were left for their articles to offer first.
    is_second_pass: bool = False


@dataclass(slots=True)
class MaintenanceTask(Task):
    """Work that one worker does for the cluster. It is leased like a URL, so it survives that worker."""

    kind = 6

    action: Literal["start", "relist", "finish", "alert"] | None = None


@dataclass(slots=True)
class WatchTask(Task):
    """Work that recurs for as long as a watch's crawl lasts. "plan" waits in the queue of its URL's host."""

    kind = 7

    action: Literal["plan", "coordinate", "mail"] | None = None
    #: What the action keeps from one run to the next.
    state: dict[str, Any] = field(default_factory=dict)


_TASK_CLASSES = {
    task_class.kind: task_class
    for task_class in (
        PageTask,
        RobotsTask,
        SitemapTask,
        ComparisonTask,
        DownloadTask,
        RevisitTask,
        MaintenanceTask,
        WatchTask,
    )
}
_OPTION_NAMES = {kind: [each.name for each in fields(cls)[3:]] for kind, cls in _TASK_CLASSES.items()}


def decode_task(payload: str) -> Task:
    values = orjson.loads(payload)
    kind, url, depth, prefix_length, suffix, *rest = (
        upgrade_payload(values) if type(values[0]) is str else values
    )
    options = rest[0] if rest else {}
    if "suspicion" in options:
        options["suspicion"] = TrapSuspicion(*options["suspicion"])
    if "discovery" in options:
        options["discovery"] = Discovery(*options["discovery"])
    return _TASK_CLASSES[kind](url, depth, url[:prefix_length] + suffix, **options)


def get_record_url(record: dict[str, Any]) -> str:
    """Return the unmasked URL of a stored page or skipped URL."""
    return str(record.get("address") or record["url"])


def build_record_task(record: dict[str, Any]) -> PageTask | SitemapTask:
    """Return the task that fetches a stored page or skipped URL again."""
    url, depth, referrer = get_record_url(record), record["depth"] or 0, record["referrer"] or ""
    masked_urls = (record["url"], record["referrer"]) if record.get("address") else ()
    if record.get("sitemap"):
        return SitemapTask(url, depth, referrer, masked_urls=masked_urls)
    source = record["source"] if record.get("source") in ("redirect", "sitemap", "script", "scan") else ""
    is_attachment = record.get("format") not in (None, "", "html") and source != "script"
    return PageTask(url, depth, referrer, masked_urls=masked_urls, source=source, is_attachment=is_attachment)
