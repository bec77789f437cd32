"""Secrets: private keys, cloud tokens, passwords and password hashes."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from ahocorasick_rs import BytesAhoCorasick, MatchKind

from campuscrawl.sensitive import password_hashes, password_settings
from campuscrawl.sensitive.detector import Hit
from campuscrawl.sensitive.patterns import compile_lazily
from campuscrawl.sensitive.results import Severity
from campuscrawl.sensitive.secret_context import (
    get_surroundings,
    is_article,
    is_illustration,
    is_placeholder,
    is_template,
)
from campuscrawl.sensitive.text import Text

# Each key lists literal prefixes. Its pattern is tried only at the offsets where one of them occurs.
_TOKENS = {
    "AKIA ASIA": r"[A-Z2-7]{4}[A-Z0-9]{16}",  # AWS
    "LTAI": r"LTAI[0-9A-Za-z]{12,26}",  # Alibaba Cloud
    "AKID": r"AKID[0-9A-Za-z]{32}",  # Tencent Cloud
    "AIza": r"AIza[\w-]{35}",  # Google
    "GOCSPX-": r"GOCSPX-[\w-]{28}",
    "ghp_ gho_ ghu_ ghs_ ghr_": r"gh._[0-9A-Za-z]{36,255}",
    "github_pat_": r"github_pat_\w{50,255}",
    "glpat-": r"glpat-[\w-]{20,255}",
    "xoxb- xoxp- xoxa- xoxs-": r"xox.-\d[0-9A-Za-z-]{20,255}",  # Slack
    "sk_live_ rk_live_": r".k_live_[0-9A-Za-z]{20,255}",  # Stripe
    "sk-": r"sk-(?:(?:proj|ant|svcacct)-[\w-]{40,255}|[0-9A-Za-z]{32,64})",
    "hf_ npm_": r"[a-z]+_[0-9A-Za-z]{34,36}",
}
_KEYS = {
    "PRIVATE": r"PRIVATE KEY(?: BLOCK)?-----\s*(?:[\w-]+: .{0,80}\s+){0,4}"
    r"(?P<value>(?=[0-9A-Za-z+/]{20})(?:(?:\s*+[0-9A-Za-z+/=]++)++(?=\s*-----END)"
    r"|(?:\s{0,20}+[0-9A-Za-z+/=]{16,}+)++))",
    "ccountKey= ccessKey=": r"\w+=(?P<value>[0-9A-Za-z+/]{40,}=*)",  # Azure
    "ecret_access_key ECRET_ACCESS_KEY ecretAccessKey ccessKeySecret ccess_key_secret ecretKey": (
        r"""\w+["']?\s{0,9}[=:]\s{0,9}["']?(?P<value>[0-9A-Za-z+/]{30,60})(?![\w+/(])"""
    ),
}
_LOGIN = compile_lazily(
    r"""://[^\s/:@"'<>]{0,100}:(?!\d{1,5}[/?#,;)])([^\s"'<>\x80-\U0010ffff]{1,100})@(?=[\w\[])""", re.A
)
_LOCAL_HOST = compile_lazily(r"127\.0\.0\.1|[\w-]++(?!\.\w)")
_EXAMPLE_HOST = compile_lazily(
    r"(?:(?:www\.)?example\.(?:com|org|net)|(?:my|some|your)?host(?:name)?)(?![\w-]|\.\w)"
)
_ORACLE_LOGIN = compile_lazily(r"""jdbc:oracle:\w+:\w+/([^\s@"'<>]{1,100})@""", re.A)
_PARAMETER = compile_lazily(
    r"""(?:pass(?:word|wd)|pwd)(?:=|\ ?=\ ?(?=["']))["']?((?:[^\s;&"'<>]|(?<=-)\n(?=\w)){1,100})""",
    re.A | re.I,
)
_CONNECTION = compile_lazily(
    r"jdbc:|\b(?:server|data source|(?:db_)?host|db_?name|database|initial catalog|dsn|uid|user id) ?=", re.I
)
_CLIENT_OPTION = compile_lazily(
    r"""(?:mysql(?:dump|admin)?|sshpass)(?: [^\n|;]{0,200}?)?(?: -p| --password=|(?<=sshpass) -p )["']?"""
    r"""(?=\S*(?:\d|[a-z][A-Z]))(?=\S*[A-Za-z])([^\s"']{6,100})"""
)
_QUOTED_ARGUMENT = compile_lazily(
    r"""(?:IDENTIFIED BY |ConvertTo-SecureString |\.login\(["'][^"'\s]+["'][,\t] ?)"""
    r"""["'](?=[^"']*\d)([^"'\s]{6,100})["']"""
)
#: A line of .pgpass, from its port.
_PGPASS_ENTRY = compile_lazily(r":5432:[\w*-]+:[\w.-]+:(\S{6,100})$", re.M)
_CONNECT_FUNCTIONS = "mysql_connect mysql_pconnect mysqli_connect mysqli( PDO( getConnection("
_CONNECT_CALL = compile_lazily(
    r"""(?:mysqli?_p?connect|mysqli|PDO|getConnection)\(\s*(?:["'][^"'\n]{1,200}["']\s*[,\t]\s*){2}
        ["']([^"'\s]{6,100})["']""",
    re.X,
)
#: In source code, an argument such as `password=password,` passes a variable on.
_VARIABLE = compile_lazily(
    r"[A-Za-z_][A-Za-z_.]*\d?[,)].*|[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)+\W*|\W+|\\.*|[\w.]+\(.*"
)
_SQL_KEYWORDS = ("INSERT ", "insert ", "REPLACE INTO", "FROM stdin")
_EXAMPLE = compile_lazily(r"EXAMPLE|(.)\1{7}", re.I)
#: An article that shows more hashes than this is no explanation of their format.
_MAX_QUOTED_HASHES = 2

#: Returns the secret for a keyword at an offset of a text.
_Rule = Callable[[str, int], Hit | None]


class SecretDetector:
    """Detects private keys, API tokens, passwords and password hashes."""

    def __init__(self) -> None:
        tokens = {
            key: rf"(?<![0-9A-Za-z])(?P<value>{token})(?![0-9A-Za-z])" for key, token in _TOKENS.items()
        }
        rules: dict[str, _Rule] = {
            prefixes: partial(_find_key, compile_lazily(pattern, re.A))
            for prefixes, pattern in (tokens | _KEYS).items()
        }
        rules[password_settings.KEYWORDS] = _find_password
        rules[password_hashes.PREFIXES] = password_hashes.find_named_hash
        rules["jdbc:oracle:"] = partial(_find_login, _ORACLE_LOGIN)
        rules["mysql sshpass"] = partial(_find_login, _CLIENT_OPTION)
        rules["IDENTIFIED ConvertTo-SecureString .login("] = partial(_find_login, _QUOTED_ARGUMENT)
        rules[":5432:"] = partial(_find_login, _PGPASS_ENTRY)
        rules[_CONNECT_FUNCTIONS] = partial(_find_login, _CONNECT_CALL)
        self._rules = [(prefix, rule) for prefixes, rule in rules.items() for prefix in prefixes.split()]
        prefixes = [*(prefix for prefix, _ in self._rules), *_SQL_KEYWORDS]
        self._prefixes = BytesAhoCorasick([prefix.encode() for prefix in prefixes], MatchKind.LeftmostLongest)

    def find(self, text: Text) -> Iterator[Hit]:
        plain = text.plain
        # Every link has "://", but few pages have "@" as well.
        for match in _LOGIN.finditer(plain) if "@" in plain else ():
            if hit := _find_login(_LOGIN, plain, match.start()):
                yield hit
        hashes, has_sql_rows = [], False
        for index, start, _ in self._prefixes.find_matches_as_indexes(text.ascii):
            if index >= len(self._rules):
                has_sql_rows = True
            elif hit := self._rules[index][1](plain, start):
                if hit.certain and password_hashes.is_named_hash(hit.value):
                    hashes.append(hit)
                else:
                    yield hit
        # A dump has thousands of hashes, so only its two ends are checked for the signs of an example.
        if hashes and not all(is_illustration(plain, hit.start) for hit in (hashes[0], hashes[-1])):
            is_quoted = len({hit.value for hit in hashes}) <= _MAX_QUOTED_HASHES and is_article(plain)
            yield from (hit._replace(severity="medium") if is_quoted else hit for hit in hashes)
        if has_sql_rows:
            yield from password_hashes.iter_dumped_digests(text)


def _find_key(pattern: re.Pattern[str], plain: str, offset: int) -> Hit | None:
    if not (match := pattern.match(plain, offset)):
        return None
    value = "".join(match["value"].split())
    is_real = match[0].startswith("PRIVATE") or not _EXAMPLE.search(value)
    # A key in an example may still be a working one.
    severity: Severity = "medium" if is_illustration(plain, offset) else "high"
    return Hit("secret", *match.span("value"), value, severity, certain=is_real)


def _find_login(pattern: re.Pattern[str], plain: str, offset: int) -> Hit | None:
    match = pattern.match(plain, offset)
    if not match or is_template(match[1]):
        return None
    # A later "@" in the path extends the match.
    password = re.sub(r"(?<=...)@[\w.-]+/.*", "", match[1])
    is_default = match[0].startswith(f"://{match[1]}:") and _LOCAL_HOST.match(plain, match.end())
    is_example = is_default or _EXAMPLE_HOST.match(plain, match.end()) or is_placeholder(password)
    is_certain = not is_example and not is_illustration(plain, offset)
    return Hit("secret", *match.span(1), match[1], certain=is_certain)


def _find_password(plain: str, offset: int) -> Hit | None:
    """Return a setting's value, or else a parameter's, which is certain only in a connection string."""
    if hit := password_settings.find_setting(plain, offset):
        return hit
    match = _PARAMETER.match(plain, offset)
    if not match or is_template(value := "".join(match[1].split())):
        return None
    # Within a connection string, which is a literal, no value is a variable.
    is_literal = (
        plain[max(0, offset - 2) : offset].rstrip().endswith(";") and match[0][-len(match[1]) - 1] == "="
    )
    is_certain = (
        _CONNECTION.search(get_surroundings(plain, offset, 200, 200))
        and not is_placeholder(value)
        and ((is_literal and any(map(str.isdigit, value))) or not _VARIABLE.fullmatch(value))
        and not is_illustration(plain, offset)
    )
    return Hit("secret", *match.span(1), value, certain=bool(is_certain))
