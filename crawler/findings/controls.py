"""Selection of stored pages for control requests, and comparison of their responses."""

from bisect import insort
from collections import defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

from campuscrawl.findings.signature import ContentSigner, get_share, is_retained
from campuscrawl.findings.snapshot import ResponseSnapshot
from campuscrawl.store.protocol import Record, StoreBackend
from campuscrawl.store.tables import FINDINGS, PAGES
from campuscrawl.urls import NormalizedUrl, parse_url
from campuscrawl.urls.heuristics import derive_patterns

#: The response is the stored page, a different page, the suspect response, or another failure.
ControlResult: TypeAlias = Literal["match", "changed", "echo", "error"]

MAX_SIBLINGS = 4
MAX_ANCESTORS = 3
#: A front page with this many new phrases, under its old title, has new headlines.
_MIN_HEADLINE_COUNT = 3
_FIELDS = ("id", "url", "address", "status", "format", "title", "text", "length", "signature", "referrer",
           "source", "unread", "redirect", "cookies")  # fmt: skip


class ControlCandidates(NamedTuple):
    """Stored pages that last returned status 200 and were read in full."""

    #: Of the narrowest URL pattern that has any page without a finding.
    siblings: list[Record]
    #: The referrer, its referrer and so on.
    ancestors: list[Record]
    home: list[Record]
    #: Siblings with findings, which may be removed together with the URL, and other pages of the origin.
    others: list[Record]

    @property
    def template_pages(self) -> list[Record]:
        return [*self.siblings[:2], *self.ancestors[:1], *self.home]


class ControlIndex:
    """A few page ids for each URL pattern of one host. Both methods block on the store."""

    def __init__(self, store: StoreBackend, host: str) -> None:
        self._store = store
        findings = store.scan_records(FINDINGS, {"host": host, "severity": ["high", "medium"]}, ["page"])
        flagged_ids = {finding["page"] for finding in findings}
        #: By pattern and whether they have findings: the first crawl and the id of its oldest pages.
        self._entries: dict[tuple[str, bool], list[tuple[int, str]]] = defaultdict(list)
        fields = ["url", "address", "status", "unread", "redirect", "cookies", "first_crawl"]
        for page in store.scan_records(PAGES, {"host": host, "status": 200}, fields):
            if _is_usable(page) and (url := get_page_url(page)):
                for group in {*_get_patterns(url), url.origin}:
                    entries = self._entries[group, page["id"] in flagged_ids]
                    insort(entries, (page.get("first_crawl") or 0, page["id"]))
                    del entries[MAX_SIBLINGS + 1 :]

    def find_candidates(self, url: NormalizedUrl, referrer: str, last_crawl: int | None) -> ControlCandidates:
        """Omit pages first seen after `last_crawl`, which stored `url`: an outage may have added them."""

        def get_ids(groups: Sequence[str], is_flagged: bool) -> list[str]:
            for group in groups:
                entries = self._entries.get((group, is_flagged), ())
                if ids := [id for crawl, id in entries if id != url.id and crawl <= (last_crawl or crawl)]:
                    return ids[:MAX_SIBLINGS]
            return []

        groups, home = _get_patterns(url), parse_url(f"{url.origin}/")
        sibling_ids, home_ids = get_ids(groups, False), [home.id] if home and home.id != url.id else []
        other_ids = [*get_ids([url.origin], False)[:2], *get_ids([*groups, url.origin], True)[:2]]
        pages = self._store.get(PAGES, list({*sibling_ids, *home_ids, *other_ids}), _FIELDS)
        siblings, homes, others = (
            [pages[id] for id in ids if id in pages and _is_usable(pages[id])]
            for ids in (sibling_ids, home_ids, other_ids)
        )
        return ControlCandidates(siblings, self._get_ancestors(url, referrer), homes, others)

    def _get_ancestors(self, url: NormalizedUrl, referrer: str) -> list[Record]:
        ancestors: list[Record] = []
        while len(ancestors) < MAX_ANCESTORS and (parent := parse_url(referrer)) and parent.id != url.id:
            page = self._store.get(PAGES, [parent.id], _FIELDS).get(parent.id)
            if page is None:
                break
            ancestors.append(page)
            referrer = page.get("referrer") or ""
        return [page for page in ancestors if _is_usable(page)]


def get_page_url(page: Record) -> NormalizedUrl | None:
    return parse_url(page.get("address") or page["url"])


def compare_control(
    control: ResponseSnapshot,
    page: Record,
    suspect: ResponseSnapshot,
    signer: ContentSigner,
    home: Sequence[Record],
    *,
    is_index: bool,
) -> ControlResult:
    """Compare `control` with its stored `page`. `is_index` marks a page whose headlines may all change."""
    if control.redirect and control.is_redirect:
        same_target = suspect.redirect and _get_path(control.redirect) == _get_path(suspect.redirect)
        return "echo" if same_target else "changed" if suspect.is_redirect else "error"
    if control.status != 200 or control.unread:
        return "echo" if control.status == suspect.status else "error"
    old = signer.get_page_signature(page)
    title, body = signer.hash_phrases(control.title), signer.hash_phrases(control.text)
    suspect_body = signer.hash_phrases(suspect.text)
    is_suspect_page = suspect.status == 200 and not suspect.is_redirect
    same_title = title == old.title and control.format == old.format
    if is_suspect_page and body == suspect_body and (body or not same_title):
        return "echo"
    if page.get("text") is None and not page.get("signature"):
        # Format version 1 kept only the title and the length of a page without stored text.
        return "match" if same_title and abs(len(control.text) - old.length) <= old.length / 10 else "changed"
    template = suspect_body.union(
        old.title, *(signer.get_page_signature(p).phrases for p in home if p != page)
    )
    own, added = old.phrases - template, body - old.phrases
    if is_retained(own, body):
        return "match"
    if not added:
        is_empty_template = bool(own) and not own & body and (is_suspect_page or not is_index)
        return "match" if same_title and not is_empty_template else "echo" if is_suspect_page else "error"
    # An error page also prints the URL and a request id, which differ between the two responses.
    if get_share(added - signer.hash_phrases(control.url.href), suspect_body) >= 0.25:
        return "echo"
    has_new_headlines = is_index and len(added) >= max(_MIN_HEADLINE_COUNT, len(own) / 2)
    return "match" if same_title and title and has_new_headlines else "changed"


def _is_usable(page: Record) -> bool:
    needs_cookie = page.get("cookies") == "needs"
    return page["status"] == 200 and not (page.get("unread") or page.get("redirect") or needs_cookie)


def _get_patterns(url: NormalizedUrl) -> list[str]:
    """Return the patterns that `url` belongs to, narrowest first. The root directory is none of them."""
    narrow, wide = derive_patterns(url)
    directory = narrow.partition("?")[0].rpartition("/")[0]
    if "/" not in directory:
        return [narrow, wide]
    site, application, *_ = directory.split("/")
    return [narrow, f"{narrow.partition('?')[0]}?**", f"{directory}/", f"{site}/{application}/**"]


def _get_path(url: NormalizedUrl) -> str:
    return url.path.partition("?")[0]
