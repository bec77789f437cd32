"""Every setting that campuscrawl reads or gives a new default: name, default and help."""

from typing import Any, NamedTuple

from campuscrawl import __version__

MIB = 1024 * 1024


class SettingDefinition(NamedTuple):
    name: str
    default: Any
    help: str
    #: Stored once for the cluster, so that a stale settings.py cannot weaken rate limits or detection.
    shared: bool = False
    #: Also read from the environment, and kept out of logs.
    private: bool = False
    minimum: float = 0
    choices: tuple[str, ...] = ()


# fmt: off
SECTIONS: dict[str, list[SettingDefinition]] = {
    "Servers": [
        SettingDefinition("REDIS_URL", "",
            "The shared frontier, as `redis://`, `rediss://` or `redis+sentinel://`. Unset: SQLite.",
            private=True),
        SettingDefinition("REDIS_PASSWORD", "",
            "The Redis password, if `REDIS_URL` has none. It needs no percent-encoding.", private=True),
        SettingDefinition("ELASTICSEARCH_URL", "",
            "The shared store: node URLs separated by commas, or an Elastic Cloud ID. Unset: SQLite.",
            private=True),
        SettingDefinition("ELASTICSEARCH_API_KEY", "",
            "An encoded API key, instead of a password.", private=True),
        SettingDefinition("ELASTICSEARCH_CA_CERTS", "", "A PEM file of CA certificates for the store."),
        SettingDefinition("ELASTICSEARCH_SHARDS", 0,
            "Primary shards of each new index of pages or skipped URLs; 0 for the server's default."),
        SettingDefinition("CAMPUS_PREFIX", "campus",
            "The prefix of every Redis key and index name, so that projects can share servers."),
        SettingDefinition("CAMPUS_SECRET", "",
            "The key for hashes of sensitive values. Unset: generated once for the cluster.", private=True),
        SettingDefinition("CAMPUS_BLOOM_CAPACITY", 0,
            "Above 0, the seen-set is a Bloom filter for this many URLs."),
        SettingDefinition("CAMPUS_BLOOM_ERROR_RATE", 1e-6,
            "The fraction of URLs that a full Bloom filter loses.", minimum=1e-12),
        SettingDefinition("CAMPUS_LEASE_SECONDS", 20.0,
            "Seconds without a sync after which a worker's leases expire.", minimum=2),
    ],
    "Identity": [
        SettingDefinition("USER_AGENT", f"campuscrawl/{__version__}", "Sent with every request.",
            shared=True),
        SettingDefinition("ROBOTSTXT_USER_AGENT", "campuscrawl",
            "The token matched in robots rules.", shared=True),
        SettingDefinition("CAMPUS_CONTACT", "", "A mail address or URL, sent in `From` and the user agent.",
            shared=True),
    ],
    "Politeness": [
        SettingDefinition("DOWNLOAD_DELAY", 1.0,
            "Minimum seconds between the starts of two requests to a host; at concurrency 1, counted from "
            "the end of the first.", shared=True),
        SettingDefinition("CONCURRENT_REQUESTS_PER_DOMAIN", 1,
            "Maximum concurrent requests to a host.", shared=True, minimum=1),
        SettingDefinition("CAMPUS_DELAY_FACTOR", 2.0,
            "The delay is at least this many times the host's recent response time.", shared=True),
        SettingDefinition("CAMPUS_IP_DELAY", 0.1,
            "Minimum seconds between the starts of two requests to an IP address.", shared=True),
        SettingDefinition("CAMPUS_IP_CONCURRENCY", 4,
            "Maximum concurrent requests to an IP address; 0 for no limit.", shared=True),
        SettingDefinition("CAMPUS_MAX_WAIT", 600.0,
            "A host whose Retry-After or Crawl-delay exceeds this many seconds is skipped.", shared=True),
        SettingDefinition("CAMPUS_PATIENCE", 35.0,
            "The timeout in seconds for a failing host, once no other host makes progress.", shared=True),
        SettingDefinition("CAMPUS_SITES", {},
            "Overrides by host or `*.domain`: `delay`, `concurrency`, `depth`, `pages`, `verify_tls`, "
            "`audit`, `render`.", shared=True),
        SettingDefinition("CAMPUS_WINDOWS", [],
            'When to crawl, such as `["22:00-06:00", "Sat-Sun"]`. Empty: always.', shared=True),
        SettingDefinition("CAMPUS_TIME_ZONE", "",
            "The time zone of windows, schedules and log reports, such as `Asia/Seoul`. Unset: the system's.",
            shared=True),
        SettingDefinition("CONCURRENT_REQUESTS", 64,
            "Maximum concurrent requests from one worker.", minimum=1),
    ],
    "Watch": [
        SettingDefinition("CAMPUS_WATCH_INTERVAL", 300.0,
            "Minimum seconds between two checks of one page by `campus watch`. Its other intervals are "
            "multiples of this one.", shared=True, minimum=0.1),
        SettingDefinition("CAMPUS_SWEEP_INTERVAL", 0.0,
            "Seconds within which `campus watch` fetches every page again. 0: at most a week.",
            shared=True),
    ],
    "Limits": [
        SettingDefinition("DEPTH_LIMIT", 0, "Maximum link depth from a seed; 0 for no limit.", shared=True),
        SettingDefinition("CAMPUS_HOST_PAGES", 500_000,
            "Maximum requests to one host in a crawl; 0 for no limit.", shared=True),
        SettingDefinition("CAMPUS_TRAP_EXEMPT", [],
            "URLs exempt from trap detection, in blacklist syntax.", shared=True),
        SettingDefinition("CAMPUS_RETIRE_DAYS", 30.0,
            "Days after which a missing URL without findings is no longer revisited.", shared=True),
        SettingDefinition("DOWNLOAD_MAXSIZE", 64 * MIB,
            "Maximum body size in bytes, before and after decompression.", shared=True, minimum=1),
        SettingDefinition("DOWNLOAD_TIMEOUT", 60.0,
            "The timeout in seconds for one response.", shared=True, minimum=0.1),
        SettingDefinition("RETRY_TIMES", 2, "Maximum retries of a failed request.", shared=True),
        SettingDefinition("CAMPUS_HTTP2", False, "Offer HTTP/2 over TLS, falling back to HTTP/1.1."),
        SettingDefinition("CAMPUS_CA_CERTS", "", "A PEM file of additional CA certificates for sites."),
        SettingDefinition("CAMPUS_BROWSER_PATH", "",
            "The Chromium executable that renders pages. Unset: searched for on `PATH`."),
        SettingDefinition("CAMPUS_DOCUMENT_SECONDS", 60.0,
            "The timeout in seconds for reading one attachment.", minimum=0.1),
        SettingDefinition("CAMPUS_DOCUMENT_MEMORY", 1024 * MIB,
            "The memory limit in bytes for reading one attachment.", minimum=MIB),
    ],
    "Detection": [
        SettingDefinition("CAMPUS_PATTERNS", {},
            "Custom kinds of finding, each a name and a regular expression.", shared=True),
        SettingDefinition("CAMPUS_DETECTORS", [], "Import paths of custom detector classes.", shared=True),
        SettingDefinition("CAMPUS_OWN_SITES", [],
            "Hosts or `*.domain` whose pages are also fetched as a search bot and as a phone, and compared.",
            shared=True),
        SettingDefinition("CAMPUS_LEGACY_ENCODING", "",
            "The expected encoding of non-Unicode list files, text attachments, archive member names, search "
            "logs and access log keywords, such as `gb18030` or `cp949`."),
    ],
    "Alerts": [
        SettingDefinition("MAIL_HOST", "", "The SMTP server. Unset: no mail."),
        SettingDefinition("MAIL_PORT", 25, "The SMTP port.", minimum=1),
        SettingDefinition("MAIL_FROM", "campuscrawl@localhost", "The sender."),
        SettingDefinition("MAIL_USER", "", "The SMTP user, which requires TLS."),
        SettingDefinition("MAIL_PASS", "", "The SMTP password.", private=True),
        SettingDefinition("MAIL_TLS", False, "Require verified STARTTLS on loopback too."),
        SettingDefinition("MAIL_SSL", False, "Use implicit TLS."),
        SettingDefinition("CAMPUS_MAIL_CA_CERTS", "", "A PEM file of CA certificates for the SMTP server."),
        SettingDefinition("CAMPUS_MAIL_INSECURE", False,
            "Allow mail to a server that is not on loopback without verified TLS."),
        SettingDefinition("CAMPUS_FALLBACK_EMAIL", "",
            "The recipient for sites without an address in sites.csv. Unset: `CAMPUS_CONTACT`.", shared=True),
        SettingDefinition("CAMPUS_LANGUAGE", "en", "The language of mail, reports and the console.",
            shared=True, choices=("en", "zh", "ko")),
        SettingDefinition("CAMPUS_REMIND_DAYS", 7.0,
            "Days until an open finding is mailed again; 0 for never.", shared=True),
        SettingDefinition("CAMPUS_WEBHOOK_URL", "", "Also receives each digest, as JSON.", private=True),
        SettingDefinition("CAMPUS_NOTIFY_URLS", [], "Apprise URLs that also receive each digest.",
            private=True),
        SettingDefinition("CAMPUS_FIX_DAYS", {"high": 3, "medium": 14, "low": 30},
            "Days until an open finding of each severity is overdue.", shared=True),
    ],
    "Console": [
        SettingDefinition("CAMPUS_CONSOLE_TOKEN", "",
            "The console's token. Unset: generated at each start.", private=True),
        SettingDefinition("CAMPUS_CONSOLE_HOSTS", [], "Additional `Host` names that the console accepts."),
        SettingDefinition("CAMPUS_PUBLIC_API", False,
            "Open `/search` and the curated `/popular` to the public."),
        SettingDefinition("CAMPUS_PUBLIC_ORIGINS", [], "Origins whose pages may call the public API."),
        SettingDefinition("CAMPUS_POPULAR_EXCLUDED", [], "Terms excluded from the curated popular list."),
        SettingDefinition("CAMPUS_POPULAR_PINNED", [], "Terms put first in the curated popular list."),
    ],
    "Access logs": [
        SettingDefinition("CAMPUS_NETWORKS", {},
            'Named address ranges, such as `{"on campus": ["10.0.0.0/8"]}`.'),
        SettingDefinition("CAMPUS_GEOIP_DATABASE", "", "An MMDB file of countries or cities."),
        SettingDefinition("CAMPUS_LOG_DIRECTORY", "data/logs",
            "The directory of imported logs. On a cluster, a shared file system's path or URL."),
        SettingDefinition("CAMPUS_SPARK_URL", "",
            "A Spark master, such as `local[2]` or `spark://host:7077`. Unset: DuckDB.", private=True),
    ],
}
# fmt: on

SETTINGS = {setting.name: setting for section in SECTIONS.values() for setting in section}
