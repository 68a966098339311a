"""Turns scrapegate's day.closed events into Stripe meter events. See billing.md."""

import argparse
import base64
import contextlib
import hmac
import json
import sqlite3
import time
import urllib.error
import urllib.parse
import urllib.request
from datetime import datetime
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

MAX_BODY = 65536
MAX_AGE = 300  # seconds; an older signature may be a replay


def is_signed(headers: Message, body: bytes, secret: str) -> bool:
    sent = headers.get("Webhook-Timestamp", "")
    if not sent.isdecimal() or len(sent) > 12 or abs(time.time() - int(sent)) > MAX_AGE:
        return False
    key = base64.b64decode(secret.removeprefix("whsec_"))
    mac = hmac.digest(key, f"{headers.get('Webhook-Id')}.{sent}.".encode() + body, "sha256")
    given = headers.get("Webhook-Signature", "").encode().split()
    return any(hmac.compare_digest(one, b"v1," + base64.b64encode(mac)) for one in given)


def send_to_stripe(event: dict[str, Any], options: argparse.Namespace) -> None:
    """Raises OSError unless Stripe has the event afterwards."""
    form = {
        "event_name": options.meter,
        "identifier": event["id"],
        # The day's last second, since the event's own time may begin the next period.
        "timestamp": int(datetime.fromisoformat(event["time"]).timestamp()) - 1,
        "payload[stripe_customer_id]": event["metadata"]["stripe_customer"],
        "payload[value]": event["data"]["credits"],
    }
    request = urllib.request.Request(
        f"{options.stripe}/v1/billing/meter_events",
        urllib.parse.urlencode(form).encode(),
        {"Authorization": f"Bearer {options.stripe_key_file.read_text().strip()}"},
    )
    try:
        urllib.request.urlopen(request, timeout=20).close()
    except urllib.error.HTTPError as error:
        said = error.read().decode(errors="replace")
        if error.code != 400 or f"already exists with identifier {event['id']}" not in said:
            raise OSError(f"Stripe answered {error.code}: {said}") from error


def handle(event: dict[str, Any], options: argparse.Namespace) -> None:
    if event["type"] != "day.closed" or event["data"]["credits"] == 0:
        return
    if "stripe_customer" not in event["metadata"]:
        return
    # Stripe is sure to remember an identifier for only 24 hours.
    with contextlib.closing(sqlite3.connect(options.database, isolation_level=None)) as database:
        database.execute("CREATE TABLE IF NOT EXISTS sent (id TEXT PRIMARY KEY)")
        if not database.execute("SELECT 1 FROM sent WHERE id = ?", [event["id"]]).fetchone():
            send_to_stripe(event, options)
            database.execute("INSERT OR IGNORE INTO sent VALUES (?)", [event["id"]])


class Handler(BaseHTTPRequestHandler):
    options: argparse.Namespace
    timeout = 30

    def do_POST(self) -> None:
        self.send_response(self.receive())
        self.end_headers()

    def receive(self) -> int:
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal() or len(length) > 12 or int(length) > MAX_BODY:
            return 400
        body = self.rfile.read(int(length))
        if not is_signed(self.headers, body, self.options.secret_file.read_text().strip()):
            return 401
        try:
            handle(json.loads(body), self.options)
        except (OSError, sqlite3.Error) as error:
            self.log_error("%s", error)
            return 502  # so the runner tries again
        return 204


class Server(ThreadingHTTPServer):
    request_queue_size = 128


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, required=True, help="on 127.0.0.1")
    parser.add_argument("--secret-file", type=Path, required=True, help="of scrapegate_events")
    parser.add_argument("--stripe", required=True, help="the URL of Stripe's API")
    parser.add_argument("--stripe-key-file", type=Path, required=True)
    parser.add_argument("--meter", default="credits", help="the meter's event name")
    parser.add_argument("--database", default="sent.sqlite3", help="for the ids that were sent")
    Handler.options = parser.parse_args()
    Server(("127.0.0.1", Handler.options.port), Handler).serve_forever()


if __name__ == "__main__":
    main()
