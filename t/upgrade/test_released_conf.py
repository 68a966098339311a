"""Each file of the released conf/ works with today's module.

The test of ledger.conf is in test_stored.py.
"""

import re
import runpy
import shutil

import pytest
from released import NEW, TREE, find, include

from harness.admin import Admin, metrics
from harness.gate import KEY, OTHER_KEY, accounts
from harness.json_backend import JsonBackend
from harness.system import ROOT, wait_for

# For each preset: how its clients send the key, calls that pass, closed paths and refused calls.
CALLS = runpy.run_path(str(TREE / "t/test_presets.py"))["PRESETS"]
PRESETS = sorted(path.stem for path in TREE.glob("conf/presets/*"))
URL = "https://a.test/"
FORM = {"Content-Type": "application/x-www-form-urlencoded"}


def call(gate, path, body, headers):
    if body is None:
        return gate.get(path, None, headers)
    return gate.post(body, path, headers, key=None)


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset(start, backend, name):
    gate = start(mode=None, server=include(f"presets/{name}.conf"))
    headers, passing, closed, refused = CALLS[name]

    assert [call(gate, *each, headers).status for each in passing] == [200] * len(passing)
    assert call(gate, *passing[0], {}).status == 401
    assert {call(gate, path, None, headers).status for path in closed.split()} == {404}
    for each in refused:
        assert "VALIDATION_FAILED" in str(call(gate, *each, headers).json), each
    assert [seen.target for seen in backend.seen] == [path for path, _ in passing]
    assert not any(KEY in seen.head for seen in backend.seen)


@pytest.mark.parametrize(
    ("name", "path", "body", "status", "cost"),
    [
        ("firecrawl", "/v2/crawl", {"url": URL, "maxConcurrency": 2}, "/v2/crawl/{}", 7),
        ("crawl4ai", "/crawl/job", {"urls": [URL, URL]}, "/crawl/job/{}", 2),
        ("scrapyd", "/schedule.json", "project=a&spider=b", "/status.json?job={}", 1),
    ],
)
def test_the_jobs_of_a_preset(start_node, start_runner, running, name, path, body, status, cost):
    scraper, job = running(JsonBackend()), "0" * 36
    done = {"status": "completed", "completed": 7, "currstate": "finished"}
    scraper.answer = lambda seen: dict.fromkeys(("id", "task_id", "jobid"), job) | done
    gate = start_node(
        mode=None,
        backend=scraper.port,
        accounts=accounts(monthly_credits=10000),
        server=include("operating.conf") + include(f"presets/{name}.conf"),
    )
    start_runner(gate, NEW)

    assert gate.post(body, path, FORM if isinstance(body, str) else {}).status == 200

    assert [gate.get(status.format(job), key).status for key in (KEY, OTHER_KEY)] == [200, 404]
    wait_for(lambda: Admin(gate).get("/workspaces/acme/credits").json["used"] == cost, "the charge")


def test_scrape_api_conf(start_node, backend):
    gate = start_node(
        mode=None, server=include("scrape-api.conf"), accounts=accounts(monthly_credits=100)
    )

    def cost(route, **fields):
        answer = gate.post(fields, f"/api/v1/{route}")
        return answer.headers.get("x-request-cost") if answer.status == 200 else answer.code

    assert cost("scrape", url=URL, jsRendering=True) == "1"
    sent = backend.seen[0].headers
    assert (sent["x-workspace"], sent["x-byte-limit"]) == ("acme", str(20 << 20))
    assert cost("batch", urls=[URL] * 7) == "7"
    assert cost("crawl", url=URL, limit=40) == "40"
    assert cost("crawl/17") is None
    assert cost("crawl", url=URL) == "CREDITS_EXHAUSTED"
    assert cost("scrape", url=URL, wait=30001) == "VALIDATION_FAILED"
    assert gate.codes(6, "/auth/register", key=None) == [200] * 5 + ["RATE_LIMIT_EXCEEDED"]


def test_operating_conf(start_build, redis):
    gate = start_build(NEW, redis.url)
    shutil.copytree(TREE / "www", gate.directory / "scrapegate")
    key = Admin(gate).customer("shop")

    assert gate.get("/scrapegate/usage", key).json["workspace"] == "shop"
    assert metrics(gate)["admin_changes_total"] == 2
    assert gate.get("/scrapegate/", None).body == (TREE / "www/index.html").read_bytes()


def test_operating_conf_serves_todays_page(start_build, redis, backend):
    gate = start_build(NEW, redis.url)
    (gate.directory / "scrapegate").symlink_to(ROOT / "www")
    page = gate.get("/scrapegate/", None).body.decode()
    files = {f"admin/{path.relative_to(ROOT / 'www')}": path for path in ROOT.glob("www/*/**/*.*")}
    del files["admin/console/index.html"]

    assert set() != set(re.findall(r'(?:href|src)="(.*?)"', page)) <= files.keys()
    for name, path in files.items():
        assert gate.get(f"/scrapegate/{name}", None).body == path.read_bytes(), name
    links = gate.get("/scrapegate/usage").json["links"]
    assert links == {"account": None, "jobs": ["/datasets/v3/"]}
    assert backend.seen == []


def test_open_pages_do_not_ban_under_operating_conf(start_build, redis):
    gate = start_build(NEW, redis.url, http="scrapegate_ban 25/5m for=1h;")

    statuses = [gate.get("/scrapegate/usage").status for _ in range(180)]
    assert statuses == [200] * 120 + [429] * 60
    assert Admin(gate).get("/blocks").json["blocks"] == []


@pytest.mark.parametrize("name", ["alerts.yml", "dashboard.json"])
def test_the_metrics_of_alerts_and_the_dashboard(start_build, redis, name):
    exported = {series.partition("{")[0] for series in metrics(start_build(NEW, redis.url))}

    assert set(find(f"conf/monitoring/{name}", r"scrapegate_(\w+_\w+)")) <= exported
