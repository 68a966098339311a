"""Dashboard users, route budgets, bans, web pages and the flat error format."""

import time

import pytest

from harness.gate import KEY, OTHER_KEY, SECOND_KEY, WRONG_KEY, accounts
from harness.system import wait_for

SPENT, BLOCKED = "RATE_LIMIT_EXCEEDED", "IP_BLOCKED"
FOREIGN = "ORIGIN_NOT_ALLOWED"
APP = "https://app.test"
DASHBOARD = """
    auth_request     /session;
    auth_request_set $user $cookie_user;
    auth_request_set $team $cookie_team;
    scrapegate_user  $user workspace=$team;
    location = /session { return 204; }
    location /me { scrapegate lookup; proxy_pass http://scrapers; }
"""


def user(name, team="acme", **headers):
    return {"key": None, "headers": {"Cookie": f"user={name}; team={team}", **headers}}


def page(origin=APP):
    return {"Origin": origin, "Sec-Fetch-Site": "cross-site"}


def test_each_user_has_a_budget_and_shares_the_workspaces_slots(start_either, backend):
    gate = start_either(accounts=accounts(rate="2/1m", concurrency=1), server=DASHBOARD)

    assert gate.codes(3, **user("one")) == [200, 200, SPENT]
    assert gate.codes(3, **user('}{:"é\\' * 300)) == [200, 200, SPENT]
    assert gate.get(headers=user("one")["headers"]).status == 200
    assert gate.get(key=WRONG_KEY, headers=user("two")["headers"]).code == "API_KEY_INVALID"
    assert gate.get(**user("")).code == "API_KEY_MISSING"

    gate.send("/?hold", **user("two"))
    backend.wait_active(1)
    assert gate.get(key=SECOND_KEY).code == "CONCURRENCY_LIMIT_EXCEEDED"


def test_a_user_without_a_workspace_can_only_look(start_either):
    gate = start_either(accounts=accounts(workspace={"suspended": True}), server=DASHBOARD)

    assert gate.get(**user("one", "nowhere")).code == "WORKSPACE_REQUIRED"
    lookup = gate.get("/me", **user("one", "")).headers
    assert (lookup["x-ratelimit-limit"], lookup["x-ratelimit-remaining"]) == ("500", "498")
    assert gate.get("/me", **user("one")).code == "WORKSPACE_SUSPENDED"


def test_a_route_budget_stands_in_for_the_general_one(start_either):
    gate = start_either(
        accounts=accounts(rate="1/1m"),
        server="""
            scrapegate on;
            location /a { scrapegate_rate poll 3/1m; proxy_pass http://scrapers; }
            location /b { scrapegate_rate poll 3/1m; proxy_pass http://scrapers; }
            location /c { scrapegate_rate door 2/1m per=address; proxy_pass http://scrapers; }""",
    )

    assert gate.codes(2, "/a") + gate.codes(2, "/b") == [200, 200, 200, SPENT]
    assert gate.get("/a", key=SECOND_KEY).status == 200
    shared = [gate.get("/c", key=key) for key in (KEY, OTHER_KEY, SECOND_KEY)]
    assert [answer.code for answer in shared] == [200, 200, SPENT]
    assert shared[0].headers["concurrency-remaining"] == "4"
    assert gate.codes(2) == [200, SPENT]


def test_the_lockout_spares_keyless_requests_on_a_budget(start_either):
    gate = start_either(
        mode="public",
        http="scrapegate_lockout 1/1m;",
        server="""
            scrapegate public;
            location /in { scrapegate_rate in 9/1m; proxy_pass http://scrapers; }""",
    )
    gate.get(key=WRONG_KEY)

    assert [gate.get(key=None).code, gate.get("/in").code] == [SPENT, SPENT]
    assert gate.get("/in", key=None).code == 200


@pytest.mark.parametrize("plan", [{"rate": "1/1m"}, {"concurrency": 0}])
def test_the_25th_refusal_bans_the_address(start_either, plan):
    gate = start_either(accounts=accounts(**plan), http="scrapegate_ban 25/5m for=1h;")
    gate.get(source="127.0.0.2")

    assert [gate.get().status for _ in range(25)] == [429] * 25
    banned = gate.get(key=OTHER_KEY)
    assert (banned.status, banned.code, gate.get(key=None).code) == (403, BLOCKED, BLOCKED)
    assert gate.get(source="127.0.0.2").status == 429


def test_a_ban_ends_and_spares_strangers_and_the_exempt(start_either):
    gate = start_either(
        accounts=accounts(concurrency=0),
        http="""
            scrapegate_ban 2/1m for=1s;
            scrapegate_exempt 127.0.0.2;
            scrapegate_address_rate 1/1m;
            scrapegate_lockout 2/1m;""",
    )

    assert gate.codes(5, key=None)[-1] == SPENT
    assert gate.codes(2, key=WRONG_KEY, source="127.0.0.3") + gate.codes(4, source="127.0.0.3") == [
        "API_KEY_INVALID",
        *[SPENT] * 5,
    ]
    assert BLOCKED not in gate.codes(5, source="127.0.0.2")
    assert gate.codes(3)[-1] == BLOCKED
    time.sleep(1.01)
    assert gate.get().status == 429


def test_a_ban_is_counted_over_nodes_and_may_be_forever(start_node, redis):
    settings = {"accounts": accounts(concurrency=0), "http": "scrapegate_ban 2/1m for=forever;"}
    one, two = start_node(**settings), start_node(**settings)

    assert [gate.get().status for gate in (one, two, two)] == [429, 429, 403]

    late = start_node(**settings)
    for gate in (one, late):
        wait_for(lambda g=gate: g.get(key=None).code == BLOCKED, "the ban", within=3)
    assert redis.client.ttl("sg:{~}:v1:blocks") > 900 * 365 * 86400


def test_preflights_pass_without_a_key_and_count_for_nothing(start_either, backend):
    gate = start_either(
        http="scrapegate_address_rate 1/1m; scrapegate_lockout 1/1m;",
        location=f"scrapegate_cors https://other.test {APP}/;",
    )
    asks = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "x-api-key"}

    for _ in range(3):
        answer = gate.get(key=None, method="OPTIONS", headers={**page(), **asks})
        assert answer.status == 204

    granted = {"origin": APP, "methods": "POST", "headers": "x-api-key", "credentials": "true"}
    assert {n: answer.headers[f"access-control-allow-{n}"] for n in granted} == granted
    assert (
        gate.get(key=None, method="OPTIONS", headers={**page("https://x.test"), **asks}).code
        == FOREIGN
    )
    assert (backend.seen, gate.get(key=None).code) == ([], "API_KEY_MISSING")


def test_pages_can_read_answers_and_refusals(start):
    gate = start(location=f"scrapegate_cors {APP}; client_max_body_size 5;")
    gate.expect("too large")
    relayed = "/?header=Access-Control-Allow-Origin:*"

    for options in ({}, {"key": WRONG_KEY}, {"body": b"too much"}):
        answer = gate.get(relayed, headers=page(), **options)
        assert [v for n, v in answer.fields if n == "access-control-allow-origin"] == [APP]
        assert "Retry-After" in answer.headers["access-control-expose-headers"]
        assert answer.headers["vary"] == "Origin"

    assert "access-control-allow-origin" not in gate.get(relayed, headers=page("null")).headers


def test_no_page_can_lock_its_visitors_out(start_either):
    gate = start_either(
        http="scrapegate_lockout 1/1m; scrapegate_address_rate 2/1m;",
        server="""
            scrapegate_key_from header=x-api-key query=token basic;
            location /open { scrapegate public; proxy_pass http://scrapers; }""",
    )
    image = {"key": None, "headers": {"Sec-Fetch-Site": "cross-site"}}

    for path in ("/", f"/?token={WRONG_KEY}", f"/?token={KEY}", f"/open?token={WRONG_KEY}"):
        assert gate.codes(2, path, **image) == [FOREIGN] * 2
    assert gate.get(key=None, headers={**page(), "Authorization": "Basic YTpi"}).code == FOREIGN

    assert gate.get("/open", **image).headers["x-ratelimit-remaining"] == "1"
    assert gate.get(headers=page()).status == 200
    assert gate.get(f"/?token={KEY}", None, {"Sec-Fetch-Site": "same-origin"}).status == 200


def test_a_star_admits_keys_but_never_users(start):
    gate = start(
        server=DASHBOARD + "scrapegate_key_from query=token;", location="scrapegate_cors *;"
    )

    answer = gate.get(f"/?token={KEY}", None, page())
    assert (answer.status, answer.headers["access-control-allow-origin"]) == (200, "*")
    assert "access-control-allow-credentials" not in answer.headers
    assert [gate.get(**user("one", **page())).code, gate.get(**user("one")).code] == [FOREIGN, 200]

    gate.reload(location=f"scrapegate_cors * {APP};")
    assert gate.get(**user("one", **page())).code == 200


def test_the_flat_format(start):
    gate = start(location="scrapegate_error_format flat; scrapegate_check_number n max=1;")

    assert gate.get(key=None).json == {
        "success": False,
        "error": "An API key is required.",
        "code": "API_KEY_MISSING",
    }
    assert gate.post({"n": 2}).json["error"] == "n must be at most 1."
