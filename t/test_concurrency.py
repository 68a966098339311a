"""Slots: taken before the backend is touched, and freed however a request ends."""

import time

import pytest

from harness.client import load
from harness.gate import KEY, OTHER_KEY, PROTOCOLS, SECOND_KEY, accounts
from harness.system import wait_for

BUSY = "CONCURRENCY_LIMIT_EXCEEDED"
ONE_SLOT = accounts(concurrency=1, rate="100000/1s")
WEBSOCKETS = "proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection upgrade;"
UPGRADE = {"Upgrade": "websocket", "Connection": "Upgrade"}


def hold(gate, backend, count=1, **options):
    active = backend.active
    clients = [gate.send("/?hold", **options) for _ in range(count)]
    backend.wait_active(active + count)
    return clients


def test_the_keys_of_a_workspace_share_its_slots(start_either, backend):
    gate = start_either(accounts=accounts(concurrency=2))
    held = hold(gate, backend) + hold(gate, backend, key=SECOND_KEY)

    refused = gate.get()

    message = "Concurrency limit exceeded for the current subscription."
    assert (refused.status, refused.json) == (429, {"error": {"code": BUSY, "message": message}})
    assert refused.headers["retry-after"] == "1"
    assert refused.headers["concurrency-limit"] == "2"
    assert refused.headers["concurrency-remaining"] == "0"
    assert len(backend.seen) == 2
    assert gate.get(key=OTHER_KEY).status == 200

    backend.release()
    assert [client.answer().headers["concurrency-remaining"] for client in held] == ["1", "0"]
    assert gate.get().headers["concurrency-remaining"] == "1"


def test_concurrency_off_needs_no_slot(start_either):
    gate = start_either(accounts=accounts(concurrency=0), location="scrapegate_concurrency off;")

    assert gate.get().status == 200


def test_a_slot_taken_on_one_node_is_taken_on_all(start_node, backend):
    one, two = (start_node(accounts=ONE_SLOT) for _ in range(2))
    hold(one, backend)

    assert two.get().code == BUSY


def test_two_nodes_never_pass_the_limit_as_the_backend_counts(start_node, backend):
    gates = [start_node(accounts=accounts(concurrency=5, rate="100000/1s")) for _ in range(2)]

    codes = load(gates, 100, 40, "/?delay=10", KEY)

    assert set(codes) == {200, BUSY}
    assert (backend.peak, len(backend.seen)) == (5, codes[200])


def test_8_clients_on_a_plan_of_8_are_never_refused(start_node, backend, redis):
    settings = {
        "accounts": accounts(concurrency=8, rate="100000/1s"),
        "upstream": "keepalive 8;",
        "location": 'proxy_set_header Connection "";',
    }
    gates = [start_node(**settings) for _ in range(2)]

    assert load(gates, 8, 2500, key=KEY) == {200: 20000}
    assert redis.client.info("stats")["total_connections_received"] < 10


ENDINGS = [
    ("GET", "/?size=2"),
    ("GET", "/?size=0"),
    ("GET", "/?size=300000"),
    ("GET", "/?framing=chunked"),
    ("GET", "/?framing=chunked&size=0"),
    ("GET", "/?framing=close"),
    ("GET", "/?status=204"),
    ("GET", "/?status=304"),
    ("GET", "/?status=500"),
    ("HEAD", "/"),
    ("GET", "/?size=500000"),
    ("GET", "/?size=500000&framing=chunked"),
    ("GET", "/?abort&size=5000"),
    ("GET", "/strict?size=500000"),
    ("GET", "/strict?size=500000&framing=chunked"),
    ("GET", "/timeout?hold"),
    ("GET", "/paced?size=100000"),
    ("GET", "/?header=X-Accel-Redirect:/file"),
]


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("buffering", ["on", "off"])
def test_no_request_overtakes_a_release(start, start_node, relay, protocol, buffering):
    """One node's calls reach Redis late; the next request goes to the other node."""
    slow = start(
        accounts=ONE_SLOT,
        redis=f"{relay.url} timeout=10s",
        http=f"proxy_buffering {buffering}; scrapegate_response_limit 400k;",
        server="""
            scrapegate on;
            location /file { scrapegate off; alias nginx.conf; }
            location /timeout { proxy_read_timeout 20ms; proxy_pass http://scrapers; }
            location /paced { limit_rate 10m; proxy_pass http://scrapers; }
            location /strict {
                scrapegate_response_limit 400k exceed=error;
                proxy_pass http://scrapers;
            }""",
    )
    slow.expect("upstream timed out", "upstream prematurely closed")
    fast = start_node(accounts=ONE_SLOT)
    relay.delay = 0.04

    for method, path in ENDINGS:
        assert slow.get(path, method=method, protocol=protocol).status not in (0, 429), path
        assert fast.get().status == 200, path


def test_8_clients_are_never_refused_over_a_slow_link(start, start_node, relay):
    data = accounts(concurrency=8, rate="100000/1s")
    gates = [start(accounts=data, redis=f"{relay.url} timeout=10s"), start_node(accounts=data)]
    relay.delay = 0.005

    assert load(gates, 8, 100, key=KEY) == {200: 800}


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_connection_goes_on_after_every_kind_of_answer(start_either, protocol):
    client = start_either(accounts=ONE_SLOT, location="scrapegate_response_limit 400k;").connect(
        protocol
    )

    for method, path in ENDINGS[:12]:
        client.send(method, path, [("X-Api-Key", KEY)])
        answer = client.answer()
        assert answer.complete and answer.status != 429, path


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("path", ["/?hold", "/?stall&framing=chunked&size=50000"])
def test_a_hang_up_frees_the_slot(start_either, backend, path, protocol):
    gate = start_either(accounts=ONE_SLOT)
    client = gate.send(path, protocol=protocol)
    backend.wait_active(1)
    assert gate.get().code == BUSY

    # Over HTTP/3, nginx does not look for a cancelled stream once the answer has begun.
    client.reset() if protocol == "2" or (protocol, path) == ("3", "/?hold") else client.close()

    wait_for(lambda: gate.get().status == 200, "the slot", within=5)


def test_with_ignore_client_abort_the_slot_is_held_to_the_end(start_either, backend):
    gate = start_either(accounts=ONE_SLOT, location="proxy_ignore_client_abort on;")
    hold(gate, backend)[0].close()

    time.sleep(0.2)
    assert gate.get().code == BUSY

    backend.release()
    wait_for(lambda: gate.get().status == 200, "the slot", within=5)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_lease_that_arrives_after_a_hang_up_is_released(start, relay, redis, backend, protocol):
    gate = start(accounts=ONE_SLOT, redis=f"{relay.url} timeout=10s")
    gate.get()
    relay.delay = 0.3

    with redis.counting() as calls:
        client = gate.send(protocol=protocol)
        time.sleep(0.1)
        client.close()
        wait_for(lambda: calls("zadd") == 1, "the admission")

    wait_for(lambda: redis.leases() == 0, "the release", within=5)
    assert len(backend.seen) == 1


def test_a_slow_client_does_not_hold_the_slot(start_either, backend):
    gate = start_either(accounts=ONE_SLOT)
    client = gate.send("/?size=10000000")
    wait_for(lambda: backend.seen and backend.seen[0].ended)

    wait_for(lambda: gate.get().status == 200, "the slot", within=5)
    assert len(client.answer().body) == 10000000


def test_a_stream_passes_through_and_holds_its_slot(start_either, backend):
    gate = start_either(accounts=ONE_SLOT, location="proxy_buffering off;")
    client = gate.send("/?stall&framing=chunked&size=5")
    head = client.head()

    assert client.file.peek(1).startswith(b"5\r\n")
    assert gate.get().code == BUSY

    backend.release()
    assert client.answer(head).complete
    assert gate.get().status == 200


def test_a_websocket_passes_through_uncapped_and_holds_its_slot(start_either):
    gate = start_either(
        accounts=ONE_SLOT,
        location=WEBSOCKETS + "scrapegate_response_limit 10; scrapegate_key_from websocket bearer;",
    )
    client = gate.send(key=None, headers={**UPGRADE, "Sec-WebSocket-Protocol": KEY})
    head = client.head()
    client.sock.sendall(b"x" * 100)

    assert (head.status, head.headers["sec-websocket-protocol"]) == (101, KEY)
    assert client.file.read(100) == b"x" * 100
    bearer = {"Authorization": f"Bearer {KEY}"}
    assert gate.get(key=None, headers=bearer).code == BUSY

    client.close()
    wait_for(lambda: gate.get(key=None, headers=bearer).status == 200, "the slot", within=5)


@pytest.mark.parametrize("page", ["/gated", "@gated", "/plain"])
def test_an_error_page_neither_leaks_a_slot_nor_counts_twice(start_either, backend, page):
    gate = start_either(
        accounts=accounts(concurrency=2, rate="100/1m"),
        location=f"error_page 502 {page};",
        server="""
            location /plain { return 200 sorry; }
            location /gated { scrapegate on; try_files /none =410; }
            location @gated { scrapegate on; try_files /none =410; }""",
    )
    gate.expect("connect.. failed")
    backend.stop()

    answers = [gate.get() for _ in range(10)]

    assert {a.status for a in answers} == {502 if page == "/plain" else 410}
    assert {a.headers["concurrency-remaining"] for a in answers} == {"1"}
    assert answers[-1].headers["x-ratelimit-remaining"] == "90"


def test_each_location_of_a_redirect_takes_what_is_missing(start_either, backend):
    gate = start_either(
        accounts=accounts(concurrency=1, rate="100/1m", key={"scopes": ["a"]}),
        server="""
            location /open { try_files /none /?$args; }
            location /lookup { scrapegate lookup; try_files /none /?$args; }
            location /first { scrapegate on; try_files /none /scoped; }
            location /scoped { scrapegate on; scrapegate_scope b; proxy_pass http://scrapers; }""",
    )

    assert gate.get("/open", key=None).code == "API_KEY_MISSING"
    assert gate.get("/first").code == "SCOPE_MISSING"
    assert gate.get("/lookup").headers["x-ratelimit-remaining"] == "98"

    gate.send("/lookup?hold")
    backend.wait_active(1)
    assert gate.get("/open").code == BUSY


def test_a_long_request_keeps_its_lease(start_node, backend):
    one, two = (start_node(accounts=ONE_SLOT, http="scrapegate_lease_ttl 2s;") for _ in range(2))
    hold(one, backend)

    deadline = time.monotonic() + 6
    while time.monotonic() < deadline:
        assert two.get().code == BUSY
        time.sleep(0.1)


def test_a_killed_worker_frees_its_slots(start_either, backend):
    gate = start_either(accounts=accounts(concurrency=4), http="scrapegate_lease_ttl 1m;")
    hold(gate, backend, 4)

    gate.kill_workers()

    wait_for(lambda: gate.get().headers["concurrency-remaining"] == "3", "the slots", within=2)


def test_a_dead_nodes_slots_expire(start_node, backend):
    one, two = (start_node(accounts=ONE_SLOT, http="scrapegate_lease_ttl 2s;") for _ in range(2))
    hold(one, backend)

    one.kill()

    assert two.get().code == BUSY
    wait_for(lambda: two.get().status == 200, "the lease to expire", within=3)


def test_a_node_that_is_stopped_releases_its_slots(start_node, backend, redis):
    gate = start_node(http="scrapegate_lease_ttl 1m;")
    hold(gate, backend, 3)

    gate.process.terminate()

    wait_for(lambda: redis.leases() == 0, "the releases", within=5)
