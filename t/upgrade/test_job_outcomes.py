"""A backend's job that is charged by its results, with runners of both builds."""

import pytest
from released import NEW, OLD

from harness.admin import OPERATING
from harness.crawl4ai import TOKEN, Crawl4ai
from harness.gate import accounts
from harness.system import ROOT, wait_for

PRESET = f'set $scraper_token "{TOKEN}"; include {ROOT}/conf/presets/crawl4ai.conf;'


@pytest.mark.parametrize(
    ("claims_through", "runner", "charge"),
    [(NEW, OLD, 2), (OLD, OLD, 2), (OLD, NEW, 1)],
    ids=["old-runner", "old-gate-and-runner", "old-gate"],
)
def test_a_released_runner_charges_what_was_reserved(
    start_node, start_build, start_runner, running, redis, claims_through, runner, charge
):
    crawl4ai, plan = running(Crawl4ai()), accounts(monthly_credits=1000)
    gate = start_node(mode=None, backend=crawl4ai.port, accounts=plan, server=OPERATING + PRESET)
    start_runner(start_build(claims_through, redis.url), runner)
    urls = ["https://a.test/", "https://a.test/status/429"]

    crawl4ai.jobs[gate.post({"urls": urls}, "/crawl/job").json["task_id"]] = "completed"

    wait_for(lambda: (redis.leases(), redis.credits()) == (0, (charge, 0)), "the job's end")
