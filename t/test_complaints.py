"""Which lines of nginx's log fail a test."""

import pytest

from harness.gate import Gate

STOPPED = "[notice] 7#7: signal 15 (SIGTERM) received from 1, exiting"
LEFT_OPEN = "[alert] {0}#{0}: *9 open socket #18 left in connection 8"


@pytest.mark.parametrize("mode", ["on", "off"])
def test_an_old_worker_may_be_stopped_in_a_request(start, backend, mode):
    gate = start(mode=mode, location="proxy_ignore_client_abort on;")
    gate.send("/?hold")
    backend.wait_active(1)
    gate.reload()

    gate.stop()

    assert gate.complaints() == []


@pytest.mark.parametrize(
    "lines",
    [
        [LEFT_OPEN.format(7)],
        [STOPPED, LEFT_OPEN.format(17)],
        [STOPPED, "[alert] 7#7: http request count is zero"],
    ],
    ids=["a graceful exit", "another worker", "another alert"],
)
def test_other_alerts_are_complaints(directories, lines):
    gate = Gate(next(directories), backend=1)
    (gate.directory / "error.log").write_text("\n".join(lines))

    assert gate.complaints() == lines[-1:]
