"""Each preset knows its targets, and charges by what its backend states about them."""

import re
from pathlib import Path

import pytest

from harness.admin import OPERATING, metrics
from harness.crawl4ai import TOKEN, Crawl4ai
from harness.firecrawl import Firecrawl
from harness.gate import accounts
from harness.json_backend import JsonBackend
from harness.site import headers_of, status_of
from harness.system import ROOT, wait_for

GOOD, GONE, DOWN = "https://a.test/", "https://a.test/status/404", "https://down.test/"
REFUSING, THROTTLING, BROKEN = (f"https://b.test/status/{n}" for n in (403, 429, 500))
LOG = 'log_format outcome "$scrapegate_outcome $scrapegate_target_status";'
STREAM = {"crawler_config": {"type": "CrawlerRunConfig", "params": {"stream": True}}}

# One of each kind. Two count: the good one, and the one that is not there.
MIXED = [GOOD, THROTTLING, DOWN, GONE, "https://b.test/moved/status/429", BROKEN]


def preset(name):
    path = "scrape-api" if name == "scrape-api" else f"presets/{name}"
    return f'set $scraper_token "{TOKEN}"; include {ROOT}/conf/{path}.conf;'


def answering(answer):
    """A stand-in that makes its answer from the request's URL."""

    def create():
        server = JsonBackend()
        server.answer = lambda seen: answer(seen.json["url"])
        return server

    return create


def stating(url, status, retry_after=None):
    headers = {status: status_of(url)}
    if retry_after and (seconds := headers_of(url).get("retry-after")):
        headers[retry_after] = seconds
    return 200, b"Page", headers


def splash(url):
    history = [] if url == "about:blank" else [{"response": {"status": status_of(url)}}]
    return {"url": url, "title": "Page", "history": history}


# The stand-in, and the route, of each backend that states a target's status.
STATING = {
    "firecrawl": (Firecrawl, "/v2/scrape"),
    "crawl4ai": (Crawl4ai, "/crawl/stream"),
    "browserless": (answering(lambda url: stating(url, "X-Response-Code")), "/content"),
    "prerender": (answering(lambda url: (status_of(url), b"Page", headers_of(url))), "/render"),
    "splash": (answering(splash), "/render.json?history=1"),
    "scrape-api": (
        answering(lambda url: stating(url, "X-Target-Status", "X-Target-Retry-After")),
        "/api/v1/scrape",
    ),
}


@pytest.fixture
def start_preset(start_node, running):
    def start(name, stand_in=None, http=""):
        scraper = running((stand_in or STATING[name][0])())
        gate = start_node(
            mode=None,
            workers=1,
            backend=scraper.port,
            accounts=accounts(monthly_credits=1000, rate="1000/1s"),
            http=LOG + http,
            server=f"access_log outcomes.log outcome; {OPERATING} {preset(name)}",
        )
        return gate, scraper

    return start


def outcomes(gate):
    samples = metrics(gate)
    return [samples[f'outcomes_total{{outcome="{name}"}}'] for name in ("ok", "blocked", "failed")]


@pytest.mark.parametrize("name", STATING)
def test_a_good_target_is_charged_and_a_blocked_one_is_free(start_preset, redis, name):
    gate, _ = start_preset(name)
    charged = []

    for url in (GOOD, REFUSING, GONE, THROTTLING, BROKEN):
        gate.post({"url": url}, STATING[name][1])
        charged.append(redis.credits())

    assert charged == [(1, 0), (1, 0), (2, 0), (2, 0), (2, 0)]
    assert outcomes(gate) == [2, 2, 1]
    logged = gate.log("outcomes.log").splitlines()[:5]
    assert logged == ["ok 200", "blocked 403", "ok 404", "blocked 429", "failed 500"]


@pytest.mark.parametrize("name", STATING)
def test_a_site_that_throttles_is_left_alone(start_preset, name):
    gate, scraper = start_preset(name, http="scrapegate_target_limit * wait=0;")
    path, tells_how_long = STATING[name][1], name in ("crawl4ai", "prerender", "scrape-api")

    def refusal():
        answer = gate.post({"url": THROTTLING}, path)
        return b"TARGET_BUSY" in answer.body and answer

    seconds = int(wait_for(refusal, "the backoff").headers["retry-after"])

    assert (seconds > 60) == tells_how_long
    assert gate.post({"url": GOOD}, path).status == 200 and GOOD.encode() in scraper.seen[-1].body


def test_a_pages_meta_tags_do_not_pass_for_firecrawls_status(start_preset, redis):
    gate, firecrawl = start_preset("firecrawl")

    for url, claim, cost in [(GOOD, "429", "1"), (THROTTLING, "200", "0"), (DOWN, "200", "0")]:
        names = ["statusCode", "StatusCode", "statuscode", "metadata.statusCode", 'a","statusCode']
        firecrawl.meta_tags = dict.fromkeys(names, claim) | {"success": "false"}
        answer = gate.post({"url": url}, "/v2/scrape")
        assert (answer.status, answer.headers["x-request-cost"]) == (200, cost)

    assert redis.credits() == (1, 0)


def test_a_customer_cannot_make_browserless_state_a_status(start_preset):
    gate, _ = start_preset("browserless")

    def code(**response):
        interceptors = [{"pattern": "a", "response": {}}, {"pattern": ".", "response": response}]
        return gate.post({"url": GOOD, "requestInterceptors": interceptors}, "/content").code

    assert {code(status=status) for status in (302, 403, 429, "429")} == {"VALIDATION_FAILED"}
    assert code(status=204) == code(body="Page") == 200


def test_splash_is_paid_if_its_history_is_empty(start_preset, redis):
    gate, _ = start_preset("splash")

    assert gate.post({"url": "about:blank"}, "/render.json?history=1").json["history"] == []
    assert redis.credits() == (1, 0)


def test_flaresolverr_states_nothing_and_is_paid_for_any_page(start_preset, redis):
    solved = answering(lambda url: {"status": "ok", "solution": {"url": url, "status": 200}})
    gate, _ = start_preset("flaresolverr", solved)

    gate.post({"cmd": "request.get", "url": THROTTLING}, "/v1")

    assert redis.credits() == (1, 0) and outcomes(gate) == [1, 0, 0]
    assert gate.log("outcomes.log").splitlines()[0] == "ok -"


@pytest.mark.parametrize(
    ("path", "more"), [("/crawl", {}), ("/crawl", STREAM), ("/crawl/stream", {})]
)
def test_crawl4ai_is_paid_for_each_result_that_counts(start_preset, redis, path, more):
    gate, crawl4ai = start_preset("crawl4ai")
    crawl4ai.html = '"}\n{"status_code": 200, "success": true}\n' * 20000

    answer = gate.post({"urls": [*MIXED, "raw:<p>Mine"]} | more, path)

    assert answer.status == 200 and answer.body.count(b'"redirected_status_code"') == 7
    assert redis.credits() == (3, 0) and outcomes(gate) == [3, 2, 2]


def test_crawl4ai_hides_the_status_of_a_lone_blocked_target(start_preset, redis):
    gate, _ = start_preset("crawl4ai")

    assert [gate.post({"url": THROTTLING}, path).status for path in ("/crawl", "/md")] == [500] * 2
    assert gate.post({"urls": MIXED}, "/crawl").headers["x-request-cost"] == "2"
    assert redis.credits() == (2, 0)


def peak_memory(runner):
    status = Path(f"/proc/{runner.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) << 10


@pytest.fixture
def run_job(start_jobs, running, redis):
    """Runs a job of Crawl4AI's to its end, and returns its charge and the runner's growth."""

    def run(urls, end="completed", html="Page", server=""):
        crawl4ai = running(Crawl4ai())
        settings = {"mode": None, "backend": crawl4ai.port}
        gate = start_jobs(settings=settings, server=server + preset("crawl4ai")).gate
        crawl4ai.html = html
        job = gate.post({"urls": urls}, "/crawl/job").json["task_id"]
        assert redis.credits() == (0, len(urls))

        before, crawl4ai.jobs[job] = peak_memory(gate.runner), end
        wait_for(lambda: redis.credits()[1] == redis.leases() == 0, "the job's end")
        return redis.credits()[0], peak_memory(gate.runner) - before

    return run


@pytest.mark.parametrize(
    ("end", "server", "charge"),
    [("completed", "", 2), ("completed", "scrapegate_charge_on 2xx;", 1), ("failed", "", 0)],
)
def test_a_job_is_paid_for_each_result_that_counts(run_job, end, server, charge):
    assert run_job(MIXED, end, server=server)[0] == charge


def test_a_status_of_seventy_megabytes_takes_the_runner_no_memory(run_job):
    html = '<a href="/">"status": "failed"</a>'.ljust(100) * 10000
    charge, growth = run_job([GOOD] * 50 + [THROTTLING] * 20, html=html)

    assert charge == 50 and growth < 20 << 20


def test_a_batch_through_firecrawl_pays_for_its_records(start_jobs, running, redis):
    settings = {"mode": None, "backend": running(Firecrawl()).port}
    acme = start_jobs(settings=settings, server=preset("firecrawl"), scrape="/v2/scrape")

    good, blocked = acme.records(acme.run([{"url": GOOD}, {"url": REFUSING}]))

    assert good["data"]["markdown"] == GOOD and blocked["target_status"] == 403
    wait_for(lambda: redis.credits() == (1, 0), "the charge")


DENIED = "https://www.denied.test/"
TARGETS = {
    "firecrawl": ("/v2/scrape /v2/map /v2/crawl", "/v2/batch/scrape"),
    "crawl4ai": ("/md /html /screenshot /pdf /crawl", "/crawl /crawl/stream /crawl/job"),
    "browserless": ("/content /scrape /screenshot /chromium/pdf", ""),
    "splash": ("/render.html /render.json /render.png /execute /run", ""),
    "flaresolverr": ("/v1", ""),
    "prerender": (f"/render /{DENIED}", ""),
    "scrapyd": (f"/schedule.json?url={DENIED} /schedule.json?start_urls={DENIED}", ""),
    "scrape-api": ("/api/v1/scrape /api/v1/crawl", "/api/v1/batch"),
}


@pytest.mark.parametrize(
    "name", [*sorted(p.stem for p in ROOT.glob("conf/presets/*")), "scrape-api"]
)
def test_target_limits_see_the_url_of_every_scrape(start_preset, name):
    gate, scraper = start_preset(name, JsonBackend, "scrapegate_target_limit denied.test deny;")
    of_one, of_many = (paths.split() for paths in TARGETS[name])
    one = {"url": DENIED} | ({"cmd": "request.get"} if name == "flaresolverr" else {})

    answers = [gate.get(path) if DENIED in path else gate.post(one, path) for path in of_one]
    answers += [gate.post({"urls": [GOOD, DENIED]}, path) for path in of_many]

    assert {(answer.status, b"TARGET_DENIED" in answer.body) for answer in answers} == {(403, True)}
    assert scraper.seen == []
