"""The status page in Chromium. SCREENSHOTS=DIRECTORY keeps a picture of each view."""

import os
import re
import shutil
import time

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service

from harness.admin import Admin
from harness.chromium import CHROMIUM, flags
from harness.client import load
from harness.gate import KEY, TOKENS, WRONG_KEY, accounts
from harness.system import ROOT, wait_for


class Page:
    def __init__(self, browser, gate):
        self.browser = browser
        (gate.directory / "scrapegate").symlink_to(ROOT / "www")
        browser.get(f"http://127.0.0.1:{gate.port}/scrapegate/")

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def enter(self, secret, role="key"):
        self.find(f"[value={role}]").click()
        self.find("#secret").send_keys(secret, "\n")
        return self

    def shows(self, selector, text):
        return wait_for(lambda: text in self.find(selector).text, f"{text!r} in {selector}")

    def keep(self, name):
        if directory := os.environ.get("SCREENSHOTS"):
            self.browser.save_screenshot(f"{directory}/{name}.png")


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    options = webdriver.ChromeOptions()
    options.binary_location = CHROMIUM
    for flag in (*flags(tmp_path_factory.mktemp("page")), "--window-size=1080,840"):
        options.add_argument(flag)
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as chrome:
        yield chrome


def test_a_customer_sees_live_why_they_are_slow(browser, start_operated):
    gate = start_operated(
        accounts=accounts(concurrency=4, monthly_credits=250, rate="160/1h"),
        location="scrapegate_concurrency queue;",
    )
    page = Page(browser, gate).enter(KEY)
    assert page.shows("#verdict", "Nothing is holding you back")

    load([gate], 2, 12, "/?delay=300", KEY)
    assert page.shows("#verdict", "only waiting for the targets")

    load([gate], 9, 12, "/?delay=400", KEY)
    assert page.shows("#verdict", "queued") and page.shows("#credits", "118")
    assert len(page.find("#slots polyline").get_attribute("points").split()) > 5
    page.keep("usage")

    gate.codes(60)
    assert page.shows("#verdict", "throttled")


def test_the_operator_sees_all_workspaces_and_blocks(browser, start_operated):
    gate = start_operated(http="scrapegate_lockout 1/1h;")
    gate.get(key=WRONG_KEY, source="127.0.0.9")
    for n in range(110):
        Admin(gate).put(f"/workspaces/w{n:03}", {"plan": "starter"})

    page = Page(browser, gate).enter(TOKENS["admin"], "token")

    assert page.shows("#blocks", "127.0.0.9 lockout") and page.shows("#workspaces", "w097")
    page.find("#more-workspaces").click()
    assert page.shows("#workspaces", "w109")
    page.find("#workspaces button").click()
    assert page.shows("#workspace", "acme")
    page.keep("admin")


def test_a_wrong_key_is_tried_once(browser, start_operated):
    gate = start_operated()

    assert Page(browser, gate).enter(WRONG_KEY).shows("#notice", "not valid")
    time.sleep(2.5)
    assert [entry["status"] for entry in gate.logged(2)] == ["200", "401"]


def test_names_stay_text(browser, start_operated, redis):
    gate = start_operated()
    markup = "<img src=x onerror=document.title=1>"
    redis.client.zadd("sg:{acme}:v1:pauses", {markup: 4e12})

    assert Page(browser, gate).enter(KEY).shows("#pauses", markup)
    assert browser.title == "scrapegate"


def test_nothing_is_loaded_from_elsewhere():
    page = (ROOT / "www/index.html").read_text()

    assert "default-src 'none'" in page and not re.search(r"https?:|innerHTML", page)
