"""A gate with its Redis and its runners, and the faults that befall them.

A fault returns once its cause is over. The gate and the runners may still be recovering.
"""

import binascii
import contextlib
import os
import re
import signal
import time

from chaos import features
from chaos.customers import key_of
from chaos.outside import Receiver, Scraper
from chaos.promise import PRICE
from harness.admin import Admin
from harness.gate import Gate, key_entry
from harness.jobs import Runner, routes
from harness.redis_groups import SLOTS, Cluster, Sentinel, raw, wait_for_sync
from harness.redis_server import Redis
from harness.system import BUILD, wait_for

RELEASED = BUILD / "release/build"

# A runner that is silent for 5 s loses its jobs.
LEASE_TTL, TAKEOVER = "scrapegate_lease_ttl 5s;", 7

TARGETS = "scrapegate_target url; scrapegate_outcome status=status;"

CRAWLS = """location = /crawl {
    scrapegate on;
    scrapegate_cost 10;
    scrapegate_job_start id=id "status=/crawl/{id}" done=status:completed cost=used slots=0;
    proxy_pass http://scrapers;
}"""

# The faults of the scraper are far shorter than this, so they must cost no input an attempt.
OUTAGE_WAIT = "20s"


class Single:
    def __init__(self, directory):
        self.server = Redis(directory)
        self.url = self.server.url

    def stop(self):
        self.server.stop()


class Watched:
    """A primary, a replica and a sentinel."""

    def __init__(self, directory):
        directory.mkdir()
        self.servers = [Redis(directory / name) for name in "ab"]
        self.servers[1].follow(self.servers[0])
        wait_for_sync(self.servers[1])

        # A busy machine must not look like a dead server.
        patient = (
            "sentinel down-after-milliseconds main 2000",
            "sentinel failover-timeout main 5000",
        )
        self.sentinel = Sentinel(directory / "sentinel", self.servers[0], *patient)
        self.url = f"{self.sentinel.url} sentinel=main"

    def primary(self, tag=None):
        port = int(raw(self.sentinel, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", "main")[1])
        return next(server for server in self.servers if server.port == port)

    def replica(self, tag):
        """Waits until the sentinel would promote it."""
        (replica,) = set(self.servers) - {self.primary()}

        def ready():
            primary = self.sentinel.client.sentinel_master("main")
            return primary["flags"] == "master" and any(
                (one["port"], one["flags"], one["master-link-status"])
                == (replica.port, "slave", "ok")
                for one in self.sentinel.client.sentinel_slaves("main")
            )

        wait_for(ready, "the sentinel to see a replica", 60)
        return replica

    def hand_over(self, replica):
        raw(self.sentinel, "SENTINEL", "FAILOVER", "main")

    def rejoin(self, server, primary):
        server.follow(primary)
        wait_for_sync(server)

    def stop(self):
        for server in [self.sentinel, *self.servers]:
            server.stop()


class Sharded(Cluster):
    """Three shards, with a replica each."""

    def __init__(self, directory):
        super().__init__(directory, lambda: ["--cluster-replica-validity-factor", 0])
        self.pairs = [(shard, self.add_replica(shard)) for shard in self.shards]

    def _pair(self, tag):
        slot = binascii.crc_hqx(tag.encode(), 0) % SLOTS
        return self.pairs[sum(slot >= n * SLOTS // 3 for n in (1, 2))]

    def primary(self, tag):
        """None while the shard has two, or none."""
        alive = [server for server in self._pair(tag) if server.process.poll() is None]
        found = [server for server in alive if raw(server, "ROLE")[0] == "master"]
        return found[0] if len(found) == 1 else None

    def replica(self, tag):
        """Waits until all nodes know it as one, since they vote on its promotion."""
        (replica,) = set(self._pair(tag)) - {wait_for(lambda: self.primary(tag), "a primary")}
        wait_for_sync(replica)

        def knows(server):
            return re.search(
                rf"^{replica.id} \S+ (myself,)?slave ", raw(server, "CLUSTER", "NODES"), re.M
            )

        wait_for(lambda: all(map(knows, self.servers)), "the cluster to see a replica")
        self.wait_until_agreed()
        return replica

    def hand_over(self, replica):
        raw(replica, "CLUSTER", "FAILOVER")

    def rejoin(self, server, primary):
        wait_for_sync(server)


class Deployment(contextlib.ExitStack):
    def start(self, directory, plan, customers, random, released=False):
        self.customers, self.random, self.released = customers, random, released
        self.build = RELEASED if released else BUILD
        shared, node = (
            self._keep(features.Features(directory / "features")),
            features.NodeFeatures(),
        )
        self.events, self.settings = shared.events, LEASE_TTL + ("" if released else shared.http)
        self.writes_lost, self.crowding = False, set()
        self.scraper, self.receiver = self._keep(Scraper()), self._keep(Receiver())
        self.store = self._keep(plan.store(directory / "redis"))
        self.gate = Gate(
            directory / "gate",
            build=self.build,
            backend=self.scraper.port,
            accounts=self._accounts(),
            redis=f"{self.store.url} timeout=10s",
            main="worker_shutdown_timeout 100ms;",
            http=self.settings + "".join(f"scrapegate_target_limit {one};" for one in plan.limits),
            upstream="keepalive 32;",
            location=f"""proxy_set_header Connection "";
                scrapegate_cost {PRICE}; scrapegate_check_absent script;
                {TARGETS if plan.limits else ""} {"" if released else node.route()}""",
            **{} if released else node.settings,
        )
        options = "deliver_allow=127.0.0.1/32 webhook_timeout=1h"
        self.gate.configure(server=routes(self.gate, options) + CRAWLS)
        self.gate.expect(r"\[(warn|error)\]", r"open socket #\d+ left in", ": aborting$")
        self._keep(self.gate).start()
        self.runners = [self._runner() for _ in range(plan.runners)]

    def _keep(self, server):
        self.callback(server.stop)
        return server

    def _runner(self):
        options = [] if self.released else ["--outage-wait", OUTAGE_WAIT, "--memory", "32m"]
        return self._keep(Runner(self.gate, "--parallel", 64, *options, build=self.build))

    def _accounts(self, **overrides):
        """The first busy customer has no optional field."""
        plans, workspaces = {}, {}
        for one in self.customers:
            plan = {"rate": "100000/1s", "monthly_credits": 10**9, **one.plan, **overrides}
            if self.released:
                plan.pop("storage_bytes", None)
            plain = self.released or one.name == "busy0"
            plans[one.name] = plan if plain else plan | features.PLAN
            key = key_entry(key_of(one.name), "k", **{} if plain else features.KEY)
            workspaces[one.name] = {"plan": one.name, "keys": [key]}
        return {"version": 1, "plans": plans, "workspaces": workspaces}

    def lift_limits(self):
        self.gate.reload(accounts=self._accounts(monthly_credits=10**9), http=self.settings)

    def credits(self, name):
        """Used and reserved. The gate is asked, since reservations lapse only when read."""

        def ask():
            answer = Admin(self.gate).get(f"/workspaces/{name}/credits")
            return answer.status == 200 and (answer.json["used"], answer.json["reserved"])

        return wait_for(ask, "the balance")

    def _linger(self):
        time.sleep(self.random.uniform(2, 5))

    def kill_a_runner(self):
        self.runners.pop(0).kill()
        self.runners.append(self._runner())

    def kill_all_runners(self):
        for runner in self.runners:
            runner.kill()
        self.runners = [self._runner() for _ in self.runners]

    def stop_a_runner(self):
        self.runners.pop(0).drain()
        self.runners.append(self._runner())

    def freeze_a_runner(self):
        """It wakes with answers and jobs that have gone to the other."""
        self.runners[0].signal("SIGSTOP")
        time.sleep(TAKEOVER)
        self.runners[0].signal("SIGCONT")

    def kill_a_worker(self):
        self.gate.expect("exited on signal 9", "was locked by")
        os.kill(self.random.choice(sorted(self.gate.workers())), signal.SIGKILL)

    def kill_all_workers(self):
        self.gate.kill_workers()

    def reload_often(self):
        for _ in range(5):
            self.gate.reload()
            time.sleep(self.random.uniform(0.2, 0.6))

    def scraper_refuses(self):
        self.scraper.stop()
        self._linger()
        self.scraper.start()

    def _trouble(self, trouble):
        self.scraper.trouble = trouble
        self._linger()
        self.scraper.trouble = None

    def scraper_is_busy(self):
        self._trouble("busy")

    def scraper_resets(self):
        self._trouble("reset")

    def scraper_cuts_pages(self):
        self._trouble("cut")

    def receiver_is_busy(self):
        self.receiver.busy = True
        self._linger()
        self.receiver.busy = False

    def flush_redis(self):
        self.writes_lost = True
        self.store.server.client.flushall()

    def restart_redis_empty(self):
        self.writes_lost = True
        self.store.server.stop()
        self._linger()
        self.store.server.start()

    def planned_failover(self, tag="~jobs"):
        """A sentinel leaves the old primary taking writes for a while; a cluster does not."""
        self.writes_lost |= isinstance(self.store, Watched)
        replica, old = self.store.replica(tag), self.store.primary(tag)
        self.store.hand_over(replica)
        wait_for(lambda: self.store.primary(tag) is replica, "the failover", 60)
        self._linger()
        self.store.rejoin(old, replica)

    def kill_the_primary(self, tag="~jobs"):
        """The replica is cut off first, so that the last second of writes is lost."""
        self.writes_lost = True
        replica, old = self.store.replica(tag), self.store.primary(tag)
        replica.client.config_set("masterauth", "wrong")
        old.client.client_kill_filter(_type="slave")
        time.sleep(1)
        old.stop()
        replica.client.config_set("masterauth", "")
        wait_for(lambda: self.store.primary(tag) is replica, "the failover", 60)
        old.start()
        self.store.rejoin(old, replica)

    def planned_failover_of_credits(self):
        self.planned_failover("busy0")

    def kill_the_primary_of_credits(self):
        self.kill_the_primary("busy0")
