"""Fetches as a crawl would record them, written to a real store."""

import itertools
from pathlib import Path

from campuscrawl.config import Config
from campuscrawl.findings import PageObservation, build_finding_writes, list_findings
from campuscrawl.findings.fix_verification import classify_response
from campuscrawl.findings.lifecycle import needs_verdict
from campuscrawl.findings.signature import ContentSigner
from campuscrawl.findings.snapshot import ResponseSnapshot
from campuscrawl.findings.triage import FindingTriage, Selection
from campuscrawl.lists.owners import OwnerRegistry
from campuscrawl.sensitive import SensitiveDataScanner
from campuscrawl.sensitive.results import Detection
from campuscrawl.store.protocol import WriteOperation
from campuscrawl.store.tables import FINDINGS, PAGES
from campuscrawl.timestamps import format_timestamp
from campuscrawl.urls import parse_url

URL = "http://www.example.edu/notice"
TITLE = "Scholarship awards"
ROSTER = "Name, number and amount of each award. " * 60
SIGNER = ContentSigner(SensitiveDataScanner(Config(Path(), {})).hash_value, lambda _: False)


def make_detection(*values, kind="cn_id", severity="high", sample="ID **************123X", location=""):
    return Detection(kind, severity, values or ("a", "b"), sample, location)


def make_footer_detection(value="office"):
    return make_detection(value, kind="mobile", severity="low", sample="Call *******5678")


def accept_finding(store, id, reason="", **options):
    return FindingTriage(store, OwnerRegistry([])).accept_findings(
        Selection([id]), "test", reason, **options
    )[0]


def reopen_finding(store, id):
    return FindingTriage(store, OwnerRegistry([])).reopen_findings(Selection([id]), "test")[0]


class ObservationRecorder:
    """Write pages and their findings to `store`, with timestamps one second apart."""

    def __init__(self, store, start_time=1_700_000_000):
        self.store = store
        self._clock = itertools.count(start_time)

    def build_observation(self, *detections, url=URL, has_password_field=False, kinds=None, **fields):
        """Return the observation of one response, on a site whose control requests all succeed."""
        parsed_url = parse_url(url)
        previous_record = self.store.get(PAGES, [parsed_url.id]).get(parsed_url.id)
        page = {"id": parsed_url.id, "url": url, "host": parsed_url.host, "status": 200, "format": "html",
                "title": TITLE, "text": ROSTER, "referrer": "http://www.example.edu/", "unread": None,
                "redirect": None, **fields}  # fmt: skip
        page["length"] = len(page["text"] or "")
        page["fetched_at"] = format_timestamp(next(self._clock))
        page["flagged"] = bool(detections or (previous_record and previous_record["flagged"]))
        snapshot = ResponseSnapshot(
            parsed_url,
            page["status"],
            page["format"],
            page["title"],
            page["text"] or "",
            detections,
            redirect=parse_url(page["redirect"] or ""),
            unread=page["unread"],
            has_password_field=has_password_field,
        )
        verdicts = {
            finding["kind"]: classify_response(
                snapshot, SIGNER.get_finding_signature(finding), SIGNER
            ).verdict
            for finding in (
                self.store.scan_records(FINDINGS, {"page": parsed_url.id}) if previous_record else ()
            )
            if needs_verdict(finding, detections, page["status"])
        }
        return PageObservation(
            page, detections, verdicts, SIGNER.sign_snapshot(snapshot).encode(), kinds=kinds
        )

    def record_observations(self, *observations):
        pages = [
            WriteOperation("put", PAGES, observation.page)
            for observation in observations
            if observation.kinds is None
        ]
        flagged = [observation for observation in observations if observation.page["flagged"]]
        assert self.store.write([*pages, *build_finding_writes(self.store, flagged)]) == []

    def record_fetch(self, *detections, **fields):
        self.record_observations(self.build_observation(*detections, **fields))

    def get_finding(self, url=URL, **filters):
        [finding] = list_findings(self.store, page=parse_url(url).id, **filters)
        return finding

    def get_state(self, url=URL, **filters):
        return self.get_finding(url, **filters)["state"]
