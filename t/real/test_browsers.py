"""Real Browserless and Chromium behind the gate; Puppeteer and Playwright in front of it."""

import json
import subprocess

import pytest
from scrapers import HERE, OWN_TOKEN, output

from harness.chromium import CHROMIUM, flags
from harness.gate import KEY, accounts
from harness.site import Site
from harness.system import ROOT, free_port, kill_group, listening, spawn, wait_for


@pytest.fixture
def gate(start_node, browserless):
    return start_node(
        backend=browserless,
        accounts=accounts(concurrency=1, monthly_credits=100),
        mode=None,
        server=f"""set $scraper_token {OWN_TOKEN}; scrapegate_private_targets allow;
            include {ROOT}/conf/presets/browserless.conf;""",
    )


@pytest.fixture
def page(running):
    return f"http://127.0.0.1:{running(Site()).port}/page"


def assert_one_session(endpoint, page):
    text, second = output("node", HERE / "puppeteer.mjs", endpoint, page).splitlines()

    assert text == "made at /page" and "429" in second


def test_browserless_renders_for_a_customers_key(gate, page):
    code = f"export default async ({{ page }}) => (await page.goto('{page}')).status()"
    script = {"Content-Type": "application/javascript"}

    assert b"made at /page</p>" in gate.post({"url": page}, f"/content?token={KEY}", key=None).body
    assert gate.post({"url": page}, "/chromium/pdf").body.startswith(b"%PDF")
    assert gate.post(code, "/function", script).body.strip() == b"200"
    assert gate.post({"url": page}, f"/content?token={OWN_TOKEN}", key=None).status == 401
    assert gate.get("/config").code == "NOT_FOUND"


@pytest.mark.parametrize("route", ["/content", "/scrape", "/screenshot", "/pdf"])
def test_browserless_is_paid_only_for_a_target_that_counts(gate, page, redis, route):
    more = {"elements": [{"selector": "p"}]} if route == "/scrape" else {}
    paths = ["/page", "/status/429", "/moved/status/403"]

    answers = [gate.post({"url": page.replace("/page", path)} | more, route) for path in paths]

    costs = [(answer.status, answer.headers["x-request-cost"]) for answer in answers]
    assert costs == [(200, "1"), (200, "0"), (200, "0")] and redis.credits() == (1, 0)


def test_a_site_that_is_down_is_a_500_of_browserless(gate, redis):
    assert gate.post({"url": f"http://127.0.0.1:{free_port()}/"}, "/content").status == 500
    assert redis.credits() == (0, 0)


def test_puppeteer_through_browserless(gate, page, redis):
    assert_one_session(f"ws://127.0.0.1:{gate.port}?token={KEY}", page)
    wait_for(lambda: redis.leases() == 0, "the slot")


def test_a_browserless_session_is_priced_by_time(gate, redis):
    timed = "scrapegate_cost 40 every=5s;" + gate.settings["server"]
    gate.reload(server=timed)
    idle = """import puppeteer from "puppeteer-core";
        const browser = await puppeteer.connect({ browserWSEndpoint: process.argv[1] });
        await new Promise((resolve) => browser.on("disconnected", resolve));
        console.log("disconnected");"""
    command = ["node", "--input-type=module", "-e", idle, f"ws://127.0.0.1:{gate.port}?token={KEY}"]

    assert subprocess.check_output(command, cwd=HERE, text=True, timeout=60) == "disconnected\n"
    wait_for(lambda: (redis.credits(), redis.leases()) == ((80, 0), 0), "two periods")
    assert [(x["gate"], x["cost"]) for x in gate.logged(1)] == [("CREDITS_EXHAUSTED", "80")]


@pytest.mark.parametrize(
    ("method", "path"), [("connectOverCDP", "/"), ("connect", "/chromium/playwright")]
)
def test_playwright_through_browserless(gate, page, redis, method, path):
    endpoint = f"ws://127.0.0.1:{gate.port}{path}?token={KEY}"

    assert output("node", HERE / "playwright.mjs", method, endpoint, page) == "made at /page"
    wait_for(lambda: redis.leases() == 0, "the slot")


def test_puppeteer_straight_to_chromium(start, page, tmp_path):
    port = free_port()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    chromium = spawn(CHROMIUM, *flags(tmp_path), f"--remote-debugging-port={port}", **quiet)
    try:
        wait_for(lambda: listening(port), "Chromium", within=60)
        version = json.loads(output("curl", "-s", f"http://127.0.0.1:{port}/json/version"))
        gate = start(
            backend=port,
            accounts=accounts(concurrency=1),
            location="""scrapegate_key_from query=token; proxy_set_header Host localhost;
                proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection upgrade;""",
        )
        endpoint = version["webSocketDebuggerUrl"].replace(f":{port}/", f":{gate.port}/")

        assert_one_session(f"{endpoint}?token={KEY}", page)
    finally:
        kill_group(chromium)
