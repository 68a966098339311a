"""Periods, top-ups and leases of several slots, with a released gate beside today's."""

import pytest
from released import NEW, OLD

from harness.admin import Admin, metrics
from harness.system import wait_for

BUSY, EXHAUSTED = "CONCURRENCY_LIMIT_EXCEEDED", "CREDITS_EXHAUSTED"
CREDITS = "/workspaces/acme/credits"
PLAN, COST = {"monthly_credits": 100}, "scrapegate_cost $arg_c;"
SLOTS = "scrapegate_check_number query:n default=1; scrapegate_slots query:n;"
QUEUE = "scrapegate_concurrency queue;"


@pytest.fixture
def clock(clock_at):
    return clock_at("2031-01-27")


def left(gate):
    return Admin(gate).get(CREDITS).json["remaining"]


def test_a_period_begins_once_whichever_gate_is_first(start_build, start_redis, clock, builds):
    with clock.given():
        redis = start_redis()
        gates = [start_build(build, redis.url, PLAN, location=COST) for build in builds]
    Admin(gates[0]).post(CREDITS, {"add": 30})
    assert [gate.get("/?c=55").status for gate in gates] == [200, 200]
    for gate in gates:
        gate.stop()

    clock.set("2031-02-01")
    with clock.given():
        a, b = (start_build(build, redis.url, PLAN, location=COST) for build in builds)

    assert a.get("/?c=7").headers["x-credits-remaining"] == "113"
    assert Admin(b).get(CREDITS).json == Admin(a).get(CREDITS).json
    assert left(a) == 113
    for gate in (a, b):
        gate.stop()


def test_a_released_gate_whose_clock_is_ahead_resets_only_once(start_build, redis, clock):
    new = start_build(NEW, redis.url, PLAN, location=COST)
    clock.shift(35)
    with clock.given():
        old = start_build(OLD, redis.url, PLAN, location=COST)
    resets_at = Admin(new).get(CREDITS).json["resets_at"]

    assert old.get("/?c=100").status == 200

    assert [gate.get("/?c=1").code for gate in (new, old, new, old)] == [EXHAUSTED] * 4
    assert Admin(new).get(CREDITS).json["resets_at"] == resets_at


def test_a_top_up_that_a_released_gate_has_hidden_is_there(start_build, store):
    old = start_build(OLD, store, PLAN, location=COST)
    old.get("/?c=60")
    Admin(old).post(CREDITS, {"add": 30})
    old, new = (start_build(build, store, {"monthly_credits": 20}) for build in (OLD, NEW))

    assert [left(gate) for gate in (old, new, old, new)] == [0, 30, 0, 30]


def test_a_released_gate_counts_every_slot(start_build, store, backend):
    old, new = start_build(OLD, store), start_build(NEW, store, location=SLOTS)
    held = new.send("/?n=4&hold")
    backend.wait_active(1)

    assert old.get().headers["concurrency-remaining"] == "0"
    old.send("/?hold")
    backend.wait_active(2)
    assert old.get().code == BUSY

    backend.release()
    assert held.answer().status == 200


def test_a_released_gate_leaves_a_waiting_request_its_slots(start_build, redis, backend):
    old = start_build(OLD, redis.url, location=QUEUE)
    new = start_build(NEW, redis.url, location=QUEUE + SLOTS)
    old.send("/?hold")
    backend.wait_active(1)
    clients = [new.send("/wide?n=5")]
    wait_for(lambda: redis.client.exists("sg:{acme}:v1:line"), "the wait list")
    clients.append(old.send("/small"))
    wait_for(lambda: metrics(old)["queued_requests"] == 1, "the queue")

    backend.release()

    assert [client.answer().status for client in clients] == [200, 200]
    assert [seen.target for seen in backend.seen[1:]] == ["/wide?n=5", "/small"]
