"""The manual's POST examples, with timeouts that are too short, on two nodes and a far Redis."""

import os
import re
import subprocess
import sys
import time

import pytest

from harness.distance import Distance
from harness.gate import KEY, accounts
from harness.system import ROOT, wait_for

SECTION = (ROOT / "docs/clients.md").read_text().partition("## POST with retries")[2]
PYTHON = re.search("```python\n(.*?)```", SECTION, re.S)[1]
CURL = re.search("```sh\n(curl .*?)```", SECTION, re.S)[1]
CLIENTS = {
    "urllib3": [sys.executable, "-c", PYTHON.replace("=200", "=1"), "https://example.com/"],
    "curl": ["sh", "-c", CURL.replace("time 200", "time 1")],
}
HTTP = "scrapegate_idempotency 1h; scrapegate_cost 10;"
CACHE = {
    "http": HTTP + "proxy_cache_path cache keys_zone=scrapes:1m;",
    "server": f"include {ROOT}/conf/cache.conf;",
}
SIZE = 3 << 20


@pytest.fixture
def node(start_node, redis, running):
    far = running(Distance(redis, 0.05))
    plan = accounts(monthly_credits=10)
    return lambda **settings: start_node(redis=f"{far.url} timeout=10s", accounts=plan, **settings)


def run(client, gate, path):
    settings = {"API_URL": f"http://127.0.0.1:{gate.port}{path}", "API_KEY": KEY, "no_proxy": "*"}
    return subprocess.check_output(CLIENTS[client], env=os.environ | settings, timeout=120)


@pytest.mark.parametrize("client", CLIENTS)
def test_a_client_that_times_out_gets_the_first_answer(node, backend, redis, client):
    said = run(client, node(**CACHE), f"/?delay=7000&size={SIZE}")
    assert len(said) == SIZE if client == "curl" else said == b"200 %d\n" % SIZE
    assert (len(backend.seen), redis.credits()) == (1, (10, 0))


@pytest.mark.parametrize("client", CLIENTS)
def test_its_retry_is_free_on_another_node(node, start, scraper, redis, client):
    gates = [node(http=HTTP, backend=scraper.port) for _ in range(2)]
    servers = "".join(f"server 127.0.0.1:{gate.port};" for gate in gates)
    upstream = f"upstream scrapers {{ {servers} }}"
    balancer = start(mode="off", workers=1, scrapers=upstream, location="access_log off;")

    def only_the_first_is_slow():
        scraper.delay = 4 if len(scraper.seen) == 1 else 0

    scraper.began = only_the_first_is_slow
    run(client, balancer, "/")

    wait_for(lambda: all(gate.log("access.log") for gate in gates), "both nodes to be tried")
    assert len(scraper.seen) >= 2
    assert redis.credits() == (10, 0)


def test_equal_requests_outlast_nginxs_own_lock_times(node, backend):
    gate = node(**CACHE | {"http": CACHE["http"].replace("cost 10", "cost 1")})
    clients = [gate.send("/?delay=12000", body=b"page") for _ in range(4)]
    assert [client.answer().status for client in clients] == [200] * 4
    assert len(backend.seen) == 1


@pytest.mark.parametrize(("more", "renders"), [("", 4), ("proxy_cache_use_stale updating;", 1)])
def test_equal_requests_for_an_answer_that_has_expired(start, backend, more, renders):
    server = f"proxy_cache_valid 200 1s; {more} {CACHE['server']}"
    gate = start(http="proxy_cache_path cache keys_zone=scrapes:1m;", server=server)
    assert gate.get("/?delay=2000").status == 200
    time.sleep(2.1)

    clients = [gate.send("/?delay=2000") for _ in range(4)]
    assert [client.answer().status for client in clients] == [200] * 4
    assert len(backend.seen) == 1 + renders
