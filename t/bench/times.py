"""CPU time for each request, and the time that the gate adds to one."""

import contextlib
import os
import random
import statistics

from measure import cpu_us
from waves import WAVES_PER_SECOND, Driver

# Windows are 10 s long, and expire in Redis. After that long, all rounds are alike.
WARM_UP = 10 * WAVES_PER_SECOND


def pin(driver, cores):
    """A gateway's first worker gets a core to itself. Redis shares the other with this process."""
    for pid, core in zip(driver.workers, cores, strict=False):
        os.sched_setaffinity(pid, {core})
    if driver.redis:
        os.sched_setaffinity(driver.redis.process.pid, {cores[-1]})


def used(driver):
    redis = cpu_us(driver.redis.process.pid) if driver.redis else 0
    return sum(map(cpu_us, driver.workers)), redis


def take_turns(drivers, waves):
    """One round. Gives the µs of each case's gateway and Redis, for one request.

    The time of a whole round is read, and not that of each wave, so that timers' work is in it.
    """
    before = [used(driver) for driver in drivers]
    for _ in range(waves):
        for driver in random.sample(drivers, len(drivers)):
            driver.wave()
    return {
        driver.case.id: [
            (now - then) / (waves * driver.size)
            for now, then in zip(used(driver), was, strict=True)
        ]
        for driver, was in zip(drivers, before, strict=True)
    }


class Times:
    """Runs the cases, with waves of that size. `part` is 0 for the gateway and 1 for Redis."""

    def __init__(self, directories, cases, size, rounds, waves=WAVES_PER_SECOND, warm_up=WARM_UP):
        cores = sorted(os.sched_getaffinity(0))
        with contextlib.ExitStack() as stack:
            drivers = []
            for case in cases:
                workers = case.settings.get("workers", 1)
                drivers.append(Driver(next(directories), case, size * workers))
                stack.callback(drivers[-1].stop)
                pin(drivers[-1], cores)
            stack.callback(os.sched_setaffinity, 0, cores)
            os.sched_setaffinity(0, {cores[-1]})

            for driver in drivers if warm_up else []:
                driver.warm_up(warm_up if driver.redis else 0)
            self.rounds = [take_turns(drivers, waves) for _ in range(rounds)]
            for driver in drivers:
                driver.check()

    def median(self, case, part):
        return statistics.median(each[case.id][part] for each in self.rounds)

    def ratio(self, case, other, part):
        return statistics.median(each[case.id][part] / each[other.id][part] for each in self.rounds)


def added_ms(directories, plain, case, round_trip):
    """The median time of a request through the case's gateway, less that through plain nginx."""
    with contextlib.ExitStack() as stack:
        drivers = []
        for one in (plain, case):
            drivers.append(Driver(next(directories), one, 1, round_trip=round_trip))
            stack.callback(drivers[-1].stop)
        count = 40 if round_trip > 0.01 else 400
        pairs = [[driver.wave() for driver in drivers] for _ in range(count)]
    return 1000 * statistics.median(gated - bare for bare, gated in pairs)
