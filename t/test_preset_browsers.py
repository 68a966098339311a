"""The presets for Browserless, Splash, FlareSolverr and prerender, with their clients' requests."""

import json
from urllib.parse import urlencode

import pytest

from harness.gate import KEY, accounts
from harness.system import ROOT

BAD = "VALIDATION_FAILED"
URL, PRIVATE = "https://a.test/", "http://127.0.0.1:1/"
PAGE = {"url": URL}
SOCKET = {"Upgrade": "websocket", "Connection": "upgrade"}
SCRIPT = {"Content-Type": "application/javascript"}

# The host of each is a.test as it stands, and 127.0.0.1 once the backend has decoded it.
DISGUISED = [f"http://127.0.0.1:1{end}@a.test/" for end in ("%2F", "%3f", "%5C")]

# These have the same characters after the host, or a user who is one.
PLAIN = [f"{URL}@name", f"{URL}?q=a%2Fb&to=c@d.test#e", "https://user:password@a.test/"]


@pytest.fixture
def start_preset(start):
    def started(name, **settings):
        return start(mode=None, server=f"include {ROOT}/conf/presets/{name}.conf;", **settings)

    return started


def test_browserless_sessions_hold_a_slot_and_hide_their_token(start_preset, backend):
    paths = ["/", "/chromium", "/chromium/playwright", "/playwright/chromium"]
    gate = start_preset("browserless", accounts=accounts(concurrency=len(paths)))

    for path in paths:
        assert gate.send(f"{path}?token={KEY}&timeout=60000", None, SOCKET).head().status == 101
        assert backend.seen[-1].target == f"{path}?timeout=60000"
        assert gate.get(f"{path}?launch=a", KEY, SOCKET).code == BAD

    assert gate.get("/", KEY, SOCKET).code == "CONCURRENCY_LIMIT_EXCEEDED"
    assert gate.get("/firefox/playwright", KEY, SOCKET).code == "NOT_FOUND"


def test_browserless_takes_no_flags_for_the_browser(start_preset):
    gate = start_preset("browserless")
    harmless = "timeout=9000&blockAds=true&blockAdsInclude=a&trackingId=b&"
    flags = ["launch={}", "%2D-proxy-server=a", "stealth", "profile=a", "body={}", "a=1;timeout=1"]

    for path, body, headers in [("/content", PAGE, {}), ("/function", "1 + 1", SCRIPT)]:
        assert gate.post(body, f"{path}?{harmless}", headers).status == 200
        for flag in flags:
            assert gate.post(body, f"{path}?{harmless}{flag}", headers).code == BAD, flag


def test_browserless_gets_no_file_private_address_or_huge_image(start_preset):
    gate = start_preset("browserless")
    harmless = {
        "addScriptTag": [{"url": f"{URL}a.js"}, {"content": "1"}],
        "addStyleTag": [{"url": f"{URL}a.css"}],
        "viewport": {"width": 3840, "height": 2160, "deviceScaleFactor": 3},
        "options": {"fullPage": True, "clip": {"x": 0, "y": 0, "width": 800, "height": 16384}},
    }
    refused = [
        *({tag: [{"path": "a"}]} for tag in ("addScriptTag", "addStyleTag")),
        *({tag: [{"url": PRIVATE}]} for tag in ("addScriptTag", "addStyleTag")),
        {"options": {"path": "a"}},
        {"options": {"clip": {"width": 10000, "height": 10000}}},
        {"options": {"clip": {"scale": 5}}},
        {"viewport": {"width": 10000, "height": 10000}},
        {"viewport": {"deviceScaleFactor": 5}},
        {"gotoOptions": {"timeout": 0}},
    ]

    assert gate.post(PAGE | harmless, "/screenshot").status == 200
    assert gate.post({"html": "<p>"}, "/pdf").status == 200
    for fields in refused:
        # Browserless parses a string where it expects an object or a list.
        as_text = {name: json.dumps(value) for name, value in fields.items()}
        for body in (PAGE | fields, PAGE | as_text):
            assert gate.post(body, "/screenshot").code == BAD, body
    assert gate.post(PAGE | {"addScriptTag": ['{"path":"a"}']}, "/content").code == BAD


def test_splash_takes_a_script_as_the_body(start_preset, backend):
    gate, script = start_preset("splash"), "document.title = 'a'; // &url=b"

    assert gate.post(script, f"/render.html?url={URL}", SCRIPT).status == 200
    assert (backend.seen[0].target, backend.seen[0].body.decode()) == (
        f"/render.html?url={URL}",
        script,
    )
    assert gate.post(script, f"/render.html?url={PRIVATE}", SCRIPT).code == BAD

    # Splash reads JSON wherever the header has these words.
    for rest in (";charset=application/json", ";a=application/json", ",application/json"):
        kind = {"Content-Type": SCRIPT["Content-Type"] + rest}
        assert gate.post({"url": PRIVATE}, f"/render.html?url={URL}", kind).status == 400


def test_splash_gets_no_private_address_by_any_way(start_preset, backend):
    gate = start_preset("splash")

    for name in ("url", "baseurl"):
        fields = PAGE | {name: PRIVATE}
        assert gate.post(fields, "/render.html").code == BAD
        assert gate.post(list(fields.items()), "/render.html").code == BAD
        assert gate.get(f"/render.html?{urlencode(fields)}").code == BAD
    assert backend.seen == []
    assert gate.post(PAGE | {"baseurl": "https://b.test/"}, "/render.html").status == 200


def test_splash_serves_scrapy_splash_and_saves_no_arguments(start_preset, backend):
    gate = start_preset("splash")
    request = PAGE | {"cookies": [], "headers": {"Accept": "*/*"}, "lua_source": "return 1"}

    assert gate.post(request | {"url": "about:blank"}, "/execute").status == 200
    assert gate.post(request | {"save_args": ["lua_source"]}, "/execute").status == 200
    assert backend.seen[-1].json == request | {"save_args": None}

    assert gate.post(PAGE | {"load_args": {"lua_source": "0" * 40}}, "/execute").code == BAD
    assert gate.get(f"/render.html?url={URL}&save_args=url").code == BAD


def test_flaresolverr_serves_prowlarr_and_jackett(start_preset, backend):
    """They take only a base URL, and add /v1 to it."""
    gate = start_preset("flaresolverr")
    get = PAGE | {"cmd": "request.get", "maxTimeout": 60000}
    post = get | {"cmd": "request.post", "postData": 'a="<b>"', "headers": {"contentType": "a"}}

    for body in (get, post, get | {"proxy": {}}, post | {"proxy": {}}):
        assert gate.post(body, f"/v1?token={KEY}&/v1", key=None).status == 200
        assert backend.seen[-1].json == body and KEY not in backend.seen[-1].head


def test_flaresolverr_keeps_its_own_proxy(start_preset):
    gate = start_preset("flaresolverr")

    for proxy in ({"url": URL}, {"url": None}, {"a": None}, "a", ["a"], 1, True):
        assert gate.post(PAGE | {"cmd": "request.get", "proxy": proxy}, "/v1").code == BAD, proxy


def test_flaresolverr_posts_only_to_the_host_that_was_checked(start_preset):
    gate = start_preset("flaresolverr")
    markup = [URL + end for end in ('"', "<", "%22", "a" * 3000 + '"')]

    def code(url, **fields):
        return gate.post({"cmd": "request.get", "url": url} | fields, "/v1").code

    for url in [*markup, *DISGUISED, "http://127.0.0.1:1&sol;@a.test/"]:
        assert code(url, cmd="request.post", postData="") == BAD, url
        assert code(url, cmd="request.post") == BAD, url
    for url in PLAIN:
        assert code(url, cmd="request.post", postData="a=b") == 200, url
    assert code(f'{URL}?q="a"%22') == 200
    assert code(URL, tabs_till_verify=101) == BAD


def test_prerender_opens_only_the_host_that_was_checked(start_preset):
    """It also decodes twice, and escapes a # so that the host goes on after it."""
    gate = start_preset("prerender")
    disguised = [*DISGUISED, "http://127.0.0.1:1%252F@a.test/", "http://a.test#b@127.0.0.1:1/"]

    for urls, code in [(disguised, BAD), (PLAIN, 200)]:
        for url in urls:
            assert gate.post({"url": url}, "/render").code == code, url
            assert gate.get(f"/render?{urlencode({'url': url})}").code == code, url
    assert {gate.get(f"/{url}").code for url in disguised} == {BAD}
