"""`make bench-egress`: the proxy's CPU beside nginx's stream proxy, Squid and tinyproxy."""

import argparse
import contextlib
import ctypes
import os
import random
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from figures import Figure, report
from gateways import MIB, Nginx
from harness.client import connect
from proxies import Egress, Proxy, Squid, StreamProxy, Tinyproxy

OURS, PLAIN, CONTROL = "scrapegate", "plain nginx", "a second plain nginx"
PEERS = ("Squid", "tinyproxy")
CLIENTS = 8
MOST = 1.10


@dataclass
class Load:
    """What one turn pulls, with a new connection for each file."""

    name: str
    tunnel: bool
    size: int
    count: int

    @property
    def large(self) -> bool:
        return self.size >= MIB


LOADS = [
    Load("connect", True, 4 * MIB, 32),
    Load("http", False, 4 * MIB, 32),
    Load("connect-small", True, 16 * 1024, 400),
    Load("http-small", False, 16 * 1024, 400),
]


def cpu_seconds(pid: int) -> float:
    """The sum of /proc/PID/task/*/schedstat, and of threads that have ended, as tinyproxy's do."""
    clock = ctypes.c_int()
    assert ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)) == 0
    return time.clock_gettime(clock.value)


def pull(proxy: Proxy, origin: str, load: Load, credentials: str, buffer: bytearray) -> None:
    target = f"/{load.size}"
    with connect(proxy.proxy_port) as client, client.makefile("rb") as answer:

        def ask(line: str, headers: str) -> None:
            client.sendall(f"{line} HTTP/1.1\r\nHost: {origin}\r\n{headers}\r\n".encode())
            status = answer.readline()
            assert status.split()[1:2] == [b"200"], status
            while answer.readline().strip():
                pass

        if proxy.forwards and load.tunnel:
            ask(f"CONNECT {origin}", credentials)
            credentials = ""
        elif proxy.forwards:
            target = f"http://{origin}{target}"
        ask(f"GET {target}", f"{credentials}Connection: close\r\n")
        size = sum(iter(partial(answer.readinto, buffer), 0))
    assert size == load.size, f"{size} bytes came of {load.size}"


def turn(proxy: Proxy, origin: str, load: Load, clients: ThreadPoolExecutor) -> float:
    """CPU seconds for each gigabyte of a large load, or microseconds for each connection."""

    def client(_: int) -> None:
        buffer = bytearray(256 * 1024)
        for _ in range(load.count // CLIENTS):
            pull(proxy, origin, load, credentials, buffer)

    with proxy.credentials(load.size * load.count) as credentials:
        before = cpu_seconds(proxy.pid())
        list(clients.map(client, range(CLIENTS)))
        # The last connections are still being closed.
        time.sleep(0.005)
        used = cpu_seconds(proxy.pid()) - before
    return used / load.count * (1e9 / load.size if load.large else 1e6)


def measure(
    proxies: dict[str, Proxy], origin: str, load: Load, options: argparse.Namespace
) -> list[Figure]:
    costs: dict[str, list[float]] = {name: [] for name in proxies}
    with ThreadPoolExecutor(CLIENTS) as clients:
        for proxy in proxies.values():
            turn(proxy, origin, load, clients)
        for _ in range(options.rounds):
            for name in random.sample(list(proxies), len(proxies)):
                costs[name].append(turn(proxies[name], origin, load, clients))

    def ratio(name: str, other: str) -> float:
        return statistics.median(a / b for a, b in zip(costs[name], costs[other], strict=True))

    def figure(name: str, target: str, met: bool) -> Figure:
        cost = statistics.median(costs[name])
        text = f"{cost:.3f} s/GB" if load.large else f"{cost:.0f} µs a connection"
        text += f", {ratio(name, PLAIN):.2f} of {PLAIN}"
        judged = load.large and target
        return Figure(f"{load.name}: {name}", judged or "none", text, met or not judged)

    return [
        figure(PLAIN, "", True),
        figure(CONTROL, "", True),
        figure(OURS, f"≤ {MOST:.2f} of {PLAIN}", ratio(OURS, PLAIN) <= MOST),
        *(figure(peer, f"more than {OURS}", ratio(OURS, peer) < 1) for peer in PEERS),
    ]


def start(stack: contextlib.ExitStack, directory: Path) -> tuple[dict[str, Proxy], str]:
    """The proxies share one core. The clients and the origin have the others."""

    def running(kind, name, **settings):
        server = kind(directory / name.replace(" ", "-"), **settings)
        stack.callback(server.stop)
        return server

    for load in LOADS:
        (directory / str(load.size)).write_bytes(random.randbytes(load.size))
    first, *others = sorted(os.sched_getaffinity(0))

    os.sched_setaffinity(0, others or [first])
    port = running(Nginx, "origin", server=f"root {directory}; sendfile on;").port

    os.sched_setaffinity(0, [first])
    proxies = {name: running(StreamProxy, name, origin=port) for name in (PLAIN, CONTROL)}
    proxies[OURS] = running(Egress, OURS, origin=port)
    proxies |= {
        name: running(kind, name) for name, kind in zip(PEERS, (Squid, Tinyproxy), strict=True)
    }

    os.sched_setaffinity(0, others or [first])
    return proxies, f"127.0.0.1:{port}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a pattern for the names of cases")
    parser.add_argument("--rounds", type=int, default=15)
    options = parser.parse_args()

    with contextlib.ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        proxies, origin = start(stack, directory)
        cases = {load.name: partial(measure, proxies, origin, load) for load in LOADS}
        report(parser, cases, options)


if __name__ == "__main__":
    main()
