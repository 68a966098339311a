"""Batches with more hosts than the runner has memory for take turns, at their own cost."""

import json

import pytest

from harness.gate import OTHER_KEY
from harness.jobs import Customer, Runner
from harness.sites import ROUTE, Sites, pages
from harness.system import wait_for
from harness.work import key


@pytest.fixture
def scraper(running):
    return running(Sites())


def test_batches_take_turns_and_a_small_neighbour_goes_on(start_jobs, scraper, redis, running):
    def leases(job):
        return json.loads(redis.client.hget(key("tasks"), job))["turn"]

    settings = {"http": "scrapegate_target_limit * rate=5/s;", "location": ROUTE}
    acme = start_jobs(settings=settings, runner=False)
    running(Runner(acme.gate, "--memory", "32m"))

    small = Customer(acme.gate, OTHER_KEY).trigger(pages("small.test", 5000))
    large = [
        acme.trigger([{"url": f"https://w{n}.{domain}.test/"} for n in range(50000)])
        for domain in ("one", "two")
    ]

    wait_for(lambda: min(map(leases, large)) >= 2, "a turn of each", within=90)
    assert all(acme.progress(job)["records"] > 10 for job in large)
    assert leases(small) == 1
