"""Sessions pay exactly what is logged, through a reload and an outage."""

import random
import time

from harness.gate import KEY, OTHER_KEY, accounts, key_entry
from harness.sessions import TIMED, UPGRADE, Session, ends
from harness.system import wait_for

SESSIONS, WORKSPACES = 600, 20


def test_the_log_and_the_balances_agree(start_node, redis):
    names = [f"w{n}" for n in range(WORKSPACES)]
    data = accounts(concurrency=SESSIONS, monthly_credits=10**6)
    data["workspaces"] = {
        name: {"plan": "starter", "keys": [key_entry(f"sk_{name}", "k")]} for name in names
    }
    data["workspaces"]["w0"]["monthly_credits"] = 8 * SESSIONS // WORKSPACES
    gate = start_node(accounts=data, location=TIMED, http="scrapegate_history;")
    gate.expect("Connection reset by peer")
    clients = [gate.send("/", f"sk_{names[n % WORKSPACES]}", UPGRADE) for n in range(SESSIONS)]
    assert {client.head().status for client in clients} == {101}

    random.Random(1).shuffle(clients)
    for n, client in enumerate(clients):
        if n == SESSIONS // 3:
            data["workspaces"]["w1"]["suspended"] = True
            gate.reload(accounts=data)
        time.sleep(0.02)
        client.close()

    lines = gate.logged(SESSIONS)
    for name in names:
        cost = sum(int(line["cost"]) for line in lines if line["workspace"] == name)
        wait_for(lambda n=name, c=cost: (redis.credits(n), redis.leases(n)) == ((c, 0), 0), name)
    assert redis.credits("w0")[0] == 8 * SESSIONS // WORKSPACES
    assert {(line["workspace"], line["gate"]) for line in lines if line["gate"] != "PASSED"} == {
        ("w0", "CREDITS_EXHAUSTED"),
        ("w1", "WORKSPACE_SUSPENDED"),
    }


def test_an_outage_is_as_the_policy_says(start_node, relay, redis):
    data = accounts(monthly_credits=1000)
    policies = {"deny": KEY, "local": OTHER_KEY}
    gates = {
        policy: start_node(
            redis=f"{relay.url} timeout=500ms", http=f"scrapegate_redis_failure {policy};",
            accounts=data, location=TIMED, workers=1,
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
