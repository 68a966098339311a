"""The servers at both ends of a job, which keep their own record: a scraper and a receiver."""

import asyncio
import hashlib
import itertools
import json
import re
import socket
import struct
from collections import Counter, defaultdict

from chaos.promise import CRAWL_PRICE, Line, kind_of
from harness.system import Server

MARKUP = '<a href="/shop/item">A line of a page, with its café</a>\n'


def line_of(record):
    url = record["input"]["url"]
    if "error_code" in record:
        return Line(url, error=record["error_code"])
    text = record.get("body") or f"{record.get('serial')} {record.get('html')}"
    return Line(url, hashlib.sha1(text.encode()).hexdigest())


class HttpServer(Server):
    """A subclass has `answer(head, body, writer)`, which gives a status, a type and a body."""

    async def serve(self, reader, writer):
        while True:
            head = (await reader.readuntil(b"\r\n\r\n")).decode()
            size = 0 if head.startswith("GET") else int(header(head, "Content-Length"))
            body = await reader.readexactly(size)
            status, kind, body = await self.answer(head, body, writer)
            start = f"HTTP/1.1 {status} X\r\nContent-Type: {kind}\r\nContent-Length: {len(body)}"
            writer.write(start.encode() + b"\r\n\r\n" + body)
            await writer.drain()


def header(head, name):
    return re.search(rf"^{name}: (.*)\r$", head, re.I | re.M)[1]


def reset(writer):
    linger = struct.pack("ii", 1, 0)
    writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
    writer.transport.abort()
    raise ConnectionResetError


class Scraper(HttpServer):
    """Answers https://HOST/KIND/MILLISECONDS/BYTES/WORKSPACE/N, and never twice alike.

    While `trouble` is "busy", "reset" or "cut", every scrape gets a 503, a reset or half a page.
    The kind "crawl" starts a job, which is done when it is first asked about.
    """

    def __init__(self):
        self.trouble, self.answers, self.scrapes, self.crawls = None, set(), 0, 0
        # Scrapes in flight by workspace, and the most that there were.
        self.active, self.peaks = Counter(), Counter()
        self._serials, self._throttled = itertools.count(), set()
        super().__init__()

    async def _work(self, workspace, seconds):
        self.active[workspace] += 1
        self.peaks[workspace] = max(self.peaks[workspace], self.active[workspace])
        try:
            await asyncio.sleep(seconds)
        finally:
            self.active[workspace] -= 1

    async def answer(self, head, body, writer):
        if head.startswith("GET /crawl/"):
            return 200, "application/json", b'{"status":"completed","used":%d}' % CRAWL_PRICE

        url = json.loads(body)["url"]
        kind, (delay, size) = kind_of(url), map(int, url.split("/")[4:6])
        self.scrapes += 1
        await self._work(url.split("/")[6], delay / 1000)

        if self.trouble == "busy":
            return 503, "text/plain", b"busy"
        if self.trouble == "cut":
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 200000\r\n\r\n" + b"x" * 100000)
            await asyncio.sleep(0.01)
            reset(writer)
        if self.trouble == "reset":
            reset(writer)
        if kind in ("missing", "broken"):
            return {"missing": 404, "broken": 500}[kind], "text/plain", b"no"
        if kind == "blocked" or (kind == "throttled" and url not in self._throttled):
            self._throttled.add(url)
            return 200, "application/json", b'{"status":%d}' % (403 if kind == "blocked" else 429)
        if kind == "crawl":
            self.crawls += 1
            return 200, "application/json", b'{"id":"crawl-%d"}' % self.crawls
        if kind == "empty":
            return 200, "application/json", b"[]"

        page = {"serial": next(self._serials), "html": MARKUP * (size // len(MARKUP))}
        self.answers.add(line_of({"input": {"url": url}, **page}))
        if kind == "html":
            return 200, "text/html", "{serial} {html}".format(**page).encode()
        return 200, "application/json", json.dumps(page, indent=1, ensure_ascii=False).encode()


class Receiver(HttpServer):
    """Keeps the webhooks of each job. While `busy`, it gives 503; at /hang, no answer."""

    def __init__(self):
        self.busy, self.webhooks = False, defaultdict(list)
        super().__init__()
        self.url = f"http://127.0.0.1:{self.port}"

    async def answer(self, head, body, writer):
        if head.startswith("POST /hang"):
            await asyncio.Event().wait()
        if self.busy:
            return 503, "text/plain", b"busy"
        lines = [line_of(record) for record in json.loads(body)]
        self.webhooks[header(head, "X-Snapshot-Id")].append((header(head, "Webhook-Id"), lines))
        return 200, "text/plain", b""
