"""Hosts whose answers are cut again and again are paused for that workspace."""

import time

import pytest

from harness.gate import OTHER_KEY, SECOND_KEY, accounts

PAUSED = "TARGET_RESPONSE_TOO_LARGE"
ROUTE = "scrapegate_response_limit 100; scrapegate_target url urls[];"


def cut(gate, url="big.test", how="size=101", **options):
    return gate.post({"url": url}, f"/?{how}", **options)


def code(gate, url="big.test", **options):
    return gate.post({"url": url}, **options).code


def test_three_cuts_pause_a_host_in_any_spelling(start_either, backend):
    gate = start_either(location=ROUTE)
    cut(gate, "HTTPS://BIG.test:8443/a")
    cut(gate, "http://me:pw@big.test./b", "size=101&framing=chunked")
    cut(gate, how="size=100")
    assert code(gate) == 200
    cut(gate, "//b%69g.test?c", "header=X-Response-Truncated:true")
    scraped = len(backend.seen)

    answer = gate.post({"url": "big.test:80/d"}, key=SECOND_KEY)

    assert (answer.status, answer.code, len(backend.seen)) == (502, PAUSED, scraped)
    assert answer.json["non_billable_failure_category"] == "response_too_large"
    assert 3500 < int(answer.headers["retry-after"]) <= 3600
    assert [code(gate, "www.big.test"), code(gate, key=OTHER_KEY)] == [200, 200]


def test_a_pause_holds_on_all_nodes_at_once_and_is_free(start_node, redis):
    data = accounts(monthly_credits=100)
    one, two = (start_node(accounts=data, location=ROUTE) for _ in range(2))

    for gate in (one, two, one):
        assert cut(gate, how="size=500000&framing=chunked").status == 200

    assert [code(two), code(one)] == [PAUSED, PAUSED]
    assert (redis.credits(), redis.leases()) == ((3, 0), 0)


@pytest.mark.parametrize("how", ["size=101", "size=101&framing=chunked"])
def test_exceed_error_counts_too(start_either, how):
    gate = start_either(
        http="scrapegate_domain_pause 1/1h; scrapegate_paused_status 422;",
        location=ROUTE.replace("100;", "100 exceed=error;"),
    )
    cut(gate, how=how)

    assert gate.post({"url": "big.test"}).status == 422


def test_cuts_count_in_any_span_and_the_pause_runs_from_the_last(start_either):
    gate = start_either(http="scrapegate_domain_pause 3/2s for=1s;", location=ROUTE)
    cut(gate)
    time.sleep(1.4)
    cut(gate)
    time.sleep(0.7)
    cut(gate)
    assert code(gate) == 200

    cut(gate)
    assert code(gate) == PAUSED
    time.sleep(1.01)
    assert code(gate) == 200


def test_several_hosts_blame_none_and_any_paused_one_refuses(start_either):
    gate = start_either(http="scrapegate_domain_pause 1/1h;", location=ROUTE)
    others = [f"h{n}.test" for n in range(500)]

    gate.post({"urls": ["big.test", "a.test"]}, "/?size=101")
    assert [code(gate), code(gate, "a.test")] == [200, 200]

    gate.post({"urls": ["big.test/1", "big.test/2"]}, "/?size=101")
    assert gate.post({"urls": [*others, "big.test"]}).code == PAUSED
    assert gate.post({"urls": others}).code == 200


def test_a_decoy_host_does_not_spread_the_blame(start_either):
    gate = start_either(
        http="scrapegate_domain_pause 1/1h;", location=ROUTE + "scrapegate_fields_in json query;"
    )

    gate.post({"url": "big.test", "URL": "b.test"}, "/?size=101&url=a.test")

    assert [code(gate), code(gate, "a.test"), code(gate, "b.test")] == [PAUSED, 200, 200]
    assert gate.post({"url": "a.test", "URL": "big.test"}).code == PAUSED


@pytest.mark.parametrize("setting", ["scrapegate_domain_pause off;", "scrapegate_dry_run limits;"])
def test_no_pause(start_either, setting):
    gate = start_either(http=setting, location=ROUTE)

    assert [cut(gate).status for _ in range(5)] == [200] * 5
    assert {entry["gate"] for entry in gate.logged(5)} == {"PASSED"}
