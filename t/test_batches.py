"""Jobs that the gate runs: from the trigger to one outcome for each input."""

import base64
import json
import re
import time
import uuid
from collections import Counter

import pytest

from harness.admin import Admin
from harness.gate import KEY, OTHER_KEY, SECOND_KEY, accounts
from harness.jobs import BASE, Customer, Runner, inputs_of, routes, urls
from harness.redis_groups import raw
from harness.system import ROOT, wait_for


def test_a_batch_fills_the_slots_and_each_input_is_recorded_and_charged(start_jobs, scraper, redis):
    scraper.delay = 0.02
    acme = start_jobs()
    job = acme.trigger(urls(200), "dataset_id=pages")
    progress = acme.finish(job)

    expected = {"snapshot_id": job, "dataset_id": "pages", "status": "ready", "stopped": None}
    assert progress | expected == progress
    assert [progress[name] for name in ("inputs", "done", "records", "errors")] == [
        200,
        200,
        200,
        0,
    ]
    assert acme.records(job) == [{"input": one, "page": one["url"]} for one in urls(200)]
    assert (scraper.peak, len(scraper.seen)) == (5, 200)
    assert not [seen for seen in scraper.seen if "ticket" in seen.head.lower()]
    wait_for(lambda: (redis.credits(), redis.leases()) == ((200, 0), 0), "the charges")


def test_a_batch_runs_on_a_cluster(start_jobs, shared_cluster):
    url = f"{shared_cluster.url} timeout=10s prefix={uuid.uuid4().hex}"
    acme = start_jobs(settings={"redis": url})
    assert inputs_of(acme.records(acme.run({"input": urls(30)}))) == urls(30)


def test_jobs_need_no_more_than_the_manuals_permissions(start_jobs, redis):
    manual = (ROOT / "docs/redis.md").read_text()
    redis.client.execute_command(*re.search(r"^ACL SETUSER[^`]*", manual, re.M)[0].split())
    login = f"redis://gate:PASSWORD@127.0.0.1:{redis.port} timeout=10s"
    acme = start_jobs(settings={"redis": login}, options="retention=2s")

    assert acme.progress(acme.run(urls(3)))["records"] == 3
    assert len(acme.get("snapshots").json["snapshots"]) == 1
    wait_for(lambda: not redis.client.exists("sg:{~jobs}:v1:tasks"), "its removal")
    assert raw(redis, "ACL", "LOG") == []


def test_inputs_use_none_of_the_keys_window(start_jobs, scraper):
    acme = start_jobs({"rate": "3/1h"})
    assert len(acme.post("scrape", urls(50)).json) == 50
    assert acme.gate.post({"url": "x"}).status == 200


@pytest.mark.parametrize(
    ("answer", "records"),
    [
        ({"a": 1, "input": "own"}, [{"a": 1}]),
        ({}, [{}]),
        ([{"a": 1}, 2, "x"], [{"a": 1}, {"value": 2}, {"value": "x"}]),
        ("<p>é\0\n".encode(), [{"status": 200, "content_type": "text/html", "body": "<p>é\0\n"}]),
        (b"", [{"status": 200, "content_type": "text/html", "body": ""}]),
        (
            b"\x89PNG",
            [{"status": 200, "content_type": "text/html", "encoding": "base64",
              "body": base64.b64encode(b"\x89PNG").decode()}],
        ),
    ],
)  # fmt: skip
def test_what_becomes_of_an_answer(start_jobs, scraper, answer, records):
    scraper.answer = lambda seen: answer
    got = start_jobs().post("scrape", urls(1)).json
    assert got == [{"input": urls(1)[0], **record} for record in records]


def test_an_answer_with_no_records_is_an_error(start_jobs, scraper):
    scraper.answer = lambda seen: []
    acme = start_jobs()
    (error,) = acme.records(acme.run(urls(1)))
    assert (error["input"], error["error_code"]) == (urls(1)[0], "NO_RECORDS")
    assert len(scraper.seen) == 1


def test_failures_are_tried_three_times_and_refusals_once(start_jobs, scraper, redis):
    tries = Counter()

    def answer(seen):
        tries[name := seen.json["url"][-1]] += 1
        return {"0": 500, "1": 404, "2": 503 if tries[name] < 3 else 200}[name], {}

    scraper.answer = answer
    rule = "scrapegate_cost 1; scrapegate_target url;"
    acme = start_jobs(settings={"location": rule})
    job = acme.run([*urls(3), {"url": "https://[::1]/private-address"}])

    codes = [record.get("error_code") for record in acme.records(job)]
    assert codes == ["HTTP_500", "HTTP_404", None, "VALIDATION_FAILED"]
    assert tries == {"0": 3, "1": 1, "2": 3}
    assert acme.get(f"snapshot/{job}").json == [{"input": urls(3)[2]}]
    assert acme.progress(job)["errors"] == 3
    assert redis.credits() == (1, 0)


def test_a_cut_answer_is_marked_and_not_tried_again(start_jobs, scraper):
    scraper.answer = lambda seen: b"x" * 5000
    acme = start_jobs(settings={"location": "scrapegate_response_limit 1k;"})
    [record] = acme.post("scrape", urls(1)).json
    assert (record["truncated"], len(record["body"]), len(scraper.seen)) == (True, 1024, 1)


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("", "JSON"),
        ("[]", "at least 2"),
        ('[{"url":"a"}]', "at least 2"),
        ('[{"url":"a"},"b"]', "[1]"),
        ('[{"url":"a"},{"url":"b"},{"url":}]', "[2]"),
        ('[{"url":"a"},{"url":"b"}', "JSON"),
        (json.dumps(urls(4)), "3"),
        ('{"urls":[{},{}]}', "input"),
    ],
)
def test_bad_input_is_named_and_starts_nothing(start_jobs, scraper, body, said):
    acme = start_jobs({"max_batch_size": 3}, dataset="min_inputs=2")
    answer = acme.post("trigger", body)
    assert answer.status == 400
    assert said in json.dumps(answer.json["error"])
    assert acme.get("snapshots").json["snapshots"] == []
    wait_for(lambda: not list(acme.gate.directory.glob("spool/v1/*")), "an empty spool")
    assert scraper.seen == []


def test_the_bounds_of_a_batch_pass(start_jobs):
    acme = start_jobs({"max_batch_size": 3}, dataset="min_inputs=2")
    assert [len(acme.post("scrape", urls(n)).json) for n in (2, 3)] == [2, 3]
    assert acme.post("trigger?dataset_id=nothing", urls(2)).status == 400


def test_without_a_runner_health_says_so_and_nothing_starts(start_jobs):
    acme = start_jobs(runner=False)
    assert Admin(acme.gate).get("/health").json["status"] == "no_runner"
    answer = acme.post("trigger", urls(1))
    assert (answer.status, "runner" in answer.json["error"]["message"]) == (503, True)


def test_a_job_is_its_workspaces_alone(start_jobs):
    acme = start_jobs()
    job, other = acme.run(urls(1)), Customer(acme.gate, OTHER_KEY)
    for path in (f"progress/{job}", f"snapshot/{job}", f"snapshot/{job}/parts"):
        assert other.get(path).code == "JOB_NOT_FOUND"
        assert Customer(acme.gate, SECOND_KEY).get(path).status == 200
        assert Customer(acme.gate, None).get(path).code == "API_KEY_MISSING"
    assert other.post(f"snapshot/{job}/cancel").code == "JOB_NOT_FOUND"
    assert other.get("snapshots").json["snapshots"] == []
    assert [one["snapshot_id"] for one in acme.get("snapshots").json["snapshots"]] == [job]


def test_the_running_job_limit(start_jobs, scraper):
    scraper.delay = 0.05
    acme = start_jobs({"running_jobs": 2})
    jobs = [acme.trigger(urls(5000)) for _ in range(2)]
    refused = acme.post("trigger", urls(1))
    assert (refused.code, refused.headers["retry-after"]) == ("TOO_MANY_RUNNING_JOBS", "10")
    assert refused.json["error"]["message"] == "You have too many running jobs for this dataset"
    assert Admin(acme.gate).get("/workspaces/acme/usage").json["jobs"]["running"] == 2

    acme.post(f"snapshot/{jobs[0]}/cancel")
    acme.finish(jobs[0])
    assert acme.post("trigger", urls(1)).status == 200


def test_a_cancelled_job_keeps_what_was_paid_for(start_jobs, scraper, redis):
    scraper.delay = 0.05
    acme = start_jobs()
    job = acme.trigger(urls(5000))
    wait_for(lambda: len(scraper.seen) > 10)
    assert acme.get(f"snapshot/{job}").status == 202
    assert acme.post(f"snapshot/{job}/cancel").status == 200

    progress = acme.finish(job)
    assert (progress["status"], progress["stopped"]["code"]) == ("failed", "CANCELLED")
    assert len(acme.records(job)) == len(scraper.seen) < 5000
    wait_for(lambda: redis.credits() == (len(scraper.seen), 0), "the charges")


def test_a_job_uses_the_last_credit_and_then_stops(start_jobs, scraper, redis):
    scraper.delay = 0.01
    acme = start_jobs({"monthly_credits": 23})
    job = acme.run(urls(100))
    assert acme.progress(job)["stopped"]["code"] == "CREDITS_EXHAUSTED"
    assert (len(acme.records(job)), redis.credits()) == (23, (23, 0))


def test_a_job_stops_when_its_key_is_revoked(start_jobs, scraper):
    scraper.delay = 0.05
    gate = start_jobs().gate
    admin = Admin(gate)
    new = Customer(gate, admin.customer())
    watcher = Customer(gate, admin.post("/workspaces/new/keys", {"id": "second"}).json["key"])
    job = new.trigger(urls(5000))
    wait_for(lambda: scraper.seen)
    admin.delete("/workspaces/new/keys/k")
    assert watcher.finish(job)["stopped"]["code"] == "API_KEY_INVALID"


def test_a_deleted_workspace_leaves_nothing_to_its_namesake(start_jobs, scraper):
    gate = start_jobs().gate
    admin = Admin(gate)
    job = Customer(gate, admin.customer()).run(urls(3))
    admin.delete("/workspaces/new")
    assert Customer(gate, admin.customer()).get(f"snapshot/{job}").code == "JOB_NOT_FOUND"
    wait_for(lambda: not list(gate.directory.glob("spool/v1/*")), "an empty spool")


def test_inputs_obey_the_scopes_of_the_key(start_jobs):
    settings = {"accounts": accounts({"scopes": ["jobs"]}), "location": "scrapegate_scope pages;"}
    acme = start_jobs(settings=settings)
    assert acme.finish(acme.trigger(urls(3)))["stopped"]["code"] == "SCOPE_MISSING"


def test_a_route_that_is_not_gated_is_no_dataset(start_jobs):
    acme = start_jobs(server="location = /scrape { return 200 free; }")
    assert acme.finish(acme.trigger(urls(3)))["stopped"]["code"] == "DATASET_INVALID"


def test_a_customer_cannot_make_a_ticket(start_jobs, backend):
    gate = start_jobs(settings={"backend": backend.port}).gate
    forged = {"X-Scrapegate-Ticket": "0" * 64 + ".1.1.9999999999." + "0" * 64}
    assert gate.get(key=None, headers=forged).code == "API_KEY_MISSING"
    assert backend.seen == []


def test_a_batch_starves_neither_direct_requests_nor_other_jobs(start_jobs, scraper):
    scraper.delay = 0.02
    acme = start_jobs()
    large = [acme.trigger(urls(5000)) for _ in range(6)]
    wait_for(lambda: scraper.peak == 5)

    assert {acme.gate.post({"url": "direct"}).status for _ in range(20)} == {200}
    assert acme.finish(acme.trigger(urls(10)))["status"] == "ready"
    assert scraper.peak == 5
    other = Customer(acme.gate, OTHER_KEY)
    assert other.finish(other.trigger(urls(10)))["status"] == "ready"
    wait_for(lambda: all(0 < acme.progress(job)["done"] < 5000 for job in large), "all to move")
    assert "429" not in {entry["status"] for entry in acme.gate.logged(1)}


def test_a_runner_shares_its_parallelism_between_workspaces(start_jobs, scraper, running):
    scraper.delay = 0.02
    acme = start_jobs(runner=False)
    running(Runner(acme.gate, "--parallel", 2))
    large, other = acme.trigger(urls(5000)), Customer(acme.gate, OTHER_KEY)
    wait_for(lambda: len(scraper.seen) > 10)
    assert scraper.peak == 2
    assert other.finish(other.trigger(urls(10)))["status"] == "ready"
    assert acme.progress(large)["status"] == "running"


def test_scrape_answers_202_after_the_wait_and_the_job_goes_on(start_jobs, scraper):
    scraper.delay = 1.5
    acme = start_jobs(options="sync_wait=1s")
    began = time.monotonic()
    answer = acme.post("scrape", urls(2))
    assert (answer.status, answer.headers["retry-after"]) == (202, "10")
    assert time.monotonic() - began >= 1
    assert acme.finish(answer.json["snapshot_id"])["records"] == 2


def test_scrape_goes_on_when_the_client_leaves(start_jobs, scraper):
    scraper.delay = 0.3
    acme = start_jobs()
    client = acme.gate.send(f"{BASE}/scrape", KEY, body=json.dumps(urls(10)).encode())
    wait_for(lambda: scraper.seen)
    client.close()
    [job] = acme.get("snapshots").json["snapshots"]
    assert acme.finish(job["snapshot_id"])["records"] == 10


def test_a_failing_input_keeps_no_slot_idle(start_jobs, scraper):
    scraper.answer = lambda seen: (500 if seen.json == urls(1)[0] else 200, {})
    start_jobs({"concurrency": 1}).trigger(urls(2))
    wait_for(lambda: len(scraper.seen) >= 2)
    assert [seen.json for seen in scraper.seen[:2]] == urls(2)


def test_a_batch_gets_the_slots_that_small_ones_cannot_use(start_jobs, backend):
    acme = start_jobs({"concurrency": 20}, {"backend": backend.port}, scrape="/scrape?hold")
    for count in (1, 1, 1, 1, 100):
        acme.trigger(urls(count))
    backend.wait_active(20)


def test_an_input_that_is_too_large_fails_alone(start_jobs, scraper):
    scraper.answer = lambda seen: [0] * (1000 if "long" in seen.json else 1)
    acme = start_jobs(settings={"location": "client_max_body_size 20k;"})
    acme.gate.expect("too large body")
    inputs = urls(3)
    inputs[0]["huge"], inputs[1]["long"] = "x" * 30000, "x" * 10000
    codes = [record.get("error_code") for record in acme.records(acme.run(inputs))]
    assert codes[0] in ("HTTP_413", "REQUEST_TOO_LARGE")
    assert codes[1:] == ["TARGET_RESPONSE_TOO_LARGE", None]


@pytest.mark.parametrize(("more", "status"), [(0, 200), (1, 400)])
def test_the_size_of_an_input(start_jobs, more, status):
    body = '[{"url":"%s"}]' % ("x" * (2**20 - len('{"url":""}') + more))
    assert start_jobs().post("trigger", body).status == status


def test_a_job_is_triggered_on_one_gate_and_fetched_from_another(start_jobs, new_gate, redis):
    acme = start_jobs()
    second = new_gate(redis=f"{redis.url} timeout=10s", registry="redis")
    second.configure(server=routes(second, spool=acme.gate.directory / "spool"))
    job = acme.run(urls(20))
    assert inputs_of(Customer(second.start()).records(job)) == urls(20)
