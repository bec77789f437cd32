"""Selecting, accepting and reopening findings, for the command line, the API and the console."""

import secrets
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from operator import itemgetter

from campuscrawl.findings.decisions import DecisionSet, is_in_scope
from campuscrawl.findings.filters import FindingFilter, attach_owners
from campuscrawl.findings.grouping import combine_versions, group_incidents, select_incidents
from campuscrawl.findings.history import build_acceptance_event, build_event_write, read_history
from campuscrawl.findings.listing import DEFAULT_FIX_DAYS, FixDays, list_findings
from campuscrawl.findings.record import get_value_hashes
from campuscrawl.lists.owners import OwnerRegistry
from campuscrawl.localization import LocalizedError
from campuscrawl.store.filters import load_time_zone, parse_time_range
from campuscrawl.store.lock import StoreLock
from campuscrawl.store.protocol import Record, StoreBackend, WriteOperation
from campuscrawl.store.records import save_records
from campuscrawl.store.tables import DECISIONS, FINDINGS, META
from campuscrawl.timestamps import format_timestamp
from campuscrawl.urls.normalize import compute_digest

#: The id of the META record in which each host has a token that changes with every decision on it.
HOST_TOKENS_ID = "triage"


class UnknownFindingError(LocalizedError):
    """An id names neither a finding nor an incident."""


class StaleSelectionError(LocalizedError):
    """The selected findings have changed since the caller read them."""


@dataclass(frozen=True)
class Selection:
    """The findings that an action applies to: those that `ids` name and that match `filters`."""

    #: Ids of findings or incidents. None selects every finding that matches `filters`.
    ids: Sequence[str] | None
    filters: FindingFilter = field(default_factory=FindingFilter)
    #: Whether a finding's id also selects the other findings of its incident that have the same owner.
    whole_incidents: bool = False
    #: The versions that the caller read, of the selected findings or incidents. None skips the check.
    versions: Sequence[str] | None = None


class FindingTriage:
    """Reads and decides on the findings in `store`. A rejected action changes nothing."""

    def __init__(
        self, store: StoreBackend, owners: OwnerRegistry, fix_days: FixDays = DEFAULT_FIX_DAYS
    ) -> None:
        self._store, self._owners, self._fix_days = store, owners, fix_days

    def load_findings(self, hosts: Collection[str] | None = None) -> list[Record]:
        """Return the findings of `hosts`, or of every host, each with its owner."""
        findings = list_findings(self._store, host=hosts and list(hosts), fix_days=self._fix_days)
        return list(attach_owners(findings, self._owners))

    def resolve_selection(self, selection: Selection, *, spans_owners: bool = False) -> list[Record]:
        """Return the findings of `selection`, worst first. Raise `StaleSelectionError` if they changed.

        An incident's id is rejected if it selects findings of several owners, unless `spans_owners` is true.
        """
        ids = dict.fromkeys(id.strip().lower() for id in selection.ids or ())
        if selection.ids is not None and not ids:
            raise LocalizedError("empty_selection")
        stored = self._store.get(FINDINGS, [id for id in ids if id.isalnum() and len(id) < 100], ["host"])
        hosts = {finding["host"] for finding in stored.values()} if len(stored) == len(ids) else None
        incidents = group_incidents(self.load_findings(hosts))
        if unknown_ids := ids.keys() - stored.keys() - {incident.lead["incident"] for incident in incidents}:
            raise UnknownFindingError("no_finding", id=min(unknown_ids)[:40])
        findings, owner_counts = [], defaultdict[str, int](int)
        for incident in select_incidents(incidents, selection.filters, self._owners):
            named = [finding for finding in incident.findings if finding["id"] in ids]
            is_named = (incident_id := incident.lead["incident"]) in ids
            owner_counts[incident_id] += is_named
            if owner_counts[incident_id] > 1 and not spans_owners:
                raise LocalizedError("several_owners", id=incident_id)
            is_whole = selection.ids is None or is_named or (named and selection.whole_incidents)
            findings += incident.findings if is_whole else named
        version = combine_versions(finding["version"] for finding in findings)
        if selection.versions is not None and version != combine_versions(selection.versions):
            raise StaleSelectionError("stale_selection")
        return findings

    def accept_findings(
        self,
        selection: Selection,
        actor: str,
        reason: str = "",
        until: str | None = None,
        *,
        site_wide: bool = False,
        replaces: bool = True,
    ) -> list[Record]:
        """Accept the current values of the selected open findings, and return the changed findings.

        `site_wide` extends this to the owner's pages on the host that have just those values, now or later.
        An accepted finding that is named by its id gets the new `reason` and `until`, if `replaces` is true.
        """
        with StoreLock(self._store, "deciding"):
            selected, named_ids = self.resolve_selection(selection), _get_named_ids(selection)
            for finding in (finding for finding in selected if finding["id"] in named_ids):
                if finding["closed_at"]:
                    raise LocalizedError("not_open", id=finding["id"], state=finding["state"])
                if finding["state"] == "accepted" and not replaces:
                    raise StaleSelectionError("stale_selection")
            findings = {f["id"]: f for f in selected if f["state"] == "open" or f["id"] in named_ids}
            if not findings:
                raise LocalizedError("nothing_open")
            acceptance = {"reason": reason.strip(), "accepted_at": format_timestamp(), "actor": actor}
            acceptance |= {"until": until} if until else {}
            writes = self._extend_site_wide(findings, acceptance) if site_wide else []
            writes += self._log_earlier_acceptances(list(findings.values()))
            for id, stored in self._store.get(FINDINGS, list(findings), ["views", "news_at"]).items():
                finding = findings[id]
                if stored["news_at"] > finding["news_at"]:
                    raise StaleSelectionError("stale_selection")
                decision = {"id": id, **acceptance, "values": sorted(get_value_hashes(stored))}
                event = build_acceptance_event(acceptance, finding) | {"was_open": finding["state"] == "open"}
                writes += [WriteOperation("put", DECISIONS, decision), build_event_write(id, event)]
            return self._commit_decisions(findings, writes)

    def reopen_findings(self, selection: Selection, actor: str, reason: str = "") -> list[Record]:
        """Revoke the acceptances of the selected findings, and return the changed findings."""
        with StoreLock(self._store, "deciding"):
            selected, named_ids = self.resolve_selection(selection), _get_named_ids(selection)
            decisions, findings = DecisionSet(self._store, selected), {}
            site_acceptances: dict[str, Record] = {}
            for finding in selected:
                acceptances, is_named = decisions.list_acceptances(finding), finding["id"] in named_ids
                if is_named and not acceptances:
                    raise LocalizedError("not_accepted", id=finding["id"])
                if is_named or finding["state"] == "accepted":
                    findings[finding["id"]] = finding
                    site_acceptances |= {a["id"]: a for a in acceptances if a["id"] != finding["id"]}
            if not findings:
                raise LocalizedError("nothing_accepted")
            writes = []
            for id in site_acceptances:
                scoped_ids = decisions.records[id].get("scoped_ids", [])
                writes.append(WriteOperation("put", DECISIONS, {"id": id, "scoped_ids": scoped_ids}))
            for other in self._load_group_members(findings) if site_acceptances else ():
                if any(
                    a["id"].startswith(other["group"]) and a["accepted_at"] == other["accepted_at"]
                    for a in site_acceptances.values()
                    if is_in_scope(a, other)
                ):
                    findings[other["id"]] = other
            writes += self._log_earlier_acceptances(list(findings.values()))
            event = {
                "time": format_timestamp(),
                "event": "reopened",
                "actor": actor,
                "reason": reason.strip(),
            }
            for id in findings:
                decision = {"id": id, "reopened_at": event["time"]}
                writes += [WriteOperation("put", DECISIONS, decision), build_event_write(id, event)]
            return self._commit_decisions(findings, writes)

    def read_history(self, id: str) -> list[Record]:
        """Return the events of the finding or incident `id`, oldest first, each with its `finding`."""
        findings = self.resolve_selection(Selection([id]), spans_owners=True)
        events = (
            event | {"finding": each["id"]} for each in findings for event in read_history(self._store, each)
        )
        return sorted(events, key=itemgetter("time"))

    def publish_changes(self, hosts: Collection[str]) -> None:
        """Make every console reload the findings of `hosts`."""
        # The prefix keeps a host's name apart from the record's own fields.
        tokens = {"id": HOST_TOKENS_ID, **{f"@{host}": secrets.token_hex(4) for host in hosts}}
        save_records(
            self._store, [WriteOperation("create", META, tokens), WriteOperation("patch", META, tokens)]
        )

    def read_host_tokens(self) -> dict[str, str]:
        tokens = self._store.get(META, [HOST_TOKENS_ID]).get(HOST_TOKENS_ID, {})
        return {name[1:]: token for name, token in tokens.items() if name.startswith("@")}

    def _commit_decisions(self, findings: dict[str, Record], writes: list[WriteOperation]) -> list[Record]:
        save_records(self._store, writes)
        self.publish_changes(hosts := {finding["host"] for finding in findings.values()})
        updated = {finding["id"]: finding for finding in self.load_findings(hosts)}
        return [updated[id] for id in findings if id in updated]

    def _extend_site_wide(self, findings: dict[str, Record], acceptance: Record) -> list[WriteOperation]:
        """Return the writes of a site-wide `acceptance`, and add the open findings covered to `findings`."""
        scopes = {
            (finding["group"], finding["owner"], finding["email"]): finding for finding in findings.values()
        }
        groups, writes = DecisionSet(self._store, list(scopes.values())).records, []
        for (group, *owner), finding in scopes.items():
            id, sites = f"{group} {compute_digest(str(owner))}", self._build_scope(finding)
            record = groups.setdefault(group, {"id": group})
            record["scoped_ids"] = sorted({*record.get("scoped_ids", ()), id})
            writes.append(WriteOperation("put", DECISIONS, {"id": id, **acceptance, "sites": sites}))
            writes.append(WriteOperation("put", DECISIONS, record))
        for other in self._load_group_members(findings):
            if other["state"] == "open" and (other["group"], other["owner"], other["email"]) in scopes:
                findings[other["id"]] = other
        return writes

    def _build_scope(self, finding: Record) -> list[tuple[str, bool]]:
        """Return the sites that divide the host of `finding`, each with whether it has the same owner."""
        owner = finding["owner"], finding["email"]
        origin = "/".join(finding["url"].split("/")[:3])
        default_row = self._owners.find_owner(f"{origin}/")
        sites = {"*": (default_row[1:] if default_row else ("", "")) == owner}
        for row in self._owners.rows:
            url = row.site if "://" in row.site else f"http://{row.site}"
            if finding["host"] in url.lower() and (merged_row := self._owners.find_owner(url.rstrip("*"))):
                sites[merged_row.site] = merged_row[1:] == owner
        sites[finding["site"] or "*"] = True
        return [] if all(sites.values()) else list(sites.items())

    def _load_group_members(self, findings: dict[str, Record]) -> list[Record]:
        groups = {finding["group"] for finding in findings.values()}
        hosts = {finding["host"] for finding in findings.values()}
        return [finding for finding in self.load_findings(hosts) if finding["group"] in groups]

    def _log_earlier_acceptances(self, findings: list[Record]) -> Iterator[WriteOperation]:
        """Yield the events of acceptances that may have none: an older version's, or a site-wide one's."""
        decisions = DecisionSet(self._store, findings)
        for finding in findings:
            for acceptance in decisions.list_acceptances(finding):
                yield build_event_write(finding["id"], build_acceptance_event(acceptance, finding))


def parse_expiry(text: str, zone: str) -> str | None:
    """Return the timestamp of `text`: a time in ISO 8601, or the end of a date, in the time zone `zone`."""
    if not (text := text.strip()):
        return None
    time_zone = load_time_zone(zone)
    try:
        moment = datetime.fromisoformat(text)
        if len(text) <= len("YYYY-MM-DD"):
            until = str(parse_time_range(None, moment.date().isoformat(), zone).stop)
        else:
            until = format_timestamp(moment.replace(tzinfo=moment.tzinfo or time_zone).timestamp())
    except (ValueError, OverflowError):
        raise LocalizedError("invalid_until", value=text[:40]) from None
    if until <= format_timestamp():
        raise LocalizedError("past_until", value=text)
    return until


def _get_named_ids(selection: Selection) -> set[str]:
    """Return the ids that `selection` names one by one. An action must apply to each, or it fails."""
    return set() if selection.whole_incidents else {id.strip().lower() for id in selection.ids or ()}
