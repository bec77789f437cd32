"""Runs `campus watch` in a workspace, and reads its results without starting a command."""

import subprocess
from contextlib import ExitStack, closing

from campuscrawl.cluster.membership import list_live_workers
from campuscrawl.frontier import open_frontier
from campuscrawl.store import open_store
from campuscrawl.store.tables import FINDINGS
from campuscrawl.watch.status import read_watch_status
from tests.support.crawling import get_target
from tests.support.servers import wait_until
from tests.support.workspace import BIN


class WatchDriver(ExitStack):
    """Start watches in `workspace`. On exit, terminate them and close its store and frontier."""

    def __init__(self, workspace):
        super().__init__()
        self.workspace = workspace
        self.store = self.enter_context(closing(open_store(workspace.config)))
        self.frontier = self.enter_context(closing(open_frontier(workspace.config)))

    def start_watch(self, *arguments):
        log = self.workspace.root / f"worker-{len(self.workspace.workers)}.log"
        with log.open("wb") as output:
            command = [BIN / "campus", "watch", *arguments]
            process = subprocess.Popen(command, cwd=self.workspace.root, stdout=output, stderr=output)
        process.log = log
        self.workspace.workers.append(process)
        self.callback(process.wait)
        self.callback(process.terminate)
        return process

    def read_status(self):
        return read_watch_status(self.frontier, self.frontier.get_snapshot()) or {}

    def list_workers(self):
        return list_live_workers(self.frontier.get_snapshot(details=False))

    def get_crawl(self):
        return self.frontier.get_snapshot(details=False).crawl

    def get_finding_states(self):
        return {get_target(finding["url"]): finding["state"] for finding in self.store.scan_records(FINDINGS)}

    def wait_for_findings(self, targets, state="open"):
        def has_state():
            states = self.get_finding_states()
            return all(states.get(target) == state for target in targets)

        wait_until(has_state, description=f"{state} findings at {targets}")

    def wait_for_crawl(self, number, worker_count=1, timeout=60):
        """Return once `worker_count` workers are in crawl `number`, and it has no backlog."""
        wait_until(
            lambda: (
                self.get_crawl().number == number
                and len(self.list_workers()) == worker_count
                and self.read_status().get("backlog") == 0
            ),
            timeout,
            f"crawl {number}",
        )
