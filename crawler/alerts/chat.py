"""Delivery of digests to chat services, through Apprise."""

import logging
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from campuscrawl.alerts.channel import TIMEOUT_SECONDS, ChannelUnavailableError, DeliveryError
from campuscrawl.alerts.digest import OwnerDigest
from campuscrawl.store.protocol import Record
from campuscrawl.urls.normalize import compute_digest

if TYPE_CHECKING:
    from apprise import Apprise

#: A longer digest is truncated. WeCom and DingTalk accept 20 messages a minute.
MAX_MESSAGES = 10

#: Apprise escapes Markdown, but some services parse links, tags and mentions in plain text too.
_FULLWIDTH_MARKUP = str.maketrans({character: chr(ord(character) + 0xFEE0) for character in "<>[]@`"})
_ERROR_CODE = re.compile(r"\b(?:error|code)=(-?\d{1,10})\b")


class ChatChannel:
    """Send digests to the Apprise URL at `index` of `CAMPUS_NOTIFY_URLS`."""

    def __init__(self, url: str, index: int) -> None:
        self._url, self._index = url, index
        scheme = re.match(r"[a-z]{1,20}(?=://)", url)
        #: It identifies the delivery state and is displayed, so it has a digest in place of the token.
        self.name = f"{scheme[0] if scheme else 'chat'}-{compute_digest(url)[:8]}"

    def send_digest(self, digest: OwnerDigest) -> None:
        service = self._client[0]
        digest = replace(digest, findings=list(map(_defang_line, digest.findings)))
        title = digest.subject.translate(_FULLWIDTH_MARKUP)
        notice = f"\n{digest.catalog('mail', 'truncated')}"
        limit = max(service.body_maxlen - len(f"{title}\r\n{notice}".encode()), 200)
        bodies = list(_split_text(digest.text.translate(_FULLWIDTH_MARKUP), limit))
        if len(bodies) > MAX_MESSAGES:
            bodies[MAX_MESSAGES - 1 :] = [bodies[MAX_MESSAGES - 1] + notice]
        for body in bodies:
            with self._client.notify(body, title, body_format="text", timeout=TIMEOUT_SECONDS) as result:
                if result:
                    continue
                # The log's free text may echo the URL, which holds the token.
                code = _ERROR_CODE.search(" ".join(entry.message for entry in result.logs()))
            if code:
                raise DeliveryError(f"{service.service_name} rejected the message with error {code[1]}")
            raise ChannelUnavailableError(f"{service.service_name} is unreachable or rejected the message")

    @cached_property
    def _client(self) -> "Apprise":
        # Imported here, because loading its plugins is slow and most calls have nothing to send.
        from apprise import Apprise, AppriseAsset

        # At DEBUG level both log the request's URL.
        for name in ("apprise", "urllib3"):
            logging.getLogger(name).setLevel(logging.WARNING)
        logging.getLogger("apprise").propagate = False
        client = Apprise(asset=AppriseAsset(app_id="campuscrawl", image_url_mask=""))
        if not client.add(self._url) or len(client) != 1:
            raise ChannelUnavailableError(f"CAMPUS_NOTIFY_URLS[{self._index}] is not one valid Apprise URL")
        return client


def _defang_line(line: Record) -> Record:
    """Return `line` with no link in its crawled text, so that no service fetches an intruder's URL."""
    return line | {name: line[name].replace("://", "[:]//") for name in ("sample", "location")}


def _split_text(text: str, limit: int) -> Iterator[str]:
    """Yield parts of `text` of at most `limit` bytes, split at a paragraph or else a line where possible."""
    while text := text.strip("\n"):
        part = text.encode()[:limit].decode(errors="ignore")
        if len(part) < len(text):
            part = part.rpartition("\n\n")[0] or part.rpartition("\n")[0] or part
        yield part
        text = text[len(part) :]
