"""The full-text index of the embedded store. Its row numbers are those of the `pages` table."""

import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from orjson import loads
from xxhash import xxh3_64_intdigest

from campuscrawl.store.protocol import Record, SearchMatches, TextQuery
from campuscrawl.store.records import encode_json, iter_batches
from campuscrawl.store.sqlite.statements import IN_JSON_ARRAY, delete_rows, insert_rows
from campuscrawl.store.tokenization import WEIGHTS, get_searchable_texts, tokenize_phrase, tokenize_text

#: The statements that create each table.
SCHEMA = {
    "words": (
        f"CREATE VIRTUAL TABLE words USING fts5({', '.join(WEIGHTS)}, content='', "
        "tokenize='unicode61 remove_diacritics 2')",
        # Every commit adds a segment; merging sixteen at a time rewrites each entry half as often as four.
        "INSERT INTO words (words, rank) VALUES ('automerge', 16), ('crisismerge', 64)",
    ),
    # Exact duplicates have one `key`.
    "content_keys": (
        "CREATE TABLE content_keys (n INTEGER PRIMARY KEY, key INTEGER)",
        "CREATE INDEX content_keys_by_key ON content_keys (key)",
    ),
    # At least the rows of `content_keys` that share their key. A search probes this smaller table.
    "shared_keys": ("CREATE TABLE shared_keys (n INTEGER PRIMARY KEY, key INTEGER)",),
}

#: BM25 takes over a microsecond for each match. A query with this many matches, of which this many lie in
#: titles and descriptions, is therefore ranked in tiers, and a tier is scored only if the results reach it.
MIN_TIERED_MATCHES = 2000
MIN_HEADING_MATCHES = 200
_TIERS = ("title", "title description", " ".join(WEIGHTS))

_COLUMN_WEIGHTS = ", ".join(map(str, WEIGHTS.values()))
_DISTINCT_COUNT = "count(*) - count(key) + count(DISTINCT key)"
_COUNT = f"SELECT {_DISTINCT_COUNT} FROM words LEFT JOIN shared_keys ON n = words.rowid WHERE {{where}}"
_RANK = f"""
    WITH boosts AS MATERIALIZED (SELECT n, value FROM json_each(?) j JOIN pages p ON p.id = j.key),
    matches AS MATERIALIZED (
        SELECT rowid AS n, -bm25(words, {_COLUMN_WEIGHTS}) AS fit FROM words WHERE {{where}}
    ),
    best AS (
        SELECT n, fit * coalesce(value, 1) AS score FROM matches LEFT JOIN boosts USING (n)
        ORDER BY score DESC, n LIMIT ?
    )
    SELECT id, score, (SELECT {_DISTINCT_COUNT} FROM matches LEFT JOIN shared_keys USING (n))
    FROM best CROSS JOIN pages USING (n) ORDER BY score DESC, n
"""
# A key's earlier rows are either all in `shared_keys` or only one, so copying any one of them is enough.
_SHARE_KEYS = f"""
    WITH pairs AS MATERIALIZED (
        SELECT n, key, (SELECT o.n FROM content_keys o WHERE o.key = c.key AND o.n != c.n LIMIT 1) AS other
        FROM content_keys c WHERE n {IN_JSON_ARRAY}
    )
    INSERT OR IGNORE INTO shared_keys
    SELECT n, key FROM pairs WHERE other IS NOT NULL
    UNION ALL
    SELECT (
        SELECT o.n FROM content_keys o WHERE o.key = p.key AND o.n NOT IN (SELECT n FROM pairs) LIMIT 1
    ) AS earlier, key FROM pairs p WHERE other IS NOT NULL AND earlier IS NOT NULL
"""


def update_index(db: sqlite3.Connection, changes: Mapping[int, tuple[Record | None, Record | None]]) -> None:
    """Apply `changes`: the old and new page, with their text, by ascending row number.

    The index is contentless, so deleting a page requires its old tokens.
    """
    rows = []
    for n, (old, new) in changes.items():
        before, after = get_searchable_texts(old), get_searchable_texts(new)
        if before != after:
            for command, texts in ("delete", before), (None, after):
                if texts:
                    rows.append((command, n, *map(tokenize_text, texts)))
    insert_rows(db, f"words (words, rowid, {', '.join(WEIGHTS)})", rows)
    for table_name in "content_keys", "shared_keys":
        delete_rows(db, table_name, [n for n, (old, _) in changes.items() if old])
    insert_rows(db, "content_keys", [(n, _hash_content(new)) for n, (_, new) in changes.items() if new])
    db.execute(_SHARE_KEYS, [encode_json(list(changes)).decode()])


def rebuild_index(db: sqlite3.Connection) -> None:
    """Replace the index with the current tokens of every page, in one transaction."""
    db.execute("BEGIN IMMEDIATE")
    db.execute("INSERT INTO words (words) VALUES ('delete-all')")
    db.execute("DELETE FROM content_keys")
    db.execute("DELETE FROM shared_keys")
    rows = db.execute("SELECT n, doc, value FROM pages LEFT JOIN pages_text USING (n) ORDER BY n")
    for batch in iter_batches(rows):
        update_index(db, {n: (None, loads(doc) | {"text": text and loads(text)}) for n, doc, text in batch})


def search_index(
    db: sqlite3.Connection, query: TextQuery, filters: Sequence[tuple[str, Sequence[Any]]], limit: int
) -> SearchMatches:
    """Return the matches of `query`. Each of `filters` is a predicate on a row number, and its parameters."""
    phrases = (tokenize_phrase(text).replace('"', " ") for text in query.phrases)
    expression = " ".join(f'"{words}"' for words in phrases)
    # The + keeps SQLite from running the whole match once for each page of a filter.
    where = " AND ".join(["words MATCH ?", *(f"+words.rowid {predicate}" for predicate, _ in filters)])
    values = [value for _, parameters in filters for value in parameters]
    boosts = encode_json({page: factor for factor, pages in query.boosts for page in pages}).decode()

    def rank_matches(match: str) -> SearchMatches:
        rows = db.execute(_RANK.format(where=where), [boosts, match, *values, limit]).fetchall()
        return SearchMatches(rows[0][2] if rows else 0, [(name, score) for name, score, _ in rows])

    tiers = [f"{{{columns}}} : ({expression})" for columns in _TIERS]
    probe = f"SELECT 1 FROM words WHERE {where} LIMIT 1 OFFSET ?"
    if db.execute(probe, [tiers[1], *values, MIN_HEADING_MATCHES - 1]).fetchall():
        [(total,)] = db.execute(_COUNT.format(where=where), [expression, *values])
        if total >= MIN_TIERED_MATCHES:
            return SearchMatches(total, _concatenate_tiers(map(rank_matches, tiers), limit))
    return rank_matches(expression)


def _concatenate_tiers(tiers: Iterable[SearchMatches], limit: int) -> list[tuple[str, float]]:
    """Return the first `limit` distinct pages of `tiers`, each scaled to score below the previous one."""
    best: dict[str, float] = {}
    for tier in tiers:
        if added := [(name, score) for name, score in tier.best if name not in best]:
            scale = min(1, min(best.values()) * 0.999 / added[0][1]) if best else 1
            best.update((name, score * scale) for name, score in added)
        if len(best) >= limit:
            break
    return list(best.items())[:limit]


def _hash_content(page: Record) -> int:
    return xxh3_64_intdigest((page.get("fingerprint") or page["id"]).encode()) >> 1
