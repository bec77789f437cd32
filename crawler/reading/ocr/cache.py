"""The recognized text of each distinct picture, encrypted with a key that only the picture itself yields."""

import contextlib
import hashlib
import os
import sqlite3
import time
from collections.abc import Callable
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

#: An entry that is unused for this many seconds is deleted.
MAX_IDLE_SECONDS = 90 * 86400
_NONCE_BYTES = 12


class TextCache:
    """A SQLite file that one machine's workers share. If it is unusable, pictures are recognized again."""

    def __init__(self, path: str, engine_version: str) -> None:
        self._engine_version = engine_version.encode()
        try:
            self._database = _open_database(path)
        except (sqlite3.Error, OSError):
            self._database = _open_database(":memory:")

    def get_text(self, content: bytes, recognize_text: Callable[[], str]) -> str:
        """Return the text cached for the picture `content`, or else cache that of `recognize_text`."""
        digest = hashlib.sha512(self._engine_version + content).digest()
        entry_id, cipher = digest[:16], AESGCM(digest[32:])
        with contextlib.suppress(sqlite3.Error, InvalidTag):
            query = "UPDATE texts SET used_at = ? WHERE id = ? RETURNING ciphertext"
            for (stored,) in self._database.execute(query, (time.time(), entry_id)).fetchall():
                return cipher.decrypt(stored[:_NONCE_BYTES], stored[_NONCE_BYTES:], None).decode()
        text, nonce = recognize_text(), os.urandom(_NONCE_BYTES)
        with contextlib.suppress(sqlite3.Error):
            row = entry_id, nonce + cipher.encrypt(nonce, text.encode(), None), time.time()
            self._database.execute("REPLACE INTO texts VALUES (?, ?, ?)", row)
        return text


def _open_database(path: str) -> sqlite3.Connection:
    Path(path).parent.mkdir(0o700, exist_ok=True)
    database = sqlite3.connect(path, isolation_level=None)
    database.execute("CREATE TABLE IF NOT EXISTS texts (id BLOB PRIMARY KEY, ciphertext BLOB, used_at REAL)")
    database.execute("DELETE FROM texts WHERE used_at < ?", (time.time() - MAX_IDLE_SECONDS,))
    return database
