"""Dispatch of due digests to their recipients."""

import contextlib
import time
from collections.abc import Iterator
from typing import Literal, NamedTuple

from campuscrawl.alerts.channel import (
    ChannelUnavailableError,
    ContentRejectionError,
    DeliveryChannel,
    DeliveryError,
    PermanentRejectionError,
)
from campuscrawl.alerts.chat import ChatChannel
from campuscrawl.alerts.delivery_state import DeliveryState, PendingDigest, read_pending
from campuscrawl.alerts.idle import compute_fingerprint, is_idle, mark_idle
from campuscrawl.alerts.smtp import SmtpChannel
from campuscrawl.alerts.webhook import WebhookChannel
from campuscrawl.config import Config
from campuscrawl.errors import CampusError
from campuscrawl.findings.filters import attach_owners
from campuscrawl.findings.grouping import Incident, OwnerReport, group_by_owner, group_incidents
from campuscrawl.findings.localization import MessageCatalog
from campuscrawl.findings.triage import FindingTriage
from campuscrawl.findings.unread import list_unread
from campuscrawl.lists.owners import OwnerRegistry, parse_addresses
from campuscrawl.store.filters import load_time_zone
from campuscrawl.store.lock import StoreLock
from campuscrawl.store.protocol import Record, StoreBackend, WriteOperation
from campuscrawl.store.records import save_records
from campuscrawl.store.tables import MESSAGES
from campuscrawl.timestamps import format_timestamp

#: Messages that one call may send to isolate the rejected content of one digest.
MAX_SPLIT_ATTEMPTS = 16

_NO_ADDRESS = "sites.csv gives these sites no address, and CAMPUS_FALLBACK_EMAIL is not set"


#: `pending` is a dry run's; `unaddressed` has no recipient; `suspended` was rejected and is not retried.
DeliveryStatus = Literal["sent", "failed", "pending", "unaddressed", "suspended"]


class DeliveryResult(NamedTuple):
    """The outcome of one digest on one channel."""

    state: DeliveryStatus
    channel: str
    recipient: str
    message_id: str
    subject: str
    findings: int
    unread: int
    text: str
    error: str = ""
    overdue: int = 0
    closed: int = 0


def notify_owners(
    store: StoreBackend,
    config: Config,
    owners: OwnerRegistry,
    *,
    coverage: list[Record] | None = None,
    urgent_only: bool = False,
    dry_run: bool = False,
    retry_suspended: bool = False,
) -> list[DeliveryResult]:
    """Send the due digests while holding the sending lock. A failed digest is kept for the next call.

    The operator's mail includes `coverage` if its gaps have changed, and the overdue incidents.
    A suspended digest is only reported, unless `retry_suspended` is true.
    """
    channels: list[DeliveryChannel] = []
    if config["CAMPUS_WEBHOOK_URL"]:
        channels.append(WebhookChannel(config))
    urls = [str(url).strip() for url in config["CAMPUS_NOTIFY_URLS"]]
    channels += [ChatChannel(url, urls.index(url)) for url in dict.fromkeys(urls)]
    if config["MAIL_HOST"] or (dry_run and not channels):
        channels.insert(0, SmtpChannel(config))
    if not channels:
        raise CampusError(
            "No delivery channel is configured: set MAIL_HOST, CAMPUS_WEBHOOK_URL or CAMPUS_NOTIFY_URLS."
        )
    fallback = _get_fallback_addresses(config)
    triage, start = FindingTriage(store, owners, config["CAMPUS_FIX_DAYS"]), format_timestamp()
    inputs = owners.rows, config.explicit_values, coverage, urgent_only, dry_run, list(list_unread(store))
    if is_idle(store, fingerprint := compute_fingerprint(store, triage, *inputs)):
        return []
    with contextlib.nullcontext() if dry_run else StoreLock(store, "sending") as lock:
        incidents = group_incidents(findings := triage.load_findings())
        owner_reports = group_by_owner(incidents, attach_owners(list_unread(store), owners))
        owner_reports.sort(key=lambda report: (not report.email, report.owner))
        deliveries = [
            delivery
            for channel in channels
            for delivery in _ChannelDispatcher(
                store, config, channel, lock, retry_suspended
            ).dispatch_digests(owner_reports, _OperatorContent(fallback, coverage, incidents), urgent_only)
        ]
    if not deliveries:
        mark_idle(store, fingerprint, findings, config["CAMPUS_REMIND_DAYS"], start)
    return deliveries


class _OperatorContent(NamedTuple):
    """The fallback addresses, and what is mailed only to them."""

    addresses: list[str]
    coverage: list[Record] | None
    incidents: list[Incident]


class _ChannelDispatcher:
    """One pass over the recipients of one channel. Without a lock, it sends and writes nothing."""

    def __init__(
        self,
        store: StoreBackend,
        config: Config,
        channel: DeliveryChannel,
        lock: StoreLock | None,
        retry_suspended: bool,
    ) -> None:
        self._store, self._config, self._channel, self._lock = store, config, channel, lock
        self._retry_suspended = retry_suspended
        self._catalog = MessageCatalog(config["CAMPUS_LANGUAGE"], load_time_zone(config["CAMPUS_TIME_ZONE"]))
        self._outage: ChannelUnavailableError | None = None

    def dispatch_digests(
        self, owner_reports: list[OwnerReport], operator: _OperatorContent, urgent_only: bool
    ) -> Iterator[DeliveryResult]:
        start_time = time.time()
        for delivery_state, stored in self._iter_delivery_states(owner_reports, operator):
            if stored:
                delivery_state.restore_record(stored)
                if delivery_state.to_record() != stored:
                    self._save_state(delivery_state)
            for pending in delivery_state.iter_pending(
                self._config, urgent_only=urgent_only, start_time=start_time
            ):
                yield from self._deliver_pending(delivery_state, pending)
                # Later topics stay due, so an outage of any length ends in two digests.
                if self._outage:
                    break

    def _iter_delivery_states(
        self, owner_reports: list[OwnerReport], operator: _OperatorContent
    ) -> Iterator[tuple[DeliveryState, Record | None]]:
        name = self._channel.name
        delivery_states: dict[tuple[str, ...], DeliveryState] = {}
        for owner_report in owner_reports:
            addresses = tuple(parse_addresses(owner_report.email) or operator.addresses)
            # Each address gets its own email, so that one rejection does not affect the others.
            for key in (
                [(each,) for each in addresses] if name == SmtpChannel.name and addresses else [addresses]
            ):
                state = DeliveryState(name, key, reports_partial_fixes=name == WebhookChannel.name)
                delivery_states.setdefault(key, state).owner_reports.append(owner_report)
        for address in operator.addresses if name == SmtpChannel.name else ():
            state = delivery_states.setdefault((address,), DeliveryState(name, (address,)))
            state.coverage, state.supervised_incidents = operator.coverage, operator.incidents
        stored = {
            record["id"]: record for record in self._store.scan_records(MESSAGES) if record["channel"] == name
        }
        for delivery_state in delivery_states.values():
            yield delivery_state, stored.pop(delivery_state.id, None)
        if stored and self._lock:
            save_records(self._store, [WriteOperation("delete", MESSAGES, {"id": id}) for id in stored])

    def _deliver_pending(
        self, delivery_state: DeliveryState, pending: PendingDigest
    ) -> Iterator[DeliveryResult]:
        if delivery_state.channel == SmtpChannel.name and not delivery_state.addresses:
            yield self._describe_delivery(delivery_state, pending, "unaddressed", _NO_ADDRESS)
        elif pending.is_suspended(self._config["CAMPUS_REMIND_DAYS"]) and not self._retry_suspended:
            yield self._describe_delivery(delivery_state, pending, "suspended", _describe_suspension(pending))
        elif not self._lock:
            yield self._describe_delivery(delivery_state, pending, "pending")
        else:
            self._save_state(delivery_state)
            try:
                yield self._send_digest(delivery_state, pending)
            except DeliveryError as error:
                if isinstance(error, ContentRejectionError):
                    yield from self._send_accepted_parts(delivery_state, pending)
                if isinstance(error, PermanentRejectionError):
                    pending.record_rejection(error)
                    self._save_state(delivery_state)
                if pending.topics:
                    yield self._describe_delivery(delivery_state, pending, "failed", str(error))

    def _send_accepted_parts(
        self, delivery_state: DeliveryState, rejected: PendingDigest
    ) -> Iterator[DeliveryResult]:
        """Bisect `rejected`, most urgent half first, so that one filtered finding does not block the rest."""
        parts = rejected.split_topics()
        for _ in range(MAX_SPLIT_ATTEMPTS):
            if not parts:
                return
            part = parts.pop(0)
            try:
                yield self._send_digest(delivery_state, part)
            except ContentRejectionError:
                parts[:0] = part.split_topics()
            except DeliveryError:
                return

    def _send_digest(self, delivery_state: DeliveryState, pending: PendingDigest) -> DeliveryResult:
        """Send `pending` and record its delivery, or raise `DeliveryError`."""
        assert self._lock
        self._lock.assert_held()
        if self._outage:
            raise self._outage
        try:
            self._channel.send_digest(delivery_state.build_digest(pending, self._catalog))
        except ChannelUnavailableError as error:
            self._outage = error
            raise
        delivery = self._describe_delivery(delivery_state, pending, "sent")
        delivery_state.mark_delivered(pending)
        self._save_state(delivery_state)
        return delivery

    def _describe_delivery(
        self, delivery_state: DeliveryState, pending: PendingDigest, state: DeliveryStatus, error: str = ""
    ) -> DeliveryResult:
        digest = delivery_state.build_digest(pending, self._catalog)
        return DeliveryResult(
            state, delivery_state.channel, delivery_state.recipient, digest.message_id, digest.subject,
            len(digest.findings), len(digest.unread), digest.text, error, len(digest.overdue),
            len(digest.closed),
        )  # fmt: skip

    def _save_state(self, delivery_state: DeliveryState) -> None:
        if self._lock:
            self._lock.assert_held()
            write = WriteOperation("put", MESSAGES, delivery_state.to_record())
            save_records(self._store, [write, *delivery_state.event_writes])
            delivery_state.event_writes.clear()


def describe_rejections(store: StoreBackend) -> list[str]:
    """Return a sentence for each stored digest whose last attempt was permanently rejected."""
    return [
        f"A digest for {record['recipient']} is undelivered: {pending.rejection}."
        for record in store.scan_records(MESSAGES, {"state": "pending"})
        for pending in read_pending(record)
        if pending.rejection
    ]


def _describe_suspension(pending: PendingDigest) -> str:
    return (
        f"suspended after {pending.rejection_count} rejections ({pending.rejection}); "
        "`campus notify --retry` sends it again"
    )


def _get_fallback_addresses(config: Config) -> list[str]:
    try:
        return parse_addresses(config["CAMPUS_FALLBACK_EMAIL"] or config["CAMPUS_CONTACT"])
    except ValueError as error:
        if config["CAMPUS_FALLBACK_EMAIL"]:
            raise CampusError(f"CAMPUS_FALLBACK_EMAIL is invalid: {error}.") from None
        return []  # The contact may be a URL.
