"""A scrape's ticket for the egress proxy: its budget, what a cut does, and how it ends."""

import contextlib
import os
import re
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from harness.backend import content
from harness.dns import Dns
from harness.egress import Proxy, Target, Unanswered, head, read_all, stream, tap, verdict
from harness.egress_node import PASS_TICKET
from harness.gate import OTHER_KEY, accounts
from harness.jobs import urls
from harness.scripted import PAUSE, ScriptedBackend
from harness.system import wait_for

pytest_plugins = ["harness.egress_fixtures"]

MIB = 1 << 20
LIMIT = 100000
MARK = "x-response-truncated"
INVALID = "407 TICKET_INVALID"
SPENT = "403 BYTE_LIMIT_EXCEEDED"
SMALL = f"scrapegate_response_limit {LIMIT};"
TARGET = "scrapegate_fields_in query; scrapegate_target url;"
NO_WAIT = "scrapegate_target_limit * wait=0;"
ROUTES = {
    "rendered": "scrapegate_rendered 20m;",
    "unlimited": "scrapegate_response_limit off;",
    "streamed": "proxy_buffering off;",
    "cached": "proxy_cache pages; proxy_cache_valid 1h; proxy_cache_key $arg_page;"
    "proxy_cache_use_stale updating; proxy_cache_background_update on;"
    "proxy_buffer_size 1k; proxy_buffers 8 1k; postpone_output 0;",
    "dry": "scrapegate_dry_run limits;",
    "free": "scrapegate_concurrency off; scrapegate_cost 0;",
    "deadline": "scrapegate_deadline 2s;",
    "off": "scrapegate_egress_via off;",
    "first": "proxy_intercept_errors on; error_page 503 = /second?hold&$arg_n;",
    "socket": "proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection upgrade;"
    + PASS_TICKET,
    "second": "internal;",
    "polite": f"{TARGET} scrapegate_outcome status=backend retry_after=backend;",
}


@pytest.fixture(scope="module")
def shared(start_shared):
    return start_shared(
        Proxy("allow=127.0.0.1 ports=any from=127.0.0.3"),
        routes=ROUTES,
        http=f"{SMALL} {NO_WAIT} proxy_cache_path cache keys_zone=pages:1m;",
        server="location /lookup { scrapegate lookup; proxy_pass http://scrapers; }",
    )


@pytest.fixture
def start_own(start_own_node):
    return lambda http="", **settings: start_own_node(Proxy(), http=SMALL + http, **settings)


@pytest.fixture
def source(running):
    return running(Target(tap))


@pytest.fixture
def keep():
    """Takes a connection, and closes it after the test."""
    with ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture(params=["memory", "redis"])
def store(request):
    """The value for `redis=`."""
    if request.param == "memory":
        return ""
    return f"{request.getfixturevalue('redis').url} timeout=10s"


def pull(tunnel, size):
    """How many of the bytes that it asks a `tap` for it gets."""
    got = 0
    with contextlib.suppress(ConnectionError):
        tunnel.write(b"%d\n" % size)
        while got < size and (data := tunnel.file.read1(1 << 18)):
            got += len(data)
    return got


def download(proxy, target, ticket, size=LIMIT + 1, **options):
    with proxy.tunnel(target.address, ticket, **options) as tunnel:
        return pull(tunnel, size)


def await_body(client):
    """Until the start of the backend's body, and so the header, waits in the client's socket."""
    wait_for(lambda: content(50) in client.sock.recv(65536, socket.MSG_PEEK), "the header")


@pytest.mark.parametrize("each", [MIB // 2, MIB], ids=["the limit", "twice the limit"])
def test_forty_tunnels_on_two_workers_share_20_mib(node, proxy, source, keep, each):
    scrape, cut = node.scrape("/rendered?hold"), each == MIB
    idle, *tunnels = [keep(proxy.tunnel(source.address, scrape.ticket)) for _ in range(41)]

    with ThreadPoolExecutor(40) as pool:
        total = sum(pool.map(lambda tunnel: pull(tunnel, each), tunnels))

    assert total <= 20 * MIB if cut else total == 20 * MIB
    assert proxy.ask(source.address, scrape.ticket) == (SPENT if cut else "200")
    assert not cut or idle.rest() == b""
    answer = scrape.finish()
    assert (answer.status, answer.body, node.logged(scrape)["cost"]) == (200, content(2), "1")
    assert answer.headers.get(MARK) == ("true" if cut else None)
    assert 20 * MIB <= int(answer.headers["x-egress-bytes"]) <= 20 * MIB + cut * 256 * 1024
    assert node.logged(scrape)["truncated"] == str(int(cut))
    user = urlsplit(scrape.ticket).username
    for tunnel in tunnels:
        tunnel.close()
    ended = [proxy.entry(node.gate, client_port=tunnel.port, user=user) for tunnel in tunnels]
    assert len({entry["worker"] for entry in ended}) == 2


def test_the_cut_is_at_the_first_byte_past_the_limit(node, proxy, source):
    scrape = node.scrape()

    assert [download(proxy, source, scrape.ticket, size) for size in (LIMIT - 1, 1)] == [99999, 1]
    with proxy.tunnel(source.address, scrape.ticket) as tunnel:
        assert pull(tunnel, 1) == 0

    assert scrape.finish().headers[MARK] == "true"
    user = urlsplit(scrape.ticket).username
    proxy.entry(node.gate, client_port=tunnel.port, user=user, status="BYTE_LIMIT_EXCEEDED")


@pytest.mark.parametrize(("last", "mark"), [(20000, None), (20001, "true")])
def test_uploads_have_a_budget_of_their_own(node, proxy, running, source, last, mark):
    scrape, heard = node.scrape(), []
    sink = running(Target(lambda sock: heard.append(len(read_all(sock)))))
    assert download(proxy, source, scrape.ticket, LIMIT) == LIMIT
    asked = len(f"{LIMIT}\n")

    for size in (40000 - asked, 40000, last):
        with proxy.tunnel(sink.address, scrape.ticket) as tunnel:
            tunnel.write(bytes(size))
            tunnel.sock.shutdown(socket.SHUT_WR)
            assert tunnel.rest() == b""
        sink.wait_closed()

    wait_for(lambda: len(heard) == 3, "the uploads")
    assert asked + sum(heard) <= LIMIT if mark else asked + sum(heard) == LIMIT
    assert scrape.finish().headers.get(MARK) == mark


def test_a_route_with_no_cap_has_no_budget(node, proxy, source):
    scrape = node.scrape("/unlimited?hold")

    assert download(proxy, source, scrape.ticket, 25 * MIB) == 25 * MIB
    assert MARK not in scrape.finish().headers


def test_a_trusted_client_is_held_to_the_ticket_that_it_sends(node, proxy, source):
    scrape = node.scrape()

    assert download(proxy, source, scrape.ticket, source="127.0.0.3") == LIMIT
    assert proxy.ask(source.address, scrape.ticket, source="127.0.0.3") == SPENT
    assert scrape.finish().headers[MARK] == "true"
    assert proxy.ask(source.address, scrape.ticket, source="127.0.0.3") == INVALID


def test_each_scrape_has_its_own_ticket_and_no_other_will_do(node, proxy, site):
    tickets = [node.scrape().ticket for _ in range(10)]
    parts = [
        re.fullmatch(r"http://([0-9a-f]+):([0-9a-f]{16,})@.*", one).groups() for one in tickets
    ]
    assert len({part for pair in parts for part in pair}) == 20
    (user, password), (_, others) = parts[:2]
    near = password[:-1] + ("1" if password[-1] == "0" else "0")

    for wrong in (others, near, password[:-1], password + "0", "", "0" * len(password)):
        assert proxy.ask(site.address, f"http://{user}:{wrong}@proxy")[:3] == "407"
    assert proxy.ask(site.address, f"http://{'0' * len(user)}:{password}@proxy") == INVALID
    for value in ("", "Basic", "Basic !!!!", "Basic Og==", "Bearer x", "Basic " + "QUFB" * 5000):
        answer = proxy.get(f"http://{site.address}/", None, [f"Proxy-Authorization: {value}"])
        assert answer.status == 407

    assert site.connections == 0
    assert {proxy.ask(site.address, ticket) for ticket in tickets} == {"200"}


@pytest.mark.parametrize("path", ["/off", "/lookup"])
def test_routes_without_a_ticket(node, path):
    seen = node.scrape(f"{path}?").seen

    assert (seen.headers.get("x-egress-proxy"), seen.headers.get("x-parts", "")) == (None, "")


@pytest.mark.parametrize("protocol", ["1.1", "2"])
@pytest.mark.parametrize("framing", ["length", "chunked", "close"])
def test_a_cut_before_the_answer_is_a_header(node, proxy, source, protocol, framing):
    scrape = node.scrape(f"/?hold&size=70000&framing={framing}", protocol=protocol)
    download(proxy, source, scrape.ticket)

    answer = scrape.finish()

    assert [value for name, value in answer.fields if name == MARK] == ["true"]
    assert (answer.body, answer.complete, answer.trailers) == (content(70000), True, {})


@pytest.mark.parametrize("protocol", ["1.1", "2"])
@pytest.mark.parametrize("path", ["/", "/streamed"])
@pytest.mark.parametrize(("size", "trailers"), [(LIMIT, {}), (LIMIT + 1, {MARK: "true"})])
def test_a_cut_after_the_header_is_a_trailer(node, proxy, source, protocol, path, size, trailers):
    scrape = node.scrape(f"{path}?stall&size=50000&framing=chunked", protocol=protocol)
    await_body(scrape.client)
    download(proxy, source, scrape.ticket, size)

    answer = scrape.finish()

    assert (answer.headers.get(MARK), answer.trailers) == (None, trailers)
    assert (answer.body, answer.complete) == (content(50000), True)
    assert node.logged(scrape)["truncated"] == str(len(trailers))


def test_an_answer_that_is_cut_twice_has_one_mark(node, proxy, source):
    for query in (f"size={LIMIT + 1}", "header=X-Response-Truncated:true"):
        scrape = node.scrape(f"/?hold&{query}")
        download(proxy, source, scrape.ticket)
        assert [value for name, value in scrape.finish().fields if name == MARK] == ["true"]


@pytest.mark.parametrize("framing", ["length", "chunked"])
def test_a_held_header_gets_the_mark(start_own, source, framing):
    node = start_own(backend=ScriptedBackend(), location="scrapegate_outcome status=status;")

    for status, cost in (200, "1"), (403, "0"):
        body = node.backend.will_send(b'{"a":1,', PAUSE, b'"status":%d}' % status, framing=framing)
        scrape = node.scrape()
        wait_for(lambda seen=scrape.seen: seen.sent, "the first part")
        download(node.proxy, source, scrape.ticket)
        answer = scrape.finish()
        assert (answer.headers.get(MARK), node.logged(scrape)["cost"]) == ("true", cost)
        assert (answer.body, answer.trailers) == (body, {})


@pytest.mark.parametrize(
    ("when", "framing", "length"),
    [
        ("hold", "length", 50000),
        ("stall", "length", 50000),
        ("stall", "chunked", 50000),
        ("stall", "chunked", 99),
        ("stall", "close", 50000),
    ],
)
def test_a_cut_answer_is_not_cached(node, proxy, source, when, framing, length):
    path = f"/cached?page={when}{framing}{length}&size={length}&framing={framing}&{when}"

    for size in (LIMIT + 1, LIMIT):
        scrape = node.scrape(path)
        if "stall" in when:
            await_body(scrape.client)
        download(proxy, source, scrape.ticket, size)
        assert scrape.finish().body == content(length)
        assert node.logged(scrape)["truncated"] == str(size - LIMIT)

    client, requests = node.send(path)
    answer = client.answer()
    assert (answer.body, MARK in answer.headers, requests()) == (content(length), False, [])


def test_an_update_in_the_background_has_no_open_ticket_and_is_not_cached(node):
    path = "/cached?page=stale&header=X-Accel-Expires:1"
    assert node.gate.get(path).body == content(2)
    before = len(node.backend.seen)

    def updated_twice():
        time.sleep(0.05)
        assert node.gate.get(f"{path}&size=3").body == content(2)
        return len(node.backend.seen) >= before + 2

    wait_for(updated_twice, "two updates")


def test_a_request_that_waits_for_its_target_is_told_of_the_cut(node, proxy, running, source):
    scrape, mute = node.scrape(), running(Target(read_all))

    with proxy.open(head(f"GET http://{mute.address}/ HTTP/1.1", scrape.ticket)) as waiting:
        wait_for(lambda: mute.connections, "the request")
        download(proxy, source, scrape.ticket)
        assert verdict(waiting.answer()) == SPENT


def test_bytes_that_the_proxy_leaves_unread_count_too(node, proxy, running):
    scrape = node.scrape("/unlimited?hold")
    target = running(Target(lambda sock: sock.recv(9999) and sock.sendall(b"x" * 60000)))

    for _ in range(20):
        assert verdict(proxy.get(f"http://{target.address}/", scrape.ticket)) == "502 BAD_RESPONSE"

    # It reads 32 KiB at most in search of a head.
    assert 20 * 32768 < int(scrape.finish().headers["x-egress-bytes"]) <= 20 * 60000


def test_a_dry_run_only_notes_the_cut(node, proxy, source):
    scrape = node.scrape("/dry?hold")

    assert [download(proxy, source, scrape.ticket, MIB) for _ in range(2)] == [MIB] * 2

    answer = scrape.finish()
    assert (MARK in answer.headers, answer.headers["x-egress-bytes"]) == (False, str(2 * MIB))
    assert node.logged(scrape)["truncated"] == "1"
    assert proxy.ask(source.address, scrape.ticket) == INVALID


def test_a_route_with_no_slot_or_credits_has_a_budget_and_a_pause(start_own, source):
    node = start_own(
        "scrapegate_domain_pause 1/1h;", accounts=accounts(), location=ROUTES["free"] + TARGET
    )
    scrape = node.scrape("/?hold&url=big.test")

    assert download(node.proxy, source, scrape.ticket) == LIMIT
    assert scrape.finish().headers[MARK] == "true"
    assert node.proxy.ask(source.address, scrape.ticket) == INVALID
    wait_for(lambda: node.gate.get("/?url=big.test").status == 502, "the pause")


def test_cuts_are_charged_and_three_pause_the_domain(request, store, start_own, source):
    plan = accounts(monthly_credits=100) if store else accounts()
    node = start_own(redis=store, accounts=plan, location=TARGET + "proxy_buffering off;")

    for when, size in [("hold", LIMIT + 1), ("hold", LIMIT), ("stall", LIMIT + 1), ("hold", MIB)]:
        scrape = node.scrape(f"/?url=big.test&size=99&framing=chunked&{when}")
        if when == "stall":
            await_body(scrape.client)
        assert download(node.proxy, source, scrape.ticket, size) == LIMIT
        assert (scrape.finish().status, node.logged(scrape)["cost"]) == (200, "1")

    assert node.gate.get("/?url=big.test").code == "TARGET_RESPONSE_TOO_LARGE"
    assert node.gate.get("/?url=big.test", OTHER_KEY).code == 200
    assert node.gate.get("/?url=small.test").code == 200
    assert not store or request.getfixturevalue("redis").credits() == (5, 0)


def test_a_cut_scrape_that_fails_is_free_and_still_counts(start_own, source):
    node = start_own("scrapegate_domain_pause 1/1h;", location=TARGET)
    scrape = node.scrape("/?hold&url=big.test&status=500")
    download(node.proxy, source, scrape.ticket)

    answer = scrape.finish()

    assert (answer.status, node.logged(scrape)["cost"]) == (500, "0")
    assert answer.headers[MARK] == "true"
    assert node.gate.get("/?url=big.test").code == "TARGET_RESPONSE_TOO_LARGE"


@pytest.mark.parametrize("kind", ["json", "html"])
def test_a_batchs_record_is_marked(start_jobs, scraper, running, redis, source, kind):
    proxy = Proxy()

    def answer(seen):
        size = LIMIT + int(seen.json["url"][-1])
        got = download(proxy, source, seen.headers["x-egress-proxy"], size)
        return {"got": got} if kind == "json" else b"%d" % got

    scraper.answer = answer
    settings = {
        "stream": stream(running(Dns()), proxy),
        "location": proxy.via + PASS_TICKET + SMALL,
    }
    acme = start_jobs(settings=settings)

    whole, cut = acme.records(acme.run(urls(2)))

    assert (whole.get("truncated"), cut.get("truncated")) == (None, True)
    assert str(LIMIT) in str(cut)
    assert (len(scraper.seen), redis.credits()) == (2, (2, 0))


@pytest.mark.parametrize(
    ("path", "end"),
    [
        ("/?hold", "answer"),
        ("/?hold&status=500", "answer"),
        ("/?hold&size=99&abort", "answer"),
        (f"/?hold&size={2 * LIMIT}&stall", "answer"),
        ("/free?hold", "answer"),
        ("/free?hold", "hang up"),
        ("/?hold", "hang up"),
        ("/?stall&size=50000", "hang up"),
        ("/?hold", "reset"),
        ("/deadline?hold", "wait"),
    ],
)
def test_connections_end_with_their_scrape(node, proxy, site, keep, path, end):
    scrape = node.scrape(path, protocol="2" if end == "reset" else "1.1")
    tunnels = [keep(proxy.tunnel(site.address, scrape.ticket)) for _ in range(8)]
    node.gate.expect("upstream prematurely closed", "scrapegate: .*deadline")

    if end == "answer":
        scrape.finish()
    elif end == "hang up":
        scrape.client.close()
    elif end == "reset":
        scrape.client.reset()
    else:
        assert scrape.client.answer().status == 504

    assert [tunnel.rest() for tunnel in tunnels] == [b""] * 8
    site.wait_closed()
    assert proxy.ask(site.address, scrape.ticket) == INVALID
    user = urlsplit(scrape.ticket).username
    proxy.entry(node.gate, client_port=tunnels[0].port, user=user, status="PASSED")


def test_connections_that_are_stuck_end_with_their_scrape_too(node, proxy, running, source, keep):
    scrape, mute = node.scrape("/unlimited?hold"), running(Unanswered(backlog=9))
    full = running(Unanswered(backlog=0))
    keep(socket.create_connection(("127.0.0.1", full.port)))
    unread = keep(proxy.tunnel(source.address, scrape.ticket))
    unread.write(b"%d\n" % (200 * MIB))
    lines = [f"GET http://{mute.address}/", f"CONNECT {full.address}"]
    lines.append(f"CONNECT slow.test:{full.port}")
    node.dns.silent = True
    try:
        waiting = [keep(proxy.open(head(f"{line} HTTP/1.1", scrape.ticket))) for line in lines]
        wait_for(lambda: "slow.test" in node.dns.asked, "the question")
    finally:
        node.dns.silent = False

    scrape.finish()

    assert [verdict(connection.answer()) for connection in waiting] == [INVALID] * 3
    source.wait_closed()


def test_a_websockets_ticket_lasts_as_long_as_it_does(node, proxy, site):
    scrape = node.scrape("/socket?", headers={"Upgrade": "websocket", "Connection": "upgrade"})
    assert scrape.client.head().status == 101

    with proxy.tunnel(site.address, scrape.ticket) as tunnel:
        assert tunnel.echoes()
        scrape.client.close()
        assert tunnel.rest() == b""

    assert proxy.ask(site.address, scrape.ticket) == INVALID


def test_a_slow_client_keeps_no_ticket_alive(node, proxy, site):
    scrape = node.scrape(f"/unlimited?hold&size={12 * MIB}")

    with proxy.tunnel(site.address, scrape.ticket) as tunnel:
        node.backend.release()
        assert tunnel.rest() == b""

    assert len(scrape.client.answer().body) == 12 * MIB


def test_the_ticket_of_a_killed_worker_ends(store, start_own, site, keep):
    node = start_own(redis=store)
    node.gate.expect("exited on signal 9", "was locked by")
    scrapes = {}
    while len(scrapes) < 2:
        scrape = node.scrape()
        scrapes[int(scrape.seen.headers["x-worker"])] = scrape
    (pid, lost), (_, spared) = scrapes.items()
    tunnels = [keep(node.proxy.tunnel(site.address, lost.ticket)) for _ in range(20)]

    os.kill(pid, signal.SIGKILL)

    assert [tunnel.rest() for tunnel in tunnels] == [b""] * 20
    assert node.proxy.ask(site.address, lost.ticket) == INVALID
    assert node.proxy.ask(site.address, spared.ticket) == "200"


def test_a_ticket_works_only_once_its_scrape_has_passed(start_own, site):
    """auth_request runs before the gate, so it can show the ticket before then."""
    early = "set $early $scrapegate_egress_url; auth_request /tell;"
    node = start_own(
        accounts=accounts(concurrency=1),
        routes={"queued": f"{early} scrapegate_concurrency queue;", "refused": early},
        server="""location = /tell { internal; proxy_pass http://scrapers/told;
            proxy_set_header X-Egress-Proxy $early; }""",
    )
    node.scrape()

    assert node.gate.get("/refused").status == 429
    _, requests = node.send("/queued?hold")
    wait_for(lambda: len(node.backend.seen) == 3, "both tickets")
    refused, queued = (seen.headers["x-egress-proxy"] for seen in node.backend.seen[1:])
    assert [node.proxy.ask(site.address, ticket) for ticket in (refused, queued)] == [INVALID] * 2

    node.backend.release()
    assert wait_for(requests, "its turn")[0].headers["x-egress-proxy"] == queued
    assert [node.proxy.ask(site.address, ticket) for ticket in (refused, queued)] == [
        INVALID,
        "200",
    ]


def test_a_second_backend_shares_the_budget_of_the_first(node, proxy, source):
    first = node.scrape("/first?hold&status=503")
    assert download(proxy, source, first.ticket, 10) == 10
    node.backend.release()
    wait_for(lambda: node.backend.seen[-1].target.startswith("/second"), "the second backend")
    second = node.backend.seen[-1].headers["x-egress-proxy"]

    assert download(proxy, source, second) == LIMIT - 10

    answer = first.finish()
    assert (answer.status, answer.headers[MARK]) == (200, "true")
    assert [proxy.ask(source.address, one) for one in (first.ticket, second)] == [INVALID] * 2


def test_a_budget_and_its_tunnels_outlast_reloads(start_own, source, keep):
    node = start_own()
    scrape, tunnels, workers = node.scrape(), [], set()

    for _ in range(2):
        tunnels.append(keep(node.proxy.tunnel(source.address, scrape.ticket)))
        workers |= node.gate.workers()
        node.gate.reload()
    tunnels.append(keep(node.proxy.tunnel(source.address, scrape.ticket)))

    assert [pull(tunnel, 40000) for tunnel in tunnels] == [40000, 40000, 20000]
    assert [tunnel.rest() for tunnel in tunnels] == [b""] * 3
    assert scrape.finish().headers[MARK] == "true"
    wait_for(lambda: not any(Path(f"/proc/{pid}").exists() for pid in workers), "the old workers")
    assert node.proxy.ask(source.address, scrape.ticket) == INVALID


def test_a_greedy_ticket_leaves_a_polite_one_alone(node, proxy, running, source, keep):
    greedy, polite = node.scrape(), node.scrape()
    mute = running(Unanswered(backlog=999))
    tunnels = [keep(proxy.tunnel(mute.address, greedy.ticket)) for _ in range(255)]
    last = keep(proxy.tunnel(source.address, greedy.ticket))

    assert {proxy.ask(source.address, greedy.ticket) for _ in range(9)} == {
        "429 TOO_MANY_CONNECTIONS"
    }
    patient = keep(proxy.tunnel(source.address, polite.ticket))
    last.close()
    wait_for(lambda: proxy.ask(source.address, greedy.ticket) == "200", "room")
    user = urlsplit(greedy.ticket).username
    wait_for(
        lambda: (
            [e["status"] for e in proxy.log(node.gate) if e["user"] == user].count("PASSED") == 2
        ),
        "room again",
    )
    assert download(proxy, source, greedy.ticket) == LIMIT

    assert {tunnel.rest() for tunnel in tunnels} == {b""}
    assert pull(patient, LIMIT) == LIMIT
    assert (greedy.finish().headers[MARK], MARK in polite.client.answer().headers) == (
        "true",
        False,
    )


def test_the_proxys_own_429_starts_no_backoff(node, proxy, running, keep):
    mute = running(Unanswered(backlog=999))

    for host, refused, code in (
        ("crowded.test", True, 200),
        ("throttling.test", False, "TARGET_BUSY"),
    ):
        scrape = node.scrape(f"/polite?hold&url={host}&status=429&header=Retry-After:200")
        if refused:
            for _ in range(256):
                keep(proxy.tunnel(mute.address, scrape.ticket))
            assert proxy.ask(mute.address, scrape.ticket) == "429 TOO_MANY_CONNECTIONS"
        assert scrape.finish().status == 429
        assert node.gate.get(f"/polite?url={host}", OTHER_KEY).code == code


def test_an_answer_whose_page_was_refused_a_connection_is_not_cached(node, proxy, running, keep):
    scrape, mute = node.scrape("/cached?page=crowded&hold"), running(Unanswered(backlog=999))
    for _ in range(256):
        keep(proxy.tunnel(mute.address, scrape.ticket))
    assert proxy.ask(mute.address, scrape.ticket) == "429 TOO_MANY_CONNECTIONS"
    assert scrape.finish().body == content(2)
    node.logged(scrape)

    assert node.gate.get("/cached?page=crowded&size=3").body == content(3)


def test_a_busy_proxy_shares_what_is_left_and_its_503_starts_no_backoff(start_own, running, keep):
    node = start_own(NO_WAIT, location=ROUTES["polite"], workers=1)
    mute = running(Unanswered(backlog=999))

    def tunnels_of_a_scrape():
        scrape, count = node.scrape("/?hold&url=site.test&status=503&header=Retry-After:200"), 0
        request = head(f"CONNECT {mute.address} HTTP/1.1", scrape.ticket)
        while (said := verdict(keep(node.proxy.open(request)).head())) == "200":
            count += 1
        assert (said, scrape.finish().status) == ("503 PROXY_BUSY", 503)
        return count

    # The gate's own clients take a half, five eighths and three quarters of 4,096.
    for more, share in (2150, 32), (550, 6), (500, 0):
        for _ in range(more):
            keep(socket.create_connection(("127.0.0.1", node.gate.port))).sendall(b"G")
        assert node.gate.get("/?url=other.test").status == 200
        assert [tunnels_of_a_scrape(), tunnels_of_a_scrape()] == [share, share]

    assert node.gate.get("/?url=site.test", OTHER_KEY).code == 200
