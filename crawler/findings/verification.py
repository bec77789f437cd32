"""Computes the verdicts for a page's findings, and whether a response may replace the stored page."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from campuscrawl.findings.controls import ControlCandidates
from campuscrawl.findings.fix_verification import FixEvidence, FixVerdict, classify_response
from campuscrawl.findings.health import FAILURE_LIFETIME, Fetch, Health, HealthChecker
from campuscrawl.findings.record import get_value_hashes
from campuscrawl.findings.signature import ContentSignature, ContentSigner, is_retained
from campuscrawl.findings.signed_urls import get_unsigned_url
from campuscrawl.findings.snapshot import ResponseSnapshot
from campuscrawl.store.protocol import Record
from campuscrawl.timestamps import parse_timestamp
from campuscrawl.urls import NormalizedUrl, parse_url

#: Seconds for which an unrecognised response must persist before it is accepted as the page.
PERSISTENCE_SECONDS = 3 * 86400
MAX_REDIRECTS = 5
MAX_SUCCESSORS = 5
#: Besides 5xx, the statuses that describe the connection or the server and never the page.
_SERVER_FAILURES = (407, 408, 421, 429)
_SUFFICIENT_HEALTH = {
    "advisory": ("healthy", "unknown", "changed"),
    "optional": ("healthy", "unknown"),
    "required": ("healthy",),
}


class VerificationResult(NamedTuple):
    """The outcome of verifying one response."""

    #: By kind, for the findings that were passed in.
    verdicts: dict[str, FixVerdict]
    #: The skip reason, if the response must not replace the stored page.
    skip_reason: str | None = None


@dataclass(slots=True)
class VerificationCase:
    """A response to verify, and what the store holds about its URL."""

    snapshot: ResponseSnapshot
    fetched_at: str
    referrer: str
    #: The stored page. With its `text`, a 200 response is compared with it.
    previous_record: Record | None
    #: The findings whose values the response does not show in full.
    findings: Sequence[Record] = ()
    #: Whether an operator requested the check. If so, no cached control response is reused.
    is_recheck: bool = False
    #: The crawl that last stored the page.
    last_crawl: int | None = None
    #: Filled in on first use.
    candidates: ControlCandidates | None = None
    health: Health | None = None
    responses: dict[str, ResponseSnapshot | None] = field(default_factory=dict)


class FixVerifier:
    """Verifies fixes with signatures, redirects and control requests."""

    def __init__(
        self,
        signer: ContentSigner,
        fetch: Fetch,
        find_candidates: Callable[[NormalizedUrl, str, int | None], Awaitable[ControlCandidates]],
        get_page: Callable[[str], Awaitable[Record | None]],
    ) -> None:
        self._signer, self._fetch = signer, fetch
        self._find_candidates, self._get_page = find_candidates, get_page
        self._health_checker = HealthChecker(fetch, signer)

    async def verify_response(self, case: VerificationCase) -> VerificationResult:
        snapshot, previous_record = case.snapshot, case.previous_record
        has_good_page = previous_record is not None and previous_record["status"] < 400
        if snapshot.status >= 500 or snapshot.status in _SERVER_FAILURES:
            kinds = [finding["kind"] for finding in case.findings]
            return VerificationResult(
                dict.fromkeys(kinds, "error"), "server_error" if has_good_page else None
            )
        verdicts = {finding["kind"]: await self._verify_finding(case, finding) for finding in case.findings}
        is_explained = not {"fixed", "restricted", "present"}.isdisjoint(verdicts.values())
        if (
            not previous_record
            or not has_good_page
            or is_explained
            or _has_persisted(case, previous_record.get("outage_since"))
        ):
            return VerificationResult(verdicts)
        if not await self._is_suspect(case, previous_record):
            return VerificationResult(verdicts)
        health = await self._get_health(case)
        if health == "failed" or (snapshot.status >= 400 and health != "healthy"):
            return VerificationResult(
                {k: "outage" if v == "replaced" else v for k, v in verdicts.items()}, "outage"
            )
        return VerificationResult(verdicts)

    async def _is_suspect(self, case: VerificationCase, previous_record: Record) -> bool:
        """Return whether the response lacks the stored page's own content."""
        snapshot = case.snapshot
        if snapshot.status >= 400:
            return True
        if previous_record["status"] != 200 or previous_record.get("redirect"):
            return False
        if snapshot.is_redirect or any(detection.kind == "defacement" for detection in snapshot.detections):
            return True
        if "text" not in previous_record:
            return False
        old, new = self._signer.get_page_signature(previous_record), self._signer.hash_phrases(snapshot.text)
        phrases = old.phrases - old.title
        if not phrases:
            return previous_record["text"] is None
        if phrases <= new:
            return False
        pages = (await self._get_candidates(case)).template_pages
        own = phrases.difference(*(self._signer.get_page_signature(page).phrases for page in pages))
        return not is_retained(own or phrases, new)

    async def _verify_finding(self, case: VerificationCase, finding: Record) -> FixVerdict:
        snapshot, signature = case.snapshot, self._signer.get_finding_signature(finding)
        evidence = await self._classify_snapshot(case, snapshot, signature)
        is_same_page = evidence.verdict == "fixed" and evidence.control in ("none", "advisory")
        if not is_same_page and get_unsigned_url(snapshot.url.key):
            evidence = await self._classify_successors(case, finding, signature) or evidence
        if evidence.verdict == "redirected":
            evidence = await self._classify_destination(case, finding, signature)
        if evidence.verdict in ("replaced", "outage") and _has_persisted(
            case, self._get_since(case, finding)
        ):
            evidence = FixEvidence("fixed", "optional")
        if evidence.control == "none" or evidence.verdict == finding["state"]:
            return evidence.verdict
        health = await self._get_health(case)
        control = "advisory" if _has_persisted(case, self._get_since(case, finding)) else evidence.control
        return evidence.verdict if health in _SUFFICIENT_HEALTH[control] else "outage"

    async def _classify_snapshot(
        self, case: VerificationCase, snapshot: ResponseSnapshot, signature: ContentSignature
    ) -> FixEvidence:
        pages = (await self._get_candidates(case)).template_pages if snapshot.status == 200 else []
        return classify_response(snapshot, signature, self._signer, pages)

    async def _classify_destination(
        self, case: VerificationCase, finding: Record, signature: ContentSignature
    ) -> FixEvidence:
        """Classify the redirect target. A temporary redirect to an unknown page is often an outage."""
        snapshot, is_permanent = case.snapshot, case.snapshot.status in (301, 308)
        for _ in range(MAX_REDIRECTS):
            destination = snapshot.redirect and await self._fetch_once(case, snapshot.redirect)
            if destination is None or _contains_values(destination, finding):
                break
            snapshot = destination
            evidence = await self._classify_snapshot(case, snapshot, signature)
            if evidence.verdict == "replaced":
                page = await self._get_page(snapshot.url.id)
                is_known = page and page["source"] != "redirect" and page["first_seen"] < case.fetched_at
                if is_permanent or (page and is_known and page["title"] == snapshot.title):
                    return FixEvidence("fixed", "required")
            if evidence.verdict != "redirected":
                return evidence
        return FixEvidence("redirected")

    async def _classify_successors(
        self, case: VerificationCase, finding: Record, signature: ContentSignature
    ) -> FixEvidence | None:
        """Classify the file under the token that its referrer now links to; None if there is no link."""
        url, referrer_url = case.snapshot.url, parse_url(case.referrer)
        referrer = referrer_url and await self._fetch_once(case, referrer_url)
        if referrer is None:
            return None
        if not 0 < referrer.status < 500:
            return FixEvidence("error")
        unsigned_url = get_unsigned_url(url.key)
        links = [link for link in referrer.links if get_unsigned_url(link.key) == unsigned_url]
        evidence = None
        for link in [link for link in links if link.id != url.id][:MAX_SUCCESSORS]:
            if (successor := await self._fetch_once(case, link, case.referrer)) is None:
                return FixEvidence("excluded")
            if _contains_values(successor, finding):
                return FixEvidence("present")
            if evidence is None or evidence.verdict in ("fixed", "restricted"):
                evidence = await self._classify_snapshot(case, successor, signature)
        return FixEvidence("unread") if len(links) > MAX_SUCCESSORS else evidence

    def _get_since(self, case: VerificationCase, finding: Record) -> str | None:
        """Return the time since which the finding's URL has given this same unconfirmed response."""
        key, since = finding.get("pending") or (None, None)
        return since if key == get_response_key(case.snapshot, self._signer) else None

    async def _fetch_once(
        self, case: VerificationCase, url: NormalizedUrl, referrer: str = ""
    ) -> ResponseSnapshot | None:
        if url.href not in case.responses:
            case.responses[url.href] = await self._fetch(url, referrer)
        return case.responses[url.href]

    async def _get_candidates(self, case: VerificationCase) -> ControlCandidates:
        if case.candidates is None:
            case.candidates = await self._find_candidates(case.snapshot.url, case.referrer, case.last_crawl)
        return case.candidates

    async def _get_health(self, case: VerificationCase) -> Health:
        if case.health is None:
            case.health = await self._health_checker.check_health(
                case.snapshot,
                await self._get_candidates(case),
                failure_lifetime=0 if case.is_recheck else FAILURE_LIFETIME,
                requires_sibling=not any(
                    _has_persisted(case, self._get_since(case, f)) for f in case.findings
                ),
            )
        return case.health


def get_response_key(snapshot: ResponseSnapshot, signer: ContentSigner) -> str:
    """Return a key that stays equal while one unrecognised response persists."""
    return " ".join([str(snapshot.status), snapshot.format, *sorted(signer.hash_phrases(snapshot.title))[:3]])


def _contains_values(snapshot: ResponseSnapshot, finding: Record) -> bool:
    """Return whether `snapshot` has the values of `finding`. An unrelated footer number does not count."""
    detections = (detection for detection in snapshot.detections if detection.kind == finding["kind"])
    return any(
        detection.severity != "low" or get_value_hashes(finding).issubset(detection.hashes)
        for detection in detections
    )


def _has_persisted(case: VerificationCase, since: str | None) -> bool:
    return bool(since and parse_timestamp(case.fetched_at) - parse_timestamp(since) >= PERSISTENCE_SECONDS)
