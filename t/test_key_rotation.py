"""A batch follows the rotation of its key."""

import asyncio
import math
from datetime import UTC, datetime, timedelta

import pytest

from harness.admin import Admin
from harness.gate import SECOND_KEY, SECRET, accounts, key_entry
from harness.jobs import Customer, Runner, inputs_of, urls
from harness.json_backend import JsonBackend
from harness.receiver import ALLOW, Receiver
from harness.system import wait_for
from harness.work import Worker

KEYS = "/workspaces/new/keys"
REFUSED = {"stopped": {"code": "API_KEY_INVALID", "message": "The API key is not valid."}}


class Scraper(JsonBackend):
    """Answers `permits` more times, and then waits."""

    permits = math.inf

    async def _answer(self, *request):
        while self.permits < 1:
            await asyncio.sleep(0.005)
        self.permits -= 1
        return await super()._answer(*request)


@pytest.fixture
def scraper(running):
    return running(Scraper())


def rotate(admin, old, new, **fields):
    answer = admin.post(f"{KEYS}/{old}/rotate", {"id": new, **fields})
    assert answer.status == 201, answer.body
    return answer.json


def with_new_secret(key, **fields):
    return accounts(key_entry(key, "one", **fields), monthly_credits=1000, rate="100000/10s")


def test_a_running_job_follows_a_rotation_and_never_fails(start_jobs, scraper, redis, running):
    gate, receiver = start_jobs(options=ALLOW).gate, running(Receiver())
    admin, scraper.permits = Admin(gate), 10
    job = Customer(gate, admin.customer()).trigger(urls(40), f"notify={receiver.url}")
    wait_for(lambda: len(scraper.seen) == 15, "five inputs in flight")

    customer = Customer(gate, rotate(admin, "k", "k2")["key"])
    scraper.permits = math.inf

    assert customer.finish(job)["status"] == "ready"
    assert inputs_of(customer.records(job)) == urls(40)
    assert (len(scraper.seen), redis.credits("new")) == (40, (40, 0))
    wait_for(lambda: receiver.accepted, "the notice")
    assert [seen.json["status"] for seen in receiver.seen] == ["ready"]
    assert f'job {job} of new goes on with key "k2"' in gate.log()


def test_a_job_follows_a_key_of_the_file_and_obeys_its_scopes(start_jobs, running):
    acme = start_jobs(settings={"location": "scrapegate_scope pages;"}, runner=False)
    gate, watcher, renewed = acme.gate, Customer(acme.gate, SECOND_KEY), f"sk_{SECRET}_renewed"
    Worker(gate)
    job = acme.trigger(urls(3))
    gate.reload(accounts=with_new_secret(renewed))
    runner = running(Runner(gate))
    assert watcher.finish(job)["records"] == 3

    runner.drain()
    job = Customer(gate, renewed).trigger(urls(3))
    gate.reload(accounts=with_new_secret(f"{renewed}_again", scopes=["jobs"]))
    running(Runner(gate))
    assert watcher.finish(job)["stopped"]["code"] == "SCOPE_MISSING"


class Refused:
    """A job of the key "k", whose runner is about to report that the key was refused."""

    def __init__(self, gate):
        self.gate, self.admin, self.worker = gate, Admin(gate), Worker(gate)
        self.job = Customer(gate, self.admin.customer()).trigger(urls(3))
        self.watcher = Customer(gate, self.admin.post(KEYS, {"id": "spare"}).json["key"])
        (self.task,) = self.worker.claim()

    def report(self):
        """Gives the spec with which the job goes on, or None if it has failed."""
        answer = self.worker.put(self.task, REFUSED, end="failed")
        progress = self.watcher.progress(self.job)
        if answer.status == 200:
            assert (progress["status"], progress["stopped"]) == ("failed", REFUSED["stopped"])
            return None
        assert (answer.code, progress["status"]) == ("STATE_CONFLICT", "running")
        assert not progress.get("stopped")
        (self.task,) = wait_for(self.worker.claim, "the job to be offered")
        return self.task["spec"]


@pytest.fixture
def refused(start_jobs):
    return Refused(start_jobs(runner=False).gate)


def test_a_job_follows_several_rotations_with_and_without_grace(refused):
    rotate(refused.admin, "k", "a", grace="1h")
    rotate(refused.admin, "a", "b")
    last = rotate(refused.admin, "b", "c", grace="1s")
    assert refused.admin.delete(f"{KEYS}/k").status == 204
    spec = refused.report()
    assert (spec["key"], spec["key_id"], spec["run"]) == (last["sha256"], "c", 1)

    last = rotate(refused.admin, "c", "k")
    spec = refused.report()
    assert (spec["key"], spec["run"]) == (last["sha256"], 2)


@pytest.mark.parametrize("case", ["revoked", "id reused", "successor revoked", "cancelled"])
def test_a_job_stops_without_a_valid_successor(refused, case):
    admin = refused.admin
    if case in ("revoked", "id reused"):
        admin.delete(f"{KEYS}/k")
    else:
        rotate(admin, "k", "a")

    if case == "id reused":
        assert admin.post(KEYS, {"id": "k"}).status == 201
    elif case == "successor revoked":
        admin.delete(f"{KEYS}/a")
    elif case == "cancelled":
        refused.watcher.post(f"snapshot/{refused.job}/cancel")
        assert refused.worker.put(refused.task, REFUSED, end="failed").status == 200
        assert refused.watcher.progress(refused.job)["status"] == "failed"
        return
    assert refused.report() is None


def test_a_job_stops_if_the_successor_has_expired(refused):
    soon = datetime.now(UTC) + timedelta(seconds=2)
    key = rotate(refused.admin, "k", "a", expires=f"{soon:%Y-%m-%dT%H:%M:%SZ}")["key"]
    wait_for(lambda: refused.gate.post({}, key=key).code == "API_KEY_INVALID", "its end")
    assert refused.report() is None


def test_a_key_that_only_some_workers_refuse_is_tried_again_but_not_for_ever(refused, redis):
    assert refused.report()["rekeyed"]["restarts"] == 1

    tasks = "sg:{~jobs}:v1:tasks"
    stored = redis.client.hget(tasks, refused.job)
    redis.client.hset(tasks, refused.job, stored.replace('restarts\\":1', 'restarts\\":30'))
    assert refused.report() is None


def test_rotations_go_with_their_workspace(refused, redis):
    rotate(refused.admin, "k", "a")
    assert redis.client.zcard("sg:{~accounts}:v1:rotations:new") == 1
    assert refused.admin.delete("/workspaces/new").status == 204
    assert redis.client.keys("*rotations*") == []
