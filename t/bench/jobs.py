"""The runner's targets for memory, CPU and speed. It exits with 1 if one is missed."""

import argparse
import contextlib
import functools
import itertools
import os
import resource
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from figures import Figure, report
from gateways import MIB, MODULES, Nginx, key
from harness.client import Http1, connect
from harness.gate import Gate, key_entry
from harness.jobs import Customer, Runner, routes, urls
from harness.redis_server import Redis
from harness.sites import ROUTE, Sites, pages
from harness.system import BUILD, free_port, wait_for
from measure import kib

RELEASED = BUILD / "release-optimized/build"
MARKUP = '<a href="/shop/item" class="link">A line of a page, with its café</a>\n'.encode()
SLOW, HELD, INSTANT = "/slow?seconds=1", "/slow?seconds=3000", "/instant"

# Each input in flight takes two of a worker's 4,096 connections.
INPUTS_PER_WORKER = 1250


class Scraper(Nginx):
    """Answers /instant with a small object, and /slow with a page of `size` bytes."""

    def launch(self, size):
        (self.directory / "page").write_bytes(MARKUP * (size // len(MARKUP)))
        return super().launch(
            """root .; sendfile on; default_type text/html;
            location = /page { }
            location = /instant { default_type application/json; return 200 '{"title":"A page"}'; }
            location = /slow {
                content_by_lua_block {
                    ngx.req.read_body()
                    ngx.sleep(tonumber(ngx.var.arg_seconds))
                    ngx.req.set_method(ngx.HTTP_GET)
                    ngx.exec("/page")
                }
            }
            location = /status { stub_status; }""",
            modules=[f"{MODULES}/ndk_http_module.so", f"{MODULES}/ngx_http_lua_module.so"],
        )

    def __init__(self, directory, size):
        self._looks = itertools.count(1)
        super().__init__(directory, size=size)

    def counts(self):
        """The scrapes that have begun, and those of them that are in flight."""
        with contextlib.closing(Http1(connect(self.port))) as client:
            client.send("GET", "/status", [])
            words = client.answer().body.split()
        return int(words[9]) - next(self._looks), int(words[13]) - 1


class Site(contextlib.ExitStack):
    """A scraper, a Redis, a gate and one runner, whose files are removed at the end."""

    def start(self, scrape, slots, *options, workspaces=1, size=1024, build=BUILD, **more):
        """`more` may have the runner's `wrapper`; the gate's `workers`, `backend` and `limit`."""
        directory = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.scraper = self._keep(Scraper(directory / "scraper", size))
        self.redis = self._keep(Redis(directory / "redis"))
        plan = {"concurrency": slots, "rate": "1000000/1s", "monthly_credits": 10**9}
        self.gate = Gate(
            directory / "gate",
            build=build,
            workers=more.get("workers", 1),
            backend=more.get("backend", self.scraper.port),
            accounts={
                "version": 1,
                "plans": {"bench": plan},
                "workspaces": {
                    f"w{n}": {"plan": "bench", "keys": [key_entry(key(n), "k")]}
                    for n in range(workspaces)
                },
            },
            redis=f"{self.redis.url} timeout=10s",
            upstream="keepalive 256; keepalive_requests 1000000;",
            location='proxy_set_header Connection ""; proxy_read_timeout 1h;',
        )
        if "limit" in more:
            self.gate.configure(
                http=f"scrapegate_target_limit {more['limit']};",
                location=self.gate.settings["location"] + ROUTE,
            )
        self.gate.configure(server=routes(self.gate, scrape=scrape, server="access_log off;"))
        self._keep(self.gate).start()
        wrapper = more.get("wrapper", ())
        self.runner = self._keep(Runner(self.gate, *options, build=build, wrapper=wrapper))
        self.customers = [Customer(self.gate, key(n)) for n in range(workspaces)]

    def _keep(self, server):
        self.callback(server.stop)
        return server

    def trigger(self, count, inputs):
        """Starts `count` jobs, for each workspace in turn. Returns each one's customer and id."""
        owners = list(itertools.islice(itertools.cycle(self.customers), count))
        with ThreadPoolExecutor(8) as pool:
            return list(pool.map(lambda owner: (owner, owner.trigger(urls(inputs))), owners))

    def peak_mib(self):
        return kib(self.runner.process.pid, "VmHWM") / 1024

    def cores(self, seconds):
        """What the runner, Redis and the gate each use during that time."""
        groups = [[self.runner.process.pid], [self.redis.process.pid], self.gate.workers()]
        before = [sum(map(cpu_seconds, pids)) for pids in groups]
        time.sleep(seconds)
        after = [sum(map(cpu_seconds, pids)) for pids in groups]
        return [(now - was) / seconds for now, was in zip(after, before, strict=True)]


def cpu_seconds(pid):
    """User and system time, with that of threads which have ended."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def idle_cpu(site, case, most, options, seconds=None):
    time.sleep(options.settle)
    runner, redis, gate = site.cores(seconds or options.seconds)
    measured = f"{runner + redis:.3f} ({runner:.3f} and {redis:.3f}; the gate {gate:.3f})"
    return Figure(case, f"runner and Redis < {most} cores", measured, runner + redis < most)


def large_pages(slots, mib, options):
    slots = options.scaled(slots)
    case, inputs = f"{slots} slots, pages of {mib} MiB", slots * options.waves
    one_core = ["taskset", "--cpu-list", min(os.sched_getaffinity(0))]
    with Site() as site:
        site.start(SLOW, slots, size=mib * MIB, build=options.build, wrapper=one_core)
        began, [(customer, job)] = time.monotonic(), site.trigger(1, inputs)

        # A runner that goes round in circles is stopped before it fills the machine.
        while (progress := customer.progress(job))["status"] == "running":
            if site.scraper.counts()[0] > 2 * inputs or site.peak_mib() > 2048:
                break
            assert time.monotonic() < began + 600, f"{case}: the job does not end"
            time.sleep(0.2)

        took, scraped, peak = time.monotonic() - began, site.scraper.counts()[0], site.peak_mib()
    measured = f"{scraped:,} scrapes and {progress['records']:,} records in {took:.0f} s"
    once = scraped == progress["records"] == inputs
    yield Figure(case, f"each of {inputs:,} inputs is scraped once", measured, once)
    yield Figure(case, "< 200 MiB", f"{peak:.0f} MiB", peak < 200)


def jobs_in_flight(workspaces, options):
    """Its CPU time is measured for longer, so that every job is reported once meanwhile."""
    jobs, workspaces = options.scaled(5000), options.scaled(workspaces)
    case = f"{jobs:,} jobs in flight, " + (
        f"{workspaces:,} workspaces" if workspaces > 1 else "one workspace"
    )
    with Site() as site:
        workers = -(-jobs // INPUTS_PER_WORKER)
        site.start(
            HELD, jobs, "--parallel", jobs,
            workspaces=workspaces, workers=workers, build=options.build,
        )  # fmt: skip
        site.trigger(jobs, 1)
        with contextlib.suppress(AssertionError):
            wait_for(lambda: time.sleep(0.5) or site.scraper.counts()[1] >= jobs, within=60)
        cpu = idle_cpu(site, case, 0.1, options, options.seconds * 140 / 60)
        (scraped, flying), peak = site.scraper.counts(), site.peak_mib()
    measured = f"{flying:,} of {scraped:,} scrapes"
    yield Figure(case, "all are in flight, once", measured, scraped == flying == jobs)
    yield Figure(case, "< 300 MiB", f"{peak:.0f} MiB", peak < 300)
    yield cpu


def waiting_for_places(options):
    batches, places = options.scaled(300), options.scaled(64)
    case = f"{batches} batches wait for `--parallel {places}`"
    with Site() as site:
        workspaces = options.scaled(100)
        site.start(HELD, 20, "--parallel", places, workspaces=workspaces, build=options.build)
        site.trigger(batches, 100)
        cpu = idle_cpu(site, case, 0.03, options)
        scraped, flying = site.scraper.counts()
    measured = f"{flying:,} of {scraped:,} scrapes"
    yield Figure(case, f"{places} are in flight", measured, scraped == flying == places)
    yield cpu


def waiting_for_the_backend(options):
    batches = options.scaled(300)
    case = f"{batches} batches wait for a backend that is down"
    with Site() as site:
        workspaces = options.scaled(100)
        site.start(HELD, 20, workspaces=workspaces, backend=free_port(), build=options.build)
        jobs = site.trigger(batches, 100)
        cpu = idle_cpu(site, case, 0.03, options)
        shown = [customer.progress(job) for customer, job in jobs]
    errors = sum(progress["errors"] for progress in shown)
    running = sum(progress["status"] == "running" for progress in shown)
    measured = f"{running} run, with {errors:,} errors"
    yield Figure(case, "all run, with no error", measured, (running, errors) == (batches, 0))
    yield cpu


def inputs_a_second(build, inputs):
    with Site() as site:
        site.start(INSTANT, 100, build=build)
        [(customer, job)] = site.trigger(1, inputs)
        began = time.monotonic()
        wait_for(lambda: time.sleep(0.02) or customer.progress(job)["finished"], "the job", 600)
        took = time.monotonic() - began
        assert customer.progress(job)["records"] == inputs, f"{build}: inputs have failed"
    return inputs / took


def small_pages(options):
    builds, rates = [options.build, RELEASED], [[], []]
    for number in range(options.rounds):
        for n in (1, 0) if number % 2 else (0, 1):
            rates[n].append(inputs_a_second(builds[n], options.scaled(50000)))
    ratios = [new / old for new, old in zip(*rates, strict=True)]
    ratio, (new, old) = statistics.median(ratios), map(statistics.median, rates)
    measured = (
        f"{new:,.0f} inputs a second against {old:,.0f}:"
        f" {ratio:.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
    )
    yield Figure("an instant backend, small pages", "as fast as 0.1.0", measured, ratio >= 1)


def scrapes_a_second(inputs, slots, scrape_time, options, targets=()):
    """By host. All but fast.test have a rate of 1 a second."""
    with Site() as site:
        scraper = Sites()
        site.callback(scraper.stop)
        scraper.delay, scraper.targets = scrape_time, dict(targets)
        limit = "* rate=1/s; scrapegate_target_limit fast.test rate=1000000/s"
        site.start("/", slots, build=options.build, backend=scraper.port, limit=limit)
        site.customers[0].trigger(inputs)
        time.sleep(options.settle)
        began = time.monotonic()
        time.sleep(options.seconds / 3)
        ended, times, peak = time.monotonic(), dict(scraper.times), site.peak_mib()
    counts = {host: sum(began <= at < ended for at in times[host]) for host in times}
    return {host: count / (ended - began) for host, count in counts.items()}, peak


def slow_sites(slots, count, options, backoff=False):
    case = f"{slots} slots; 25,000 inputs of {count} " + (
        "site in backoff"
        if backoff
        else "sites at 1 a second"
        if count > 1
        else "site at 1 a second"
    )
    hosts, fast = [f"slow{n}.test" for n in range(count)], pages("fast.test", 25000)
    inputs = [one for host in hosts for one in pages(host, 25000 // count)] + fast
    targets = dict.fromkeys(hosts if backoff else (), {"status": 429, "retry_after": 300})
    scrape_time = 0.3 if slots > 10 else 0.05

    alone = scrapes_a_second(fast, slots, scrape_time, options)[0]["fast.test"]
    rates, peak = scrapes_a_second(inputs, slots, scrape_time, options, targets)
    share, slowest = sum(rates.values()) / alone, min(rates.get(host, 0) for host in hosts)
    measured = (
        f"{share:.0%}: {rates.get('fast.test', 0):,.0f} a second of the other; {peak:.0f} MiB"
    )
    yield Figure(case, "90% of the scrapes of a batch with no slow site", measured, share >= 0.9)
    if not backoff:
        yield Figure(case, "each gets 90% of its rate", f"{slowest:.0%}", slowest >= 0.9)


CASES = {
    "pages-2m": functools.partial(large_pages, 250, 2),
    "pages-9m": functools.partial(large_pages, 100, 9),
    "flight-one": functools.partial(jobs_in_flight, 1),
    "flight-many": functools.partial(jobs_in_flight, 1000),
    "waiting-places": waiting_for_places,
    "waiting-backend": waiting_for_the_backend,
    "instant": small_pages,
    "sites-2-one": functools.partial(slow_sites, 2, 1),
    "sites-2-ten": functools.partial(slow_sites, 2, 10),
    "sites-2-backoff": functools.partial(slow_sites, 2, 1, backoff=True),
    "sites-200-one": functools.partial(slow_sites, 200, 1),
    "sites-200-many": functools.partial(slow_sites, 200, 300),
    "sites-200-backoff": functools.partial(slow_sites, 200, 1, backoff=True),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--only", default="", help="a pattern of the cases to run: " + ", ".join(CASES))
    add("--scale", type=float, default=1, help="a factor for the counts, for a quick trial")
    add("--waves", type=int, default=4, help="large pages for each slot")
    add("--settle", type=float, default=10, help="seconds before CPU time is measured")
    add("--seconds", type=float, default=60, help="for which it is measured")
    add("--rounds", type=int, default=5, help="turns of each build with small pages")
    add("--released", dest="build", action="store_const", const=RELEASED, default=BUILD,
        help="measure the released build")  # fmt: skip
    options = parser.parse_args()
    options.scaled = lambda count: max(1, round(count * options.scale))
    resource.setrlimit(
        resource.RLIMIT_NOFILE, (12000, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    )
    report(parser, CASES, options)


if __name__ == "__main__":
    main()
