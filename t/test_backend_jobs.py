"""Jobs that the backend runs: their owner, their slots and their charge."""

import re
import time
import uuid

import pytest

from harness.admin import OPERATING, Admin
from harness.gate import KEY, OTHER_KEY, PROTOCOLS, SECOND_KEY, accounts
from harness.jobs import Runner, urls
from harness.redis_groups import raw
from harness.sharing import waiting
from harness.system import ROOT, free_port, wait_for

CRAWL = {"url": "https://a.test/", "limit": 10, "maxConcurrency": 2}
FORM = {"Content-Type": "application/x-www-form-urlencoded"}
START = """location = /start {{
    scrapegate on;
    scrapegate_cost 10;
    scrapegate_job_start id=id "status=/jobs/{{id}}" done=status:completed {};
    proxy_pass http://scrapers;
}}"""
OWNER = """location /jobs/ {
    scrapegate lookup; scrapegate_job_owner id; proxy_pass http://scrapers;
}"""
PASS = "proxy_pass http://scrapers;"
ELSEWHERE = f"location @app {{ {PASS} }} location = /down {{ proxy_pass http://127.0.0.1:DOWN; }}"
WAYS = {
    "plain": PASS,
    "if": f"if ($request_method) {{ }} {PASS}",
    "unbuffered": f"proxy_buffering off; proxy_request_buffering off; {PASS}",
    "mirror": f"mirror /down; {PASS}",
    "try_files": "try_files /none @app;",
    "error_page": "proxy_pass http://127.0.0.1:DOWN; error_page 502 = @app;",
}


@pytest.fixture
def jobs(scraper):
    """The states of the jobs by their ids, in the words of all three backends."""
    states = {}

    def answer(seen):
        known = [name for name in states if name in seen.target + seen.body.decode()]
        if known:
            return states[known[0]]
        if not re.match("/v2/crawl$|/v2/batch|/crawl/job$|/schedule|/start", seen.target):
            return {}
        name = uuid.uuid4().hex if "schedule" in seen.target else str(uuid.uuid4())
        states[name] = {"status": "scraping", "currstate": "running"}
        return 202 if "job" in seen.target else 200, dict.fromkeys(("id", "task_id", "jobid"), name)

    scraper.answer = answer
    return states


@pytest.fixture
def start_preset(start_operated, scraper, jobs, running):
    def start(name="firecrawl", runner=True, **plan):
        preset = f'set $scraper_token "own"; include {ROOT}/conf/presets/{name}.conf;'
        gate = start_operated(
            mode=None,
            backend=scraper.port,
            server=OPERATING + preset,
            accounts=accounts(**{"monthly_credits": 100, "rate": "100000/10s", **plan}),
        )
        gate.runner = running(Runner(gate)) if runner else None
        return gate

    return start


def code(answer):
    return answer.json.get("code") or answer.json["error"]["code"]


def running_jobs(gate):
    return Admin(gate).get("/workspaces/acme/usage").json["jobs"]["running"]


def test_a_crawl_holds_its_slots_until_the_runner_sees_it_done(start_preset, jobs, scraper, redis):
    gate = start_preset()
    first, second = (gate.post(CRAWL, "/v2/crawl").json["id"] for _ in range(2))
    assert (redis.leases(), redis.credits(), running_jobs(gate)) == (4, (0, 20), 2)
    assert code(gate.post(CRAWL, "/v2/crawl")) == "CONCURRENCY_LIMIT_EXCEEDED"
    assert len(jobs) == 2

    wait_for(lambda: scraper.seen[-1].target.endswith("?limit=1"), "a poll")
    assert scraper.seen[-1].headers["authorization"] == "Bearer own"

    jobs[first] = {"status": "completed", "completed": 7, "creditsUsed": -1}
    wait_for(lambda: running_jobs(gate) == 1, "the end")
    assert (redis.leases(), redis.credits()) == (2, (7, 10))

    jobs[second] = {"status": "cancelled"}
    wait_for(lambda: running_jobs(gate) == 0, "the end")
    assert (redis.leases(), redis.credits()) == (0, (17, 0))
    assert gate.get(f"/v2/crawl/{first}").json["completed"] == 7


def test_a_customers_polling_ends_nothing(start_preset, jobs, redis, running):
    gate = start_preset()
    name = gate.post(CRAWL, "/v2/crawl").json["id"]
    gate.runner.drain()
    jobs[name] = {"status": "completed", "completed": 3}
    assert gate.get(f"/v2/crawl/{name}").json["status"] == "completed"
    assert (redis.leases(), redis.credits()) == (2, (0, 10))

    gate.kill_workers()
    running(Runner(gate))
    wait_for(lambda: (redis.leases(), redis.credits()) == (0, (3, 0)), "the end")


def test_direct_requests_batches_and_crawls_share_one_limit(start_jobs, jobs, scraper):
    acme = start_jobs(server=START.format("slots=3"))
    assert acme.gate.post({}, "/start").status == 200
    scraper.delay, peaks = 0.02, []
    scraper.began = lambda: peaks.append(
        sum(seen.target == "/scrape" and not seen.ended for seen in scraper.seen)
    )
    job = acme.trigger(urls(100))
    wait_for(lambda: len(peaks) > 5)
    assert acme.gate.post({}, "/scrape").status == 200
    assert (acme.finish(job)["records"], max(peaks)) == (100, 2)


@pytest.mark.parametrize(
    ("preset", "path", "body", "routes"),
    [
        ("firecrawl", "/v2/crawl", CRAWL, ["/v2/crawl/{}", "/v2/crawl/{}/errors"]),
        (
            "firecrawl",
            "/v2/batch/scrape",
            {"urls": ["a.test"], "maxConcurrency": 1},
            ["/v2/batch/scrape/{}?skip=10"],
        ),
        ("crawl4ai", "/crawl/job", {"urls": ["https://a.test/"]}, ["/crawl/job/{}"]),
        (
            "scrapyd",
            "/schedule.json",
            "project=a&spider=b",
            ["/status.json?job={}", "/items/a/b/{}.jl", "/logs/a/b/{}.log"],
        ),
    ],
)
def test_only_the_owner_reaches_a_job(start_preset, jobs, redis, preset, path, body, routes):
    gate = start_preset(preset)
    name = gate.post(body, path, FORM if isinstance(body, str) else {}).json["id"]

    for route in routes:
        assert gate.get(route.format(name), SECOND_KEY).status == 200
        assert code(gate.get(route.format(name), OTHER_KEY)) == "JOB_NOT_FOUND"
        assert code(gate.get(route.format(name), OTHER_KEY, method="DELETE")) == "JOB_NOT_FOUND"
        assert code(gate.get(route.format(name.replace(name[:4], "0000")))) == "JOB_NOT_FOUND"

    assert redis.leases() > 0
    jobs[name] = {"status": "completed", "currstate": None}
    wait_for(lambda: redis.leases() == 0 and redis.credits()[0] > 0, "the end")


def test_a_second_job_field_does_not_reach_anothers_job(start_preset, scraper):
    gate = start_preset("scrapyd")
    own, others = (
        gate.post("project=a&spider=b", "/schedule.json", FORM, key=key).json["jobid"]
        for key in (KEY, OTHER_KEY)
    )
    assert gate.post(f"project=a&job={own}", "/cancel.json", FORM).status == 200
    for path, body in [
        ("/cancel.json", f"job={others}&job={own}"),
        ("/cancel.json", f"job={own}&job={others}"),
        (f"/cancel.json?job={own}", f"job={others}"),
        (f"/cancel.json?job={others}", f"job={own}"),
    ]:
        assert gate.post(body, path, FORM).status in (400, 404)
    assert sum("cancel" in seen.target for seen in scraper.seen) == 1


@pytest.mark.parametrize(
    ("preset", "path", "body"),
    [
        ("firecrawl", "/v2/crawl", CRAWL | {"maxConcurrency": 6}),
        ("firecrawl", "/v2/crawl", CRAWL | {"webhook": "http://a.test/"}),
        (
            "firecrawl",
            "/v2/batch/scrape",
            {"urls": ["a.test"], "maxConcurrency": 1, "appendToId": "a"},
        ),
        ("crawl4ai", "/crawl/job", {"urls": ["https://a.test/"], "hooks": {}}),
        ("scrapyd", "/schedule.json", "project=a&spider=b&jobid=mine"),
        ("scrapyd", "/schedule.json?setting=CONCURRENT_REQUESTS%3D99", "project=a&spider=b"),
    ],
)
def test_presets_bound_parallelism_and_forbid_chosen_ids(start_preset, jobs, preset, path, body):
    answer = start_preset(preset).post(body, path, FORM if isinstance(body, str) else {})
    assert (code(answer), jobs) == ("VALIDATION_FAILED", {})


def test_a_list_takes_a_slot_for_each_element_up_to_the_plans(start_preset, jobs, redis):
    gate = start_preset("crawl4ai")
    job = {"urls": ["https://a.test/"] * 6}
    assert gate.post(job, "/crawl/job").status == 202
    assert (redis.leases(), redis.credits()) == (5, (0, 6))
    assert code(gate.post(job, "/crawl/job")) == "CONCURRENCY_LIMIT_EXCEEDED"


def test_a_number_of_slots_above_the_plans_is_named(start_jobs, jobs):
    rule = "scrapegate_check_number parallel min=1 required;"
    gate = start_jobs(server=START.format("slots=parallel").replace(PASS, rule + PASS)).gate
    error = gate.post({"parallel": 6}, "/start").json["error"]
    assert error["message"].startswith("parallel must be at most 5, ")
    assert (error["details"], jobs) == ({"field": "parallel", "min": 1, "max": 5}, {})
    assert gate.post({"parallel": 5}, "/start").status == 200


def test_limits_on_starting(start_preset, jobs, redis):
    gate = start_preset(running_jobs=1)
    assert code(gate.post(CRAWL | {"limit": 101}, "/v2/crawl")) == "CREDITS_EXHAUSTED"
    wait_for(lambda: running_jobs(gate) == 0)
    assert gate.post(CRAWL | {"limit": 100}, "/v2/crawl").status == 200
    refused = gate.post(CRAWL, "/v2/crawl")
    assert (refused.status, code(refused), len(jobs)) == (429, "TOO_MANY_RUNNING_JOBS", 1)


@pytest.mark.parametrize("answer", [(500, {}), {"success": False}, b"<html>", {"id": "a/../b"}])
def test_a_start_that_fails_holds_and_costs_nothing(start_preset, scraper, redis, answer):
    gate = start_preset()
    gate.expect("its job's id is not")
    scraper.answer = lambda seen: answer
    assert b"a/../b" not in gate.post(CRAWL, "/v2/crawl").body
    wait_for(lambda: (redis.leases(), redis.credits(), running_jobs(gate)) == (0, (0, 0), 0))


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("way", WAYS)
def test_a_client_that_leaves_still_owns_and_pays(start_jobs, jobs, scraper, redis, protocol, way):
    server = START.format("slots=2").replace(PASS, WAYS[way]) + OWNER + ELSEWHERE
    gate = start_jobs(server=server.replace("DOWN", str(free_port()))).gate
    gate.expect("connect.. failed")
    scraper.delay = 0.3
    client = gate.send("/start", body=b"{}", protocol=protocol)
    wait_for(lambda: scraper.seen, "the start")
    client.close()

    [name] = wait_for(lambda: list(jobs))
    wait_for(lambda: gate.post({"id": name}, "/jobs/").status == 200, "the owner")
    assert (redis.leases(), redis.credits()) == (2, (0, 10))
    jobs[name] = {"status": "completed"}
    wait_for(lambda: (redis.leases(), redis.credits()) == (0, (10, 0)), "the end")


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_start_that_times_out_after_a_hang_up_costs_nothing(start_jobs, scraper, redis, protocol):
    server = START.format("slots=2").replace(PASS, f"proxy_read_timeout 300ms; {PASS}")
    gate = start_jobs(server=server).gate
    gate.expect("upstream timed out")
    scraper.delay = 600
    client = gate.send("/start", body=b"{}", protocol=protocol)
    wait_for(lambda: scraper.seen, "the start")

    client.close()

    wait_for(lambda: redis.leases() == 0, "the slots")
    assert redis.credits() == (0, 0)
    [entry] = wait_for(lambda: [e for e in gate.logged(1) if "/start" in e["request"]])
    assert entry["cost"] == "0"


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_start_outlasts_worker_shutdown_timeout(start_jobs, jobs, scraper, redis, protocol):
    # If a new worker takes a QUIC client's last packets, nginx keeps the old worker until that
    # connection has been idle for keepalive_timeout.
    settings = {"main": "worker_shutdown_timeout 10ms;", "http": "keepalive_timeout 5s;"}
    gate = start_jobs(server=START.format("slots=2") + OWNER, settings=settings).gate
    scraper.delay = 1
    gate.send("/start", body=b"{}", protocol=protocol)
    wait_for(lambda: scraper.seen, "the start")
    scraper.delay = 0

    gate.reload()

    [name] = wait_for(lambda: list(jobs))
    wait_for(lambda: gate.post({"id": name}, "/jobs/").status == 200, "the owner")
    assert (redis.leases(), redis.credits()) == (2, (0, 10))
    gate.wait_for_old_workers()


def test_a_job_ends_at_its_timeout(start_jobs, jobs, redis):
    gate = start_jobs(server=START.format("slots=2 timeout=2s")).gate
    began = time.monotonic()
    gate.post({}, "/start")
    wait_for(lambda: (redis.leases(), redis.credits()) == (0, (10, 0)), "the timeout")
    assert time.monotonic() - began >= 2


def test_nothing_starts_without_a_runner_or_redis(start_preset, start, jobs, scraper):
    alone = start(
        mode=None, backend=scraper.port, server=f"include {ROOT}/conf/presets/firecrawl.conf;"
    )
    for gate, cause in ((start_preset(runner=False), "runner"), (alone, "Redis")):
        answer = gate.post(CRAWL, "/v2/crawl")
        assert (answer.status, cause in answer.json["error"]) == (503, True)
        assert code(gate.get(f"/v2/crawl/{uuid.uuid4()}")) == "JOB_NOT_FOUND"
    assert jobs == {}


@pytest.mark.parametrize("ttl", ["10s", "6m"])
def test_a_batch_makes_room_for_a_crawl(start_jobs, jobs, scraper, ttl):
    acme = start_jobs(
        settings={"http": f"scrapegate_lease_ttl {ttl};"}, server=START.format("slots=3")
    )
    scraper.delay, others = 0.05, []

    def began():
        if scraper.seen[-1].target == "/start":
            others.append(scraper.active - 1)

    scraper.began = began
    acme.trigger(urls(5000))
    wait_for(lambda: scraper.active == 5)

    assert acme.gate.post({}, "/start").status == 200
    assert acme.gate.post({}, "/start").code == "CONCURRENCY_LIMIT_EXCEEDED"
    assert len(others) == 1 and others[0] <= 2


def test_a_start_that_is_given_up_while_it_waits_holds_nothing(start_jobs, backend, redis):
    server = START.format("slots=3")
    acme = start_jobs(settings={"backend": backend.port}, scrape="/a?hold", server=server)
    acme.trigger(urls(5))
    backend.wait_active(5)
    client = acme.gate.send("/start", body=b"{}")
    wait_for(lambda: redis.leases() == 8)
    client.close()
    wait_for(lambda: (redis.leases(), redis.credits()) == (5, (0, 5)))


def test_a_dry_run_still_keeps_jobs_to_their_owners(start_jobs, jobs, redis):
    settings = {"http": "scrapegate_dry_run limits;"}
    gate = start_jobs({"rate": "2/1h"}, settings, server=START.format("slots=9") + OWNER).gate
    job = {"id": gate.post({}, "/start").json["id"]}

    assert {gate.post(job, "/jobs/").code for _ in range(4)} == {200}
    assert {gate.post(job, "/jobs/", key=OTHER_KEY).code for _ in range(4)} == {"JOB_NOT_FOUND"}
    assert (redis.leases(), redis.credits()) == (0, (0, 0))


@pytest.mark.parametrize("query", ["abort&size=9", "header=Content-Encoding:gzip"])
def test_an_answer_that_cannot_be_read_costs_nothing(start_jobs, backend, redis, query):
    settings = {"backend": backend.port, "http": "scrapegate_response_limit off;"}
    gate = start_jobs(settings=settings, server=START.format("slots=2")).gate
    gate.expect("prematurely closed", "is compressed")
    client = gate.send(f"/start?{query}", headers={"Accept-Encoding": "gzip"}, body=b"{}")

    assert b" 200 " not in client.file.readline()
    assert backend.seen[0].headers["accept-encoding"] == "identity"
    wait_for(lambda: (redis.leases(), redis.credits()) == (0, (0, 0)))


def test_a_runner_frees_what_a_lost_call_has_left(start_jobs, scraper, redis):
    gate = start_jobs(server=START.format("slots=2")).gate
    gate.expect("scrapegate: .*(Redis|NOPERM|permission)")

    def fail(seen):
        redis.client.execute_command("ACL", "SETUSER", "default", "resetkeys", "~sg:{~*")
        return 500, {}

    scraper.answer = fail
    assert gate.post({}, "/start").status == 500
    wait_for(lambda: raw(redis, "ACL", "LOG"), "the call to be refused")
    redis.client.execute_command("ACL", "SETUSER", "default", "allkeys")
    wait_for(lambda: (redis.leases(), redis.credits()) == (0, (0, 0)))


def test_a_deleted_workspace_leaves_no_slots_taken(start_jobs, jobs):
    gate = start_jobs(server=START.format("slots=5")).gate
    admin = Admin(gate)
    assert gate.post({}, "/start", key=admin.customer()).status == 200
    admin.delete("/workspaces/new")
    assert gate.post({}, "/start", key=admin.customer()).status == 200


def test_a_backend_on_a_unix_socket_is_asked_there(start_jobs, jobs, redis, directories):
    socket = f"unix:{next(directories)}"
    relay = f"server {{ listen {socket}; location / {{ proxy_pass http://scrapers; }} }}"
    server = START.format("slots=2").replace("http://scrapers", f"http://{socket}")
    gate = start_jobs(settings={"http": relay}, server=server).gate
    jobs[gate.post({}, "/start").json["id"]] = {"status": "completed"}
    wait_for(lambda: (redis.leases(), redis.credits()) == (0, (10, 0)))


def test_a_start_that_waits_for_the_pool_and_leaves_holds_nothing(
    start_jobs, jobs, scraper, redis, backend
):
    pool = "scrapegate_capacity browsers 1 wait={};"
    held = f"location /held {{ scrapegate on; proxy_pass http://127.0.0.1:{backend.port}; }}"
    hasty = START.format("slots=2").replace("/start {", f"/hasty {{ {pool.format(0)}")
    gate = start_jobs(server=pool.format("30s") + START.format("slots=2") + hasty + held).gate
    gate.send("/held?hold", OTHER_KEY)
    backend.wait_active(1)

    assert gate.post({}, "/hasty").code == "CAPACITY_EXCEEDED"
    wait_for(lambda: redis.leases() == 0, "the job's slots")
    client = gate.send("/start", body=b"{}")
    wait_for(lambda: waiting(gate) == 1, "the start to wait")
    client.close()

    wait_for(lambda: (redis.leases(), redis.credits()) == (0, (0, 0)), "the job's reservation")
    backend.release()
    assert (gate.post({}, "/start").status, len(jobs)) == (200, 1)
