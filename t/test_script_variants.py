"""Each call runs the cheapest variant of multi_op.lua that can decide it."""

import hashlib

import pytest

from harness.client import Http1, connect
from harness.gate import KEY, accounts
from harness.redis_groups import Cluster, raw
from harness.scripts import embedded
from harness.system import ROOT, wait_for

BUSY = "CONCURRENCY_LIMIT_EXCEEDED"
DENY = "scrapegate_redis_failure deny;"
QUEUE = "scrapegate_concurrency queue timeout=50ms;"
METERED = {"monthly_credits": 9}
CEILING = {**METERED, "key": {"monthly_credits": 5}}

# The plan and the directives; the variants for calls that are alone, and for a mixed call
CASES = {
    "plain": ({}, "", {"admit"}, "admit release"),
    "queue": ({}, QUEUE, {"admit queue pauses", "release"}, ""),
    "credits": (METERED, "", {"admit credits", "settle credits"}, "admit release settle credits"),
    "both": (METERED, QUEUE, {"admit credits queue pauses", "settle credits"}, ""),
    "ceiling": (
        CEILING,
        "",
        {
            "admit credits queue pauses ceilings repeats",
            "release settle credits ceilings repeats inputs",
        },
        "",
    ),
}


@pytest.fixture(scope="module")
def variants():
    store = ROOT / "src/store"
    return embedded("multi_op", store / "sg_script_values.h", store.rglob("*.lua"))


def test_the_cases_reach_every_variant(variants):
    assert {x for _, _, alone, mixed in CASES.values() for x in (*alone, mixed)} == set(variants)


@pytest.mark.parametrize("case", CASES)
def test_a_variant_keeps_the_limits(start_node, redis, backend, variants, case):
    plan, directives, alone, mixed = CASES[case]
    file = accounts(concurrency=1, **plan)
    gate = start_node(accounts=file, http=DENY, location=directives, workers=1)
    metered = int(bool(plan))

    def loaded():
        digests = [hashlib.sha1(x.encode()).hexdigest() for x in variants.values()]
        found = redis.client.script_exists(*digests)
        return {name for name, exists in zip(variants, found, strict=True) if exists}

    # The second time, Redis has forgotten the variants that the gate has sent.
    for used in (0, 1):
        redis.client.script_flush()
        holder = gate.send("/?hold")
        backend.wait_active(1)
        assert gate.get().code == BUSY
        assert (redis.leases(), redis.credits()) == (1, (used * metered, metered))
        backend.release()
        assert holder.answer().status == 200
        assert (redis.leases(), redis.credits()) == (0, ((used + 1) * metered, 0))
        assert loaded() == alone

    holder, follower = gate.send("/?hold"), gate.connect()
    backend.wait_active(1)
    follower.send("GET", "/", [("X-Api-Key", "unknown")])
    follower.answer()
    redis.client.script_flush()

    gate.freeze()
    backend.release()
    backend.wait_active(0)
    # The backend does one thing at a time, so after this it has written the held answer.
    direct = Http1(connect(backend.port))
    direct.send("GET", "/", [])
    direct.answer()
    direct.close()
    follower.send("GET", "/", [("X-Api-Key", KEY)])
    gate.thaw()

    assert (holder.answer().status, follower.answer().status) == (200, 200)
    assert (redis.leases(), redis.credits()) == (0, (4 * metered, 0))
    assert mixed in loaded()


def test_a_lone_release_follows_a_slot_that_is_being_moved(start, running, directories, backend):
    cluster = running(Cluster(next(directories)))
    gate = start(redis=f"{cluster.url} timeout=10s", http=DENY, workers=1)
    source, slot = cluster.owner("acme"), cluster.slot("acme")
    target = next(shard for shard in cluster.shards if shard is not source)
    holder = gate.send("/?hold")
    backend.wait_active(1)

    raw(target, "CLUSTER", "SETSLOT", slot, "IMPORTING", source.id)
    raw(source, "CLUSTER", "SETSLOT", slot, "MIGRATING", target.id)
    raw(source, "MIGRATE", target.host, target.port, "sg:{acme}:v1:leases", 0, 10000)
    assert raw(target, "CLUSTER", "COUNTKEYSINSLOT", slot) == 1
    backend.release()

    assert holder.answer().status == 200
    wait_for(lambda: raw(target, "CLUSTER", "COUNTKEYSINSLOT", slot) == 0, "the release")
