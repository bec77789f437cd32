"""Search logging and term counts."""

import uuid
from collections import Counter
from datetime import datetime

from campuscrawl.config import Config
from campuscrawl.errors import CampusError
from campuscrawl.search.query import MAX_LENGTH
from campuscrawl.sensitive.scanner import SensitiveDataScanner
from campuscrawl.store.filters import load_time_zone, parse_date_range
from campuscrawl.store.protocol import Record, StoreBackend, WriteOperation
from campuscrawl.store.records import save_records
from campuscrawl.store.tables import QUERIES
from campuscrawl.store.tokenization import fold_text
from campuscrawl.store.url_values import load_url_values

MAX_SIZE = 1000


def log_search(store: StoreBackend, config: Config, query: str, total: int, category: str = "") -> None:
    """Log a search made now, under its day in CAMPUS_TIME_ZONE."""
    scanner = SensitiveDataScanner(config, url_values=load_url_values(store))
    if word := sanitize_query(scanner, query):
        now = (
            datetime.now()
            .astimezone(load_time_zone(config["CAMPUS_TIME_ZONE"]))
            .isoformat(timespec="milliseconds")
        )
        record = {"word": word, "total": total, "category": sanitize_query(scanner, category), "time": now}
        save_records(
            store, [WriteOperation("put", QUERIES, {"id": uuid.uuid4().hex, "day": now[:10], **record})]
        )


def sanitize_query(scanner: SensitiveDataScanner, text: str) -> str:
    """Return `text` masked, truncated and normalized.

    Masking precedes truncation, which could split a value, and is repeated after normalization, which could
    join one.
    """
    masked = scanner.mask_text(text[: 4 * MAX_LENGTH].encode(errors="replace").decode())
    normalized = _normalize_term(masked[:MAX_LENGTH])
    return normalized if normalized == masked else scanner.mask_text(normalized)


def popular_terms(
    store: StoreBackend,
    config: Config,
    *,
    size: int = 10,
    from_date: str | None = None,
    to_date: str | None = None,
    category: str = "",
    curated: bool = True,
    unanswered: bool = False,
) -> list[Record]:
    """Return the `size` most searched terms, each with `keyword`, `priority` and `count`.

    `curated` applies the pinned and excluded terms. `unanswered` counts only searches without results.
    """
    if not 1 <= size <= MAX_SIZE:
        raise CampusError(f"size must be from 1 to {MAX_SIZE}, not {size}.")
    where: Record = {"day": parse_date_range(from_date, to_date)} if from_date or to_date else {}
    where |= ({"category": category} if category else {}) | ({"total": 0} if unanswered else {})
    counts: Counter[str] = Counter()
    spellings: dict[str, str] = {}
    # Spellings that differ in case are one term, shown as it is most often typed.
    for word, count in sorted(
        store.count_records(QUERIES, "word", where).items(), key=lambda item: (-item[1], item[0])
    ):
        counts[word.casefold()] += count
        spellings.setdefault(word.casefold(), word)
    ranked = sorted(counts, key=lambda term: (-counts[term], term))
    if curated:
        excluded = _index_terms(config["CAMPUS_POPULAR_EXCLUDED"])
        pinned = {} if unanswered else _index_terms(config["CAMPUS_POPULAR_PINNED"])
        spellings |= pinned
        ranked = [*pinned, *(term for term in ranked if term not in pinned and term not in excluded)]
    return [{"keyword": spellings[t], "priority": n, "count": counts[t]} for n, t in enumerate(ranked[:size])]


def _index_terms(terms: list[object]) -> dict[str, str]:
    return {word.casefold(): word for term in terms if (word := _normalize_term(str(term)))}


def _normalize_term(text: str) -> str:
    return " ".join(fold_text(text).split())
