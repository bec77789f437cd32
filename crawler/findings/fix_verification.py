"""Classification of a response that lacks the flagged values. Their absence alone proves no fix."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

from campuscrawl.findings.signature import (
    MASK,
    ContentSignature,
    ContentSigner,
    get_sentences,
    get_share,
    is_retained,
)
from campuscrawl.findings.snapshot import ResponseSnapshot
from campuscrawl.store.protocol import Record

#: `fixed` and `restricted` are the finding's new state, and `present` says that the values are still served.
#: The others leave the state as it is, and are stored in `unconfirmed`.
FixVerdict: TypeAlias = Literal[
    "fixed", "restricted", "present",
    "error", "unread", "outage", "redirected", "replaced", "unreachable", "robots", "excluded",
]  # fmt: skip


class FixEvidence(NamedTuple):
    """A provisional verdict, and the control requests that it requires."""

    verdict: FixVerdict
    #: `advisory`: it holds unless the control requests fail. `optional`: one must match, if the site has any.
    control: Literal["none", "advisory", "optional", "required"] = "none"


_UNRECOGNIZED = FixEvidence("replaced")
#: The formats in which a firewall or a failing application can answer.
_MESSAGE_FORMATS = ("html", "text", "csv", "json", "xml")
#: The text that a body can have past `value_offset` when it is cut inside the first value.
_MAX_VALUE_LENGTH = 32
_MAX_PROMPT_LENGTH = 1500
LOGIN_ADDRESS = re.compile(
    r"log[io]n|sign[-_]?[io]n|authserver|(?<![a-z])(?:sso|cas|idp|saml2?|o?auth2?|authorize|adfs)(?![a-z])",
    re.I,
)
_JSON_KEY = re.compile(r'"([^"\n]{1,80})"\s*:')
_JSON_ROWS = re.compile(r"\[\s*\{")


def classify_response(
    snapshot: ResponseSnapshot,
    signature: ContentSignature,
    signer: ContentSigner,
    other_pages: Sequence[Record] = (),
) -> FixEvidence:
    """Compare `snapshot` with the flagged page's `signature`. `other_pages` show the site's template."""
    status = snapshot.status
    if status in (404, 410):
        return FixEvidence("fixed", "required")
    if status in (401, 403) or snapshot.unread == "login":
        return FixEvidence("restricted", "required")
    if snapshot.redirect and snapshot.is_redirect and status < 400:
        if LOGIN_ADDRESS.search(snapshot.redirect.href) and not LOGIN_ADDRESS.search(snapshot.url.href):
            return FixEvidence("restricted", "required")
        if signer.find_new_markers(snapshot, signature) == {"removal"}:
            return FixEvidence("fixed", "required")
        return FixEvidence("redirected")
    if not 200 <= status < 300:
        return FixEvidence("error")
    if snapshot.unread or not snapshot.format or status == 206 or _is_possibly_truncated(snapshot, signature):
        return FixEvidence("unread")
    return _PageComparison(snapshot, signature, signer, other_pages).classify_page()


def _is_possibly_truncated(snapshot: ResponseSnapshot, signature: ContentSignature) -> bool:
    if snapshot.has_end_tag or snapshot.format not in _MESSAGE_FORMATS:
        return False
    if snapshot.is_framed is None:
        return True
    # A server script that crashes mid-page still sends a correctly framed body.
    if signature.has_end_tag and snapshot.has_end_tag is False:
        return True
    if snapshot.is_framed or snapshot.format != signature.format:
        return False
    offset = signature.length if signature.value_offset is None else signature.value_offset
    return MASK not in snapshot.text and len(snapshot.text) <= offset + _MAX_VALUE_LENGTH


class _PageComparison:
    """Compares a complete 2xx response with the signature of the flagged page."""

    def __init__(
        self,
        snapshot: ResponseSnapshot,
        old: ContentSignature,
        signer: ContentSigner,
        other_pages: Sequence[Record],
    ) -> None:
        self._snapshot, self._old, self._signer = snapshot, old, signer
        others = [signer.get_page_signature(page, is_version_1=old.is_version_1) for page in other_pages]
        template = old.title.union(*(other.title | other.prose for other in others))
        title, self._body = self._hash_text(snapshot.title), self._hash_text(snapshot.text)
        self._added = self._body - old.phrases
        self._own_prose = old.prose - template
        self._keeps_title = old.title <= title if old.title else not title
        self._has_own_title = bool(old.title) and all(other.title != old.title for other in others)
        self._keeps_records = is_retained(old.records - template - old.prose, self._body) or (
            old.is_version_1 and self._keeps_title and MASK in snapshot.text
        )
        self._markers = signer.find_new_markers(snapshot, old)

    def classify_page(self) -> FixEvidence:
        snapshot, old = self._snapshot, self._old
        evidence = self._recognize_page()
        if evidence and evidence.control in ("none", "advisory"):
            return FixEvidence("unread") if self._has_possible_screenshot() else evidence
        if snapshot.has_password_field and not old.asks_password and not old.is_substitute:
            return FixEvidence("restricted", "required")
        if "outage" in self._markers:
            return FixEvidence("outage")
        if "removal" in self._markers:
            return FixEvidence("fixed", "optional" if self._keeps_title and old.title else "required")
        if "login" in self._markers and len(snapshot.text) <= _MAX_PROMPT_LENGTH:
            return FixEvidence("restricted", "required")
        if old.is_substitute and snapshot.text and snapshot.format == "html":
            return FixEvidence("fixed", "optional")
        if evidence and self._has_possible_screenshot():
            return FixEvidence("unread")
        return evidence or _UNRECOGNIZED

    def _recognize_page(self) -> FixEvidence | None:
        """Return the evidence that this is the same page or a new version of the file; None if none."""
        snapshot, old = self._snapshot, self._old
        if snapshot.format not in _MESSAGE_FORMATS:
            return FixEvidence("fixed")
        if snapshot.format != "html":
            return self._recognize_data()
        if old.format != "html":
            return None
        if is_retained(self._own_prose, self._body) or (self._keeps_records and not self._own_prose):
            # An error message next to the retained prose may replace data that failed to load.
            is_possible_outage = (
                not self._keeps_records and self._markers == {"outage"} and self._is_message()
            )
            if is_possible_outage:
                return None
            # The retained prose may be a template that no other stored page shows.
            return FixEvidence("fixed", "advisory" if self._added and not self._keeps_records else "none")
        if not self._keeps_title:
            return None
        # What is left could also be the template around an empty or failed query.
        if self._keeps_records or (not self._added and (self._body or not old.prose) and old.phrases):
            return FixEvidence("fixed", "optional")
        had_only_records = not self._own_prose and get_sentences(old.prose - old.title) <= self._body
        return FixEvidence("fixed", "optional") if self._has_own_title and had_only_records else None

    def _recognize_data(self) -> FixEvidence | None:
        snapshot, old, text = self._snapshot, self._old, self._snapshot.text
        rows = [line for line in text.split("\n") if line.strip()]
        if snapshot.format == "csv" and rows and all("\t" in row for row in rows):
            keeps_header = bool(self._hash_text(rows[0]) & old.phrases)
            is_unsigned = old.is_version_1 and len(rows) > 1
            return FixEvidence("fixed") if keeps_header or is_unsigned or len(rows) > 2 else None
        if old.format == "json" and text.strip() == "[]":
            return FixEvidence("fixed", "optional")
        if snapshot.format != old.format or not self._body:
            return None
        if old.format == "csv" and "\t" in text and self._added:
            return None  # a message follows the rows
        if old.format == "json":
            keys = self._hash_text("\n".join(_JSON_KEY.findall(text)))
            keeps_schema = keys <= old.phrases or (old.is_version_1 and '"err' not in text.lower())
            # An error's envelope has the roster's outer keys, but no array.
            if keeps_schema and _JSON_ROWS.search(text):
                return FixEvidence("fixed", "optional")
            if self._added or not ("[" in text or self._keeps_records):
                return None
        keeps_prose = not self._own_prose or is_retained(self._own_prose, self._body)
        if keeps_prose and (self._keeps_records or (old.is_version_1 and len(self._own_prose) > 2)):
            return FixEvidence("fixed", "optional" if self._added else "none")
        return FixEvidence("fixed", "optional") if get_share(self._added, self._body) <= 0.2 else None

    def _is_message(self) -> bool:
        """Return whether the page lost some of its own prose or gained more than a headline."""
        return not self._own_prose <= self._body or len(self._added) > 1

    def _has_possible_screenshot(self) -> bool:
        """Return whether an image was added while the rows with the values disappeared."""
        snapshot, old = self._snapshot, self._old
        if self._keeps_records or "removal" in self._markers or old.image_count is None:
            return False
        return old.value_offset is not None and (snapshot.image_count or 0) > old.image_count

    def _hash_text(self, text: str) -> frozenset[str]:
        return self._signer.hash_phrases(text, is_version_1=self._old.is_version_1)
