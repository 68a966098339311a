"""Many workspaces, and what the admin API says of their activity."""

import json
from urllib.parse import urlencode

from .client import load
from .gate import SECRET, key_entry
from .system import wait_for

LOG = "sg:{~activity}:v1:log"


def key_of(name):
    return f"sk_{SECRET}_{name}"


def workspaces(names, **fields):
    """For the accounts file, each with its `key_of`."""
    return {
        name: {"plan": "starter", "keys": [key_entry(key_of(name), "k")], **fields}
        for name in names
    }


def store(client, names, prefix="sg"):
    """Puts workspaces without keys into Redis as the admin API would, but faster."""
    for first in range(0, len(names), 1000):
        some = names[first : first + 1000]
        texts = dict.fromkeys(some, json.dumps({"plan": "starter"}))
        client.hset(f"{prefix}:{{~accounts}}:v1:workspaces", mapping=texts)
        client.zadd(f"{prefix}:{{~accounts}}:v1:workspaces:ids", dict.fromkeys(some, 0))


def scrape(gate, names, clients=10):
    """One request for each name in the list, whose length `clients` must divide."""

    def headers(index, turn):
        return {"X-Api-Key": key_of(names[turn * clients + index])}

    return load([gate], clients, len(names) // clients, headers=headers)


def page(admin, **query):
    answer = admin.get(f"/activity?{urlencode(query)}")
    assert answer.status == 200, answer.body
    return answer.json


def rows(admin, **query):
    """Those of all pages."""
    found, cursor = [], ""
    while cursor is not None:
        shown = page(admin, **query, cursor=cursor)
        found, cursor = found + shown["workspaces"], shown["next"]
    return found


def ids(admin, **query):
    return [row["id"] for row in rows(admin, **query)]


def counted(admin, requests, **query):
    """Waits until the activity has that many requests."""

    def total():
        return sum(row["requests"] for row in rows(admin, sort="requests", limit=1000, **query))

    wait_for(lambda: total() == requests, "the activity")


def compact(redis, append):
    """Makes the log look long, and waits until the entry from `append()` has had it compacted."""
    summed = redis.client.hget(LOG, "summed")
    redis.client.hincrby(LOG, "growth", 2**25)
    append()
    wait_for(lambda: redis.client.hget(LOG, "summed") != summed, "the compaction")
    assert int(redis.client.hget(LOG, "growth")) < 2**20
