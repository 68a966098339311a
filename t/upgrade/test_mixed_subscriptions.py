"""Trials and next plans, beside released gates and runners."""

import json
import math

from released import NEW, OLD
from servers import records

from harness.admin import Admin
from harness.gate import accounts
from harness.jobs import Customer, urls
from harness.system import wait_for


def test_a_released_runner_stops_when_a_trial_ends(start_build, start_runner, redis, backend):
    gate = start_build(NEW, redis.url)
    start_runner(gate, OLD)
    backend.permits = 10
    customer = Customer(gate, Admin(gate).customer())
    job = customer.trigger(urls(30))
    wait_for(lambda: len(backend.seen) == 15, "five inputs in flight")

    Admin(gate).patch("/workspaces/new", {"expires": "2020-01-01"})
    backend.permits = math.inf
    stopped = customer.finish(job)
    assert (stopped["status"], stopped["errors"]) == ("failed", 0)
    assert "trial has ended" in json.dumps(stopped)
    assert customer.records(job) == records(urls(15))


def test_a_released_gate_serves_a_workspace_with_the_new_fields(start_build, redis):
    data = accounts()
    data["plans"]["small"] = {"concurrency": 2}
    old, new = (start_build(build, redis.url, accounts=data) for build in (OLD, NEW))
    key = Admin(new).customer(next_plan="small", expires="2999-01-01", workspace_rate="9/1s")

    assert old.get(key=key).headers["concurrency-limit"] == "5"
    Admin(new).patch("/workspaces/new", {"next_plan_at": "2020-01-01"})
    wait_for(lambda: old.get(key=key).headers["concurrency-limit"] == "2", "the new plan")
