"""Signed URLs, which serve one file under many expiring tokens."""

import re

_TOKEN_PARAMETER = re.compile(
    r"(?<=[?&])([\w.-]*(?:token|signature|expires?)|sig|sign|auth_key|ticket|x-amz-[\w-]+)=[^&]*", re.I
)


def get_unsigned_url(url: str) -> str | None:
    """Return `url` with the values of its token parameters removed; None if it has none."""
    unsigned_url, count = _TOKEN_PARAMETER.subn(r"\1=", url)
    return unsigned_url if count else None
