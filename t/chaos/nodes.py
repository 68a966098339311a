"""Two nodes with their Redis, and the faults that befall them."""

import contextlib
import itertools
import random
import threading
import time
from collections import Counter

from harness.admin import OPERATING
from harness.backend import Backend
from harness.gate import Gate, accounts
from harness.redis_groups import wait_for_sync
from harness.redis_server import Redis, Relay
from harness.system import wait_for

LIMIT, OTHER_LIMIT, NODES, LEASE_TTL = 6, 2, 2, 8
LONGEST_REQUEST = 1.5
# From a fault's end until every node has asserted its leases and admits by Redis again.
RECOVERY = 1.0

ROUTES = """
    scrapegate on;
    scrapegate_response_limit 20000;
    location /pool { scrapegate_capacity pool 4; proxy_pass http://scrapers; }
    location /queue { scrapegate_concurrency queue timeout=500ms; proxy_pass http://scrapers; }
"""


class Recorder(Backend):
    """Notes each moment at which a request began, and how many were then running."""

    def __init__(self):
        self.starts = []
        super().__init__()

    def began(self):
        self.starts.append((time.monotonic(), self.active))


class World:
    """It has no optional feature. A subclass may add users, and checks of its own."""

    new_backend = Recorder

    # The seconds that `check_end` usually takes.
    closing_time = 0

    def __init__(self, stack, directory, options):
        self.stack, self.random, self.policy = stack, random.Random(options.seed), options.policy
        self.paths = (directory / str(n) for n in itertools.count())
        self.backend, self.other_backend = self.keep(self.new_backend()), self.keep(Recorder())
        self.redis = self.new_redis()
        self.relays = [self.keep(Relay(self.redis)) for _ in range(NODES)]
        self.gates = [self.keep(self.new_gate(relay, options)).start() for relay in self.relays]
        self.last_loss = 0
        self.begin_round()

    def begin_round(self):
        self.outages, self.broken, self.lost = [], [], Counter()
        self.kills = self.losses = 0
        self.stopping = threading.Event()

    def slack(self, slots):
        """How many scrapes of a workspace with so many slots may have gone uncharged."""
        return (self.kills + self.losses) * NODES * slots

    def allowed(self, limit, start, end):
        """Under "local", each node may admit the whole limit while Redis is away."""
        alone = any(began <= end and start <= ended for began, ended in self.outages)
        return limit * NODES if alone and self.policy == "local" else limit

    def keep(self, server):
        self.stack.callback(server.stop)
        return server

    def new_redis(self):
        return self.keep(Redis(next(self.paths), "--appendonly", "yes"))

    def settings(self, relay, options):
        """Those of a gate with no optional feature. The workspace "other" is not even metered."""
        metered = {"monthly_credits": 10**9}
        file = accounts(workspace=metered, concurrency=options.limit, rate="1000000/1s")
        file["workspaces"]["other"]["concurrency"] = options.limit - LIMIT + OTHER_LIMIT
        other = f"location /other {{ proxy_pass http://127.0.0.1:{self.other_backend.port}; }}"
        return {
            "backend": self.backend.port,
            "accounts": file,
            "redis": f"{relay.url} timeout=500ms",
            "http": f"""
                scrapegate_redis_failure {options.policy};
                scrapegate_lease_ttl {LEASE_TTL}s;
                scrapegate_cost {options.cost};""",
            "server": ROUTES + other + OPERATING,
        }

    def new_gate(self, relay, options):
        gate = Gate(next(self.paths), **self.settings(relay, options))
        gate.expect("scrapegate: .*Redis")
        return gate

    def used(self, workspace="acme"):
        return wait_for(lambda: self.try_credits(workspace), "Redis")[0]

    def try_credits(self, workspace):
        with contextlib.suppress(Exception):
            return self.redis.credits(workspace)

    def workspaces(self):
        """Those whose charges are checked in this round."""
        return ["acme"]

    def holders(self):
        """The keys in Redis that have a slot, a reservation or a permit that has not expired."""
        keys = [
            f"sg:{{{workspace}}}:v1:{name}"
            for workspace in ("other", *self.workspaces())
            for name in ("leases", "reservations")
        ]
        keys += ["sg:{~pool:pool}:v1:leases", "sg:{~pool:pool}:v1:expiries"]
        keys += ["sg:{~shared}:v1:expiries"]
        now = time.time() * 1000
        return [key for key in keys if self.redis.client.zcount(key, now, "+inf")]

    def begin_users(self, faults):
        """For each further thread of a round: what it does again and again, and its pause."""
        return []

    def check_users(self):
        return []

    def check_end(self):
        return []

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
            before = {name: self.used(name) for name in self.workspaces()}
            yield
            self.lost.update({name: used - self.used(name) for name, used in before.items()})
            self.losses, self.last_loss = self.losses + 1, time.monotonic()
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

    def split_and_delay(self):
        relay = self.random.choice(self.relays)
        relay.split, relay.delay = 40, 0.01
        time.sleep(1)
        relay.split, relay.delay = None, 0

    def reload(self):
        self.random.choice(self.gates).reload()

    def kill_workers(self):
        self.kills += 1
        self.random.choice(self.gates).kill_workers()

    def kill_node(self):
        self.kills += 1
        gate = self.random.choice(self.gates)
        gate.kill()
        time.sleep(0.3)
        gate.start()


def attempt(world, fault):
    try:
        getattr(world, fault)()
    except Exception as error:
        world.broken.append(f"{fault} went wrong: {error!r}")


def holds(condition, within):
    try:
        return wait_for(condition, within=within)
    except AssertionError:
        return False
