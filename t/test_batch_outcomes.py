"""A batch tries a blocked or failed target again, and then says what the target answered."""

import pytest

from harness.jobs import Runner, inputs_of
from harness.sites import ROUTE, Sites, in_order, pages
from harness.system import wait_for


@pytest.fixture
def scraper(running):
    return running(Sites())


def test_a_target_has_three_attempts_and_its_error_is_free_and_can_be_retried(
    start_jobs, scraper, redis
):
    scraper.targets = {
        "blocks.test": {"status": 403},
        "fails.test": {"status": 500},
        "throttles.test": {"status": 429, "retry_after": 2},
        "times-out.test": {"ok": False},
        "recovers.test": {"status": 503},
    }
    failing = [one for host in list(scraper.targets)[:4] for one in pages(host, 1)]
    acme = start_jobs(settings={"location": ROUTE})
    job = acme.trigger(failing + pages("recovers.test", 1) + pages("well.test", 1))
    wait_for(lambda: scraper.times["recovers.test"])
    del scraper.targets["recovers.test"]

    assert acme.finish(job)["cost"] == 2
    errors = [line for line in acme.records(job) if "error" in line]
    assert sorted(errors, key=lambda line: line["input"]["url"]) == [
        {"input": one, "error_code": code, "error": message, **status}
        for one, (code, message, status) in zip(
            failing,
            [
                ("TARGET_BLOCKED", "The target answered with status 403.", {"target_status": 403}),
                ("TARGET_FAILED", "The target answered with status 500.", {"target_status": 500}),
                ("TARGET_BLOCKED", "The target answered with status 429.", {"target_status": 429}),
                ("TARGET_FAILED", "The scraper could not get the page.", {}),
            ],
            strict=True,
        )
    ]
    assert [len(scraper.times[host]) for host in scraper.targets] == [3] * 4
    assert scraper.times["throttles.test"][1] - scraper.times["throttles.test"][0] >= 1.99
    assert redis.credits() == (2, 0)

    scraper.targets = {}
    again = acme.post(f"snapshot/{job}/retry").json["snapshot_id"]
    assert acme.finish(again)["records"] == 4
    assert in_order(inputs_of(acme.records(again))) == failing


@pytest.mark.parametrize("count", [1, 600])
def test_blocked_targets_are_no_outage_and_rest_under_the_next_runner_too(
    start_jobs, scraper, running, count
):
    scraper.targets = {"blocks.test": {"status": 429, "retry_after": 86400}}
    acme = start_jobs({"concurrency": 20}, {"location": ROUTE})
    job = acme.trigger(pages("blocks.test", count) + pages("well.test", 20))

    waiting = wait_for(lambda: acme.progress(job)["waiting"], "the job to wait")
    assert waiting["code"] == "TARGET_BUSY"
    assert (acme.progress(job)["records"], acme.progress(job)["errors"]) == (20, 0)

    acme.gate.runner.drain()
    running(Runner(acme.gate))
    acme.run(pages("well.test", 1))
    assert len(scraper.times["blocks.test"]) == count


def test_the_outcome_and_the_cost_of_a_large_answer_come_from_its_trailers(
    start_jobs, scraper, redis, running
):
    """The sizes end an answer at many points of the piece that is being written to disk."""
    inputs = [{"url": f"https://a.test/{n}", "size": 1100000 + 4099 * n} for n in range(20)]
    blocked = set()

    def answer(seen):
        url, size = seen.json["url"], seen.json["size"]
        status = 200 if url in blocked or size % 2 else 403
        blocked.add(url)
        return {"html": "x" * size, "status": status}

    scraper.answer = answer
    acme = start_jobs({"concurrency": 10}, {"location": ROUTE}, runner=False)
    running(Runner(acme.gate, "--memory", "32m", "--parallel", 1024))
    job = acme.trigger(inputs, "custom_output_fields=status")

    assert acme.finish(job)["cost"] == 20
    assert acme.get(f"snapshot/{job}").json == [{"status": 200}] * 20
    assert redis.credits() == (20, 0)


def test_a_scrapers_own_failure_is_not_taken_for_the_targets(start_jobs, scraper):
    answers = [(404, {}), (202, {"page": 1})]
    scraper.answer = lambda seen: answers[int(seen.json["url"][-1])]
    acme = start_jobs(settings={"location": "scrapegate_cost 1; scrapegate_charge_on 200;"})

    missing, accepted = acme.records(acme.run(pages("a.test", 2)))
    assert (missing["error_code"], accepted["page"], len(scraper.seen)) == ("HTTP_404", 1, 2)
