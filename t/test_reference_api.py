"""conf/scrape-api.conf: each limit at its bound and one past it."""

import json

import pytest

from harness.gate import accounts
from harness.system import ROOT

API = {"mode": None, "server": f"include {ROOT}/conf/scrape-api.conf;"}
URL = "https://example.com/"
MIB = 1 << 20


def nest(field, value):
    outer, _, inner = field.partition(".")
    return {outer: {"maxResponses": 1, "maxBytes": 1, inner: value} if inner else value}


@pytest.mark.parametrize(
    ("route", "field", "low", "high"),
    [
        ("scrape", "timeoutMs", 1000, 180000),
        ("batch", "timeoutMs", 1000, 180000),
        ("scrape", "wait", 0, 30000),
        ("crawl", "limit", 1, 10000),
        ("crawl", "maxDepth", 0, 10),
        ("scrape", "captureNetwork.maxResponses", 0, 100),
        ("scrape", "captureNetwork.maxBytes", 0, 5242880),
    ],
)
def test_numbers(start, backend, route, field, low, high):
    gate = start(**API)

    answers = [
        gate.post({"url": URL, "urls": [URL], **nest(field, value)}, f"/api/v1/{route}")
        for value in (low, high, low - 1, high + 1)
    ]

    assert [a.code for a in answers] == [200, 200, "VALIDATION_FAILED", "VALIDATION_FAILED"]
    assert answers[3].json["error"] == {
        "code": "VALIDATION_FAILED",
        "message": f"{field} must be at most {high}.",
        "details": {"field": field, "min": low, "max": high},
    }
    assert (answers[3].status, len(backend.seen)) == (400, 2)


def test_scenario_steps_and_the_capture_product(start):
    gate = start(**API)

    def code(**fields):
        return gate.post({"url": URL, **fields}, "/api/v1/scrape").status

    assert [code(jsScenario=[{"click": "a"}] * n) for n in (50, 51)] == [200, 400]
    assert [code(captureNetwork={"maxResponses": n}) for n in (32, 33)] == [200, 400]
    assert [code(captureNetwork={"maxBytes": n}) for n in (838860, 838861)] == [200, 400]
    both = [{"maxResponses": 4, "maxBytes": n} for n in (4194304, 4194305)]
    assert [code(captureNetwork=capture) for capture in both] == [200, 400]


def test_a_batch_is_as_large_as_the_plan_allows(start):
    gate = start(accounts=accounts(max_batch_size=3), **API)

    answers = [gate.post({"urls": [URL] * n}, "/api/v1/batch") for n in (0, 1, 3, 4)]

    assert [a.status for a in answers] == [400, 200, 200, 400]
    assert answers[0].json["error"]["message"] == "Should be at least 1 inputs"
    assert answers[3].json["error"]["details"] == {"field": "urls", "min": 1, "max": 3}


def test_50000_urls_in_25_mib(start_either, backend):
    gate = start_either(**API)
    gate.expect("too large body")
    urls = [f"https://host{n}.example/".ljust(515, "p") for n in range(50000)]
    body = json.dumps({"urls": urls}).encode().ljust(25 * MIB)

    assert gate.post(body, "/api/v1/batch").status == 200
    assert backend.seen[0].body == body
    assert gate.post(body + b" ", "/api/v1/batch").code == "REQUEST_TOO_LARGE"
    assert gate.post({"urls": [URL] * 50001}, "/api/v1/batch").code == "VALIDATION_FAILED"


@pytest.mark.parametrize(
    ("fields", "cap"),
    [
        ({"jsRendering": False, "screenshot": 0}, 10 * MIB),
        ({"jsRendering": True}, 20 * MIB),
        ({"screenshot": {"fullPage": True}}, 20 * MIB),
    ],
)
def test_the_caps(start, backend, fields, cap):
    gate = start(**API)

    for size in (cap, cap + 1):
        answer = gate.post({"url": URL, **fields}, f"/api/v1/scrape?size={size}")
        assert (len(answer.body), "x-response-truncated" in answer.headers) == (cap, size > cap)

    assert backend.seen[0].headers["x-byte-limit"] == str(cap)


def test_prices(start_node):
    gate = start_node(accounts=accounts(monthly_credits=100000), **API)

    def cost(route, **fields):
        return gate.post(fields, f"/api/v1/{route}").headers.get("x-request-cost")

    assert cost("scrape", url=URL) == "1"
    assert cost("batch", urls=[URL] * 7) == "7"
    assert cost("crawl", url=URL, limit=40) == "40"
    assert cost("crawl?limit=1", url=URL) == "10000"
    assert cost("crawl/17") is None
    assert cost("crawl?status=404", url=URL) == "0"
    assert gate.get("/api/v1/crawl").status == 405
    for spelling in ("Crawl", "crawl/", "crawl.json", "crawl;a", "/%63rawl"):
        assert cost(spelling, url=URL, limit=3) == "3", spelling


def test_timeout_ms_is_the_deadline(start):
    answer = start(**API).post({"url": URL, "timeoutMs": 1000}, "/api/v1/scrape?hold")

    assert answer.code == "UPSTREAM_TIMEOUT"


def test_each_sign_in_route_has_its_own_budget(start_either):
    gate = start_either(http="scrapegate_address_rate 1/1m;", **API)
    budgets = {"sign-in": 10, "register": 5, "reset-password": 5, "verify-email": 10, "social": 20}

    for route, count in budgets.items():
        codes = gate.codes(count + 1, f"/auth/{route}", key=None)
        assert codes == [200] * count + ["RATE_LIMIT_EXCEEDED"], route

    assert gate.get("/api/v1/usage", key=None).code == "API_KEY_MISSING"
