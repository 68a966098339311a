"""No spelling gets a value past a rule or a price, and ordinary ones all get one verdict."""

import gzip
import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness.gate import PROTOCOLS, accounts
from harness.system import wait_for

BAD, UNREADABLE = "VALIDATION_FAILED", "INVALID_BODY"
FORM = {"Content-Type": "application/x-www-form-urlencoded"}
MULTIPART = {"Content-Type": "multipart/form-data; boundary=B"}
LIMIT = """
    scrapegate_check_number limit min=1 max=100 default=50;
    scrapegate_cost 1 per=limit;
    add_header X-Cost $scrapegate_cost;
    client_max_body_size 25m;
"""


def verdict(answer):
    """The price, or the refusal."""
    return int(answer.headers["x-cost"]) if answer.status == 200 else answer.code


def parts(*pairs, disposition=""):
    head = f'--B\r\nContent-Disposition: form-data; name="{{}}"{disposition}\r\n\r\n{{}}\r\n'
    return "".join(head.format(*pair) for pair in pairs) + "--B--\r\n"


def test_json_spellings(start):
    gate = start(location=LIMIT)
    cases = {
        '{"limit": 100}': 100,
        '{"limit": 1e2}': 100,
        '{"limit": 2.1}': 3,
        '{"limit": " 7 "}': 7,
        '{"limit": null}': 50,
        '{"other": {"limit": 999}}': 50,
        '{"LIMIT": 2}': 50,
        '[{"limit": 2}]': BAD,
        r'{"l\u0069mit": 4}': 4,
        '{"limit": 101}': BAD,
        '{"limit": 1e9}': BAD,
        '{"limit": 1e999}': BAD,
        '{"limit": 99999999999999999999999}': BAD,
        '{"limit": "99999"}': BAD,
        '{"limit": "99999e-3"}': BAD,
        '{"limit": "0x10"}': BAD,
        '{"limit": ""}': BAD,
        '{"limit": true}': BAD,
        '{"limit": [5]}': BAD,
        '{"limit": 1, "Limit": 999}': BAD,
        '[{"limit": 999}]': BAD,
        r'{"\u006cimit": 999}': BAD,
        r'{"limit\u0000x": 999}': BAD,
        '{"limit": 1, "limit": 100}': UNREADABLE,
        r'{"limit": 1, "l\u0069mit": null}': UNREADABLE,
        '{"limit": 1} {"limit": 999}': UNREADABLE,
        '{"limit": 1\0}': UNREADABLE,
        '{"limit": 1,}': UNREADABLE,
        "{limit: 999}": UNREADABLE,
        "limit=5": UNREADABLE,
        b'{"li\xffmit": 999}': UNREADABLE,
        '{"limit": 999}'.encode("utf-16"): UNREADABLE,
    }

    assert {body: verdict(gate.post(body)) for body in cases} == cases


def test_decoys_and_disguises(start):
    gate = start(location=LIMIT)
    big, polyglot = '{"limit": 999}', '{"limit": 1, "x": "&limit=999&"}'

    assert verdict(gate.post({}, "/?limit=1")) == 50
    assert verdict(gate.post({"limit": 90}, "/?limit=1")) == 90
    for query in ("limit=999", "limit=1&LIMIT=999", "%6cimit=999", "limit[]=999", "+limit=999"):
        assert verdict(gate.post({"limit": 1}, f"/?{query}")) == BAD, query
    for kind in ("text/plain", "multipart/form-data; boundary=B", FORM["Content-Type"], None):
        assert verdict(gate.post(big, headers={"Content-Type": kind})) == BAD, kind
    assert verdict(gate.post(big, method="GET")) == BAD
    assert verdict(gate.post(polyglot)) == 1
    assert verdict(gate.post(polyglot, headers=FORM)) == UNREADABLE

    compressed = gate.post(gzip.compress(b"{}"), headers={"Content-Encoding": "gzip"})
    assert compressed.code == UNREADABLE and "compressed" in compressed.json["error"]["message"]
    utf7 = {"Content-Type": "application/json; charset=utf-7"}
    assert verdict(gate.post('{"+AGw-imit": 999}', headers=utf7)) == UNREADABLE


@pytest.mark.parametrize("padding", [0, 7000, 300000])
def test_ordinary_bodies_get_the_same_verdict_and_arrive_unchanged(start_either, backend, padding):
    gate = start_either(location=LIMIT)

    for limit, expected in ((100, 100), (101, BAD)):
        data = {"note": "é😀" + "x" * padding, "limit": limit}
        plain = json.dumps(data).encode()
        pretty = json.dumps(data, indent="\t", ensure_ascii=False).replace("\n", "\r\n").encode()
        for body, options in [
            (plain, {}),
            (pretty + b"\n", {}),
            (b"\xef\xbb\xbf" + plain, {}),
            (plain, {"headers": {"Content-Type": "Application/JSON; charset=UTF-8"}}),
            (plain, {"headers": FORM}),
            (plain, {"chunked": True}),
            (plain, {"protocol": "2"}),
            (plain, {"protocol": "2", "chunked": True}),
        ]:
            assert verdict(gate.post(body, **options)) == expected, options
            assert expected == BAD or backend.seen[-1].body == body


def test_the_query(start):
    gate = start(location=LIMIT + "scrapegate_fields_in query;")
    cases = {
        "limit=7": 7,
        "li%6Dit=%37": 7,
        "limit=1&limit=90&limit=2": 90,
        "Limit=1": 50,
        "limit]=1": BAD,
        "[limit]=90": BAD,
        "a&" * 999 + "limit=1": 1,
        "&" * 1000 + "limit=1": BAD,
        "limit=1&a=#&limit=999": BAD,
        "url=http://a.test/%3Blimit=999": 50,
        "limit=101": BAD,
        "limit": BAD,
        "a=1;limit=90": BAD,
    }

    assert {query: verdict(gate.get(f"/?{query}")) for query in cases} == cases
    assert verdict(gate.post({"limit": 1})) == 50
    assert verdict(gate.post({"limit": 999}, "/?limit=1")) == BAD
    assert verdict(gate.post("anything", "/?limit=1")) == 1


def test_forms(start):
    gate = start(location=LIMIT + "scrapegate_fields_in form;")
    sound = parts(("a", "x\r\n--C"), ("limit", 7))
    multipart = {
        sound: 7,
        "preamble\r\n" + sound + "epilogue": 7,
        sound.replace('"limit"', "limit"): 7,
        parts(("limit", 1), ("limit", 90)): 90,
        parts(("a", "x" * 100000), ("limit", 101)): BAD,
        parts(("LIMIT", 999)): BAD,
        parts(("limit", 1), disposition='; filename="f"'): BAD,
        parts(("a", 999), disposition="; name=limit"): UNREADABLE,
        parts(("a", 999), disposition="; name*=utf-8''limit"): UNREADABLE,
        parts(("limit", "OTk5"), disposition="\r\nContent-Transfer-Encoding: base64"): UNREADABLE,
        sound.replace("\r\n", "\n"): UNREADABLE,
        sound + parts(("limit", 999)): UNREADABLE,
        sound.removesuffix("--B--\r\n"): UNREADABLE,
    }

    assert {body: verdict(gate.post(body, headers=MULTIPART)) for body in multipart} == multipart
    assert verdict(gate.post("a=b&limit=7", headers=FORM)) == 7
    assert verdict(gate.post("limit=999")) == BAD
    assert verdict(gate.post({"limit": 999})) == BAD
    assert verdict(gate.post({"limit": 1})) == 50


def test_precedence_and_one_field_elsewhere(start):
    gate = start(
        location=LIMIT
        + "scrapegate_fields_in json query form; scrapegate_check_number query:t required;"
    )

    assert verdict(gate.post({"limit": 9}, "/?t=1&limit=2")) == 9
    assert verdict(gate.post({}, "/?t=1&limit=2")) == 2
    assert verdict(gate.post("limit=3", "/?t=1", FORM)) == 3
    assert gate.post({"t": 1}).json["error"]["message"] == "t is required."
    assert verdict(gate.post({"limit": 1}, "/?t=1", {"Content-Type": "text/plain"})) == UNREADABLE
    assert verdict(gate.post({"limit": 1}, "/?t=1", method="GET")) == UNREADABLE
    assert verdict(gate.post(b'{"a": "\xff&limit=1&", "limit": 999}', "/?t=1", FORM)) == UNREADABLE


def test_lists(start):
    gate = start(
        location="""
            scrapegate_check_count . min=2 max=3;
            scrapegate_check_number [].pages max=10 default=4;
            scrapegate_check_number [].n required;
            scrapegate_cost 2 per=[].pages;
            add_header X-Cost $scrapegate_cost;"""
    )
    item = {"n": 0, "pages": 10}

    assert verdict(gate.post([item, {"n": 0}, {"n": 0, "pages": 0}])) == 2 * (10 + 4 + 1)
    assert gate.post([item]).json["error"]["message"] == "Should be at least 2 inputs"
    for body in ([item] * 4, [item, {"pages": 1}], [item, {"n": 0, "pages": 11}], item, "null"):
        assert verdict(gate.post(body)) == BAD, body


def test_lists_in_forms(start):
    gate = start(
        location="""
            scrapegate_fields_in form;
            scrapegate_check_count urls max=3;
            scrapegate_check_number options.wait max=5;
            scrapegate_check_number max_depth max=5;
            scrapegate_cost 1 per=urls;
            add_header X-Cost $scrapegate_cost;"""
    )

    assert verdict(gate.post("urls=a&urls[]=b&urls%5B2%5D=c&options[wait]=5", headers=FORM)) == 3
    assert verdict(gate.post("urls=a&urls=b&urls=c&URLS=d", headers=FORM)) == BAD
    assert verdict(gate.post("urls[0][a]=1&urls[0][b]=1&urls[1][a]=1", headers=FORM)) == 2
    assert verdict(gate.post("max.depth=6", headers=FORM)) == BAD
    assert verdict(gate.post("options[wait]=6", headers=FORM)) == BAD


def test_forbidden_fields_accumulate_from_outer_levels(start):
    gate = start(
        http="scrapegate_check_absent proxy;", location="scrapegate_check_absent a.session;"
    )

    assert gate.post({"proxy": None, "a": {"b": 1}, "session": 1}).status == 200
    assert gate.post({"proxy": False}).json["error"]["details"] == {"field": "proxy"}
    assert gate.post({"A": {"ſession": {}}}).json["error"]["details"] == {"field": "a.session"}
    assert gate.get("/?proxy[host]=x").code == BAD


def test_targets(start, backend):
    gate = start(location="scrapegate_target url urls[];")

    assert gate.post({"url": "Example.com./a", "urls": ["http://example.com:81"]}).status == 200
    assert gate.logged(1)[0]["target"] == "example.com"
    for url in ("http://0x7f.1/", "localhost:80", "file:///etc/passwd", ["http://10.0.0.1"], 5):
        assert gate.post({"url": url}).code == BAD, url
    assert gate.post({"url": "a.test"}, "/?URL=http://[::1]/").code == BAD
    assert gate.post({"urls": "http://10.0.0.1"}).code == BAD
    details = gate.post({"urls": ["a.test", "http://10.0.0.1"]}).json["error"]["details"]
    assert (details, len(backend.seen)) == ({"field": "urls[]", "index": 1}, 1)

    gate.reload(location="scrapegate_target url; scrapegate_private_targets allow;")
    assert [gate.post({"url": url}).status for url in ("localhost", "raw:<p>")] == [200, 200]


def test_a_variable_as_the_target(start):
    gate = start(location="scrapegate_target $http_x_url;")

    codes = [gate.get(headers={"X-Url": url}).code for url in ("https://a.test", "127.1", "")]

    assert codes == [200, BAD, 200]

    gate.reload(location="scrapegate_target $arg_url;")
    assert gate.get("/?url=https%3A%2F%2Fa.test%2F").code == 200
    assert gate.get("/?url=http://10.0.0.1%2F@a.test").code == BAD


def test_a_path_that_a_backend_might_route_elsewhere(start, backend):
    gate = start(mode="public")

    for path in ("/a/..\\b", "/a/../b", "/a/%2e%2E%2fb", "/a/..;/b", "/a/.", "/a#b"):
        assert gate.get(path, key=None).code == BAD, path
    assert gate.get("/http://a.test/.../.b?c=/../\\", key=None).status == 200


def test_a_fallback_has_a_deadline_too(start):
    gate = start(
        location="error_page 504 = @spare;",
        server="scrapegate on; location @spare { proxy_pass http://scrapers; }",
        http="scrapegate_deadline 50ms;",
    )

    assert gate.get("/?hold").code == "UPSTREAM_TIMEOUT"


def test_the_windows_come_before_the_body(start_either):
    gate = start_either(accounts=accounts(rate="1/1m"), location=LIMIT)

    assert gate.post({"limit": 999}).code == BAD
    unsent = gate.send(method="POST", headers={"Content-Length": "1000"})
    assert unsent.answer().code == "RATE_LIMIT_EXCEEDED"


def test_a_chunked_body_over_the_cap_is_a_json_413(start):
    gate = start(location="scrapegate_check_absent a; client_max_body_size 1k;")
    gate.expect("too large")

    assert gate.post(" " * 2000, chunked=True).code == "REQUEST_TOO_LARGE"


def test_a_dry_run_reports_a_broken_rule(start, backend):
    gate = start(location=LIMIT + "scrapegate_dry_run limits;")

    assert gate.post({"limit": 999}).status == 200
    assert (gate.logged(1)[0]["gate"], backend.seen[0].body) == (BAD, b'{"limit": 999}')


def test_the_bounds_of_a_body(start):
    gate = start(location=LIMIT + "scrapegate_target urls[];")

    def message(body):
        answer = gate.post(body)
        return 200 if answer.status == 200 else answer.json["error"]["message"]

    assert message('{"a":' + "[" * 63 + "]" * 63 + "}") == 200
    assert "more than 64 levels" in message('{"a":' + "[" * 64 + "]" * 64 + "}")
    assert message({"a": [0] * 999998}) == 200
    assert "more than 1000000 values" in message({"a": [0] * 999999})
    assert message({"urls": [f"h{n % 50000}.test" for n in range(90000)]}) == 200
    assert "at most 50000 hosts" in message({"urls": [f"h{n}.test" for n in range(50001)]})


def test_many_hostile_bodies_at_once_take_little_memory(start):
    gate = start(location=LIMIT, workers=1)
    bodies = [b"[" + b"{}," * 8700000, b"[" * 26000000, b'["' + b"x" * 26000000] * 5

    with ThreadPoolExecutor(len(bodies)) as pool:
        assert {answer.code for answer in pool.map(gate.post, bodies)} == {UNREADABLE}

    status = Path(f"/proc/{gate.workers().pop()}/status").read_text()
    assert int(re.search(r"VmHWM:\s*(\d+)", status)[1]) < 150 * 1024


def test_clients_may_leave_while_their_bodies_wait(start_either, backend):
    gate = start_either(location=LIMIT, workers=1)
    body = json.dumps({"x": [0] * 900000}).encode()

    for client in [gate.send(body=body) for _ in range(12)]:
        client.close()

    wait_for(lambda: gate.post(body).headers.get("concurrency-remaining") == "4")


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("buffering", ["on", "off"])
def test_the_deadline(start_either, backend, buffering, protocol):
    gate = start_either(
        accounts=accounts(concurrency=1),
        location=f"scrapegate_deadline 500ms field=query:ms; proxy_buffering {buffering};",
    )

    shortened = gate.get("/?ms=50&delay=400", protocol=protocol)
    not_lengthened = gate.get("/?ms=999999&hold", protocol=protocol)
    begun = gate.get("/?ms=200&stall&framing=chunked&size=50000", protocol=protocol)

    assert (shortened.status, shortened.code, not_lengthened.status) == (
        504,
        "UPSTREAM_TIMEOUT",
        504,
    )
    assert (begun.status, begun.complete) == (200, False)
    assert gate.get().status == 200
    wait_for(lambda: backend.seen[1].dropped and backend.seen[2].dropped)


def test_a_deadline_does_not_count_against_the_backend(start, backend):
    gate = start(upstream=f"server 127.0.0.1:{backend.port};", location="scrapegate_deadline 50ms;")

    assert gate.codes(6, "/?hold") == ["UPSTREAM_TIMEOUT"] * 6
    assert len(backend.seen) == 6
