"""A site for real browsers to scrape, and for stand-ins to act as if they had.

/status/N answers with that status, /moved/PATH redirects to /PATH, and any other path gets 200.
"""

import re

from .system import Server

RETRY_AFTER = 120


def status_of(url):
    """After any redirect."""
    return int(match[1]) if (match := re.search(r"/status/(\d+)", url)) else 200


def headers_of(url):
    waits = {"retry-after": str(RETRY_AFTER)} if status_of(url) in (429, 503) else {}
    return {"content-type": "text/html"} | waits


class Site(Server):
    """Pages whose text exists only once their script has run."""

    async def serve(self, reader, writer):
        path = (await reader.readuntil(b"\r\n\r\n")).split()[1].decode()
        text = "'x'.repeat(12600000)" if path == "/huge" else "'made at ' + location.pathname"
        page = f"<p id=rendered hidden></p><script>rendered.textContent = {text}</script>"
        status, headers = status_of(path), headers_of(path)
        if path.startswith("/moved/"):
            status, headers = 301, {"location": path.removeprefix("/moved")}
        head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        writer.write(f"HTTP/1.0 {status} X\r\n{head}\r\n{page}".encode())
