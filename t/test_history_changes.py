"""Top-ups, corrections and plan changes are listed with their time, and once."""

import pytest

from harness.admin import Admin, tool
from harness.gate import accounts
from harness.history import date, joined, own, today

CREDITS = "/workspaces/new/credits"


@pytest.fixture
def admin(start_operated):
    given = accounts(monthly_credits=100)
    given["plans"]["large"] = {"concurrency": 9, "monthly_credits": 900}
    return Admin(start_operated(http="scrapegate_history; scrapegate_cost $arg_c;", accounts=given))


def changes(admin, query=""):
    """The oldest first."""
    found = joined(admin.get, f"/workspaces/new/changes?{query}", "changes")
    return [{name: each[name] for name in each.keys() - {"time"}} for each in reversed(found)]


def test_each_kind_is_listed_once(admin):
    key = admin.customer()
    once = {"Idempotency-Key": "invoice-1"}

    for _ in range(2):
        assert admin.post(CREDITS, {"add": 50}, once).json["added"] == 50
    for _ in range(2):
        assert admin.post(CREDITS, {"add": -20}, {"Idempotency-Key": "2"}).json["added"] == 30
    assert admin.post(CREDITS, {"add": -50}, once).code == "STATE_CONFLICT"
    for _ in range(2):
        admin.put(CREDITS, {"used": 10, "added": 35}, once)
        admin.gate.get("/?c=1", key)
    admin.put(CREDITS, {"used": 12, "added": 35})
    for fields in {"plan": "large"}, {"plan": "large"}, {"concurrency": 3}, {"plan": "none"}:
        admin.patch("/workspaces/new", fields)
    admin.put("/workspaces/new", {"plan": "large", "monthly_credits": 500})

    listed = [
        {"type": "top_up", "credits": 50},
        {"type": "correction", "credits": -20},
        {"type": "correction", "credits": -5, "used": 10, "added": 5},
        {"type": "plan", "from": "starter", "to": "large", "monthly_credits": 900},
        {"type": "plan", "from": "large", "to": "large", "monthly_credits": 500},
    ]
    assert changes(admin) == changes(admin, "limit=2") == listed
    assert changes(admin, f"to={date(today() - 2)}") == []
    shown = own(admin.gate, "changes", key).json["changes"]
    assert shown[0]["time"][:10] in (date(today() - 1), date(today()))
    since = f"history?from={date(today() - 1)}"
    assert own(admin.gate, since, key).json["changes"] == shown
    assert admin.get(f"/{since}").json["changes"][0] == shown[0] | {
        "workspace": "new",
        "metadata": None,
    }
    assert tool(admin.gate, "change list new --json") == {"changes": shown}

    admin.delete("/workspaces/new")
    admin.customer()
    assert changes(admin) == []


def test_a_correction_takes_what_is_left_and_no_more(admin, redis):
    key = admin.customer()
    admin.post(CREDITS, {"add": 10})
    admin.gate.get("/?c=30", key)

    refused = admin.post(CREDITS, {"add": -81}, {"Idempotency-Key": "a"})
    assert (refused.status, "only 80" in refused.json["error"]["message"]) == (409, True)
    shown = tool(admin.gate, "credits add new -75 --idempotency-key a --json")
    assert [shown[name] for name in ("added", "limit", "used", "remaining")] == [-65, 35, 30, 5]
    assert [admin.gate.get(f"/?c={cost}", key).status for cost in (6, 5)] == [402, 200]
    assert [each["credits"] for each in changes(admin)] == [10, -75]

    redis.client.hset("sg:{new}:v1:credits", "ends", today() * 86400)
    assert admin.get(CREDITS).json["remaining"] == 100


def test_only_the_latest_are_kept(admin, redis):
    admin.customer()
    old = {f'{n} {{"type":"top_up","credits":{n}}}': n for n in range(1, 1001)}
    redis.client.zadd("sg:{new}:v1:changes", old)

    admin.post(CREDITS, {"add": 1001})

    assert [each["credits"] for each in changes(admin, "limit=400")] == list(range(2, 1002))


def test_without_a_history_nothing_is_taken_back_or_listed(start_operated, redis):
    admin = Admin(start_operated())
    admin.customer(monthly_credits=100)

    admin.post(CREDITS, {"add": 5})
    admin.patch("/workspaces/new", {"monthly_credits": 200})

    for answer in admin.post(CREDITS, {"add": -5}), admin.put(CREDITS, {"used": 0, "added": -5}):
        assert (answer.status, "scrapegate_history" in answer.json["error"]["message"]) == (
            400,
            True,
        )
    assert redis.client.keys("sg:{new}*") == ["sg:{new}:v1:credits"]


def test_a_long_list_of_requests_is_deleted_in_parts(admin, redis):
    admin.customer()
    names = dict.fromkeys(map(str, range(4500)), 1)
    redis.client.hset("sg:{new}:v1:requests", mapping=names)
    redis.client.zadd("sg:{new}:v1:requests:order", names)

    assert admin.delete("/workspaces/new").status == 204

    assert redis.calls("zremrangebyrank") >= 3
    assert redis.client.keys("sg:{new}:v1:requests*") == []
