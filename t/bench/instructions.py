"""`make bench-instructions`: the instructions of nginx and of Redis for each request.

The counts repeat, so it fails if one is 5% above its figure in docs/performance.md.
"""

import argparse
import re
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import cases
from figures import table
from harness.system import BUILD, ROOT
from measure import instructions
from waves import WAVES_PER_SECOND, Driver

GROWTH = 1.05
HEADINGS = ["Case", "Wave", "In nginx", "In Redis"]

# Each with the size of its waves
COUNTED = [
    (cases.PLAIN, 1),
    (cases.LUA, 1),
    (cases.MEMORY, 1),
    (cases.REDIS, 1),
    (cases.CREDITS, 1),
    (cases.FEATURES, 1),
    (cases.PRESET, 1),
    (cases.PLAIN, 32),
    (cases.MEMORY, 32),
    (cases.REDIS, 32),
    (cases.CREDITS, 32),
]


def count(case, size, build, profiles):
    """Over 20 s of waves of one, or 4 s of larger ones, by the case's own clock."""
    settings = {"build": build} if case.gateway is cases.Scrapegate else {}
    waves = WAVES_PER_SECOND * (20 if size == 1 else 4)

    with tempfile.TemporaryDirectory() as directory:
        driver = Driver(Path(directory, "case"), case, size, counted=True, **settings)
        pids = {"nginx": driver.workers[0], "redis": driver.redis and driver.redis.process.pid}

        def since_last():
            return [
                pid and instructions(driver.directory, pid, profiles / f"{case.id}-{size}.{name}")
                for name, pid in pids.items()
            ]

        try:
            driver.warm_up(waves // 4)
            since_last()
            for _ in range(waves):
                driver.wave()
            counts = [round(total / (waves * size), -2) for total in since_last()]
            driver.check()
        finally:
            driver.stop()
    return [case.name, str(size), *(f"{n:,.0f}" if n else "" for n in counts)]


def documented():
    text = (ROOT / "docs/performance.md").read_text()
    lines = text.partition(" | ".join(HEADINGS))[2].partition("\n\n")[0].splitlines()[2:]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]


def regressions(rows, recorded):
    """Says which counts have grown too much, or are not recorded at all."""
    figures = {(name, size): counts for name, size, *counts in recorded}
    for name, size, *counts in rows:
        for where, now, then in zip(
            HEADINGS[2:], counts, figures.get((name, size), ["", ""]), strict=True
        ):
            if int("0" + now.replace(",", "")) > GROWTH * int("0" + then.replace(",", "")):
                yield f"{name}, waves of {size}. {where}: {now}, against {then or 'no figure'}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a pattern for ID-SIZE, such as redis-1$")
    parser.add_argument("--build", type=Path, default=BUILD, help="the module's directory")
    options = parser.parse_args()
    chosen = [(x, size) for x, size in COUNTED if re.search(options.only, f"{x.id}-{size}")]
    if not chosen:
        parser.error(f"no case matches {options.only}")

    profiles = BUILD / "profiles"
    profiles.mkdir(exist_ok=True)
    with ProcessPoolExecutor(2) as pool:
        build = options.build.resolve()
        runs = [pool.submit(count, case, size, build, profiles) for case, size in chosen]
        rows = [run.result() for run in runs]

    table(HEADINGS, rows)
    print(f"The profiles are in {profiles}, for callgrind_annotate --threshold=100.")
    if grown := list(regressions(rows, documented())):
        sys.exit("\n".join(["FAILED: these are over 5% above docs/performance.md:", *grown]))


if __name__ == "__main__":
    main()
