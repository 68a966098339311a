"""A stand-in for Scrapyd, whose answers have the shapes of version 1.6's."""

import base64
import uuid
from urllib.parse import parse_qsl

from .json_backend import JsonBackend

TOKEN = base64.b64encode(b"own:password").decode()


class Scrapyd(JsonBackend):
    """Has the project "demo" with the spider "page". A test moves the `jobs` on."""

    def __init__(self):
        super().__init__()
        self.jobs = {}
        self.answer = self._route

    def restart(self):
        """Only the queue is on disk."""
        self.jobs = {job: state for job, state in self.jobs.items() if state == "pending"}

    def _route(self, seen):
        path, _, query = seen.target.partition("?")
        if seen.headers.get("authorization") != f"Basic {TOKEN}":
            return 401, b"Unauthorized"
        if not path.endswith(".json"):
            return self._file(path)
        # The first copy counts, and the query comes before the body.
        fields = dict(reversed(parse_qsl(query) + parse_qsl(seen.body.decode())))
        return {"status": "ok", "node_name": str(self.port)} | self._call(path, fields)

    def _file(self, path):
        job = path.rpartition("/")[2].partition(".")[0]
        if self.jobs.get(job) in ("running", "finished"):
            return b'{"h1": "Page"}\n'
        return 404, b"<h1>No Such Resource</h1>"

    def _call(self, path, fields):
        if fields.get("project", "demo") != "demo":
            return {"status": "error", "message": f"project '{fields['project']}' not found"}
        if path == "/schedule.json":
            job = uuid.uuid4().hex
            self.jobs[job] = "pending"
            return {"jobid": job}
        if path == "/status.json":
            return {"currstate": self.jobs.get(fields["job"])}
        if path == "/cancel.json":
            return {"prevstate": self._cancel(fields["job"])}
        states = list(self.jobs.values())
        return {
            "/listprojects.json": {"projects": ["demo"]},
            "/listspiders.json": {"spiders": ["page"]},
            "/listversions.json": {"versions": []},
            "/daemonstatus.json": {s: states.count(s) for s in ("pending", "running", "finished")},
        }[path]

    def _cancel(self, job):
        state = self.jobs.get(job)
        if state == "pending":
            del self.jobs[job]
        elif state == "running":
            self.jobs[job] = "finished"
        return None if state == "finished" else state
