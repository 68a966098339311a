"""Checkpoints and notes beside the released gates and runners, which know of neither."""

from released import NEW, OLD
from servers import records

from harness.jobs import Customer, urls
from harness.recovery import listed, scan
from harness.system import wait_for
from harness.work import Worker


def test_the_released_programs_run_and_remove_a_restored_job(
    start_build, start_runner, redis, tmp_path
):
    old, new = (start_build(build, redis.url) for build in (OLD, NEW))
    Worker(new)
    job = Customer(new).trigger(urls(20))
    redis.client.flushall()
    assert scan(new) == 1

    start_runner(old, OLD)
    assert Customer(old).finish(job)["status"] == "ready"
    assert Customer(old).records(job) == records(urls(20))
    assert scan(new) == 0

    redis.client.zadd("sg:{~jobs}:v1:due", {job: 1})
    wait_for(lambda: not (tmp_path / "v1" / job).exists(), "the removal")
    assert scan(new) == 0


def test_a_job_that_the_released_runner_has_ended_does_not_run_again(
    start_build, start_runner, redis, backend, tmp_path
):
    gate = start_build(NEW, redis.url)
    start_runner(gate, OLD)
    acme = Customer(gate)
    job = acme.run(urls(3))
    wait_for(lambda: not (tmp_path / "v1" / job / "inputs").exists(), "the end")
    redis.client.flushall()

    assert acme.finish(job)["stopped"]["code"] == "PROGRESS_LOST"
    assert acme.post(f"snapshot/{job}/resume").code == "STATE_CONFLICT"
    assert len(backend.seen) == 3


def test_a_job_of_the_released_gate_is_restored_from_the_runners_checkpoint(
    start_build, start_runner, redis
):
    old, new = (start_build(build, redis.url) for build in (OLD, NEW))
    start_runner(new, NEW)
    job = Customer(old).run(urls(5))
    redis.client.flushall()

    wait_for(lambda: listed(Customer(old)) == {job: "ready"}, "the scan")
    assert Customer(old).records(job) == records(urls(5))


def test_a_scan_leaves_the_released_jobs_alone(start_build, start_runner, redis):
    old, new = (start_build(build, redis.url) for build in (OLD, NEW))
    start_runner(old, OLD)
    job = Customer(old).run(urls(5))

    assert scan(new) == 0
    assert Customer(new).records(job) == records(urls(5))
    put = Customer(old).post("trigger", urls(1), headers={"Idempotency-Key": "a"}, method="PUT")
    assert put.status == 405
