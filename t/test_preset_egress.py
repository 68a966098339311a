"""`if_egress`, and the tickets that the presets and the reference API give their backends."""

import json
from urllib.parse import parse_qs, urlencode, urlsplit

import pytest

from harness.dns import Dns
from harness.egress import Proxy, Target, echo, stream
from harness.gate import KEY, accounts
from harness.system import ROOT

BAD = "VALIDATION_FAILED"
URL, OWN = "https://a.test/", "http://own.test:1"
PAGE = {"url": URL}
SOLVE = PAGE | {"cmd": "request.get"}
JSON, SCRIPT, FORM = (
    f"application/{kind}" for kind in ("json", "javascript", "x-www-form-urlencoded")
)
FILES = {
    "browserless": "presets/browserless.conf",
    "splash": "presets/splash.conf",
    "flaresolverr": "presets/flaresolverr.conf",
    "api": "scrape-api.conf",
}


@pytest.fixture
def proxy():
    return Proxy()


@pytest.fixture
def start_with_proxy(start, running, proxy):
    """`VIA` in the settings stands for the directive."""

    def started(**settings):
        settings = {
            name: text and text.replace("VIA", proxy.via) for name, text in settings.items()
        }
        return start(
            stream=stream(running(Dns()), proxy), accounts=accounts(rate="1000/1s"), **settings
        )

    return started


@pytest.fixture
def start_preset(start_with_proxy):
    def started(name, server="VIA INCLUDE", http=""):
        server = server.replace("INCLUDE", f"include {ROOT}/conf/{FILES[name]};")
        return start_with_proxy(mode=None, http=http, server=server)

    return started


def query_of(seen):
    return parse_qs(urlsplit(seen.target).query)


def url_of(address, credentials):
    return address.replace("://", "://{username}:{password}@".format(**credentials))


def ticket_in_browserless(seen):
    [launch] = query_of(seen)["launch"]
    flags = dict(flag.partition("=")[::2] for flag in json.loads(launch)["args"])
    return url_of(flags["--proxy-server"], seen.json["authenticate"])


# A request for each, and where its backend looks for the proxy.
SCRAPES = {
    "browserless": ("/content", PAGE, ticket_in_browserless),
    "splash": ("/render.json", PAGE, lambda seen: seen.json["proxy"]),
    "flaresolverr": ("/v1", SOLVE, lambda s: url_of(s.json["proxy"]["url"], s.json["proxy"])),
    "api": ("/api/v1/scrape", PAGE, lambda seen: seen.headers["x-egress-proxy"]),
}


@pytest.mark.parametrize(
    ("name", "server", "http"),
    [
        ("browserless", "INCLUDE VIA", ""),
        ("splash", "INCLUDE", "VIA"),
        ("flaresolverr", "VIA INCLUDE", ""),
        ("api", "INCLUDE VIA", ""),
    ],
)
def test_each_scrape_gets_a_ticket_that_ends_with_it(
    start_preset, backend, proxy, running, name, server, http
):
    gate, site = start_preset(name, server, http), running(Target(echo))
    path, body, ticket_in = SCRAPES[name]
    backend.began = lambda: verdicts.append(proxy.ask(site.address, ticket_in(backend.seen[-1])))
    verdicts = []

    assert [gate.post(body, path).status for _ in range(2)] == [200, 200]

    tickets = {ticket_in(seen) for seen in backend.seen}
    assert verdicts == ["200", "200"] and len(tickets) == 2
    assert {urlsplit(ticket).port for ticket in tickets} == {proxy.port}
    assert {proxy.ask(site.address, ticket) for ticket in tickets} == {"407 TICKET_INVALID"}


@pytest.mark.parametrize(
    ("name", "more"),
    [
        ("browserless", {"authenticate": {"username": "a", "password": "b"}}),
        ("splash", {"engine": "chromium", "proxy": None, "save_args": None}),
        ("flaresolverr", {"proxy": {}}),
        ("api", {}),
    ],
)
def test_without_a_proxy_a_request_passes_as_it_is(start_preset, backend, name, more):
    path, body, _ = SCRAPES[name]
    text = json.dumps(body | more)

    assert start_preset(name, "INCLUDE").post(text, path).status == 200

    [seen] = backend.seen
    assert (seen.target, seen.body.decode()) == (path, text)
    assert "x-egress-proxy" not in seen.headers


@pytest.mark.parametrize("server", ["VIA INCLUDE", "INCLUDE"], ids=["on", "off"])
def test_browserless_takes_no_proxy_from_a_customer(start_preset, backend, server):
    gate = start_preset("browserless", server)
    queries = [
        *("launch={}", "launch=", "launch", "%6Caunch={}", "Launch={}", "launch[args][]=a"),
        *("launch.args=a", "timeout=1;launch={}", "launch={}&launch={}", "body={}"),
        *(
            f"--proxy-server={OWN}",
            "--no-proxy-server",
            "%2D-proxy-bypass-list=*",
            "headless=shell",
        ),
        "blockAds=true&" * 400 + "launch={}",
    ]

    for query in queries:
        assert gate.post(PAGE, f"/content?{query}").code == BAD, query
    assert backend.seen == []


def test_browserless_refuses_the_credentials_that_it_could_not_use(start_preset, backend):
    gate, own = start_preset("browserless"), {"username": "a", "password": "b"}

    for path in ("/content", "/scrape", "/chromium/screenshot", "/pdf/"):
        answer = gate.post(PAGE | {"authenticate": own}, f"{path}?timeout=9000")
        assert answer.json["error"]["message"] == "authenticate may not be set."
    for fields in ({"authenticate": json.dumps(own)}, {"Authenticate": own}, {"authenticate": {}}):
        assert gate.post(PAGE | fields, "/content").code == BAD, fields
    assert backend.seen == []

    assert gate.post(PAGE | {"authenticate": None}, f"/content?token={KEY}", key=None).status == 200
    assert list(query_of(backend.seen[0])) == ["launch"] and ticket_in_browserless(backend.seen[0])


def test_a_function_of_browserless_gets_no_ticket(start_preset, backend):
    gate = start_preset("browserless")

    assert gate.post({"code": "1"}, "/function").status == 200
    assert gate.post({"code": "1"}, "/function?launch={}").code == BAD
    assert [(seen.target, seen.json) for seen in backend.seen] == [("/function", {"code": "1"})]


def proxy_in_splash(seen):
    """As Splash finds it: the query's first, unless a POST's JSON has the member."""
    arguments = {name: values[0] for name, values in query_of(seen).items()}
    if seen.head.startswith("POST") and JSON in seen.headers["content-type"]:
        arguments.update(seen.json)
    return arguments.get("proxy")


def test_splash_finds_the_ticket_however_it_is_called(start_preset, backend, proxy):
    gate, path = start_preset("splash"), f"/render.html?url={URL}"
    posts = [
        ("document.title", SCRIPT),
        ({"proxy": None, "engine": "webkit"}, JSON),
        # The gate reads this body as JSON, and Splash as a script.
        ({}, f"Application/JSON; a={SCRIPT}"),
    ]

    assert gate.get(path).status == 200
    for body, kind in posts:
        assert gate.post(body, path, {"Content-Type": kind}).status == 200, kind

    assert [urlsplit(proxy_in_splash(seen)).port for seen in backend.seen] == [proxy.port] * 4


@pytest.mark.parametrize("server", ["VIA INCLUDE", "INCLUDE"], ids=["on", "off"])
def test_splash_takes_no_proxy_from_a_customer(start_preset, backend, server):
    gate, path = start_preset("splash", server), f"/render.html?url={URL}"
    own = [{"proxy": OWN}, {"proxy": "none"}, {"proxy": ""}, {"load_args": f"proxy={'0' * 40}"}]

    for fields in own:
        pair = urlencode(fields)
        assert gate.post(fields, path).code == BAD, fields
        assert gate.post(list(fields.items()), path).code == BAD, fields
        assert gate.post(pair, path, {"Content-Type": f"{FORM}; a={SCRIPT}"}).code == BAD, fields
        for query in (f"&{pair}", f"&a=1;{pair}", f"&%{ord(pair[0]):x}{pair[1:]}"):
            assert gate.get(path + query).code == BAD, query
    assert backend.seen == []


def test_splash_cannot_be_made_to_drop_the_ticket(start_preset, backend):
    gate, path = start_preset("splash"), f"/render.html?url={URL}"

    # Splash reads JSON wherever the header has the words, and its parser takes NaN.
    for kind in (SCRIPT, FORM, "text/plain", "multipart/form-data; boundary=b"):
        for body in ('{"proxy":null}', '{"a":NaN,"proxy":null}', '[["proxy",null]]'):
            answer = gate.post(body, path, {"Content-Type": f"{kind}; a={JSON}"})
            assert answer.status == 400, (kind, body)
    assert gate.post('{"proxy":null,"proxy":null}', path).status == 400
    assert gate.post({}, path, method="GET").status == 400

    for answer in (gate.post({"engine": "chromium"}, path), gate.get(f"{path}&engine=chromium")):
        assert answer.json["error"]["message"] == "engine must be one of: webkit."
    assert backend.seen == []


def test_flaresolverr_takes_only_an_empty_proxy_from_a_customer(start_preset, backend, proxy):
    gate = start_preset("flaresolverr")

    for own in ({"url": OWN}, {"url": None}, {"username": "a"}, OWN, [OWN], 1, True):
        assert gate.post(SOLVE | {"proxy": own}, "/v1").code == BAD, own
    assert gate.post(SOLVE | {"Proxy": {}}, "/v1").code == BAD
    assert gate.post(SOLVE | {"session": "a"}, "/v1").code == BAD
    assert backend.seen == []

    for empty in ({}, None, False):
        assert gate.post(SOLVE | {"proxy": empty}, "/v1").status == 200
        assert backend.seen[-1].json["proxy"]["url"] == f"http://{proxy.address}"


def test_only_a_scrape_of_the_reference_api_has_the_header(start_preset, backend, proxy):
    gate, own = start_preset("api"), {"X-Egress-Proxy": OWN, "X_Egress_Proxy": OWN}
    others = {
        "/api/v1/batch": {"urls": [URL]},
        "/api/v1/crawl": PAGE | {"limit": 1},
        "/api/v1/account": {},
        "/auth/login": {},
    }

    for path, body in others.items():
        assert gate.post(body, path, own).status == 200
        assert "egress" not in backend.seen[-1].head.lower(), path
    assert gate.post(PAGE, "/api/v1/scrape", own).status == 200
    assert OWN not in backend.seen[-1].head and proxy.address in backend.seen[-1].head


def test_if_egress_follows_each_location_and_hides_nothing_where_it_is_left_out(
    start_with_proxy, backend
):
    gate = start_with_proxy(
        mode=None,
        server="""scrapegate on; scrapegate_set_field a outer; scrapegate_set_field c 3;
            location /off {
                scrapegate_set_field a inner if_egress;
                scrapegate_set_field b 2 if_absent number if_egress;
                scrapegate_check_absent d e if_egress;
                proxy_pass http://scrapers;
                location /off/lookup { VIA scrapegate lookup; proxy_pass http://scrapers; }
                location /off/on {
                    VIA scrapegate_check_only . b e; proxy_pass http://scrapers;
                    location /off/on/only { scrapegate_check_only .; proxy_pass http://scrapers; }
                }
            }""",
    )

    def forwarded(path, **body):
        answer = gate.post(body, path)
        return backend.seen[-1].json if answer.status == 200 else answer.json["error"]["message"]

    assert forwarded("/off", d=1, e=1) == {"a": "outer", "c": 3, "d": 1, "e": 1}
    assert forwarded("/off/on") == forwarded("/off/on/only") == {"a": "inner", "b": 2, "c": 3}
    assert forwarded("/off/lookup") == {"a": "outer", "c": 3}
    assert forwarded("/off/on", b=1) == {"a": "inner", "b": 1, "c": 3}
    assert forwarded("/off/on", a=1) == "a may not be set."
    assert forwarded("/off/on", e=1) == "e may not be set."
    assert forwarded("/off/on/only", b=1) == "b may not be set."
