"""Property tests: the URL, robots.txt and schedule parsers terminate quickly on any input."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from campuscrawl.cluster.schedule import WeeklySchedule
from campuscrawl.config import Config
from campuscrawl.download.robots import MAX_BYTES, RobotsFile, RobotsRules
from campuscrawl.errors import CampusError
from campuscrawl.urls import heuristics, parse_url
from campuscrawl.urls.patterns import SitePattern, SitePatternMap

seeded = settings(derandomize=True, deadline=None)


def build_text_strategy(*pieces):
    return st.lists(st.sampled_from(pieces)).map("".join)


targets = build_text_strategy(
    *"/?&=.;*+(),%a1F_- 中", "%2e", "%41", "del", "abcdefgh", "utm_a", ";jsessionid="
)
rule_lines = build_text_strategy(
    *"/*$%#: \n\r\0a1.中", "User-agent:", "Disallow:", "Allow:", "Crawl-delay:", "Sitemap:"
)
spans = build_text_strategy(*":-, ~019", "mon", "Sat", "weekends", "22:00", "24:00", "6:30")


@seeded
@given(targets)
def test_url_matches_the_blacklist_lines_of_its_patterns(target):
    url = parse_url(f"http://one.example/{target}")
    for pattern in heuristics.derive_patterns(url):
        assert SitePatternMap([(SitePattern.parse(heuristics.to_blacklist_line(pattern)), True)]).get(url)


@seeded
@given(targets)
def test_a_url_is_matched_by_itself_as_a_prefix(target):
    url = parse_url(f"http://one.example/{target.replace('*', '')}")
    assert SitePatternMap([(SitePattern.parse(url.href), True)]).get(url)


@seeded
@given(rule_lines, st.binary(max_size=4))
def test_another_agents_group_cannot_override_a_disallow(text, noise):
    body = b"User-agent: ours\nDisallow: /private\nUser-agent: other\n" + text.encode() + noise
    assert not RobotsRules(RobotsFile.parse(body, "ours").rules).is_allowed("http://one.example/private")
    assert RobotsFile.parse(b"User-agent: *\n" + text.encode() + noise, "ours").crawl_delay >= 0


@seeded
@given(span=spans, moments=st.booleans())
def test_window_is_rejected_or_has_a_next_time(tmp_path_factory, span, moments):
    with suppress(CampusError):
        week = WeeklySchedule(Config(tmp_path_factory.getbasetemp()), [span], moments=moments)
        assert 0 < week.find_next_time(0) <= 7 * 86400


# With a pattern that backtracks, each of these would outlast the suite's timeout.
def test_long_directory_names_are_not_a_trap():
    assert not heuristics.find_violated_rule(
        parse_url("http://one.example/" + "/".join(c * 90 for c in "abcdefghij"))
    )


@pytest.mark.parametrize("piece", ["a", "f", "Del", "_del"])
def test_huge_url_has_a_pattern(piece):
    url = parse_url("http://one.example/" + piece * 200_000)
    assert not heuristics.is_action(url)
    assert heuristics.derive_patterns(url)[0] == "one.example" + url.path


def test_robots_line_of_spaces_is_ignored():
    body = b"a" + b"\t" * (MAX_BYTES - 99) + b"\nUser-agent: *\nDisallow: /x\n"
    assert RobotsFile.parse(body, "ours").rules == "Disallow: /x"
