"""The Firecrawl preset, with the requests that its SDKs send."""

import json

import pytest

from harness.admin import OPERATING
from harness.firecrawl import Firecrawl
from harness.gate import KEY, OTHER_KEY, WRONG_KEY, accounts
from harness.jobs import Runner
from harness.system import ROOT, wait_for

PRESET = f"include {ROOT}/conf/presets/firecrawl.conf;"
URL = "https://a.test/"
PAGE = {"url": URL, "origin": "js-sdk@4.52.0"}
SOCKET = {"Upgrade": "websocket", "Connection": "Upgrade", "Sec-WebSocket-Key": "a" * 22 + "=="}

# Python's SDK adds these as soon as it is given any option.
PYTHON_OPTIONS = {
    "onlyMainContent": True,
    "mobile": False,
    "skipTlsVerification": True,
    "removeBase64Images": True,
    "fastMode": False,
    "blockAds": True,
    "maxAge": 14400000,
    "storeInCache": True,
}


@pytest.fixture
def firecrawl(running):
    return running(Firecrawl())


@pytest.fixture
def start_gate(start_operated, firecrawl, running):
    def start(credits=20000):
        gate = start_operated(
            mode=None,
            backend=firecrawl.port,
            server=OPERATING + PRESET,
            accounts=accounts(monthly_credits=credits),
        )
        running(Runner(gate))
        return gate

    return start


def with_options(options):
    """Each route that takes the options of a scrape, and a body that has them."""
    return [
        ("/v2/scrape", PAGE | options),
        ("/v2/batch/scrape", {"urls": [URL], "maxConcurrency": 1} | options),
        ("/v2/crawl", PAGE | {"limit": 1, "maxConcurrency": 1, "scrapeOptions": options}),
        ("/v2/search", {"query": "a", "scrapeOptions": options}),
    ]


def test_a_job_takes_half_of_the_plan_unless_it_says_otherwise(start_gate, firecrawl, redis):
    gate, firecrawl.first_status = start_gate(), "scraping"

    for path, body, pages in [("/v2/crawl", PAGE, 10000), ("/v2/batch/scrape", {"urls": [URL]}, 1)]:
        used = redis.credits()[0]
        for given, slots in [({}, 3), ({"maxConcurrency": 2}, 2)]:
            assert gate.post(body | given, path).status == 200
            sent = [seen.json for seen in firecrawl.seen if seen.target == path][-1]
            assert sent == body | {"maxConcurrency": slots}
        assert (redis.leases(), redis.credits()) == (5, (used, 2 * pages))

        for job in firecrawl.jobs.values():
            job["status"], job["data"] = "completed", []
        wait_for(lambda: (redis.leases(), redis.credits()[1]) == (0, 0), "the jobs to end")


def test_a_crawl_that_is_too_dear_is_told_its_price_and_the_field(start_gate):
    answer = start_gate(credits=3000).post(PAGE, "/v2/crawl")

    assert (answer.status, answer.json["code"]) == (402, "CREDITS_EXHAUSTED")
    assert "limit" in answer.json["error"] and "10000" in answer.json["error"].replace(",", "")


def test_a_search_costs_what_it_fetches(start_gate):
    gate = start_gate()
    cases = [
        ({}, 10),
        ({"limit": 5, "timeout": 300000}, 5),
        ({"sources": ["web", "news", "images"]}, 30),
        ({"sources": ["web", "news"], "limit": 20}, 40),
    ]

    for fields, results in cases:
        answer = gate.post({"query": "a"} | fields, "/v2/search")
        assert sum(map(len, answer.json["data"].values())) == results
        assert answer.headers["x-request-cost"] == str(results)


def test_the_backend_stops_before_the_deadline(start, firecrawl):
    gate = start(mode=None, backend=firecrawl.port, server=PRESET)

    for path in ("/v2/scrape", "/v2/map"):
        for given, timeout in [({}, 180000), ({"timeout": 5000}, 5000)]:
            assert gate.post(PAGE | given, path).status == 200
            assert firecrawl.seen[-1].json == PAGE | {"timeout": timeout}


def test_only_listed_fields_pass(start_gate, firecrawl):
    gate = start_gate()
    firecrawl.answer = lambda seen: {"id": f"{len(firecrawl.seen):036}"}
    options = PYTHON_OPTIONS | {
        "formats": ["markdown", {"type": "screenshot", "fullPage": True}],
        "headers": {"Cookie": "a=b"},
        "actions": [{"type": "wait", "milliseconds": 10}],
    }
    unlisted = ["profile", "useMock", "webhook", "appendToId", "prompt", "alexandria", "nextYears"]
    routes = [*with_options(options), ("/v2/map", PAGE | {"search": "a", "sitemap": "skip"})]

    assert [gate.post(body, path).status for path, body in routes] == [200] * 5
    for name in unlisted:
        for path, body in with_options({name: "a"}) + [(p, b | {name: "a"}) for p, b in routes]:
            refusal = gate.post(body, path).json
            assert (refusal["code"], name in refusal["error"]) == ("VALIDATION_FAILED", True)


def test_options_are_bounded_on_every_route(start, firecrawl):
    gate = start(mode=None, backend=firecrawl.port, server=PRESET)
    options = [{"timeout": 180001}, {"waitFor": 60001}, {"actions": [{}] * 51}]
    options += [
        {"formats": ["markdown", f]} for f in ("changeTracking", {"type": "changeTracking"})
    ]
    calls = [call for each in options for call in with_options(each)]
    calls += [
        ("/v2/crawl", PAGE | {"delay": 61}),
        ("/v2/crawl", PAGE | {"scrapeOptions": json.dumps({"timeout": 180001})}),
        ("/v2/search", {"query": "a", "limit": 21}),
        ("/v2/search", {"query": "a", "timeout": 300001}),
        ("/v2/search", {"query": "a", "sources": ["web"] * 4}),
    ]

    for path, body in calls:
        assert gate.post(body, path).json["code"] == "VALIDATION_FAILED", body
    assert firecrawl.seen == []


def test_links_lead_back_to_the_gate(start_gate):
    gate = start_gate()
    started = gate.post(PAGE, "/v2/crawl", {"X-Forwarded-Proto": "https"}).json
    path = f"/v2/crawl/{started['id']}"

    assert started["url"] == f"https://gate{path}"
    assert gate.get(path, protocol="2").json["next"] == f"http://gate{path}?skip=2"
    assert gate.get(f"{path}?limit=1001").json["code"] == "VALIDATION_FAILED"

    # As in HTTP/3, the host is in the request's target and in no header.
    client = gate.connect(protocol="1.0")
    client.method = "GET"
    client.sock.sendall(f"GET http://a.test{path} HTTP/1.0\r\nX-Api-Key: {KEY}\r\n\r\n".encode())
    assert client.answer().json["next"] == f"http://a.test:{gate.port}{path}?skip=2"


def test_only_its_owner_watches_a_job(start_gate, firecrawl):
    gate = start_gate()
    path = f"/v2/crawl/{gate.post(PAGE, '/v2/crawl').json['id']}"

    def watch(**headers):
        return gate.send(path, None, SOCKET | headers).head()

    def subprotocol(key):
        return watch(**{"Sec-WebSocket-Protocol": key})

    javascript, python = subprotocol(KEY), watch(Authorization=f"Bearer {KEY}")

    assert (javascript.status, javascript.headers["sec-websocket-protocol"]) == (101, KEY)
    assert (python.status, "sec-websocket-protocol" in python.headers) == (101, False)
    assert [subprotocol(key).status for key in (OTHER_KEY, WRONG_KEY)] == [404, 401]
    assert gate.get(path, KEY, SOCKET | {"Upgrade": "h2c"}).status == 200
    assert sum("upgrade" in seen.headers for seen in firecrawl.seen) == 2
    assert not any(KEY in seen.head for seen in firecrawl.seen)
