"""What the overview says of real traffic, against figures that are worked out from that traffic."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from page import STATUS, figure, part
from service import statuses, target

from harness.gate import KEY
from harness.jobs import urls

QUEUE = "scrapegate_concurrency queue;"


def needed(page):
    return figure(page.until(lambda: page.tile("Slots needed"), lambda text: text != "–"))


def test_a_load_that_fits_is_green_and_counted(start_business, customer_page):
    shop = start_business()
    page = customer_page(shop.gate)
    assert page.headline() == "No recent requests"

    shop.scrape(7, query="delay=200")
    shop.scrape(2, query="delay=200&render=true")

    assert page.until(lambda: page.tile("Requests"), "9")
    assert page.headline() == "Nothing is holding you back"
    assert page.shows("9 succeeded (100%)") and page.until(lambda: page.tile("Credits left"), "983")
    assert figure(page.tile("Time per scrape")) >= 200
    assert sum(figure(bar.partition("Succeeded")[2]) for bar in page.bars()) == 9


def test_a_queue_needs_the_slots_that_its_arrivals_do(start_business, customer_page):
    shop = start_business(location=QUEUE)
    page = customer_page(shop.gate)

    waiting = shop.send(80, per_second=10, query="delay=1000")

    assert page.headline() == "Waiting for slots" and 9 <= needed(page) <= 12
    assert page.tile("Slots in use") == "5" and "requests waiting" in page.text()
    assert "and the plan has 5" in page.text(STATUS)
    assert statuses(waiting) == [200] * 80


@pytest.mark.parametrize("policy", [QUEUE, ""], ids=["queued", "refused"])
def test_a_burst_needs_its_size(start_business, customer_page, policy):
    shop = start_business(location=policy)

    passed = statuses(shop.send(20, query="delay=1000")).count(200)
    time.sleep(10)

    page = customer_page(shop.gate)
    assert passed == (20 if policy else 5) and 18 <= needed(page) <= 22
    assert page.tile("Requests") == "20" and page.shows(f"{passed} succeeded")
    assert page.headline() == ("Waiting for slots" if policy else "All slots are taken")


def test_retries_are_no_new_demand(start_business, customer_page):
    shop = start_business({"concurrency": 4})
    end = time.monotonic() + 8

    def client(number):
        done = refused = 0
        while time.monotonic() < end:
            if shop.gate.get(target(query=f"delay=1000&n={number}-{done}")).status == 200:
                done += 1
            else:
                refused += 1
                time.sleep(0.2)
        return done, refused

    with ThreadPoolExecutor(6) as pool:
        done, refused = map(sum, zip(*pool.map(client, range(6)), strict=True))

    page = customer_page(shop.gate)
    assert page.until(lambda: page.tile("Requests"), str(done + refused))
    assert page.shows(f"refused {refused} requests because no slot was free")
    assert 5 <= needed(page) <= 8


def test_requests_that_are_still_waiting_are_seen(start_business, customer_page, backend):
    shop = start_business(location=QUEUE)
    shop.send(15, query="hold")
    backend.wait_active(5)

    page = customer_page(shop.gate)

    assert page.shows("10 requests waiting", part("Slots in use"))
    assert page.headline() == "Waiting for slots"


FAILURES = {
    "rate": ({"rate": "2/1h"}, {}, "Over the request limit", "refused 8 requests for coming too"),
    "credits": ({"monthly_credits": 2}, {}, "Out of credits", "Ask for a top-up"),
    "price": ({"monthly_credits": 4}, {"query": "render=true"}, "Too few credits", "10 requests"),
    "500": ({}, {"query": "status=500"}, "Scraper failing", "on 10 requests"),
    "502": ({}, {"query": "status=502"}, "Scraper failing", "on 10 requests"),
    "400": ({}, {"site": "not%20a%20host"}, "Invalid requests", "10 requests as invalid"),
    "denied": (
        {},
        {"site": "closed.example"},
        "Site not allowed",
        "10 requests for closed.example",
    ),
    "blocked": ({}, {"answers": 403}, "Blocked by the site", "10 requests reached example.com"),
    "site": ({}, {"answers": 500}, "Site failing", "10 requests for example.com"),
}


@pytest.mark.parametrize("plan, where, headline, text", FAILURES.values(), ids=FAILURES)
def test_failing_requests_name_their_cause(
    start_business, customer_page, plan, where, headline, text
):
    shop = start_business(plan)
    shop.scrape(10, **where)

    page = customer_page(shop.gate)

    assert page.shows(text, STATUS) and page.headline() == headline
    assert "good" not in page.find(STATUS).get_attribute("class")


def test_a_paused_site_is_named_and_the_operator_can_end_that(
    start_business, customer_page, operator_page
):
    shop = start_business(location="scrapegate_response_limit 1m;")
    shop.scrape(3, query="size=2000000&framing=chunked")
    assert [answer.status for answer in shop.scrape(9)] == [502] * 9

    page = customer_page(shop.gate)
    assert page.shows("refused 9 requests for example.com", STATUS)
    assert page.headline() == "Site paused"
    assert page.rows("Paused sites", "Host", "Actions") == [("example.com", None)]

    page = operator_page(shop.gate, "/workspaces/acme")
    assert page.shows("End the pause", STATUS) and " you" not in page.text(STATUS).lower()
    assert page.click("End pause example.com").shows("no longer paused")
    assert shop.scrape()[0].status == 200


def test_a_busy_site_is_not_blamed_on_the_plan(start_business, customer_page):
    shop = start_business(http="scrapegate_target_limit slow.example rate=1/1m wait=100ms;")

    codes = [answer.code for answer in shop.scrape(6, site="slow.example")]

    page = customer_page(shop.gate)
    assert codes == [200] + ["TARGET_BUSY"] * 5
    assert page.shows("5 requests for slow.example", STATUS) and page.headline() == "Site busy"


def test_a_full_pool_is_the_services_fault(start_business, customer_page, backend):
    shop = start_business(location="scrapegate_capacity scrapers 1;")
    shop.send(1, shop.admin.customer("greedy"), query="hold")
    backend.wait_active(1)

    assert [answer.code for answer in shop.scrape(4)] == ["CAPACITY_EXCEEDED"] * 4

    page = customer_page(shop.gate)
    assert page.shows("4 requests", STATUS) and page.headline() == "Service busy"


def test_a_batch_that_holds_the_slots_is_shown(start_business, customer_page, scraper):
    shop = start_business(runner=True)
    scraper.delay = 1
    job = shop.jobs.trigger(urls(400))
    page = customer_page(shop.gate)
    assert page.shows("5 held by jobs") and page.shows(job, part("Running batches"))
    assert page.headline() == "Nothing is holding you back"

    for _ in range(5):
        assert shop.gate.get(target(), KEY).status == 200

    assert page.until(page.headline, "Own jobs hold the slots")
    before = shop.jobs.progress(job)["done"]

    def done():
        return figure(page.rows("Running batches", "Progress")[0][0])

    assert page.until(done, lambda n: n > before) <= shop.jobs.progress(job)["done"] < 400
