import shutil

import pytest
from page import Page
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from service import HTTP, PLANS, ROUTES, SCRAPES, Business

from harness.chromium import CHROMIUM, flags
from harness.gate import KEY, TOKENS, accounts
from harness.jobs import Runner, routes


@pytest.fixture(scope="session")
def chromium(tmp_path_factory):
    options = webdriver.ChromeOptions()
    options.binary_location = CHROMIUM
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in (*flags(tmp_path_factory.mktemp("console")), "--hide-scrollbars"):
        options.add_argument(flag)
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as chrome:
        yield chrome


@pytest.fixture
def downloads(tmp_path):
    return tmp_path


@pytest.fixture
def open_page(chromium, downloads, new_gate):
    """A script's error or a breach of the page's policy fails the test."""
    saving = {"behavior": "allow", "downloadPath": str(downloads)}
    chromium.execute_cdp_cmd("Browser.setDownloadBehavior", saving)

    def open_page(*args, **options):
        page = Page(chromium, *args, **options)
        page.emulate()
        return page

    yield open_page
    chromium.get("about:blank")
    logged = chromium.get_log("browser")
    assert [
        x["message"] for x in logged if x["level"] == "SEVERE" and x["source"] != "network"
    ] == []


@pytest.fixture
def customer_page(open_page):
    return lambda gate, address="", key=KEY: open_page(gate, address).sign_in(key).loaded()


@pytest.fixture
def operator_page(open_page):
    def open_signed_in(gate, address=""):
        return open_page(gate, f"#/operator{address}").sign_in(TOKENS["admin"]).loaded()

    return open_signed_in


@pytest.fixture
def start_business(new_gate, redis, scraper, running):
    """Starts a gate with every feature that the console shows. `plan` changes acme's."""

    def start(plan=None, http="", location="", runner=False, **settings):
        data = accounts(**{"monthly_credits": 1000, "rate": "100000/10s", **(plan or {})})
        data["plans"] |= PLANS
        defaults = {"redis": f"{redis.url} timeout=10s", "registry": "redis", "accounts": data}
        gate = new_gate(http=HTTP + http, location=SCRAPES + location, **defaults | settings)
        gate.configure(server=routes(gate, scrape="/page", server=ROUTES.format(scraper.port)))
        gate.start()
        return Business(gate, running(Runner(gate)) if runner else None)

    return start
