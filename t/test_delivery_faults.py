"""Deliveries when receivers refuse or hang, runners go, and batches change under them."""

import asyncio
import json
import os
import time
from email.utils import formatdate

import pytest

from harness.admin import Admin
from harness.clock import shared_library
from harness.disk import Disk
from harness.gate import SECRET
from harness.jobs import Customer, Runner, urls
from harness.receiver import ALLOW, Receiver, deliver
from harness.system import wait_for
from harness.work import key

GONE = "The snapshot has expired, or was deleted."


def task(redis, name):
    found = json.loads(redis.client.hget(key("tasks"), name))
    return found | {"state": json.loads(found.get("state", "{}"))}


def messages(customer, delivery):
    return [one["message"] for one in customer.get(f"delivery/{delivery}").json["errors"] or []]


def test_retry_after_is_obeyed_up_to_an_hour_and_410_ends_it(start_jobs, running, redis):
    acme = start_jobs(options=ALLOW)
    job = acme.run(urls(1))
    date = formatdate(time.time() + 900, usegmt=True)
    for status, asked, seconds in ((429, 600, 600), (503, date, 900), (429, 10**12, 3600)):
        delivery = deliver(acme, job, running(Receiver((status, f"Retry-After: {asked}"))).url)
        wait_for(lambda delivery=delivery: messages(acme, delivery))
        assert -60 < redis.client.zscore(key("due"), delivery) / 1000 - time.time() - seconds < 60

    nonsense = deliver(acme, job, running(Receiver((429, "Retry-After: soon"))).url)
    shown = acme.delivered(deliver(acme, job, running(Receiver(410)).url))
    assert (shown["status"], shown["attempts"]) == ("failed", 1)
    assert acme.delivered(nonsense)["status"] == "done"


def test_a_runner_that_stops_spends_no_attempt(start_jobs, running):
    acme, receiver = start_jobs(options=ALLOW), running(Receiver(None))
    delivery = deliver(acme, acme.run(urls(1)), receiver.url)
    receiver.wait_active(1)
    acme.gate.runner.drain()
    running(Runner(acme.gate))

    shown = acme.delivered(delivery)
    assert (shown["status"], shown["attempts"], shown["errors"]) == ("done", 1, None)


def test_a_runner_that_loses_its_lease_hangs_up_and_spends_no_attempt(start_jobs, running):
    acme = start_jobs(settings={"http": "scrapegate_lease_ttl 1s;"}, options=ALLOW)
    receiver = running(Receiver(None))
    delivery = deliver(acme, acme.run(urls(1)), receiver.url)
    receiver.wait_active(1)
    acme.gate.runner.signal("SIGSTOP")
    running(Runner(acme.gate))
    shown = acme.delivered(delivery)

    acme.gate.runner.signal("SIGCONT")
    receiver.wait_active(0)
    acme.gate.runner.drain()
    assert acme.get(f"delivery/{delivery}").json == shown
    assert (shown["status"], shown["attempts"], shown["errors"]) == ("done", 1, None)
    [file] = acme.gate.directory.glob("spool/v1/*/delivery.*")
    assert json.loads(file.read_text())["task"]["status"] == "ready"


def test_webhooks_that_hang_delay_no_other_workspace(start_jobs, running):
    """With so few descriptors the runner has about 240 places, for 390 hanging webhooks."""
    acme = start_jobs(runner=False, options=f"{ALLOW} webhook_timeout=10m")
    running(Runner(acme.gate, wrapper=("prlimit", "--nofile=880")))
    hanging, receiver = running(Receiver(*[None] * 400)), running(Receiver())
    body = {"input": urls(1), "deliver": {"type": "webhook", "endpoint": hanging.url}}
    for n in range(130):
        neighbour = Customer(acme.gate, Admin(acme.gate).customer(f"w{n}"))
        neighbour.trigger(body, f"endpoint={hanging.url}&notify=true")
    wait_for(lambda: len({seen.headers["x-snapshot-id"] for seen in hanging.seen}) == 130)

    job = acme.run(urls(1), f"endpoint={receiver.url}")
    assert acme.delivered(acme.progress(job)["delivery_ids"][0])["status"] == "done"
    assert not any(seen.ended for seen in hanging.seen)


def test_a_name_that_never_resolves_holds_up_nothing(start_jobs, running, tmp_path):
    acme = start_jobs(runner=False, options=f"{ALLOW} webhook_timeout=1s")
    library = shared_library(tmp_path / "no_names.so", "t/harness/no_names.c")
    sanitizer = f"{os.environ.get('ASAN_OPTIONS', '')}:verify_asan_link_order=0:detect_leaks=0"
    runner = running(Runner(acme.gate, LD_PRELOAD=str(library), ASAN_OPTIONS=sanitizer))
    job = acme.run(urls(1))
    silent = [deliver(acme, job, f"http://{n}.invalid/") for n in range(8)]

    for one in silent:
        found = wait_for(lambda one=one: messages(acme, one))
        assert found[0] == "The destination did not answer in time."
    assert acme.delivered(deliver(acme, job, running(Receiver()).url))["status"] == "done"
    runner.drain()


def test_a_connection_that_the_runner_has_open_is_not_used(start_jobs):
    acme = start_jobs()
    delivery = deliver(acme, acme.run(urls(20)), f"http://127.0.0.1:{acme.gate.port}/hook")
    assert acme.delivered(delivery)["status"] == "failed"
    assert messages(acme, delivery) == ["The destination has a private address."]


@pytest.fixture
def busy(scraper, monkeypatch):
    """The URLs that the scraper does not answer for as long as they are in this set."""
    held, answer = set(), scraper._answer

    async def hold(seen, *rest):
        while seen.json["url"] in held:
            await asyncio.sleep(0.01)
        return await answer(seen, *rest)

    monkeypatch.setattr(scraper, "_answer", hold)
    return held


def test_a_streaming_delivery_sleeps_and_keeps_a_checkpoint(start_jobs, busy, running, redis):
    busy.update(one["url"] for one in urls(25)[22:])
    acme, receiver = start_jobs(options=ALLOW), running(Receiver())
    query = f"endpoint={receiver.url}&stream_max_lines=10&auth_header={SECRET}"
    job = acme.trigger(urls(25), query)
    [delivery] = acme.progress(job)["delivery_ids"]
    file = acme.gate.directory / f"spool/v1/{job}/delivery.{delivery}"

    wait_for(lambda: task(redis, delivery)["state"].get("wake_at") == 30, "its sleep")
    assert redis.client.zscore(key("due"), delivery) / 1000 > time.time() + 30
    saved = json.loads(file.read_text())["task"]
    assert (saved["state"]["files"], saved["secret"]["auth_header"]) == (2, SECRET)

    busy.clear()
    assert acme.delivered(delivery)["records"] == 25
    saved = json.loads(file.read_text())["task"]
    assert (saved["status"], saved["state"]["files"], "secret" in saved) == ("ready", 3, False)


def test_credentials_leave_a_full_disk(start_jobs, running, tmp_path):
    disk, receiver = running(Disk(tmp_path / "disk", 64 << 20)), running(Receiver())
    acme = start_jobs(options=ALLOW, spool=disk.path)
    job = acme.run(urls(1))
    acme.gate.runner.signal("SIGSTOP")
    delivery = deliver(acme, job, receiver.url, {"auth_header": SECRET})
    file = disk.path / f"v1/{job}/delivery.{delivery}"
    assert SECRET in file.read_text()
    disk.fill()
    acme.gate.runner.signal("SIGCONT")

    assert (acme.delivered(delivery)["status"], file.exists()) == ("done", False)


def test_a_file_keeps_its_records_when_the_batch_is_resumed(start_jobs, running):
    """A receiver that has had the first attempt drops the second, by its Webhook-Id."""
    acme = start_jobs({"monthly_credits": 4}, options=ALLOW)
    first, second = running(Receiver((503, "Retry-After: 2"))), running(Receiver())
    job = acme.run(urls(7), f"endpoint={first.url}")
    [delivery] = acme.progress(job)["delivery_ids"]
    wait_for(lambda: messages(acme, delivery))

    Admin(acme.gate).post("/workspaces/acme/credits", {"add": 10}, {"Idempotency-Key": "1"})
    assert acme.post(f"snapshot/{job}/resume?endpoint={second.url}").status == 200
    deliveries = {delivery, *acme.finish(job)["delivery_ids"]}

    assert sorted(acme.delivered(one)["records"] for one in deliveries) == [3, 4]
    assert first.seen[0].body == first.seen[1].body
    assert first.records() + second.records() == acme.get(f"snapshot/{job}").json


@pytest.mark.parametrize("answer", [500, None], ids=["waiting", "sending"])
def test_a_deleted_batch_ends_its_deliveries(start_jobs, running, redis, answer):
    acme = start_jobs(options=f"{ALLOW} webhook_timeout=1s")
    job, receiver = acme.run(urls(1)), running(Receiver(*[answer] * 9))
    delivery = deliver(acme, job, receiver.url, {"auth_header": SECRET})
    wait_for(lambda: receiver.seen)
    assert acme.delete(job).status == 200

    assert acme.delivered(delivery)["status"] == "failed"
    assert messages(acme, delivery)[-1] == GONE
    assert SECRET not in str(redis.client.hvals(key("tasks")))
    assert list(acme.gate.directory.glob("spool/v1/*")) == []


def test_a_batch_that_redis_lacks_for_a_while_is_waited_for(start_jobs, running, redis):
    acme, receiver = start_jobs(options=ALLOW), running(Receiver())
    job = acme.run(urls(3))
    acme.gate.runner.signal("SIGSTOP")
    delivery, batch = deliver(acme, job, receiver.url), redis.client.hget(key("tasks"), job)
    redis.client.hdel(key("tasks"), job)
    acme.gate.runner.signal("SIGCONT")

    wait_for(lambda: "missing_since" in task(redis, delivery)["state"])
    redis.client.hset(key("tasks"), job, batch)
    shown = acme.delivered(delivery)
    assert (shown["status"], shown["attempts"], len(receiver.records())) == ("done", 1, 3)
