"""Task leases that are renewed in bulk, and the count of runners."""

import time

from harness.admin import Admin
from harness.jobs import Customer, urls
from harness.system import wait_for
from harness.work import Worker, key

SHORT_LEASES = {"http": "scrapegate_lease_ttl 2s;"}


def test_a_renewal_keeps_the_leases_that_it_names_and_counts_its_runner(start_jobs):
    customer = start_jobs(runner=False, settings=SHORT_LEASES)
    worker = Worker(customer.gate)
    jobs = [customer.trigger(urls(1)) for _ in range(3)]
    *kept, dropped = worker.claim()
    Worker(customer.gate, "f" * 16).renew()
    worker.renew()
    answer = worker.admin.post("/work", {"most": 0}).json
    assert (answer["protocol"], answer["runners"]) == (2, 2)

    taken = wait_for(lambda: worker.renew(kept) or worker.claim(), "a lease to end")

    assert [task["id"] for task in taken] == [dropped["id"]] == jobs[2:]
    assert [worker.put(task).status for task in [*kept, dropped]] == [200, 200, 409]
    wait_for(
        lambda: not worker.renew() and worker.admin.post("/work", {}).json["runners"] == 1,
        "the silent runner to be left out",
    )


def test_a_renewal_lists_what_was_cancelled_or_is_gone(start_jobs, redis):
    customer = start_jobs(runner=False)
    admin, worker = Admin(customer.gate), Worker(customer.gate)
    jobs = [customer.trigger(urls(1)) for _ in range(3)]
    jobs.append(Customer(customer.gate, admin.customer()).trigger(urls(1)))
    tasks = _, ended, cancelled, orphan = worker.claim()
    assert worker.renew(tasks) == []

    worker.report(ended, end="ready")
    customer.post(f"snapshot/{jobs[2]}/cancel")
    assert admin.delete("/workspaces/new").status == 204

    assert worker.renew([orphan]) == jobs[3:]
    assert worker.renew(tasks) == worker.renew(tasks) == jobs[1:]
    assert worker.report(cancelled)["cancelled"] and worker.report(orphan)["cancelled"]
    assert worker.renew(tasks) == jobs[1:2]

    redis.client.delete(key("stream"))
    assert worker.renew(tasks) == jobs


def test_cancelling_does_not_renew_the_lease_of_a_dead_runner(start_jobs):
    customer = start_jobs(runner=False, settings=SHORT_LEASES)
    worker = Worker(customer.gate)
    job = customer.trigger(urls(1))
    worker.claim()

    def cancel_and_claim():
        customer.post(f"snapshot/{job}/cancel")
        time.sleep(0.05)
        return worker.claim()

    assert wait_for(cancel_and_claim, "the lease to end")[0]["cancelled"]


def test_a_bad_renewal_is_refused_with_its_field(start_jobs):
    worker = Worker(start_jobs(runner=False).gate)
    good = {"runner": worker.name, "entries": [f"1-{n}" for n in range(1000)]}
    entries = ["JUSTID", "1", "1-", "-1", "01-1", "1-1 2-2", "9" * 20 + "-0", 7, None]
    cases = [({"entries": ["1-0", entry]}, "entries[1]") for entry in entries]
    cases += [({"entries": value}, "entries") for value in (None, "1-0", ["1-0"] * 1001)]
    cases += [({"runner": value}, "runner") for value in (None, 7, "abc", "G" * 16)]

    for change, field in cases:
        answer = worker.admin.post("/work/renew", good | change)
        assert answer.status == 400 and answer.json["error"]["message"].startswith(field), change

    assert worker.admin.post("/work/renew", good).json == {"report": good["entries"]}
