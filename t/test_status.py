"""The admin API's status, and what health says of backend servers."""

import json
import re
import shutil

import pytest

from harness.admin import OPERATING, Admin, metrics, tool
from harness.clock import Clock
from harness.gate import KEY, OTHER_KEY, WRONG_KEY, accounts
from harness.jobs import urls
from harness.json_backend import JsonBackend
from harness.status import status
from harness.system import ROOT, free_port, wait_for
from harness.work import Worker

AMPLE = accounts(concurrency=50, rate="10000/1s")


def after(gate, total):
    """A request is counted just after its answer."""
    return status(gate, lambda shown: shown["requests"]["total"] == total)


class Pair:
    """A gate before two servers, which fail for the sites whose name begins with "dead".

    It has one worker, so they take turns, and tries are counted in their order.
    """

    def __init__(self, start, running):
        self.servers = [running(JsonBackend()), running(JsonBackend())]
        self.names = [f"127.0.0.1:{server.port}" for server in self.servers]
        self.total = 0
        self.mend()
        listed = "".join(f"server {name} max_fails=0;" for name in self.names)
        self.gate = start(
            accounts=AMPLE,
            workers=1,
            scrapers=f"upstream scrapers {{ {listed} }}",
            server=OPERATING + "location /blind { scrapegate on; proxy_pass http://scrapers; }",
            location="scrapegate_target url;",
        )

    def mend(self):
        for server in self.servers:
            server.answer = lambda seen: (500, b"net::ERR") if b"//dead" in seen.body else b"Page"

    def sicken(self, *which):
        for n in which:
            self.servers[n].answer = lambda seen: (500, b"Out of memory")

    def scrape(self, *sites, key=KEY, path="/"):
        for site in sites:
            self.gate.post({"url": f"https://{site}.test/"}, path, key=key)
            self.total += 1

    def status(self):
        return after(self.gate, self.total)


@pytest.fixture
def pair(start, running):
    return Pair(start, running)


def test_one_of_two_servers_fails_and_recovers(pair):
    admin, (sick, well) = Admin(pair.gate), pair.names
    pair.scrape(*["a"] * 100)
    assert pair.status()["status"] == "ok"

    pair.sicken(0)
    pair.scrape(*["a"] * 8)
    assert pair.status()["status"] == "ok"
    pair.scrape("a", "a")

    shown = pair.status()
    assert (shown["status"], shown["found"]) == ("degraded", {"server_failing": [sick]})
    assert {each.pop("server"): each for each in shown["servers"]} == {
        sick: {"tries": 55, "failed": 5, "failing": True, "suspect": False},
        well: {"tries": 55, "failed": 0, "failing": False, "suspect": False},
    }
    health = {"status": "server_failing", "store": "memory", "server_failing": {"count": 1}}
    public = Admin(pair.gate, None).get("/health")
    assert (public.status, public.json) == (200, health)
    assert admin.get("/health").json["server_failing"] == {"count": 1, "servers": [sick]}
    assert sick in tool(pair.gate, "health")
    said = tool(pair.gate, "status")
    assert re.match(rf"status +degraded\n.*server_failing +5 of the last 55 .* {sick} ", said, re.S)
    assert tool(pair.gate, "status --json")["requests"]["failed"] == 5

    pair.scrape(*["a"] * 20)
    pair.gate.reload()
    assert pair.status()["found"] == {"server_failing": [sick]}

    pair.mend()
    pair.scrape(*["a"] * 60)
    assert pair.status()["status"] == "ok"
    assert admin.get("/health").json == {"status": "ok", "store": "memory"}


def test_dead_sites_mark_no_server_but_an_outage_marks_all(pair):
    # With nothing else to go by, it could be either.
    pair.scrape(*["dead"] * 20)
    shown = pair.status()
    assert (shown["status"], shown["found"]) == ("degraded", {"server_suspect": sorted(pair.names)})
    assert not any(server["failing"] for server in shown["servers"])

    for _ in range(3):
        pair.scrape("a", "a", *["dead"] * 12)
        pair.scrape(*["dead"] * 12, key=OTHER_KEY, path="/blind")
        pair.scrape(*(f"dead{pair.total + n}" for n in range(12)), key=OTHER_KEY)
        assert pair.status()["status"] == "ok"
    assert [server["failed"] for server in pair.status()["servers"]] == [64, 64]

    # A list in which every third site is dead, and no two are the same.
    pair.scrape(*(f"{'live' if n % 3 else 'dead'}-{n}" for n in range(120)))
    assert pair.status()["found"] == {"server_suspect": sorted(pair.names)}

    pair.sicken(0, 1)
    pair.scrape(*"bcdefghijk")
    shown = pair.status()
    assert (shown["status"], shown["found"]) == ("down", {"server_failing": sorted(pair.names)})


def test_servers_that_are_gone_or_break_off_fail_and_an_impatient_client_blames_none(
    start, backend
):
    gone, live = f"127.0.0.1:{free_port()}", f"127.0.0.1:{backend.port}"
    gate = start(
        accounts=AMPLE,
        http=f"""upstream gone {{ server {gone}; }}
            upstream out {{ server 127.0.0.1:1 down; server 127.0.0.1:2 down; }}""",
        server=f"""{OPERATING} location /gone {{ scrapegate on; proxy_pass http://gone; }}
            location /out {{ scrapegate on; proxy_pass http://out; }}""",
    )
    gate.expect("connect.. failed", "no live upstreams", "upstream prematurely closed")

    for _ in range(5):
        client = gate.send("/?hold")
        backend.wait_active(1)
        client.close()
        backend.wait_active(0)
    assert after(gate, 5)["status"] == "ok"

    gate.codes(3, "/gone"), gate.codes(3, "/out")
    clients = [gate.send("/?abort&framing=chunked") for _ in range(3)]
    shown = after(gate, 11 + len(clients))

    assert shown["status"] == "down"
    assert shown["found"] == {
        "no_live_server": ["out"],
        "server_failing": sorted([gone, live]),
        "backend_failing": [None],
    }


def test_a_500_of_nginx_itself_is_a_problem_and_one_of_the_backend_is_not(start):
    gate = start(
        server=OPERATING,
        location="proxy_intercept_errors on; error_page 500 /scrapegate/;",
    )
    gate.expect("body/.* failed")
    assert gate.get("/?status=500").status == 500
    assert after(gate, 1)["status"] == "ok"

    (gate.directory / "body").rmdir()
    assert gate.get(body=b"x" * 30000).status == 500

    shown = status(gate, lambda shown: shown["found"])
    assert shown["found"] == {"internal_errors": [shown["nodes"][0]["name"]]}


def test_calls_of_the_modules_own_api_are_in_the_metrics_but_are_no_requests(start):
    gate = start(server=OPERATING, accounts=AMPLE, workers=1)
    assert [gate.get("/scrapegate/usage").status for _ in range(3)] == [200] * 3
    assert gate.get("/scrapegate/usage", WRONG_KEY).status == 401
    assert status(gate)["requests"]["total"] == 0

    gate.get(), gate.get(key=WRONG_KEY)

    shown = status(gate)["requests"]
    assert (shown["total"], shown["passed"], shown["refused"]) == (2, 1, {"API_KEY_INVALID": 1})
    assert metrics(gate)['decisions_total{code="PASSED"}'] == 4


@pytest.mark.parametrize("targets", ["", "scrapegate_target_limit * concurrency=9;"])
def test_requests_and_pools(start_either, backend, targets):
    gate = start_either(
        accounts=AMPLE,
        http=targets,
        server=f"""{OPERATING} location /closed {{ scrapegate on; scrapegate_capacity closed 0;
            proxy_pass http://scrapers; }}""",
        location="scrapegate_capacity browsers 2 wait=60s;",
    )
    gate.get(), gate.get("/?status=403"), gate.get(key=WRONG_KEY), gate.get("/closed")
    clients = [gate.send("/?hold") for _ in range(3)]
    backend.wait_active(2)

    shown = status(gate, lambda s: s["pools"][1]["waiting"] and s["requests"]["total"] == 4)

    assert shown["pools"] == [
        {"name": "closed", "limit": 0, "in_use": 0, "waiting": 0},
        {"name": "browsers", "limit": 2, "in_use": 2, "waiting": 1},
    ]
    assert shown["requests"].pop("seconds") <= 71
    assert shown["requests"] == {
        "total": 4,
        "passed": 2,
        "refused": {"API_KEY_INVALID": 1, "CAPACITY_EXCEEDED": 1},
        "ok": 1,
        "blocked": 1,
        "failed": 0,
    }
    assert [node["slots_in_use"] for node in shown["nodes"]] == [len(clients)]
    assert shown["found"] == {"capacity_reached": [None]}
    assert (shown["jobs"], shown["spool"]) == (None, None)
    assert shown["features"]["targets"] == bool(targets)
    if redis := gate.settings["redis"]:
        assert shown["redis"]["up"] and shown["redis"]["mean_ms"] > 0
        assert len(shown["redis"]["servers"]) == (3 if "cluster" in redis else 1)
    else:
        assert shown["redis"] is None and shown["problems"][-1]["code"] == "this_node_only"


def test_every_node_shows_all_nodes_until_one_is_forgotten(start, start_redis, directories):
    clock = Clock(next(directories))
    with clock.given():
        redis = start_redis()
    settings = {"redis": f"{redis.url} timeout=10s", "server": OPERATING, "accounts": AMPLE}
    one, two = start(**settings), start(**settings)
    one.codes(2), two.codes(3, "/?status=500")
    two.reload()

    pictures = [after(gate, 5) for gate in (two, one, two)]

    names = [node["name"] for node in pictures[0]["nodes"]]
    assert len(set(names)) == 2
    for shown in pictures:
        assert [node["name"] for node in shown["nodes"]] == names
        assert [(s["tries"], s["failed"], s["failing"]) for s in shown["servers"]] == [(5, 3, True)]

    # To a gate, the jump of Redis's clock is a short outage.
    for gate in (one, two):
        gate.expect("Redis|redis")
    two.stop()
    clock.shift(20 / 86400)
    shown = status(one, lambda shown: "node_silent" in shown["found"])
    assert shown["found"] == {"node_silent": [n for n in names if n.endswith(str(two.port))]}
    assert shown["requests"]["total"] == 2

    two.start()
    shown = status(two, lambda shown: len(shown["nodes"]) > 1 and not shown["found"])
    assert [node["name"] for node in shown["nodes"]] == names

    two.stop()
    clock.shift(200 / 86400)
    status(one, lambda shown: "node_silent" in shown["found"])
    clock.shift(400 / 86400)
    status(one, lambda shown: len(shown["nodes"]) == 1 and not shown["found"])
    assert len(redis.client.hgetall("sg:{~nodes}:v1:summaries")) == 1


def test_the_stored_nodes_are_bounded_and_may_be_of_any_version(start_operated, redis):
    seconds, _ = redis.client.time()
    odd = ["", "[]", "{}", '{"name":"","version":"","servers":{"x":7},"spool":3,"redis":[]}']
    many = [json.dumps({"name": "twin", "version": "9", "decisions": {"NEW": 1}, "new": 1})] * 150
    for n, summary in enumerate(many + odd):
        redis.client.zadd("sg:{~nodes}:v1:seen", {f"{n:03}": (seconds + 100) * 1000})
        redis.client.hset("sg:{~nodes}:v1:summaries", f"{n:03}", summary)

    shown = status(start_operated())

    assert shown["requests"]["refused"] == {"NEW": 127 - len(odd)}
    assert redis.client.hlen("sg:{~nodes}:v1:summaries") == 128


def test_the_counts_of_another_node_raise_problems_at_their_thresholds(start_operated, redis):
    gate = start_operated()
    redis.client.zadd("sg:{~nodes}:v1:seen", {"far": (redis.client.time()[0] + 100) * 1000})
    most = {"failed_deliveries": 10, "lost_events": 0, "egress_busy": 0, "egress_failed": 7}

    def found(more):
        counts = {name: n + more for name, n in most.items()} | {"egress_passed": 7}
        summary = {"name": "far", "version": "9", "counts": counts}
        redis.client.hset("sg:{~nodes}:v1:summaries", "far", json.dumps(summary))
        return status(gate)["found"]

    assert found(0) == {}
    assert found(1) == {
        "events_lost": [None],
        "deliveries_failing": [None],
        "egress_full": ["far"],
        "egress_failing": ["far"],
    }


def test_the_fullest_spool_is_a_problem_below_15_percent(start_operated, redis):
    gate = start_operated()

    def look(**free):
        for name, room in free.items():
            spool = {"up": True, "free": room, "size": 1000}
            summary = json.dumps({"name": name, "version": "9", "spool": spool})
            redis.client.zadd("sg:{~nodes}:v1:seen", {name: (redis.client.time()[0] + 100) * 1000})
            redis.client.hset("sg:{~nodes}:v1:summaries", name, summary)
        shown = status(gate)
        said = [p["message"][:8] for p in shown["problems"] if p["code"] == "spool_nearly_full"]
        return shown["spool"]["free_bytes"], said

    assert look(a=900, b=150) == (150, [])
    assert look(a=149, b=149) == (149, ["Only 14%"])
    assert look(a=100, b=20) == (20, ["Only 2% "])
    assert look(a=0) == (0, ["Only 0% "])


def test_the_api_being_unavailable_is_a_problem_but_no_outage(start_operated, redis):
    gate = start_operated()
    redis.client.zadd("sg:{~nodes}:v1:seen", {"far": (redis.client.time()[0] + 100) * 1000})
    summary = {"name": "far", "version": "9", "counts": {"api_unavailable": 9}}
    redis.client.hset("sg:{~nodes}:v1:summaries", "far", json.dumps(summary))

    shown = status(gate)

    assert (shown["status"], shown["found"]) == ("degraded", {"gate_unavailable": [None]})


@pytest.mark.parametrize(("policy", "expected"), [("local", "degraded"), ("deny", "down")])
def test_without_redis_it_has_what_the_node_knows(start_node, redis, backend, policy, expected):
    gate = start_node(
        server=OPERATING,
        http=f"scrapegate_redis_failure {policy};",
        location="scrapegate_capacity browsers 3;",
    )
    gate.expect("Redis|redis")
    gate.send("/?hold")
    backend.wait_active(1)
    redis.stop()
    gate.codes(2)

    shown = status(gate, lambda s: "redis_down" in s["found"] and s["requests"]["total"] == 2)

    address = f"127.0.0.1:{redis.port}"
    assert shown["status"] == expected
    assert shown["found"] == {"redis_down": [address], "this_node_only": [None]} | (
        {"gate_unavailable": [None]} if policy == "deny" else {}
    )
    assert not shown["redis"]["up"] and shown["redis"]["fallbacks"] >= 2
    assert shown["redis"]["servers"] == [{"address": address, "up": False}]
    assert shown["pools"] == [{"name": "browsers", "limit": 3, "in_use": 1, "waiting": 0}]

    redis.start()
    shown = status(gate, lambda shown: shown["redis"]["up"])
    assert "redis_unsteady" in shown["found"]


def test_runners_waiting_jobs_plans_and_the_spool(start_jobs, redis):
    acme = start_jobs(runner=False)
    gate, spool = acme.gate, acme.gate.directory / "spool"
    gate.expect("unknown plan", "a wrong token", "Redis|redis")
    shown = status(gate, lambda shown: shown["spool"]["size_bytes"])
    assert shown["found"] == {"no_runner": [None]}
    assert shown["spool"]["size_bytes"] == shutil.disk_usage(spool).total

    worker = Worker(gate)
    acme.trigger(urls(1)), acme.trigger(urls(1))
    for task, code in zip(worker.claim(), ["SPOOL_FULL", "TARGET_BUSY"], strict=True):
        worker.report(task, {"waiting": 1, "waits_for": {"code": code}})
    shown = status(gate)
    assert shown["found"] == {"jobs_waiting": ["SPOOL_FULL"]}
    assert shown["jobs"] == {
        "runners": 1,
        "backlog_age_seconds": 0,
        "claims_failing": False,
        "waiting": {"SPOOL_FULL": 1, "TARGET_BUSY": 1},
    }

    gate.expect("refused a call")
    redis.client.execute_command("ACL", "SETUSER", "default", "-zrangebylex")
    assert "claims_failing" in status(gate)["found"]
    redis.client.execute_command("ACL", "SETUSER", "default", "+zrangebylex")

    Admin(gate).customer("shop")
    gate.reload(accounts={"version": 1, "plans": {"new": {"concurrency": 1}}, "workspaces": {}})
    spool.rename(gate.directory / "away")
    for _ in range(21):
        Admin(gate, "wrong").get("/status")
    expected = {"unknown_plan", "spool_away", "tokens_guessed"}
    shown = status(gate, lambda shown: expected <= shown["found"].keys())
    assert shown["found"]["unknown_plan"] == ["shop"]
    assert shown["spool"] == {"up": False, "free_bytes": None, "size_bytes": None}

    redis.stop()
    shown = status(gate, lambda shown: "redis_down" in shown["found"])
    assert shown["jobs"]["runners"] is None and "no_runner" not in shown["found"]


def test_full_shared_memory(start):
    gate = start(
        http="scrapegate_memory 1m;",
        server=f"""{OPERATING} location /user {{ scrapegate lookup;
            scrapegate_user $arg_user workspace=$arg_w;
            scrapegate_rate hourly 5/1h; access_log off; empty_gif; }}""",
    )
    gate.expect("no room for more")
    users = iter(range(10000))
    client = gate.connect()

    def fill():
        for _ in range(200):
            client.send("GET", f"/user/?w=acme&user={next(users)}", [], None, False)
        for _ in range(200):
            client.answer()
        return "memory_nearly_full" in status(gate)["found"]

    wait_for(fill, "the memory to fill", within=120)

    shown = status(gate)
    assert shown["status"] == "degraded" and 0.7 < shown["nodes"][0]["memory_used_ratio"] < 0.85


def test_the_manual_has_every_problem_and_each_alert_has_one():
    source = (ROOT / "src/api/status/sg_problems.c").read_text()
    page = (ROOT / "docs/monitoring.md").read_text().partition("### Problems")[2]
    rows = page.partition("\n#")[0].partition("|---")[2]
    alerts = re.findall(
        r"alert: Scrapegate(\w+)", (ROOT / "conf/monitoring/alerts.yml").read_text()
    )

    codes = set(re.findall(r'sg_problem\(\s*p,\s+SG_\w+,\s+"(\w+)"', source))
    assert codes == set(re.findall(r"^\| `(\w+)`", rows, re.M)) != set()
    assert [alert for alert in alerts if f"`{alert}`" not in rows] == []
