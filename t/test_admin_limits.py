"""What the admin API does to limits: credits, leases, blocks and pauses."""

import time
from datetime import datetime

import pytest

from harness.admin import OPERATING, Admin
from harness.gate import WRONG_KEY, accounts
from harness.system import wait_for

BUSY = "CONCURRENCY_LIMIT_EXCEEDED"


@pytest.fixture
def metered(start_operated):
    return Admin(start_operated(accounts=accounts(monthly_credits=2)))


def test_a_top_up_is_safe_to_repeat(metered):
    def add(credits, receipt):
        return metered.post("/workspaces/acme/credits", {"add": credits}, receipt)

    assert metered.gate.codes(3) == [200, 200, "CREDITS_EXHAUSTED"]
    receipt = {"Idempotency-Key": "invoice {1} é"}

    assert [add(1, receipt).json["remaining"] for _ in range(2)] == [1, 1]
    assert add(2, receipt).code == "STATE_CONFLICT"
    assert add(1, {}).json["limit"] == 4
    assert metered.gate.codes(3) == [200, 200, "CREDITS_EXHAUSTED"]


@pytest.mark.parametrize(("used", "left"), [(0, 12), (2, 12), (5, 9), (99, 2)])
def test_monthly_credits_are_spent_first_and_added_ones_carry_over(metered, used, left):
    last_period = {"period_start": "2020-01-01T00:00:00Z", "used": used, "added": 10}

    assert metered.put("/workspaces/acme/credits", last_period).json["remaining"] == left


@pytest.mark.parametrize(("before", "after", "kept"), [(9, 0, 5), (0, 4, 2)])
def test_a_smaller_plan_neither_takes_nor_gives_added_credits(admin, redis, before, after, kept):
    key, credits = admin.customer(monthly_credits=10), "/workspaces/new/credits"
    admin.post(credits, {"add": 5})
    admin.gate.codes(before, key=key)
    admin.patch("/workspaces/new", {"monthly_credits": 1})
    admin.get(credits)
    admin.gate.codes(after, key=key)

    redis.client.hset("sg:{new}:v1:credits", "period", 1)

    assert admin.get(credits).json["added"] == kept


def test_receipts_end_with_their_workspace(admin):
    for _ in range(2):
        admin.customer(monthly_credits=0)
        added = admin.post("/workspaces/new/credits", {"add": 5}, {"Idempotency-Key": "1"})
        assert added.json["remaining"] == 5
        admin.delete("/workspaces/new")


def test_an_unmetered_workspace_has_no_credits_to_add(admin):
    assert admin.post("/workspaces/acme/credits", {"add": 1}).code == "STATE_CONFLICT"
    assert admin.post("/workspaces/nobody/credits", {"add": 1}).code == "NOT_FOUND"


def test_leases_share_the_limit_with_requests(start_either, backend):
    gate = start_either(accounts=accounts(concurrency=2), server=OPERATING)
    admin, leases = Admin(gate), "/workspaces/acme/leases"
    gate.send("/?hold")
    backend.wait_active(1)

    lease = admin.post(leases, {"ttl": "1m"}).json["id"]
    held = {x["holder"]: x["id"] for page in admin.pages(leases, 1) for x in page}

    assert (admin.post(leases).code, gate.get().code) == (BUSY, BUSY)
    assert held["api"] == lease and admin.delete(f"{leases}/{held['request']}").status == 404
    assert admin.delete(f"/workspaces/other/leases/{lease}").status == 404
    assert [admin.delete(f"{leases}/{lease}").status for _ in range(2)] == [204, 404]
    assert gate.get().status == 200


def test_a_lease_expires_unless_it_is_renewed(start_either):
    gate = start_either(accounts=accounts(concurrency=2), server=OPERATING)
    admin, leases = Admin(gate), "/workspaces/acme/leases"
    kept = admin.post(leases, {"ttl": 5}).json["id"]
    assert admin.put(f"{leases}/{kept}", {"ttl": "1h"}).status == 200
    lost = admin.post(leases, {"ttl": "1s"}).json["id"]

    wait_for(lambda: gate.get().status == 200, "the lease to expire")

    (left,) = admin.get(leases).json["leases"]
    assert left["id"] == kept and left["expires_in_ms"] > 3500000
    assert admin.put(f"{leases}/{lost}").status == 404


def test_a_freed_lease_goes_to_whoever_waits(start_either):
    gate = start_either(
        accounts=accounts(concurrency=1), server=OPERATING + "scrapegate_concurrency queue;"
    )
    lease = Admin(gate).post("/workspaces/acme/leases", {"ttl": "1h"}).json["id"]
    waiting = gate.send()

    Admin(gate).delete(f"/workspaces/acme/leases/{lease}")

    assert waiting.answer().status == 200


def test_blocks_are_listed_and_lifted(start_either):
    gate = start_either(
        server=OPERATING, http="scrapegate_lockout 1/1h; scrapegate_ban 9/1m for=1h;"
    )
    admin = Admin(gate)
    gate.get(key=WRONG_KEY, source="127.0.0.2")
    until = admin.put("/blocks/127.0.0.3", {"for": "1d"}).json["until"]
    assert datetime.fromisoformat(until).timestamp() == pytest.approx(time.time() + 86400, abs=20)
    admin.put("/blocks/2001:db8::7", {"until": "2100-01-01T00:00:00Z"})

    blocks = {b["address"]: b["kind"] for page in admin.pages("/blocks", 1) for b in page}

    assert blocks == {"127.0.0.2": "lockout", "127.0.0.3": "ban", "2001:db8::/64": "ban"}
    assert gate.get(source="127.0.0.3").code == "IP_BLOCKED"
    assert [admin.delete(f"/blocks/{address}").status for address in blocks] == [204] * 3
    assert admin.get("/blocks").json["blocks"] == []
    assert admin.delete("/blocks/127.0.0.2").status == 404
    assert {gate.get(source=f"127.0.0.{n}").status for n in (2, 3)} == {200}


def test_a_lifted_ban_ends_on_every_node(start_operated):
    a, b = (start_operated(http="scrapegate_ban 9/1m for=forever;") for _ in range(2))

    assert Admin(a).put("/blocks/127.0.0.2").json["until"] is None
    wait_for(lambda: b.get(source="127.0.0.2").code == "IP_BLOCKED", "the ban")

    Admin(a).delete("/blocks/127.0.0.2")
    time.sleep(1)
    assert b.get(source="127.0.0.2").status == 200


def test_a_pause_is_shown_and_lifted(start_either):
    gate = start_either(
        server=OPERATING,
        http="scrapegate_domain_pause 2/1h;",
        location="scrapegate_target url; scrapegate_response_limit 5;",
    )
    admin = Admin(gate)

    def cut():
        return gate.post({"url": "https://Big.test/"}, "/?size=9").status

    assert [cut(), cut(), cut()] == [200, 200, 502]
    assert admin.get("/workspaces/acme/usage").json["paused_domains"][0]["host"] == "big.test"
    assert [admin.delete("/workspaces/acme/pauses/BIG.test.").status for _ in range(2)] == [
        204,
        404,
    ]
    assert [cut(), cut(), cut()] == [200, 200, 502]
