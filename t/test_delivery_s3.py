"""Delivery to S3: names, credentials, streaming and errors. t/real has a real server."""

import json
import random

import pytest

from harness.bucket import Bucket, error
from harness.gate import SECRET
from harness.jobs import urls
from harness.receiver import ALLOW, Receiver, is_signed
from harness.storage import CREDENTIALS
from harness.system import wait_for
from harness.work import key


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


def test_a_session_token_is_sent_and_then_forgotten(start_jobs, running, redis):
    bucket = running(Bucket(token=f"{SECRET}/+{'x' * 5000}="))
    acme = start_jobs(options=ALLOW)
    job = acme.run(urls(1))

    assert acme.delivered(order(acme, job, bucket.destination()))["status"] == "done"
    assert list(bucket.files) == [f"/results/{job}.json"]
    assert SECRET not in str(redis.client.hvals(key("tasks")))
    assert not any(SECRET in file.read_text() for file in acme.gate.directory.glob("spool/v1/*/*"))


def test_lasting_errors_end_it_and_passing_ones_do_not(start_jobs, running):
    acme = start_jobs(options=ALLOW)
    job = acme.run(urls(1))
    lasting = {
        "400: AuthorizationHeaderMalformed. The bucket's region is eu-west-1.": error(
            400, "AuthorizationHeaderMalformed", "<Region>eu-west-1</Region>"
        ),
        "301: PermanentRedirect. The bucket's region is ap-south-1.": error(
            301, "PermanentRedirect", header="x-amz-bucket-region: ap-south-1"
        ),
        "400: ExpiredToken.": error(400, "ExpiredToken", f"<Token-0>{'x' * 50000}</Token-0>"),
        "404: NoSuchBucket.": error(404, "NoSuchBucket"),
        "501: NotImplemented.": error(501, "NotImplemented"),
        "403.": error(403, "a\x1b[2J\nb", f"<Region>{'x' * 65}</Region>"),
    }
    passing = {
        "307: TemporaryRedirect.": error(307, "TemporaryRedirect", header="Location: /moved"),
        "400: RequestTimeout.": error(400, "RequestTimeout"),
        "403: RequestTimeTooSkewed.": error(403, "RequestTimeTooSkewed"),
        "409: OperationAborted.": error(409, "OperationAborted"),
        "503: SlowDown.": error(503, "SlowDown"),
    }
    buckets = {text: running(Bucket(answer)) for text, answer in (lasting | passing).items()}
    deliveries = {text: order(acme, job, one.destination()) for text, one in buckets.items()}

    for text, delivery in deliveries.items():
        shown = acme.delivered(delivery)
        messages = [one["message"] for one in shown["errors"]]
        assert messages == [f"The destination answered with status {text}"]
        assert (shown["status"], shown["attempts"], list(buckets[text].files)) == (
            ("failed", 1, []) if text in lasting else ("done", 2, [f"/results/{job}.json"])
        )


def test_files_of_every_size_arrive_whole(start_jobs, scraper, bucket, running):
    """A body below 16 KiB is kept in memory, and a larger one is read while it is sent."""
    noise, receiver = random.Random(1).randbytes(1_500_000).hex(), running(Receiver())
    scraper.answer = lambda seen: (
        {"page": noise[: int(seen.json["url"])]} if seen.json["url"] != "-" else (404, {})
    )
    acme = start_jobs(options=ALLOW)
    secret = acme.get("webhook_secret").json["secret"]
    empty = len('{"input":{"url":"12345"},"page":""}\n')
    cases = [("-", "format=ndjson"), ("3000000", "format=csv&compress=true")]
    cases += [(str(size - empty), "format=ndjson") for size in (16383, 16384, 16385, 32768)]

    for url, query in cases:
        body = {"input": [{"url": url}], "deliver": bucket.destination()}
        job = acme.run(body, f"endpoint={receiver.url}&{query}")
        shown = [acme.delivered(one) for one in acme.progress(job)["delivery_ids"]]

        assert [(one["status"], one["attempts"]) for one in shown] == [("done", 1)] * 2
        whole = acme.get(f"snapshot/{job}?{query}").body
        assert receiver.seen[-1].body == bucket.files.popitem()[1] == whole
        assert is_signed(receiver.seen[-1], secret)
    assert [len(seen.body) for seen in receiver.seen[2:]] == [16383, 16384, 16385, 32768]
    assert receiver.seen[0].body == b""
