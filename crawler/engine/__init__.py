"""The Scrapy components that put any spider on the frontier."""

from campuscrawl.engine.addon import Addon

__all__ = ["Addon"]
