"""Calls that share a script call stay exact when one of them fails."""

import pytest

from harness.client import load
from harness.gate import KEY, OTHER_KEY, accounts
from harness.redis_groups import Cluster, raw
from harness.system import wait_for

DENY = "scrapegate_redis_failure deny;"


def test_a_busy_worker_batches_its_calls(start_node, redis):
    gate = start_node(accounts=accounts(concurrency=99, monthly_credits=999), workers=1)
    clients = [gate.connect() for _ in range(50)]
    gate.get()

    gate.freeze()
    before = redis.calls("get")
    for client in clients:
        client.send("GET", "/", [("X-Api-Key", KEY)])
    gate.thaw()

    left = {client.answer().headers["x-ratelimit-remaining"] for client in clients}
    assert len(left) == 50 and redis.calls("get") - before < 10 and redis.credits() == (51, 0)


def test_one_workspaces_damaged_key_holds_up_no_other(start_node, redis):
    gate = start_node(accounts=accounts(concurrency=99), http=DENY, workers=1)
    gate.expect("WRONGTYPE")
    redis.client.set("sg:{other}:v1:leases", "")

    def alternate(index, turn):
        return {"X-Api-Key": OTHER_KEY if index % 2 else KEY}

    assert load([gate], 40, headers=alternate) == {200: 20, "GATE_UNAVAILABLE": 20}


def test_nothing_passes_uncounted_when_redis_runs_out_of_memory(start_node, redis):
    gate = start_node(mode="lookup", http=DENY, workers=1)
    gate.expect("Redis at")
    clients = [(gate.connect(), key) for key in (KEY, KEY, KEY, OTHER_KEY)]
    gate.get(), gate.get(key=OTHER_KEY)

    gate.freeze()
    for client, key in clients:
        client.send("GET", "/", [("X-Api-Key", key)])
    redis.client.config_set("maxmemory", 1)
    gate.thaw()

    assert {client.answer().code for client, _ in clients} == {"GATE_UNAVAILABLE"}


@pytest.fixture
def moving(running, directories):
    """A cluster, and a switch that has acme's slot half moved or not."""
    cluster = Cluster(next(directories))
    source, slot = running(cluster).owner("acme"), cluster.slot("acme")
    target = next(shard for shard in cluster.shards if shard is not source)

    def switch(on):
        for shard, state in (
            (target, ("IMPORTING", source.id)),
            (source, ("MIGRATING", target.id)),
        ):
            raw(shard, "CLUSTER", "SETSLOT", slot, *(state if on else ["STABLE"]))

    return cluster, source, switch


def test_no_charge_is_lost_in_a_slot_that_is_being_moved(start, moving, backend):
    cluster, shard, switch = moving
    gate = start(
        accounts=accounts(monthly_credits=9),
        redis=f"{cluster.url} timeout=10s",
        http="scrapegate on;",
        server="location /free { scrapegate_concurrency off; proxy_pass http://scrapers; }",
        workers=1,
    )
    gate.expect("non local key")
    clients = []
    for path in ("/?hold", "/free?hold"):
        clients.append(gate.send(path))
        backend.wait_active(len(clients))

    switch(True)
    gate.freeze()
    backend.release()
    backend.wait_active(0)
    gate.thaw()
    wait_for(lambda: shard.credits()[0], "the first charge")
    switch(False)

    assert [client.answer().status for client in clients] == [200, 200]
    wait_for(lambda: shard.credits() == (2, 0), "the second charge")
