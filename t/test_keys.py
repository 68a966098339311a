"""Who is calling: where keys are found, which pass, and that they go no further."""

import base64

import pytest

from harness.gate import (
    KEY,
    OTHER_KEY,
    PROTOCOLS,
    SECOND_KEY,
    SECRET,
    WRONG_KEY,
    accounts,
    key_entry,
)

ALL_SOURCES = "scrapegate_key_from header=x-api-key bearer basic query=token websocket;"


def basic(text):
    return "Basic " + base64.b64encode(text.encode()).decode()


def test_a_valid_key_reaches_the_backend_and_is_named_in_the_log(start, backend):
    gate = start(location="proxy_set_header X-Workspace $scrapegate_workspace;")

    assert gate.get().status == 200
    assert backend.seen[0].headers["x-workspace"] == "acme"
    wanted = {
        "gate": "PASSED",
        "workspace": "acme",
        "key_id": "one",
        "plan": "starter",
        "truncated": "0",
        "byte_limit": "10485760",
        "queue_time": "0.000",
    }
    assert gate.logged(1)[0].items() >= wanted.items()


def test_a_missing_key_is_challenged(start, backend):
    answer = start().get(key=None)

    assert (answer.status, answer.code) == (401, "API_KEY_MISSING")
    assert answer.headers["www-authenticate"] == 'Bearer realm="api"'
    assert backend.seen == []


@pytest.mark.parametrize(
    "fields", [{"revoked": True}, {"expires": "2020-01-01"}, {"expires": "2020-01-01T10:00:00Z"}]
)
def test_revoked_and_expired_keys_look_like_unknown_ones(start, backend, fields):
    gate = start(accounts=accounts(key=fields))

    dead, unknown = gate.get(), gate.get(key=WRONG_KEY)

    assert (dead.status, dead.code, dead.body) == (401, "API_KEY_INVALID", unknown.body)
    assert dead.headers["www-authenticate"] == 'Bearer realm="api", error="invalid_token"'
    assert backend.seen == []
    assert gate.logged(2)[0]["workspace"] == ""


def test_a_key_works_until_it_expires(start):
    assert start(accounts=accounts(key={"expires": "2999-01-01"})).get().status == 200


def test_scopes(start):
    gate = start(
        accounts=accounts(key={"scopes": ["read"]}),
        location="scrapegate_scope scrape;",
        server="scrapegate on; location /r { scrapegate_scope read; proxy_pass http://scrapers; }",
    )

    refused = gate.get()

    assert (refused.status, refused.code) == (403, "SCOPE_MISSING")
    assert 'error="insufficient_scope"' in refused.headers["www-authenticate"]
    assert gate.get("/r").status == 200
    assert gate.get(key=SECOND_KEY).status == 200


def test_a_key_from_the_wrong_address_spends_nothing_of_its_own(start_either):
    gate = start_either(accounts=accounts(key={"allow": ["127.0.0.8/30"]}, rate="2/1m"))

    assert gate.codes(3, source="127.0.0.12") == ["IP_NOT_ALLOWED"] * 3
    assert gate.codes(2, source="127.0.0.11") == [200] * 2


def test_a_suspended_workspace(start):
    gate = start(accounts=accounts(workspace={"suspended": True}))

    answer = gate.get()

    assert (answer.status, answer.code) == (403, "WORKSPACE_SUSPENDED")
    assert gate.get(key=OTHER_KEY).status == 200


CARRIERS = {
    "header": ("/", {"X-API-KEY": KEY}),
    "bearer": ("/", {"Authorization": f"Bearer {KEY}"}),
    "lower-case bearer, spaces": ("/", {"Authorization": f"bearer    {KEY}  "}),
    "basic user": ("/", {"Authorization": basic(f"{KEY}:")}),
    "basic password": ("/", {"Authorization": basic(f"api:{KEY}")}),
    "query": (f"/?token={KEY}", {}),
    "escaped query": (f"/?a=1&%74oken={KEY.replace('_', '%5F')}&b=2", {}),
    "subprotocol": ("/", {"Sec-WebSocket-Protocol": f"chat, {KEY}"}),
    "several at once": (f"/?token={KEY}&token={KEY}", [("X-Api-Key", KEY), ("X-Api-Key", KEY)]),
}


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_every_source_is_accepted_and_removed(start, backend, protocol):
    gate = start(
        location=ALL_SOURCES
        + 'proxy_set_header X-All "$request $request_uri $args $http_x_api_key $remote_user";'
    )

    for name, (path, headers) in CARRIERS.items():
        assert gate.get(path, None, headers, protocol=protocol).status == 200, name
        assert SECRET not in backend.seen[-1].head, name
        assert not {"authorization", "x-api-key", "keep-alive"} & set(backend.seen[-1].headers)

    assert [seen.target for seen in backend.seen[5:7]] == ["/", "/?a=1&b=2"]
    assert backend.seen[7].headers["sec-websocket-protocol"] == "chat"


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize(
    "location",
    [
        "scrapegate on; proxy_pass http://127.0.0.1:$down;",
        "scrapegate on; scrapegate_key_pass on; proxy_pass http://127.0.0.1:$down;",
        "scrapegate on; scrapegate_dry_run all; proxy_pass http://127.0.0.1:$down;",
        "scrapegate on; client_max_body_size 1; proxy_pass http://scrapers;",
        "scrapegate on; deny all;",
        "root /nonexistent; limit_except GET { deny all; }",
    ],
)
def test_no_path_writes_a_key_to_a_log(start, backend, location, protocol):
    """The fixture searches the logs; this makes sure that there is something to search."""
    gate = start(
        server=f"{ALL_SOURCES} set $down {backend.port}; location /x/ {{ {location} }}",
    )
    gate.expect(r"\[error\]")
    backend.stop()

    for path, headers in CARRIERS.values():
        headers = [*dict(headers).items(), ("Referer", f"https://app.test/?token={KEY}")]
        assert gate.get(f"/x{path}", None, headers, b"body", protocol=protocol).status >= 400

    assert len(gate.logged(len(CARRIERS))) == gate.log().count("[error]") == len(CARRIERS)


def test_a_malformed_request_writes_no_key_to_a_log(start):
    gate = start(location=ALL_SOURCES)

    assert gate.get(f"/?token={KEY}", method="get").status == 400
    assert gate.get(f"/../?token={KEY}").status == 400
    assert gate.get(f"/?token={KEY}", headers={"Content-Length": "x"}).status == 400
    assert all("token=***" in entry["request"] for entry in gate.logged(3))


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize(
    "target",
    ["/s?url=http://a.test/?token=abc", '/s?select=a[href^="token=abc"]&x=1', "/a&token=abc?x=1"],
)
def test_what_only_looks_like_a_key_reaches_the_backend(start, backend, protocol, target):
    gate = start(location="scrapegate_key_from header=x-api-key query=token;")

    assert gate.get(target, protocol=protocol).status == 200
    assert gate.get(f"{target}&token={KEY}", key=None, protocol=protocol).status == 200

    assert [seen.target for seen in backend.seen] == [target, target]


def test_the_rewrite_log_has_no_key(start):
    """nginx quotes the bare query there, and does so at the debug level even without it."""
    gate = start(
        server='rewrite_log on; if ($args ~ "^token=") { } rewrite ^/old /new;',
        location="scrapegate_key_from query=token;",
    )

    assert gate.get(f"/old?token={KEY}&a=1", key=None).status == 200

    masked = f'"token={"*" * len(KEY)}&a=1"'
    assert f"matches {masked}" in gate.log()
    assert f"args: {masked}" in gate.log()


def test_a_malformed_header_writes_no_key_to_the_error_log(start):
    gate = start(location=ALL_SOURCES)

    assert gate.get(key=None, headers=[("Authorization", f"Bearer {KEY}")] * 2).status == 400
    assert gate.get(key=KEY + "x" * 9000).status == 400
    assert gate.get(key=KEY + "\0", protocol="2").status != 200
    assert gate.log().count("***") > 3


def test_neither_a_referer_nor_an_error_page_takes_the_key_to_a_backend(start, backend):
    gate = start(
        location=ALL_SOURCES + "deny 127.0.0.2; error_page 403 /page;",
        server="location /page { proxy_pass http://scrapers; }",
    )
    gate.expect("access forbidden")

    gate.get(headers={"Referer": f"http://gate/?token={KEY}"})
    gate.get(source="127.0.0.2")

    assert [SECRET in seen.head for seen in backend.seen] == [False, False]


def test_a_query_key_is_gone_before_a_rewrite_can_copy_it(start, backend):
    gate = start(
        mode=None,
        server="""
            if ($request_uri ~ never) { return 418; }
            location / {
                scrapegate on;
                scrapegate_key_from query=token;
                set $copy $args;
                proxy_set_header X-Copy $copy;
                proxy_pass http://scrapers$request_uri;
            }""",
    )

    assert gate.get(f"/a?token={KEY}&x=1", None).status == 200
    assert (backend.seen[0].target, backend.seen[0].headers["x-copy"]) == ("/a?x=1", "x=1")


def test_key_pass_leaves_the_key_for_the_backend(start, backend):
    gate = start(location=ALL_SOURCES + "scrapegate_key_pass on;")

    assert gate.get(f"/?token={KEY}").status == 200
    assert (backend.seen[0].target, backend.seen[0].headers["x-api-key"]) == (f"/?token={KEY}", KEY)


def test_a_bearer_token_without_the_prefix_belongs_to_the_backend(start, backend):
    gate = start()

    assert gate.get(headers={"Authorization": "Bearer jwt"}).status == 200
    assert backend.seen[0].headers["authorization"] == "Bearer jwt"
    assert gate.get(key=None, headers={"Authorization": "Bearer jwt"}).code == "API_KEY_MISSING"


def test_basic_is_offered_where_it_is_a_source(start):
    answer = start(location="scrapegate_key_from basic;").get(key=None)

    assert ("www-authenticate", 'Basic realm="api"') in answer.fields


def test_an_imported_key_may_have_any_form(start):
    data = accounts()
    data["workspaces"]["acme"]["keys"].append(key_entry("clé+/= 9", "old"))
    gate = start(accounts=data, location=ALL_SOURCES)

    assert gate.get(key="clé+/= 9").status == 200
    assert gate.get("/?token=cl%C3%A9+/=%209", None).status == 200


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_odd_credentials(start, backend, protocol):
    gate = start(location=ALL_SOURCES)
    cases = [
        ("/", {"X-Api-Key": ""}, "API_KEY_MISSING"),
        ("/?token", {}, "API_KEY_MISSING"),
        ("/?token=&&=", {"Authorization": "Bearer"}, "API_KEY_MISSING"),
        ("/", {"Authorization": "Basic"}, "API_KEY_MISSING"),
        ("/", {"Authorization": basic(":")}, "API_KEY_MISSING"),
        ("/", {"Sec-WebSocket-Protocol": ", ,"}, "API_KEY_MISSING"),
        ("/", {"Authorization": "Basic !!!"}, "API_KEY_INVALID"),
        ("/", {"X-Api-Key": "k" * 8000}, "API_KEY_INVALID"),
        ("/", {"X-Api-Key": "sk_ключ"}, "API_KEY_INVALID"),
        ("/", {"X-Api-Key": b"\xff\xfe\x01"}, "API_KEY_INVALID"),
        ("/", {"X-Api-Key": KEY.upper()}, "API_KEY_INVALID"),
        ("/?token=%00%zz%", {}, "API_KEY_INVALID"),
        ("/", [("X-Api-Key", KEY), ("X-Api-Key", SECOND_KEY)], "CREDENTIALS_CONFLICT"),
        (f"/?token={WRONG_KEY}", {"X-Api-Key": KEY}, "CREDENTIALS_CONFLICT"),
    ]

    for path, headers, code in cases:
        assert gate.get(path, None, headers, protocol=protocol).code == code, (path, headers)

    assert backend.seen == []
    assert gate.get(f"/?token={KEY}", "", protocol=protocol).status == 200


def test_lookup_and_public_routes(start_either, backend):
    gate = start_either(
        accounts=accounts(concurrency=0),
        server="""
            scrapegate_response_limit 10;
            location /lookup { scrapegate lookup; proxy_pass http://scrapers; }
            location /public { scrapegate public; proxy_pass http://scrapers; }""",
    )

    assert gate.get().code == "CONCURRENCY_LIMIT_EXCEEDED"
    assert len(gate.get("/lookup?size=50").body) == 50
    assert gate.get("/lookup", key=None).code == "API_KEY_MISSING"
    assert len(gate.get("/public?size=50", key=None).body) == 50
    assert gate.get("/public").status == 200
    assert gate.get("/public", key=WRONG_KEY).code == "API_KEY_INVALID"
