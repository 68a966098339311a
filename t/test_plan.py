"""The plan lists the routes that a client can reach, at the prices that are then charged."""

import math
import urllib.parse
import uuid

import jsonschema
import pytest

from harness.admin import OPERATING, PATHS, Admin
from harness.gate import KEY, SECOND_KEY, accounts
from harness.history import own
from harness.jobs import Runner
from harness.system import ROOT, free_port, wait_for

DESCRIBED = PATHS["/workspaces/{id}/plan"]["get"]["responses"]["200"]["content"]
PASS = "proxy_pass http://scrapers;"
URL = "https://a.test/"
PAGE = {"url": URL}
PAGES = {"urls": [URL] * 3}
METERED = {"monthly_credits": 10**6, "rate": "100000/10s", "concurrency": 20}


def plan(gate, key=KEY, route=None):
    query = f"?route={urllib.parse.quote(route, safe='')}" if route else ""
    answer = gate.get(f"/scrapegate/account/plan{query}", key)
    jsonschema.validate(answer.json, DESCRIBED["application/json"]["schema"])
    return answer.json


def test_the_plan_and_the_key_without_redis(start):
    key = {"scopes": ["a"], "expires": "2099-01-01T00:00:00Z", "rate": "9/1m"}
    key["allow_domains"] = ["a.test"]
    gate = start(server=OPERATING, accounts=accounts(key))
    admin = Admin(gate)
    shown = plan(gate)

    assert shown.pop("key") == key | {
        "id": "one", "manage": False, "restricted": True, "rate": ["9/1m"], "deny_domains": None
    }  # fmt: skip
    assert shown.pop("limits") == admin.get("/workspaces/acme").json["limits"]
    (route,) = shown.pop("routes")
    assert shown == {"workspace": "acme", "plan": "starter", "editable": False, "history": False}
    assert route == {
        **{"route": "/", "match": "prefix", "paths": ["/"], "cost": 1, "direct": True},
        **dict.fromkeys(["pattern", "rendered", "cached", "every_seconds", "scope"]),
        **dict.fromkeys(["stated_by_backend", "by_outcome", "job"], False),
        **{"rendered_if": [], "per": [], "datasets": [], "charge_on": ["2xx", "3xx", "404", "410"]},
    }
    assert plan(gate, SECOND_KEY)["key"]["restricted"] is False
    assert admin.get("/workspaces/acme/plan").json["key"] is None
    assert admin.get("/workspaces/none/plan").status == 404
    for query in ("route=", "route=/a&route=/b", "rout=/", "route=%ff"):
        assert gate.get(f"/scrapegate/account/plan?{query}").code == "VALIDATION_FAILED"


LOCATIONS = rf"""
    scrapegate on;
    location /a/ {{
        scrapegate_cost 2; {PASS}
        location /a/b/ {{ scrapegate_cost 3; {PASS} }}
        location ~ \.json$ {{ scrapegate_cost 4; {PASS} }}
    }}
    location = /a/ {{ scrapegate_cost 5; {PASS} }}
    location /a/c {{ scrapegate_cost 6; {PASS} }}
    location ^~ /kept/ {{ scrapegate_cost 7; {PASS} }}
    location ~* ^/(?:a|kept|b)/x\.(?<kind>png|pdf)$ {{ scrapegate_cost 8; {PASS} }}
    location = "/bücher 100%" {{ scrapegate_cost 9; {PASS} }}
    location /tried {{ scrapegate_cost 10; try_files /none @named; }}
    location @named {{ {PASS} }}
    location /inner/ {{ internal; {PASS} location /inner/a {{ {PASS} }} }}
    location /closed {{ return 404; {PASS} }}
    location /dry {{ scrapegate_dry_run limits; {PASS} }}
    location /lookup {{ scrapegate lookup; {PASS} }}
    location /open {{ scrapegate off; {PASS} }}
"""


def test_a_request_of_the_history_leads_to_its_price(start_operated):
    gate = start_operated(
        server=OPERATING + LOCATIONS, http="scrapegate_history;", accounts=accounts(**METERED)
    )
    paths = "/z /a/z /a/b/z /a/b/z.json /a/ /a/c.json /kept/x.png /a/X.PDF /a/c/x.png /tried"
    paths = [*paths.split(), "/b%C3%BCcher%20100%25"]
    answers = [gate.get(path).headers for path in paths]
    charged = [int(headers["x-request-cost"]) for headers in answers]
    requests = [own(gate, f"requests/{headers['x-request-id']}").json for headers in answers]
    shown = plan(gate, Admin(gate).customer(key={"manage": True}))

    assert charged == [1, 2, 3, 4, 5, 6, 7, 8, 6, 10, 9]
    for request, cost in zip(requests, charged, strict=True):
        assert [each["cost"] for each in plan(gate, route=request["route"])["routes"]] == [cost]
    for path in ("/inner/a", "/closed", "/dry", "/lookup", "/open", "/scrapegate/usage"):
        assert plan(gate, route=path)["routes"] == []
    assert {each["cost"]: each["route"] for each in shown["routes"]} == {
        1: "/", 2: "/a/", 3: "/a/b/", 4: r"\.json$", 5: "/a/", 6: "/a/c", 7: "/kept/",
        8: "/a/x.png", 9: paths[-1], 10: "/tried",
    }  # fmt: skip
    assert len(shown["routes"]) == 10
    assert shown["routes"][-1]["paths"] == ["/a/x.png", "/a/x.pdf", "/b/x.png", "/b/x.pdf"]
    assert (shown["editable"], shown["history"], shown["key"]["manage"]) == (True, True, True)


PRICES = f"""
    scrapegate on;
    location = /some {{
        scrapegate_rendered 20m if=render if=shot;
        scrapegate_check_count urls max=9;
        scrapegate_cost 2 rendered=5 cached=1 per=urls;
        scrapegate_charge_on 2xx 404 101;
        scrapegate_scope x;
        {PASS}
    }}
    location = /all {{ scrapegate_rendered 20m; scrapegate_cost 2 rendered=5; {PASS} }}
    location = /never {{ scrapegate_rendered off; scrapegate_cost 2 rendered=5; {PASS} }}
    location = /free {{ scrapegate_cost $arg_c header=X-Cost every=1500ms; {PASS} }}
    location = /dear {{ scrapegate_cost 3 cached=4; include {ROOT}/conf/cache.conf; {PASS} }}
    location = /cached {{ scrapegate_cost 3 cached=1; include {ROOT}/conf/cache.conf; {PASS} }}
"""


def test_every_kind_of_price(start_operated, scraper):
    scraper.answer = lambda seen: (200, {}, {"Cache-Control": "max-age=600"})
    http = "proxy_cache_path cache keys_zone=scrapes:1m;"
    gate = start_operated(
        server=OPERATING + PRICES, http=http, backend=scraper.port, accounts=accounts(**METERED)
    )
    listed = {each["route"]: each for each in plan(gate)["routes"]}

    def says(route, fields):
        return [listed[route][field] for field in fields.split()]

    def cost(path, body=PAGE):
        return int(gate.post(body, path).headers["x-request-cost"])

    assert says("/some", "cost rendered rendered_if per") == [2, 5, ["render", "shot"], ["urls[]"]]
    assert says("/some", "cached scope charge_on") == [None, "x", ["101", "2xx", "404"]]
    assert [cost("/some", PAGES), cost("/some", PAGES | {"shot": True})] == [6, 15]
    assert says("/all", "cost rendered") == [cost("/all"), None] == [5, None]
    assert says("/never", "cost rendered") == [cost("/never"), None] == [2, None]
    assert says("/free", "cost stated_by_backend every_seconds") == [None, True, 1.5]
    for path, costs in {"/cached": [3, 1], "/dear": [3, 3]}.items():
        twice = [int(gate.get(path).headers["x-request-cost"]) for _ in range(2)]
        assert says(path, "cost cached") == twice == costs


def test_datasets_and_other_servers(start_operated, tmp_path):
    port = free_port()
    server = f"""{OPERATING}
        server_name api.test;
        location = /scrape {{ scrapegate on; scrapegate_cost 2; {PASS} }}
        location /jobs/ {{
            scrapegate_jobs spool={tmp_path};
            scrapegate_dataset balanced scrape=https://balancer.test/scrape?a=/b;
            scrapegate_dataset inner scrape=http://127.0.0.1:{port}/scrape;
            scrapegate_dataset named scrape=http://named.test:{port}/scrape;
        }}
        location /again/ {{
            scrapegate_jobs spool={tmp_path};
            scrapegate_dataset inner scrape=http://127.0.0.1:{port}/scrape;
        }}"""
    others = "".join(
        f"""server {{
            listen 127.0.0.1:{port}; server_name {name}.test; scrapegate on;
            location = /scrape {{ scrapegate_cost {cost}; {PASS} }}
        }}"""
        for name, cost in {"first": 3, "named": 4, "unused": 5}.items()
    )
    gate = start_operated(server=server, http=others, mode=None)
    everything = Admin(gate).get("/workspaces/acme/plan").json["routes"]

    for shown in (plan(gate), plan(gate, route="/scrape")):
        assert [(r["cost"], r["datasets"], r["direct"]) for r in shown["routes"]] == [
            (2, ["balanced"], True), (3, ["inner"], False), (4, ["named"], False),
        ]  # fmt: skip
    assert {each["server"]: each["cost"] for each in everything} == {
        "api.test": 2, "first.test": 3, "named.test": 4, "unused.test": 5,
    }  # fmt: skip
    assert ".test" not in str(plan(gate))


# Every route of each file, with a body for it and the units that the body has.
FILES = {
    "presets/browserless": {"/content": (PAGE, 1), "/function": ({"code": "1"}, 1), "/": None},
    "presets/crawl4ai": {"/crawl/job": (PAGES, 3), "/md": (PAGE, 1), "/crawl": (PAGES, 3)},
    "presets/firecrawl": {
        "/v2/map": (PAGE, 1),
        "/v2/scrape": (PAGE, 1),
        "/v2/batch/scrape": (PAGES | {"maxConcurrency": 1}, 3),
        "/v2/crawl": (PAGE | {"limit": 7, "maxConcurrency": 1}, 7),
        "/v2/search": ({"query": "a", "limit": 3, "sources": ["web", "news"]}, 6),
    },
    "presets/flaresolverr": {"/v1": (PAGE | {"cmd": "request.get"}, 1)},
    "presets/prerender": {"/render": (PAGE, 1), "/http:/": None},
    "presets/scrapyd": {"/schedule.json": ("project=a&spider=b", 1)},
    "presets/splash": dict.fromkeys(["/render.html", "/execute", "/render.json"], (PAGE, 1)),
    "scrape-api": {
        "/api/v1/scrape": (PAGE, 1),
        "/api/v1/batch": (PAGES, 3),
        "/api/v1/crawl": (PAGE | {"limit": 7}, 7),
    },
}
DONE = {"status": "completed", "currstate": "finished", "completed": 2}


@pytest.mark.parametrize("name", FILES)
def test_presets(start_operated, scraper, running, name):
    def answer(seen):
        return DONE | dict.fromkeys(("id", "task_id", "jobid"), str(uuid.uuid4()))

    def used():
        credits = gate.get("/scrapegate/usage").json["credits"]
        return credits["used"] if credits["reserved"] == 0 else None

    scraper.answer = answer
    gate = start_operated(
        server=f'{OPERATING} set $scraper_token "hidden"; include {ROOT}/conf/{name}.conf;',
        http="scrapegate_cost 4;",
        mode=None,
        backend=scraper.port,
        accounts=accounts(**METERED),
    )
    listed = plan(gate)["routes"]
    total = 0
    if any(each["job"] for each in listed):
        running(Runner(gate))

    assert [each["route"] for each in listed] == list(FILES[name])
    for secret in ("hidden", "127.0.0.1", "scrapers"):
        assert secret not in str(listed) + str(Admin(gate).get("/workspaces/acme/plan").json)
    for each in (each for each in listed if FILES[name][each["route"]]):
        body, units = FILES[name][each["route"]]
        form = {"Content-Type": "application/x-www-form-urlencoded"} if "=" in body else {}
        counts = (len(body[f[:-2]]) if f.endswith("[]") else body[f] for f in each["per"])
        assert math.prod(counts) == units
        for path in each["paths"]:
            paid = gate.post(body, path, form).headers["x-request-cost"]
            assert int(paid) == (0 if each["job"] else each["cost"] * units), path
            total += DONE["completed"] if each["stated_by_backend"] else each["cost"] * units
    wait_for(lambda: used() == total, "the jobs' charges")
