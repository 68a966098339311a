"""Every id that was given out ends, when Redis loses data under a runner that is at work."""

import json
import time

from harness.admin import Admin
from harness.gate import SECOND_KEY
from harness.jobs import Customer, inputs_of, urls
from harness.receiver import ALLOW, Receiver
from harness.recovery import directory, listed, losing
from harness.redis_groups import Sentinel, raw, wait_for_sync
from harness.system import wait_for
from harness.work import key

SHORT_LEASES = "scrapegate_lease_ttl 2s;"


def wait_until_ready(customer, jobs):
    """Without asking for any of them by id, so only the runner's scan can restore them."""

    def are_ready():
        shown = customer.get("snapshots?limit=1000").json.get("snapshots", [])
        return set(jobs) <= {job["snapshot_id"] for job in shown if job["status"] == "ready"}

    wait_for(are_ready, "the jobs", 60)


def test_a_planned_failover_loses_no_job(start_jobs, start_redis, running, directories):
    primary, replica = start_redis(), start_redis()
    replica.follow(primary)
    wait_for_sync(replica)
    sentinel = running(Sentinel(next(directories), primary))
    url = f"{sentinel.url} sentinel=main timeout=10s"
    acme = start_jobs(settings={"redis": url, "http": SHORT_LEASES})
    acme.gate.expect("scrapegate: .*Redis")
    wait_for(
        lambda: "master-link-status', 'ok" in str(raw(sentinel, "SENTINEL", "REPLICAS", "main"))
    )
    jobs = []

    def submit():
        """Gives whether the job has gone to the new primary. The old one takes jobs until then."""
        time.sleep(0.05)
        promoted = replica.client.info("replication")["role"] == "master"
        job = acme.post("trigger", urls(2)).headers.get("x-snapshot-id")
        jobs.extend([job] if job else [])
        return job and promoted and replica.client.hexists(key("tasks"), job)

    submit()
    raw(sentinel, "SENTINEL", "FAILOVER", "main")
    wait_for(submit, "the new primary", 40)

    wait_until_ready(acme, jobs)
    assert [inputs_of(acme.records(job)) for job in jobs] == [urls(2)] * len(jobs)


def test_an_empty_redis_loses_neither_a_job_nor_its_progress(start_jobs, redis, scraper, running):
    acme = start_jobs(options=ALLOW, settings={"http": SHORT_LEASES})
    acme.gate.expect("scrapegate: .*Redis")
    receiver = running(Receiver())
    finished = acme.run(urls(3), f"notify={receiver.url}")
    delivery = acme.delivered(acme.progress(finished)["delivery_ids"][0])
    scraper.seen.clear()
    scraper.delay = 0.05
    job = acme.trigger(urls(150), f"endpoint={receiver.url}")
    done = wait_for(lambda: acme.progress(job)["done"], "a record")
    (results,) = directory(acme.gate, job).glob("results.*")
    recorded = {json.loads(line[1:])["page"] for line in results.read_text().splitlines()[:done]}

    redis.client.flushall()
    scraper.delay, scraped = 0, len(scraper.seen)
    wait_until_ready(acme, [finished, job])

    assert inputs_of(acme.records(job)) == urls(150)
    assert inputs_of(acme.records(finished)) == urls(3)
    assert recorded.isdisjoint(seen.json["url"] for seen in scraper.seen[scraped:])
    assert acme.delivered(acme.progress(job)["delivery_ids"][0])["records"] == 150
    assert acme.delivered(delivery["delivery_id"])["status"] == "done"
    assert len(receiver.seen) == 2


def test_a_job_whose_end_was_lost_ends_again_without_a_scrape(start_jobs, redis, scraper):
    acme = start_jobs(settings={"http": SHORT_LEASES})
    acme.gate.runner.signal("SIGSTOP")
    redis.client.set(key("alive"), "")
    job = acme.trigger(urls(3))
    with losing(redis):
        acme.gate.runner.signal("SIGCONT")
        acme.finish(job)

    assert (acme.finish(job)["status"], len(scraper.seen)) == ("ready", 3)
    assert inputs_of(acme.records(job)) == urls(3)


def test_a_job_that_ran_out_of_credits_is_resumed_and_delivers_the_rest(start_jobs, redis, running):
    acme, receiver = start_jobs(plan={"monthly_credits": 10}, options=ALLOW), running(Receiver())
    notified = running(Receiver())
    query = f"endpoint={receiver.url}&notify={notified.url}"
    job = acme.run(urls(30), query)
    wait_for(lambda: receiver.seen and notified.seen, "the deliveries")
    assert acme.progress(job)["stopped"]["code"] == "CREDITS_EXHAUSTED"

    redis.client.delete(*redis.client.keys("*{~jobs}*"))
    Admin(acme.gate).post("/workspaces/acme/credits", {"add": 20})
    wait_for(lambda: listed(acme), "the scan")
    assert Customer(acme.gate, SECOND_KEY).post(f"snapshot/{job}/resume?{query}").status == 200

    shown = acme.finish(job)
    assert [acme.delivered(one)["status"] for one in shown["delivery_ids"]] == ["done"] * 4
    assert inputs_of(acme.records(job)) == urls(30)
    assert receiver.records() == acme.get(f"snapshot/{job}").json
    assert [seen.json["status"] for seen in notified.seen] == ["failed", "ready"]
    assert redis.credits() == (30, 0)
