"""A request with an Idempotency-Key makes one job, however often it is sent."""

import json
import time

import pytest

from harness.gate import OTHER_KEY, SECOND_KEY
from harness.jobs import BASE, Customer, inputs_of, urls
from harness.recovery import directory, listed, scan
from harness.system import wait_for
from harness.work import Worker


@pytest.fixture
def acme(start_jobs):
    customer = start_jobs(runner=False, plan={"running_jobs": 1})
    customer.worker = Worker(customer.gate)
    return customer


def send(customer, data, key="first", path="trigger", headers=(), **options):
    """Gives the job's id, or the code of the refusal."""
    answer = customer.post(path, data, headers={"Idempotency-Key": key, **dict(headers)}, **options)
    return answer.json["snapshot_id"] if answer.status == 200 else answer.code


def form(boundary, url):
    head = f'--{boundary}\r\nContent-Disposition: form-data; name="data"\r\n\r\n'
    kind = {"Content-Type": f"multipart/form-data; boundary={boundary}"}
    return {"data": f"{head}url\n{url}\n\r\n--{boundary}--\r\n", "headers": kind}


def test_the_same_request_gets_the_same_job_even_at_the_limit(acme):
    path = "trigger?include_errors=true&limit_per_input=2"
    job = send(acme, urls(1), 'a "b"', path)
    same = "trigger?limit_per_input=2&dataset_id=pages&include_errors=1"

    assert send(acme, json.dumps(urls(1), indent=2), r'"a \"b\""', same) == job
    assert send(Customer(acme.gate, SECOND_KEY), urls(1), 'a "b"', path, method="PUT") == job
    for boundary in ("one", "two"):
        assert send(acme, key='a "b"', path=path, **form(boundary, urls(1)[0]["url"])) == job
    assert send(acme, urls(1), "second", path) == "TOO_MANY_RUNNING_JOBS"
    assert send(Customer(acme.gate, OTHER_KEY), urls(1), 'a "b"', path) not in (job, None)
    assert listed(acme) == {job: "running"}
    assert len(list(directory(acme.gate).iterdir())) == 2


def test_another_request_under_the_same_key_is_refused(acme):
    job = send(acme, urls(2))
    delivery = {"type": "webhook", "endpoint": "http://a.test/"}
    others = [
        send(acme, urls(3)),
        send(acme, urls(2)[::-1]),
        send(acme, urls(2), path="trigger?notify=http://a.test/"),
        send(acme, {"input": urls(2), "limit_per_input": 1}),
        send(acme, {"input": urls(2), "deliver": delivery}),
    ]

    assert others == ["IDEMPOTENCY_MISMATCH"] * 5
    assert acme.post("trigger", urls(3), headers={"Idempotency-Key": "first"}).status == 422
    assert send(acme, urls(2)) == job


def test_a_bad_key_is_refused(acme):
    for key in ('""', '"open', '"a"b"', r'"a\b"', "x" * 256, "caf\xe9"):
        assert send(acme, urls(1), key) == "VALIDATION_FAILED", key
    assert acme.post("trigger", urls(1), method="PUT").code == "VALIDATION_FAILED"
    assert send(acme, urls(1), "../" * 85) in listed(acme)


def test_a_failed_attempt_leaves_the_key_unused(acme):
    assert send(acme, [{}]) == "VALIDATION_FAILED"
    blocking = wait_for(lambda: acme.post("trigger", urls(1)).json.get("snapshot_id"), "a place")
    assert send(acme, urls(2)) == "TOO_MANY_RUNNING_JOBS"
    (task,) = (task for task in acme.worker.claim() if task["id"] == blocking)
    acme.worker.report(task, end="failed")

    assert acme.progress(send(acme, urls(3)))["inputs"] == 3


@pytest.mark.parametrize("running_jobs", [1, 100])
def test_requests_at_once_on_two_nodes_make_one_job(start_jobs, redis, running_jobs):
    plan = {"running_jobs": running_jobs}
    acme = start_jobs(runner=False, plan=plan)
    spool = directory(acme.gate).parent
    gates = [acme.gate, start_jobs(runner=False, plan=plan, spool=spool).gate]
    Worker(acme.gate)
    body, headers = json.dumps(urls(5000)).encode(), {"Idempotency-Key": "a"}

    clients = [gate.send(f"{BASE}/trigger", headers=headers, body=body) for gate in gates * 4]
    (job,) = {client.answer().json["snapshot_id"] for client in clients}

    assert listed(acme) == {job: "running"}
    redis.client.flushall()
    assert (scan(acme.gate), listed(acme)) == (1, {job: "running"})


def test_a_key_outlives_redis_and_the_job_but_not_a_day(acme, redis):
    job = send(acme, urls(1))
    redis.client.flushall()
    assert (send(acme, urls(1)), listed(acme)) == (job, {job: "running"})
    assert acme.delete(job).status == 200
    assert send(acme, urls(1)) == job

    (receipt,) = directory(acme.gate).parent.glob("notes/receipt.*")
    aged = f"s_{int(time.time()) - 86_401:08x}{str(receipt.readlink())[10:]}"
    receipt.unlink()
    receipt.symlink_to(aged)
    redis.client.flushall()
    Worker(acme.gate)
    later = send(acme, urls(2))
    assert (listed(acme), send(acme, urls(2))) == ({later: "running"}, later)


def test_a_repeat_starts_the_job_that_a_503_has_named(start_jobs, relay):
    acme = start_jobs(runner=False, settings={"redis": f"{relay.url} timeout=1s"})
    acme.gate.expect("scrapegate: .*[Rr]edis")
    worker = Worker(acme.gate)
    relay.hold = b"$5\r\nstart\r\n"
    failed = acme.post("trigger", urls(1), headers={"Idempotency-Key": "first"})
    relay.hold = None
    job = failed.headers["x-snapshot-id"]

    assert failed.status == 503
    acme.gate.wait_for_redis()
    assert send(acme, urls(1)) == job
    assert [task["id"] for task in worker.claim()] == [job]


def test_a_repeated_scrape_gets_the_records_and_is_free(start_jobs, scraper, redis):
    acme = start_jobs()
    answers = [acme.post("scrape", urls(1), headers={"Idempotency-Key": "a"}) for _ in range(2)]

    assert [inputs_of(answer.json) for answer in answers] == [urls(1)] * 2
    assert (len(scraper.seen), redis.credits()) == (1, (1, 0))

    assert acme.delete(answers[0].headers["x-snapshot-id"]).status == 200
    assert acme.post("scrape", urls(1), headers={"Idempotency-Key": "a"}).code == "JOB_NOT_FOUND"
