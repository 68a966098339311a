"""Trouble that is not an input's fault spends none of its attempts."""

import time
from collections import Counter

import pytest

from harness.jobs import Runner, inputs_of, urls
from harness.system import wait_for

REFUSED = "while connecting to upstream"


def waits_for(customer, job):
    return wait_for(lambda: customer.progress(job)["waiting"], "the job to wait")["code"]


def number(seen):
    return int(seen.json["url"].rpartition("/")[2])


def assert_whole(customer, job, count, redis):
    progress = customer.finish(job)
    assert (progress["records"], progress["errors"], progress["waiting"]) == (count, 0, None)
    assert inputs_of(customer.records(job)) == urls(count)
    assert redis.credits() == (count, 0)


@pytest.mark.parametrize("count", [1, 60])
def test_a_backend_that_is_down_is_waited_for_past_the_outage_wait(
    start_jobs, scraper, redis, running, count
):
    acme = start_jobs(runner=False)
    acme.gate.expect(REFUSED)
    running(Runner(acme.gate, "--outage-wait", "1s"))
    scraper.stop()
    job = acme.trigger(urls(count))

    assert waits_for(acme, job) == "UPSTREAM_UNAVAILABLE"
    wait_for(lambda: acme.gate.log().count(REFUSED) >= min(count + 4, 18), "probes")
    scraper.start()
    assert_whole(acme, job, count, redis)


@pytest.mark.parametrize(("status", "count"), [(500, 9), (502, 9), (503, 9), (429, 9), (503, 1)])
def test_a_backend_that_fails_every_input_is_probed(start_jobs, scraper, redis, status, count):
    scraper.answer = lambda seen: (status, {})
    acme = start_jobs({"concurrency": 10})
    job = acme.trigger(urls(count))

    assert waits_for(acme, job) == f"HTTP_{status}"
    wait_for(lambda: len(scraper.seen) > (3 if count == 1 else 2 * count + 2), "probes")
    scraper.answer = lambda seen: {}
    assert_whole(acme, job, count, redis)


def test_batches_take_turns_to_probe_a_backend_that_is_down(start_jobs, scraper):
    acme = start_jobs({"concurrency": 30})
    acme.gate.expect(REFUSED)
    scraper.stop()
    jobs = [acme.trigger(urls(1)) for _ in range(30)]
    assert {waits_for(acme, job) for job in jobs} == {"UPSTREAM_UNAVAILABLE"}

    began, before = time.monotonic(), acme.gate.log().count(REFUSED)
    wait_for(lambda: acme.gate.log().count(REFUSED) >= before + 12, "probes")
    assert time.monotonic() - began >= 1.5
    scraper.start()
    assert {acme.finish(job)["records"] for job in jobs} == {1}


def test_inputs_that_a_rule_refuses_are_no_probes(start_jobs, scraper):
    acme = start_jobs({"concurrency": 10}, {"location": "scrapegate_target url;"})
    acme.gate.expect(REFUSED)
    scraper.stop()
    job = acme.trigger(urls(10) + [{"url": "https://[::1]/"}] * 300 + urls(50))
    wait_for(lambda: acme.progress(job)["errors"] == 300, "the refusals")

    scraper.start()
    assert acme.finish(job)["records"] == 60


def test_an_outage_is_probed_with_one_input_at_a_time(start_jobs, scraper):
    scraper.answer = lambda seen: (503, {})
    acme = start_jobs({"concurrency": 20})
    assert waits_for(acme, acme.trigger(urls(1000))) == "HTTP_503"

    began, before = time.monotonic(), len(scraper.seen)
    wait_for(lambda: len(scraper.seen) >= before + 6)
    assert before < 40 and time.monotonic() - began >= 1


@pytest.mark.parametrize("status", [500, 503])
def test_inputs_that_always_fail_end_among_others_that_do_not(start_jobs, scraper, redis, status):
    scraper.answer = lambda seen: (status if number(seen) in (0, 70) else 200, {})
    acme = start_jobs()
    job = acme.run(urls(200))

    failed = [one for one in acme.records(job) if "error" in one]
    assert inputs_of(failed) == [urls(200)[0], urls(200)[70]]
    assert Counter(map(number, scraper.seen)).most_common(2) == [(0, 3), (70, 3)]
    assert redis.credits() == (198, 0)


@pytest.mark.parametrize(("status", "count"), [(503, 1), (500, 12)])
def test_a_job_whose_inputs_all_fail_ends_after_the_outage_wait(
    start_jobs, scraper, redis, running, status, count
):
    scraper.answer = lambda seen: (status, {})
    acme = start_jobs({"concurrency": 12}, runner=False)
    running(Runner(acme.gate, "--outage-wait", "1s"))

    progress = acme.progress(acme.run(urls(count)))
    assert (progress["status"], progress["errors"], progress["waiting"]) == ("ready", count, None)
    assert redis.credits() == (0, 0)


def test_a_backend_that_takes_fewer_than_the_plans_slots_loses_no_input(start_jobs, scraper, redis):
    answer, working = scraper._answer, []

    async def limited(seen, *others):
        if len(working) >= 4:
            return b"HTTP/1.1 429 Busy\r\nContent-Length: 0\r\n\r\n"
        working.append(seen)
        try:
            return await answer(seen, *others)
        finally:
            working.pop()

    scraper._answer, scraper.delay = limited, 0.05
    acme = start_jobs({"concurrency": 20})
    assert_whole(acme, acme.trigger(urls(300)), 300, redis)
    assert 300 < len(scraper.seen) < 900


@pytest.mark.parametrize("count", [1, 30])
def test_retry_after_is_obeyed(start_jobs, scraper, redis, count):
    answer, times = scraper._answer, []

    async def later(seen, *others):
        times.append(time.monotonic())
        if len(times) <= min(count, 10):
            return b"HTTP/1.1 429 Busy\r\nRetry-After: 3\r\nContent-Length: 0\r\n\r\n"
        return await answer(seen, *others)

    scraper._answer = later
    acme = start_jobs({"concurrency": 10})
    assert_whole(acme, acme.trigger(urls(count)), count, redis)
    assert times[min(count, 10)] - times[0] >= 3


def test_credits_that_others_have_reserved_are_waited_for(start_jobs, backend, redis):
    held = "location /held { scrapegate on; scrapegate_cost 10; proxy_pass http://scrapers; }"
    acme = start_jobs({"monthly_credits": 10}, {"backend": backend.port}, server=held)
    direct = acme.gate.send("/held?hold&status=500")
    backend.wait_active(1)
    job = acme.trigger(urls(10))

    assert waits_for(acme, job) == "CREDITS_EXHAUSTED"
    backend.release()
    assert_whole(acme, job, 10, redis)
    direct.close()


def test_errors_give_their_credits_to_later_inputs(start_jobs, scraper, redis):
    scraper.answer = lambda seen: [] if number(seen) < 10 else {}
    acme = start_jobs({"monthly_credits": 6})

    progress = acme.progress(acme.run(urls(15)))
    assert [progress[name] for name in ("status", "records", "cost")] == ["ready", 5, 5]
    assert redis.credits() == (5, 0)


def test_reloads_that_break_scrapes_off_spend_no_attempt(start_jobs, backend, redis):
    settings = {"backend": backend.port, "main": "worker_shutdown_timeout 50ms;"}
    acme = start_jobs(settings=settings, scrape="/scrape?hold")
    acme.gate.expect("open socket", "aborting")
    job = acme.trigger(urls(4))

    for reloads in range(1, 4):
        wait_for(lambda n=reloads: len(backend.seen) >= 4 * n and backend.active == 4)
        acme.gate.reload()
    wait_for(lambda: len(backend.seen) >= 16 and backend.active == 4)
    backend.release()
    assert_whole(acme, job, 4, redis)


def test_a_job_that_waits_can_be_cancelled_and_survives_its_runner(start_jobs, scraper, running):
    acme = start_jobs()
    acme.gate.expect(REFUSED)
    scraper.stop()
    job = acme.trigger(urls(20))
    waits_for(acme, job)
    acme.gate.runner.drain()
    running(Runner(acme.gate))
    assert waits_for(acme, job) == "UPSTREAM_UNAVAILABLE"

    acme.post(f"snapshot/{job}/cancel")
    progress = acme.finish(job)
    assert (progress["stopped"]["code"], progress["waiting"]) == ("CANCELLED", None)
    assert acme.get(f"snapshot/{job}/inputs?state=pending").json == urls(20)
