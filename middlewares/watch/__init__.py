"""The middlewares that act only in the crawl of `campus watch`."""
