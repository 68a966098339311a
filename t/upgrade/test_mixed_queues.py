"""Wide queues and sleeping deliveries, with claims and reports through gates of both builds."""

from released import NEW, OLD

from harness.admin import metrics
from harness.jobs import Customer, urls
from harness.system import wait_for
from harness.work import Worker, key


def trigger_all(gate, worker, count):
    jobs = []
    for _ in range(count):
        jobs.append(Customer(gate).trigger(urls(1)))
        worker.claim(0)
        worker.renew()
    return jobs


def test_batches_of_either_gate_widen_and_end_through_either(start_build, builds, store):
    gates = {build: start_build(build, store, {"concurrency": 36}) for build in builds}
    workers = {build: Worker(gate) for build, gate in gates.items()}
    jobs = trigger_all(gates[builds[0]], workers[NEW], 40)
    first, *held = workers[OLD].claim()
    workers[NEW].report(first, end="ready")

    held += workers[NEW].claim_all()

    assert [task["id"] for task in held] == jobs[1:37]
    assert workers[NEW].renew(held) == []
    assert metrics(gates[NEW])["backlog_age_seconds"] == 0
    while held:
        workers[NEW].renew(held)
        workers[builds[1]].report(held.pop(), end="ready")
        held += workers[builds[1]].claim()
    assert {Customer(gates[OLD]).progress(job)["status"] for job in jobs} == {"ready"}


def test_what_an_old_gate_leaves_of_a_new_one_is_swept_away(start_build, redis, receiver):
    old, new = (start_build(build, redis.url) for build in (OLD, NEW))
    through_old, through_new = Worker(old), Worker(new)
    Customer(new).trigger(urls(20), f"endpoint={receiver.url}&stream_max_lines=10")
    delivery, batch = through_new.claim()
    through_new.report(batch, {"waiting": 1})
    through_new.report(delivery, {"wake_at": 10}, again_ms=60000)
    assert metrics(new)["waiting_jobs"] == 1

    through_old.report(batch, end="ready")

    def left():
        through_new.claim(0)
        return [member.split()[1] for member in redis.client.zrange(key("lanes"), 0, -1)]

    wait_for(lambda: left() == ["records"], "only the delivery's member")
    assert metrics(new)["waiting_jobs"] == 0
    assert redis.client.zscore(key("due"), delivery["id"])
