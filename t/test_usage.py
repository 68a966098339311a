"""What customers see of their usage, and operators of the whole gate."""

import json
import math
import re

import jsonschema
import pytest

from harness.admin import OPERATING, USAGE, Admin, metrics
from harness.client import load
from harness.dns import Dns
from harness.egress import PRIVATE, Proxy, Target, echo, stream
from harness.gate import KEY, OTHER_KEY, WRONG_KEY, accounts
from harness.jobs import urls
from harness.system import ROOT, wait_for
from harness.work import Worker

UNLIMITED = "location = /usage { scrapegate_usage; scrapegate_rate usage 9999/1s; }"


def usage(gate, counted=0, key=KEY):
    """Once so many requests have reached it."""

    def look():
        shown = gate.get("/usage", key).json
        jsonschema.validate(shown, USAGE)
        counts = [n for name, n in shown["requests"].items() if re.match("over|scraped|gave", name)]
        return sum(counts) == counted and shown

    return wait_for(look, "the usage")


def test_a_workspace_is_idle_only_with_nothing_in_flight(start_either, backend):
    gate = start_either(accounts=accounts({"rate": "9/1m"}, max_batch_size=70), server=UNLIMITED)
    gate.send("/?hold")
    backend.wait_active(1)

    shown, other = usage(gate), usage(gate, key=OTHER_KEY)

    assert (shown["workspace"], shown["plan"], shown["rate"]) == ("acme", "starter", ["9/1m"])
    assert shown["concurrency"] == {"limit": 5, "in_use": 1, "waiting": 0, "batches": 0}
    assert (shown["credits"], shown["latency_ms"]["p95"]) == (None, None)
    assert (shown["max_batch_size"], shown["diagnosis"]) == (70, "unhindered")
    assert (other["concurrency"]["in_use"], other["diagnosis"], other["causes"]) == (0, "idle", [])
    assert set(other["sizing"].values()) == {None}
    assert gate.get("/usage", None).code == "API_KEY_MISSING"


def test_latency_and_sizing_follow_from_what_was_measured(start_either, backend):
    gate = start_either(accounts=accounts(concurrency=50), server=UNLIMITED)
    answers = [c.answer() for c in [gate.send(f"/?delay={50 * n}") for n in range(1, 21)]]
    times = sorted(int(a.headers["server-timing"].rpartition("=")[2]) for a in answers)

    shown = usage(gate, 20)

    latency, sizing = shown["latency_ms"], shown["sizing"]
    assert latency["mean"] == pytest.approx(sum(times) / 20, rel=0.03)
    assert latency["p95"] == pytest.approx(times[18], rel=0.08) and latency["queue_p95"] == 0
    assert sizing["max_requests_per_second"] == pytest.approx(50000 / latency["mean"], rel=0.01)
    needed = shown["requests"]["per_second"] * latency["p95"] / 1000
    assert backend.peak - 1 <= sizing["peak_slots"] <= 20
    assert sizing["slots_needed_at_p95"] in {
        max(sizing["peak_slots"], math.ceil(needed + error)) for error in (-0.01, 0.01)
    }
    assert shown["diagnosis"] == "unhindered"


def test_waiting_is_told_from_a_slow_target(start_either):
    gate = start_either(
        accounts=accounts(concurrency=1), server=UNLIMITED, location="scrapegate_concurrency queue;"
    )
    load([gate], 8, path="/?delay=100", key=KEY)

    shown = usage(gate, 8)

    assert shown["diagnosis"] == "queued"
    assert shown["latency_ms"]["queue_p95"] > 2 * shown["latency_ms"]["mean"] >= 198


def test_clients_that_give_up_waiting_count_as_load(start, backend):
    gate = start(
        accounts=accounts(concurrency=1),
        server=UNLIMITED + OPERATING,
        location="scrapegate_concurrency queue;",
    )
    gate.send("/?hold")
    backend.wait_active(1)
    leaving = gate.send()
    wait_for(lambda: metrics(gate)["queued_requests"] == 1, "the queue")

    leaving.close()

    assert usage(gate, 1)["diagnosis"] == "queued"


def test_the_requests_of_all_nodes_add_up(start_node):
    a, b = (start_node(accounts=accounts(rate="6/1h"), server=UNLIMITED) for _ in range(2))
    a.codes(5), b.codes(5)

    shown = usage(a, 10)

    assert (shown["requests"]["over_rate"], shown["diagnosis"]) == (4, "throttled")


def test_metrics_count_what_happened(start_operated, backend):
    gate = start_operated(
        accounts=accounts(concurrency=1, monthly_credits=99),
        location="scrapegate_cost 3; scrapegate_response_limit 5; scrapegate_concurrency queue;",
    )
    names = set(metrics(gate))
    gate.get("/?size=9"), gate.get("/?status=500&delay=60"), gate.get(key=WRONG_KEY)
    Admin(gate).customer()
    gate.send("/?hold")
    backend.wait_active(1)
    waiting = gate.send()
    wait_for(lambda: metrics(gate)["queued_requests"] == 1, "the queue")
    gate.reload()

    now = metrics(gate)
    backend.release()
    waiting.answer()

    expected = {
        'decisions_total{code="PASSED"}': 2,
        'decisions_total{code="API_KEY_INVALID"}': 1,
        "slots_in_use": 1,
        "cuts_total": 1,
        "credits_charged_total": 3,
        "admin_changes_total": 2,
        "backend_seconds_count": 2,
        'queue_seconds_bucket{le="0"}': 2,
        "redis_up": 1,
    }
    assert {name: now[name] for name in expected} == expected
    assert now["backend_seconds_sum"] >= 0.059 and now["redis_seconds_count"] >= 4
    assert now['memory_used_ratio{part="leases"}'] > 0 and set(now) == names


def test_metrics_show_an_outage(start_operated, redis):
    gate = start_operated()
    gate.expect("Redis at")
    redis.stop()

    assert gate.get().status == 200
    wait_for(lambda: metrics(gate)["redis_up"] == 0, "the outage")
    assert metrics(gate)["redis_fallbacks_total"] == 1


def test_metrics_need_their_token_unless_they_are_public(start):
    gate = start(server=OPERATING + "location /m { scrapegate_metrics public; }")
    gate.expect("token was refused")

    assert (gate.get("/scrapegate/metrics").status, gate.get("/m", None).status) == (401, 200)
    assert metrics(gate)["refused_tokens_total"] == 1


def test_alerts_dashboard_and_manual_name_the_metrics_that_exist(start_jobs):
    def named(text):
        return {re.sub(r"_(bucket.*|sum|count)$|{.*", "", name) for name in text}

    def used(path, pattern=r"scrapegate_(\w+_\w+)"):
        return named(re.findall(pattern, (ROOT / path).read_text(), re.M))

    acme = start_jobs(runner=False)
    wait_for(lambda: metrics(acme.gate)["spool_up"], "the spool's size")
    worker = Worker(acme.gate)
    acme.trigger(urls(1))
    worker.report(*worker.claim(), {"waiting": 1})
    exported = named(metrics(acme.gate))
    dashboard = json.loads((ROOT / "conf/monitoring/dashboard.json").read_text())

    assert set() < used("conf/monitoring/alerts.yml") <= exported
    assert set() < used("conf/monitoring/dashboard.json") <= exported and dashboard["panels"]
    assert used("docs/monitoring.md", r"^\| `scrapegate_(\w+)") == exported


def test_the_ledger_adds_up_to_what_was_charged(start_node, redis, backend):
    gate = start_node(
        accounts=accounts(monthly_credits=99),
        http=f"include {ROOT}/conf/ledger.conf;",
        location="""access_log ledger.json scrapegate_ledger if=$ledger_entry;
            scrapegate_cost 7; scrapegate_response_limit 5; scrapegate_target $arg_url;""",
    )
    gate.get(key=WRONG_KEY), gate.get(b"/\xff?url=a.test&size=9"), gate.get("/?status=500")
    gate.get("/?url=localhost"), gate.get("/?abort&size=4")
    gate.expect("upstream prematurely closed")
    leaving = gate.send("/?hold")
    backend.wait_active(1)
    leaving.close()

    wait_for(lambda: gate.log("ledger.json").count("\n") == 5, "the ledger")
    entries = [json.loads(line) for line in gate.log("ledger.json").splitlines()]

    assert sorted(entry["cost"] for entry in entries) == [0, 0, 0, 7, 7]
    assert {(e["target"], e["bytes"]) for e in entries if e["truncated"]} == {("a.test", 5)}
    assert {(entry["route"], entry["job"]) for entry in entries} == {("/", ""), ("/%FF", "")}
    assert {(e["egress_bytes"], e["egress_refusals"]) for e in entries} == {(0, 0)}
    wait_for(lambda: redis.credits() == (14, 0), "the charges")


def test_the_ledger_has_what_a_scrape_pulled_and_was_refused(start, running, backend):
    proxy, site, private = Proxy(), running(Target(echo)), running(Target(echo, PRIVATE))
    gate = start(
        stream=stream(running(Dns()), proxy),
        http=f"include {ROOT}/conf/ledger.conf;",
        location=f"""access_log ledger.json scrapegate_ledger; {proxy.via}
            proxy_set_header X-Egress-Proxy $scrapegate_egress_url;""",
    )
    gate.send("/?hold")
    backend.wait_active(1)
    ticket = backend.seen[0].headers["x-egress-proxy"]

    with proxy.tunnel(site.address, ticket) as tunnel:
        tunnel.write(bytes(5000))
        assert len(tunnel.read(5000)) == 5000
    assert proxy.ask(private.address, ticket) == "403 PRIVATE_ADDRESS"
    backend.release()

    entry = json.loads(wait_for(lambda: gate.log("ledger.json"), "the ledger"))
    assert (entry["egress_bytes"], entry["egress_refusals"]) == (5000, 1)
