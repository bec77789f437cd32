"""The stored decisions of operators, and which of them apply to a finding.

The DECISIONS table has three types of record:
- under a finding's id, its acceptance, or `reopened_at` if that was revoked;
- under a `group` and an owner's digest, a site-wide acceptance, limited to that owner's `sites`;
- under a `group`, the ids of those as `scoped_ids`. An older version stored the acceptance itself here.
"""

from collections.abc import Sequence
from functools import lru_cache
from operator import itemgetter

from campuscrawl.findings.record import get_value_hashes
from campuscrawl.lists.owners import OwnerRegistry, SiteOwner
from campuscrawl.store.protocol import Record, StoreBackend
from campuscrawl.store.tables import DECISIONS


class DecisionSet:
    """The decisions that concern the stored `findings`."""

    def __init__(self, store: StoreBackend, findings: Sequence[Record]) -> None:
        ids = {finding[name] for finding in findings for name in ("id", "group")}
        self.records = store.get(DECISIONS, list(ids))
        if scoped_ids := [id for record in self.records.values() for id in record.get("scoped_ids", ())]:
            self.records |= store.get(DECISIONS, scoped_ids)

    def list_acceptances(self, finding: Record) -> list[Record]:
        """Return the acceptances that were made for `finding`, in force or not, oldest first."""
        if not (group := self.records.get(finding["group"], {})) and finding["id"] not in self.records:
            return []
        ids = [finding["id"], finding["group"], *group.get("scoped_ids", ())]
        decisions = (self.records.get(id, {}) for id in ids)
        acceptances = (each for each in decisions if "accepted_at" in each and is_in_scope(each, finding))
        return sorted(acceptances, key=itemgetter("accepted_at"))

    def get_reopened_at(self, finding: Record) -> str:
        return str(self.records.get(finding["id"], {}).get("reopened_at", ""))


def is_expired(acceptance: Record, now: str) -> bool:
    return bool(acceptance.get("until") and acceptance["until"] <= now)


def covers_values(acceptance: Record, finding: Record) -> bool:
    """Return whether the stored `finding` has only accepted values. A group's values never change."""
    return acceptance["id"] != finding["id"] or get_value_hashes(finding).issubset(acceptance["values"])


def is_in_scope(acceptance: Record, finding: Record) -> bool:
    """Return whether the URL of `finding` belonged to the owner for whom `acceptance` was made."""
    if not (sites := acceptance.get("sites")):
        return True
    row = _build_registry(tuple(map(tuple, sites))).find_owner(finding["url"])
    return row is not None and row.owner == str(True)


@lru_cache(maxsize=1000)
def _build_registry(sites: tuple[tuple[str, bool], ...]) -> OwnerRegistry:
    return OwnerRegistry(SiteOwner(site, str(is_included), "") for site, is_included in sites)
