"""A gate with routes for jobs, its runners, and a customer's calls."""

import os
import signal

from .admin import OPERATING, PREFIX, Admin
from .gate import KEY, SECRET
from .system import BUILD, PATIENCE, kill_group, spawn, wait_for

BASE = "/datasets/v3"
ROUTES = """{operating}
location {base}/ {{
    scrapegate_jobs spool={spool} {options};
    scrapegate_dataset pages scrape=http://127.0.0.1:{port}{scrape} {dataset};
    client_max_body_size 1g;
    {inside}
}}
{server}"""


def urls(count):
    return [{"url": f"https://example.com/{n}"} for n in range(count)]


def inputs_of(records):
    return [record["input"] for record in records]


def routes(gate, options="", dataset="", scrape="/scrape", inside="", server="", spool=None):
    """The text for the gate's `server`. A released build gets the operating.conf beside it."""
    build = gate.settings["build"]
    operating = OPERATING if build == BUILD else f"include {build.parent}/conf/operating.conf;"
    spool = spool or gate.directory / "spool"
    spool.mkdir(exist_ok=True)
    given = locals()
    return ROUTES.format(base=BASE, port=gate.port, **given)


class Runner:
    def __init__(self, gate, *options, token="admin.token", wrapper=(), build=BUILD, **environment):
        self.log_file = gate.directory / "runner.log"
        admin = f"http://127.0.0.1:{gate.port}{PREFIX}"
        command = [build / "scrapegate", "runner", "--admin", admin, "--token-file", token]
        with self.log_file.open("a") as log:
            self.process = spawn(
                *wrapper, *command, *options,
                cwd=gate.directory, stderr=log, env=os.environ | environment,
            )  # fmt: skip
        try:
            wait_for(lambda: Admin(gate).get("/health").json["runner"], "the runner")
        except BaseException:
            self.kill()
            raise

    def log(self):
        return self.log_file.read_text(errors="replace")

    def signal(self, name):
        self.process.send_signal(getattr(signal, name))

    def drain(self):
        self.signal("SIGTERM")
        assert self.process.wait(PATIENCE) == 0

    def kill(self):
        kill_group(self.process)

    def stop(self):
        crashed = self.process.poll() not in (None, 0, -signal.SIGKILL)
        self.kill()
        assert not crashed, self.log()
        assert SECRET not in self.log()
        assert "Sanitizer" not in self.log()


class Customer:
    def __init__(self, gate, key=KEY):
        self.gate, self.key = gate, key

    def get(self, path, **options):
        return self.gate.get(f"{BASE}/{path}", self.key, **options)

    def post(self, path, data=b"", **options):
        return self.gate.post(data, f"{BASE}/{path}", key=self.key, **options)

    def trigger(self, inputs, query=""):
        answer = self.post(f"trigger?{query}", inputs)
        assert answer.status == 200, answer.body
        return answer.json["snapshot_id"]

    def progress(self, job):
        return self.get(f"progress/{job}").json

    def _settled(self, path, pending, within):
        def look():
            shown = self.get(path).json
            return shown["status"] != pending and shown

        return wait_for(look, path, within)

    def finish(self, job, within=PATIENCE):
        return self._settled(f"progress/{job}", "running", within)

    def delivered(self, delivery, within=PATIENCE):
        return self._settled(f"delivery/{delivery}", "pending", within)

    def records(self, job):
        """With those of errors, in the order of `urls`."""
        found = self.get(f"snapshot/{job}?include_errors=true").json
        return sorted(found, key=lambda record: (len(url := record["input"]["url"]), url))

    def run(self, inputs, query=""):
        job = self.trigger(inputs, query)
        self.finish(job)
        return job

    def delete(self, job):
        return self.get(f"snapshot/{job}", method="DELETE")
