"""The admin API and the tool for targets: what they count, and the limits that they set."""

import json
import time
from datetime import datetime
from urllib.parse import quote

import pytest

from harness.admin import OPERATING, Admin, tool
from harness.clock import Clock
from harness.gate import OTHER_KEY, accounts, key_entry
from harness.system import wait_for

DENIED = "TARGET_DENIED"
LIMITS = """
    scrapegate_target_limit *         concurrency=50 wait=3s;
    scrapegate_target_limit free.test backoff=off;
    scrapegate_target_limit no.test   deny;
"""
ROUTE = "scrapegate_fields_in json query; scrapegate_target url urls[];"
SETTINGS = {"http": LIMITS, "server": OPERATING, "location": ROUTE}
STAR = {"concurrency": 50, "rate": None, "wait_ms": 3000, "backoff": True, "deny": False}


def code(gate, host):
    return gate.get(f"/?url={host}").code


def counts(admin):
    return [
        (target["domain"], target["requests"], target["blocked"], target["failed"])
        for page in admin.pages("/targets", 2)
        for target in page
    ]


def test_the_busiest_come_first(start_either):
    gate = start_either(**SETTINGS)
    admin = Admin(gate)
    assert admin.get("/targets").json == {"targets": [], "next": None}

    gate.post({"urls": [f"www{n}.a.test" for n in range(7)] + ["free.test"] * 2})
    gate.post({"urls": ["a.test"] * 8}, key=OTHER_KEY)
    gate.post({"urls": ["b.test", "b.test", "c.test"]}, "/?status=500")
    gate.post({"url": "b.test"}, "/?status=403")
    gate.post({"url": "no.test"})
    admin.put("/targets/idle.test", {"rate": "1/s"})
    admin.put("/targets/b.test", {"concurrency": 9})

    expected = [
        ("a.test", 15, 0, 0),
        ("b.test", 3, 1, 2),
        ("free.test", 2, 0, 0),
        ("c.test", 1, 0, 1),
        ("idle.test", 0, 0, 0),
    ]
    wait_for(lambda: counts(admin) == expected, "the counts")
    first = admin.get("/targets/www.A.test").json
    assert first == admin.get("/targets").json["targets"][0] | {"since": first["since"]}
    assert first["workspaces"] == [{"id": "other", "requests": 8}, {"id": "acme", "requests": 7}]
    assert (first["limit"], first["set"]) == (STAR, None)
    only = admin.get("/targets?set=true").json["targets"]
    assert [target["domain"] for target in only] == ["b.test", "idle.test"]


@pytest.mark.parametrize("store", ["start", "start_node"])
def test_counts_last_for_five_to_ten_minutes(request, store, directories):
    start = request.getfixturevalue(store)
    clock = Clock(next(directories))
    clock.set("2031-01-27 12:01")
    with clock.given():
        gate = start(**SETTINGS)
    admin = Admin(gate)

    for now, since, total in ("12:01", "11:55", 1), ("12:06", "12:00", 2), ("12:11", "12:05", 2):
        clock.set(f"2031-01-27 {now}")
        gate.get("/?url=a.test")
        wait_for(lambda total=total: counts(admin) == [("a.test", total, 0, 0)], now)
        assert admin.get("/targets/a.test").json["since"] == f"2031-01-27T{since}:00Z"

    clock.set("2031-01-27 12:21")
    assert counts(admin) == []


def test_what_is_in_flight_waits_and_backs_off(start_either, backend):
    route = ROUTE + "scrapegate_outcome status=backend retry_after=backend;"
    gate = start_either(
        **SETTINGS | {"http": "scrapegate_target_limit * wait=1m;", "location": route}
    )
    admin = Admin(gate)
    admin.put("/targets/a.test", {"concurrency": 1})

    def state(domain):
        targets = admin.get("/targets").json["targets"]
        return [(t["in_flight"], t["waiting"]) for t in targets if t["domain"] == domain]

    first = gate.send("/?url=a.test&hold")
    backend.wait_active(1)
    second = gate.send("/?url=www.a.test", OTHER_KEY)
    wait_for(lambda: state("a.test") == [(1, 1)], "one to wait")
    backend.release()
    assert first.answer().status == second.answer().status == 200
    wait_for(lambda: state("a.test") == [(0, 0)], "both to end")

    gate.get("/?url=b.test&status=429&header=Retry-After:120")
    until = wait_for(lambda: admin.get("/targets/b.test").json["backoff_until"], "the backoff")
    assert 60 < datetime.fromisoformat(until).timestamp() - time.time() <= 121
    assert admin.get("/targets/a.test").json["backoff_until"] is None


def test_the_counts_of_nodes_and_of_many_workspaces_add_up(start_node):
    keys = {f"w{n}": f"sk_{n}" for n in range(40)}
    data = accounts()
    for name, key in keys.items():
        data["workspaces"][name] = {"plan": "starter", "keys": [key_entry(key, "k")]}
    nodes = [start_node(**SETTINGS, accounts=data) for _ in range(4)]
    admin = Admin(nodes[0])

    for n, key in enumerate(keys.values()):
        nodes[n % 4].post({"urls": ["free.test"] * (n + 1)}, key=key)

    wait_for(lambda: counts(admin) == [("free.test", 820, 0, 0)], "the counts")
    most = [{"id": f"w{n}", "requests": n + 1} for n in range(39, 34, -1)]
    assert admin.get("/targets/free.test").json["workspaces"] == most


def test_a_limit_is_set_and_lifted(start_either):
    gate = start_either(**SETTINGS)
    admin = Admin(gate)

    paced = admin.put("/targets/a.test", {"rate": "120/60s"}).json
    assert (paced["limit"], paced["set"]) == (STAR | {"rate": "120/1m"}, {"rate": "120/1m"})

    assert admin.put("/targets/a.test", {"deny": True}).json["limit"] == STAR | {"deny": True}
    assert admin.put("/targets/ok.a.test", {"deny": False}).status == 200
    assert admin.put("/targets/slow.no.test", {"concurrency": 1}).json["limit"]["deny"]
    hosts = ["www.a.test", "ok.a.test", "slow.no.test", "b.test"]
    assert [code(gate, host) for host in hosts] == [DENIED, 200, DENIED, 200]

    assert admin.delete("/targets/a.test").status == 204
    assert admin.put("/targets/no.test", {"deny": False}).status == 200
    assert admin.put("/targets/*", {"deny": True}).json["domain"] == "*"
    assert [code(gate, host) for host in hosts] == [DENIED, 200, 200, DENIED]

    assert admin.delete("/targets/*").status == 204
    assert [code(gate, host) for host in hosts] == [200] * 4
    assert admin.delete("/targets/a.test").code == "NOT_FOUND"
    assert admin.delete("/targets/free.test").code == "DEFINED_IN_FILE"
    assert 'admin set the limit of a target: a.test {"deny":true}' in gate.log()


def test_a_limit_reaches_all_nodes_and_outlasts_them(start_node, redis, relay):
    one, two = start_node(**SETTINGS), start_node(**SETTINGS)
    Admin(one).put("/targets/a.test", {"deny": True})
    assert code(one, "a.test") == DENIED
    wait_for(lambda: code(two, "a.test") == DENIED, "the other node")

    two.reload()
    two.kill_workers()
    assert code(two, "a.test") == DENIED

    redis.client.flushall()
    wait_for(lambda: redis.client.keys("*:overrides"), "a node to put it back")
    one.stop()
    two.stop()

    # Its first request comes before Redis can have told it anything.
    relay.delay = 0.2
    late = start_node(**SETTINGS, redis=f"{relay.url} timeout=10s")
    assert code(late, "a.test") == DENIED


def test_limits_hold_while_redis_is_away(start_node, redis):
    gate = start_node(**SETTINGS)
    gate.expect("Redis")
    admin = Admin(gate)
    admin.put("/targets/a.test", {"deny": True})

    redis.stop()

    assert [code(gate, "a.test"), code(gate, "b.test")] == [DENIED, 200]
    assert admin.delete("/targets/a.test").status == admin.get("/targets").status == 503
    fresh = start_node(**SETTINGS)
    fresh.expect("Redis")
    assert [code(fresh, "no.test"), code(fresh, "b.test")] == [DENIED, 200]


@pytest.mark.parametrize("store", ["start", "start_node"])
def test_a_thousand_limits_at_most(request, store, redis):
    gate = request.getfixturevalue(store)(**SETTINGS)
    admin = Admin(gate)
    limits = {f"site{n}.test": {"concurrency": n + 1} for n in range(1000)}
    imported = dict(limits)
    if store == "start_node":
        # Most are stored as version 1 of the layout has them, which is quicker too.
        text = "".join(f"\n{name} {json.dumps(imported.pop(name))}" for name in list(limits)[:990])
        redis.client.hset("sg:{~targets}:v1:overrides", mapping={"version": 1, "text": text})
    (gate.directory / "all.json").write_text(json.dumps({"version": 1, "targets": imported}))

    assert tool(gate, "import all.json --json")["targets"] == len(imported)

    assert "1000 targets at most" in admin.put("/targets/more.test", {"deny": True}).body.decode()
    limits["site500.test"] = {"concurrency": 1000000, "rate": "7/1h", "deny": True}
    assert admin.put("/targets/site500.test", limits["site500.test"]).status == 200
    assert json.loads(tool(gate, "export"))["targets"] == limits
    assert admin.delete("/targets/site0.test").status == 204
    assert admin.put("/targets/more.test", {"deny": True}).status == 200


def test_mistakes_are_named(start):
    admin = Admin(start(**SETTINGS))
    mistakes = [
        ("a.test", {}, "one of concurrency, rate and deny"),
        ("a.test", {"concurrency": 0}, "concurrency: must be a whole number from 1"),
        ("a.test", {"concurrency": "2"}, "without quotes"),
        ("a.test", {"rate": "5"}, "COUNT/TIME"),
        ("a.test", {"rate": ["1/s", "9/m"]}, "only one rate"),
        ("a.test", {"deny": "yes"}, "deny: "),
        ("a.test", {"wait": "1s"}, "wait: "),
        ("a.test/shop", {"deny": True}, "domain: a target is a whole host"),
        ("a.test:81", {"deny": True}, "leave the port out"),
        ("a%0Ab.test", {"deny": True}, "one host name"),
        ("%FF.test", {"deny": True}, "one host name"),
    ]

    for domain, body, cause in mistakes:
        answer = admin.put(f"/targets/{domain}", body)
        assert answer.status == 400 and cause in answer.json["error"]["message"], (domain, body)

    assert [admin.get(f"/targets?{q}").status for q in ("set=1", "cursor=x", "limit=0")] == [
        400
    ] * 3
    assert admin.get("/targets").json["targets"] == []

    for typed in ("BÜCHER.test.", "https://bücher.test/", "*.bücher.test", ".xn--bcher-kva.test"):
        answer = admin.put(f"/targets/{quote(typed)}", {"deny": True})
        assert answer.json.get("domain") == "xn--bcher-kva.test", (typed, answer.body)


def test_without_the_directive_it_says_what_to_configure(start):
    gate = start(server=OPERATING)
    admin = Admin(gate)
    (gate.directory / "in.json").write_text('{"version":1,"targets":{"a.test":{"deny":true}}}')

    for answer in admin.get("/targets"), admin.put("/targets/a.test", {"deny": True}):
        assert answer.status == 409 and b"scrapegate_target_limit" in answer.body
    assert "targets" not in json.loads(tool(gate, "export"))
    complaint = tool(gate, "import in.json", 4)
    assert "scrapegate_target_limit" in complaint and "nothing was imported" in complaint


def test_the_tool(start):
    gate = start(**SETTINGS)
    gate.get("/?url=a.test")

    paced = tool(gate, "target set HTTPS://A.test/ --rate 2/s --concurrency 3 --json")
    assert paced["set"] == {"concurrency": 3, "rate": "2/1s"}
    tool(gate, "target set no.test --allow")
    tool(gate, "target set *.b.test --deny")
    assert [code(gate, "no.test"), code(gate, "b.test")] == [200, DENIED]

    heading, *rows = (line.split() for line in tool(gate, "target list").splitlines())
    shown = [
        [row[heading.index(n)] for n in ("DOMAIN", "REQUESTS", "RATE", "DENY")] for row in rows
    ]
    assert shown == [
        ["a.test", "1", "2/1s", "no"],
        ["no.test", "1", "-", "no"],
        ["b.test", "0", "-", "yes"],
    ]
    assert "acme" in tool(gate, "target show www.a.test")

    tool(gate, "target lift b.test")
    assert code(gate, "b.test") == 200
    assert "not both" in tool(gate, "target set a.test --deny --allow", 2)
    assert "a whole host" in tool(gate, "target lift a.test/../../workspaces/acme", 2)
    (gate.directory / "in.json").write_text('{"version":1,"targets":{"a.test":{"rate":"x"}}}')
    assert "rate: a rate is COUNT/TIME" in tool(gate, "import in.json", 2)
