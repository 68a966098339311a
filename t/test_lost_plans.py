"""Health and the log name the workspaces in Redis whose plan the accounts file has lost."""

import json
import re
import signal
import time

from harness.admin import OPERATING, Admin, tool
from harness.gate import accounts
from harness.system import PATIENCE, wait_for

HEALTHY = {"status": "ok", "store": "redis"}
RENAMED = {"version": 1, "plans": {"next": {"concurrency": 1}}, "workspaces": {}}


def wait_for_status(admin, status):
    return wait_for(lambda: (found := admin.get("/health").json)["status"] == status and found)


def logged(gate):
    return re.findall(r'workspace "(\S+)" in Redis .* unknown plan "(\S+)"', gate.log())


def store_workspaces(redis, plans):
    """Writes workspaces straight into Redis, since the admin API refuses an unknown plan."""
    stored = {name: json.dumps({"plan": plan}) for name, plan in plans.items()}
    redis.client.hset("sg:{~accounts}:v1:workspaces", mapping=stored)
    redis.client.zadd("sg:{~accounts}:v1:workspaces:ids", dict.fromkeys(plans, 0))


def test_they_are_named_with_no_request_of_theirs(admin):
    gate = admin.gate
    gate.expect("unknown plan")
    for name in ("shop", "hidden"):
        admin.customer(name)

    gate.reload(accounts=RENAMED | {"workspaces": {"hidden": {"plan": "next"}}})

    named = {"count": 1, "workspaces": [{"id": "shop", "plan": "starter"}]}
    assert wait_for_status(admin, "unknown_plan")["unknown_plan"] == named
    assert tool(gate, "health --json")["unknown_plan"] == named
    assert "status" in tool(gate, "health --json", SCRAPEGATE_TOKEN_FILE="", SCRAPEGATE_TOKEN="x")
    stranger = Admin(gate, None).get("/health")
    assert (stranger.status, stranger.json["unknown_plan"]) == (200, {"count": 1})

    admin.patch("/workspaces/shop", {"plan": "next"})

    assert wait_for_status(admin, "ok") == HEALTHY
    assert logged(gate) == [("shop", "starter")]


def test_a_worker_from_before_the_reload_does_not_take_the_finding_back(admin, redis):
    """nginx stops old workers 100 ms after it starts new ones. The test pauses it in between.

    The old accounts file lacks the plan of "early", so the old worker checks every second too.
    """
    gate = admin.gate
    gate.expect("unknown plan")
    admin.customer("shop")
    store_workspaces(redis, {"early": "next"})
    gate.reload()
    wait_for(lambda: logged(gate) == [("early", "next")], "the old worker's check")
    gate.wait_for_old_workers()
    old = gate.workers()
    gate.configure(accounts=RENAMED)

    gate.process.send_signal(signal.SIGHUP)
    deadline = time.monotonic() + PATIENCE
    while len(gate.workers() - old) < len(old):
        assert time.monotonic() < deadline, "no new workers"
    gate.process.send_signal(signal.SIGSTOP)

    try:
        wait_for(lambda: ("shop", "starter") in logged(gate), "the new worker's check")
        for _ in range(50):
            found = admin.get("/health").json["unknown_plan"]["workspaces"]
            assert found == [{"id": "shop", "plan": "starter"}]
            time.sleep(0.05)
    finally:
        gate.process.send_signal(signal.SIGCONT)


def test_many_are_counted_in_pages_and_the_first_are_named(new_gate, redis):
    plans = {f"w{n:04}": "starter" if n % 10 < 9 else "gone" for n in range(400)}
    store_workspaces(redis, plans)
    gate = new_gate(redis=f"{redis.url} timeout=10s", registry="redis", server=OPERATING)
    gate.expect("unknown plan")

    found = wait_for_status(Admin(gate.start()), "unknown_plan")["unknown_plan"]

    first = [name for name, plan in plans.items() if plan == "gone"][:20]
    assert (found["count"], [x["id"] for x in found["workspaces"]]) == (40, first)
    wait_for(lambda: "20 more workspaces" in gate.log(), "the log")
    assert logged(gate) == [(name, "gone") for name in first]
    assert redis.calls("zrangebylex") >= 5

    restored = accounts()
    restored["plans"]["gone"] = {"concurrency": 1}
    gate.reload(accounts=restored)
    assert wait_for_status(Admin(gate), "ok") == HEALTHY
