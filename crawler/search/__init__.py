"""Full-text search and search term statistics."""

from campuscrawl.search.engine import SearchResults, search
from campuscrawl.search.popular import log_search, popular_terms

__all__ = ["SearchResults", "log_search", "popular_terms", "search"]
