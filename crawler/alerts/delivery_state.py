"""The delivered and pending topics of each recipient."""

import re
import secrets
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import islice

from campuscrawl.alerts.channel import ContentRejectionError, PermanentRejectionError
from campuscrawl.alerts.digest import OwnerDigest
from campuscrawl.alerts.topics import DigestItem, iter_closed_items, iter_open_items, iter_overdue_items
from campuscrawl.config import Config
from campuscrawl.findings.grouping import Incident, OwnerReport, sort_incidents
from campuscrawl.findings.history import (
    build_event_write,
    build_notification_event,
    iter_unlogged_notifications,
)
from campuscrawl.findings.localization import MessageCatalog
from campuscrawl.sensitive.results import TAMPERING_KINDS
from campuscrawl.store.protocol import Record, WriteOperation
from campuscrawl.timestamps import format_timestamp
from campuscrawl.urls.normalize import compute_digest

#: The limit on incidents, and on unread files. It keeps a message under the common server limit of 10 MB.
MAX_DIGEST_ITEMS = 5000

#: Permanent rejections after which a digest is suspended.
MAX_REJECTIONS = 3

#: Between urgent digests, further pages with known tampering wait this long. A template has thousands.
SPREAD_INTERVAL_SECONDS = 3600

_SECONDS_PER_DAY = 86_400
_COVERAGE_PREFIX = "coverage "
_EVENT_NAMES = {"findings": "notified", "overdue": "escalated", "closed": "fix_notified"}


@dataclass
class PendingDigest:
    """A digest whose delivery is unconfirmed."""

    message_id: str
    topics: list[str]
    #: The number of permanent rejections, and the time, reply and kind of the last one.
    rejection_count: int = 0
    rejected_at: float = 0
    rejection: str = ""
    is_content_rejected: bool = False

    def record_rejection(self, error: PermanentRejectionError) -> None:
        self.rejection_count += 1
        self.rejected_at, self.rejection = time.time(), str(error)
        self.is_content_rejected = isinstance(error, ContentRejectionError)

    def is_suspended(self, remind_days: float) -> bool:
        """Return whether sending is suspended. One retry is allowed every `remind_days` days."""
        is_reminder_due = 0 < remind_days * _SECONDS_PER_DAY < time.time() - self.rejected_at
        return self.rejection_count >= MAX_REJECTIONS and not is_reminder_due

    def split_topics(self) -> list["PendingDigest"]:
        """Return two half digests, whose Message-IDs depend only on `message_id` and their topics."""
        middle, domain = len(self.topics) // 2, self.message_id.partition("@")[2]
        halves = [self.topics[:middle], self.topics[middle:]] if middle else []
        return [
            PendingDigest(f"<{compute_digest(f'{self.message_id} {half}')}@{domain}", half) for half in halves
        ]


@dataclass
class DeliveryState:
    """The state of one recipient on one channel.

    It is saved in one write, so a crash cannot leave it partly updated.
    """

    channel: str
    addresses: tuple[str, ...]
    owner_reports: list[OwnerReport] = field(default_factory=list)
    #: Each host's coverage, if the recipient is the operator and it is known.
    coverage: list[Record] | None = None
    #: Every owner's incidents, if the recipient is the operator, who is told of the overdue ones.
    supervised_incidents: list[Incident] = field(default_factory=list)
    #: Whether a closed finding is reported while its incident is still open.
    reports_partial_fixes: bool = False
    #: The ids of the findings that the recipient was told of, until it is told that they are fixed.
    announced_ids: set[str] = field(default_factory=set)
    #: For each topic, when it was last delivered.
    delivered: dict[str, float] = field(default_factory=dict)
    #: Oldest first. No topic is in two of them.
    pending: list[PendingDigest] = field(default_factory=list)
    #: The history events that have yet to be saved.
    event_writes: list[WriteOperation] = field(default_factory=list)

    @property
    def recipient(self) -> str:
        return ", ".join(self.addresses)

    @property
    def id(self) -> str:
        return compute_digest(f"{self.channel} {self.recipient}")

    def restore_record(self, record: Record) -> None:
        """Load `record`, and drop closed topics so that they are reported again if they recur."""
        findings = {finding["id"]: finding for each in self._incidents for finding in each.findings}
        self.announced_ids = findings.keys() & record.get("announced", ())
        for finding, event in iter_unlogged_notifications(record, findings.values()):
            self.announced_ids.add(finding["id"])
            self.event_writes.append(build_event_write(finding["id"], event))
        current = {topic for item in self._items for topic in item.topics}
        current.update(topic for topic, _ in self._iter_unread_files())
        # The last delivered coverage is kept, since the next one is compared with it.
        self.delivered = {
            topic: when
            for topic, when in record["told"]
            if topic in current or topic.startswith(_COVERAGE_PREFIX)
        }
        current.update(self._list_coverage_topics())
        self.pending = read_pending(record)
        self._filter_topics(current.__contains__)

    def to_record(self) -> Record:
        return {
            "id": self.id,
            "state": "pending" if self.pending else "delivered",
            "channel": self.channel,
            "recipient": self.recipient,
            "told": [[topic, when] for topic, when in self.delivered.items()],
            "announced": sorted(self.announced_ids),
            "pending": [asdict(pending) for pending in self.pending],
        }

    def iter_pending(
        self, config: Config, *, urgent_only: bool, start_time: float
    ) -> Iterator[PendingDigest]:
        """Yield each pending digest once, then new ones until every due topic has been in one."""
        yield from list(self.pending)
        while topics := self._select_due_topics(config, urgent_only=urgent_only, start_time=start_time):
            self.pending.append(PendingDigest(_generate_message_id(config["MAIL_FROM"]), topics))
            yield self.pending[-1]

    def _select_due_topics(self, config: Config, *, urgent_only: bool, start_time: float) -> list[str]:
        days = 0 if urgent_only else config["CAMPUS_REMIND_DAYS"]
        pending_topics = {topic for pending in self.pending for topic in pending.topics}

        def is_due(topic: str) -> bool:
            if topic in pending_topics:
                return False
            return topic not in self.delivered or (
                days > 0 and self.delivered[topic] < start_time - days * _SECONDS_PER_DAY
            )

        def is_item_due(item: DigestItem) -> bool:
            if urgent_only and item.incident.lead["severity"] != "high":
                return False
            if item.section == "closed":
                return any(t not in pending_topics and t not in self.delivered for t in item.topics)
            return any(map(is_due, item.topics)) and not (
                urgent_only and self._is_spreading(item, start_time)
            )

        items = list(islice(filter(is_item_due, self._items), MAX_DIGEST_ITEMS))
        # An incident is listed whole, so all its URLs get their next reminder together.
        findings = [
            topic
            for item in items
            for topic in item.topics
            if topic not in pending_topics and not (item.section == "closed" and topic in self.delivered)
        ]
        unread = [topic for topic, _ in self._iter_unread_files() if is_due(topic)]
        coverage = [t for t in self._list_coverage_topics() if t not in pending_topics]
        # A file that stays unread joins reminders, but is never the only cause of one.
        has_open_items = any(item.section == "findings" for item in items)
        if has_open_items or (not urgent_only and any(topic not in self.delivered for topic in unread)):
            return [*findings, *unread[:MAX_DIGEST_ITEMS], *coverage]
        return [*findings, *coverage]

    def _is_spreading(self, item: DigestItem, now: float) -> bool:
        """Return whether `item` is tampering that was delivered recently, and has only gained pages since."""
        recent_groups = {
            finding["group"]
            for topic, findings in item.topics.items()
            if self.delivered.get(topic, 0) > now - SPREAD_INTERVAL_SECONDS
            for finding in findings
        }
        groups = {finding["group"] for findings in item.topics.values() for finding in findings}
        return item.incident.lead["kind"] in TAMPERING_KINDS and groups <= recent_groups

    def _list_coverage_topics(self) -> list[str]:
        """Return a topic if the hosts or reasons of the gaps differ from the last delivered. Counts may."""
        if self.coverage is None:
            return []
        gaps = sorted(f"{row['host']} {gap['reason']}" for row in self.coverage for gap in row["reasons"])
        topic = _COVERAGE_PREFIX + compute_digest(" ".join(gaps))
        previous_topics = [each for each in self.delivered if each.startswith(_COVERAGE_PREFIX)]
        return [topic] if (gaps or previous_topics) and topic not in previous_topics else []

    def build_digest(self, pending: PendingDigest, catalog: MessageCatalog) -> OwnerDigest:
        """Build the digest for `pending`. A retry may list fewer topics than before, but never more."""
        topics = set(pending.topics)
        items = [item for item in self._items if not topics.isdisjoint(item.topics)]
        listed_incidents = {item.incident for item in items if item.section == "findings"}
        lines = [self._build_line(item, topics) for item in items if item.section == "findings"]
        overdue = [
            self._build_line(item, topics)
            for item in items
            if item.section == "overdue" and item.incident not in listed_incidents
        ]
        closed = [Incident(item.select_findings(topics)) for item in items if item.section == "closed"]
        owner_names = [
            owner_report.owner
            for owner_report in self.owner_reports
            if owner_report.email and owner_report.owner
        ]
        unread = [file for topic, file in self._iter_unread_files() if topic in topics]
        return OwnerDigest(
            message_id=pending.message_id,
            owner=", ".join(dict.fromkeys(owner_names)),
            addresses=self.addresses,
            as_fallback=any(not record["email"] for record in (*lines, *unread)),
            findings=lines,
            overdue=overdue,
            closed=closed,
            unread=unread,
            unread_before=sum(
                topic in self.delivered and topic not in topics for topic, _ in self._iter_unread_files()
            ),
            catalog=catalog,
            coverage=self.coverage if any(t.startswith(_COVERAGE_PREFIX) for t in topics) else None,
        )

    def mark_delivered(self, delivered: PendingDigest) -> None:
        now = time.time()
        delivery_times = dict.fromkeys(delivered.topics, now)
        for item in self._items:
            for topic in item.topics.keys() & delivery_times.keys():
                for finding in item.topics[topic]:
                    self._record_delivery(item, finding, now, is_repeat=topic in self.delivered)
        if any(topic.startswith(_COVERAGE_PREFIX) for topic in delivery_times):
            self.delivered = {
                t: when for t, when in self.delivered.items() if not t.startswith(_COVERAGE_PREFIX)
            }
        self.delivered.update(delivery_times)
        self._filter_topics(lambda topic: topic not in delivery_times)
        # The sender and the recipient are accepted now, so their earlier rejections no longer apply.
        for pending in self.pending:
            if not pending.is_content_rejected:
                pending.rejection_count = 0

    def _record_delivery(self, item: DigestItem, finding: Record, now: float, *, is_repeat: bool) -> None:
        if item.section == "findings":
            self.announced_ids.add(finding["id"])
        elif finding["state"] == "fixed":
            self.announced_ids.discard(finding["id"])
        name = "reminded" if is_repeat else _EVENT_NAMES[item.section]
        event = build_notification_event(name, self.channel, self.recipient, now)
        # Only the latest reminder is kept, so that a history does not grow while nothing changes.
        self.event_writes.append(build_event_write(finding["id"], event, self.id if is_repeat else ""))

    def _build_line(self, item: DigestItem, topics: set[str]) -> Record:
        """Return the line of `item` with only the open URLs in `topics`, so bisection can isolate one."""
        other_findings = [finding for finding in item.incident.findings if finding["state"] != "open"]
        is_reminder = all(topic in self.delivered for topic in topics.intersection(item.topics))
        return Incident(item.select_findings(topics) + other_findings).to_line() | {"reminder": is_reminder}

    def _filter_topics(self, predicate: Callable[[str], bool]) -> None:
        for pending in self.pending:
            pending.topics = list(filter(predicate, pending.topics))
        self.pending = [pending for pending in self.pending if pending.topics]

    @cached_property
    def _incidents(self) -> list[Incident]:
        return sort_incidents(incident for report in self.owner_reports for incident in report.incidents)

    @cached_property
    def _items(self) -> list[DigestItem]:
        """Most urgent first. It reads `announced_ids`, so `restore_record` must precede its first use."""
        return [
            *iter_open_items(self._incidents),
            *iter_overdue_items(self.supervised_incidents, format_timestamp()),
            *iter_closed_items(
                self._incidents, self.announced_ids, includes_partial=self.reports_partial_fixes
            ),
        ]

    def _iter_unread_files(self) -> Iterator[tuple[str, Record]]:
        for owner_report in self.owner_reports:
            for file in owner_report.unread:
                yield f"{file['id']} unread", file


def read_pending(record: Record) -> list[PendingDigest]:
    # Format version 1 stored one pending digest or null, in place of a list.
    stored = [record["pending"]] if isinstance(record["pending"], dict) else record["pending"] or []
    return [PendingDigest(**fields) for fields in stored]


def _generate_message_id(sender: str) -> str:
    domain = re.search(r"@([A-Za-z0-9.-]+)", sender)
    return f"<{secrets.token_hex(12)}@{domain[1] if domain else 'localhost'}>"
