"""Ports, processes and waiting."""

import asyncio
import contextlib
import functools
import os
import random
import signal
import socket
import subprocess
import threading
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("SCRAPEGATE_BUILD", ROOT / "build"))
PATIENCE = 20

_claims = []


def _claim(port):
    claim = socket.socket(socket.AF_UNIX)
    try:
        claim.bind(f"\0scrapegate-port-{port}")
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", port))
    except OSError:
        claim.close()
        return False
    _claims.append(claim)
    if len(_claims) > 200:
        _claims.pop(0).close()
    return True


def free_port(also=0):
    """A port below the ephemeral range, which no other test process will pick.

    The port that is `also` above it is free too. Browsers refuse port 10080, so the range starts
    after that.
    """
    for port in random.sample(range(10100, 30000 - also), 200):
        if all(map(_claim, {port, port + also})):
            return port
    raise RuntimeError("no free port")


def wait_for(condition, what="a condition", within=PATIENCE):
    deadline = time.monotonic() + within
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited {within} s for {what}"
        time.sleep(0.01)
    return result


def listening(port, host="127.0.0.1"):
    with socket.socket() as probe:
        return probe.connect_ex((host, port)) == 0


def spawn(*command, **options):
    """Starts a process in a group of its own, so that its children can be stopped with it."""
    return subprocess.Popen([str(word) for word in command], start_new_session=True, **options)


def certify(directory, name, *options):
    """Writes NAME.crt and NAME.key, self-signed unless the options name a CA."""
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    command += f" -subj /CN={name} -keyout {name}.key -out {name}.crt"
    subprocess.run([*command.split(), *options], cwd=directory, check=True, capture_output=True)


def kill_group(process):
    if process.returncode is None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait(PATIENCE)


@functools.cache
def server_loop():
    """The event loop of the in-process servers."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


class Server:
    """A TCP server in this process. A subclass has `serve(reader, writer)`."""

    def __init__(self):
        self.port = free_port()
        self.connections = 0
        self._open = {}
        self.start()

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, server_loop()).result(PATIENCE)

    def start(self):
        self._server = self._run(
            asyncio.start_server(self._accept, "127.0.0.1", self.port, backlog=4096, limit=1 << 20)
        )

    async def _accept(self, reader, writer):
        self.connections += 1
        self._open[writer] = asyncio.current_task()
        try:
            await self.serve(reader, writer)
        except (OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
            pass
        finally:
            del self._open[writer]
            writer.close()

    async def _cut(self, stop):
        if stop:
            self._server.close()
        for writer, task in list(self._open.items()):
            writer.transport.abort()
            task.cancel()

    def cut(self):
        """Drops every open connection."""
        self._run(self._cut(stop=False))

    def stop(self):
        self._run(self._cut(stop=True))
