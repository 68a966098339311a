"""The parameters of Bright Data's API, as its documentation and its SDKs send them."""

import gzip
import json
import os

import pytest

from harness.gate import OTHER_KEY, SECRET
from harness.jobs import BASE, Customer, inputs_of, urls
from harness.receiver import ALLOW, Receiver, deliver, is_signed
from harness.system import wait_for

PRODUCT = {"url": "u", "né": 1, "about": {"date": 2, "x": 3}, "offers": [{"price": 4, "x": 5}, 6]}


@pytest.fixture
def receiver(running):
    return running(Receiver())


def field_at_fault(answer):
    assert answer.code == "VALIDATION_FAILED"
    return answer.json["error"]["details"]["field"]


def sent(acme, receiver, query):
    """What the receiver gets for a job of two inputs."""
    receiver.seen.clear()
    job = acme.run(urls(2), query)
    for delivery in acme.progress(job)["delivery_ids"]:
        assert acme.delivered(delivery)["status"] == "done"
    return job, receiver.seen


def test_the_default_calls_of_the_python_sdk(start_jobs, scraper, receiver):
    """It asks for errors when it triggers, and not when it downloads."""
    acme = start_jobs(options=ALLOW)
    scraper.answer = lambda seen: (404, {}) if seen.json == urls(1)[0] else {}
    query = "dataset_id=pages&notify=false&include_errors=true&sdk_function=crawl"

    assert len(acme.post(f"scrape?{query}", {"input": urls(2)}).json) == 2

    job = acme.run({"input": urls(2)}, query)
    assert "delivery_ids" not in acme.progress(job)
    assert len(acme.get(f"snapshot/{job}?format=json").json) == 2
    assert inputs_of(acme.get(f"snapshot/{job}?include_errors=false").json) == urls(2)[1:]
    assert acme.delivered(deliver(acme, job, receiver.url))["records"] == 2


def test_records_are_limited_and_their_fields_selected(start_jobs, scraper):
    acme = start_jobs()
    scraper.answer = lambda seen: (404, {}) if "gone" in seen.json["url"] else [PRODUCT] * 5
    fields = ["input.url", "né", "about.date", "offers.price", "absent"]
    selected = {"né": 1, "about": {"date": 2}, "offers": [{"price": 4}, 6]}
    wanted = [{"input": urls(1)[0], **selected}] * 2
    inputs = [{**urls(1)[0], "depth": 1}]

    for query, body in [
        (f"limit_per_input=2&custom_output_fields={'|'.join(fields)}", inputs),
        ("", {"input": inputs, "limit_per_input": 2, "custom_output_fields": "|".join(fields)}),
        (
            "limit_per_input=1",
            {"custom_output_fields": fields, "limit_per_input": 2, "input": inputs},
        ),
    ]:
        assert acme.post(f"scrape?{query}", body).json == wanted

    absent = {"input": urls(1), "limit_per_input": None, "custom_output_fields": []}
    assert acme.post("scrape", absent).json == [{"input": urls(1)[0], **PRODUCT}] * 5

    query = "limit_per_input=3&custom_output_fields=about.x|about|about.date"
    job = acme.run([*urls(1), {"url": "https://gone.test/"}], query)
    assert acme.get(f"snapshot/{job}").json == [{"about": PRODUCT["about"]}] * 3
    assert acme.progress(job)["records"] == 3
    shown = acme.get(f"snapshot/{job}?include_errors=true").json
    assert [one["input"] for one in shown if "error" in one] == [{"url": "https://gone.test/"}]


def test_a_wrong_parameter_is_named_and_starts_nothing(start_jobs, scraper):
    acme, hook = start_jobs(), "https://example.com/hook"

    for query, field in [
        ("limit_per_input=0", "limit_per_input"),
        ("limit_per_input=many", "limit_per_input"),
        ("custom_output_fields=a..b", "custom_output_fields"),
        ("custom_output_fields=a,b", "custom_output_fields"),
        ("custom_output_fields=" + ".".join("a" * 17), "custom_output_fields"),
        ("notify=true", "notify"),
        ("notify=yes", "notify"),
        ("webhook=ftp://example.com/", "webhook"),
        (f"webhook={hook}&endpoint={hook}2", "webhook"),
        ("webhook_header_Authorization=a%0D%0AX:1", "webhook_header_authorization"),
        ("webhook_header_Authorization=a&auth_header=b", "webhook_header_authorization"),
        ("uncompressed_webhook=no", "uncompressed_webhook"),
        ("part=2", "part"),
    ]:
        assert field_at_fault(acme.post(f"scrape?{query}", urls(1))) == field

    for name, value in [
        ("limit_per_input", 1.5),
        ("limit_per_input", [1, 2]),
        ("limit_per_input", True),
        ("custom_output_fields", {"url": 1}),
        ("custom_output_fields", [["url"]]),
        ("custom_output_fields", ["a" * 1000] * 3),
    ]:
        answer = acme.post("trigger", {"input": urls(1), name: value})
        assert (answer.status, answer.json["error"]["message"].startswith(name)) == (400, True)

    assert acme.post("trigger", {"input": urls(1), "deliver": {}}).status == 400
    assert acme.post("trigger", {"limit_per_input": 1}).status == 400
    assert (acme.get("snapshots").json["snapshots"], scraper.seen) == ([], [])


def test_the_answer_names_the_parameters_that_are_not_obeyed(start_jobs):
    acme = start_jobs()
    query = "type=discover_new&discover_by=url&type=discover_new&sdk_function=a"

    answer = acme.post(f"trigger?{query}", {"input": urls(1), "limit_multiple_results": 5})

    assert answer.json["ignored"] == ["type", "discover_by", "limit_multiple_results"]
    answer = acme.post("trigger", urls(1))
    assert answer.json == {"snapshot_id": answer.headers["x-snapshot-id"]}


def test_the_other_names_of_a_webhooks_parameters(start_jobs, receiver):
    acme, token = start_jobs(options=ALLOW), f"Bearer+{SECRET}"

    query = f"webhook={receiver.url}&webhook_header_Authorization={token}"
    job, [seen] = sent(acme, receiver, f"{query}&uncompressed_webhook=false")
    assert gzip.decompress(seen.body) == acme.get(f"snapshot/{job}").body
    assert seen.headers["authorization"] == f"Bearer {SECRET}"
    assert is_signed(seen, acme.get("webhook_secret").json["secret"])

    both = f"{query}&endpoint={receiver.url}&auth_header={token}"
    job, seen = sent(acme, receiver, f"{both}&uncompressed_webhook=true&notify=true")
    bodies = sorted((one.json for one in seen), key=lambda body: isinstance(body, dict))
    assert bodies == [acme.get(f"snapshot/{job}").json, acme.progress(job)]

    assert len(acme.post(f"scrape?{query}&uncompressed_webhook=false", urls(1)).json) == 1


def test_snapshots_are_filtered(start_jobs, scraper):
    other = f"scrapegate_dataset other scrape=http://127.0.0.1:{scraper.port}/;"
    acme = start_jobs(inside=other)
    ready = acme.run(urls(1), "dataset_id=pages")
    scraper.delay = 600
    ids = [acme.trigger(urls(1), "dataset_id=other") for _ in range(3)]
    Customer(acme.gate, OTHER_KEY).trigger(urls(1), "dataset_id=pages")
    ids.sort(reverse=True)

    def listed(query):
        return [one["snapshot_id"] for one in acme.get(f"snapshots?{query}").json["snapshots"]]

    assert listed("dataset_id=pages") == listed("status=ready") == [ready]
    assert listed("dataset_id=other") == listed("status=running") == ids
    assert listed("dataset_id=other&skip=1&limit=1") == ids[1:2]
    assert listed("dataset_id=other&status=ready") == listed("dataset_id=none") == []
    assert listed("from_date=2999-01-01") == listed("to_date=2020-01-01T00:00:00Z") == []
    assert listed("trigger_type=CP") == listed("status=starting") == listed("skip=4") == []
    assert len(listed("from_date=2020-01-01&to_date=2999-01-01&trigger_type=API")) == 4
    assert acme.get("snapshots?dataset_id=other&skip=1&limit=1&with_total").json["total"] == 3

    for query in ("status=done", "skip=-1", "from_date=1/2/2024", "trigger_type=x", "limit=1001"):
        assert field_at_fault(acme.get(f"snapshots?{query}")) == query.partition("=")[0]


def test_a_filter_goes_through_more_snapshots_than_one_call_reads(start_jobs, redis):
    acme = start_jobs()
    job = acme.run(urls(1))
    task = json.loads(redis.client.hget("sg:{~jobs}:v1:tasks", job))
    ids = [f"{job[:-8]}{n:08x}" for n in range(250)]
    for n, name in enumerate(ids):
        copy = task | {"id": name, "status": "ready" if n % 100 else "failed"}
        redis.client.hset("sg:{~jobs}:v1:tasks", name, json.dumps(copy))
        redis.client.zadd("sg:{~jobs}:v1:index", {f"acme batch {name}": 0})

    first = acme.get("snapshots?status=failed&limit=2&with_total=true").json
    rest = acme.get(f"snapshots?status=failed&limit=2&cursor={first['next']}").json

    assert [one["snapshot_id"] for one in first["snapshots"] + rest["snapshots"]] == ids[200::-100]
    assert (first["total"], rest["next"]) == (3, None)
    assert len(acme.get("snapshots?limit=1000&skip=1").json["snapshots"]) == 250


@pytest.mark.parametrize(
    ("options", "query", "reason"),
    [("max_download=10", "", "batch_size"), ("", "batch_size=1000&part=2", "past the last")],
)
def test_a_scrape_that_cannot_send_its_records_gives_the_id(start_jobs, options, query, reason):
    acme = start_jobs(options=options)

    answer = acme.post(f"scrape?{query}", urls(1))

    assert (answer.status, answer.json["status"]) == (202, "ready")
    assert reason in answer.json["message"]
    assert acme.progress(answer.json["snapshot_id"])["records"] == 1


def test_a_scrape_gives_the_id_when_all_threads_are_busy(start_jobs):
    """The one thread waits for a pipe in place of a job's results, and the queue is full."""
    settings = {"workers": 1, "main": "thread_pool default threads=1 max_queue=1;"}
    acme = start_jobs(settings=settings)
    gate = acme.gate
    gate.expect("queue overflow")
    first = acme.run(urls(1))
    [results] = gate.directory.glob("spool/v1/*/results.*")
    results.unlink()
    os.mkfifo(results)

    gate.runner.signal("SIGSTOP")
    client = gate.send(f"{BASE}/scrape", body=json.dumps(urls(1)).encode())
    wait_for(lambda: len(acme.get("snapshots").json["snapshots"]) == 2, "the start")
    for _ in range(3):
        gate.send(f"{BASE}/snapshot/{first}")
    wait_for(lambda: "queue overflow" in gate.log(), "a full queue")
    gate.runner.signal("SIGCONT")
    answer = client.answer()

    assert (answer.status, answer.json["status"]) == (202, "ready")
    assert acme.progress(answer.json["snapshot_id"])["records"] == 1
    gate.kill()
