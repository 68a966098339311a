"""The status in real time: its minute passes, a server sickens under load, and Redis goes."""

import itertools
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from harness.admin import OPERATING
from harness.distance import Distance
from harness.gate import OTHER_KEY, accounts
from harness.jobs import urls
from harness.json_backend import JsonBackend
from harness.redis_groups import Cluster, Sentinel
from harness.status import status
from harness.system import wait_for
from harness.work import Worker


def scraper(seen):
    return (500, b"net::ERR") if b"dead.test" in seen.body else b"Page"


def test_a_node_without_traffic_sees_a_server_fail_and_recover(start_node, running):
    sick, well = running(JsonBackend()), running(JsonBackend())
    sick.answer = well.answer = scraper
    listed = "".join(f"server 127.0.0.1:{each.port} max_fails=0;" for each in (sick, well))
    *busy, idle = (
        start_node(
            accounts=accounts(concurrency=50, rate="10000/1s"),
            scrapers=f"upstream scrapers {{ {listed} }}",
            server=OPERATING,
            location="scrapegate_target url;",
        )
        for _ in range(3)
    )
    stop = threading.Event()

    def load(gate, site, **options):
        for n in itertools.takewhile(lambda _: not stop.wait(0.05), range(10000)):
            gate.post({"url": f"https://{site.format(n % 20)}.test/"}, **options)

    def until(what, holds):
        began = time.monotonic()
        shown = status(idle, holds, within=90)
        print(f"\n{what} after {time.monotonic() - began:.1f} s: {shown['servers']}")
        return shown

    with ThreadPoolExecutor(4) as pool:
        loads = [pool.submit(load, gate, "live{}") for gate in busy]
        time.sleep(2)
        loads += [pool.submit(load, gate, "dead", key=OTHER_KEY) for gate in busy]
        try:
            for _ in range(25):
                time.sleep(3)
                assert status(idle)["found"] == {}
            assert 60 <= status(idle)["requests"]["seconds"] <= 75

            sick.answer = lambda seen: (500, b"Out of memory")
            shown = until("failing", lambda shown: "server_failing" in shown["found"])
            assert shown["found"] == {"server_failing": [f"127.0.0.1:{sick.port}"]}
            time.sleep(20)

            sick.answer = scraper
            until("well", lambda shown: not shown["found"])
        finally:
            stop.set()
    assert [each.result() for each in loads] == [None] * 4

    shown = until("empty", lambda shown: shown["requests"]["total"] == 0)
    assert [(each["tries"], each["failed"]) for each in shown["servers"]] == [(0, 0)] * 2


def test_a_frozen_redis_behind_a_sentinel_is_named(start, redis, running, directories):
    sentinel = running(Sentinel(next(directories), redis))
    gate = start(redis=f"{sentinel.url} sentinel=main", server=OPERATING)
    gate.expect("Redis|redis")
    status(gate, lambda shown: shown["redis"]["up"] and shown["redis"]["servers"])

    redis.freeze()
    began = time.monotonic()
    shown = status(gate)
    print(f"\nanswered after {time.monotonic() - began:.2f} s")
    redis.thaw()

    assert shown["found"] == {"redis_down": [f"127.0.0.1:{redis.port}"], "this_node_only": [None]}
    status(gate, lambda shown: not shown["found"])


def test_a_cluster_that_was_never_reached_is_named_by_its_seeds(start, redis):
    redis.stop()
    gate = start(redis=f"{redis.url} cluster", server=OPERATING)
    gate.expect("Redis|redis")

    shown = status(gate, lambda shown: "redis_down" in shown["found"])

    assert shown["redis"]["servers"] == [{"address": f"127.0.0.1:{redis.port}", "up": False}]


def test_a_lost_shard_is_named(start, running, directories):
    cluster = running(Cluster(next(directories), lambda: ("--cluster-require-full-coverage", "no")))
    gate = start(redis=f"{cluster.url} timeout=10s", server=OPERATING)
    gate.expect("Redis|redis")
    status(gate, lambda shown: len(shown["redis"]["servers"]) == 3)
    lost = next(shard for shard in cluster.shards if shard is not cluster.owner("~nodes"))

    lost.stop()

    shown = status(gate, lambda shown: shown["found"])
    assert shown["found"] == {"redis_down": [f"127.0.0.1:{lost.port}"]}
    assert sorted(server["up"] for server in shown["redis"]["servers"]) == [False, True, True]


def test_a_task_that_no_runner_takes_makes_the_backlog_old(start_jobs):
    acme = start_jobs(runner=False)
    Worker(acme.gate)
    acme.trigger(urls(1))

    shown = status(acme.gate, lambda shown: "backlog_old" in shown["found"], within=90)

    assert shown["jobs"]["backlog_age_seconds"] > 60


def test_a_distant_redis_is_slow(start, redis, running):
    far = running(Distance(redis, 0.06))
    gate = start(
        redis=f"{far.url} timeout=10s",
        server=OPERATING,
        location="scrapegate_capacity browsers 9;",
    )
    gate.codes(25)

    began = time.monotonic()
    shown = status(gate)
    print(f"\nanswered after {time.monotonic() - began:.2f} s")

    assert "redis_slow" in [problem["code"] for problem in shown["problems"]]
    assert shown["status"] == "degraded" and shown["redis"]["mean_ms"] >= 60


def test_a_server_is_not_blamed_for_the_wait_before_its_try(start, backend):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        hung, well = (f"127.0.0.1:{port}" for port in (silent.getsockname()[1], backend.port))
        gate = start(
            scrapers=f"upstream scrapers {{ server {hung} max_fails=0; server {well} backup; }}",
            server=OPERATING,
            location="proxy_read_timeout 10s; proxy_next_upstream timeout;",
        )
        gate.expect("upstream timed out")
        client = gate.send("/?hold")
        wait_for(lambda: backend.active, "the second try", within=30)
        client.close()

        shown = status(gate, lambda shown: shown["requests"]["total"])

    assert {each["server"]: each["failed"] for each in shown["servers"]} == {hung: 1, well: 0}
