"""A stand-in for self-hosted Firecrawl with EXPRESS_TRUST_PROXY=1, in the shapes of its API v2."""

import base64
import hashlib
import json
import re
import uuid
from urllib.parse import parse_qsl

from .json_backend import JsonBackend
from .site import status_of

WEBSOCKET_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
TEXT_FRAME, CLOSE_FRAME = 0x81, 0x88

# A page of results, which Firecrawl ends at 100 documents or 10 MiB.
PAGE_SIZE = 2

# The part of its strict schemas that the tests use.
SCRAPE = {"formats": list, "timeout": int, "waitFor": int, "origin": str}
SCHEMAS = {
    "/v2/scrape": SCRAPE | {"url": str},
    "/v2/batch/scrape": SCRAPE | {"urls": list, "maxConcurrency": int},
    "/v2/crawl": {"url": str, "limit": int, "maxConcurrency": int, "origin": str},
    "/v2/map": {"url": str, "limit": int, "timeout": int, "origin": str},
    "/v2/search": {"query": str, "limit": int, "sources": list, "timeout": int, "origin": str},
}


def document(url, meta_tags=()):
    """Firecrawl's own fields replace the page's meta tags of the same names."""
    own = {"sourceURL": url, "statusCode": status_of(url)}
    return {"markdown": url, "metadata": dict(meta_tags) | own}


def frame(kind, payload):
    size = len(payload)
    return bytes([kind, size] if size < 126 else [kind, 126, *size.to_bytes(2)]) + payload


class Firecrawl(JsonBackend):
    """Every site has three pages. A new job has `first_status`, and a test moves the `jobs` on."""

    def __init__(self):
        super().__init__()
        self.jobs = {}
        self.first_status = "completed"
        self.meta_tags = {}
        self.answer = self._route

    def _route(self, seen):
        path, _, query = seen.target.partition("?")
        if path in SCHEMAS:
            return self._post(path, seen)
        name, errors = re.fullmatch(r".*/([-\w]{36})(/errors)?", path).groups()
        job = self.jobs[name]
        if errors:
            return {"errors": [], "robotsBlocked": ["https://a.test/robots"]}
        if not seen.head.startswith("DELETE"):
            return self._status(job, self._link(seen, path), dict(parse_qsl(query)))
        if job["status"] == "completed":
            return 409, {"error": "Crawl is already completed"}
        job["status"] = "cancelled"
        return {"status": "cancelled"}

    def _link(self, seen, path):
        return f"{seen.headers.get('x-forwarded-proto', 'http')}://{seen.headers['host']}{path}"

    def _post(self, path, seen):
        body = seen.json
        if any(type(value) is not SCHEMAS[path].get(name) for name, value in body.items()):
            return 400, {"success": False, "code": "BAD_REQUEST", "error": "Bad Request"}
        if path == "/v2/scrape" and "//down." in body["url"]:
            return {"success": False, "code": "SCRAPE_DNS_RESOLUTION_ERROR", "error": "DNS"}
        if path == "/v2/scrape":
            return {"success": True, "data": document(body["url"], self.meta_tags)}
        if path == "/v2/search":
            found = [{"url": f"https://a.test/{n}"} for n in range(body.get("limit", 10))]
            return {"success": True, "data": dict.fromkeys(body.get("sources", ["web"]), found)}
        urls = body.get("urls") or [f"{body['url']}{n}" for n in range(3)][: body.get("limit")]
        if path == "/v2/map":
            return {"success": True, "links": [{"url": url} for url in urls]}
        name = str(uuid.uuid4())
        self.jobs[name] = {"status": self.first_status, "data": [document(url) for url in urls]}
        return {"success": True, "id": name, "url": self._link(seen, f"{path}/{name}")}

    def _status(self, job, link, query):
        skip, total = int(query.get("skip", 0)), len(job["data"])
        page = job["data"][skip : skip + int(query.get("limit", PAGE_SIZE))]
        status = {"success": True, "status": job["status"], "creditsUsed": -1, "data": page}
        if skip + len(page) < total or job["status"] != "completed":
            status["next"] = f"{link}?skip={skip + len(page)}"
        return status | {"completed": total, "total": total}

    async def _answer(self, seen, query, releases, reader, writer):
        if "upgrade" not in seen.headers or seen.headers.get("connection") != "upgrade":
            return await super()._answer(seen, query, releases, reader, writer)

        digest = hashlib.sha1((seen.headers["sec-websocket-key"] + WEBSOCKET_GUID).encode())
        writer.write(
            b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
            b"Sec-WebSocket-Accept: %s\r\n\r\n" % base64.b64encode(digest.digest())
        )
        writer.write(self._watch(seen.target))
        await reader.read(1)

    def _watch(self, path):
        """A crawl runs to its end. A batch has no such route, so its socket is closed at once."""
        if not path.startswith("/v2/crawl/"):
            return frame(CLOSE_FRAME, b"")
        job = self.jobs[path.rpartition("/")[2]]
        first, *others = job["data"]
        messages = [{"type": "catchup", "data": {"status": "scraping", "data": [first]}}]
        messages += [{"type": "document", "data": each} for each in others]
        job["status"] = "completed"
        frames = [frame(TEXT_FRAME, json.dumps(message).encode()) for message in messages]
        return b"".join(frames) + frame(CLOSE_FRAME, (1000).to_bytes(2) + b'{"type":"done"}')
