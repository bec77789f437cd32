"""Conditions and full-text queries in the query DSL."""

from collections.abc import Collection
from typing import Any

from campuscrawl.store import records, tokenization
from campuscrawl.store.protocol import Record, TextQuery, ValueRange, Where
from campuscrawl.store.tables import PAGES, TableDefinition

#: The default of index.max_terms_count.
_MAX_TERMS = 65_536
#: Counts the matches that share a fingerprint, since `cardinality` is approximate. The size is below the
#: default of search.max_buckets.
DUPLICATE_AGGREGATIONS = {
    "groups": {"terms": {"field": "fingerprint", "min_doc_count": 2, "size": 60_000}},
    "duplicates": {"stats_bucket": {"buckets_path": "groups>_count"}},
}


def build_filter_query(table: TableDefinition, where: Where | None) -> Record:
    filters: list[Record] = []
    for name, requested in (where or {}).items():
        exists = {"exists": {"field": records.require_indexed_field(table, name)}}
        if isinstance(requested, ValueRange):
            bounds = {
                key: bound for key, bound in zip(("gte", "lt"), requested, strict=True) if bound is not None
            }
            filters.append({"range": {name: bounds}} if bounds else exists)
        else:
            allowed, or_none = records.parse_allowed_values(requested)
            terms_query = _build_terms_query(name, allowed)
            filters.append(
                {"bool": {"should": [terms_query, {"bool": {"must_not": exists}}]}}
                if or_none
                else terms_query
            )
    return {"bool": {"filter": filters}}


def build_text_query(query: TextQuery) -> Record:
    fields = [f"words.{name}^{weight}" for name, weight in tokenization.WEIGHTS.items()]
    phrases = [
        {
            "multi_match": {
                "query": tokenization.tokenize_phrase(text),
                "type": "phrase",
                "fields": fields,
                "tie_breaker": 1,
            }
        }
        for text in query.phrases
    ]
    where = query.where if query.only is None else {**query.where, "id": list(query.only)}
    matching = {
        "must": phrases,
        "filter": build_filter_query(PAGES, where),
        "must_not": _build_terms_query("id", query.without),
    }
    boosts = [{"filter": _build_terms_query("id", pages), "weight": factor} for factor, pages in query.boosts]
    return {"function_score": {"query": {"bool": matching}, "functions": boosts, "score_mode": "first"}}


def count_distinct_matches(response: Record) -> int:
    """Return the number of hits in a `response` to DUPLICATE_AGGREGATIONS, counting exact duplicates once."""
    hit_count = response.get("hits", {}).get("total", {}).get("value", 0)
    duplicates = response.get("aggregations", {}).get("duplicates", {"sum": 0, "count": 0})
    return int(hit_count - duplicates["sum"] + duplicates["count"])


def _build_terms_query(name: str, allowed: Collection[Any]) -> Record:
    values = list(allowed)
    parts = [{"terms": {name: values[i : i + _MAX_TERMS]}} for i in range(0, len(values) or 1, _MAX_TERMS)]
    return parts[0] if len(parts) == 1 else {"bool": {"should": parts}}
