"""The input from which findings are updated."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from campuscrawl.findings.fix_verification import FixVerdict
from campuscrawl.sensitive.results import Detection
from campuscrawl.store.protocol import Record


@dataclass(frozen=True, slots=True)
class PageObservation:
    """The detections and verdicts of one fetch of a page."""

    #: The masked page record: at least `id`, `url`, `host`, `status` and `fetched_at`.
    page: Record
    detections: Sequence[Detection] = ()
    #: By kind, for stored findings with missing values. A finding without a verdict is unchanged.
    verdicts: Mapping[str, FixVerdict] = field(default_factory=dict)
    #: The encoded signature of a response with detections.
    signature: Record | None = None
    #: See `get_response_key`.
    response_key: str = ""
    #: The kinds that were checked. Set only for the combined client profile fetches, if all were read.
    kinds: Collection[str] | None = None
