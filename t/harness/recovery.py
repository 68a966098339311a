"""Makes Redis lose writes, and has a gate scan the spool."""

import contextlib
import json

import redis

from .admin import Admin


def scan(gate):
    """Goes through all pages, as a runner does. Gives how many tasks were restored."""
    admin, cursor, restored = Admin(gate), "", 0
    while cursor is not None:
        answer = admin.post("/work/recover", {"cursor": cursor})
        assert answer.status == 200, answer.body
        cursor, restored = answer.json["next"], restored + answer.json["restored"]
    return restored


@contextlib.contextmanager
def losing(server, pattern="*{~jobs}*"):
    """Redis forgets what was written to those keys in the block, as after a failover."""
    client = redis.Redis(server.host, server.port)
    before = {name: client.dump(name) for name in client.keys(pattern)}
    yield
    with client.pipeline() as together:
        together.delete(*client.keys(pattern))
        for name in filter(before.get, before):
            together.restore(name, 0, before[name], replace=True)
        together.execute()
    client.close()


def directory(gate, job=""):
    return gate.directory / "spool/v1" / job


def checkpoint(gate, job):
    """The task in the job's newest checkpoint."""
    files = [path for path in directory(gate, job).glob("task.*") if path.stat().st_size]
    return json.loads(max(files, key=lambda path: int(path.suffix[1:])).read_text())["task"]


def save(gate, task, number=1, **changes):
    """Writes a checkpoint, as a runner does before it reports."""
    text = json.dumps({"version": 1, "task": task | changes})
    (directory(gate, task["id"]) / f"task.{number}").write_text(text)


def listed(customer):
    """The status of each job. Listing them does not look in the spool."""
    jobs = customer.get("snapshots?limit=1000").json["snapshots"]
    return {job["snapshot_id"]: job["status"] for job in jobs}
