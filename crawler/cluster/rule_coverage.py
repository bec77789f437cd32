"""The stored pages and findings that a trap's suggested blacklist line would match."""

from collections.abc import Sequence
from contextlib import closing, suppress

from campuscrawl.config import Config
from campuscrawl.errors import CampusError
from campuscrawl.frontier.tasks import get_record_url
from campuscrawl.store import Record, StoreBackend, open_store
from campuscrawl.store.tables import FINDINGS, PAGES
from campuscrawl.urls import parse_url
from campuscrawl.urls.heuristics import to_blacklist_line
from campuscrawl.urls.patterns import SitePattern, SitePatternMap

MAX_EXAMPLES = 3


def get_rule_coverage(store: StoreBackend, patterns: Sequence[str]) -> dict[str, Record]:
    """Return, for each trap pattern, counts and examples of the pages and unfixed findings that it covers."""
    coverage: dict[str, Record] = {
        pattern: {"page_count": 0, "finding_count": 0, "pages": [], "findings": []} for pattern in patterns
    }
    rules = SitePatternMap(
        (SitePattern.parse(to_blacklist_line(pattern)), coverage[pattern]) for pattern in patterns
    )
    for host in {url.host for pattern in patterns if (url := parse_url(f"http://{pattern}"))}:
        findings_by_page: dict[str, list[Record]] = {}
        for finding in store.scan_records(
            FINDINGS, {"host": host}, ["id", "page", "url", "kind", "severity", "state"]
        ):
            if finding["state"] != "fixed":
                findings_by_page.setdefault(finding["page"], []).append(finding)
        for page in store.scan_records(PAGES, {"host": host}, ["id", "url", "address"]):
            url, findings = parse_url(get_record_url(page)), findings_by_page.get(page["id"], [])
            for covers in rules.iter_matches(url) if url else ():
                covers["page_count"] += 1
                covers["finding_count"] += len(findings)
                covers["pages"] = [*covers["pages"], {"id": page["id"], "url": page["url"]}][:MAX_EXAMPLES]
                covers["findings"] = [*covers["findings"], *findings][:MAX_EXAMPLES]
    return coverage


def add_rule_coverage(config: Config, traps: Sequence[Record]) -> None:
    """Set `covers` on each of `traps`, unless the store is unavailable."""
    if traps:
        with suppress(CampusError), closing(open_store(config)) as store:
            coverage = get_rule_coverage(store, [trap["pattern"] for trap in traps])
            for trap in traps:
                trap["covers"] = coverage[trap["pattern"]]


def format_rule_coverage(trap: Record) -> list[str]:
    """Return the `covers` of `trap` as indented lines for a terminal."""
    if not (covers := trap.get("covers")):
        return []
    return [
        f"  covers          stored pages: {covers['page_count']:,}; findings: {covers['finding_count']:,}",
        *(f"    {finding['kind']} at {finding['url']}" for finding in covers["findings"]),
        *(f"    {page['url']}" for page in covers["pages"]),
    ]
