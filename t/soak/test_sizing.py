"""The sizing of the usage under traffic that keeps to the clock, with scrapes of a second."""

import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.admin import OPERATING, Admin
from harness.arrivals import Traffic
from harness.gate import KEY, accounts, key_entry
from harness.jobs import urls
from harness.system import wait_for

STEADY = [n / 10 for n in range(100)]


def at_random(rate, seconds):
    chance = random.Random(1)
    return [chance.uniform(0, seconds) for _ in range(rate * seconds)]


def clients(differ, least=6, **options):
    return 4, {"differ": differ}, lambda t: t.clients(6, 12, **options), (least, 7)


# The slots, the options of the traffic, what it does, and the bounds of the slots needed.
CASES = {
    "steady": (5, {}, lambda t: t.at(STEADY), (10, 12)),
    "steady-bodies": (5, {"differ": "body"}, lambda t: t.at(STEADY), (10, 12)),
    "steady-passing": (50, {}, lambda t: t.at(STEADY), (10, 12)),
    "steady-short": (1, {"ms": 300}, lambda t: t.at(STEADY), (3, 4)),
    "steady-long": (5, {"ms": 3000}, lambda t: t.at([n / 3 for n in range(30)]), (9, 11)),
    "random": (5, {}, lambda t: t.at(at_random(10, 10)), (12, 19)),
    "burst": (5, {}, lambda t: t.at([0] * 20), (19, 21)),
    "burst-alike": (5, {"differ": None}, lambda t: t.at([0] * 20), (19, 21)),
    "burst-passing": (50, {}, lambda t: t.at([0] * 20), (19, 21)),
    "clients": clients("url"),
    "clients-bodies": clients("body", keep_alive=False),
    "clients-closing": clients("url", keep_alive=False),
    "clients-alike": clients(None),
    # Nothing tells these clients apart, so a new request may pass for another's retry.
    "clients-alike-closing": clients(None, 5, keep_alive=False),
    "clients-one-by-one": clients("url", apart=0.63),
    "clients-alike-one-by-one": clients(None, 5, keep_alive=False, apart=0.13),
    "clients-impatient": clients("url", retry=0.02),
}


def run_cases(start, nodes, policy):
    """Runs all at once, each in a workspace of its own, and returns their usage."""
    everyone = {
        "version": 1,
        "plans": {name: {"concurrency": c[0], "rate": "9999/1s"} for name, c in CASES.items()},
        "workspaces": {
            name: {"plan": name, "keys": [key_entry(f"sk_{name}_key", "one")]} for name in CASES
        },
    }
    location = f"scrapegate_concurrency {policy};"
    gates = [start(accounts=everyone, server=OPERATING, location=location) for _ in range(nodes)]

    def run(name):
        _, options, send, _ = CASES[name]
        send(Traffic(gates, f"sk_{name}_key", **options))

    with ThreadPoolExecutor(len(CASES)) as threads:
        list(threads.map(run, CASES))
    time.sleep(1)
    return {name: Admin(gates[0]).get(f"/workspaces/{name}/usage").json for name in CASES}


def wrong_sizes(usages):
    needed = {name: usage["sizing"]["slots_needed_at_p95"] for name, usage in usages.items()}
    print(needed)
    return {n: got for n, got in needed.items() if not CASES[n][3][0] <= got <= CASES[n][3][1]}


@pytest.mark.parametrize("policy", ["reject", "queue"])
def test_the_slots_needed_are_what_would_be_in_flight(start_either, policy):
    assert wrong_sizes(run_cases(start_either, 1, policy)) == {}


@pytest.mark.parametrize("policy", ["reject", "queue"])
def test_so_they_are_over_two_nodes(start_node, policy):
    assert wrong_sizes(run_cases(start_node, 2, policy)) == {}


def test_the_rate_is_that_of_arrivals_while_the_queue_grows(start_node):
    gate = start_node(
        accounts=accounts(rate="9999/1s"),
        server=OPERATING,
        location="scrapegate_concurrency queue;",
    )
    with ThreadPoolExecutor(1) as thread:
        sending = thread.submit(Traffic([gate], KEY).at, STEADY)
        time.sleep(8)
        usage = gate.get("/scrapegate/usage").json
        sending.result()

    assert usage["requests"]["per_second"] == pytest.approx(10, abs=0.7)
    assert usage["concurrency"]["waiting"] == pytest.approx(38, abs=6)
    assert (usage["sizing"]["slots_needed_at_p95"], usage["diagnosis"]) in [
        (slots, "queued") for slots in (10, 11, 12)
    ]


def test_what_waits_is_shown_for_as_long_as_it_does(start_either, backend):
    gate = start_either(server=OPERATING, location="scrapegate_concurrency queue timeout=1m;")
    gate.expect("exited on signal 9", "died")
    for _ in range(12):
        gate.send("/?hold")

    def waiting():
        return Admin(gate).get("/workspaces/acme/usage").json["concurrency"]["waiting"]

    wait_for(lambda: waiting() == 7, "the queue")
    two_periods_later = time.monotonic() + 11
    while time.monotonic() < two_periods_later:
        assert waiting() == 7
        time.sleep(0.05)

    gate.kill_workers()
    time.sleep(10)

    assert waiting() == 0


@pytest.mark.parametrize("batch", [5, 2000])
def test_direct_load_is_sized_after_a_batch_and_beside_one(start_jobs, backend, batch):
    settings = {"backend": backend.port, "location": "scrapegate_concurrency queue;"}
    acme = start_jobs({"concurrency": 10}, settings, scrape="/scrape?delay=400")
    acme.trigger(urls(batch))
    time.sleep(3)

    Traffic([acme.gate], KEY, ms=400).at([n / 40 for n in range(100)])
    acme.trigger(urls(2000))
    time.sleep(20)

    usage = acme.gate.get("/scrapegate/usage").json
    print(usage["sizing"], usage["causes"])
    assert 14 <= usage["sizing"]["slots_needed_at_p95"] <= 19
    assert usage["diagnosis"] == "queued"
    assert ("own_batch" in [c["code"] for c in usage["causes"]]) == (batch == 2000)
