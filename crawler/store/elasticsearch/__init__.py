"""The shared store, on Elasticsearch or OpenSearch."""
