"""Trials that end, plans that change with the period, and overage."""

import json
import threading

import pytest

from harness.admin import OPERATING, Admin, tool
from harness.client import load
from harness.gate import KEY, OTHER_KEY, accounts
from harness.jobs import Customer, urls
from harness.system import wait_for

EXPIRED, EXHAUSTED = "WORKSPACE_EXPIRED", "CREDITS_EXHAUSTED"
USAGE, CHANGES = "/scrapegate/usage", "/scrapegate/account/changes"
FEBRUARY = "2031-02-01T00:00:00Z"
PLANS = {
    "starter": {"concurrency": 5, "monthly_credits": 100, "rate": "900/1m"},
    "small": {"concurrency": 2, "monthly_credits": 10, "rate": "700/1m"},
    "unmetered": {"concurrency": 9},
}
JOB = """
location = /start {
    scrapegate on;
    scrapegate_cost 4;
    scrapegate_job_start id=id "status=/jobs/{id}" done=status:completed slots=1;
    proxy_pass http://scrapers;
}
location ~ ^/jobs/(?<job>\\w+)$ {
    scrapegate lookup; scrapegate_job_owner $job; proxy_pass http://scrapers;
}"""
USER = """location = /me {
    scrapegate on; scrapegate_user $arg_user workspace=new; proxy_pass http://scrapers;
}"""


def file_with(plans=PLANS, **acme):
    return accounts(workspace=acme) | {"plans": plans}


@pytest.fixture
def clock(clock_at):
    return clock_at("2031-01-27")


@pytest.fixture
def redis(start_redis, clock):
    """It is years ahead of every node, whose own clock must decide nothing."""
    with clock.given():
        return start_redis()


@pytest.fixture
def start_gate(start_operated):
    usual = {"accounts": file_with(), "http": "scrapegate_history; scrapegate_cost $arg_c;"}
    return lambda **settings: start_operated(**usual | {"workers": 1} | settings)


@pytest.fixture
def travel(clock, redis):
    """Moves Redis's clock, which the gates read anew as they reconnect."""

    def travel(moment, *gates):
        clock.set(moment)
        redis.client.client_kill_filter(_type="normal")
        for gate in gates:
            gate.expect("needs reconnecting", "LATE the call", "scrapegate: .*Redis")
            wait_for(lambda gate=gate: Admin(gate).get("/blocks").status == 200, "Redis")

    return travel


def terms(answer):
    names = ("concurrency-limit", "x-ratelimit-limit", "x-credits-remaining")
    return [int(answer.headers.get(name, -1)) for name in names]


def plan_changes(gate, key):
    changes = gate.get(CHANGES, key).json["changes"]
    return [(c["from"], c["to"], c["time"][:19]) for c in changes if c.get("from")]


def stored(redis, name):
    return json.loads(redis.client.hget("sg:{~accounts}:v1:workspaces", name))


def test_a_trial_ends_by_rediss_clock_and_can_be_revived(start_gate, travel):
    gate = start_gate(server=OPERATING + USER, accounts=file_with(expires="2031-01-29"))
    admin = Admin(gate)
    key = admin.customer()
    tool(gate, "workspace set new --expires 2031-01-29T12:00:00+02:00")
    assert [gate.get(key=key).status, gate.get().status] == [200, 200]
    assert "expired" not in gate.get(USAGE, key).json

    travel("2031-01-29 10:00", gate)
    for answer in (gate.get(key=key), gate.get("/me?user=ann", None), gate.get()):
        assert (answer.status, answer.code) == (403, EXPIRED)
    assert admin.post("/workspaces/new/leases", {}).code == EXPIRED
    assert gate.get(key=OTHER_KEY).status == 200

    usage = gate.get(USAGE, key).json
    assert usage == usage | {"expired": True, "expires": "2031-01-29T10:00:00Z"}
    assert admin.get("/workspaces/new/usage").json["credits"]["used"] == 1
    rows = gate.get("/scrapegate/account/history", key).json["rows"]
    assert sum(row["credits"] for row in rows) == 1
    assert "expires" in admin.patch("/workspaces/new", {"expires": "soon"}).json["error"]["message"]

    tool(gate, "workspace set new --unset expires")
    assert gate.get(key=key).status == 200


def test_a_trial_ends_without_redis(start):
    data = accounts(workspace={"expires": "2020-01-01"})
    data["workspaces"]["other"]["expires"] = "2999-01-01"
    gate = start(accounts=data)

    assert [gate.get().code, gate.get(key=OTHER_KEY).code] == [EXPIRED, 200]


def test_the_end_of_a_trial_stops_a_batch_and_leaves_its_results(start_jobs, scraper):
    gate = start_jobs({"concurrency": 2}, {"workers": 1}, server=JOB).gate
    admin = Admin(gate)
    customer = Customer(gate, admin.customer())
    reached, go_on = threading.Event(), threading.Event()

    def answer(seen):
        if "/scrape" not in seen.target:
            return {"id": "j1", "status": "completed"}
        if seen.json["url"].endswith("/3"):
            reached.set()
            go_on.wait(30)
        return {"page": seen.json["url"]}

    scraper.answer = answer
    assert gate.post({}, "/start", key=customer.key).status == 200
    job = customer.trigger(urls(20))
    assert reached.wait(30)
    admin.patch("/workspaces/new", {"expires": "2031-01-01"})
    go_on.set()

    stopped = customer.finish(job)
    assert (stopped["status"], stopped["errors"]) == ("failed", 0)
    assert EXPIRED in json.dumps(stopped)
    assert 1 <= len(customer.records(job)) < 20
    assert gate.get("/jobs/j1", customer.key).status == 200
    assert customer.post("trigger", urls(1)).code == EXPIRED
    assert customer.post(f"snapshot/{job}/resume").code == EXPIRED

    admin.patch("/workspaces/new", {"expires": None})
    assert customer.post(f"snapshot/{job}/resume").status == 200
    assert customer.finish(job)["records"] == 20


def test_the_first_request_of_a_period_has_the_next_plan(start_gate, travel, redis):
    one, two = (start_gate(accounts=file_with(next_plan="small")) for _ in range(2))
    admin = Admin(one)
    keys = {name: admin.customer(name, next_plan="small") for name in ("new", "idle", "kept")}
    free = admin.customer("free", plan="unmetered", next_plan="small")
    assert "next_plan_at" not in admin.patch("/workspaces/kept", {"next_plan": None}).json
    admin.post("/workspaces/new/credits", {"add": 5})

    for name in ("new", "free", "acme"):
        assert Admin(two).get(f"/workspaces/{name}/usage").json["next_plan_at"] == FEBRUARY
        shown = Admin(two).get(f"/workspaces/{name}").json
        assert (shown["next_plan"], shown["next_plan_at"]) == ("small", FEBRUARY)

    travel("2031-01-31 23:50", one, two)
    assert terms(two.get("/?c=60", keys["new"])) == [5, 900, 45]
    assert terms(two.get("/?c=60")) == [5, 900, 40]
    assert terms(two.get("/?c=60", free)) == [9, 500, -1]

    travel("2031-02-01 00:00", one, two)
    assert two.get("/?c=16", keys["new"]).code == EXHAUSTED
    assert terms(one.get("/?c=1", keys["new"])) == [2, 700, 14]
    assert [terms(gate.get()) for gate in (one, two)] == [[2, 700, 9], [2, 700, 8]]
    assert terms(two.get(key=free)) == [2, 700, 9]
    assert terms(two.get(key=keys["kept"])) == [5, 900, 99]

    for name in ("new", "idle", "acme"):
        shown = admin.get(f"/workspaces/{name}").json
        assert (shown["plan"], shown["limits"]["concurrency"]) == ("small", 2)
        assert "next_plan" not in shown

    # A write that comes before the record is rewritten neither undoes nor repeats the change.
    assert admin.patch("/workspaces/new", {"next_plan": None}).json["plan"] == "small"
    travel("2031-03-05", one, two)
    one.reload()
    assert admin.get("/workspaces/acme").json["plan"] == "small"
    assert terms(one.get()) == [2, 700, 9]
    wait_for(lambda: stored(redis, "idle") == {"plan": "small"}, "the record to be rewritten")
    for key in (KEY, keys["new"], keys["idle"]):
        assert plan_changes(one, key) == [("starter", "small", FEBRUARY[:19])]
    assert plan_changes(one, keys["kept"]) == []


def test_the_date_is_the_end_of_the_running_period(start_gate):
    admin = Admin(gate := start_gate())
    gate.get(key=admin.customer(billing_day=15))
    admin.patch("/workspaces/new", {"billing_day": 28})

    shown = tool(gate, "workspace set new --next-plan small --json")
    assert shown["next_plan_at"] == "2031-02-15T00:00:00Z"
    assert admin.patch("/workspaces/new", {"concurrency": 3}).json["next_plan_at"][5:10] == "02-15"
    created = {"id": "b", "plan": "small", "next_plan": "starter", "billing_day": 31}
    assert admin.post("/workspaces", created).json["next_plan_at"] == "2031-01-31T00:00:00Z"

    for wrong, words in [
        ({"next_plan": "smal"}, 'next_plan: unknown plan "smal"'),
        ({"next_plan_at": None}, "next_plan_at: cannot be cleared alone"),
        ({"next_plan": 7}, "next_plan: "),
        ({"next_plan": "small", "billing_day": 99}, "billing_day: "),
        ({"next_plan": "small", "next_plan_at": "soon"}, "next_plan_at: must be a date"),
    ]:
        answer = admin.patch("/workspaces/new", wrong)
        assert (answer.status, words in answer.json["error"]["message"]) == (400, True), answer.body


def test_a_change_in_the_file_that_is_taken_back_loses_its_date(start_gate, travel, redis):
    def dates():
        return redis.client.hgetall("sg:{~accounts}:v1:plan_dates")

    gate = start_gate(accounts=file_with(next_plan="small"))
    wait_for(dates, "the date of an idle workspace")
    gate.reload(accounts=file_with())
    wait_for(lambda: not dates(), "the date to be dropped")

    travel("2031-02-10", gate)
    gate.reload(accounts=file_with(next_plan="small"))
    assert gate.get(USAGE).json["next_plan_at"] == "2031-03-01T00:00:00Z"


def test_without_redis_the_file_gives_the_date(new_gate):
    plans = {
        "starter": {"concurrency": 5},
        "unmetered": {"concurrency": 9},
        "small": PLANS["small"],
    }
    gate = new_gate()

    for fields, words in [
        ({"next_plan": "unmetered"}, 'needs "next_plan_at", or "scrapegate_redis"'),
        ({"next_plan": "smal"}, 'workspaces.acme.next_plan: unknown plan "smal"'),
        ({"next_plan_at": "2031-01-01"}, 'next_plan_at: needs "next_plan"'),
        ({"next_plan": "small", "next_plan_at": "2031-01-01"}, '"monthly_credits" of workspace'),
    ]:
        gate.configure(accounts=file_with(plans, **fields))
        assert words in gate.check()

    gate.configure(accounts=file_with(plans, next_plan="unmetered", next_plan_at="2020-01-01"))
    assert terms(gate.start().get())[0] == 9


def test_health_names_a_lost_next_plan(start_gate, travel):
    admin = Admin(gate := start_gate())
    key = admin.customer(next_plan="small")
    gate.expect('"new" in Redis stays on its plan: next_plan: unknown plan "small"')
    gate.reload(accounts=file_with({"starter": PLANS["starter"]}))

    found = wait_for(lambda: admin.get("/health").json.get("unknown_plan"))
    assert found["workspaces"] == [{"id": "new", "next_plan": "small"}]
    travel("2031-02-02", gate)
    assert terms(gate.get(key=key))[0] == 5

    gate.reload(accounts=file_with())
    assert terms(gate.get(key=key))[0] == 2
    wait_for(lambda: admin.get("/health").json["status"] == "ok")


def test_export_and_import_keep_the_fields(start_gate, redis, travel):
    old = start_gate()
    fields = {"expires": "2032-01-01", "overage_credits": 7, "workspace_rate": ["5/1s"]}
    key = Admin(old).customer(next_plan="small", **fields)
    new = start_gate(redis=f"{redis.url} timeout=10s prefix=restored")
    (new.directory / "backup.json").write_text(tool(old, "export"))

    tool(new, "import backup.json")
    assert Admin(new).get("/workspaces/new").json == Admin(old).get("/workspaces/new").json

    travel("2031-02-02", old, new)
    tool(new, "import backup.json --overwrite")
    assert new.get(USAGE, key).json["plan"] == "small"


def balance(gate, name="new"):
    credits = Admin(gate).get(f"/workspaces/{name}/credits").json
    return [credits[field] for field in ("used", "remaining", "overage")]


def test_overage_is_exact_and_comes_after_top_ups(start_gate, travel):
    plans = {"starter": PLANS["starter"] | {"concurrency": 100, "overage_credits": 30}}
    gates = [start_gate(accounts=file_with(plans), workers=2) for _ in range(2)]
    gate, admin = gates[0], Admin(gates[0])
    key = admin.customer()
    admin.post("/workspaces/new/credits", {"add": 20})

    assert terms(gate.get("/?c=121", key))[2] == 0
    usage = gate.get(USAGE, key).json
    assert (usage["credits"]["overage_limit"], balance(gate)) == (30, [121, 0, 1])
    assert usage["diagnosis"] != "out_of_credits"

    assert load(gates, 20, each=3, key=key) == {200: 29, EXHAUSTED: 31}
    assert balance(gate) == [150, 0, 30]
    assert gate.get(USAGE, key).json["diagnosis"] == "out_of_credits"

    # A top-up pays for the overage first.
    admin.post("/workspaces/new/credits", {"add": 10})
    assert balance(gate) == [150, 0, 20]
    assert [gate.get(f"/?c={cost}", key).code for cost in (11, 10)] == [EXHAUSTED, 200]

    travel("2031-02-01", *gates)
    wait_for(lambda: balance(gate) == [0, 100, 0])

    assert tool(gate, "plan list").splitlines()[1].split()[5] == "30"
    assert tool(gate, "workspace set new --overage-credits 0 --json")["overage_credits"] == 0
    assert gate.get("/?c=101", key).code == EXHAUSTED


def test_overage_bounds_both_kinds_of_job(start_jobs, scraper):
    plan = {"monthly_credits": 3, "overage_credits": 8}
    customer = start_jobs(plan, server=JOB)
    gate, names = customer.gate, (f"j{n}" for n in range(9))
    scraper.answer = lambda seen: {"id": next(names)} if "/start" in seen.target else done
    done = {"status": "completed"}

    assert [gate.post({}, "/start").status for _ in range(3)] == [200, 200, 402]
    wait_for(lambda: balance(gate, "acme") == [8, 0, 5], "the jobs to be charged")

    stopped = customer.finish(customer.trigger(urls(10)))
    assert (stopped["status"], stopped["records"]) == ("failed", 3)
    assert balance(gate, "acme") == [11, 0, 8]


def test_a_node_alone_keeps_to_the_overage(start_gate, relay, redis):
    gate = start_gate(redis=f"{relay.url} timeout=1s", accounts=file_with(overage_credits=5))
    gate.expect("scrapegate: .*Redis")
    wait_for(lambda: Admin(gate).get("/health").status == 200)
    assert gate.get("/?c=102").status == 200
    wait_for(lambda: redis.credits() == (102, 0))

    relay.mute = True
    wait_for(lambda: "is unavailable" in gate.log())
    assert gate.codes(4) == [200] * 3 + [EXHAUSTED]

    relay.mute = False
    wait_for(lambda: redis.credits() == (105, 0), "the charges of the outage")
