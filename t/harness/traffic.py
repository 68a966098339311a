"""Light traffic of many customers to many sites, and the backend's own record of it.

Everything runs in the event loop of the in-process servers, on one clock.
"""

import asyncio
import bisect
import contextlib
import itertools
import random
import re
import time
from dataclasses import dataclass

from .backend import Backend
from .sharing import key
from .system import PATIENCE, server_loop

# What a route needs, so that the backend learns whose scrape it is, and of which site.
TELLING = """scrapegate_target url query:url;
    proxy_set_header X-Workspace $scrapegate_workspace;
    proxy_set_header X-Site $scrapegate_target;
    proxy_set_header Connection "";"""

# The gate frees a place when it hangs up on the backend, which may notice that so much later.
NOTICED = 0.25


@dataclass
class Scrape:
    workspace: str
    site: str
    path: str
    began: float
    ended: float = float("inf")
    dropped: bool = False


class Sites(Backend):
    """A scrape takes `seconds` give or take a fifth, unless it has `hold` or `delay=MS`.

    The sites in `refusals` answer 429, with those header lines.
    """

    def __init__(self, seconds):
        self.seconds, self.refusals, self.scrapes = seconds, {}, []
        self._random = random.Random(1)
        super().__init__()

    async def _answer(self, seen, query, releases, reader, writer):
        whose, site = seen.headers["x-workspace"], seen.headers["x-site"]
        scrape = Scrape(whose, site, seen.target.partition("?")[0], time.monotonic())
        self.scrapes.append(scrape)
        self.seen.clear()
        try:
            if "hold" in query:
                await self._await_release(releases, reader)
            elif "delay" in query:
                await self._work(int(query["delay"][0]) / 1000, reader)
            elif self.seconds:
                await self._work(self.seconds * self._random.uniform(0.8, 1.2), reader)
        finally:
            scrape.ended = time.monotonic()
            scrape.dropped = reader.at_eof() or bool(reader.exception())
        status = f"429 X\r\n{self.refusals[site]}" if site in self.refusals else "200 OK\r\n"
        head = f"HTTP/1.1 {status}Content-Type: application/json\r\nContent-Length: 18\r\n\r\n"
        return head.encode() + b'{"title":"A page"}'

    def of(self, **wanted):
        return [x for x in self.scrapes if all(getattr(x, n) == v for n, v in wanted.items())]


def in_flight(scrapes, start, end):
    """The mean over that time."""
    return sum(max(min(x.ended, end) - max(x.began, start), 0) for x in scrapes) / (end - start)


def began_between(scrapes, start, end):
    return [scrape for scrape in scrapes if start <= scrape.began < end]


def counts_in_flight(scrapes):
    """Each scrape's beginning, and how many were surely in flight then."""
    spans = sorted((x.began, max(x.ended - NOTICED * x.dropped, x.began)) for x in scrapes)
    ends = sorted(end for _, end in spans)
    return [(at, n - bisect.bisect_right(ends, at)) for n, (at, _) in enumerate(spans, 1)]


def counts_by_second(scrapes):
    """Each scrape's beginning, and how many began in the second from then."""
    times = sorted(scrape.began for scrape in scrapes)
    return [(at, bisect.bisect_left(times, at + 1) - n) for n, at in enumerate(times)]


@dataclass
class Call:
    workspace: str
    sent: float
    ended: float
    status: int  # 0 if the connection broke, or the client hung up


class Clients:
    """Each client has one connection, and sends its next request when it has an answer."""

    def __init__(self):
        self.calls, self._tasks, self._numbers = [], [], itertools.count()

    def add(self, gates, count, workspace, site, path="/scrape?", pause=0, patience=None):
        """The clients are spread over the gates. `patience()` gives seconds until a hang-up.

        `pause` follows each 200. A "{}" in `site` is another number in each request.
        """
        request = f"GET {path}&url=https://{site}/ HTTP/1.1\r\nHost: gate\r\n"
        request += f"X-Api-Key: {key(workspace)}\r\n\r\n"

        async def start():
            for _ in range(count):
                port = gates[len(self._tasks) % len(gates)].port
                client = self._client(port, workspace, request, pause, patience)
                self._tasks.append(asyncio.create_task(client))

        asyncio.run_coroutine_threadsafe(start(), server_loop()).result(PATIENCE)

    async def _client(self, port, workspace, request, pause, patience):
        writer = None
        try:
            while True:
                sent, status, stays = time.monotonic(), 0, False
                with contextlib.suppress(OSError, asyncio.IncompleteReadError):
                    async with asyncio.timeout(patience and patience()):
                        if writer is None:
                            reader, writer = await asyncio.open_connection("127.0.0.1", port)
                        writer.write(request.format(next(self._numbers)).encode())
                        status, stays = await self._read(reader)
                self.calls.append(Call(workspace, sent, time.monotonic(), status))
                if writer and not stays:
                    writer = writer.close()
                await asyncio.sleep(pause if status == 200 else 0.1)
        finally:
            if writer:
                writer.close()

    async def _read(self, reader):
        """The status, and whether the connection can be used again."""
        head = await reader.readuntil(b"\r\n\r\n")
        if length := re.search(rb"Content-Length: (\d+)", head):
            await reader.readexactly(int(length[1]))
        else:
            await reader.readuntil(b"\r\n0\r\n")
            while await reader.readuntil(b"\r\n") != b"\r\n":
                pass
        return int(head[9:12]), b"Connection: close" not in head

    def stop(self):
        """Hangs up on whatever is under way."""

        async def cancel():
            for task in self._tasks:
                task.cancel()
            ends = await asyncio.gather(*self._tasks, return_exceptions=True)
            self._tasks.clear()
            for end in ends:
                if isinstance(end, Exception):
                    raise end

        asyncio.run_coroutine_threadsafe(cancel(), server_loop()).result(PATIENCE)
