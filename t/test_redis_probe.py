"""Every script names a key, as some hosted servers demand. So does the probe of a connection."""

import asyncio
import re

import pytest
from redis import Connection

from harness.admin import OPERATING, Admin
from harness.gate import accounts
from harness.jobs import urls
from harness.redis_groups import Cluster, raw
from harness.redis_server import Relay
from harness.system import wait_for

DENY = "scrapegate_redis_failure deny;"
REFUSAL = b"return redis.error_reply('ERR Lua scripts without any input keys are not supported.')"


class StrictRelay(Relay):
    """Has Redis refuse a script without keys, in the words of ElastiCache Serverless."""

    def __init__(self, target):
        self.refused, self.probes = [], 0
        super().__init__(target)

    async def serve(self, reader, writer):
        replies, commands = await asyncio.open_connection("127.0.0.1", self.target.port)
        back = asyncio.create_task(self._replies(replies, writer))
        try:
            while head := await reader.readline():
                words = []
                for _ in range(int(head[1:])):
                    size = int((await reader.readline())[1:])
                    words.append((await reader.readexactly(size + 2))[:-2])
                if words[0].startswith(b"EVAL") and words[2] == b"0":
                    self.refused.append(words)
                    words = [b"EVAL", REFUSAL, b"0"]
                self.probes += words[-1].endswith(b":probe")
                commands.write(b"*%d\r\n" % len(words))
                commands.writelines(b"$%d\r\n%s\r\n" % (len(word), word) for word in words)
        finally:
            back.cancel()
            commands.close()


def test_a_redis_that_refuses_scripts_without_keys(running, redis, start_jobs):
    relay = running(StrictRelay(redis))
    acme = start_jobs(settings={"redis": f"{relay.url} timeout=10s", "http": DENY, "workers": 1})

    assert acme.finish(acme.trigger(urls(3)))["records"] == 3
    assert acme.gate.post({"url": "a"}, key=Admin(acme.gate).customer()).status == 200
    assert acme.gate.get("/scrapegate/usage").json["credits"]["used"] == 3
    assert acme.gate.get(key=None).code == "API_KEY_MISSING"
    wait_for(lambda: relay.probes > 1, "a heartbeat")
    assert (relay.refused, Admin(acme.gate).get("/health").json["status"]) == ([], "ok")
    acme.gate.runner.stop()
    acme.gate.stop()


@pytest.fixture
def cluster(running, directories):
    """Its slow logs have every command."""
    options = ("--slowlog-log-slower-than", 0, "--slowlog-max-len", 10000)
    return running(Cluster(next(directories), lambda: options))


def probes(shard):
    """The number of keys and the last argument of each."""
    binary = Connection(shard.host, shard.port)
    binary.send_command("SLOWLOG", "GET", 10000)
    commands = [entry[3] for entry in binary.read_response()]
    binary.disconnect()
    return [(int(x[2]), x[-1]) for x in commands if x[0] == b"EVAL" and x[-1].endswith(b":probe")]


def test_each_shard_is_probed_with_a_key_of_its_own(start, cluster):
    def start_gate():
        settings = {"accounts": accounts(monthly_credits=9), "server": OPERATING, "workers": 1}
        gate = start(redis=f"{cluster.url} timeout=10s", http=DENY, **settings)
        wait_for(lambda: Admin(gate).get("/health").status == 200, "every shard")
        return gate

    start_gate().stop()

    for shard in cluster.shards:
        ((count, key),) = set(probes(shard))
        assert (count, shard.client.exists(key)) == (1, 0)

    # While the slot of that key is being moved, the shard redirects its probe.
    source = cluster.owner("acme")
    target = next(shard for shard in cluster.shards if shard is not source)
    (_, key), *_ = probes(source)
    earlier = start_gate()
    raw(
        source, "CLUSTER", "SETSLOT", raw(source, "CLUSTER", "KEYSLOT", key), "MIGRATING", target.id
    )

    later = start_gate()

    assert later.get().headers["x-credits-remaining"] == "8"
    wait_for(lambda: "errorstat_ASK:count=2" in raw(source, "INFO", "errorstats"), "a heartbeat")
    assert earlier.get().headers["x-credits-remaining"] == "7"
    wait_for(lambda: len(set(probes(source))) == 2, "a probe with another key")
    for gate in (earlier, later):
        gate.stop()


def test_a_quiet_node_follows_the_first_probes_that_a_demoted_primary_redirects(
    start, cluster, backend
):
    """Its next look at the map is four probes away, and its next renewal further."""
    primary = cluster.owner("acme")
    replica = cluster.add_replica(primary)
    settings = {"http": f"{DENY} scrapegate_lease_ttl 1h;", "workers": 1}
    gate = start(redis=f"{cluster.url} timeout=10s", **settings)
    gate.expect("Redis")
    gate.send("/?hold")
    backend.wait_active(1)
    wait_for(lambda: len(probes(primary)) >= 2, "a heartbeat")

    primary.client.delete("sg:{acme}:v1:leases")
    slot = raw(primary, "CLUSTER", "KEYSLOT", "acme")
    wait_for(lambda: raw(replica, "CLUSTER", "COUNTKEYSINSLOT", slot) == 0, "replication")
    raw(replica, "CLUSTER", "FAILOVER", "TAKEOVER")

    wait_for(replica.leases, "the lease")
    assert not re.search("errorstat_MOVED:count=[3-9]", raw(primary, "INFO", "errorstats"))
    gate.stop()
