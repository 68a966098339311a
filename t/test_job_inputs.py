"""The inputs of a job that have no records."""

import json

import pytest

from harness.jobs import urls
from harness.work import Worker

REFUSING = {"location": "scrapegate_cost 1; scrapegate_check_only . url n pad;"}


def compact(inputs):
    return [json.dumps(one, separators=(",", ":")).encode() for one in inputs]


def test_failed_inputs_come_back_as_their_own_text(start_jobs, scraper):
    """Between them lie records that are larger than the reader's window, and look like errors."""
    scraper.answer = lambda seen: {"text": '\ne{"input":{}}' * 10000}
    refused = [
        b'{"url":"https://example.com/a","x":48.850,"big":12345678901234567890123,"s":"\\u0000"}',
        b'{"url":"https://example.com/b","input":{"url":"inner"},"x":"%s"}' % (b"y" * 300000),
        b'{"url":"https://example.com/\xc3\xa9","x":"\\",\\"error\\":"}',
    ]
    given = [text for pair in zip(compact(urls(3)), refused, strict=True) for text in pair]
    acme = start_jobs({"concurrency": 1}, REFUSING)
    job = acme.run(b"[" + b",".join(given) + b"]")

    for protocol in ("1.1", "2"):
        failed = acme.get(f"snapshot/{job}/inputs?state=failed", protocol=protocol)
        assert failed.body == b"[\n" + b",\n".join(refused) + b"\n]\n"
        assert failed.headers["content-type"] == "application/json"
    assert acme.get(f"snapshot/{job}/inputs?state=pending").json == []
    assert acme.progress(acme.run(failed.body))["errors"] == 3


def test_the_inputs_route_refuses_what_it_cannot_give(start_jobs, backend):
    acme = start_jobs(settings={"backend": backend.port}, scrape="/scrape?hold")
    job = acme.trigger(urls(1))
    for query in ("", "state=done"):
        assert b"state" in acme.get(f"snapshot/{job}/inputs?{query}").body
        assert acme.get(f"snapshot/{job}/inputs?{query}").code == "VALIDATION_FAILED"
    for state in ("pending", "failed"):
        assert acme.get(f"snapshot/{job}/inputs?state={state}").status == 202
    assert acme.get("snapshot/s_none/inputs?state=failed").code == "JOB_NOT_FOUND"


@pytest.mark.parametrize("damage", ["cut", "removed"])
def test_damaged_results_give_an_error_and_no_short_list(start_jobs, damage):
    acme = start_jobs(settings=REFUSING)
    acme.gate.expect("cannot read")
    job = acme.run([one | {"x": 1} for one in urls(3)])
    (results,) = acme.gate.directory.glob(f"spool/v1/{job}/results.*")
    if damage == "cut":
        results.write_bytes(results.read_bytes()[:-5])
    else:
        results.unlink()
    assert acme.get(f"snapshot/{job}/inputs?state=failed").code == "GATE_UNAVAILABLE"


def test_pending_inputs_are_those_that_have_no_outcome(start_jobs):
    acme = start_jobs({"monthly_credits": 7})
    inputs = [one | {"pad": "x" * 30000} for one in urls(20)]
    job = acme.run(inputs)
    done = [record["input"] for record in acme.records(job)]

    pending = acme.get(f"snapshot/{job}/inputs?state=pending")
    assert (len(done), pending.json) == (7, [one for one in inputs if one not in done])
    assert acme.post("trigger", pending.body).status == 200


def test_inputs_that_were_begun_are_pending_in_their_order(start_jobs):
    acme = start_jobs(runner=False)
    worker = Worker(acme.gate)
    job, line = acme.trigger(urls(8)), len(compact(urls(1))[0]) + 1
    begun = [[index, index * line, 1] for index in (4, 0, 2)]
    worker.report(*worker.claim(), {"next": 6, "offset": 6 * line, "open": begun}, end="failed")

    pending = acme.get(f"snapshot/{job}/inputs?state=pending").json
    assert pending == [urls(8)[index] for index in (0, 2, 4, 6, 7)]
