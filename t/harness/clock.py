"""A wall clock of their own for some processes, which a test can move."""

import contextlib
import os
import struct
import subprocess
import time
from datetime import UTC, datetime
from unittest import mock

from .admin import Admin
from .system import ROOT, wait_for


def shared_library(path, *sources):
    command = ["cc", "-shared", "-fPIC", "-D_GNU_SOURCE", f"-I{ROOT}/src", "-o", path]
    subprocess.run([*command, *(ROOT / source for source in sources)], check=True)
    return path


class Clock:
    library = None

    def __init__(self, directory):
        directory.mkdir()
        if Clock.library is None:
            Clock.library = shared_library(directory / "clock.so", "t/harness/clock.c")
        self.file = directory / "offset"
        self.file.touch()
        self.shift(0)

    def shift(self, days):
        """From the machine's clock."""
        with self.file.open("r+b") as file:
            file.write(struct.pack("q", round(days * 86400)))
        # Valkey reads the clock only once in a millisecond, and until then tells the old time.
        time.sleep(0.002)

    def set(self, moment):
        """To a time in UTC, such as "2031-01-27 12:00". It runs on from there."""
        wanted = datetime.fromisoformat(moment).replace(tzinfo=UTC).timestamp()
        self.shift((wanted + 1 - time.time()) / 86400)

    @contextlib.contextmanager
    def given(self):
        """The processes that start in this block have this clock."""
        settings = {
            "LD_PRELOAD": str(Clock.library),
            "SCRAPEGATE_CLOCK": str(self.file),
            "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
        }
        with mock.patch.dict(os.environ, settings):
            yield


def travel(gate, redis, clock, moment):
    """Moves Redis's clock. The gate's one worker reads it anew as it reconnects."""
    gate.expect("needs reconnecting", "LATE the call")
    clock.set(moment)
    redis.client.client_kill_filter(_type="normal")
    wait_for(lambda: Admin(gate).get("/blocks").status == 200, "Redis")
