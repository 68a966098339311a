"""Plain HTTP through the egress proxy: one request for each connection, and no ticket passed on."""

import os
import random
import socket
import subprocess
import sys
import time
from urllib.parse import urlsplit

import pytest

from harness.egress import Proxy, Target, credentials, head, read_all, verdict
from harness.system import wait_for

pytest_plugins = ["harness.egress_fixtures"]

MIB = 1 << 20
OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
CHUNKED = "Transfer-Encoding: chunked"
CHUNKED_HEAD = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
END = b"\r\n\r\n"
CLOSE = object()


class Origin(Target):
    """Goes through the script: (TEXT,) waits to have heard that, and bytes are sent.

    It then keeps the connection open whatever it was told, unless the script ends in CLOSE.
    """

    def __init__(self, *script, host="127.0.0.1"):
        self.script, self.requests = script, []
        super().__init__(self._follow, host)
        self.url = f"http://{self.address}"

    def _follow(self, sock):
        heard = bytearray()
        self.requests.append(heard)
        for step in self.script:
            if step is CLOSE:
                sock.shutdown(socket.SHUT_WR)
            elif isinstance(step, bytes):
                sock.sendall(step)
            else:
                while step[0] not in heard:
                    if not (data := sock.recv(1 << 20)):
                        return
                    heard += data
        heard += read_all(sock)

    def heard(self):
        """The lines of the one request's head, and all that came after it."""
        wait_for(lambda: self.requests, "a request")
        self.wait_closed()
        [request] = self.requests
        first, _, rest = bytes(request).partition(END)
        return first.decode("latin-1").split("\r\n"), rest


@pytest.fixture(scope="module")
def shared(start_shared):
    routes = {"small": "scrapegate_response_limit 100000;"}
    deny = "scrapegate_target_limit no.test deny;"
    return start_shared(Proxy(), routes=routes, http=deny, names={"site.test": ["127.0.0.1"]})


@pytest.fixture
def ticket(node):
    return node.scrape().ticket


@pytest.fixture
def origin(running, ticket):
    """Starts an Origin. The test fails if that hears of the ticket."""
    origins = []

    def start(*script, **options):
        origins.append(running(Origin(*script or [(END,), OK], **options)))
        return origins[-1]

    yield start
    secrets = [credentials(ticket).split()[1], urlsplit(ticket).password]
    for one in origins:
        one.wait_closed()
        assert not any(secret.encode() in heard for secret in secrets for heard in one.requests)


@pytest.fixture
def send(node, ticket):
    """Sends a request with the ticket, and gives its connection."""

    def send(url, headers=(), body=b"", method="GET", version="1.1"):
        connection = node.proxy.open(head(f"{method} {url} HTTP/{version}", ticket, headers) + body)
        connection.method = method
        return connection

    return send


def finish(client):
    """Ends the client's side, and gives what it still gets."""
    client.sock.shutdown(socket.SHUT_WR)
    return client.rest()


def chunks(data, size):
    pieces = [data[at : at + size] for at in range(0, len(data), size)] + [b""]
    return b"".join(b"%x\r\n%s\r\n" % (len(piece), piece) for piece in pieces)


def test_the_requests_head_is_rewritten(origin, send, ticket):
    site = origin()
    kept = ["Cookie: a=1", "X_Under: b", "Cookie: c=2", "Authorization: Basic bWU6cHc=", "X: \xe9"]
    dropped = ["Host: other.test", "Proxy-Connection: keep-alive", "pRoXy-Other: 1"]
    dropped += ["Connection: keep-alive, Upgrade", "Upgrade: websocket"]

    with send(f"http://site.test:{site.port}/a%20b/../c?d=%2F&e", dropped + kept) as client:
        assert client.answer().body == b"ok"

    (line, *fields), rest = site.heard()
    added = [f"Host: site.test:{site.port}", "Connection: close"]
    assert (line, rest) == ("GET /a%20b/../c?d=%2F&e HTTP/1.1", b"")
    assert sorted(fields) == sorted(kept + added)
    assert [field for field in fields if field in kept] == kept


@pytest.mark.parametrize(("tail", "path"), [("", "/"), ("?a=1", "/?a=1"), ("//a@b", "//a@b")])
def test_urls_and_ipv6(origin, send, tail, path):
    site = origin(host="::1")

    with send(site.url + tail) as client:
        assert client.answer().body == b"ok"

    (line, *fields), _ = site.heard()
    assert (line, f"Host: [::1]:{site.port}" in fields) == (f"GET {path} HTTP/1.1", True)


def test_a_url_with_an_address_keeps_the_clients_host_unless_that_is_denied(origin, send):
    site = origin()

    for host in ("no.test", f"WWW.no.test.:{site.port}", "site.test\r\nHost: no.test"):
        with send(site.url, [f"Host: {host}"]) as client:
            assert verdict(client.answer()) == "403 TARGET_DENIED"
    with send(site.url, ["Host: site.test"]) as client:
        assert client.answer().body == b"ok"

    assert [line for line in site.heard()[0] if "Host" in line] == ["Host: site.test"]


@pytest.mark.parametrize("spelling", ["Authorization: {}", "authorization:\t {} "])
def test_a_ticket_that_a_browser_offers_to_the_site_is_dropped(origin, send, ticket, spelling):
    site = origin()

    with send(site.url, [spelling.format(credentials(ticket))]) as client:
        assert client.answer().status == 200

    assert "authorization" not in str(site.heard()).lower()


def test_the_answers_head_is_rewritten(origin, send):
    kept = ["Set-Cookie: a=1", "X-Accel-Redirect: /a", "Set-Cookie: b=2", "X_Under: c"]
    dropped = ["Connection: keep-alive", "Proxy-Connection: keep-alive", "Upgrade: h2c"]
    dropped += ["Proxy-Authenticate: Basic", "X-Scrapegate-Error: PRIVATE_ADDRESS"]
    answer = head("HTTP/1.1 403 Go Away", None, [*dropped, *kept, "Content-Length: 2"]) + b"no"

    with send(origin((END,), answer, CLOSE).url) as client:
        first, _, body = client.rest().partition(END)

    line, *fields = first.decode().split("\r\n")
    assert (line, body) == ("HTTP/1.1 403 Go Away", b"no")
    added = ["Connection: close", "Proxy-Connection: close"]
    assert sorted(fields) == sorted([*kept, "Content-Length: 2", *added])


def test_curl_and_urllib(origin, ticket):
    page = random.randbytes(2 * MIB)
    sites = [origin((END,), CHUNKED_HEAD + chunks(page, 9999)) for _ in range(2)]
    urls = [f"http://site.test:{site.port}/" for site in sites]
    fetch = """import sys, urllib.request
for url in sys.argv[1:]: sys.stdout.buffer.write(urllib.request.urlopen(url).read())"""
    environment = {"PATH": os.environ["PATH"], "http_proxy": ticket}

    for command in (["curl", "-q", "-sS"], [sys.executable, "-c", fetch]):
        assert subprocess.check_output([*command, *urls], env=environment, timeout=60) == page * 2

    assert [site.connections for site in sites] == [2, 2]


BODIES = {
    "none": ([], b""),
    "empty": (["Content-Length: 0"], b""),
    "length": (["Content-Length: 9"], b"12345\r\n\r\n"),
    "long": (["Content-Length: 3000000"], random.Random(1).randbytes(3000000)),
    "chunked": ([CHUNKED], b"5;a=b\r\n0\r\n\r\n\r\n00A\r\n0123456789\r\n0\r\n\r\n"),
    "trailer": ([CHUNKED], b"1\r\na\r\n0\r\nDigest: 1\r\n\r\n"),
    "many chunks": ([CHUNKED], chunks(random.Random(2).randbytes(3000000), 777)),
}


@pytest.mark.parametrize("kind", BODIES)
@pytest.mark.parametrize("second", ["pipelined", "kept alive"])
def test_the_body_passes_and_a_second_request_does_not(origin, send, ticket, kind, second):
    headers, body = BODIES[kind]
    site, other = origin((END + body[:99],), (body[-99:],), OK), origin()
    request = head(f"GET {other.url}/ HTTP/1.1", ticket)

    with send(site.url, headers, body + request * (second == "pipelined"), "POST") as client:
        assert client.answer().body == b"ok"
        client.write(request)
        assert finish(client) == b""

    assert (site.heard()[1] == body, other.connections) == (True, 0)


def test_a_request_and_its_answer_in_single_bytes(node, running, ticket):
    body, heard = BODIES["chunked"][1], []

    def trickle(sock, data):
        for byte in data:
            sock.sendall(bytes([byte]))
            time.sleep(0.0005)

    def serve(sock):
        request = b""
        while not request.endswith(END + body) and (data := sock.recv(999)):
            request += data
        heard.append(request)
        trickle(sock, b"HTTP/1.1 103 X\r\n\r\n" + CHUNKED_HEAD + chunks(b"hello", 2))
        heard.append(read_all(sock))

    request = head(f"POST http://{running(Target(serve)).address}/ HTTP/1.1", ticket, [CHUNKED])
    with node.proxy.open() as client:
        trickle(client.sock, request + body)
        client.write(request)
        assert (client.head().status, client.answer().body, finish(client)) == (103, b"hello", b"")

    wait_for(lambda: len(heard) == 2, "the target to end")
    assert (heard[0].partition(END)[2], heard[1]) == (body, b"")


@pytest.mark.parametrize(
    "broken", [b"x\r\n", b"-1\r\n", b"\r\n", b"1\r\nab\r\n", b"1" + b"0" * 16 + b"\r\n", b"0x5\r\n"]
)
def test_nothing_passes_after_a_broken_chunk(origin, send, ticket, broken):
    site = origin((b"never",))
    request = head(f"GET {site.url}/ HTTP/1.1", ticket)

    with send(site.url, [CHUNKED], b"1\r\na\r\n" + broken + request, "POST") as client:
        said = client.rest()

    assert said == b"" or said.startswith(b"HTTP/1.1 400 ")


def test_a_request_whose_end_is_in_doubt_is_refused(origin, send):
    site = origin()
    doubtful = [
        ["Content-Length: 1", CHUNKED],
        ["Content-Length: 1", "Content-Length: 2"],
        [CHUNKED, CHUNKED],
        *([f"Content-Length: {text}"] for text in ("", "-1", "+1", "1, 2", "0x1", "9" * 20)),
        *([f"Transfer-Encoding: {text}"] for text in ("gzip", "chunked, gzip", "xchunked")),
        ["Transfer-Encoding : chunked"],
    ]

    for headers in doubtful:
        with send(site.url, headers, b"0\r\n\r\n", "POST") as client:
            assert (headers, verdict(client.answer())) == (headers, "400 BAD_REQUEST")

    assert site.connections == 0


def test_other_urls_are_refused(origin, send):
    site = origin()
    at = site.address

    for url in (f"https://{at}/", f"ftp://{at}/", f"//{at}/", at, "/", "*", "http:///", "http://"):
        with send(url, [f"Host: {at}"]) as client:
            assert (url, verdict(client.answer())) == (url, "400 BAD_REQUEST")

    assert site.connections == 0


ANSWERS = {
    "length": ("GET", OK, b"ok"),
    "chunked": ("GET", CHUNKED_HEAD + b"2\r\nok\r\n0\r\nDigest: 1\r\n\r\n", b"ok"),
    "head": ("HEAD", b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n", b""),
    "chunked head": ("HEAD", CHUNKED_HEAD, b""),
    "204": ("GET", b"HTTP/1.1 204 No Content\r\n\r\n", b""),
    "304": ("GET", b"HTTP/1.1 304 Not Modified\r\nContent-Length: 99\r\n\r\n", b""),
    "no reason": ("GET", b"HTTP/1.1 200\r\nContent-Length: 2\r\n\r\nok", b"ok"),
    "bare line feeds": ("GET", b"HTTP/1.0 200 OK\nContent-Length: 2\n\nok", b"ok"),
}


@pytest.mark.parametrize("kind", ANSWERS)
@pytest.mark.parametrize("more", [b"", OK], ids=["stays", "answers twice"])
def test_a_target_cannot_keep_the_connection_for_another_request(origin, send, ticket, kind, more):
    method, answer, body = ANSWERS[kind]
    site = origin((END,), answer + more)

    with send(site.url, method=method) as client:
        got = client.answer()
        client.write(head(f"GET {site.url}/ HTTP/1.1", ticket))
        finish(client)

    assert (got.status < 400, got.body, got.complete) == (True, body, True)
    assert (got.headers["connection"], site.heard()[1]) == ("close", b"")


def test_http_1_0_and_an_answer_that_ends_with_its_connection(origin, send):
    page = random.randbytes(3 * MIB)
    site = origin((END,), b"HTTP/1.0 200 OK\r\n\r\n" + page, CLOSE)

    with send(site.url, version="1.0") as client:
        assert client.answer().body == page

    # Or the target might send chunks to a client that cannot read them.
    assert site.heard()[0][0] == "GET / HTTP/1.0"


def test_a_client_that_has_finished_sending_gets_its_answer(origin, send):
    with send(origin().url) as client:
        client.sock.shutdown(socket.SHUT_WR)
        assert client.answer().body == b"ok"


def test_100_continue_and_early_hints(origin, send):
    hints = b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n"
    site = origin((END,), b"HTTP/1.1 100 Continue\r\n\r\n", (b"hello",), hints * 2 + OK)

    with send(site.url, ["Expect: 100-continue", "Content-Length: 5"], method="PUT") as client:
        assert client.head().status == 100
        client.write(b"hello")
        assert [client.head().headers["link"] for _ in range(2)] == ["</a>"] * 2
        assert client.answer().body == b"ok"

    assert site.heard()[1] == b"hello"


def test_a_request_after_a_refused_expectation_is_not_taken_for_the_body(origin, send, ticket):
    site = origin((END,), b"HTTP/1.1 417 X\r\nContent-Length: 0\r\n\r\n")

    with send(site.url, ["Expect: 100-continue", "Content-Length: 9999"], method="PUT") as client:
        assert client.answer().status == 417
        client.write(head(f"GET {site.url}/ HTTP/1.1", ticket))
        assert finish(client) == b""

    assert site.heard()[1] == b""


@pytest.mark.parametrize(
    "script",
    [
        [b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\n\r\n"],
        [b"HTTP/1.1 407 X\r\nProxy-Authenticate: Basic\r\nContent-Length: 0\r\n\r\n"],
        [b"SSH-2.0-OpenSSH_9.2\r\n\r\n"],
        [b"HTTP/1.1 20 OK\r\n\r\n"],
        [b"HTTP/1.1 200 OK\r\nA: " + b"x" * 40000 + END],
        [b"HTTP/1.1 200 OK\r\nA: b", CLOSE],
        [CLOSE],
    ],
    ids=["101", "407", "not http", "status", "long head", "half a head", "nothing"],
)
def test_a_bad_answer_gives_502(origin, send, script):
    with send(origin((END,), *script).url) as client:
        answer = client.answer()

    assert (verdict(answer), answer.complete) == ("502 BAD_RESPONSE", True)


@pytest.mark.parametrize("answer", [OK[:-1], CHUNKED_HEAD + b"2\r\nok\r\n"])
def test_an_answer_that_is_broken_off_does_not_look_whole(origin, send, answer):
    with send(origin((END,), answer, CLOSE).url) as client:
        got = client.answer()

    assert (got.status, got.complete) == (200, False)


def test_a_client_that_hangs_up_in_its_body_frees_the_target(origin, send):
    site = origin((b"never",))

    with send(site.url, ["Content-Length: 99"], b"part", "POST"):
        wait_for(lambda: site.requests and b"part" in site.requests[0], "the body")

    assert site.heard()[1] == b"part"


def test_the_budget_counts_heads_and_bodies(node, origin):
    answer = b"HTTP/1.1 200 OK\r\nContent-Length: 40000\r\n\r\n" + bytes(40000)
    site, scrape = origin((END,), answer), node.scrape("/small?hold")

    got = [node.proxy.get(site.url, scrape.ticket) for _ in range(4)]

    assert [one.complete for one in got[:3]] == [True, True, False]
    assert sum(len(one.body) for one in got[:3]) <= 100000 - 3 * answer.index(b"\0")
    assert verdict(got[3]) == "403 BYTE_LIMIT_EXCEEDED"
    assert scrape.finish().headers["x-response-truncated"] == "true"


def test_early_hints_spend_the_budget(node, origin):
    site = origin((END,), b"HTTP/1.1 103 X\r\nLink: %s\r\n\r\n" % (b"x" * 30000) * 5)
    scrape = node.scrape("/small?hold")

    with node.proxy.open(head(f"GET {site.url}/ HTTP/1.1", scrape.ticket)) as client:
        assert client.rest().count(b" 103 ") <= 3

    assert scrape.finish().headers["x-response-truncated"] == "true"


def test_endless_interim_answers_give_502(origin, send):
    with send(origin((END,), b"HTTP/1.1 100\n\n" * 1000 + OK).url) as client:
        while (answer := client.head()).status == 100:
            pass

    assert verdict(answer) == "502 BAD_RESPONSE"
