"""State transitions of findings, computed from page observations."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from campuscrawl.findings.fix_verification import FixVerdict
from campuscrawl.findings.observation import PageObservation
from campuscrawl.findings.record import (
    DEFAULT_VIEW,
    PROFILE_VIEW,
    apply_detection,
    close_finding,
    compute_finding_id,
    get_value_hashes,
)
from campuscrawl.findings.signed_urls import get_unsigned_url
from campuscrawl.sensitive.results import Detection
from campuscrawl.store.protocol import Record, StoreBackend, WriteOperation
from campuscrawl.store.tables import FINDINGS, PAGES

#: The verdict for each skip reason. Any other reason is a failure to reach the URL.
_SKIP_VERDICTS: dict[str, FixVerdict] = {
    **dict.fromkeys(("robots", "crawl_delay"), "robots"),
    **dict.fromkeys(("blacklisted", "out_of_scope", "page_limit", "depth_limit", "trap"), "excluded"),
    **dict.fromkeys(("action", "interface"), "excluded"),
    **dict.fromkeys(("too_large", "too_slow", "too_deep", "media"), "unread"),
    **dict.fromkeys(("server_error", "error"), "error"),
}


def build_finding_writes(
    store: StoreBackend, observations: Sequence[PageObservation]
) -> list[WriteOperation]:
    """Return the finding writes for `observations`. Blocks on the store. Idempotent."""
    stored = _get_stored_findings(store, observations)
    changed: dict[str, Record] = {}
    for observation in observations:
        findings = stored[observation.page["id"]]
        if get_unsigned_url(observation.page["url"]):
            findings.update(_find_signed_findings(store, observation, changed))
        for finding in list(_update_findings(observation, findings)):
            findings[finding["kind"]] = changed[finding["id"]] = finding
    return [WriteOperation("put", FINDINGS, finding) for finding in changed.values()]


def get_unconfirmed_writes(store: StoreBackend, skips: Sequence[Record]) -> list[WriteOperation]:
    """Return the writes that record, on the findings of the URLs in `skips`, why they were not checked."""
    by_id = {
        skip["id"]: skip
        for skip in skips
        if (skip.get("has_page") and skip["reason"] != "dropped_by_pipeline")
        or skip["reason"] in ("blacklisted", "out_of_scope")
    }
    pages = store.get(PAGES, list(by_id), ["flagged"]) if by_id else {}
    flagged_ids = [id for id, page in pages.items() if page.get("flagged")]
    where = {"page": flagged_ids, "state": ["open", "restricted"]}
    writes = []
    for finding in store.scan_records(FINDINGS, where, ["page"]) if flagged_ids else ():
        skip = by_id[finding["page"]]
        verdict = _SKIP_VERDICTS.get(skip["reason"], "unreachable")
        patch = {"id": finding["id"], "unconfirmed": verdict, "pending": None, "checked_at": skip["at"]}
        writes.append(WriteOperation("patch", FINDINGS, patch))
    return writes


def needs_verdict(finding: Record, detections: Sequence[Detection], status: int) -> bool:
    """Return whether a response with `detections` and `status` may lack the values of `finding`."""
    detection = next((detection for detection in detections if detection.kind == finding["kind"]), None)
    if finding["state"] == "fixed":
        return False
    if detection is None or _is_from_dead_url(detection, status, finding):
        return True
    values, old_values = set(detection.hashes), get_value_hashes(finding)
    return values < old_values or (detection.severity == "low" and values != old_values)


def _get_stored_findings(
    store: StoreBackend, observations: Sequence[PageObservation]
) -> dict[str, dict[str, Record]]:
    """Return the findings that `observations` have a detection or a verdict for, by page and kind."""
    ids = [
        compute_finding_id(observation.page["id"], kind)
        for observation in observations
        for kind in {
            *(observation.kinds or ()),
            *observation.verdicts,
            *(detection.kind for detection in observation.detections),
        }
    ]
    stored: dict[str, dict[str, Record]] = defaultdict(dict)
    for finding in store.get(FINDINGS, ids).values() if ids else ():
        stored[finding["page"]][finding["kind"]] = finding
    return stored


def _find_signed_findings(
    store: StoreBackend, observation: PageObservation, changed: dict[str, Record]
) -> dict[str, Record]:
    """Return, by kind, the findings of this URL, or else of its values under the URL's earlier tokens."""
    page, values = (
        observation.page,
        {detection.kind: detection.hashes for detection in observation.detections},
    )
    unsigned_url = get_unsigned_url(page["url"])
    summaries = store.scan_records(
        FINDINGS, {"host": page["host"], "kind": [*values, *observation.verdicts]}, ["url"]
    )
    ids = [summary["id"] for summary in summaries if get_unsigned_url(summary["url"]) == unsigned_url]
    found = {}
    for finding in ((store.get(FINDINGS, ids) if ids else {}) | changed).values():
        kind = finding["kind"]
        if finding["page"] == page["id"]:
            found[kind] = finding
        elif kind in values and get_unsigned_url(finding["url"]) == unsigned_url:
            hashes = get_value_hashes(
                apply_detection(None, page, next(f for f in observation.detections if f.kind == kind), None)
            )
            if hashes & get_value_hashes(finding):
                found.setdefault(kind, finding)
    return found


def _update_findings(observation: PageObservation, findings: dict[str, Record]) -> Iterator[Record]:
    detections = {detection.kind: detection for detection in observation.detections}
    view = DEFAULT_VIEW if observation.kinds is None else PROFILE_VIEW
    for kind in {*detections, *observation.verdicts} if observation.kinds is None else observation.kinds:
        detection, old = detections.get(kind), findings.get(kind)
        verdict = observation.verdicts.get(kind) if view == DEFAULT_VIEW else "fixed"
        if old and view == DEFAULT_VIEW and old["checked_at"] > observation.page["fetched_at"]:
            continue
        if detection and not _is_incidental(detection, observation, old):
            # An error page with the values does not replace the signature of the page itself.
            keeps_signature = (
                old
                and old["state"] != "fixed"
                and (view != DEFAULT_VIEW or observation.page["status"] >= 400)
            )
            yield apply_detection(
                old, observation.page, detection, None if keeps_signature else observation.signature, view
            )
        elif old and old["state"] != "fixed" and verdict:
            yield _apply_verdict(old, verdict, observation, view)


def _is_from_dead_url(detection: Detection, status: int, old: Record | None) -> bool:
    """Return whether `detection` is a value in a dead URL, or the phone number on its error page."""
    return status in (404, 410) and (
        old is not None if detection.location == "URL" else detection.severity == "low"
    )


def _is_incidental(detection: Detection, observation: PageObservation, old: Record | None) -> bool:
    """Return whether `detection` comes from an error page or a partial read, and must be ignored."""
    if observation.kinds is not None or (old and old["last_seen"] == observation.page["fetched_at"]):
        return False
    if _is_from_dead_url(detection, observation.page["status"], old):
        return True
    verdict = observation.verdicts.get(detection.kind)
    if old is None or verdict in (None, "fixed"):
        return False
    if verdict == "unread":
        return set(detection.hashes) < get_value_hashes(old)
    return detection.severity == "low" or verdict == "error"


def _apply_verdict(old: Record, verdict: FixVerdict, observation: PageObservation, view: str) -> Record:
    now = max(observation.page["fetched_at"], old["checked_at"])
    if verdict == "present":
        return {**close_finding(old, "open", now), "closed_at": None, "last_seen": now}
    if verdict == "restricted":
        return close_finding(old, "restricted", now)
    if verdict != "fixed":
        pending = None
        if verdict in ("replaced", "outage"):
            key, since = old.get("pending") or (None, None)
            pending = [observation.response_key, since if key == observation.response_key else now]
        return {**old, "unconfirmed": verdict, "pending": pending, "checked_at": now}
    other_views = {name: values for name, values in old["views"].items() if name != view}
    if other_views and observation.page["status"] not in (404, 410):
        return {**close_finding(old, "open", now), "closed_at": None, "views": other_views}
    return close_finding(old, "fixed", now)
