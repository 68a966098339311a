"""Downloads of a job's results, and their end."""

import csv
import gzip
import io
import json

import pytest

from harness.jobs import BASE, urls
from harness.system import wait_for


def test_formats_compression_and_parts(start_jobs):
    acme = start_jobs({"concurrency": 20})
    job = acme.run(urls(2001))
    whole = acme.get(f"snapshot/{job}")
    assert len(whole.json) == 2001

    for name in ("ndjson", "jsonl"):
        lines = acme.get(f"snapshot/{job}?format={name}").body.splitlines()
        assert [json.loads(line) for line in lines] == whole.json
    assert gzip.decompress(acme.get(f"snapshot/{job}?compress=true").body) == whole.body
    assert acme.get(f"snapshot/{job}", protocol="2").body == whole.body

    assert acme.get(f"snapshot/{job}/parts?batch_size=1000").json == {"parts": 3}
    parts = [acme.get(f"snapshot/{job}?batch_size=1000&part={n}").json for n in (1, 2, 3)]
    assert [len(part) for part in parts] == [1000, 1000, 1]
    assert [record for part in parts for record in part] == whole.json

    for query in ("batch_size=999", "batch_size=1000&part=4", "part=0", "format=xml", "compress=x"):
        assert acme.get(f"snapshot/{job}?{query}").code == "VALIDATION_FAILED", query


def test_csv_has_every_column_and_keeps_text_as_text(start_jobs, scraper):
    scraper.answer = lambda seen: [
        {"a": "=1+1", "=b": 'say "é",\nthen', "n": -5},
        {"a": "@x", "list": [1, {"k": None}], "n": "-5"},
        {"a": "\t=x", "n": "+1"},
    ]
    acme = start_jobs()
    answer = acme.get(f"snapshot/{acme.run(urls(1))}?format=csv")
    rows = list(csv.DictReader(io.StringIO(answer.body.decode(), newline="")))

    assert answer.headers["content-type"].startswith("text/csv")
    assert json.loads(rows[0].pop("input")) == urls(1)[0]
    assert rows[0] == {"a": "'=1+1", "'=b": 'say "é",\nthen', "n": "-5", "list": ""}
    assert [(row["a"], row["n"]) for row in rows[1:]] == [("'@x", "'-5"), ("'\t=x", "'+1")]
    assert rows[1]["list"] == '[1,{"k":null}]'


@pytest.mark.parametrize(("room", "status"), [(0, 200), (-1, 400)])
def test_the_download_limit(start_jobs, room, status):
    size = (
        len(json.dumps({"input": urls(1)[0], "page": urls(1)[0]["url"]}, separators=(",", ":"))) + 1
    )
    acme = start_jobs(options=f"max_download={size + room}")
    answer = acme.get(f"snapshot/{acme.run(urls(1))}?format=ndjson")
    assert answer.status == status
    assert len(answer.body) == size if status == 200 else b"batch_size" in answer.body


def test_a_large_download_survives_slow_and_leaving_clients(start_jobs, scraper):
    scraper.answer = lambda seen: {"page": "x" * 200_000}
    acme = start_jobs()
    job = acme.run(urls(100))
    slow, *leaving = [acme.gate.send(f"{BASE}/snapshot/{job}") for _ in range(6)]
    head = slow.head()
    for n, client in enumerate(leaving):
        if n % 2:
            client.head()
        client.close()
    acme.gate.reload()
    assert len(slow.answer(head).json) == 100


def test_a_workspace_has_only_so_many_large_downloads_open(start_jobs, scraper):
    scraper.answer = lambda seen: {"page": "x" * 1_000_000}
    acme = start_jobs(settings={"workers": 1})
    job, small = acme.run(urls(20)), acme.run(urls(1))
    stalled = [acme.gate.send(f"{BASE}/snapshot/{job}") for _ in range(8)]
    assert {client.head().status for client in stalled} == {200}

    assert acme.get(f"snapshot/{job}").code == "CONCURRENCY_LIMIT_EXCEEDED"
    assert acme.get(f"snapshot/{small}").status == 200
    assert acme.post("scrape", urls(2)).json["status"] == "ready"
    stalled[0].close()
    wait_for(lambda: acme.get(f"snapshot/{job}").status == 200, "room")


def test_a_snapshot_expires_from_redis_and_the_disk(start_jobs, redis):
    acme = start_jobs(options="retention=2s")
    job = acme.run(urls(3))
    assert len(acme.records(job)) == 3

    wait_for(lambda: not list(acme.gate.directory.glob("spool/v1/*")), "an empty spool")
    answer = acme.get(f"snapshot/{job}")
    assert (answer.status, "expired" in answer.json["error"]["message"]) == (400, True)
    for name in ("tasks", "index", "due", "lanes"):
        wait_for(lambda name=name: not redis.client.exists(f"sg:{{~jobs}}:v1:{name}"), name)
    assert redis.client.xlen("sg:{~jobs}:v1:stream") == 0


def test_lost_results_are_an_error_and_not_an_empty_list(start_jobs):
    acme = start_jobs()
    job = acme.run(urls(3))
    acme.gate.expect("spool")
    next(acme.gate.directory.glob("spool/v1/*/results.*")).write_text("")
    assert acme.get(f"snapshot/{job}").code == "GATE_UNAVAILABLE"
