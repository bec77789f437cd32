"""A Redis primary with a replica under Sentinel, and the ways in which it fails over."""

import time
from contextlib import ExitStack, suppress
from urllib.parse import quote

import redis

from tests.support.servers import RedisServer, SentinelServer, wait_until

SERVICE = "frontier"
PASSWORD = "fail/over#1"
#: A user that may run no administrative command, INFO included.
RESTRICTED_LOGIN = "crawler:restricted"


class SentinelDeployment(ExitStack):
    """Two servers and one Sentinel, all with PASSWORD. `servers[0]` is the primary."""

    def __init__(self, host="127.0.0.1", program="redis-server"):
        super().__init__()
        self._options = {"host": host, "program": program}

    def __enter__(self):
        with ExitStack() as stack:
            options = ["--requirepass", PASSWORD, "--masterauth", PASSWORD, "--appendonly", "yes"]
            options += ["--repl-diskless-sync-delay", "0"]
            options += ["--user", "crawler", "on", ">restricted", "~*", "+@all", "-@dangerous"]
            self.servers = [stack.enter_context(RedisServer(*options, **self._options)) for _ in range(2)]
            primary, replica = self.servers
            lines = [
                f'requirepass "{PASSWORD}"',
                f"sentinel monitor {SERVICE} {primary.host} {primary.port} 1",
                f'sentinel auth-pass {SERVICE} "{PASSWORD}"',
                f"sentinel down-after-milliseconds {SERVICE} 1000",
                f"sentinel failover-timeout {SERVICE} 2000",
                f"sentinel known-replica {SERVICE} {replica.host} {replica.port}",
            ]
            self.sentinel = stack.enter_context(SentinelServer(*lines, **self._options))
            self.wait_for_replica()
            self.push(stack.pop_all())
        return self

    def build_url(self, login="", other_addresses=()):
        password = quote(PASSWORD, safe="")
        query = f"?sentinel_password={password}" if login else ""
        addresses = ",".join([*other_addresses, f"{self.sentinel.host}:{self.sentinel.port}"])
        return f"redis+sentinel://{login or f':{password}'}@{addresses}/{SERVICE}{query}"

    def run_command(self, server, *arguments):
        return server.run_command(*arguments, password=PASSWORD)

    def interrupt_replication(self):
        """Disconnect the replica, so that the next failover loses every write from now on."""
        self.wait_for_replica()
        primary, replica = self.servers
        self.run_command(replica, "CONFIG SET", "masterauth", "invalid")
        self.run_command(primary, "CLIENT KILL", "TYPE", "replica")

    def crash_primary(self):
        """Kill the primary, and restart it as a replica once Sentinel has replaced it."""
        primary, replica = self.servers
        primary.kill_process()
        wait_until(lambda: self._get_primary() is replica, description="the promotion")
        self.run_command(replica, "CONFIG SET", "masterauth", PASSWORD)
        primary.start()
        self.wait_for_replica()

    def force_failover(self, overlap_seconds):
        """Promote the replica while the primary runs. Both accept writes for at least `overlap_seconds`."""
        self.wait_for_replica()
        primary, replica = self.servers

        def request_failover():
            if (current := self._get_primary()) is primary:
                # Sentinel refuses until it has a recent state of the replica.
                with suppress(redis.ResponseError):
                    self.run_command(self.sentinel, "SENTINEL", "FAILOVER", SERVICE)
            return current is replica

        wait_until(request_failover, description="the promotion")
        time.sleep(overlap_seconds)
        self.wait_for_replica()

    def restart_servers(self):
        """Kill both servers, and restart them from their append-only files."""
        for server in self.servers:
            server.kill_process()
        for server in self.servers:
            server.start()
        self.wait_for_replica()

    def wait_for_replica(self):
        """Give the servers the roles that Sentinel expects, and wait until every write is replicated."""
        wait_until(self._replicate_writes, description="the replica")

    def _get_primary(self):
        """Return the server that Sentinel names, or None during a failover."""
        state = self.run_command(self.sentinel, "SENTINEL MASTER", SERVICE)
        if "failover_in_progress" in state["flags"]:
            return None
        return next(server for server in self.servers if server.port == state["port"])

    def _replicate_writes(self):
        if not (primary := self._get_primary()):
            return False
        self.servers.sort(key=lambda server: server is not primary)
        # Sentinel closes a server's connections when it changes its role.
        with suppress(redis.RedisError), redis.Redis(primary.host, primary.port, password=PASSWORD) as client:
            client.replicaof("NO", "ONE")
            self.run_command(self.servers[1], "REPLICAOF", primary.host, primary.port)
            client.incr("replication-marker")
            return client.wait(1, 1000)
