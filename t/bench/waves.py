"""Drives one case in lock step, as both its clients and its backend.

A wave is some requests that the gateway finds all at once, and then their answers, which it also
finds at once. A wave of one is traffic as scrapes really arrive. A wave of 32 is a busy node, which
can gather its calls to Redis.
"""

import contextlib
import os
import random
import re
import selectors
import signal
import socket
import struct
import threading
import time
from pathlib import Path
from unittest import mock

from gateways import key
from harness.client import Http1, connect
from harness.clock import shared_library
from harness.distance import Distance
from harness.redis_server import Redis
from harness.system import PATIENCE
from measure import callgrind

WAVES_PER_SECOND = 100
HEADERS = [("User-Agent", "python-requests/2.32"), ("Accept", "*/*")]


class DrivenClock:
    """The clock of driven_clock.c, for the processes that start in `given`."""

    def __init__(self, directory):
        self.library = shared_library(directory / "clock.so", "t/bench/driven_clock.c")
        self.file = (directory / "elapsed").open("wb", buffering=0)
        self.elapsed = 0
        self.advance(3600)

    def advance(self, seconds):
        self.elapsed += round(seconds * 1e9)
        os.pwrite(self.file.fileno(), struct.pack("q", self.elapsed), 0)

    def given(self):
        settings = {"LD_PRELOAD": str(self.library), "DRIVEN_CLOCK": self.file.name}
        return mock.patch.dict(os.environ, settings)


def await_state(pids, state):
    """Waits until the processes are in that state one after another: S is idle, and T stopped."""
    deadline = time.monotonic() + PATIENCE
    stats = [Path(f"/proc/{pid}/stat") for pid in pids]
    while any(stat.read_text().rpartition(") ")[2][0] != state for stat in stats):
        assert time.monotonic() < deadline, f"the processes {pids} do not reach the state {state}"
        time.sleep(0.00005)


class Backend:
    def __init__(self):
        self.listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self.port = self.listener.getsockname()[1]
        self.selector = selectors.DefaultSelector()
        self.selector.register(self.listener, selectors.EVENT_READ)

    def receive(self, count):
        """Gives the connections of that many whole requests, or None if they do not come."""
        found = []
        while len(found) < count:
            if not (events := self.selector.select(PATIENCE)):
                return None
            for event, _ in events:
                if event.fileobj is self.listener:
                    self._accept()
                elif self._read(event.fileobj, event.data):
                    found.append(event.fileobj)
        return found

    def _accept(self):
        connection, _ = self.listener.accept()
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.selector.register(connection, selectors.EVENT_READ, bytearray())

    def _read(self, connection, received):
        data = b""
        with contextlib.suppress(ConnectionResetError):  # as HAProxy ends idle connections
            data = connection.recv(65536)
        if not data:
            self.selector.unregister(connection)
            connection.close()
        received += data
        head, end, body = received.partition(b"\r\n\r\n")
        length = re.search(rb"(?i)content-length: (\d+)", head)
        if not end or len(body) < (int(length[1]) if length else 0):
            return False
        received.clear()
        return True

    def stop(self):
        for entry in list(self.selector.get_map().values()):
            entry.fileobj.close()
        self.selector.close()


class Driver:
    """Starts a case's gateway, and its Redis.

    With `counted`, both run under callgrind. With `round_trip`, Redis is that many seconds away,
    and they have the real clock; otherwise theirs moves on by 10 ms with each wave.
    """

    def __init__(self, directory, case, size, counted=False, round_trip=None, **settings):
        directory.mkdir()
        self.directory, self.case, self.size = directory, case, size
        self.stack, self.random, self.requests = contextlib.ExitStack(), random.Random(1), 0
        self.clock = DrivenClock(directory) if round_trip is None else None
        self.backend = self._keep(Backend())
        wrapper = callgrind(directory) if counted else ()
        settings |= case.settings

        try:
            with self.clock.given() if self.clock else contextlib.nullcontext():
                self.redis = case.on_redis and self._keep(
                    Redis(directory / "redis", wrapper=wrapper)
                )
                if self.redis:
                    far = round_trip and self._keep(Distance(self.redis, round_trip))
                    settings["redis"] = far or self.redis
                gateway = case.gateway(
                    directory / "gateway", wrapper=wrapper, backend=self.backend.port, **settings
                )
            self.gateway, self.workers = self._keep(gateway), gateway.pids()
            self.clients = [Http1(connect(gateway.port)) for _ in range(size)]
            self.stack.callback(lambda: [client.close() for client in self.clients])
        except BaseException:
            self.stop()
            raise

    def _keep(self, server):
        self.stack.callback(server.stop)
        return server

    def stop(self):
        self.stack.close()

    def _await_idle(self):
        redis = [self.redis.process.pid] if self.redis else []
        await_state([*self.workers, *redis, *self.workers], "S")

    @contextlib.contextmanager
    def _stopped(self):
        """What is written in this block reaches the gateway at once."""
        workers = self.workers if self.size > 1 else []
        self._await_idle()
        for pid in workers:
            os.kill(pid, signal.SIGSTOP)
        await_state(workers, "T")
        yield
        for pid in workers:
            os.kill(pid, signal.SIGCONT)

    def _send(self, client, number):
        case = self.case
        headers = [*HEADERS, ("X-Api-Key", key(number))]
        path = case.path.format(self.random.randrange(100))
        if case.body:
            headers.append(("Content-Type", "application/json"))
        client.send("POST" if case.body else "GET", path, headers, case.body)

    def _answer(self, connection):
        if len(self.case.answer) < 65536:
            connection.sendall(self.case.answer)
        else:
            threading.Thread(target=connection.sendall, args=(self.case.answer,)).start()

    def wave(self, numbers=None, status=None):
        """Takes the keys of those numbers, or else random ones. Gives the seconds that it took."""
        numbers = numbers or [self.random.randrange(self.case.keys) for _ in self.clients]
        clients, status = self.clients[: len(numbers)], status or self.case.status
        if self.clock:
            self.clock.advance(1 / WAVES_PER_SECOND)

        with self._stopped():
            began = time.perf_counter()
            for client, number in zip(clients, numbers, strict=True):
                self._send(client, number)
        connections = self.backend.receive(len(clients) if status == 200 else 0)
        assert connections is not None, (self.case.id, "not all passed", clients[0].answer())
        seconds = time.perf_counter() - began

        with self._stopped():
            began = time.perf_counter()
            for connection in connections:
                self._answer(connection)
        answers = [client.answer() for client in clients]
        seconds += time.perf_counter() - began

        assert all(x.status == status and x.complete for x in answers), (self.case.id, answers[0])
        self._await_idle()
        self.requests += len(clients)
        return seconds

    def warm_up(self, waves=0):
        """Uses each of the first thousand keys, and then runs that many waves."""
        if self.case.status != 200:
            self.wave([0], 200 if self.case.keys == 1 else 401)
        numbers = list(range(min(self.case.keys, 1000)))
        for at in range(0, len(numbers), self.size):
            self.wave(numbers[at : at + self.size])
        for _ in range(waves):
            self.wave()

    def check(self):
        """Fails unless Redis has done the work that the case is about."""
        if not self.redis or self.case.status != 200:
            return
        assert self.redis.calls("zadd") >= self.requests, f"{self.case.id}: too few leases"
        held = [self.redis.client.zcard(x) for x in self.redis.client.keys("*leases*")]
        assert held == [], f"{self.case.id}: slots were not given back"
        if self.case.metered:
            used = sum(self.redis.credits(f"w{n}")[0] for n in range(1000))
            assert used == self.requests, f"{self.case.id}: {used} credits for {self.requests}"
