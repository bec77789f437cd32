"""Host name resolution and IP address checks."""

import ipaddress
import socket
from collections.abc import Iterable


def resolve_host(host: str) -> list[str]:
    """Return the IP addresses of `host`. Blocks, and raises OSError on failure.

    They are sorted, so that all names of one server have the same first address.
    """
    try:
        records = socket.getaddrinfo(host.strip("[]"), None, type=socket.SOCK_STREAM)
    except UnicodeError as error:
        raise OSError(str(error)) from None
    return sorted({str(entry[4][0]) for entry in records}, key=lambda address: (":" in address, address))


def has_local_address(addresses: Iterable[str]) -> bool:
    """Return whether any of `addresses` is loopback, link-local or unspecified. Private ranges are not."""
    for text in addresses:
        address = ipaddress.ip_address(text)
        address = getattr(address, "ipv4_mapped", None) or address
        if address.is_loopback or address.is_link_local or address.is_unspecified:
            return True
    return False


def is_loopback_literal(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False
