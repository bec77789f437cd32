"""Requests to Elasticsearch and OpenSearch. Their errors contain no credentials or records.

They go through the public transport of the `elasticsearch` client, whose API methods reject OpenSearch.
"""

import re
import time
from collections.abc import Collection
from contextlib import suppress

import orjson
from elasticsearch import ConnectionTimeout, SSLError, TransportError

from campuscrawl.config import Config
from campuscrawl.errors import BackendUnavailableError, CampusError
from campuscrawl.store.elasticsearch.connection import create_client
from campuscrawl.store.protocol import Record

TIMEOUT_SECONDS = 60
INDEX_NOT_FOUND = "index_not_found_exception"
#: Retry delays in seconds, for the shard of an index that another worker has just created.
_RETRY_DELAYS = (0.05, 0.2, 0.5, 1, 0)
_SHARD_STARTING_ERRORS = (
    b'"type":"no_shard_available_action_exception"',
    b'"type":"illegal_index_shard_state_exception"',
)
_SERVERLESS_ERROR = re.compile("serverless|auto_expand_replicas|not allowed in source", re.IGNORECASE)


class ElasticsearchClient:
    """Sends requests to ELASTICSEARCH_URL and maps failures to CampusError."""

    def __init__(self, config: Config) -> None:
        self._client, self._headers = create_client(config)
        self._ca_certs = config["ELASTICSEARCH_CA_CERTS"]
        self._addresses = sorted(f"{n.host}:{n.port}" for n in self._client.transport.node_pool.all())
        self.name = f"Elasticsearch at {', '.join(self._addresses)}"

    def send_request(
        self, method: str, path: str, body: Record | bytes | None = None, allow: Collection[str] = ()
    ) -> Record:
        """Send `body` as JSON, or as NDJSON if bytes. `allow` lists error types and statuses to ignore."""
        status, response = self._fetch_response(method, path, body)
        if status >= 300 and get_error_type(response) not in allow and str(status) not in allow:
            raise self.build_error(status, response)
        # A search or refresh reports these with status 200.
        if response.get("timed_out") or response.get("_shards", {}).get("failed"):
            raise BackendUnavailableError(
                f"{self.name} returned an incomplete result, because a shard failed or timed out."
            )
        return response

    def create_index(self, name: str, definition: Record, serverless_definition: Record) -> None:
        """Create the index `name` unless it exists. Serverless gets `serverless_definition`."""
        status, response = self._fetch_response("PUT", f"/{name}", definition)
        if status == 400 and _SERVERLESS_ERROR.search(_get_error_reason(response)):
            status, response = self._fetch_response("PUT", f"/{name}", serverless_definition)
        if status >= 300 and get_error_type(response) != "resource_already_exists_exception":
            # This request holds no record, so its reason is safe to show.
            error, reason = self.build_error(status, response), _get_error_reason(response)
            raise type(error)(f"{error} The index {name} cannot be created: {reason or 'no reason given'}")

    def build_error(self, status: int, response: Record) -> CampusError:
        kind = get_error_type(response)
        cause = f"{status} {kind}".strip()
        if "shards open" in str(response.get("error")):
            return BackendUnavailableError(
                f"{self.name} has reached its limit of shards: see `campus prune`."
            )
        if kind in ("cluster_block_exception", "index_create_block_exception"):
            return BackendUnavailableError(
                f"{self.name} has blocked the index, as it does when its disk is full ({cause})."
            )
        if kind == "index_closed_exception":
            index = response["error"].get("index", "of this CAMPUS_PREFIX")
            return BackendUnavailableError(
                f"{self.name} has closed the index {index}: open it with the `_open` API ({cause})."
            )
        if status in (408, 429) or status >= 500:
            return BackendUnavailableError(f"{self.name} is overloaded or not ready ({cause}).")
        if status == 401:
            return CampusError(
                f"{self.name} refused the login: check the user and password in ELASTICSEARCH_URL, or "
                "ELASTICSEARCH_API_KEY."
            )
        if status == 403:
            return CampusError(
                f"{self.name} does not let this login manage, read and write its indices ({cause})."
            )
        return CampusError(f"{self.name} refused a request ({cause}).")

    def close(self) -> None:
        self._client.close()

    def _fetch_response(self, method: str, path: str, body: Record | bytes | None) -> tuple[int, Record]:
        for delay in _RETRY_DELAYS:
            status, content = self._send_bytes(method, path, body)
            may_be_starting = status == 503 or path.startswith("/_mget")
            if not (may_be_starting and any(error in content for error in _SHARD_STARTING_ERRORS)):
                break
            time.sleep(delay)
        with suppress(orjson.JSONDecodeError):
            if isinstance(response := orjson.loads(content), dict):
                return status, response
        if status < 400:
            raise CampusError(f"{self.name} does not answer as Elasticsearch does: check the URL.")
        return status, {}

    def _send_bytes(self, method: str, path: str, body: Record | bytes | None) -> tuple[int, bytes]:
        content_type = "application/x-ndjson" if isinstance(body, bytes) else "application/json"
        node_count = len(self._addresses)
        try:
            meta, content = self._client.transport.perform_request(
                method,
                path,
                body=orjson.dumps(body) if isinstance(body, dict) else body,
                headers={**self._headers, "content-type": content_type},
                request_timeout=TIMEOUT_SECONDS,
                # Each retry goes to another node. A repeated write fails its version check.
                max_retries=node_count if node_count > 1 else 0,
                retry_on_status=(502, 503, 504),
                retry_on_timeout=True,
            )
        except SSLError as error:
            if failure := re.search(r"certificate verify failed: (.*?)\.? \(_ssl", error.message):
                remedy = (
                    f"it must be valid for that name and issued by an authority in {self._ca_certs}"
                    if self._ca_certs
                    else "set ELASTICSEARCH_CA_CERTS to its authority's PEM file"
                )
                raise CampusError(
                    f"The certificate of {self.name} is not trusted ({failure[1]}): {remedy}."
                ) from None
            raise BackendUnavailableError(
                f"{self.name} does not complete TLS: check that it serves https."
            ) from None
        except ConnectionTimeout:
            raise BackendUnavailableError(f"{self.name} did not answer in time.") from None
        except TransportError:
            raise BackendUnavailableError(
                f"{self.name} cannot be reached: check that it runs, and ELASTICSEARCH_URL."
            ) from None
        return meta.status, content


def get_error_type(response: Record) -> str:
    """Return only the error type of `response`, because the error reason may quote a record."""
    error = response.get("error")
    return str(error.get("type", "")) if isinstance(error, dict) else ""


def _get_error_reason(response: Record) -> str:
    error = response.get("error") or ""
    if not isinstance(error, dict):
        return str(error)
    cause = _get_error_reason({"error": error.get("caused_by")})
    return ": ".join(filter(None, [error.get("reason"), cause]))
