"""Builds the `elasticsearch` client and its authorization header from the settings."""

import logging
import re
import ssl
from base64 import b64encode
from typing import Any
from urllib.parse import unquote_to_bytes, urlsplit

from elasticsearch import Elasticsearch
from elasticsearch.serializer import Serializer

from campuscrawl.config import Config
from campuscrawl.errors import CampusError

_DEFAULT_PORTS = {"http": 80, "https": 443}
#: A comma within a password does not separate two URLs.
_URL_SEPARATOR = re.compile(r"\s*,\s*(?=\w+://)")

# These loggers print whole requests and responses, and a traceback for each retry.
for _name in ("node", "node_pool", "transport"):
    logging.getLogger(f"elastic_transport.{_name}").disabled = True


class _BytesSerializer(Serializer):
    """Leaves bodies as bytes, so that a proxy's error page cannot hide the response's status."""

    def loads(self, data: bytes) -> bytes:
        return data

    def dumps(self, data: bytes) -> bytes:
        return data


def create_client(config: Config) -> tuple[Elasticsearch, dict[str, str]]:
    """Return a client for ELASTICSEARCH_URL, and the headers that its transport must be given."""
    try:
        options, logins = _parse_location(config["ELASTICSEARCH_URL"].strip())
        if "cloud_id" in options or options["hosts"][0].startswith("https:"):
            options["ssl_context"] = _create_ssl_context(config)
        serializers = dict.fromkeys(
            ("application/json", "application/x-ndjson", "application/*", "text/*"), _BytesSerializer()
        )
        client = Elasticsearch(**options, serializers=serializers)
    except ValueError:
        # The library's message may quote a piece of the password.
        raise CampusError(
            "ELASTICSEARCH_URL must look like https://user:password@host:9200, with any / ? # or @ in the "
            "password percent-encoded; or be several such URLs with one scheme and one login, separated by "
            "commas; or be an Elastic Cloud ID."
        ) from None
    headers = {"accept": "application/json"}
    if key := config["ELASTICSEARCH_API_KEY"].strip():
        if not (key.isascii() and key.isprintable()):
            raise CampusError("ELASTICSEARCH_API_KEY must be the key's encoded form, on one line.")
        headers["authorization"] = f"ApiKey {key}"
    elif logins:
        user, _, password = logins.pop().partition(":")
        headers["authorization"] = f"Basic {b64encode(unquote_to_bytes(f'{user}:{password}')).decode()}"
    return client, headers


def _parse_location(location: str) -> tuple[dict[str, Any], set[str]]:
    """Return the client options that name the nodes of `location`, and its `user:password`, if any."""
    if "://" not in location:
        login, _, cloud_id = location.rpartition("@")
        return {"cloud_id": cloud_id}, {login} - {""}
    urls = [urlsplit(text) for text in _URL_SEPARATOR.split(location)]
    logins = {url.netloc.rpartition("@")[0] for url in urls} - {""}
    if len(logins) > 1 or {url.scheme for url in urls} not in ({"http"}, {"https"}):
        raise ValueError("the URLs must have one login, and one scheme of http and https")
    hosts = []
    for url in urls:
        address = url.netloc.rpartition("@")[2]
        if "@" in url.path or "," in address + url.path or "#" in location or "?" in location:
            raise ValueError("a part of a password or of another URL was parsed as the host or path")
        port = "" if url.port else f":{_DEFAULT_PORTS[url.scheme]}"
        hosts.append(f"{url.scheme}://{address}{port}{url.path}")
    return {"hosts": list(dict.fromkeys(hosts))}, logins


def _create_ssl_context(config: Config) -> ssl.SSLContext:
    context = ssl.create_default_context()
    if config["ELASTICSEARCH_CA_CERTS"]:
        path = config.root / config["ELASTICSEARCH_CA_CERTS"]
        try:
            context.load_verify_locations(path)
        except OSError:
            raise CampusError(
                f"ELASTICSEARCH_CA_CERTS names {path}, which is not a readable PEM file of certificates."
            ) from None
        # Python 3.13 sets this flag. It rejects a CA without keyUsage, such as Elasticsearch's http_ca.crt.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context
