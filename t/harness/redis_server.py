"""A private Redis, and a relay that makes the way to it bad."""

import asyncio
import contextlib
import itertools
import os
import signal
import subprocess
from collections import Counter

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from .system import Server, free_port, kill_group, listening, spawn, wait_for

SERVER = os.environ.get("SCRAPEGATE_REDIS", "redis-server")

# A sentinel closes the connections of the servers that it reconfigures.
RECONNECT = {"retry": Retry(NoBackoff(), 1), "retry_on_error": [redis.ConnectionError]}

# A gate writes the keys of these tags by itself, from time to time.
TIMED_TAGS = ("{~activity}", "{~nodes}")


class Redis:
    def __init__(self, directory, *options, host="127.0.0.1", port=None, wrapper=()):
        directory.mkdir()
        self.directory, self.options, self.wrapper = directory, options, wrapper
        self.host, self.port = host, port or free_port()
        self.url = f"redis://{host}:{self.port}"
        self.tls_port = dict(itertools.pairwise(options)).get("--tls-port")
        self.client = redis.Redis(host, self.port, decode_responses=True, **RECONNECT)
        self.start()

    def _leading_arguments(self):
        return ["--save", "", "--repl-diskless-sync-delay", 0]

    def start(self):
        where = ["--bind", self.host, "--port", self.port, "--dir", self.directory]
        command = [*self.wrapper, SERVER, *self._leading_arguments(), *where, *self.options]
        self.process = spawn(*command, stdout=subprocess.DEVNULL)
        wait_for(lambda: listening(self.port, self.host), "Redis to listen")

    def follow(self, primary):
        """Becomes a replica, or with None a primary."""
        address = (primary.host, primary.tls_port or primary.port) if primary else ("NO", "ONE")
        self.client.execute_command("REPLICAOF", *address)

    def stop(self):
        kill_group(self.process)
        self.client.connection_pool.disconnect()

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def leases(self, workspace="acme"):
        return self.client.zcard(f"sg:{{{workspace}}}:v1:leases")

    def credits(self, workspace="acme"):
        """Credits used and reserved."""
        values = self.client.hmget(f"sg:{{{workspace}}}:v1:credits", "used", "reserved")
        return tuple(int(value or 0) for value in values)

    def calls(self, command):
        return self.client.info("commandstats").get(f"cmdstat_{command}", {}).get("calls", 0)

    @contextlib.contextmanager
    def counting(self):
        """Gives a `calls` for this block, without those that a timer sends."""
        seen, timed = Counter(), (*TIMED_TAGS, ":v1:usage:")

        def calls(command):
            self.client.echo("so far")
            while not (line := monitor.connection.read_response()).endswith('"so far"'):
                seen[line.split('"')[1].lower()] += not any(part in line for part in timed)
            return seen[command]

        with self.client.monitor() as monitor:
            yield calls


class Relay(Server):
    """Set `delay` for seconds toward Redis, `split` for replies in pieces, `mute` for none.

    `cut` also ends `mute`.
    A command that has the bytes of `hold` waits, with all behind it, until that is None again.
    `hold_reply` does the same to a reply. `has_held` says whether either has come.
    """

    def __init__(self, target):
        self.target = target
        self.delay = 0
        self.split = None
        self.mute = False
        self.hold = None
        self.hold_reply = None
        self.has_held = False
        super().__init__()
        self.url = f"redis://127.0.0.1:{self.port}"

    async def serve(self, reader, writer):
        replies, commands = await asyncio.open_connection("127.0.0.1", self.target.port)
        back = asyncio.create_task(self._replies(replies, writer))
        try:
            while data := await reader.read(65536):
                await asyncio.sleep(self.delay)
                while self.hold and self.hold in data:
                    self.has_held = True
                    await asyncio.sleep(0.01)
                commands.write(data)
        finally:
            back.cancel()
            commands.close()

    async def _cut(self, stop):
        """Ends `mute` in the same step, since a gate reconnects at once and needs its replies."""
        await super()._cut(stop)
        self.mute = False

    async def _replies(self, reader, writer):
        try:
            while data := await reader.read(self.split or 65536):
                while self.hold_reply and self.hold_reply in data:
                    self.has_held = True
                    await asyncio.sleep(0.01)
                if not self.mute:
                    writer.write(data)
                if self.split:
                    await asyncio.sleep(0.0002)
        except OSError:
            pass
        finally:
            writer.close()
