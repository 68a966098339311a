"""A stand-in for Crawl4AI's server, whose answers have the shapes of version 0.9's."""

import json
import uuid

from .json_backend import JsonBackend
from .site import headers_of, status_of

TOKEN = "own-token"
FAILURE = 500, {"error": "Internal server error", "correlation_id": "0" * 12}


def _result(url, html):
    """A host named "down" cannot be reached. Of a redirect, only one field has the last status."""
    result = {"url": url, "html": "", "success": False, "metadata": None}
    result |= dict.fromkeys(("response_headers", "status_code", "redirected_status_code"))
    if "//down." in url:
        return result
    first = 301 if "/moved/" in url else status_of(url)
    return result | {
        "html": html,
        "success": first not in (403, 429, 503),
        "metadata": {"title": "Page"},
        "response_headers": {"location": "/"} if first == 301 else headers_of(url),
        "status_code": first,
        "redirected_status_code": None if url.startswith("raw:") else status_of(url),
    }


class Crawl4ai(JsonBackend):
    """A test moves the `jobs` on. The path `held` is answered only after release()."""

    def __init__(self):
        super().__init__()
        self.jobs = {}
        self.results = {}
        self.html = "<h1>Page</h1>"
        self.artifacts = set()
        self.held = None
        self.answer = self._route

    async def _answer(self, seen, query, releases, reader, writer):
        if seen.target == self.held:
            await self._await_release(releases, reader)
        return await super()._answer(seen, query, releases, reader, writer)

    def _route(self, seen):
        path = seen.target
        directory, _, name = path.rpartition("/")
        if path == "/health":
            return {"status": "ok", "version": "0.9.2"}
        if seen.headers.get("authorization") != f"Bearer {TOKEN}":
            return 401, {"detail": "Authentication required"}
        if path == "/schema":
            return {"browser": {"type": "BrowserConfig"}, "crawler": {"type": "CrawlerRunConfig"}}
        if directory == "/artifacts":
            return b"PNG" if name in self.artifacts else (404, {"detail": "Artifact not found"})
        if directory == "/crawl/job":
            return self._status(name, seen.headers)
        if path in ("/crawl", "/crawl/stream", "/crawl/job"):
            return self._crawl(path, seen.json)
        if path in ("/md", "/html", "/screenshot", "/pdf"):
            return self._page(name, seen.json["url"])
        return 404, {"detail": "Not Found"}

    def _crawl(self, path, body):
        if "urls" not in body:
            return 422, {"detail": [{"type": "missing", "loc": ["body", "urls"]}]}
        results = [_result(url, self.html) for url in body["urls"]]
        whole = {"success": True, "results": results, "server_processing_time_s": 0.5}
        config = body.get("crawler_config", {})
        if path == "/crawl/job":
            job = f"crawl_{uuid.uuid4().hex[:8]}"
            self.jobs[job], self.results[job] = "processing", whole
            return 202, {"task_id": job}
        if path == "/crawl/stream" or config.get("params", config).get("stream"):
            lines = "\n".join(json.dumps(line) for line in [*results, {"status": "completed"}])
            return 200, lines.encode(), {"Content-Type": "application/x-ndjson"}
        return whole if any(result["success"] for result in results) else FAILURE

    def _status(self, job, headers):
        if job not in self.jobs:
            return 404, {"detail": "Task not found"}
        base = f"{headers.get('x-forwarded-proto', 'http')}://{headers['host']}/"
        links = dict.fromkeys(("self", "refresh"), {"href": f"{base}/llm/{job}"})
        ends = {"completed": {"result": self.results[job]}, "failed": {"error": "500"}}
        status = self.jobs[job]
        return {"task_id": job, "status": status, "_links": links} | ends.get(status, {})

    def _page(self, name, url):
        if not _result(url, "")["success"]:
            return FAILURE
        if name in ("md", "html"):
            return {"success": True, "url": url, "markdown" if name == "md" else name: "Page"}
        artifact = uuid.uuid4().hex
        self.artifacts.add(artifact)
        return {
            "success": True,
            name: "UE5H",
            "artifact_id": artifact,
            "url": f"/artifacts/{artifact}",
        }
