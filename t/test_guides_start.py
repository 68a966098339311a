"""The pages that a new user follows first, as they stand in the manual."""

import asyncio
import json
import re
import time

import pytest

from harness.admin import OPERATING
from harness.gate import KEY, accounts
from harness.guide import blocks, matches
from harness.system import Server, wait_for

DAY = 86400


@pytest.mark.parametrize(
    ("expected", "printed", "same"),
    [
        ("a…c\n", "abc\r\n", True),
        ("a\n…\nd\n", "a\nb\nc\nd", True),
        ("a…c\n", "a\nc\n", False),
        ("a\n", "a\nb\n", False),
        ("a.\n", "ab\n", False),
        ("a\n", "", False),
    ],
)
def test_what_counts_as_the_output_that_a_page_shows(expected, printed, same):
    assert matches(expected, printed) == same


def test_files_commands_and_output_are_told_apart():
    page = "# A\nTo `a.txt`:\n```text\n1\n```\n```sh\n# B\n```\nIt says:\n```text\n2\n```\n"

    found = [(block.section, block.path, block.text, block.output) for block in blocks(page)]

    assert found == [("A", "a.txt", "1\n", None), ("A", None, "# B\n", "2\n")]


def test_protect(open_guide, scraper):
    guide = open_guide("docs/guides/protect.md", ports={3000: scraper.port})

    guide.follow("Describe your customers", "Configure nginx", "Try it")
    assert [seen.json for seen in scraper.seen] == [{"url": "https://example.com/"}]
    assert guide.gate.get("/admin", key=guide.environment["KEY"]).status == 404

    scraper.delay = 1
    guide.follow("Fill the slots")


@pytest.fixture
def customers_page(open_guide):
    """The page of a customer of this gate, with its variables set."""

    def open_page(gate):
        replace = {"https://api.example.com": "http://127.0.0.1:8080", "sk_…": KEY}
        page = open_guide("docs/clients.md", ports={8080: gate.port}, replace=replace)
        page.follow("Calling the API")
        return page

    return open_page


def test_a_customer_posts_json_and_runs_a_batch(start_jobs, customers_page, scraper, redis):
    plan = {"monthly_credits": 1000, "rate": "500/10s"}
    customer = start_jobs(plan, {"location": "scrapegate_target url;"})
    page = customers_page(customer.gate)

    page.follow("One scrape", "Batches")

    assert json.loads((page.home / "page").read_text()) == {"page": "https://example.com/"}
    assert [seen.json["url"] for seen in scraper.seen] == [
        f"https://example.com/{x}" for x in ("", "a")
    ]
    assert redis.credits() == (2, 0)


def test_a_customer_keeps_to_the_slots_and_waits_for_the_window(start, customers_page, scraper):
    plan = accounts(concurrency=3, rate="12/1s")
    gate = start(accounts=plan, server=OPERATING, backend=scraper.port)
    page, urls = customers_page(gate), [f"https://a.test/{n}" for n in range(20)]
    curl = [block.text for block in page.blocks if "--retry 5" in block.text]

    page.follow("Many scrapes at once")
    said = page.run(f"python3 many.py 3 {' '.join(urls)}")
    assert said.splitlines() == [f"200 {url}" for url in urls]
    assert {entry["gate"] for entry in gate.logged(24)} == {"PASSED", "RATE_LIMIT_EXCEEDED"}

    wait_for(lambda: gate.post({"url": urls[0]}).status == 429, "the window to be spent")
    assert json.loads(page.run(*curl)) == {"page": "https://example.com/"}
    [usage] = page.follow("How many slots you need")
    assert json.loads(usage)["sizing"]["slots_needed_at_p95"] >= 1


class LosingProxy(Server):
    """Passes each request on, but gives 504 in place of every other answer."""

    def __init__(self, gate):
        self.gate = gate
        super().__init__()

    async def serve(self, reader, writer):
        lost = self.connections % 2
        head = await reader.readuntil(b"\r\n\r\n")
        body = await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", head)[1]))
        answer, request = await asyncio.open_connection("127.0.0.1", self.gate.port)
        request.write(head[:-2] + b"Connection: close\r\n\r\n" + body)
        whole = await answer.read()
        request.close()
        writer.write(b"HTTP/1.0 504 Lost\r\n\r\n" if lost else whole)


def test_a_customer_pays_once_for_a_retry(start_node, running, customers_page, scraper, redis):
    plan, keyed = accounts(monthly_credits=10), "scrapegate_idempotency 1h;"
    gate = start_node(accounts=plan, location=keyed, backend=scraper.port)

    python, curl = customers_page(running(LosingProxy(gate))).follow("POST with retries")

    assert (python, json.loads(curl)) == (f"200 {len(curl)}\n", {"page": "https://example.com/"})
    assert (len(scraper.seen), redis.credits()) == (4, (2, 0))


def test_sell(open_guide, scraper, redis):
    scraper.answer = lambda seen: {"status": 403 if "forbidden" in seen.json["url"] else 200}
    guide = open_guide("docs/guides/sell.md", ports={3000: scraper.port, 6379: redis.port})
    wait_for(lambda: time.time() % DAY < DAY - 15, "midnight, which would split the day's sums")

    guide.follow()

    assert (len(scraper.seen), redis.credits("shop")) == (4, (11, 0))
    assert b"<html" in guide.gate.get("/scrapegate/", key=None).body
