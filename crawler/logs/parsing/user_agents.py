"""Parse User-Agent headers into browser, operating system, device and robot flags."""

import re
from functools import lru_cache
from typing import NamedTuple

import ua_parser

from campuscrawl.config import Config
from campuscrawl.logs.parsing.fields import compute_checksum
from campuscrawl.sensitive import SensitiveDataScanner
from campuscrawl.tampering import CLIENT_PROFILES

#: Real user agents are shorter, and ua-parser's run time grows with the length.
MAX_USER_AGENT_BYTES = 500

_SEARCH_ROBOT_REGEXES = {
    "Google": "googlebot", "Bing": "bingbot|msnbot", "Baidu": "baiduspider", "Sogou": r"sogou[ \w]*spider",
    "Naver": r"\byeti\b|naverbot", "Daum": r"daumoa|\bdaum/", "360": "360spider|haosouspider",
    "Shenma": "yisouspider", "Toutiao": "bytespider", "Yandex": r"yandex\w*bot|yandeximages",
    "Yahoo": "slurp", "DuckDuckGo": "duckduckbot", "Apple": "applebot", "Petal": "petalbot",
}  # fmt: skip
_SEARCH_ROBOT_PATTERNS = [(name, re.compile(pattern)) for name, pattern in _SEARCH_ROBOT_REGEXES.items()]
_ROBOT = re.compile(
    r"(?<!cu)bot\b|spider|crawl|scrap|headless|phantomjs|https?://|feed|\brss|monitor|scanner|nikto|sqlmap"
    r"|nmap|zgrab|masscan|nuclei|powershell|lighthouse|preview|indy library|winhttp"
)
# Scripts rarely send a user agent with a browser's prefix.
_BROWSER = re.compile(r"mozilla/\d.*\(|opera|lynx|w3m|e?links|ucweb|mqqbrowser|.*(?:midp|safari/)")


class UserAgent(NamedTuple):
    """A parsed User-Agent header. The field names are Parquet column names."""

    browser: str
    system: str
    device: str
    robot: bool
    #: The name of the search engine that operates this robot, or an empty string.
    robot_of: str
    #: Whether this crawler sent the request.
    own: bool
    agent_hash: int


class UserAgentParser:
    """Parser of User-Agent headers that also recognizes this crawler's own requests."""

    def __init__(self, config: Config, scanner: SensitiveDataScanner) -> None:
        # Some browser and device names are substrings of the header, so they need masking.
        self._mask = lru_cache(maxsize=10_000)(scanner.mask_text)
        self._own_token = re.compile(
            rf"\b(?:campuscrawl|{re.escape(config['ROBOTSTXT_USER_AGENT'].lower())})\b"
        )
        agents = config["USER_AGENT"], *(headers["User-Agent"] for headers in CLIENT_PROFILES.values())
        self._own_agents = tuple(agent.lower() for agent in agents if agent)

    def parse_header(self, header: bytes | None) -> UserAgent:
        """Parse the User-Agent `header`, which is None if the log format has no such field.

        An empty header indicates a robot; a missing field does not.
        """
        if header is None:
            return UserAgent("Other", "Other", "Other", False, "", False, 0)
        text = header[:MAX_USER_AGENT_BYTES].decode(errors="replace")
        parsed, lower = ua_parser.parse(text).with_defaults(), text.lower()
        engine = next((name for name, pattern in _SEARCH_ROBOT_PATTERNS if pattern.search(lower)), "")
        is_robot = bool(
            engine or parsed.device.family == "Spider" or _ROBOT.search(lower) or not _BROWSER.match(lower)
        )
        is_own = bool(self._own_token.search(lower)) or (is_robot and lower.startswith(self._own_agents))
        names = "campuscrawl" if is_own else parsed.user_agent.family, parsed.os.family, parsed.device.family
        browser, system, device = map(self._mask, names)
        return UserAgent(
            browser, system, device, is_robot or is_own, engine, is_own, compute_checksum(header)
        )
