"""The interface and the errors that all delivery channels share."""

from typing import Protocol

from campuscrawl.alerts.digest import OwnerDigest

#: The timeout of each step of a delivery.
TIMEOUT_SECONDS = 30


class DeliveryError(Exception):
    """The receiver did not accept the digest. The message names the cause and holds no password."""


class ChannelUnavailableError(DeliveryError):
    """The channel failed before a digest was offered, so every other digest would fail too."""


class PermanentRejectionError(DeliveryError):
    """The receiver rejected the sender, the recipient or the content with a permanent error."""


class ContentRejectionError(PermanentRejectionError):
    """The receiver rejected the digest's text or size, and may accept a subset of it."""


class DeliveryChannel(Protocol):
    """A transport for digests."""

    name: str

    def send_digest(self, digest: OwnerDigest) -> None:
        """Return once the receiver has accepted `digest`, or raise `DeliveryError`."""
