"""Jobs go on when a piece of their keys in Redis is missing or wrong, or a command was denied."""

import json

import pytest

from harness.admin import Admin, metrics
from harness.gate import OTHER_KEY
from harness.jobs import Customer, urls
from harness.system import wait_for
from harness.work import Worker, edit_task, key

GHOST = "s_" + "0" * 32


def finish_all(worker, jobs):
    """Claims and ends tasks until those jobs have ended."""
    left = set(jobs)

    def work():
        for task in worker.claim():
            worker.report(task, end="ready")
            left.discard(task["id"])
        return not left

    wait_for(work, "every job")


def members(redis, name):
    return redis.client.zrange(key(name), 0, -1)


def entry_of(redis, job):
    return json.loads(redis.client.hget(key("tasks"), job))["entry"]


def add_ghosts(redis, _):
    client = redis.client
    client.xadd(key("stream"), {"task": GHOST})
    client.xadd(key("stream"), {"other": ""})
    client.zadd(key("due"), {GHOST: 1})
    client.zadd(key("crowded"), {"ghost/batch": 0})
    lanes = ["active", "waiting 1.0", "waiting 2.0", "waiting 3.0", "wants x"]
    client.zadd(key("lanes"), {f"acme/batch {lane} {GHOST}": 0 for lane in lanes} | {"junk": 0})
    client.zadd(key("index"), {f"acme {group} {GHOST}": 0 for group in ("batch", "running")})


def lose_entry(redis, jobs):
    redis.client.xdel(key("stream"), entry_of(redis, jobs[0]))


def lose_lease(redis, jobs):
    redis.client.xreadgroup("runners", "runners", {key("stream"): ">"}, noack=True)


def lose_place(redis, jobs):
    lose_entry(redis, jobs)
    edit_task(redis, jobs[0], entry=None)


DAMAGE = {
    "ghosts": add_ghosts,
    "group": lambda redis, _: redis.client.xgroup_destroy(key("stream"), "runners"),
    "entry": lose_entry,
    "lease": lose_lease,
    "place": lose_place,
    **{
        name: lambda redis, _, name=name: redis.client.delete(key(name))
        for name in ("stream", "lanes", "index")
    },
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_every_job_ends_and_nothing_is_left_over(start_jobs, redis, damage):
    acme = start_jobs({"concurrency": 1}, runner=False)
    worker = Worker(acme.gate)
    jobs = [acme.trigger(urls(1)) for _ in range(3)]

    DAMAGE[damage](redis, jobs)
    finish_all(worker, jobs)

    def is_tidy():
        assert worker.claim() == []
        listed = sorted(f"acme batch {job}" for job in jobs)
        return members(redis, "index") == listed and not members(redis, "lanes")

    wait_for(is_tidy, "tidy keys")
    assert sorted(members(redis, "due")) == sorted(jobs)
    assert redis.client.xlen(key("stream")) == 0
    assert Admin(acme.gate).get("/health").json["status"] == "ok"


def test_a_task_that_cannot_be_read_holds_up_no_other(start_jobs, redis):
    acme = start_jobs({"concurrency": 5}, runner=False)
    worker = Worker(acme.gate)
    broken = [acme.trigger(urls(1)) for _ in range(6)]
    jobs = [acme.trigger(urls(1)), Customer(acme.gate, OTHER_KEY).trigger(urls(1))]
    edit_task(redis, jobs[1], note="é€😀")
    whole = redis.client.hget(key("tasks"), broken[0]).encode()
    texts = [whole.replace(b"pages", b"pa\xffes"), "{", "7", "{}", whole, "null"]
    redis.client.hset(key("tasks"), mapping=dict(zip(broken, texts, strict=True)))

    finish_all(worker, jobs)

    wait_for(lambda: worker.claim() or not members(redis, "lanes"), "empty queues")
    assert sorted(redis.client.hkeys(key("tasks"))) == sorted(jobs)


@pytest.mark.parametrize("command", [("HDEL",), ("HSET", "{")], ids=["missing", "unreadable"])
def test_a_lost_task_comes_back_from_the_spool_unasked(start_jobs, redis, backend, command):
    acme = start_jobs(settings={"backend": backend.port}, scrape="/scrape?hold")
    wait_for(lambda: redis.client.hexists(key("scan"), "full"), "the first scan")
    job = acme.trigger(urls(1))
    backend.wait_active(1)

    redis.client.execute_command(command[0], key("tasks"), job, *command[1:])

    def has_ended():
        backend.release()
        return '"status":"ready"' in (redis.client.hget(key("tasks"), job) or "")

    wait_for(has_ended, "the job's end")
    assert len(acme.records(job)) == 1
    wait_for(lambda: redis.credits() == (1, 0), "one charge")


def test_a_finished_job_that_has_lost_its_time_and_its_sums_still_expires(start_jobs, redis):
    acme = start_jobs(runner=False, options="retention=1s")
    worker = Worker(acme.gate)
    finish_all(worker, [acme.trigger(urls(1))])

    redis.client.delete(key("due"))
    redis.client.hset(key("storage"), "acme", "{")

    assert wait_for(worker.claim, "its removal")[0]["kind"] == "remove"


def test_a_workspace_with_ghosts_in_the_index_is_deleted_with_its_jobs(start_jobs, redis):
    gate = start_jobs(runner=False).gate
    admin, worker = Admin(gate), Worker(gate)
    job = Customer(gate, admin.customer()).trigger(urls(1))
    redis.client.zadd(key("index"), {f"new batch {GHOST}": 0})

    assert admin.delete("/workspaces/new").status == 204

    assert [(task["id"], task["cancelled"]) for task in worker.claim()] == [(job, True)]


@pytest.mark.parametrize("command", ["xgroup", "xreadgroup", "xadd", "hset", "set"])
def test_health_names_a_denied_command_on_every_node_until_it_is_allowed(
    start_jobs, redis, command
):
    settings = {"http": "scrapegate_lease_ttl 1s;"}
    acme, other = (start_jobs(runner=False, settings=settings) for _ in range(2))
    acme.gate.expect("refused a call")
    if command == "hset":
        other.gate.expect("refused a call")
    worker, public = Worker(acme.gate), Admin(other.gate, None)
    jobs = [acme.trigger(urls(1)) for _ in range(2)]
    worker.report(worker.claim(1)[0], again_ms=1)
    redis.client.xgroup_destroy(key("stream"), "runners")

    def health(status):
        worker.admin.post("/work", {"most": 64})
        shown = public.get("/health").json
        return shown["status"] == status and shown

    redis.client.execute_command("ACL", "SETUSER", "default", f"-{command}")
    message = wait_for(lambda: health("claims_failing"), "the failure")["message"]

    assert message == f"Runners cannot claim tasks. Redis refuses {command.upper()}"
    assert Admin(other.gate).get("/health").json["message"].startswith(f"{message}: ")
    assert metrics(other.gate)["claims_failing"] == 1
    if command in ("xgroup", "xreadgroup"):
        assert message in worker.admin.post("/work", {"most": 1}).json["error"]["message"]

    redis.client.execute_command("ACL", "SETUSER", "default", f"+{command}")
    finish_all(worker, jobs)
    assert "message" not in wait_for(lambda: health("ok"), "health")


@pytest.mark.parametrize("command", ["xack", "xadd", "zadd", "hset"])
def test_a_report_that_failed_half_way_loses_no_job(start_jobs, redis, command):
    settings = {"http": "scrapegate_lease_ttl 1s;"}
    acme = start_jobs({"concurrency": 1}, runner=False, settings=settings)
    acme.gate.expect("refused a call")
    worker = Worker(acme.gate)
    jobs = [acme.trigger(urls(1)) for _ in range(2)]
    (task,) = worker.claim()
    worker.report(task)

    redis.client.execute_command("ACL", "SETUSER", "default", f"-{command}")
    assert worker.put(task, end="ready").status == 503
    redis.client.execute_command("ACL", "SETUSER", "default", f"+{command}")

    finish_all(worker, jobs)
