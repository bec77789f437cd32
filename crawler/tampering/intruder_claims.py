"""Detection of any page that an intruder's claim, such as "Owned by …", has replaced."""

import re
from collections.abc import Container

from campuscrawl.reading.document import Document
from campuscrawl.sensitive.patterns import compile_lazily
from campuscrawl.sensitive.results import Detection
from campuscrawl.store.protocol import Record
from campuscrawl.tampering.evidence import TextScanner, build_detection, is_external
from campuscrawl.urls import NormalizedUrl

# A claim starts its line, whereas news and ownership statements use the same words inside a sentence.
_CLAIM = compile_lazily(
    r"""^[\W_]{0,20}
        (?: (?:(?:this|your|the)\ )?(?:(?:web\ ?)?site|page|server|system|you|u)\b
            (?:(?:['’]ve|\ ha(?:s|ve))\ been|\ was|\ were|\ got|(?=\ h))\ (?:h[a4]ck|[o0p]wn|defac)[e3]?d\b
          | (?:(?:oops|sorry|site|website|page)\W{1,3})?
            (?:h[a4]ck|h[a4]x[o0]r|[o0p]wn|def[a4]c|r[o0]{2}t|diretas|hackead)(?:[e3]?d|z|o)?
            \W{1,3}(?:by|por|oleh)\b
          | (?:h[a4]ck|pwn|0wn|defac)[e3]?d\W{0,20}$
          | (?:touch|seiz|stamp|lock)ed\ by\ .{0,40}(?:team|crew|army|squad|hacker)
          | \S{2,30}(?:\ \S{2,20})?\ w[a4]s\ here\W{0,20}$
          | gr[e3]{2}t[sz]\ ?(?:to\b|:)
          | (?:本|此|该|贵|你的|您的)?(?:网站|网页|页面|站点?|服务器)已?经?被.{0,20}(?:黑|入侵|攻陷|攻破|占领)
          | .{0,20}到此一游 | .{0,30}(?:해킹\ ?(?:되었|됐|됨|당했|당함)|에\ 의해\ 해킹) )""",
    re.I | re.M | re.X,
)
#: The words of an ownership statement, which is no claim.
_OWNER = compile_lazily(
    r"\W*owned by (?!.{0,40}\b(?:crew|army|squad|hackers?|cyber|anonymous)\b)"
    r"(?:the |an? |our |.{0,60}(?:universit|college|school|department|office|faculty|library))",
    re.I,
)
_MAX_TEXT_LENGTH = 3000
#: A page with more links into its site still has its menus.
_MAX_OWN_LINKS = 2


def check_intruder_claim(
    document: Document,
    url: NormalizedUrl,
    scanner: TextScanner,
    previous_record: Record,
    known_domains: Container[str] | None,
) -> Detection | None:
    """Detect a claim on a page that has lost its title or most of its text since `previous_record`."""
    text = document.text
    is_flagged = (previous_record.get("baseline") or {}).get("has_claim")
    is_retitled = document.title != (previous_record.get("title") or "")
    is_shortened = len(text) < (previous_record.get("length") or 0) / 2
    is_rewritten = len(text) != previous_record.get("length") and len(document.links) <= _MAX_OWN_LINKS
    if len(text) > _MAX_TEXT_LENGTH or not (is_flagged or is_retitled or is_shortened or is_rewritten):
        return None
    own_link_count = sum(not is_external(link.url, url, known_domains) for link in document.links)
    is_text_replaced = is_flagged or is_shortened or own_link_count <= _MAX_OWN_LINKS
    if not is_text_replaced and scanner.mask_text(document.title) == previous_record.get("title"):
        return None
    content = f"{document.title}\n{text}" if is_text_replaced else document.title
    for claim in _CLAIM.finditer(content):
        line = content[claim.start() :].strip().partition("\n")[0]
        if not _OWNER.match(line) and (own_link_count <= _MAX_OWN_LINKS or len(line) <= 60):
            return build_detection(scanner, "defacement", "high", [f"high {document.title}"], line, "page")
    return None
