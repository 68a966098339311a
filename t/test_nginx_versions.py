"""What differs between versions of nginx: interim responses, early bodies, HTTP/2 backends."""

import asyncio
import re
import subprocess

import pytest

from harness.admin import Admin
from harness.backend import content
from harness.gate import KEY, NGINX, PROTOCOLS, accounts
from harness.jobs import inputs_of, urls
from harness.system import wait_for

SAID = subprocess.run([NGINX, "-v"], capture_output=True, text=True).stderr
VERSION = tuple(int(number) for number in re.search(r"(\d+)\.(\d+)\.(\d+)", SAID).groups())
KNOWS_HINTS = VERSION >= (1, 29, 0)
PROXIES_HTTP2 = VERSION >= (1, 29, 4)
READS_EARLY = VERSION >= (1, 31, 5)

UNKNOWN_STATUSES = [100, 101, 102, *([] if KNOWS_HINTS else [103])]
PRICED = "scrapegate_cost 3; scrapegate_response_limit 1000;"
START = """location = /start {
    scrapegate on;
    scrapegate_cost 10;
    scrapegate_job_start id=id "status=/jobs/{id}" done=status:completed slots=2;
    proxy_pass http://scrapers;
}
location /jobs/ { scrapegate lookup; scrapegate_job_owner id; proxy_pass http://scrapers; }"""

# Each has nginx read the body before the route does. Their place is the server.
BODY_READERS = {
    "mirror": "mirror /mirror; location = /mirror { return 204; }",
    **({"early": "client_body_early_read 1;"} if READS_EARLY else {}),
}


def send_first(backend, status, after=0):
    """Has the backend send an interim response, and a moment later its answer."""
    answer = backend._answer

    async def both(seen, query, releases, reader, writer):
        await asyncio.sleep(after)
        writer.write(b"HTTP/1.1 %d X\r\nLink: </a.css>; rel=preload\r\n\r\n" % status)
        await asyncio.sleep(0.02)
        return await answer(seen, query, releases, reader, writer)

    backend._answer = both


@pytest.fixture
def start_priced(start_node):
    def start(location="", **settings):
        plan = accounts(monthly_credits=100)
        return start_node(accounts=plan, location=PRICED + location, **settings)

    return start


@pytest.mark.parametrize("buffering", ["on", "off"])
def test_an_interim_response_that_nginx_does_not_know_gives_502(
    start_priced, backend, redis, buffering
):
    gate = start_priced(f"proxy_buffering {buffering};", upstream="keepalive 4;")
    gate.expect("the backend sent the interim status")

    for status in UNKNOWN_STATUSES:
        vars(backend).pop("_answer", None)
        send_first(backend, status)

        for protocol in ("1.1", "2"):
            answer = gate.get("/?size=5000", protocol=protocol)
            assert (answer.code, answer.complete) == ("UPSTREAM_UNAVAILABLE", True)

        assert f"interim status {status}" in gate.log()

    wait_for(lambda: (redis.leases(), redis.credits()) == (0, (0, 0)))


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("reader", BODY_READERS)
def test_routes_take_a_body_that_has_been_read(start_jobs, reader, protocol):
    acme = start_jobs(server=BODY_READERS[reader], settings={"location": "scrapegate_target url;"})

    for count in (2, 600):  # in memory, and in a file
        for chunked in (False, True):
            answer = acme.post("trigger", urls(count), protocol=protocol, chunked=chunked)
            job = answer.json["snapshot_id"]
            assert acme.post(f"snapshot/{job}/cancel", {}).json["inputs"] == count

    assert inputs_of(acme.post("scrape", urls(1), protocol=protocol).json) == urls(1)
    assert acme.post("trigger", protocol=protocol).code == "INVALID_BODY"
    assert acme.gate.post({"url": "http://10.0.0.1/"}, protocol=protocol).status == 400
    assert acme.gate.post(urls(1)[0], key=Admin(acme.gate).customer()).status == 200


if READS_EARLY:

    @pytest.mark.parametrize("protocol", PROTOCOLS)
    def test_a_failed_early_read_logs_no_key(start, protocol):
        server = f"{BODY_READERS['early']} client_max_body_size 10;"
        gate = start(server=server, location="scrapegate_key_from query=token;")
        gate.expect("too large body")

        assert gate.post("a" * 11, f"/?token={KEY}", key=None, protocol=protocol).status == 413
        assert "POST /?token=***" in gate.log()


if PROXIES_HTTP2:

    @pytest.mark.parametrize("buffering", ["on", "off"])
    def test_a_backend_over_http2_is_capped_and_gets_no_key(
        start_priced, backend, redis, directories, buffering
    ):
        socket = f"unix:{next(directories)}"
        http = f"""upstream relay {{ server {socket}; keepalive 4; }}
        server {{ listen {socket}; http2 on; location / {{ proxy_pass http://scrapers; }} }}"""
        server = f"""location /h2 {{
            scrapegate on; {PRICED}
            proxy_buffering {buffering}; proxy_http_version 2; proxy_pass http://relay;
        }}"""
        gate = start_priced(http=http, server=server, workers=1)

        for framing in ("length", "chunked"):
            for size in (5, 1000, 1001, 3_000_000, 7):
                answer = gate.get(f"/h2?size={size}&framing={framing}")
                assert (answer.body, answer.complete) == (content(min(size, 1000)), True)
                assert ("x-response-truncated" in answer.headers | answer.trailers) == (size > 1000)

        assert not any(KEY in seen.head for seen in backend.seen)
        wait_for(lambda: (redis.leases(), redis.credits()) == (0, (30, 0)))


if KNOWS_HINTS:
    with_and_without_hints = pytest.mark.parametrize("hints", ["", "early_hints 1;"])

    @with_and_without_hints
    def test_the_status_after_a_103_sets_the_charge(start_priced, backend, redis, hints):
        pages = "proxy_intercept_errors on; error_page 404 503 /page;"
        server = "location = /page { return 200; }"
        gate = start_priced(hints + pages, server=server)
        gate.expect("prematurely closed")
        send_first(backend, 103)
        charges = {
            "size=5": 3,
            "status=500": 0,
            "status=404": 3,
            "status=503": 0,
            "header=X-Accel-Redirect:/page": 3,
            "status=500&header=X-Accel-Redirect:/page": 0,
            "size=5&abort": 0,
        }

        for count, (query, charge) in enumerate(charges.items(), 1):
            gate.get(f"/?{query}", protocol="2")
            assert gate.logged(count)[-1]["cost"] == str(charge), query

        wait_for(lambda: (redis.leases(), redis.credits()) == (0, (9, 0)))

    @with_and_without_hints
    @pytest.mark.parametrize("buffering", ["on", "off"])
    def test_the_answer_after_a_103_has_its_headers_and_its_cap(
        start_priced, backend, hints, buffering
    ):
        gate = start_priced(f"{hints} proxy_buffering {buffering};")
        send_first(backend, 103)

        for framing in ("length", "chunked", "close"):
            client = gate.send(f"/?size=5000&framing={framing}")
            if hints:
                assert client.head().fields == [("link", "</a.css>; rel=preload")]
            answer = client.answer()

            assert (answer.status, answer.body) == (200, content(1000))
            assert answer.headers["x-request-cost"] == "3"
            assert (answer.headers | answer.trailers)["x-response-truncated"] == "true"

    @with_and_without_hints
    def test_a_job_starts_after_a_103(start_jobs, scraper, redis, hints):
        gate = start_jobs(server=hints + START).gate
        scraper.answer = lambda seen: {"id": "one"}
        send_first(scraper, 103)

        assert gate.post({}, "/start").json == {"id": "one"}
        scraper.answer = lambda seen: {"status": "completed"}
        wait_for(lambda: (redis.leases(), redis.credits()) == (0, (10, 0)), "the end")

    @pytest.mark.parametrize("protocol", PROTOCOLS)
    @pytest.mark.parametrize(("path", "credits"), [("/start", (0, 10)), ("/", (1, 0))])
    def test_a_client_that_leaves_before_a_103_pays(
        start_jobs, scraper, redis, protocol, path, credits
    ):
        server = f"early_hints 1; proxy_ignore_client_abort on; {START}"
        gate = start_jobs(server=server).gate
        scraper.answer = lambda seen: {"id": "one"}
        send_first(scraper, 103, after=0.3)

        client = gate.send(path, body=b"{}", protocol=protocol)
        wait_for(lambda: scraper.seen, "the request")
        client.reset() if protocol == "2" else client.close()

        wait_for(lambda: f"POST {path} " in gate.log("access.log"), "its end")
        wait_for(lambda: redis.credits() == credits, "the charge")
        owned = gate.post({"id": "one"}, "/jobs/", protocol="2").status == 200
        assert owned == (path == "/start")
