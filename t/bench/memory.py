"""What many keys, and many open requests, cost a gate."""

import contextlib
import socket
import subprocess
import time

from gateways import Proxy, Scrapegate, key
from harness.client import Http2, connect
from harness.redis_server import Redis
from measure import kib

OPEN_REQUESTS = 10000


def hold(start, redis=None):
    """Bytes of the worker for each request at a silent backend, and Redis calls a second."""
    # The gateway stops before the sockets close, or it would log an error for each.
    with contextlib.ExitStack() as stack, contextlib.ExitStack() as first:
        silent = stack.enter_context(socket.create_server(("127.0.0.1", 0), backlog=4096))
        silent.settimeout(20)
        gateway = start(silent.getsockname()[1])
        first.callback(gateway.stop)

        # A hundred streams to a connection, so that 12,000 open files are enough.
        connections = (connect(gateway.port2) for _ in range(OPEN_REQUESTS // 100))
        clients = [Http2(stack.enter_context(connection)) for connection in connections]

        def add(number):
            clients[number % len(clients)].send("GET", "/", [("X-Api-Key", key(number % 10))])
            stack.enter_context(silent.accept()[0]).recv(4096)

        add(0)
        before = kib(gateway.pid(), "RssAnon", "RssShmem")
        for number in range(OPEN_REQUESTS):
            add(number)
        calls = redis.calls("evalsha") if redis else 0
        time.sleep(11 if redis else 0)
        each = (kib(gateway.pid(), "RssAnon", "RssShmem") - before) * 1024 / OPEN_REQUESTS
        if redis:
            assert sum(redis.leases(f"w{n}") for n in range(10)) == OPEN_REQUESTS + 1
            calls = (redis.calls("evalsha") - calls) / 11
        return each, calls


def with_keys(directory, count):
    """The seconds of `nginx -t`, and the KiB that a worker does not share with the others."""
    gate = Scrapegate(directory, backend=1, keys=count)
    try:
        began = time.monotonic()
        subprocess.run([*gate.command, "-tq"], check=True)
        seconds = time.monotonic() - began
        return seconds, kib(gate.pid(), "Private_Dirty") - kib(gate.pid(), "RssShmem")
    finally:
        gate.stop()


def rows(directories):
    (_, few), (seconds, many) = (with_keys(next(directories), n) for n in (1000, 100000))
    plain, _ = hold(lambda port: Proxy(next(directories), backend=port))
    redis = Redis(next(directories))
    try:
        gated, calls = hold(lambda x: Scrapegate(next(directories), backend=x, redis=redis), redis)
    finally:
        redis.stop()
    return [
        ["`nginx -t` with 100,000 keys", f"{seconds:.2f} s"],
        ["A new worker's own memory with those, against 1,000 keys", f"{many - few:+,} KiB"],
        ["Each of 10,000 open requests, above plain nginx", f"{gated - plain:,.0f} B"],
        ["Script calls while those are open", f"{calls:.0f} a second"],
    ]
