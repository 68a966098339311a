"""What the console says about a charge must agree with what the gate has charged."""

import pytest
from page import STATUS, part
from service import ROUTES, target

from harness import history
from harness.jobs import routes, urls
from harness.system import wait_for

CRAWL = """location ~ ^/(v1|v2)/crawl$ {{
    scrapegate on;
    scrapegate_check_count urls min=1 max=10;
    scrapegate_cost 3 per=urls;
    scrapegate_outcome status=results[].status;
    scrapegate_job_start id=id "status=/crawls/{{id}}" done=status:ended slots=1;
    proxy_pass http://127.0.0.1:{};
}}"""


def test_an_answer_that_the_deadline_breaks_off_is_not_called_free(start_business, customer_page):
    shop = start_business(location="scrapegate_deadline 1s;")
    (answer,) = shop.scrape(query="size=100&stall")
    assert not answer.complete

    page = customer_page(shop.gate)

    assert page.until(lambda: page.tile("Credits left"), "999")
    assert page.shows("free, except for an answer that had begun", STATUS)
    page.go(f"#/requests/{answer.headers['x-request-id']}")
    assert page.shows("Its deadline passed after the answer had begun", STATUS)
    assert page.headline() == "This request cost 1 credit"


def test_a_cut_answer_and_a_missing_page_are_explained(start_business, customer_page):
    shop = start_business(location="scrapegate_response_limit 1m;")
    large = "size=2000000&framing=chunked"
    cases = [
        ({"query": large}, "1 credit", "costs what a whole one does"),
        ({"query": f"{large}&status=500"}, "0 credits", "was cut. It is free."),
        ({"answers": 404}, "1 credit", "charges if the site answers 2xx, 3xx, 404, or 410"),
    ]
    page = customer_page(shop.gate)

    for where, cost, reason in cases:
        wanted = shop.scrape(**where)[0].headers["x-request-id"]
        wait_for(lambda id=wanted: history.own(shop.gate, f"requests/{id}").status == 200)
        assert page.go(f"#/requests/{wanted}").shows(reason, STATUS)
        assert page.headline() == f"This request cost {cost}"


def test_a_batch_and_a_scrapers_job_have_their_own_rules(start_business, customer_page, scraper):
    shop = start_business(runner=True)
    server = (ROUTES + CRAWL).format(scraper.port, scraper.port)
    shop.gate.reload(server=routes(shop.gate, scrape="/page", server=server))

    def answer(seen):
        if seen.target != "/page":
            return {"id": "crawl-1", "status": "ended"}
        return (404, {}) if seen.json["url"].endswith("/0") else seen.json

    scraper.answer = answer
    batch = shop.jobs.run(urls(2))
    shop.gate.post({"urls": ["https://a.test/", "https://b.test/"]}, "/v2/crawl")
    wait_for(lambda: history.own(shop.gate, "requests/crawl-1").json.get("cost") == 6)
    inputs = history.own(shop.gate, f"requests?job={batch}").json["requests"]
    (missing,) = (each["id"] for each in inputs if each["status"] == 404)

    page = customer_page(shop.gate, f"#/requests/{batch}")

    assert page.shows("Only records are paid for", STATUS)
    assert page.go(f"#/requests/{missing}").shows("every status of 400 or more is free", STATUS)
    assert page.go("#/requests/crawl-1").shows("or else all that was reserved", STATUS)
    assert page.headline() == "This job has cost 6 credits"
    assert page.click("Plan").shows("Only the targets that succeed", part("What each route costs"))
    prices = page.rows("What each route costs", "Route", "Charged if")
    assert ("/v1/crawl\n\n/v2/crawl", "the scraper starts the job") in prices


@pytest.mark.parametrize(
    "ceiling, overage, advice",
    [(8, 100, "Use a key that has more"), (100, 3, "Ask for a top-up"), (5, 0, "Ask for a top-up")],
    ids=["key", "overage", "both"],
)
def test_the_advice_names_the_credits_that_are_short(
    start_business, customer_page, ceiling, overage, advice
):
    shop = start_business()
    limits = {"monthly_credits": 5, "overage_credits": overage}
    key = shop.admin.customer("shop", {"monthly_credits": ceiling}, **limits)
    assert [shop.gate.get(target(query="render=true"), key).status for _ in range(2)] == [200, 402]

    assert customer_page(shop.gate, key=key).shows(advice, STATUS)
