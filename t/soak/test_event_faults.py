"""No event is lost in a restart or behind a full queue, and a repeat has the same id."""

import json
import threading
import time

import pytest

from harness.admin import Admin, metrics
from harness.clock import travel
from harness.events import Listener, directive, wait_for_first_sweep
from harness.gate import KEY, accounts
from harness.jobs import Runner
from harness.system import wait_for
from harness.work import key

OUTBOX = "sg:{acme}:v1:outbox"


@pytest.fixture
def clock(clock_at):
    return clock_at("2031-01-01 12:00")


@pytest.fixture
def redis(start_redis, clock):
    with clock.given():
        return start_redis("--appendonly", "yes", "--appendfsync", "always")


@pytest.fixture
def start_events(start_operated, redis, tmp_path):
    def start(listener, **settings):
        defaults = {
            "workers": 1,
            "accounts": accounts(monthly_credits=100),
            "location": "scrapegate_cost 4;",
        }
        gate = start_operated(http=directive(tmp_path, listener.url), **defaults | settings)
        wait_for_first_sweep(redis)
        return gate

    return start


def pending(redis, prefix="~events "):
    members = redis.client.zrangebylex(key("index"), f"[{prefix}", f"({prefix}~")
    return [member for member in members if " event " not in member]


def test_events_outlast_every_restart(start_events, running, redis, clock):
    operator = running(Listener(None, 503))
    gate = start_events(operator)
    gate.expect("Redis")
    assert Admin(gate).get("/health").json["status"] == "no_runner"
    assert gate.codes(25) == [200] * 25
    gate.kill()
    gate.start()
    wait_for(lambda: len(pending(redis)) == 2, "the events of the credits")
    gate.kill()
    clock.set("2031-02-03")
    gate.start()
    wait_for(lambda: len(pending(redis)) == 4, "four events")

    redis.stop()
    with clock.given():
        redis.start()
    gate.wait_for_redis()
    runner = running(Runner(gate))
    wait_for(lambda: len(operator.accepted) == 3, "all but the one that hangs")
    runner.kill()
    running(Runner(gate))

    assert [data["credits"] for data in operator.wait("acme", "day.closed")] == [100]
    assert [data["credits"] for data in operator.wait("acme", "period.closed")] == [100]
    wait_for(lambda: not pending(redis), "the events to end")
    assert len({seen.body for seen in operator.seen}) == len(operator.accepted) < len(operator.seen)


def test_a_visit_that_breaks_off_is_made_good(start_events, running, redis, clock):
    operator = running(Listener())
    gate = start_events(operator)
    running(Runner(gate))
    full = {f"~events day.closed e_{n}": 0 for n in range(200_000)}
    redis.client.zadd(key("index"), full)
    for day in range(2, 26):
        assert gate.get().code == 200
        travel(gate, redis, clock, f"2031-01-{day:02} 12:00")
    wait_for(lambda: redis.client.zcard(OUTBOX) == 16, "the outbox to fill")
    held = redis.client.zrange(OUTBOX, 0, -1, withscores=True)
    assert operator.events("acme", "day") == []

    gate.kill_workers()
    redis.client.zrem(key("index"), *full)
    days = operator.wait("acme", "day.closed", 24)
    assert [data["day"] for data in days] == [f"2031-01-{day:02}" for day in range(1, 25)]
    operator.wait("acme", "credits.low")

    # As if the gate had died before it emptied the outbox.
    wait_for(lambda: not redis.client.exists(OUTBOX), "the outbox to be empty")
    redis.client.zadd(OUTBOX, dict(held))
    wait_for(lambda: not redis.client.exists(OUTBOX), "the outbox to be empty again")
    wait_for(lambda: not pending(redis), "the events to end")
    assert len(operator.seen) == 25 and metrics(gate)["dropped_events_total"] == 0


def test_a_corrected_url_gets_what_is_pending_even_of_a_deleted_workspace(
    start_events, running, redis, tmp_path
):
    wrong, right, own = running(Listener(*[404] * 9)), running(Listener(410)), running(Listener())
    own.script = [500] * 9
    gate = start_events(wrong)
    running(Runner(gate))
    new = Admin(gate).customer(monthly_credits=4, webhook=own.url)
    assert gate.get("/", new).code == 200
    wait_for(lambda: len(wrong.seen) >= 2 and len(own.seen) >= 2, "the first attempts")
    assert Admin(gate).delete("/workspaces/new").status == 204

    gate.expect('a credits.* of workspace "new" .* has not reached "scrapegate_events"')
    gate.reload(http=directive(tmp_path, right.url))
    wait_for(lambda: len(right.seen) == 2 and not pending(redis), "both events")
    assert len(right.accepted) == 1 and not pending(redis, "new ")
    assert metrics(gate)['failed_events_total{receiver="operator"}'] == 1
    assert metrics(gate)['failed_events_total{receiver="workspace"}'] == 0
    assert redis.client.keys("sg:{new}:v1:[eo]*") == []


def test_midnight_ends_a_long_pause(start_events, running, redis, clock):
    operator = running(Listener())
    gate = start_events(operator)
    running(Runner(gate))
    travel(gate, redis, clock, "2031-01-01 23:50")
    assert gate.get().code == 200
    pause = """if redis.call('HEXISTS', KEYS[1], 'cursor') == 1 then return 0 end
        redis.call('HSET', KEYS[1], 'next', redis.call('TIME')[1] * 1000 + 3e6)
        return 1 - redis.call('HEXISTS', KEYS[1], 'again')"""
    time.sleep(3)
    wait_for(lambda: redis.client.eval(pause, 1, key("events")), "a pause")
    clock.set("2031-01-02 00:01")
    operator.wait("acme", "day.closed")


def test_only_a_threshold_makes_a_visit(start_events, running, redis):
    operator = running(Listener())
    gate = start_events(
        operator,
        accounts=accounts(monthly_credits=1000, rate="100000/1s"),
        location="scrapegate_cost $arg_c every=1s;",
    )
    running(Runner(gate))

    def visits_for(*costs):
        """Only a visit lists the outbox. Its acknowledgement merely counts it."""
        with redis.client.monitor() as monitor:
            assert {gate.get(f"/?c={cost}").status for cost in costs} == {200}
            time.sleep(2)
            redis.client.echo("end")
            commands = iter(lambda: monitor.next_command()["command"], "ECHO end")
            return sum(line == f"ZRANGE {OUTBOX} 0 -1" for line in commands)

    # The sweep is kept out of this: its owner never falls silent.
    keep = "redis.call('HSET', KEYS[1], 'cursor', '', 'owner', 'another', 'expires', ARGV[1])"
    done = threading.Event()

    def hold_the_sweep():
        while not done.wait(0.1):
            redis.client.eval(keep, 1, key("events"), redis.client.time()[0] * 1000 + 5000)

    holder = threading.Thread(target=hold_the_sweep)
    holder.start()
    try:
        time.sleep(1)
        assert visits_for(*[1] * 300) == 0
        assert visits_for(500) == 1
        assert visits_for(*[1] * 100) == 0

        # Its second period takes the last credits.
        session = gate.send("/?c=50&stall&framing=chunked")
        assert session.head().status == 200
        assert [data["used"] for data in operator.wait("acme", "credits", 2)] == [800, 1000]
    finally:
        done.set()
        holder.join()


def test_three_shards(start_on_cluster, running, tmp_path):
    operator = running(Listener())
    gate = start_on_cluster(
        http=directive(tmp_path, operator.url),
        accounts=accounts(monthly_credits=1),
        server="location /scrapegate/admin/ { scrapegate_admin token_file=admin.token; }",
        location="scrapegate_cost 1;",
    )
    running(Runner(gate))
    assert gate.get("/", KEY).code == 200
    operator.wait("acme", "credits", 2)


def test_two_nodes_close_the_day_of_50000_workspaces(start_events, running, redis, clock):
    operator, names = running(Listener()), [f"w{n}" for n in range(50_000)]
    gate = start_events(operator)
    start_events(operator).expect("needs reconnecting", "LATE the call")
    running(Runner(gate))
    assert gate.get().code == 200
    wait_for(lambda: redis.client.exists("sg:{acme}:v1:journal"), "the charge")
    redis.client.config_set("appendonly", "no")

    # Each becomes a copy of acme.
    copy = """for _, id in ipairs(ARGV) do
        redis.call('COPY', 'sg:{acme}:v1:credits', 'sg:{' .. id .. '}:v1:credits')
        redis.call('COPY', 'sg:{acme}:v1:journal', 'sg:{' .. id .. '}:v1:journal')
    end"""
    redis.client.eval(copy, 0, *names)
    record = json.dumps({"plan": "starter"})
    redis.client.hset("sg:{~accounts}:v1:workspaces", mapping=dict.fromkeys(names, record))
    redis.client.zadd("sg:{~accounts}:v1:workspaces:ids", dict.fromkeys(names, 0))
    travel(gate, redis, clock, "2031-01-02 12:00")

    began, cpu = time.monotonic(), redis.client.info("cpu")
    wait_for(lambda: len(operator.accepted) > len(names), "every day.closed", 1800)
    spent = redis.client.info("cpu")["used_cpu_user"] - cpu["used_cpu_user"]
    print(f"{time.monotonic() - began:.0f} s, and {spent:.0f} s of Redis's user CPU")
    events = [seen.json for seen in operator.accepted]
    assert {(x["workspace"], x["data"]["credits"]) for x in events} == {
        (name, 4) for name in [*names, "acme"]
    }
    assert len({event["id"] for event in events}) == len(names) + 1
