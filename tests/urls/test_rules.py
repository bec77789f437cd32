import pytest

from campuscrawl.config import Config
from campuscrawl.lists.seeds import SeedEntry
from campuscrawl.lists.url_filter import UrlFilter
from campuscrawl.urls import parse_url
from campuscrawl.urls.heuristics import derive_patterns, to_blacklist_line
from campuscrawl.urls.patterns import SitePattern, SitePatternMap

SEEDS = ["https://www.one.example/start", "http://two.example:8080/news/*", "three.ac.kr"]
BLACKLIST = ["Mail.Three.ac.kr", "*.lab.three.ac.kr", "https://www.one.example/private/", "re:[?&]sort="]


@pytest.mark.parametrize(
    ("url", "reason"),
    [
        ("http://one.example:81/any", None),
        ("http://sub.one.example/", "out_of_scope"),
        ("http://one.example.evil.example/", "out_of_scope"),
        ("http://www.two.example:8080/news/1", None),
        ("http://two.example/news/1", "out_of_scope"),
        ("http://two.example:8080/newsletter", "out_of_scope"),
        ("https://a.b.three.ac.kr/", None),
        ("https://notthree.ac.kr/", "out_of_scope"),
        ("https://mail.three.ac.kr:8443/", "blacklisted"),
        ("https://lab.three.ac.kr/", "blacklisted"),
        ("https://x.lab.three.ac.kr/", "blacklisted"),
        ("http://one.example/%70rivate/x", "blacklisted"),
        ("http://one.example/?a=1&sort=up", "blacklisted"),
        ("http://one.example/film.MP4", "media"),
        ("http://one.example/index.php/File:Tour.mp4", None),
        ("http://one.example/logout", "action"),
        ("http://one.example/Log%20Out", "action"),
        ("http://one.example/list.php?del=0", None),
        ("http://one.example/list.php?del=07", "action"),
        ("http://one.example/remove/2020/a.html", None),
        ("http://one.example/remove/12/a.pdf", None),
        ("http://one.example/remove/12/page/2.html", "action"),
        ("http://one.example/remove/2020/", "action"),
        ("http://one.example/uat/actionLogout.do", "action"),
        ("http://one.example/index.php?action=delete&id=3", "action"),
        ("http://one.example/post/3/delete", "action"),
        ("http://one.example/board/deleteArticle.do?id=3", "action"),
        ("http://one.example/sql-delete.html", None),
        ("http://one.example/help/how-to-logout-safely", None),
        ("http://one.example/model.php?id=1", None),
        ("http://one.example/delegation.do?id=1&mode=delivery", None),
        ("http://one.example/search?q=delete", None),
        ("http://one.example/" + "x" * 2100, "trap"),
        ("http://one.example/" + "/".join(map(str, range(25))), "trap"),
        ("http://one.example/a/b/a/b/a/b/x", "trap"),
        ("http://one.example/a/a/x", None),
        ("http://one.example/2001/01/01/01/", None),
        ("http://one.example/?" + "&".join(f"p{n}=1" for n in range(25)), "trap"),
        ("http://one.example/in?to=/in%3Fto%3D/in%253Fto%253D/", "trap"),
        ("http://one.example/view?id=1&back=/view%3Flist", None),
    ],
)
def test_skip_reasons(tmp_path, url, reason):
    refusal = UrlFilter(Config(tmp_path), SEEDS, BLACKLIST).get_skip_reason(parse_url(url))
    assert (refusal and refusal.reason) == reason


@pytest.mark.parametrize(
    "line", ["ac.kr", "*.edu.cn", "edu", "ftp://example.edu/", "two words", "re:x", "http://"]
)
def test_invalid_seeds_are_rejected(line):
    with pytest.raises(ValueError, match=r"\w"):
        SeedEntry.parse(line)


@pytest.mark.parametrize("target", ["/cal/2026/03/", "/c.php?y=1&m=2&all", "/a+b/(1)/x", "/新闻/3?页=1"])
def test_a_traps_blacklist_line_matches_its_urls_and_not_the_home_page(target):
    url = parse_url(f"http://one.example:81{target}")
    for pattern in derive_patterns(url):
        lines = SitePatternMap([(SitePattern.parse(to_blacklist_line(pattern)), True)])
        assert lines.get(url)
        assert not lines.get(parse_url("http://one.example:81/"))
