"""Reading outcomes takes bounded memory, however long the answers and slow their clients."""

import re
from pathlib import Path

import pytest

from harness.gate import accounts
from harness.scripted import ScriptedBackend
from harness.system import wait_for

MIB = 1 << 20
ROUTE = """scrapegate_outcome status=results[].status; scrapegate_response_limit off;
    add_header X-Outcome $scrapegate_outcome;"""


@pytest.fixture
def backend(running):
    return running(ScriptedBackend())


def peak(gate):
    status = Path(f"/proc/{gate.workers().pop()}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024


@pytest.mark.parametrize("buffering", ["on", "off"])
def test_a_long_answer_is_read_in_constant_memory(start, backend, buffering):
    gate = start(workers=1, location=f"{ROUTE} proxy_buffering {buffering};")
    elements = b'{"html":"%s","status":403},' % (b"x" * 1000) * 1024
    before = peak(gate)

    for last, cost in [(b"403", "0"), (b"200", "1")]:
        pieces = [b'{"results":[', *[elements] * 200, b'{"status":%s}]}' % last]
        backend.will_send(*pieces, framing="chunked")
        assert gate.get().body == backend.body
        assert gate.logged(int(cost) + 1)[-1]["cost"] == cost
    print(f"the worker grew by {(peak(gate) - before) / MIB:.1f} MiB")
    assert peak(gate) - before < 8 * MIB


def test_slow_clients_cannot_make_a_worker_hold_more_and_more(start, backend):
    plan = accounts(concurrency=500, rate="100000/10s")
    usage = "location = /usage { scrapegate_usage; access_log off; }"
    gate = start(workers=1, accounts=plan, location=f"{ROUTE} limit_rate $arg_rate;", server=usage)
    backend.will_send({"results": [{"html": "x" * (MIB - 99), "status": 403}]})

    clients, outcomes = [], []
    for _ in range(400):
        clients.append(gate.send("/?rate=1k"))
        outcomes.append(clients[-1].head().headers.get("x-outcome"))
    # The last bytes of an answer are not held, so a few more than 256 have room.
    assert outcomes[:256] == ["blocked"] * 256
    assert outcomes[256:].count(None) > 100
    print(f"the worker has {peak(gate) / MIB:.0f} MiB")
    assert peak(gate) < 350 * MIB

    # A client that left before the gate had read the outcome would be charged.
    wait_for(lambda: gate.get("/usage").json["concurrency"]["in_use"] == 0, "the answers' ends")
    for client in clients:
        client.close()
    assert {entry["cost"] for entry in gate.logged(400)} == {"0"}
    assert gate.get("/?rate=0").headers["x-outcome"] == "blocked"
