"""`is_seen` agrees with what an enqueue has marked, and marks nothing itself."""

from contextlib import closing

from campuscrawl.config import Config
from campuscrawl.frontier import open_frontier
from campuscrawl.frontier.bloom import BloomHasher
from campuscrawl.frontier.protocol import CrawlState, EnqueueOperation


def test_only_enqueued_ids_are_seen(tmp_path, frontier_settings):
    get_bits = BloomHasher(1000, 1e-6).get_bit_indexes
    enqueued = [("a1" * 12, ()), ("named task", ()), ("in the filter", get_bits("in the filter"))]
    absent = [("b2" * 12, ()), ("other task", ()), ("absent", get_bits("absent"))]
    operations = [EnqueueOperation(id, "a.example", "payload", bloom_bits=bits) for id, bits in enqueued]
    with closing(open_frontier(Config(tmp_path, frontier_settings))) as frontier:
        frontier.begin_crawl("", CrawlState(1, "first", "running"), operations)
        assert [each for each in absent + enqueued + absent if frontier.is_seen(*each)] == enqueued
