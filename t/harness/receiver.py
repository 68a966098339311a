"""A receiver of webhooks, and a customer's calls for them."""

import asyncio
import base64
import hmac

from .backend import Backend

ALLOW = "deliver_allow=127.0.0.1/32"


class Receiver(Backend):
    """Answers with each status of its `script`, and then with 200. None is no answer.

    A status may also be a pair with one more line for the header.
    """

    tls = None

    def __init__(self, *script):
        self.script, self.accepted = list(script), []
        super().__init__()
        self.url = f"http://127.0.0.1:{self.port}/hook"

    async def serve(self, reader, writer):
        if self.tls:
            await writer.start_tls(self.tls)
        await super().serve(reader, writer)

    async def _answer(self, seen, query, releases, reader, writer):
        status = self.script.pop(0) if self.script else 200
        if status is None:
            await asyncio.wait_for(reader.read(), 600)
            return None
        status, line = status if isinstance(status, tuple) else (status, "Location: /moved")
        self.accepted += [seen] * (status == 200)
        return f"HTTP/1.1 {status} X\r\n{line}\r\nContent-Length: 0\r\n\r\n".encode()

    def records(self):
        return [record for seen in self.accepted for record in seen.json]


def deliver(customer, job, endpoint, destination=None, **options):
    body = {"deliver": {"type": "webhook", "endpoint": endpoint, **(destination or {})}, **options}
    return customer.post(f"deliver/{job}", body).json["delivery_id"]


def signature(seen, secret):
    head = f"{seen.headers['webhook-id']}.{seen.headers['webhook-timestamp']}."
    mac = hmac.digest(base64.b64decode(secret[6:]), head.encode() + seen.body, "sha256")
    return "v1," + base64.b64encode(mac).decode()


def is_signed(seen, *secrets):
    """With exactly these, in this order."""
    return seen.headers["webhook-signature"] == " ".join(signature(seen, one) for one in secrets)
