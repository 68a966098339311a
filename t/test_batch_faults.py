"""Batches while runners, gates and disks fail."""

import os
import resource

import pytest

from harness.jobs import Runner, inputs_of, urls
from harness.system import wait_for

SHORT_TURNS = {"http": "scrapegate_lease_ttl 2s;"}


@pytest.mark.parametrize("fault", ["kill", "freeze", "drain"])
def test_another_runner_takes_over(start_jobs, scraper, redis, running, fault):
    scraper.delay = 0.02
    acme = start_jobs(settings=SHORT_TURNS)
    first, job = acme.gate.runner, acme.trigger(urls(500))
    wait_for(lambda: acme.progress(job)["done"] and len(scraper.seen) > 170)

    {"kill": first.kill, "freeze": lambda: first.signal("SIGSTOP"), "drain": first.drain}[fault]()
    before = len(scraper.seen)
    running(Runner(acme.gate))
    if fault == "freeze":
        wait_for(lambda: len(scraper.seen) > before + 20)
        first.signal("SIGCONT")

    assert acme.finish(job)["status"] == "ready"
    assert inputs_of(acme.records(job)) == urls(500)
    wait_for(lambda: redis.credits() == (500, 0), "one charge each")
    assert len(scraper.seen) == 500 or fault != "drain"


@pytest.mark.parametrize("end", ["last credit", "cancelled"])
def test_a_crash_leaves_no_charge_without_a_record(start_jobs, scraper, redis, running, end):
    scraper.delay = 0.01
    acme = start_jobs({"monthly_credits": 400}, settings=SHORT_TURNS)
    job = acme.trigger(urls(400))
    wait_for(lambda: redis.credits()[0] > 5)
    acme.gate.runner.kill()
    assert redis.credits()[0] > acme.progress(job)["done"]

    if end == "cancelled":
        acme.post(f"snapshot/{job}/cancel")
    running(Runner(acme.gate))
    progress = acme.finish(job)
    assert progress["status"] == ("failed" if end == "cancelled" else "ready")
    assert redis.credits() == (progress["records"], 0)
    inputs = acme.gate.directory / "spool/v1" / job / "inputs"
    wait_for(lambda: inputs.exists() == (end == "cancelled"), "only a remainder to be kept")


def test_a_dead_runners_scrapes_cost_nothing_once_the_job_has_ended(
    start_jobs, backend, redis, running
):
    settings = SHORT_TURNS | {"backend": backend.port, "location": "proxy_ignore_client_abort on;"}
    acme = start_jobs(settings=settings, scrape="/scrape?hold")
    job = acme.trigger(urls(5))
    backend.wait_active(5)
    acme.gate.runner.kill()
    acme.post(f"snapshot/{job}/cancel")
    running(Runner(acme.gate))
    assert acme.finish(job)["records"] == 0

    backend.release()
    wait_for(lambda: redis.leases() == 0)
    assert redis.credits() == (0, 0)


def test_an_input_that_the_last_period_paid_for_is_not_charged_again(
    start_jobs, scraper, redis, running
):
    scraper.delay = 0.01
    acme = start_jobs(settings=SHORT_TURNS)
    job = acme.trigger(urls(400))
    wait_for(lambda: redis.credits()[0] > 5)
    acme.gate.runner.kill()
    wait_for(lambda: redis.leases() == 0)
    earlier = redis.credits()[0]
    redis.client.hset("sg:{acme}:v1:credits", "used", 0)

    running(Runner(acme.gate))
    assert acme.finish(job)["records"] == 400
    assert redis.credits() == (400 - earlier, 0)


def test_attempts_are_counted_across_turns(start_jobs, scraper, running):
    scraper.answer = lambda seen: (500, {})
    acme = start_jobs()
    job, runner = acme.trigger(urls(1)), acme.gate.runner
    for count in (1, 2):
        wait_for(lambda count=count: len(scraper.seen) >= count)
        runner.drain()
        runner = running(Runner(acme.gate))
    assert (acme.finish(job)["errors"], len(scraper.seen)) == (1, 3)


def test_a_job_outlasts_its_gate(start_jobs, scraper, redis):
    scraper.delay = 0.02
    acme = start_jobs(settings=SHORT_TURNS)
    job = acme.trigger(urls(300))
    wait_for(lambda: len(scraper.seen) > 50)
    acme.gate.kill()
    wait_for(lambda: "connect" in acme.gate.runner.log())
    acme.gate.start()

    assert acme.finish(job, 40)["errors"] == 0
    assert inputs_of(acme.records(job)) == urls(300)
    assert redis.credits()[0] <= 300


@pytest.mark.parametrize("size", [1000, 200000], ids=["results", "answers"])
def test_a_full_disk_pauses_the_job_and_no_other(start_jobs, scraper, redis, running, size):
    scraper.answer = lambda seen: {"page": "x" * (10 if "small" in seen.json else size)}
    acme = start_jobs(runner=False)
    runner = running(Runner(acme.gate, wrapper=["prlimit", "--fsize=50000:"]))
    large = acme.trigger(urls(100))

    wait_for(lambda: (acme.progress(large)["waiting"] or {}).get("code") == "DISK_FULL")
    tried = len(scraper.seen)
    assert acme.progress(acme.run([{"url": "x", "small": True}] * 20))["records"] == 20
    wait_for(lambda: redis.credits() == (acme.progress(large)["records"] + 20, 0), "the refunds")
    assert len(scraper.seen) == tried + 20

    resource.prlimit(runner.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    progress = acme.finish(large)
    assert (progress["records"], progress["cost"], progress["waiting"]) == (100, 100, None)
    assert inputs_of(acme.records(large)) == urls(100)
    assert redis.credits() == (120, 0)


def test_a_runner_goes_on_from_a_checkpoint_that_was_never_reported(
    start_jobs, backend, redis, running
):
    acme = start_jobs(settings=SHORT_TURNS | {"backend": backend.port}, scrape="/scrape?hold")
    job = acme.trigger(urls(10))
    backend.wait_active(5)
    before = redis.client.hget("sg:{~jobs}:v1:tasks", job)
    backend.release()
    wait_for(lambda: acme.progress(job)["done"] == 5 == backend.active)
    acme.gate.runner.kill()
    backend.wait_active(0)
    redis.client.hset("sg:{~jobs}:v1:tasks", job, before)
    assert acme.progress(job)["done"] == 0

    running(Runner(acme.gate))
    backend.wait_active(5)
    backend.release()
    assert acme.finish(job)["records"] == 10
    assert inputs_of(acme.records(job)) == urls(10)
    assert (len(backend.seen), redis.credits()) == (15, (10, 0))


def test_a_runner_gives_way_to_one_that_has_taken_its_directory(start_jobs, scraper, redis):
    """After a failover, Redis may take the reports of both."""
    scraper.delay = 0.02
    acme = start_jobs(settings=SHORT_TURNS)
    job = acme.trigger(urls(400))
    wait_for(lambda: scraper.seen)
    (acme.gate.directory / "spool/v1" / job / "task.2000000").touch()

    wait_for(lambda: "another runner has its directory" in acme.gate.runner.log())
    assert acme.finish(job)["records"] == 400
    assert inputs_of(acme.records(job)) == urls(400)
    assert (acme.gate.directory / "spool/v1" / job / "results.2000001").exists()
    assert redis.credits() == (400, 0)


def test_a_short_outage_of_the_admin_api_wastes_no_scrape(start_jobs, backend, redis):
    acme = start_jobs(settings=SHORT_TURNS | {"backend": backend.port}, scrape="/scrape?hold")
    gate, job = acme.gate, acme.trigger(urls(5))
    backend.wait_active(5)
    server = gate.settings["server"]
    gate.reload(
        server=server + "location ^~ /scrapegate/admin/work { access_log off; return 502; }"
    )
    wait_for(lambda: not redis.client.exists("sg:{~jobs}:v1:alive"), "the leases to lapse")
    gate.reload(server=server)
    wait_for(lambda: "answers now" in gate.runner.log())

    backend.release()
    assert (acme.finish(job)["records"], len(backend.seen)) == (5, 5)


def test_a_spool_that_cannot_be_written_refuses_the_trigger(start_jobs):
    acme = start_jobs()
    acme.gate.expect("spool")
    (acme.gate.directory / "spool/v1").write_text("")
    assert acme.post("trigger", urls(1)).code == "GATE_UNAVAILABLE"
    assert acme.get("snapshots").json["snapshots"] == []


@pytest.mark.skipif(os.geteuid() != 0, reason="only root writes to another user's directory")
def test_a_runner_that_is_root_leaves_results_to_the_workers_user(start_jobs):
    acme = start_jobs()
    acme.gate.runner.signal("SIGSTOP")
    job = acme.trigger(urls(3))
    directory = acme.gate.directory / "spool/v1" / job
    os.chown(directory, 33, 34)
    acme.gate.runner.signal("SIGCONT")

    assert acme.finish(job)["records"] == 3
    assert {(f.stat().st_uid, f.stat().st_gid) for f in directory.glob("results.*")} == {(33, 34)}
