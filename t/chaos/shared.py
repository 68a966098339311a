"""Pools and targets on two nodes while things break, checked against the backend's own record.

Each round runs clients around a fault or two, and then takes every place of every limit. So a
place that has leaked shows, and so does a limit that is too high.
"""

import argparse
import contextlib
import re
import sys
import tempfile
import threading
import time
from pathlib import Path

from chaos import features
from chaos.billing import history_sums
from chaos.calls import read
from chaos.nodes import LEASE_TTL, LIMIT, RECOVERY, World, attempt, holds
from harness.admin import OPERATING
from harness.sharing import customers
from harness.system import wait_for
from harness.traffic import NOTICED, TELLING, Clients, Sites, counts_by_second, counts_in_flight

POOL, FEW, MOODY, RATE = 8, 3, 2, 10
SLOTS = {"a": 40, "b": 40, "c": 20, "narrow": 2, "probe": 40}

# A dead worker's places are free within 2 s, and the backoffs here last for 1 s.
FREED = 3.5

TARGETS = """
    scrapegate_target_limit few.com concurrency={few} wait=2s;
    scrapegate_target_limit moody.com concurrency={moody} wait=2s;
    scrapegate_target_limit paced.com rate={rate}/1s wait=2s;
    scrapegate_target_limit * concurrency=2 rate=5/1s wait=2s;"""
ROUTES = """
    scrapegate on;
    scrapegate_outcome status=backend retry_after=backend;
    scrapegate_concurrency queue timeout=1s;
    access_log off;
    {telling}
    location /pool {{ scrapegate_capacity pool {pool} wait=2s; proxy_pass http://scrapers; }}"""

ROUNDS = [
    ("hang_up",),
    ("reload",),
    ("kill_workers",),
    ("kill_node",),
    ("freeze_node",),
    ("cut_off_node",),
    ("lose_replies", "reload"),
    ("freeze_redis", "kill_workers"),
    ("restart_redis",),
    ("empty_redis", "reload"),
    ("fail_over",),
]

# These may leave a place to the lease TTL, as docs/guarantees.md says.
EXPIRING = {"kill_node", "fail_over"}

OVER_POOL, OVER_TARGET = "a pool was over its size", "a target was over its concurrency"
OVER_PACE, LEAKED = "a target was over its pace", "a place cannot be used again"
LITTER, TOO_LIGHT = "something is left in Redis", "the load was too light to show anything"
HISTORY = "the history does not add up"

# The keys that are meant to stay, as docs/redis.md says.
KEPT = r":(credits|reservations|ceilings|journal|today|days|requests(:order)?|events)$"

# What --mistake does on purpose, and what must then be found.
MISTAKES = {
    "pool": [OVER_POOL],
    "concurrency": [OVER_TARGET],
    "rate": [OVER_PACE],
    "leak": [LEAKED],
    "litter": [LITTER, HISTORY],
    "idle": [TOO_LIGHT],
}


class SharedWorld(World):
    def __init__(self, stack, directory, options):
        self.mistake, self.has_targets = options.mistake, options.targets
        self.features = features.Features(directory / "features")
        stack.callback(self.features.stop)
        super().__init__(stack, directory, options)

    def new_backend(self):
        return Sites(0.15)

    def settings(self, relay, options):
        settings = super().settings(relay, options) | {
            "accounts": customers(SLOTS, monthly_credits=10**9),
            "server": ROUTES.format(telling=TELLING, pool=POOL + (self.mistake == "pool")),
        }
        return self.with_features(settings) if self.has_targets else settings

    def with_features(self, settings):
        """Only "c" has a key with its own credits, since such a key is refused in any outage."""
        node, file = features.NodeFeatures(), settings["accounts"]
        for plan in file["plans"].values():
            plan |= features.PLAN
        file["workspaces"]["c"]["keys"][0] |= features.KEY
        settings["http"] += self.features.http + TARGETS.format(
            few=FEW + (self.mistake == "concurrency"),
            moody=MOODY,
            rate=RATE + 3 * (self.mistake == "rate"),
        )
        settings["server"] += node.route() + OPERATING
        return settings | node.settings

    def hang_up(self):
        """A crowd gives up, most of it while it waits."""
        crowd = Clients()
        for site in ("few.com", "paced.com", "n{}.com"):
            crowd.add(self.gates, 10, "b", site, "/pool?", patience=self.impatience)
        time.sleep(1.5)
        crowd.stop()

    def impatience(self):
        return self.random.uniform(0.001, 0.4)

    def freeze_node(self):
        """Its calls have timed out when it wakes, which is an outage to it."""
        gate = self.random.choice(self.gates)
        with self.outage():
            gate.freeze()
            time.sleep(self.random.uniform(1, 3))
            gate.thaw()

    def cut_off_node(self):
        relay = self.random.choice(self.relays)
        with self.outage():
            relay.stop()
            time.sleep(self.random.uniform(1, 3))
            relay.start()


def add_load(world, clients):
    def add(count, workspace, site, path="/pool?", **options):
        clients.add(world.gates, count, workspace, site, path, **options)

    for workspace in "abc":
        add(2, workspace, "few.com")
        add(2, workspace, "n{}.com")
        add(1, workspace, "paced.com")
        add(1, workspace, "paced.com", "/?")
        add(1, workspace, "moody.com")
    add(1, "a", "few.com", "/pool?delay=1200")
    add(1, "b", "n{}.com", "/pool?delay=1200")
    add(2, "c", "few.com", "/?", patience=world.impatience)
    add(2, "c", "n{}.com", patience=world.impatience)
    add(4, "narrow", "n{}.com")


def play(world, faults):
    """One site throttles while the faults last, so that they also strike its probes."""
    clients = Clients()
    breakers = [
        threading.Timer(world.random.uniform(1, 1.5), attempt, (world, fault)) for fault in faults
    ]
    if world.mistake != "idle":
        add_load(world, clients)
    world.backend.refusals["moody.com"] = "Retry-After: 1\r\n"
    for breaker in breakers:
        breaker.start()
    for breaker in breakers:
        breaker.join()
    world.backend.refusals.clear()
    time.sleep(RECOVERY + 1)
    clients.stop()
    return clients.calls


def fill(world, gate, within):
    """Whether all places can be had through that gate. It asks for one more of each limit."""
    clients, since = Clients(), time.monotonic()
    wanted = {"/pool": (POOL, "n{}.com")}
    if world.has_targets:
        wanted |= {"/few": (FEW, "few.com"), "/moody": (MOODY, "moody.com")}
        # After a backoff, one scrape must get its answer before others may begin.
        clients.add([gate], 1, "probe", "moody.com", "/first?", pause=600)
    for path, (places, site) in wanted.items():
        if path == "/moody":
            holds(lambda: any(call.status == 200 for call in clients.calls), within)
        clients.add([gate], places + 1, "probe", site, f"{path}?hold")

    def is_full():
        held = [x.path for x in world.backend.of(workspace="probe") if x.began > since]
        return all(held.count(path) >= places for path, (places, _) in wanted.items())

    full = holds(is_full, since + within - time.monotonic())
    time.sleep(NOTICED + 0.2)
    clients.stop()
    return full


def litter(world):
    """What Redis has of shared limits, and any other key that would stay for ever.

    Each call clears away some of what has expired, so one scrape is sent first.
    """
    clients, client, found = Clients(), world.redis.client, {}
    clients.add(world.gates, 1, "probe", "last.com", "/pool?delay=1", pause=600)
    wait_for(lambda: clients.calls, "a scrape")
    clients.stop()
    for key in client.scan_iter():
        if re.match(r"sg:\{~(shared|pool:)", key):
            names = client.hkeys(key) if client.type(key) == "hash" else client.zrange(key, 0, -1)
            found[key] = [name for name in names if not re.search(r"(last|moody)\.com$", name)]
        elif client.pttl(key) == -1 and not re.search(KEPT, key):
            found[key] = ["no expiry"]
    return {key: names for key, names in found.items() if names}


def check_limits(world, until):
    """Returns the findings, and the peaks before `until` as text."""
    sites = world.backend
    limits = [("pool", OVER_POOL, POOL, counts_in_flight(sites.of(path="/pool")), 0)]
    if world.has_targets:
        limits += [
            ("few", OVER_TARGET, FEW, counts_in_flight(sites.of(site="few.com")), 0),
            ("moody", OVER_TARGET, MOODY, counts_in_flight(sites.of(site="moody.com")), 0),
            ("paced", OVER_PACE, RATE + 1, counts_by_second(sites.of(site="paced.com")), 1),
        ]
    findings, peaks = [], {}
    for name, finding, limit, counts, span in limits:
        peaks[name] = max((count for at, count in counts if at < until), default=0)
        if over := [(at, n) for at, n in counts if n > world.allowed(limit, at, at + span)]:
            at, count = over[0]
            findings.append(
                f"{finding}: {name} had {count}, {at - world.began:.2f} s into the round"
            )
    if peaks["pool"] < POOL or peaks.get("few", FEW) < FEW or peaks.get("paced", RATE) < RATE / 2:
        findings.append(TOO_LIGHT)
    return findings, ", ".join(f"{name} {peak:2}" for name, peak in peaks.items())


def check_history(world):
    """A client that has hung up may leave a charge on its way."""

    def adds_up(name):
        return set(history_sums(world.gates[0], name, read)) == {world.used(name)}

    return [f"{HISTORY}: {name}" for name in SLOTS if not holds(lambda n=name: adds_up(n), 1)]


def make_mistake(world):
    if world.mistake == "leak":
        world.keep(clients := Clients())
        clients.add(world.gates, 1, "a", "kept.com", "/pool?hold")
        wait_for(lambda: world.backend.of(site="kept.com"), "the scrape that stays")
    elif world.mistake == "litter":
        world.redis.client.hset("sg:{~shared}:v1:permits", "h gone.com a", "")
        world.redis.client.hincrby("sg:{a}:v1:credits", "used", -1)


def check_round(world, faults):
    world.begin_round()
    world.backend.scrapes, world.began = [], time.monotonic()

    calls = play(world, faults)
    played = time.monotonic()
    make_mistake(world)
    within = FREED + (LEASE_TTL if EXPIRING & set(faults) else 0)
    full = all(fill(world, gate, within) for gate in world.gates)
    left = {} if holds(lambda: not litter(world), FREED) else litter(world)

    findings, peaks = check_limits(world, played)
    served = sum(call.status == 200 for call in calls)
    print(
        f"{' + '.join(faults):28} {served:4} of {len(calls):4} served; peaks: {peaks}", flush=True
    )
    findings += [] if full else [LEAKED]
    findings += check_history(world) if world.has_targets else []
    findings += [f"{LITTER}: {left}"] if left else []
    complaints = [line for gate in world.gates for line in gate.complaints()]
    return findings + world.broken + complaints[:5]


def check_alone(world):
    """Without Redis a node goes by its own records, so a place that has leaked there shows."""
    for relay in world.relays:
        relay.stop()
    full = all(fill(world, gate, FREED) for gate in world.gates)
    return [] if full else [f"{LEAKED} by a node alone"]


def run(options, rounds):
    """The findings of the first round that has any."""
    with tempfile.TemporaryDirectory() as directory, contextlib.ExitStack() as stack:
        world = SharedWorld(stack, Path(directory), options)
        for faults in world.random.sample(rounds, len(rounds)):
            if findings := check_round(world, faults):
                return findings
        return check_alone(world) if options.policy == "local" else []


def check_the_checks(options):
    for options.mistake, wanted in MISTAKES.items():
        print(f'with the mistake "{options.mistake}": ', end="")
        findings = run(options, [("reload",)])
        for finding in wanted:
            if not any(found.startswith(finding) for found in findings):
                sys.exit(f"FAILED: it was not found that {finding}")
            print(f"found that {finding}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--seed", type=int, default=1)
    add("--policy", choices=["deny", "local"], default="deny")
    add("--only", default="", help="a pattern of the rounds to run")
    add("--no-targets", dest="targets", action="store_false", help="a pool alone, and no feature")
    add("--mistakes", action="store_true", help="show that each check can fail")
    parser.set_defaults(mistake=None, limit=LIMIT, cost=1)
    options = parser.parse_args()
    if options.mistakes:
        return check_the_checks(options)

    rounds = [faults for faults in ROUNDS if re.search(options.only, " + ".join(faults))]
    if not rounds:
        parser.error(f"no round matches {options.only}")
    print(f"policy {options.policy}, seed {options.seed}")
    if findings := run(options, rounds):
        sys.exit("FAILED: " + "; ".join(findings))


if __name__ == "__main__":
    main()
