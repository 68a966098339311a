"""scrapegate_idempotency: a scrape that is retried with its Idempotency-Key is paid once."""

import itertools
import uuid

import pytest

from harness.admin import OPERATING, Admin
from harness.clock import Clock
from harness.distance import Distance
from harness.gate import OTHER_KEY, SECOND_KEY, accounts
from harness.jobs import Runner
from harness.system import wait_for

PRICE = 10
HTTP = f"scrapegate_idempotency 1h; scrapegate_cost {PRICE};"
PLAN = {"monthly_credits": 10**6, "rate": "100000/10s", "concurrency": 50}
REPEATS = "sg:{acme}:v1:repeats"


def keyed(key, **more):
    return {"Idempotency-Key": key, **more}


def cost(gate, key, path="/", **options):
    """The charge that the answer states, or else the refusal."""
    answer = gate.get(path, headers=keyed(key), **options)
    return int(answer.headers["x-request-cost"]) if answer.status == 200 else answer.code


@pytest.fixture
def node(start_node):
    def new(plan=None, http="", **settings):
        plan = accounts(**PLAN | (plan or {}))
        return start_node(**{"accounts": plan, "http": HTTP + http} | settings)

    return new


def test_three_repeats_are_free_over_all_nodes(node, redis, backend):
    first, second = node(), node()
    costs = [cost(gate, "k", body=b"page") for gate in [first, second] * 3]
    assert costs == [PRICE, 0, 0, 0, PRICE, PRICE]
    assert [entry["cost"] for entry in first.logged(3)] == [str(PRICE), "0", str(PRICE)]
    assert redis.credits() == (3 * PRICE, 0)

    assert [cost(first, key) for key in ('a "b"', r'"a \"b\""', '"c"')] == [PRICE, 0, PRICE]
    assert first.get(key=SECOND_KEY, headers=keyed("c")).headers["x-request-cost"] == "0"
    assert first.get(key=OTHER_KEY, headers=keyed("c")).headers["x-request-cost"] == str(PRICE)

    backend.seen.clear()
    others = [{"path": "/?a"}, {"path": "/a"}, {"body": b"x"}, {"method": "DELETE"}]
    assert {cost(second, "c", **other) for other in others} == {"IDEMPOTENCY_MISMATCH"}
    for bad in [[""], ['"open'], ["k" * 256], ["é"], ["a", "b"]]:
        answer = first.get(headers=[("Idempotency-Key", key) for key in bad])
        assert answer.code == "VALIDATION_FAILED"
        assert "Idempotency-Key" in answer.json["error"]["message"]
    assert backend.seen == []
    assert first.get(headers=keyed("c", Traceparent="new")).headers["x-request-cost"] == "0"

    offer = keyed("c", Upgrade="h2c", Connection="Upgrade")
    assert first.get(headers=offer).headers["x-request-cost"] == "0"

    # However many repeats come at once, three are free.
    assert cost(first, "many", "/?delay=50") == PRICE
    clients = [gate.send("/?delay=50", headers=keyed("many")) for gate in [first, second] * 5]
    costs = sorted(int(client.answer().headers["x-request-cost"]) for client in clients)
    assert costs == [0] * 3 + [PRICE] * 7


@pytest.mark.parametrize("protocol", ["1.1", "2"])
def test_a_client_that_hangs_up_and_retries_pays_once(node, redis, backend, protocol):
    gate = node(location="client_max_body_size 5m;", plan={"monthly_credits": PRICE})
    request = {"path": "/?hold", "headers": keyed("k"), "body": b"x" * 60000}
    client = gate.send(**request, protocol=protocol)
    backend.wait_active(1)

    repeat = gate.get(**request, chunked=True)
    assert (repeat.status, repeat.code) == (409, "REQUEST_IN_PROGRESS")
    assert 1 <= int(repeat.headers["retry-after"]) <= 10
    assert gate.get(**request | {"body": b"x" * 59999 + b"y"}).code == "IDEMPOTENCY_MISMATCH"

    client.close()
    wait_for(lambda: redis.credits() == (PRICE, 0), "the charge")
    backend.wait_active(0)
    assert gate.get().code == "CREDITS_EXHAUSTED"

    client = gate.send(**request)
    backend.wait_active(1)
    backend.release()
    answer = client.answer()
    assert (answer.status, answer.headers["x-request-cost"]) == (200, "0")
    assert redis.credits() == (PRICE, 0)


def test_what_is_free_or_refused_uses_up_nothing(node, redis, scraper, backend):
    passed = "scrapegate on; proxy_pass http://scrapers;"
    routes = f"""location /slow {{ scrapegate on; proxy_pass http://127.0.0.1:{backend.port}; }}
        location /priced {{ scrapegate_cost $http_x_price; {passed} }}
        location /named {{ scrapegate_target $http_x_url; {passed} }}
        location /off {{ scrapegate_idempotency off; {passed} }}"""
    gate = node(backend=scraper.port, server=routes, plan={"concurrency": 1})
    statuses = iter([500, 200, 500, 500, 200, 500, 200, 200, 200])
    scraper.answer = lambda seen: (next(statuses, 200), b"")

    slow = gate.send("/slow?hold&status=500")
    backend.wait_active(1)
    assert cost(gate, "k", "/other") == "CONCURRENCY_LIMIT_EXCEEDED"
    backend.release()
    slow.answer()
    assert [cost(gate, "k") for _ in range(9)] == [500, PRICE, 500, 500, 0, 500, 0, 0, PRICE]
    assert (redis.credits(), redis.client.hlen(REPEATS)) == ((2 * PRICE, 0), 1)

    # A header that sets the price or the target buys no more than was paid for.
    answers = [gate.get("/priced", headers=keyed("p", **{"X-Price": n})) for n in (2, 50, 2)]
    assert [answer.headers["x-request-cost"] for answer in answers] == ["2", "48", "0"]
    named = [keyed("n", **{"X-Url": f"https://{site}.test/"}) for site in "ab"]
    assert [gate.get("/named", headers=one).code for one in named] == [200, "IDEMPOTENCY_MISMATCH"]
    assert [cost(gate, "", "/off") for _ in range(2)] == [PRICE, PRICE]


def test_an_unmetered_plan_has_free_repeats_in_its_ledger(start_on_cluster):
    gate = start_on_cluster(http=HTTP)
    assert gate.codes(5, headers=keyed("k")) == [200] * 5
    assert sorted(int(entry["cost"]) for entry in gate.logged(5)) == [0, 0, 0, PRICE, PRICE]


def test_a_key_is_in_progress_for_as_long_as_its_lease(node, redis, backend):
    first, second = (node(http="scrapegate_lease_ttl 1s;") for _ in range(2))
    reservations = "sg:{acme}:v1:reservations"

    def expiry():
        return redis.client.zrange(reservations, -1, -1, withscores=True)[0][1]

    first.send("/?hold", headers=keyed("k"))
    backend.wait_active(1)
    began = expiry()
    wait_for(lambda: expiry() > began + 1000, "the lease to outlast its first time")
    assert cost(second, "k", "/?hold") == "REQUEST_IN_PROGRESS"

    first.kill()
    wait_for(lambda: cost(second, "k") == PRICE, "the key to be free")

    second.send("/?hold", headers=keyed("again"))
    wait_for(lambda: redis.credits() == (PRICE, PRICE), "the next scrape")
    second.kill_workers()
    wait_for(lambda: cost(second, "again") == PRICE, "the key to be free")
    assert redis.credits() == (2 * PRICE, 0)


def test_a_node_that_was_only_cut_off_does_not_charge_again(node, redis, backend):
    first, second = (node(http="scrapegate_lease_ttl 1s;") for _ in range(2))
    client = first.send("/?hold", headers=keyed("k"))
    backend.wait_active(1)
    first.freeze()
    wait_for(lambda: cost(second, "other", "/?status=500") and not redis.credits()[1], "the lapse")

    retry = second.send("/?hold", headers=keyed("k"))
    backend.wait_active(2)
    backend.release()
    first.thaw()
    assert (client.answer().status, retry.answer().status) == (200, 200)
    wait_for(lambda: redis.client.hlen(REPEATS) == 1, "both settlements")
    assert redis.credits() == (PRICE, 0)


def test_keys_expire_and_are_bounded(start, start_redis, directories):
    clock = Clock(next(directories))
    with clock.given():
        redis = start_redis()
    gate = start(redis=f"{redis.url} timeout=10s", http=HTTP, accounts=accounts(**PLAN))
    assert cost(gate, "old") == PRICE
    # The jump makes any call late that a timer sends before the gate has noticed it.
    gate.expect("LATE the call")
    clock.shift(2 / 24)
    gate.reload()
    assert cost(gate, "old", "/another") == PRICE

    ((_, ends),) = redis.client.zrange(f"{REPEATS}:ends", 0, -1, withscores=True)
    filler = [f"{n:032x}" for n in range(9999)]
    redis.client.hset(REPEATS, mapping=dict.fromkeys(filler, "1 0 1 paid 3 "))
    redis.client.zadd(f"{REPEATS}:ends", dict.fromkeys(filler, ends - 1000))
    assert [cost(gate, key) for key in "abcabc"] == [PRICE] * 3 + [0] * 3
    assert redis.client.hlen(REPEATS) == redis.client.zcard(f"{REPEATS}:ends") <= 10000
    assert min(redis.client.pttl(name) for name in (REPEATS, f"{REPEATS}:ends")) > 0


def test_a_key_takes_no_round_trip(node, redis, running):
    far = running(Distance(redis))
    gate = node(redis=f"{far.url} timeout=10s", workers=1)
    assert cost(gate, "first") == PRICE
    with redis.counting() as calls:
        assert gate.get().status == 200
        assert calls("hset") == 0

    far.hold()
    gate.send(headers=keyed("k"), body=b"page")
    assert far.round_trips(lambda: gate.log("access.log").count("\n") == 3) == 2


@pytest.mark.parametrize(
    ("policy", "code"), [("local", "GATE_UNAVAILABLE"), ("allow", 200)], ids=["local", "allow"]
)
def test_an_outage(node, redis, policy, code):
    gate = node(http=f"scrapegate_redis_failure {policy};")
    gate.expect("Redis", "connect")
    redis.stop()
    assert (gate.get().code, gate.get(headers=keyed("k")).code) == (200, code)


def test_a_repeat_starts_no_second_job(node, redis, scraper, running):
    start = """location = /start { scrapegate on; proxy_pass http://scrapers;
        scrapegate_job_start id=id "status=/jobs/{id}" done=status:completed slots=1; }"""
    gate = node(backend=scraper.port, server=OPERATING + start, registry="redis")
    running(Runner(gate))
    ids = [str(uuid.uuid4()) for _ in range(2)]
    answers = itertools.chain([(500, {}), {"id": None}], ({"id": name} for name in ids))
    scraper.answer = lambda seen: next(answers) if seen.target == "/start" else {"status": "busy"}

    def start_job(key):
        return gate.post({"limit": 5}, "/start", keyed(key))

    assert start_job("k").status == 500
    assert start_job("k").json == {"id": None}
    wait_for(lambda: not redis.client.exists(REPEATS), "the key to be free")
    assert start_job("k").json == {"id": ids[0]}

    repeat = start_job("k")
    assert (repeat.status, repeat.code) == (409, "JOB_ALREADY_STARTED")
    assert repeat.json["error"]["details"] == {"job": ids[0]}
    assert ids[0] in repeat.json["error"]["message"]
    assert "retry-after" not in repeat.headers
    assert start_job("next").json == {"id": ids[1]}
    assert redis.credits() == (0, 2 * PRICE)


def test_sessions_pay_and_a_deleted_workspace_leaves_no_keys(node, redis):
    upgrade = "proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection upgrade;"
    gate = node(location=upgrade, server=OPERATING, registry="redis")
    headers = keyed("k", Upgrade="websocket", Connection="upgrade")
    sessions = [gate.send(headers=headers).head() for _ in range(2)]
    assert [(s.status, s.headers["x-request-cost"]) for s in sessions] == [(101, str(PRICE))] * 2

    admin = Admin(gate)
    assert gate.get(key=admin.customer("gone"), headers=keyed("k")).status == 200
    assert len(redis.client.keys("sg:{gone}:v1:repeats*")) == 2
    assert admin.delete("/workspaces/gone").status < 300
    assert redis.client.keys("sg:{gone}:v1:repeats*") == []


def test_the_directive_is_checked(new_gate, redis):
    assert 'needs "scrapegate_redis"' in new_gate(http=HTTP).check()
    for time in ("0", "8d", "soon"):
        gate = new_gate(redis=redis.url, location=f"scrapegate_idempotency {time};")
        assert "a time of up to 7d" in gate.check()


def test_repeats_in_the_queue_and_under_a_keys_own_credits(node, redis, backend):
    plan = accounts(key={"monthly_credits": 2 * PRICE}, **PLAN | {"concurrency": 1})
    gate = node(accounts=plan, location="scrapegate_concurrency queue;", http="scrapegate_history;")
    ahead = gate.send("/?hold", key=SECOND_KEY)
    backend.wait_active(1)
    twins = [gate.send(headers=keyed("k")) for _ in range(2)]
    wait_for(lambda: redis.client.exists("sg:{acme}:v1:line"), "the queue")
    backend.release()

    # The later one is refused or free, as the earlier one is running or has ended.
    answers = [client.answer() for client in [ahead, *twins]]
    assert sorted(int(answer.headers["x-request-cost"]) for answer in answers) == [0, PRICE, PRICE]
    assert [cost(gate, key) for key in "llm"] == [PRICE, 0, "CREDITS_EXHAUSTED"]
    assert redis.credits() == (3 * PRICE, 0)


def test_a_repeat_is_spared_no_more_than_its_first_has_paid(node, redis, scraper):
    rules = """scrapegate_check_count urls max=9; scrapegate_cost 10 per=urls;
        scrapegate_outcome status=results[].status;"""
    gate = node(backend=scraper.port, location=rules, plan={"monthly_credits": 30})
    statuses = iter([(200, 403, 403), (200, 403, 403), (200, 200, 200)])
    scraper.answer = lambda seen: {"results": [{"status": one} for one in next(statuses)]}

    answers = [gate.post({"urls": list("abc")}, headers=keyed("k")) for _ in range(3)]
    assert [answer.headers["x-request-cost"] for answer in answers] == ["10", "0", "20"]
    assert [entry["cost"] for entry in gate.logged(3)].count("20") == 1
    assert redis.credits() == (30, 0)


def test_a_repeat_whose_admission_got_no_reply_leaves_no_reservation(node, redis, relay):
    http = "scrapegate_lease_ttl 1m;"
    gate = node(redis=f"{relay.url} timeout=10s", http=http, workers=1)
    gate.expect("Redis")
    assert [cost(gate, "k"), cost(gate, "k")] == [PRICE, 0]

    def reservations():
        return redis.client.zcount("sg:{acme}:v1:reservations", 0, "+inf")

    relay.mute = True
    client = gate.send(headers=keyed("k"))
    wait_for(reservations, "the admission")
    relay.cut()

    assert client.answer().code == "GATE_UNAVAILABLE"
    wait_for(lambda: redis.leases() == 0, "the release")
    assert (reservations(), redis.credits()) == (0, (PRICE, 0))
