"""A test in the place of a runner, which sees and decides every claim and report."""

import json

from .admin import Admin


def key(name):
    """One of the keys in which Redis has the tasks."""
    return f"sg:{{~jobs}}:v1:{name}"


def edit_task(redis, task_id, **fields):
    """Sets fields of a stored task; None removes one."""
    task = json.loads(redis.client.hget(key("tasks"), task_id)) | fields
    kept = {name: value for name, value in task.items() if value is not None}
    redis.client.hset(key("tasks"), task_id, json.dumps(kept, ensure_ascii=False))


class Worker:
    def __init__(self, gate, name="0123456789abcdef"):
        self.admin, self.name = Admin(gate), name
        self.claim(0)

    def claim(self, most=64):
        answer = self.admin.post("/work", {"most": most})
        assert answer.status == 200, answer.body
        return [turn["task"] for turn in answer.json["turns"]]

    def claim_all(self):
        return [task for tasks in iter(self.claim, []) for task in tasks]

    def renew(self, tasks=()):
        """Gives the ids of those that are to be reported."""
        ids = {task["entry"]: task["id"] for task in tasks}
        answer = self.admin.post("/work/renew", {"runner": self.name, "entries": list(ids)})
        assert answer.status == 200, answer.body
        return [ids[entry] for entry in answer.json["report"]]

    def put(self, task, state=None, **outcome):
        body = {"turn": task["turn"], "state": state or {}, **outcome}
        return self.admin.put(f"/work/{task['id']}", body)

    def report(self, task, state=None, **outcome):
        answer = self.put(task, state, **outcome)
        assert answer.status == 200, answer.body
        return answer.json
