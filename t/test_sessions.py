"""scrapegate_cost ... every=: sessions that are priced by time."""

import contextlib
import time

import pytest

from harness.admin import OPERATING, Admin, metrics
from harness.gate import KEY, OTHER_KEY, SECOND_KEY, accounts, key_entry
from harness.system import wait_for

UPGRADE = {"Upgrade": "websocket", "Connection": "upgrade"}
EXHAUSTED = "CREDITS_EXHAUSTED"
TIMED = """scrapegate_cost 2 every=1s;
proxy_buffering off;
proxy_set_header Upgrade $http_upgrade;
proxy_set_header Connection $http_connection;"""
USER = f"""location = /me {{
    scrapegate on; scrapegate_user $arg_user workspace=team; {TIMED} proxy_pass http://scrapers;
}}"""


class Session:
    def __init__(self, gate, key=KEY, path="/", **headers):
        self.client = gate.send(path, key, UPGRADE | headers)
        self.head = self.client.head()
        assert self.head.status == 101

    def is_open(self):
        with contextlib.suppress(OSError):
            self.client.sock.sendall(b"x")
            return self.client.file.read(1) == b"x"
        return False

    def wait_for_end(self):
        wait_for(lambda: not self.is_open(), "the end of the session")


@pytest.fixture
def start_timed(start_operated):
    usual = {"location": TIMED, "workers": 1, "accounts": accounts(monthly_credits=1000)}
    return lambda **settings: start_operated(**usual | settings)


def ends(gate):
    """The code and the cost in the log of each session, by workspace and key."""
    lines = [line for line in gate.logged(0) if line["status"] == "101"]
    return {(x["workspace"], x["key_id"]): (x["gate"], int(x["cost"])) for x in lines}


def test_what_ends_a_session(start_timed, redis):
    gate = start_timed(http="scrapegate_history;", server=OPERATING + USER)
    admin = Admin(gate)
    keys = {name: admin.customer(name) for name in ("revoked", "suspended", "expired", "team")}
    keys["poor"] = admin.customer("poor", monthly_credits=4, overage_credits=3)
    keys["ceiling"] = admin.customer("ceiling", {"monthly_credits": 5})
    del keys["team"]
    sessions = {name: Session(gate, key) for name, key in keys.items()}
    sessions["team"] = Session(gate, None, "/me?user=ann")
    sessions["acme"] = Session(gate, **{"X-Max-Cost": "5"})
    lasting = Session(gate, OTHER_KEY)

    admin.delete("/workspaces/revoked/keys/k")
    admin.patch("/workspaces/expired", {"expires": "2020-01-01"})
    for name in ("suspended", "team"):
        admin.patch(f"/workspaces/{name}", {"suspended": True})
    for session in sessions.values():
        session.wait_for_end()
    assert lasting.is_open()
    lasting.client.close()

    wait_for(lambda: len(ends(gate)) == 8)
    logged = {name: end for (name, _), end in ends(gate).items()}
    assert {name: code for name, (code, _) in logged.items()} == {
        "revoked": "API_KEY_INVALID",
        "suspended": "WORKSPACE_SUSPENDED",
        "team": "WORKSPACE_SUSPENDED",
        "expired": "WORKSPACE_EXPIRED",
        "poor": EXHAUSTED,
        "ceiling": EXHAUSTED,
        "acme": "COST_TOO_HIGH",
        "other": "PASSED",
    }
    assert [logged[name][1] for name in ("poor", "ceiling", "acme")] == [6, 4, 4]
    for name, (_, cost) in logged.items():
        wait_for(lambda n=name, c=cost: (redis.credits(n), redis.leases(n)) == ((c, 0), 0), name)
    assert metrics(gate)["credits_charged_total"] == sum(cost for _, cost in logged.values())


def test_a_long_answer_pays_from_its_header_on(start_timed, backend, redis):
    gate = start_timed(accounts=accounts(monthly_credits=4))
    gate.expect("upstream prematurely closed")
    admin = Admin(gate)
    keys = {name: admin.customer(name, monthly_credits=1000) for name in ("slow", "bad", "broken")}

    slow = gate.send("/?hold", keys["slow"])
    bad = gate.send("/?stall&status=500&framing=chunked", keys["bad"])
    broken = gate.send("/?stall&abort&framing=chunked", keys["broken"])
    cut = gate.get("/?stall&framing=chunked")
    assert (cut.status, cut.body, cut.complete) == (200, b"!(", False)
    wait_for(lambda: redis.credits() == (4, 0))

    wait_for(lambda: redis.credits("broken")[0] >= 2)
    backend.release()
    assert [client.answer().complete for client in (slow, bad, broken)] == [True, True, False]

    def costs():
        found = {x["workspace"]: int(x["cost"]) for x in gate.logged(0) if x["cost"]}
        return len(found) == 4 and found

    logged = wait_for(costs)
    assert (logged["slow"], logged["bad"]) == (2, 0)
    for name in keys:
        wait_for(lambda name=name: redis.credits(name) == (logged[name], 0), name)


def test_a_session_follows_the_file_of_a_reload(start_timed, redis):
    data = accounts(monthly_credits=1000)
    data["workspaces"]["gone"] = {"plan": "starter", "keys": [key_entry(KEY + "3", "one")]}
    gate = start_timed(accounts=data)
    revoked, kept, shrunk, gone = (
        Session(gate, key) for key in (KEY, SECOND_KEY, OTHER_KEY, KEY + "3")
    )

    data["workspaces"]["acme"]["keys"][0]["revoked"] = True
    data["workspaces"]["other"]["monthly_credits"] = 1
    del data["workspaces"]["gone"]
    gate.reload(accounts=data)
    for session in (revoked, shrunk, gone):
        session.wait_for_end()

    used = redis.credits()[0]
    wait_for(lambda: redis.credits()[0] > used, "another period")
    assert kept.is_open()
    kept.client.close()
    wait_for(lambda: len(ends(gate)) == 4)
    assert {who: code for who, (code, _) in ends(gate).items()} == {
        ("acme", "one"): "API_KEY_INVALID",
        ("acme", "two"): "PASSED",
        ("other", "one"): EXHAUSTED,
        ("gone", "one"): "API_KEY_INVALID",
    }
    total = ends(gate)["acme", "one"][1] + ends(gate)["acme", "two"][1]
    wait_for(lambda: redis.credits() == (total, 0))


def test_a_killed_worker_loses_no_period_that_was_decided(start_timed, redis):
    gate = start_timed(location=TIMED.replace("1s", "1h"))
    Session(gate)
    gate.kill_workers()

    wait_for(lambda: (redis.credits(), redis.leases()) == ((2, 0), 0))


def test_an_outage_is_as_the_policy_says(start_timed, relay, redis):
    data = accounts(monthly_credits=1000)
    policies = {"deny": KEY, "local": OTHER_KEY}
    gates = {
        policy: start_timed(
            redis=f"{relay.url} timeout=500ms", http=f"scrapegate_redis_failure {policy};",
            accounts=data,
        )
        for policy in policies
    }  # fmt: skip
    for gate in gates.values():
        gate.expect("scrapegate: .*Redis")
    wait_for(lambda: gates["deny"].get("/?status=500").status == 500, "Redis")
    denied, local = (Session(gates[policy], key) for policy, key in policies.items())

    relay.mute = True
    denied.wait_for_end()
    wait_for(lambda: "is unavailable" in gates["local"].log())
    time.sleep(1)
    assert local.is_open()
    local.client.close()
    relay.mute = False

    code, cost = wait_for(lambda: ends(gates["local"]))["other", "one"]
    assert (code, cost >= 4) == ("PASSED", True)
    wait_for(lambda: redis.credits("other") == (cost, 0), "the charges of the outage")
    code, cost = ends(gates["deny"])["acme", "one"]
    assert code == "GATE_UNAVAILABLE"
    wait_for(lambda: redis.credits() == (cost, 0))


def test_without_redis_the_log_has_the_whole_cost(start):
    gate = start(location=TIMED)
    Session(gate, **{"X-Max-Cost": "4"}).wait_for_end()

    assert wait_for(lambda: ends(gate)) == {("acme", "one"): ("COST_TOO_HIGH", 4)}


@pytest.mark.parametrize("wrong", ["", "0", "999ms", "often"])
def test_a_bad_time_is_refused(new_gate, wrong):
    assert "a time of 1s or more" in new_gate(location=f"scrapegate_cost 1 every={wrong};").check()
