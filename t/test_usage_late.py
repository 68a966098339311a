"""A worker with the counts of many workspaces sends them late, and yet a reader gets them all."""

import signal
import time

from harness.activity import key_of, page, scrape, workspaces
from harness.admin import OPERATING, Admin
from harness.clock import Clock
from harness.gate import accounts
from harness.system import PATIENCE, wait_for

# A worker sends those of 16 workspaces a second, the oldest first.
NAMES = [f"w{n:04}" for n in range(1000)]


def busy(start, names, **settings):
    """A gate that has served one request for each name."""
    data = accounts() | {"workspaces": workspaces(names)}
    gate = start(accounts=data, server=OPERATING, workers=1, **settings)
    assert scrape(gate, names) == {200: len(names)}
    return gate


def usage(gate, name):
    return Admin(gate).get(f"/workspaces/{name}/usage").json


def stored(redis):
    """The scrapes in all tallies, which is what a gate of 0.1.0 reads."""
    script = """local sum = 0
        for _, key in ipairs(redis.call('KEYS', '*:usage:*')) do
            sum = sum + redis.call('HGET', key, 1)
        end
        return sum"""
    return redis.client.eval(script, 0)


def test_a_reader_gets_what_other_nodes_have_not_sent(start_node, redis):
    late = busy(start_node, NAMES[:400])
    other = start_node(accounts=late.settings["accounts"], server=OPERATING)

    # A worker of a busy machine may miss an announcement, so it is asked again.
    wait_for(lambda: usage(other, "w0399")["requests"]["total"] == 1, "the usage")
    wait_for(
        lambda: (
            {row["diagnosis"] for row in page(Admin(other), sort="id", search="w038")["workspaces"]}
            == {"unhindered"}
        ),
        "the rows",
    )

    assert stored(redis) < 300


def test_a_reader_waits_only_while_a_worker_is_late(start_node, redis):
    gate = start_node(server=OPERATING)

    assert usage(gate, "acme")["diagnosis"] == "idle" and redis.calls("zremrangebyrank") == 0

    redis.client.set("sg:{~activity}:v1:late", "")
    began = time.monotonic()

    assert usage(gate, "acme")["diagnosis"] == "idle" and redis.calls("zremrangebyrank") == 1
    assert time.monotonic() - began > 0.3


def test_late_counts_stay_in_their_minute(start_either, directories):
    clock = Clock(next(directories))
    clock.set("2031-01-27 12:00")
    with clock.given():
        gate = busy(start_either, NAMES[:400])

    clock.set("2031-01-27 12:02")
    assert gate.codes(2, key=key_of("w0399")) == [200, 200]

    def minutes():
        return [minute["total"] for minute in usage(gate, "w0399")["minutes"]]

    wait_for(lambda: minutes() == [0, 0, 1, 0, 2], "the usage")


def test_a_reload_and_a_graceful_stop_lose_no_count(start_node, redis):
    gate = busy(start_node, NAMES)
    gate.reload()
    scrape(gate, NAMES[:100])

    gate.process.send_signal(signal.SIGQUIT)
    gate.process.wait(PATIENCE)

    wait_for(lambda: stored(redis) == 1100, "the counts")
    assert all(0 < redis.client.ttl(key) <= 300 for key in redis.client.keys("*{w000?}*:usage:*"))


def test_a_fast_stop_sends_releases_before_counts(start_node, backend, redis):
    """Redis may drop the end of what an exiting worker writes, and a slot matters more."""
    gate = busy(start_node, NAMES[:200])
    held = gate.send("/?hold", key_of("w0000"))
    backend.wait_active(1)

    with redis.client.monitor() as monitor:
        gate.process.terminate()
        gate.process.wait(PATIENCE)
        wait_for(lambda: redis.leases("w0000") == 0, "the release", within=5)
        redis.client.echo("the end")

        lines = []
        while not (line := monitor.connection.read_response()).endswith('"the end"'):
            lines.append(line)

    release = next(n for n, line in enumerate(lines) if '"ZREM"' in line and "{w0000}" in line)
    assert any(":v1:usage:" in line for line in lines[release:])
    held.close()
