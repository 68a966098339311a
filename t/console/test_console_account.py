"""A customer's daily work: the history, requests, jobs, keys and the plan."""

import json
import time

from page import STATUS, figure, part

from harness import history
from harness.gate import SECOND_KEY
from harness.jobs import urls
from harness.system import wait_for


def downloaded(directory, pattern):
    return wait_for(lambda: list(directory.glob(pattern)), pattern)[0].read_text()


def test_the_history_is_split_and_downloaded(start_business, customer_page, redis, downloads):
    shop = start_business()
    today = history.today()
    earlier = [history.charge(today - 2, 3, "two", "old.example") for _ in range(4)]
    history.journal(redis.client, earlier)
    shop.scrape(5, site="www.example.com")
    shop.scrape(2, SECOND_KEY, site="example.org", query="render=true")
    shop.scrape(3, site="example.org", answers=403)

    page = customer_page(shop.gate, f"#/usage?from={history.date(today - 3)}")

    assert (page.tile("Requests"), page.tile("Credits")) == ("14", "27")
    assert [figure(bar.partition("Credits")[2]) for bar in page.bars()] == [0, 12, 0, 15]
    for split, expected in {
        "Key": [("two", "6", "22"), ("one", "8", "5")],
        "Outcome": [("Succeeded", "11", "27"), ("Blocked", "3", "0")],
        "Domain": [
            ("old.example", "4", "12"),
            ("example.org", "5", "10"),
            ("example.com", "5", "5"),
        ],
    }.items():
        page.click(split).find(part(f"By {split.lower()}"))
        assert page.rows(f"By {split.lower()}", split, "Requests", "Credits") == expected
    assert page.bars()[-1].endswith("old.example 0, example.org 10, example.com 5")

    page.click("Download CSV")
    rows = history.table(downloaded(downloads, "usage_domain_*.csv"))
    assert history.sums(rows)[:2] == (14, 27) and len(rows) == 3

    page.click("example.org")
    assert page.until(lambda: page.rows("Latest requests", "Target"), [("example.org",)] * 5)


def test_a_history_of_several_pages_adds_up(start_business, customer_page, redis):
    shop = start_business()
    today = history.today()
    days = range(today - 24, today + 1)
    charges = [history.charge(day, n + 1, domain=f"s{n}.test") for day in days for n in range(90)]
    history.journal(redis.client, charges)

    page = customer_page(shop.gate, f"#/usage?by=domain&from={history.date(days[0])}")

    assert (page.tile("Requests"), page.tile("Credits")) == ("2,250", f"{25 * 45 * 91:,}")
    assert len(page.bars()) == 25 and page.bars()[0].endswith(f"All others {42 * 85:,}")


def test_a_request_is_found_by_its_id_and_explained(start_business, customer_page):
    shop = start_business()
    cases = [
        ({"query": "render=true"}, "5 credits", "Rendered in a browser (with “render”), it is 5."),
        ({"answers": 403}, "0 credits", "The target site refused the scrape."),
        ({"query": "status=500"}, "0 credits", "failed with status 500, so it is free"),
    ]
    ids = [shop.scrape(**where)[0].headers["x-request-id"] for where, _, _ in cases]
    page = customer_page(shop.gate, "#/requests")
    assert page.rows("Latest requests", "Outcome", "Credits") == [
        ("Failed", "0"), ("Blocked", "0"), ("Succeeded", "5"),
    ]  # fmt: skip

    for wanted, (_, cost, reason) in zip(ids, cases, strict=True):
        page.fill("request", f"X-Request-Id: {wanted} \n")
        assert page.shows(reason, STATUS) and page.headline() == f"This request cost {cost}"

    assert page.fill("request", "0" * 32 + "\n").shows("No request or job has that id")
    page.browser.back()
    assert page.shows(ids[-1], part("Details"))


def test_a_job_is_cancelled_resumed_retried_and_downloaded(
    start_business, customer_page, scraper, downloads
):
    shop = start_business(runner=True)
    broken = {f"https://example.com/{n}" for n in (1, 2, 3)}
    scraper.answer = lambda seen: (400 if seen.json["url"] in broken else 200, seen.json)
    scraper.delay = 1
    job = shop.jobs.trigger(urls(300))
    page = customer_page(shop.gate, "#/jobs")

    def jobs(*columns):
        return page.rows("Batches", *columns)

    page.until(lambda: figure(jobs("Progress")[0][0]), lambda done: done >= 5)
    page.click(f"Cancel {job}").click("Close")
    assert shop.jobs.progress(job)["status"] == "running"
    page.click(f"Cancel {job}").confirm("Cancel the job")
    page.until(lambda: jobs("State"), [("Cancelled",)])

    scraper.delay = 0
    left = 300 - shop.jobs.progress(job)["done"]
    assert page.click(f"Resume {job}").shows(f"the {left} inputs that it has left", "dialog")
    page.confirm("Resume")
    whole = ("Ready", "300 of 300 inputs: 297 records, 3 errors", "594")
    assert page.until(lambda: jobs("State", "Progress", "Credits"), [whole])

    page.browser.set_network_conditions(latency=0, throughput=4000)
    page.click(f"Download {job}").click("Download").shows("so far", "dialog")
    page.click("Close").browser.delete_network_conditions()
    page.click(f"Download {job}").fill("format", "ndjson").confirm("Download")
    records = [json.loads(line) for line in downloaded(downloads, f"{job}.ndjson").splitlines()]
    assert {record["url"] for record in records} == {x["url"] for x in urls(300)} - broken

    broken.clear()
    page.click(f"Retry {job}").confirm("Start the job")
    retried = ("Ready", "3 of 3 inputs: 3 records", "6")
    assert page.until(lambda: jobs("State", "Progress", "Credits"), [retried, whole])

    assert page.click("594").shows("This job has cost 594 credits")
    page.browser.back()
    page.click(f"Delete {job}").confirm("Delete the job")
    assert page.until(lambda: jobs("Credits"), [("6",)])


def test_watching_a_job_leaves_the_keys_rate_to_its_scrapes(start_business, customer_page, scraper):
    shop = start_business({"rate": "10/1h"}, runner=True)
    scraper.delay = 1
    shop.jobs.trigger(urls(400))

    customer_page(shop.gate, "#/jobs")
    time.sleep(8)

    assert [answer.status for answer in shop.scrape(8)] == [200] * 8


def test_a_manager_makes_rotates_and_revokes_keys(start_business, customer_page):
    shop = start_business()
    owner = shop.admin.customer("shop", key={"manage": True})
    page = customer_page(shop.gate, "#/keys", owner)

    def new_secret():
        secret = page.find("dialog textarea").get_property("value")
        page.confirm("Done")
        return secret

    page.click("New key").fill("id", "agent").fill("monthly_credits", "20")
    page.fill("allow_domains", "not a/domain")
    assert page.click("Make the key").shows("Only these domains: ", "dialog .failure")
    page.fill("allow_domains", "example.com, example.org").confirm("Make the key")
    agent = new_secret()
    assert [shop.scrape(1, agent, site=s)[0].status for s in ("example.org", "b.test")] == [
        200,
        403,
    ]
    page.click("Refresh")
    listed = ("agent", "Only example.com and example.org", "1 of 20")
    page.until(
        lambda: page.rows("API keys", "Key", "Rights", "Own credits used"), lambda x: listed in x
    )

    page.click("Revoke agent").confirm("Revoke the key")
    wait_for(lambda: shop.scrape(1, agent)[0].status == 401, "the revocation")

    page.click("Rotate k").fill("grace", "").confirm("Rotate the key")
    successor = new_secret()
    assert [shop.scrape(1, key)[0].status for key in (owner, successor)] == [401, 200]
    assert page.shows("This key", part("API keys")) and successor not in page.text()


def test_a_key_is_offered_only_what_it_may_do(start_business, customer_page):
    shop = start_business()
    limited = shop.admin.customer("shop", key={"monthly_credits": 3})
    shop.scrape(5, limited)

    page = customer_page(shop.gate, key=limited)

    assert page.until(page.tabs, ["Overview", "Usage", "Requests", "Jobs", "Plan"])
    assert page.shows("This key has no credits left", STATUS)
    assert (page.tile("Credits left"), page.tile("Credits of this key")) == ("997", "0")
    assert page.click("Usage").shows("Download CSV") and "Domain" not in page.text()
    assert page.click("Plan").loaded().text(".failure") == ""
    assert page.go("#/keys").shows("There is no such page")


def test_the_plan_has_the_prices_that_are_charged(start_business, customer_page):
    shop = start_business()
    shop.admin.post("/workspaces/acme/credits", {"add": 500})
    charged = [shop.scrape(query=q)[0].headers["x-request-cost"] for q in ("", "render=true")]

    page = customer_page(shop.gate, "#/plan")

    prices = {
        route.split()[0]: price
        for route, price in page.rows("What each route costs", "Route", "Price")
    }
    assert charged == ["1", "5"]
    assert prices == {
        "/…": "1 credit\n\nRendered in a browser (with “render”), it is 5.",
        "/page": "2 credits",
    }
    assert page.shows("5 slots") and page.shows("100,000 in 10 s") and page.shows("1,494")
    assert page.rows("Top-ups and changes", "Change", "Credits") == [("Top-up", "+500")]
