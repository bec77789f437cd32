"""`LPUSH campus:start_urls URL`, as in scrapy-redis. A pushed URL becomes one of the cluster's seeds."""

import logging
from typing import Any

import orjson

from campuscrawl.cluster.shared_config import SharedConfig
from campuscrawl.config import Config
from campuscrawl.errors import CampusError
from campuscrawl.frontier.redis import create_redis_client, translate_errors
from campuscrawl.lists.files import validate_entries

logger = logging.getLogger(__name__)

BATCH_SIZE = 1000


class PushedSeedImporter:
    """Move URLs from a Redis list, set or sorted set to the seed list."""

    def __init__(self, config: Config, spider_name: str, shared_config: SharedConfig) -> None:
        self._client: Any = create_redis_client(config)
        self._key = config.explicit_values.get("REDIS_START_URLS_KEY", "%(name)s:start_urls") % {
            "name": spider_name
        }
        self._shared_config = shared_config

    def import_seeds(self) -> None:
        """Remove each URL only once it is in the seed list, so that a crash loses none."""
        client, key = self._client, self._key
        with translate_errors(client):
            key_type = client.type(key)
            if key_type == "none":
                return
            if key_type == "set":
                items = client.srandmember(key, BATCH_SIZE)
            else:
                items = (client.lrange if key_type == "list" else client.zrange)(key, 0, BATCH_SIZE)
            self._shared_config.set_entries(
                "seeds", dict.fromkeys(filter(None, map(_parse_seed, items)), True)
            )
            for item in items:
                if key_type == "list":
                    client.lrem(key, 1, item)
                else:
                    (client.srem if key_type == "set" else client.zrem)(key, item)

    def close(self) -> None:
        self._client.close()


def _parse_seed(item: str) -> str | None:
    try:
        return validate_entries(
            "seeds", [orjson.loads(item)["url"] if item.lstrip().startswith("{") else item]
        )[0]
    except (CampusError, ValueError, KeyError, AttributeError):
        logger.warning(
            "A pushed start URL is left out: it must be a URL or JSON with one, got %a.", item[:200]
        )
        return None
