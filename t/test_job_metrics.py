"""The metrics of runners, the backlog, waiting jobs, deliveries and the spool."""

import shutil
import time

from harness.admin import metrics
from harness.jobs import urls
from harness.system import wait_for
from harness.work import Worker


def test_runners_are_counted_and_one_that_does_not_renew_counts_too(start_jobs):
    gate = start_jobs(runner=False, settings={"http": "scrapegate_lease_ttl 2s;"}).gate
    assert metrics(gate)["runners"] == 0
    worker = Worker(gate)
    assert metrics(gate)["runners"] == 1

    worker.renew()
    Worker(gate, "f" * 16).renew()

    assert metrics(gate)["runners"] == 2
    wait_for(lambda: metrics(gate)["runners"] == 0, "silent runners to be left out")


def test_the_backlog_is_what_waits_for_a_runner_and_not_for_its_plan(start_jobs):
    acme = start_jobs({"concurrency": 2}, runner=False)
    worker = Worker(acme.gate)

    def age():
        return metrics(acme.gate)["backlog_age_seconds"]

    assert age() == 0
    began = time.monotonic()
    for _ in range(3):
        acme.trigger(urls(1))
    time.sleep(0.2)
    assert 0.2 <= age() <= time.monotonic() - began + 0.01
    tasks = worker.claim(1)
    assert age() >= 0.2
    tasks += worker.claim()
    assert age() == 0

    worker.report(tasks[0], again_ms=1)
    worker.report(*worker.claim(1), again_ms=1)
    time.sleep(0.2)
    assert age() >= 0.19


def test_waiting_jobs_are_counted_by_reason_until_they_go_on_or_end(start_jobs):
    acme = start_jobs(runner=False)
    worker = Worker(acme.gate)
    codes = ["SPOOL_FULL", "SPOOL_FULL", "SPOOL_FULL_2", 'a" b\n', None]
    for _ in codes:
        acme.trigger(urls(1))
    tasks = worker.claim()
    states = [{"waiting": 1, "waits_for": {"code": code}} for code in codes]

    def waiting():
        return {name: n for name, n in metrics(acme.gate).items() if name.startswith("waiting")}

    for task, state in zip(tasks, states, strict=True):
        worker.report(task, state)
    assert waiting() == {
        "waiting_jobs": 5,
        'waiting_jobs_by_reason{code="SPOOL_FULL"}': 2,
        'waiting_jobs_by_reason{code="SPOOL_FULL_2"}': 1,
        'waiting_jobs_by_reason{code="UNKNOWN"}': 2,
    }

    worker.report(tasks[0], states[0] | {"waiting": 0})
    for task, state in zip(tasks[1:], states[1:], strict=True):
        worker.report(task, state, end="failed")
    assert waiting() == {"waiting_jobs": 0}


def test_a_delivery_that_is_given_up_is_counted_once(start_jobs):
    acme = start_jobs(runner=False, options="deliver_allow=127.0.0.1/32")
    worker = Worker(acme.gate)
    acme.trigger(urls(1), "endpoint=http://127.0.0.1:1/&notify=true")
    worker.report(*worker.claim(), end="failed")
    sent, failed = worker.claim()

    worker.report(sent, end="ready")
    assert [worker.put(failed, end="failed").status for _ in range(2)] == [200, 409]

    assert metrics(acme.gate)["failed_deliveries_total"] == 1


def test_the_spool_is_measured_even_without_redis(start_jobs, redis):
    gate = start_jobs(runner=False).gate
    gate.expect("Redis|redis")
    spool = gate.directory / "spool"
    redis.stop()

    def once_it_is(up):
        return wait_for(lambda: (shown := metrics(gate))["spool_up"] == up and shown, "the spool")

    shown, disk = once_it_is(1), shutil.disk_usage(spool)

    assert "runners" not in shown
    assert shown["spool_size_bytes"] == disk.total
    assert abs(shown["spool_free_bytes"] - disk.free) < disk.total / 100

    spool.rename(gate.directory / "away")
    assert "spool_free_bytes" not in once_it_is(0)
