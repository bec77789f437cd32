"""The shared store, on Elasticsearch or OpenSearch."""

import fnmatch
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from campuscrawl.config import Config
from campuscrawl.store import records
from campuscrawl.store.elasticsearch.client import INDEX_NOT_FOUND, ElasticsearchClient
from campuscrawl.store.elasticsearch.indices import INDEX_SUFFIX, IndexLayout
from campuscrawl.store.elasticsearch.queries import (
    DUPLICATE_AGGREGATIONS,
    build_filter_query,
    build_text_query,
    count_distinct_matches,
)
from campuscrawl.store.elasticsearch.reindexing import reindex_pages
from campuscrawl.store.elasticsearch.writer import BulkWriter, fetch_documents, unpack_large_fields
from campuscrawl.store.protocol import Record, RejectedWrite, SearchMatches, TextQuery, Where, WriteOperation
from campuscrawl.store.records import require_indexed_field
from campuscrawl.store.tables import FINDINGS, FORMAT_VERSION, PAGES, TABLES, TableDefinition

PAGE_SIZE = 2000
LARGE_FIELD_PAGE_SIZE = 400
#: By default a pattern leaves out closed indices, whose records would then be missing without an error.
_ALL_INDICES = "expand_wildcards=open,closed"


class ElasticsearchStore:
    """The StoreBackend that several machines share."""

    def __init__(self, config: Config) -> None:
        self._client = ElasticsearchClient(config)
        self._indices = IndexLayout(config["CAMPUS_PREFIX"], config["ELASTICSEARCH_SHARDS"])
        try:
            path = f"/{self._indices.wildcard}/_mapping?{_ALL_INDICES}&filter_path=*.mappings._meta.format"
            mappings = self._client.send_request("GET", path)
            self._versions = {name: index["mappings"]["_meta"]["format"] for name, index in mappings.items()}
            self._initial_indices = frozenset(mappings)
            for name, version in self._versions.items():
                records.check_format_version(version, f"The index {name}")
        except BaseException:
            self.close()
            raise

    def write(self, writes: Sequence[WriteOperation]) -> list[RejectedWrite]:
        entries, rejections = records.group_writes(writes)
        for table, batch in entries.items():
            aliases = self._resolve_aliases(table, [entry.small_fields for entry in batch])
            rejections += BulkWriter(self._client, self._indices, table).write_entries(batch, aliases)
        return rejections

    def get(
        self, table: TableDefinition, ids: Sequence[str], fields: Sequence[str] | None = None
    ) -> dict[str, Record]:
        aliases = self._resolve_aliases(
            table, [{"id": name} for name in records.replace_surrogates(list(ids)) if name]
        )
        hits = fetch_documents(self._client, [(alias, name) for name, alias in aliases.items()])
        return {
            record["id"]: record
            for record in _complete_records(table, list(hits.values()), fields, self._fetch_bodies)
        }

    def scan_records(
        self,
        table: TableDefinition,
        where: Where | None = None,
        fields: Sequence[str] | None = None,
        order: str = "id",
        limit: int | None = None,
    ) -> Iterator[Record]:
        by, descending = require_indexed_field(table, order.removeprefix("-")), order.startswith("-")
        sort = [
            {
                by: {"order": "desc", "missing": "_last"}
                if descending
                else {"order": "asc", "missing": "_first"}
            }
        ]
        body: Record = {
            "query": build_filter_query(table, where),
            "sort": sort if by == "id" else [*sort, "id"],
        }
        large_fields = records.select_large_fields(table, fields)
        size = LARGE_FIELD_PAGE_SIZE if large_fields else PAGE_SIZE
        index = self._refresh_index(self._indices.get_search_target(table))
        read = self._fetch_bodies
        if large_fields == ["links"]:
            self._refresh_index(self._indices.get_body_alias(table))
            read = self._fetch_doc_values
        while limit != 0:
            body |= {"size": min(size, limit or size), "track_total_hits": False}
            hits = (
                self._search_index(index, body, "hits.hits._source,hits.hits.sort")
                .get("hits", {})
                .get("hits", [])
            )
            yield from _complete_records(table, hits, fields, read)
            if len(hits) < size:
                return
            body["search_after"] = hits[-1]["sort"]
            limit = limit and limit - size

    def count_records(self, table: TableDefinition, by: str, where: Where | None = None) -> dict[Any, int]:
        source = {"value": {"terms": {"field": require_indexed_field(table, by), "missing_bucket": True}}}
        composite: Record = {"size": 10_000, "sources": [source]}
        body = {
            "size": 0,
            "query": build_filter_query(table, where),
            "aggs": {"values": {"composite": composite}},
        }
        index = self._refresh_index(self._indices.get_search_target(table))
        counts: dict[Any, int] = {}
        while values := self._search_index(index, body, "aggregations").get("aggregations", {}).get("values"):
            counts |= {bucket["key"]["value"]: bucket["doc_count"] for bucket in values["buckets"]}
            if len(values["buckets"]) < composite["size"]:
                break
            composite["after"] = values["after_key"]
        return counts

    def search(self, query: TextQuery, limit: int) -> SearchMatches:
        body: Record = {
            "query": build_text_query(query),
            "size": limit,
            "sort": ["_score", "id"],
            "track_total_hits": True,
            "aggs": DUPLICATE_AGGREGATIONS,
        }
        # The sort values contain the whole result, so no stored field is loaded.
        body["stored_fields"] = "_none_"
        index = self._refresh_index(self._indices.get_body_alias(PAGES))
        response = self._search_index(index, body, "hits.total,hits.hits.sort,aggregations.duplicates")
        hits = response.get("hits", {}).get("hits", [])
        return SearchMatches(count_distinct_matches(response), [(h["sort"][1], h["sort"][0]) for h in hits])

    def reclaim_space(self) -> None:
        """Delete empty daily indices. The server reclaims the space of deleted records itself."""
        for table in TABLES:
            if table.daily:
                used = {
                    self._indices.get_daily_alias(table, day) + INDEX_SUFFIX
                    for day in self.count_records(table, table.daily)
                }
                names = self._client.send_request("GET", f"/{self._indices.get_daily_pattern(table)}/_alias")
                for name in names.keys() - used:
                    self._client.send_request("DELETE", f"/{name}", allow=[INDEX_NOT_FOUND])

    def upgrade_format(self, upgrade_records: Callable[[], None]) -> None:
        if (version := min(self._versions.values(), default=FORMAT_VERSION)) == FORMAT_VERSION:
            return
        if version == 1:
            upgrade_records()
        mapping = {"properties": {"fingerprint": {"type": "keyword"}}}
        path = f"/{self._indices.get_body_alias(PAGES)}/_mapping"
        self._client.send_request("PUT", path, mapping, allow=[INDEX_NOT_FOUND])
        reindex_pages(self)
        # A flush drops the old documents from the translog, and a merge drops them from the segments.
        aliases = ",".join(
            [
                self._indices.get_alias(PAGES),
                self._indices.get_body_alias(PAGES),
                self._indices.get_alias(FINDINGS),
            ]
        )
        self._client.send_request("POST", f"/{aliases}/_refresh?ignore_unavailable=true")
        # Serverless has neither API, and answers with status 410.
        self._client.send_request("POST", f"/{aliases}/_flush?ignore_unavailable=true", allow=["410"])
        options = "ignore_unavailable=true&max_num_segments=1&wait_for_completion=false"
        self._client.send_request("POST", f"/{aliases}/_forcemerge?{options}", allow=["410"])
        self._client.send_request(
            "PUT", f"/{self._indices.wildcard}/_mapping", {"_meta": {"format": FORMAT_VERSION}}
        )
        self._versions = {}

    def close(self) -> None:
        self._client.close()

    def _resolve_aliases(self, table: TableDefinition, documents: list[Record]) -> dict[str, str]:
        """Return the alias for each record id: that of `table`, unless a daily index holds the record."""
        alias = self._indices.get_alias(table)
        aliases = dict.fromkeys((record["id"] for record in documents), alias)
        pattern = self._indices.get_daily_pattern(table)
        if not table.daily or not (daily_indices := fnmatch.filter(self._initial_indices, pattern)):
            return aliases
        candidate_ids = [
            record["id"]
            for record in documents
            if not (day := record.get(table.daily))
            or self._indices.get_daily_alias(table, day) + INDEX_SUFFIX in daily_indices
        ]
        for ids in records.iter_batches(candidate_ids):
            body = {"query": build_filter_query(table, {"id": ids}), "size": len(ids), "_source": False}
            response = self._search_index(
                self._refresh_index(pattern), body, "hits.hits._id,hits.hits._index"
            )
            for hit in response.get("hits", {}).get("hits", []):
                aliases[hit["_id"]] = hit["_index"].removesuffix(INDEX_SUFFIX)
        return aliases

    def _fetch_bodies(
        self, table: TableDefinition, ids: list[str], large_fields: list[str]
    ) -> dict[str, Record]:
        hits = fetch_documents(
            self._client, [(self._indices.get_body_alias(table), name) for name in ids], large_fields
        )
        return {name: hit.get("_source", {}) for name, hit in hits.items()}

    def _fetch_doc_values(
        self, table: TableDefinition, ids: list[str], large_fields: list[str]
    ) -> dict[str, Record]:
        """Fetch `large_fields` from doc values, so that the server need not load each page's text."""
        body = {"query": build_filter_query(table, {"id": ids}), "size": len(ids), "stored_fields": "_none_",
                "docvalue_fields": ["id", *large_fields]}  # fmt: skip
        hits = (
            self._search_index(self._indices.get_body_alias(table), body, "hits.hits.fields")
            .get("hits", {})
            .get("hits", [])
        )
        rows = ({name: values[0] for name, values in hit["fields"].items()} for hit in hits)
        return {row["id"]: row for row in rows}

    def _refresh_index(self, index: str) -> str:
        self._client.send_request("POST", f"/{index}/_refresh?{_ALL_INDICES}", allow=[INDEX_NOT_FOUND])
        return index

    def _search_index(self, index: str, body: Record, parts: str) -> Record:
        """Return `parts` of the response, which are absent if `index` does not exist."""
        options = f"allow_partial_search_results=false&filter_path={parts},error,timed_out,_shards.failed"
        if "_score" in body.get("sort", ()):
            # Otherwise each shard would score by its own term frequencies.
            options += "&search_type=dfs_query_then_fetch"
        path = f"/{index}/_search?{_ALL_INDICES}&{options}"
        return self._client.send_request("POST", path, body, allow=[INDEX_NOT_FOUND])


def _complete_records(
    table: TableDefinition,
    hits: list[Record],
    fields: Sequence[str] | None,
    read: Callable[[TableDefinition, list[str], list[str]], dict[str, Record]],
) -> list[Record]:
    documents = [hit["_source"] for hit in hits]
    if documents and (large_fields := records.select_large_fields(table, fields)):
        bodies = read(table, [record["id"] for record in documents], large_fields)
        documents = [
            record | unpack_large_fields(table, bodies.get(record["id"], {})) for record in documents
        ]
    return [records.select_fields(record, fields) for record in documents]
