"""A gigabyte of inputs, whose records are then downloaded and delivered: times and peak memory.

usage: PYTHONPATH=t python3 t/bench/gigabyte.py
"""

import contextlib
import json
import re
import subprocess
import tempfile
import time
from pathlib import Path

from harness.gate import KEY, Gate, accounts
from harness.jobs import BASE, Customer, Runner, routes
from harness.redis_server import Redis
from harness.system import Server

INPUTS, SIZE = 50000, 10**9


class Sink(Server):
    """Counts the bytes of a request, and answers with an empty object."""

    async def serve(self, reader, writer):
        head = await reader.readuntil(b"\r\n\r\n")
        length, self.received = int(re.search(rb"(?i)content-length: (\d+)", head)[1]), 0
        while length and (piece := await reader.read(min(length, 1 << 20))):
            length -= len(piece)
            self.received += len(piece)
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\n{}")


def peak(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


@contextlib.contextmanager
def step(name, process, pid):
    began = time.monotonic()
    yield
    print(f"{name}: {time.monotonic() - began:.1f} s, {process}'s peak {peak(pid):.0f} MiB")


def run(keep, directory):
    scraper, receiver, redis = keep(Sink()), keep(Sink()), keep(Redis(directory / "redis"))
    plan = accounts(concurrency=20, rate="100000/1s")
    gate = Gate(
        directory / "gate",
        backend=scraper.port,
        accounts=plan,
        redis=f"{redis.url} timeout=10s",
        workers=1,
    )
    gate.configure(server=routes(gate, "deliver_allow=127.0.0.1/32"))
    acme, runner, [worker] = Customer(keep(gate).start()), keep(Runner(gate)), gate.workers()

    def curl(path, *options):
        url = f"http://127.0.0.1:{gate.port}{BASE}/{path}"
        return subprocess.check_output(
            ["curl", "-fsS", "--noproxy", "*", "-H", f"X-Api-Key: {KEY}", *options, url]
        )

    with (directory / "inputs").open("w") as file:
        for n in range(INPUTS):
            file.write(f'{"," if n else "["}{{"url":"{n:0{SIZE // INPUTS - 11}}"}}')
        file.write("]")

    with step("trigger", "the worker", worker):
        job = json.loads(curl("trigger", "-X", "POST", "-T", directory / "inputs"))["snapshot_id"]
    with step("scrape", "the runner", runner.process.pid):
        assert acme.finish(job, 900)["records"] == INPUTS
    with step("download", "the worker", worker):
        size = int(curl(f"snapshot/{job}", "-o", "/dev/null", "-w", "%{size_download}"))

    runner.drain()
    runner = keep(Runner(gate))
    order = {"deliver": {"type": "webhook", "endpoint": f"http://127.0.0.1:{receiver.port}/"}}
    with step("webhook", "a new runner", runner.process.pid):
        shown = acme.delivered(acme.post(f"deliver/{job}", order).json["delivery_id"], 300)
    assert (shown["status"], receiver.received) == ("done", size)
    print(f"{size} bytes arrived")


with tempfile.TemporaryDirectory() as temporary, contextlib.ExitStack() as stack:
    run(lambda server: stack.callback(server.stop) and server, Path(temporary))
