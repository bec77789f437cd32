"""The subject and text of a message to one recipient."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from campuscrawl.findings.coverage import select_incomplete
from campuscrawl.findings.grouping import Incident
from campuscrawl.findings.localization import MessageCatalog
from campuscrawl.findings.record import is_contact
from campuscrawl.findings.unread import collapse_pictures
from campuscrawl.findings.url_types import get_file_name
from campuscrawl.store.protocol import Record

#: The limit on the items of each section of the text. A longer list is attached.
MAX_LISTED = 200
#: The limit on the URLs of one incident in the text. A longer list is attached.
MAX_LISTED_URLS = 20

_INCIDENT_FIELDS = ("id", "url", "kind", "severity", "count", "pages", "location", "referrer", "first_seen",
                    "categories", "incident", "state", "due_at", "owner")  # fmt: skip
_UNREAD_FIELDS = ("url", "reason", "location", "referrer")
_BREAKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")


@dataclass(frozen=True)
class OwnerDigest:
    """The incidents and unread files that one message reports."""

    #: Constant across retries, so that a receiver can drop duplicates.
    message_id: str
    owner: str
    #: The owner's addresses, or the fallback's.
    addresses: tuple[str, ...]
    #: Whether it covers a site that has no owner address.
    as_fallback: bool
    #: Lines of open incidents, each with `reminder`: whether it was reported before.
    findings: list[Record]
    #: For the operator, the lines of overdue incidents that are not in `findings`.
    overdue: list[Record]
    #: The findings that were fixed or restricted since they were reported.
    closed: list[Incident]
    unread: list[Record]
    #: The number of unread files that an earlier digest listed.
    unread_before: int
    catalog: MessageCatalog
    #: For the operator, each host's coverage if the gaps have changed.
    coverage: list[Record] | None = None

    @property
    def subject(self) -> str:
        catalog, records = self.catalog, [*self.findings, *self.unread]
        if records:
            counts = {"findings": len(self.findings), "unread": len(self.unread)}
            subject = catalog("mail", "subject", sites=self._format_sites(records), **counts)
        elif self.overdue:
            subject = catalog(
                "mail", "overdue_subject", sites=self._format_sites(self.overdue), count=len(self.overdue)
            )
        elif self.closed:
            sites = self._format_sites([incident.lead for incident in self.closed])
            subject = catalog("mail", "closed_subject", sites=sites, count=len(self.closed))
        else:
            subject = catalog(
                "mail", "coverage_subject", total=catalog.format_coverage_total(self.coverage or [])
            )
        if self.findings and all(line["reminder"] for line in self.findings):
            subject = self.catalog("mail", "reminder", subject=subject)
        return _to_single_line(subject)

    @property
    def text(self) -> str:
        """The message body. Crawled text never starts a line, so it cannot imitate the template."""
        return "".join(f"{line}\n" for line in self._iter_lines())

    def iter_attachments(self) -> Iterator[tuple[str, tuple[str, ...], list[Record]]]:
        """Yield the name, columns and rows of each list that is too long for the text."""
        sections = {"findings": self.findings, "overdue": self.overdue, "closed": self._closed_lines}
        for name, lines in sections.items():
            url_lists = list(map(_list_urls, lines))
            if len(lines) > MAX_LISTED or any(len(urls) > MAX_LISTED_URLS for urls in url_lists):
                rows = [line | url for line, urls in zip(lines, url_lists, strict=True) for url in urls]
                yield name, _INCIDENT_FIELDS, rows
        if len(self.unread) > MAX_LISTED:
            yield "unread", _UNREAD_FIELDS, self.unread

    @property
    def _closed_lines(self) -> list[Record]:
        return [incident.to_line() for incident in self.closed]

    def _format_sites(self, records: list[Record]) -> str:
        first, *others = dict.fromkeys(record["host"] for record in records)
        return self.catalog("mail", "more_sites", site=first, count=len(others)) if others else str(first)

    def _iter_lines(self) -> Iterator[str]:
        catalog = self.catalog
        yield catalog(
            "mail", "greeting" if self.owner else "greeting_nameless", owner=_to_single_line(self.owner)
        )
        if self.findings or self.unread:
            yield from ("", catalog("mail", "opening"))
        if self.as_fallback:
            yield catalog("mail", "ownerless")
        for number, line in enumerate(self.findings[:MAX_LISTED], 1):
            note = catalog("mail", "again") if line["reminder"] else ""
            yield from self._iter_incident_lines(f"{number}.", line, note)
            steps = [(catalog("label", "fix"), step) for step in catalog.format_fix_steps(line)]
            count = (catalog("label", "count"), line["count"])
            yield from _format_details([count, *catalog.format_details(line), *steps])
        yield from self._format_overflow(self.findings)
        if self.findings:
            yield from ("", catalog("mail", "advice"))
        if self.unread:
            yield from ("", catalog("text", "unread"), catalog("text", "unread_advice"))
        unread_lines = collapse_pictures(self.unread)
        for file in unread_lines[:MAX_LISTED]:
            parts = catalog("unread", file["reason"]), catalog.format_picture_group(file)
            yield from ("", _to_single_line(f"- {': '.join(filter(None, parts))}"))
            details = file | {"file": get_file_name(file["url"])}
            yield from _format_details(
                [(catalog("label", name), details[name]) for name in ("url", "file", "location", "referrer")]
            )
        yield from self._format_overflow(unread_lines)
        if self.unread_before and (self.findings or self.unread):
            yield from ("", catalog("mail", "unread_before", count=self.unread_before))
        yield from self._iter_summary_lines("overdue", self.overdue)
        yield from self._iter_summary_lines("closed", self._closed_lines)
        if self.coverage is not None:
            yield from self._iter_coverage_lines(self.coverage)

    def _iter_incident_lines(self, marker: str, line: Record, note: str = "") -> Iterator[str]:
        """Yield the heading and the URLs of the incident `line`."""
        catalog, urls = self.catalog, _list_urls(line)
        heading = f"{marker} [{catalog('severity', line['severity'])}] {catalog.format_kind(line)}"
        notes = filter(None, [catalog.format_extent(line), note])
        yield from ("", _to_single_line(heading + "".join(f" ({each})" for each in notes)))
        yield from _format_details(
            [
                (catalog("label", "also_at" if index else "url"), each["url"])
                for index, each in enumerate(urls[:MAX_LISTED_URLS])
            ]
        )
        if len(urls) > MAX_LISTED_URLS:
            yield f"   {catalog('mail', 'overflow', count=len(urls) - MAX_LISTED_URLS)}"

    def _iter_summary_lines(self, section: str, lines: list[Record]) -> Iterator[str]:
        catalog = self.catalog
        if lines:
            yield from ("", catalog("mail", f"{section}_opening"))
        for line in lines[:MAX_LISTED]:
            if section == "overdue":
                yield from self._iter_incident_lines("-", line, catalog.format_due(line))
                owner = " ".join(filter(None, [line["owner"], line["email"]])) or catalog("text", "no_owner")
                yield from _format_details([(catalog("label", "owner"), owner)])
            else:
                yield from self._iter_incident_lines("-", line, catalog("state", line["state"]))
            details = {"file": get_file_name(line["url"]), "id": line["id"]}
            yield from _format_details([(catalog("label", name), text) for name, text in details.items()])
        yield from self._format_overflow(lines)

    def _iter_coverage_lines(self, coverage: list[Record]) -> Iterator[str]:
        catalog = self.catalog
        yield from ("", catalog("text", "coverage"), catalog.format_coverage_total(coverage))
        for row in select_incomplete(coverage):
            yield from ("", _to_single_line(f"- {row['host']}"))
            for gap in row["reasons"]:
                label = f"{catalog.format_gap(gap['reason'])} ({gap['count']})"
                yield from _format_details([(label, catalog.format_remedy(gap["reason"], row["host"]))])

    def _format_overflow(self, records: list[Record]) -> Iterator[str]:
        if len(records) > MAX_LISTED:
            yield from ("", self.catalog("mail", "overflow", count=len(records) - MAX_LISTED))


def _list_urls(line: Record) -> list[Record]:
    """Return the URLs of the incident `line` that need listing. One page represents a contact number."""
    urls = [each for each in line["urls"] if line["state"] != "open" or each["state"] == "open"]
    return urls[:1] if is_contact(line) else urls


def _format_details(pairs: list[tuple[str, object]]) -> Iterator[str]:
    return (f"   {label}: {_to_single_line(str(text))}" for label, text in pairs if text)


def _to_single_line(text: str) -> str:
    return _BREAKS.sub(" ", text).strip()
