"""`scrapegate job`. The lists that it reads are in test_job_lists.py."""

import csv
import gzip
import json
import re

import pytest

from harness.admin import Admin, tool
from harness.gate import WRONG_KEY
from harness.job_tool import Relay, Terminal, job, job_run, save
from harness.jobs import Runner, inputs_of, urls
from harness.receiver import ALLOW, Receiver

B = "https://b.test/é"


def test_a_bad_option_starts_nothing(start_jobs):
    acme = start_jobs()
    save(acme, B)
    assert "No such file" in job(acme, "submit list --output missing/out", 2)
    assert "--format" in job(acme, "submit list --wait --format xml", 2)
    assert "--endpoint" in job(acme, "submit list --stream-max-lines 10", 2)
    assert "--endpoint" in job(acme, "submit list --auth-header-file list", 2)
    assert "--idempotency-key" in job(acme, "submit list --idempotency-key a/b", 2)
    assert "key" in job(acme, "submit list", 5, WRONG_KEY)
    assert acme.get("snapshots").json["snapshots"] == []


def test_waiting_downloads_the_results(start_jobs):
    acme = start_jobs()
    save(acme, json.dumps(urls(30)))
    assert len(json.loads(job(acme, "submit list --wait --dataset pages"))) == 30

    (acme.gate.directory / "out.csv").write_text("old\n" * 1000)
    job(acme, "submit list --wait --output out.csv")
    with (acme.gate.directory / "out.csv").open(newline="") as file:
        assert {row["page"] for row in csv.DictReader(file)} == {one["url"] for one in urls(30)}


def test_a_job_that_stops_early_shows_its_progress_and_the_cause(start_jobs):
    acme = start_jobs({"monthly_credits": 10})
    save(acme, json.dumps(urls(20)))
    said = job(acme, "submit list --wait --output out.ndjson", 1)
    assert f"[{'#' * 20}{' ' * 20}] 10 of 20" in said
    assert "stopped early" in said
    assert re.search(r"the other 10: scrapegate job resume s_\w+ --wait", said)
    assert len((acme.gate.directory / "out.ndjson").read_text().splitlines()) == 10


def test_a_terminal_gets_a_bar_that_fits_and_no_control_characters(start_jobs, scraper, running):
    acme = start_jobs()
    relay = running(Relay(acme.gate))
    waiting = {"code": "BUSY\x1b[2J", "message": "Busy.\x1b]0;x\x07\x9b2J\n"}
    shown = [{"done": 5, "errors": 1, "waiting": None}, {"done": 5, "waiting": waiting}]

    def change(line, answer):
        if not (line.startswith("GET progress") and shown):
            return answer
        body = json.dumps({"status": "running", "inputs": 10, **shown.pop(0)})
        return f"HTTP/1.1 200 OK\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()

    relay.change = change
    scraper.answer = lambda seen: "<p>\x1b[31m\x9b31mé".encode()
    text = running(
        Terminal(acme, f"fetch {acme.run(urls(10))} --format csv", 50, relay.port)
    ).finish()

    assert re.findall(r"\r(\[.*?)\x1b\[K", text) == [
        "[##############               ] 5 of 10, 1 failed",
        "[#####     ] 5 of 10, 0 failed, waiting: BUSY?[2J",
        "[############################] 10 of 10, 0 failed",
    ]
    assert "\r\nscrapegate: the job is waiting: Busy.?]0;x?¿2J?\r\n" in text
    assert text.count("<p>?[31m¿31mé") == 10
    assert not re.search(r"[\x00-\x09\x0b\x0c\x0e-\x1f\x7f-\x9f]", text.replace("\x1b[K", ""))


def test_waiting_outlasts_a_gate_that_is_away(start_jobs, running):
    acme = start_jobs()
    relay = running(Relay(acme.gate))
    bad_gateway = b"HTTP/1.1 502 Bad Gateway\r\nContent-Length: 0\r\n\r\n"
    polls, downloads = [bad_gateway, b"", b""], [lambda answer: answer[:-100]]

    def change(line, answer):
        if line.startswith("GET progress") and polls:
            return polls.pop(0)
        return downloads.pop()(answer) if line.startswith("GET snapshot") and downloads else answer

    relay.change = change
    save(acme, json.dumps(urls(30)))
    ended = job_run(acme, "submit", "list", "--output", "out", port=relay.port)

    assert ended.returncode == 0 and "trying again" in ended.stderr and polls == downloads == []
    assert len(json.loads((acme.gate.directory / "out").read_text())) == 30

    # What has gone into a pipe cannot be taken back.
    downloads.append(lambda answer: answer[:-100])
    ended = job_run(acme, "fetch", name := ended.stderr.split()[1], port=relay.port)
    assert ended.returncode == 6 and f"scrapegate job fetch {name}" in ended.stderr
    assert ended.stdout.count("[") == 1


def test_the_options_of_a_delivery(start_jobs, scraper, running):
    acme = start_jobs(options=ALLOW)
    receiver = running(Receiver())
    scraper.answer = lambda seen: (404, {}) if seen.json["url"].endswith("/0") else {}
    save(acme, json.dumps(urls(15)))
    save(acme, "Bearer a&b+c\n", "header")
    hooks = f"--endpoint {receiver.url}?a=1&b=2 --notify {receiver.url}/notice"
    options = "--format ndjson --compress --include-errors --stream-max-lines 10"

    for secret, environment in (
        ("--auth-header-file header", {}),
        ("", {"SCRAPEGATE_AUTH_HEADER": "Bearer a&b+c"}),
    ):
        receiver.seen.clear()
        name = job(acme, f"submit list {hooks} {options} {secret}", **environment)
        for delivery in acme.finish(name)["delivery_ids"]:
            assert acme.delivered(delivery)["status"] == "done"

        files = [one.body for one in receiver.seen if one.target == "/hook?a=1&b=2"]
        assert [len(gzip.decompress(file).splitlines()) for file in files] == [10, 5]
        assert [one.headers["authorization"] for one in receiver.seen] == ["Bearer a&b+c"] * 3


def test_list(start_jobs):
    acme = start_jobs({"monthly_credits": 5})
    ready, failed = acme.run(urls(2)), acme.run(urls(4))

    heading, *rows = (line.split() for line in job(acme, "list").splitlines())
    rows = {row[0]: dict(zip(heading, row, strict=True)) for row in rows}
    assert [(row["STATUS"], row["DONE"], row["REASON"]) for row in (rows[failed], rows[ready])] == [
        ("failed", "3", "CREDITS_EXHAUSTED"),
        ("ready", "2", "-"),
    ]
    listed = job(acme, "list --status ready --dataset pages --json")["snapshots"]
    assert listed == [acme.progress(ready)]
    assert "status" in job(acme, "list --status late", 2)


def test_a_trigger_whose_answer_is_lost_starts_one_job(start_jobs, running):
    acme = start_jobs()
    relay = running(Relay(acme.gate))
    lost = [b"", b"HTTP/1.1 504 Gateway Timeout\r\nContent-Length: 0\r\n\r\n"]
    relay.change = lambda line, answer: lost.pop(0) if lost else answer
    save(acme, B)

    ended = job_run(acme, "submit", "list", port=relay.port)

    assert ended.returncode == 0 and relay.lines == ["PUT trigger"] * 3
    jobs = [one["snapshot_id"] for one in acme.get("snapshots").json["snapshots"]]
    assert jobs == [ended.stdout.strip()]


def test_a_trigger_that_stays_in_doubt_gives_its_key(start_jobs, running):
    acme = start_jobs()
    relay = running(Relay(acme.gate))
    away = b"HTTP/1.1 503 Service Unavailable\r\nRetry-After: 3600\r\nContent-Length: 0\r\n\r\n"
    relay.change = lambda line, answer: away
    save(acme, B)

    ended = job_run(acme, "submit", "list", port=relay.port)

    assert ended.returncode == 6
    again = re.search(r"--idempotency-key \w+", ended.stderr)[0]
    name = job(acme, f"submit list {again}")
    assert [one["snapshot_id"] for one in acme.get("snapshots").json["snapshots"]] == [name]
    save(acme, f"{B}/other")
    assert "Idempotency-Key" in job(acme, f"submit list {again}", 2)


def test_a_proxy_that_refuses_put_gets_a_post(start_jobs):
    acme = start_jobs(inside="limit_except GET POST { deny all; }")
    acme.gate.expect("access forbidden by rule")
    save(acme, B)
    assert len(json.loads(job(acme, "submit list --wait"))) == 1


def test_retry_and_the_failed_inputs(start_jobs, scraper):
    acme = start_jobs()
    scraper.answer = lambda seen: (404, {}) if seen.json["url"][-1] in "01" else {}
    save(acme, json.dumps(urls(5)))
    said = job_run(acme, "submit", "list", "--wait").stderr
    name = said.split()[1]
    assert f"the 2 that failed again: scrapegate job retry {name} --wait" in said
    scraper.answer = lambda seen: {}

    job(acme, f"inputs {name} --state failed --output failed.json")
    for line in (f"retry {name} --wait", "submit failed.json --wait"):
        records = json.loads(job(acme, line))
        assert sorted(records, key=str) == [{"input": one} for one in urls(2)]
    assert "state" in job(acme, f"inputs {name} --state done", 2)


def test_resume_and_the_pending_inputs(start_jobs):
    acme = start_jobs({"monthly_credits": 4})
    name = acme.run(urls(10))
    pending = json.loads(job(acme, f"inputs {name} --state pending"))
    assert sorted(pending + inputs_of(acme.records(name)), key=str) == urls(10)
    assert re.search(r"^cost +4$", job(acme, f"show {name}"), re.M)
    Admin(acme.gate).post("/workspaces/acme/credits", {"add": 100})

    job(acme, f"resume {name} --output out.json")

    records = json.loads((acme.gate.directory / "out.json").read_text())
    assert sorted(inputs_of(records), key=str) == urls(10)
    job(acme, f"resume {name}", 4)


def test_what_a_job_waits_for_is_shown_until_it_goes_on(start_jobs, scraper, running):
    acme = start_jobs()
    acme.gate.expect("Connection refused")
    scraper.stop()
    save(acme, B)

    terminal = running(Terminal(acme, "submit list --output out"))

    terminal.expect("0 of 1, 0 failed, waiting: UPSTREAM_UNAVAILABLE")
    shown = job(acme, f"show {terminal.text().split()[1]}")
    assert re.search(r"^waiting.code +UPSTREAM_UNAVAILABLE$", shown, re.M)
    scraper.start()
    assert terminal.finish().endswith(f"\r[{'#' * 40}] 1 of 1, 0 failed\x1b[K\r\n")


def test_delete(start_jobs):
    acme = start_jobs()
    name = acme.run(urls(1))
    assert job(acme, f"delete {name} --json")["deleted"]
    job(acme, f"show {name}", 3)


def test_a_refused_download_leaves_the_old_file(start_jobs):
    acme = start_jobs(options="max_download=10")
    (acme.gate.directory / "out").write_text("old")
    assert "10 bytes" in job(acme, f"fetch {acme.run(urls(1))} --output out", 2)
    assert (acme.gate.directory / "out").read_text() == "old"


def test_show_cancel_and_fetch(start_jobs, scraper):
    scraper.delay = 0.05
    acme = start_jobs()
    name = acme.trigger(urls(5000))
    assert job(acme, f"show {name} --json")["status"] == "running"
    job(acme, f"cancel {name}")
    assert "cancelled" in job(acme, f"fetch {name}", 1)
    job(acme, "fetch s_none", 3)


@pytest.mark.parametrize(
    ("line", "status"), [("--token-file metrics.token", 5), ("--parallel 0", 2)]
)
def test_a_runner_that_cannot_work_says_so(start_jobs, line, status):
    gate = start_jobs(runner=False).gate
    gate.expect("a wrong token")
    assert line[2:7] in tool(gate, f"runner {line}", status)


def test_a_runner_needs_only_its_own_token(start_jobs, running):
    acme = start_jobs(runner=False)
    server = acme.gate.settings["server"].partition("\n")[2]
    admin = "scrapegate_admin token_file=admin.token runner_token_file=runner.token;"
    acme.gate.reload(server=f"location /scrapegate/admin/ {{ {admin} }} {server}")
    running(Runner(acme.gate, token="runner.token"))
    assert len(acme.post("scrape", urls(3)).json) == 3


def test_a_spent_window_is_told_with_its_wait(start_jobs):
    acme = start_jobs({"rate": "1/1h"})
    save(acme, B)
    job(acme, "submit list")

    assert re.search(r"Try again in 3\d{3} s\.", job(acme, "submit list", 4))


def test_an_empty_key_file_is_named(start_jobs):
    acme = start_jobs()
    save(acme, "\n")

    assert "list: the file is empty" in job(acme, "show s --key-file list", 2)
