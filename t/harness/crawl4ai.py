"""A stand-in for Crawl4AI's server, whose answers have the shapes of version 0.9's."""

import json
import uuid

from .json_backend import JsonBackend

TOKEN = "own-token"


def _results(urls):
    pages = [{"url": url, "html": "<h1>Page</h1>", "success": True} for url in urls]
    return {"success": True, "results": pages}


class Crawl4ai(JsonBackend):
    """A test moves the `jobs` on. The path `held` is answered only after release()."""

    def __init__(self):
        super().__init__()
        self.jobs = {}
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
        if path == "/crawl/job":
            job = f"crawl_{uuid.uuid4().hex[:8]}"
            self.jobs[job] = "processing"
            return 202, {"task_id": job}
        if path == "/crawl/stream":
            lines = [*_results(body["urls"])["results"], {"status": "completed"}]
            return "\n".join(json.dumps(line) for line in lines).encode()
        return _results(body["urls"])

    def _status(self, job, headers):
        if job not in self.jobs:
            return 404, {"detail": "Task not found"}
        base = f"{headers.get('x-forwarded-proto', 'http')}://{headers['host']}/"
        links = dict.fromkeys(("self", "refresh"), {"href": f"{base}/llm/{job}"})
        return {"task_id": job, "status": self.jobs[job], "_links": links}

    def _page(self, name, url):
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
