"""scrapegate_set_field: the backend gets the field, and the rules see what the backend gets."""

import json
import random
from urllib.parse import parse_qsl

import pytest

from harness.gate import KEY, PROTOCOLS, accounts
from harness.system import free_port, wait_for

BAD, UNREADABLE = "VALIDATION_FAILED", "INVALID_BODY"
FORM = {"Content-Type": "application/x-www-form-urlencoded"}
LARGE = "client_max_body_size 25m;"


@pytest.fixture
def forwarded(backend):
    """The body that reached the backend for an answer, or else the refusal."""
    return lambda answer: backend.seen[-1].body.decode() if answer.status == 200 else answer.code


def test_a_member_is_added_or_replaced_and_no_other_byte_changes(start, forwarded):
    gate = start(location="scrapegate_set_field a 1; scrapegate_set_field b two if_absent;")
    cases = {
        "{}": '{"a":1,"b":"two"}',
        '\ufeff { "x" : 1.10 }\r\n': '\ufeff { "x" : 1.10 ,"a":1,"b":"two"}\r\n',
        '{"b": false, "a": {"a": [2]}, "x": {"a": 3}}': '{"b": false, "a": 1, "x": {"a": 3}}',
        '{"b":null,"\\u0061":null}': '{"b":"two","\\u0061":1}',
        '{"B":3}': '{"B":3,"a":1,"b":"two"}',
        '{"A":2}': BAD,
        '{"a":2,"A":null}': BAD,
        '[["a",2]]': BAD,
        "": BAD,
        '{"a":2,"a":3}': UNREADABLE,
        '{"a":2': UNREADABLE,
        "a=2": UNREADABLE,
    }

    assert {body: forwarded(gate.post(body)) for body in cases} == cases
    assert forwarded(gate.get()) == ""


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("padding", [0, 7000, 100_000, 5_000_000])
def test_bodies_of_any_size_and_a_second_server(start, backend, protocol, padding):
    """nginx sends the body again for the next server."""
    servers = f"server 127.0.0.1:{backend.port} max_fails=0;" * 2
    gate = start(
        mode=None,
        http=f"upstream two {{ {servers} }} {LARGE} proxy_next_upstream http_503 non_idempotent;",
        server="scrapegate on; scrapegate_set_field a 1; scrapegate_set_field z 2;"
        "location / { proxy_pass http://two; }",
    )
    text = '{"x": "%s", "a": %s, "y": "%s"%s}'
    body = text % ("é" * (padding // 2), json.dumps(["old"] * (padding // 50)), "y" * padding, "")
    expected = text % ("é" * (padding // 2), 1, "y" * padding, ',"z":2')

    for chunked in (False, True):
        assert gate.post(body, "/?status=503", protocol=protocol, chunked=chunked).status == 503

    assert [seen.body == expected.encode() for seen in backend.seen] == [True] * 4


@pytest.mark.parametrize(
    "setting",
    [
        "client_body_buffer_size 10m;",
        "client_body_in_file_only clean;",
        "proxy_request_buffering off;",
    ],
)
def test_wherever_nginx_keeps_the_body(start, backend, setting):
    gate = start(
        location=f"{LARGE} {setting} scrapegate_set_field a 1;"
        "proxy_set_header X-Length $content_length;"
    )

    for text in ("", "x" * 2_000_000):
        assert gate.post({"a": "old", "x": text}).status == 200
        seen = backend.seen[-1]
        assert (seen.json, int(seen.headers["x-length"])) == ({"a": 1, "x": text}, len(seen.body))


def test_variables_stay_text(start, backend):
    gate = start(
        location="""
            scrapegate_set_field text 'a"$http_x_a';
            scrapegate_set_field bare $http_x_a;
            scrapegate_set_field tree '{"who": ["$scrapegate_workspace", "<${http_x_a}>"], "n": 1}';
            scrapegate_set_field query:q $http_x_a;
            scrapegate_set_field query:tree '{"a":"$http_x_a"}';"""
    )
    pieces = [
        '"',
        "\\",
        '","admin":true,"',
        "}",
        "&b=1",
        "%22",
        "+",
        "#",
        ";",
        "7",
        "null",
        "\tx",
        "$",
    ]
    chance = random.Random(1)

    for _ in range(100):
        text = "".join(chance.choices(pieces, k=chance.randint(1, 4))).strip()
        assert gate.post({}, headers={"X-A": text}).status == 200

        seen = backend.seen[-1]
        query = dict(parse_qsl(seen.target.partition("?")[2]))
        tree = {"who": ["acme", f"<{text}>"], "n": 1}
        assert seen.json == {"text": f'a"{text}', "bare": text, "tree": tree}
        assert (query.pop("q"), json.loads(query.pop("tree")), query) == (text, {"a": text}, {})


def test_a_variable_that_is_no_number_or_no_text(start, forwarded):
    gate = start(location="scrapegate_set_field n $arg_n number; scrapegate_set_field t $uri;")

    assert forwarded(gate.post({}, "/?n=-1.5")) == '{"n":-1.5,"t":"/"}'
    for query in ("n=", "n=true", 'n=1,"a":2', "n=01"):
        assert gate.post({}, f"/?{query}").code == BAD, query
    assert gate.post({}, "/%ff?n=1").code == BAD


def test_rules_and_prices_see_the_result(start_either, forwarded):
    gate = start_either(
        accounts=accounts(concurrency=5),
        location="""
            scrapegate_set_field n $scrapegate_job_slots if_absent number;
            scrapegate_set_field urls[] from=url if_absent;
            scrapegate_set_field forced 1;
            scrapegate_check_number n max=10 required;
            scrapegate_check_number forced max=1;
            scrapegate_target urls[];
            scrapegate_cost 1 per=n per=urls[];
            add_header X-Cost $scrapegate_cost;""",
    )

    default = gate.post({"url": "a.test", "forced": 99})
    assert json.loads(forwarded(default)) == {
        "url": "a.test",
        "forced": 1,
        "n": 3,
        "urls": ["a.test"],
    }
    assert default.headers["x-cost"] == "3"
    assert gate.post({"n": 10, "url": "x", "urls": ["a.test", "b.test"]}).headers["x-cost"] == "20"
    assert gate.post({"n": 11}).code == gate.post({"url": "http://10.0.0.1"}).code == BAD


@pytest.mark.parametrize("rewrite", ["", "rewrite ^/(.*) /$1 break;"])
def test_the_query(start, backend, rewrite):
    gate = start(
        location=f"""{rewrite}
            scrapegate_key_from query=token header=x-api-key;
            scrapegate_fields_in query;
            scrapegate_set_field a "x y";
            scrapegate_set_field b 2 if_absent;
            scrapegate_check_number b max=5;"""
    )
    cases = {
        "/p": "/p?b=2&a=x%20y",
        f"/p?token={KEY}": "/p?b=2&a=x%20y",
        "/p?u=%2f+&a=1&b=5&%61=2": "/p?a=x%20y&u=%2f+&b=5",
        "/p?B=3": "/p?b=2&a=x%20y&B=3",
        "/p?b=6": BAD,
        "/p?A=1": BAD,
        "/p?a[]=1": BAD,
        "/p?x=1;a=1": BAD,
    }

    def target(answer):
        return backend.seen[-1].target if answer.status == 200 else answer.code

    assert {path: target(gate.get(path)) for path in cases} == cases


def test_a_backend_that_reads_several_places(start, backend):
    gate = start(
        location="scrapegate_fields_in query json form;"
        "scrapegate_set_field a 1; scrapegate_set_field b 2 if_absent;"
    )

    def seen(answer):
        return (
            (backend.seen[-1].target, backend.seen[-1].body)
            if answer.status == 200
            else answer.code
        )

    assert seen(gate.get()) == ("/?b=2&a=1", b"")
    assert seen(gate.post({}, "/?a=9")) == ("/", b'{"a":1,"b":2}')
    assert seen(gate.post({}, "/?b=9")) == ("/?b=9", b'{"a":1}')
    assert seen(gate.post("b=9", headers=FORM)) == ("/?a=1", b"b=9")
    assert seen(gate.post({}, headers={"Content-Type": "text/plain"})) == ("/?b=2&a=1", b"{}")
    assert seen(gate.post("a=9", headers=FORM)) == BAD


def test_a_member_only_for_requests_that_have_json(start, forwarded):
    gate = start(location="scrapegate_fields_in json query form; scrapegate_set_field json:a null;")

    assert forwarded(gate.post({"a": 1})) == '{"a": null}'
    assert forwarded(gate.post("b=1", headers=FORM)) == "b=1"
    assert forwarded(gate.post("")) == forwarded(gate.get()) == ""


def test_a_form_cannot_go_without_a_field_that_must_be_set(start):
    gate = start(location="scrapegate_fields_in json form; scrapegate_set_field a 1;")

    assert gate.post("b=1", headers=FORM).code == BAD


def test_the_backends_own_token_is_no_key_after_a_redirect(start, backend):
    gate = start(
        mode=None,
        server="""scrapegate on; scrapegate_key_from query=token;
            location / { scrapegate_set_field query:token own; try_files /none @next; }
            location @next { proxy_pass http://scrapers; }""",
    )

    assert gate.get(f"/?a=1&token={KEY}", key=None).status == 200
    assert backend.seen[0].target == "/?token=own&a=1"


def test_inner_levels_add_and_replace(start, forwarded):
    gate = start(
        http="scrapegate_set_field a 1; scrapegate_set_field b 1;",
        location="scrapegate_set_field b 2; scrapegate_set_field c 2;",
    )

    assert json.loads(forwarded(gate.post({}))) == {"a": 1, "b": 2, "c": 2}


@pytest.mark.parametrize("size", [0, 100_000])
def test_a_fallback_location_sets_its_own_value(start, backend, size):
    gate = start(
        mode=None,
        server=f"""scrapegate on;
            location / {{
                scrapegate_set_field a first;
                error_page 502 = @spare;
                proxy_pass http://127.0.0.1:{free_port()};
            }}
            location @spare {{ scrapegate_set_field a 2; proxy_pass http://scrapers; }}""",
    )
    gate.expect("connect.. failed")

    assert gate.post({"x": "x" * size}).status == 200
    assert backend.seen[0].json == {"x": "x" * size, "a": 2}


def test_a_dry_run_sets_fields_in_requests_that_it_would_refuse(start, forwarded):
    gate = start(
        accounts=accounts(rate="1/1m"),
        location="scrapegate_dry_run limits; scrapegate_set_field a 1;",
    )

    assert [forwarded(gate.post({})) for _ in range(2)] == ['{"a":1}'] * 2


def test_clients_may_leave_while_their_bodies_are_copied(start, backend):
    gate = start(location=f"{LARGE} scrapegate_set_field a 1;", workers=1)
    body = json.dumps({"x": "x" * 10_000_000}).encode()

    for client in [gate.send(body=body) for _ in range(10)]:
        client.close()

    wait_for(lambda: gate.post({}).headers.get("concurrency-remaining") == "4")
