"""Detect robots that send a browser's user agent, by their request pattern."""

from campuscrawl.logs.backends.protocol import LogBackend
from campuscrawl.logs.parsing.timestamps import SECONDS_PER_DAY

#: A client that requests this many pages in a minute or a day, and no static file, is a robot.
ROBOT_PAGES_PER_MINUTE, ROBOT_PAGES_PER_DAY = 60, 1000
#: A client with at least this many requests in a day, 90% of them pages with status 4xx, is a scanner.
MIN_SCANNER_REQUESTS = 20

_VISITOR_DAYS_QUERY = f"""
SELECT visitor, time // {SECONDS_PER_DAY} AS day, count(*) AS requests, bool_and(page) AS only_pages,
       count(*) FILTER (page AND status BETWEEN 400 AND 499) AS client_errors,
       bool_or(path = '/robots.txt') AS read_robots_txt
FROM stored WHERE NOT robot AND path != '' GROUP BY ALL
HAVING read_robots_txt OR requests >= {MIN_SCANNER_REQUESTS}
"""
_ROBOTS_QUERY = f"""
SELECT visitor, day FROM visitor_days
WHERE read_robots_txt OR client_errors >= 0.9 * requests
   OR (only_pages AND requests >= {ROBOT_PAGES_PER_DAY})
UNION
SELECT visitor, min(time) // {SECONDS_PER_DAY} FROM stored
WHERE (visitor, time // {SECONDS_PER_DAY}) IN (
    SELECT visitor, day FROM visitor_days WHERE only_pages AND requests >= {ROBOT_PAGES_PER_MINUTE}
)
GROUP BY visitor, time // 60 HAVING count(*) >= {ROBOT_PAGES_PER_MINUTE}
"""
_VISITS_QUERY = f"""
SELECT requests.*, NOT robot AND robots.day IS NULL AS is_human,
       is_human AND page AND method IN ('GET', 'POST') AND status IN (200, 203, 304) AS is_page_view
FROM requests LEFT JOIN robots ON robots.visitor = requests.visitor AND robots.day = time // {SECONDS_PER_DAY}
"""


def create_visits(backend: LogBackend) -> None:
    """Create the view `visits`: the selected requests with the flags `is_human` and `is_page_view`.

    Each address and user agent pair is classified per whole UTC day, regardless of the date filter.
    """
    backend.create_view("visitor_days", _VISITOR_DAYS_QUERY, materialize=True)
    backend.create_view("robots", _ROBOTS_QUERY, materialize=True)
    backend.create_view("visits", _VISITS_QUERY)
