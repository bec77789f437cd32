"""Passwords and application secrets that configuration assigns, in any usual syntax."""

import re

from campuscrawl.sensitive.detector import Hit
from campuscrawl.sensitive.password_hashes import is_example_hash
from campuscrawl.sensitive.patterns import compile_lazily
from campuscrawl.sensitive.secret_context import get_surroundings, is_article, is_illustration, is_placeholder

#: One of these occurs in the name of every setting that `find_setting` reports.
KEYWORDS = "pass Pass PASS pw Pw PW redential ecret ECRET _KEY _TOKEN _SALT _authToken"

#: From a keyword to the end of a name that an operator or a last word follows. Most prose fails here.
_NAME_END = compile_lazily(
    r"""(?: pass(?:word|wd|phrase)? | pwd? | redentials? | ecret(?:[_.-]?key(?:_base)?)?
          | _KEY | _TOKEN | _SALT | _authToken )
        (?:[_.]?\d|_(?:prod|live))? (?=[ \t]*["'\]=:<>]|\s+value:|[ \t]+\S{6,200}+[ \t]*$)""",
    re.A | re.I | re.M | re.X,
)
_NAME_START = compile_lazily(r"[\w.-]{0,80}\Z", re.A)
_PASSWORD_NAME = compile_lazily(
    r"""(?: pass(?:word|wd|phrase) | (?:bind|security)[_.]?credentials?
          | (?:^|[_.-]|db|bind|root|require|ftp|smtp|mail|admin|user|store|key|sql|(?-i:(?=P)))(?:pass|pwd?) )
        (?:[_.]?\d|_(?:prod|live))?$""",
    re.I | re.X,
)
_KEY_NAME = compile_lazily(
    r"(?i:secret(?:[_.-]?key(?:_base)?)?)$|(?:API|APP|AUTH|ACCESS|ENCRYPTION|LOGGED_IN|NONCE)_(?:KEY|TOKEN"
    r"|SALT)$|^_authToken$"
)
#: The names of user interface texts, and of passwords that are handed to visitors.
_OTHER_NAME = compile_lazily(
    r"""(?:(?<![a-z])|(?=(?-i:[A-Z][a-z])))
        (?: label|title|msg|error|hint|prompt|placeholder|confirm|forgot|invalid|wrong|show|hide
          | enter(?!prise)|wi-?fi|wlan|guest|meeting|zoom|example|sample|dummy|fake|mock|test|demo
          | (?:no|use|ask|has|is|min|max)_ )""",
    re.I | re.X,
)
_SERVICE_NAME = compile_lazily(
    r"db|database|datasource|sql|postgres|pg|oracle|mongo|redis|jdbc|ldap|bind|root|admin|smtp|mail|ftp|store"
    r"|require|connection|rabbit|elastic",
    re.I,
)
_LITERAL = r"""(?: "(?P<double>[^"\n]{1,200})" | '(?P<single>[^'\n]{1,200})' )(?![ \t]*(?:[+.%*]|\w+[ (]))"""
_ASSIGNMENT = compile_lazily(
    rf"""(?: ["']?\]?[ \t]*(?P<operator>=>|:=|=|:|\n[ \t]*value:)[ \t]*
           | ["'][ \t]*[,\t][ \t]*(?P<argument>) | (?P<space>[ \t]+) )
         (?: {_LITERAL} | (?P<bare>[^\s"'<>]{{1,200}}?)(?=;?[ \t]*(?:$|[ \t](?:\#|;|//))) )
      | >\s*(?:<!\[CDATA\[)?(?P<element>[^\s<>]{{1,200}}?)(?:\]\]>)?\s*</
      | (?:["']|</\w+>)\s*(?:value=["']|>?\s*<value>|>)(?P<attribute>[^\s<>"']{{1,200}})["'<]""",
    re.X | re.M,
)
#: What may precede the name on its line: nothing, a declaration, an object's path or a tag's attributes.
_LINE_PREFIX = compile_lazily(
    r"""[ \t]*(?:<\?php\ )?
        (?: (?:(?:export|set|SET|ENV|SetEnv|-|var|let|const|public|private|protected|static|final
                 |[Ss]tring)\ +)*
            (?:\$?[\w.]+(?:\[[^\]]*\])*(?:\[|->))?[$:]?
          | @?define\ ?\(\ * | [^\#/*].*[{,(\[]\ * | [{\[]\ * | <(?![!?]).* | [\w:.-]+=["'].*[ ]
          | [\w.-]+(?:\ +\w+=\S+)+\ + | (?:-\ +)?(?:name|key):\ + )["']?""",
    re.X,
)
#: As in .netrc and .npmrc.
_HOST_PREFIX = compile_lazily(r"machine \S+ login \S+ |//\S+/:")
#: The line before a password in a file of space-separated directives, such as .netrc.
_LOGIN_DIRECTIVE = compile_lazily(r"^[ \t]*(?:login|user(?:name)?)[ \t]+\S+\n[ \t]*\Z", re.M)
_CONNECTION_SETTING = compile_lazily(
    r"""(?:host(?:name)?|server(?:name)?|port|database|db_?name|driver(?:class(?:name)?)?|dsn|url|adapter|engine)
        ["']?\]?\s*(?:[=:>,\t]|value=) | jdbc:
      | machine\ \S+\ login | mysqli?_connect | \[(?:client|mysql\w*)\]""",
    re.I | re.X,
)
_ACCOUNT_SETTING = compile_lazily(
    r"""(?:user(?:_?name)?|login|uid|client_?id|app_?id)["']?\]?\s*[=:>]""", re.I
)
#: Source code, in which an unquoted value is a variable.
_REFERENCE = compile_lazily(
    r"[A-Za-z_$]+\d?(?:(?:\.|->|::)[A-Za-z_]+\d?)+|.*,|[A-Za-z_][\w.]*[()].*|[a-z]+(?:_[a-z]+)*_?\d?|.*[({\[]"
)
_WORDS = compile_lazily(r"[A-Za-z][a-z]*(?:[ _.:/'-]+[A-Za-z][a-z]*|[A-Z][a-z]{2,})*[.:!?]?|[A-Z_-]+")
_PASSPHRASE = compile_lazily(r"(?!.*(?:pass|secret|key))[a-z]{3,}(?:-[a-z]{3,}){2,}", re.I)
_PATH = compile_lazily(
    r"(?:~|\.{0,2}|[A-Za-z]:)[/\\][\w./\\-]*|\w+://.*|.*\.(?:php|html?|jsp|txt|pem|key|png|js)"
)
_MIN_PASSWORD_LENGTH = 6
#: Without a service's settings nearby, a shorter password needs a third character class.
_MIN_UNCONFIRMED_LENGTH = 8
_MIN_KEY_LENGTH = 16
_CHARACTER_CLASSES = ("[a-z]", "[A-Z]", r"\d", r"[^\w.-]")
_NEIGHBOUR_DISTANCE = 300
_ARTICLE_DISTANCE = 3000


def find_setting(plain: str, offset: int) -> Hit | None:
    """Return the secret assigned to the name that has one of `KEYWORDS` at `offset` of `plain`."""
    name_tail = _NAME_END.match(plain, offset)
    if not name_tail or not (assignment := _ASSIGNMENT.match(plain, name_end := name_tail.end())):
        return None
    line = plain[max(0, offset - 300) : offset].rpartition("\n")[2]
    name_start = offset - len((_NAME_START.search(line[-80:]) or [""])[0])
    name, prefix = plain[name_start:name_end], line[: len(line) - (offset - name_start)]
    is_password = bool(_PASSWORD_NAME.search(name))
    if not (is_password or _KEY_NAME.search(name)) or _OTHER_NAME.search(name):
        return None
    group = assignment.lastgroup
    assert group is not None
    value = assignment[group]
    has_login = bool(assignment["space"] and _LOGIN_DIRECTIVE.search(plain, max(0, offset - 200), name_start))
    if not (has_login or _is_assignment(assignment, name, prefix)) or not _is_secret_value(value, name):
        return None
    neighbours = get_surroundings(plain, offset, _NEIGHBOUR_DISTANCE, _NEIGHBOUR_DISTANCE)
    has_service = bool(_SERVICE_NAME.search(prefix[-40:] + name) or _CONNECTION_SETTING.search(neighbours))
    class_count = sum(bool(re.search(pattern, value)) for pattern in _CHARACTER_CLASSES)
    is_qualified = name.isupper() or not name.isalpha() or not (name.islower() or name.istitle())
    has_account = has_login or _ACCOUNT_SETTING.search(neighbours)
    if name.endswith("pass") and not has_account and len(value) < _MIN_UNCONFIRMED_LENGTH:
        # Unlike "password", "pass" is also an ordinary noun, as in `low_pass = 800Hz`.
        is_credential = False
    elif is_qualified or has_account:
        is_credential = class_count >= (2 if len(value) >= _MIN_UNCONFIRMED_LENGTH else 3)
    else:
        is_credential = assignment["operator"] != ":" and (class_count >= 3 or not is_password)
    if not has_service and not is_credential:
        return None
    if is_illustration(plain, offset):
        return None
    # A manual shows a generated key, but a password in an article is probably a working one.
    is_sample = is_example_hash(value) or (
        not is_password and is_article(get_surroundings(plain, offset, _ARTICLE_DISTANCE, _ARTICLE_DISTANCE))
    )
    return Hit("secret", *assignment.span(group), value, "medium" if is_sample else "high")


def _is_assignment(assignment: re.Match[str], name: str, prefix: str) -> bool:
    """Return whether `assignment`, after `prefix` and `name`, is configuration rather than prose or code."""
    if _HOST_PREFIX.fullmatch(prefix):
        return True
    if not _LINE_PREFIX.fullmatch(prefix):
        return False
    if assignment["argument"] is not None:
        return bool(re.search(r"(?:define|put|set\w*)\s*\(", prefix, re.I)) and not assignment["bare"]
    if assignment["space"]:
        # As in redis.conf, slapd.conf and Apache's directives.
        return prefix.strip() in ("", "ENV", "SetEnv") and bool(_SERVICE_NAME.search(name))
    if assignment["bare"]:
        is_label = assignment["operator"] == ":" and name.istitle() and name.isalpha()
        is_argument = prefix.rstrip().endswith((",", "(", "{", '"', "'")) or "$" in prefix
        is_environment = name.isupper() and assignment[0].startswith(f"={assignment['bare']}")
        is_reference = not is_environment and _REFERENCE.fullmatch(assignment["bare"])
        return not (is_label or is_argument or is_reference)
    return bool(assignment["operator"]) or "<" in prefix


def _is_secret_value(value: str, name: str) -> bool:
    min_length = _MIN_PASSWORD_LENGTH if _PASSWORD_NAME.search(name) else _MIN_KEY_LENGTH
    if len(value) < min_length or is_placeholder(value):
        return False
    if _PASSPHRASE.fullmatch(value):
        return bool(_SERVICE_NAME.search(name))
    # A generated salt may contain spaces, but a message has little else.
    is_message = " " in value and len(re.findall(r"[^\w ]", value)) < 8
    return not (is_message or _WORDS.fullmatch(value) or _PATH.fullmatch(value))
