"""A small scraper that knows nothing of keys or limits: it fetches the URL it is given."""

import contextlib
import json
import re
import urllib.error
import urllib.request
from base64 import b64encode
from http.client import HTTPException, HTTPResponse
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qs, urljoin, urlsplit

TIMEOUT = 60
MAX_PAGE = 64 * 1024 * 1024
MAX_IMAGES = 100
FETCH_ERRORS = (OSError, ValueError, HTTPException)


class Proxy(urllib.request.ProxyHandler):
    """Unlike urllib's own, it lets no request go round the proxy, whatever no_proxy says."""

    def proxy_open(self, request: urllib.request.Request, proxy: str, type: str) -> None:
        ticket, _, address = urlsplit(proxy).netloc.rpartition("@")
        request.add_header("Proxy-Authorization", f"Basic {b64encode(ticket.encode()).decode()}")
        request.set_proxy(address, "http")


def read(response: HTTPResponse) -> bytearray:
    """As a browser does, it keeps what has come before a connection is cut."""
    body = bytearray()
    with response, contextlib.suppress(*FETCH_ERRORS):
        while len(body) < MAX_PAGE and (part := response.read1(1 << 16)):
            body += part
    return body


def load_images(opener: urllib.request.OpenerDirector, url: str, page: bytearray) -> None:
    for source in re.findall(rb'<img src="(/[^"]*)"', page)[:MAX_IMAGES]:
        with contextlib.suppress(*FETCH_ERRORS):
            read(opener.open(urljoin(url, source.decode()), timeout=TIMEOUT))


class Scraper(BaseHTTPRequestHandler):
    """Answers `GET ...?url=URL` and `POST {"url": URL}` with the page and its status.

    With `"jsRendering": true` it also loads the page's images. It uses the proxy in X-Egress-Proxy.
    """

    def do_GET(self) -> None:
        self.scrape(parse_qs(urlsplit(self.path).query).get("url", [""])[0], render=False)

    def do_POST(self) -> None:
        try:
            fields = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))))
            url = fields["url"]
        except (ValueError, KeyError, TypeError):
            self.fail(400, 'the body must be JSON such as {"url": "https://example.com/"}')
        else:
            self.scrape(str(url), render=fields.get("jsRendering") is True)

    def opener(self) -> urllib.request.OpenerDirector:
        if proxy := str(self.headers.get("X-Egress-Proxy", "")):
            return urllib.request.build_opener(
                Proxy(dict.fromkeys(("http", "https", "ftp"), proxy))
            )
        return urllib.request.build_opener()

    def scrape(self, url: str, render: bool) -> None:
        if not url.lower().startswith(("http://", "https://")):
            self.fail(400, "url must start with http:// or https://")
            return
        opener = self.opener()
        try:
            page = opener.open(url, timeout=TIMEOUT)
        except urllib.error.HTTPError as error:
            page = error
        except FETCH_ERRORS as error:
            self.fail(502, f"cannot fetch the URL: {error}")
            return
        body = read(page)
        if render:
            load_images(opener, page.url, body)

        # The gate hangs up when it has cut the answer.
        with contextlib.suppress(OSError):
            self.send_response(page.status)
            self.send_header("X-Target-Status", str(page.status))
            if retry_after := page.headers["Retry-After"]:
                self.send_header("X-Target-Retry-After", retry_after)
            if content_type := page.headers["Content-Type"]:
                self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    def fail(self, status: int, message: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"error": message}).encode() + b"\n")

    def log_message(self, format: str, *args: object) -> None:
        """The gate logs each request."""
