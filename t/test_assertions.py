"""What a worker does when one of its assertions fails."""

import os
import re
import struct

import pytest

from harness.gate import accounts
from harness.redis_server import Relay


def granted(in_use, credits):
    """A part of SG_PRICED_REPLY, the reply to a metered admission that has passed."""
    return struct.pack("<dd", in_use, credits)


class LyingRelay(Relay):
    """Replaces the first reply that has the bytes of `truth`."""

    truth = lie = None

    async def _replies(self, reader, writer):
        while data := await reader.read(65536):
            if self.truth and self.truth in data:
                data, self.truth = data.replace(self.truth, self.lie), None
            writer.write(data)


@pytest.mark.skipif("ASAN_OPTIONS" in os.environ, reason="the sanitized build aborts instead")
@pytest.mark.parametrize(
    ("lie", "condition"),
    [(granted(6, 93), "in_use <= claim->concurrency"), (granted(1, -3), "credits >= 0")],
    ids=["a slot too many", "an overdraft"],
)
def test_the_request_fails_and_the_worker_goes_on(start, redis, running, backend, lie, condition):
    relay = running(LyingRelay(redis))
    gate = start(
        redis=f"{relay.url} timeout=10s",
        workers=1,
        accounts=accounts(concurrency=5, monthly_credits=100),
        location="scrapegate_cost 7;",
    )
    gate.expect("scrapegate: assertion")
    workers = gate.workers()
    relay.truth, relay.lie = granted(1, 93), lie

    assert gate.get().code == "GATE_UNAVAILABLE"

    (alert,) = re.findall(r"\[alert\] .*", gate.log())
    assert re.search(rf'assertion ".*{condition}" failed in \S+\.c:\d+$', alert)
    assert backend.seen == []

    # Neither the slot nor the credits of the failed request are kept.
    answer = gate.get()
    assert (answer.status, gate.workers()) == (200, workers)
    assert answer.headers["concurrency-remaining"] == "4"
    assert answer.headers["x-credits-remaining"] == "93"
