"""An old and a new gate on one store keep exact limits, whichever of them is asked first."""

import pytest
from released import NEW, OLD

from harness.admin import Admin, metrics
from harness.client import load
from harness.gate import KEY, OTHER_KEY, WRONG_KEY
from harness.system import wait_for

SPENT, BUSY = "RATE_LIMIT_EXCEEDED", "CONCURRENCY_LIMIT_EXCEEDED"


@pytest.fixture
def start_both(start_build, builds, store):
    def start(plan=None, http="", **settings):
        http += "scrapegate_lease_ttl 1m;"
        return [start_build(build, store, plan, http, **settings) for build in builds]

    return start


def usage(gate):
    return Admin(gate).get("/workspaces/acme/usage").json


def test_windows_of_keys_routes_and_addresses(start_both):
    route = """location /own {
        scrapegate lookup; scrapegate_rate own 3/1h; proxy_pass http://scrapers;
    }"""
    plan = {"rate": ["50/1h", "70/1d"], "concurrency": 100}
    a, b = gates = start_both(plan, "scrapegate_address_rate 3/1h;", server=route)

    left = [gate.get().headers["x-ratelimit-remaining"] for gate in (a, b, a, b)]
    assert left == ["49", "48", "47", "46"]
    assert load(gates, 10, 8, key=KEY) == {200: 46, SPENT: 34}
    assert [gate.get("/own").code for gate in (a, b, a, b, a)] == [200] * 3 + [SPENT] * 2
    keyless = [gate.get(key=None).code for gate in (a, b, a, b, a)]
    assert keyless == ["API_KEY_MISSING"] * 3 + [SPENT] * 2

    def counts(gate):
        return [usage(gate)["requests"][name] for name in ("scraped", "over_rate")]

    wait_for(lambda: counts(a) == counts(b) == [50, 34], "the usage of both")


def test_the_usage_of_both_adds_up_beside_the_new_counts(start_build, store, backend):
    target = "scrapegate_target $arg_url;"
    old, new = (start_build(b, store, {"concurrency": 1}, location=target) for b in (OLD, NEW))
    assert (
        old.codes(2, "/?url=a.test") + new.codes(3, "/?url=a.test&status=403")
        == [200] * 2 + [403] * 3
    )
    old.send("/?url=a.test&hold")
    backend.wait_active(1)
    assert [gate.get("/?url=a.test").code for gate in (old, new)] == [BUSY, BUSY]

    def causes():
        return [(c["code"], c["requests"], c["sites"]) for c in usage(new)["causes"]]

    expected = [("target_blocked", 3, ["a.test"]), ("throttled", 2, [])]
    wait_for(lambda: causes() == expected and usage(new)["requests"]["total"] == 7, "the usage")
    seen = usage(old)
    counts = [seen["requests"][name] for name in ("scraped", "over_concurrency")]
    assert (counts, seen["diagnosis"]) == ([5, 2], "throttled")


def test_slots(start_both, backend):
    a, b = gates = start_both({"concurrency": 3})
    held = [gate.send("/?hold") for gate in (a, a, b)]
    backend.wait_active(3)
    assert [gate.get().code for gate in gates] == [BUSY, BUSY]
    backend.release()
    assert [client.answer().status for client in held] == [200] * 3

    lease = Admin(a).post("/workspaces/acme/leases", {"ttl": "1h"}).json["id"]
    assert b.get().headers["concurrency-remaining"] == "1"
    assert Admin(b).delete(f"/workspaces/acme/leases/{lease}").status == 204
    assert a.get().headers["concurrency-remaining"] == "2"

    codes = load(gates, 12, 10, "/?delay=5", KEY)
    assert (set(codes) - {BUSY}, backend.peak) == ({200}, 3)


def test_credits_and_reservations(start_both, backend):
    plan = {"monthly_credits": 60, "concurrency": 100}
    a, b = gates = start_both(plan, location="scrapegate_cost 3;")
    for gate in gates:
        Admin(gate).post("/workspaces/acme/credits", {"add": 31}, {"Idempotency-Key": "1"})
    held = a.send("/?hold")
    backend.wait_active(1)
    assert usage(b)["credits"]["reserved"] == 3

    assert load(gates, 10, 5, key=KEY) == {200: 29, "CREDITS_EXHAUSTED": 21}

    backend.release()
    assert held.answer().status == 200
    for credits in (usage(gate)["credits"] for gate in gates):
        assert (credits["used"], credits["reserved"], credits["remaining"]) == (90, 0, 1)


def test_the_wait_queue(start_both, backend):
    a, b = gates = start_both({"concurrency": 1}, location="scrapegate_concurrency queue;")
    clients = [a.send("/?hold")]
    backend.wait_active(1)
    for gate in (b, a):
        clients.append(gate.send())
        wait_for(lambda gate=gate: metrics(gate)["queued_requests"] == 1, "the queue")
    assert len(backend.seen) == 1

    backend.release()

    assert [client.answer().status for client in clients] == [200] * 3
    assert load(gates, 10, 4, "/?delay=2", KEY) == {200: 40}
    assert backend.peak == 1


def test_waiting_gates_share_one_line_and_one_channel(start_build, builds, redis, backend):
    """A queue also rechecks on a timer, so it would pass the test above without either."""
    settings = {"location": "scrapegate_concurrency queue;", "workers": 1}
    a, b = (start_build(build, redis.url, {"concurrency": 1}, **settings) for build in builds)
    wait_for(lambda: redis.client.pubsub_numsub("sg:v1:news")[0][1] == 2, "both subscriptions")
    clients = [a.send("/?hold")]
    backend.wait_active(1)

    def gates_in_line():
        return redis.client.strlen("sg:{acme}:v1:line") / 24

    clients.append(b.send("/first"))
    wait_for(lambda: gates_in_line() == 1, "the first place")
    clients.append(a.send("/second"))
    wait_for(lambda: gates_in_line() == 2, "the second place")
    backend.release()

    assert [client.answer().status for client in clients] == [200] * 3
    assert [seen.target for seen in backend.seen[1:]] == ["/first", "/second"]


def test_a_long_queue_on_one_gate_does_not_starve_the_other(start_both, backend):
    location = "scrapegate_concurrency queue size=200;"
    busy, quiet = start_both({"concurrency": 8}, location=location)
    clients = [busy.send("/busy?hold") for _ in range(8)]
    backend.wait_active(8)
    for gate, path, count in ((busy, "/busy", 200), (quiet, "/quiet", 5)):
        clients += [gate.send(f"{path}?delay=20") for _ in range(count)]
        wait_for(lambda g=gate, n=count: metrics(g)["queued_requests"] == n, "the queue")

    backend.release()

    assert {client.answer().status for client in clients} == {200}
    assert {seen.target for seen in backend.seen[-20:]} == {"/busy?delay=20"}
    assert backend.peak == 8


def test_a_pool(start_both, backend):
    a, b = gates = start_both(location="scrapegate_capacity browsers 2;")
    held = [a.send("/?hold"), b.send("/?hold", OTHER_KEY)]
    backend.wait_active(2)

    assert [gate.get().code for gate in gates] == ["CAPACITY_EXCEEDED"] * 2

    backend.release()
    assert [client.answer().status for client in held] == [200, 200]
    assert [gate.get().code for gate in gates] == [200, 200]


def test_bans_and_lockouts(start_both):
    http = "scrapegate_ban 2/1h for=forever; scrapegate_lockout 2/1h;"
    http += "scrapegate_address_rate 100000/1h;"
    a, b = gates = start_both({"rate": "1/1h"}, http)

    def wait_until_both_say(code, source):
        wait_for(
            lambda: all(gate.get(key=None, source=source).code == code for gate in gates), code
        )

    assert [gate.get(source="127.0.0.2").code for gate in (a, b, a)] == [200, SPENT, SPENT]
    wait_until_both_say("IP_BLOCKED", "127.0.0.2")
    assert Admin(b).delete("/blocks/127.0.0.2").status == 204
    wait_until_both_say("API_KEY_MISSING", "127.0.0.2")

    Admin(a).put("/blocks/127.0.0.3")
    wait_until_both_say("IP_BLOCKED", "127.0.0.3")

    assert [gate.get(key=WRONG_KEY, source="127.0.0.4").status for gate in gates] == [401, 401]
    for gate in gates:
        listed = {x["address"]: x["kind"] for x in Admin(gate).get("/blocks").json["blocks"]}
        assert listed == {"127.0.0.3": "ban", "127.0.0.4": "lockout"}


def test_pauses(start_both):
    a, b = start_both(location="scrapegate_target url; scrapegate_response_limit 5;")

    def cut(gate):
        return gate.post({"url": "big.test"}, "/?size=9").status

    assert [cut(gate) for gate in (a, b, a, b, a)] == [200, 200, 200, 502, 502]
    assert Admin(b).delete("/workspaces/acme/pauses/big.test").status == 204
    assert cut(a) == 200


def test_changes_of_workspaces_and_keys_reach_the_others_cache(start_both):
    a, b = start_both()
    admin = Admin(a)
    key = admin.customer("shop", concurrency=2)
    assert b.get(key=key).headers["concurrency-limit"] == "2"

    admin.patch("/workspaces/shop", {"concurrency": 9})
    wait_for(lambda: b.get(key=key).headers["concurrency-limit"] == "9", "the new limit")

    rotated = admin.post("/workspaces/shop/keys/k/rotate", {"id": "k2"}).json["key"]
    assert b.get(key=rotated).status == 200
    wait_for(lambda: b.get(key=key).code == "API_KEY_INVALID", "the rotation")

    admin.patch("/workspaces/shop", {"suspended": True})
    wait_for(lambda: b.get(key=rotated).code == "WORKSPACE_SUSPENDED", "the suspension")

    assert Admin(b).delete("/workspaces/shop").status == 204
    wait_for(lambda: a.get(key=rotated).code == "API_KEY_INVALID", "the deletion")
