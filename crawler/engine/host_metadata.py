"""What the cluster knows about a host. The frontier stores it, and sends it with the host's leases."""

from functools import cached_property
from typing import Any

import orjson

from campuscrawl.lists.url_filter import SkipReason

ADDRESSES_KEY = "addresses"
BLOCK_KEY = "closed"
#: Followed by the name of the URL parameter or path segment that holds a session id.
SESSION_KEY_PREFIX = "session "
#: The pseudo-host of metadata that applies to several hosts.
SHARED_HOST = "."


class HostMetadata:
    """The unexpired entries of one host, by key. An origin's key holds its robots.txt rules."""

    def __init__(self, encoded_entries: dict[str, str], revision: int, crawl_token: str, now: int) -> None:
        self.revision = revision
        entries = {key: orjson.loads(value) for key, value in encoded_entries.items()}
        #: An entry expires with its crawl, unless its `until` is later.
        self.entries: dict[str, dict[str, Any]] = {
            key: entry
            for key, entry in entries.items()
            if entry["crawl"] == crawl_token or entry.get("until", 0) > now
        }

    def get_entry(self, key: str) -> dict[str, Any]:
        return self.entries.get(key, {})

    @cached_property
    def addresses(self) -> list[str]:
        return list(self.get_entry(ADDRESSES_KEY).get("list", ()))

    @cached_property
    def session_slots(self) -> set[str]:
        """The parameters and path segments that were found to hold a session id."""
        return {
            key.removeprefix(SESSION_KEY_PREFIX) for key, entry in self.entries.items() if entry.get("holds")
        }

    def get_block_reason(self, now: int, key: str = BLOCK_KEY) -> SkipReason | None:
        """Return why no request may be sent at `now` to the host, or to the origin that is `key`."""
        entry = self.entries.get(key)
        if not entry or "refusal" not in entry or entry.get("until", entry.get("retry_at", now)) < now:
            return None
        return SkipReason(*entry["refusal"])
