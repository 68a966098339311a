"""In a batch, a slow site holds up no other. t/bench/jobs.py measures the speeds."""

import json

import pytest

from harness.jobs import Runner, inputs_of
from harness.sites import ROUTE, Sites, in_order, pages
from harness.system import wait_for
from harness.work import key


@pytest.fixture
def scraper(running):
    return running(Sites())


@pytest.fixture
def start_limited(start_jobs):
    def start(*limits, slots=5, **options):
        http = "".join(f"scrapegate_target_limit {limit};" for limit in limits)
        settings = {"http": http + "scrapegate_lease_ttl 1s;", "location": ROUTE}
        return start_jobs({"concurrency": slots}, settings, **options)

    return start


def state_of(redis, job):
    return json.loads(json.loads(redis.client.hget(key("tasks"), job))["state"])


def refusals(gate):
    return (gate.directory / "access.log").read_text().count('"status":"503"')


def stalls_at(customer, job, done):
    def stalled():
        progress = customer.progress(job)
        return progress["done"] == done and progress["waiting"]

    assert wait_for(stalled, f"the job to wait with {done} done")["code"] == "TARGET_BUSY"


@pytest.mark.parametrize("slots", [2, 200])
def test_the_inputs_behind_slow_sites_run_and_the_rest_stay_pending(
    start_limited, scraper, redis, slots
):
    slow = pages("one.test", 2000) + [{"url": f"https://w{n}.many.test/"} for n in range(2000)]
    slow += [one for n in range(40) for one in pages(f"site{n}.test", 20)]
    acme = start_limited("* rate=1/1h", "fast.test rate=100000/s", slots=slots)
    job = acme.trigger(slow + pages("fast.test", 100))

    stalls_at(acme, job, 142)
    assert refusals(acme.gate) <= 3 * slots + 2 * 42
    assert len(json.dumps(state_of(redis, job))) < 1000
    assert "waits" not in acme.gate.runner.log()

    acme.post(f"snapshot/{job}/cancel")
    assert acme.finish(job)["errors"] == 0
    done = {one["url"] for one in inputs_of(acme.records(job))}
    pending = acme.get(f"snapshot/{job}/inputs?state=pending").json
    assert pending == [one for one in slow if one["url"] not in done]
    assert (len(done), len(scraper.seen), redis.credits()) == (142, 142, (142, 0))


def test_deferred_inputs_outlive_a_crash_an_empty_redis_and_a_resume(
    start_limited, scraper, redis, running
):
    inputs = pages("slow.test", 600) + pages("fast.test", 30)
    acme = start_limited("slow.test rate=1/1h")
    acme.gate.expect(r"\[(warn|error)\]")
    job = acme.trigger(inputs)
    stalls_at(acme, job, 31)

    acme.gate.runner.kill()
    redis.client.flushall()
    running(Runner(acme.gate))
    stalls_at(acme, job, 32)

    acme.post(f"snapshot/{job}/cancel")
    acme.finish(job)
    acme.gate.reload(http="")
    assert acme.post(f"snapshot/{job}/resume").status == 200

    assert acme.finish(job)["records"] == 630
    assert in_order(inputs_of(acme.records(job))) == in_order(inputs)
    assert (len(scraper.seen), redis.credits()) == (630, (599, 0))
    assert "deferred" not in state_of(redis, job)


def test_a_site_in_backoff_spends_no_attempt_of_those_that_wait(start_limited, scraper):
    scraper.targets = {"slow.test": {"status": 429, "retry_after": 4}}
    acme = start_limited("slow.test concurrency=1", slots=2)
    job = acme.trigger(pages("slow.test", 30) + pages("fast.test", 10))
    wait_for(lambda: scraper.times["slow.test"])
    scraper.targets = {}

    assert acme.finish(job)["records"] == 40
    assert len(scraper.times["slow.test"]) == 31 and refusals(acme.gate) <= 4


def test_an_input_that_the_scraper_fails_on_still_ends(start_limited, scraper):
    scraper.answer = lambda seen: (502 if seen.json["url"].endswith("/3") else 200, {})
    acme = start_limited("slow.test rate=100/s")
    job = acme.run(pages("slow.test", 50))

    assert [line.get("error_code") for line in acme.records(job)[2:5]] == [None, "HTTP_502", None]


def test_a_host_with_a_limit_of_its_own_does_not_wait_with_its_domain(start_limited):
    acme = start_limited("shop.test rate=5/s", "api.shop.test rate=100000/s", slots=2)
    job = acme.trigger(pages("www.shop.test", 1000) + pages("api.shop.test", 200))

    wait_for(lambda: acme.progress(job)["done"] > 200, "the other host")


def test_a_batch_that_waits_leaves_its_slots_to_the_workspaces_others(start_limited, scraper):
    acme = start_limited("slow.test rate=1/1h", slots=6)
    stalls_at(acme, acme.trigger(pages("slow.test", 100)), 1)

    scraper.delay = 60
    acme.trigger(pages("fast.test", 100))
    scraper.wait_active(6)


def test_a_batch_that_no_target_holds_up_keeps_its_order(start_limited, scraper):
    inputs = pages("a.test", 20) + pages("b.test", 20)
    acme = start_limited("* concurrency=5", slots=1)

    assert inputs_of(acme.get(f"snapshot/{acme.run(inputs)}").json) == inputs


def test_a_wait_for_redis_is_not_taken_for_a_wait_for_the_site(start_jobs, redis, relay):
    """Redis forgets its scripts while the question for the first input is on its way."""
    inputs = pages("a.test", 20) + pages("b.test", 20)
    limit = "scrapegate_target_limit * concurrency=5;"
    settings = {"redis": f"{relay.url} timeout=30s", "http": limit, "location": ROUTE}
    acme = start_jobs({"concurrency": 1}, settings)
    acme.run(inputs[:1])

    relay.hold = b"permits"
    job = acme.trigger(inputs)
    wait_for(lambda: relay.has_held, "the question")
    redis.client.script_flush()
    relay.hold = None
    acme.finish(job)

    assert inputs_of(acme.get(f"snapshot/{job}").json) == inputs
