"""The key of every hash of a sensitive value.

Acceptances are recorded by hash, so the key outlives a change of CAMPUS_SECRET: the store then holds the key
encrypted with the new secret. The frontier holds the key's digest or, without CAMPUS_SECRET, the key itself.
"""

import base64
import hashlib
import logging
import secrets
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from campuscrawl.cluster.membership import list_live_workers
from campuscrawl.cluster.state_files import read_state_file, write_state_file
from campuscrawl.config import Config
from campuscrawl.errors import CampusError
from campuscrawl.frontier.protocol import FrontierBackend
from campuscrawl.store import Record, StoreBackend, WriteOperation
from campuscrawl.store.records import save_records
from campuscrawl.store.tables import DECISIONS, META

if TYPE_CHECKING:
    from cryptography.fernet import Fernet

logger = logging.getLogger(__name__)

_RECORD_ID = "hash_key"
_DIGEST_PREFIX = "sha256:"


def load_hash_key(config: Config, frontier: FrontierBackend, get_store: Callable[[], StoreBackend]) -> str:
    """Return the cluster's key. `get_store` is called only if CAMPUS_SECRET may not be the key itself."""
    path, configured = config.get_data_path("secret"), str(config["CAMPUS_SECRET"])
    saved = (read_state_file(path) or b"").decode(errors="replace").strip()
    shared = frontier.get_value("secret")
    if configured and _is_match(configured, shared):
        return configured
    if configured:
        return _load_with_secret(configured, saved, frontier, get_store())
    if not shared:
        frontier.compare_and_set("secret", "", saved or secrets.token_hex(32))
        shared = frontier.get_value("secret")
    if _is_match(saved, shared):
        return saved
    if shared.startswith(_DIGEST_PREFIX):
        raise CampusError("The cluster uses a hash secret that this worker lacks: set CAMPUS_SECRET.")
    if saved:
        raise CampusError(
            f"This worker's hash secret differs from the cluster's: remove {path} to use the cluster's."
        )
    write_state_file(path, shared.encode())
    return shared


def reset_hash_key(config: Config, frontier: FrontierBackend) -> None:
    """Make CAMPUS_SECRET, or without it a new random value, the cluster's key."""
    if list_live_workers(frontier.get_snapshot(details=False)):
        raise CampusError("The hash secret cannot be reset while workers run: run `campus stop` first.")
    configured = config["CAMPUS_SECRET"]
    shared = _get_digest(configured) if configured else secrets.token_hex(32)
    config.get_data_path("secret").unlink(missing_ok=True)
    frontier.compare_and_set("secret", frontier.get_value("secret"), shared)


def record_hash_key(store: StoreBackend, key: str) -> None:
    """Record which key the stored hashes use, and warn if they used another."""
    digest, recorded_digest = _get_digest(key), _get_record(store).get("digest")
    if digest == recorded_digest:
        return
    if recorded_digest:
        logger.warning(
            "The hash secret has changed, so accepted findings reopen when their pages are read again "
            "(acceptances: %d).",
            _count_acceptances(store),
        )
    save_records(store, [WriteOperation("put", META, {"id": _RECORD_ID, "digest": digest})])


def _load_with_secret(configured: str, saved: str, frontier: FrontierBackend, store: StoreBackend) -> str:
    record = _get_record(store)
    unlocked_keys = _get_unlocked_keys(configured, record)
    known_keys = [*unlocked_keys, *_get_unlocked_keys(saved, record)]
    if not frontier.get_value("secret"):
        # A store without the record has its acceptances under the generated key, if there is one.
        recorded = record.get("digest") or (saved if _count_acceptances(store) else "")
        key = next((key for key in known_keys if _is_match(key, recorded)), configured)
        frontier.compare_and_set("secret", "", _get_digest(key))
    shared = frontier.get_value("secret")
    fallback = "" if shared.startswith(_DIGEST_PREFIX) else shared
    key = next((key for key in known_keys if _is_match(key, shared)), fallback)
    if key in unlocked_keys:
        return key
    if not key:
        raise CampusError(
            "CAMPUS_SECRET is not the cluster's hash secret. To change the secret and keep every acceptance, "
            "write the previous one to data/secret; if it is lost, run `campus reset-secret`."
        )
    if list_live_workers(frontier.get_snapshot(details=False)):
        raise CampusError(
            "This worker's hash secret is not the cluster's: give it the others' CAMPUS_SECRET, or run "
            "`campus stop` before changing it."
        )
    record_hash_key(store, key)
    encrypted = _make_cipher(configured).encrypt(key.encode()).decode()
    save_records(store, [WriteOperation("patch", META, {"id": _RECORD_ID, "encrypted": encrypted})])
    frontier.compare_and_set("secret", shared, _get_digest(key))
    logger.warning("CAMPUS_SECRET now protects the existing hash key; findings and acceptances are kept.")
    return key


def _get_unlocked_keys(secret: str, record: Record) -> list[str]:
    """Return `secret` itself, and the key in `record` if `secret` decrypts it."""
    from cryptography.fernet import InvalidToken

    with suppress(InvalidToken):
        return [secret, _make_cipher(secret).decrypt(record.get("encrypted", "")).decode()]
    return [secret]


def _make_cipher(secret: str) -> "Fernet":
    from cryptography.fernet import Fernet

    return Fernet(base64.urlsafe_b64encode(hashlib.blake2s(secret.encode()).digest()))


def _get_record(store: StoreBackend) -> Record:
    return store.get(META, [_RECORD_ID]).get(_RECORD_ID, {})


def _count_acceptances(store: StoreBackend) -> int:
    return sum(
        bool(each.get("accepted_at")) for each in store.scan_records(DECISIONS, fields=["accepted_at"])
    )


def _is_match(key: str, shared: str) -> bool:
    return bool(key) and shared in (key, _get_digest(key))


def _get_digest(key: str) -> str:
    return _DIGEST_PREFIX + hashlib.sha256(key.encode()).hexdigest()
