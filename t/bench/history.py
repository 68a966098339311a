"""Redis's instructions for a metered scrape, with and without scrapegate_history.

Redis runs under callgrind. The scrapes come one at a time, so each has two script calls of its
own. What Redis does meanwhile without any scrape is measured too, and left out.
"""

import contextlib
import sys
import tempfile
import time
from pathlib import Path

from harness.backend import Backend
from harness.gate import Gate, accounts
from harness.redis_server import Redis
from measure import callgrind, instructions

MOST = 1.25
# The list of requests is then full, and a whole number of summaries is counted.
WARM_UP, SCRAPES = 1024, 1024
ROUTE = "scrapegate_cost 1; scrapegate_fields_in query; scrapegate_target url;"
CASES = {"one site": "www.example.com", "a new site each time": "www.site-{}.com"}


def measure(directory, host, history):
    with contextlib.ExitStack() as stack:

        def keep(server):
            stack.callback(server.stop)
            return server

        redis = keep(Redis(directory / "redis", "--hz", 1, wrapper=callgrind(directory)))
        gate = Gate(
            directory / "gate",
            backend=keep(Backend()).port,
            workers=1,
            accounts=accounts(monthly_credits=10**9, rate="1000000/1h"),
            redis=f"{redis.url} timeout=30s",
            http="scrapegate_history;" if history else "",
            location=ROUTE,
        )
        keep(gate).start()

        def counted(action):
            instructions(directory, redis.process.pid)
            began = time.monotonic()
            action()
            return instructions(directory, redis.process.pid), time.monotonic() - began

        def scrape(numbers):
            for n in numbers:
                assert gate.get(f"/scrape?url=https://{host.format(n)}/").status == 200

        scrape(range(WARM_UP))
        busy, seconds = counted(lambda: scrape(range(WARM_UP, WARM_UP + SCRAPES)))
        idle, idle_seconds = counted(lambda: time.sleep(5))
        assert gate.complaints() == []
        if history:
            total = redis.client.hget("sg:{acme}:v1:today", "total")
            assert int(total.split()[0]) == WARM_UP + SCRAPES, "the journal was not summed up"
        return (busy - idle * seconds / idle_seconds) / SCRAPES


def main():
    missed = []
    for name, host in CASES.items():
        counts = []
        for history in (False, True):
            with tempfile.TemporaryDirectory() as directory:
                counts.append(measure(Path(directory), host, history))
        ratio = counts[1] / counts[0]
        print(f"{name:22} {counts[0]:9,.0f} without, {counts[1]:9,.0f} with: {ratio:.3f}")
        missed += [name] * (ratio > MOST)
    if missed:
        sys.exit(f"FAILED: over {MOST} for " + ", ".join(missed))


if __name__ == "__main__":
    main()
