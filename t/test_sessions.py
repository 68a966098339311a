"""scrapegate_cost ... every=: sessions that are priced by time."""

import pytest

from harness.admin import OPERATING, Admin, metrics
from harness.gate import KEY, OTHER_KEY, SECOND_KEY, accounts, key_entry
from harness.sessions import TIMED, Session, ends
from harness.system import wait_for

EXHAUSTED = "CREDITS_EXHAUSTED"
USER = f"""location = /me {{
    scrapegate on; scrapegate_user $arg_user workspace=team; {TIMED} proxy_pass http://scrapers;
}}"""
BUFFERED = """location = /page {
    scrapegate on; scrapegate_cost 2 every=1s; proxy_pass http://scrapers;
}"""


@pytest.fixture
def start_timed(start_operated):
    usual = {"location": TIMED, "workers": 1, "accounts": accounts(monthly_credits=1000)}
    return lambda **settings: start_operated(**usual | settings)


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

    # It is one request, whose costs add up.
    head = sessions["poor"].head
    shown = admin.get(f"/workspaces/poor/requests/{head.headers['x-request-id']}").json
    assert (head.headers["x-request-cost"], shown["cost"], shown["note"]) == ("2", 6, "session")
    rows = admin.get("/workspaces/poor/history").json["rows"]
    assert [sum(row[name] for row in rows) for name in ("requests", "credits")] == [1, 6]


def test_a_long_answer_pays_from_its_header_on(start_timed, backend, redis):
    gate = start_timed(accounts=accounts(monthly_credits=4), server=OPERATING + BUFFERED)
    gate.expect("upstream prematurely closed")
    admin = Admin(gate)
    keys = {name: admin.customer(name, monthly_credits=1000) for name in ("slow", "bad", "broken")}

    slow = gate.send("/?hold", keys["slow"])
    bad = gate.send("/?stall&status=500&framing=chunked", keys["bad"])
    broken = gate.send("/?stall&abort&framing=chunked", keys["broken"])
    page = gate.send("/page?stall&size=3000000", OTHER_KEY, protocol="2")
    cut = gate.get("/?stall&framing=chunked")
    assert (cut.status, cut.body, cut.complete) == (200, b"!(", False)
    assert not page.answer().complete
    wait_for(lambda: redis.credits() == redis.credits("other") == (4, 0))

    wait_for(lambda: redis.credits("broken")[0] >= 2)
    backend.release()
    assert [client.answer().complete for client in (slow, bad, broken)] == [True, True, False]

    def costs():
        found = {x["workspace"]: int(x["cost"]) for x in gate.logged(0) if x["cost"]}
        return len(found) == 5 and found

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


def test_a_killed_or_stopped_worker_loses_no_period_that_was_decided(start_timed, redis):
    gate = start_timed(location=TIMED.replace("1s", "1h"))
    Session(gate)
    gate.kill_workers()

    wait_for(lambda: (redis.credits(), redis.leases()) == ((2, 0), 0))

    Session(gate)
    gate.stop()
    wait_for(lambda: (redis.credits(), redis.leases()) == ((4, 0), 0))


@pytest.mark.parametrize("wrong", ["", "0", "999ms", "often"])
def test_a_bad_time_is_refused(new_gate, wrong):
    assert "a time of 1s or more" in new_gate(location=f"scrapegate_cost 1 every={wrong};").check()
