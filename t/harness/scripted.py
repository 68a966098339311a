"""A backend that sends the bytes that a test gives it, and can stop between them."""

import json
from dataclasses import dataclass, field

from .backend import Backend

PAUSE = object()
ABORT = object()


@dataclass
class Script:
    """A piece is bytes, JSON, PAUSE to wait for release(), or ABORT to hang up."""

    pieces: list[object]
    status: int = 200
    kind: str = "application/json"
    framing: str = "length"
    headers: list[str] = field(default_factory=list)


def encode(piece: object) -> bytes:
    return piece if isinstance(piece, bytes) else json.dumps(piece).encode()


class ScriptedBackend(Backend):
    def will_send(self, *pieces: object, **options) -> bytes:
        """Sets the answer to every request from now on, and returns its body."""
        pieces = [piece if piece in (PAUSE, ABORT) else encode(piece) for piece in pieces]
        self.script = Script(pieces, **options)
        self.body = b"".join(piece for piece in pieces if isinstance(piece, bytes))
        return self.body

    async def _answer(self, seen, query, releases, reader, writer):
        if "upgrade" in seen.headers:
            return await super()._answer(seen, query, releases, reader, writer)
        script = self.script
        chunked = script.framing == "chunked"
        frame = {
            "length": f"Content-Length: {len(self.body)}",
            "chunked": "Transfer-Encoding: chunked",
            "close": "Connection: close",
        }[script.framing]
        head = [f"HTTP/1.1 {script.status} X", f"Content-Type: {script.kind}", frame]
        writer.write("\r\n".join([*head, *script.headers, "", ""]).encode())
        if seen.head.startswith("HEAD") or script.status in (204, 304):
            return b""
        for piece in script.pieces:
            if piece is ABORT:
                return None
            if piece is PAUSE:
                await self._await_release(releases, reader)
                releases += 1
            elif piece:
                writer.write(b"%x\r\n%s\r\n" % (len(piece), piece) if chunked else piece)
                await writer.drain()
                seen.sent += len(piece)
        return {"length": b"", "chunked": b"0\r\n\r\n", "close": None}[script.framing]
