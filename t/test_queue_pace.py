"""A queue keeps up with a distant Redis, in order; and how direct requests and inputs share it."""

import os
import re
import signal
import time

import pytest

from harness.admin import OPERATING, metrics
from harness.client import Http1, connect, load
from harness.distance import Distance
from harness.gate import KEY, OTHER_KEY, accounts
from harness.jobs import urls
from harness.system import wait_for
from harness.tickets import ticket

BUSY = "CONCURRENCY_LIMIT_EXCEEDED"
QUEUE = "scrapegate_concurrency queue size=1000;"
SLOTS = 60


@pytest.fixture
def distance(running, redis):
    return running(Distance(redis))


@pytest.fixture
def start_far(start, distance):
    def start_far(slots, **settings):
        plan = accounts(concurrency=slots, rate="100000/1m", monthly_credits=10**6)
        far = f"{distance.url} timeout=10s"
        return start(accounts=plan, redis=far, location=QUEUE, server=OPERATING, **settings)

    return start_far


def wait_queued(gate, count):
    wait_for(lambda: metrics(gate)["queued_requests"] == count, f"{count} waiting requests")


def line_up(gate, paths, **options):
    """Sends each request once the one before it waits."""
    clients = []
    for waiting, path in enumerate(paths, int(metrics(gate)["queued_requests"]) + 1):
        clients.append(gate.send(path, **options))
        wait_queued(gate, waiting)
    return clients


def fill(gates, backend, slots, waiting):
    for n in range(slots):
        gates[n % len(gates)].send("/?hold")
    backend.wait_active(slots)
    for gate in gates:
        for _ in range(waiting):
            gate.send("/?hold")
        wait_queued(gate, waiting)


def leases(redis):
    return set(redis.client.zrange("sg:{acme}:v1:leases", 0, -1))


def test_a_try_follows_a_release_without_waiting_for_its_reply(start_far, distance, backend, redis):
    gate = start_far(SLOTS, workers=1)
    fill([gate], backend, SLOTS, 2 * SLOTS)
    before = leases(redis)
    distance.hold()

    backend.release()

    # The first may be waiting for the reply to an earlier try. Its slot is then kept for it.
    wait_for(lambda: len(leases(redis) - before) >= SLOTS - 1, "new leases")
    distance.round_trips(lambda: len(backend.seen) == 2 * SLOTS)
    assert backend.peak == SLOTS


@pytest.mark.parametrize("nodes", [1, 2])
def test_many_slots_are_filled_in_a_few_round_trips(start_far, distance, backend, nodes):
    fill([start_far(SLOTS) for _ in range(nodes)], backend, SLOTS, SLOTS)
    distance.hold()

    backend.release()

    assert distance.round_trips(lambda: len(backend.seen) == 2 * SLOTS) <= SLOTS / 5
    assert backend.peak == SLOTS


def test_slots_that_another_node_frees_are_filled_as_fast(start_far, distance, backend):
    one, two = start_far(SLOTS), start_far(SLOTS)
    fill([one], backend, SLOTS, 0)
    for _ in range(SLOTS):
        two.send("/?hold")
    wait_queued(two, SLOTS)
    distance.hold()

    backend.release()

    assert distance.round_trips(lambda: len(backend.seen) == 2 * SLOTS) <= SLOTS / 5


def test_tries_that_are_under_way_together_keep_their_order(start_far, distance, backend):
    """The other node takes every second slot, so that half of the offers come to nothing."""
    one, two = (start_far(4, workers=3) for _ in range(2))
    fill([one], backend, 4, 0)
    for name, gate in (("one", one), ("two", two)):
        line_up(gate, [f"/{name}/{n}?hold" for n in range(12)])
    distance.round_trip = 0.01

    for served in range(4, 25, 4):
        backend.release()
        wait_for(lambda served=served: len(backend.seen) == 4 + served, "the next four")
        for name in ("one", "two"):
            found = re.findall(rf"/{name}/(\d+)", " ".join(x.target for x in backend.seen))
            assert sorted(map(int, found)) == list(range(len(found)))
    assert backend.peak == 4


def test_a_slot_that_is_left_to_an_earlier_request_is_kept_from_other_nodes(
    start_node, backend, redis
):
    settings = {"accounts": accounts(concurrency=2), "location": QUEUE, "server": OPERATING}
    one, two = start_node(**settings, workers=1), start_node(**settings)
    redis.client.zadd("sg:{acme}:v1:leases", dict.fromkeys("ab", 2**50))
    line_up(one, ["/earlier?hold"])
    wait_for(lambda: redis.client.strlen("sg:{acme}:v1:line"), "its try")
    (stopped,) = one.workers()
    one.reload()
    os.kill(stopped, signal.SIGSTOP)
    try:
        redis.client.delete("sg:{acme}:v1:leases", "sg:{acme}:v1:line")
        one.send("/later?hold")
        backend.wait_active(1)
        line_up(two, ["/other"])
    finally:
        os.kill(stopped, signal.SIGCONT)

    backend.wait_active(2)
    assert [seen.target for seen in backend.seen] == ["/later?hold", "/earlier?hold"]


def test_a_busy_worker_sends_its_releases_before_it_tells_another(start_node, backend, redis):
    """A try that reaches Redis before the release would be refused."""
    location = QUEUE + "add_header X-Worker $pid;"
    gate = start_node(accounts=accounts(concurrency=3), location=location, debug=True)
    clients = {str(pid): [] for pid in gate.workers()}
    while min(map(len, clients.values())) < 3:
        assert len(gate.clients) < 60
        client = gate.send(key=OTHER_KEY)
        clients[client.answer().headers["x-worker"]].append(client)
    holders, (waiter, *_) = (x[:3] for x in clients.values())

    for client in holders:
        client.send("GET", "/?hold", [("X-Api-Key", KEY)])
    backend.wait_active(3)
    waiter.send("GET", "/", [("X-Api-Key", KEY)])
    wait_for(lambda: redis.client.exists("sg:{acme}:v1:line"), "its try")
    old = len(gate.debug_lines())

    # The three answers come in one pass of the event loop.
    gate.freeze()
    backend.release()
    backend.wait_active(0)
    # The backend does one thing at a time, so after this it has written them.
    direct = Http1(connect(backend.port))
    direct.send("GET", "/", [])
    direct.answer()
    direct.close()
    gate.thaw()

    assert [client.answer().status for client in (*holders, waiter)] == [200] * 4
    steps = re.findall("release is sent|is told of an offer", "".join(gate.debug_lines()[old:]))
    assert steps[0] == "release is sent"
    assert "is told of an offer" in steps


def test_a_long_list_costs_redis_no_more_for_each_scrape(start_far, distance, redis):
    gate = start_far(20)
    distance.round_trip = 0.004
    before = redis.calls("get")

    assert load([gate], 500, 1, "/?delay=5", KEY) == {200: 500}

    # An admission reads the wait list, and a newcomer's its windows too.
    assert redis.calls("get") - before <= 500 * 6


@pytest.fixture
def start_with_batch(start_jobs, backend):
    """One slot, which an input of a running batch holds."""

    def start(location="", **options):
        settings = {"backend": backend.port, "location": location}
        acme = start_jobs({"concurrency": 1}, settings, scrape="/first?hold", **options)
        acme.trigger(urls(1))
        backend.wait_active(1)
        return acme.gate

    return start


def test_direct_requests_go_before_inputs(start_with_batch, backend):
    gate = start_with_batch()
    clients = line_up(gate, ["/input/0", "/input/1"], key=None, headers=ticket())
    clients += line_up(gate, ["/direct/0", "/direct/1"])

    backend.release()

    assert [client.answer().status for client in clients] == [200] * 4
    served = [seen.target for seen in backend.seen[1:]]
    assert served == ["/direct/0", "/direct/1", "/input/0", "/input/1"]


def test_an_input_yields_only_for_ten_seconds(start_with_batch, backend):
    gate = start_with_batch(QUEUE)
    clients = line_up(gate, ["/before"])
    clients += line_up(gate, ["/input"], key=None, headers=ticket())
    clients += line_up(gate, ["/after"])
    time.sleep(12)

    backend.release()

    assert [client.answer().status for client in clients] == [200] * 3
    assert [seen.target for seen in backend.seen[1:]] == ["/before", "/input", "/after"]


def test_batch_wait_bounds_the_wait_behind_a_batch(start_with_batch):
    server = """
        location /now {
            scrapegate_concurrency reject batch_wait=0;
            location /now/too { scrapegate on; proxy_pass http://scrapers; }
        }"""
    gate = start_with_batch("scrapegate_concurrency reject batch_wait=300ms;", server=server)

    late, at_once = gate.get(), gate.get("/now/too")

    assert (late.code, at_once.code) == (BUSY, BUSY)
    assert 299 <= int(re.match(r"queue;dur=(\d+)", late.headers["server-timing"])[1]) < 30000
    assert "server-timing" not in at_once.headers
