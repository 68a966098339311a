"""What a runner is told about an input: whose answer it is, whether to wait, and the cost."""

import socket
from urllib.parse import quote

import pytest

from harness.dns import Dns
from harness.gate import accounts
from harness.system import ROOT, free_port
from harness.tickets import ticket

PAGE = {"url": "https://a.test/"}
DOWN = ("UPSTREAM_UNAVAILABLE", "true")
FAILURES = ("connect", "no live upstreams", "timed out", "prematurely", "temporarily disabled")


@pytest.fixture
def start_gate(start_jobs, backend):
    """`routes` gives the directives of gated locations, by their names."""

    def start(routes=(), server="", plan=None, **settings):
        for name, directives in dict(routes).items():
            server += f"location /{name} {{ scrapegate on; {directives} }}"
        settings = {"backend": backend.port, **settings}
        gate = start_jobs(plan, settings, runner=False, server=server).gate
        gate.expect(*FAILURES)
        return gate

    return start


@pytest.fixture
def deaf_port():
    """Its queue of connections is full, so a further one is never made."""
    server = socket.create_server(("127.0.0.1", 0), backlog=0)
    with server, socket.create_connection(server.getsockname()):
        yield server.getsockname()[1]


def scrape(gate, path, index=0, body=PAGE):
    return gate.post(body, path, ticket(index), key=None)


def told(answer):
    return answer.headers["x-scrapegate-status"], answer.headers.get("x-scrapegate-wait")


@pytest.mark.parametrize(
    ("conf", "path", "body"),
    [
        ("scrape-api", "/api/v1/scrape", PAGE),
        ("presets/firecrawl", "/v2/scrape", PAGE),
        ("presets/crawl4ai", "/md", PAGE),
        ("presets/browserless", "/content", PAGE),
        ("presets/splash", "/render.html", PAGE),
        ("presets/flaresolverr", "/v1", PAGE | {"cmd": "request.get"}),
        ("presets/prerender", "/render", PAGE),
        ("presets/scrapyd", "/listprojects.json", PAGE),
    ],
)
def test_an_input_waits_for_a_backend_that_is_down(start_gate, conf, path, body):
    gate = start_gate(server=f"include {ROOT}/conf/{conf}.conf;", mode=None, backend=free_port())
    assert told(scrape(gate, path, body=body)) == DOWN


def test_an_input_waits_whenever_no_server_was_sent_it(start_gate, running, deaf_port):
    closed, deaf = f"127.0.0.1:{free_port()}", f"proxy_pass http://127.0.0.1:{deaf_port};"
    refused, dns = f"proxy_pass http://{closed};", running(Dns())
    unknown = f"resolver 127.0.0.1:{dns.port}; set $to scraper.test; proxy_pass http://$to;"
    down = {
        "bare": refused,
        "pair": "proxy_pass http://pair;",
        "name": unknown,
        "file": f"{refused} error_page 502 /sorry;",
        "fine": f"{refused} error_page 502 =200 @text;",
        "spare": f"{refused} error_page 502 = @spare;",
        "unnamed": f"{unknown} error_page 502 =200 @text;",
    }
    slow = {
        "connect": f"{deaf} proxy_connect_timeout 50ms;",
        "page": f"{deaf} proxy_connect_timeout 50ms; error_page 504 /sorry;",
        "deadline": f"{deaf} scrapegate_deadline 50ms field=timeout;",
    }
    pages = f"""
        location = /sorry {{ alias {ROOT}/LICENSE; }}
        location @text {{ return 200 sorry; }}
        location @spare {{ {refused} }}"""
    pair = f"upstream pair {{ zone pair 64k; server {closed}; server {closed}; }}"
    gate = start_gate(down | slow, pages, http=pair)
    gate.expect("could not be resolved")

    for name in [*down, "pair"]:
        answer = scrape(gate, f"/{name}")
        assert (answer.status, answer.code, told(answer)) == (502, DOWN[0], DOWN), name
    assert "no live upstreams" in gate.log()
    for name in slow:
        assert told(scrape(gate, f"/{name}")) == ("UPSTREAM_TIMEOUT", "true"), name

    assert told(scrape(gate, "/deadline", body={"timeout": 1})) == ("UPSTREAM_TIMEOUT", None)
    assert gate.post(PAGE, "/fine").body == b"sorry"
    assert "x-scrapegate-wait" not in gate.post(PAGE, "/bare").headers


def test_an_input_that_a_server_was_sent_does_not_wait(start_gate, backend):
    closed = f"127.0.0.1:{free_port()}"
    routes = {
        "slow": "proxy_pass http://scrapers; proxy_read_timeout 50ms;",
        "late": "proxy_pass http://scrapers; scrapegate_deadline 200ms;",
        "next": "proxy_pass http://both; proxy_next_upstream http_500 non_idempotent;",
        "spare": f"proxy_pass http://{closed}; error_page 502 = @spare;",
    }
    both = f"upstream both {{ server 127.0.0.1:{backend.port}; server {closed} backup; }}"
    gate = start_gate(routes, "location @spare { proxy_pass http://scrapers; }", http=both)

    assert told(scrape(gate, "/slow?hold")) == ("UPSTREAM_TIMEOUT", None)
    assert told(scrape(gate, "/late?hold")) == ("UPSTREAM_TIMEOUT", None)
    assert told(scrape(gate, "/next?status=500")) == ("UPSTREAM_UNAVAILABLE", None)
    assert told(scrape(gate, "/?status=502")) == ("PASSED", None)
    assert told(scrape(gate, "/spare")) == ("PASSED", None)


def test_an_input_waits_for_credits_that_are_only_reserved(start_gate, backend, redis):
    routes = {f"{n}": f"scrapegate_cost {n}; proxy_pass http://scrapers;" for n in (2, 7, 8, 9)}
    gate = start_gate(routes, plan={"monthly_credits": 10})
    assert gate.get("/2").status == 200
    direct = gate.send("/7?hold")
    backend.wait_active(1)

    assert told(scrape(gate, "/8")) == ("CREDITS_EXHAUSTED", "true")
    assert told(scrape(gate, "/9")) == ("CREDITS_EXHAUSTED", None)
    assert "x-scrapegate-wait" not in gate.get("/8").headers

    backend.release()
    assert direct.answer().status == 200
    assert told(scrape(gate, "/2")) == ("CREDITS_EXHAUSTED", None)


def test_neither_a_backend_nor_a_customer_speaks_for_the_gate(start_gate):
    closed = f"proxy_pass http://127.0.0.1:{free_port()};"
    gate = start_gate({"down": closed}, accounts=accounts())
    said = ["X-Scrapegate-Wait: true", "x-scrapegate-status: API_KEY_INVALID", "X-Request-Cost: 9"]
    said += ["X-Scrapegate-Outcome: ok", "X-Scrapegate-Target-Status: 200"]
    said += ["X-Scrapegate-Retry-After: 9"]
    answer = scrape(gate, "/?status=502&" + "&".join(f"header={quote(line)}" for line in said * 2))
    ours = [(name, value) for name, value in answer.fields if name.startswith(("x-scr", "x-req"))]
    assert sorted(ours) == [
        ("x-request-cost", "0"),
        ("x-scrapegate-outcome", "failed"),
        ("x-scrapegate-status", "PASSED"),
    ]

    own = {"X-Scrapegate-Ticket": "0", "X-Scrapegate-Wait": "true"}
    assert told(gate.post(PAGE, "/down", own)) == ("UPSTREAM_UNAVAILABLE", None)


def test_an_input_that_becomes_an_error_is_free(start_gate, redis):
    routes = {"all": "scrapegate_charge_on 2xx 4xx 5xx; proxy_pass http://scrapers;"}
    gate = start_gate(routes)
    paths = ["/?status=404", "/?status=410", "/all?status=400", "/all?status=503"]

    for index, path in enumerate(paths):
        assert scrape(gate, path, index).headers["x-request-cost"] == "0"
    assert redis.credits() == (0, 0)
    assert [gate.post(PAGE, path).headers["x-request-cost"] for path in paths] == ["1"] * 4


def test_a_runner_is_told_what_each_input_was_charged(start_gate, redis):
    passes = "proxy_pass http://scrapers;"
    routes = {
        "stated": f"scrapegate_cost 5 header=X-Cost; {passes}",
        "each": f"scrapegate_check_number n max=9 default=9; scrapegate_cost 2 per=n; {passes}",
        "quiet": f"scrapegate_cost 3; scrapegate_headers off; {passes}",
    }
    gate = start_gate(routes)
    costs = {
        "/stated?header=X-Cost:2": 2,
        "/stated?header=X-Cost:70&framing=chunked": 70,
        "/stated?header=X-Cost:0": 0,
        "/stated": 5,
        "/each": 8,
        "/quiet": 3,
    }
    for index, (path, cost) in enumerate(costs.items()):
        before = redis.credits()[0]
        assert scrape(gate, path, index, {"n": 4}).headers["x-request-cost"] == str(cost), path
        assert redis.credits() == (before + cost, 0)
