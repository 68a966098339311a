"""DELETE snapshot/ID."""

import json

from harness.admin import Admin
from harness.gate import OTHER_KEY
from harness.jobs import Customer, Runner, urls
from harness.receiver import ALLOW, Receiver, deliver
from harness.system import wait_for
from harness.work import Worker, key


def usage(customer):
    return Admin(customer.gate).get("/workspaces/acme/usage").json


def directories(customer):
    return [path.name for path in customer.gate.directory.glob("spool/v1/*")]


def test_a_deleted_job_is_gone_with_its_files(start_jobs, redis):
    acme = start_jobs()
    kept = acme.run(urls(2))
    held = usage(acme)["storage"]["used"]
    job = acme.run(urls(3))
    assert Customer(acme.gate, OTHER_KEY).delete(job).code == "JOB_NOT_FOUND"

    acme.gate.runner.signal("SIGSTOP")
    cost = acme.progress(job)["cost"]
    assert acme.delete(job).json == {
        "snapshot_id": job,
        "deleted": True,
        "records": 3,
        "cost": cost,
    }
    assert (directories(acme), usage(acme)["storage"]["used"]) == ([kept], held)
    for path in (f"progress/{job}", f"snapshot/{job}", f"snapshot/{job}/inputs?state=failed"):
        assert acme.get(path).code == "JOB_NOT_FOUND"
    assert acme.delete(job).code == acme.post(f"snapshot/{job}/cancel").code == "JOB_NOT_FOUND"
    assert [one["snapshot_id"] for one in acme.get("snapshots").json["snapshots"]] == [kept]

    acme.gate.runner.signal("SIGCONT")
    wait_for(lambda: not redis.client.hexists(key("tasks"), job), "the task's removal")
    assert redis.credits() == (5, 0)


def test_deleting_a_running_job_leaves_only_its_records_paid_for(start_jobs, backend, redis):
    """Ten inputs are in flight, and are answered just after the deletion."""
    settings = {"backend": backend.port, "location": "proxy_ignore_client_abort on;"}
    acme = start_jobs({"concurrency": 10}, settings, scrape="/scrape?hold")
    job = acme.trigger(urls(100))
    backend.wait_active(10)
    backend.release()
    wait_for(lambda: acme.progress(job)["records"] == 10, "the first records")
    backend.wait_active(10)

    assert acme.delete(job).json["records"] == 10
    backend.release()
    assert acme.get(f"progress/{job}").code == "JOB_NOT_FOUND"
    assert acme.get("snapshots").json["snapshots"] == directories(acme) == []
    assert usage(acme)["storage"]["used"] == 0

    wait_for(lambda: not redis.client.hexists(key("tasks"), job), "the task's removal")
    wait_for(lambda: backend.release() or redis.leases() == 0, "the scrapes' end")
    assert (redis.credits(), directories(acme), usage(acme)["jobs"]["running"]) == ((10, 0), [], 0)


def test_a_runners_lease_ends_with_the_deletion(start_jobs):
    acme = start_jobs(runner=False)
    worker = Worker(acme.gate)
    job = acme.trigger(urls(5))
    (task,) = worker.claim()
    worker.report(task, {"done": 1, "records": 1, "segments": [[1, 100]]})

    acme.delete(job)
    assert worker.renew([task]) == [job]
    assert worker.put(task, {"done": 2}).code == "STATE_CONFLICT"
    (again,) = wait_for(worker.claim)
    assert (again["cancelled"], again["state"]["done"]) == (True, 1)
    worker.report(again, again["state"])
    assert usage(acme)["storage"]["used"] == 0


def test_deliveries_of_a_deleted_job_end_and_send_nothing(start_jobs, running, redis):
    """One has failed and waits for its next attempt, and two wait for their job's end."""
    receiver = running(Receiver(500))
    acme = start_jobs(options=ALLOW)
    ended = acme.run(urls(1))
    failed = deliver(acme, ended, receiver.url)
    wait_for(lambda: redis.client.zscore(key("due"), failed), "the first attempt")
    acme.gate.runner.kill()
    redis.client.zadd(key("due"), {failed: 10**13})
    Worker(acme.gate)
    unfinished = acme.trigger(urls(1), f"endpoint={receiver.url}&notify={receiver.url}")
    waiting = acme.progress(unfinished)["delivery_ids"]
    accepted = len(receiver.accepted)

    assert acme.delete(ended).status == acme.delete(unfinished).status == 200
    running(Runner(acme.gate))
    for delivery in (failed, *waiting):
        assert acme.delivered(delivery)["status"] == "failed"
        assert "secret" not in json.loads(redis.client.hget(key("tasks"), delivery))
    assert (len(waiting), len(receiver.accepted)) == (2, accepted)
