"""Delivery to a real S3 server."""

import gzip
from urllib.parse import quote

import pytest

from harness.gate import SECRET
from harness.jobs import urls
from harness.storage import CREDENTIALS, Storage

ALLOW = "deliver_allow=127.0.0.1/32"


@pytest.fixture(scope="module")
def storage(tmp_path_factory):
    server = Storage(tmp_path_factory.mktemp("storage") / "s3")
    yield server
    server.stop()


def order(customer, job, storage, destination=None, **options):
    target = {
        "type": "s3",
        "endpoint": storage.url,
        "bucket": "results",
        "credentials": CREDENTIALS,
    }
    return customer.post(f"deliver/{job}", {"deliver": target | (destination or {}), **options})


def test_files_arrive_split_and_the_credentials_are_forgotten(start_jobs, storage, redis):
    acme = start_jobs({"concurrency": 20}, options=ALLOW)
    job = acme.run(urls(2001))
    named = {"directory": "/a//b/", "filename": {"template": "pages", "extension": "jsonl"}}
    orders = [
        order(acme, job, storage),
        order(acme, job, storage, named, batch_size=1000, compress=True),
    ]
    shown = [acme.delivered(one.json["delivery_id"], 60) for one in orders]

    assert [(one["status"], one["files"]) for one in shown] == [("done", 1), ("done", 3)]
    assert storage.read(f"{job}.json") == acme.get(f"snapshot/{job}").body
    parts = [gzip.decompress(storage.read(f"a/b/pages_0000{n}.jsonl.gz")) for n in (1, 2, 3)]
    assert [part.count(b"\n") for part in parts] == [1000, 1000, 1]
    assert b"".join(parts) == acme.get(f"snapshot/{job}?format=jsonl").body
    assert SECRET not in str(shown) + str(redis.client.hvals("sg:{~jobs}:v1:tasks"))


def test_wrong_credentials_fail_at_once(start_jobs, storage, redis):
    acme = start_jobs(options=ALLOW)
    job, wrong = acme.run(urls(1)), {"credentials": CREDENTIALS | {"aws-secret-key": SECRET}}
    shown = acme.delivered(order(acme, job, storage, wrong).json["delivery_id"])

    assert (shown["status"], shown["attempts"]) == ("failed", 1)
    assert "403: SignatureDoesNotMatch" in shown["errors"][0]["message"]
    assert storage.read(f"{job}.json") is None
    assert SECRET not in str(shown) + str(redis.client.hvals("sg:{~jobs}:v1:tasks"))


@pytest.mark.parametrize(("room", "status"), [(0, 200), (-1, 400)])
def test_the_size_of_a_file(start_jobs, scraper, storage, room, status):
    scraper.answer = lambda seen: {}
    line = b'{"input":{"url":"a"}}\n'
    acme = start_jobs({"concurrency": 20}, options=f"{ALLOW} max_file={1000 * len(line) + room}")
    job = acme.run([{"url": "a"}] * 1001)

    assert order(acme, job, storage, format="ndjson").status == 400
    answer = order(acme, job, storage, format="ndjson", batch_size=1000)
    assert answer.status == status
    if status == 200:
        acme.delivered(answer.json["delivery_id"], 60)
        assert storage.read(f"{job}_00001.ndjson") == line * 1000


def test_any_name_is_signed_rightly_and_a_job_is_streamed(start_jobs, scraper, storage):
    scraper.answer = lambda seen: {"page": "x" * 150_000}
    acme = start_jobs(options=ALLOW)
    directory = "dt=2026-12-27/a b+c/ü€ 100%41/?#&!*'(),;:@$~"
    target = {"type": "s3", "endpoint": storage.url, "bucket": "results"}
    target |= {"credentials": CREDENTIALS, "directory": directory}
    job = acme.run({"input": urls(21), "deliver": target}, "stream_max_lines=10&format=ndjson")
    shown = acme.delivered(acme.progress(job)["delivery_ids"][0], 60)

    assert (shown["status"], shown["attempts"]) == ("done", 3)
    parts = [storage.read(f"{quote(directory)}/{job}_0000{n}.ndjson") for n in (1, 2, 3)]
    assert b"".join(parts) == acme.get(f"snapshot/{job}?format=ndjson").body
