"""One large batch while a runner and a worker are killed and nginx is reloaded.

The backend's own record says how busy the slots were, and whether the limit held.
"""

import argparse
import contextlib
import os
import signal
import sys
import tempfile
import time
from pathlib import Path

from chaos.billing import explained_cost, history_sums
from harness.backend import Backend
from harness.gate import Gate, accounts
from harness.jobs import Customer, Runner, routes, urls
from harness.redis_server import Redis
from harness.system import wait_for

LIMIT, SCRAPE_MS, LEAST_BUSY = 20, 50, 0.9


class Timed(Backend):
    """Adds up the time of all its answers."""

    busy = 0

    async def _answer(self, *args):
        began = time.monotonic()
        try:
            return await super()._answer(*args)
        finally:
            self.busy += time.monotonic() - began


def stolen():
    """Seconds for which a virtual machine's host kept its cores waiting, in sum."""
    return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")


def kill_a_worker(gate):
    gate.expect("exited on signal 9", "was locked by")
    os.kill(min(gate.workers()), signal.SIGKILL)


def run(keep, directory, count, timed):
    backend, redis = keep(Timed()), keep(Redis(directory / "redis", "--appendonly", "yes"))
    gate = Gate(
        directory / "gate",
        backend=backend.port,
        accounts=accounts(concurrency=LIMIT, monthly_credits=10**9, max_batch_size=count),
        redis=f"{redis.url} timeout=2s",
        http="scrapegate_history;",
        upstream="keepalive 32;",
        location='proxy_set_header Connection "";',
    )
    gate.configure(server=routes(gate, scrape=f"/scrape?delay={SCRAPE_MS}"))
    acme, first = Customer(keep(gate).start()), keep(Runner(gate))

    began, lost, job = time.monotonic(), stolen(), acme.trigger(urls(count))
    wait_for(lambda: backend.seen, "the first scrape")
    keep(Runner(gate))

    patience = count * SCRAPE_MS / 1000 / LIMIT * 2 + 30
    for quarter, fault in enumerate([first.kill, lambda: kill_a_worker(gate), gate.reload], 1):
        wait_for(lambda n=quarter: len(backend.seen) > count * n / 4, "progress", patience)
        fault()
    wait_for(lambda: len(backend.seen) >= count, "the last scrapes", patience)
    progress = acme.finish(job)
    took, lost = time.monotonic() - began, stolen() - lost

    wait_for(lambda: redis.leases() == 0 == redis.credits()[1], "slots and reservations")
    busy, charged = backend.busy / LIMIT / took, redis.credits()[0]
    print(
        f"{count} inputs in {took:.1f} s: slots {busy:.1%} busy, peak {backend.peak},"
        f" {len(backend.seen)} scraped, {progress['records']} records, {charged} charged;"
        f" the host took {lost:.1f} s of CPU"
    )
    checks = {
        "the slots were idle too often": timed and busy < LEAST_BUSY,
        "concurrency passed the limit": backend.peak > LIMIT,
        "an input has not one outcome": [one["input"] for one in acme.records(job)] != urls(count),
        "an input failed": progress["records"] != count,
        "an input was charged twice": charged > count,
        "a record went uncharged": charged < count,
        "the history does not add up": set(history_sums(gate, "acme")) != {charged},
        "the job's id does not explain it": explained_cost(gate, "acme", job) != charged,
        "there was a 429": '"status":"429"' in gate.log("access.log"),
    }
    return [what for what, failed in checks.items() if failed] + gate.complaints()[:5]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--inputs", type=int, default=50000)
    parser.add_argument(
        "--timed", choices=["yes", "no"], default="yes", help="judge the share of busy slots"
    )
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as directory, contextlib.ExitStack() as stack:

        def keep(server):
            stack.callback(server.stop)
            return server

        if failures := run(keep, Path(directory), options.inputs, options.timed == "yes"):
            sys.exit("FAILED: " + "; ".join(failures))


if __name__ == "__main__":
    main()
