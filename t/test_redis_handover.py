"""The moments at which a worker or a Redis takes over from another."""

import os
import re
import signal
import time

import pytest

from harness.gate import accounts
from harness.redis_groups import Cluster, Sentinel, raw
from harness.redis_server import Relay
from harness.system import wait_for

AWAY, BUSY = "GATE_UNAVAILABLE", "CONCURRENCY_LIMIT_EXCEEDED"
ONE_SLOT = accounts(concurrency=1, rate="100000/1m")
METERED = accounts(monthly_credits=99, rate="100000/1m")
DENY = "scrapegate_redis_failure deny;"


@pytest.fixture
def start(start):
    def tolerant(**settings):
        gate = start(workers=1, **settings)
        gate.expect("scrapegate: .*Redis")
        return gate

    return tolerant


def test_a_worker_that_was_late_finds_its_reply(start, relay, redis):
    gate = start(redis=f"{relay.url} timeout=1s", http=DENY)
    assert gate.get().status == 200
    (pid,) = gate.workers()
    relay.delay = 0.2
    client = gate.send()
    time.sleep(0.1)

    os.kill(pid, signal.SIGSTOP)
    time.sleep(1.2)
    os.kill(pid, signal.SIGCONT)

    assert client.answer().status == 200


def test_a_reload_needs_no_sentinel(start, redis, running, directories):
    sentinel = running(Sentinel(next(directories), redis))
    gate = start(redis=f"{sentinel.url} sentinel=main timeout=2s", http=DENY)
    assert gate.get().status == 200
    sentinel.freeze()

    gate.reload()

    assert gate.get().status == 200


def test_a_reload_passes_over_a_seed_that_is_silent(start, shared_cluster, redis):
    redis.freeze()
    gate = start(redis=f"{redis.url} {shared_cluster.url} timeout=1s prefix=seed", http=DENY)
    wait_for(lambda: gate.get().status == 200)

    gate.reload()

    assert gate.get().status == 200


def test_another_redis_behind_the_same_address_is_noticed(
    start, redis, start_redis, running, backend
):
    far, near = running(Relay(redis)), running(Relay(redis))
    one, two = (
        start(accounts=ONE_SLOT, redis=f"{r.url} timeout=2s", http=DENY) for r in (far, near)
    )
    one.send("/?hold")
    backend.wait_active(1)
    assert two.get().code == BUSY

    far.target = near.target = start_redis()
    far.delay = 0.1
    far.cut()
    near.cut()

    wait_for(lambda: two.get().code == BUSY or backend.peak > 1)
    assert backend.peak == 1


def test_a_stopping_worker_repeats_a_charge(start, relay, redis, backend):
    gate = start(accounts=METERED, redis=f"{relay.url} timeout=2s")
    client = gate.send("/?hold")
    backend.wait_active(1)
    gate.process.send_signal(signal.SIGQUIT)
    wait_for(lambda: not gate.workers())

    relay.stop()
    backend.release()
    assert client.answer().status == 200
    relay.start()

    gate.process.wait(20)
    assert redis.credits() == (1, 0)


def test_charges_of_an_outage_begin_the_new_period(start, relay, redis):
    redis.client.hset("sg:{acme}:v1:credits", mapping={"period": 1000, "used": 3})
    gate = start(accounts=METERED, redis=f"{relay.url} timeout=2s")
    relay.stop()
    wait_for(lambda: "is unavailable" in gate.log())
    assert gate.codes(5) == [200] * 5

    relay.start()

    wait_for(lambda: redis.credits() == (5, 0), "the charges")
    assert gate.get().headers["x-credits-remaining"] == "93"


def test_a_slot_that_moves_back_and_forth_refuses_nothing(start, running, directories):
    cluster = running(Cluster(next(directories)))
    extra = cluster.add()
    cluster.wait_until_agreed()
    raw(extra, "CONFIG", "SET", "cluster-allow-replica-migration", "no")
    gate = start(redis=f"{cluster.url} timeout=10s", http=DENY)
    home = cluster.owner("acme")

    for source, target in [(home, extra), (extra, home), (home, extra)]:
        cluster.move("acme", source, target)
        assert gate.codes(3) == [200] * 3
        time.sleep(0.6)


def test_a_slot_that_is_left_half_moved_costs_one_timeout(start, running, directories):
    cluster = running(Cluster(next(directories)))
    gate = start(accounts=METERED, redis=f"{cluster.url} timeout=1s", http=DENY)
    assert gate.get().status == 200
    source, slot = cluster.owner("acme"), cluster.slot("acme")
    target = next(shard for shard in cluster.shards if shard is not source)
    raw(target, "CLUSTER", "SETSLOT", slot, "IMPORTING", source.id)
    raw(source, "CLUSTER", "SETSLOT", slot, "MIGRATING", target.id)

    def refused_calls():
        errors = re.findall(r"(?:TRYAGAIN|ASK):count=(\d+)", raw(source, "INFO", "errorstats"))
        return sum(map(int, errors))

    assert gate.get().code == AWAY
    before = refused_calls()
    assert gate.codes(3) == [AWAY] * 3
    assert refused_calls() - before == 3

    raw(source, "CLUSTER", "SETSLOT", slot, "STABLE")
    assert gate.get().status == 200
