"""TLS to one Redis, to sentinels and to a cluster."""

import pytest

from harness.client import load
from harness.gate import KEY, OTHER_KEY, accounts
from harness.redis_groups import Cluster, Sentinel, raw, wait_for_sync
from harness.system import certify, free_port, wait_for

AWAY, BUSY = "GATE_UNAVAILABLE", "CONCURRENCY_LIMIT_EXCEEDED"
OUTAGE = "scrapegate: .*Redis"
DENY = "scrapegate_redis_failure deny; scrapegate_lease_ttl 1m;"
TRUSTED = "ca=@/ca.crt cert=@/client.crt key=@/client.key"


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    directory = tmp_path_factory.mktemp("certificates")

    certify(directory, "ca")
    certify(directory, "stranger")
    signed = ["-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    certify(directory, "server", *signed, "-addext", "subjectAltName=DNS:localhost,IP:127.0.0.1")
    certify(directory, "client", *signed)
    return directory


@pytest.fixture
def secured(certificates):
    """The options of one more server. Its plain port is left to the test."""
    files = "--tls-cert-file @/server.crt --tls-key-file @/server.key --tls-ca-cert-file @/ca.crt"
    files = files.replace("@", str(certificates)).split()
    return lambda: ["--tls-port", free_port(), "--tls-replication", "yes", *files]


@pytest.fixture
def start_secured(start, certificates):
    def start_gate(server, options, host="127.0.0.1", concurrency=1, http=""):
        options = options.replace("@", str(certificates))
        return start(
            accounts=accounts(concurrency=concurrency, rate="100000/1s"),
            redis=f"rediss://{host}:{server.tls_port} timeout=10s {options}",
            http=DENY + http,
        )

    return start_gate


@pytest.mark.parametrize(
    ("host", "options", "complaint"),
    [
        ("127.0.0.1", TRUSTED, None),
        ("localhost", TRUSTED, None),
        ("127.0.0.2", TRUSTED, "for another name"),
        ("127.0.0.1", "ca=@/stranger.crt cert=@/client.crt key=@/client.key", "certificate"),
        ("127.0.0.1", "cert=@/client.crt key=@/client.key", "certificate"),
        ("127.0.0.1", "ca=@/ca.crt", "unavailable"),
    ],
)
def test_one_server(start_secured, start_redis, secured, host, options, complaint):
    server = start_redis("--bind", "127.0.0.1", "127.0.0.2", *secured())
    gate = start_secured(server, options, host, 300, "scrapegate_target urls[];")

    if complaint:
        gate.expect(OUTAGE)
        assert gate.get().code == AWAY and complaint in gate.log()
    else:
        assert load([gate], 300, key=KEY) == {200: 300}
        assert gate.post({"urls": [f"{n}.test" for n in range(50000)]}).status == 200


def test_a_sentinel_fails_over(start_secured, start_redis, secured, running, directories, backend):
    primary, replica = start_redis(*secured()), start_redis(*secured())
    replica.follow(primary)
    wait_for_sync(replica)
    sentinel = running(Sentinel(next(directories), primary, options=secured()))
    gate = start_secured(sentinel, f"sentinel=main {TRUSTED}")
    gate.expect(OUTAGE)
    gate.send("/?hold")
    backend.wait_active(1)
    assert primary.leases() == 1
    wait_for(lambda: raw(sentinel, "SENTINEL", "REPLICAS", "main"), "the sentinel")

    primary.stop()

    wait_for(lambda: replica.client.info()["role"] == "master", "the failover", 40)
    wait_for(lambda: gate.codes(8) == [BUSY] * 8 and replica.calls("zcard"), "the new primary")
    assert replica.leases() == 1


def test_a_cluster_is_found_from_one_name_and_followed(
    start_secured, secured, running, directories
):
    cluster = running(Cluster(next(directories), lambda: [*secured(), "--tls-cluster", "yes"]))
    source = cluster.owner("other")
    target = next(shard for shard in cluster.shards if shard is not source)
    gate = start_secured(target, f"cluster {TRUSTED}", "localhost")
    assert gate.codes(8) == [200] * 8

    cluster.move("other", source, target)

    assert gate.codes(8, key=OTHER_KEY) == [200] * 8
    assert target.client.keys("sg:{other}:*")
