"""Classification of a secret's value and surroundings: placeholders, documentation and tests are no leak."""

import re
from itertools import islice

from campuscrawl.sensitive.normalization import BARRIER
from campuscrawl.sensitive.patterns import compile_lazily

_TEMPLATE = compile_lazily(
    r"""[$%@](?-i:[A-Z_\d]+|[a-z_]+(?:[A-Z]+[a-z]+)*\d?)[.,]? | [%@][\w.-]+(?:\(.*\))?[%@]
      | \$[a-z_]+(?:-$|->|[:/\[{]).*
      | [{\[(<`].* | \)[,;.].* | .*(?:[$#%]\{|\{\{|\{%|<[%?]|%\(|\$\(|\{\w*\}|\.\.\.|\*\*\*|[^ -~]).*
      | (.)\1* | (?-i:[A-Z]+(?:_[A-Z0-9]+)+) | __\w+__ | [a-z_][\w.:>-]*[(\[](?:.*[)\]].*|[a-z_.$]*)
      | (?:ENC|vault|env|file|secret)[:(].* | \*[a-z_-]+ | ![a-z]+
      | &[a-z]+[:-][a-z][\w:-]*                        # a reference to an attribute
      | [#.](?-i:[a-z_-]*)(?:pass|pwd)[a-z_-]*\d?      # a CSS selector
      | (?:required|nullable|sometimes)[|,].*          # validation rules""",
    re.I | re.X | re.S,
)
_INSTRUCTION = compile_lazily(
    r"change.?(?:me|it|this)|replace|example|sample|placeholder|dummy|fake|redacted|xxx|todo|fixme|insecure"
    r"|^(?:your|enter|insert|put|some)|(?:[_ -]|word)here$|not.?(?:a|so|very)?.?(?:real|secret|set|used)"
    r"|unique.phrase|(?:do.?n.?t|never).?(?:use|tell)|open.?sesame|circle.of.life|horse.?battery",
    re.I,
)
#: A value that consists of these words, separators and counting digits describes a password and is none.
_GENERIC = compile_lazily(
    r"""(?:pass(?:word|wd|phrase)?|pwd?|secret|token|key|my|foo|bar|baz|the|db|database|user(?:name)?|new|old
          |test(?:ing)?|demo|top|super|very|strong|secure|random|long|good|bad|wrong|real|app|api|client|value
          |string|here|is|this|a|an|none|null|true|false|tiger|port|dev|default|hunter2|abc(?:def?)?|xyz
          |123(?:456?|4)?|\d(?!\d)|[ _.!-])++""",
    re.I | re.X,
)
#: An identifier that names a secret, such as `bb_password`. A real password has a number or a symbol besides.
_SECRET_NAME = compile_lazily(r"(?!.*\d\d)(?=.*(?:pass|pwd|secret|token|key$|(?-i:[a-z]ID$)))[\w.:/-]+", re.I)
_LEETSPEAK = str.maketrans("@430$5", "aaeoss")
_TEST_CODE = compile_lazily(
    r"""^[ \t]*(?: (?:async\ )?def\ test | class\ \w*Test | (?:self\.)?assert
                 | (?:import|from)\ (?:unit|py)test
                 | @(?:Test|pytest|mock|patch) | (?:describe|it|test|expect)\( | func\ Test | >>>\  )""",
    re.M | re.X,
)
# "example" in a host name or a path says nothing of the password beside it.
_DOCUMENTATION = compile_lazily(
    r"""(?<![\w.@/=-])(?:examples?|sample|for\ instance|tutorial|such\ as|suppose|looks?\ like|as\ follows)
        (?![\w/-]|\.\w|["']|\ (?:univ|college|state|institute|school|campus|poly|tech))
      | \be\.g\. | \bRFC\ ?\d{3,4} | ```|\.\.\ code | ::\n\n | :param\b
      | (?:示例|范例|样例|예시|예제)(?!大学|学院|\ ?대학) | 例如 | 예를\ 들""",
    re.I | re.X,
)
#: Real configuration keeps the comments of its template, so only one that announces an example counts.
_INCIDENTAL_COMMENT = compile_lazily(
    r"(?:^|[ \t])(?:#|;|//|/?\*)(?![\W_]*(?:(?:this is )?an? )?(?:example|sample|示例|예시)).*", re.I | re.M
)
_SHELL_COMMAND = compile_lazily(r"^ *\$ [a-z].*\n.*\Z", re.M)
_PROSE_LINE = compile_lazily(r"^ *[^\W\d_][^\t\n=]{15,}[.。]$", re.M)
_MIN_PROSE_LINES = 5
_TEST_DISTANCE = 3000
_DOCUMENTATION_DISTANCE = 600


def is_template(value: str) -> bool:
    """Return whether `value` is a variable, an expression or a mask."""
    return bool(_TEMPLATE.fullmatch(value))


def is_placeholder(value: str) -> bool:
    """Return whether `value` is a template or a description of a secret."""
    return bool(
        is_template(value)
        or _SECRET_NAME.fullmatch(value)
        or _INSTRUCTION.search(value)
        or (_GENERIC.fullmatch(value) and not value.isdigit())
        or (value[-1].isalpha() and "/" not in value and _GENERIC.fullmatch(value.translate(_LEETSPEAK)))
    )


def get_surroundings(plain: str, offset: int, before: int, after: int) -> str:
    """Return up to `before` and `after` characters around `offset`, within one part of the document."""
    head = plain[max(0, offset - before) : offset].rpartition(BARRIER)[2]
    return head + plain[offset : offset + after].partition(BARRIER)[0]


def is_illustration(plain: str, offset: int) -> bool:
    """Return whether the value at `offset` lies in a test, or follows the introduction of an example."""
    introduction = get_surroundings(plain, offset, _DOCUMENTATION_DISTANCE, 0)
    lines, _, own_line = introduction.rpartition("\n")
    if not _INCIDENTAL_COMMENT.search(own_line):
        introduction = f"{_INCIDENTAL_COMMENT.sub('', lines)}\n{own_line}"
    return _is_test_code(plain, offset) or bool(_DOCUMENTATION.search(introduction))


def is_code_sample(plain: str, offset: int) -> bool:
    """Return whether the value at `offset` lies in a test, or is the output of a command in an example."""
    is_output = _SHELL_COMMAND.search(get_surroundings(plain, offset, _DOCUMENTATION_DISTANCE, 0))
    return is_illustration(plain, offset) if is_output else _is_test_code(plain, offset)


def is_article(plain: str) -> bool:
    """Return whether `plain` has running text outside comments and fields, unlike a dump or a setting."""
    return len(list(islice(_PROSE_LINE.finditer(plain), _MIN_PROSE_LINES))) == _MIN_PROSE_LINES


def _is_test_code(plain: str, offset: int) -> bool:
    return bool(_TEST_CODE.search(get_surroundings(plain, offset, _TEST_DISTANCE, _TEST_DISTANCE)))
