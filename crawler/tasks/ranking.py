"""Ranks a store's pages in a process of its own. The workspace root and its settings come on stdin."""

import sys
from contextlib import closing
from pathlib import Path

import orjson

from campuscrawl.config import Config
from campuscrawl.graph import update_ranks
from campuscrawl.store import open_store

if __name__ == "__main__":
    root, settings = orjson.loads(sys.stdin.buffer.read())
    with closing(open_store(Config(Path(root), settings))) as store:
        update_ranks(store)
