"""Generate two weeks of access and search logs, with addresses from the documentation ranges."""

import random
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

from campuscrawl.demo.campus import list_paths

DAYS = 14
_BROWSERS = (
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/130.0.0.0 "
    "Safari/537.36",
    "Mozilla/5.0 (iPhone; CPU iPhone OS 18_0 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) "
    "Version/18.0 Mobile/15E148 Safari/604.1",
    "Mozilla/5.0 (X11; Linux x86_64; rv:132.0) Gecko/20100101 Firefox/132.0",
)
_ROBOTS = ("Mozilla/5.0 (compatible; Googlebot/2.1)", "Mozilla/5.0 (compatible; Baiduspider/2.0)")
_REFERERS = ("-", "-", "https://www.google.com/", "https://www.baidu.com/s?wd=%E5%A5%96%E5%AD%A6%E9%87%91")
_SEARCHES = {"scholarship": 3, "奖学金": 4, "장학금": 2, "timetable": 1, "bus": 1, "swimming pool": 0}


def generate_access_log(site: str, origins: Mapping[str, str]) -> str:
    """Return a combined-format log for `site`. `origins` maps each site to its origin."""
    rng = random.Random(site)
    lines = []
    for time in _generate_times(rng, 300):
        agent = rng.choice(_ROBOTS if rng.random() < 0.15 else _BROWSERS)
        address = f"{rng.choice(['192.0.2', '192.0.2', '198.51.100', '203.0.113'])}.{rng.randint(1, 60)}"
        orphan = rng.random() < 0.02
        paths = (
            ["/backup/site.zip"] if orphan else ["/", *rng.sample(list_paths(site)[1:], rng.randint(0, 3))]
        )
        _, day, month, year, time_of_day, _ = format_datetime(time).split()
        referer = "-" if orphan else rng.choice(_REFERERS)
        for path in paths:
            date = f"{day}/{month}/{year}:{time_of_day} +0000"
            lines.append(f'{address} - - [{date}] "GET {path} HTTP/1.1" 200 2048 "{referer}" "{agent}"\n')
            referer = origins[site] + path
    return "".join(lines)


def generate_search_log() -> str:
    """Return a log of site searches."""
    rng = random.Random(0)
    searches = (
        (time, *rng.choices(list(_SEARCHES.items()), range(6, 0, -1))[0])
        for time in _generate_times(rng, 120)
    )
    return "".join(
        f"{time:%Y-%m-%d %H:%M:%S},000 [INFO] - {{word: {word}, total: {total}, category: all}}\n"
        for time, word, total in searches
    )


def _generate_times(rng: random.Random, count: int) -> list[datetime]:
    midnight = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    return sorted(
        midnight - timedelta(days=rng.randint(1, DAYS), hours=-rng.triangular(0, 24, 13))
        for _ in range(count)
    )
