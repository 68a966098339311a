"""A worker renews the leases of many workspaces together."""

import pytest

from harness.gate import accounts, key_entry
from harness.redis_groups import Cluster, raw
from harness.system import wait_for

NAMES = [f"w{n}" for n in range(30)]


@pytest.mark.parametrize("sharded", [False, True])
def test_each_workspace_gets_its_own_leases_back(
    start, redis, running, directories, backend, sharded
):
    store = running(Cluster(next(directories))) if sharded else redis
    servers = {name: store.owner(name) if sharded else store for name in NAMES}
    data = accounts(monthly_credits=1000)
    for name in NAMES:
        data["workspaces"][name] = {"plan": "starter", "keys": [key_entry(f"sk_{name}", "k")]}
    gate = start(
        accounts=data,
        redis=f"{store.url} timeout=10s",
        workers=1,
        location="scrapegate_cost 7;",
        http="scrapegate_lease_ttl 1h;",
    )
    counts = {name: 1 + n % 3 for n, name in enumerate(NAMES)}
    for name, count in counts.items():
        for _ in range(count):
            gate.send("/?hold", f"sk_{name}")
    backend.wait_active(sum(counts.values()))

    # A worker renews all its leases when it has connected anew.
    gate.expect("needs reconnecting")
    for server in set(servers.values()):
        server.client.flushall()
    for server in set(servers.values()):
        server.client.client_kill_filter(_type="normal", skipme=True)

    def held():
        return {name: (one.leases(name), one.credits(name)[1]) for name, one in servers.items()}

    wait_for(lambda: held() == {name: (n, 7 * n) for name, n in counts.items()}, "the leases")
    assert all(one.client.pttl(f"sg:{{{name}}}:v1:leases") > 0 for name, one in servers.items())


def test_one_call_renews_many_workspaces(start, redis, backend):
    data = accounts()
    for name in NAMES:
        data["workspaces"][name] = {"plan": "starter", "keys": [key_entry(f"sk_{name}", "k")]}
    gate = start(
        accounts=data, redis=f"{redis.url} timeout=10s", workers=1, http="scrapegate_lease_ttl 1h;"
    )
    for name in NAMES:
        gate.send("/?hold", f"sk_{name}")
    backend.wait_active(len(NAMES))

    gate.expect("needs reconnecting")
    redis.client.config_set("slowlog-log-slower-than", 0)
    redis.client.config_set("slowlog-max-len", 100000)
    redis.client.slowlog_reset()
    redis.client.flushall()
    redis.client.client_kill_filter(_type="normal", skipme=True)
    wait_for(lambda: all(map(redis.leases, NAMES)), "the leases")

    calls = [entry[3] for entry in raw(redis, "SLOWLOG", "GET", 100000)]
    assert str(4 * len(NAMES)) in [call[2] for call in calls if call[0].startswith("EVAL")]


@pytest.mark.parametrize("damaged", ["leases", "credits", "reservations"])
def test_one_workspaces_damaged_key_stops_no_others_renewal(start, redis, backend, damaged):
    data = accounts(monthly_credits=1000)
    for name in NAMES:
        data["workspaces"][name] = {"plan": "starter", "keys": [key_entry(f"sk_{name}", "k")]}
    gate = start(
        accounts=data,
        redis=f"{redis.url} timeout=10s",
        workers=1,
        location="scrapegate_cost 7;",
        http="scrapegate_lease_ttl 1h;",
    )
    for name in NAMES:
        gate.send("/?hold", f"sk_{name}")
    backend.wait_active(len(NAMES))

    gate.expect("needs reconnecting")
    gate.expect("WRONGTYPE")
    redis.client.flushall()
    for name in NAMES[::2]:
        redis.client.set(f"sg:{{{name}}}:v1:{damaged}", "")
    redis.client.client_kill_filter(_type="normal", skipme=True)

    def held():
        return {(redis.leases(name), redis.credits(name)[1]) for name in NAMES[1::2]}

    wait_for(lambda: held() == {(1, 7)}, "the leases")
    assert all(redis.client.pttl(f"sg:{{{name}}}:v1:leases") > 0 for name in NAMES[1::2])
    wait_for(lambda: "WRONGTYPE" in gate.log(), "the error in the log")
