"""After a flood of good, bad and abandoned connections, the egress proxy holds on to nothing."""

import random
import re
import socket
import struct
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness.admin import metrics
from harness.egress import ALLOW, PRIVATE, Proxy, Target, Unanswered, echo, head, tap, verdict
from harness.egress_node import Node
from harness.system import wait_for

MIB = 1 << 20
LIMIT = 2 * MIB
CLIENTS, SCRAPES, REPEATS = 8, 40, 10
TRUSTED = "127.0.0.3"


def page(sock):
    request = b""
    while not request.endswith(b"0\r\n\r\n"):
        if not (data := sock.recv(9999)):
            return
        request += data
    sock.sendall(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n")


def memory(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.search(r"RssAnon:\s*(\d+)", status)[1]) * 1024


def descriptors(pid):
    return len(list(Path(f"/proc/{pid}/fd").iterdir()))


class Flood:
    def __init__(self, node, running):
        self.node, self.proxy = node, node.proxy
        self.site, self.source = running(Target(echo)), running(Target(tap))
        self.page, self.closed = running(Target(page)), running(Unanswered())
        self.private = running(Target(echo, PRIVATE))
        self.post = f"POST http://site.test:{self.page.port}/ HTTP/1.1"

    def good(self, ticket):
        with self.proxy.tunnel(f"site.test:{self.site.port}", ticket) as tunnel:
            assert tunnel.echoes(bytes(20000))
        with self.proxy.tunnel(self.site.address, source=TRUSTED) as tunnel:
            assert tunnel.echoes()
        request = head(self.post, ticket, ["Transfer-Encoding: chunked"]) + b"1\r\na\r\n0\r\n\r\n"
        with self.proxy.open(request * 2) as client:
            assert client.answer().body == b"ok"

    def bad(self, ticket, dice):
        assert self.proxy.ask(self.site.address) == "407 TICKET_REQUIRED"
        assert self.proxy.ask(self.private.address, ticket) == "403 PRIVATE_ADDRESS"
        assert self.proxy.ask(self.closed.address, ticket) == "502 TARGET_UNREACHABLE"
        unknown = f"n{dice.randrange(50)}.test:{self.site.port}"
        assert self.proxy.ask(unknown, ticket) == "502 NAME_NOT_RESOLVED"
        assert verdict(self.proxy.get(f"http://{self.site.address}/", ticket)) == "502 BAD_RESPONSE"
        for request, status in (b"\0" + dice.randbytes(99), 400), (b"GET /" + b"a" * 40000, 431):
            with self.proxy.open(request + b"\r\n\r\n") as client:
                assert client.answer().status == status

    def abandoned(self, ticket, dice):
        """Each leaves at once, some in mid-request, and half of them with a reset."""
        connect = head(f"CONNECT site.test:{self.site.port} HTTP/1.1", ticket)
        post = head(self.post, ticket, ["Content-Length: 99"]) + b"part"
        unknown = head(f"CONNECT n{dice.randrange(50)}.test:{self.site.port} HTTP/1.1", ticket)
        for request in (connect[: dice.randrange(len(connect))], connect + b"x", post, unknown):
            with self.proxy.open(request) as client:
                linger = struct.pack("ii", dice.randrange(2), 0)
                client.sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)

    def scrape(self, seed):
        """Gives the seconds from the scrape's end to that of its idle tunnel."""
        dice, scrape = random.Random(seed), self.node.scrape()
        with self.proxy.tunnel(self.site.address, scrape.ticket) as idle:
            for _ in range(REPEATS):
                self.good(scrape.ticket)
                self.bad(scrape.ticket, dice)
                self.abandoned(scrape.ticket, dice)
            with self.proxy.tunnel(self.source.address, scrape.ticket) as last:
                if seed % 2:
                    last.write(b"%d\n" % (2 * LIMIT))
                    assert len(last.rest()) < LIMIT
                scrape.client.close()
                ended = time.monotonic()
                assert idle.rest() == b""
        return time.monotonic() - ended

    def run(self, first):
        with ThreadPoolExecutor(CLIENTS) as pool:
            return max(pool.map(self.scrape, range(first, first + SCRAPES)))


def test_a_flood_leaves_no_memory_or_descriptor_behind(running, directories):
    proxy = Proxy(f"{ALLOW} from={TRUSTED}")
    node = running(
        Node(next(directories), proxy, location=f"scrapegate_response_limit {LIMIT};", debug=False)
    )
    node.dns.names["site.test"] = ["127.0.0.1"]
    flood, workers = Flood(node, running), sorted(node.gate.workers())
    # A worker has its title before it has opened all that it keeps.
    time.sleep(1)
    at_rest = [descriptors(pid) for pid in workers]

    def settle():
        # Each worker keeps its socket to the name server.
        wait_for(
            lambda: [descriptors(pid) - 1 for pid in workers] == at_rest, "descriptors to close"
        )
        return sum(map(memory, workers))

    slowest = flood.run(0)
    warm = settle()
    for turn in range(1, 10):
        slowest = max(slowest, flood.run(turn * SCRAPES))
    grown = settle() - warm

    statuses = Counter(entry["status"] for entry in proxy.log(node.gate))
    print(f"{statuses.total()} connections: {dict(statuses)}")
    print(f"the workers grew by {grown / MIB:.2f} MiB; tunnels ended within {slowest:.2f} s")
    counted = sum(n for name, n in metrics(node.gate).items() if "egress_connections" in name)
    assert statuses.total() >= counted > 40000
    assert (sorted(node.gate.workers()), flood.private.connections) == (workers, 0)
    assert grown < MIB
    assert slowest < 1
