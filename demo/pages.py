"""A site to scrape offline: pages that are plain, slow, too large, full of images or throttled."""

import contextlib
import threading
import time
from http.server import BaseHTTPRequestHandler

PAGE = b"<!doctype html><title>Demo</title><h1>Scraped through scrapegate</h1>\n"
MIB = 1024 * 1024
BODIES = {
    **dict.fromkeys(("/", "/slow", "/throttled"), PAGE),
    "/huge": PAGE.ljust(12 * MIB),
    "/gallery": PAGE + b"".join(b'<img src="/image?%d">' % number for number in range(40)),
    "/image": bytes(MIB),
}
RETRY_AFTER = 2


class Throttle:
    """Allows two requests, and then none for RETRY_AFTER seconds."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.served = 0
        self.closed_until = 0.0

    def allows(self) -> bool:
        with self.lock:
            if self.served == 2:
                self.served, self.closed_until = 0, time.monotonic() + RETRY_AFTER
            if time.monotonic() < self.closed_until:
                return False
            self.served += 1
            return True


class Pages(BaseHTTPRequestHandler):
    throttle = Throttle()

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        body = BODIES.get(path)
        if body is None:
            self.send_error(404)
            return
        if path == "/throttled" and not self.throttle.allows():
            self.send_response(429)
            self.send_header("Retry-After", str(RETRY_AFTER))
            self.send_header("Content-Length", "0")
            self.end_headers()
            return
        if path == "/slow":
            time.sleep(2)

        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        with contextlib.suppress(OSError):
            self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """Only the gate's log is of interest."""
