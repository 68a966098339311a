"""Two nodes under load while things break, checked against the backend's own record.

Each round runs clients for a few seconds around a fault of Redis, of the gate or of both. It
then lets everything settle and checks concurrency, slots and charges, so that the slack which
one fault is allowed cannot hide a mistake in another round.

Every optional feature is on, unless --plain is given. Plain requests are sent in either case,
since Redis runs other scripts for them.
"""

import argparse
import contextlib
import functools
import itertools
import random
import re
import select
import sys
import tempfile
import threading
import time
from pathlib import Path

from chaos.billing import history_sums
from chaos.calls import send
from chaos.everything import MISTAKEN, Everything
from chaos.nodes import LEASE_TTL, LIMIT, LONGEST_REQUEST, OTHER_LIMIT, RECOVERY, World, attempt
from harness.gate import KEY, OTHER_KEY
from harness.system import wait_for

CLIENTS = 12
REQUESTS = [
    ("delay=5", 30),
    ("delay=40&framing=chunked", 20),
    ("delay=20&size=60000", 10),
    ("delay=20&status=500", 10),
    (f"delay={int(LONGEST_REQUEST * 1000)}", 1),
]

# A node that dies in an outage takes its unsettled charges along, so that is no pair.
REDIS_FAULTS = ["freeze_redis", "restart_redis", "empty_redis", "fail_over", "lose_replies"]
ROUNDS = [
    ("split_and_delay", "kill_node"),
    *zip(REDIS_FAULTS, itertools.cycle(["reload", "kill_workers"])),
    *zip(REDIS_FAULTS, itertools.cycle([None, "reload"])),
    (None, "kill_workers"),
]
# These have every fault, so they come first. A plain run has only them.
FIRST_ROUNDS = ROUNDS[: 1 + len(REDIS_FAULTS)]

TAKEN, HISTORY = "a slot or a reservation is still taken", "the history does not add up"


def scrape(world, rng, answers):
    queries, weights = zip(*REQUESTS, strict=True)
    path = f"{rng.choice(['/', '/queue', '/pool'])}?{rng.choices(queries, weights)[0]}"
    answer = send(rng.choice(world.gates), path, KEY, protocol=rng.choice(["1.1", "1.1", "2"]))
    answers.append(answer.status == 200)
    if answer.status != 200:
        time.sleep(0.01)


def scrape_as_other(world, rng):
    send(rng.choice(world.gates), "/other?delay=50", OTHER_KEY)


def repeat(world, act, pause):
    try:
        while not world.stopping.wait(pause):
            act()
    except Exception as error:
        world.broken.append(f"a client gave up: {error!r}")


def fill(world):
    """Takes slots until one is refused, so that a limit that is too high shows at any speed."""
    gate, backend, held = world.gates[0], world.backend, []
    for _ in range(CLIENTS):
        held.append(gate.send("/?hold&status=500"))
        wait_for(
            lambda: backend.active == len(held) or select.select([held[-1].sock], [], [], 0)[0]
        )
        if backend.active < len(held):
            break
    backend.release()
    for request in held:
        with contextlib.closing(request):
            request.answer()


def play(world, faults, acts):
    """Returns how many answers the clients of "acme" got whole."""
    answers = []

    def client(function, *arguments):
        return functools.partial(function, world, random.Random(world.random.random()), *arguments)

    acts += [(client(scrape, answers), 0) for _ in range(CLIENTS)]
    acts += [(client(scrape_as_other), 0.02) for _ in range(2 * OTHER_LIMIT)]
    threads = [threading.Thread(target=repeat, args=(world, *act)) for act in acts]
    breakers = [
        threading.Timer(world.random.uniform(0.4, 0.9), attempt, (world, fault))
        for fault in faults
        if fault
    ]
    for thread in threads + breakers:
        thread.start()
    for breaker in breakers:
        breaker.join()
    time.sleep(RECOVERY + 0.5)
    world.stopping.set()
    for thread in threads:
        thread.join()
    return sum(answers)


def settle(world, faults):
    """The keys that still hold something. Few faults may leave that to the lease TTL."""
    expiring = {"kill_node", "fail_over"} & set(faults)
    time.sleep(0.6)
    deadline = time.monotonic() + (LEASE_TTL + 1 if expiring else 1)
    while (taken := world.holders()) and time.monotonic() < deadline:
        time.sleep(0.02)
    return taken


def name_of(faults):
    return " + ".join(filter(None, faults))


def check_round(world, faults, options):
    world.begin_round()
    world.backend.starts, world.backend.seen, world.other_backend.starts = [], [], []
    before, acts = world.used(), world.begin_users(faults)

    fill(world)
    filled = len(world.backend.starts)
    whole = play(world, faults, acts)
    if options.leak:
        world.redis.client.zadd("sg:{acme}:v1:leases", {"leaked": (time.time() + LEASE_TTL) * 1000})
    if options.mistakes:
        world.redis.client.hincrby("sg:{acme}:v1:credits", "used", -1)
        world.redis.client.zadd("sg:{~shared}:v1:expiries", {"leaked": time.time() * 2000})
    taken = settle(world, faults)

    def is_over(backend, limit):
        return any(count > world.allowed(limit, at, at) for at, count in backend.starts)

    peak = max(count for _, count in world.backend.starts[filled:])
    chargeable = sum("status=500" not in seen.target for seen in world.backend.seen)
    charged = world.used() - before + world.lost["acme"]
    print(
        f"{name_of(faults):32} peak {peak:2}, {whole:4} answers, {chargeable:4}"
        f" scraped, {charged:4} charged, of which Redis lost {world.lost['acme']}",
        flush=True,
    )
    checks = {
        "concurrency passed the limit": is_over(world.backend, LIMIT),
        "concurrency passed the other workspace's limit": is_over(world.other_backend, OTHER_LIMIT),
        f"{TAKEN}: {taken}": taken,
        "more was charged than was scraped": charged > chargeable,
        "too much went uncharged": charged < chargeable - world.slack(LIMIT),
        HISTORY: not options.plain and set(history_sums(world.gates[0], "acme")) != {world.used()},
        "the load was too light to show anything": peak < LIMIT or whole < 20,
    }
    found = [what for what, failed in checks.items() if failed] + world.check_users()
    complaints = [line for gate in world.gates for line in gate.complaints()]
    return found + world.broken[:5] + complaints[:5]


def run(world, rounds, options):
    """The findings of the first round that has any. A plain run has each round once."""
    end, order = time.monotonic() + options.seconds, world.random.sample(rounds, len(rounds))
    order.sort(key=lambda faults: faults not in FIRST_ROUNDS)
    for faults in order if options.plain else itertools.cycle(order):
        if found := check_round(world, faults, options):
            return found
        if time.monotonic() + world.closing_time > end:
            break
    return world.check_end()


def check_the_checks(world, options):
    found = check_round(world, ("reload",), options) + world.check_end()
    wanted = [*MISTAKEN, HISTORY, f"{TAKEN}: ['sg:{{~shared}}"]
    missed = [one for one in wanted if not any(line.startswith(one) for line in found)]
    print("\n".join(f"found that {one}" for one in wanted if one not in missed))
    return [f"it was not found that {one}" for one in missed]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--seconds", type=float, default=60)
    add("--seed", type=int, default=1)
    add("--policy", choices=["deny", "local"], default="deny")
    add("--plain", action="store_true", help="no optional feature, and fewer rounds")
    add("--only", default="", help="a pattern of the rounds to run")
    add("--limit", type=int, default=LIMIT, help="a wrong one, to test the checks")
    add("--cost", type=int, default=1, help="likewise")
    add("--leak", action="store_true", help="likewise: leave a lease behind")
    add("--mistakes", action="store_true", help="show that each check of a feature can fail")
    options = parser.parse_args()

    rounds = FIRST_ROUNDS if options.plain else ROUNDS
    if not (rounds := [faults for faults in rounds if re.search(options.only, name_of(faults))]):
        parser.error(f"no round matches {options.only}")
    if options.plain and options.mistakes:
        parser.error("--mistakes needs the features")

    with tempfile.TemporaryDirectory() as directory, contextlib.ExitStack() as stack:
        world = (World if options.plain else Everything)(stack, Path(directory), options)
        print(f"policy {options.policy}, limit {LIMIT}, seed {options.seed}")
        found = (
            check_the_checks(world, options) if options.mistakes else run(world, rounds, options)
        )
        if found:
            sys.exit("FAILED: " + "; ".join(found))


if __name__ == "__main__":
    main()
