"""Scrapy downloader and spider middlewares. docs/architecture.md lists them in order."""
