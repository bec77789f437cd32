"""A cluster-wide lock, kept in the store, for work that one process may do at a time."""

import contextlib
import secrets
import threading
import time
from typing import Self

from campuscrawl.errors import BackendUnavailableError
from campuscrawl.store.protocol import StoreBackend, WriteOperation
from campuscrawl.store.records import save_records
from campuscrawl.store.tables import META

#: How long a crashed holder blocks the next one.
LEASE_SECONDS = 60.0
_POLL_SECONDS = 0.2


class StoreLock:
    """A lease that is acquired by creating a record.

    The store has no compare-and-swap, so an expired record is never replaced. The next holder creates a
    record whose id contains the expired record's token.
    """

    def __init__(self, store: StoreBackend, name: str) -> None:
        self._store = store
        self._token = secrets.token_hex(8)
        self._base_name = self._name = name
        self._expires_at = 0.0
        self._released = threading.Event()
        self._heartbeat_thread = threading.Thread(target=self._run_heartbeat, daemon=True)

    def __enter__(self) -> Self:
        while True:
            self._expires_at = time.time() + LEASE_SECONDS
            record = {"id": self._name, "kind": "lock", "token": self._token, "until": self._expires_at}
            save_records(self._store, [WriteOperation("create", META, record)])
            holder = self._store.get(META, [self._name]).get(self._name)
            if holder and holder["token"] == self._token:
                self._heartbeat_thread.start()
                return self
            if holder and holder["until"] < time.time():
                self._name = f"{self._base_name}-after-{holder['token']}"
            else:
                time.sleep(_POLL_SECONDS)

    def __exit__(self, *_: object) -> None:
        self._released.set()
        self._heartbeat_thread.join()
        if self._is_held():
            self._store.write([WriteOperation("delete", META, {"id": self._name})])

    def assert_held(self) -> None:
        if not self._is_held():
            raise BackendUnavailableError(
                f"The lock on {self._base_name} expired, so another process may have taken over."
            )

    def _is_held(self) -> bool:
        # The margin allows for clock skew between machines.
        return time.time() < self._expires_at - LEASE_SECONDS / 4

    def _run_heartbeat(self) -> None:
        while not self._released.wait(LEASE_SECONDS / 6) and self._is_held():
            until = time.time() + LEASE_SECONDS
            with contextlib.suppress(BackendUnavailableError):
                rejections = self._store.write(
                    [WriteOperation("patch", META, {"id": self._name, "until": until})]
                )
                if not rejections and self._is_held():
                    self._expires_at = until
