"""`make bench`: prints the tables of docs/performance.md for CPU time, added time and memory."""

import argparse
import itertools
import re
import resource
import tempfile
from pathlib import Path

import memory
from cases import (
    CONTROL,
    CREDITS,
    FEATURES,
    HAPROXY,
    KEYS,
    LIMITED,
    LOCKED,
    LUA,
    MEMORY,
    PLAIN,
    PLAIN_POST,
    PRESET,
    REDIS,
    SPENT,
    with_large_answer,
    with_workers,
)
from chart import bars
from figures import table
from harness.system import BUILD
from times import Times, added_ms

GATEWAY, STORE = 0, 1
BUSY = 32

PEERS = [PLAIN, CONTROL, LIMITED, HAPROXY, MEMORY, LUA, REDIS, CREDITS, FEATURES]
CHARTED = [PLAIN, LIMITED, HAPROXY, MEMORY, LUA, REDIS, CREDITS]
ROUND_TRIPS = [0, 0.005, 0.05]


def against(times, case, other, part):
    """A figure, and in brackets its ratio to the other case's."""
    return f"{times.median(case, part):,.1f} ({times.ratio(case, other, part):.2f})"


def peers(directories, rounds):
    sparse = Times(directories, PEERS, 1, 2 * rounds)
    busy = Times(directories, PEERS, BUSY, rounds)

    def cells(case, times):
        store = against(times, case, LUA, STORE) if case.on_redis else ""
        return [against(times, case, PLAIN, GATEWAY), store]

    table(
        ["Gateway", "One at a time: gateway", "Redis", f"Waves of {BUSY}: gateway", "Redis"],
        [[case.name, *cells(case, sparse), *cells(case, busy)] for case in PEERS],
    )
    rows = [
        (x.name.replace("`", ""), sparse.median(x, GATEWAY), sparse.median(x, STORE))
        for x in CHARTED
    ]
    (BUILD / "performance.svg").write_text(bars(rows))


def others(directories, rounds):
    def rows(pairs, size, **options):
        cases = {case.id: case for pair in pairs for case in pair}.values()
        times = Times(directories, cases, size, rounds, **options)
        return [
            [x.name, str(size), against(times, x, base, GATEWAY), base.name] for x, base in pairs
        ]

    large = [[with_large_answer(x, chunked) for x in (MEMORY, PLAIN)] for chunked in (False, True)]
    table(
        ["Case", "Wave", "Gateway", "The ratio is to"],
        [
            *rows([(PRESET, PLAIN_POST), (KEYS, MEMORY), (SPENT, PLAIN), (LOCKED, PLAIN)], 1),
            *rows([(with_workers(case), case) for case in (PLAIN, MEMORY)], BUSY),
            *rows(large, 1, waves=4, warm_up=0),
        ],
    )


def delays(directories, rounds):
    def row(plain, case):
        trips = ROUND_TRIPS if case.on_redis else [0]
        added = [f"{added_ms(directories, plain, case, trip):.2f}" for trip in trips]
        return [case.name, *added, *[""] * (len(ROUND_TRIPS) - len(trips))]

    pairs = [(PLAIN, case) for case in (MEMORY, LUA, REDIS, CREDITS, FEATURES)]
    table(
        ["Added ms, with Redis this far away", *(f"{1000 * trip:.0f} ms" for trip in ROUND_TRIPS)],
        [row(*pair) for pair in (*pairs, (PLAIN_POST, PRESET))],
    )


PARTS = {
    "peers": peers,
    "others": others,
    "delays": delays,
    "memory": lambda directories, rounds: table(["Case", "Measured"], memory.rows(directories)),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--only", default="", help=f"a pattern for some of: {', '.join(PARTS)}")
    options = parser.parse_args()
    chosen = [part for name, part in PARTS.items() if re.search(options.only, name)]
    if not chosen:
        parser.error(f"no part matches {options.only}")
    resource.setrlimit(resource.RLIMIT_NOFILE, (12000, 12000))

    with tempfile.TemporaryDirectory() as base:
        directories = (Path(base, str(n)) for n in itertools.count())
        for part in chosen:
            part(directories, options.rounds)


if __name__ == "__main__":
    main()
