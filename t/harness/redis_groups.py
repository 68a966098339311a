"""Redis as a cluster of three shards, and behind sentinels."""

import redis

from .redis_server import Redis
from .system import free_port, wait_for

SLOTS = 16384

# A shard's bus is this far above its port, or its TLS port. Redis 6.2 cannot be given another.
BUS_OFFSET = 10000


def raw(server, *command):
    """Without the client library's idea of the reply."""
    connection = server.client.connection_pool.get_connection("raw")
    try:
        connection.send_command(*command)
        return connection.read_response()
    finally:
        server.client.connection_pool.release(connection)


def wait_for_sync(replica):
    wait_for(lambda: replica.client.info().get("master_link_status") == "up", "a replica")


class Cluster:
    def __init__(self, directory, options=tuple):
        """`options` gives further ones for each server."""
        directory.mkdir()
        self.directory, self.options, self.servers = directory, options, []
        self.shards = [self.add() for _ in range(3)]
        for n, shard in enumerate(self.shards):
            raw(shard, "CLUSTER", "ADDSLOTS", *range(n * SLOTS // 3, (n + 1) * SLOTS // 3))
        self.wait_until_agreed()
        self.url = " ".join(shard.url for shard in self.shards) + " cluster"

    def add(self):
        port = free_port(also=BUS_OFFSET)
        bus = port + BUS_OFFSET
        options = ["--cluster-enabled", "yes", "--cluster-node-timeout", 3000, *self.options()]
        options += ["--cluster-port", bus] if "--tls-cluster" in options else []
        server = Redis(self.directory / str(len(self.servers)), *options, port=port)
        server.id = raw(server, "CLUSTER", "MYID")
        raw(server, "CLUSTER", "SET-CONFIG-EPOCH", len(self.servers) + 1)
        for other in self.servers:
            raw(other, "CLUSTER", "MEET", "127.0.0.1", server.port, bus)
        self.servers.append(server)
        return server

    def wait_until_agreed(self):
        def agreed(server):
            nodes = raw(server, "CLUSTER", "NODES")
            known = all(other.id in nodes for other in self.servers) and "handshake" not in nodes
            return known and "cluster_state:ok" in raw(server, "CLUSTER", "INFO")

        wait_for(lambda: all(map(agreed, self.servers)), "the cluster")

    def add_replica(self, primary):
        replica = self.add()
        self.wait_until_agreed()
        raw(replica, "CLUSTER", "REPLICATE", primary.id)
        wait_for_sync(replica)
        return replica

    def slot(self, tag):
        return raw(self.shards[0], "CLUSTER", "KEYSLOT", f"{{{tag}}}")

    def owner(self, tag):
        for shard in self.shards:
            try:
                shard.client.exists(f"{{{tag}}}")
            except redis.ResponseError:
                continue
            return shard

    def move(self, tag, source, target, pause=lambda: None):
        """Moves a slot as redis-cli does, and calls `pause` once its keys are across."""
        slot = self.slot(tag)
        raw(target, "CLUSTER", "SETSLOT", slot, "IMPORTING", source.id)
        raw(source, "CLUSTER", "SETSLOT", slot, "MIGRATING", target.id)
        while keys := raw(source, "CLUSTER", "GETKEYSINSLOT", slot, 1):
            raw(source, "MIGRATE", "127.0.0.1", target.port, keys[0], 0, 5000)
        pause()
        for shard in (target, source, *self.shards):
            raw(shard, "CLUSTER", "SETSLOT", slot, "NODE", target.id)

    def stop(self):
        for server in self.servers:
            server.stop()


class Sentinel(Redis):
    def __init__(self, directory, primary, *lines, options=()):
        self.lines = [
            f"sentinel monitor main 127.0.0.1 {primary.tls_port or primary.port} 1",
            "sentinel down-after-milliseconds main 1000",
            "sentinel failover-timeout main 2000",
            *lines,
        ]
        super().__init__(directory, *options)

    def _leading_arguments(self):
        (self.directory / "sentinel.conf").write_text("\n".join(self.lines) + "\n")
        return [self.directory / "sentinel.conf", "--sentinel"]
