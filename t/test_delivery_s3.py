"""Delivery to S3: names, credentials, streaming and errors. t/real has a real server."""

import json

import pytest

from harness.bucket import Bucket
from harness.gate import SECRET
from harness.jobs import urls
from harness.receiver import ALLOW, Receiver
from harness.storage import CREDENTIALS
from harness.system import wait_for


@pytest.fixture
def bucket(running):
    return running(Bucket())


def order(customer, job, destination, **options):
    answer = customer.post(f"deliver/{job}", {"deliver": destination, **options})
    assert answer.status == 200, answer.body
    return answer.json["delivery_id"]


def test_names_are_stored_as_they_were_given(start_jobs, bucket):
    acme = start_jobs(options=ALLOW)
    job = acme.run(urls(2))
    directories = ["dt=2026-12-27", "a b+c/ü€/100%41", "a?b#c&d", "a..b/c./!*'(),;:@$~"]
    for directory in directories:
        named = {"bucket": "My_data.1", "directory": directory, "filename": {"template": "n=1?"}}
        assert acme.delivered(order(acme, job, bucket.destination(**named)))["status"] == "done"

    whole = acme.get(f"snapshot/{job}").body
    assert bucket.files == {f"/My_data.1/{one}/n=1?.json": whole for one in directories}


def test_a_destination_that_would_store_elsewhere_is_refused(start_jobs, bucket):
    acme = start_jobs(options=ALLOW)
    job = acme.run(urls(1))
    for field, change in [
        ("endpoint", {"endpoint": f"{bucket.url}/?a=1"}),
        ("endpoint", {"endpoint": f"{bucket.url}/#"}),
        ("bucket", {"bucket": "."}),
        ("bucket", {"bucket": "a/b"}),
        ("directory", {"directory": "a/../../b"}),
        ("directory", {"directory": "a\r\nb"}),
        ("directory", {"directory": "é" * 128}),
        ("filename.template", {"filename": {"template": "{[datetime]}"}}),
        ("credentials.aws-session", {"credentials": CREDENTIALS | {"aws-session-token": "a\nb"}}),
    ]:
        answer = acme.post(f"deliver/{job}", {"deliver": bucket.destination(**change)})
        assert (answer.status, f"deliver.{field}" in answer.body.decode()) == (400, True), change
    assert bucket.seen == []


def test_a_running_job_is_streamed(start_jobs, scraper, bucket, running):
    scraper.delay, receiver = 0.05, running(Receiver())
    acme = start_jobs(options=ALLOW)
    job = acme.trigger(urls(5000))
    for options in ({}, {"stream_max_lines": 9}, {"stream_max_lines": 10, "batch_size": 1000}):
        answer = acme.post(f"deliver/{job}", {"deliver": bucket.destination(), **options})
        assert (answer.status, b"stream_max_lines" in answer.body) == (400, True)

    deliveries = [
        order(acme, job, destination, stream_max_lines=10)
        for destination in (bucket.destination(), {"type": "webhook", "endpoint": receiver.url})
    ]
    wait_for(lambda: len(bucket.files) >= 3 and len(receiver.accepted) >= 3)
    assert acme.progress(job)["status"] == "running"
    acme.post(f"snapshot/{job}/cancel")

    assert [acme.delivered(one)["status"] for one in deliveries] == ["done", "done"]
    parts = [bucket.files[f"/results/{job}_{n + 1:05}.json"] for n in range(len(bucket.files))]
    assert {len(json.loads(part)) for part in parts[:-1]} == {10}
    stored = [record for part in parts for record in json.loads(part)]
    assert stored == receiver.records() == acme.get(f"snapshot/{job}").json


def test_a_trigger_names_a_destination_beside_its_inputs(start_jobs, bucket):
    acme = start_jobs(options=ALLOW)
    named = bucket.destination(filename={"template": "a", "extension": "ndjson"})
    streamed = acme.run({"deliver": named, "input": urls(25)}, "stream_max_lines=10")
    whole = acme.run({"input": urls(3), "deliver": bucket.destination(), "limit_per_input": 1})
    for job in (streamed, whole):
        [delivery] = acme.progress(job)["delivery_ids"]
        assert acme.delivered(delivery)["status"] == "done"

    assert bucket.files.pop(f"/results/{whole}.json") == acme.get(f"snapshot/{whole}").body
    assert list(bucket.files) == [f"/results/a_0000{n}.ndjson" for n in (1, 2, 3)]
    assert b"".join(bucket.files.values()) == acme.get(f"snapshot/{streamed}?format=ndjson").body
    assert acme.progress(acme.run({"deliver": None, "input": urls(1)}))["records"] == 1

    twice = b'{"deliver":%s,"deliver":{},"input":[{"url":"a"}]}' % json.dumps(named).encode()
    bodies = [{"deliver": one, "input": urls(1)} for one in ("s3", [], named | {"bucket": "."})]
    for body in (*bodies, twice, {"deliver": named}):
        answer = acme.post("trigger", body)
        assert (answer.status, SECRET.encode() in answer.body) == (400, False), body
    assert len(acme.get("snapshots").json["snapshots"]) == 3
