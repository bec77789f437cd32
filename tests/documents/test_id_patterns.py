import re

import pytest

from campuscrawl.id_patterns import CN_ID_PATTERN


@pytest.mark.parametrize(
    ("number", "expected"),
    [
        ("110101199003071233", True),
        ("11010120050307123X", True),
        ("11010120050307123x", True),
        ("110101189003071233", False),
        ("110101199023071233", False),
        ("110101199003471233", False),
        ("11010119900307123", False),
    ],
)
def test_cn_id_pattern_matches_text_and_bytes(number, expected):
    assert bool(re.fullmatch(CN_ID_PATTERN, number)) == expected
    assert bool(re.fullmatch(CN_ID_PATTERN.encode(), number.encode())) == expected
