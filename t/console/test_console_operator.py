"""The operator's daily work: the service's state, workspaces, sites and blocks."""

from page import STATUS, part
from service import statuses

from harness.gate import OTHER_KEY, WRONG_KEY
from harness.json_backend import JsonBackend
from harness.sharing import customers, key
from harness.system import wait_for


def test_a_failing_server_is_seen_beside_a_good_one(start_business, operator_page, running):
    sick = running(JsonBackend())
    sick.answer = lambda seen: (500, {})
    shop = start_business(upstream=f"server 127.0.0.1:{sick.port};", runner=True)
    page = operator_page(shop.gate)
    assert page.until(page.headline, "The service is well")
    assert (page.tile("Redis"), page.tile("Runners"), page.tile("Backlog")) == ("Up", "1", "None")
    assert page.tile("Spool").endswith("iB")

    failed = [answer.status for answer in shop.scrape(60)].count(500)

    expected = {
        (f"127.0.0.1:{sick.port}", "Failing", str(failed), str(failed)),
        (f"127.0.0.1:{shop.gate.settings['backend']}", "Answering", str(60 - failed), "0"),
    }

    def servers():
        return set(page.rows("Backend servers", "Server", "State", "Tries", "Failed"))

    assert page.until(servers, lambda rows: expected <= rows)
    assert page.headline() != "The service is well" and page.shows(str(sick.port), STATUS)


def test_a_full_pool_and_a_missing_runner_are_seen(start_business, operator_page, backend):
    shop = start_business(location="scrapegate_capacity browsers 2 wait=60s;")
    shop.send(5, query="hold")
    backend.wait_active(2)

    page = operator_page(shop.gate)

    def pools():
        return page.rows("Pools", "Pool", "In use", "Waiting")

    assert page.until(pools, [("browsers", "2 of 2", "3")])
    assert page.tile("Runners") == "0" and page.shows("runner", STATUS)


def test_the_one_throttled_workspace_of_1200_is_at_the_top(start_business, operator_page):
    names = [f"w{n:04}" for n in range(1200)]
    data = customers(dict.fromkeys(names, 5), monthly_credits=1000)
    data["plans"]["w0777"]["rate"] = "2/1h"
    shop = start_business(accounts=data)
    for name in names:
        shop.scrape(1, key(name))
    shop.scrape(6, key("w0777"))
    shop.scrape(20, key("w0042"))
    shop.scrape(9, key("w1100"), query="render=true")

    page = operator_page(shop.gate)

    def trouble():
        return page.rows("In trouble", "Workspace", "State", "Held back")

    assert page.until(trouble, [("w0777", "Throttled", "5")])

    def most():
        return page.rows("Most requests", "Workspace", "Requests")[:3]

    assert page.until(most, [("w0042", "21"), ("w1100", "10"), ("w0777", "7")])

    assert page.click("Workspaces").shows("Out of 1,200 workspaces")
    page.click("Most credits")
    assert page.until(
        lambda: page.rows("Most credits", "Workspace", "Credits")[:1], [("w1100", "46")]
    )
    page.click("All").click("Next page")
    assert page.until(lambda: page.rows("All", "Workspace"), [(name,) for name in names[25:50]])
    page.fill("search", " W119")
    assert page.until(lambda: page.rows("All", "Workspace"), [(name,) for name in names[1190:]])

    assert page.click("w1195").shows("Nothing is holding this workspace back")
    page.browser.back()
    assert page.until(lambda: len(page.rows("All")), 10)
    assert page.find("[name=search]").get_property("value") == " W119"


def test_a_workspace_is_topped_up_moved_and_suspended(start_business, operator_page):
    shop = start_business()
    customer = shop.admin.customer("shop")

    def stored():
        return shop.admin.get("/workspaces/shop").json

    page = operator_page(shop.gate, "/workspaces/shop")

    page.click("Top up").fill("add", "1.500").click("Add the credits")
    assert page.find("dialog input").get_property("validationMessage")
    page.fill("add", "1500").confirm("Add the credits")
    assert page.until(lambda: page.tile("Credits left"), "2,500")

    page.click("Change plan").fill("plan", "business").confirm("Change the plan")
    assert stored()["plan"] == "business" and page.shows("of 50", part("Slots in use"))
    page.click("Change plan").fill("plan", "tiny").fill("when", "next").confirm("Change the plan")
    assert (stored()["plan"], stored()["next_plan"]) == ("business", "tiny")

    page.click("Suspend").press("\n")
    assert page.until(lambda: page.text("dialog") == "", True) and not stored().get("suspended")
    page.click("Suspend").confirm("Suspend")
    assert page.until(page.headline, "Suspended")
    assert shop.scrape(1, customer)[0].code == "WORKSPACE_SUSPENDED"
    assert page.click("Lift suspension").shows("no longer suspended")
    assert shop.scrape(1, customer)[0].status == 200

    assert page.go("#/operator/workspaces/acme").shows("The accounts file defines this workspace")
    assert page.text(".heading button") == "Top up"


def test_a_top_up_whose_answer_is_lost_is_made_once(start_business, operator_page, relay):
    shop = start_business(redis=f"{relay.url} timeout=1s")
    shop.gate.expect("[Rr]edis")
    page = operator_page(shop.gate, "/workspaces/acme")
    page.click("Top up").fill("add", "70")

    relay.mute = True
    assert page.click("Add the credits").shows("may have been made", "dialog")
    relay.mute = False
    wait_for(lambda: shop.admin.get("/health").status == 200, "Redis")
    shop.gate.wait_for_redis()
    page.confirm("Add the credits")

    assert shop.admin.get("/workspaces/acme/credits").json["added"] == 70


def test_a_site_is_paced_denied_and_lifted(start_business, operator_page):
    shop = start_business()
    shop.scrape(6, site="www.example.com")
    shop.scrape(2, OTHER_KEY, site="example.com", answers=403)
    shop.scrape(3, OTHER_KEY, site="example.org")
    page = operator_page(shop.gate, "/sites")

    def sites(*columns):
        return page.rows("Busiest", "Site", *columns)

    def limit(site):
        return shop.admin.get(f"/targets/{site}").json["set"]

    assert page.until(
        lambda: sites("Requests", "Scraped by"),
        [("example.com", "8\n\n2 blocked", "acme 6\nother 2"), ("example.org", "3", "other 3")],
    )

    page.click("Pace example.com").fill("rate", "often").click("Set the pace")
    assert page.shows("rate", "dialog .failure")
    page.fill("rate", "30 / 1m").confirm("Set the pace")
    assert page.until(lambda: sites("Limit")[0], ("example.com", "30 in 1 min, 100 at a time"))

    page.click("Deny example.com").confirm("Deny the site")
    assert limit("example.com") == {"rate": "30/1m", "deny": True}
    wait_for(lambda: shop.scrape()[0].code == "TARGET_DENIED", "the denial")
    page.click("Lift example.com").confirm("Lift the limit")
    assert limit("example.com") is None

    page.fill("host", "https://www.unseen.example/a?b").click("Deny unseen.example")
    page.confirm("Deny the site")
    assert limit("unseen.example") == {"deny": True}


def test_blocks_are_lifted(start_business, operator_page):
    shop = start_business(http="scrapegate_lockout 1/1h; scrapegate_ban 25/5m for=1h;")
    statuses([shop.gate.send(key=WRONG_KEY, source="127.0.0.9")])
    shop.admin.put("/blocks/2001:db8::/64", {})
    page = operator_page(shop.gate, "/blocks")

    def blocks():
        return sorted(page.rows("Blocked addresses", "Address", "Kind"))

    assert page.until(blocks, [("127.0.0.9", "Lockout"), ("2001:db8::/64", "Ban")])

    page.click("Lift 2001:db8::/64").confirm("Lift")
    page.click("Lift by address").fill("address", "127.0.0.9").confirm("Lift")

    assert page.shows("No address is blocked") and shop.admin.get("/blocks").json["blocks"] == []
