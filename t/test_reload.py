"""A reload applies changes at once and keeps every count."""

import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.admin import PREFIX, Admin, metrics
from harness.gate import SECOND_KEY, TOKENS, WRONG_KEY, accounts
from harness.system import wait_for

SPENT = "RATE_LIMIT_EXCEEDED"


def test_a_window_a_lockout_and_a_slot_survive_ten_reloads(start_either, backend):
    gate = start_either(
        accounts=accounts(rate="4/1m", concurrency=1),
        http="scrapegate_lockout 1/1m; scrapegate_lease_ttl 2s;",
    )
    gate.codes(2)
    gate.get(key=WRONG_KEY, source="127.0.0.2")
    held = gate.send("/?hold", key=SECOND_KEY)
    backend.wait_active(1)

    for _ in range(10):
        gate.reload()

    assert gate.get(source="127.0.0.2").code == SPENT
    assert gate.get().code == "CONCURRENCY_LIMIT_EXCEEDED"
    backend.release()
    assert held.answer().complete
    assert gate.codes(2) == [200, SPENT]


def test_a_new_count_keeps_the_tally_and_a_new_time_starts_afresh(start_either):
    gate = start_either(accounts=accounts(rate="10/1m"))
    gate.codes(3)

    gate.reload(accounts=accounts(rate="3/1m"))
    assert gate.codes(1) == [SPENT]

    gate.reload(accounts=accounts(rate="5/1m"))
    assert gate.codes(3) == [200, 200, SPENT]

    gate.reload(accounts=accounts(rate="2/2m"))
    assert gate.codes(3) == [200, 200, SPENT]


def test_a_revocation_and_a_new_concurrency_apply_at_once(start_either, backend):
    gate = start_either(accounts=accounts(concurrency=2))
    gate.send("/?hold")
    backend.wait_active(1)

    gate.reload(accounts=accounts(concurrency=1, key={"revoked": True}))

    assert gate.get().code == "API_KEY_INVALID"
    assert gate.get(key=SECOND_KEY).code == "CONCURRENCY_LIMIT_EXCEEDED"


def begin_request(gate, method, path):
    """Leaves a request's header unfinished, so that it stays with the one worker over a reload."""
    client = gate.connect()
    client.method = method
    client.sock.sendall(f"{method} {path} HTTP/1.1\r\nHost: gate\r\n".encode())
    assert gate.get().status == 200

    def finish(header):
        client.sock.sendall(f"{header}\r\n\r\n".encode())
        return client.answer()

    return finish


def is_cached(gate, key):
    before = metrics(gate)["redis_lookups_total"]
    return gate.get(key=key).status == 200 and metrics(gate)["redis_lookups_total"] == before


def test_an_old_worker_caches_no_account_of_the_redis_before(start_operated, start_redis):
    """The old Redis's change is the later one, so it has the higher version."""
    new_redis = f"{start_redis().url} timeout=10s"
    new_key = Admin(start_operated(redis=new_redis)).customer("new")
    gate = start_operated(workers=1)
    old_key = Admin(gate).customer("old")
    finish = begin_request(gate, "GET", "/")

    gate.reload(redis=new_redis)
    wait_for(lambda: gate.get(key=new_key).status == 200, "the new Redis")

    assert finish(f"X-Api-Key: {old_key}").status == 200
    assert gate.get(key=old_key).code == "API_KEY_INVALID"


@pytest.mark.parametrize("moves", [False, True], ids=["same Redis", "another Redis"])
def test_a_key_that_an_old_worker_revokes(start_operated, start_redis, redis, moves):
    """It is refused at once if it is of the node's Redis. If not, it can be cached as before."""
    after = f"{(start_redis() if moves else redis).url} timeout=10s"
    key = Admin(start_operated(redis=after)).customer("shop")
    gate = start_operated(workers=1)
    if moves:
        Admin(gate).customer("shop")
    finish = begin_request(gate, "DELETE", f"{PREFIX}/workspaces/shop/keys/k")
    gate.reload(redis=after)
    wait_for(lambda: gate.get(key=key).status == 200, "the new worker")

    assert finish(f"Authorization: Bearer {TOKENS['admin']}").status == 204

    if moves:
        wait_for(lambda: is_cached(gate, key), "a request without a lookup")
    else:
        assert gate.get(key=key).code == "API_KEY_INVALID"


def test_a_lookup_from_before_a_revocation_serves_no_later_request(start_operated, relay):
    """The reload gives the lookup and the revocation to two workers, and delays only the first."""
    gate = start_operated(workers=1)
    key = Admin(gate).customer("shop")
    finish = begin_request(gate, "DELETE", f"{PREFIX}/workspaces/shop/keys/k")
    gate.reload(redis=f"{relay.url} timeout=30s")
    assert gate.get().status == 200
    relay.hold_reply = b"shop\n"
    before = gate.send(key=key)
    wait_for(lambda: relay.has_held, "the lookup's reply")

    assert finish(f"Authorization: Bearer {TOKENS['admin']}").status == 204
    after = gate.send(key=key)
    time.sleep(0.1)
    relay.hold_reply = None

    assert before.answer().status == 200
    assert gate.get(key=key).code == "API_KEY_INVALID"
    assert after.answer().code == "API_KEY_INVALID"


def test_an_old_worker_that_only_reads_a_workspace_leaves_it_cached(start_operated):
    gate = start_operated(workers=1)
    key = Admin(gate).customer("shop")
    finish = begin_request(gate, "GET", f"{PREFIX}/workspaces/shop")
    gate.reload()
    wait_for(lambda: is_cached(gate, key), "a request without a lookup")

    assert finish(f"Authorization: Bearer {TOKENS['admin']}").status == 200

    assert is_cached(gate, key)


def test_an_old_worker_learns_no_ban_from_the_redis_before(
    start_operated, start_redis, relay, backend
):
    bans = "scrapegate_ban 9/1m for=1h;"
    gate = start_operated(redis=f"{relay.url} timeout=30s", http=bans, workers=1)
    neighbour = start_operated(http=bans)
    held = gate.send("/?hold")
    backend.wait_active(1)
    relay.hold = b"blocks:changes"
    wait_for(lambda: relay.has_held, "the old worker's poll")
    Admin(neighbour).put("/blocks/127.0.0.2")
    assert neighbour.get(source="127.0.0.2").code == "IP_BLOCKED"

    gate.reload(redis=f"{start_redis().url} timeout=10s")
    assert gate.get().status == 200
    relay.hold = None
    time.sleep(0.5)
    backend.release()

    assert held.answer().complete
    assert gate.get(source="127.0.0.2").status == 200


def test_a_failed_reload_leaves_the_old_gate_running(start_either):
    gate = start_either(accounts=accounts(rate="2/1m"))
    gate.expect(r"\[emerg\]")
    gate.get()

    for failures, mistake in enumerate(
        [{"accounts": b"{"}, {"accounts": accounts(), "location": "satisfy any;"}], 1
    ):
        gate.configure(**mistake)
        gate.process.send_signal(signal.SIGHUP)
        wait_for(lambda n=failures: gate.log().count("[emerg]") == n, "the reload to fail")

    gate.kill_workers()
    assert gate.codes(2) == [200, SPENT]


def test_a_binary_upgrade_and_reloads_under_load_lose_nothing(new_gate, redis, backend):
    data = accounts(concurrency=4, rate="1000000/1h", monthly_credits=1000000)
    gate = new_gate(accounts=data, redis=f"{redis.url} timeout=10s").start(orphaned=True)
    pid_file = gate.directory / "nginx.pid"
    done = threading.Event()

    def client():
        return [gate.get("/?delay=20").code for _ in iter(done.is_set, True)]

    with ThreadPoolExecutor(4) as pool:
        runs = [pool.submit(client) for _ in range(4)]
        try:
            old = int(pid_file.read_text())
            os.kill(old, signal.SIGHUP)
            gate.wait_for_old_workers()
            os.kill(old, signal.SIGUSR2)
            wait_for(lambda: gate.log().count("start worker process ") == 6, "the new binary")
            os.kill(old, signal.SIGQUIT)
            wait_for(lambda: not pid_file.with_suffix(".pid.oldbin").exists(), "the old binary")
            served = len(backend.seen)
            wait_for(lambda: len(backend.seen) > served + 20, "the new binary to serve")
        finally:
            done.set()

    codes = [code for run in runs for code in run.result()]
    assert int(pid_file.read_text()) != old
    assert (set(codes), backend.peak) == ({200}, 4)
    assert (redis.credits(), redis.leases()) == ((len(codes), 0), 0)
