"""A backend that records what reaches it and answers as the query says.

size=N     bytes of body; 2 if absent       status=N        200 if absent
framing=   length, chunked or close         header=NAME:V   one more header
delay=MS   wait before answering            hold            wait for release() before answering
stall      wait for release() after the body, before its end
abort      hang up after the body, before its end
"""

import asyncio
import contextlib
import json
from dataclasses import dataclass
from urllib.parse import parse_qs

from .system import Server, wait_for

_PATTERN = bytes(33 + i * 7 % 89 for i in range(251)) * 256


def content(size):
    return (_PATTERN * (size // len(_PATTERN) + 1))[:size]


@dataclass
class Seen:
    head: str
    target: str
    headers: dict
    body: bytes
    sent: int = 0
    ended: bool = False
    dropped: bool = False

    @property
    def json(self):
        return json.loads(self.body)


class Backend(Server):
    def __init__(self):
        self.seen = []
        self.active = 0
        self.peak = 0
        self._releases = 0
        super().__init__()

    def began(self):
        self.peak = max(self.peak, self.active)

    def release(self):
        self._releases += 1

    def wait_active(self, count):
        wait_for(lambda: self.active == count, f"{count} active requests")

    async def serve(self, reader, writer):
        while True:
            seen = await self._read(reader)
            query = parse_qs(seen.target.partition("?")[2], keep_blank_values=True)
            releases = self._releases
            self.seen.append(seen)
            self.active += 1
            self.began()
            try:
                end = await self._answer(seen, query, releases, reader, writer)
            except OSError:
                seen.dropped = True
                return
            finally:
                # Before the last byte, so that the gate cannot be ahead of this count.
                self.active -= 1
                seen.ended = True
            writer.write(end or b"")
            if end is None or seen.headers.get("connection") == "close":
                return

    async def _read(self, reader):
        head = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1")
        line, *fields = head.rstrip("\r\n").split("\r\n")
        headers = {n.lower(): v.strip() for n, _, v in (f.partition(":") for f in fields)}
        body = await reader.readexactly(int(headers.get("content-length", 0)))
        while "transfer-encoding" in headers:
            size = int(await reader.readline(), 16)
            body += (await reader.readexactly(size + 2))[:-2]
            if size == 0:
                break
        return Seen(head, line.split(" ")[1], headers, body)

    async def _work(self, seconds, reader):
        """Stops at once if the gate hangs up."""
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(reader.read(1), seconds)
            raise ConnectionResetError

    async def _await_release(self, releases, reader):
        while self._releases == releases:
            if reader.at_eof() or reader.exception():
                raise ConnectionResetError
            await asyncio.sleep(0.005)

    async def _answer(self, seen, query, releases, reader, writer):
        """Sends all but the end, and returns that; None ends the connection."""

        def option(name, default):
            return query.get(name, [default])[0]

        if "delay" in query:
            await self._work(int(option("delay", 0)) / 1000, reader)
        if "hold" in query:
            await self._await_release(releases, reader)

        extra = "".join(f"{header}\r\n" for header in query.get("header", []))
        if "upgrade" in seen.headers:
            return await self._echo(extra, reader, writer)

        size, status = int(option("size", 2)), int(option("status", 200))
        framing = option("framing", "length")
        frame = {
            "length": f"Content-Length: {size}",
            "chunked": "Transfer-Encoding: chunked",
            "close": "Connection: close",
        }[framing]
        kind = "" if "Content-Type:" in extra else "Content-Type: text/html\r\n"
        pending = f"HTTP/1.1 {status} X\r\n{kind}{frame}\r\n{extra}\r\n".encode()
        if seen.head.startswith("HEAD") or status in (204, 304):
            return pending

        while seen.sent < size:
            piece = _PATTERN[: size - seen.sent]
            if seen.sent:
                writer.write(pending)
                await writer.drain()
                pending = b""
            pending += b"%x\r\n%s\r\n" % (len(piece), piece) if framing == "chunked" else piece
            seen.sent += len(piece)

        if "stall" in query or "abort" in query or framing == "close":
            keep = 1 if framing == "length" else 0
            writer.write(pending[: len(pending) - keep])
            pending = pending[len(pending) - keep :]
            await writer.drain()
        if "stall" in query:
            await self._await_release(releases, reader)
        if "abort" in query or framing == "close":
            return None
        return pending + (b"0\r\n\r\n" if framing == "chunked" else b"")

    async def _echo(self, extra, reader, writer):
        head = f"HTTP/1.1 101 X\r\nUpgrade: websocket\r\nConnection: upgrade\r\n{extra}\r\n"
        writer.write(head.encode())
        with contextlib.suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)
