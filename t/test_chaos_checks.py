"""The checks of `make chaos` fail when the gate is wrong on purpose."""

import os
import re
import subprocess
import sys
from dataclasses import replace

import pytest

from chaos import promise
from chaos.customers import Steady
from chaos.everything import MISTAKEN
from chaos.jobs import Play, Round
from chaos.promise import PRICE, Job, Line, Workspace
from harness.system import ROOT


def run_nodes(*options):
    return subprocess.run(
        [sys.executable, ROOT / "t/chaos/run.py", *options],
        env={**os.environ, "PYTHONPATH": str(ROOT / "t")},
        capture_output=True,
        text=True,
        timeout=120,
    )


@pytest.mark.parametrize(
    ("mistake", "findings"),
    [
        ("--limit=7", ["concurrency passed the limit", "passed the other workspace's limit"]),
        ("--cost=2", ["more was charged than was scraped"]),
        ("--leak", ["a slot or a reservation is still taken"]),
        ("--cost=0", ["too much went uncharged"]),
    ],
)
def test_a_wrong_gate_is_found_out(mistake, findings):
    result = run_nodes("--plain", "--only=restart_redis", mistake)

    assert result.returncode == 1 and all(finding in result.stderr for finding in findings)


def test_a_mistake_in_any_feature_is_found_out():
    result = run_nodes("--mistakes")

    assert result.returncode == 0, result.stderr
    for finding in [*MISTAKEN, "the history does not add up"]:
        assert f"found that {finding}" in result.stdout


A, B, MISSING, LEFT = (f"https://example.com/{kind}/0" for kind in ("json", "html", "missing", "x"))
LINES = [Line(A, "a"), Line(B, "b"), Line(MISSING, error="HTTP_404")]
PROGRESS = {
    "status": "failed", "stopped": {"code": "CANCELLED"},
    "inputs": 4, "done": 3, "records": 2, "errors": 1, "cost": 2 * PRICE,
}  # fmt: skip
WEBHOOKS = [("d_1", LINES[:2]), ("d_1", LINES[:2]), ("d_2", LINES[2:])]
JOB = Job("s_1", [A, B, MISSING, LEFT], True, True, PROGRESS, LINES, [LEFT], WEBHOOKS)
KEPT = Workspace("acme", [JOB], ["s_1"], 2 * PRICE, 0, set(LINES[:2]))


def with_job(**changes):
    return replace(KEPT, jobs=[replace(JOB, **changes)])


def with_progress(**changes):
    return with_job(progress=PROGRESS | changes)


BROKEN = {
    promise.a_job_is_gone: [with_job(progress=None)],
    promise.a_job_does_not_end: [with_progress(status="running")],
    promise.a_job_stopped_for_no_reason: [with_job(may_stop=False)],
    promise.the_list_of_jobs_is_wrong: [replace(KEPT, listed=ids) for ids in ([], ["s_1", "s_2"])],
    promise.an_input_has_not_exactly_one_outcome: [
        with_job(pending=[]),
        with_job(pending=[LEFT, A]),
        with_job(lines=[*LINES, LINES[0]]),
        with_progress(status="ready"),
    ],
    promise.progress_disagrees_with_the_download: [
        with_progress(**{name: 9}) for name in ("inputs", "done", "records", "errors")
    ],
    promise.a_healthy_input_became_an_error: [with_job(lines=[Line(A, error="HTTP_503")])],
    promise.a_record_is_not_what_the_scraper_sent: [with_job(lines=[Line(A, "b")])],
    promise.more_was_charged_than_was_recorded: [
        replace(KEPT, charged=2 * PRICE + 1, writes_lost=lost) for lost in (False, True)
    ],
    promise.a_record_was_not_charged: [
        replace(KEPT, charged=2 * PRICE - 1),
        replace(KEPT, crawls_known=1, crawls_begun=1),
    ],
    promise.the_history_does_not_add_up: [replace(KEPT, history=[2 * PRICE, PRICE])],
    promise.a_job_does_not_explain_its_charge: [
        replace(KEPT, explained={job: PRICE}) for job in ("s_1", "crawl-1")
    ],
    promise.the_key_has_another_charge_than_its_workspace: [replace(KEPT, key_charged=PRICE)],
    promise.the_end_of_a_job_had_no_event: [replace(KEPT, unannounced=["s_1"])],
    promise.credits_are_still_reserved: [replace(KEPT, reserved=1)],
    promise.the_cost_is_not_that_of_the_records: [with_progress(cost=c) for c in (None, 3 * PRICE)],
    promise.a_webhook_id_has_two_contents: [with_job(webhooks=[*WEBHOOKS, ("d_2", LINES[:1])])],
    promise.the_webhooks_differ_from_the_download: [
        with_job(webhooks=WEBHOOKS[:2]),
        with_job(webhooks=[*WEBHOOKS, ("d_3", LINES[2:])]),
    ],
}


def test_a_promise_that_is_kept_has_no_findings():
    assert promise.findings([KEPT, replace(KEPT, charged=0, writes_lost=True)]) == []


@pytest.mark.parametrize("check", promise.CHECKS)
def test_each_broken_promise_is_found_out(check):
    for workspace in BROKEN[check]:
        found = [line.partition(" (")[0] for line in promise.findings([KEPT, workspace])]
        assert check.__name__.replace("_", " ") in found


def test_runners_that_do_nothing_and_a_wrong_balance_are_found_out(tmp_path):
    with Play() as game:
        game.begin(tmp_path, Round("", customers=[Steady]), seed=1)
        assert game.broken == []

        game.site.store.server.client.hincrby("sg:{quiet0}:v1:credits", "used", 1000)
        for runner in game.site.runners:
            runner.signal("SIGSTOP")
        game.patience = 0.3
        game.give_a_share(game.customers[-1], "a freeze")
        game.serve_the_quiet_customer("a freeze")
        game.dismiss()
        found = "\n".join(game.broken + promise.findings(game.evidence()))

    assert "a customer cannot use its slots after a freeze" in found
    assert "the quiet customer is not served after a freeze" in found
    assert "a job does not end" in found
    assert re.search(r"more was charged than was recorded \(\d\): quiet0", found)
    assert re.search(r"the key has another charge than its workspace \(\d\): quiet0", found)
    assert "the end of a job had no event" in found
