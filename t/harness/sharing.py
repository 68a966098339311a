"""Customers who compete for pools and targets."""

import re

from .admin import OPERATING
from .gate import SECRET, TOKENS, key_entry
from .system import wait_for

ROUTE = "scrapegate_fields_in query; scrapegate_target url;"


def key(workspace):
    return f"sk_{SECRET}_{workspace}"


def customers(concurrency, **limits):
    """Accounts with a workspace of each name, on a plan of that many slots."""
    limits["rate"] = "100000/10s"
    return {
        "version": 1,
        "plans": {name: {"concurrency": slots, **limits} for name, slots in concurrency.items()},
        "workspaces": {
            name: {"plan": name, "keys": [key_entry(key(name), "one")]} for name in concurrency
        },
    }


def sharing(*limits, location="", server="", **concurrency):
    """A gate's settings, with those arguments of scrapegate_target_limit."""
    return {
        "accounts": customers(concurrency or {"a": 50, "b": 50}),
        "http": "".join(f"scrapegate_target_limit {limit};" for limit in limits),
        "location": (ROUTE if limits else "") + location,
        "server": OPERATING + server,
    }


def waiting(*gates):
    token = {"Authorization": f"Bearer {TOKENS['metrics']}"}
    pages = (gate.get("/scrapegate/metrics", None, token).body.decode() for gate in gates)
    return sum(int(re.search(r"^scrapegate_queued_requests (\d+)", p, re.M)[1]) for p in pages)


def queue(gate, workspace, query="", count=1, path="/"):
    """Sends requests that must wait, each once the one before it does."""
    clients = []
    for _ in range(count):
        before = waiting(gate)
        clients.append(gate.send(f"{path}?who={workspace}&{query}", key(workspace)))
        wait_for(lambda: waiting(gate) > before, "a waiting request")  # noqa: B023
    return clients


def hold(gate, backend, workspace, query="", count=1):
    """Sends requests that the backend holds."""
    active = backend.active
    clients = [gate.send(f"/?who={workspace}&hold&{query}", key(workspace)) for _ in range(count)]
    backend.wait_active(active + count)
    return clients


def served(backend):
    """The workspaces of the requests that have reached the backend, in order."""
    return "".join(re.search(r"who=(\w+)", seen.target)[1] for seen in backend.seen)


def statuses(clients):
    return [client.answer().status for client in clients]
