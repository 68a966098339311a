"""A site to scrape offline: a page, a slow page, one that is too large, and one that throttles."""

import contextlib
import threading
import time
from http.server import BaseHTTPRequestHandler

PAGE = b"<!doctype html><title>Demo</title><h1>Scraped through scrapegate</h1>\n"
HUGE = 12 * 1024 * 1024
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
        if self.path not in ("/", "/slow", "/huge", "/throttled"):
            self.send_error(404)
            return
        if self.path == "/throttled" and not self.throttle.allows():
            self.send_response(429)
            self.send_header("Retry-After", str(RETRY_AFTER))
            self.send_header("Content-Length", "0")
            self.end_headers()
            return
        if self.path == "/slow":
            time.sleep(2)
        body = PAGE.ljust(HUGE) if self.path == "/huge" else PAGE

        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        with contextlib.suppress(OSError):
            self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """Only the gate's log is of interest."""
