"""A history's rows add up to what was charged, and each charge can be explained."""

import functools
import itertools
import re

import pytest

from harness.admin import OPERATING, Admin
from harness.clock import Clock, travel
from harness.gate import KEY, OTHER_KEY, SECOND_KEY, WRONG_KEY, accounts
from harness.history import (
    ACCOUNT,
    as_admin,
    charge,
    credits_by,
    date,
    joined,
    journal,
    own,
    pages,
    sums,
    table,
    today,
)
from harness.jobs import urls
from harness.redis_groups import raw
from harness.system import ROOT, wait_for

HISTORY = "scrapegate_history;"
PLAN = {"monthly_credits": 10**6, "rate": "100000/10s"}
PRICED = """scrapegate_cost $arg_c; scrapegate_target query:url;
    scrapegate_outcome status=header:X-Code;"""
DIMENSIONS = ("key", "outcome", "domain")
START = """location = /start {
    scrapegate on;
    scrapegate_cost 10;
    scrapegate_job_start id=id "status=/jobs/{id}" done=status:completed cost=pages slots=1;
    proxy_pass http://scrapers;
}"""


def settings(**more):
    return {
        "http": HISTORY,
        "server": OPERATING,
        "registry": "redis",
        "location": PRICED,
        "accounts": accounts(**PLAN),
    } | more


def scrape(gate, cost, host="www.a.test", query="", key=KEY):
    return gate.get(f"/scrape?c={cost}&url=https://{host}/{query and '&'}{query}", key)


def rows(gate, query="", key=KEY):
    return joined(functools.partial(own, gate, key=key), f"history?{query}")


def used(gate):
    return Admin(gate).get("/workspaces/acme/credits").json["used"]


def test_a_gate_without_a_history_says_what_is_missing(start):
    gate = start(server=OPERATING)
    answers = [own(gate, path) for path in ("history", "requests", "requests/a", "changes")]

    for answer in [*answers, Admin(gate).get("/history")]:
        assert answer.status == 409
        assert "scrapegate_history" in answer.json["error"]["message"]
    assert own(gate, "history", WRONG_KEY).status == 401


@pytest.mark.parametrize("where", ["start_node", "start_on_cluster"])
def test_scrapes_add_up_and_are_explained(request, where):
    gate = request.getfixturevalue(where)(**settings())
    admin = Admin(gate)

    paid = scrape(gate, 7, query="size=500")
    scrape(gate, 3, "b.test", key=SECOND_KEY)
    blocked = scrape(gate, 5, query="header=X-Code:403")
    failed = scrape(gate, 5, query="status=500")
    refused = scrape(gate, 10**7)
    scrape(gate, 11, key=OTHER_KEY)

    [day] = rows(gate)
    assert (day["requests"], day["credits"], used(gate), refused.status) == (4, 10, 10, 402)
    assert [credits_by(rows(gate, f"by={by}"), by) for by in DIMENSIONS] == [
        {"one": 7, "two": 3},
        {"ok": 10, "blocked": 0, "failed": 0},
        {"a.test": 7, "b.test": 3},
    ]
    for by in DIMENSIONS:
        assert sums(rows(gate, f"by={by}")) == sums([day])
        shown = admin.get(f"/workspaces/acme/history?by={by}").json
        assert shown == own(gate, f"history?by={by}").json

    name = paid.headers["x-request-id"]
    shown = own(gate, f"requests/{name}").json
    assert shown == admin.get(f"/workspaces/acme/requests/{name}").json
    assert shown.pop("time").startswith(day["day"]) and shown.pop("seconds") >= 0
    assert shown == {
        "id": name,
        "type": "request",
        "key_id": "one",
        "route": "/scrape",
        "target": "www.a.test",
        "job": None,
        "outcome": "ok",
        "note": None,
        "status": 200,
        "cost": 7,
        "refunded": 0,
        "bytes": 500,
    }
    for answer, outcome in (blocked, "blocked"), (failed, "failed"):
        [found] = admin.get(f"/workspaces/acme/requests?outcome={outcome}").json["requests"]
        assert (found["id"], found["cost"]) == (answer.headers["x-request-id"], 0)
    assert own(gate, f"requests/{name}", OTHER_KEY).code == "NOT_FOUND"
    assert credits_by(admin.get("/history").json["rows"], "workspace") == {"acme": 10, "other": 11}


def test_the_domain_is_the_registrable_one_whatever_the_limits_name(start, redis):
    limits = "scrapegate_target_limit www.a.test concurrency=5;"
    gate = start(**settings(redis=redis.url, http=HISTORY + limits))

    for cost, host in (1, "www.a.test"), (2, "shop.a.test"), (4, "www.b.co.uk"):
        assert gate.get(f"/scrape?c={cost}&url=https://{host}/").status == 200

    assert credits_by(rows(gate, "by=domain"), "domain") == {"a.test": 3, "b.co.uk": 4}


def test_an_unmetered_plan_under_the_released_permissions(start, redis):
    [acl] = re.findall(r"^ACL SETUSER[^`]*", (ROOT / "docs/redis.md").read_text(), re.M)
    raw(redis, *acl.split())
    login = f"redis://gate:PASSWORD@127.0.0.1:{redis.port} timeout=10s"
    gate = start(**settings(redis=login, accounts=accounts()))
    admin, path = Admin(gate), "/workspaces/acme/history/pieces"
    journal(redis.client, [charge(today() - 40, 5)])

    name = scrape(gate, 4).headers["x-request-id"]

    assert credits_by(rows(gate, "by=domain&from=1970-01-01"), "domain") == {"a.test": 9}
    assert own(gate, f"requests/{name}").json == own(gate, "requests").json["requests"][0]
    assert admin.post(path, admin.get(path).json["piece"]).status == 204
    assert raw(redis, "ACL", "LOG") == []


def test_both_kinds_of_job_add_up_and_are_explained(start_jobs, scraper):
    def answer(seen):
        if seen.target == "/scrape":
            return (404, {}) if seen.json["url"].endswith("/0") else {"page": 1}
        return {"id": "crawl-1", "status": "completed", "pages": 6}

    scraper.answer = answer
    acme = start_jobs(settings={"http": HISTORY}, server=START)
    gate = acme.gate

    batch = acme.run(urls(150))
    start = gate.post({}, "/start").headers["x-request-id"]
    wait_for(lambda: used(gate) == 149 + 6, "the crawl's charge")

    assert sums(rows(gate))[:2] == (151, 155)
    shown = own(gate, f"requests/{batch}").json
    assert (shown["type"], shown["requests"], shown["key_id"]) == ("job", 150, "one")
    assert shown["cost"] == acme.progress(batch)["cost"] == 149
    inputs = joined(Admin(gate).get, f"/workspaces/acme/requests?job={batch}&limit=7", "requests")
    assert (len({each["id"] for each in inputs}), sum(each["cost"] for each in inputs)) == (
        150,
        149,
    )
    assert Admin(gate).get("/workspaces/acme/requests/crawl-1").json["cost"] == 6
    shown = own(gate, f"requests/{start}").json
    assert (shown["job"], shown["cost"], shown["note"]) == ("crawl-1", 6, "job")


def test_a_refund_is_a_negative_number_and_a_name_stays_text(start_node, redis):
    priced = f"{PRICED} scrapegate_response_limit off;"
    gate = start_node(**settings(main="worker_shutdown_timeout 50ms;", location=priced))
    key = Admin(gate).customer("-a", {"id": "@sum+1"}, metadata={"name": 'Ü, "x"'})
    gate.send("/scrape?c=3&url=https://a.test/&size=20000000", key)
    wait_for(lambda: redis.credits("-a") == (3, 0), "the charge")

    gate.reload()
    wait_for(lambda: redis.credits("-a") == (0, 0), "the refund")

    [shown] = own(gate, "requests?key=@sum+1", key).json["requests"]
    assert (shown["cost"], shown["refunded"]) == (0, 3)
    answer = own(gate, "history?by=outcome&format=csv", key)
    assert answer.headers["content-type"] == "text/csv; charset=utf-8"
    assert [(row["outcome"], row["requests"], row["credits"]) for row in table(answer.body)] == [
        ("ok", "1", "3"),
        ("refunded", "0", "-3"),
    ]
    [row] = table(as_admin(gate, "/history?by=key&format=csv").body)
    assert (row["workspace"], row["key"]) == ("'-a", "'@sum+1")
    assert row["metadata"] == r'{"name":"Ü, \"x\""}'


def test_days_and_periods_end_on_the_clock_of_redis(start, start_redis, directories):
    clock = Clock(next(directories))
    clock.set("2031-01-14 12:00")
    with clock.given():
        redis = start_redis()
    given = settings(
        http="scrapegate_history days=40;", accounts=accounts(workspace={"billing_day": 15}, **PLAN)
    )
    gate = start(redis=f"{redis.url} timeout=10s", workers=1, **given)
    gate.expect("is (un)?available")

    def on(moment, cost=None):
        travel(gate, redis, clock, moment)
        assert cost is None or scrape(gate, cost).status == 200

    def days(query=""):
        return credits_by(rows(gate, query), "day")

    on("2031-01-14 23:00", 1)
    on("2031-01-15 01:00", 2)
    on("2031-02-14 23:00", 4)
    assert days() == {"2031-01-15": 2, "2031-02-14": 4} and used(gate) == 6

    cursor = own(gate, "history?limit=1").json["next"]
    on("2031-02-15 01:00")
    shown = own(gate, "history").json
    assert (shown["from"], shown["to"], shown["rows"]) == ("2031-02-15", "2031-02-15", [])
    assert credits_by(own(gate, f"history?cursor={cursor}").json["rows"], "day") == {
        "2031-02-14": 4
    }
    assert days("to=2031-02-14") == {"2031-01-15": 2, "2031-02-14": 4}
    assert days("from=2031-01-14&to=2031-01-15") == {"2031-01-14": 1, "2031-01-15": 2}
    assert days("from=2031-01-16&to=9999-12-31") == {"2031-02-14": 4}
    assert days("from=2032-01-01") == {}
    found = own(gate, "requests?from=2031-01-15&to=2031-01-15").json["requests"]
    assert [each["cost"] for each in found] == [2]

    on("2031-02-24 01:00", 8)
    assert days("from=2031-01-01") == {"2031-01-15": 2, "2031-02-14": 4, "2031-02-24": 8}


def test_thousands_of_names_add_up_in_pages_of_any_size(start_node, redis):
    gate = start_node(**settings())
    get, first = functools.partial(own, gate), today() - 150
    for day in first, today():
        many = [
            charge(day, 1 + n % 5, f"k{n % 1500}", f"d{n}.test", ms=n // 300) for n in range(3000)
        ]
        journal(redis.client, [*many, charge(day, 10**6, domain="big.test", ms=10)])
    journal(redis.client, [charge(day) for day in range(first + 1, today())])
    charged = (6002 + 149, 2 * (9000 + 10**6) + 149, 6151 * 1000)
    since = f"history?from={date(first)}"

    totals = joined(get, since)
    assert (len(totals), sums(totals)) == (151, charged)
    for by, kept in ("key", 500), ("domain", 100):
        whole = joined(get, f"{since}&by={by}")
        assert sums(whole) == charged
        for day in date(first), date(today()):
            *named, rest = (row for row in whole if row["day"] == day)
            assert (len(named), named[0]["credits"], rest[by]) == (kept, 10**6, None)

        small = [page["rows"] for page in pages(get, f"{since}&by={by}&limit=60")]
        assert max(map(len, small)) == 60 and sum(small, []) == whole
        texts = [{name: str(value or "") for name, value in row.items()} for row in whole]
        assert table(get(f"{since}&by={by}&format=csv").body) == texts

    answer = get(f"{since}&format=csv&limit=150")
    last = get(f"{since}&format=csv&cursor={answer.headers['x-next-cursor']}")
    assert (len(table(answer.body)), len(table(last.body))) == (150, 1)
    assert "x-next-cursor" not in last.headers

    latest = joined(get, "requests?limit=130", "requests")
    assert len({each["id"] for each in latest}) == len(latest) == 1000
    assert latest[0]["target"] == "www.big.test"
    assert get("requests?domain=BIG.test").json == {"requests": latest[:1], "next": None}


def test_all_workspaces_of_the_file_and_of_redis(start_node, redis):
    gate = start_node(**settings(accounts=accounts(workspace={"metadata": {"n": "file"}}, **PLAN)))
    admin, day = Admin(gate), today() - 1
    names = [f"w+{n:03}" for n in range(450)]
    stored = {name: f'{{"plan":"starter","metadata":{{"n":"{name}"}}}}' for name in names}
    redis.client.hset("sg:{~accounts}:v1:workspaces", mapping=stored)
    redis.client.zadd("sg:{~accounts}:v1:workspaces:ids", dict.fromkeys(names, 0))
    busy = ["acme", *names[::2]]
    for name in busy:
        journal(redis.client, [charge(day, 2, f"k{n}") for n in range(5)], name)
    since = f"/history?from={date(day)}&by=key"

    whole = joined(admin.get, since)
    assert credits_by(whole, "workspace") == dict.fromkeys(busy, 10)
    assert [row["metadata"]["n"] for row in whole[::5]] == ["file", *busy[1:]]
    assert [page["rows"] for page in itertools.islice(pages(admin.get, f"{since}&limit=3"), 4)] == [
        whole[:3],
        whole[3:5],
        whole[5:8],
        whole[8:10],
    ]
    for protocol in "1.1", "2":
        found = table(as_admin(gate, f"{since}&format=csv", protocol=protocol).body)
        assert [row["workspace"] for row in found] == [row["workspace"] for row in whole]
    assert admin.get(f"{since}&workspace=w+002").json["rows"] == whole[10:15]
    assert admin.get(f"{since}&workspace=w+0020").code == "NOT_FOUND"
    assert redis.client.keys("sg:{w+001}*") == []


def test_a_slow_client_gets_all_of_a_csv_and_a_lost_redis_breaks_it_off(start_node, redis):
    gate = start_node(**settings())
    gate.expect("is unavailable", "needs reconnecting")
    names = "".join(f"\n{n:0240}.test 1 1 1" for n in range(100))
    for day in range(today() - 399, today()):
        members = {f"{day} total\n- 100 100 100": 1e6 + day, f"{day} domain{names}": 4e6 + day}
        redis.client.zadd("sg:{acme}:v1:days", members)
    path = f"{ACCOUNT}/history?from=1970-01-01&by=domain&format=csv"

    first, second = gate.send(path), gate.send(path)
    wait_for(lambda: redis.calls("zrangebyscore") > 100, "the answers to begin")
    whole = first.answer()
    assert (whole.complete, whole.body.count(b"\n")) == (True, 1 + 399 * 100)

    redis.stop()
    assert not second.answer().complete


def test_a_contractors_key_sees_only_its_own(start_node):
    gate = start_node(**settings())
    admin = Admin(gate)
    owner = admin.customer()

    def key(name, **fields):
        return admin.post("/workspaces/new/keys", {"id": name, **fields}).json["key"]

    limited = [key("a", monthly_credits=50), key("b", deny_domains=["c.test"])]
    manager = key("m", monthly_credits=50, manage=True)
    secret = scrape(gate, 9, "secret.test", key=owner).headers["x-request-id"]
    admin.post("/workspaces/new/credits", {"add": 5})

    for name, each in zip("ab", limited, strict=True):
        mine = scrape(gate, 2, key=each).headers["x-request-id"]
        assert [found["id"] for found in own(gate, "requests", each).json["requests"]] == [mine]
        assert own(gate, "requests?key=k", each).json["requests"] == []
        assert [own(gate, f"requests/{one}", each).status for one in (mine, secret)] == [200, 404]
        assert sums(rows(gate, key=each)) == (1, 2, 2)
        assert credits_by(rows(gate, "by=key", each), "key") == {name: 2}
        assert own(gate, "history", each).json["changes"] == []
        for path in "history?by=domain", "history?by=outcome", "changes":
            assert own(gate, path, each).code == "MANAGE_REQUIRED"

    for each in owner, manager:
        assert sums(rows(gate, "by=domain", each))[1] == 13
        assert own(gate, f"requests/{secret}", each).json["target"] == "secret.test"


def test_mistakes_are_named(start_node):
    gate = start_node(**settings())
    mistakes = {
        "history?from=2031-02-30": "from",
        "history?from=31.01.2031": "from",
        "history?from=": "from",
        "history?from=1969-12-31": "from",
        "history?to=2031-01-01T10:00:00Z": "to",
        "history?to=%ff": "to",
        "history?from=2031-01-02&to=2031-01-01": "from",
        "history?from=2031-01-01&from=2031-01-02": "from",
        "history?by=route": "by",
        "history?by=total": "by",
        "history?format=xml": "format",
        "history?form=2031-01-01": "form",
        "history?%00%ff=1": "??",
        "history?workspace=other": "workspace",
        "history?limit=1001": "limit",
        "history?cursor=abc": "cursor",
        "history?cursor=1.-1": "cursor",
        "history?cursor=0.0.other": "cursor",
        "requests?outcome=good": "outcome",
        "requests?limit=0": "limit",
        "requests?cursor=1.2.3": "cursor",
        "requests?to=tuesday": "to",
        "requests/a?by=key": "by",
        "changes?from=2031-13-01": "from",
        "changes?cursor=1.1": "cursor",
    }

    for path, field in mistakes.items():
        answer = own(gate, path)
        assert (answer.status, answer.json["error"]["details"]) == (400, {"field": field}), path
    assert (
        Admin(gate).get("/history?workspace=a/b").json["error"]["details"]["field"] == "workspace"
    )
    assert own(gate, "requests/%ff/a").status == 404
    assert own(gate, "history?format=csv", method="HEAD").status == 200
