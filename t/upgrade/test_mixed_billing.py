"""A batch's charges and key, with gates and runners of both builds."""

import math

from released import NEW, OLD
from servers import records

from harness.admin import Admin
from harness.jobs import Customer, urls
from harness.system import wait_for
from harness.tickets import ticket
from harness.work import Worker

KEYS = "/workspaces/new/keys"


def used(gate, workspace="acme"):
    return Admin(gate).get(f"/workspaces/{workspace}/credits").json["used"]


def test_a_released_runner_follows_a_rotation(start_build, start_runner, store, backend):
    old, new = start_build(OLD, store), start_build(NEW, store)
    start_runner(new, OLD)
    backend.permits = 10
    first = Admin(old).customer()
    job = Customer(old, first).trigger(urls(30))
    wait_for(lambda: len(backend.seen) == 15, "five inputs in flight")

    key = Admin(new).post(f"{KEYS}/k/rotate", {"id": "k2"}).json["key"]
    wait_for(lambda: old.get("/scrapegate/usage", first).status == 401, "the old key's end")
    backend.permits = math.inf

    assert Customer(old, key).finish(job)["status"] == "ready"
    assert Customer(old, key).records(job) == records(urls(30))
    assert used(old, "new") == 30
    assert 'goes on with key "k2"' in new.log()
    assert Admin(old).post(f"{KEYS}/k2/rotate").status == 201


def test_a_job_follows_a_released_gates_rotation_with_grace(start_build, redis):
    old, new = start_build(OLD, redis.url), start_build(NEW, redis.url)
    worker = Worker(new)
    Customer(old, Admin(old).customer()).trigger(urls(3))
    (task,) = worker.claim()
    Admin(old).post(f"{KEYS}/k/rotate", {"id": "a", "grace": "1h"})
    last = Admin(new).post(f"{KEYS}/a/rotate").json["sha256"]

    state = {"stopped": {"code": "API_KEY_INVALID", "message": "It has expired."}}
    assert worker.put(task, state, end="failed").status == 409
    assert [task["spec"]["key"] for task in worker.claim()] == [last]


def test_errors_that_a_released_gate_has_stored_are_refunded_by_the_next_report(start_build, store):
    old, new = start_build(OLD, store), start_build(NEW, store)
    worker = Worker(new)
    job = Customer(new).trigger(urls(5))
    (task,) = worker.claim()
    for index, gate in enumerate([old, new, old]):
        assert gate.get("/", None, ticket(index, job)).status == 200

    Worker(old).report(task, {"next": 3, "flying": True, "unpaid": [0, 1]})
    assert used(new) == 3
    worker.report(task, {"next": 3, "flying": True})
    assert old.get("/", None, ticket(0, job)).status == 200
    assert used(old) == 1
