"""The lifecycle of a finding, from detection to verified fix."""

from campuscrawl.findings.coverage import compute_coverage
from campuscrawl.findings.lifecycle import build_finding_writes
from campuscrawl.findings.listing import FIELDS, list_findings
from campuscrawl.findings.observation import PageObservation
from campuscrawl.findings.unread import list_unread
from campuscrawl.findings.word_rescan import rescan_words

__all__ = [
    "FIELDS",
    "PageObservation",
    "build_finding_writes",
    "compute_coverage",
    "list_findings",
    "list_unread",
    "rescan_words",
]
