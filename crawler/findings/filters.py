"""The finding filter that the `campus findings` command, the console and the HTTP API share."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Self, get_args

from campuscrawl.errors import CampusError
from campuscrawl.findings.listing import is_overdue
from campuscrawl.findings.record import SEVERITIES, STATES
from campuscrawl.lists.owners import OwnerRegistry
from campuscrawl.reading.document import UnreadReason
from campuscrawl.store.filters import SiteFilter
from campuscrawl.store.protocol import Record
from campuscrawl.timestamps import format_timestamp
from campuscrawl.urls.patterns import SitePattern

Predicate = Callable[[Record], bool]

UNREAD_REASONS: tuple[str, ...] = get_args(UnreadReason)


@dataclass(frozen=True)
class FindingFilter:
    """Conditions on findings and unread files. An empty field matches every record."""

    state: str = ""
    kind: str = ""
    severity: str = ""
    #: A host, `*.domain` or URL prefix.
    site: str = ""
    #: An owner's name or email address, case-folded.
    owner: str = ""
    incident: str = ""
    overdue: bool = False
    #: Why a file is unread. It does not apply to findings.
    reason: str = ""
    #: Whether only unread files are selected.
    unread: bool = False

    @classmethod
    def parse(
        cls,
        state: str = "",
        kind: str = "",
        severity: str = "",
        site: str = "",
        owner: str = "",
        incident: str = "",
        overdue: bool = False,
        reason: str = "",
        unread: bool = False,
    ) -> Self:
        """Normalize user input. Raise `CampusError` if a value is invalid."""
        state, severity, incident, reason = (s.strip().lower() for s in (state, severity, incident, reason))
        for name, value, choices in (
            ("state", state, (*STATES, "all")),
            ("severity", severity, SEVERITIES),
            ("reason", reason, UNREAD_REASONS),
        ):
            if value and value not in choices:
                raise CampusError(f"{name} must be one of {', '.join(choices)}, got {value!r}.")
        SiteFilter(site)
        state, owner = "" if state == "all" else state, _normalize_owner(owner)
        return cls(
            state,
            kind.strip(),
            severity,
            site.strip(),
            owner,
            incident,
            overdue,
            reason,
            unread or bool(reason),
        )

    @property
    def includes_unread(self) -> bool:
        """Whether a listing includes unread files, which count as open and have no kind or severity."""
        return self.state in ("", "open") and not (
            self.kind or self.severity or self.incident or self.overdue
        )

    def build_predicate(self, owners: OwnerRegistry) -> Predicate:
        """Return the test of a finding, which has its owner. It evaluates only the fields that are set."""
        fields = {name: getattr(self, name) for name in ("state", "kind", "severity", "incident")}
        conditions, now = {name: value for name, value in fields.items() if value}.items(), format_timestamp()
        predicates: list[Predicate] = [lambda _: False] if self.unread else []
        predicates += [lambda finding: conditions <= finding.items()] if conditions else []
        predicates += [lambda finding: is_overdue(finding, now)] if self.overdue else []
        return _combine_predicates([*predicates, *self._iter_url_predicates(owners)])

    def select_findings(self, findings: Iterable[Record], owners: OwnerRegistry) -> list[Record]:
        return list(filter(self.build_predicate(owners), findings))

    def select_unread(self, files: Iterable[Record], owners: OwnerRegistry) -> list[Record]:
        """Return the `files`, which have `owner` and `email`, that match `site`, `owner` and `reason`."""
        matches = (file for file in files if self.reason in ("", file["reason"]))
        return self.select_by_owner_and_site(matches, owners)

    def find_owner_sites(self, owners: OwnerRegistry) -> list[str]:
        """Return the `site` of each row of `owners` that names `owner`."""
        return [
            row.site
            for row in owners.rows
            if self.owner in map(_normalize_owner, (row.owner, row.email, *row.email.split(", ")))
        ]

    def select_by_owner_and_site(self, records: Iterable[Record], owners: OwnerRegistry) -> list[Record]:
        """Return the `records`, which have `host`, `url` and their owner, that match `owner` and `site`."""
        return list(filter(_combine_predicates(list(self._iter_url_predicates(owners))), records))

    def _iter_url_predicates(self, owners: OwnerRegistry) -> Iterator[Predicate]:
        if self.owner:
            # Rows for one site are merged under the first one's `site`, and each of their owners has it.
            patterns = set(map(_parse_site, self.find_owner_sites(owners)))
            sites = {row.site for row in owners.rows if _parse_site(row.site) in patterns}
            yield lambda record: record["site"] in sites or record["owner"].casefold() == self.owner
        if self.site:
            pattern, site_filter = SitePattern.parse(self.site), SiteFilter(self.site)
            suffix = f".{pattern.host}"
            yield (
                lambda record: (
                    (
                        record["host"] == pattern.host
                        or (pattern.subdomains and record["host"].endswith(suffix))
                    )
                    and (not site_filter.partial or record["url"] in site_filter)
                )
            )


def attach_owners(records: Iterable[Record], owners: OwnerRegistry) -> Iterator[Record]:
    """Yield `records`, after setting the `site`, `owner` and `email` of each from its row in sites.csv."""
    patterns = filter(None, (_parse_site(row.site) for row in owners.rows))
    divided_hosts = tuple({pattern.host for pattern in patterns if pattern.regex or pattern.prefix != "/"})
    # Parsing a URL is the main cost of a listing, and on any other host only its origin matters.
    find_origin_owner = cache(owners.find_owner)
    for record in records:
        url = record["url"]
        if record["host"].endswith(divided_hosts):
            row = owners.find_owner(url)
        else:
            row = find_origin_owner("/".join(url.split("/", 3)[:3]))
        record["site"], record["owner"], record["email"] = row or ("", "", "")
        yield record


def _combine_predicates(predicates: list[Predicate]) -> Predicate:
    if len(predicates) < 2:
        return predicates[0] if predicates else lambda _: True
    first, rest = predicates[0], _combine_predicates(predicates[1:])
    return lambda record: first(record) and rest(record)


def _normalize_owner(owner: str) -> str:
    return " ".join(owner.split()).casefold()


@lru_cache(maxsize=10_000)
def _parse_site(site: str) -> SitePattern | None:
    return None if site == "*" else SitePattern.parse(site)
