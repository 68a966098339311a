"""The admin API: workspaces and keys, its tokens, and bad input."""

import re
import time
from datetime import datetime

import pytest

from harness.admin import OPERATING, PATHS, Admin
from harness.gate import KEY, PROTOCOLS, SECRET, TOKENS, WRONG_KEY, accounts, key_entry
from harness.system import ROOT

REFUSED = "token was refused|token does not open"
DIGEST = key_entry(WRONG_KEY, "")["sha256"]


def test_the_description_has_exactly_the_routes():
    source = (ROOT / "src/api/admin/sg_admin_routes.c").read_text()
    routes = re.findall(r'{ "([A-Z]+)", "([^"]+)"', source)
    described = [
        (method.upper(), re.sub(r"{\w+}", "*", path[1:]))
        for path, methods in PATHS.items()
        for method in methods.keys() - {"parameters"}
    ]

    assert sorted(described) == sorted((method, path.replace("?", "*")) for method, path in routes)


@pytest.mark.parametrize("where", ["start_node", "start_on_cluster"])
def test_a_workspace_from_creation_to_deletion(request, where):
    gate = request.getfixturevalue(where)(server=OPERATING, registry="redis")
    admin = Admin(gate)

    key = admin.customer(concurrency=2, monthly_credits=9)
    assert gate.get(key=key).headers["concurrency-limit"] == "2"

    changed = admin.patch("/workspaces/new", {"concurrency": None, "rate": "7/1m"}).json
    assert (changed["limits"]["concurrency"], changed["monthly_credits"]) == (5, 9)
    assert gate.get(key=key).headers["x-ratelimit-limit"] == "7"

    assert admin.put("/workspaces/new", changed | {"suspended": True}).status == 200
    assert gate.get(key=key).code == "WORKSPACE_SUSPENDED"

    assert admin.delete("/workspaces/new").status == 204
    assert admin.get("/workspaces/new").code == "NOT_FOUND"
    assert admin.put("/workspaces/new", {"plan": "starter", "monthly_credits": 9}).status == 201
    assert gate.get(key=key).code == "API_KEY_INVALID"
    assert admin.get("/workspaces/new/credits").json["used"] == 0


def test_a_key_is_shown_once_and_stored_nowhere(admin, redis):
    key = admin.customer(key={"scopes": ["a"], "allow": ["127.0.0.1"], "expires": "2999-01-01"})

    (listed,) = admin.get("/workspaces/new/keys").json["keys"]

    assert listed["sha256"] == key_entry(key, "")["sha256"] and "key" not in listed
    assert admin.gate.get(key=key).status == 200
    assert admin.gate.get(key=key, source="127.0.0.2").code == "IP_NOT_ALLOWED"
    assert key not in str(redis.client.hgetall("sg:{~accounts}:v1:keys")) + admin.gate.log()


def test_a_key_is_imported_by_its_digest_once(admin):
    admin.customer()
    admin.customer("second")
    fields = {"id": "old", "sha256": DIGEST.upper()}

    assert [admin.post("/workspaces/new/keys", fields).status for _ in range(2)] == [201, 200]
    assert admin.post("/workspaces/second/keys", fields).code == "STATE_CONFLICT"
    assert admin.post("/workspaces/new/keys", {"id": "old"}).code == "STATE_CONFLICT"
    assert admin.post("/workspaces/new/keys", key_entry(KEY, "x")).code == "DEFINED_IN_FILE"
    assert admin.gate.get(key=WRONG_KEY).status == 200


def test_rotation_keeps_the_fields_and_gives_grace(admin):
    first = admin.customer(key={"rate": "77/1m"})

    second = admin.post("/workspaces/new/keys/k/rotate", {"id": "k2", "grace": "1h"}).json["key"]
    third = admin.post("/workspaces/new/keys/k2/rotate").json["key"]

    assert [admin.gate.get(key=key).status for key in (first, second, third)] == [200, 401, 200]
    assert admin.gate.get(key=third).headers["x-ratelimit-limit"] == "77"
    assert ["expires" in key for key in admin.get("/workspaces/new/keys").json["keys"]] == [
        True,
        False,
    ]


def test_grace_ends_when_it_should_and_is_not_inherited(admin):
    admin.customer()

    admin.post("/workspaces/new/keys/k/rotate", {"grace": "1h"})

    expires = admin.get("/workspaces/new/keys").json["keys"][0]["expires"]
    assert datetime.fromisoformat(expires).timestamp() == pytest.approx(time.time() + 3600, abs=20)
    assert admin.post("/workspaces/new/keys/k/rotate").code == "STATE_CONFLICT"


def test_a_key_that_the_file_has_too_is_not_said_to_be_revoked(admin):
    file = accounts()
    file["workspaces"]["acme"]["keys"].append(key_entry(admin.customer(), "twin"))
    admin.gate.reload(accounts=file)

    assert admin.delete("/workspaces/new/keys/k").code == "DEFINED_IN_FILE"


def test_what_the_file_defines_is_shown_but_not_changed(admin):
    changes = [
        admin.put("/workspaces/acme", {"plan": "starter"}),
        admin.patch("/workspaces/acme", {"suspended": True}),
        admin.delete("/workspaces/acme"),
        admin.post("/workspaces/acme/keys"),
        admin.delete("/workspaces/acme/keys/one"),
        admin.post("/workspaces/acme/keys/one/rotate"),
    ]

    assert {(answer.status, answer.code) for answer in changes} == {(409, "DEFINED_IN_FILE")}
    assert admin.get("/workspaces/acme").json["source"] == "file"
    assert [[key["id"] for key in p] for p in admin.pages("/workspaces/acme/keys", 1)] == [
        ["one"],
        ["two"],
    ]
    assert admin.get("/plans").json["plans"][0]["concurrency"] == 5


@pytest.mark.parametrize("limit", [1, 2, 6, 1000])
def test_lists_are_paged(admin, limit):
    names = ["a", "acme.2", "b+c", "z"]
    for name in names:
        admin.customer(name)
        admin.post("/workspaces/a/keys", {"id": name})

    workspaces = list(admin.pages("/workspaces", limit))
    keys = list(admin.pages("/workspaces/a/keys", limit))

    assert [w["id"] for page in workspaces for w in page] == sorted([*names, "acme", "other"])
    assert [key["id"] for page in keys for key in page] == sorted([*names, "k"])
    assert len(workspaces) == -(-6 // limit)


BAD = [
    ("POST", "/workspaces", {"plan": "starter"}, "id"),
    ("POST", "/workspaces", {"id": "a b", "plan": "starter"}, "id"),
    ("POST", "/workspaces", {"id": "{~}", "plan": "starter"}, "id"),
    ("PUT", "/workspaces/a%0Ab", {"plan": "starter"}, "id"),
    ("PUT", "/workspaces/new", {}, "plan"),
    ("PUT", "/workspaces/new", {"plan": "gold"}, "plan"),
    ("PUT", "/workspaces/new", {"plan": "starter", "keys": []}, "keys"),
    ("PATCH", "/workspaces/new", {"concurrency": -1}, "concurrency"),
    ("PATCH", "/workspaces/new", {"concurrency": "5"}, "concurrency"),
    ("PATCH", "/workspaces/new", {"concurency": 5}, "concurency"),
    ("PATCH", "/workspaces/new", {"rate": "fast"}, "rate"),
    ("PATCH", "/workspaces/new", {"id": "renamed"}, "id"),
    ("POST", "/workspaces/new/keys", {"sha256": "abc"}, "sha256"),
    ("POST", "/workspaces/new/keys", {"expires": "2001-01-01"}, "expires"),
    ("POST", "/workspaces/new/keys", {"allow": ["10.0.0.0/8", "x"]}, "allow[1]"),
    ("POST", "/workspaces/new/keys/k/rotate", {"grace": "soon"}, "grace"),
    ("DELETE", "/workspaces/new/keys/k", {"grace": "1h"}, "grace"),
    ("POST", "/workspaces/new/credits", {"add": 0}, "add"),
    ("POST", "/workspaces/new/credits", {"add": 1.5}, "add"),
    ("POST", "/workspaces/new/leases", {"ttl": "2d"}, "ttl"),
    ("PUT", "/blocks/10.0.0.0/8", {}, "address"),
    ("GET", "/workspaces?limit=0", None, "limit"),
    ("GET", "/blocks?cursor=x", None, "cursor"),
]


def test_bad_input_names_the_field_and_changes_nothing(admin, redis):
    admin.customer(monthly_credits=9)
    before = redis.client.hgetall("sg:{~accounts}:v1:workspaces")

    for method, path, body, field in BAD:
        answer = admin.call(method, path, body)
        assert (answer.status, answer.json["error"]["details"]["field"]) == (400, field), path
    for body in (b"{", b"[]", b'{"plan":"starter","plan":"starter"}', b'{"plan":"\xff"}'):
        assert admin.put("/workspaces/new", body).code == "INVALID_BODY"
    for chunked in (False, True):
        assert admin.put("/workspaces/new", b" " * 65537, chunked=chunked).status == 413

    assert redis.client.hgetall("sg:{~accounts}:v1:workspaces") == before
    assert redis.client.hlen("sg:{~accounts}:v1:keys") == 1
    assert admin.get("/workspaces/new/credits").json["limit"] == 9


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_body_as_people_save_it(admin, protocol):
    body = b'\xef\xbb\xbf{\r\n  "plan": "starter"\r\n}\r\n'.ljust(65536)

    assert admin.put("/workspaces/new", body, chunked=True, protocol=protocol).status == 201


def test_unknown_routes_and_methods(admin):
    admin.customer()

    assert admin.delete("/workspaces/new/keys/..").status == 404
    assert admin.delete("/workspaces/new/keys/").status == 404
    assert admin.get("/nothing").code == "NOT_FOUND"
    assert admin.delete("/workspaces").headers["allow"] == "GET, POST"
    assert admin.get("/workspaces/new").status == 200


def test_every_route_but_health_and_the_page_needs_the_token(start_operated):
    gate = start_operated(
        server="location /a/ { scrapegate_admin token_file=admin.token"
        " runner_token_file=runner.token; }"
    )
    gate.expect(REFUSED)
    wrong = [None, TOKENS["admin"][:-1], TOKENS["admin"] + "0", TOKENS["metrics"], KEY]
    refusals = 0

    for path, methods in PATHS.items():
        path = re.sub(r"{\w+}", "acme", path)
        for method in methods.keys() - {"parameters"}:
            statuses = {
                Admin(gate, token, "/a").call(method.upper(), path).status for token in wrong
            }
            runner = Admin(gate, TOKENS["runner"], "/a").call(method.upper(), path).status
            assert statuses == {{"/health": 200, "/console/acme": 404}.get(path, 401)}
            assert (runner == 403) == (not re.search(r"^/health|^/console|/leases|^/work\b", path))
            refusals += 5 * (statuses == {401}) + (runner == 403)

    assert len(re.findall(REFUSED, gate.log())) == refusals


def test_changes_are_logged_at_any_log_level(start_operated):
    gate = start_operated(server=OPERATING + "error_log quiet.log error;")
    admin = Admin(gate)

    admin.customer(monthly_credits=1)
    admin.post("/workspaces/new/credits", {"add": 5})
    admin.post("/workspaces/new/credits", {"add": -5})
    admin.delete("/workspaces/new/keys/k")

    assert re.findall("scrapegate: admin (.*?) ?, client", gate.log("quiet.log")) == [
        'created a workspace: new {"monthly_credits":1,"plan":"starter"}',
        'added a key: new {"id":"k"}',
        'added credits: new {"add":5}',
        "revoked a key: new k",
    ]
    assert SECRET not in gate.log("quiet.log")


def test_a_locked_out_operator_still_gets_in(start_operated):
    gate = start_operated(http="scrapegate on; scrapegate_lockout 1/1h;")
    assert gate.codes(2, key=WRONG_KEY)[1] == "RATE_LIMIT_EXCEEDED"

    assert Admin(gate).delete("/blocks/127.0.0.1").status == 204
    assert gate.get().status == 200


def test_without_redis_the_admin_api_says_so(start_operated, redis):
    admin = Admin(start_operated(redis=redis.url))
    admin.gate.expect("Redis at")
    assert admin.get("/health").json == {"status": "ok", "store": "redis"}

    redis.stop()

    assert admin.put("/workspaces/new", {"plan": "starter"}).code == "GATE_UNAVAILABLE"
    assert admin.get("/health").status == 503


def test_accounts_in_redis_must_be_asked_for(start):
    admin = Admin(start(server=OPERATING))

    assert '"redis" option' in admin.put("/workspaces/x", {}).json["error"]["message"]
    assert [w["id"] for w in admin.get("/workspaces").json["workspaces"]] == ["acme", "other"]


def test_a_plan_that_the_file_has_lost(admin):
    key = admin.customer()
    renamed = accounts() | {"plans": {"next": {"concurrency": 1}}, "workspaces": {}}
    admin.gate.expect('workspace "new" in Redis cannot be used: plan: unknown plan')

    admin.gate.reload(accounts=renamed)

    assert admin.gate.get(key=key).code == "GATE_UNAVAILABLE"
    assert admin.get("/workspaces/new").json["limits"] is None
    admin.patch("/workspaces/new", {"plan": "next"})
    assert admin.gate.get(key=key).status == 200


@pytest.mark.parametrize(
    ("location", "token", "cause"),
    [
        ("/a/ { scrapegate_admin token_file=t; }", "short", "32 or more"),
        ("/a/ { scrapegate_admin token_file=none; }", "", "No such file"),
        (f"/a/ {{ scrapegate_admin {TOKENS['admin']}; }}", "", "takes token_file"),
        ("/a/ { scrapegate_admin token_file=t runner_token_file=t; }", "x" * 32, "another token"),
        ("= /a { scrapegate_admin token_file=t; }", "x" * 32, "with a prefix"),
        ("/a/ { scrapegate on; scrapegate_metrics public; }", "", "itself"),
    ],
)
def test_mistakes_in_the_directives(new_gate, location, token, cause):
    gate = new_gate(server=f"location {location}")
    (gate.directory / "t").write_text(token)

    assert cause in gate.check() and SECRET not in gate.check()
