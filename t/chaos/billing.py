"""What a workspace's history says was charged, for comparing with its balance."""

from harness.admin import Admin
from harness.system import wait_for

DIMENSIONS = ("", "&by=key", "&by=outcome", "&by=domain")


def _get(gate, path):
    """The gate may still be finding its Redis."""

    def ask():
        answer = Admin(gate).get(path)
        return answer.status != 503 and [answer]

    return wait_for(ask, path)[0]


def _get_json(gate, path):
    return _get(gate, path).json


def history_sums(gate, workspace, get=_get_json):
    """The period's credits: in all, and summed over each dimension."""
    sums = []
    for by in DIMENSIONS:
        rows, cursor = [], ""
        while cursor is not None:
            path = f"/workspaces/{workspace}/history?limit=1000{by}"
            page = get(gate, path + (cursor and f"&cursor={cursor}"))
            rows += page["rows"]
            cursor = page["next"]
        sums.append(sum(row["credits"] for row in rows))
    return sums


def explained_cost(gate, workspace, job):
    answer = _get(gate, f"/workspaces/{workspace}/requests/{job}")
    return answer.json["cost"] if answer.status == 200 else 0
