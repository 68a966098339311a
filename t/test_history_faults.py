"""The history through outages, evictions and deletions."""

from pathlib import Path

import pytest

from harness.admin import OPERATING, Admin
from harness.gate import PROTOCOLS, accounts
from harness.history import charge, credits_by, joined, journal, own, sums, today
from harness.system import wait_for
from harness.work import Worker

PLAN = accounts(monthly_credits=10**6, rate="100000/10s")
JOB = """location = /start {
    scrapegate on;
    scrapegate_job_start id=id "status=/jobs/{id}" done=status:completed cost=pages slots=1;
    proxy_pass http://scrapers;
}"""


def rows(gate, query=""):
    return joined(lambda path: own(gate, path), f"history?{query}")


def test_reloads_in_an_outage_fill_no_table_and_lose_no_charge(start, relay, redis):
    gate = start(
        redis=relay.url,
        workers=1,
        http="scrapegate_memory 1m; scrapegate_history;",
        server=OPERATING,
        location="scrapegate_cost 2;",
        accounts=PLAN,
    )
    gate.expect("scrapegate: .*Redis")
    relay.stop()
    wait_for(lambda: "is unavailable" in gate.log(), "the outage")
    old = set()

    # The table has about 850 records.
    for _ in range(5):
        assert set(gate.codes(220)) == {200}
        old |= gate.workers()
        gate.reload()
    wait_for(lambda: not any(Path(f"/proc/{pid}").exists() for pid in old), "the old workers")
    assert set(gate.codes(220)) == {200}
    relay.start()

    wait_for(lambda: redis.credits() == (2 * 1320, 0), "the charges")
    assert sums(rows(gate))[:2] == (1320, 2 * 1320)


def test_a_short_outage_keeps_the_details(start, relay, redis):
    gate = start(
        redis=relay.url, workers=1, http="scrapegate_history;", server=OPERATING, accounts=PLAN
    )
    gate.expect("scrapegate: .*Redis")
    relay.stop()
    wait_for(lambda: "is unavailable" in gate.log(), "the outage")
    answers = [gate.get(f"/?status={status}") for status in (200, 500, 200)]
    relay.start()

    wait_for(lambda: redis.client.zcard("sg:{acme}:v1:journal") == 3, "the settlements")
    gate.wait_for_redis()
    shown = [own(gate, f"requests/{one.headers['x-request-id']}").json for one in answers]
    assert [(one["outcome"], one["cost"]) for one in shown] == [("ok", 1), ("failed", 0), ("ok", 1)]
    assert credits_by(rows(gate, "by=key"), "key") == {"one": 2}


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_client_that_hangs_up_is_in_the_history(start_operated, backend, protocol):
    gate = start_operated(http="scrapegate_history;", accounts=PLAN)
    leaving = gate.send("/caf%C3%A9?hold", protocol=protocol)
    backend.wait_active(1)
    leaving.close()

    (shown,) = wait_for(lambda: own(gate, "requests").json["requests"], "the settlement")
    assert (shown["outcome"], shown["cost"], shown["route"]) == ("abandoned", 1, "/caf%C3%A9")


def test_a_request_that_was_dropped_shows_no_wrong_cost(start_operated, redis):
    gate = start_operated(http="scrapegate_history;", accounts=PLAN)
    refund, (session, at) = charge(today(), -5), charge(today(), 2)
    session = session.replace("\t\t/scrape", "\tsession\t/scrape") + "\t40"
    journal(redis.client, [refund, (session, at)])

    assert own(gate, f"requests/{refund[0].split()[1]}").status == 404
    assert own(gate, f"requests/{session.split()[1]}").json["cost"] == 42
    assert sums(rows(gate))[1] == -3


def test_a_scrape_that_outlives_its_workspace_leaves_nothing(start_operated, redis, backend):
    gate = start_operated(workers=1, http="scrapegate_history; scrapegate_lease_ttl 1s;")
    admin, leases = Admin(gate), "sg:{shop}:v1:leases"
    held = gate.send("/?hold", admin.customer("shop", monthly_credits=100))
    backend.wait_active(1)

    assert admin.delete("/workspaces/shop").status == 204
    before = redis.client.zrange(leases, 0, -1, withscores=True)
    wait_for(lambda: redis.client.zrange(leases, 0, -1, withscores=True) != before, "a renewal")
    backend.release()

    assert held.answer().status == 200
    assert [key for key in redis.client.keys("*{shop}*") if redis.client.ttl(key) == -1] == []


def test_a_free_job_has_the_outcome_of_its_end(start_jobs, scraper):
    gate = start_jobs(settings={"http": "scrapegate_history;"}, server=JOB, runner=False).gate
    worker = Worker(gate)

    for name, end, outcomes in [("j1", "ready", {"ok"}), ("j2", "failed", {"ok", "failed"})]:
        scraper.answer = lambda seen, name=name: {"id": name}
        assert gate.post({}, "/start").status == 200
        worker.report(wait_for(worker.claim)[0], {}, end=end, charge=0)

        assert own(gate, f"requests/{name}").json["cost"] == 0
        assert {row["outcome"] for row in rows(gate, "by=outcome")} == outcomes
