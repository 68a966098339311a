"""A backend whose answers a test computes."""

import asyncio
import json

from .backend import Backend


class JsonBackend(Backend):
    """Set `answer(seen)` to give JSON, bytes, or a pair with the status first; and `delay`."""

    def __init__(self):
        self.answer = lambda seen: {}
        self.delay = 0
        super().__init__()

    async def _answer(self, seen, query, releases, reader, writer):
        await asyncio.sleep(self.delay)
        result = self.answer(seen)
        status, body = result if isinstance(result, tuple) else (200, result)
        kind = "text/html" if isinstance(body, bytes) else "application/json"
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        head = f"HTTP/1.1 {status} X\r\nContent-Type: {kind}\r\nContent-Length: {len(body)}\r\n\r\n"
        return head.encode() + body
