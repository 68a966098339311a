"""Runs `scrapegate job` as a customer does."""

import asyncio
import contextlib
import fcntl
import os
import pty
import struct
import subprocess
import termios

from .admin import tool
from .gate import KEY
from .jobs import BASE
from .system import BUILD, PATIENCE, Server, kill_group, spawn, wait_for


def _environment(port, key=KEY):
    return {"SCRAPEGATE_URL": f"http://127.0.0.1:{port}{BASE}", "SCRAPEGATE_KEY": key}


def job(acme, line, status=0, key=KEY, **environment):
    """Gives the output, or else the complaint."""
    return tool(
        acme.gate, f"job {line}", status, **_environment(acme.gate.port, key), **environment
    )


def job_run(acme, *words, port=None):
    """Gives the ended process, for a test that needs both of its outputs."""
    return subprocess.run(
        [BUILD / "scrapegate", "job", *words],
        cwd=acme.gate.directory,
        env=os.environ | _environment(port or acme.gate.port),
        capture_output=True,
        text=True,
        timeout=120,
    )


def save(acme, text, name="list"):
    (acme.gate.directory / name).write_bytes(text if isinstance(text, bytes) else text.encode())


class Terminal:
    """Runs the tool in the background, with both of its outputs on a terminal."""

    def __init__(self, acme, line, columns=80, port=None):
        self.master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("HHHH", 24, columns, 0, 0))
        os.set_blocking(self.master, False)
        self.bytes = b""
        self.process = spawn(
            BUILD / "scrapegate", "job", *line.split(),
            cwd=acme.gate.directory, env=os.environ | _environment(port or acme.gate.port),
            stdout=slave, stderr=slave,
        )  # fmt: skip
        os.close(slave)

    def text(self):
        with contextlib.suppress(OSError):
            while piece := os.read(self.master, 65536):
                self.bytes += piece
        return self.bytes.decode(errors="replace")

    def expect(self, text):
        wait_for(lambda: text in self.text(), text)

    def finish(self, status=0):
        wait_for(lambda: (self.text(), self.process.poll())[1] is not None, "the tool", PATIENCE)
        assert self.process.returncode == status, self.text()
        return self.text()

    def stop(self):
        kill_group(self.process)
        os.close(self.master)


class Relay(Server):
    """Stands in front of a gate, as a load balancer does.

    Set `port_for(line)` to choose the gate, and `change(line, answer)` to give the bytes that the
    client gets before its connection is closed. `lines` has the first line of each request.
    """

    def __init__(self, gate):
        self.lines = []
        self.port_for = lambda line: gate.port
        self.change = lambda line, answer: answer
        super().__init__()

    async def serve(self, reader, writer):
        while True:
            head = await reader.readuntil(b"\r\n\r\n")
            length = head.lower().partition(b"content-length:")[2].partition(b"\r")[0]
            body = await reader.readexactly(int(length or 0))
            self.lines.append(line := head.partition(b" HTTP/")[0].decode().replace(f"{BASE}/", ""))

            from_gate, to_gate = await asyncio.open_connection("127.0.0.1", self.port_for(line))
            to_gate.write(head[:-2] + b"Connection: close\r\n\r\n" + body)
            answer = (await from_gate.read()).replace(b"Connection: close\r\n", b"", 1)
            to_gate.close()

            writer.write(changed := self.change(line, answer))
            await writer.drain()
            if changed != answer:
                return
