"""A gate with `error_log FILE debug;`."""

import re

import pytest

from harness.gate import SECRET, WRONG_KEY, Gate, accounts, key_entry
from harness.jobs import urls
from harness.system import wait_for

DIGEST = key_entry(WRONG_KEY, "")["sha256"]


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


def not_in_order(lines, *patterns):
    """The patterns that no line matches, each after the line that matched the one before."""
    rest = iter(lines)
    return [pattern for pattern in patterns if not any(re.search(pattern, x) for x in rest)]


def test_a_scrape_can_be_followed_from_its_key_to_its_charge(start_node):
    gate = start_node(
        debug=True,
        accounts=accounts(monthly_credits=100),
        location="scrapegate_cost 7; scrapegate_capacity browsers 3;",
    )

    assert gate.get().status == 200

    missing = not_in_order(
        gate.debug_lines(),
        '^caller is "one" of workspace "acme"$',
        "^caller limit claims windows:1 slot:1 cost:7 reserve:1$",
        "multi_op.*acme",
        "^lease 1: granted by Redis, slot:1 reserved:7$",
        "^caller limit has verdict PASSED, slots in use:1 credits left:93$",
        "^rules: PASSED$",
        "^pool and targets: PASSED$",
        "^passed$",
        "^settling, cost:7 charge:7$",
        "^lease 1: released, reserved:7 charge:7$",
        "^settled, and the answer may end$",
    )
    assert missing == []


@pytest.mark.parametrize(
    ("dry_run", "line"),
    [
        ("off", "refused with API_KEY_INVALID"),
        ("all", "dry run, would be refused with API_KEY_INVALID"),
    ],
)
def test_a_refusal_is_named_without_its_key(start, dry_run, line):
    gate = start(debug=True, location=f"scrapegate_dry_run {dry_run};")

    gate.get(key=WRONG_KEY)

    assert line in gate.debug_lines()
    assert WRONG_KEY in gate.log("debug.log"), "nginx's own lines quote the header"
    assert not [x for x in gate.debug_lines() if SECRET in x or DIGEST[:12] in x]


def test_a_key_in_a_debug_line_fails_a_test(directories):
    gate = Gate(next(directories), backend=1)
    (gate.directory / "debug.log").write_text(
        f'2030/01/01 00:00:00 [debug] 7#7: *1 http header: "X-Api-Key: {WRONG_KEY}"\n'
        f"2030/01/01 00:00:00 [debug] 7#7: *1 scrapegate: caller is {WRONG_KEY}\n"
    )

    assert gate.complaints() == [f"caller is {WRONG_KEY}"]
