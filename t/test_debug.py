"""A gate with `error_log FILE debug;`."""

import re

from harness.gate import accounts
from harness.jobs import urls
from harness.system import wait_for


def timer_owners(gate):
    """The descriptors that nginx has read from the connections behind its timers."""
    return {int(fd) for fd in re.findall(r"event timer \w+: (-?\d+):", gate.log("debug.log"))}


def test_timers_can_be_logged(start_either, backend):
    """The queue, the deadline and the scan of a large body each have a timer."""
    gate = start_either(
        debug=True,
        accounts=accounts(concurrency=1),
        location="scrapegate_concurrency queue; scrapegate_deadline 1m; scrapegate_target url;",
    )
    body = {"url": "https://example.com/", "padding": "x" * 500_000}
    assert gate.post(body).status == 200

    target = "/?url=example.com"
    first = gate.send(f"{target}&hold")
    backend.wait_active(1)
    second = gate.send(target)
    wait_for(lambda: gate.log("debug.log").count("http request line") == 3, "the second request")
    backend.release()

    assert [first.answer().status, second.answer().status] == [200, 200]
    assert min(timer_owners(gate)) == -1
    assert max(timer_owners(gate)) < 100


def test_the_timers_of_jobs_can_be_logged(start_jobs):
    acme = start_jobs(settings={"debug": True})

    answer = acme.post("scrape", urls(3))

    assert len(answer.json) == 3
    assert min(timer_owners(acme.gate)) == -1
    assert max(timer_owners(acme.gate)) < 100
