"""scrapegate_outcome: what the target answered, and what is charged for it."""

import gzip
import json
import time
from email.utils import formatdate

import pytest

from harness.gate import KEY, PROTOCOLS, accounts
from harness.scripted import ABORT, PAUSE, ScriptedBackend, encode
from harness.system import ROOT, free_port, wait_for
from harness.tickets import ticket

MIB = 1 << 20
PRICE = 10
FIELDS = "scrapegate_outcome status=data.status ok=success retry_after=data.retry-after;"
HEADERS = "scrapegate_outcome status=header:X-Code retry_after=header:X-Wait;"
OWN = "scrapegate_outcome status=backend retry_after=backend;"
LIST = """scrapegate_check_count urls min=1 max=100; scrapegate_cost 2 per=urls;
    scrapegate_outcome status=results[].status ok=results[].success;"""
FIVE = {"urls": list("abcde")}
LINES = {"kind": "application/x-ndjson", "framing": "chunked"}
FRAMINGS = ["length", "chunked", "close"]
UNBUFFERED = "proxy_buffering off;"
CACHE = "proxy_cache answers; proxy_cache_valid any 1h;"
HTTP = f"""include {ROOT}/conf/ledger.conf; access_log ledger.json scrapegate_ledger;
    proxy_cache_path cache keys_zone=answers:1m; scrapegate_cost {PRICE};"""


def page(status, size=0, **more):
    """With the status at its very end. `size` is that of the whole answer."""
    answer = {**more, "data": {"html": "", "status": status}}
    answer["data"]["html"] = "x" * (size - len(encode(answer)))
    return answer


def results(*statuses):
    return {"results": [{"success": status != 0, "status": status} for status in statuses]}


def line(status, **more):
    return encode({**more, "status": status}) + b"\n"


def locations(routes):
    return "".join(
        f"location /{name} {{ scrapegate on; {directives} proxy_pass http://scrapers; }}"
        for name, directives in routes.items()
    )


class Customer:
    """Checks each request's line of the ledger against the balance, which only Redis has."""

    def __init__(self, gate, backend):
        self.gate, self.backend, self.lines, self.left = gate, backend, 0, 10**6
        self.metered = bool(gate.settings["redis"])

    def balance(self):
        return int(self.gate.get("/balance").headers["x-credits-remaining"])

    def billed(self):
        """The outcome, the target's status and the charge of the request that has ended."""
        self.lines += 1
        wait_for(lambda: self.gate.log("ledger.json").count("\n") >= self.lines, "the ledger")
        entry = json.loads(self.gate.log("ledger.json").splitlines()[self.lines - 1])
        self.left -= entry["cost"]
        wait_for(lambda: not self.metered or self.balance() == self.left, f"{self.left} credits")
        return entry["outcome"], int(entry["target_status"] or 0), entry["cost"]

    def send(self, path, **options):
        headers = {"Content-Type": "application/json", **options.pop("headers", {})}
        return self.gate.send(path, headers=headers, body=encode(FIVE), **options)

    def fetch(self, path, **options):
        return self.gate.post(FIVE, path, **options)

    def scrape(self, path, says=None, **options):
        """The answer must pass unchanged, and give its charge as its cost unless it `says` more."""
        self.answer = answer = self.fetch(path, **options)
        billed = self.billed()
        assert answer.complete
        assert answer.body == self.backend.body
        if self.metered:
            assert int(answer.headers["x-request-cost"]) == (says or billed[2])
        return billed


@pytest.fixture
def backend(running):
    return running(ScriptedBackend())


@pytest.fixture
def customer_of(start_node, backend):
    def new(routes, starter=start_node, server=""):
        server += """location /balance { scrapegate on; scrapegate_cost 0; access_log off;
            root .; try_files /nginx.conf =404; }"""
        metered = starter.__qualname__.split(".")[0] != "start"
        plan = accounts(rate="100000/10s", **({"monthly_credits": 10**6} if metered else {}))
        gate = starter(accounts=plan, http=HTTP, server=server + locations(routes))
        gate.expect("prematurely", "connect")
        return Customer(gate, backend)

    return new


def test_only_a_target_that_answered_well_is_charged(start_either, customer_of, backend):
    own_list = FIELDS + "scrapegate_charge_on 200 403;"
    customer = customer_of({"json": FIELDS, "own": own_list, "list": LIST}, start_either)

    for body, status, billed in [
        (page(200), 200, ("ok", 200, PRICE)),
        (page(404), 200, ("ok", 404, PRICE)),
        *[(page(code), 200, ("blocked", code, 0)) for code in (401, 403, 429, 503)],
        (page("429"), 200, ("blocked", 429, 0)),
        (page(500), 200, ("failed", 500, 0)),
        (page(200, success=False), 200, ("failed", 200, 0)),
        (page(None, success=False), 200, ("failed", 0, 0)),
        (page(None), 200, ("ok", 0, PRICE)),
        (page(None), 429, ("blocked", 0, 0)),
        (page(200), 500, ("failed", 200, 0)),
        (page(429), 500, ("blocked", 429, 0)),
    ]:
        backend.will_send(body, status=status)
        assert customer.scrape("/json") == billed, body
        assert customer.answer.status == status

    for code, billed in [(403, ("ok", 403, PRICE)), (404, ("failed", 404, 0))]:
        backend.will_send(page(code))
        assert customer.scrape("/own") == billed

    for body, billed in [
        (results(200, 403, 200, 0, 404), ("ok", 200, 6)),
        (results(200, 200), ("ok", 200, 4)),
        (results(*[200] * 9), ("ok", 200, 10)),
        (results(500, 429, 403), ("blocked", 403, 0)),
        (results(), ("failed", 0, 0)),
        ({}, ("ok", 0, 10)),
    ]:
        backend.will_send(body)
        assert customer.scrape("/list") == billed, body


def test_a_status_in_a_header_or_the_backends_own(customer_of, backend):
    hidden = HEADERS + "proxy_hide_header X-Code;"
    off = "scrapegate_outcome off;"
    customer = customer_of(
        {"hidden": hidden, "own": OWN, "off": off, "inherits": ""}, server=HEADERS
    )

    for path, status, headers, billed in [
        ("/inherits", 200, ["x-code: 403"], ("blocked", 403, 0)),
        ("/inherits", 200, ["X-Code: 404 Not Found"], ("ok", 404, PRICE)),
        ("/inherits", 200, ["X-Code: 403", "X-Code: 200"], ("ok", 0, PRICE)),
        ("/inherits", 200, ["X-Code: soon"], ("ok", 0, PRICE)),
        ("/hidden", 200, ["X-Code: 999"], ("failed", 999, 0)),
        ("/own", 429, [], ("blocked", 429, 0)),
        ("/own", 200, ["X-Code: 403"], ("ok", 200, PRICE)),
        ("/off", 200, ["X-Code: 403"], ("ok", 0, PRICE)),
        ("/off", 500, [], ("failed", 0, 0)),
    ]:
        backend.will_send(b"<html>", status=status, headers=headers, kind="text/html")
        assert customer.scrape(path) == billed, (path, headers)


def test_a_page_cannot_pass_for_the_field(customer_of, backend):
    customer = customer_of({"json": FIELDS})
    forged = {"success": False, "data": {"status": 403}}

    for body in [
        {"data": {"html": json.dumps(forged), "text": '"},"success":false,"x":{"\\'}},
        {"data": {"json": forged, "metadata": {"status": 403}, "Status": 403}, "data.status": 403},
        {"data": [{"status": 403}], "status": 403},
        {"data": {"status": ["403"]}},
        b'{"data":{"status":403,"status":200}}',
        b'{"data":{"status":200,"st\\u0061tus":403}}',
        b'{"data":{"status":403},"data":{}}',
        b'{"data":{"status":403}} and so on"}}',
        b'{"data":{"status":403},"html":"cut sho',
    ]:
        backend.will_send(body)
        assert customer.scrape("/json") == ("ok", 0, PRICE), body

    backend.will_send(forged, kind="text/html")
    assert customer.scrape("/json") == ("ok", 0, PRICE)
    backend.will_send(forged, status=206)
    assert customer.scrape("/json") == ("ok", 0, PRICE)
    backend.will_send(b'{"data":{"x":[NaN,"\xff",%s],"status":403}}' % (b"[" * 999 + b"]" * 999))
    assert customer.scrape("/json") == ("blocked", 403, 0)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_the_cost_is_exact_up_to_a_mebibyte_and_never_too_low(customer_of, backend, protocol):
    shown = FIELDS + "add_header X-Outcome $scrapegate_outcome;"
    customer = customer_of({"json": shown, "direct": FIELDS + UNBUFFERED})

    for framing in FRAMINGS:
        for size, says in [(MIB, None), (MIB + 1, PRICE), (5 * MIB, PRICE)]:
            backend.will_send(page(429, size), framing=framing)
            # The last byte may arrive together with the end, which makes the cost exact.
            answer = customer.fetch("/json", protocol=protocol)
            assert (answer.complete, answer.body == backend.body) == (True, True)
            assert customer.billed() == ("blocked", 429, 0)
            told = int(answer.headers["x-request-cost"]), answer.headers.get("x-outcome")
            assert told in [(0, "blocked"), (says, None)]

        backend.will_send(page(200, MIB), framing=framing)
        assert customer.scrape("/json", protocol=protocol) == ("ok", 200, PRICE)

        backend.will_send(page(429, MIB), framing=framing)
        says = None if framing == "length" else PRICE
        assert customer.scrape("/direct", says, protocol=protocol) == ("blocked", 429, 0)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_an_answer_that_was_held_ends_after_its_slot_is_free(start, relay, backend, protocol):
    reuse = 'proxy_set_header Connection "";'
    uncapped = FIELDS + reuse + "scrapegate_response_limit off;"
    gate = start(
        accounts=accounts(concurrency=1, rate="1000/10s"),
        redis=f"{relay.url} timeout=10s",
        http=HTTP,
        upstream="keepalive 4;",
        server=locations({"json": uncapped, "cached": uncapped + CACHE}),
    )
    relay.delay = 0.02
    clients = [gate.connect(protocol) for _ in range(3)]

    for path, framing in [("/json", "length"), ("/json", "chunked"), ("/cached", "length")]:
        backend.will_send(page(403, 99999), framing=framing)
        for client in clients:
            client.send("GET", path, [("X-Api-Key", KEY)])
            answer = client.answer()
            assert (answer.code, answer.complete, answer.body) == (200, True, backend.body)
    assert len(backend.seen) == 7
    assert backend.connections <= 2


def test_a_stream_is_not_delayed_and_pays_for_its_good_lines(start_either, customer_of, backend):
    customer = customer_of({"list": LIST + UNBUFFERED}, start_either)
    rest = [line(403), line(200, success=False), line(200), b'{"error":"x"}\n{"done":true}']
    backend.will_send(line(200, text="first"), PAUSE, *rest, **LINES)

    client = customer.send("/list")
    answer = client.head()
    assert b"first" in client.file.readline() + client.file.readline()
    client.file.readline()
    backend.release()
    assert client.answer(answer).complete
    assert customer.billed() == ("ok", 200, 4)


@pytest.mark.parametrize("framing", FRAMINGS)
def test_a_slow_client_is_settled_at_the_backends_end(customer_of, backend, framing):
    customer = customer_of({"json": FIELDS + "scrapegate_response_limit off;"})
    backend.will_send(page(403, 24 * MIB), framing=framing)

    client = customer.send("/json")
    answer = client.head()
    assert answer.headers["x-request-cost"] == str(PRICE)
    wait_for(lambda: customer.balance() == customer.left, "the reservation to be given back")
    assert customer.gate.log("ledger.json") == ""
    assert "buffered to a temporary file" in customer.gate.log()
    assert client.answer(answer).body == backend.body
    assert customer.billed() == ("blocked", 403, 0)


@pytest.mark.parametrize("protocol", ["1.1", "2"])
def test_a_hang_up_makes_nothing_free_that_was_not_read(customer_of, backend, protocol):
    customer = customer_of({"json": FIELDS, "list": LIST + UNBUFFERED})
    body = encode(page(403, 2 * MIB))

    for path, pieces, options, billed in [
        ("/json", [body[:9000], PAUSE, body[9000:]], {}, ("ok", 0, PRICE)),
        ("/json", [body[:9000], PAUSE], {"framing": "chunked"}, ("ok", 0, PRICE)),
        ("/list", [line(403) + b'{"html":"got it', PAUSE], LINES, ("ok", 0, 8)),
    ]:
        backend.will_send(*pieces, **options)
        client = customer.send(path, protocol=protocol)
        backend.wait_active(1)
        wait_for(lambda: backend.seen[-1].sent and not unread(backend.port), "the gate to read")
        client.close()
        assert customer.billed() == billed
        backend.wait_active(0)


def unread(port):
    """Whether bytes from that port have yet to be read by their receiver."""
    with open("/proc/net/tcp") as table:
        rows = [row.split() for row in table]
    open_ones = [row for row in rows if row[3] == "01" and f":{port:04X}" in row[1] + row[2]]
    return any(row[4] != "00000000:00000000" for row in open_ones)


@pytest.mark.parametrize("buffering", ["", UNBUFFERED], ids=["buffered", "unbuffered"])
def test_answers_that_are_cut_or_broken_off(customer_of, backend, buffering):
    cap = buffering + "scrapegate_response_limit 20000"
    routes = {"cut": f"{FIELDS}{cap};", "error": f"{FIELDS}{cap} exceed=error;"}
    routes |= {"list": f"{LIST}{cap};", "late": FIELDS + buffering + "scrapegate_deadline 1s;"}
    customer = customer_of(routes)

    for framing in FRAMINGS:
        for path, body, billed in [
            ("/cut", page(403, 20001 + len("403}}")), ("ok", 0, PRICE)),
            ("/cut", {"data": {"status": 403, "html": "x" * MIB}}, ("blocked", 403, 0)),
            ("/list", {"results": [{"status": 403}, {"html": "x" * MIB}]}, ("ok", 0, 8)),
        ]:
            backend.will_send(body, framing=framing)
            answer = customer.fetch(path)
            assert answer.complete and answer.body == backend.body[:20000]
            assert "x-response-truncated" in answer.headers | answer.trailers
            assert customer.billed() == billed

    backend.will_send(page(200, MIB))
    assert customer.fetch("/error").code == "TARGET_RESPONSE_TOO_LARGE"
    assert customer.billed() == ("failed", 0, 0)

    backend.will_send(page(200, MIB), framing="chunked")
    answer = customer.fetch("/error")
    assert (answer.complete, answer.body) == (False, backend.body[:20000])
    assert customer.billed() == ("ok", 0, PRICE)

    for path, end, billed in [
        ("/cut", ABORT, ("failed", 0, 0)),
        ("/late", PAUSE, ("ok", 0, PRICE)),
    ]:
        backend.will_send(b'{"data":{"html":"' + b"x" * 9000, end, framing="chunked")
        answer = customer.fetch(path)
        assert (answer.status, answer.complete) == (200, False)
        assert answer.body and backend.body.startswith(answer.body)
        assert customer.billed() == billed


def test_gzip_is_not_asked_for_but_is_read(customer_of, backend):
    zipped = FIELDS + "gzip on; gzip_types application/json;"
    customer = customer_of({"json": FIELDS + "scrapegate_response_limit off;", "zip": zipped})
    packed = gzip.compress(encode(page(429, 3 * MIB)))

    for body, coding, billed in [
        (packed, "gzip", ("blocked", 429, 0)),
        (packed[:-40], "gzip", ("ok", 0, PRICE)),
        (encode(page(429)), "gzip", ("ok", 0, PRICE)),
        (encode(page(429)), "br", ("ok", 0, PRICE)),
        (gzip.compress(encode(page(429, 33 * MIB)), 1), "gzip", ("ok", 0, PRICE)),
    ]:
        backend.will_send(body, headers=[f"Content-Encoding: {coding}"])
        assert customer.scrape("/json", headers={"Accept-Encoding": "gzip"}) == billed
        assert backend.seen[-1].headers["accept-encoding"] == "identity"

    backend.will_send(page(429, 99999))
    answer = customer.fetch("/zip", headers={"Accept-Encoding": "gzip"})
    assert gzip.decompress(answer.body) == backend.body
    assert customer.billed() == ("blocked", 429, 0)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_answers_without_a_body(customer_of, backend, protocol):
    both = "scrapegate_outcome status=header:X-Code ok=success;"
    customer = customer_of({"json": both})

    for method, status, body in [("HEAD", 200, {}), ("GET", 204, b""), ("GET", 200, b"")]:
        for code, billed in [(403, ("blocked", 403, 0)), (200, ("ok", 200, PRICE))]:
            backend.will_send(body, status=status, headers=[f"X-Code: {code}"])
            answer = customer.gate.get("/json", method=method, protocol=protocol)
            assert answer.complete and answer.headers["x-request-cost"] == str(billed[2])
            assert customer.billed() == billed

    backend.will_send(b"", framing="chunked")
    assert customer.scrape("/json", protocol=protocol) == ("ok", 0, PRICE)


def test_a_websocket_is_charged_for_its_handshake(customer_of):
    upgrade = "proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection upgrade;"
    customer = customer_of({"socket": FIELDS + upgrade})
    path = "/socket?header=Content-Type:application/json"
    client = customer.gate.send(path, headers={"Upgrade": "websocket", "Connection": "upgrade"})
    assert client.head().status == 101
    client.sock.sendall(line(403))
    assert client.file.readline() == line(403)
    client.close()
    assert customer.billed() == ("ok", 0, PRICE)


@pytest.mark.parametrize("reading", ["sendfile on;", "aio threads;"])
def test_an_answer_from_the_cache_is_charged_alike(customer_of, backend, reading):
    cache = CACHE + "proxy_cache_methods POST; add_header X-Cache $upstream_cache_status;"
    customer = customer_of({"json": FIELDS + cache + reading})

    for size, says in [(100, None), (MIB, None), (3 * MIB, PRICE)]:
        for status, billed in [(429, ("blocked", 429, 0)), (200, ("ok", 200, PRICE))]:
            backend.will_send(page(status, size), headers=["Accept-Ranges: bytes"])
            for state in ("MISS", "HIT"):
                path = f"/json/{size}/{status}"
                assert customer.scrape(path, says, headers={"Range": "bytes=1-9"}) == billed
                assert customer.answer.headers["x-cache"] == state


def test_error_pages_and_redirects(customer_of, backend):
    intercept = "proxy_intercept_errors on; error_page 429 500 = "
    down = f"location /down {{ scrapegate on; {OWN} proxy_pass http://127.0.0.1:{free_port()}; }}"
    server = f"""{down}
        location @sorry {{ default_type application/json; return 200 '{json.dumps(page(200))}'; }}
        location /file {{ internal; default_type application/json; alias result; }}
        location @again {{ scrapegate on; {FIELDS} proxy_pass http://scrapers; }}"""
    routes = {"sorry": f"{OWN}{intercept}@sorry;", "again": f"{OWN}{intercept}@again;"}
    customer = customer_of(routes | {"json": FIELDS}, server=server)

    backend.will_send(page(200), status=429)
    assert customer.scrape("/sorry") == ("blocked", 429, 0)
    backend.will_send(page(403), status=500)
    assert customer.scrape("/again") == ("blocked", 403, 0)

    assert customer.fetch("/down").code == "UPSTREAM_UNAVAILABLE"
    assert customer.billed() == ("failed", 0, 0)

    backend.will_send(page(403, 99999), headers=["X-Accel-Redirect: /file"])
    (customer.gate.directory / "result").write_bytes(backend.body)
    assert customer.scrape("/json") == ("blocked", 403, 0)

    assert customer.gate.get("/json", key=None).status == 401
    assert customer.billed() == ("", 0, 0)


def test_a_dry_run_and_a_route_without_slots_report_too(customer_of, start, backend):
    routes = {
        "dry": FIELDS + "scrapegate_dry_run all;",
        "free": FIELDS + "scrapegate_concurrency off;",
    }
    customer = customer_of(routes, start)

    for path in routes:
        for framing in FRAMINGS:
            backend.will_send(page(429, 99999), framing=framing)
            assert customer.scrape(f"/{path}") == ("blocked", 429, 0)


def test_a_cost_that_the_backend_states_is_not_divided(customer_of, backend):
    customer = customer_of({"list": LIST.replace("per=urls", "per=urls header=X-Request-Cost")})

    for body, billed in [(results(200, 403), ("ok", 200, 7)), (results(403), ("blocked", 403, 0))]:
        backend.will_send(body, headers=["X-Request-Cost: 7"])
        assert customer.scrape("/list") == billed


def test_what_a_runner_is_told(start_jobs, backend):
    routes = {"json": FIELDS, "header": HEADERS, "free": "scrapegate_charge_on 200;"}
    settings = {"backend": backend.port, "http": f"scrapegate_cost {PRICE};"}
    gate = start_jobs(None, settings, runner=False, server=locations(routes)).gate
    names = ["x-scrapegate-outcome", "x-scrapegate-target-status", "x-scrapegate-retry-after"]
    forged = [f"{name}: 1" for name in names]

    def told(path, **options):
        answer = gate.post({}, path, ticket(), key=None, **options)
        assert answer.complete and answer.body == backend.body
        parts = answer.headers, answer.trailers
        return [[part.get(name) for name in [*names, "x-request-cost"]] for part in parts]

    def throttled(size, wait):
        return {"data": {"Retry-After": wait, "html": "x" * size, "status": 429}}

    nothing, blocked = [None] * 4, ["blocked", "429", "8", "0"]

    backend.will_send(throttled(99999, 7.5), headers=forged)
    assert told("/json") == [blocked, nothing]
    backend.will_send({}, headers=["X-Code: 429", "X-Wait: 8"])
    assert told("/header") == [blocked, nothing]
    backend.will_send({}, status=202)
    assert told("/free") == [[None, None, None, "0"], nothing]

    for framing in FRAMINGS:
        for protocol in ("1.1", "2"):
            backend.will_send(throttled(3 * MIB, "8"), headers=forged, framing=framing)
            assert told("/json", protocol=protocol) == [[None, None, None, "10"], blocked]

    backend.will_send(page(200, 3 * MIB))
    assert told("/json")[1] == ["ok", "200", None, "10"]

    backend.will_send(throttled(11 * MIB, "8"))
    answer = gate.post({}, "/json", ticket(), key=None)
    assert (answer.complete, len(answer.body)) == (True, 10 * MIB)
    assert answer.trailers == {"x-request-cost": "10", "x-scrapegate-outcome": "ok"}

    backend.will_send(throttled(3 * MIB, "8"))
    assert told("/json", protocol="1.0") == [[None, None, None, "10"], nothing]

    backend.will_send(throttled(0, formatdate(time.time() + 600, usegmt=True)))
    assert 570 <= int(told("/json")[0][2]) <= 600
    backend.will_send(throttled(0, formatdate(0, usegmt=True)))
    assert told("/json")[0] == ["blocked", "429", None, "0"]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("code=a", "it must be status=SOURCE, ok=FIELD or retry_after=SOURCE"),
        ("off ok=a", "it must be status=SOURCE"),
        ("status=", "a field of the answer is a path"),
        ("status=query:a", "a field of the answer is a path"),
        ("ok=header:X-Ok", "a field of the answer is a path"),
        ("status=header:", "it must name a header"),
        ("status=backend status=a", "two that are both fields"),
        ("status=a status=b status=c", "two that are both fields"),
        ("status=a status=b[].c", "not in the same list"),
        ("status=a[].b ok=c[].d", "has fields in different lists"),
        ("ok=a ok=b", 'more than one "ok="'),
        ("retry_after=backend retry_after=a", 'more than one "retry_after="'),
        ("ok=a; scrapegate_outcome off", "is duplicate"),
    ],
)
def test_a_bad_directive_is_explained(new_gate, arguments, complaint):
    assert complaint in new_gate(location=f"scrapegate_outcome {arguments};").check()
