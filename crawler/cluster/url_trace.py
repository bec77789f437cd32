"""The outcome of one URL, the rule that decides it now, and its referrer chain."""

import orjson

from campuscrawl.cluster.context import WorkspaceContext
from campuscrawl.cluster.control import find_url
from campuscrawl.cluster.lifted_skips import reevaluate_skip
from campuscrawl.cluster.membership import UNFINISHED_STATES
from campuscrawl.cluster.rule_coverage import format_rule_coverage, get_rule_coverage
from campuscrawl.download.robots import find_disallow_line
from campuscrawl.frontier.bloom import BloomHasher
from campuscrawl.lists.url_filter import SkipReason
from campuscrawl.localization import ENGLISH, Translator
from campuscrawl.store import Record
from campuscrawl.store.lookup import resolve_stored_url
from campuscrawl.store.skips import is_superseded
from campuscrawl.store.tables import PAGES, SKIPPED
from campuscrawl.urls import NormalizedUrl, parse_url
from campuscrawl.urls.heuristics import to_blacklist_line
from campuscrawl.watch.status import describe_next_check

MAX_STEPS = 1000
_PAGE_FIELDS = ("status", "title", "fetched_at", "depth", "duplicate_of", "redirect", "unread", "change")
#: The skip reasons that also keep a stored page from being fetched again.
_EXCLUSIONS = ("out_of_scope", "blacklisted", "robots")
_DISALLOWED = "robots.txt disallows it"


def describe_url(context: WorkspaceContext, text: str) -> Record:
    """Return the trace of the URL `text`. Its `reason` and `detail` cite only a rule that is in force."""
    store, scanner = context.store, context.scanner
    url = resolve_stored_url(store, find_url(context, text))
    page, skip = (store.get(table, [url.id]).get(url.id) for table in (PAGES, SKIPPED))
    if skip and is_superseded(skip, page):
        skip = None
    record = skip or page or {}
    robots_rules = _read_robots_rules(context, url)
    reason = _find_skip_reason(context, url, skip, robots_rules)
    if page and not skip and reason and reason.reason not in _EXCLUSIONS:
        reason = None
    if skip and reason:
        outcome = "skipped"
    elif page:
        outcome = "stored"
    elif reason:
        outcome = "excluded"
    else:
        outcome = "queued" if skip or _is_queued(context, url) else "unknown"
    trace: Record = {
        "id": url.id,
        "url": record.get("url") or scanner.mask_url(url.href),
        "outcome": outcome,
        "reason": reason and reason.reason,
        "detail": reason and scanner.mask_text(reason.detail),
        "was_rule_lifted": bool(skip and not reason),
        "is_robots_known": robots_rules is not None,
        "next_check": _find_next_check(context, page, reason),
        "path": _build_referrer_chain(context, record),
        **({name: page.get(name) for name in _PAGE_FIELDS} if page else {}),
    }
    if reason and reason.pattern:
        trace["trap"] = _describe_trap(context, url.host, scanner.mask_text(reason.pattern))
    return trace


def explain_outcome(trace: Record, translator: Translator) -> list[str]:
    """Return the sentences that explain `trace` beyond its status and reason."""
    outcome = trace["outcome"]
    conditions = {
        "disallowed": trace["reason"] == "robots" and trace["detail"].startswith("Disallow:"),
        "lifted": trace["was_rule_lifted"],
        "queued": outcome == "queued",
        "unknown": outcome == "unknown",
        "no_robots": outcome in ("queued", "unknown") and not trace["is_robots_known"],
    }
    return [translator("why", name) for name, is_true in conditions.items() if is_true]


def format_url_trace(trace: Record) -> list[str]:
    """Return `trace` as lines for a terminal."""
    lines = [trace["url"]]
    if trace["reason"]:
        label = "Skipped" if trace["outcome"] == "skipped" else "Excluded"
        lines.append(": ".join(filter(None, [label, trace["reason"], trace["detail"]])))
    lines += explain_outcome(trace, ENGLISH)
    if trace.get("status"):
        lines.append(f"Stored: it answered {trace['status']} at {trace['fetched_at']}")
    if check := trace["next_check"]:
        lines.append(ENGLISH("next_check", check["reason"], time=check["at"]))
    labels = {
        "title": "Title",
        "redirect": "Redirects to",
        "duplicate_of": "Duplicate of",
        "unread": "Unread",
    }
    lines += [f"{label}: {trace[name]}" for name, label in labels.items() if trace.get(name)]
    lines += [f"Finding: {each['kind']}, {each['state']}" for each in trace.get("findings", ())]
    if trap := trace.get("trap"):
        lines += [f"Trap: {trap['pattern']}", *(f"  such as {url}" for url in trap["examples"])]
        lines.append(f"For blacklist.txt, or for CAMPUS_TRAP_EXEMPT: {trap['blacklist']}")
        lines += format_rule_coverage(trap)
    if len(trace["path"]) > 1:
        lines += ["Reached by:", *(f"  {step}" for step in trace["path"])]
    return lines


def _read_robots_rules(context: WorkspaceContext, url: NormalizedUrl) -> str | None:
    """Return the rules last fetched for the origin of `url`, in any crawl, or None if there are none."""
    (metadata,) = context.frontier.get_host_metadata([url.host])
    rules: str | None = orjson.loads(metadata.get(url.origin, "{}")).get("rules")
    return rules


def _find_skip_reason(
    context: WorkspaceContext, url: NormalizedUrl, skip: Record | None, robots_rules: str | None
) -> SkipReason | None:
    url_filter = context.url_filter
    is_audited = url_filter.is_audited(url)
    if skip and not (skip["detail"] == _DISALLOWED and (is_audited or robots_rules is not None)):
        reason = reevaluate_skip(url_filter, url, skip)
    else:
        reason = url_filter.get_skip_reason(url)
    if not reason and not is_audited and (line := find_disallow_line(robots_rules or "", url.href)):
        return SkipReason("robots", line)
    return reason


def _find_next_check(
    context: WorkspaceContext, page: Record | None, reason: SkipReason | None
) -> Record | None:
    if not page or (reason and reason.reason in _EXCLUSIONS):
        return None
    return describe_next_check(context.store, context.frontier.get_snapshot(details=False), page)


def _is_queued(context: WorkspaceContext, url: NormalizedUrl) -> bool:
    """Return whether `url`, which has no record, waits for the unfinished crawl or for the next one."""
    requested_urls = filter(None, map(parse_url, context.shared_config.get_entries("queued")))
    if url.id in context.url_filter.scope.starts or any(each.id == url.id for each in requested_urls):
        return True
    crawl = context.frontier.get_snapshot(details=False).crawl
    if crawl.state not in UNFINISHED_STATES:
        return False
    bloom_sizes = orjson.loads(crawl.terms).get("bloom")
    return context.frontier.is_seen(
        url.id, BloomHasher(*bloom_sizes).get_bit_indexes(url.id) if bloom_sizes else ()
    )


def _describe_trap(context: WorkspaceContext, host: str, pattern: str) -> Record:
    rows = context.store.scan_records(
        SKIPPED, {"host": host, "reason": "trap"}, ["url", "pattern"], limit=2000
    )
    return {
        "pattern": pattern,
        "examples": [row["url"] for row in rows if row.get("pattern") == pattern][:3],
        "blacklist": to_blacklist_line(pattern),
        "covers": get_rule_coverage(context.store, [pattern])[pattern],
    }


def _build_referrer_chain(context: WorkspaceContext, record: Record) -> list[str]:
    """Return the URLs from a seed or sitemap to `record`."""
    path = [record["url"]] if record else []
    while (referrer := record.get("referrer")) and referrer not in path and len(path) < MAX_STEPS:
        path.append(referrer)
        url: NormalizedUrl | None = find_url(context, referrer) if "**" in referrer else parse_url(referrer)
        url = url and resolve_stored_url(context.store, url)
        record = context.store.get(PAGES, [url.id], ["referrer"]).get(url.id, {}) if url else {}
    return path[::-1]
