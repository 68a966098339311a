"""Logging in to Redis, and living without it for a while."""

import time

import pytest
import redis as redis_py

from harness.client import load
from harness.gate import KEY, SECOND_KEY, SECRET, WRONG_KEY, accounts
from harness.redis_server import TIMED_TAGS
from harness.system import wait_for

BUSY = "CONCURRENCY_LIMIT_EXCEEDED"
SPENT = "RATE_LIMIT_EXCEEDED"
AWAY = "GATE_UNAVAILABLE"
OUTAGE = "scrapegate: .*Redis"
DENY = "scrapegate_redis_failure deny;"
WINDOW = "sg:{acme}:v1:key:one"


def test_a_password_a_database_and_a_prefix(start, start_redis):
    server = start_redis("--requirepass", f"{SECRET}@/:")
    url = f"redis://:{SECRET}%40%2F%3A@127.0.0.1:{server.port}/3 prefix=edge timeout=10s"

    assert start(redis=url, http=DENY).get().status == 200

    client = redis_py.Redis("127.0.0.1", server.port, db=3, password=f"{SECRET}@/:")
    wait_for(lambda: client.exists("edge:{~nodes}:v1:seen"), "the node's summary")
    assert sorted(client.keys()) == [
        b"edge:{acme}:v1:key:one",
        b"edge:{~nodes}:v1:seen",
        b"edge:{~nodes}:v1:summaries",
    ]


def test_an_acl_user_with_a_password_file_over_a_unix_socket(new_gate, start_redis):
    server = start_redis("--unixsocket", "redis.sock")
    server.client.execute_command("ACL", "SETUSER", "gate", "on", f">{SECRET}", "~sg:*", "+@all")
    options = "user=gate password_file=password db=2 timeout=10s"
    gate = new_gate(redis=f"unix:{server.directory}/redis.sock {options}", http=DENY)
    (gate.directory / "password").write_bytes(f"\ufeff{SECRET}\r\n".encode())

    assert gate.start().get().status == 200
    assert ("gate", "2") in {(c["user"], c["db"]) for c in server.client.client_list()}


def test_a_wrong_password_is_named_in_the_log(start, start_redis):
    server = start_redis("--requirepass", "right")
    gate = start(redis=f"redis://default:{SECRET}@127.0.0.1:{server.port} timeout=10s", http=DENY)
    gate.expect("WRONGPASS")

    assert gate.get().code == AWAY
    assert "WRONGPASS" in gate.log()


def test_a_login_that_fails_after_an_outage_is_named_too(start, start_redis):
    server = start_redis("--requirepass", "right")
    server.stop()
    gate = start(redis=f"redis://gate:{SECRET}@127.0.0.1:{server.port}", workers=1)
    gate.expect(OUTAGE)
    wait_for(lambda: "Connection refused" in gate.log(), "the outage")

    server.start()

    wait_for(lambda: "WRONGPASS" in gate.log(), "the new cause")


def test_a_server_that_is_not_redis(start, backend):
    web = start(mode="off")
    gate = start(redis=f"redis://127.0.0.1:{web.port} timeout=10s", http=DENY)
    gate.expect("does not speak the Redis protocol")

    assert gate.get().code == AWAY
    assert "does not speak the Redis protocol" in gate.log()


@pytest.mark.parametrize("outage", ["down at the start", "stopped", "frozen"])
@pytest.mark.parametrize(
    ("policy", "codes"),
    [("local", [200, BUSY, SPENT]), ("deny", [AWAY] * 3), ("allow", [200] * 3)],
)
def test_the_failure_policies(start, redis, backend, outage, policy, codes):
    if outage == "down at the start":
        redis.stop()
    gate = start(
        accounts=accounts(concurrency=1, rate="2/1m"),
        redis=redis.url,
        http=f"scrapegate_redis_failure {policy}; scrapegate_lockout 2/1m;",
    )
    gate.expect(OUTAGE)
    if outage != "down at the start":
        wait_for(lambda: len(redis.client.client_list()) == 3, "the workers to connect")
        redis.freeze() if outage == "frozen" else redis.stop()

    first = gate.send("/?hold")
    if policy != "deny":
        backend.wait_active(1)
    later = [gate.get() for _ in range(2)]
    backend.release()

    assert [answer.code for answer in (first.answer(), *later)] == codes
    assert policy != "deny" or (later[0].status, later[0].headers["retry-after"]) == (503, "1")
    assert gate.get(key=None).code == "API_KEY_MISSING"
    assert gate.codes(3, key=WRONG_KEY) == ["API_KEY_INVALID"] * 2 + [SPENT]


def test_a_frozen_redis_costs_one_timeout(start, redis):
    gate = start(redis=f"{redis.url} timeout=1s", workers=1)
    gate.expect(OUTAGE)
    gate.get()
    redis.freeze()

    assert gate.get().status == 200
    began = time.monotonic()
    assert gate.codes(20) == [200] * 20
    assert time.monotonic() - began < 10, "each request waited for the timeout"


def test_the_gate_comes_back_by_itself(start_node, redis):
    redis.stop()
    gate = start_node(http=DENY)
    gate.expect(OUTAGE)
    wait_for(lambda: gate.log().count("is unavailable") == 2)

    redis.start()

    gate.wait_for_redis()
    wait_for(lambda: gate.codes(10) == [200] * 10, "the other nodes' time to assert their leases")


def test_a_closed_connection_costs_no_request(start_node, redis):
    gate = start_node(http=DENY, workers=1)
    gate.expect("needs reconnecting")
    gate.get()

    redis.client.client_kill_filter(_type="normal", skipme=True)

    wait_for(lambda: "reconnecting" in gate.log())
    assert gate.codes(5) == [200] * 5


def test_held_slots_are_asserted_to_a_redis_that_comes_back_empty(start_node, redis, backend):
    settings = {"accounts": accounts(concurrency=3), "http": "scrapegate_lease_ttl 1m;"}
    one, two = start_node(**settings), start_node(**settings)
    for gate in (one, two):
        gate.expect(OUTAGE)
    held = [one.send("/?hold") for _ in range(2)]
    backend.wait_active(2)

    redis.stop()
    held.append(one.send("/?hold"))
    backend.wait_active(3)
    redis.start()

    wait_for(lambda: redis.leases() == 3, "the leases", within=5)
    two.wait_for_redis()
    assert two.get().code == BUSY
    backend.release()
    assert [client.answer().status for client in held] == [200] * 3
    assert redis.leases() == 0


@pytest.mark.parametrize("seconds", [1, 3])
def test_calls_that_timed_out_leave_no_ghosts(start, redis, seconds):
    gate = start(
        accounts=accounts(concurrency=5, rate="1000000/1m"),
        redis=redis.url,
        http=DENY + "scrapegate_lease_ttl 1m;",
    )
    gate.expect(OUTAGE)
    wait_for(lambda: gate.get(key=SECOND_KEY).status == 200)

    redis.freeze()
    assert load([gate], 20, 5, key=KEY) == {AWAY: 100}
    time.sleep(seconds)
    redis.thaw()

    gate.wait_for_redis()
    wait_for(lambda: redis.leases() == 0, "every slot", within=5)
    assert not redis.client.exists(WINDOW)


def test_a_lease_whose_reply_was_lost_is_released(start, redis, relay):
    gate = start(redis=f"{relay.url} timeout=1s", http=DENY + "scrapegate_lease_ttl 1m;", workers=1)
    gate.expect(OUTAGE)
    gate.get()
    relay.mute = True

    assert gate.get().code == AWAY
    assert redis.leases() == 1

    relay.cut()
    wait_for(lambda: redis.leases() == 0, "the release", within=5)


def test_an_answer_waits_no_longer_than_the_timeout_for_its_release(start, redis, backend):
    gate = start(redis=f"{redis.url} timeout=1s", http="scrapegate_lease_ttl 1m;")
    gate.expect(OUTAGE)
    client = gate.send("/?hold")
    backend.wait_active(1)

    redis.freeze()
    backend.release()

    assert client.answer().complete
    redis.thaw()
    wait_for(lambda: redis.leases() == 0, "the release", within=5)


def test_script_flush_under_load_counts_nothing_twice(start_node, redis):
    gate = start_node(accounts=accounts(concurrency=20, rate="100000/1m"), http=DENY)

    def flush_now_and_then(index, turn):
        if index == 0 and turn % 5 == 0:
            redis.client.script_flush()
        return {}

    assert load([gate], 20, 100, key=KEY, headers=flush_now_and_then) == {200: 2000}
    assert gate.get().headers["x-ratelimit-remaining"] == "97999"
    assert "errorstat_NOSCRIPT" in redis.client.info("errorstats")
    assert redis.leases() == 0


def test_replies_may_arrive_in_pieces(start, relay):
    relay.split = 3
    gate = start(accounts=accounts(rate="30/1m", concurrency=50), redis=f"{relay.url} timeout=10s")

    assert load([gate], 50, key=KEY) == {200: 30, SPENT: 20}


def test_every_key_expires_and_none_holds_a_secret(start, redis, relay, backend):
    gate = start(redis=f"{relay.url} timeout=10s", http="scrapegate_lockout 20/1m;")
    gate.expect(OUTAGE)

    def cut_now_and_then(index, turn):
        if index == 0 and turn % 10 == 0:
            relay.cut()
        return {}

    load([gate], 10, 40, key=KEY, headers=cut_now_and_then)
    gate.wait_for_redis()
    gate.codes(21, key=WRONG_KEY, source="127.0.0.2")
    gate.send("/?hold", key=SECOND_KEY)
    backend.wait_active(1)

    keys = redis.client.keys()
    names = {key.split(":")[3] for key in keys if not any(tag in key for tag in TIMED_TAGS)}
    assert names - {"usage", "backlog"} == {"key", "leases", "budgets", "blocks"}
    assert [key for key in keys if redis.client.pttl(key) == -1] == []
    redis.client.config_set("rdbcompression", "no")
    redis.client.save()
    assert SECRET.encode() not in (redis.directory / "dump.rdb").read_bytes()


def test_what_is_known_to_be_refused_costs_no_redis_call(start_node, redis):
    gate = start_node(
        accounts=accounts(rate="1/1m"),
        http="scrapegate_address_rate 1/1m; scrapegate_lockout 1/1m;",
    )
    callers = [{}, {"key": None}, {"key": WRONG_KEY, "source": "127.0.0.2"}]
    for caller in callers:
        gate.get(**caller)
    assert min(redis.calls("get"), redis.calls("hget")) > 0

    with redis.counting() as calls:
        for caller in callers:
            assert gate.codes(20, **caller) == [SPENT] * 20

        assert (calls("get"), calls("hget")) == (0, 0)


def test_a_redis_that_refuses_writes_fills_no_memory(start_node, redis, start_redis):
    gate = start_node(
        accounts=accounts(rate="100000/1s"),
        http="scrapegate_memory 1m; scrapegate_redis_failure allow;",
    )
    gate.expect(OUTAGE)
    gate.get()

    redis.follow(start_redis())

    assert load([gate], 4, 750, key=KEY) == {200: 3000}


def test_under_deny_no_node_overtakes_anothers_leases_after_a_restart(start, redis, relay, backend):
    settings = {"accounts": accounts(concurrency=1, rate="99999/1s"), "http": DENY, "workers": 1}
    slow = start(redis=f"{relay.url} timeout=10s", **settings)
    fast = start(redis=f"{redis.url} timeout=10s", **settings)
    for gate in (slow, fast):
        gate.expect(OUTAGE)
    slow.send("/?hold")
    backend.wait_active(1)

    redis.stop()
    wait_for(lambda: "is unavailable" in fast.log())
    relay.delay = 0.1
    redis.start()

    assert wait_for(lambda: (code := fast.get().code) != AWAY and code) == BUSY
