"""allow_domains and deny_domains, of keys and of workspaces."""

import json
from urllib.parse import quote

import pytest

from harness.admin import Admin, tool
from harness.gate import KEY, OTHER_KEY, SECOND_KEY, accounts
from harness.jobs import Customer
from harness.system import ROOT

DENIED = "TARGET_DENIED"
ROUTES = """
scrapegate_fields_in query json;
location /page {
    scrapegate on;
    scrapegate_target    url urls[] inline=raw:;
    scrapegate_check_url scripts[].url;
    proxy_pass http://scrapers;
}
location /variable {
    scrapegate on; scrapegate_target $http_x_url; proxy_pass http://scrapers;
}
location /rules {
    scrapegate on; scrapegate_check_absent x; proxy_pass http://scrapers;
}
location /local {
    scrapegate on; scrapegate_target url; scrapegate_private_targets allow;
    proxy_pass http://scrapers;
}
location /status { scrapegate lookup; proxy_pass http://scrapers; }
"""
LISTS = accounts(
    key={
        "allow_domains": ["Example.COM.", "https://bücher.example/", "*.faß.test", "203.0.114.7"],
        "deny_domains": "private.example.com",
    },
    workspace={"deny_domains": ["shop.example.com", "strasse.test"]},
)


@pytest.fixture
def gate(start):
    return start(server=ROUTES, accounts=LISTS)


def test_a_url_must_pass_both_levels(gate, backend):
    cases = {
        "https://example.com/": (200, 200),
        "HTTP://a.b.EXAMPLE.com.:8080/x": (200, 200),
        "https://xn--bcher-kva.example/": (200, 200),
        "http://203.0.114.7/": (200, 200),
        "http://0xcb.0.114.7/": (200, 200),
        "https://notexample.com/": (DENIED, 200),
        "https://example.com.evil.test/": (DENIED, 200),
        "https://example.com@evil.test/": (DENIED, 200),
        "https://evil.test/example.com": (DENIED, 200),
        "https://a.private.example.com/": (DENIED, 200),
        "https://shop.example.com/": (DENIED, DENIED),
        "https://%53hop.example.com/": (DENIED, DENIED),
        # Some backends open these as fass.test and strasse.test.
        "https://faß.test/": (DENIED, 200),
        "https://straße.test/": (DENIED, DENIED),
    }
    for url, expected in cases.items():
        path = f"/page?url={quote(url, safe='')}"
        assert (gate.get(path).code, gate.get(path, SECOND_KEY).code) == expected, url
        assert gate.get(path, OTHER_KEY).code == 200
    assert len(backend.seen) == sum(codes.count(200) + 1 for codes in cases.values())

    messages = [
        gate.get(f"/page?url={host}").json["error"]["message"]
        for host in ("a.test", "shop.example.com")
    ]
    assert messages == [
        "The API key may not scrape a.test.",
        "The workspace may not scrape shop.example.com.",
    ]


def test_every_url_of_a_request_counts(gate, backend):
    good, bad = "https://example.com/", "https://a.test/"
    many = [f"{good}{n}" for n in range(5000)]
    assert gate.post({"urls": many, "scripts": [{"url": good}]}, "/page").code == 200

    answer = gate.post({"urls": [*many, bad]}, "/page")
    assert (answer.status, answer.json["error"]["details"]) == (
        403,
        {"field": "urls[]", "index": 5000},
    )
    assert gate.post({"url": good, "scripts": [{"url": bad}]}, "/page").code == DENIED
    assert gate.post({"url": good, "URL": bad}, "/page").code == DENIED
    assert gate.post({"url": good}, f"/page?url={bad}").code == DENIED
    assert gate.get(f"/page?url={good}&url={bad}").code == DENIED
    assert gate.get("/variable", headers={"X-Url": bad}).code == DENIED
    assert gate.get("/variable", headers={"X-Url": good}).code == 200
    assert len(backend.seen) == 2


def test_a_scrape_of_an_unknown_site_is_refused(gate):
    bodies = [
        {},
        {"url": None},
        {"urls": []},
        {"URL": "https://example.com/"},
        {"url": "raw:<p>"},
        {"urls": ["https://example.com/", "raw:<p>"]},
        {"scripts": [{"url": "https://example.com/"}]},
    ]
    for key, expected in (KEY, DENIED), (SECOND_KEY, DENIED), (OTHER_KEY, 200):
        for path in "/", "/rules", "/page", "/variable", "/local?url=file:///etc/passwd":
            assert gate.get(path, key).code == expected, path
        for body in bodies:
            assert gate.post(body, "/page", key=key).code == expected, body
        assert gate.get("/status", key).code == 200


def test_a_script_may_open_any_site(start):
    gate = start(mode=None, server=f"include {ROOT}/conf/presets/splash.conf;", accounts=LISTS)
    request = {"url": "https://example.com/", "lua_source": "splash:go('https://a.test/')"}
    paths = "/render.html", "/execute", "/run"
    assert [gate.post(request, path).status for path in paths] == [200, 403, 403]
    assert [gate.post(request, path, key=OTHER_KEY).status for path in paths] == [200] * 3


def test_lists_in_redis(admin):
    gate = admin.gate
    gate.reload(location="scrapegate_target query:url;")
    tool(gate, "workspace create shop --plan starter --deny-domain a.test --deny-domain b.test")
    key = tool(gate, "key new shop --id k --allow-domain test --deny-domain c.test")

    def passing():
        hosts = ["a.test", "b.test", "c.test", "d.test", "e.org"]
        return [host for host in hosts if gate.get(f"/?url={host}", key).code == 200]

    assert passing() == ["d.test"]
    (gate.directory / "backup.json").write_text(tool(gate, "export"))
    tool(gate, "workspace set shop --unset deny-domain")
    assert passing() == ["a.test", "b.test", "d.test"]
    tool(gate, "workspace delete shop"), tool(gate, "import backup.json")
    assert passing() == ["d.test"]

    assert gate.get(key=admin.customer("none", {"deny_domains": []})).code == 200
    mistakes = {
        "is empty": [],
        "has no place": ["*"],
        "whole host": ["example.com/shop"],
        "leave the port out": ["example.com:443"],
        "one host name": ["a.test, b.test"],
        "must be a string": [1],
        "more than 200": ["a.test"] * 201,
    }
    for cause, domains in mistakes.items():
        for path in "/workspaces/shop/keys", "/workspaces":
            fields = {"id": "x", "plan": "starter"} if path == "/workspaces" else {}
            error = admin.post(path, {"allow_domains": domains, **fields}).json["error"]
            assert cause in error["message"]
            assert error["details"]["field"].startswith("allow_domains")


def test_the_tool_writes_the_fields_to_a_file(new_gate):
    gate = new_gate()
    options = "--allow-domain a.test --deny-domain b.a.test --monthly-credits 5 --manage"
    tool(gate, f"key new acme --id new --accounts accounts.json {options}")
    key = json.loads((gate.directory / "accounts.json").read_text())["workspaces"]["acme"]["keys"][
        2
    ]
    del key["sha256"]
    assert key == {
        "id": "new",
        "monthly_credits": 5,
        "manage": True,
        "allow_domains": ["a.test"],
        "deny_domains": ["b.a.test"],
    }


def test_batches_and_backends_jobs(start_jobs, scraper, redis):
    job_route = """location = /start {
        scrapegate on; scrapegate_target url;
        scrapegate_job_start id=page "status=/jobs/{id}" done=status:completed slots=1;
        proxy_pass http://scrapers;
    }"""
    gate = start_jobs(settings={"location": "scrapegate_target url;"}, server=job_route).gate
    key = Admin(gate).customer(key={"allow_domains": ["example.com"]})
    customer = Customer(gate, key)

    job = customer.run([{"url": f"https://{host}/"} for host in ("a.test", "example.com")])
    refused, scraped = customer.records(job)
    assert (refused["error_code"], scraped["page"]) == (DENIED, "https://example.com/")

    assert gate.post({"url": "a.test"}, "/start", key=key).code == DENIED
    assert (len(scraper.seen), redis.credits("new")) == (1, (1, 0))
