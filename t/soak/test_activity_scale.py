"""Search and sort over 50,000 active workspaces. With -s it prints what they take."""

import hashlib
import json
import random
import statistics
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.activity import LOG, compact, counted, key_of, page, rows, scrape, store, workspaces
from harness.admin import OPERATING, PREFIX, Admin
from harness.distance import Distance
from harness.gate import TOKENS, accounts
from harness.system import wait_for

NAMES = [f"customer-{n:05}" for n in range(50000)]
LAST = NAMES[-1]


def store_with_keys(client, names):
    store(client, names)
    for first in range(0, len(names), 1000):
        digests = {
            hashlib.sha256(key_of(name).encode()).hexdigest(): f"{name} {json.dumps({'id': 'k'})}"
            for name in names[first : first + 1000]
        }
        client.hset("sg:{~accounts}:v1:keys", mapping=digests)


def timed(gate, query, times=9):
    """The median of so many requests, in ms."""
    taken = []
    for _ in range(times):
        began = time.monotonic()
        headers = {"Authorization": f"Bearer {TOKENS['admin']}"}
        assert gate.get(f"{PREFIX}/activity?limit=25&{query}", None, headers).status == 200
        taken.append(1000 * (time.monotonic() - began))
    return f"{statistics.median(taken):.1f} ms"


def report_slow_log(redis, what):
    """Of the scripts for activity and search since the last report."""
    entries = redis.client.execute_command("SLOWLOG", "GET", 10**6, NEVER_DECODE=True)
    taken = sorted(
        micros / 1000
        for _, _, micros, words, *_ in entries
        if words[0].startswith(b"EVAL")
        and (b"~activity" in words[3] or b"search_workspaces" in words)
    )
    redis.client.slowlog_reset()
    if taken:
        median, longest = statistics.median(taken), taken[-1]
        print(f"  Redis, {what}: {len(taken)} calls, median {median:.2f}, longest {longest:.1f} ms")


@pytest.mark.parametrize("where", ["memory", "redis", "both"])
def test_50000_active_workspaces(start, start_redis, running, where):
    redis = start_redis("--slowlog-log-slower-than", 20, "--slowlog-max-len", 10**5)
    redis.client.set_response_callback("SLOWLOG GET", lambda reply, **_: reply)
    in_file = {"memory": NAMES, "redis": [], "both": NAMES[::2]}[where]
    store_with_keys(redis.client, sorted({*NAMES} - {*in_file}))
    named = workspaces(in_file) | workspaces(["shy"], rate="1/1h")
    plan, price = ({}, 0) if where == "memory" else ({"monthly_credits": 1000}, 2)
    settings = {
        "accounts": accounts(rate="1000/10s", **plan) | {"workspaces": named},
        "server": OPERATING,
        "location": "scrapegate_cost 2;",
    }
    if where != "memory":
        settings |= {"redis": f"{redis.url} timeout=10s", "registry": "redis"}
    admin = Admin(start(**settings))
    print(f"\n{where}")

    assert scrape(admin.gate, NAMES, 50) == {200: 50000}
    scrape(admin.gate, ["shy"] * 3, 1)
    wait_for(lambda: page(admin, sort="requests", over="day", cursor=50000)["workspaces"], "all")
    wait_for(lambda: rows(admin, sort="id", search="shy")[0]["troubled"] == 2, "the trouble")
    report_slow_log(redis, "appending and reading")

    if where != "memory":
        # The log has outgrown its first MiB, and so has been compacted by itself.
        wait_for(lambda: redis.client.hexists(LOG, "size"), "a compaction")
        compact(redis, lambda: scrape(admin.gate, ["shy"], 1))
        report_slow_log(redis, "compacting")

    admin.gate.reload()
    print("  the first look:", timed(admin.gate, "", 1))
    report_slow_log(redis, "the first look")

    assert [row["id"] for row in rows(admin, over="day")] == ["shy"]
    for sort in ("requests", "id", *["credits"] * bool(price)):
        shown = page(admin, sort=sort, over="day", search=LAST.upper(), limit=25)
        assert [(r["id"], r["requests"], r["credits"]) for r in shown["workspaces"]] == [
            (LAST, 1, price)
        ]
        assert (shown["total"], shown["next"]) == (50001, None)

    for query in ("sort=trouble", "sort=requests", "sort=id"):
        print(f"  a poll, {query}:", timed(admin.gate, query))
    report_slow_log(redis, "polls")
    for sort in ("requests", "id"):
        print(f"  a search, sort={sort}:", timed(admin.gate, f"sort={sort}&over=day&search={LAST}"))
    report_slow_log(redis, "searches")

    if where == "redis":
        far = running(Distance(redis, 0.02))
        gate = start(**settings | {"redis": f"{far.url} timeout=10s"})
        print("  20 ms from Redis, the first look:", timed(gate, "", 1))
        print("  20 ms from Redis, a poll:", timed(gate, "sort=requests&over=day"))
        print("  20 ms from Redis, a search:", timed(gate, f"sort=id&search={LAST}", 3))
        print("  memory in Redis:", redis.client.memory_usage(LOG, samples=0) >> 10, "KiB")

    headers, seen, cursor = {"Authorization": f"Bearer {TOKENS['admin']}"}, [], ""
    while cursor is not None:
        path = f"{PREFIX}/activity?sort=requests&over=day&limit=1000&cursor={cursor}"
        shown = admin.gate.get(path, None, headers).json
        seen, cursor = seen + [row["id"] for row in shown["workspaces"]], shown["next"]
    assert seen == ["shy", *NAMES]


def test_counts_stay_exact_while_nodes_append_look_and_compact(start_node, redis, running):
    """The ids are long, so that a compaction takes several calls, and can be overtaken."""
    names = [f"{n:064}" for n in range(3000)]
    far = running(Distance(redis, 0.03))
    settings = {
        "accounts": accounts(rate="1000/10s") | {"workspaces": workspaces(names)},
        "server": OPERATING,
    }
    admins = [
        Admin(start_node(**settings, redis=f"{each.url} timeout=10s")) for each in (redis, far)
    ]
    sent, compactions, stop = Counter(), set(), threading.Event()

    def load(admin, some):
        assert scrape(admin.gate, some, 50) == {200: len(some)}
        return some

    def disturb():
        while not stop.wait(0.1):
            # The log looks long, and whoever compacts it looks dead.
            redis.client.hset(LOG, mapping={"growth": 2**25, "claim_end": 0})
            compactions.add(redis.client.hget(LOG, "summed"))
            page(random.choice(admins), sort="requests", limit=1)

    with ThreadPoolExecutor(3) as pool:
        disturbing = pool.submit(disturb)
        try:
            while len(compactions) < 12 and sent.total() < 200000:
                for some in pool.map(load, admins, (names, random.sample(names, 500))):
                    sent.update(some)
        finally:
            stop.set()
        disturbing.result()

    assert len(compactions) >= 12
    for admin in [*admins, Admin(start_node(**settings))]:
        counted(admin, sent.total(), over="day")
        shown = rows(admin, sort="requests", over="day", limit=1000)
        assert {row["id"]: row["requests"] for row in shown} == sent
