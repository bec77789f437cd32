"""Validation of settings beyond their types."""

import codecs

from campuscrawl.cluster.schedule import WeeklySchedule
from campuscrawl.config import Config
from campuscrawl.errors import CampusError
from campuscrawl.lists.site_limits import SiteLimitsResolver
from campuscrawl.lists.url_filter import parse_pattern_setting


def validate_settings(config: Config) -> None:
    SiteLimitsResolver(config)
    WeeklySchedule(config, config["CAMPUS_WINDOWS"])
    parse_pattern_setting(config, "CAMPUS_TRAP_EXEMPT")
    parse_pattern_setting(config, "CAMPUS_OWN_SITES")
    if config["CAMPUS_PATTERNS"] or config["CAMPUS_DETECTORS"]:
        from campuscrawl.sensitive import SensitiveDataScanner

        SensitiveDataScanner(config)
    if config["CAMPUS_CA_CERTS"] and not (config.root / config["CAMPUS_CA_CERTS"]).is_file():
        raise CampusError(f"CAMPUS_CA_CERTS must be an existing file, got {config['CAMPUS_CA_CERTS']!r}.")
    if (error_rate := config["CAMPUS_BLOOM_ERROR_RATE"]) >= 1:
        raise CampusError(f"CAMPUS_BLOOM_ERROR_RATE must be below 1, got {error_rate}.")
    encoding = config["CAMPUS_LEGACY_ENCODING"] or "utf-8"
    try:
        codecs.lookup(encoding)
    except LookupError:
        raise CampusError(
            f"CAMPUS_LEGACY_ENCODING must name an encoding, such as gb18030 or cp949, got {encoding!r}."
        ) from None
