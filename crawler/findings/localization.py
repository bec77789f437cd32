"""Localized text of findings and coverage gaps."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, tzinfo

from campuscrawl.findings.record import CLOSED_STATES, is_contact
from campuscrawl.findings.remedies import list_fix_steps
from campuscrawl.findings.url_types import get_file_name
from campuscrawl.localization import Translator
from campuscrawl.store.protocol import Record
from campuscrawl.timestamps import format_timestamp, parse_timestamp

#: The gap reasons that share the catalog's texts of another reason.
_GAP_ALIASES = {
    **dict.fromkeys(["connect", "timeout", "dropped", "bad_response", "dns"], "host_down"),
    **dict.fromkeys(["tls_self_signed", "tls_untrusted"], "tls_certificate"),
    **dict.fromkeys(["tls_expired", "tls_wrong_name", "tls_too_old", "tls_handshake"], "tls"),
    **dict.fromkeys(["retry_after", "crawl_delay"], "long_delay"),
    "outage": "server_error",
}


class MessageCatalog(Translator):
    """A `Translator` that also formats findings and coverage gaps."""

    def __init__(self, language: str, zone: tzinfo | None = None) -> None:
        super().__init__(language)
        #: The time zone of dates; None for the system's.
        self.zone = zone

    def format_date(self, timestamp: str) -> str:
        return datetime.fromisoformat(timestamp).astimezone(self.zone).date().isoformat()

    def format_expiry(self, until: str) -> str:
        """Return the last day of an acceptance that ends at the timestamp `until`."""
        return self.format_date(format_timestamp(parse_timestamp(until) - 1))

    def format_extent(self, line: Record) -> str:
        """Describe how many URLs the incident `line` has in its own state, and how many are closed."""
        parts = []
        if line["pages"] > 1:
            name = "site_wide" if is_contact(line) else "several_urls"
            parts.append(self("text", name, pages=line["pages"], host=line["host"]))
        closed_count = sum(each["state"] in CLOSED_STATES for each in line["urls"])
        if closed_count and line["state"] not in CLOSED_STATES:
            parts.append(self("text", "closed_urls", count=closed_count))
        return "; ".join(parts)

    def format_due(self, line: Record) -> str:
        return self("text", "overdue" if line["overdue"] else "due", date=self.format_date(line["due_at"]))

    def format_fix_steps(self, line: Record) -> list[str]:
        return [self("fix", step) for step in list_fix_steps(line)]

    def format_kind(self, line: Record) -> str:
        """Return the name of the kind of the finding `line`, with a roster's categories."""
        categories = ", ".join(self("category", name) for name in line.get("categories", ()))
        return self("kind", line["kind"]) + (f" ({categories})" if categories else "")

    def format_picture_group(self, line: Record) -> str:
        """Describe the files that a line of `collapse_pictures` represents, if there are several."""
        return self("text", "pictures", pages=line["pages"], host=line["host"]) if line["pages"] > 1 else ""

    def format_coverage_total(self, coverage: list[Record]) -> str:
        count = sum(bool(row["reasons"]) for row in coverage)
        return self("text", "coverage_total", incomplete=count, hosts=len(coverage))

    def format_gap(self, reason: str) -> str:
        """Return the name of the gap `reason`. The code is added if several reasons share that name."""
        if alias := _GAP_ALIASES.get(reason):
            return f"{self('gap', alias)} ({reason})"
        return self("unread" if reason in self.messages["unread"] else "gap", reason)

    def format_remedy(self, reason: str, host: str) -> str:
        name = _GAP_ALIASES.get(reason, reason)
        return self("remedy", name if name in self.messages["remedy"] else "unknown", host=host)

    def format_details(self, line: Record) -> list[tuple[str, str]]:
        """Return a label and a text for each non-empty detail of the incident `line`."""
        details = {
            "file": get_file_name(line["url"]),
            "location": line["location"],
            "sample": line["sample"],
            "referrer": line["referrer"],
            "first_seen": self.format_date(line["first_seen"]),
            "last_seen": self.format_date(line["last_seen"]),
            "due": line["state"] == "open" and self.format_due(line),
            "exposure": line["exposure"] and self.format_exposure(line["exposure"]),
            "unconfirmed": line["unconfirmed"] and self("unconfirmed", line["unconfirmed"]),
            "reason": line["reason"],
            "accepted_until": line["accepted_until"] and self.format_expiry(line["accepted_until"]),
            "id": line["id"],
            "incident": line["pages"] > 1 and line["incident"],
        }
        return [(self("label", name), text) for name, text in details.items() if text]

    def format_log_period(self, exposure: Record) -> str:
        """Return the period that the logs of `exposure` cover. An older version did not store it."""
        if not exposure.get("logged_from"):
            return ""
        first, last = self.format_date(exposure["logged_from"]), self.format_date(exposure["logged_to"])
        return self("text", "log_period", first=first, last=last)

    def format_exposure(self, exposure: Record) -> str:
        parts = [self("text", "downloads", **exposure)]
        if exposure.get("outside_addresses") is not None:
            parts.append(self("text", "outside", **exposure))
        if exposure.get("search_engines"):
            parts.append(self("text", "engines", engines=", ".join(exposure["search_engines"])))
        if exposure.get("first"):
            parts.append(f"{self.format_date(exposure['first'])} ~ {self.format_date(exposure['last'])}")
        return "; ".join(filter(None, [*parts, self.format_log_period(exposure)]))

    def format_recheck(self, results: Sequence[Record]) -> str:
        """Summarize the `outcome` and `cause` of each rechecked finding in `results`."""
        counts = Counter(result["outcome"] for result in results)
        causes = dict.fromkeys(self("unconfirmed", r["cause"]) for r in results if r["cause"])
        return " ".join(
            self("recheck", outcome, count=counts[outcome], causes="; ".join(causes))
            for outcome in ("unconfirmed", "present", "restricted", "fixed")
            if counts[outcome]
        )
