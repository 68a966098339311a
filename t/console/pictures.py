"""Takes the manual's pictures of the console, after five minutes of traffic.

SCREENSHOTS=docs /usr/bin/python3 -m pytest t/console/pictures.py
"""

import random
import time

from page import STATUS
from service import statuses

from harness.jobs import urls
from harness.json_backend import JsonBackend

SECONDS = 290
SITES = ["example.com", "example.org", "shop.example", "news.example"]
QUEUE = "scrapegate_concurrency queue;"


def test_a_customer_whose_requests_wait(start_business, customer_page):
    shop, chance = start_business(location=QUEUE), random.Random(1)
    owner = shop.admin.customer("shop", key={"manage": True}, plan="business", concurrency=10)
    sent = []

    for second in range(SECONDS):
        pace = round(3 + 8 * second / SECONDS) + chance.randint(0, 1)
        query = f"delay={chance.randint(700, 1300)}&second={second}"
        sent.append(shop.send(pace, owner, pace, site=chance.choice(SITES), query=query))
        time.sleep(1 / pace)
        if len(sent) > 30:
            statuses(sent.pop(0))
        if second == SECONDS - 10:
            page = customer_page(shop.gate, key=owner)
            page.emulate(1200, 700)

    assert page.shows("slots", STATUS)
    page.keep("console")


def test_a_service_with_a_failing_server(start_business, operator_page, running, scraper):
    sick, chance = running(JsonBackend()), random.Random(1)
    pool = "scrapegate_capacity browsers 40 wait=10s;"
    shop = start_business(upstream=f"server 127.0.0.1:{sick.port};", location=pool, runner=True)
    names = ["shop", "price-watch", "research", "search-index"]
    keys = [shop.admin.customer(name, plan="business") for name in names]
    trial = shop.admin.customer("trial", plan="tiny")
    scraper.delay, shop.jobs.key = 2, shop.admin.customer("archive", plan="business", concurrency=4)
    shop.jobs.trigger(urls(2000))

    for second in range(SECONDS):
        if second == SECONDS - 40:
            sick.answer = lambda seen: (500, {})
        for key in [trial, *chance.choices(keys, [8, 4, 2, 1], k=chance.randint(6, 10))]:
            shop.scrape(1, key, site=chance.choice(SITES), query=f"second={second}")
        time.sleep(1)

    page = operator_page(shop.gate)
    assert page.shows(str(sick.port), STATUS)
    page.keep("console-operator")
