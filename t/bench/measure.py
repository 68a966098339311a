"""One measurement: a load from wrk, or requests that are held open."""

import contextlib
import random
import re
import socket
import subprocess
import time
import urllib.request
from dataclasses import dataclass
from pathlib import Path

from gateways import HERE, Gateway, key
from harness.client import Http1, Http2, connect
from harness.redis_server import Redis


@dataclass
class Case:
    name: str
    gateway: Gateway
    redis: Redis | None = None
    keys: int = 1
    path: str = "/"
    connections: int = 64
    refused: bool = False
    metered: bool = False


def cpu_us(pid):
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1000


def kib(pid, *fields):
    text = Path(f"/proc/{pid}/status").read_text() + Path(f"/proc/{pid}/smaps_rollup").read_text()
    return sum(int(re.search(rf"{field}:\s*(\d+)", text)[1]) for field in fields)


def _status(case):
    with contextlib.closing(Http1(connect(case.gateway.port))) as client:
        client.send("GET", "/", [("X-Api-Key", key(0))])
        return client.answer().status


def _charged(case):
    return sum(case.redis.credits(f"w{n}")[0] for n in range(case.keys)) if case.metered else 0


def _counts(case, backend):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://127.0.0.1:{backend.port}/status") as status:
        served = int(status.read().split()[9])
    redis = case.redis
    return (
        served,
        cpu_us(case.gateway.pid()),
        cpu_us(redis.process.pid) if redis else 0,
        redis.calls("evalsha") if redis else 0,
        redis.calls("zadd") if redis else 0,
    )


def load(case, backend, seconds):
    """Per request: CPU times in µs and Redis's script calls. Latencies are in ms."""
    url = f"http://127.0.0.1:{case.gateway.port}{case.path}"
    command = ["wrk", "-t1", f"-c{case.connections}", f"-d{seconds}s", "--timeout=30s"]
    command += [
        "-s",
        HERE / "keys.lua",
        url,
        "--",
        str(case.keys),
        str(random.randrange(case.keys)),
    ]
    balance, before = _charged(case), _counts(case, backend)
    last = subprocess.check_output(command, text=True).splitlines()[-1]
    served, cpu, redis_cpu, calls, leases = (
        after - was for after, was in zip(_counts(case, backend), before, strict=True)
    )
    requests, duration, p50, p99, refused, broken = map(int, last.split())

    assert broken == 0, f"{case.name}: {broken} connections failed"
    if case.refused:
        assert refused >= requests - 1 and served <= 2, f"{case.name}: requests were admitted"
        assert _status(case) == 429 and calls < requests / 100, f"{case.name}: not refused locally"
    else:
        assert refused == 0 and served >= requests, f"{case.name}: requests were not admitted"
        assert leases >= requests or not case.redis, f"{case.name}: Redis gave too few leases"
        assert _charged(case) - balance >= requests * case.metered, (
            f"{case.name}: too little was charged"
        )
    return {
        "cpu": cpu / requests,
        "redis": redis_cpu / requests,
        "calls": calls / requests,
        "rate": requests / duration * 1e6,
        "p50": p50 / 1000,
        "p99": p99 / 1000,
    }


def hold(start, count, redis=None):
    """Bytes of the worker for each request at a silent backend, and Redis calls a second."""
    with contextlib.ExitStack() as stack:
        silent = stack.enter_context(socket.create_server(("127.0.0.1", 0), backlog=4096))
        silent.settimeout(20)
        gateway = start(silent.getsockname()[1])

        # A hundred streams to a connection, so that 12,000 open files are enough.
        clients = [Http2(stack.enter_context(connect(gateway.port2))) for _ in range(count // 100)]

        def add(number):
            clients[number % len(clients)].send("GET", "/", [("X-Api-Key", key(number % 10))])
            stack.enter_context(silent.accept()[0]).recv(4096)

        add(0)
        before = kib(gateway.pid(), "RssAnon", "RssShmem")
        for number in range(count):
            add(number)
        calls = redis.calls("evalsha") if redis else 0
        time.sleep(11 if redis else 0)
        each = (kib(gateway.pid(), "RssAnon", "RssShmem") - before) * 1024 / count
        if redis:
            assert sum(redis.leases(f"w{n}") for n in range(10)) == count + 1
            calls = (redis.calls("evalsha") - calls) / 11
        gateway.stop()
        return each, calls
