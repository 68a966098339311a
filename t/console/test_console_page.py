"""What holds for every view: signing in, outages, text, the keyboard and small screens.

SCREENSHOTS=DIRECTORY keeps a picture of each view.
"""

import random
import re
import subprocess
import time

import pytest
from page import STATUS, figure, part
from selenium.webdriver import Keys
from service import statuses

from harness import history
from harness.admin import OPERATING
from harness.gate import KEY, TOKENS, WRONG_KEY
from harness.jobs import urls
from harness.system import ROOT, wait_for

MARKUP = "<img src=x onerror=document.title=1>"


def requests_for(gate, path):
    return [entry["status"] for entry in gate.logged(1) if path in entry["uri"]]


def test_a_wrong_key_is_tried_once(start_business, open_page):
    gate = start_business().gate
    page = open_page(gate, "#/plan")

    assert page.sign_in(WRONG_KEY).shows("That API key is not valid")
    time.sleep(4)
    assert requests_for(gate, "/usage") == ["401"]

    assert page.sign_in(f" {KEY} ").shows("Plan: starter")
    kept = "return [localStorage.length, sessionStorage.length, document.cookie, location.hash]"
    assert page.browser.execute_script(kept) == [0, 0, "", "#/plan"]
    assert page.click("Sign out").shows("API key") and "starter" not in page.text()


def test_the_bare_path_leads_to_the_console(start_business, open_page):
    gate = start_business().gate
    gate.expect("a wrong token was refused")
    page = open_page(gate, path="/scrapegate")

    assert page.click("Sign in as the operator").shows("Admin token")
    assert page.sign_in(KEY).shows("That is not the admin token")


def test_many_pages_on_one_key_are_not_banned(start_business, customer_page):
    shop = start_business(http="scrapegate_ban 25/5m for=1h;")
    page = customer_page(shop.gate)

    # What other pages with this key have asked
    assert shop.gate.codes(700, "/scrapegate/usage").count("RATE_LIMIT_EXCEEDED") > 25

    assert page.shows("Too many requests have come with this key", ".stale-warning")
    assert "Retry-After" not in page.text() and shop.scrape()[0].status == 200
    assert page.until(lambda: page.tile("Requests"), "1", within=90)


@pytest.mark.parametrize("obstacle", ["suspended", "banned"])
def test_the_page_recovers_when_an_obstacle_is_lifted(start_business, open_page, obstacle):
    shop = start_business(http="scrapegate_ban 25/5m for=1h; scrapegate_exempt 127.0.0.9;")
    key = shop.admin.customer("shop")

    def obstruct(wanted):
        if obstacle == "suspended":
            shop.admin.patch("/workspaces/shop", {"suspended": wanted})
        else:
            body, method = ({}, "PUT") if wanted else (None, "DELETE")
            shop.admin.call(method, "/blocks/127.0.0.1", body, source="127.0.0.9")

    obstruct(True)
    page = open_page(shop.gate).sign_in(key)

    for _ in range(2):
        assert page.shows(f"is {obstacle}")
        obstruct(False)
        assert page.until(page.headline, "No recent requests")
        obstruct(True)


def test_old_figures_show_their_age(start_business, customer_page, operator_page, redis):
    shop = start_business(redis=f"{redis.url} timeout=1s")
    shop.gate.expect("[Rr]edis")
    shop.scrape(3)
    page = customer_page(shop.gate)
    assert page.until(page.headline, "Nothing is holding you back")

    redis.freeze()
    assert page.shows("The service has a fault", ".stale-warning")
    assert page.headline() == "The present state is not known" and page.tile("Requests") == "3"
    assert page.until(lambda: figure(page.text(".stale-warning")), lambda age: age >= 8)
    page.keep("stale")
    redis.thaw()
    assert page.until(page.headline, "Nothing is holding you back")
    assert page.text(".stale-warning") == ""

    # A gate that hangs gives no error for a long time.
    shop.gate.freeze()
    try:
        assert page.shows("The server is slow to answer", ".stale-warning")
    finally:
        shop.gate.thaw()

    redis.freeze()
    page = operator_page(shop.gate)
    assert page.until(lambda: page.tile("Redis"), "Away") and page.shows("Redis", STATUS)
    redis.thaw()
    assert page.until(lambda: page.tile("Redis"), "Up")


def test_users_text_stays_text(start_business, customer_page, operator_page, redis):
    shop = start_business()
    redis.client.zadd("sg:{acme}:v1:pauses", {MARKUP: 4e12})
    history.journal(redis.client, [history.charge(history.today(), domain=MARKUP)])

    page = customer_page(shop.gate)
    for address in ("#/", "#/usage?by=domain", "#/requests", f"#/requests?key={MARKUP}"):
        assert page.go(address).shows(MARKUP)
        assert page.browser.find_elements("css selector", "img") == []

    page = operator_page(shop.gate, f"/workspaces/{MARKUP}")
    assert page.text("h1") == MARKUP and page.browser.title == f"{MARKUP} · scrapegate"


@pytest.fixture
def start_released(start_operated, tmp_path):
    """Starts today's gate and files, with the released operating.conf."""
    command = ["git", "-C", ROOT, "show", "1ec0fb5:conf/operating.conf"]
    (tmp_path / "operating.conf").write_bytes(subprocess.check_output(command))

    def start():
        gate = start_operated(server=f"include {tmp_path}/operating.conf;")
        (gate.directory / "scrapegate").symlink_to(ROOT / "www")
        return gate

    return start


@pytest.mark.parametrize("starter", ["start_operated", "start_released"])
def test_the_policy_allows_only_the_gates_own_files(request, open_page, starter):
    page = open_page(request.getfixturevalue(starter)())
    page.shows("Sign in")

    refused = page.browser.execute_async_script("""const [done] = arguments, seen = new Set();
        document.addEventListener("securitypolicyviolation", (event) =>
            seen.add(event.effectiveDirective).size === 4 && done([...seen]));
        document.body.append(Object.assign(document.createElement("script"), {text: "1"}));
        document.body.append(Object.assign(document.createElement("style"), {innerText: "a{}"}));
        new Image().src = "http://127.0.0.2:9/";
        fetch("http://127.0.0.2:9/").catch(() => {});""")

    assert set(refused) == {"script-src-elem", "style-src-elem", "img-src", "connect-src"}
    page.browser.get_log("browser")


def test_the_released_configuration_gets_a_working_console(
    start_released, customer_page, operator_page, backend
):
    gate = start_released()
    assert gate.codes(3, "/?status=500") == [500] * 3

    page = customer_page(gate)
    assert page.until(page.headline, "Scraper failing") and page.tabs() == ["Overview", "Plan"]
    assert page.click("Plan").shows("5 slots") and page.go("#/usage").shows("no such page")

    page = operator_page(gate)
    assert page.until(lambda: page.rows("In trouble", "Workspace"), [("acme",)])
    assert len(backend.seen) == 3 and "401" not in requests_for(gate, "/scrapegate/")


def test_a_gate_without_redis_has_a_console(start, customer_page, operator_page):
    gate = start(server=OPERATING)
    assert gate.codes(4) == [200] * 4

    page = customer_page(gate)
    assert (
        page.until(lambda: page.tile("Requests"), "4") and page.tile("Credits left") == "Unmetered"
    )
    assert page.click("Plan").shows("1 credit") and page.tabs() == ["Overview", "Plan"]

    page = operator_page(gate)
    assert page.headline() == "The service is well" and page.tile("Redis") == "Not used"
    page.click("acme")
    for address in (
        "workspaces/acme/keys",
        "workspaces/acme/plan",
        "workspaces",
        "sites",
        "blocks",
    ):
        assert page.go(f"#/operator/{address}").loaded().text(".failure") == "", address


def tab_to(page, label):
    for _ in range(60):
        page.press(Keys.TAB)
        if page.focused() == label:
            return
    raise AssertionError(f"Tab does not reach {label!r}")


def test_the_keyboard_does_everything_and_keeps_its_place(start_business, open_page):
    shop = start_business()
    shop.scrape(1, site="a.example")
    shop.scrape(2, site="b.example")
    page = open_page(shop.gate, "#/operator")
    page.shows("Admin token")
    page.press(TOKENS["admin"], Keys.ENTER)
    assert page.until(page.focused, "Service")
    page.browser.execute_script("document.querySelector('.skip').focus()")
    tab_to(page, "Sites")
    page.press(Keys.ENTER)

    def order():
        return [site for (site,) in page.rows("Busiest", "Site")]

    page.until(order, ["b.example", "a.example"])
    tab_to(page, "Deny a.example")

    # Its row moves up, and then down below a new one.
    shop.scrape(4, site="a.example")
    page.until(order, ["a.example", "b.example"])
    assert page.focused() == "Deny a.example"
    shop.scrape(9, site="c.example")
    shop.scrape(5, site="b.example")
    page.until(order, ["c.example", "b.example", "a.example"])
    page.press(Keys.ENTER)
    assert page.focused() == "Close"
    page.press(Keys.ESCAPE)
    assert page.until(page.focused, "Deny a.example")

    # The button then goes, and its card takes the focus.
    page.press(Keys.ENTER, Keys.TAB, Keys.ENTER)
    assert page.shows("Denied", part("Busiest")) and page.focused() == "Busiest"


def test_arrow_keys_read_the_chart(start_business, customer_page):
    page = customer_page(start_business().gate)
    bars = page.bars()

    tab_to(page, bars[-1])
    page.press(Keys.ARROW_LEFT)

    assert page.focused() == bars[-2] and page.find(".bar:focus .tooltip").is_displayed()


def fill_with_customers(shop, redis, scraper, name):
    """Gives a workspace of that name a month of history, jobs and a queue. Returns its key."""
    owner = shop.admin.customer(name, key={"manage": True}, plan="business", concurrency=10)
    agent = {"id": "agent", "monthly_credits": 500, "allow_domains": ["example.com", "example.org"]}
    shop.admin.post(f"/workspaces/{name}/keys", agent)
    shop.admin.post(f"/workspaces/{name}/credits", {"add": 5000})
    sites = ["example.com", "example.org", "example.net", "shop.example", "news.example"]
    chance = random.Random(1)
    charges = [
        history.charge(day, chance.randint(200, 2400) // (n + 1), "k", site, ms=n)
        for day in range(history.today() - 27, history.today())
        for n, site in enumerate(sites)
    ]
    history.journal(redis.client, charges, name)

    shop.jobs.key = owner
    scraper.answer = lambda seen: (400 if seen.json["url"].endswith("7") else 200, seen.json)
    shop.jobs.run(urls(40))
    shop.scrape(5, shop.admin.customer("trial", plan="tiny"), site="example.org")
    shop.scrape(30, site="news.example")
    shop.scrape(2, owner, site="shop.example", answers=403)
    statuses(shop.send(100, owner, per_second=40, query="delay=400"))
    statuses([shop.gate.send(key=WRONG_KEY, source="127.0.0.9")])
    scraper.delay = 1
    shop.jobs.trigger(urls(2000))
    return owner


@pytest.mark.parametrize("name", ["shop", "w" * 64], ids=["short", "long"])
def test_every_view_fits_every_screen(
    start_business, customer_page, operator_page, redis, scraper, name
):
    shop = start_business(
        http="scrapegate_lockout 1/1h;",
        location="scrapegate_concurrency queue; scrapegate_capacity browsers 40 wait=10s;",
        runner=True,
    )
    owner = fill_with_customers(shop, redis, scraper, name)
    request = shop.scrape(1, owner, site=f"{name[:60]}.example", query="render=true")[0]
    month = f"usage?by=domain&from={history.date(history.today() - 27)}"
    own = [
        "",
        month,
        "requests",
        f"requests/{request.headers['x-request-id']}",
        "jobs",
        "keys",
        "plan",
    ]
    operators = ["", "/workspaces?sort=id", f"/workspaces/{name}", "/sites", "/blocks"]

    for sign_in, addresses in (
        (lambda: customer_page(shop.gate, key=owner), own),
        (lambda: operator_page(shop.gate), [f"operator{rest}" for rest in operators]),
    ):
        page = sign_in()
        for number, address in enumerate(addresses):
            page.go(f"#/{address}")
            wait_for(lambda: page.address() == f"#/{address}", address)  # noqa: B023
            for width, scheme in ((1200, "light"), (880, "dark"), (360, "dark")):
                page.emulate(width, scheme=scheme)
                assert page.loaded().text(".failure") == "" and page.cut_off() == [], address
                assert not re.search(r"undefined|null|NaN|\[object", page.text()), address
                if name == "shop":
                    page.keep(f"{addresses[0] or 'customer'}-{number}-{width}")
