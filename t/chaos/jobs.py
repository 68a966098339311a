"""Customers trigger, cancel and resume jobs while faults strike, and then check what they got.

Each round has a deployment of its own. It is checked twice: once its jobs have ended, and again
after those that stopped early have been resumed.
"""

import argparse
import contextlib
import random
import re
import shutil
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

from chaos import customers as who
from chaos.customers import PATIENCE, eventually
from chaos.deployment import Deployment, Sharded, Single, Watched
from chaos.promise import findings


@dataclass
class Round:
    faults: str
    store: type = Single
    runners: int = 2
    # Beside the quiet customer and two busy ones.
    customers: list = field(default_factory=list)
    # The arguments of scrapegate_target_limit.
    limits: tuple = ()


ROUNDS = {
    "crashes": Round(
        "kill_a_runner kill_all_runners stop_a_runner freeze_a_runner"
        " kill_a_worker kill_all_workers reload_often",
        customers=[who.Poor, who.Crawler],
    ),
    "flapping": Round(
        "scraper_refuses scraper_is_busy scraper_resets scraper_cuts_pages receiver_is_busy",
        customers=[who.Unlucky, who.Crawler],
    ),
    "pages": Round("kill_a_runner reload_often scraper_cuts_pages", customers=[who.Heavy]),
    "neighbours": Round(
        "kill_a_runner reload_often",
        runners=1,
        customers=[who.Steady, who.Greedy, who.Hoarder, *[who.Deaf] * 30],
    ),
    "sites": Round(
        "kill_a_runner kill_all_runners stop_a_runner freeze_a_runner kill_a_worker"
        " scraper_cuts_pages flush_redis",
        customers=[who.Sorted, who.Sorted, who.Stuck],
        limits=("paced.test rate=30/s", "narrow.test concurrency=2", "stuck.test rate=1/1h"),
    ),
    "emptied": Round("flush_redis restart_redis_empty kill_a_runner", customers=[who.Crawler]),
    "sentinel": Round("planned_failover kill_the_primary", Watched),
    "cluster": Round(
        "planned_failover kill_the_primary planned_failover_of_credits kill_the_primary_of_credits",
        Sharded,
        customers=[who.Crawler],
    ),
}


class Play(contextlib.ExitStack):
    """One round, in steps. `broken` gathers what is found."""

    def begin(self, directory, plan, seed, released=False, patience=PATIENCE):
        self.site, self.random = self.enter_context(Deployment()), random.Random(seed)
        self.patience, self.broken = patience, []
        kinds = [who.Quiet, who.Busy, who.Busy, *plan.customers]
        self.customers = [
            kind(f"{kind.__name__.lower()}{kinds[:n].count(kind)}", self.site, seed)
            for n, kind in enumerate(kinds)
        ]
        self.site.start(directory, plan, self.customers, self.random, released)
        for customer in self.customers:
            customer.start()
            self.callback(customer.leaving.set)

        neighbours = {one.name for one in self.customers if isinstance(one, who.Neighbour)}
        assert eventually(lambda: self.site.crowding == neighbours), self.complaints()
        self.serve_the_quiet_customer("the start")

    def give_a_share(self, customer, after):
        """The runner has places for all slots of each workspace but the greedy one."""
        peaks, slots = self.site.scraper.peaks, customer.plan["concurrency"]

        # Scrapes that a fault has broken off stay at the scraper for a while.
        time.sleep(2)
        peaks.clear()
        if not eventually(lambda: peaks[customer.name] >= slots, self.patience):
            used = f"{peaks[customer.name]} of {slots}"
            self.broken.append(f"a customer cannot use its slots after {after}: {used}")

    def serve_the_quiet_customer(self, after):
        """Of two more jobs, one was triggered after this call."""
        quiet = self.customers[0]
        wanted = quiet.served + 2
        if not eventually(lambda: quiet.served >= wanted, self.patience):
            shown = quiet.jobs and quiet.jobs[-1].progress
            self.broken.append(f"the quiet customer is not served after {after}: {shown}")

    def strike(self, fault):
        time.sleep(self.random.uniform(0.5, 1.5))
        getattr(self.site, fault)()
        self.serve_the_quiet_customer(fault)
        for customer in self.customers:
            if isinstance(customer, who.Steady):
                self.give_a_share(customer, fault)

    def dismiss(self):
        for customer in self.customers:
            customer.leaving.set()
        for customer in self.customers:
            customer.leave()

    def resume(self):
        self.site.lift_limits()
        for customer in self.customers:
            customer.resume_all()

    def evidence(self):
        """Waits for the jobs and their webhooks."""
        eventually(lambda: all(customer.is_idle() for customer in self.customers), self.patience)
        return [customer.evidence() for customer in self.customers]

    def complaints(self):
        """The first of each customer, and of the gate's log."""
        said = [line for customer in self.customers for line in customer.complaints[:1]]
        return said + [f"the gate logs: {line}" for line in self.site.gate.complaints()[:1]]


def play(name, directory, options):
    began, plan = time.monotonic(), ROUNDS[name]
    faults = (options.faults or plan.faults).split() * options.repeat
    with Play() as game:
        game.begin(directory, plan, f"{options.seed} {name}", options.released, options.patience)
        game.random.shuffle(faults)
        for fault in faults:
            if not game.broken:
                game.strike(fault)
        game.dismiss()

        evidence = game.evidence()
        jobs = [job for workspace in evidence for job in workspace.jobs]
        pending = sum(len(job.pending) for job in jobs)
        game.broken += findings(evidence)
        if not game.broken:
            game.resume()
            game.broken += [f"after resuming, {line}" for line in findings(game.evidence())]

        lines = [line for job in jobs for line in job.lines]
        errors = sum(bool(line.error) for line in lines)
        print(
            f"{name}: {len(jobs)} jobs, {game.site.scraper.scrapes} scrapes,"
            f" {len(lines) - errors} records, {errors} errors, {pending} left pending"
            f" in {time.monotonic() - began:.0f} s, with {', '.join(faults)}",
            flush=True,
        )
        return game.broken + game.complaints()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--seed", type=int, default=1)
    add("--only", default="", help="a pattern of the rounds to run: " + ", ".join(ROUNDS))
    add("--faults", help="methods of Deployment, with spaces, in place of a round's own")
    add("--repeat", type=int, default=1, help="how often each fault strikes")
    add("--patience", type=float, default=PATIENCE, help="seconds to wait for a job")
    add("--released", action="store_true", help="run version 0.1.0, from build/release")
    options = parser.parse_args()

    names = [name for name in ROUNDS if re.search(options.only, name)]
    if not names:
        parser.error(f"no round matches {options.only}")

    failed = []
    for name in names:
        directory = Path(tempfile.mkdtemp(prefix=f"chaos-{name}-"))
        if broken := play(name, directory, options):
            for line in [*broken, f"the logs and the spool are in {directory}"]:
                print(f"    {line}", flush=True)
            failed.append(name)
        else:
            shutil.rmtree(directory)
    if failed:
        sys.exit(f"FAILED with seed {options.seed}: " + ", ".join(failed))


if __name__ == "__main__":
    main()
