"""robots.txt parsing by RFC 9309. This module selects groups by product token; Protego matches paths."""

import re
from bisect import bisect_left
from typing import NamedTuple
from urllib.parse import unquote

from protego import Protego
from w3lib.encoding import html_to_unicode

MAX_BYTES = 500 * 1024
MAX_REDIRECTS = 5
MAX_SECONDS = 24 * 3600

# A partial BOM decodes to U+FFFD, and concatenated files have a BOM on a later line.
_RECORD = re.compile(r"[\s\ufeff\ufffd]*+(user[- ]?agent|[a-z-]++)\s*[: ]\s*:?\s*([^#]*)", re.I)
_TOKEN = re.compile(r"\*(?!\S)|[\w-]*")
_RULES = re.compile(r"allow|dis+al+[oa]w")
_RATE_FIELDS = ("crawl-delay", "request-rate", "visit-time")
_INDEX_ALLOW_RULE = re.compile(r"^Allow: .*/index\.html$", re.M)


class RobotsFile(NamedTuple):
    """The records of a robots.txt that apply to this crawler."""

    rules: str = ""
    crawl_delay: float = 0.0
    sitemaps: tuple[str, ...] = ()

    @classmethod
    def parse(cls, body: bytes, agent: str) -> "RobotsFile":
        if len(body) > MAX_BYTES:
            # A truncated rule would match other paths, so the partial line is dropped.
            body = body[: max(body.rfind(b"\n", 0, MAX_BYTES), body.rfind(b"\r", 0, MAX_BYTES)) + 1]
        product_token = _parse_product_token(agent)
        rules: dict[str, list[str]] = {}
        delays: dict[str, float] = {}
        sitemaps, group, in_rules = [], set[str](), False
        delay_group, has_rate_record = set[str](), False
        for line in re.split(r"[\r\n]+", html_to_unicode("text/plain; charset=utf-8", body)[1]):
            if not (record := _RECORD.match(line)):
                continue
            field, value = record[1].lower(), record[2].strip()
            if field.startswith("user"):
                # Only a rule ends a group's list of agents (RFC 9309, section 2.2.4), but a Crawl-delay
                # applies only to the agents listed since the previous rate record.
                agents = {_parse_product_token(value)} & {product_token, "*"}
                group = (set() if in_rules else group) | agents
                delay_group = (set() if in_rules or has_rate_record else delay_group) | agents
                in_rules = has_rate_record = False
                for name in group:
                    rules.setdefault(name, [])
            elif _RULES.fullmatch(field):
                in_rules = True
                for name in group:
                    rules[name] += _normalize_rule(field, value)
            elif field in _RATE_FIELDS:
                has_rate_record = True
                if field == "crawl-delay":
                    delays.update(
                        {name: max(delays.get(name, 0), _parse_delay(value)) for name in delay_group}
                    )
            elif field == "sitemap" and value:
                sitemaps.append(value)
        name = product_token if product_token in rules else "*"
        return cls("\n".join(rules.get(name, ())), delays.get(name, 0.0), tuple(sitemaps))


class RobotsRules:
    """Matches URLs against the `rules` of a RobotsFile."""

    def __init__(self, rules: str) -> None:
        # Protego lets `Allow: /a/index.html` also allow `/a/`, which the RFC does not. Such rules are
        # therefore applied only to URLs that contain `/index.html`.
        other_rules = _INDEX_ALLOW_RULE.sub("", rules)
        self._parser = _parse_rules(other_rules)
        self._index_parser = _parse_rules(rules) if other_rules != rules else self._parser

    def is_allowed(self, url: str) -> bool:
        parser = self._index_parser if "/index.html" in unquote(url) else self._parser
        return parser is None or parser.can_fetch(url, "*")


def _parse_rules(rules: str) -> Protego | None:
    return Protego.parse(f"User-agent: *\n{rules}") if rules else None


def _parse_product_token(agent: str) -> str:
    match = _TOKEN.match(agent.strip().lower())
    return match[0] if match else ""


def _normalize_rule(field: str, path: str) -> list[str]:
    return [f"{'Allow' if field == 'allow' else 'Disallow'}: {path}"] if path else []


def _parse_delay(text: str) -> float:
    number = re.match(r"\d+(?:\.\d*)?|\.\d+", text.replace(",", "."))
    return min(float(number[0]), 1e9) if number else 0.0


def find_disallow_line(rules: str, url: str) -> str | None:
    """Return the longest Disallow line of `rules` that matches `url`, or None if `url` is allowed."""
    if RobotsRules(rules).is_allowed(url):
        return None
    lines = sorted((line for line in rules.split("\n") if line.startswith("Disallow")), key=len, reverse=True)

    def has_match(last_index: int) -> bool:
        return not RobotsRules("\n".join(lines[: last_index + 1])).is_allowed(url)

    return lines[bisect_left(range(len(lines)), True, key=has_match)]
