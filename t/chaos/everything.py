"""The two nodes with every feature on, and the checks that are not those of a single user."""

import contextlib
import itertools
import random
import time
from collections import Counter, defaultdict

from chaos import features, pages, promise, users
from chaos.calls import ADMIN, BROKEN, read, send
from chaos.customers import Crawler, Quiet, key_of
from chaos.deployment import CRAWLS
from chaos.nodes import World, holds
from chaos.outside import Receiver, Scraper
from harness.admin import OPERATING, PREFIX
from harness.egress import Target, echo, head
from harness.events import Listener
from harness.gate import KEY, TOKENS, key_entry
from harness.jobs import Runner, routes
from harness.system import ROOT, wait_for

TICKET, TUNNEL = "a ticket outlived its scrape", "a tunnel outlived its scrape"
NO_EVENT, WRONG_EVENT = "an event did not arrive", "an event came that was not due"
VIEW, STATUS, ACTIVITY = "a view failed", "the status is wrong", "the activity is wrong"
COUNTS, UNUSED = "the usage counts wrongly", "a feature was not used"

# What is done wrong on purpose, and what must then be found.
MISTAKES = {
    "idempotency": f"{users.OVERCHARGED}: retrier",
    "cached": f"{users.OVERCHARGED}: reader",
    "interval": f"{users.OVERCHARGED}: talker",
    "free": f"{users.UNDERCHARGED}: browser",
    "miscount": f"{users.HISTORY}: stranger",
    "slots": users.OVER_SLOTS,
    "refusal": users.NOT_REFUSED,
    "field": users.NOT_SET,
    "deadline": users.NO_DEADLINE,
    "ceiling": users.OVER_CEILING,
    "overage": users.OVER_OVERAGE,
    "rate": users.OVER_RATE,
    "key": users.KEY_STATE,
    "top-up": users.TOP_UPS,
    "events": NO_EVENT,
    "view": VIEW,
}
# These follow from one more user, from a scrape that stays, and from calls that were never sent.
MISTAKEN = [*MISTAKES.values(), users.CUT_SHORT, WRONG_EVENT, UNUSED]
MISTAKEN += [TICKET, TUNNEL, users.USAGE, STATUS, COUNTS, ACTIVITY]

# The longest that an event or a job may be held up, as by a claim whose reply was lost.
PATIENCE = 30

# A batch's inputs, and the jobs that a backend runs.
JOBS = """location = /scrape {{
    {shared} scrapegate_cost {price}; proxy_pass http://jobs;
}}"""


class Hurried(Crawler):
    """Does not wait for the reservation of a job that a fault has left without an owner."""

    def wait_for_reservations(self):
        pass


class Jobs:
    """Customers with batches and backends' jobs, who go on through all rounds.

    To them, this is what a Deployment is.
    """

    released = False

    def __init__(self, keep, events, seed):
        self.scraper, self.receiver, self.events = keep(Scraper()), keep(Receiver()), events
        self.customers = [Quiet("quiet", self, seed), Hurried("crawler", self, seed)]
        self.gate, self.writes_lost = None, False

    def credits(self, name):
        shown = read(self.gate, f"/workspaces/{name}/credits")
        return shown["used"], shown["reserved"]

    def findings(self):
        found = promise.findings([one.evidence() for one in self.customers])
        return found + [line for one in self.customers for line in one.complaints[:1]]


class Everything(World):
    """The workspaces "acme" and "other" and their routes stay plain."""

    closing_time = 4

    def __init__(self, stack, directory, options):
        self.stack, self.spool = stack, directory / "spool"
        self.mistakes = set(MISTAKES) if options.mistakes else set()
        self.random_view = random.Random(options.seed)
        self.features = self.keep(features.Features(directory / "features"))
        self.pages, self.site = self.keep(pages.Pages()), self.keep(Target(echo))
        self.webhook = self.keep(Listener())
        self.jobs = Jobs(self.keep, self.features.events, options.seed)
        self.proxies, self.users, self.tunnels, self.due = [], [], [], []
        self.met, self.sent = defaultdict(set), Counter()
        self.patience, self.second = (0, 0) if self.mistakes else (PATIENCE, 1)
        super().__init__(stack, directory, options)

        self.jobs.gate = self.gates[0]
        self.keep(Runner(self.gates[0]))
        for customer in self.jobs.customers:
            customer.start()
            stack.callback(customer.leaving.set)

    def accounts(self, file):
        slots = users.SLOTS + 2 * ("slots" in self.mistakes)
        plan = {"concurrency": slots, "rate": "1000000/1s", "monthly_credits": 10**9}
        file["plans"] |= dict.fromkeys(("full", "next"), plan | features.PLAN)
        keys = {one.kind(): list(one.keys_of(one.kind()).values()) for one in users.IN_FILE}
        for one in self.jobs.customers:
            keys[one.name] = [key_entry(key_of(one.name), "k", **features.KEY)]
        file["workspaces"] |= {name: {"plan": "full", "keys": keys[name]} for name in keys}
        return file

    def new_gate(self, relay, options):
        gate, node, wrong = super().new_gate(relay, options), features.NodeFeatures(), self.mistakes
        self.proxies.append(node.proxy)
        shared = node.route(
            **{"idempotency": "off"} if "idempotency" in wrong else {},
            **{"deadline": ""} if "deadline" in wrong else {},
            **{"owner": "nobody"} if "field" in wrong else {},
        )
        server = pages.ROUTES.format(
            shared=shared,
            telling=pages.TELLING,
            conf=ROOT / "conf",
            price=pages.PRICE,
            rendered=pages.RENDERED,
            cached=pages.CACHED + 2 * ("cached" in wrong),
            interval=pages.INTERVAL * (1 + 2 * ("interval" in wrong)),
        )
        server += JOBS.format(shared=node.route(), price=promise.PRICE)
        server += CRAWLS.replace("//scrapers", "//jobs")
        server = routes(gate, "deliver_allow=127.0.0.1/32", server=server, spool=self.spool)
        gate.configure(
            accounts=self.accounts(gate.settings["accounts"]),
            http=gate.settings["http"]
            + self.features.http
            + pages.HTTP.format(port=self.pages.port)
            + f"upstream jobs {{ server 127.0.0.1:{self.jobs.scraper.port}; }}",
            server=gate.settings["server"].replace(OPERATING, server),
            **node.settings,
        )
        return gate

    def workspaces(self):
        return super().workspaces() + [user.name for user in self.users]

    def losing_writes(self):
        self.jobs.writes_lost = True
        return super().losing_writes()

    def open_tunnel(self, node, visit):
        """Whether it works. It stays open on this side."""
        ticket = visit.seen.headers["x-egress-proxy"]
        with contextlib.suppress(*BROKEN):
            tunnel = self.proxies[node].open(head(f"CONNECT {self.site.address} HTTP/1.1", ticket))
            self.tunnels.append(tunnel)
            return tunnel.head().status == 200 and tunnel.echoes()
        return False

    def begin_users(self, faults):
        """Returns what the round's threads do. Due events must come before Redis can lose them."""
        if {"empty_redis", "fail_over"} & set(faults):
            self.broken += self.check_events()
        self.pages.visits.clear()
        self.users = [kind(self) for kind in users.USERS + [users.Stinted] * bool(self.mistakes)]
        acts = [(user.act, user.pause) for user in self.users for _ in range(user.threads)]
        return [*acts, (self.look, 0.3)]

    def look(self):
        """As a console does. Only the status and the metrics must answer without Redis."""
        gate, user = self.random_view.choice(self.gates), self.random_view.choice(self.users[1:4])
        token = TOKENS["runner" if "view" in self.mistakes else "metrics"]
        views = [
            ("/scrapegate/usage", user.key(), {}, (200, 503)),
            ("/scrapegate/usage", KEY, {}, (200, 503)),
            ("/scrapegate/account/history", user.key(), {}, (200, 503)),
            (f"{PREFIX}/activity?sort=requests", None, ADMIN, (200, 503)),
            (f"{PREFIX}/targets", None, ADMIN, (200, 503)),
            (f"{PREFIX}/status", None, ADMIN, (200,)),
            ("/scrapegate/metrics", None, {"Authorization": f"Bearer {token}"}, (200,)),
        ]
        for path, key, headers, statuses in views:
            if (status := send(gate, path, key, headers).status) not in (0, *statuses):
                self.broken.append(f"{VIEW}: {path} gave {status}")

    def make_mistakes(self):
        self.redis.client.hincrby("sg:{stranger}:v1:credits", "used", 1)
        shopper, headers = self.users[0], {"X-Call": "stays", "Content-Type": "application/json"}
        shopper.after_faults = 1000
        self.gates[0].send("/full/page?hold", shopper.key(), headers, b'{"url":"http://a.com/"}')
        self.open_tunnel(0, wait_for(lambda: self.pages.visits.get("stays"), "the scrape"))

    def check_users(self):
        for user in self.users:
            user.finish()
        if self.mistakes:
            self.make_mistakes()
        else:
            holds(lambda: not self.holders(), 1)
        found = self.check_tickets()
        for user in self.users:
            first = dict(reversed(list(user.check())))
            found += [f"{what}: {user.name}: {figures}" for what, figures in first.items()]
            self.met[type(user)] |= user.met
            self.sent[user.name] += len(user.calls)
        return found

    def check_tickets(self):
        """Each ticket is tried on the node that made it."""
        found = [] if holds(lambda: not self.site.open, self.second) else [TUNNEL]
        while self.tunnels:
            self.tunnels.pop().close()
        tickets = [one.seen.headers.get("x-egress-proxy", "") for one in self.pages.visits.values()]
        said = {
            proxy.ask(self.site.address, ticket)
            for proxy, ticket in itertools.product(self.proxies, tickets)
            if ticket.endswith(f"@{proxy.address}")
        }
        return found + [f"{TICKET}: {verdict}" for verdict in said - {"407 TICKET_INVALID"}]

    def check_events(self):
        """Both the operator and the workspace get each. No other workspace has run low."""

        def missing():
            receivers = self.features.events, self.webhook
            return [due for due in self.due if not all(one.events(*due) for one in receivers)]

        holds(lambda: not missing(), self.patience)
        found, self.due = [f"{NO_EVENT}: {due}" for due in missing()[:1]], []
        for event in (seen.json for seen in self.features.events.accepted):
            if event["type"].startswith("credits") and not event["workspace"].startswith("spender"):
                return [*found, f"{WRONG_EVENT}: {event}"]
        return found

    def check_end(self):
        """What takes seconds to arrive is checked once, after the last round."""
        for customer in self.jobs.customers:
            customer.leave()
        found = self.check_events()
        for check in (self.check_counts, self.jobs.findings, self.check_status):
            if not holds(lambda check=check: not check() or time.sleep(0.2), self.patience):
                found += check()
        for kind, met in self.met.items():
            found += [f"{UNUSED}: {kind.kind()} did not meet {one}" for one in kind.wanted - met]
        return found

    def check_counts(self):
        """A fault may lose counts, so only the calls that came after it must all be there."""
        found, page = [], read(self.gates[0], "/activity?sort=requests&limit=1000")
        active = {row["id"]: row["requests"] for row in page["workspaces"]}
        for user in self.users:
            usage = read(self.gates[1], f"/workspaces/{user.name}/usage")
            least, most = user.after_faults, self.sent[user.name]
            counts = {ACTIVITY: active.get(user.name, 0), COUNTS: usage["requests"]["total"]}
            found += [
                f"{what}: {user.name} has {count} requests, not {least} to {most}"
                for what, count in counts.items()
                if not least <= count <= most
            ]
        return found

    def check_status(self):
        """A node that was killed is listed for a while beside the one that took its place."""
        found = []
        for shown in (read(gate, "/status") for gate in self.gates):
            nodes = {one["name"]: one for one in sorted(shown["nodes"], key=lambda x: x["seen"])}
            figures = {
                "nodes": [(x["silent"], x["slots_in_use"], x["queued"]) for x in nodes.values()],
                "pages": [
                    (x["in_use"], x["waiting"]) for x in shown["pools"] if x["name"] == "pages"
                ],
                "redis": shown["redis"]["up"],
                "runner": bool(shown["jobs"]["runners"]),
            }
            idle = [(False, 0, 0)] * len(self.gates)
            if figures != {"nodes": idle, "pages": [(0, 0)], "redis": True, "runner": True}:
                found.append(f"{STATUS}: {figures}")
        return found
