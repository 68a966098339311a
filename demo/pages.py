"""A site to scrape offline: a page, a slow page and one that is too large."""

import contextlib
import time
from http.server import BaseHTTPRequestHandler

PAGE = b"<!doctype html><title>Demo</title><h1>Scraped through scrapegate</h1>\n"
HUGE = 12 * 1024 * 1024


class Pages(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        if self.path not in ("/", "/slow", "/huge"):
            self.send_error(404)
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
