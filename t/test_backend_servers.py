"""The counts of each backend server's tries, and the manual's example of a sick server."""

import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.admin import OPERATING, metrics
from harness.gate import OTHER_KEY, WRONG_KEY, accounts
from harness.json_backend import JsonBackend
from harness.system import ROOT, free_port, wait_for

SCRAPE = {"url": "https://a.test/"}


def address(port):
    return f"127.0.0.1:{port}"


def all_tries(gate):
    pattern = r'backend_tries_total{server="(.*)",class="(.*)"}'
    samples = ((re.fullmatch(pattern, name), n) for name, n in metrics(gate).items())
    return {match.groups(): n for match, n in samples if match}


def tries(gate, total):
    """Those that are not 0. A request is counted just after its answer."""
    wait_for(lambda: sum(all_tries(gate).values()) >= total, f"{total} tries")
    return {labels: n for labels, n in all_tries(gate).items() if n}


def test_each_way_that_a_try_ends_has_its_class(start, backend):
    gate = start(
        server=f"""{OPERATING}
            location /slow {{ scrapegate on; scrapegate_deadline 100ms;
                proxy_pass http://scrapers; }}
            location /lookup {{ scrapegate lookup; proxy_pass http://scrapers; }}
            location /open {{ proxy_pass http://scrapers; }}""",
        location="proxy_set_header Upgrade $http_upgrade;",
    )
    gate.expect("upstream sent invalid header")
    server = address(backend.port)
    assert all_tries(gate)[server, "5xx"] == 0

    gate.get("/open"), gate.get(key=WRONG_KEY)
    for path in ("/", "/lookup", "/?status=302", "/?status=429", "/?status=502", "/?status=999"):
        gate.get(path)
    assert gate.get("/?header=no%20name:x").code == "UPSTREAM_UNAVAILABLE"
    assert gate.get("/slow?hold").code == "UPSTREAM_TIMEOUT"
    backend.wait_active(0)
    for path, headers in (("/?hold", {}), ("/", {"Upgrade": "websocket"})):
        client = gate.send(path, headers=headers)
        backend.wait_active(1)
        if headers:
            assert client.answer().status == 101
        client.close()
        backend.wait_active(0)

    twice, once = ("2xx", "5xx"), ("1xx", "3xx", "4xx", "error", "timeout", "abandoned")
    assert tries(gate, 10) == {(server, name): 1 + (name in twice) for name in twice + once}


def test_every_try_counts_over_workers_and_reloads(start, backend):
    dead, live = address(free_port()), address(backend.port)
    gate = start(
        accounts=accounts(concurrency=50, rate="10000/1s"),
        server=OPERATING,
        http=f"upstream two {{ server {dead} max_fails=0; server {live} backup; }}",
        mode=None,
    )
    route = "location / { scrapegate on; proxy_pass http://two; }"
    gate.expect("connect.. failed")

    for _ in range(2):
        gate.reload(server=OPERATING + route)
        with ThreadPoolExecutor(8) as pool:
            assert set(pool.map(lambda _: gate.send().answer().status, range(150))) == {200}

    assert tries(gate, 600) == {(dead, "error"): 300, (live, "2xx"): 300}


def test_tries_before_an_error_page_and_of_an_upstream_with_no_live_server(start, backend):
    gate = start(
        http="upstream gone { server 127.0.0.1:1 down; server 127.0.0.1:2 down; }",
        server=f"""{OPERATING}
            location /gone {{ scrapegate on; proxy_pass http://gone; error_page 502 = /; }}""",
    )
    gate.expect("no live upstreams")

    assert gate.get("/gone").status == 200
    assert tries(gate, 2) == {("gone", "error"): 1, (address(backend.port), "2xx"): 1}


def test_the_number_of_servers_is_bounded_and_their_names_stay_text(start):
    gate = start(
        accounts=accounts(rate="10000/1s"),
        server=f"""{OPERATING}
            location /to {{ scrapegate on; proxy_pass http://unix:none-$http_name:/; }}""",
    )
    gate.expect("connect.. to unix:none-")

    for name in ['"\\\xe9', *(f"{n:0100}" for n in range(299))]:
        assert gate.get("/to", headers={"Name": name}).code == "UPSTREAM_UNAVAILABLE"

    counted = tries(gate, 300)
    assert len(all_tries(gate)) == 257 * 8 and sum(counted.values()) == 300
    assert counted["other", "error"] == 44 and "memory_bytes" in metrics(gate)
    assert any(re.fullmatch(r"unix:none-\?{3,4}", server) for server, _ in counted)


@pytest.fixture
def example(start_node, running):
    """Starts the manual's example before two servers, which fail for the site down.test."""
    page = (ROOT / "docs/deploying.md").read_text().partition("## A sick backend server")[2]
    upstream, server = re.search(r"nginx\n(.*?)^server {\n.*?;(.*?)^}", page, re.S | re.M).groups()
    server = server.replace("/usr/share/nginx/scrapegate", str(ROOT))

    def start(change=("", "")):
        servers, text = [running(JsonBackend()), running(JsonBackend())], upstream
        for n, each in enumerate(servers):
            each.answer = lambda seen: (500, b"net::ERR") if b"down.test" in seen.body else b"Page"
            text = text.replace(f"10.0.0.1{n + 1}:3000", address(each.port))
        gate = start_node(
            accounts=accounts(monthly_credits=1000, rate="1000/1s"),
            scrapers=text,
            server=OPERATING + server.replace(*change),
            mode=None,
        )
        gate.expect("upstream server temporarily disabled")
        return gate, *servers

    return start


def scrape(gate, count):
    answers = [gate.post(SCRAPE, "/content") for _ in range(count)]
    return Counter((answer.status, answer.headers["x-request-cost"]) for answer in answers)


def test_the_example_takes_out_a_server_that_answers_500(example, redis):
    gate, sick, well = example()
    sick.answer = lambda seen: (500, b"Out of memory")

    assert scrape(gate, 30) == {(200, "1"): 30}

    assert len(sick.seen) == 3 and [seen.json for seen in well.seen] == [SCRAPE] * 30
    assert tries(gate, 33) == {(address(sick.port), "5xx"): 3, (address(well.port), "2xx"): 30}
    assert redis.credits() == (30, 0) and redis.leases() == 0


def test_the_example_lets_a_server_back_and_goes_round_one_that_is_down(example):
    gate, sick, well = example()
    gate.reload(scrapers=gate.settings["scrapers"].replace("fail_timeout=30s", "fail_timeout=1s"))
    healthy, sick.answer = sick.answer, lambda seen: (502, b"")

    assert scrape(gate, 10) == {(200, "1"): 10}
    sick.answer = healthy
    wait_for(lambda: scrape(gate, 1) and all_tries(gate)[address(sick.port), "2xx"], "its return")
    gate.expect("connect.. failed")
    well.stop()

    assert scrape(gate, 10) == {(200, "1"): 10}
    assert all_tries(gate)[address(well.port), "error"] > 0


def test_without_non_idempotent_a_sick_server_stays_in(example, redis):
    gate, sick, _ = example((" non_idempotent", ""))
    sick.answer = lambda seen: (500, b"Out of memory")

    assert scrape(gate, 20) == {(200, "1"): 10, (500, "0"): 10}
    assert redis.credits() == (10, 0)


def test_a_customers_dead_site_does_not_take_the_example_down(example, redis):
    gate, *servers = example()

    for _ in range(20):
        answer = gate.post({"url": "https://down.test/"}, "/content", key=OTHER_KEY)
        assert (answer.status, answer.headers["x-request-cost"]) == (500, "0")

    assert gate.log().count("temporarily disabled") == 2
    assert sum(len(server.seen) for server in servers) == 40
    assert scrape(gate, 10) == {(200, "1"): 10} and redis.credits() == (10, 0)
