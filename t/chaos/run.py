"""Two nodes under load while things break, checked against the backend's own record.

Each round runs clients for a few seconds around a fault of Redis, of the gate or of both. It
then lets everything settle and checks concurrency, slots and charges, so that the slack which
one fault is allowed cannot hide a mistake in another round.
"""

import argparse
import contextlib
import itertools
import random
import select
import sys
import tempfile
import threading
import time
from pathlib import Path

from h2.exceptions import ProtocolError

from chaos.billing import history_sums
from harness.admin import OPERATING
from harness.backend import Backend
from harness.gate import Gate, accounts
from harness.redis_groups import wait_for_sync
from harness.redis_server import Redis, Relay
from harness.system import wait_for

LIMIT, CLIENTS, NODES, LEASE_TTL = 6, 12, 2, 8
LONGEST_REQUEST = 1.5
# From a fault's end until every node has asserted its leases and admits by Redis again.
RECOVERY = 1.0

ROUTES = """
    scrapegate on;
    scrapegate_response_limit 20000;
    location /pool { scrapegate_capacity pool 4; proxy_pass http://scrapers; }
    location /queue { scrapegate_concurrency queue timeout=500ms; proxy_pass http://scrapers; }
"""
REQUESTS = [
    ("delay=5", 30),
    ("delay=40&framing=chunked", 20),
    ("delay=20&size=60000", 10),
    ("delay=20&status=500", 10),
    (f"delay={int(LONGEST_REQUEST * 1000)}", 1),
]


class Recorder(Backend):
    """Notes each moment at which a request began, and how many were then running."""

    def __init__(self):
        self.starts = []
        super().__init__()

    def began(self):
        self.starts.append((time.monotonic(), self.active))


class World:
    new_backend = Recorder

    def __init__(self, stack, directory, options):
        self.stack, self.random, self.policy = stack, random.Random(options.seed), options.policy
        self.leak, self.miscount = options.leak, options.miscount
        self.paths = (directory / str(n) for n in itertools.count())
        self.backend = self.keep(self.new_backend())
        self.redis = self.new_redis()
        self.relays = [self.keep(Relay(self.redis)) for _ in range(NODES)]
        self.gates = [self.keep(self.new_gate(relay, options)) for relay in self.relays]
        self.outages, self.broken, self.lost, self.slack = [], [], 0, 0

    def keep(self, server):
        self.stack.callback(server.stop)
        return server

    def new_redis(self):
        return self.keep(Redis(next(self.paths), "--appendonly", "yes"))

    def new_gate(self, relay, options):
        gate = Gate(
            next(self.paths),
            backend=self.backend.port,
            accounts=accounts(concurrency=options.limit, rate="1000000/1s", monthly_credits=10**9),
            redis=f"{relay.url} timeout=500ms",
            http=f"""
                scrapegate_redis_failure {options.policy};
                scrapegate_lease_ttl {LEASE_TTL}s;
                scrapegate_history;
                scrapegate_cost {options.cost};""",
            server=ROUTES + OPERATING,
        )
        gate.expect("scrapegate: .*Redis")
        return gate.start()

    def used(self):
        return wait_for(self.try_credits, "Redis")[0]

    def try_credits(self):
        with contextlib.suppress(Exception):
            return self.redis.credits()

    @contextlib.contextmanager
    def outage(self):
        began = time.monotonic()
        yield
        self.outages.append((began, time.monotonic() + RECOVERY + LONGEST_REQUEST))

    @contextlib.contextmanager
    def losing_writes(self):
        """Counts the charges that Redis loses. Reservations lost with them cost one each."""
        with self.outage():
            for relay in self.relays:
                relay.stop()
            time.sleep(0.05)
            before = self.used()
            yield
            self.lost += before - self.used()
            self.slack += NODES * LIMIT
            for relay in self.relays:
                relay.target = self.redis
                relay.start()

    def freeze_redis(self):
        with self.outage():
            self.redis.freeze()
            time.sleep(self.random.uniform(0.3, 1.5))
            self.redis.thaw()

    def restart_redis(self):
        with self.outage():
            self.redis.stop()
            time.sleep(self.random.uniform(0, 0.8))
            self.redis.start()
            self.used()

    def empty_redis(self):
        with self.losing_writes():
            self.redis.stop()
            self.redis = self.new_redis()

    def fail_over(self):
        replica = self.new_redis()
        replica.follow(self.redis)
        wait_for_sync(replica)
        replica.follow(None)
        time.sleep(self.random.uniform(0, 0.3))
        with self.losing_writes():
            self.redis.stop()
            self.redis = replica

    def lose_replies(self):
        relay = self.random.choice(self.relays)
        with self.outage():
            relay.mute = True
            time.sleep(self.random.uniform(0.1, 0.9))
            relay.cut()
            relay.mute = False

    def split_and_delay(self):
        relay = self.random.choice(self.relays)
        relay.split, relay.delay = 40, 0.01
        time.sleep(1)
        relay.split, relay.delay = None, 0

    def reload(self):
        self.random.choice(self.gates).reload()

    def kill_workers(self):
        self.slack += NODES * LIMIT
        self.random.choice(self.gates).kill_workers()

    def kill_node(self):
        self.slack += NODES * LIMIT
        gate = self.random.choice(self.gates)
        gate.kill()
        time.sleep(0.3)
        gate.start()


# A node that dies in an outage takes its unsettled charges along, so that is no pair.
REDIS_FAULTS = ["freeze_redis", "restart_redis", "empty_redis", "fail_over", "lose_replies"]
ROUNDS = [
    ("split_and_delay", "kill_node"),
    *zip(REDIS_FAULTS, itertools.cycle(["reload", "kill_workers"])),
    *zip(REDIS_FAULTS, itertools.cycle([None, "reload"])),
    (None, "kill_workers"),
]


def client(world, seed, stop, answers):
    rng = random.Random(seed)
    queries, weights = zip(*REQUESTS, strict=True)
    while not stop.is_set():
        path = f"{rng.choice(['/', '/queue', '/pool'])}?{rng.choices(queries, weights)[0]}"
        try:
            answer = rng.choice(world.gates).get(path, protocol=rng.choice(["1.1", "1.1", "2"]))
            answers.append(answer.status == 200 and answer.complete)
        except (OSError, ValueError, ProtocolError):
            answers.append(False)
        if not answers[-1]:
            time.sleep(0.01)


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


def play(world, faults):
    """Returns how many answers the clients got whole."""
    stop, answers = threading.Event(), []
    threads = [
        threading.Thread(target=client, args=(world, world.random.random(), stop, answers))
        for _ in range(CLIENTS)
    ]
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
    stop.set()
    for thread in threads:
        thread.join()
    return sum(answers)


def attempt(world, fault):
    try:
        getattr(world, fault)()
    except Exception as error:
        world.broken.append(f"{fault} went wrong: {error!r}")


def settle(world, faults):
    """Whether every slot and reservation is freed. Few faults may leave that to the lease TTL."""
    expiring = {"kill_node", "fail_over"} & set(faults)

    def is_idle():
        now = time.time() * 1000
        keys = [f"sg:{{acme}}:v1:{name}" for name in ("leases", "reservations")]
        keys.append("sg:{~pool:pool}:v1:leases")
        return not any(world.redis.client.zcount(key, now, "+inf") for key in keys)

    time.sleep(0.6)
    try:
        return wait_for(is_idle, within=LEASE_TTL + 1 if expiring else 1)
    except AssertionError:
        return False


def check_round(world, faults):
    world.outages, world.broken, world.lost, world.slack = [], [], 0, 0
    world.backend.starts, world.backend.seen = [], []
    before = world.used()

    fill(world)
    filled = len(world.backend.starts)
    whole = play(world, faults)
    if world.leak:
        world.redis.client.zadd("sg:{acme}:v1:leases", {"leaked": (time.time() + LEASE_TTL) * 1000})
    if world.miscount:
        world.redis.client.hincrby("sg:{acme}:v1:credits", "used", -1)
    idle = settle(world, faults)

    def allowed(moment):
        alone = world.policy == "local" and any(a <= moment <= b for a, b in world.outages)
        return LIMIT * NODES if alone else LIMIT

    peak = max(count for _, count in world.backend.starts[filled:])
    chargeable = sum("status=500" not in seen.target for seen in world.backend.seen)
    charged = world.used() - before + world.lost
    print(
        f"{' + '.join(filter(None, faults)):32} peak {peak:2}, {whole:4} answers, {chargeable:4}"
        f" scraped, {charged:4} charged, of which Redis lost {world.lost}",
        flush=True,
    )
    checks = {
        "concurrency passed the limit": any(n > allowed(at) for at, n in world.backend.starts),
        "a slot or a reservation is still taken": not idle,
        "more was charged than was scraped": charged > chargeable,
        "too much went uncharged": charged < chargeable - world.slack,
        "the history does not add up": set(history_sums(world.gates[0], "acme")) != {world.used()},
        "the load was too light to show anything": peak < LIMIT or whole < 20,
    }
    complaints = [line for gate in world.gates for line in gate.complaints()]
    return [what for what, failed in checks.items() if failed] + world.broken + complaints[:5]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--policy", choices=["deny", "local"], default="deny")
    parser.add_argument("--limit", type=int, default=LIMIT, help="a wrong one, to test the checks")
    parser.add_argument("--cost", type=int, default=1, help="likewise")
    parser.add_argument("--leak", action="store_true", help="likewise: leave a lease behind")
    parser.add_argument("--miscount", action="store_true", help="likewise: change the balance")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as directory, contextlib.ExitStack() as stack:
        world = World(stack, Path(directory), options)
        print(f"policy {options.policy}, limit {LIMIT}, seed {options.seed}")
        end = time.monotonic() + options.seconds
        for faults in itertools.cycle(world.random.sample(ROUNDS, len(ROUNDS))):
            if failures := check_round(world, faults):
                sys.exit("FAILED: " + "; ".join(failures))
            if time.monotonic() > end:
                break


if __name__ == "__main__":
    main()
