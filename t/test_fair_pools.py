"""A pool with `wait=`, and the fair queue that it shares with targets."""

import re

import pytest

from harness.admin import Admin
from harness.client import load
from harness.redis_groups import raw
from harness.sharing import customers, hold, key, queue, served, sharing, statuses, waiting
from harness.system import ROOT, wait_for

FULL, BUSY = "CAPACITY_EXCEEDED", "TARGET_BUSY"


def pool(slots, wait="30s", *limits, **plans):
    return sharing(*limits, location=f"scrapegate_capacity browsers {slots} wait={wait};", **plans)


def finish_one(client, backend):
    """Ends a request that the backend holds, and waits for the one that gets its place."""
    count = len(backend.seen)
    client.close()
    wait_for(lambda: len(backend.seen) > count, "the next request")


@pytest.mark.parametrize("wait", ["0", "0s", "0ms"])
def test_a_pool_with_a_wait_of_zero_refuses_at_once(start, backend, wait):
    gate = start(**pool(1, wait, a=2))
    held = hold(gate, backend, "a")

    assert gate.get("/", key("a")).code == FULL
    held[0].close()


def test_a_free_place_goes_to_the_least_share(start_either, backend):
    gate = start_either(**pool(7, a=40, b=20, c=8))
    held = hold(gate, backend, "c", count=7)
    queue(gate, "c", "hold"), queue(gate, "a", "hold", 6), queue(gate, "b", "hold", 6)

    for client in held[:6]:
        finish_one(client, backend)

    assert sorted(served(backend)[7:]) == list("aaaabb")


def test_one_place_goes_round_in_proportion_to_the_plans(start_either, backend):
    gate = start_either(**pool(1, a=30, b=10, c=1))
    hold(gate, backend, "c")
    clients = queue(gate, "a", count=14) + queue(gate, "b", count=6)

    backend.release()

    assert set(statuses(clients)) == {200}
    assert [served(backend)[1:][n : n + 4].count("b") for n in (0, 4, 8, 12)] == [1] * 4


@pytest.mark.parametrize("slots", [1, 4])
def test_a_single_request_gets_the_next_place(start_either, backend, slots):
    gate = start_either(**pool(slots, a=50, b=50, q=1))
    held = hold(gate, backend, "a", count=slots)
    queue(gate, "a", "hold", 3), queue(gate, "b", "hold", 3), queue(gate, "q", "hold")

    finish_one(held[0], backend)

    assert served(backend)[-1] == "q"


def test_single_requests_leave_every_other_place_to_an_equal_share(start_either, backend):
    gate = start_either(**pool(1, a=50, c=1, q=1, r=1, s=1))
    hold(gate, backend, "c")
    clients = queue(gate, "a", count=3) + [queue(gate, name)[0] for name in "qrs"]

    backend.release()

    assert (set(statuses(clients)), served(backend)) == ({200}, "cqarasa")


def test_a_wide_request_is_not_overtaken_by_its_equals(start_either, backend):
    settings = pool(3)
    settings["location"] += "scrapegate_fields_in query; scrapegate_slots n;"
    settings["location"] += "scrapegate_check_number n max=9 default=1;"
    gate = start_either(**settings)
    held = hold(gate, backend, "a", count=2)
    clients = queue(gate, "b", "n=3") + queue(gate, "a")

    backend.release()

    assert (set(statuses(held + clients)), served(backend)) == ({200}, "aaba")


def test_past_its_wait_a_request_is_refused(start_either, backend):
    gate = start_either(**pool(1, "300ms"))
    hold(gate, backend, "a")

    refused = gate.get(key=key("b"))

    assert (refused.status, refused.code, refused.headers["retry-after"]) == (503, FULL, "1")
    assert int(refused.headers["server-timing"].removeprefix("queue;dur=")) >= 295
    assert float(gate.logged(1)[0]["queue_time"]) >= 0.295
    assert waiting(gate) == 0


@pytest.mark.parametrize(("limit", "code"), [("*", FULL), ("* concurrency=1 wait=50ms", BUSY)])
def test_a_refusal_is_free(start_node, backend, limit, code):
    metered = customers({"a": 1, "b": 1}, monthly_credits=10)
    gate = start_node(**pool(1, "50ms", limit) | {"accounts": metered})
    held = hold(gate, backend, "a", "url=site.test")

    assert gate.get("/?url=site.test", key("b")).code == code
    backend.release()
    statuses(held)
    assert gate.get("/?url=site.test", key("b")).headers["x-credits-remaining"] == "9"


def test_a_pool_of_no_slots_refuses_at_once(start_either):
    assert start_either(**pool(0, "1h")).get(key=key("a")).code == FULL


def test_a_client_that_leaves_the_queue_holds_nothing(start_either, backend):
    gate = start_either(**pool(1, a=1, b=1))
    hold(gate, backend, "a")
    queue(gate, "b")[0].close()
    wait_for(lambda: waiting(gate) == 0, "an empty queue")

    backend.release()

    wait_for(lambda: gate.get("/?who=b", key("b")).status == 200, "b's slot")
    assert served(backend) == "ab"


def test_a_killed_worker_leaves_no_place_taken(start_either, backend):
    gate = start_either(**pool(2, "30s", "* concurrency=3"))
    hold(gate, backend, "a", "url=site.test", 2), queue(gate, "b", "url=site.test", 3)

    gate.kill_workers()

    backend.wait_active(0)
    wait_for(lambda: waiting(gate) == 0, "an empty queue")
    hold(gate, backend, "b", "url=site.test", 2)


def test_waiting_requests_outlast_a_reload(start_either, backend):
    gate = start_either(**pool(1))
    clients = hold(gate, backend, "a") + queue(gate, "a")
    gate.reload()
    clients += queue(gate, "b")

    backend.release()

    assert (statuses(clients), backend.peak) == ([200] * 3, 1)


@pytest.mark.parametrize("limits", [(), ("* concurrency=2",)], ids=["pool", "target"])
def test_over_nodes_nothing_is_exceeded_or_left(start_node, backend, redis, limits):
    gates = [start_node(**pool(3, "30s", *limits)) for _ in range(2)]

    codes = load(gates, 20, 10, "/?delay=5&url=site.test", key("a"))

    assert (codes, backend.peak) == ({200: 200}, 2 if limits else 3)
    assert redis.client.keys("sg:{~pool*") + redis.client.keys("sg:{~shared*") == []


def test_the_places_of_a_dead_node_expire(start_node, backend):
    settings = pool(1)
    settings["http"] += "scrapegate_lease_ttl 1s;"
    dead, alive = start_node(**settings), start_node(**settings)
    hold(dead, backend, "a"), queue(dead, "a")
    client = queue(alive, "b")[0]

    dead.kill()

    assert client.answer().status == 200


def test_a_permit_is_renewed_and_added_to_an_empty_redis(start_node, backend, redis):
    settings = pool(1, "0", "* concurrency=5")
    settings["http"] += "scrapegate_lease_ttl 1s;"
    one, two = start_node(**settings), start_node(**settings)
    hold(one, backend, "a", "url=site.test")

    redis.client.flushall()

    assert one.get("/?url=site.test", key("b")).code == FULL
    wait_for(lambda: redis.client.exists("sg:{~shared}:v1:permits"), "the renewal")
    assert two.get("/?url=site.test", key("b")).code == FULL


@pytest.mark.parametrize(
    ("policy", "code"), [("local", FULL), ("deny", "GATE_UNAVAILABLE"), ("allow", 200)]
)
def test_those_that_wait_when_redis_goes_follow_the_policy(
    start_node, backend, redis, policy, code
):
    settings = pool(1, "2s")
    settings["http"] += f"scrapegate_redis_failure {policy};"
    gate = start_node(**settings)
    gate.expect("[Rr]edis")
    wait_for(lambda: gate.get("/?who=a", key("a")).status == 200, "Redis")
    hold(gate, backend, "a")
    client = queue(gate, "b")[0]

    redis.stop()

    assert client.answer().code == code


def test_without_redis_a_node_queues_by_itself(start_node, backend, redis):
    gate = start_node(**pool(1))
    gate.expect("[Rr]edis")
    clients = hold(gate, backend, "a")
    redis.stop()
    clients += queue(gate, "b")

    backend.release()

    assert (statuses(clients), backend.peak) == ([200] * 2, 1)


@pytest.mark.parametrize(
    "body", [None, b'{"url":"site.test"}'], ids=["a query", "a body that comes with its header"]
)
def test_the_permit_is_asked_for_beside_the_first_claim(start_node, relay, backend, body):
    settings = pool(2, "30s", "* rate=100/s concurrency=2")
    settings["location"] = settings["location"].replace("in query", "in json query")
    gate = start_node(**settings, redis=f"{relay.url} timeout=10s", debug=True, workers=1)
    gate.get("/?url=other.test", key("b"))  # A worker's first scrape waits for the overrides.
    old = len(gate.debug_lines())
    relay.hold = b"{a}:v1:key"

    path = "/" if body else "/?url=site.test"
    client = gate.send(path, key("a"), {"Content-Type": "application/json"}, body)
    wait_for(lambda: any("permit_ops {~shared} submitted" in x for x in gate.debug_lines()[old:]))
    assert len(backend.seen) == 1
    relay.hold = None

    assert (client.answer().status, backend.seen[1].body) == (200, body or b"")


def test_what_its_workspace_refuses_keeps_no_place_and_no_pace(start_node, backend, redis):
    gate = start_node(**pool(1, "0", "* rate=1/h", a=0, b=1))

    assert gate.get("/?url=site.test", key("a")).code == "CONCURRENCY_LIMIT_EXCEEDED"
    assert gate.get("/?url=site.test", key("b")).status == 200


def test_a_request_that_waits_for_its_workspace_keeps_no_place(start_node, backend):
    settings = pool(2, a=1, b=1)
    settings["location"] += "scrapegate_concurrency queue;"
    gate = start_node(**settings)
    clients = hold(gate, backend, "a") + queue(gate, "a") + hold(gate, backend, "b")

    backend.release()

    assert statuses(clients) == [200] * 3


@pytest.mark.parametrize(("waits", "comes"), ["ab", "ba"])
def test_to_join_afresh_wins_no_turn(start_either, backend, waits, comes):
    """Or a customer who always left the queue and came back would get every place."""
    gate = start_either(**pool(1, a=10, b=10, c=1))
    first = hold(gate, backend, "c")[0]
    clients = queue(gate, waits, "hold", 3)
    finish_one(first, backend)
    clients += queue(gate, comes, "hold", 2)

    finish_one(clients[0], backend)

    assert served(backend) == "c" + waits * 2


def test_a_request_waits_for_its_target_before_a_full_pool_refuses_it(start_either, backend):
    gate = start_either(**pool(1, "0", "* concurrency=1 wait=30s"))
    clients = hold(gate, backend, "a", "url=site.test") + queue(gate, "b", "url=site.test")

    backend.release()

    assert statuses(clients) == [200] * 2


def test_a_request_that_hears_late_of_its_place_keeps_it(start_node, backend, redis):
    gate = start_node(**pool(1, "5s", "* rate=1/h"))
    redis.client.execute_command("ACL", "SETUSER", "default", "-publish")
    clients = hold(gate, backend, "a", "url=one.test")
    clients += queue(gate, "a", "url=two.test") + queue(gate, "b", "url=three.test")

    backend.release()

    assert statuses(clients) == [200] * 3


def test_the_long_queue_of_a_dead_node_holds_up_nobody(start_node, backend, redis):
    dead, alive = (start_node(**pool(1, wait, a=900)) for wait in ("1m", "5s"))
    clients = hold(dead, backend, "a") + [dead.send("/", key("a")) for _ in range(500)]
    wait_for(lambda: waiting(dead) == len(clients) - 1, "the queue")
    dead.kill()
    expiries = "sg:{~pool:browsers}:v1:expiries"

    redis.client.zadd(expiries, dict.fromkeys(redis.client.zrange(expiries, 0, -1), 0))

    assert alive.get(key=key("a")).status == 200


@pytest.mark.parametrize("limits", [(), ("* concurrency=2 rate=50/s",)], ids=["pool", "target"])
def test_the_manuals_redis_permissions_are_enough(start, redis, limits):
    manual = (ROOT / "docs/redis.md").read_text()
    redis.client.execute_command(*re.search(r"^ACL SETUSER[^`]*", manual, re.M)[0].split())
    login = f"redis://gate:PASSWORD@127.0.0.1:{redis.port} timeout=10s"
    gate = start(**pool(2, "30s", *limits), redis=login)

    assert load([gate], 8, 2, "/?delay=5&url=site.test", key("a")) == {200: 16}
    if limits:
        assert Admin(gate).get("/targets/site.test").json["in_flight"] == 0
    assert raw(redis, "ACL", "LOG") == []
