"""Events for the operator and for workspaces. t/soak/test_event_faults.py has the faults."""

import json

import pytest

from harness.admin import OPERATING, Admin, metrics, tool
from harness.clock import travel
from harness.events import EVENTS_SECRET, Listener, directive, wait_for_first_sweep
from harness.gate import KEY, SECRET, accounts
from harness.jobs import Runner, urls
from harness.receiver import is_signed
from harness.system import wait_for
from harness.work import key

PRICED = "scrapegate_cost $arg_c header=X-Cost;"
START = """location = /start {
    scrapegate on;
    scrapegate_cost 10;
    scrapegate_job_start id=id "status=/jobs/{id}" done=status:completed slots=1 cost=pages;
    proxy_pass http://scrapers;
}"""


@pytest.fixture
def operator(running):
    return running(Listener())


@pytest.fixture
def clock(clock_at):
    return clock_at("2031-01-29 12:00")


@pytest.fixture
def redis(start_redis, clock):
    with clock.given():
        return start_redis()


@pytest.fixture
def start_events(start_operated, redis, operator, tmp_path, running):
    def start(**settings):
        file = accounts(**settings)
        file["plans"]["flexible"] = {"concurrency": 5, "overage_credits": 50}
        gate = start_operated(
            http=directive(tmp_path, operator.url), location=PRICED, workers=1, accounts=file
        )
        gate.runner = running(Runner(gate))
        wait_for_first_sweep(redis)
        return gate

    return start


def spend(gate, key, *costs):
    return [gate.get(f"/?c={cost}", key).status for cost in costs]


def figures(found, *names):
    return [tuple(data[name] for name in names) for data in found]


def test_credits_are_announced_once_for_each_occurrence(
    start_events, operator, backend, redis, clock
):
    gate = start_events()
    admin = Admin(gate)
    keys = {
        name: admin.customer(name, monthly_credits=100, **fields)
        for name, fields in {
            "held": {},
            "plain": {"metadata": {"crm": 'é "7"'}},
            "stuck": {},
            "dearer": {},
            "beyond": {"plan": "flexible"},
        }.items()
    }
    held = gate.send("/?c=100&hold&status=500", keys["held"])
    backend.wait_active(1)
    assert spend(gate, keys["held"], 1) == [402]
    assert spend(gate, keys["plain"], 79, 1) == [200, 200]
    assert spend(gate, keys["stuck"], 90, 30) == [200, 402]
    assert spend(gate, keys["beyond"], 110) == [200]
    assert gate.get("/?c=1&header=X-Cost:85", keys["dearer"]).status == 200

    period = {"period_start": "2031-01-01T00:00:00Z", "period_end": "2031-02-01T00:00:00Z"}
    assert operator.wait("plain", "credits.low") == [
        {**period, "used": 80, "limit": 100, "remaining": 20, "overage": 0, "overage_limit": 0}
    ]
    assert operator.events("plain")[0]["metadata"] == {"crm": 'é "7"'}
    assert figures(operator.wait("stuck", "credits.exhausted"), "remaining") == [(10,)]
    assert figures(operator.wait("dearer", "credits"), "used") == [(85,)]
    assert figures(operator.wait("beyond", "credits"), "overage", "overage_limit") == [(10, 50)]

    backend.release()
    assert held.answer().status == 500
    assert spend(gate, keys["plain"], 20, 1, 1) == [200, 402, 402]
    assert spend(gate, keys["beyond"], 40) == [200]
    assert figures(operator.wait("plain", "credits.exhausted"), "used") == [(100,)]
    assert figures(operator.wait("beyond", "credits.exhausted"), "overage") == [(50,)]

    # Redis loses what it has announced, and the repeat of the first has its id.
    redis.client.delete("sg:{dearer}:v1:events")
    assert spend(gate, keys["dearer"], 15) == [200]
    operator.wait("dearer", "credits.exhausted")
    assert len({event["id"] for event in operator.events("dearer", "credits.low")}) == 1

    admin.post("/workspaces/plain/credits", {"add": 100})
    assert spend(gate, keys["plain"], 100) == [200]
    assert figures(operator.wait("plain", "credits", 4), "limit")[2:] == [(200,), (200,)]

    travel(gate, redis, clock, "2031-02-02")
    assert spend(gate, keys["plain"], 80) == [200]
    assert operator.wait("plain", "credits.low", 3)[2]["period_start"] == period["period_end"]
    assert len(operator.events("plain", "credits.exhausted")) == 2
    assert len(operator.events("stuck", "credits")) == 2
    assert operator.events("held", "credits") == []

    for seen in operator.accepted:
        assert list(seen.json) == ["id", "type", "time", "workspace", "metadata", "data"]
        assert is_signed(seen, EVENTS_SECRET) and seen.headers["webhook-id"] == seen.json["id"]
        assert "x-snapshot-id" not in seen.headers


def test_days_and_periods_close_while_workspaces_are_idle(
    start_events, operator, running, redis, clock
):
    own, hanging = running(Listener(500)), running(Listener(*[None] * 9))
    gate = start_events(workspace={"metadata": {"id": 7}})
    admin = Admin(gate)
    paying = admin.customer(
        "paying", monthly_credits=100, plan="flexible", webhook=own.url, metadata={"a": "b"}
    )
    secret = admin.get("/workspaces/paying/webhook_secret").json["secret"]
    slow = admin.customer("hanging", webhook=hanging.url)
    private = admin.customer("private", webhook=own.url.replace("127.0.0.1", "127.0.0.2"))
    gate.expect('a (day|period).closed of workspace "private" at .* has not reached its webhook')
    admin.customer("unused")
    # These fill more than a page of the sweep.
    filler = {f"many{n:02}": '{"plan":"starter"}' for n in range(120) if n % 48}
    redis.client.hset("sg:{~accounts}:v1:workspaces", mapping=filler)
    redis.client.zadd("sg:{~accounts}:v1:workspaces:ids", dict.fromkeys(filler, 0))
    many = {name: admin.customer(name) for name in ("many00", "many48", "many96")}
    assert spend(gate, paying, 60) == [200]

    travel(gate, redis, clock, "2031-01-30 12:00")
    assert spend(gate, paying, 30, 30) + spend(gate, KEY, 5, 0) == [200] * 4
    assert {spend(gate, one, 1)[0] for one in (slow, private, *many.values())} == {200}
    operator.wait("paying", "credits.low")
    travel(gate, redis, clock, "2031-01-31 12:00")
    assert spend(gate, paying, 7) == [200]
    travel(gate, redis, clock, "2031-02-01 12:00")
    assert spend(gate, paying, 1) == [200]

    assert operator.wait("paying", "day.closed", 3) == [
        {"day": "2031-01-29", "requests": 1, "credits": 60, "bytes": 2, "overage": 0},
        {"day": "2031-01-30", "requests": 2, "credits": 60, "bytes": 4, "overage": 20},
        {"day": "2031-01-31", "requests": 1, "credits": 7, "bytes": 2, "overage": 7},
    ]
    period = {"period_start": "2031-01-01T00:00:00Z", "period_end": "2031-02-01T00:00:00Z"}
    assert operator.wait("paying", "period.closed") == [
        period | {"requests": 4, "credits": 127, "bytes": 8}
        | {"limit": 100, "monthly": 100, "overage": 27}
    ]  # fmt: skip
    assert operator.wait("acme", "period.closed") == [
        period | {"requests": 2, "credits": 5, "bytes": 4}
        | {"limit": None, "monthly": None, "overage": 0}
    ]  # fmt: skip
    operator.wait("acme", "day.closed")
    (day,) = operator.events("acme", "day.closed")
    assert (day["time"], day["metadata"]) == ("2031-01-31T00:00:00Z", {"id": 7})
    for name in many:
        assert figures(operator.wait(name, "", 2), "credits") == [(1,), (1,)]

    own.wait("paying", "", 5)
    operator.wait("paying", "", 5)
    theirs = {event["id"]: event for event in own.events("paying")}
    assert theirs == {x["id"]: x | {"metadata": {}} for x in operator.events("paying")}
    assert all(is_signed(seen, secret) for seen in own.seen)
    # The first attempt got 500.  A jump of the clock may add exact repeats, but no other event.
    assert {seen.json["id"] for seen in own.seen} == set(theirs) and len(own.seen) > len(theirs)
    assert hanging.seen and not hanging.accepted
    failed = 'failed_events_total{receiver="workspace"}'
    wait_for(lambda: metrics(gate)[failed] == 2, "the private address to be refused")
    assert operator.events("unused") == []


def test_each_run_of_either_kind_of_job_is_announced(
    start_jobs, operator, scraper, tmp_path, redis
):
    states = {"/start": {"id": "crawl-1"}, "/jobs/crawl-1": {"status": "completed", "pages": 4}}
    scraper.answer = lambda seen: states.get(seen.target, {"page": 1})
    acme = start_jobs(
        plan={"monthly_credits": 14},
        settings={"http": directive(tmp_path, operator.url)},
        server=START,
    )
    assert acme.gate.post({}, "/start").status == 200
    (watched,) = operator.wait("acme", "job.finished")
    assert figures([watched], "kind", "job", "status", "cost") == [
        ("backend", "crawl-1", "ready", 4)
    ]

    dear = Admin(acme.gate).customer("dear", monthly_credits=100)
    Admin(acme.gate).put("/workspaces/dear/credits", {"used": 95, "added": 0})
    assert acme.gate.post({}, "/start", key=dear).status == 402

    job = acme.run(urls(12))
    Admin(acme.gate).post("/workspaces/acme/credits", {"add": 50})
    assert acme.post(f"snapshot/{job}/resume").status == 200
    runs = [data for data in operator.wait("acme", "job.finished", 3) if data["job"] == job]
    runs.sort(key=lambda data: data["run"])
    assert figures(runs, "kind", "run", "status", "records", "cost") == [
        ("batch", 1, "failed", 10, 10),
        ("batch", 2, "ready", 12, 12),
    ]
    assert (runs[0]["stopped"]["code"], runs[1]["stopped"]) == ("CREDITS_EXHAUSTED", None)

    assert figures(operator.wait("dear", "credits.exhausted"), "remaining") == [(5,)]

    full = {f"~events job.finished e_{n}": 0 for n in range(100_000)}
    redis.client.zadd(key("index"), full | {f"~events job.finished f_{n}": 0 for n in range(9999)})
    acme.gate.expect('an event of workspace "acme" is dropped')
    acme.run(urls(1))
    wait_for(lambda: metrics(acme.gate)["dropped_events_total"] == 1, "the event to be dropped")


def test_a_webhook_needs_only_a_history(start_jobs, operator):
    acme = start_jobs(settings={"http": "scrapegate_history;"}, options="deliver_allow=127.0.0.1")
    line = f"workspace create new --plan starter --webhook {operator.url} --json"
    made = tool(acme.gate, f"{line} --metadata crm=a=é --metadata empty=")
    assert (made["metadata"], made["webhook"]) == ({"crm": "a=é", "empty": ""}, operator.url)
    assert "NAME=TEXT" in tool(acme.gate, "workspace set new --metadata crm", status=2)

    acme.run(urls(1))
    acme.key = tool(acme.gate, "key new new")
    job = acme.run(urls(1))
    assert figures(operator.wait("new", "job.finished"), "job") == [(job,)]
    assert len(operator.seen) == 1
    assert SECRET not in acme.gate.get("/scrapegate/usage", acme.key).body.decode()
    assert json.loads(tool(acme.gate, "export"))["workspaces"]["new"]["webhook"] == operator.url
    assert "webhook" not in tool(acme.gate, "workspace set new --unset webhook --json")


def test_bad_fields_are_named(admin):
    for field, value, cause in [
        ("metadata", [], "must be an object"),
        ("metadata", {"a": "x" * 1017}, "has more than 1024 bytes"),
        ("webhook", 7, "must be"),
        ("webhook", "", "must be an http or https URL"),
        ("webhook", "ftp://127.0.0.1/", "must be an http or https URL"),
        ("webhook", "http://127.0.0.1/\r\nX: y", "must be an http or https URL"),
        ("webhook", "http://127.0.0.1/", "scrapegate_history"),
    ]:
        answer = admin.put("/workspaces/new", {"plan": "starter", field: value})
        assert answer.status == 400
        assert field in answer.json["error"]["message"] and cause in answer.json["error"]["message"]
    longest = {"plan": "starter", "metadata": {"a": "x" * 1016}}
    assert admin.put("/workspaces/new", longest).json["metadata"] == longest["metadata"]


def test_bad_configurations_are_explained(new_gate, tmp_path):
    url = "http://127.0.0.1:1/"
    good = {"http": directive(tmp_path, url), "redis": "redis://127.0.0.1:1", "server": OPERATING}
    assert new_gate(**good).check() is None
    for settings, cause in [
        ({"redis": ""}, 'needs "scrapegate_redis"'),
        ({"server": ""}, 'needs a location with "scrapegate_admin"'),
        ({"http": good["http"] * 2}, "is duplicate"),
        ({"http": f"scrapegate_events {url};"}, "needs secret_file=FILE"),
        ({"http": f"scrapegate_events {url} secret_file=admin.token;"}, "a secret is whsec_"),
        ({"http": directive(tmp_path, "127.0.0.1")}, "an http or https URL"),
        ({"http": directive(tmp_path, url, "timeout=soon")}, "it must be a time"),
        ({"http": directive(tmp_path, url, "deliver_allow=x")}, "not an address or a CIDR"),
        ({"http": directive(tmp_path, url, SECRET)}, "takes a URL, secret_file=FILE"),
        (
            {"http": "", "accounts": accounts(workspace={"webhook": url})},
            'the "webhook" of workspace "acme" needs "scrapegate_history" or',
        ),
    ]:
        said = new_gate(**good | settings).check()
        assert cause in said and SECRET not in said
