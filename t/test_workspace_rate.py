"""A plan's workspace_rate: windows that all of a workspace's callers share."""

import time

import pytest

from harness.admin import Admin, tool
from harness.client import load
from harness.gate import KEY, OTHER_KEY, SECOND_KEY, accounts
from harness.system import wait_for

OVER = "RATE_LIMIT_EXCEEDED"
ROUTES = """
location = /me {
    scrapegate on; scrapegate_user $arg_user workspace=acme; proxy_pass http://scrapers;
}
location = /own { scrapegate on; scrapegate_rate own 50/1h; proxy_pass http://scrapers; }"""


def quota(answer):
    return [int(answer.headers[f"x-ratelimit-{name}"]) for name in ("limit", "remaining")]


def test_keys_and_users_share_it_and_a_refusal_spends_nothing(start_either):
    plan = {"rate": "3/1h", "workspace_rate": ["100/1m", "6/2h"]}
    gate = start_either(accounts=accounts(**plan), server=ROUTES)

    assert [quota(gate.get()) for _ in range(3)] == [[3, 2], [3, 1], [3, 0]]
    # A key that is over its own rate takes nothing from the others.
    for answer in [gate.get() for _ in range(5)]:
        assert (answer.code, quota(answer)) == (OVER, [3, 0])
        assert 3500 < int(answer.headers["retry-after"]) <= 3600

    assert quota(gate.get("/me?user=ann", None)) == [6, 2]
    assert [quota(gate.get(key=SECOND_KEY)) for _ in range(2)] == [[6, 1], [6, 0]]
    for answer in (gate.get(key=SECOND_KEY), gate.get("/me?user=bob", None), gate.get()):
        assert (answer.code, quota(answer)) == (OVER, [6, 0])
        assert 7100 < int(answer.headers["retry-after"]) <= 7200
        assert 7100 < int(answer.headers["x-ratelimit-reset"]) <= 7200

    assert gate.get(key=OTHER_KEY).status == 200
    assert quota(gate.get("/own")) == [50, 49]

    # The workspace's refusals have taken nothing from the key either.
    gate.reload(accounts=accounts(rate="3/1h"))
    assert quota(gate.get(key=SECOND_KEY)) == [3, 0]


def test_it_is_exact_over_two_nodes_with_all_sixteen_windows(start_node):
    plan = {
        "concurrency": 100,
        "rate": [f"1000/{hours}h" for hours in range(1, 9)],
        "workspace_rate": [f"{108 - hours}/{hours}h" for hours in range(1, 9)],
        "monthly_credits": 1000,
    }
    settings = {"accounts": accounts(**plan), "location": "scrapegate_idempotency 1h;"}
    gates = [start_node(**settings) for _ in range(2)]

    def either_key(index, turn):
        retried = {"Idempotency-Key": f"{index}-{turn}"} if turn % 2 else {}
        return {"X-Api-Key": [KEY, SECOND_KEY][index % 2], **retried}

    assert load(gates, 30, each=6, headers=either_key) == {200: 100, OVER: 80}


def test_it_opens_again_and_holds_in_an_outage(start_node, relay, redis):
    plan = {"workspace_rate": ["2/1s", "5/1h"]}
    gate = start_node(redis=f"{relay.url} timeout=10s", accounts=accounts(**plan), workers=1)
    gate.expect("scrapegate: .*Redis")

    for _ in range(3):
        while (answer := gate.get()).status == 429:
            time.sleep(answer.json["error"]["details"]["retry_after_ms"] / 1000)
    assert 0 < redis.client.pttl("sg:{acme}:v1:windows") <= 3600_000

    relay.stop()
    wait_for(lambda: "is unavailable" in gate.log())
    for _ in range(2):
        wait_for(lambda: gate.get(key=SECOND_KEY).status == 200)
    assert int(gate.get().headers["retry-after"]) > 3500


def test_it_is_set_and_shown(start_operated):
    gate = start_operated(accounts=accounts(workspace_rate="60/1m"))
    admin = Admin(gate)
    key = admin.customer()

    assert admin.get("/plans").json["plans"][0]["workspace_rate"] == ["60/1m"]
    shown = tool(gate, "workspace set new --workspace-rate 1/1h --workspace-rate 9/1d --json")
    assert shown["limits"]["workspace_rate"] == ["1/1h", "9/1d"]
    assert gate.get("/scrapegate/usage", key).json["workspace_rate"] == ["1/1h", "9/1d"]
    assert gate.codes(2, key=key) == [200, OVER]


@pytest.mark.parametrize("wrong", [[], "fast", ["1/1s", "2/1s"], 5])
def test_a_mistake_is_named(new_gate, wrong):
    complaint = new_gate(accounts=accounts(workspace_rate=wrong)).check()

    assert "plans.starter.workspace_rate" in complaint
