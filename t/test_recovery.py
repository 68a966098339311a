"""Jobs that Redis has lost are found again in the spool. The test is their runner."""

import json
import os
import shutil
import time
import uuid

import pytest

from harness.admin import Admin
from harness.gate import OTHER_KEY
from harness.jobs import Customer, Runner, inputs_of, urls
from harness.receiver import ALLOW, Receiver, deliver, is_signed
from harness.recovery import checkpoint, directory, listed, losing, save, scan
from harness.redis_groups import wait_for_sync
from harness.system import wait_for
from harness.work import Worker, key

STOPPED = {"stopped": {"code": "CREDITS_EXHAUSTED", "message": "None are left."}}


@pytest.fixture
def acme(start_jobs):
    customer = start_jobs(runner=False, options=ALLOW)
    customer.worker = Worker(customer.gate)
    return customer


def end(acme, status, state=None):
    """Takes the next batch, and ends it as a runner does."""
    (task,) = acme.worker.claim(1)
    finished = int(time.time() * 1000)
    save(acme.gate, task, task["turn"], status=status, finished=finished, state=state or {})
    acme.worker.report(task, state, end=status)
    return task


def asks_for_scan(gate):
    return Admin(gate).post("/work", {"most": 0}).json.get("recover", False)


def test_an_empty_redis_gets_back_a_job_that_its_owner_asks_for(acme, redis, running):
    job = acme.trigger(urls(3), "include_errors=true")
    before = acme.progress(job)
    redis.client.flushall()

    assert listed(acme) == {}
    assert Customer(acme.gate, OTHER_KEY).get(f"progress/{job}").code == "JOB_NOT_FOUND"
    assert acme.progress(job) | {"waiting": None} == before
    assert acme.get(f"progress/{job[:-4]}zzzz").code == "JOB_NOT_FOUND"

    running(Runner(acme.gate))
    assert acme.finish(job)["status"] == "ready"
    assert inputs_of(acme.records(job)) == urls(3)


def test_a_scan_restores_running_and_finished_jobs_with_their_retention(acme, redis):
    ended = acme.trigger(urls(1))
    end(acme, "failed", STOPPED)
    waiting = acme.trigger(urls(2))
    (held,) = acme.worker.claim()
    (directory(acme.gate, waiting) / "results.7").touch()
    expires = redis.client.zscore(key("due"), ended)
    redis.client.flushall()

    assert [scan(acme.gate), scan(acme.gate)] == [2, 0]
    assert listed(acme) == {ended: "failed", waiting: "running"}
    assert acme.progress(ended)["stopped"] == STOPPED["stopped"]
    assert abs(redis.client.zscore(key("due"), ended) - expires) < 60_000
    assert acme.worker.put(held).status == 409
    (task,) = acme.worker.claim()
    assert (task["id"], task["spec"], task["turn"] > 7) == (waiting, held["spec"], True)


def test_a_job_whose_retention_has_passed_comes_back_only_to_be_removed(acme, redis):
    job = acme.trigger(urls(1))
    save(acme.gate, checkpoint(acme.gate, job), status="ready", finished=1000)
    redis.client.flushall()

    assert acme.get(f"snapshot/{job}").status == 400
    (task,) = wait_for(acme.worker.claim, "the removal")
    assert (task["id"], task["kind"]) == (job, "remove")


@pytest.mark.parametrize("lost", ["open", "start"])
def test_a_trigger_outlasts_the_loss_of_its_first_writes(start_jobs, redis, relay, lost):
    acme = start_jobs(runner=False, settings={"redis": f"{relay.url} timeout=10s"})
    worker = Worker(acme.gate)
    relay.hold = b"$5\r\nstart\r\n"
    body = json.dumps(urls(2)).encode()
    client = acme.gate.send("/datasets/v3/trigger", body=body)
    (saved,) = wait_for(lambda: list(directory(acme.gate).glob("*/task.0")), "the checkpoint")
    job = saved.parent.name

    if lost == "open":
        redis.client.flushall()
        relay.hold = None
        assert client.answer().json == {"snapshot_id": job}
    else:
        with losing(redis):
            relay.hold = None
            assert client.answer().json == {"snapshot_id": job}

        # It looks like an upload that was given up, but is kept until a scan has finished.
        redis.client.zadd(key("due"), {job: 1})
        assert (worker.claim(), listed(acme)) == ([], {})
        assert scan(acme.gate) == 1

    assert [(task["id"], task["spec"]["inputs"]) for task in worker.claim()] == [(job, 2)]


def test_a_trigger_that_failed_does_not_come_to_life(acme, redis):
    assert acme.post("trigger", [*urls(2), {}]).status == 400
    (directory(acme.gate).parent / "notes").touch()
    acme.gate.expect("cannot write to .*Not a directory")
    refused = acme.post("trigger", urls(2), headers={"Idempotency-Key": "a"})
    assert (refused.status, refused.headers.get("x-snapshot-id")) == (503, None)

    (directory(acme.gate).parent / "notes").unlink()
    redis.client.flushall()
    assert (scan(acme.gate), listed(acme)) == (0, {})


def test_a_lost_cancellation_is_made_again_but_not_in_a_later_run(acme, redis):
    job = acme.trigger(urls(2))
    (task,) = acme.worker.claim()
    with losing(redis):
        assert acme.post(f"snapshot/{job}/cancel").status == 200

    assert not acme.worker.report(task)["cancelled"]
    assert scan(acme.gate) == 1
    assert acme.worker.renew([task]) == [job]
    assert acme.worker.report(task, end="failed")["cancelled"]

    assert acme.post(f"snapshot/{job}/resume").status == 200
    redis.client.flushall()
    assert scan(acme.gate) == 1
    assert "cancelled" not in acme.worker.claim()[0]


@pytest.mark.parametrize("lost", ["the resume", "the end and the resume"])
def test_a_lost_resume_is_made_again(acme, redis, lost):
    job = acme.trigger(urls(2))
    if lost == "the resume":
        end(acme, "failed", STOPPED)
    with losing(redis):
        if lost != "the resume":
            end(acme, "failed", STOPPED)
        assert acme.post(f"snapshot/{job}/resume").status == 200

    assert [scan(acme.gate), scan(acme.gate)] == [1, 0]
    (task,) = acme.worker.claim()
    assert (task["spec"]["run"], task["state"], listed(acme)) == (1, {}, {job: "running"})


def test_a_deleted_job_stays_deleted(acme, redis):
    job = acme.trigger(urls(1))
    end(acme, "failed", STOPPED)
    with losing(redis):
        assert acme.delete(job).status == 200

    assert listed(acme) == {job: "failed"}
    assert (scan(acme.gate), listed(acme)) == (1, {})
    redis.client.flushall()
    assert (scan(acme.gate), acme.get(f"progress/{job}").status) == (0, 404)


def test_a_namesake_gets_nothing_of_a_deleted_workspace(acme, redis):
    admin, headers = Admin(acme.gate), {"Idempotency-Key": "a"}
    first = Customer(acme.gate, admin.customer("shop"))
    job = first.post("trigger", urls(1), headers=headers).json["snapshot_id"]
    secret = first.get("webhook_secret").json
    assert admin.delete("/workspaces/shop").status == 204
    second = Customer(acme.gate, admin.customer("shop"))
    own = second.post("trigger", urls(1), headers=headers).json["snapshot_id"]
    redis.client.delete(*redis.client.keys("*{~jobs}*"))

    assert second.get(f"progress/{job}").code == "JOB_NOT_FOUND"
    scan(acme.gate)
    assert listed(second) == {own: "running"}
    assert second.get("webhook_secret").json != secret
    assert {task["id"]: task["kind"] for task in acme.worker.claim()} == {
        job: "remove",
        own: "batch",
    }


def test_deliveries_come_back_and_are_signed_with_the_latest_secret(acme, redis, running):
    receiver = running(Receiver())
    job = acme.trigger(urls(2), f"endpoint={receiver.url}&auth_header=Own")
    first = acme.progress(job)["delivery_ids"][0]
    second = deliver(acme, job, receiver.url, stream_max_lines=10)
    secret = acme.post("webhook_secret").json["secret"]
    redis.client.flushall()

    # This would make up a secret, since Redis has none.
    Worker(acme.gate)
    acme.trigger(urls(1), f"notify={receiver.url}")
    assert acme.get(f"delivery/{second}").json["status"] == "pending"
    running(Runner(acme.gate))

    assert [acme.delivered(one)["records"] for one in (first, second)] == [2, 2]
    wait_for(lambda: len(receiver.seen) == 3, "the notice")
    assert all(is_signed(seen, secret) for seen in receiver.seen)
    assert [seen.headers.get("authorization") for seen in receiver.seen].count("Own") == 1
    redis.client.flushall()
    assert acme.get("webhook_secret").json["secret"] == secret


def test_a_lost_delivery_of_a_finished_job_is_restored(acme, redis):
    job = acme.trigger(urls(1))
    end(acme, "failed", STOPPED)
    with losing(redis):
        delivery = deliver(acme, job, "http://127.0.0.1:1/hook")
        secret = redis.client.hget(key("names"), "secret acme")

    assert (acme.worker.claim(), scan(acme.gate)) == ([], 1)
    (task,) = acme.worker.claim()
    assert (task["id"], task["secret"]["endpoint"]) == (delivery, "http://127.0.0.1:1/hook")
    assert redis.client.hget(key("names"), "secret acme") == secret


def test_one_runner_is_asked_to_scan_when_redis_is_empty_or_another_server(
    acme, redis, start_redis
):
    gate = acme.gate

    # The worker was asked. If it does not scan, another is asked soon.
    assert int(redis.client.hget(key("scan"), "ask")) <= time.time() * 1000 + 5000
    redis.client.hset(key("scan"), "ask", 1)
    assert [asks_for_scan(gate), asks_for_scan(gate)] == [True, False]

    def ms_to_next(server):
        scan(gate)
        return int(server.client.hget(key("scan"), "ask")) - time.time() * 1000

    assert 200_000 < ms_to_next(redis) <= 300_000
    redis.client.flushall()
    assert asks_for_scan(gate)

    redis.client.hset(key("scan"), "ask", 10**15)
    replica = start_redis()
    replica.follow(redis)
    wait_for_sync(replica)
    replica.follow(None)
    gate.reload(redis=f"{replica.url} timeout=10s")
    assert asks_for_scan(gate)
    assert ms_to_next(replica) <= 3000


def test_a_scan_takes_unfinished_jobs_first_and_later_only_what_has_changed(acme, redis):
    """There are more names than one listing holds."""
    task, now = checkpoint(acme.gate, acme.trigger(urls(1))), int(time.time())
    filler = acme.gate.directory / "filler"
    filler.touch()
    os.utime(filler, (1, 1))
    for n in range(17_000):
        os.link(filler, directory(acme.gate, f"s_{now - 10:08x}{n:024x}"))
    old, older = (f"s_{now - age:08x}{0:024x}" for age in (2000, 3000))
    for job in (old, older):
        directory(acme.gate, job).mkdir()
        (directory(acme.gate, job) / "inputs").touch()
        save(acme.gate, task | {"id": job})
        os.utime(directory(acme.gate, job), (now - 2000,) * 2)
    redis.client.flushall()

    assert scan(acme.gate) == 3
    assert [task["id"] for task in acme.worker.claim()] == [task["id"], old, older]
    redis.client.hdel(key("tasks"), task["id"], old)
    assert scan(acme.gate) == 1


def test_a_scan_removes_what_nothing_needs_and_passes_over_damage(acme, redis):
    headers, notes = {"Idempotency-Key": "a"}, directory(acme.gate).parent / "notes"
    gone = acme.post("trigger", urls(1), headers=headers).json["snapshot_id"]
    sound, torn, odd, orphan = (acme.trigger(urls(1), "notify=http://a.test/") for _ in range(4))
    assert acme.delete(gone).status == 200
    (directory(acme.gate, torn) / "task.0").write_text('{"version":1,"ta')
    save(acme.gate, checkpoint(acme.gate, odd), keep="long")
    (directory(acme.gate, orphan) / "task.0").unlink()
    (directory(acme.gate) / f"s_{0:032x}").touch()
    for path in (directory(acme.gate, orphan), *notes.iterdir()):
        os.utime(path, (1, 1), follow_symlinks=False)
    redis.client.flushall()

    scan(acme.gate)
    assert {task["id"]: task["kind"] for task in acme.worker.claim()} == {
        sound: "batch",
        orphan: "remove",
    }
    kinds = sorted(path.name.partition(".")[0] for path in notes.iterdir() if path.is_symlink())
    assert kinds == ["delivery"] * 4 + ["secret"]


@pytest.mark.parametrize(
    "cursor", ["x", "1-2-3-9-0-", "1-2-3-0-0-../x", "1-2-3-0-0-" + "a" * 60, 5]
)
def test_a_bad_cursor_is_refused(acme, cursor):
    answer = Admin(acme.gate).post("/work/recover", {"cursor": cursor})
    assert (answer.status, answer.json["error"]["details"]) == (400, {"field": "cursor"})


def test_jobs_are_restored_on_a_cluster(start_jobs, shared_cluster):
    prefix = uuid.uuid4().hex
    url = f"{shared_cluster.url} timeout=10s prefix={prefix}"
    acme = start_jobs(runner=False, settings={"redis": url})
    Worker(acme.gate)
    jobs = [acme.trigger(urls(1)) for _ in range(2)]
    with losing(shared_cluster.owner("~jobs"), f"{prefix}:{{~jobs}}*"):
        jobs.append(acme.trigger(urls(1)))

    assert (scan(acme.gate), listed(acme)) == (1, dict.fromkeys(jobs, "running"))


def test_a_whole_job_that_is_taken_again_is_not_failed_for_its_inputs(acme, redis):
    job = acme.trigger(urls(1))
    save(acme.gate, checkpoint(acme.gate, job), state={"done": 1, "next": 1})
    (directory(acme.gate, job) / "inputs").unlink()
    assert (scan(acme.gate), listed(acme)) == (0, {job: "running"})

    redis.client.flushall()
    assert (scan(acme.gate), listed(acme)) == (1, {job: "running"})


def test_a_gate_without_the_spool_leaves_a_namesake_no_secret_and_no_key(acme, start_operated):
    admin, headers = Admin(start_operated()), {"Idempotency-Key": "a"}
    scan(acme.gate)
    secrets, jobs = set(), set()
    for query in ("", "", "notify=http://a.test/"):
        shop = Customer(acme.gate, admin.customer("shop"))
        jobs.add(job := shop.post(f"trigger?{query}", urls(1), headers=headers).json["snapshot_id"])
        secrets.add(shop.get("webhook_secret").json["secret"])
        assert admin.delete("/workspaces/shop").status == 204
        shutil.rmtree(directory(acme.gate, job))
        acme.worker.claim(0)

    assert (len(secrets), len(jobs)) == (3, 3)
