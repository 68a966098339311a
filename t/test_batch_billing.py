"""Only records are paid for, once. Most tests scrape and report in a runner's place."""

import base64
import zlib
from urllib.parse import quote

import pytest

from harness.jobs import urls
from harness.system import wait_for
from harness.tickets import batch_number, ticket
from harness.work import Worker

WEEK = 7 * 86400 * 1000


class Batch:
    def __init__(self, customer):
        self.gate, self.worker = customer.gate, Worker(customer.gate)
        self.id = customer.trigger(urls(10))
        (self.task,) = self.worker.claim()

    def scrape(self, *indexes, cost=1):
        """Gives the sum of what the runner was told."""
        path = "/?header=" + quote(f"X-Cost: {cost}")
        answers = [self.gate.get(path, None, ticket(index, self.id)) for index in indexes]
        return sum(int(answer.headers["x-request-cost"]) for answer in answers)

    def report(self, begun, pending=(), end=None, **more):
        state = {"next": begun, "open": [[index, 0, 0] for index in pending], **more}
        self.worker.report(self.task, state, **({"end": end} if end else {}))

    def key(self, name):
        return f"sg:{{acme}}:v1:{name}:{batch_number(self.id)}"


@pytest.fixture
def acme(start_jobs, backend):
    settings = {"backend": backend.port, "location": "scrapegate_cost 1 header=X-Cost;"}
    return start_jobs(settings=settings, runner=False)


@pytest.fixture
def batch(acme):
    return Batch(acme)


def test_an_error_is_refunded_once_and_a_late_settlement_is_free(batch, redis):
    batch.scrape(0, 1, 2, cost=5)
    for _ in range(3):
        batch.report(4, flying=True, unpaid=[1, 3, 1])
        assert redis.credits() == (10, 0)

    batch.report(4, flying=True)
    batch.scrape(1, 3)
    batch.report(4)
    assert redis.credits() == (10, 0)


def test_an_index_that_no_input_has_is_left_out(batch, redis):
    batch.scrape(0, 1)
    batch.report(2, flying=True, unpaid=[-1, 2**32 - 1, "open", None, 0.5, 1])
    assert redis.credits() == (1, 0)
    assert redis.client.strlen(batch.key("charged")) == 1


def test_an_input_costs_what_its_last_attempt_was_told(batch, redis):
    for cost in (7, 2, 4):
        assert batch.scrape(0, cost=cost) == cost
        assert redis.credits() == (cost, 0)

    batch.report(1, [0])
    assert redis.credits() == (0, 0)


def test_a_state_that_is_ahead_of_the_stored_one_keeps_its_records(batch, redis):
    batch.report(0)
    batch.scrape(*range(8))
    batch.report(6, [2], unpaid=[4])
    assert redis.credits() == (4, 0)

    batch.scrape(2, 6, 7, 8, 9)
    batch.report(10, end="ready")
    assert redis.credits() == (9, 0)


def test_a_state_that_goes_back_charges_nothing_twice(batch, redis):
    """The tasks' shard loses two reports, and the workspace's loses nothing."""
    tasks = "sg:{~jobs}:v1:tasks"
    batch.report(0)
    earlier = redis.client.hget(tasks, batch.id)
    batch.scrape(*range(6))
    batch.report(3, flying=True)
    batch.report(6, flying=True)
    redis.client.hset(tasks, batch.id, earlier)

    batch.report(0)
    assert redis.credits() == (3, 0)
    batch.scrape(*range(10))
    batch.report(10, end="ready")
    assert redis.credits() == (10, 0)


def test_a_batch_that_goes_on_after_its_end_is_charged_again(batch, redis):
    tasks = "sg:{~jobs}:v1:tasks"
    batch.scrape(0, 1)
    running = redis.client.hget(tasks, batch.id)
    batch.report(1, end="failed", flying=True)
    batch.scrape(2)
    assert redis.credits() == (1, 0)

    redis.client.hset(tasks, batch.id, running)
    batch.report(1, flying=True)
    batch.scrape(1, 2)
    assert redis.credits() == (3, 0)


@pytest.mark.parametrize("a_week_later", [False, True])
def test_a_resumed_batch_pays_only_for_its_new_records(acme, batch, redis, a_week_later):
    stopped = {"code": "CREDITS_EXHAUSTED", "message": "None are left."}
    batch.scrape(*range(5))
    batch.report(4, [1], end="failed", unpaid=[2], stopped=stopped, done=3)
    assert redis.credits() == (2, 0)
    if a_week_later:
        redis.client.delete(batch.key("charged"), batch.key("recent"))

    assert acme.post(f"snapshot/{batch.id}/resume").status == 200
    (batch.task,) = wait_for(batch.worker.claim, "the job to be offered")
    batch.report(4, [1], unpaid=[2])
    batch.scrape(1, *range(4, 10))
    batch.report(10, end="ready")
    assert redis.credits() == (9, 0)


def test_the_charges_of_a_batch_are_remembered_while_it_reports(batch, redis):
    batch.scrape(0)
    keys = [batch.key("charged"), batch.key("recent")]
    for key in keys:
        redis.client.pexpire(key, 60_000)

    batch.report(1, [0], flying=True)
    assert all(redis.client.pttl(key) > WEEK - 60_000 for key in keys)


def test_a_batch_in_flight_counts_as_running_for_180_seconds(acme, batch, redis):
    def seconds_left():
        return redis.client.pttl("sg:{acme}:v1:batch") / 1000

    other = Batch(acme)
    batch.report(1, [0], flying=True)
    other.report(0, end="failed")
    assert 165 < seconds_left() <= 180

    batch.report(1, [0])
    assert 0 < seconds_left() <= 10


def test_a_runner_pays_for_records_and_sums_their_cost(start_jobs, scraper, redis):
    answers = [{"page": 1}, [], (404, {})]
    scraper.answer = lambda seen: answers[int(seen.json["url"].rpartition("/")[2]) % 3]
    acme = start_jobs(settings={"location": "scrapegate_cost 3;"})

    progress = acme.finish(acme.trigger(urls(300)))
    assert (progress["records"], progress["errors"], progress["cost"]) == (100, 200, 300)
    assert redis.credits() == (300, 0)


def deferred(*indexes):
    bits = sum(1 << 2 * index for index in indexes).to_bytes(3, "little")
    return {"version": 1, "inputs": base64.b64encode(zlib.compress(bits)).decode()}


def test_a_deferred_input_keeps_only_its_own_charge_open_to_a_refund(batch, redis):
    batch.scrape(*range(10))
    for _ in range(2):
        batch.report(9, [3], flying=True, deferred=deferred(0, 6, 7))
    recent = redis.client.zrange(batch.key("recent"), 0, -1, withscores=True)
    assert ([index for _, index in recent], redis.credits()) == ([0, 3, 6, 7, 9], (10, 0))

    batch.report(9, [3], deferred=deferred(0, 7))
    assert redis.credits() == (6, 0)
    batch.scrape(0, 6)
    assert redis.credits() == (7, 0)


def test_deferred_inputs_that_cannot_be_read_make_no_charge_final(batch, redis):
    batch.scrape(0, 1, 2)
    for _ in range(2):
        batch.report(3, flying=True, deferred=deferred(1) | {"version": 2})

    batch.report(3, [1])
    assert redis.credits() == (2, 0)
