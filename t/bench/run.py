"""`make bench`: scrapegate beside plain nginx and three peers, in interleaved rounds."""

import argparse
import contextlib
import itertools
import re
import resource
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from chart import bars
from gateways import Backend, Haproxy, Limited, Lua, Proxy, Scrapegate
from harness.redis_server import Redis
from harness.system import BUILD
from measure import Case, hold, kib, load

PLAIN, LUA, LUA_MANY = "plain nginx", "Lua + Redis", "Lua + Redis, 1,000 workspaces"
MEMORY, REDIS, CREDITS = "scrapegate", "scrapegate + Redis", "scrapegate + Redis, credits"
MANY, KEYS, SPENT, LOCKED = ", 1,000 workspaces", ", 100,000 keys", "spent key", "locked address"
LARGE, CHUNKED = ", 10 MiB", ", 10 MiB chunked"
CHARTED = [PLAIN, "limit_req + limit_conn", "HAProxy", MEMORY, REDIS, CREDITS, LUA]

# What is measured, of which case, against which, and the target.
TARGETS = [
    ("cpu", MEMORY, PLAIN, 1.10),
    ("cpu", REDIS, PLAIN, 1.30),
    ("cpu", REDIS + MANY, PLAIN, 1.30),
    ("rate", REDIS, LUA, 2.3),
    ("rate", REDIS + MANY, LUA_MANY, 2.3),
    ("redis", REDIS, LUA, 0.40),
    ("redis", REDIS + MANY, LUA_MANY, 0.40),
    ("redis", CREDITS, LUA, 0.55),
    ("redis", CREDITS + MANY, LUA_MANY, 0.55),
    ("cpu", SPENT, PLAIN, 0.6),
    ("cpu", LOCKED, PLAIN, 0.6),
    ("cpu", MEMORY + KEYS, MEMORY + MANY, 1.10),
    ("cpu", MEMORY + LARGE, PLAIN + LARGE, 1.05),
    ("cpu", MEMORY + CHUNKED, PLAIN + CHUNKED, 1.05),
]
MEASURES = {"cpu": "gateway CPU", "rate": "throughput", "redis": "Redis CPU"}


class Bench:
    def __init__(self, stack):
        base = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.stack, self.directories = stack, (base / str(n) for n in itertools.count())
        self.backend = self.start(Backend)

    def start(self, kind, **settings):
        server = kind(next(self.directories), **settings)
        self.stack.callback(server.stop)
        return server

    def gateway(self, kind, **settings):
        return self.start(kind, **{"backend": self.backend.port, **settings})

    def on_redis(self, kind, **settings):
        redis = self.start(Redis)
        return self.gateway(kind, redis=redis, **settings), redis

    def cases(self):
        plain, memory = self.gateway(Proxy), self.gateway(Scrapegate)
        yield Case(PLAIN, plain)
        yield Case(MEMORY, memory)
        yield Case("limit_req + limit_conn", self.gateway(Limited))
        yield Case("HAProxy", self.gateway(Haproxy))
        for name, pair in (
            (REDIS, self.on_redis(Scrapegate)),
            (LUA, self.on_redis(Lua)),
            (CREDITS, self.on_redis(Scrapegate, monthly_credits=10**12)),
        ):
            yield Case(name, *pair, metered=name == CREDITS)
            yield Case(name + MANY, *pair, keys=1000, metered=name == CREDITS)
        yield Case(MEMORY + MANY, memory, keys=1000)
        yield Case(MEMORY + KEYS, self.gateway(Scrapegate, keys=100000), keys=100000)
        yield Case(SPENT, *self.on_redis(Scrapegate, rate="1/1h"), refused=True)
        locking = self.on_redis(Scrapegate, keys=0, http="scrapegate_lockout 1/1h;")
        yield Case(LOCKED, *locking, refused=True)
        for suffix, path in ((LARGE, "/large"), (CHUNKED, "/chunked")):
            yield Case(PLAIN + suffix, plain, path=path, connections=4)
            yield Case(MEMORY + suffix, memory, path=path, connections=4)


def table(headings, rows):
    for row in (headings, ["---"] * len(headings), *rows):
        print("|", " | ".join(row), "|")
    print(flush=True)


def report(rounds):
    def median(measure, name):
        return statistics.median(each[name][measure] for each in rounds)

    def ratios(measure, name, other):
        return sorted(each[name][measure] / each[other][measure] for each in rounds)

    def judged(measure, name, other, target):
        spread = ratios(measure, name, other)
        ratio, least = statistics.median(spread), measure == "rate"
        met = ratio >= target if least else ratio <= target
        return [
            *(
                name,
                f"{MEASURES[measure]} against {other}",
                f"{'≥' if least else '≤'} {target:.2f}",
            ),
            f"{ratio:.2f} ({spread[0]:.2f} to {spread[-1]:.2f}){'' if met else ', missed'}",
        ]

    formats = {"cpu": ",.1f", "redis": ".1f", "calls": ".4f", "rate": ",.0f", "p50": ".1f"}
    formats["p99"] = ".1f"
    table(
        ["Case", "Gateway µs", "Redis µs", "Script calls", "Requests/s", "p50 ms", "p99 ms"],
        [[name, *(f"{median(m, name):{f}}" for m, f in formats.items())] for name in rounds[0]],
    )
    table(
        ["Case", "Ratio", "Target", "Median (range)"],
        [judged(*target) for target in TARGETS if {*target[1:3]} <= rounds[0].keys()],
    )
    if {*CHARTED} <= rounds[0].keys():
        rows = [(name, median("cpu", name), median("redis", name)) for name in CHARTED]
        (BUILD / "performance.svg").write_text(bars(rows))


def report_memory(bench, cases):
    small, large = (cases[MEMORY + suffix].gateway for suffix in (MANY, KEYS))
    began = time.monotonic()
    subprocess.run([*large.command, "-tq"], check=True)
    checking = time.monotonic() - began
    own = kib(large.pid(), "Private_Dirty") - kib(large.pid(), "RssShmem")
    own -= kib(small.pid(), "Private_Dirty") - kib(small.pid(), "RssShmem")
    redis = bench.start(Redis)
    plain, _ = hold(lambda port: bench.gateway(Proxy, backend=port), 10000)
    gated, calls = hold(lambda p: bench.gateway(Scrapegate, backend=p, redis=redis), 10000, redis)
    table(
        ["Case", "Target", "Measured"],
        [
            ["`nginx -t` with 100,000 keys", "< 2 s", f"{checking:.2f} s"],
            ["a worker's own memory, 100,000 keys against 1,000", "shared", f"{own:+,} KiB"],
            ["each of 10,000 open requests, above plain nginx", "≤ 1 KB", f"{gated - plain:.0f} B"],
            ["script calls while they are open", "batched", f"{calls:.0f} a second"],
        ],
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--seconds", type=int, default=1)
    parser.add_argument("--only", default="", help="a pattern of the cases to run")
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, (12000, 12000))

    with contextlib.ExitStack() as stack:
        bench = Bench(stack)
        cases = {case.name: case for case in bench.cases() if re.search(options.only, case.name)}
        for case in cases.values():
            load(case, bench.backend, 1)
        rounds = []
        for number in range(options.rounds):
            order = list(cases)[:: -1 if number % 2 else 1]
            rounds.append(
                {name: load(cases[name], bench.backend, options.seconds) for name in order}
            )
        report(rounds)
        if not options.only:
            report_memory(bench, cases)


if __name__ == "__main__":
    main()
