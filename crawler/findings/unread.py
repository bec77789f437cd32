"""The responses that were not read in full, where the absence of a finding does not rule out a leak."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import get_args

from campuscrawl.reading.document import UnreadReason
from campuscrawl.store.protocol import Record, StoreBackend
from campuscrawl.store.tables import PAGES, SKIPPED

UNREAD_FIELDS = ("id", "url", "host", "reason", "location", "referrer", "format")
#: The reasons for which a download is aborted without a page record.
_ABORT_REASONS = ["too_large", "too_slow"]
#: A host with this many unread pictures, or pages that show some, gets one line for them all.
_MIN_GROUPED_PICTURES = 3


def list_unread(store: StoreBackend, *, host: str | Collection[str] | None = None) -> Iterator[Record]:
    """Yield a record of UNREAD_FIELDS for each response that was not read in full."""
    host_filter = {"host": host} if host else {}
    fields = ["id", "url", "host", "referrer"]
    where = {"unread": list(get_args(UnreadReason)), **host_filter}
    for page in store.scan_records(PAGES, where, [*fields, "unread", "unread_location", "format"]):
        yield _build_unread_record(page, page["unread"], page.get("unread_location"))
    for skipped in store.scan_records(
        SKIPPED, {"reason": _ABORT_REASONS, **host_filter}, [*fields, "reason"]
    ):
        if not store.get(PAGES, [skipped["id"]], ["unread"]).get(skipped["id"], {}).get("unread"):
            yield _build_unread_record(skipped, skipped["reason"], None)


def collapse_pictures(files: Iterable[Record]) -> list[Record]:
    """Return the lines for unread `files`, each with `pages`: the number of files that it represents.

    A host's pictures share one line, after the others. A scanned document keeps its own line.
    """
    lines, pictures_by_host = [], defaultdict(list)
    for file in files:
        if file["reason"] == "image_only" and file["format"] in ("html", "image"):
            pictures_by_host[file["host"]].append(file)
        else:
            lines.append(file | {"pages": 1})
    for pictures in pictures_by_host.values():
        if len(pictures) < _MIN_GROUPED_PICTURES:
            lines += [picture | {"pages": 1} for picture in pictures]
        else:
            lines.append(pictures[0] | {"pages": len(pictures)})
    return lines


def _build_unread_record(record: Record, reason: str, location: str | None) -> Record:
    return {name: record.get(name) for name in UNREAD_FIELDS} | {"reason": reason, "location": location or ""}
