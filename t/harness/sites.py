"""A scraper of many sites, which states each target's status, and lists of inputs for it."""

import time
from collections import defaultdict

from .json_backend import JsonBackend

ROUTE = """scrapegate_cost 1; scrapegate_target url;
    scrapegate_outcome status=status ok=ok retry_after=retry_after;"""


def pages(host, count):
    return [{"url": f"https://{host}/{n}"} for n in range(count)]


def host_of(one):
    return one["url"].split("/")[2]


def in_order(inputs):
    return sorted(inputs, key=lambda one: one["url"])


class Sites(JsonBackend):
    """`targets` has, for some hosts, more members of the answer. `times` has each one's scrapes."""

    def __init__(self):
        super().__init__()
        self.targets, self.times = {}, defaultdict(list)
        self.answer = self._scrape

    def _scrape(self, seen):
        host = host_of(seen.json)
        self.times[host].append(time.monotonic())
        return {"page": seen.json["url"], **self.targets.get(host, {}), "end": True}
