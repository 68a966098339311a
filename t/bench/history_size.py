"""What a history takes of Redis's memory, how long a call holds Redis, and 50,000 workspaces.

usage: PYTHONPATH=t python3 t/bench/history_size.py [--few]

With --few, the 50,000 workspaces are left out.
"""

import contextlib
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness.admin import OPERATING, PREFIX, Admin, tool
from harness.gate import Gate, accounts
from harness.history import as_admin, charge, date, joined, journal, today
from harness.redis_server import Redis
from harness.system import BUILD

WORKSPACES = 50_000
SINCE = date(today() - 400)
SUMS = "123456 1234567 12345678901"


def key(workspace, name):
    return f"sg:{{{workspace}}}:v1:{name}"


def store_days(client, workspace, days, keys, domains):
    """As store/history/day_sums.lua does."""
    names = {"total": ["-"], "key": keys, "outcome": ["ok", "blocked", "failed"], "domain": domains}
    for day in range(today() - 1 - days, today() - 1):
        members = {
            "\n".join([f"{day} {dimension}", *(f"{name} {SUMS}" for name in listed)]): n * 10**6
            + day
            for n, (dimension, listed) in enumerate(names.items(), 1)
        }
        client.zadd(key(workspace, "days"), members)


def fill(admin, client, workspace, keys, domains, jobs):
    """400 days, of which the last is still open, and 1,000 requests."""
    admin.customer(workspace)
    store_days(client, workspace, 399, keys[:500], domains[:100])
    charges = [
        charge(today() - 1, 1 + n * 7919 % 1000, keys[n % len(keys)], domains[n % len(domains)],
               f"s_{n % jobs:032}", n)
        for n in range(1000)
    ]  # fmt: skip
    journal(client, charges, workspace)
    admin.get(f"/workspaces/{workspace}/requests")


def memory(admin, client):
    cases = {
        "typical": (3, 12, 20, 18, 20),
        "busy": (20, 12, 1000, 18, 1000),
        "worst": (1000, 64, 1000, 249, 1000),
    }
    for name, (keys, key_size, domains, domain_size, jobs) in cases.items():
        keys = [f"{n:0{key_size}}" for n in range(keys)]
        domains = [f"{n:0{domain_size - 4}}.com" for n in range(domains)]
        fill(admin, client, name, keys, domains, jobs)
        for _ in range(12 if name == "typical" else 1000):
            as_admin(admin.gate, f"/workspaces/{name}/credits", body=b'{"add":5000}')
        sizes = {
            stored.rpartition("v1:")[2]: client.memory_usage(stored, samples=0) // 1024
            for stored in sorted(client.keys(key(name, "*")))
        }
        print(f"{name} workspace: {sum(sizes.values())} KiB, {sizes}")


def longest(client, name, work, prepare=lambda: None):
    """Each call counts with the least of five tries, since the machine may stop Redis in any."""
    tries = []
    prepare()
    work()
    for _ in range(5):
        prepare()
        client.slowlog_reset()
        work()
        calls = {}
        for entry in client.slowlog_get(10**5):
            # The last argument is the call's deadline.
            call = entry["command"].rpartition(b" ")[0]
            if call.startswith(b"EVALSHA"):
                calls[call] = max(calls.get(call, 0), entry["duration"])
        tries.append(calls)
    most = max((min(calls.get(call, 0) for calls in tries) for call in tries[-1]), default=0)
    print(f"{name}: the longest call holds Redis for {most / 1000:.1f} ms", flush=True)


def blocking(admin, client):
    base, open_day = "/workspaces/worst", key("worst", "today")
    client.config_set("slowlog-log-slower-than", 100)
    client.config_set("slowlog-max-len", 10**5)
    client.copy(open_day, "saved")

    def reopen(*charges):
        client.copy("saved", open_day, replace=True)
        journal(client, charges, "worst")

    def fetch(path):
        return lambda: tool(admin.gate, path)

    for by in "", "--by key", "--by domain":
        longest(client, f"400 days {by}", fetch(f"usage worst --from {SINCE} {by} --csv"))
    longest(client, "1,000 requests", lambda: joined(admin.get, f"{base}/requests", "requests"))

    def summarize():
        admin.get(f"{base}/requests/none")

    new = [charge(today() - 1, 1, f"new{n}", f"new{n}.com", f"new{n}", 5000) for n in range(128)]
    longest(client, "128 charges that overfill a day", summarize, lambda: reopen(*new))
    longest(client, "closing a full day", summarize, lambda: reopen(charge(today())))

    export = admin.gate.directory / "export.json"
    longest(client, "export", lambda: export.write_text(tool(admin.gate, "export")))
    longest(client, "import", fetch("import export.json --overwrite"))


def peak(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def timed(gate, line):
    """The peak is read while the tool runs, since its usage would count this process's too."""
    admin = f"http://127.0.0.1:{gate.port}{PREFIX}"
    command = [BUILD / "scrapegate", *line.split(), "--admin", admin, "--token-file", "admin.token"]
    began, most = time.monotonic(), 0
    with tempfile.TemporaryFile() as out:
        process = subprocess.Popen(command, cwd=gate.directory, stdout=out)
        while process.poll() is None:
            with contextlib.suppress(OSError, TypeError):
                most = peak(process.pid)
            time.sleep(0.05)
        assert process.returncode == 0
        size = os.fstat(out.fileno()).st_size / 2**20
    print(
        f"{line}: {size:.0f} MiB in {time.monotonic() - began:.0f} s;"
        f" peaks: the tool {most:.0f} MiB, the worker {max(map(peak, gate.workers())):.0f} MiB"
    )


def many(gate, client):
    client.config_set("slowlog-log-slower-than", -1)
    client.flushall()
    gate.reload()
    with client.pipeline(transaction=False) as pipe:
        for n in range(WORKSPACES):
            name = f"w{n:05}"
            fields = f'{{"plan":"starter","metadata":{{"customer":"cus_{n:014}"}}}}'
            pipe.hset("sg:{~accounts}:v1:workspaces", name, fields)
            pipe.zadd("sg:{~accounts}:v1:workspaces:ids", {name: 0})
            store_days(pipe, name, 5, ["default"], ["example.com"])
            if n % 1000 == 999:
                pipe.execute()
    for line in f"usage acme --from {SINCE} --csv", f"usage --from {SINCE} --csv":
        timed(gate, line)
    timed(gate, f"usage --from {SINCE} --json")


def main():
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as stack:
        redis = Redis(Path(name) / "redis")
        stack.callback(redis.stop)
        gate = Gate(
            Path(name) / "gate",
            backend=1,
            workers=1,
            redis=f"{redis.url} timeout=10s",
            registry="redis",
            accounts=accounts(monthly_credits=1000),
            http="scrapegate_history;",
            server=OPERATING,
        )
        stack.callback(gate.stop)
        admin = Admin(gate.start())

        memory(admin, redis.client)
        blocking(admin, redis.client)
        if "--few" not in sys.argv:
            many(gate, redis.client)


if __name__ == "__main__":
    main()
