"""The quota, deletion and a job's inputs, beside released gates and runners."""

import math

from released import NEW, OLD

from harness.admin import Admin
from harness.jobs import Customer, urls
from harness.system import wait_for


def used(gate):
    return Admin(gate).get("/workspaces/acme/usage").json["storage"]["used"]


def balance(gate):
    credits = Admin(gate).get("/workspaces/acme/credits").json
    return credits["used"], credits["reserved"]


def test_the_sum_follows_jobs_that_an_old_gate_makes_runs_and_expires(
    start_build, start_runner, redis, tmp_path
):
    old, new = (start_build(build, redis.url) for build in (OLD, NEW))
    start_runner(old, OLD)
    jobs = [Customer(gate).run(urls(10)) for gate in (new, old, old)]

    def on_disk():
        return sum(file.stat().st_size for file in tmp_path.glob("v1/*/results.*"))

    wait_for(lambda: used(new) == on_disk() > 0, "the recount")
    redis.client.zadd("sg:{~jobs}:v1:due", {jobs[0]: 1})
    wait_for(lambda: not (tmp_path / "v1" / jobs[0]).exists(), "the job's expiry")
    wait_for(lambda: used(new) == on_disk() > 0, "the recount")
    assert Customer(new).progress(jobs[1])["cost"] is None


def test_an_old_gate_and_runner_end_a_deleted_job(
    start_build, start_runner, store, backend, tmp_path
):
    old, new = (start_build(build, store) for build in (OLD, NEW))
    start_runner(old, OLD)
    backend.permits = 10
    job = Customer(new).trigger(urls(30))
    wait_for(lambda: Customer(new).progress(job)["done"] == 10, "the first records")

    assert Customer(new).delete(job).json["records"] == 10
    backend.permits = math.inf
    wait_for(lambda: Customer(old).get(f"progress/{job}").code == "JOB_NOT_FOUND", "its end")
    wait_for(lambda: balance(new) == (10, 0), "the refund")
    assert (used(new), list(tmp_path.glob("v1/*"))) == (0, [])


def test_an_old_runner_keeps_no_pending_inputs(start_build, start_runner, redis, tmp_path):
    gate = start_build(NEW, redis.url, {"monthly_credits": 3})
    start_runner(gate, OLD)
    acme = Customer(gate)
    job = acme.run(urls(10))
    wait_for(lambda: not (tmp_path / "v1" / job / "inputs").exists(), "their removal")

    assert acme.get(f"snapshot/{job}/inputs?state=pending").code == "STATE_CONFLICT"
    assert acme.get(f"snapshot/{job}/inputs?state=failed").json == []


def test_an_old_gate_serves_a_workspace_with_a_quota_and_keeps_it(start_build, start_runner, redis):
    old, new = (start_build(build, redis.url) for build in (OLD, NEW))
    start_runner(old, OLD)
    key = Admin(new).customer("shop", storage_bytes=0)

    assert Customer(old, key).post("trigger", urls(1)).status == 200
    assert Admin(old).patch("/workspaces/shop", {"concurrency": 2}).status == 200
    assert Admin(new).get("/workspaces/shop").json["storage_bytes"] == 0
    assert Customer(new, key).post("trigger", urls(1)).code == "STORAGE_EXCEEDED"
