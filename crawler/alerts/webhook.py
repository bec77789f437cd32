"""Delivery of digests as JSON by HTTP POST."""

import re
import ssl

import orjson
import pycurl

from campuscrawl.alerts.channel import TIMEOUT_SECONDS, ChannelUnavailableError, DeliveryError
from campuscrawl.alerts.digest import OwnerDigest
from campuscrawl.config import Config
from campuscrawl.urls import parse_url

_MAX_RESPONSE_BYTES = 1024 * 1024
_ERROR_FIELD = re.compile(r"err(?:ors?)?_?(?:code|no)?", re.I)
_CODE_FIELD = re.compile(r"(?:status|ret|result)?_?code|ret", re.I)
#: Slack's incoming webhooks respond with a bare error name.
_ERROR_NAME = re.compile(r"(?:invalid|missing)_\w+|\w+_not_found|no_(?:text|service|team)")
_SUCCESS_VALUE = re.compile(r"0*|2\d\d|ok|success|false|none|\[\]|\{\}", re.I)
_FAILURE_VALUE = re.compile(r"false|error|fail\w*|[45]\d\d", re.I)


class WebhookChannel:
    """Post digests to `CAMPUS_WEBHOOK_URL`."""

    name = "webhook"

    def __init__(self, config: Config) -> None:
        self._config = config

    def send_digest(self, digest: OwnerDigest) -> None:
        url = self._config["CAMPUS_WEBHOOK_URL"].strip()
        if not parse_url(url):
            raise ChannelUnavailableError("CAMPUS_WEBHOOK_URL is not an http or https URL")
        headers = ["Content-Type: application/json", f"Idempotency-Key: {digest.message_id}", "Expect:"]
        body = bytearray()
        curl = pycurl.Curl()
        try:
            curl.setopt(pycurl.URL, url.encode())
            curl.setopt(pycurl.POSTFIELDS, _build_payload(digest))
            curl.setopt(pycurl.HTTPHEADER, headers)
            curl.setopt(pycurl.USERAGENT, self._config["USER_AGENT"].encode())
            curl.setopt(pycurl.TIMEOUT, TIMEOUT_SECONDS)
            curl.setopt(pycurl.NOSIGNAL, True)
            curl.setopt(
                pycurl.WRITEFUNCTION, lambda data: body.extend(data[: _MAX_RESPONSE_BYTES - len(body)])
            )
            if ca_file := ssl.get_default_verify_paths().cafile:
                curl.setopt(pycurl.CAINFO, ca_file)
            curl.perform()
            status = curl.getinfo(pycurl.RESPONSE_CODE)
        except pycurl.error as error:
            raise ChannelUnavailableError(error.args[-1]) from None
        finally:
            curl.close()
        if not 200 <= status < 300:
            raise DeliveryError(f"the server answered {status}")
        if body_error := _find_body_error(body.decode("utf-8-sig", "replace").strip()):
            name, value = body_error
            # Free text may echo the URL, which holds the token.
            is_code = re.fullmatch(r"-?\d{1,10}", value) or (value.isidentifier() and value not in url)
            raise DeliveryError(f"the server answered {status} with {name}: {value[:60] if is_code else '…'}")


def _find_body_error(body: str) -> tuple[str, str] | None:
    """Return the name and value of the field by which a 2xx response reports an error, if it has one."""
    try:
        fields = orjson.loads(body)
    except orjson.JSONDecodeError:
        return ("error", body) if _ERROR_NAME.fullmatch(body) else None
    if not isinstance(fields, dict):
        return None
    # Some APIs use a non-zero `code` for success, and then say so.
    states_success = any(
        str(fields.get(name)).lower() in ("true", "ok", "success")
        for name in ("ok", "success", "msg", "message")
    )
    for name, value in fields.items():
        text = str(value)
        if _ERROR_FIELD.fullmatch(name) or (_CODE_FIELD.fullmatch(name) and not states_success):
            is_error = not _SUCCESS_VALUE.fullmatch(text)
        else:
            is_error = name.lower() in ("ok", "success", "status") and bool(_FAILURE_VALUE.fullmatch(text))
        if is_error:
            return name, text
    return None


def _build_payload(digest: OwnerDigest) -> bytes:
    return orjson.dumps(
        {
            "id": digest.message_id,
            "owner": digest.owner,
            "emails": digest.addresses,
            "subject": digest.subject,
            "findings": digest.findings,
            "unread": digest.unread,
            "closed": [finding for incident in digest.closed for finding in incident.findings],
        }
    )
