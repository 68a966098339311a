"""A backend whose answers a test computes."""

import asyncio
import json

from .backend import Backend


class JsonBackend(Backend):
    """Set `answer(seen)` to give JSON or bytes, or (status, that[, headers]); and `delay`."""

    def __init__(self):
        self.answer = lambda seen: {}
        self.delay = 0
        super().__init__()

    async def _answer(self, seen, query, releases, reader, writer):
        await asyncio.sleep(self.delay)
        result = self.answer(seen)
        status, body, *more = result if isinstance(result, tuple) else (200, result)
        kind = "text/html" if isinstance(body, bytes) else "application/json"
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        headers = {"Content-Type": kind, "Content-Length": len(body)}
        headers |= {name.title(): value for name, value in dict(*more).items()}
        head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        return f"HTTP/1.1 {status} X\r\n{head}\r\n".encode() + body
