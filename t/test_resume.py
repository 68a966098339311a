"""Resuming a job that has stopped, and retrying the inputs that have failed."""

import hashlib

import pytest

from harness.admin import Admin
from harness.gate import OTHER_KEY, SECOND_KEY
from harness.jobs import BASE, Customer, inputs_of, urls
from harness.receiver import ALLOW, Receiver
from harness.recovery import checkpoint, directory
from harness.system import wait_for
from harness.work import Worker, edit_task, key

STOPPED = {"stopped": {"code": "DISK_FULL", "message": "No room."}, "waiting": 5, "done": 1}


@pytest.fixture
def acme(start_jobs):
    """The test is its runner."""
    customer = start_jobs(runner=False, plan={"running_jobs": 1})
    customer.worker = Worker(customer.gate)
    return customer


def ended(acme, status="failed"):
    job = acme.trigger(urls(3))
    acme.worker.report(acme.worker.claim()[0], STOPPED, end=status)
    return job


def test_a_job_is_resumed_once_with_the_callers_key(acme):
    job = ended(acme)
    path = f"{BASE}/snapshot/{job}/resume"
    clients = [acme.gate.send(path, SECOND_KEY, method="POST", body=b"") for _ in range(6)]
    answers = sorted((client.answer() for client in clients), key=lambda answer: answer.status)

    assert [answer.status for answer in answers] == [200] + [409] * 5
    shown = answers[0].json
    assert [shown[name] for name in ("status", "done", "stopped", "finished")] == [
        "running", 1, None, None,
    ]  # fmt: skip
    (task,) = acme.worker.claim()
    digest = hashlib.sha256(SECOND_KEY.encode()).hexdigest()
    assert [task["spec"][name] for name in ("run", "key", "key_id")] == [1, digest, "two"]
    assert task["state"] == {"done": 1}
    assert checkpoint(acme.gate, job)["spec"] == task["spec"]
    assert all(
        int(path.suffix[1:]) < task["turn"] for path in directory(acme.gate).glob("*/task.*")
    )


def test_what_cannot_be_resumed_says_why(acme):
    whole, stripped, stopped = ended(acme, "ready"), ended(acme), ended(acme)
    (directory(acme.gate, stripped) / "inputs").unlink()
    running = acme.trigger(urls(1))

    for job, reason in ((whole, "no inputs left"), (stripped, "not kept"), (running, "running")):
        answer = acme.post(f"snapshot/{job}/resume")
        assert (answer.status, reason in answer.json["error"]["message"]) == (409, True)
    assert acme.post(f"snapshot/{stopped}/resume").code == "TOO_MANY_RUNNING_JOBS"
    assert acme.post(f"snapshot/{stopped}/resume?endpoint=ftp://a").code == "VALIDATION_FAILED"
    assert Customer(acme.gate, OTHER_KEY).post(f"snapshot/{stopped}/resume").status == 404
    assert acme.progress(stopped)["stopped"] == STOPPED["stopped"]


def test_a_retry_has_the_failed_inputs_and_the_same_options(start_jobs, scraper):
    acme, inputs = start_jobs(), [url | {"n": 1.5} for url in urls(6)]
    failing = [one["url"] for one in inputs[::2]]
    scraper.answer = lambda seen: (
        (404, {}) if seen.json["url"] in failing else [{"a": 1, "b": 2}] * 3
    )
    job = acme.run(inputs, "include_errors=true&limit_per_input=2&custom_output_fields=a|input")
    last = failing[-1]
    del failing[:-1]

    headers = {"Idempotency-Key": "again"}
    answers = [acme.post(f"snapshot/{job}/retry", headers=headers).json for _ in range(2)]
    retried = answers[0]["snapshot_id"]

    assert answers == [{"snapshot_id": retried}] * 2
    assert [acme.finish(retried)[name] for name in ("inputs", "records", "errors")] == [3, 4, 1]
    assert len(acme.get(f"snapshot/{retried}").json) == 5
    records = acme.records(retried)
    assert records[:4] == [{"a": 1, "input": inputs[n]} for n in (0, 0, 2, 2)]
    assert records[4]["input"]["url"] == last

    failing.clear()
    third = acme.post(f"snapshot/{retried}/retry?limit_per_input=1").json["snapshot_id"]
    acme.finish(third)
    assert inputs_of(acme.records(third)) == [inputs[4]]
    assert acme.post(f"snapshot/{third}/retry").code == "STATE_CONFLICT"
    assert Customer(acme.gate, OTHER_KEY).post(f"snapshot/{job}/retry").status == 404


def test_a_retry_waits_for_the_jobs_end_and_obeys_the_limit(acme):
    job = acme.trigger(urls(2))
    (task,) = acme.worker.claim()
    acme.worker.report(task, {"errors": 1})
    assert acme.post(f"snapshot/{job}/retry").code == "STATE_CONFLICT"

    acme.worker.report(task, {"errors": 1}, end="failed")
    acme.trigger(urls(1))
    assert acme.post(f"snapshot/{job}/retry").code == "TOO_MANY_RUNNING_JOBS"


def test_a_delivery_that_is_late_ends_where_its_run_did(start_jobs, redis, running):
    acme = start_jobs(plan={"monthly_credits": 12}, options=ALLOW)
    late, rest = running(Receiver((503, "Retry-After: 3600"))), running(Receiver())
    job = acme.run(urls(30), f"endpoint={late.url}")
    (delivery,) = acme.progress(job)["delivery_ids"]
    wait_for(lambda: redis.client.zscore(key("due"), delivery), "the pause")

    # As if a failover had lost that the delivery has seen the job's end.
    edit_task(redis, delivery, state="{}")
    Admin(acme.gate).post("/workspaces/acme/credits", {"add": 18})
    assert acme.post(f"snapshot/{job}/resume?endpoint={rest.url}").status == 200
    ids = acme.finish(job)["delivery_ids"]
    redis.client.zadd(key("due"), {delivery: 1})

    assert [acme.delivered(one)["records"] for one in ids] == [12, 18]
    assert late.records() + rest.records() == acme.get(f"snapshot/{job}").json


def test_the_webhooks_of_one_job_are_bounded(acme, redis):
    job = ended(acme)
    edit_task(redis, job, deliveries=[f"d_{n}" for n in range(32)])

    assert acme.post(f"snapshot/{job}/resume?notify=http://a.test/").code == "STATE_CONFLICT"
    assert acme.post(f"snapshot/{job}/resume").status == 200
