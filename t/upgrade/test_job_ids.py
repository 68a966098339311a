"""A backend's ids and servers, with gates and runners of both builds on one Redis."""

from released import NEW, OLD
from servers import Scraper

from harness.admin import Admin
from harness.gate import KEY, OTHER_KEY
from harness.system import wait_for


def balance(gate, workspace):
    credits = Admin(gate).get(f"/workspaces/{workspace}/credits").json
    return credits["used"], credits["reserved"]


def access(gate, job):
    return [gate.get(f"/jobs/{job}", key).code for key in (KEY, OTHER_KEY)]


def test_an_id_that_is_used_again_changes_hands(start_build, start_runner, builds, redis, backend):
    """The second start, or else the runner's claim, goes through a new gate."""
    first, second = (start_build(build, redis.url) for build in builds)
    start_runner(first, builds[0])
    job = first.post({}, "/start").json["id"]
    backend.jobs[job]["pages"] = 3
    polls = len(backend.seen) + 2
    wait_for(lambda: len(backend.seen) >= polls, "a report")

    backend.jobs.clear()
    assert second.post({}, "/start", key=OTHER_KEY).json["id"] == job
    # After an old gate's start, the first job may be polled until the second is claimed.
    if builds[1] == NEW:
        backend.jobs[job]["pages"] = 8

    wait_for(lambda: balance(first, "acme") == (3, 0), "the first job's end")
    assert access(first, job) == access(second, job) == ["JOB_NOT_FOUND", 200]
    backend.jobs[job] = {"status": "completed", "pages": 9}
    wait_for(lambda: balance(first, "other") == (9, 0), "the second job's end")


def test_an_old_job_is_found_on_its_server(start_build, start_runner, redis, backend, running):
    old = start_build(OLD, redis.url)
    runner = start_runner(old, OLD)
    job = old.post({}, "/start").json["id"]
    backend.jobs[job] = {"status": "completed", "pages": 7}
    wait_for(lambda: balance(old, "acme") == (7, 0), "the job's end")
    runner.drain()

    second = running(Scraper())
    upstream = f"server 127.0.0.1:{backend.port};"
    gate = start_build(NEW, redis.url, backend=second.port, upstream=upstream, workers=1)
    start_runner(gate, NEW)
    assert {gate.get(f"/jobs/{job}").json["pages"] for _ in range(4)} == {7}

    assert gate.post({}, "/start", key=OTHER_KEY).json["id"] == job
    for key, status in ((KEY, "completed"), (OTHER_KEY, "running")):
        assert {gate.get(f"/jobs/{job}", key).json["status"] for _ in range(4)} == {status}
    assert access(old, job) == [200, "JOB_NOT_FOUND"]


def test_an_old_runner_ends_a_job_that_never_ran_for_free(
    start_build, start_runner, redis, scraper
):
    route = """location = /schedule {
        scrapegate on;
        scrapegate_job_start id=id "status=/status/{id}" done=is:finished slots=1
                             unstarted=was:pending;
        proxy_pass http://scrapers;
    }
    location = /cancel {
        scrapegate lookup;
        scrapegate_job_owner id cancel;
        proxy_pass http://scrapers;
    }"""
    scraper.answer = lambda seen: {"id": "a", "was": "pending"}
    gate = start_build(NEW, redis.url, backend=scraper.port, server=route)
    start_runner(gate, OLD)
    gate.post({}, "/schedule")
    assert balance(gate, "acme") == (0, 1)

    assert gate.post({"id": "a"}, "/cancel").status == 200

    wait_for(lambda: balance(gate, "acme") == (0, 0), "the job's end")
