"""Reading usage, the account or jobs never gets an address blocked."""

import collections
import datetime

import pytest

from harness.admin import OPERATING, Admin
from harness.gate import KEY, OTHER_KEY, SECOND_KEY, SECRET, WRONG_KEY, accounts, key_entry
from harness.system import wait_for

USAGE = "/scrapegate/usage"
PLAN = "/scrapegate/account/plan"
PAST = "2020-01-01T00:00:00Z"
STRICT = "scrapegate_ban 25/5m for=1h; scrapegate_lockout 3/1h for=1h;"
SMALL = """
    location = /usage { scrapegate_usage; scrapegate_rate usage 5/1h; }
    location /account/ { scrapegate_account; scrapegate_rate account 5/1h; }
"""


def poll(gate, path, key=KEY, times=35, **options):
    client = gate.connect(**options)
    seen = collections.Counter()
    for _ in range(times):
        client.send("GET", path, [("X-Api-Key", key)], None, False)
        answer = client.answer()
        seen[answer.code if answer.status != 200 else 200] += 1
    return seen


def blocks(gate):
    return Admin(gate).get("/blocks").json["blocks"]


def test_refused_looks_do_not_ban_and_refused_scrapes_do(start_either):
    known = accounts(rate="2/1h", workspace_rate="2/1h")
    for name, fields in {"suspended": {"suspended": True}, "expired": {"expires": PAST}}.items():
        keys = [key_entry(f"{KEY}_{name}", "one")]
        known["workspaces"][name] = {"plan": "starter", "keys": keys, **fields}
    gate = start_either(accounts=known, http=STRICT, server=OPERATING + SMALL)
    refused = {"RATE_LIMIT_EXCEEDED": 30}

    for path in ("/usage", "/account/plan"):
        assert poll(gate, path) == {200: 5} | refused
        assert poll(gate, path, f"{KEY}_expired") == {200: 5} | refused
        assert poll(gate, path, f"{KEY}_suspended") == {"WORKSPACE_SUSPENDED": 5} | refused
    assert poll(gate, USAGE, SECOND_KEY) == {200: 35}
    assert blocks(gate) == []

    # The looks have left the windows of the key and of the workspace whole.
    assert poll(gate, "/", times=28) == {200: 2, "RATE_LIMIT_EXCEEDED": 25, "IP_BLOCKED": 1}
    (ban,) = blocks(gate)
    assert poll(gate, USAGE) == poll(gate, USAGE, WRONG_KEY) == {"IP_BLOCKED": 35}
    (later,) = blocks(gate)
    assert abs(seconds(later["until"]) - seconds(ban["until"])) <= 1


def seconds(time):
    return datetime.datetime.fromisoformat(time).timestamp()


def test_reading_jobs_does_not_ban_and_changing_them_does(start_jobs):
    server = """location /crawl/ {
        scrapegate lookup; scrapegate_job_owner query:id; proxy_pass http://scrapers;
    }"""
    settings = {"http": "scrapegate_ban 2/5m for=1h;"}
    acme = start_jobs({"rate": "1/1h"}, settings, runner=False, server=server)
    gate = acme.gate

    assert acme.get("snapshots").status == 200
    for path in ("/datasets/v3/snapshots", "/datasets/v3/progress/s_1", "/crawl/?id=1"):
        assert poll(gate, path, times=3) == {"RATE_LIMIT_EXCEEDED": 3}
    assert [acme.post("snapshot/s_1/cancel").status for _ in range(3)] == [429, 429, 403]


def test_a_key_that_has_ended_is_one_guess(start_either):
    http = STRICT + "scrapegate_address_rate 9/1h;"
    gate = start_either(accounts=accounts({"expires": PAST}), http=http, server=OPERATING)

    for path in (USAGE, PLAN):
        assert poll(gate, path) == poll(gate, path, WRONG_KEY) == {"API_KEY_INVALID": 35}
    assert [gate.get(key=OTHER_KEY).status, gate.get(key=None).status] == [200, 401]

    assert poll(gate, USAGE, f"sk_{SECRET}_3") == {"API_KEY_INVALID": 1, "RATE_LIMIT_EXCEEDED": 34}
    assert [block["kind"] for block in blocks(gate)] == ["lockout"]

    # What was sent during the lockout has not been counted, so it counts afterwards.
    guesses = [f"sk_{SECRET}_{n}" for n in range(4, 8)]
    assert {gate.get(USAGE, key).status for key in guesses} == {429}
    assert Admin(gate).delete("/blocks/127.0.0.1").status == 204
    assert [gate.get(USAGE, key).status for key in guesses] == [401, 401, 401, 429]

    # On a scrape route, every use of a wrong key counts.
    assert gate.get(USAGE, WRONG_KEY, source="127.0.0.2").status == 401
    assert poll(gate, "/", WRONG_KEY, 3, source="127.0.0.2")["RATE_LIMIT_EXCEEDED"] == 1


@pytest.mark.parametrize("policy", ["local", "deny"])
def test_looking_while_redis_is_away(start_operated, redis, policy):
    gate = start_operated(http=f"{STRICT} scrapegate_redis_failure {policy};")
    gate.expect("Redis")
    uncached = Admin(gate).customer()
    redis.stop()
    wait_for(lambda: gate.log().count("is unavailable") >= 2, "both workers to notice")

    assert poll(gate, USAGE) == poll(gate, USAGE, uncached) == {"GATE_UNAVAILABLE": 35}
    assert gate.get(PLAN).status == {"local": 200, "deny": 503}[policy]
