"""Each preset lets its backend's ordinary calls through, and nothing dangerous."""

import base64
import json
import ssl
from http.client import HTTPSConnection

import pytest

from harness.gate import KEY, accounts
from harness.system import ROOT, certify, free_port, wait_for

URL = "https://a.test/"
PAGE = {"url": URL}
JSON = {"Content-Type": "application/json"}
BEARER = {"Authorization": f"Bearer {KEY}"}
BASIC = {"Authorization": "Basic " + base64.b64encode(f"{KEY}:".encode()).decode()}

# How its clients send the key; calls that pass; paths that are closed; calls that are refused.
PRESETS = {
    "firecrawl": (
        BEARER,
        [
            ("/v2/scrape", {"url": "a.test", "timeout": 30000, "actions": [{}]}),
            ("/v2/map", PAGE),
            ("/v2/search", {"query": "a", "limit": 3}),
        ],
        "/v0/scrape /v1/scrape /admin/x/queues /v2/crawl/active /v2/crawl/ongoing /v2/Scrape"
        " /v2/team/credit-usage /v2/scrape/1 /v2/concurrency-check /v2/crawl/params-preview",
        [
            ("/v2/scrape", {"url": "http://10.0.0.1/"}),
            ("/v2/scrape", PAGE | {"timeout": 999999}),
            ("/v2/search", {"query": "a", "scrapeOptions": {"waitFor": 999999}}),
        ],
    ),
    "crawl4ai": (
        BEARER,
        [
            ("/crawl", {"urls": [URL], "crawler_config": {"params": {"page_timeout": 60000}}}),
            ("/crawl/stream", {"urls": [URL]}),
            *((path, PAGE) for path in ("/md", "/html", "/screenshot", "/pdf")),
            ("/schema", None),
        ],
        "/config/dump /monitor/health /metrics /execute_js /llm/a /playground /mcp/sse",
        [
            ("/crawl", {"urls": ["file:///etc/passwd"]}),
            ("/crawl", {"urls": [URL], "hooks": {"code": {}}}),
            ("/crawl", {"urls": [URL], "crawler_config": {"page_timeout": 1e9}}),
            ("/crawl", {"urls": [URL], "crawler_config": {"type": "dict", "value": {}}}),
            ("/crawl", {"urls": [URL], "crawler_config": {"params": {"deep_crawl_strategy": {}}}}),
            ("/crawl", {"urls": [URL], "browser_config": {"params": {"cdp_url": "ws://a"}}}),
            ("/pdf", PAGE | {"output_path": "/tmp/a"}),
        ],
    ),
    "browserless": (
        BASIC,
        [
            *((f"/{name}?timeout=9000", PAGE) for name in ("content", "scrape", "chromium/pdf")),
            ("/function", "export default async () => 1"),
        ],
        "/ /config /sessions /kill/all /json/version /metrics /download /docs /devtools/page/1",
        [
            ("/content?timeout=0", PAGE),
            ("/function?timeout=0", "export default async () => 1"),
            ("/content?--user-data-dir=/", PAGE),
            ("/content?launch={}", PAGE),
            ("/content", PAGE | {"gotoOptions": {"timeout": 0}}),
            ("/content", PAGE | {"addScriptTag": [{"path": "/etc/passwd"}]}),
        ],
    ),
    "splash": (
        BASIC,
        [(f"/render.html?url={URL}&wait=0.5", None), ("/execute", PAGE | {"timeout": 90})],
        "/ /_debug /debug /_gc /_ui/a /info",
        [
            (f"/render.png?url={URL}&timeout=3600", None),
            (f"/render.html?url={URL}", {"url": "localhost"}),
            ("/run", PAGE | {"load_args": {"timeout": "1"}}),
        ],
    ),
    "flaresolverr": (
        BEARER,
        [("/v1", PAGE | {"cmd": "request.get", "maxTimeout": "60000"}), ("/", None)],
        "/metrics /v1/",
        [
            ("/v1", {"cmd": "sessions.list"}),
            ("/v1", {"cmd": ["request.get"]}),
            ("/v1", PAGE | {"cmd": "request.get", "session": "a"}),
            ("/v1", PAGE | {"cmd": "request.get", "maxTimeout": "999999"}),
        ],
    ),
    "scrapyd": (
        BASIC,
        [("/listspiders.json?project=a", None)],
        "/ /addversion.json /delproject.json /delversion.json /listjobs.json /jobs /logs/ /items/",
        [],
    ),
    "prerender": (
        {"X-Prerender-Token": KEY},
        [(f"/{URL}?q=a%20b", None), (f"/render?url={URL}", None), ("/render", PAGE)],
        "/ /file:///etc/passwd /rendering",
        [
            ("/http://127.0.0.1/", None),
            ("/http://127.0.0.1%2F@a.test/", None),
            ("/render?url=file:///etc/passwd", None),
        ],
    ),
}

# A route of each file that takes PAGE.
ROUTES = [
    ("presets/firecrawl", "/v2/map"),
    ("presets/crawl4ai", "/md"),
    ("presets/browserless", "/content"),
    ("presets/splash", "/run"),
    ("presets/flaresolverr", "/v1"),
    ("presets/scrapyd", "/listprojects.json"),
    ("presets/prerender", "/render"),
    ("scrape-api", "/api/v1/scrape"),
    ("scrape-api", "/auth/login"),
]


@pytest.fixture
def start_preset(start):
    def started(name, before="", **settings):
        include = f"{before} include {ROOT}/conf/presets/{name}.conf;"
        return start(mode=None, server=include, **settings)

    return started


def call(gate, path, body, headers):
    if body is None:
        return gate.get(path, None, headers)
    return gate.post(body, path, headers, key=None)


def test_every_preset_is_tested():
    assert {path.stem for path in ROOT.glob("conf/presets/*")} == set(PRESETS)


@pytest.mark.parametrize("name", PRESETS)
def test_open_routes_reach_the_backend_as_they_came(start_preset, backend, name):
    gate, (headers, calls, _, _) = start_preset(name), PRESETS[name]

    assert [call(gate, *each, headers).status for each in calls] == [200] * len(calls)
    assert call(gate, *calls[0], {}).status == 401
    assert [seen.target for seen in backend.seen] == [path for path, _ in calls]
    assert not any("authorization" in seen.headers or KEY in seen.head for seen in backend.seen)


@pytest.mark.parametrize("name", PRESETS)
def test_dangerous_routes_and_values_do_not(start_preset, backend, name):
    gate, (headers, _, closed, refused) = start_preset(name), PRESETS[name]

    for path in closed.split():
        for answer in (call(gate, path, None, headers), call(gate, path, PAGE, headers)):
            assert answer.status == 404 and "NOT_FOUND" in str(answer.json), path
    for each in refused:
        assert "VALIDATION_FAILED" in str(call(gate, *each, headers).json), each
    assert backend.seen == []


@pytest.mark.parametrize("name", PRESETS)
def test_the_backend_gets_its_own_credential(start_preset, backend, name):
    gate, (headers, calls, _, _) = start_preset(name, 'set $scraper_token "own";'), PRESETS[name]

    call(gate, *calls[0], headers)

    assert backend.seen[0].headers["authorization"] in ("Bearer own", "Basic own")


@pytest.mark.parametrize(("conf", "path"), ROUTES)
def test_the_backend_learns_of_tls_here_or_at_a_balancer(new_gate, backend, conf, path):
    port = free_port()
    tls = f"listen 127.0.0.1:{port} ssl; ssl_certificate tls.crt; ssl_certificate_key tls.key;"
    gate = new_gate(mode=None, server=f"{tls} include {ROOT}/conf/{conf}.conf;")
    certify(gate.directory, "tls", "-addext", "subjectAltName=IP:127.0.0.1")
    gate.start()
    trust = ssl.create_default_context(cafile=gate.directory / "tls.crt")
    gate.clients.append(client := HTTPSConnection("127.0.0.1", port, context=trust))

    client.request("POST", path, json.dumps(PAGE), JSON | {"X-Api-Key": KEY})
    assert client.getresponse().status == 200
    for claimed in ("https", None, "javascript"):
        gate.post(PAGE, path, {"X-Forwarded-Proto": claimed})

    schemes = [seen.headers.get("x-forwarded-proto") for seen in backend.seen]
    assert schemes == ["https", "https", "http", "http"]


@pytest.mark.parametrize(("conf", "path"), ROUTES)
def test_the_backend_gets_a_host_if_no_header_had_it(start, backend, conf, path):
    """HTTP/3 has the host only in the request's target, as this request does."""
    client = start(mode=None, server=f"include {ROOT}/conf/{conf}.conf;").connect()

    client.sock.sendall(f"GET http://gate.test{path} HTTP/1.0\r\nX-Api-Key: {KEY}\r\n\r\n".encode())

    assert client.head().status == 200
    assert backend.seen[0].headers["host"].partition(":")[0] == "gate.test"


def test_a_target_cannot_redirect_nginx(start_preset):
    answer = start_preset("prerender").get(f"/{URL}?header=X-Accel-Redirect:/closed")

    assert answer.status == 200


@pytest.mark.parametrize(("name", "stops"), [("splash", True), ("prerender", False)])
def test_a_slot_is_held_for_as_long_as_the_backend_works_on(start_preset, backend, name, stops):
    gate = start_preset(name, accounts=accounts(concurrency=1))
    path = f"/render{'.html' if stops else ''}?url={URL}"
    leaving = gate.send(path + "&hold")
    backend.wait_active(1)

    leaving.close()

    if stops:
        wait_for(lambda: gate.get(path).status == 200, "the slot")
    else:
        assert set(gate.codes(20, path)) == {"CONCURRENCY_LIMIT_EXCEEDED"}
