"""A small scraper that knows nothing of keys or limits: it fetches the URL it is given."""

import contextlib
import json
import shutil
import urllib.error
import urllib.request
from http.client import HTTPException
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qs, urlsplit

TIMEOUT = 60


class Scraper(BaseHTTPRequestHandler):
    """Answers `GET ...?url=URL` and `POST {"url": URL}` with the page and its status."""

    def do_GET(self) -> None:
        self.scrape(parse_qs(urlsplit(self.path).query).get("url", [""])[0])

    def do_POST(self) -> None:
        try:
            url = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))))["url"]
        except (ValueError, KeyError, TypeError):
            self.fail(400, 'the body must be JSON such as {"url": "https://example.com/"}')
        else:
            self.scrape(str(url))

    def scrape(self, url: str) -> None:
        if not url.lower().startswith(("http://", "https://")):
            self.fail(400, "url must start with http:// or https://")
            return
        try:
            page = urllib.request.urlopen(url, timeout=TIMEOUT)
        except urllib.error.HTTPError as error:
            page = error
        except (OSError, ValueError, HTTPException) as error:
            self.fail(502, f"cannot fetch the URL: {error}")
            return

        # The gate hangs up when it has cut the answer.
        with page, contextlib.suppress(OSError):
            self.send_response(page.status)
            self.send_header("X-Target-Status", str(page.status))
            if retry_after := page.headers["Retry-After"]:
                self.send_header("X-Target-Retry-After", retry_after)
            for name in ("Content-Type", "Content-Length"):
                if name in page.headers:
                    self.send_header(name, page.headers[name])
            self.end_headers()
            shutil.copyfileobj(page, self.wfile)

    def fail(self, status: int, message: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"error": message}).encode() + b"\n")

    def log_message(self, format: str, *args: object) -> None:
        """The gate logs each request."""
