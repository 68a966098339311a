"""Credits are reserved at admission and settled once."""

import datetime

import pytest

from harness.client import load
from harness.gate import KEY, OTHER_KEY, SECOND_KEY, accounts
from harness.system import wait_for

EXHAUSTED = "CREDITS_EXHAUSTED"
CREDITS = "sg:{acme}:v1:credits"
OUTAGE = "scrapegate: .*Redis"


def metered(credits=100, **fields):
    return accounts(monthly_credits=credits, **fields)


def bill(answer):
    return int(answer.headers["x-request-cost"]), int(answer.headers["x-credits-remaining"])


def test_credits_run_out_exactly(start_node, backend):
    gate = start_node(accounts=metered(10), location="scrapegate_cost $arg_c;")

    assert bill(gate.get("/?c=4")) == (4, 6)
    assert bill(gate.get(key=SECOND_KEY)) == (1, 5)
    refused = gate.get("/?c=6")
    assert (refused.status, refused.code, bill(refused)) == (402, EXHAUSTED, (0, 5))
    assert bill(gate.get("/?c=5")) == (5, 0)
    assert [gate.get().code, gate.get("/?c=0").code, gate.get(key=OTHER_KEY).code] == [
        EXHAUSTED,
        200,
        200,
    ]
    assert len(backend.seen) == 5


def test_200_parallel_requests_on_50_credits(start_node, backend, redis):
    gates = [start_node(accounts=metered(50, concurrency=200)) for _ in range(2)]

    assert load(gates, 200, path="/?delay=50", key=KEY) == {200: 50, EXHAUSTED: 150}
    assert (len(backend.seen), redis.credits()) == (50, (50, 0))


def test_what_is_charged_and_what_is_free(start_node, backend, redis):
    gate = start_node(
        accounts=metered(),
        http="scrapegate_response_limit 9000; scrapegate_check_absent x;",
        server="""
            scrapegate on;
            location /strict {
                scrapegate_response_limit 9 exceed=error;
                proxy_pass http://scrapers;
            }
            location /late { scrapegate_deadline 50ms; proxy_pass http://scrapers; }
            location /picky { scrapegate_charge_on 200 5xx; proxy_pass http://scrapers; }
            location /lookup { scrapegate lookup; proxy_pass http://scrapers; }
            location /twice { try_files /none /; }
            location /sorry { error_page 502 =200 /page; proxy_pass http://scrapers; }
            location /page { return 200; }
            location /masked {
                proxy_intercept_errors on;
                error_page 500 /fetched;
                proxy_pass http://scrapers;
            }
            location /fetched { scrapegate off; proxy_pass http://scrapers/page?; }""",
    )
    gate.expect("upstream prematurely closed", "connect.. failed")

    def charge(path):
        before = redis.credits()[0]
        gate.get(path)
        used, reserved = redis.credits()
        return (used - before) if reserved == 0 else "not settled"

    charged = [f"/?status={status}" for status in (200, 204, 301, 404, 410)]
    charged += ["/?size=9001", "/?size=9001&framing=chunked", "/picky?status=500", "/twice"]
    free = [f"/?status={status}" for status in (400, 403, 429, 500, 503)]
    free += ["/?x=1", "/strict?size=10", "/late?hold", "/picky?status=404", "/lookup"]
    free += ["/?abort&size=5000", "/masked?status=500"]

    assert [charge(path) for path in charged] == [1] * len(charged)
    assert [charge(path) for path in free] == [0] * len(free)
    backend.stop()
    assert [charge("/"), charge("/sorry")] == [0, 0]


def test_a_refusal_for_want_of_a_slot_reserves_nothing(start_node, backend, redis):
    gate = start_node(accounts=metered(concurrency=1))
    gate.send("/?hold")
    backend.wait_active(1)

    assert bill(gate.get()) == (0, 99)
    assert redis.credits() == (0, 1)


def test_credits_need_no_slot(start_node, redis):
    gate = start_node(accounts=metered(1, concurrency=0), location="scrapegate_concurrency off;")

    assert gate.codes(2) == [200, EXHAUSTED]
    assert redis.credits() == (1, 0)


def test_a_hang_up_and_a_websocket_are_charged(start_node, backend, redis):
    gate = start_node(accounts=metered(), location="proxy_set_header Upgrade $http_upgrade;")

    for path, headers in (("/?hold", {}), ("/", {"Upgrade": "websocket"})):
        client = gate.send(path, headers=headers)
        backend.wait_active(1)
        client.close()
        backend.wait_active(0)

    wait_for(lambda: redis.credits() == (2, 0), "the charges")
    assert [entry["cost"] for entry in gate.logged(2)] == ["1", "1"]


def test_rendered_requests_and_the_backends_own_price(start_node, redis):
    gate = start_node(
        accounts=metered(),
        location="scrapegate_rendered 1m if=js; scrapegate_cost 2 rendered=5 header=X-Used;",
    )

    assert [bill(gate.post({"js": js})) for js in (False, "0", "yes")] == [
        (2, 98),
        (2, 96),
        (5, 91),
    ]
    stated = [bill(gate.get(f"/?header=X-Used:{n}"))[0] for n in (0, 30, -5, "x")]
    assert (stated, redis.credits()) == ([0, 30, 2, 2], (43, 0))


def test_a_dry_run_charges_nothing(start_node, redis):
    gate = start_node(
        accounts=metered(1), location="scrapegate_dry_run limits; scrapegate_cost $arg_c;"
    )

    assert [gate.get(f"/?c={c}").status for c in (1, 1, 2)] == [200] * 3
    assert sorted(entry["gate"] for entry in gate.logged(3)) == [EXHAUSTED, "PASSED", "PASSED"]
    assert redis.credits() == (0, 0)


def test_an_unmetered_plan_has_no_cost_headers(start_node):
    assert "x-request-cost" not in start_node().get().headers


def test_the_period_rolls_over_by_itself(start_node, redis):
    day = (datetime.datetime.now(datetime.UTC).day + 13) % 28 + 1
    gate = start_node(accounts=metered(2, workspace={"billing_day": day}))
    gate.codes(2)

    resets = datetime.datetime.fromisoformat(gate.get().json["error"]["details"]["resets_at"])
    assert resets.day == day and 0 < (resets - datetime.datetime.now(datetime.UTC)).days < 31

    redis.client.hincrby(CREDITS, "period", -31 * 86400)
    assert gate.codes(3) == [200, 200, EXHAUSTED]

    # Another node, whose clock is ahead, has begun the next period.
    redis.client.hincrby(CREDITS, "period", 31 * 86400)
    assert gate.get().code == EXHAUSTED


def test_a_long_request_keeps_its_reservation(start_node, backend, redis):
    gate = start_node(accounts=metered(1), http="scrapegate_lease_ttl 1s;")
    client = gate.send("/?delay=2500")
    backend.wait_active(1)

    assert {gate.get().code for _ in iter(lambda: backend.active, 0)} <= {
        EXHAUSTED,
        "RATE_LIMIT_EXCEEDED",
    }
    assert client.answer().status == 200
    assert redis.credits() == (1, 0)


@pytest.mark.parametrize("death", ["kill_workers", "kill"])
def test_a_dead_gateways_reservation_is_given_back(start_node, backend, redis, death):
    one, two = (start_node(accounts=metered(1), http="scrapegate_lease_ttl 2s;") for _ in range(2))
    one.send("/?hold")
    backend.wait_active(1)
    assert two.get().code == EXHAUSTED

    getattr(one, death)()

    wait_for(lambda: two.get().status == 200, "the credit", within=4)
    assert redis.credits() == (1, 0)


def test_a_charge_whose_reply_was_lost_is_made_once(start, relay, redis, backend):
    gate = start(accounts=metered(), redis=f"{relay.url} timeout=1s", workers=1)
    gate.expect(OUTAGE)
    client = gate.send("/?hold")
    backend.wait_active(1)

    relay.mute = True
    backend.release()
    assert client.answer().status == 200
    relay.cut()

    wait_for(lambda: "is available" in gate.log())
    assert bill(gate.get()) == (1, 98)
    assert redis.credits() == (2, 0)


def test_a_request_that_ends_in_an_outage_is_charged_to_an_empty_redis(start_node, redis, backend):
    gate = start_node(accounts=metered(), workers=1)
    gate.expect(OUTAGE)
    client = gate.send("/?hold")
    backend.wait_active(1)
    redis.stop()
    wait_for(lambda: "is unavailable" in gate.log())

    backend.release()
    assert client.answer().status == 200
    redis.start()

    wait_for(lambda: redis.credits() == (1, 0), "the charge")


def test_a_node_alone_goes_on_from_the_last_balance_and_settles_later(start, relay, redis):
    gate = start(
        accounts=metered(3000, concurrency=10, rate="100000/1s"),
        redis=f"{relay.url} timeout=10s",
        http="scrapegate_memory 1m;",
    )
    gate.expect(OUTAGE)
    gate.codes(10)
    relay.stop()
    wait_for(lambda: gate.log().count("is unavailable") == 2)

    assert gate.get("/?status=500").status == 500
    assert load([gate], 10, 300, key=KEY) == {200: 2990, EXHAUSTED: 10}
    gate.kill_workers()
    relay.start()

    wait_for(lambda: redis.credits() == (3000, 0), "the charges")


@pytest.mark.parametrize(
    ("options", "warnings"),
    [
        ("--appendonly yes", []),
        ("--appendonly no", ["appendonly yes"]),
        ("--appendonly yes --maxmemory-policy volatile-lru", ["maxmemory-policy noeviction"]),
    ],
)
def test_settings_that_would_lose_credits_are_warned_of(start, start_redis, options, warnings):
    server = start_redis(*options.split())
    gate = start(accounts=metered(), redis=f"{server.url} timeout=10s", workers=1)
    gate.expect("Redis may evict")
    gate.codes(2)

    assert [line.split('"')[1] for line in gate.log().splitlines() if "[warn]" in line] == warnings
