"""conf/cache.conf, $scrapegate_request_digest and "cached=": equal scrapes are rendered once."""

import re
import uuid

import pytest

from harness.admin import OPERATING
from harness.gate import KEY, OTHER_KEY, SECOND_KEY, accounts
from harness.jobs import Runner, urls
from harness.scripted import ABORT, PAUSE, ScriptedBackend
from harness.system import ROOT, wait_for

MIB = 1 << 20
PATH = "proxy_cache_path cache keys_zone=scrapes:1m; scrapegate_cost 10 cached=1;"
CACHE = f"include {ROOT}/conf/cache.conf; add_header X-Cache $upstream_cache_status always;"
PLAN = accounts(monthly_credits=10**6, rate="100000/10s", concurrency=20)
PAGE = {"url": "https://a.test/"}


def locations(**routes):
    return "".join(
        f"location /{name} {{ scrapegate on; {directives} proxy_pass http://scrapers; }}"
        for name, directives in routes.items()
    )


def billed(answer):
    return answer.headers.get("x-cache"), int(answer.headers["x-request-cost"])


@pytest.fixture
def cached(start_node):
    def new(server="", http="", **settings):
        return start_node(accounts=PLAN, http=PATH + http, server=CACHE + server, **settings)

    return new


def test_what_the_digest_covers(start):
    routes = locations(
        set="scrapegate_set_field id $request_id; scrapegate_set_field query:id $request_id;",
        passed="scrapegate_key_pass on;",
        named="scrapegate_target $http_x_url;",
        lookup="",
    ).replace("/lookup { scrapegate on", "/lookup { scrapegate lookup")
    http = """add_header X-Digest $scrapegate_request_digest; client_max_body_size 9m;
        scrapegate_key_from header=x-api-key query=token;"""
    gate = start(http=http, server=routes)

    def digest(*args, **options):
        return gate.get(*args, **options).headers["x-digest"]

    big = b"x" * (3 * MIB)
    different = [
        digest(),
        digest(key=OTHER_KEY),
        digest("/a"),
        digest("/?a"),
        digest(method="DELETE"),
        digest(body=b"a"),
        digest(body=b"a", headers={"Content-Type": "text/plain"}),
        digest(headers={"Accept": "image/png"}),
        digest(body=big + b"a"),
        digest(body=big + b"b"),
        *(digest("/named", headers={"X-Url": f"https://a.test/{page}"}) for page in "ab"),
    ]
    assert len(set(different)) == len(different)
    assert all(re.fullmatch("[0-9a-f]{64}", one) for one in different)

    assert digest(key=SECOND_KEY, headers={"Traceparent": "1"}) == different[0]
    assert digest(f"/?token={KEY}&a", key=None) == different[3]
    for way in [{"chunked": True}, {"protocol": "2"}, {"protocol": "2", "chunked": True}]:
        assert digest(body=b"a", **way) == different[5]
        assert digest(body=big + b"a", **way) == different[8]
    for page in (PAGE, PAGE | {"html": "x" * MIB}):
        assert len({gate.post(page, "/set").headers["x-digest"] for _ in range(2)}) == 1
    assert digest(f"/passed?token={KEY}", None) == digest(f"/passed?token={SECOND_KEY}", None)

    none = {digest("/lookup") for _ in range(2)}
    assert [one[:5] for one in none] == ["none-"] * 2


def test_equal_requests_of_a_workspace_are_rendered_once(cached, backend, redis):
    gate = cached(http="scrapegate_history;")
    path = f"/?hold&size={2 * MIB}&header=X-Request-Id:first&header=X-Request-Cost:99"
    clients = [gate.send(path, body=b"page") for _ in range(5)]
    wait_for(lambda: redis.leases() == 5, "all to be admitted")
    backend.wait_active(1)
    backend.release()

    answers = [client.answer() for client in clients]
    assert sorted(map(billed, answers)) == [("HIT", 1)] * 4 + [("MISS", 10)]
    assert {len(answer.body) for answer in answers} == {2 * MIB}
    assert (len(backend.seen), redis.credits()) == (1, (14, 0))
    for name in ("x-request-id", "x-ratelimit-remaining"):
        assert len({value for a in answers for n, value in a.fields if n == name}) == 5

    states = [gate.post(PAGE, key=key).headers["x-cache"] for key in (KEY, OTHER_KEY, SECOND_KEY)]
    assert states == ["MISS", "MISS", "HIT"]


def test_the_history_explains_repeats_and_cached_answers(cached):
    gate = cached(OPERATING, "scrapegate_history; scrapegate_idempotency 1h;", registry="redis")
    answers = [gate.post(PAGE, headers={"Idempotency-Key": "k"}) for _ in range(5)]
    paths = [f"/scrapegate/account/requests/{one.headers['x-request-id']}" for one in answers]
    entries = [gate.get(path).json for path in paths]
    explained = [(10, None), *[(0, "repeat")] * 3, (1, "cached")]
    assert [(entry["cost"], entry.get("note")) for entry in entries] == explained


def test_the_cache_does_not_get_a_key_past_its_domains(start):
    plan = accounts(key={"deny_domains": ["a.test"]})
    gate = start(accounts=plan, http=PATH, server=CACHE + locations(named="scrapegate_target url;"))
    for path in ("/named", "/"):
        states = [gate.post(PAGE, path, key=SECOND_KEY).headers["x-cache"] for _ in range(2)]
        assert (states, gate.post(PAGE, path).code) == (["MISS", "HIT"], "TARGET_DENIED")


def test_a_request_at_the_lock_keeps_its_deadline(cached, backend, redis):
    gate = cached()
    first = gate.send("/page?hold")
    backend.wait_active(1)
    gate.reload(location="scrapegate_deadline 100ms;")

    for protocol in ("1.1", "2"):
        late = gate.get("/page?hold", protocol=protocol)
        assert (late.code, late.headers["x-request-cost"]) == ("UPSTREAM_TIMEOUT", "0")
    backend.release()
    assert billed(first.answer()) == ("MISS", 10)
    assert (len(backend.seen), redis.credits()) == (1, (10, 0))


def test_a_retry_gets_the_answer_that_its_first_did_not_wait_for(cached, backend, redis):
    routes = locations(watching="", ignoring="proxy_ignore_client_abort on;")
    gate = cached(routes, "scrapegate_idempotency 1h;", workers=1)
    cases = [(route, protocol) for route in ("watching", "ignoring") for protocol in ("1.1", "2")]

    for n, (route, protocol) in enumerate(cases, 1):
        request = {"path": f"/{route}?hold&size={MIB}", "headers": {"Idempotency-Key": n}}
        client = gate.send(**request, body=protocol.encode(), protocol=protocol)
        backend.wait_active(1)
        client.close()
        assert gate.get(**request, body=protocol.encode()).code == "REQUEST_IN_PROGRESS"
        backend.release()
        wait_for(lambda: redis.credits()[1] == 0, "the first to end")

        retry = gate.get(**request, body=protocol.encode())
        assert (billed(retry), len(retry.body)) == (("HIT", 0), MIB)
        assert (len(backend.seen), redis.credits()) == (n, (10 * n, 0))


def test_only_good_answers_are_stored(cached, running):
    scraper = running(ScriptedBackend())
    routes = locations(
        body="scrapegate_outcome status=status;",
        header="scrapegate_outcome status=header:X-Code;",
        capped="scrapegate_response_limit 1000;",
        list="""scrapegate_check_count urls max=9; scrapegate_cost 10 per=urls cached=2;
            scrapegate_outcome status=results[].status;""",
    )
    gate = cached(routes, backend=scraper.port)
    gate.expect("prematurely")
    serial = iter(range(1000))

    def twice(route, *pieces, **options):
        scraper.will_send(*pieces, **options)
        path = f"/{route}?{next(serial)}"
        return [gate.post({"urls": list("abc")}, path) for _ in range(2)][1]

    for framing in ("length", "chunked", "close"):
        for size in (10, 2 * MIB):
            for status, state in [(200, "HIT"), (403, "MISS"), (500, "MISS")]:
                answer = twice("body", {"html": "x" * size, "status": status}, framing=framing)
                assert (answer.headers["x-cache"], answer.body) == (state, scraper.body)
        assert twice("capped", b"x" * 1001, framing=framing).headers["x-cache"] == "MISS"

    assert billed(twice("header", b"page", headers=["X-Code: 404"])) == ("HIT", 1)
    assert billed(twice("header", b"page", headers=["X-Code: 429"])) == ("MISS", 0)
    assert billed(twice("header", headers=["X-Code: 403"])) == ("MISS", 0)
    assert billed(twice("header", b"page", status=500)) == ("MISS", 0)
    assert billed(twice("header", b"page", headers=["X-Response-Truncated: true"])) == ("MISS", 10)
    assert twice("header", b"page", ABORT, framing="chunked").headers["x-cache"] == "MISS"

    for statuses, bill in [((200,) * 3, ("HIT", 6)), ((200,) * 2, ("HIT", 4)), ((200, 403), None)]:
        answer = twice("list", {"results": [{"status": status} for status in statuses]})
        assert billed(answer) == (bill or ("MISS", 10))

    # The outcome comes last, when the client has long gone.
    for status, state in [(b"200}", "HIT"), (b"403}", "MISS")]:
        scraper.will_send(b'{"html":"' + b"x" * 2 * MIB, PAUSE, b'","status":' + status)
        logged = gate.log("access.log").count("\n")
        client = gate.send(f"/body?gone={state}")
        client.head()
        client.close()
        scraper.release()
        gate.logged(logged + 1)
        scraper.will_send({"status": 200})
        assert gate.get(f"/body?gone={state}").headers["x-cache"] == state

    files = [path for path in (gate.directory / "cache").iterdir() if path.is_file()]
    assert not any(b'"status": 403' in path.read_bytes() for path in files)
    assert list((gate.directory / "proxy").glob("*/*/*")) == []


def test_an_operators_own_cache_is_charged_by_what_it_holds(start_node, running):
    scraper = running(ScriptedBackend())
    own = (
        "proxy_cache scrapes; proxy_cache_valid any 1h; add_header X-Cache $upstream_cache_status;"
    )
    routes = locations(
        body="scrapegate_outcome status=status;",
        header="scrapegate_outcome status=header:X-Code; scrapegate_charge_on 2xx;",
        cut="scrapegate_target url;",
    )
    gate = start_node(accounts=PLAN, http=PATH, server=own + routes, backend=scraper.port)

    for route, status, cost in [("body", 403, 0), ("body", 200, 1), ("header", 200, 1)]:
        scraper.will_send({"status": status}, headers=['ETag: "1"'])
        gate.get(f"/{route}?{status}")
        again = gate.get(f"/{route}?{status}", headers={"If-None-Match": '"1"'})
        assert (again.status, billed(again)) == (200 if route == "body" else 304, ("HIT", cost))

    scraper.will_send(b"cut", headers=["X-Response-Truncated: true"])
    assert gate.codes(6, "/cut?url=https://a.test/") == [200] * 6


@pytest.mark.parametrize(
    ("preset", "path", "uncached"),
    [
        ("presets/firecrawl", "/v2/scrape", None),
        ("presets/browserless", "/content", None),
        ("presets/prerender", "/render", None),
        ("presets/splash", "/render.html", None),
        ("presets/flaresolverr", "/v1", "/health"),
        ("presets/crawl4ai", "/md", "/schema"),
        ("scrape-api", "/api/v1/scrape", "/api/v1/account"),
    ],
)
def test_beside_a_preset(start, scraper, preset, path, uncached):
    """Four of them send the backend an egress ticket, which is new each time."""
    server = f"scrapegate_egress_via 127.0.0.1:3128; {CACHE} include {ROOT}/conf/{preset}.conf;"
    gate = start(http=PATH, server=server, mode=None, backend=scraper.port)
    gate.expect("ngx_stream_scrapegate_module is not loaded")
    relayed = {"Cache-Control": "private", "Expires": "0"} if "prerender" in preset else {}
    scraper.answer = lambda seen: (200, {"success": True}, relayed)

    assert [gate.post(PAGE, path).headers["x-cache"] for _ in range(2)] == ["MISS", "HIT"]
    if uncached:
        assert gate.codes(2, uncached) == [200, 200]
        assert len(scraper.seen) == 3


def test_the_cache_needs_its_zone(new_gate):
    assert "keys_zone=scrapes:SIZE" in new_gate(server=CACHE).check()
    assert "cached=N" in new_gate(location="scrapegate_cost 1 cached=-1;").check()


def test_a_header_that_waits_for_its_outcome_outlasts_the_client(cached, backend):
    gate = cached(location="scrapegate_outcome status=status; gzip on; gzip_types *;", workers=1)
    path = "/?hold&size=50000&header=Content-Type:application/json"

    for n, protocol in enumerate(("1.1", "2"), 1):
        request = {"path": path, "headers": {"Accept-Encoding": "gzip"}, "body": protocol.encode()}
        client = gate.send(**request, protocol=protocol)
        backend.wait_active(1)
        client.reset() if protocol == "2" else client.close()
        assert gate.get(key=None).status == 401
        backend.release()
        assert (billed(gate.get(**request)), len(backend.seen)) == (("HIT", 1), n)


def test_a_batch_pays_the_cached_price_for_what_was_just_scraped(start_jobs, scraper, redis):
    acme = start_jobs(settings={"http": PATH + CACHE, "location": ""})
    first, again = (acme.run(urls(5)) for _ in range(2))
    pages = [[record["page"] for record in acme.records(job)] for job in (first, again)]
    assert pages == [[one["url"] for one in urls(5)]] * 2
    assert (len(scraper.seen), redis.credits()) == (5, (55, 0))


def test_a_backends_jobs_are_not_cached(start_operated, scraper, running):
    server = f"{OPERATING} {CACHE} include {ROOT}/conf/presets/firecrawl.conf;"
    gate = start_operated(http=PATH, server=server, mode=None, backend=scraper.port, accounts=PLAN)
    running(Runner(gate))
    scraper.answer = lambda seen: {"id": str(uuid.uuid4()), "status": "scraping"}

    crawl = PAGE | {"limit": 1, "maxConcurrency": 1}
    jobs = {gate.post(crawl, "/v2/crawl").json["id"] for _ in range(2)}
    polls = {gate.get(f"/v2/crawl/{min(jobs)}").json["id"] for _ in range(2)}
    assert (len(jobs), len(polls)) == (2, 2)


def test_a_client_that_hangs_up_at_the_lock_frees_its_slot_and_pays_nothing(cached, backend, redis):
    gate = cached(location="proxy_ignore_client_abort on;", workers=1)

    for body in (None, b"page"):
        first = gate.send("/?hold", body=body)
        backend.wait_active(1)
        others = [gate.send("/?hold", body=body, protocol=protocol) for protocol in ("1.1", "2")]
        wait_for(lambda: redis.leases() == 3, "all to be admitted")
        assert gate.get("/?status=500").status == 500
        for client in others:
            client.close()
        wait_for(lambda: redis.leases() == 1, "their slots")
        backend.release()
        assert billed(first.answer()) == ("MISS", 10)
    assert redis.credits() == (20, 0)
