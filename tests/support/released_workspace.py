"""Unpacking the workspaces that release fc5a2cf made. tests/fixtures/README.md lists their contents."""

import base64
import json
import tarfile
import urllib.request
from pathlib import Path

import redis

from tests.support.workspace import WorkspaceDriver

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "fixtures"
SAVED_PREFIX = "released"


class ReleasedWorkspace(WorkspaceDriver):
    """The saved workspace, unpacked into `directory`.

    With the `backend_settings` of Redis and OpenSearch, their saved data is loaded under `CAMPUS_PREFIX`.
    """

    def __init__(self, directory, backend_settings=None):
        name = "servers" if backend_settings else "embedded"
        with tarfile.open(FIXTURE_DIRECTORY / f"fc5a2cf-{name}.tar.xz") as archive:
            archive.extractall(directory, filter="data")
        self.directory, self.root = directory, directory / "workspace"
        self.settings, self.workers = {}, []
        (self.root / "data").chmod(0o700)
        if backend_settings:
            self.set_settings(**backend_settings)
            prefix = backend_settings["CAMPUS_PREFIX"]
            restore_redis(backend_settings["REDIS_URL"], prefix, self.read_saved("redis"))
            restore_indices(backend_settings["ELASTICSEARCH_URL"], prefix, self.read_saved("opensearch"))

    def read_saved(self, name):
        """Return saved/`name`.json: an output of fc5a2cf, or a server's data."""
        return json.loads((self.directory / "saved" / f"{name}.json").read_bytes())


def request_json(method, url, body=None):
    data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
    request = urllib.request.Request(url, data, {"Content-Type": "application/json"}, method=method)
    with urllib.request.urlopen(request) as response:
        return json.load(response)


def restore_redis(url, prefix, dumps):
    with redis.Redis.from_url(url) as client:
        for key, dump in dumps.items():
            client.restore(key.replace(SAVED_PREFIX, prefix, 1), 0, base64.b64decode(dump))


def restore_indices(url, prefix, indices):
    for saved_name, index in indices.items():
        name = saved_name.replace(SAVED_PREFIX, prefix, 1)
        aliases = {alias.replace(SAVED_PREFIX, prefix, 1): {} for alias in index["definition"]["aliases"]}
        request_json("PUT", f"{url}/{name}", {**index["definition"], "aliases": aliases})
        actions = "".join(
            f"{json.dumps({'index': {'_id': document_id}})}\n{json.dumps(source)}\n"
            for document_id, source in index["documents"].items()
        )
        if actions:
            assert not request_json("POST", f"{url}/{name}/_bulk?refresh=true", actions.encode())["errors"]
