"""The guides to batches, target sites and the egress proxy, as they stand in the manual."""

import json
import re
import time
from urllib.parse import parse_qs, urlsplit

from harness.dns import Dns
from harness.egress import PRIVATE, Proxy, Target, echo, head
from harness.system import wait_for

MIB = 1 << 20


def test_batches(open_guide, scraper, redis):
    guide = open_guide("docs/guides/batches.md", ports={3000: scraper.port, 6379: redis.port})

    guide.follow("Set it up", "Run a batch", "Do the same over HTTP")
    # The same Idempotency-Key starts nothing more.
    guide.follow("Do the same over HTTP")

    scraped = sorted(seen.json["url"] for seen in scraper.seen)
    assert scraped == [f"https://example.{ending}/" for ending in ("com", "net", "org")]
    assert redis.credits() == (6, 0)


def test_polite(open_guide):
    guide = open_guide("docs/guides/polite.md")
    guide.follow("Set it up")

    began = time.monotonic()
    guide.follow("See the pace")
    assert time.monotonic() - began >= 1

    [printed] = guide.follow("See the backoff")
    assert 10 < int(re.search(r"retry after (\d+)", printed)[1]) <= 60

    guide.follow("Keep away from a site", "Answer a complaint")
    lifted = guide.run("scrapegate target lift example.com; scrapegate target show example.com")
    assert re.search(r"^limit.rate +2/1s$", lifted, re.M)


def serve_pages(sock):
    """The page of photos.example has 21 MiB, and any other 2 bytes."""
    size = 21 * MIB if b"photos.example" in sock.recv(65536) else 2
    sock.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % size + bytes(size))


def browse(proxy, seen):
    """Answers as Browserless does. It loads the page through the test's proxy, and no other way."""
    [launch] = parse_qs(urlsplit(seen.target).query)["launch"]
    assert f"--proxy-server=http://{proxy.address}" in json.loads(launch)["args"]
    url, user = seen.json["url"], seen.json["authenticate"]
    assert proxy.get(url).status == 407
    ticket = f"http://{user['username']}:{user['password']}@{proxy.address}"
    with proxy.open(head(f"GET {url} HTTP/1.1", ticket)) as connection:
        status = connection.head().status
        connection.rest()
    return 200, b"<html>", {"X-Response-Code": status}


def test_contain(open_guide, scraper, running):
    """The public sites are on loopback too, so this proxy allows their address and their port."""
    proxy, site = Proxy(), running(Target(serve_pages))
    wiki = running(Target(echo, PRIVATE, site.port))
    names = {
        "example.com": ["127.0.0.1"],
        "photos.example": ["127.0.0.1"],
        "wiki.corp.example": [PRIVATE],
    }
    dns = running(Dns(names))
    scraper.answer = lambda seen: browse(proxy, seen)
    guide = open_guide(
        "docs/guides/contain.md",
        ports={3000: scraper.port, 3128: proxy.port, 5353: dns.port},
        replace={
            "10.0.0.5": "127.0.0.1",
            "10.0.1.10": "127.0.0.1",
            "10.0.0.2": "127.0.0.1:5353",
            "scrapegate_egress;": f"scrapegate_egress allow=127.0.0.1 ports={site.port};",
            **{f"=http://{name}/": f"=http://{name}:{site.port}/" for name in names},
        },
    )

    guide.follow("Set it up", "Try it")
    wait_for(lambda: guide.gate.log("log/egress.log").count("\n") == 6, "the proxy's log")
    guide.follow("Read the log")

    assert (site.connections, wiki.connections) == (2, 0)
    for path in ("/function", "/chromium/playwright", "/"):
        assert guide.gate.get(path, key=guide.environment["KEY"]).status == 404
    assert len(scraper.seen) == 3
