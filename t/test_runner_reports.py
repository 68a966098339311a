"""What the gate does with a runner's report."""

from harness.admin import Admin
from harness.gate import accounts
from harness.jobs import Customer, Runner, urls
from harness.system import wait_for


def test_a_workspace_that_does_not_load_still_gets_its_refund(start_jobs, backend, redis, running):
    settings = {"backend": backend.port, "http": "scrapegate_lease_ttl 2s;"}
    gate = start_jobs(settings=settings, scrape="/scrape?hold").gate
    gate.expect("starter")
    customer = Customer(gate, Admin(gate).customer())
    job = customer.trigger(urls(5))
    backend.wait_active(5)
    gate.runner.signal("SIGSTOP")
    backend.release()
    wait_for(lambda: redis.credits("new") == (5, 0), "charges that have no outcome")
    gate.runner.kill()
    customer.post(f"snapshot/{job}/cancel")

    gate.reload(accounts={"version": 1, "plans": {"renamed": accounts()["plans"]["starter"]}})
    running(Runner(gate))

    wait_for(lambda: redis.credits("new") == (0, 0), "the refund")
