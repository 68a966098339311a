"""The targets of queues, pools and target limits. It exits with 1 if one is missed."""

import argparse
import contextlib
import functools
import statistics
import tempfile
import time
from pathlib import Path

from figures import Figure, report
from harness.distance import Distance
from harness.gate import Gate
from harness.jobs import Customer, Runner, routes
from harness.redis_server import Redis
from harness.sharing import customers, key
from harness.system import wait_for
from harness.traffic import (
    TELLING,
    Clients,
    Sites,
    began_between,
    counts_by_second,
    in_flight,
)

FAR, RATE, WARM_UP = 0.05, 20, 3
SITE, OTHER = "site.com", "other.com"
CUSTOMERS = {f"w{n}": 5 for n in range(20)}

# Scrapes that begin or end this close together were decided at the same time.
TOGETHER = 0.025

# The starts of a paced site are booked ahead, and those still happen after its first 429.
BOOKED = 0.2
OUTCOME = "scrapegate_outcome status=backend retry_after=backend;"


def names(prefix, count, slots):
    return {f"{prefix}{n}": slots for n in range(count)}


def pages(site, count):
    return [{"url": f"https://{site}/{n}"} for n in range(count)]


class Service(contextlib.ExitStack):
    """A backend, a Redis and nodes of two workers each, with a runner once there is a batch."""

    def start(self, slots, seconds, location="", http="", nodes=2, round_trip=0):
        directory = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.sites = self._keep(Sites(seconds))
        self.redis = self._keep(Redis(directory / "redis"))
        way = self._keep(Distance(self.redis, round_trip)) if round_trip else self.redis
        self.gates, self.batches = [], 0
        for n in range(nodes):
            gate = Gate(
                directory / f"gate{n}",
                backend=self.sites.port,
                accounts=customers(slots, monthly_credits=10**9),
                redis=f"{way.url} timeout=10s",
                http=http,
                upstream="keepalive 256; keepalive_requests 1000000;",
                location=TELLING + location,
            )
            gate.configure(server=routes(gate, spool=directory / "spool", server="access_log off;"))
            self.gates.append(self._keep(gate).start())
        self.clients = self._keep(Clients())

    def _keep(self, server):
        self.callback(server.stop)
        return server

    def direct(self, slots, site=SITE, **options):
        """So many clients for each workspace."""
        for workspace, count in slots.items():
            self.clients.add(self.gates, count, workspace, site, **options)

    def batch(self, workspace, inputs):
        """Each batch is scraped through the next node."""
        if self.batches == 0:
            self._keep(Runner(self.gates[0], "--parallel", 1000))
        self.batches += 1
        Customer(self.gates[self.batches % len(self.gates)], key(workspace)).trigger(inputs)

    def watch(self, seconds):
        """The start and the end of that time, which begins after a warm-up."""
        start = time.monotonic() + WARM_UP
        time.sleep(WARM_UP + seconds + 0.1)
        return start, start + seconds


def busy(case, service, options):
    mean = in_flight(service.sites.scrapes, *service.watch(options.seconds))
    return Figure(f"Redis 50 ms away: {case}", "85 of 100 are busy", f"{mean:.1f}", mean >= 85)


def far_queue(nodes, options):
    with Service() as service:
        service.start({"w": 100}, 1, "scrapegate_concurrency queue size=500;", "", nodes, FAR)
        service.direct({"w": 300})
        yield busy(f"a queue on {nodes} node{'s' * (nodes > 1)}", service, options)


def far_batch(options):
    with Service() as service:
        service.start({"w": 100}, 1, nodes=1, round_trip=FAR)
        service.batch("w", pages(SITE, 10000))
        wait_for(lambda: service.sites.scrapes, "the batch")
        yield busy("a batch", service, options)


def far_batches(options):
    """Direct requests and shares that are rounded up keep inputs waiting in the queue."""
    with Service() as service:
        service.start({"w": 100}, 1, round_trip=FAR)
        for _ in range(3):
            service.batch("w", pages(SITE, 10000))
        service.direct({"w": 10})
        yield busy("three batches and direct requests on 2 nodes", service, options)


def far_pool(options):
    slots = names("w", 6, 50)
    with Service() as service:
        service.start(slots, 1, "scrapegate_capacity pool 100 wait=30s;", round_trip=FAR)
        service.direct(slots)
        yield busy("a pool on 2 nodes", service, options)


def round_trips(options):
    http = f"scrapegate_target_limit {SITE} concurrency=10 rate=1000/1s;"
    with Service() as service:
        service.start({"w": 5}, 0, "scrapegate_capacity pool 10 wait=10s;", http, 1, FAR)
        service.direct({"w": 1})
        time.sleep(3)
        took = statistics.median(x.ended - x.sent for x in service.clients.calls if x.status == 200)
    case, measured = "a scrape with a pool and a target", f"{took * 1000:.0f} ms"
    yield Figure(f"Redis 50 ms away: {case}", "two round trips", measured, took < 2.5 * FAR)


def pace(case, service, options):
    start, end = service.watch(options.seconds)
    scrapes = service.sites.of(site=SITE)
    most = max(count for _, count in counts_by_second(scrapes))
    mean = len(began_between(scrapes, start, end)) / (end - start)
    case = f"a site of {RATE} a second, 20 customers: {case}"
    yield Figure(case, f"{RATE + 1} at most in any second", f"{most}", most <= RATE + 1)
    yield Figure(case, f"{0.9 * RATE:.0f} a second at least", f"{mean:.1f}", mean >= 0.9 * RATE)


PACED = f"scrapegate_target_limit {SITE} rate={RATE}/1s;"


def pace_direct(options):
    with Service() as service:
        service.start(CUSTOMERS, 0.2, http=PACED)
        service.direct(dict.fromkeys(CUSTOMERS, 2))
        yield from pace("direct requests", service, options)


def pace_batches(options):
    with Service() as service:
        service.start(CUSTOMERS, 0.2, http=PACED)
        for workspace in CUSTOMERS:
            service.batch(workspace, pages(SITE, 1000))
        yield from pace("batches", service, options)


def pace_in_a_full_pool(options):
    greedy = names("greedy", 4, 20)
    with Service() as service:
        service.start(CUSTOMERS | greedy, 0.2, "scrapegate_capacity pool 20 wait=10s;", PACED)
        service.direct(greedy, OTHER)
        service.direct(dict.fromkeys(CUSTOMERS, 2))
        yield from pace("with a full pool", service, options)


def fair_shares(in_batches, options):
    slots, size = {f"w{n}": 20 * (n % 3 + 1) for n in range(6)}, 60
    case = f"a pool of {size} for plans of 20, 40 and 60: "
    case += "half of them in batches" if in_batches else "direct requests"
    with Service() as service:
        service.start(slots, 0.5, f"scrapegate_capacity pool {size} wait=30s;")
        for n, (workspace, count) in enumerate(slots.items()):
            if in_batches and n % 2:
                service.batch(workspace, pages(SITE, 5000))
            else:
                service.direct({workspace: count})
        time_span = service.watch(options.seconds)
        held = {name: in_flight(service.sites.of(workspace=name), *time_span) for name in slots}
    shares = [held[name] / (size * count / sum(slots.values())) for name, count in slots.items()]
    measured, used = f"{min(shares):.0%} to {max(shares):.0%}", sum(held.values()) / size
    fair = all(abs(share - 1) <= 0.1 for share in shares)
    yield Figure(case, "each has 90% to 110% of its share", measured, fair)
    yield Figure(case, "95% busy", f"{used:.1%}", used >= 0.95)


def quiet_customer(options):
    greedy, case = names("greedy", 3, 20), "one request at a time behind three batches"
    with Service() as service:
        service.start(greedy | {"quiet": 5}, 0.5, "scrapegate_capacity pool 6 wait=10s;")
        for workspace in greedy:
            service.batch(workspace, pages(SITE, 1000))
        wait_for(lambda: service.sites.active == 6, "a full pool")
        service.direct({"quiet": 1}, pause=0.13)
        service.watch(options.seconds)
        calls, scrapes = list(service.clients.calls), service.sites.scrapes

    def passed_over(call):
        """The places that went to others while it waited."""
        (own,) = (
            x for x in began_between(scrapes, call.sent, call.ended) if x.workspace == "quiet"
        )
        return len(began_between(scrapes, call.sent + TOGETHER, own.began - TOGETHER))

    served = [call for call in calls if call.status == 200]
    refused, most = len(calls) - len(served), max(map(passed_over, served), default=len(scrapes))
    yield Figure(case, "none is refused", f"{refused} of {len(calls)}", served and not refused)
    yield Figure(case, "each gets the first free place", f"{most} went to others first", most == 0)


def throttling_site(retry_after, options):
    """Without Retry-After, the probes come after 1, 3 and 7 s."""
    seconds, most = (retry_after, 0) if retry_after else (9, 3)
    case = "a site answers 429" + (f" with `Retry-After: {retry_after}`" if retry_after else "")
    with Service() as service:
        service.start(CUSTOMERS, 0.1, OUTCOME, PACED)
        service.direct(dict.fromkeys(CUSTOMERS, 1))
        service.batch("w0", pages(SITE, 1000))
        time.sleep(1)
        service.sites.refusals[SITE] = f"Retry-After: {retry_after}\r\n" if retry_after else ""
        since = time.monotonic()
        time.sleep(seconds + 0.5)
        scrapes = service.sites.of(site=SITE)
    first = min(scrape.ended for scrape in scrapes if scrape.ended > since)
    booked = len(began_between(scrapes, first, first + BOOKED))
    more = len(began_between(scrapes, first + BOOKED, first + seconds))
    measured = f"{more}, and {booked} in the first {BOOKED} s"
    yield Figure(case, f"{most} more scrapes at most in {seconds} s", measured, more <= most)


def seconds_for_the_fast_site(slow, fast):
    with Service() as service:
        service.start({"w": 20}, 0.1, http=f"scrapegate_target_limit {SITE} rate=2/1s;")
        service.batch("w", pages(SITE, slow) + pages(OTHER, fast))
        wait_for(lambda: service.sites.scrapes, "the batch")
        began = time.monotonic()
        while len(service.sites.of(site=OTHER)) < fast and time.monotonic() < began + 20:
            time.sleep(0.1)
        return time.monotonic() - began


def sorted_batch(options):
    alone, behind = (seconds_for_the_fast_site(slow, 1000) for slow in (0, 2000))
    case = "a batch has 2,000 pages of a site of 2 a second, and then 1,000 of another"
    measured = f"{behind:.1f} s against {alone:.1f} s"
    yield Figure(
        case, "those take under 1.5 times as long as alone", measured, behind < 1.5 * alone
    )


CASES = {
    "far-queue": functools.partial(far_queue, 1),
    "far-queues": functools.partial(far_queue, 2),
    "far-batch": far_batch,
    "far-batches": far_batches,
    "far-pool": far_pool,
    "far-scrape": round_trips,
    "pace-direct": pace_direct,
    "pace-batches": pace_batches,
    "pace-pool": pace_in_a_full_pool,
    "fair-direct": functools.partial(fair_shares, False),
    "fair-batches": functools.partial(fair_shares, True),
    "quiet": quiet_customer,
    "backoff": functools.partial(throttling_site, None),
    "backoff-stated": functools.partial(throttling_site, 4),
    "sorted": sorted_batch,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--only", default="", help="a pattern of the cases to run: " + ", ".join(CASES))
    add("--seconds", type=float, default=12, help="for which a steady load is measured")
    report(parser, CASES, parser.parse_args())


if __name__ == "__main__":
    main()
