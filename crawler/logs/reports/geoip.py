"""Map IP addresses to named networks, countries and cities."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from ipaddress import ip_address, ip_network, summarize_address_range
from typing import Any

import maxminddb

from campuscrawl.config import Config
from campuscrawl.errors import CampusError
from campuscrawl.logs.parsing.clients import PRIVATE_NETWORKS

OUTSIDE, PRIVATE, UNKNOWN = "outside", "private network", "unknown"


class NetworkTable:
    """The named ranges of `CAMPUS_NETWORKS`, matched by longest prefix."""

    def __init__(self, config: Config) -> None:
        self._named, self._private = (
            _build_prefix_tables(ranges)
            for ranges in (config["CAMPUS_NETWORKS"], {PRIVATE: PRIVATE_NETWORKS})
        )

    def get_network_name(self, address: str) -> str:
        """Return the network name of `address`, or `UNKNOWN` if it is not an IP address."""
        try:
            packed = socket.inet_pton(socket.AF_INET6 if ":" in address else socket.AF_INET, address)
        except (OSError, ValueError):
            return UNKNOWN
        number = int.from_bytes(packed)
        for table in self._named, self._private:
            for host_bits, names in table[len(packed)]:
                if name := names.get(number >> host_bits):
                    return name
        return OUTSIDE


class GeoIpDatabase:
    """A MaxMind DB file that maps addresses to locations."""

    def __init__(self, reader: maxminddb.Reader) -> None:
        self._reader = reader

    def locate_address(self, address: str) -> tuple[str, str]:
        """Return the country and city of `address`."""
        try:
            record = self._reader.get(address)
        except ValueError:
            record = None
        if not isinstance(record, dict):
            return UNKNOWN, UNKNOWN
        country = _get_location_name(
            record.get("country_name") or record.get("country") or record.get("registered_country")
        )
        city = _get_location_name(record.get("city"))
        return country, city if city == UNKNOWN else f"{city}, {country}"


@contextmanager
def open_geoip_database(config: Config) -> Iterator[GeoIpDatabase | None]:
    """Yield the database in `CAMPUS_GEOIP_DATABASE`, or None if the setting is empty."""
    if not (name := config["CAMPUS_GEOIP_DATABASE"]):
        yield None
        return
    try:
        with maxminddb.open_database(config.root / name) as reader:
            yield GeoIpDatabase(reader)
    except (OSError, maxminddb.InvalidDatabaseError) as error:
        raise CampusError(
            f"CAMPUS_GEOIP_DATABASE must be a readable MMDB file, got {name!r}: {error}"
        ) from error


def _get_location_name(location: Any) -> str:
    """Return the English name of `location`. MaxMind and DB-IP store names by language, IPinfo a string."""
    if isinstance(location, dict):
        location = location.get("names", {}).get("en") or location.get("iso_code")
    return str(location or UNKNOWN)


def _build_prefix_tables(ranges_by_name: dict[str, Any]) -> dict[int, list[tuple[int, dict[int, str]]]]:
    """Index `ranges_by_name` by address length in bytes, then host bit count, then network prefix."""
    tables: dict[int, dict[int, dict[int, str]]] = {4: {}, 16: {}}
    for name, ranges in ranges_by_name.items():
        for text in ranges if isinstance(ranges, list | tuple | set) else str(ranges).split(","):
            try:
                first, dash, last = (part.strip() for part in str(text).partition("-"))
                span = dash and summarize_address_range(ip_address(first), ip_address(last))
                networks = list(span or [ip_network(first, strict=False)])
            except (ValueError, TypeError):
                raise CampusError(
                    f"CAMPUS_NETWORKS must contain ranges such as 10.0.0.0/8, got {text!r}."
                ) from None
            for network in networks:
                host_bits = network.max_prefixlen - network.prefixlen
                names = tables[network.max_prefixlen // 8].setdefault(host_bits, {})
                names[int(network.network_address) >> host_bits] = str(name)
    return {length: sorted(table.items()) for length, table in tables.items()}
