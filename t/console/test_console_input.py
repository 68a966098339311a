"""Odd addresses, pasted text, and things that change while somebody types or looks."""

import re

from page import STATUS, part
from selenium.webdriver import Keys

from harness import history
from harness.gate import KEY, TOKENS, WRONG_KEY, accounts


def test_an_id_cannot_lead_to_another_route(start_business, customer_page, operator_page):
    shop = start_business()
    shop.admin.customer("shop")

    page = customer_page(shop.gate, "#/requests/..%2F..%2F..%2Fpage")
    assert page.shows("No request or job has that id")

    page = operator_page(shop.gate, "/blocks")
    page.click("Lift by address").fill("address", "../workspaces/shop").click("Lift")
    assert page.shows("not a valid id or address", "dialog")
    assert shop.admin.get("/workspaces/shop").status == 200
    assert page.go("#/operator/workspaces/shop%2Fkeys").shows("There is no such page")
    assert [x["uri"] for x in shop.gate.logged(1) if ".." in x["uri"]] == []


def test_a_wrong_day_in_the_address_can_be_removed(start_business, customer_page):
    page = customer_page(start_business().gate).go("#/requests?from=yesterday")

    assert page.shows("must be a day", ".failure")
    page.find(".chip").click()
    assert page.shows("No request matches")


def test_a_day_stays_in_its_field_while_others_load(start_business, customer_page):
    gate = start_business().gate
    page = customer_page(gate, "#/usage")

    gate.freeze()
    try:
        page.go("#/usage?from=2020-01-01").shows("Loading")
        assert page.find("[name=to]").get_property("value") == history.date(history.today())
    finally:
        gate.thaw()


def test_both_days_are_taken_when_they_change_together(start_business, customer_page):
    page = customer_page(start_business().gate, "#/usage")

    page.browser.execute_script("""for (const [name, value] of [["from", "01"], ["to", "09"]]) {
        Object.assign(document.querySelector(`[name=${name}]`), {value: `2020-01-${value}`})
            .dispatchEvent(new Event("input"));
    }""")

    assert page.until(page.address, "#/usage?from=2020-01-01&to=2020-01-09")


def test_a_request_is_found_once_it_has_ended(start_business, customer_page, redis):
    gate = start_business().gate
    charge = history.charge(history.today())
    page = customer_page(gate, "#/requests")
    assert page.fill("request", charge[0].split("\t")[1] + "\n").shows("No request or job has")

    history.journal(redis.client, [charge])

    assert page.click("Find").shows("This request cost 1 credit", STATUS)


def test_signing_in_needs_no_mouse_after_a_mistake(start_business, open_page):
    page = open_page(start_business().gate)
    page.shows("API key")

    page.press(WRONG_KEY, Keys.ENTER)
    page.shows("not valid")
    page.press(KEY, Keys.ENTER)
    page.loaded().click("Sign out").click("Sign in as the operator").shows("Admin token")
    page.press(TOKENS["admin"], Keys.ENTER)

    assert page.until(page.focused, "Service")


def test_ones_own_key_is_rotated_on_a_phone(start_business, customer_page):
    shop = start_business()
    page = customer_page(shop.gate, "#/keys", shop.admin.customer("shop", {"manage": True}))
    page.emulate(360, 640)

    secret = page.click("Rotate k").confirm("Rotate the key").find("dialog textarea")

    assert secret.get_property("scrollHeight") == secret.get_property("clientHeight")
    assert page.loaded().confirm("Done").until(page.focused, "Keys")


def test_a_deleted_workspace_offers_nothing(start_business, operator_page):
    shop = start_business()
    shop.admin.customer("shop")
    page = operator_page(shop.gate, "/workspaces/shop")

    shop.admin.delete("/workspaces/shop")

    assert page.until(lambda: page.text(".heading button") == "", True)
    assert page.text(".content") == 'There is no workspace "shop".'


def test_a_workspace_whose_plan_is_gone_gets_another(start_business, operator_page):
    shop = start_business()
    key = shop.admin.customer("shop", plan="tiny")
    shop.gate.expect("unknown plan")
    shop.gate.reload(accounts=accounts())
    page = operator_page(shop.gate, "/workspaces/shop")
    assert page.headline() == "Its plan is gone"

    page.click("Change plan").fill("plan", "starter").confirm("Change the plan")

    assert page.shows("of 5", part("Slots in use")) and shop.scrape(1, key)[0].status == 200


def luminance(colour):
    parts = [int(n) / 255 for n in re.findall(r"\d+", colour)]
    red, green, blue = (n / 12.92 if n <= 0.04045 else ((n + 0.055) / 1.055) ** 2.4 for n in parts)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


def test_an_empty_field_can_be_seen(start_business, open_page):
    page = open_page(start_business().gate)
    page.find("[name=secret]")
    script = """const style = getComputedStyle(document.querySelector("[name=secret]"));
        return [style.borderTopColor, style.backgroundColor]"""

    for scheme in ("light", "dark"):
        page.emulate(scheme=scheme)
        darker, lighter = sorted(map(luminance, page.browser.execute_script(script)))
        assert (lighter + 0.05) / (darker + 0.05) >= 3
