"""The scraper behind the gates, and the receiver of their deliveries."""

import asyncio
import base64
import hmac
import json
import math

from harness.backend import Backend
from harness.json_backend import JsonBackend


class Scraper(Backend):
    """A Backend that also has /scrape for batches, and /start and /jobs/ID for its own jobs.

    /scrape answers `permits` more times and then waits. Each answer has the current `label`.
    """

    def __init__(self):
        self.label, self.permits, self.jobs = "old", math.inf, {}
        super().__init__()

    async def _answer(self, seen, query, releases, reader, writer):
        if seen.target == "/scrape":
            while self.permits < 1 and not reader.at_eof():
                await asyncio.sleep(0.005)
            if reader.at_eof():
                raise ConnectionResetError
            self.permits -= 1
            result = {"page": seen.json["url"], "by": self.label}
        elif seen.target == "/start":
            result = {"id": f"crawl{len(self.jobs)}"}
            self.jobs[result["id"]] = {"status": "running"}
        elif seen.target.startswith("/jobs/"):
            result = self.jobs[seen.target.removeprefix("/jobs/")]
        else:
            return await super()._answer(seen, query, releases, reader, writer)
        body = json.dumps(result)
        head = f"HTTP/1.1 200 X\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
        return f"{head}\r\n\r\n{body}".encode()


def records(inputs, by="old"):
    """What a batch stores of the scraper's answers."""
    return [{"input": one, "page": one["url"], "by": by} for one in inputs]


class Receiver(JsonBackend):
    """Answers with its `status`, and keeps in `accepted` the requests that got 200."""

    def __init__(self):
        super().__init__()
        self.status, self.accepted, self.answer = 200, [], self._receive
        self.url = f"http://127.0.0.1:{self.port}"

    def _receive(self, seen):
        status = self.status
        self.accepted += [seen] * (status == 200)
        return status, {}


def is_signed(seen, secret):
    head = f"{seen.headers['webhook-id']}.{seen.headers['webhook-timestamp']}."
    key = base64.b64decode(secret.removeprefix("whsec_"))
    mac = hmac.digest(key, head.encode() + seen.body, "sha256")
    return seen.headers["webhook-signature"] == "v1," + base64.b64encode(mac).decode()
