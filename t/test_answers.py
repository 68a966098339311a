"""Headers, nginx's own errors and the dry run."""

import re

import pytest

from harness.gate import KEY, PROTOCOLS, WRONG_KEY, accounts

GATE_HEADERS = {
    "rate": {"x-ratelimit-limit", "x-ratelimit-remaining", "x-ratelimit-reset"},
    "concurrency": {"concurrency-limit", "concurrency-remaining"},
    "timing": {"server-timing"},
}


@pytest.mark.parametrize("kinds", ["off", "rate", "concurrency timing"])
def test_headers_can_be_chosen(start, kinds):
    answer = start(location=f"scrapegate_headers {kinds};").get()

    for kind, names in GATE_HEADERS.items():
        assert names & set(answer.headers) == (names if kind in kinds else set())


def test_server_timing_shows_the_backends_time(start):
    timing = start().get("/?delay=100").headers["server-timing"]

    assert int(re.fullmatch(r"queue;dur=0, backend;dur=(\d+)", timing)[1]) >= 99


def test_a_targets_rate_headers_give_way_to_the_gates(start):
    answer = start().get("/?header=X-RateLimit-Limit:7")

    assert [value for name, value in answer.fields if name == "x-ratelimit-limit"] == ["500"]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_nginxs_own_errors_come_as_json(start, backend, protocol):
    gate = start(location="proxy_read_timeout 50ms;")
    gate.expect("upstream timed out", "connect.. failed")

    late = gate.get("/?hold", protocol=protocol)
    backend.stop()
    down = gate.get(protocol=protocol, headers={"User-Agent": "Chrome/120"})
    head = gate.get(method="HEAD", protocol=protocol)

    assert (late.status, late.code) == (504, "UPSTREAM_TIMEOUT")
    assert (down.status, down.code, down.complete) == (502, "UPSTREAM_UNAVAILABLE", True)
    assert (head.status, head.body, head.complete) == (502, b"", True)
    assert {e["gate"] for e in gate.logged(3)} == {"UPSTREAM_TIMEOUT", "UPSTREAM_UNAVAILABLE"}


def test_other_errors_are_left_alone(start, backend):
    gate = start(
        server="""
            location /page { scrapegate on; error_page 502 /sorry; proxy_pass http://scrapers; }
            location /sorry { scrapegate lookup; alias accounts.json; }
            location /ungated { proxy_pass http://scrapers; }"""
    )
    gate.expect("connect.. failed")

    assert len(gate.get("/?status=502&size=9").body) == 9
    backend.stop()
    assert gate.get("/page").body.startswith(b'{"version"')
    assert gate.get("/ungated").headers["content-type"] == "text/html"


def test_a_refusal_keeps_the_connection(start_either):
    client = start_either().connect()

    for key, code in ((WRONG_KEY, "API_KEY_INVALID"), (KEY, 200), (WRONG_KEY, "API_KEY_INVALID")):
        client.send("POST", "/", [("X-Api-Key", key)], b"x" * 50000)
        assert client.answer().code == code


def test_a_dry_run_of_limits_still_verifies_keys(start_either, backend):
    gate = start_either(
        accounts=accounts(rate="2/1m", concurrency=0),
        http="scrapegate_address_rate 1/1m;",
        location="""
            scrapegate_dry_run limits;
            scrapegate_response_limit 10;
            add_header X-Status $scrapegate_status always;""",
    )

    answers = [gate.get(f"/?size=50&framing={f}") for f in ("length", "chunked", "length")]

    assert [len(answer.body) for answer in answers] == [50] * 3
    assert [answer.headers["x-status"] for answer in answers] == [
        "CONCURRENCY_LIMIT_EXCEEDED",
        "CONCURRENCY_LIMIT_EXCEEDED",
        "RATE_LIMIT_EXCEEDED",
    ]
    assert [entry["truncated"] for entry in gate.logged(3)] == ["1"] * 3
    assert "x-api-key" not in backend.seen[0].headers
    assert gate.codes(2, key=WRONG_KEY) == ["API_KEY_INVALID"] * 2


def test_a_dry_run_of_all_refuses_nothing_and_leaves_the_key(start_either, backend):
    gate = start_either(location="scrapegate_dry_run all; add_header X-Status $scrapegate_status;")

    statuses = [gate.get(key=key).headers["x-status"] for key in (None, WRONG_KEY, KEY)]

    assert statuses == ["API_KEY_MISSING", "API_KEY_INVALID", "PASSED"]
    assert [seen.headers.get("x-api-key") for seen in backend.seen] == [None, WRONG_KEY, KEY]


def test_a_dry_run_pays_for_no_enforced_location(start_either):
    gate = start_either(
        accounts=accounts(rate="2/1m"),
        server="location /dry { scrapegate on; scrapegate_dry_run limits; try_files /none /; }",
    )

    assert gate.codes(3, "/dry") == [200, 200, "RATE_LIMIT_EXCEEDED"]
