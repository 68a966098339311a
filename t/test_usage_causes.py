"""The usage names what holds a workspace back, and counts what waits or is retried."""

import functools
import re
import time

import jsonschema
import pytest

from harness.admin import OPERATING, USAGE, metrics
from harness.gate import KEY, TOKENS, accounts, key_entry
from harness.jobs import Runner, urls
from harness.system import ROOT, free_port, wait_for

AS_ADMIN = {"Authorization": f"Bearer {TOKENS['admin']}"}
VALIDATOR = jsonschema.Draft202012Validator(USAGE)
PASS = "scrapegate on; scrapegate_target $arg_url; proxy_pass http://scrapers;"
STATED = "/stated?url=shop.test&header=X-Status:"
HTTP = """
scrapegate_target_limit denied.test deny;
scrapegate_target_limit busy.test concurrency=1 wait=0;
scrapegate_target_limit paced.test rate=20/1s wait=1m;
scrapegate_target_limit slow.test concurrency=1 wait=1m;"""
ROUTES = f"""{OPERATING}
location /stated  {{ {PASS} scrapegate_outcome status=header:X-Status; }}
location /dear    {{ {PASS} scrapegate_cost 7; }}
location /small   {{ {PASS} scrapegate_response_limit 5; }}
location /scoped  {{ {PASS} scrapegate_scope admin; }}
location /hasty   {{ {PASS} scrapegate_deadline 50ms; }}
location /pool    {{ {PASS} scrapegate_capacity one 1 wait=0; }}
location /patient {{ {PASS} scrapegate_capacity patient 1 wait=1m; }}
location /queue   {{ {PASS} scrapegate_concurrency queue timeout=1m; }}
location /dry     {{ {PASS} scrapegate_dry_run all; scrapegate_scope admin; }}
location /trial   {{ {PASS} scrapegate_dry_run all; }}
location /down    {{ scrapegate on; proxy_pass http://127.0.0.1:DOWN; }}"""

# The path, what its requests get, the cause and its sites.
FAILURES = [
    ("/?url=127.0.0.1", "VALIDATION_FAILED", "invalid_requests", []),
    ("/?status=400", 400, "invalid_requests", []),
    ("/scoped?url=shop.test", "SCOPE_MISSING", "forbidden", []),
    ("/?url=www.denied.test", "TARGET_DENIED", "target_denied", ["denied.test"]),
    ("/?url=busy.test", "TARGET_BUSY", "target_busy", ["busy.test"]),
    (STATED + "429", 200, "target_blocked", ["shop.test"]),
    ("/?url=shop.test&status=403", 403, "target_blocked", ["shop.test"]),
    (STATED + "500", 200, "target_failed", ["shop.test"]),
    ("/small?url=big.test&size=9", 200, "too_large", ["big.test"]),
    (STATED + "200&status=500", 500, "backend_failing", []),
    ("/?status=502", 502, "backend_failing", []),
    ("/?status=503", 503, "backend_failing", []),
    ("/?abort&size=9", 200, "backend_failing", []),
    ("/down", "UPSTREAM_UNAVAILABLE", "backend_failing", []),
    ("/hasty?hold", "UPSTREAM_TIMEOUT", "backend_failing", []),
    ("/pool", "CAPACITY_EXCEEDED", "service_busy", []),
]


class Workspaces:
    """Those of one gate. Each has the key that `key` gives for its name."""

    def __init__(self, start, names, fields=None, **plan):
        data = accounts(rate="9999/1s", **plan)
        for name in names:
            own = dict((fields or {}).get(name, {}))
            keys = [key_entry(self.key(name), "one", **{"scopes": ["x"], **own.pop("key", {})})]
            data["workspaces"][name] = {"plan": "starter", "keys": keys, **own}
        self.gate = start(
            accounts=data,
            http=HTTP,
            server=ROUTES.replace("DOWN", str(free_port())),
            location="scrapegate_target $arg_url;",
        )
        self.gate.expect("upstream prematurely closed", "connect.. failed")

    def key(self, name):
        return f"{KEY}_{name}"

    def send(self, name, path, **options):
        target = "" if "url=" in path else "&url=any.test" if "?" in path else "?url=any.test"
        return self.gate.send(path + target, self.key(name), **options)

    def codes(self, name, path, count, **options):
        return [self.send(name, path, **options).answer().code for _ in range(count)]

    def usage(self, name, total, until=lambda shown: True):
        return usage(self.gate, name, lambda u: u["requests"]["total"] == total and until(u))


def usage(gate, name, until):
    def look():
        shown = gate.get(f"/scrapegate/admin/workspaces/{name}/usage", None, AS_ADMIN).json
        VALIDATOR.validate(shown)
        return until(shown) and shown

    return wait_for(look, f"the usage of {name}")


def causes(shown):
    assert shown["diagnosis"] == shown["causes"][0]["code"]
    return [(c["code"], c["requests"], c["ongoing"], c["sites"]) for c in shown["causes"]]


def sums(shown):
    return [sum(m[part] for m in shown["minutes"]) for part in ("total", "ok", "refused", "failed")]


def test_every_failure_is_named(start_either, backend):
    names = [f"w{n}" for n in range(len(FAILURES))]
    spaces = Workspaces(start_either, [*names, "holder"])
    spaces.send("holder", "/pool?url=busy.test&hold")
    backend.wait_active(1)

    for name, (path, code, _, _) in zip(names, FAILURES, strict=True):
        assert spaces.codes(name, path, 2) == [code] * 2, path

    for name, (path, _, cause, sites) in zip(names, FAILURES, strict=True):
        shown = spaces.usage(name, 2, lambda u, sites=sites: u["causes"][0]["sites"] == sites)
        assert causes(shown) == [(cause, 2, True, sites)], path
        assert shown["requests"]["ok"] == (2 if cause == "too_large" else 0), path


def test_the_state_of_a_workspace_or_key_is_named(start_node, backend):
    fields = {
        "suspended": {"suspended": True},
        "expired": {"expires": "2020-01-01T00:00:00Z"},
        "forbidden": {"key": {"allow": ["10.0.0.1"]}},
        "too_few_credits": {"monthly_credits": 6},
    }
    others = ["out_of_credits", "over_max_cost", "target_paused", "abandoned", "dry"]
    spaces = Workspaces(start_node, [*fields, *others], fields, monthly_credits=7)
    for name in fields:
        assert spaces.send(name, "/dear").answer().status in (402, 403)
    spaces.codes("out_of_credits", "/dear", 3)
    spaces.codes("over_max_cost", "/dear", 1, headers={"X-Max-Cost": 6})
    spaces.codes("target_paused", "/small?url=big.test&size=9", 8)
    spaces.codes("dry", "/dry", 1)
    leaving = spaces.send("abandoned", "/?hold")
    backend.wait_active(1)
    leaving.close()

    for name in [*fields, "over_max_cost", "abandoned"]:
        assert causes(spaces.usage(name, 1)) == [(name, 1, True, [])]
    spent = spaces.usage("out_of_credits", 3)
    assert (causes(spent), spent["requests"]["credits"]) == ([("out_of_credits", 2, True, [])], 7)
    assert spaces.usage("dry", 1)["diagnosis"] == "unhindered"
    paused = spaces.usage("target_paused", 8, lambda u: all(c["sites"] for c in u["causes"]))
    assert causes(paused) == [
        ("target_paused", 5, True, ["big.test"]),
        ("too_large", 3, True, ["big.test"]),
    ]


def test_a_suspension_that_is_lifted_is_no_cause(admin):
    key = admin.customer(suspended=True)
    assert admin.gate.get(key=key).status == 403
    assert usage(admin.gate, "new", lambda u: u["requests"]["total"])["diagnosis"] == "suspended"

    admin.patch("/workspaces/new", {"suspended": False})

    assert usage(admin.gate, "new", lambda u: not u["suspended"])["diagnosis"] == "idle"


def test_an_outage_of_redis_is_named_once_it_is_over(start_node, redis):
    gate = start_node(server=OPERATING, http="scrapegate_redis_failure deny;", workers=1)
    gate.expect("Redis at")
    redis.stop()
    wait_for(lambda: metrics(gate)["redis_up"] == 0, "the outage")
    assert gate.codes(3) == ["GATE_UNAVAILABLE"] * 3
    time.sleep(0.3)

    redis.start()
    wait_for(lambda: metrics(gate)["redis_up"], "Redis")

    shown = usage(gate, "acme", lambda u: u["requests"]["total"] == 3)
    assert causes(shown) == [("service_unavailable", 3, True, [])]


def test_counts_and_the_sites_that_fail_most(start_either):
    spaces = Workspaces(start_either, ["shop"])
    for site, count in (("c.test", 3), ("a.test", 5), ("d.test", 1), ("b.test", 4)):
        spaces.codes("shop", f"/?url={site}&status=429", count)
    spaces.codes("shop", "/dear", 2), spaces.codes("shop", "/?url=127.0.0.1", 1)

    worst = ["a.test", "b.test", "c.test"]
    shown = spaces.usage("shop", 16, lambda u: u["causes"][0]["sites"] == worst)

    assert causes(shown) == [("target_blocked", 13, True, worst), ("invalid_requests", 1, True, [])]
    assert sums(shown) == [16, 2, 1, 13]
    times = [minute["time"] for minute in shown["minutes"]]
    assert len(set(times)) == 5 and times == sorted(times) and times[0].endswith(":00Z")


def test_requests_that_wait_show_before_any_has_ended(start_either, backend):
    spaces = Workspaces(start_either, ["slots", "site", "pool", "holder"])
    spaces.send("holder", "/patient?url=slow.test&hold")
    backend.wait_active(1)
    clients = [spaces.send("slots", "/queue?hold") for _ in range(15)]
    spaces.send("site", "/?url=slow.test"), spaces.send("pool", "/patient")

    shown = spaces.usage("slots", 10, lambda u: u["sizing"]["slots_needed_at_p95"] == 15)
    assert (causes(shown), shown["concurrency"]["waiting"]) == ([("queued", 10, True, [])], 10)
    assert causes(spaces.usage("site", 1)) == [("target_busy", 1, True, ["slow.test"])]
    assert causes(spaces.usage("pool", 1)) == [("service_busy", 1, True, [])]

    for client in clients:
        client.close()
    backend.release()

    spaces.usage("slots", 15, lambda u: u["concurrency"]["waiting"] == 0 and sums(u)[0] == 15)
    for name, cause in (("site", "target_busy"), ("pool", "service_busy")):
        assert spaces.usage(name, 1, lambda u: u["requests"]["ok"])["diagnosis"] == cause


def test_a_wait_for_redis_is_put_down_to_no_site_and_no_pool(start, relay):
    """In a dry run, the gate asks for a site's place in a call of its own."""
    start_far = functools.partial(start, redis=f"{relay.url} timeout=30s")
    spaces = Workspaces(start_far, ["stays", "leaves"])

    relay.hold = b"permits"
    stays = spaces.send("stays", "/trial?url=slow.test")
    wait_for(lambda: relay.has_held, "the question")
    time.sleep(1.2)
    relay.hold = None
    assert stays.answer().status == 200

    relay.hold, relay.has_held = b"permits", False
    leaves = spaces.send("leaves", "/trial?url=slow.test&hold")
    wait_for(lambda: relay.has_held, "the question")
    time.sleep(1.2)
    leaves.close()
    spaces.gate.logged(2)
    relay.hold = None

    assert spaces.usage("stays", 1, lambda u: u["requests"]["ok"])["diagnosis"] == "unhindered"
    assert causes(spaces.usage("leaves", 1)) == [("abandoned", 1, True, [])]


def test_a_short_wait_for_a_site_does_not_make_a_long_one_for_redis_count(start, relay):
    """For a second after a refusal, a worker asks for a site's place in a call of its own."""
    start_far = functools.partial(start, redis=f"{relay.url} timeout=30s", workers=1)
    spaces = Workspaces(start_far, ["shop"], monthly_credits=5)
    assert spaces.codes("shop", "/dear?url=slow.test", 1) == ["CREDITS_EXHAUSTED"]

    relay.hold = b"permits"
    clients = [spaces.send("shop", f"/?url=paced.test&n={n}") for n in range(3)]
    wait_for(lambda: relay.has_held, "the question")
    time.sleep(1.2)
    relay.hold = None

    assert [client.answer().status for client in clients] == [200] * 3
    shown = spaces.usage("shop", 4, lambda u: u["requests"]["ok"] == 3)
    assert [cause["code"] for cause in shown["causes"]] == ["too_few_credits"]


def test_retries_are_no_demand_and_other_requests_are(start_either, backend):
    spaces = Workspaces(start_either, ["shop"], concurrency=1)
    spaces.send("shop", "/?hold")
    backend.wait_active(1)

    for _ in range(3):
        for page in "abc":
            assert spaces.send("shop", f"/?page={page}").answer().status == 429
            assert spaces.send("shop", "/", body=page.encode()).answer().status == 429
        time.sleep(0.11)
    kept = spaces.gate.connect()
    for _ in range(4):
        kept.send("GET", "/?url=kept.test", [("X-Api-Key", spaces.key("shop"))])
        assert kept.answer().status == 429

    shown = spaces.usage("shop", 22, lambda u: u["sizing"]["peak_slots"] >= 8)
    assert (shown["sizing"]["slots_needed_at_p95"], shown["diagnosis"]) == (8, "throttled")
    arrivals = shown["requests"]["per_second"] * shown["requests"]["seconds"]
    assert arrivals == pytest.approx(8, abs=0.1)


def test_the_waiting_of_all_nodes_adds_up(start_node, backend):
    settings = {"server": OPERATING, "location": "scrapegate_concurrency queue timeout=1m;"}
    nodes = [start_node(**settings) for _ in range(2)]
    for n in range(20):
        nodes[n % 2].send(f"/?hold&n={n}")

    shown = usage(nodes[0], "acme", lambda u: u["concurrency"]["waiting"] == 15)

    assert (shown["sizing"]["slots_needed_at_p95"], shown["diagnosis"]) == (20, "queued")


def test_a_batch_is_no_trouble_until_it_holds_up_direct_requests(start_jobs, scraper):
    acme = start_jobs()
    acme.run(urls(40))

    alone = usage(acme.gate, "acme", lambda u: u["requests"]["ok"] == 40)
    counts = [alone["requests"][name] for name in ("total", "batch_inputs", "credits", "queued")]
    assert (counts, alone["diagnosis"]) == ([40, 40, 40, 0], "unhindered")
    assert alone["sizing"]["slots_needed_at_p95"] <= 5

    scraper.delay = 600
    acme.trigger(urls(40))
    usage(acme.gate, "acme", lambda u: u["concurrency"]["batches"] == 5)
    acme.gate.send(body=b'{"url":"a.test"}')

    shown = usage(acme.gate, "acme", lambda u: u["concurrency"]["waiting"])
    assert (causes(shown), shown["concurrency"]["waiting"]) == ([("own_batch", 1, True, [])], 1)
    assert shown["sizing"]["slots_needed_at_p95"] <= shown["sizing"]["peak_slots"] == 5

    for n in range(19):
        acme.gate.send(body=b'{"url":"a.test/%d"}' % n)

    usage(acme.gate, "acme", lambda u: u["sizing"]["slots_needed_at_p95"] > 5)
    acme.gate.runner.kill()


def test_a_batch_that_has_ended_is_not_blamed(start_jobs, backend, redis):
    acme = start_jobs(settings={"backend": backend.port}, scrape="/scrape?hold")
    job = acme.trigger(urls(5))
    usage(acme.gate, "acme", lambda u: u["concurrency"]["batches"] == 5)
    backend.wait_active(5)
    backend.release()
    acme.finish(job)
    wait_for(lambda: redis.client.get("sg:{acme}:v1:batch") in ("0", None), "its slots")

    for n in range(20):
        acme.gate.send(f"/?hold&n={n}")

    shown = usage(acme.gate, "acme", lambda u: u["concurrency"]["waiting"] == 15)
    assert causes(shown) == [("queued", 15, True, [])]


def test_the_jobs_of_a_backend_hold_slots_too(start_operated, scraper, running):
    start = """location = /start { scrapegate on; proxy_pass http://scrapers;
        scrapegate_job_start id=id "status=/jobs/{id}" done=status:completed slots=2; }"""
    plan = accounts(concurrency=2, running_jobs=1)
    gate = start_operated(accounts=plan, backend=scraper.port, server=OPERATING + start)
    scraper.answer = lambda seen: {"id": "one"}
    running(Runner(gate))
    wait_for(lambda: gate.post({}, "/start").status == 200, "a runner")

    assert gate.post({}, "/start").code == "TOO_MANY_RUNNING_JOBS"
    assert gate.codes(2) == ["CONCURRENCY_LIMIT_EXCEEDED"] * 2

    expected = {("own_batch", 2), ("too_many_jobs", 1)}
    shown = usage(
        gate, "acme", lambda u: expected <= {(c["code"], c["requests"]) for c in u["causes"]}
    )
    assert shown["concurrency"]["batches"] == 2


def test_the_manual_and_the_schema_have_every_cause():
    codes = re.findall(
        r"X\([A-Z_]+, (\w+)\)", (ROOT / "src/core/limits/sg_diagnosis.h").read_text()
    )
    table = (ROOT / "docs/usage.md").read_text().partition("| `code` |")[2].partition("\n\n")[0]

    assert re.findall(r"^\| `(\w+)`", table, re.M) == codes
    assert USAGE["properties"]["causes"]["items"]["properties"]["code"]["enum"] == codes
