"""Windows for keys and addresses, and the lockout."""

import time

from harness.client import load
from harness.gate import KEY, OTHER_KEY, SECOND_KEY, WRONG_KEY, accounts
from harness.system import wait_for

SPENT = "RATE_LIMIT_EXCEEDED"
INVALID = "API_KEY_INVALID"
MISSING = "API_KEY_MISSING"
BEHIND_PROXY = "set_real_ip_from 127.0.0.1; real_ip_header X-Forwarded-For;"


def test_each_key_has_its_own_window(start_either, backend):
    gate = start_either(accounts=accounts(rate="3/1m"))

    answers = [gate.get() for _ in range(4)]

    assert [a.code for a in answers] == [200, 200, 200, SPENT]
    assert [a.headers["x-ratelimit-remaining"] for a in answers] == ["2", "1", "0", "0"]
    assert {a.headers["x-ratelimit-limit"] for a in answers} == {"3"}
    assert 40 <= int(answers[0].headers["x-ratelimit-reset"]) <= 60
    assert len(backend.seen) == 3
    assert [gate.get(key=key).status for key in (SECOND_KEY, OTHER_KEY)] == [200, 200]


def test_the_refusal_is_exact(start_either):
    gate = start_either(accounts=accounts(rate="1/1m"))
    gate.get()

    answer = gate.get()

    wait = answer.json["error"]["details"]["retry_after_ms"]
    assert answer.json == {
        "error": {
            "code": SPENT,
            "message": "Too many API requests. Retry after the number of seconds in Retry-After.",
            "details": {"retry_after_ms": wait},
        }
    }
    assert (answer.status, int(answer.headers["retry-after"])) == (429, -(-wait // 1000))
    assert 40000 < wait <= 60000


def test_the_default_is_500_in_10_seconds(start_either):
    answer = start_either().get()

    assert answer.headers["x-ratelimit-limit"] == "500"
    assert 5 <= int(answer.headers["x-ratelimit-reset"]) <= 10


def test_a_retry_at_the_advertised_time_passes(start_either):
    gate = start_either(accounts=accounts(rate="2/150ms"))

    for _ in range(10):
        refusal = wait_for(lambda: (a := gate.get()).status == 429 and a)
        time.sleep(refusal.json["error"]["details"]["retry_after_ms"] / 1000)
        answer = gate.get()
        assert (answer.status, answer.headers["x-ratelimit-remaining"]) == (200, "1")


def test_several_windows_are_all_charged_or_none(start_either, backend):
    gate = start_either(accounts=accounts(rate=["2/300ms", "5/1m"]))

    def long_window_is_spent():
        answer = gate.get()
        return answer.status == 429 and answer.headers["x-ratelimit-limit"] == "5"

    wait_for(long_window_is_spent)

    assert len(backend.seen) == 5
    assert int(gate.get().headers["retry-after"]) > 30


def test_a_key_overrides_its_workspace_which_overrides_its_plan(start_either):
    data = accounts(rate="7/1m", workspace={"rate": "8/1m"}, key={"rate": "9/1m"})
    gate = start_either(accounts=data)

    limits = [gate.get(key=k).headers["x-ratelimit-limit"] for k in (OTHER_KEY, SECOND_KEY, KEY)]

    assert limits == ["7", "8", "9"]


def test_a_request_refused_later_still_counts(start_either):
    gate = start_either(accounts=accounts(rate="2/1m", concurrency=0))

    assert gate.codes(3) == ["CONCURRENCY_LIMIT_EXCEEDED"] * 2 + [SPENT]


def test_all_workers_together_admit_exactly_the_limit(start_either, backend):
    gate = start_either(accounts=accounts(rate="40/1m", concurrency=500))

    assert load([gate], 500, key=KEY) == {200: 40, SPENT: 460}
    assert len(backend.seen) == 40


def test_two_nodes_admit_exactly_500_of_2000_simultaneous_requests(start_node, backend):
    gates = [start_node(accounts=accounts(rate="500/1m", concurrency=2000)) for _ in range(2)]

    assert load(gates, 2000, key=KEY) == {200: 500, SPENT: 1500}
    assert len(backend.seen) == 500


def test_keyless_requests_spend_the_address_but_never_lock_it(start_either):
    gate = start_either(http="scrapegate_address_rate 3/1m; scrapegate_lockout 2/1m;")

    assert gate.codes(5, key=None) == [MISSING] * 3 + [SPENT] * 2
    assert gate.get().status == 200
    assert gate.get(key=None, source="127.0.0.2").code == MISSING


def test_a_wrong_key_never_spends_a_real_one(start_either):
    gate = start_either(accounts=accounts(rate="2/1m"))

    assert gate.codes(5, key=KEY + "x") == [INVALID] * 5
    assert (
        gate.codes(2, headers={"Authorization": f"Bearer {WRONG_KEY}"})
        == ["CREDENTIALS_CONFLICT"] * 2
    )
    assert gate.codes(3) == [200, 200, SPENT]


def test_the_500th_failed_key_locks_the_address(start_either):
    gate = start_either(http="scrapegate_address_rate 500/1m; scrapegate_lockout 500/1m;")

    assert load([gate], 1, 499, key=WRONG_KEY) == {INVALID: 499}
    assert gate.get().status == 200
    assert gate.get(key=WRONG_KEY).code == INVALID

    locked = gate.get()
    assert (locked.status, locked.code) == (429, SPENT)
    assert 0 < locked.json["error"]["details"]["retry_after_ms"] <= 60000
    assert gate.get(source="127.0.0.2").status == 200


def test_guesses_count_even_when_the_address_window_is_spent(start_either):
    gate = start_either(http="scrapegate_address_rate 1/1m; scrapegate_lockout 3/1m for=1h;")

    assert gate.codes(2, key=WRONG_KEY) == [INVALID, SPENT]
    assert gate.get().status == 200
    assert int(gate.get(key=WRONG_KEY).headers["retry-after"]) > 3500
    assert int(gate.get().headers["retry-after"]) > 3500


def test_a_lockout_ends_and_the_count_starts_afresh(start_either):
    gate = start_either(http="scrapegate_lockout 2/1h for=1s;")
    gate.codes(2, key=WRONG_KEY)

    time.sleep(gate.get().json["error"]["details"]["retry_after_ms"] / 1000)

    assert gate.get().status == 200
    wait_for(lambda: gate.get(key=WRONG_KEY).code == INVALID)
    assert gate.get().status == 200


def test_exempt_addresses_and_lockout_off(start_either):
    gate = start_either(http="scrapegate_lockout 1/1m; scrapegate_exempt ::1 127.0.0.4/31;")

    assert gate.codes(3, key=WRONG_KEY, source="127.0.0.5") == [INVALID] * 3
    assert gate.codes(2, key=WRONG_KEY, source="127.0.0.6") == [INVALID, SPENT]

    gate.reload(http="scrapegate_lockout off;")
    assert gate.get(source="127.0.0.6").status == 200


def test_a_lockout_reaches_every_node(start_node):
    one, two = (start_node(http="scrapegate_lockout 4/1m;") for _ in range(2))

    assert [gate.get(key=WRONG_KEY).code for gate in (two, one, two, one)] == [INVALID] * 4

    assert one.get().code == SPENT
    wait_for(lambda: two.get().code == SPENT, "the lockout", within=3)
    late = start_node(http="scrapegate_lockout 4/1m;")
    wait_for(lambda: late.get().code == SPENT, "the lockout", within=3)


def test_the_address_is_the_one_realip_leaves(start_either):
    gate = start_either(http=BEHIND_PROXY + "scrapegate_address_rate 1/1m;")

    def code(forwarded, **options):
        return gate.get(key=None, headers={"X-Forwarded-For": forwarded}, **options).code

    assert [code("192.0.2.1"), code("192.0.2.2"), code("192.0.2.1")] == [MISSING, MISSING, SPENT]
    assert code("::ffff:192.0.2.2") == SPENT
    assert [code("2001:db8::1"), code("2001:db8::ff:2")] == [MISSING, SPENT]
    assert code("2001:db8:0:1::1") == MISSING
    untrusted = [code(forged, source="127.0.0.9") for forged in ("192.0.2.7", "192.0.2.8")]
    assert untrusted == [MISSING, SPENT]


def test_a_flood_of_addresses_evicts_no_key_window(start):
    gate = start(accounts=accounts(rate="1/1h"), http=BEHIND_PROXY + "scrapegate_memory 1m;")
    gate.get()

    def address(index, turn):
        return {"X-Forwarded-For": f"10.{index}.{turn // 256}.{turn % 256}"}

    assert load([gate], 10, 1500, key=WRONG_KEY, headers=address) == {INVALID: 15000}
    assert [gate.get().code, gate.get(key=SECOND_KEY).code] == [SPENT, 200]


def test_what_nginx_refuses_first_costs_nothing(start_either):
    gate = start_either(
        accounts=accounts(rate="1/1m"),
        location="deny 127.0.0.2; auth_request /auth;",
        server="location /auth { if ($http_x_deny) { return 403; } return 204; }",
    )
    gate.expect("access forbidden")

    assert gate.get(source="127.0.0.2").status == 403
    assert gate.get(headers={"X-Deny": "1"}).status == 403
    assert gate.codes(2) == [200, SPENT]
