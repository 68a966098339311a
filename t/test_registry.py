"""Keys that Redis holds: how nodes cache them, and learn of changes."""

import time

import pytest

from harness.admin import Admin, metrics
from harness.client import load
from harness.gate import WRONG_KEY, accounts, key_entry
from harness.system import wait_for

AWAY = "GATE_UNAVAILABLE"
CHANGES = "sg:{~accounts}:v1:changes"


def lookups(gate):
    return metrics(gate)["redis_lookups_total"]


def test_a_new_key_works_at_once_even_where_it_was_just_refused(admin, start_operated):
    other = start_operated()
    admin.customer()
    assert other.get(key=WRONG_KEY).status == 401

    admin.post("/workspaces/new/keys", key_entry(WRONG_KEY, "late"))

    assert other.get(key=WRONG_KEY).status == 200


@pytest.mark.parametrize("feed", ["whole", "overrun", "lost"])
def test_a_revoked_key_stops_on_every_node_within_a_second(admin, start_operated, redis, feed):
    other = start_operated()
    key = admin.customer()
    assert other.codes(9, key=key) == [200] * 9

    other.freeze()
    admin.delete("/workspaces/new/keys/k")
    if feed == "overrun":
        admin.customer("later")
        redis.client.zremrangebyrank(CHANGES, 0, -2)
    if feed == "lost":
        redis.client.delete(CHANGES)
    other.thaw()

    assert admin.gate.get(key=key).status == 401
    time.sleep(1)
    assert set(other.codes(9, key=key)) == {"API_KEY_INVALID"}


def test_a_key_is_looked_up_once_for_all_workers_and_reloads(admin):
    key = admin.customer(concurrency=99)

    assert admin.gate.get(key=key).status == 200
    assert load([admin.gate], 20, 10, key=key) == {200: 200}
    admin.gate.reload()

    # A starved worker may not have heard the feed for too long, and then asks again.
    assert admin.gate.get(key=key).status == 200 and 1 <= lookups(admin.gate) < 5


def test_lookups_are_bounded_and_leave_customers_their_turn(start_operated, redis):
    gate = start_operated(
        workers=1, http="scrapegate_lockout off; scrapegate_address_rate 9999/1m;"
    )
    gate.get()

    redis.freeze()
    strangers = [gate.send(key=f"sk_made_up_{n}") for n in range(1100)]
    wait_for(lambda: lookups(gate) == 1024, "the lookups")
    customer = gate.send()
    redis.thaw()

    codes = [stranger.answer().code for stranger in strangers]
    assert customer.answer().status == 200
    assert codes.count("API_KEY_INVALID") == lookups(gate) and set(codes) <= {
        "API_KEY_INVALID",
        AWAY,
    }
    assert AWAY in codes


def test_a_locked_address_causes_no_lookup(start_operated):
    gate = start_operated(http="scrapegate_lockout 2/1h;")

    assert [gate.get(key=f"sk_{n}").status for n in range(9)] == [401] * 2 + [429] * 7
    assert lookups(gate) == 2


def test_in_an_outage_cached_keys_work_until_they_are_stale(start_operated, redis):
    gate = start_operated(redis=redis.url + " timeout=2s", registry="redis stale=4s")
    gate.expect("Redis at")
    warm, cold = Admin(gate).customer("warm"), Admin(gate).customer("cold")
    gate.get(key=warm)

    redis.stop()
    time.sleep(1.2)

    assert (gate.get(key=warm).code, gate.get(key=cold).code) == (200, AWAY)
    wait_for(lambda: time.sleep(0.1) or gate.get(key=warm).code == AWAY, "the copy to expire")
    assert gate.get().status == 200


def test_in_an_outage_unknown_keys_count_toward_the_lockout(start_operated, redis):
    gate = start_operated(http="scrapegate_lockout 3/1h;")
    gate.expect("Redis at")
    redis.stop()

    assert gate.codes(4, key=WRONG_KEY) == [AWAY] * 3 + ["RATE_LIMIT_EXCEEDED"]


def test_a_key_that_could_not_be_looked_up_locks_no_other_node(start_operated, redis):
    gate, other = (start_operated(http="scrapegate_lockout 2/1h;") for _ in range(2))
    gate.expect("WRONGTYPE")
    redis.client.set("sg:{~accounts}:v1:keys", "")

    assert gate.codes(3, key=WRONG_KEY) == [AWAY, AWAY, "RATE_LIMIT_EXCEEDED"]
    assert Admin(other).get("/blocks").json["blocks"] == []


def test_a_dashboard_user_of_a_workspace_in_redis(start_operated):
    gate = start_operated(location="scrapegate_user $http_user workspace=$http_workspace;")
    Admin(gate).customer(concurrency=3)

    known, unknown = (gate.get("/", None, {"User": "u", "Workspace": w}) for w in ("new", "none"))

    assert (known.headers["concurrency-limit"], unknown.code) == ("3", "WORKSPACE_REQUIRED")


def test_a_workspace_of_the_file_hides_one_in_redis(admin):
    key = admin.customer()
    file = accounts()
    file["workspaces"]["new"] = {"plan": "starter"}

    admin.gate.reload(accounts=file)

    assert admin.gate.get(key=key).code == "API_KEY_INVALID"


def test_a_client_that_leaves_during_a_lookup(admin, redis):
    key = admin.customer()

    redis.freeze()
    leaving, staying = admin.gate.send(key=key), admin.gate.send(key=key)
    leaving.close()
    wait_for(lambda: '"499"' in admin.gate.log("access.log"), "the hang-up")
    redis.thaw()

    assert staying.answer().status == 200
