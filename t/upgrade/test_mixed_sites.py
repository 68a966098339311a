"""A released runner takes over a batch that has deferred the inputs of a slow site."""

import pytest
from released import NEW, OLD

from harness.admin import Admin
from harness.jobs import Customer, inputs_of
from harness.sites import in_order, pages
from harness.system import wait_for

LIMIT = "scrapegate_target_limit slow.test rate=1/1h;"
TTL = "scrapegate_lease_ttl 3s;"


@pytest.mark.parametrize("reports_to", [NEW, OLD], ids=["new-gate", "old-gate"])
def test_an_old_runner_leaves_deferred_inputs_for_a_new_one(
    start_build, start_runner, redis, backend, reports_to
):
    """There are more of them than the old runner can have open."""
    route = "scrapegate_target url;"
    gate = start_build(NEW, redis.url, http=LIMIT + TTL, location=route)
    other = start_build(reports_to, redis.url, http=TTL)
    acme, inputs = Customer(gate), pages("slow.test", 700) + pages("fast.test", 100)

    backend.permits = 21
    first, job = start_runner(gate, NEW), acme.trigger(inputs)
    wait_for(lambda: acme.progress(job)["done"] == 21, "the first records")
    first.kill()
    backend.wait_active(0)

    backend.permits = float("inf")
    old = start_runner(other, OLD)
    wait_for(lambda: acme.progress(job)["done"] == 101, "the fast site")
    old.drain()
    assert acme.progress(job)["status"] == "running"

    gate.reload(http=TTL)
    start_runner(gate, NEW)
    assert acme.finish(job)["records"] == 800
    assert in_order(inputs_of(acme.records(job))) == in_order(inputs)
    wait_for(lambda: Admin(gate).get("/workspaces/acme/credits").json["used"] == 800, "charges")
