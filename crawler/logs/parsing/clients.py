"""Extract the client address and virtual host from a log line, handling ports and proxy chains."""

import re
import socket
from collections.abc import Callable
from functools import lru_cache
from ipaddress import ip_address, ip_network
from typing import Any, NamedTuple

from campuscrawl.logs.parsing.fields import compute_checksum
from campuscrawl.logs.parsing.sites import get_host_aliases

#: `ipaddress`'s is_private is unsuitable: it includes the ranges that anonymized logs use.
PRIVATE_NETWORKS = (
    "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "127.0.0.0/8", "169.254.0.0/16", "100.64.0.0/10",
    "::1/128", "fc00::/7", "fe80::/10",
)  # fmt: skip

_PARSED_PRIVATE_NETWORKS = [ip_network(network) for network in PRIVATE_NETWORKS]
_OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_IPV4 = re.compile(rf"(?:::ffff:)?({_OCTET}(?:\.{_OCTET}){{3}})(?::\d+)?", re.I | re.A)
_PLAIN_CLIENT = re.compile(rf"({_OCTET}(?:\.{_OCTET}){{3}}) - - ".encode())
_DOMAIN = re.compile(r"((?:[a-z0-9_-]{1,63}\.){1,10}[a-z][a-z0-9-]{1,62})\.?(?::\d+)?", re.I | re.A)
_SYSLOG_HEADER = re.compile(r".*[^:\s]: ")


class ClientInfo(NamedTuple):
    """A request's client and host. The field names are Parquet column names."""

    #: An IP address, or the masked text that the log has instead.
    address: str
    address_hash: int
    host: str
    #: Whether the line has a virtual host.
    shared: bool


class ClientParser:
    """Parser of client fields. `site` is the host of lines that have no virtual host."""

    def __init__(self, mask: Callable[[str], str], site: str) -> None:
        self._mask = lru_cache(maxsize=10_000)(mask)
        self._site, self._site_aliases = site, {"", *get_host_aliases(site)}
        self._hosts: dict[tuple[str, bool], tuple[str, bool]] = {}

    def parse_clients(self, raw_clients: list[Any]) -> list[ClientInfo]:
        """Parse `raw_clients`, each a client field or a tuple of that, X-Forwarded-For and the host."""
        clients = []
        for raw in raw_clients:
            address, host, is_ip = _split_client(*raw) if isinstance(raw, tuple) else _split_client(raw)
            address = address if is_ip else self._mask(address)
            name = self._site if host in self._site_aliases else self._mask(host)
            clients.append(ClientInfo(address, compute_checksum(address.encode()), name, bool(host)))
        return clients

    def get_host(self, client: ClientInfo) -> tuple[str, bool]:
        """Return the interned tuple of the `host` and `shared` fields of `client`."""
        host = client.host, client.shared
        return self._hosts.setdefault(host, host)


def _split_client(
    client: bytes | None, forwarded: bytes | None = None, host: bytes | None = None
) -> tuple[str, str, bool]:
    """Return the address, the virtual host or an empty string, and whether the address is an IP address."""
    if client and not forwarded and not host and (plain := _PLAIN_CLIENT.fullmatch(client)):
        return plain[1].decode(), "", True
    text = (client or b"").decode(errors="replace")
    # The user name follows the address and the ident field, and may contain spaces or any other text.
    prefix, separator, user_name = text.partition(" - ")
    last_word = prefix.rpartition(" ")[2]
    if (
        separator
        and user_name.split()[-1:] != ["-"]
        and (_find_first_ip(last_word) or _parse_domain(last_word))
    ):
        text = prefix + " - -"
    if ": " in text and (header := _SYSLOG_HEADER.match(text)):
        text = text[header.end() :]
    words = text.split() or ["-"]
    # The last word is the user name. The first may be a virtual host, possibly an address and port.
    if len(words) > 3 and (_parse_domain(words[0]) or re.search(r"\.\d+:\d+$", words[0])) and words[1] != "-":
        virtual_host, words = words[0], words[1:]
    else:
        # lighttpd logs the host second.
        virtual_host = words[1] if len(words) == 3 or (len(words) > 3 and _find_first_ip(words[0])) else ""
    address = _find_first_ip(" ".join(words[:-1] or words))
    # Any client can forge X-Forwarded-For, so it is trusted only from a private address.
    if forwarded and (not address or _is_private_address(address)):
        address = _find_first_ip(forwarded.decode(errors="replace")) or address
    name = _parse_domain(host.decode(errors="replace") if host else virtual_host)
    return address or words[0], name, bool(address)


def _find_first_ip(chain: str) -> str:
    for word in chain.replace(",", " ").split():
        if ipv4 := _IPV4.fullmatch(word):
            return ipv4[1]
        if ":" in word:
            literal = word.removeprefix("[").partition("]")[0].partition("%")[0]
            try:
                return socket.inet_ntop(socket.AF_INET6, socket.inet_pton(socket.AF_INET6, literal))
            except (OSError, ValueError):
                continue
    return ""


@lru_cache(maxsize=1024)
def _parse_domain(word: str) -> str:
    match = _DOMAIN.fullmatch(word)
    return match[1].lower() if match else ""


@lru_cache(maxsize=1024)
def _is_private_address(address: str) -> bool:
    parsed = ip_address(address)
    return any(parsed in network for network in _PARSED_PRIVATE_NETWORKS)
