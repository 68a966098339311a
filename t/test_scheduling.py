"""Which tasks runners get, with how many slots, and when they must yield."""

import json
import time

import pytest

from harness.gate import OTHER_KEY
from harness.jobs import Customer, urls
from harness.system import wait_for
from harness.work import Worker, edit_task, key

WAITING = {"waiting": 1, "waits_for": {"code": "UPSTREAM_UNAVAILABLE", "message": "Down."}}


def ids(tasks):
    return [task["id"] for task in tasks]


@pytest.fixture
def start_work(start_jobs):
    def start(slots, **options):
        customer = start_jobs({"concurrency": slots}, runner=False, **options)
        worker = Worker(customer.gate)
        worker.renew()
        return customer, worker

    return start


def submit(customer, worker, sizes):
    """Gives the ids of new batches.  Their runner stays alive however long that takes."""
    jobs = []
    for size in sizes:
        jobs.append(customer.trigger(urls(size)))
        if len(jobs) % 10 == 0:
            worker.claim(0)
            worker.renew()
    return jobs


def age(redis, task):
    """As if its lease had lasted for a time slice."""
    edit_task(redis, task["id"], since=task["since"] - 3000)


def fill_runner(redis, leases):
    """With leases that belong to no queue."""
    script = """
        for _ = 1, ARGV[1] do redis.call('XADD', KEYS[1], '*', 'task', '') end
        redis.call('XREADGROUP', 'GROUP', 'runners', 'runners', 'STREAMS', KEYS[1], '>')
    """
    redis.client.eval(script, 1, key("stream"), leases)


def test_as_many_batches_are_active_as_the_plan_has_slots(start_work):
    acme, worker = start_work(100)
    jobs = submit(acme, worker, [1] * 102)
    quiet = Customer(acme.gate, OTHER_KEY).trigger(urls(1))

    tasks = worker.claim_all()

    assert ids(tasks) == [*jobs[:32], quiet, *jobs[32:100]]
    worker.report(tasks[0], end="ready")
    assert ids(worker.claim_all()) == [jobs[100]]


def test_none_must_yield_while_a_claim_can_activate_the_next(start_work, redis):
    acme, worker = start_work(40)
    submit(acme, worker, [1] * 33)
    (task,) = worker.claim(1)
    age(redis, task)
    time.sleep(1.1)

    assert not worker.report(task)["yield"]


def test_batches_that_were_stored_without_slots_go_on_and_widen(start_work, redis):
    acme, worker = start_work(40)
    jobs = submit(acme, worker, [1] * 45)
    for job in jobs:
        edit_task(redis, job, slots=None)
    tasks = worker.claim_all()
    assert ids(tasks) == jobs[:32]

    worker.report(tasks[0], end="ready")

    assert ids(worker.claim_all()) == jobs[32:41]


def test_large_plans_share_a_runners_leases_and_leave_some_to_others(start_work, redis):
    acme, worker = start_work(100)
    other = Customer(acme.gate, OTHER_KEY)
    submit(acme, worker, [1] * 40)
    held = worker.claim_all()
    jobs = submit(other, worker, [1] * 35)
    assert ids(worker.claim(32)) == jobs[:32]
    age(redis, held[0])
    assert not worker.report(held[0])["yield"]
    worker.renew(held)

    fill_runner(redis, 12288 - 72)
    assert worker.claim() == []
    assert worker.report(held[0])["yield"]
    worker.report(held[0], again_ms=0)

    assert ids(worker.claim()) == [jobs[32]]
    Worker(acme.gate, "f" * 16).renew()
    assert ids(worker.claim()) == [*jobs[33:], held[0]["id"]]


@pytest.mark.parametrize(
    ("slots", "sizes", "shares"),
    [
        (250, [1] * 100 + [1000], [150]),
        (250, [1] * 60 + [1000, 2000], [95, 95]),
        (100, [2, 5, 40, 300, 300], [31, 31, 31]),
        (10, [1, 50, 50, 50], [3, 3, 3]),
    ],
)
def test_small_batches_leave_the_rest_of_the_slots_to_large_ones(start_work, slots, sizes, shares):
    acme, worker = start_work(slots)
    submit(acme, worker, sizes)
    tasks = worker.claim_all()
    for task in tasks[-5:]:
        assert worker.report(task)["slots"] >= 1

    assert [worker.report(task)["slots"] for task in tasks[-len(shares) :]] == shares


def test_a_report_loads_no_other_batch(start_work, redis):
    acme, worker = start_work(200)
    submit(acme, worker, [20] * 40)
    tasks = worker.claim_all()
    worker.report(tasks[0])
    before = redis.calls("hget")

    assert worker.report(tasks[0])["slots"] >= 20
    assert redis.calls("hget") - before <= 5


def test_batches_that_cannot_go_on_yield_to_new_ones_but_not_to_each_other(start_work, redis):
    acme, worker = start_work(1)
    jobs = [acme.trigger(urls(1)) for _ in range(2)]
    (first,) = worker.claim()
    age(redis, first)

    # Its runner has no news, and is asked for a report.
    wait_for(lambda: worker.claim() or worker.renew([first]), "a call for a report")
    assert worker.report(first, WAITING)["yield"]
    worker.report(first, WAITING, again_ms=0)
    (second,) = worker.claim()
    age(redis, second)
    time.sleep(1.1)
    assert not worker.report(second, WAITING)["yield"]

    jobs.append(acme.trigger(urls(1)))
    worker.report(second, WAITING, again_ms=0)
    assert ids([first, second, *worker.claim()]) == jobs


@pytest.fixture
def streaming(start_work):
    """A worker that holds a batch and its streaming delivery."""
    acme, worker = start_work(5, options="deliver_allow=127.0.0.1/32")
    acme.trigger(urls(50), "endpoint=http://127.0.0.1:1/&stream_max_lines=10")
    delivery, batch = worker.claim()
    return worker, batch, delivery


def sleep(worker, delivery, wake_at=10, again_ms=60000, **state):
    worker.report(delivery, {"wake_at": wake_at, **state}, again_ms=again_ms)


def test_a_delivery_sleeps_until_its_batch_has_the_records_or_ends(streaming):
    worker, batch, delivery = streaming
    sleep(worker, delivery)
    worker.report(batch, {"records": 9, "errors": 5})
    assert worker.claim() == []

    worker.report(batch, {"records": 10, "errors": 5})
    (delivery,) = worker.claim()
    sleep(worker, delivery, 10**15)
    worker.report(batch, {"records": 19})
    assert worker.claim() == []

    worker.report(batch, {"records": 19}, end="ready")
    assert ids(worker.claim()) == [delivery["id"]]


def test_errors_wake_a_delivery_that_includes_them(streaming, redis):
    worker, batch, delivery = streaming
    spec = json.dumps(delivery["spec"] | {"include_errors": True})
    edit_task(redis, delivery["id"], spec=spec)
    sleep(worker, delivery)
    worker.report(batch, {"records": 4, "errors": 5})
    assert worker.claim() == []

    worker.report(batch, {"records": 4, "errors": 6})
    (delivery,) = worker.claim()
    sleep(worker, delivery)
    assert ids(worker.claim()) == [delivery["id"]]


@pytest.mark.parametrize("news", [{"state": {"records": 10}}, {"end": "failed"}])
def test_a_delivery_does_not_sleep_through_what_happened_since_its_claim(streaming, news):
    worker, batch, delivery = streaming
    worker.report(batch, **news)

    sleep(worker, delivery)

    assert ids(worker.claim()) == [delivery["id"]]


@pytest.mark.parametrize("report", [{"failures": 7}, {"again_ms": 30000}])
def test_a_wake_at_that_is_left_over_does_not_cut_a_wait_short(streaming, report):
    worker, batch, delivery = streaming
    sleep(worker, delivery, **report)

    worker.report(batch, {"records": 50}, end="ready")

    assert worker.claim() == []
