"""The budgets that end a crawler trap without cutting off a finite list.

A URL that was found only on pages without new content is suspected. It matches several trap patterns: its
narrow URL pattern, its wide one, and the shape of its referrer. A suspected page without new content is
charged to the fetch budget of each pattern, and one with new content resets them.

A trap must keep offering new links, whereas the items of a list offer none. Each pattern therefore also
counts its growth: the pages that add links to it. Once the fetch budget is exhausted, a URL with the template
of one of its ancestors is fetched until the growth budget is exhausted too. Any other URL is deferred until
its list stops growing, and is then fetched if the list ended within the growth budget.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from campuscrawl.frontier.tasks import PageTask, TrapSuspicion
from campuscrawl.lists.url_filter import SkipReason
from campuscrawl.urls import NormalizedUrl, from_href, parse_url
from campuscrawl.urls.heuristics import derive_patterns, get_common_directory, get_template
from campuscrawl.urls.normalize import compute_digest

NARROW_BUDGET = 70
WIDE_BUDGET = 100
DATED_BUDGET = 120
SHAPE_BUDGET = 130
#: The growth budget of an undated run that continues from a page with content, as deleted articles do.
LONG_RUN_BUDGET = 150
MAX_SUSPECTED_HOPS = LONG_RUN_BUDGET
#: An item may link to this many templates, such as its print view, without counting as growth.
MAX_BRANCHES = 3
#: A page this many templates below the last page with content counts as growth if it has any new link.
MAX_LINEAGE = 3
MAX_CLAIMED_LINKS = 50_000
#: A list has ended once it has not grown for this long and none of its pages is queued.
DEFERRAL_SECONDS = 2.0
DEFERRED_PRIORITY = -5000

_DATE_VALUE = r"=(?:19|20)\d\d(?:[-&%/]|[01]\d(?:[0-3]\d)?(?:&|$)|$)"
_DATED = re.compile(rf"(/[^?]+/)[^/?]*\?.*{_DATE_VALUE}")
_DATE_IN_URL = re.compile(rf"{_DATE_VALUE}|/(?:19|20)\d\d[-/][01]?\d(?!\d)")


class TrapPattern(NamedTuple):
    """A set of URLs that share a budget. `name` is its counter, and `pattern` is shown to the operator."""

    name: str
    budget: int
    pattern: str

    @property
    def growth_name(self) -> str:
        return f"+{self.name}"


class ExhaustedPattern(NamedTuple):
    """The result for a URL that is skipped, because the pattern with this `name` has no budget left."""

    reason: SkipReason
    name: str


class TrapDeferral(NamedTuple):
    """The result for a URL that must wait until its list stops growing."""

    #: The growth of the lists that led to the URL, to compare with on its next lease.
    growth: int


class ClaimedLinks:
    """The links that this worker has already claimed in the frontier for a page without new content."""

    def __init__(self) -> None:
        self._ids: set[str] = set()

    def add_urls(self, urls: Iterable[NormalizedUrl]) -> list[NormalizedUrl]:
        """Add `urls`, and return those that were not yet present."""
        if len(self._ids) > MAX_CLAIMED_LINKS:
            self._ids.clear()
        added = {url.id: url for url in urls if url.id not in self._ids}
        self._ids.update(added)
        return list(added.values())


def list_patterns(url: NormalizedUrl, shape: str = "") -> list[TrapPattern]:
    """Return the trap patterns of `url`, including one for its referrer's `shape` if that is given."""
    narrow, wide = derive_patterns(url)
    patterns = [
        TrapPattern(compute_digest(f"narrow {narrow}"), NARROW_BUDGET, narrow),
        TrapPattern(compute_digest(wide), WIDE_BUDGET, wide),
    ]
    if dated := _DATED.match(url.path):
        # A calendar's day, week and month views are separate scripts, but one trap.
        patterns.append(TrapPattern(compute_digest(f"dated {url.authority}{dated[1]}"), DATED_BUDGET, wide))
    return (
        [*patterns, TrapPattern(compute_digest(f"{url.authority} {shape}"), SHAPE_BUDGET, wide)]
        if shape
        else patterns
    )


def get_yield_counter(task: PageTask) -> str:
    """Return the counter of pages with new content that were found on pages like the referrer of `task`.

    Each such page raises its list's hop limit by `MAX_SUSPECTED_HOPS`.
    """
    referrer = parse_url(task.referrer)
    return compute_digest(f"harvest {derive_patterns(referrer)[0] if referrer else ''}")


def build_suspicion(url: NormalizedUrl, task: PageTask, shape: str, *, is_error: bool) -> TrapSuspicion:
    """Return the suspicion for links found on the page at `url`, which has no new content."""
    if task.suspicion:
        hop_count, is_long_run = task.suspicion.hop_count, task.suspicion.is_long_run
    else:
        hop_count, referrer = 0, parse_url(task.referrer)
        is_long_run = bool(referrer and get_template(referrer) == get_template(url) and not _is_dated(url))
    lineage = [ancestor.href for ancestor in _extend_lineage(url, task)]
    return TrapSuspicion(hop_count + 1, shape, lineage, is_long_run, is_error)


def get_growth_charges(
    url: NormalizedUrl, task: PageTask, new_links: Sequence[NormalizedUrl]
) -> list[tuple[str, int]]:
    """Return the counter increments for a page without new content that first offers `new_links`."""
    if not task.suspicion or not new_links:
        return []
    lineage = _extend_lineage(url, task)
    templates = set(map(get_template, lineage))
    branch_count = len(set(map(get_template, new_links)))
    if recurring := [link for link in new_links if get_template(link) in templates]:
        # One page of a calendar can link to a month of pages with its own template.
        amount = max(1, sum(map(_is_dated, recurring)))
    elif branch_count > MAX_BRANCHES or len(lineage) == MAX_LINEAGE:
        amount = min(branch_count, MAX_BRANCHES + 1)
    else:
        return []
    return [(trap.growth_name, amount) for trap in list_patterns(url, task.suspicion.shape)]


def list_counter_names(url: NormalizedUrl, task: PageTask, suspicion: TrapSuspicion) -> list[str]:
    """Return the names of the counters that `check_budgets` reads."""
    own_patterns = list_patterns(url, suspicion.shape)
    names = [trap.name for trap in own_patterns]
    names += [trap.growth_name for trap in own_patterns + _list_ancestor_patterns(task)]
    return [*names, get_yield_counter(task)] if suspicion.hop_count > MAX_SUSPECTED_HOPS else names


def check_budgets(
    url: NormalizedUrl, task: PageTask, suspicion: TrapSuspicion, counters: Mapping[str, int]
) -> ExhaustedPattern | TrapDeferral | None:
    """Return why the suspected `url` is skipped or deferred, or None if it may be fetched now."""
    own_patterns, lineage = list_patterns(url, suspicion.shape), _get_lineage(task)
    is_recurring = get_template(url) in map(get_template, lineage)

    def build_result(trap: TrapPattern, detail: str = "") -> ExhaustedPattern:
        pattern = trap.pattern
        if pattern.endswith("/**"):
            pattern = own_patterns[0].pattern if is_recurring else _get_subtree_pattern(url, lineage, pattern)
        detail = detail or f"{trap.budget} pages in a row brought nothing new"
        return ExhaustedPattern(SkipReason("trap", detail, pattern), trap.name)

    def is_endless(trap: TrapPattern) -> bool:
        return counters[trap.growth_name] >= (LONG_RUN_BUDGET if suspicion.is_long_run else trap.budget)

    hop_count = suspicion.hop_count
    if hop_count > MAX_SUSPECTED_HOPS and hop_count > MAX_SUSPECTED_HOPS * (
        1 + counters[get_yield_counter(task)]
    ):
        return build_result(own_patterns[0], f"{MAX_SUSPECTED_HOPS} hops brought nothing new")
    exhausted = [trap for trap in own_patterns if counters[trap.name] >= trap.budget]
    if endless := next(filter(is_endless, exhausted), None):
        return build_result(endless)
    if not exhausted or is_recurring:
        return None
    ancestor_patterns = _list_ancestor_patterns(task)
    if suspicion.is_from_error_page or any(map(is_endless, ancestor_patterns)):
        return build_result(exhausted[0])
    growth = sum(counters[trap.growth_name] for trap in ancestor_patterns)
    return None if suspicion.deferred_growth == growth else TrapDeferral(growth)


def _is_dated(url: NormalizedUrl) -> bool:
    return bool(_DATE_IN_URL.search(url.path))


def _get_lineage(task: PageTask) -> list[NormalizedUrl]:
    """Return one URL for each template among the pages without new content that led to `task`."""
    hrefs = task.suspicion.lineage if task.suspicion else ()
    return list(filter(None, map(from_href, hrefs)))


def _extend_lineage(url: NormalizedUrl, task: PageTask) -> list[NormalizedUrl]:
    lineage = _get_lineage(task)
    if get_template(url) in map(get_template, lineage):
        return lineage
    if len(lineage) == MAX_LINEAGE:
        del lineage[1]
    return [*lineage, url]


def _list_ancestor_patterns(task: PageTask) -> list[TrapPattern]:
    return [trap for ancestor in _get_lineage(task) for trap in list_patterns(ancestor)]


def _get_subtree_pattern(url: NormalizedUrl, lineage: Sequence[NormalizedUrl], wide_pattern: str) -> str:
    """Return the deepest directory that holds `url` and `lineage`, if it lies within `wide_pattern`."""
    directory = get_common_directory([url, *lineage])
    return f"{url.authority}{directory}/**" if directory.count("/") > 1 else wide_pattern
