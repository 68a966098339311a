"""What a job has cost and waits for, and the list of jobs."""

import pytest

from harness.jobs import urls
from harness.work import Worker, key

REASON = {"code": "UPSTREAM_UNAVAILABLE", "message": "The scraper is unavailable."}


@pytest.fixture
def claimed(start_jobs):
    acme = start_jobs(runner=False)
    worker = Worker(acme.gate)
    job = acme.trigger(urls(5))
    return acme, worker, job, *worker.claim()


def test_the_cost_is_shown_only_if_it_covers_every_input(claimed):
    acme, worker, job, task = claimed
    assert acme.progress(job)["cost"] == 0
    for state, cost in (
        ({"done": 2, "costed": 2, "cost": 14}, 14),
        ({"done": 3, "costed": 2, "cost": 14}, None),
        ({"done": 3}, None),
    ):
        worker.report(task, state)
        assert acme.progress(job)["cost"] == cost


def test_progress_says_what_a_running_job_waits_for(claimed, redis):
    acme, worker, job, task = claimed

    def waiting():
        shown = acme.progress(job)["waiting"]
        assert acme.get("snapshots").json["snapshots"][0]["waiting"] == shown
        return shown

    for state, reason in (
        ({}, None),
        ({"waiting": 1, "waits_for": REASON}, REASON),
        ({"waiting": 0, "waits_for": REASON}, None),
    ):
        worker.claim(0)
        worker.report(task, state)
        assert waiting() == reason
    worker.report(task, {"waiting": 1})
    assert waiting()["code"] == "GATE_UNAVAILABLE"

    redis.client.delete(key("alive"))
    assert waiting()["code"] == "NO_RUNNER"
    assert acme.post(f"snapshot/{job}/cancel").json["waiting"]["code"] == "NO_RUNNER"
    worker.report(task, {"waiting": 1, "waits_for": REASON}, end="failed")
    assert waiting() is None


def test_a_short_page_of_jobs_reads_only_its_own(start_jobs, redis):
    acme = start_jobs(runner=False)
    worker = Worker(acme.gate)
    jobs = sorted((worker.claim(0) or acme.trigger(urls(1)) for _ in range(30)), reverse=True)
    acme.delete(jobs.pop(4))

    def page(query):
        before = redis.calls("hget")
        listed = acme.get(f"snapshots?{query}").json
        return [one["snapshot_id"] for one in listed["snapshots"]], redis.calls("hget") - before

    listed, reads = page("limit=2")
    assert listed == jobs[:2] and reads < 10
    assert page("limit=3&skip=3")[0] == jobs[3:6]
    assert page("limit=1&status=ready")[0] == []
    assert acme.get("snapshots?limit=1&with_total").json["total"] == 29
