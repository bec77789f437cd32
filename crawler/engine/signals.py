"""Signals that the engine's services send, in addition to Scrapy's own."""

#: The worker has joined a crawl, and is about to lease tasks.
crawl_joined = object()
#: The cluster's settings or lists have changed.
config_changed = object()
#: The frontier may have lost the worker's latest batches, so tasks that no lease restores must be requeued.
frontier_reset = object()
#: A call to the frontier or the store has failed, and will be repeated.
backend_unavailable = object()
#: The worker cannot continue.
worker_failed = object()
#: A robots.txt file has been read. Arguments: `url`, a page of that origin, and `sitemaps`.
robots_loaded = object()
