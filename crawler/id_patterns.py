"""The formats of ID numbers, shared by the readers, the detectors and trap detection."""

from operator import mul

#: The shape of an 18-character Chinese ID: region, birth date, sequence number and check character.
#: It has no anchors or capturing groups, and validates neither the region nor the check character.
CN_ID_PATTERN = r"\d{6}(?:19|20)\d\d[01]\d[0-3]\d\d{3}[\dXx]"
_CN_WEIGHTS = tuple(pow(2, 17 - index, 11) for index in range(17))


def has_valid_cn_checksum(digits: str) -> bool:
    """Return whether the last of the 18 characters in `digits` is the check character of the others."""
    return "10X98765432"[sum(map(mul, map(int, digits[:17]), _CN_WEIGHTS)) % 11] == digits[17]
