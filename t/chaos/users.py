"""The users of `make chaos-nodes`, who between them use every feature.

A user lasts for one round, and has a workspace to itself. Its charge is checked against its own
record and the backend's: it pays for no less than it got whole, and for no more than the backend
was given. A subclass adds the checks of its feature.
"""

import contextlib
import itertools
import json
import random
import time
from dataclasses import dataclass

from chaos.billing import history_sums
from chaos.calls import ADMIN, BROKEN, read, send
from chaos.pages import CACHED, INTERVAL, PRICE, RENDERED
from harness.admin import PREFIX
from harness.client import Answer
from harness.gate import SECRET, WRONG_KEY, key_entry
from harness.sessions import UPGRADE
from harness.system import wait_for
from harness.traffic import counts_in_flight

SLOTS = 2

OVERCHARGED, UNDERCHARGED = "a user paid too much", "a user paid too little"
HISTORY, USAGE = "a user's history does not add up", "a user's usage is wrong"
OVER_SLOTS, NOT_REFUSED = "a user passed its slots", "a request was not refused"
NOT_SET, NO_DEADLINE = "a field was not set", "a scrape outlasted its deadline"
OVER_CEILING, OVER_OVERAGE = "a key passed its credits", "a workspace passed its overage"
OVER_RATE, CUT_SHORT = "a workspace passed its rate", "a limit refused too early"
KEY_STATE, TOP_UPS = "a change of a key does not hold", "a top-up was not made once"


@dataclass
class Call:
    id: str
    # What it costs if it is scraped. None if the gate must refuse it.
    price: int | None
    answer: Answer

    @property
    def served(self):
        return self.answer.status == 200


class User:
    """`act()` is called again and again in each of `threads`, and `finish()` once all is idle."""

    threads, pause, dearest = 1, 0.05, PRICE
    # The fields of its workspace and of its keys.
    workspace, key_fields = {}, {}
    # What it must have met in a run, or its checks have shown nothing.
    wanted = {200}

    _numbers = itertools.count()

    def __init__(self, world):
        self.world, self.random = world, random.Random(world.random.random())
        self.calls, self.met, self.name = [], set(), self.new_name()
        self.before, self.after_faults = world.used(self.name), 0

    @classmethod
    def kind(cls):
        return cls.__name__.lower()

    def new_name(self):
        return self.kind()

    @classmethod
    def keys_of(cls, name):
        keys = {f"sk_{SECRET}_{name}_{n}": n for n in "ab"}
        return {key: key_entry(key, n, **cls.key_fields) for key, n in keys.items()}

    def key(self):
        return self.random.choice(list(self.keys_of(self.name)))

    def gate(self):
        return self.random.choice(self.world.gates)

    def errs(self, mistake):
        return mistake in self.world.mistakes

    def url(self, host="example.com"):
        return f"https://{host}/{next(self._numbers)}"

    def begin(self, price):
        self.calls.append(call := Call(str(next(self._numbers)), price, Answer()))
        return call

    def scrape(self, price=PRICE, path="page?delay=20", headers=(), fields=(), **options):
        call = self.begin(price)
        data = {"url": self.url(), "owner": "forged", **dict(fields)}
        options = {"key": self.key(), "protocol": self.random.choice(["1.1", "2"])} | options
        headers = {"X-Call": call.id, **dict(headers)}
        call.answer = send(self.gate(), f"/full/{path}", headers=headers, data=data, **options)
        self.met.add(call.answer.code)
        return call

    def visit(self, call):
        return self.world.pages.visits.get(call.id)

    def visited(self):
        return [(call, visit) for call in self.calls if (visit := self.visit(call))]

    def finish(self):
        pass

    def owed(self):
        """The least and the most."""
        least = sum(call.price or 0 for call in self.calls if call.served)
        return least, sum(call.price or 0 for call, _ in self.visited())

    def check(self):
        """Yields each finding with its figures."""
        used = self.world.used(self.name)
        charged, (least, most) = used - self.before + self.world.lost[self.name], self.owed()
        if charged > most:
            yield OVERCHARGED, f"{charged} for {most}"
        if charged < least - self.world.slack(min(self.threads, SLOTS)) * self.dearest:
            yield UNDERCHARGED, f"{charged} for {least}"
        if set(sums := history_sums(self.gate(), self.name, read)) != {used}:
            yield HISTORY, f"{sums} for {used}"

        usage = read(self.gate(), f"/workspaces/{self.name}/usage")
        slots, credits = usage["concurrency"], usage["credits"]
        shown = slots["in_use"], credits["reserved"], credits["used"]
        if shown != (0, 0, used):
            yield USAGE, f"slots, reserved and used are {shown}, with {used} used"
        yield from self.check_visits()

    def check_visits(self):
        in_flight = []
        for call, visit in self.visited():
            fields = visit.seen.json if visit.seen.body else {"owner": self.name}
            if call.price is None:
                yield NOT_REFUSED, f"{visit.seen.target} {fields}"
            if fields["owner"] != self.name:
                yield NOT_SET, str(fields)
            if not visit.seen.target.startswith("/full/dry"):
                in_flight += [visit] * fields.get("pages", 1)
        for at, count in counts_in_flight(in_flight):
            if count > self.world.allowed(SLOTS, at, at):
                yield OVER_SLOTS, str(count)


class Shopper(User):
    """Has more threads than slots, and sends requests of every price, and some that must fail."""

    threads, dearest = 3, 2 * RENDERED
    key_fields = {"deny_domains": ["private.com"], "scopes": ["scrape"]}
    wanted = {200, 504, "COST_TOO_HIGH", "TARGET_DENIED", "TARGET_RESPONSE_TOO_LARGE"}

    def __init__(self, world):
        super().__init__(world)
        self.late, self._turns = [], itertools.count()

    def act(self):
        two, user = {"pages": 2}, {"X-User": "ann", "X-User-Workspace": self.name}
        too_little = {} if self.errs("refusal") else {"X-Max-Cost": 2 * PRICE - 1}
        kinds = [
            self.be_late,
            lambda: self.scrape(None, headers=too_little, fields=two),
            lambda: self.scrape(headers={"X-Max-Cost": PRICE, "Origin": "https://app.example"}),
            lambda: self.scrape(2 * RENDERED, fields=two | {"render": True}),
            lambda: self.scrape(0, "page?delay=20&header=X-Target-Status:403"),
            lambda: self.scrape(2, "stated?delay=20&header=X-Cost:2"),
            lambda: self.scrape(0, "dry?"),
            lambda: self.scrape(headers=user, key=None),
            lambda: self.scrape(path="page?size=30000", fields={"url": self.url("large.com")}),
            lambda: self.scrape(None, fields={"url": self.url("denied.com")}),
            lambda: self.scrape(None, fields={"url": self.url("private.com")}),
            lambda: self.scrape(None, fields={"pages": 3}),
        ]
        kinds[next(self._turns) % len(kinds)]()

    def be_late(self):
        self.late.append(call := self.scrape(0, "page?delay=1500", fields={"timeout": 100}))
        self.met.add(call.answer.status)

    def check(self):
        yield from super().check()
        yield from ((NO_DEADLINE, call.id) for call in self.late if call.served)


class Retrier(User):
    """Sends each scrape four times with one Idempotency-Key, and hangs up on the first try."""

    wanted = {"a free repeat"}

    def __init__(self, world):
        super().__init__(world)
        self.tries = []

    def act(self):
        fields, once = {"url": self.url(), "owner": "forged"}, {"Idempotency-Key": self.url()}
        first, path = self.begin(PRICE), "page?delay=60"
        self.tries.append(tries := [first])
        headers = {"X-Call": first.id, "Content-Type": "application/json", **once}
        with contextlib.suppress(*BROKEN):
            body = json.dumps(fields).encode()
            with contextlib.closing(self.gate().send(f"/full/{path}", self.key(), headers, body)):
                time.sleep(self.random.uniform(0, 0.05))
        for _ in range(3):
            tries.append(call := self.scrape(PRICE, path, once, fields))
            if not call.served:
                time.sleep(0.1)
            elif call.answer.headers["x-request-cost"] == "0":
                self.met.add("a free repeat")

    def owed(self):
        """A Redis that loses writes forgets the key of the moment."""
        served = sum(any(call.served for call in tries) for tries in self.tries)
        scraped = sum(any(map(self.visit, tries)) for tries in self.tries)
        return PRICE * served, PRICE * (scraped + self.world.losses)


class Reader(User):
    """Asks for each page three times, so that one node has it in its cache."""

    wanted = {"a cached answer"}

    def act(self):
        # The lock of a killed worker makes equal requests wait until their deadline.
        fields = {"url": self.url(), "timeout": 700}
        for _ in range(3):
            if (call := self.scrape(PRICE, "cached?delay=20", (), fields)).served:
                self.met.add(200 if self.visit(call) else "a cached answer")

    def owed(self):
        least, most = super().owed()
        others = [call.answer.status for call in self.calls if not self.visit(call)]
        hits, unknown = others.count(200), others.count(0)
        return least - (PRICE - CACHED) * hits, most + CACHED * (hits + unknown)


class Browser(User):
    """Opens a tunnel with each scrape's ticket, as its backend would, and never closes it."""

    wanted = {"a tunnel"}

    def act(self):
        call, node = self.begin(PRICE), self.random.randrange(len(self.world.gates))
        headers = {"X-Call": call.id, "Content-Type": "application/json"}
        body = json.dumps({"url": self.url()}).encode()
        path = f"/full/{'dry' if self.errs('free') else 'page'}?delay=150"
        with contextlib.suppress(*BROKEN):
            client = self.world.gates[node].send(path, self.key(), headers, body)
            with contextlib.closing(client):
                time.sleep(0.06)
                if (visit := self.visit(call)) and self.world.open_tunnel(node, visit):
                    self.met.add("a tunnel")
                if (answer := client.answer()).complete:
                    call.answer = answer


class Talker(User):
    """Keeps a session open, which is priced by time."""

    dearest, wanted = INTERVAL, {"a second interval"}

    # An interval is decided this late at most: 0.8 s after a reload, and one timeout of Redis.
    LATE = 1.3

    def __init__(self, world):
        super().__init__(world)
        self.lasted = []

    def act(self):
        call = self.begin(INTERVAL)
        with contextlib.suppress(*BROKEN):
            client = self.gate().send("/session", self.key(), UPGRADE | {"X-Call": call.id})
            with contextlib.closing(client):
                if client.head().status == 101:
                    self.talk(client)

    def talk(self, client):
        opened = time.monotonic()
        self.lasted.append(0)
        while not self.world.stopping.wait(0.1):
            asked = time.monotonic()
            client.sock.sendall(b"x")
            if client.file.read(1) != b"x":
                return
            self.lasted[-1] = asked - opened
            self.met.add("a second interval" if asked > opened + 1 else 101)

    def owed(self):
        """The backend's clock may miss a moment at each end."""
        least = sum(1 + int(max(seconds - self.LATE, 0)) for seconds in self.lasted)
        spans = [min(visit.ended, time.monotonic()) - visit.began for _, visit in self.visited()]
        return INTERVAL * least, INTERVAL * sum(1 + int(span + 0.1) for span in spans)


class Stranger(User):
    """Tries a wrong key from an address of its own."""

    wanted = {"API_KEY_INVALID", "RATE_LIMIT_EXCEEDED"}

    def act(self):
        self.scrape(None, key=WRONG_KEY, source="127.0.0.2")


class Registered(User):
    """Its workspace is new in each round. The admin API makes it, again if Redis has lost it."""

    def __init__(self, world):
        super().__init__(world)
        self.sign_up()

    def new_name(self):
        return f"{self.kind()}{next(self._numbers)}"

    def admin(self, path, data, headers=(), **options):
        return send(self.gate(), PREFIX + path, None, ADMIN | dict(headers), data, **options)

    def fields(self):
        return self.workspace

    def entries(self):
        return self.keys_of(self.name).values()

    def try_sign_up(self):
        """It moves to its next plan, which has the same limits, a second or two later."""
        soon = time.strftime("%FT%TZ", time.gmtime(time.time() + 2))
        moving = {"next_plan": "next", "next_plan_at": soon, "expires": "2200-01-01"}
        wanted = [("/workspaces", {"id": self.name, "plan": "full", **moving, **self.fields()})]
        wanted += [(f"/workspaces/{self.name}/keys", entry) for entry in self.entries()]
        return all(self.admin(path, data).status in (200, 201, 409) for path, data in wanted)

    def sign_up(self):
        wait_for(self.try_sign_up, f"the workspace {self.name}")

    def scrape(self, *args, **options):
        call = super().scrape(*args, **options)
        if call.answer.status == 401 and self.world.losses:
            self.try_sign_up()
        return call

    def finish(self):
        if self.world.losses:
            self.sign_up()


class Bounded(Registered):
    """Meets a limit of `SCRAPES` at about the time of the fault, and at the latest afterwards."""

    SCRAPES, threads, pause = 16, 2, 0.07

    def act(self):
        self.scrape()

    def finish(self):
        super().finish()
        for _ in range(4 * self.SCRAPES):
            answer = self.scrape(path="page?").answer
            self.after_faults += answer.status in (200, 402, 429)
            if answer.status in (402, 429):
                return
            time.sleep(0.1 * (answer.status != 200))

    def allowed(self):
        """Under "local", each node may admit in an outage all that it last knew to be left."""
        alone = self.world.policy == "local" and self.world.outages
        return self.SCRAPES * (1 + len(self.world.gates) * bool(alone))

    def check_credits(self, finding, scrapes):
        used = self.world.used(self.name)
        if used > PRICE * scrapes:
            yield finding, f"{used} of {PRICE * self.SCRAPES}"
        if used < PRICE * self.SCRAPES:
            yield CUT_SHORT, f"{used} of {PRICE * self.SCRAPES}"


class Agent(Bounded):
    """Its two keys share their own credits, which hold under every policy."""

    wanted = {"CREDITS_EXHAUSTED"}

    def entries(self):
        credits = PRICE * (self.SCRAPES + self.errs("ceiling"))
        return [one | {"monthly_credits": credits, "ceiling": "both"} for one in super().entries()]

    def check(self):
        yield from super().check()
        yield from self.check_credits(OVER_CEILING, self.SCRAPES)


class Stinted(Agent):
    """A mistake: its workspace has too few credits for its keys, and so has events."""

    def fields(self):
        return {"monthly_credits": PRICE, "overage_credits": 0}


class Spender(Bounded):
    """Uses up its monthly credits and its overage, for which two events are due."""

    wanted = {"CREDITS_EXHAUSTED"}

    def fields(self):
        return {
            "monthly_credits": PRICE * (self.SCRAPES - 4),
            "overage_credits": PRICE * (4 + self.errs("overage")),
            "webhook": None if self.errs("events") else self.world.webhook.url,
        }

    def check(self):
        yield from super().check()
        yield from self.check_credits(OVER_OVERAGE, self.allowed())
        if not self.world.losses:
            self.world.due += [(self.name, kind) for kind in ("credits.low", "credits.exhausted")]


class Hasty(Bounded):
    """Its two keys share a rate. It goes on when it gets 429, and so has its address banned."""

    wanted = {"RATE_LIMIT_EXCEEDED", "IP_BLOCKED"}

    def fields(self):
        return {"workspace_rate": f"{self.SCRAPES + self.errs('rate')}/1h"}

    def act(self):
        self.scrape(source="127.0.0.3")

    def check(self):
        """Counts that Redis has lost stay lost."""
        yield from super().check()
        if len(self.visited()) > self.allowed() + self.SCRAPES * self.world.losses:
            yield OVER_RATE, f"{len(self.visited())} of {self.SCRAPES}"


class Manager(Registered):
    """Makes keys, uses them and revokes half. The operator tops it up, and limits a site."""

    TOP_UP, key_fields = 5, {"manage": True}
    wanted = {"a revoked key", "a top-up"}

    def __init__(self, world):
        super().__init__(world)
        # For each key whose last change was confirmed: whether it works, and when that was sent.
        self.made, self.top_ups = {}, {}

    def act(self):
        name, sent, keys = f"k{next(self._numbers)}", time.monotonic(), "/scrapegate/account/keys"
        answer = send(self.gate(), keys, self.key(), data={"id": name, "monthly_credits": 100})
        if answer.status == 201:
            self.made[key := answer.json["key"]] = True, sent
            self.scrape(key=key)
            if len(self.calls) % 2:
                del self.made[key]
                if send(self.gate(), f"{keys}/{name}", self.key(), method="DELETE").status == 204:
                    self.made[key] = False, sent
                    self.met.add("a revoked key")
        elif answer.status == 401 and self.world.losses:
            self.try_sign_up()
        self.top_ups[name] = sent
        self.top_up(name)
        self.admin("/targets/example.com", {"concurrency": 20 + len(self.calls)}, method="PUT")

    def top_up(self, name):
        once = {"Idempotency-Key": name}
        answer = self.admin(f"/workspaces/{self.name}/credits", {"add": self.TOP_UP}, once)
        return answer.status == 200

    def finish(self):
        """Repeats each top-up, which makes up for those that failed or were lost."""
        super().finish()
        for name in [*self.top_ups, *["extra"] * self.errs("top-up")]:
            wait_for(lambda name=name: self.top_up(name), "a top-up")
            self.met.add("a top-up")

    def check(self):
        yield from super().check()
        added = read(self.gate(), f"/workspaces/{self.name}/credits")["added"]
        if added != self.TOP_UP * len(self.top_ups):
            yield TOP_UPS, f"{added} for {len(self.top_ups)}"

        if self.errs("key"):
            self.made[self.key()] = False, time.monotonic()
        for (key, (works, sent)), gate in itertools.product(self.made.items(), self.world.gates):
            if sent > self.world.last_loss and not self.comes_to(gate, key, works):
                yield KEY_STATE, f"a key that should {'work' if works else 'not work'}"

    def comes_to(self, gate, key, works):
        """A change takes a second at most to reach another node."""
        with contextlib.suppress(AssertionError):
            status, path = 200 if works else 401, "/scrapegate/account/requests?limit=1"
            return wait_for(lambda: send(gate, path, key).status == status, within=1)
        return False


IN_FILE = [Shopper, Retrier, Reader, Browser, Talker, Stranger]
USERS = [*IN_FILE, Agent, Spender, Hasty, Manager]
