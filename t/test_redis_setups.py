"""Redis as it is run in production: ACLs, moving names, sentinels and clusters."""

import itertools
import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.admin import OPERATING, Admin
from harness.client import load
from harness.dns import Dns
from harness.gate import KEY, OTHER_KEY, WRONG_KEY, accounts, key_entry
from harness.redis_groups import Cluster, Sentinel, raw, wait_for_sync
from harness.redis_server import Redis
from harness.system import ROOT, free_port, wait_for

AWAY, BUSY = "GATE_UNAVAILABLE", "CONCURRENCY_LIMIT_EXCEEDED"
OUTAGE = "scrapegate: .*Redis"
DENY = "scrapegate_redis_failure deny; scrapegate_lease_ttl 1m;"
ONE_SLOT = accounts(concurrency=1, rate="100000/1s")


def test_the_least_permissions_of_the_manual_are_enough(start, redis, backend):
    manual = (ROOT / "docs/redis.md").read_text()
    redis.client.execute_command(*re.search(r"^ACL SETUSER[^`]*", manual, re.M)[0].split())
    gate = start(
        accounts=accounts(concurrency=1, monthly_credits=9),
        redis=f"redis://gate:PASSWORD@127.0.0.1:{redis.port}/1 timeout=10s",
        http="""
            scrapegate_redis_failure deny;  scrapegate_lease_ttl 1s;  scrapegate_lockout 2/1m;
            scrapegate_domain_pause 1/1m;   scrapegate_target urls[]; scrapegate_response_limit 9;
            scrapegate_concurrency queue;""",
        server=OPERATING,
        registry="redis",
    )
    admin = Admin(gate)

    assert gate.get(key=admin.customer()).status == 200
    assert {admin.get(path).status for path in ("/workspaces/new/usage", "/blocks")} == {200}
    assert admin.delete("/workspaces/new").status == 204
    assert load([gate], 3, path="/?delay=700", key=KEY) == {200: 3}
    assert gate.post({"urls": ["a.test"]}, "/?size=10").status == 200
    assert gate.post({"urls": ["a.test", "b.test"]}).status == 502
    assert [gate.get(key=WRONG_KEY).status for _ in range(3)] == [401, 401, 429]
    time.sleep(0.3)
    assert raw(redis, "ACL", "LOG") == []


@pytest.mark.parametrize("state", ["READONLY", "OOM", "LOADING"])
def test_a_redis_that_takes_no_writes_is_an_outage(start_node, redis, start_redis, state):
    gate = start_node(http=DENY, workers=1)
    gate.expect(OUTAGE)
    gate.get()

    if state == "READONLY":
        redis.follow(start_redis())
    elif state == "OOM":
        redis.client.config_set("maxmemory", 1)
    else:
        # While it loads, Redis answers after each 2 MiB.
        redis.client.config_set("rdbcompression", "no")
        redis.client.mset(dict.fromkeys(map(str, range(16)), "x" * (2 << 20)))
        redis.client.save()
        redis.stop()
        redis.options = ["--key-load-delay", 125_000]
        redis.start()

    assert gate.codes(5) == [AWAY] * 5
    assert state == "LOADING" or state in gate.log()

    if state != "LOADING":
        redis.follow(None)
        redis.client.config_set("maxmemory", 0)
    wait_for(lambda: gate.get().status == 200, "the gate to come back")
    assert gate.log().count("is unavailable") == 1


@pytest.mark.parametrize("demoted", [True, False])
def test_a_name_that_moves_is_followed_without_a_reload(
    start, running, directories, backend, demoted
):
    dns, old = running(Dns()), running(Redis(next(directories)))
    new = running(Redis(next(directories), host="127.0.0.2", port=old.port))
    dns.address = old.host
    gate = start(
        accounts=ONE_SLOT,
        redis=f"redis://localhost:{old.port} timeout=10s",
        http=DENY + f"resolver 127.0.0.1:{dns.port} ipv6=off;",
    )
    gate.expect(OUTAGE)
    gate.send("/?hold")
    backend.wait_active(1)

    if demoted:
        old.follow(new)
    dns.address = new.host

    wait_for(lambda: new.leases() == 1, "the lease to move")
    wait_for(lambda: gate.codes(8) == [BUSY] * 8 and new.client.exists("sg:{acme}:v1:key:one"))


@pytest.mark.parametrize("failover", ["crash", "planned"])
def test_sentinel(start, start_redis, running, directories, backend, failover):
    primary, replica = start_redis(), start_redis()
    replica.follow(primary)
    wait_for_sync(replica)
    sentinel = running(Sentinel(next(directories), primary))
    url = f"redis://127.0.0.1:{free_port()} {sentinel.url} sentinel=main timeout=10s"
    one, two = gates = [start(accounts=ONE_SLOT, redis=url, http=DENY) for _ in range(2)]
    for gate in gates:
        gate.expect(OUTAGE)
    held = one.send("/?hold")
    backend.wait_active(1)
    assert two.get().code == BUSY
    wait_for(lambda: raw(sentinel, "SENTINEL", "REPLICAS", "main"), "the sentinel")

    # As if the lease had not been replicated.
    primary.client.delete("sg:{acme}:v1:leases")
    if failover == "crash":
        primary.stop()
    else:
        wait_for(
            lambda: "master-link-status', 'ok" in str(raw(sentinel, "SENTINEL", "REPLICAS", "main"))
        )
        raw(sentinel, "SENTINEL", "FAILOVER", "main")

    wait_for(
        lambda: str(replica.port) in raw(sentinel, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", "main"),
        "the failover",
        40,
    )
    wait_for(replica.leases, "the lease")
    wait_for(lambda: two.codes(8) == [BUSY] * 8 and replica.calls("zremrangebyscore"))
    backend.release()
    assert held.answer().status == 200
    wait_for(lambda: two.get().status == 200, "the slot", within=5)


def test_sentinels_with_a_password_of_their_own_or_the_wrong_name(
    new_gate, start_redis, running, directories
):
    primary = start_redis("--requirepass", "data")
    lines = ["requirepass watch", "sentinel auth-pass main data"]
    sentinel = running(Sentinel(next(directories), primary, *lines))
    url = f"redis://:data@127.0.0.1:{sentinel.port} sentinel_password_file=watch"
    gate = new_gate(redis=f"{url} sentinel=main timeout=10s", http=DENY)
    gate.expect("knows of no primary named other")
    (gate.directory / "watch").write_text("watch\n")

    assert gate.start().get().status == 200

    gate.reload(redis=f"{url} sentinel=other")
    assert gate.get().code == AWAY
    wait_for(lambda: "knows of no primary named other" in gate.log())


@pytest.fixture
def cluster(running, directories):
    return running(Cluster(next(directories)))


def test_every_workspace_goes_straight_to_its_shard(start, cluster):
    data = accounts()
    for n in range(60):
        data["workspaces"][f"w{n}"] = {"plan": "starter", "keys": [key_entry(f"sk_{n}", "k")]}
    dead = f"redis://127.0.0.1:{free_port()}"
    gate = start(
        accounts=data, redis=f"{dead} {cluster.shards[1].url} cluster timeout=10s", http=DENY
    )
    gate.expect(OUTAGE)

    assert [gate.get(key=f"sk_{n}").status for n in range(60)] == [200] * 60
    for shard in cluster.shards:
        assert shard.client.dbsize() > 5 and "errorstat_MOVED" not in shard.client.info(
            "errorstats"
        )


def test_resharding_under_load_loses_no_count(start, cluster, backend):
    data = accounts(concurrency=8, rate="1000000/1h", monthly_credits=100000)
    gates = [start(accounts=data, redis=f"{cluster.url} timeout=10s", http=DENY) for _ in range(2)]
    source = cluster.owner("acme")

    with ThreadPoolExecutor(1) as pool:
        codes = pool.submit(load, gates, 8, 500, key=KEY)
        for target in itertools.cycle(cluster.shards):
            if codes.done():
                break
            if target is not source:
                cluster.move("acme", source, target, pause=lambda: time.sleep(0.02))
                source = target
                time.sleep(0.05)

    assert codes.result() == {200: 4000}
    assert (source.credits(), source.leases()) == ((4000, 0), 0)
    assert gates[0].get().headers["x-ratelimit-remaining"] == str(1000000 - 4001)
    errors = {name for shard in cluster.shards for name in shard.client.info("errorstats")}
    assert errors >= {"errorstat_MOVED", "errorstat_ASK", "errorstat_TRYAGAIN"}


def test_a_call_follows_ask_while_a_slot_is_on_its_way(start, cluster, backend):
    gate = start(accounts=accounts(rate="5/1h"), redis=f"{cluster.url} timeout=10s", http=DENY)
    gate.send("/?hold")
    backend.wait_active(1)
    source = cluster.owner("acme")
    target = next(shard for shard in cluster.shards if shard is not source)
    answers = []

    cluster.move("acme", source, target, pause=lambda: answers.append(gate.get(key=KEY)))

    assert (answers[0].status, answers[0].headers["x-ratelimit-remaining"]) == (200, "3")


def test_a_shard_that_fails_over_disturbs_no_other(start, cluster, backend):
    primary = cluster.owner("acme")
    cluster.move("other", primary, next(s for s in cluster.shards if s is not primary))
    replica = cluster.add_replica(primary)
    for server in cluster.servers:
        server.client.config_set("cluster-require-full-coverage", "no")
    url = f"{primary.url} cluster timeout=10s"
    one, two = gates = [start(accounts=ONE_SLOT, redis=url, http=DENY) for _ in range(2)]
    for gate in gates:
        gate.expect(OUTAGE)
    one.send("/?hold")
    backend.wait_active(1)

    primary.client.delete("sg:{acme}:v1:leases")
    primary.stop()

    assert [two.get().code, two.get(key=OTHER_KEY).code] == [AWAY, 200]
    raw(replica, "CLUSTER", "FAILOVER", "TAKEOVER")
    wait_for(
        lambda: (codes := two.codes(8)) == [BUSY] * 8 or 200 in codes and pytest.fail("passed")
    )
    assert replica.leases() == 1
