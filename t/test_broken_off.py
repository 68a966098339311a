"""Nobody pays for an answer that the gate has broken off."""

import pytest

from harness.gate import PROTOCOLS, accounts
from harness.system import wait_for
from harness.tickets import ticket

HASTY = "worker_shutdown_timeout 50ms;"
LARGE = 20_000_000  # more than the sockets hold
PLAN = {"monthly_credits": 100, "concurrency": 20, "rate": "1000/1m"}


@pytest.fixture
def start_metered(start_node):
    def start(**settings):
        return start_node(accounts=accounts(**PLAN), http="scrapegate_cost 3;", **settings)

    return start


def reload_and_wait(gate):
    gate.reload()
    gate.wait_for_old_workers()


def costs(gate, count):
    return sorted(entry["cost"] for entry in gate.logged(count))


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_reload_that_runs_out_of_time_charges_nothing(start_metered, backend, redis, protocol):
    gate = start_metered(main=HASTY)
    paths = ["/?hold", "/?stall&size=50000", "/?stall&framing=chunked"]
    for path in paths:
        gate.send(path, protocol=protocol)
    backend.wait_active(len(paths))

    if protocol == "3":
        # If a new worker takes the client's last packets, nginx keeps the old worker until the
        # connection times out. It has ended the requests all the same.
        gate.reload()
        wait_for(lambda: redis.leases() == 0, "the leases to be released")
    else:
        reload_and_wait(gate)
    assert (redis.credits(), redis.leases()) == ((0, 0), 0)
    assert costs(gate, len(paths)) == ["0"] * len(paths)


@pytest.mark.parametrize("protocol", ["1.1", "2"])
def test_an_answer_that_was_settled_but_not_sent_is_refunded(start_metered, redis, protocol):
    gate = start_metered(main=HASTY, location="scrapegate_response_limit off;")
    gate.send(f"/?size={LARGE}", protocol=protocol)
    wait_for(lambda: redis.credits() == (3, 0), "the charge")

    reload_and_wait(gate)
    assert redis.credits() == (0, 0)
    assert costs(gate, 1) == ["0"]
    assert gate.get().headers["x-credits-remaining"] == "97"


def test_a_refund_after_the_period_has_ended_is_a_top_up(start_metered, redis):
    gate = start_metered(main=HASTY, location="scrapegate_response_limit off;")
    gate.send(f"/?size={LARGE}")
    wait_for(lambda: redis.credits() == (3, 0), "the charge")
    redis.client.hset("sg:{acme}:v1:credits", "used", 1)

    reload_and_wait(gate)
    assert redis.credits() == (0, 0)
    assert gate.get().headers["x-credits-remaining"] == "99"


def test_whole_answers_hang_ups_and_sessions_are_charged_in_a_reload(start_metered, backend, redis):
    location = "proxy_set_header Upgrade $http_upgrade; lingering_close always;"
    gate = start_metered(main="worker_shutdown_timeout 1s;", location=location)
    session = gate.send(headers={"Upgrade": "websocket"})
    lingering = gate.send(headers={"Connection": "close"})
    assert (session.head().status, lingering.answer().complete) == (101, True)
    leaving = gate.send("/?hold")
    backend.wait_active(2)

    gate.reload()
    leaving.close()
    gate.wait_for_old_workers()
    assert redis.credits() == (9, 0)
    assert costs(gate, 3) == ["3"] * 3


@pytest.mark.parametrize("buffering", ["on", "off"])
def test_a_deadline_in_the_middle_of_an_answer_is_charged(start_metered, redis, buffering):
    upgrade = "proxy_set_header Upgrade $http_upgrade;"
    gate = start_metered(
        location=f"scrapegate_deadline 300ms; proxy_buffering {buffering}; {upgrade}"
    )
    session = gate.send(headers={"Upgrade": "websocket"})
    answer = gate.get("/?stall&size=100000")

    assert (answer.status, answer.complete, session.head().status) == (200, False, 101)
    assert costs(gate, 2) == ["3", "3"]
    wait_for(lambda: redis.credits() == (6, 0), "both charges")


def test_an_answer_that_nginx_cannot_buffer_is_free(start_metered, redis):
    gate = start_metered(location="scrapegate_response_limit off;")
    gate.expect(r"\[crit\].*proxy/")
    (gate.directory / "proxy").rmdir()
    (gate.directory / "proxy").touch()
    gate.send(f"/?size={LARGE}")

    assert costs(gate, 1) == ["0"]
    wait_for(lambda: redis.leases() == 0)
    assert redis.credits() == (0, 0)


def test_an_input_without_a_whole_answer_is_free(start_jobs, backend, redis):
    location = "scrapegate_response_limit 90000 exceed=error;"
    gate = start_jobs(settings={"backend": backend.port, "location": location}, runner=False).gate

    for index, path in enumerate(["/?hold", "/?stall&size=80000"]):
        runner = gate.send(path, None, ticket(index))
        backend.wait_active(1)
        if index:
            runner.head()
        runner.close()
        backend.wait_active(0)
    too_large = "/?size=100000&framing=chunked"
    assert not gate.get(too_large, None, ticket(2)).complete
    wait_for(lambda: redis.leases() == 0)
    assert redis.credits() == (0, 0)

    assert not gate.get(too_large).complete
    wait_for(lambda: redis.credits() == (1, 0), "the charge for a direct request's cut")
