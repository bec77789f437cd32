"""Tokens that mark a URL of the search page as a search that has already been made.

The page repeats only the masked query. Its token holds the query as typed, encrypted with a key that exists
only in this process, so paging continues that search and no link reveals a sensitive value.
"""

import os
from base64 import urlsafe_b64decode, urlsafe_b64encode

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

_NONCE_BYTES = 12
_cipher = AESGCM(AESGCM.generate_key(128))


def create_search_token(query: str, masked_query: str) -> str:
    nonce, plaintext = os.urandom(_NONCE_BYTES), "" if query == masked_query else query
    ciphertext = _cipher.encrypt(nonce, plaintext.encode(), masked_query.encode())
    return urlsafe_b64encode(nonce + ciphertext).decode()


def read_search_token(token: str, masked_query: str) -> str | None:
    """Return the query as typed, or None unless this process created `token` for `masked_query`."""
    try:
        data = urlsafe_b64decode(token)
        plaintext = _cipher.decrypt(data[:_NONCE_BYTES], data[_NONCE_BYTES:], masked_query.encode())
    except (ValueError, InvalidTag):
        return None
    return plaintext.decode() or masked_query
