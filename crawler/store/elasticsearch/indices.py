"""Index names and mappings.

Requests use aliases, and writes set `require_alias`. The server therefore never auto-creates an index with
dynamic mappings: it rejects the write, and the writer creates the index. A prefix contains no dot, so the
indices of two prefixes never overlap.
"""

import re

from campuscrawl.store import tokenization
from campuscrawl.store.protocol import Record
from campuscrawl.store.tables import FORMAT_VERSION, PAGES, SKIPPED, TableDefinition

#: An index is named after its alias, with this suffix.
INDEX_SUFFIX = ".data"
_TYPES = {str: "keyword", int: "long", bool: "boolean"}
_ANALYSIS = {
    "tokenizer": {
        "words": {"type": "char_group", "tokenize_on_chars": ["whitespace", "punctuation", "symbol"]}
    },
    "analyzer": {"words": {"type": "custom", "tokenizer": "words", "filter": ["lowercase", "asciifolding"]}},
}


class IndexLayout:
    """The aliases and index definitions under one CAMPUS_PREFIX."""

    def __init__(self, prefix: str, shard_count: int) -> None:
        self._prefix, self._shard_count = prefix, shard_count
        self.wildcard = f"{prefix}.*"

    def get_alias(self, table: TableDefinition) -> str:
        """Return the alias to which new records of `table` are written."""
        return f"{self._prefix}.{table.name}"

    def get_search_target(self, table: TableDefinition) -> str:
        """Return the alias or pattern that covers every index of `table`."""
        return self.get_alias(table) + (".*" if table.daily else "")

    def get_daily_alias(self, table: TableDefinition, day: str) -> str:
        """Return the alias in which older versions stored the records of `day`. It gets no new records."""
        return f"{self.get_alias(table)}.{re.sub('[^0-9]', '.', day[:10])}"

    def get_daily_pattern(self, table: TableDefinition) -> str:
        """Return the pattern of the indices behind `get_daily_alias`."""
        return f"{self.get_alias(table)}.*{INDEX_SUFFIX}"

    def get_body_alias(self, table: TableDefinition) -> str:
        """Return the alias for large fields, kept separate because any update reindexes a whole document."""
        return f"{self._prefix}.{table.name}-bodies"

    def build_definition(self, table: TableDefinition, alias: str, *, serverless: bool = False) -> Record:
        """Return the index definition for `alias`. `serverless` omits what Elastic Serverless rejects."""
        settings: Record = {"refresh_interval": "30s"}
        if not serverless:
            settings["auto_expand_replicas"] = "0-1"
            if self._shard_count and table in (PAGES, SKIPPED):
                settings["number_of_shards"] = self._shard_count
        mappings: Record = {"dynamic": False, "_meta": {"format": FORMAT_VERSION}}
        fields: Record = {
            name: {"type": _TYPES[kind]} for name, kind in {"id": str, **table.indexed_fields}.items()
        }
        if alias == self.get_body_alias(PAGES):
            words = {name: {"type": "text", "analyzer": "words"} for name in tokenization.WEIGHTS}
            fields = {name: {"type": "keyword"} for name in ("id", *tokenization.FILTERS)}
            fields["words"] = {"properties": words}
            fields["links"] = {"type": "binary", "doc_values": True}
            settings["analysis"] = _ANALYSIS
            if not serverless:
                mappings["_source"] = {"excludes": ["words"]}
        return {"aliases": {alias: {}}, "settings": settings, "mappings": mappings | {"properties": fields}}
