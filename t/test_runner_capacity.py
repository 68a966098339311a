"""What a runner holds at once, and how it shares that between workspaces."""

import json
import re
from pathlib import Path

import pytest

from harness.admin import tool
from harness.backend import content
from harness.gate import OTHER_KEY
from harness.jobs import Customer, Runner, inputs_of, urls
from harness.system import wait_for

MIB = 2**20


def peak_memory(runner):
    status = Path(f"/proc/{runner.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024


def is_sanitized(runner):
    return "libasan" in Path(f"/proc/{runner.process.pid}/maps").read_text()


def reports(gate):
    return gate.log("access.log").count("PUT /scrapegate/admin/work/")


def test_parallel_is_a_cap_and_batches_that_wait_make_no_calls(start_jobs, backend, running):
    settings = {"backend": backend.port, "http": "scrapegate_lease_ttl 2s;"}
    acme = start_jobs({"concurrency": 100}, settings, runner=False, scrape="/scrape?hold")
    running(Runner(acme.gate, "--parallel", 4))
    jobs = [acme.trigger(urls(1)) for _ in range(40)]
    wait_for(lambda: reports(acme.gate) >= 80, "each batch to begin")

    def renewals():
        return acme.gate.log("access.log").count("work/renew")

    before = renewals()
    wait_for(lambda: renewals() > before + 6, "a whole TTL")
    assert (backend.active, reports(acme.gate)) == (4, 80)

    wait_for(lambda: backend.release() or len(backend.seen) == 40 and backend.active == 0)
    assert {acme.finish(job)["records"] for job in jobs} == {1}
    assert backend.peak == 4


def test_a_neighbour_gains_nothing_by_splitting_its_list(start_jobs, backend, running):
    acme = start_jobs(
        {"concurrency": 40}, {"backend": backend.port}, runner=False, scrape="/scrape?hold"
    )
    running(Runner(acme.gate, "--parallel", 20))
    for _ in range(20):
        acme.trigger(urls(500))
    backend.wait_active(20)
    Customer(acme.gate, OTHER_KEY).trigger([{"url": "quiet"}] * 500)
    wait_for(lambda: reports(acme.gate) >= 42)

    def quiet_in_flight():
        before = len(backend.seen)
        backend.release()
        wait_for(lambda: len(backend.seen) == before + 20)
        return sum(seen.json == {"url": "quiet"} for seen in backend.seen[before:])

    wait_for(lambda: quiet_in_flight() == 10, "an equal share")
    assert [quiet_in_flight() for _ in range(3)] == [10] * 3


def test_large_answers_at_once_stay_within_the_memory(start_jobs, backend, redis, running):
    size, count = 9 * MIB, 12
    scrape = f"/scrape?hold&size={size}"
    acme = start_jobs({"concurrency": 20}, {"backend": backend.port}, runner=False, scrape=scrape)
    acme.gate.expect("buffered to a temporary file")
    runner = running(Runner(acme.gate, "--memory", "32m"))
    idle, job = peak_memory(runner), acme.trigger(urls(count), "custom_output_fields=input|status")
    backend.wait_active(count)
    backend.release()

    assert acme.finish(job, 60)["records"] == len(backend.seen) == count
    assert peak_memory(runner) - idle < 32 * MIB or is_sanitized(runner)
    assert redis.credits() == (count, 0)
    assert not list(acme.gate.directory.glob("spool/v1/*/temp.*"))


@pytest.mark.parametrize("framing", ["length", "chunked", "close"])
def test_an_answer_that_went_through_a_file_is_whole(start_jobs, backend, framing):
    size = MIB + 12345
    acme = start_jobs(
        {}, {"backend": backend.port}, scrape=f"/scrape?size={size}&framing={framing}"
    )
    acme.gate.expect("buffered to a temporary file")
    assert [one["body"].encode() for one in acme.post("scrape", urls(2)).json] == [
        content(size)
    ] * 2


def test_an_answer_past_half_of_the_memory_is_a_free_error(start_jobs, backend, redis, running):
    settings = {"backend": backend.port, "location": "scrapegate_response_limit 20m;"}
    acme = start_jobs({}, settings, runner=False, scrape=f"/scrape?size={16 * MIB + 1}")
    acme.gate.expect("buffered to a temporary file")
    running(Runner(acme.gate, "--memory", "32m"))

    [error] = acme.records(acme.run(urls(1)))
    assert error["error_code"] == "TARGET_RESPONSE_TOO_LARGE"
    wait_for(lambda: redis.leases() == 0)
    assert redis.credits() == (0, 0)


def test_long_inputs_reach_the_scraper_and_the_records_whole(start_jobs, scraper):
    inputs = [one | {"text": str(n) * 300000, "_keep": {"n": n}} for n, one in enumerate(urls(6))]
    acme = start_jobs()
    acme.gate.expect("buffered to a temporary file")

    assert inputs_of(acme.records(acme.run(inputs))) == inputs
    sent = sorted((json.loads(seen.body) for seen in scraper.seen), key=lambda one: one["url"])
    assert sent == [{"url": one["url"], "text": one["text"]} for one in inputs]


def test_places_are_cut_to_the_limit_of_open_files(start_jobs, scraper, running):
    scraper.delay = 0.02
    acme = start_jobs({"concurrency": 200}, runner=False)
    runner = running(Runner(acme.gate, wrapper=["prlimit", "--nofile=200"]))

    assert acme.progress(acme.run(urls(200)))["records"] == 200
    allowed = int(re.search(r"allows only (\d+) inputs", runner.log())[1])
    assert scraper.peak <= allowed < 30


@pytest.mark.parametrize(
    "option",
    ["--memory 31m", "--memory 128", "--memory 1.5g", "--outage-wait soon", "--parallel 16385"],
)
def test_a_wrong_option_is_named(start_operated, option):
    assert option.split()[0] in tool(start_operated(), f"runner {option}", 2)
