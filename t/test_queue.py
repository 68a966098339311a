"""The other ways to enforce concurrency: queue, drop and capacity."""

import re
import signal
import time

import pytest

from harness.client import load
from harness.gate import KEY, OTHER_KEY, PROTOCOLS, accounts
from harness.system import wait_for

BUSY = "CONCURRENCY_LIMIT_EXCEEDED"
ONE_SLOT = accounts(concurrency=1, rate="100000/1m")
QUEUE = "scrapegate_concurrency queue;"


def line_up(gate, paths, **options):
    """Sends each request once the one before it has been decided."""
    clients = []
    for path in paths:
        clients.append(gate.send(path, **options))
        time.sleep(0.05)
    return clients


def waited(answer):
    return int(re.match(r"queue;dur=(\d+)", answer.headers["server-timing"])[1])


def occupy(gate, backend):
    client = gate.send("/?hold")
    backend.wait_active(1)
    return client


def test_first_come_first_served_across_workers(start_either, backend):
    gate = start_either(accounts=ONE_SLOT, location=QUEUE, workers=4)
    occupy(gate, backend)
    paths = [f"/{n}?delay=10" for n in range(12)]
    clients = line_up(gate, paths[:-1])

    backend.release()
    clients.append(gate.send(paths[-1]))

    answers = [client.answer() for client in clients]
    assert [answer.status for answer in answers] == [200] * 12
    assert ([seen.target for seen in backend.seen[1:]], backend.peak) == (paths, 1)
    assert waited(answers[0]) >= 400
    assert max(float(entry["queue_time"]) for entry in gate.logged(13)) >= 0.4
    assert gate.get().headers["x-ratelimit-remaining"] == str(100000 - 14)


def test_a_burst_is_served_whole_and_within_the_limit(start_either, backend):
    gate = start_either(accounts=accounts(concurrency=3, rate="1000/1m"), location=QUEUE)

    assert load([gate], 100, 3, "/?delay=2", KEY) == {200: 300}
    assert backend.peak == 3


def test_the_queue_is_bounded_in_size_and_time(start_either, backend):
    gate = start_either(
        accounts=ONE_SLOT, location="scrapegate_concurrency queue size=2 timeout=1500ms;"
    )
    occupy(gate, backend)

    *waiting, extra = (client.answer() for client in line_up(gate, ["/"] * 3))

    assert (extra.code, "server-timing" in extra.headers) == (BUSY, False)
    assert [(answer.code, waited(answer) >= 1499) for answer in waiting] == [(BUSY, True)] * 2
    assert gate.get(key=OTHER_KEY).status == 200


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_clients_that_leave_make_room(start_either, backend, protocol):
    gate = start_either(accounts=ONE_SLOT, location="scrapegate_concurrency queue size=2;")
    occupy(gate, backend)

    for client in line_up(gate, ["/gone"] * 2, protocol=protocol):
        client.close()
    gate.logged(2)
    staying = line_up(gate, ["/stays"] * 2)
    backend.release()

    assert [client.answer().status for client in staying] == [200, 200]
    assert [seen.target for seen in backend.seen[1:]] == ["/stays"] * 2


def test_a_plan_of_no_slots_does_not_wait(start_either):
    answer = start_either(accounts=accounts(concurrency=0), location=QUEUE).get()

    assert (answer.code, "server-timing" in answer.headers) == (BUSY, False)


def test_a_release_on_another_node_wakes_the_queue_which_does_not_poll(start_node, backend, redis):
    one, two = (start_node(accounts=ONE_SLOT, location=QUEUE) for _ in range(2))
    wait_for(lambda: redis.client.pubsub_numsub("sg:v1:news")[0][1] == 4, "the subscriptions")
    occupy(one, backend)
    clients = line_up(two, ["/"] * 10)

    before = redis.calls("zcard")
    time.sleep(2)
    assert redis.calls("zcard") - before <= 3

    # Just after a recheck, so that only the news can come sooner than the next one.
    before = redis.calls("zcard")
    wait_for(lambda: redis.calls("zcard") > before)
    backend.release()
    wait_for(lambda: len(backend.seen) > 1, "the queue to wake", within=0.9)
    assert [client.answer().status for client in clients] == [200] * 10


def test_no_node_is_starved(start, start_node, relay, backend):
    near = start_node(accounts=ONE_SLOT, location=QUEUE)
    far = start(accounts=ONE_SLOT, location=QUEUE, redis=f"{relay.url} timeout=10s")
    relay.delay = 0.02
    occupy(near, backend)
    clients = [near.send("/near") for _ in range(30)] + line_up(far, ["/far"] * 3)
    time.sleep(0.2)

    backend.release()

    assert {client.answer().status for client in clients} == {200}
    assert [seen.target for seen in backend.seen[-5:]] == ["/near"] * 5
    assert backend.peak == 1


def test_a_node_that_stops_waiting_gives_up_its_place(start_node, backend, redis):
    one, two = (start_node(accounts=ONE_SLOT, location=QUEUE) for _ in range(2))
    held = occupy(one, backend)
    client = two.send()
    wait_for(lambda: redis.client.strlen("sg:{acme}:v1:line") == 24, "the node to line up")

    client.close()

    wait_for(lambda: redis.client.strlen("sg:{acme}:v1:line") == 0, "it to leave", within=1.4)
    backend.release()
    held.answer()
    assert waited(one.get()) == 0


def test_waiting_requests_hold_no_credits_and_meet_the_balance_in_turn(start_node, backend, redis):
    gate = start_node(accounts=accounts(concurrency=1, monthly_credits=2), location=QUEUE)
    occupy(gate, backend)
    clients = line_up(gate, ["/"] * 2)
    assert redis.credits() == (0, 1)

    backend.release()

    assert [client.answer().code for client in clients] == [200, "CREDITS_EXHAUSTED"]


def test_the_queue_outlives_a_reload_and_a_killed_worker(start_either, backend):
    gate = start_either(accounts=ONE_SLOT, location=QUEUE)
    occupy(gate, backend)
    line_up(gate, ["/lost"] * 3)
    gate.kill_workers()
    backend.wait_active(0)

    occupy(gate, backend)
    clients = line_up(gate, ["/old"] * 2)
    gate.reload()
    clients += line_up(gate, ["/new"])
    backend.release()

    assert [client.answer().status for client in clients] == [200] * 3
    assert [seen.target for seen in backend.seen[2:]] == ["/old", "/old", "/new"]


def test_a_node_alone_goes_on_queueing(start_node, backend, redis):
    gate = start_node(accounts=ONE_SLOT, location=QUEUE)
    gate.expect("scrapegate: .*Redis")
    occupy(gate, backend)
    clients = line_up(gate, ["/"] * 3)

    redis.stop()
    backend.release()

    assert ([client.answer().status for client in clients], backend.peak) == ([200] * 3, 1)


def test_a_graceful_stop_serves_the_queue(start_either, backend):
    gate = start_either(accounts=ONE_SLOT, location=QUEUE)
    occupy(gate, backend)
    clients = line_up(gate, ["/"] * 3)

    gate.process.send_signal(signal.SIGQUIT)
    wait_for(lambda: not gate.workers())
    backend.release()

    assert [client.answer().status for client in clients] == [200] * 3


@pytest.mark.parametrize("protocol", PROTOCOLS[1:])
def test_drop_resets_the_connection(start_either, backend, protocol):
    gate = start_either(accounts=ONE_SLOT, location="scrapegate_concurrency drop;")
    occupy(gate, backend)

    with pytest.raises(ConnectionResetError):
        gate.get()

    stream = gate.get(protocol=protocol)
    assert (stream.status, stream.complete) == (0, False)
    assert [entry["gate"] for entry in gate.logged(2)] == [BUSY] * 2
    assert gate.get(key=None).code == "API_KEY_MISSING"


def test_capacity_is_shared_by_workspaces_and_locations(start_either, backend):
    gate = start_either(
        location="scrapegate_capacity browsers 2;",
        server="""
            scrapegate on;
            location /same { scrapegate_capacity browsers 2; proxy_pass http://scrapers; }
            location /twice { scrapegate_capacity browsers 2; try_files /none /?$args; }
            location /else { scrapegate_capacity plain 1; proxy_pass http://scrapers; }""",
    )
    held = [gate.send("/twice?hold"), gate.send("/same?hold", key=OTHER_KEY)]
    backend.wait_active(2)

    refused = gate.get()

    assert (refused.status, refused.code, refused.headers["retry-after"]) == (
        503,
        "CAPACITY_EXCEEDED",
        "1",
    )
    assert gate.get("/else").headers["concurrency-remaining"] == "3"
    backend.release()
    assert [client.answer().status for client in held] + gate.codes(3) == [200] * 5


def test_capacity_holds_over_nodes_and_its_refusal_is_free(start_node, backend, redis):
    settings = {"accounts": accounts(concurrency=99, monthly_credits=9999, rate="9999/1m")}
    gates = [start_node(**settings, location="scrapegate_capacity pool 3;") for _ in range(2)]

    codes = load(gates, 30, 20, "/?delay=10", KEY)

    assert (set(codes), backend.peak) == ({200, "CAPACITY_EXCEEDED"}, 3)
    assert (redis.credits(), redis.leases(), redis.leases("~pool:pool")) == ((codes[200], 0), 0, 0)


def test_a_raised_limit_reaches_those_who_wait(start_either, backend):
    gate = start_either(accounts=accounts(concurrency=1), location="scrapegate_concurrency queue;")
    gate.send("/?hold")
    backend.wait_active(1)
    old = gate.send()
    time.sleep(0.1)

    gate.reload(accounts=accounts(concurrency=50))

    assert (gate.get().status, old.answer().status) == (200, 200)


def test_a_long_queue_leaves_room_for_other_workspaces(start, backend):
    gate = start(
        accounts=accounts(concurrency=1, rate="9999/1m"),
        http="scrapegate_memory 1m;",
        workers=1,
        location="scrapegate_concurrency queue size=2000;",
    )
    gate.send("/?hold")
    backend.wait_active(1)
    clients = [gate.send() for _ in range(1500)]

    assert clients[-1].answer().code == "CONCURRENCY_LIMIT_EXCEEDED"
    assert gate.get(key=OTHER_KEY).status == 200


def test_the_waiters_of_a_killed_worker_give_up_their_place(start_node, redis, backend):
    gate = start_node(accounts=accounts(concurrency=1), location="scrapegate_concurrency queue;")
    gate.send("/?hold")
    backend.wait_active(1)
    gate.send()
    wait_for(lambda: redis.client.strlen("sg:{acme}:v1:line"))
    redis.client.persist("sg:{acme}:v1:line")

    gate.kill_workers()

    wait_for(lambda: not redis.client.strlen("sg:{acme}:v1:line"), "the node to leave the line")


def test_a_client_with_a_large_body_leaves_the_queue(start, backend):
    gate = start(
        accounts=accounts(concurrency=1),
        location="scrapegate_concurrency queue; proxy_ignore_client_abort on;",
    )
    gate.send("/?hold")
    backend.wait_active(1)

    gate.send("/gone", body=b"x" * 500000).close()

    assert gate.logged(1)[0]["status"] == "499"
    backend.release()
    assert gate.get("/stays", body=b"y" * 500000).status == 200
    assert [(seen.target, len(seen.body)) for seen in backend.seen[1:]] == [("/stays", 500000)]
