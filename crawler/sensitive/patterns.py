"""Regular expressions that are compiled on first use. An ordinary page needs a tenth of them."""

import re
from typing import Any, AnyStr, cast


class _LazyPattern:
    """A proxy that caches each attribute of the compiled pattern, so that later calls cost nothing extra."""

    def __init__(self, pattern: str | bytes, flags: int) -> None:
        self.pattern = pattern
        self._flags = flags

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(re.compile(self.pattern, self._flags), name)
        setattr(self, name, attribute)
        return attribute


def compile_lazily(pattern: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """Return an object with the interface of `re.compile(pattern, flags)`."""
    return cast("re.Pattern[AnyStr]", _LazyPattern(pattern, flags))
