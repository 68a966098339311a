"""The console in Chromium, read and used as a person would: by its labels and its text."""

import base64
import os
import re
from pathlib import Path

from selenium.common.exceptions import WebDriverException
from selenium.webdriver import ActionChains
from selenium.webdriver.support.select import Select

from harness.system import PATIENCE, wait_for

# A row is its cells' texts by column name. All are read at once, since rows change under a reader.
ROWS = """return [...document.querySelectorAll(arguments[0] + " tbody tr")].map((row) =>
    Object.fromEntries([...row.cells].map((cell) => [cell.dataset.name, cell.innerText.trim()])))"""

TEXTS = "return [...document.querySelectorAll(arguments[0])].map((node) => node.innerText)"

# What sticks out of the window, or out of the box that should hold it.
CUT_OFF = """return [...document.querySelectorAll("body *")].filter((node) => {
    const box = node.getBoundingClientRect();
    const holder = node.parentElement.closest(".card, .tile, dialog")?.getBoundingClientRect();
    return box.width > 1 && !node.closest("thead, .skip")
        && (box.left < 0 || box.right > Math.min(innerWidth, holder?.right ?? innerWidth) + 1);
}).map((node) => node.outerHTML.slice(0, 120))"""


def part(label):
    """The selector of a card or a tile."""
    return f'section[aria-label="{label}"]'


STATUS = part("Status")


def figure(text):
    """The first number in a text."""
    return float(re.search(r"-?\d[\d,]*(\.\d+)?", text)[0].replace(",", ""))


class Page:
    def __init__(self, browser, gate, address="", path="/scrapegate/"):
        self.browser = browser
        browser.get("about:blank")
        browser.get(f"http://127.0.0.1:{gate.port}{path}{address}")

    def find(self, selector, how="css selector"):
        try:
            return wait_for(lambda: self.browser.find_elements(how, selector), selector)[0]
        except AssertionError:
            shown = f"{self.browser.current_url}:\n{self.text()}\n{self.browser.get_log('browser')}"
            raise AssertionError(f"no {selector} in {shown}") from None

    def text(self, selector="body"):
        return "\n".join(self.browser.execute_script(TEXTS, selector))

    def until(self, look, wanted, within=PATIENCE):
        """Waits until look() gives that, or if it is a function, something that it accepts."""
        accepts = wanted if callable(wanted) else lambda seen: seen == wanted
        try:
            return wait_for(lambda: accepts(seen := look()) and [seen], "the page", within)[0]
        except (AssertionError, TimeoutError):
            raise AssertionError(f"{look()!r} is not {wanted!r} in:\n{self.text()}") from None

    def shows(self, text, selector="body", within=PATIENCE):
        return self.until(lambda: text in self.text(selector), True, within)

    def headline(self):
        return self.text(f"{STATUS} h2")

    def tile(self, label):
        return self.text(f"{part(label)} .figure strong")

    def rows(self, label, *columns):
        rows = self.browser.execute_script(ROWS, part(label))
        return [tuple(row.get(name) for name in columns) for row in rows]

    def bars(self):
        """What a screen reader says of each bar of the chart."""
        script = "return [...document.querySelectorAll('.bar')].map((bar) => bar.ariaLabel)"
        return self.browser.execute_script(script)

    def tabs(self, label="Main"):
        return self.text(f'nav[aria-label="{label}"] a').split("\n")

    def _scope(self):
        return "//dialog" if self.browser.find_elements("css selector", "dialog") else ""

    def click(self, label):
        """A link or a button; while a dialog is open, one in that."""

        def clicked():
            named = f'[normalize-space()="{label}" or @aria-label="{label}"]'
            try:
                path = f"{self._scope()}//*[self::a or self::button]{named}"
                self.browser.find_element("xpath", path).click()
            except WebDriverException:
                return False
            return True

        self.until(clicked, True)
        return self

    def fill(self, name, value):
        field = self.find(f'{self._scope()}//*[@name="{name}"]', "xpath")
        if field.tag_name == "select":
            Select(field).select_by_value(value)
        elif value is True:
            field.click()
        else:
            field.clear()
            field.send_keys(value)
        return self

    def confirm(self, label):
        """Acts in the open dialog, and waits until that has succeeded."""
        dialog = self.find("dialog").id
        self.click(label)

        def shown():
            return [x.id for x in self.browser.find_elements("css selector", "dialog")]

        self.until(shown, lambda ids: dialog not in ids)
        return self

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def focused(self):
        script = "const node = document.activeElement; return node.ariaLabel ?? node.innerText"
        return self.browser.execute_script(script)

    def sign_in(self, secret):
        return self.fill("secret", secret + "\n")

    def go(self, address):
        self.browser.execute_script("location.hash = arguments[0]", address)
        return self

    def address(self):
        return self.browser.execute_script("return location.hash")

    def loaded(self):
        self.until(self.text, lambda text: "Sign out" in text and "Loading" not in text)
        return self

    def cut_off(self):
        return self.browser.execute_script(CUT_OFF)

    def emulate(self, width=1200, height=800, scheme="light", scale=1):
        metrics = {"width": width, "height": height, "deviceScaleFactor": scale, "mobile": False}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def keep(self, name):
        """Saves a picture of the whole page in the directory $SCREENSHOTS, if that is set."""
        if directory := os.environ.get("SCREENSHOTS"):
            script = "return [innerWidth, document.documentElement.scrollHeight]"
            width, height = self.browser.execute_script(script)
            clip = {"x": 0, "y": 0, "width": width, "height": height, "scale": 1}
            options = {"clip": clip, "captureBeyondViewport": True}
            picture = self.browser.execute_cdp_cmd("Page.captureScreenshot", options)
            Path(directory, f"{name}.png").write_bytes(base64.b64decode(picture["data"]))
