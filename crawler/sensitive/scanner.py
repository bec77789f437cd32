"""Runs every detector over a document and returns only masked text."""

import hashlib
import sys
from collections.abc import Iterable, Sequence
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from urllib.parse import unquote

from ahocorasick_rs import AhoCorasick

from campuscrawl.config import Config
from campuscrawl.reading.document import Document, ExtractedLink, Part
from campuscrawl.sensitive.accounts import BankAccountDetector, resolve_account_overlaps
from campuscrawl.sensitive.credentials import SecretDetector
from campuscrawl.sensitive.detector import UNVERIFIED, Hit, ValueDetector, load_custom_detectors
from campuscrawl.sensitive.driver_licenses import DriverLicenseDetector
from campuscrawl.sensitive.exposed_files import find_exposed_file
from campuscrawl.sensitive.label_patterns import OTHER
from campuscrawl.sensitive.locations import describe_location, find_continuation_parts
from campuscrawl.sensitive.masking import KnownValues, TextBatch, is_masked
from campuscrawl.sensitive.national_ids import CN_ID, CN_ID_FLOAT, KR_RRN, US_SSN
from campuscrawl.sensitive.numbers import NumberDetector
from campuscrawl.sensitive.passports import PassportDetector
from campuscrawl.sensitive.patterns import compile_lazily
from campuscrawl.sensitive.payments import CARD, IbanDetector
from campuscrawl.sensitive.phone_numbers import MOBILE
from campuscrawl.sensitive.phrases import WordDetector
from campuscrawl.sensitive.results import Detection, ScanResult, Severity, is_confidential
from campuscrawl.sensitive.rosters.detector import build_detection, find_rosters
from campuscrawl.sensitive.samples import build_value_sample, build_word_sample
from campuscrawl.sensitive.secret_context import is_code_sample
from campuscrawl.sensitive.text import Text
from campuscrawl.sensitive.unverified import find_unverified_values
from campuscrawl.sensitive.url_values import UrlValues, build_url_value_records

_SEVERITIES: tuple[Severity, ...] = ("low", "medium", "high")
#: More values than this are real data, even in a test or a terminal session.
_MAX_SAMPLE_VALUES = 3
_HYPHENATED_ID = compile_lazily(r"(?<!\d[.-])(?:\d{6}-\d{7}|\d{3}-\d\d-\d{4})")
#: A test suite's data. A directory named just "test" is often a forgotten copy of a site.
_TEST_DATA_PATH = compile_lazily(r"/(?:tests?/(?:[^/?]+/)*fixtures|_test|__tests__|testdata)/")
_NON_ALPHANUMERIC = compile_lazily(r"[^0-9A-Za-z]")
_HEX_TOKEN = compile_lazily(r"[0-9a-f]{16,}|[0-9A-F]{16,}")
_LETTER_DIGIT_BOUNDARY = compile_lazily(r"\d(?=[A-Za-z])|[A-Za-z](?=\d)")


class SensitiveDataScanner:
    """Detects and masks sensitive values and forbidden words. Thread-safe."""

    def __init__(
        self,
        config: Config,
        words: Sequence[str] = (),
        secret: bytes = b"",
        url_values: UrlValues | None = None,
    ) -> None:
        self.url_values = url_values or UrlValues()
        self._settings = config["CAMPUS_PATTERNS"], config["CAMPUS_DETECTORS"]
        self._words = tuple(words)
        self._key = hashlib.blake2b(secret).digest()
        self._detectors: list[ValueDetector] = [
            SecretDetector(),
            IbanDetector(),
            # IDs precede cards: one in eleven Gansu IDs is also a valid UnionPay number.
            NumberDetector([CN_ID, CN_ID_FLOAT, KR_RRN, US_SSN, MOBILE, CARD]),
            PassportDetector(),
            DriverLicenseDetector(),
            BankAccountDetector(),
            *load_custom_detectors(config),
        ]

    @cached_property
    def signature(self) -> str:
        """A digest of the detectors' source code, their settings and the word list."""
        detector_files = (getattr(sys.modules[type(d).__module__], "__file__", None) for d in self._detectors)
        sources = {*Path(__file__).parent.rglob("*.py"), *map(Path, filter(None, detector_files))}
        code = sorted(hashlib.sha256(path.read_bytes()).hexdigest() for path in sources)
        return hashlib.sha256(ascii((code, self._settings, sorted(set(self._words)))).encode()).hexdigest()[
            :24
        ]

    def hash_value(self, value: str) -> str:
        return hashlib.blake2b(value.encode(errors="replace"), key=self._key, digest_size=12).hexdigest()

    def scan_document(self, document: Document, url: str = "") -> ScanResult:
        parts = [Part(document.title, "title"), Part(document.description, "description"), *document.parts]
        links = document.links
        canonical = document.canonical.href if document.canonical else ""
        content = TextBatch([part.text for part in parts], find_continuation_parts(parts))
        names = TextBatch([url, canonical, *(part.location for part in parts), *_flatten_links(links)])
        first_link = 2 + len(parts)

        candidates = self._find_hits(content.text)
        in_content = [hit for hit in candidates if hit.certain]
        in_names = _exclude_link_text_hits(
            self._find_url_hits(names.text), names, first_link + len(links), content.text
        )
        leaks = [hit for hit in in_names if hit.certain]
        unreported = self._find_unreported(content.text, in_content)
        unreported += (hit for hit in candidates if hit.kind == UNVERIFIED)
        # A page often repeats a parameter of its own URL, in its title for example.
        in_own_url = [hit for hit in in_names if names.locate_hit(hit)[0] == 0]
        in_names += self._find_unreported(names.text, [hit for hit in in_names if hit.certain])
        known = KnownValues([*in_own_url, *unreported, *in_content, *leaks])
        content.mask_hits([*in_content, *unreported, *known.find(content.text)])
        names.mask_hits([*in_names, *known.find(names.text)])
        texts, labels = content.get_masked_strings(), names.get_masked_strings()

        detections, name_detections = [], []
        for hits in _group_by_kind([*in_content, *leaks]):
            if any(hit is hits[0] for hit in in_content):
                detections.append(
                    self._detect_values(hits, content.text, _locate_hit(hits[0], content, parts, labels))
                )
            else:
                index = names.locate_hit(hits[0])[0]
                location = "URL" if index == 0 else "name" if 2 <= index < first_link else "link"
                name_detections.append(self._detect_values(hits, names.text, location))
        detections += self._detect_rosters(content, parts, labels, url)
        secrets = (hit for hit in in_content if hit.kind == "secret" and hit.severity == "high")
        secret_indexes = {content.locate_hit(hit)[0] - 2 for hit in secrets}
        has_private_data = any(detection.severity == "high" for detection in detections + name_detections)
        if exposed := find_exposed_file(document, secret_indexes, has_private_data=has_private_data):
            hashes, location = (self.hash_value(exposed.description),), labels[4 + exposed.part_index]
            location = location.removesuffix("file type").removesuffix(" > ") or "file"
            detections.append(
                Detection("exposed_file", exposed.severity, hashes, exposed.description, location)
            )
        if detections and _TEST_DATA_PATH.search(url):
            detections = list(map(_downgrade_test_data, detections))
        is_private = any(is_confidential(each.kind, each.severity) for each in detections + name_detections)
        if words := list(self._word_detector.find(content.text)):
            location = _locate_hit(words[0], content, parts, labels)
            detections.append(self._detect_words(words, content, location, is_confidential=is_private))
        text = "\n".join(text for text, part in zip(texts[2:], document.parts, strict=True) if part.visible)
        masked_links = _rebuild_links(labels[first_link:], links)
        return ScanResult(
            texts[0], texts[1], text, detections + name_detections, masked_links, labels[1] or None, labels[0]
        )

    def mask_text(self, text: str) -> str:
        """Mask every possible value in `text`, labelled or not. For log lines and queries."""
        while True:
            batch = TextBatch([text])
            hits = self._find_hits(batch.text)
            if (masked := self._mask_batch(batch, hits)) == text:
                return text
            # A mask can split a run of digits so that the remainder matches a rule.
            text = masked

    def mask_url(self, url: str) -> str:
        batch = TextBatch([url])
        return self._mask_batch(batch, self._find_url_hits(batch.text))

    def remember_url_values(self, address: str, masked_url: str) -> None:
        """Register the values of `address` that `masked_url` masks, so that later scans mask them."""
        if masked_url != address:
            self.url_values.add_records(build_url_value_records(address, masked_url, self.mask_url(address)))

    def find_words(self, text: str, *, is_confidential: bool = False) -> Detection | None:
        """Return the `word` detection of `text`, which must already be masked."""
        batch = TextBatch([text])
        if not (hits := list(self._word_detector.find(batch.text))):
            return None
        location = describe_location(Part(text), batch.locate_hit(hits[0])[1])
        return self._detect_words(hits, batch, location, is_confidential=is_confidential)

    def has_words(self, text: str) -> bool:
        return any(self._word_detector.find(Text(text)))

    @cached_property
    def _word_detector(self) -> WordDetector:
        return WordDetector(self._words)

    def _find_hits(self, text: Text) -> list[Hit]:
        """Return the hits by start offset, except those inside an IBAN or a random token."""
        found = [hit for detector in self._detectors for hit in detector.find(text) if not is_masked(hit)]
        hits = []
        iban_end = 0
        for hit in sorted(resolve_account_overlaps(found, text), key=attrgetter("start")):
            if hit.end > iban_end and not _is_in_random_token(hit, text):
                hits.append(hit)
                iban_end = hit.end if hit.kind == "iban" else iban_end
        return hits

    def _find_url_hits(self, text: Text) -> list[Hit]:
        return [hit for hit in self._find_hits(text) if hit.certain or _is_masked_in_url(hit, text)]

    def _find_unreported(self, text: Text, hits: Sequence[Hit]) -> list[Hit]:
        """Return the values besides `hits` that are masked but not reported as findings."""
        return [*find_unverified_values(text, hits), *self.url_values.find(text)]

    def _mask_batch(self, batch: TextBatch, hits: list[Hit]) -> str:
        known = KnownValues(hit for hit in hits if hit.certain)
        batch.mask_hits([*hits, *self._find_unreported(batch.text, hits), *known.find(batch.text)])
        return batch.get_masked_strings()[0]

    def _detect_values(self, hits: list[Hit], text: Text, location: str) -> Detection:
        hashes = self._hash_values(hits)
        severity = max({hit.severity for hit in hits}, key=_SEVERITIES.index)
        if hits[0].kind == "mobile":
            in_table = "\t" in text.plain[max(0, hits[0].start - 1) : hits[0].end + 1]
            severity = "low" if len(hashes) < 3 else "high" if in_table or len(hashes) > 4 else "medium"
        elif hits[0].kind != "secret" and severity == "high" and len(hashes) <= _MAX_SAMPLE_VALUES:
            severity = "medium" if all(is_code_sample(text.plain, hit.start) for hit in hits) else "high"
        return Detection(hits[0].kind, severity, hashes, build_value_sample(text, hits[0]), location)

    def _detect_rosters(
        self, content: TextBatch, parts: Sequence[Part], masked_names: Sequence[str], url: str
    ) -> list[Detection]:
        def get_titles(offset: int) -> list[str]:
            part = parts[content.locate_hit(_build_table_hit(offset))[0]]
            return [part.location, parts[0].text, unquote(url.rpartition("/")[2])]

        if not (rosters := find_rosters(content.text, get_titles)):
            return []
        location = _locate_hit(_build_table_hit(rosters[0].start), content, parts, masked_names)
        return [build_detection(rosters, location, self.hash_value)]

    def _detect_words(
        self, hits: list[Hit], batch: TextBatch, location: str, *, is_confidential: bool
    ) -> Detection:
        sample = self.mask_text(build_word_sample(batch, hits[0], is_confidential=is_confidential))
        return Detection("word", hits[0].severity, self._hash_values(hits), sample, location)

    def _hash_values(self, hits: list[Hit]) -> tuple[str, ...]:
        return tuple(map(self.hash_value, dict.fromkeys(hit.value for hit in hits)))


def _downgrade_test_data(detection: Detection) -> Detection:
    is_credential = detection.kind in ("secret", "exposed_file") or detection.categories == ("passwords",)
    return (
        detection._replace(severity="medium") if is_credential and detection.severity == "high" else detection
    )


def _build_table_hit(offset: int) -> Hit:
    return Hit("roster", offset, offset + 1, "")


def _locate_hit(hit: Hit, content: TextBatch, parts: Sequence[Part], masked_names: Sequence[str]) -> str:
    index, offset = content.locate_hit(hit)
    return describe_location(parts[index]._replace(location=masked_names[2 + index]), offset)


def _is_in_random_token(hit: Hit, text: Text) -> bool:
    """Return whether `hit` is a chance match inside a longer token, such as a session ID or a digest.

    A value with only a name or a label attached, as in "tel13912045678", is not.
    """
    if hit.kind == "secret" or (hit.certain and hit.kind == "cn_id"):
        return False
    before = _NON_ALPHANUMERIC.split(text.plain[max(0, hit.start - 64) : hit.start])[-1]
    after = _NON_ALPHANUMERIC.split(text.plain[hit.end : hit.end + 64])[0]
    if _HEX_TOKEN.fullmatch(before + text.plain[hit.start : hit.end] + after):
        # A label such as "cc" is hexadecimal too.
        max_length = 12 if hit.certain and hit.kind != "iban" else 3
        return len(before + after) > max_length and not (before + after).isdigit()
    return not hit.certain and len(_LETTER_DIGIT_BOUNDARY.findall(f"{before} {after}")) > 3


def _is_masked_in_url(uncertain_hit: Hit, text: Text) -> bool:
    """Return whether to mask `uncertain_hit`. File names are often serial numbers; parameters are input."""
    if uncertain_hit.kind in ("mobile", "secret", UNVERIFIED):
        return True
    if uncertain_hit.kind in ("kr_rrn", "us_ssn") and _HYPHENATED_ID.fullmatch(
        text.plain, uncertain_hit.start, uncertain_hit.end
    ):
        return True
    if uncertain_hit.kind not in ("card", "us_ssn") or text.plain[uncertain_hit.start - 1] != "=":
        return False
    is_grouped = uncertain_hit.end - uncertain_hit.start > len(uncertain_hit.value)
    return is_grouped or OTHER not in text.get_labels(uncertain_hit.start, uncertain_hit.end)


def _exclude_link_text_hits(hits: list[Hit], names: TextBatch, first_text: int, content: Text) -> list[Hit]:
    """Drop the hits in anchor texts that also occur in `content`, where their labels classify them."""
    written = [
        names.text.plain[h.start : h.end] if names.locate_hit(h)[0] >= first_text else "" for h in hits
    ]
    if not (texts := list(set(written) - {""})):
        return hits
    in_page = set(AhoCorasick(texts).find_matches_as_strings(content.plain, overlapping=True))
    return [hit for hit, text in zip(hits, written, strict=True) if text not in in_page]


def _group_by_kind(hits: Iterable[Hit]) -> Iterable[list[Hit]]:
    kinds: dict[str, list[Hit]] = {}
    for hit in hits:
        kinds.setdefault(hit.kind, []).append(hit)
    return kinds.values()


def _flatten_links(links: Sequence[ExtractedLink]) -> list[str]:
    return [link.url.href for link in links] + [link.text for link in links]


def _rebuild_links(strings: Sequence[str], links: Sequence[ExtractedLink]) -> list[tuple[str, str, bool]]:
    return list(zip(strings, strings[len(links) :], [link.nofollow for link in links], strict=False))
