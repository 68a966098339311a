"""Each call runs the cheapest variant of its script that can decide it."""

import functools
import hashlib
import itertools
from pathlib import Path

import pytest

from harness.client import Http1, connect
from harness.gate import OTHER_KEY, accounts
from harness.redis_groups import Cluster, raw
from harness.scripts import embedded
from harness.system import ROOT, wait_for

BUSY = "CONCURRENCY_LIMIT_EXCEEDED"
DENY = "scrapegate_redis_failure deny;"
QUEUE = "scrapegate_concurrency queue timeout=50ms;"
METERED = {"monthly_credits": 9}

# The plan and the directives; the variants for calls that are alone, and for a mixed call
CASES = {
    "plain": ({}, "", {"admit"}, "admit release"),
    "queue": ({}, QUEUE, {"admit queue", "release"}, ""),
    "credits": (METERED, "", {"admit credits", "settle credits"}, ""),
    "both": (METERED, QUEUE, {"admit credits queue", "settle credits"}, ""),
}


@functools.cache
def variants_of(script):
    store = ROOT / "src/store"
    return embedded(script, store / "sg_script_values.h", store.rglob("*.lua"))


def loaded(redis, variants):
    """Those that Redis has been sent."""
    digests = [hashlib.sha1(source.encode()).hexdigest() for source in variants.values()]
    return set(itertools.compress(variants, redis.client.script_exists(*digests)))


def test_the_cases_reach_every_variant():
    variants = variants_of("multi_op")
    assert {x for _, _, alone, mixed in CASES.values() for x in (*alone, mixed)} == set(variants)


@pytest.mark.parametrize("case", CASES)
def test_a_variant_keeps_the_limits(start_node, redis, backend, case):
    variants = variants_of("multi_op")
    plan, directives, alone, mixed = CASES[case]
    file = accounts(concurrency=1, **plan)
    gate = start_node(accounts=file, http=DENY, location=directives, workers=1)
    metered = int(bool(plan))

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
        assert loaded(redis, variants) == alone

    # An admission for another workspace comes first, and the release joins it.
    holder, other = gate.send("/?hold"), gate.connect()
    backend.wait_active(1)
    other.send("GET", "/", [("X-Api-Key", OTHER_KEY)])
    other.answer()
    redis.client.script_flush()

    (worker,) = gate.workers()
    gate.freeze()
    wait_for(lambda: ") T " in Path(f"/proc/{worker}/stat").read_text(), "the worker to stop")
    other.send("GET", "/", [("X-Api-Key", OTHER_KEY)])
    backend.release()
    backend.wait_active(0)
    # The backend does one thing at a time, so after this it has written the held answer.
    direct = Http1(connect(backend.port))
    direct.send("GET", "/", [])
    direct.answer()
    direct.close()
    gate.thaw()

    assert (holder.answer().status, other.answer().status) == (200, 200)
    assert (redis.leases(), redis.leases("other"), redis.credits()) == (0, 0, (3 * metered, 0))
    assert mixed in loaded(redis, variants)


def test_a_permit_is_taken_and_passed_on_by_its_variants(start_node, redis, backend):
    variants = variants_of("permit_ops")
    gate = start_node(http=DENY, location="scrapegate_capacity browsers 1 wait=10s;", workers=1)
    holder = gate.send("/?hold")
    backend.wait_active(1)
    follower = gate.send("/", key=OTHER_KEY)
    wait_for(lambda: redis.client.exists("sg:{~pool:browsers}:v1:waiting"), "it to wait")
    assert loaded(redis, variants) == {"admit"}

    backend.release()

    assert (holder.answer().status, follower.answer().status) == (200, 200)
    wait_for(lambda: not redis.client.keys("sg:{~pool:browsers}*"), "the pool to be empty")
    assert loaded(redis, variants) >= set(variants) - {""} == {"admit", "release"}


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
