"""A gate with an egress proxy, its name server, and a backend that holds scrapes for a test."""

import itertools
from dataclasses import dataclass

from .admin import OPERATING
from .backend import Backend, Seen
from .dns import Dns
from .egress import stream
from .gate import Gate, accounts
from .system import wait_for

PASS_TICKET = """
    proxy_set_header X-Egress-Proxy $scrapegate_egress_url;
    proxy_set_header X-Parts
        "$scrapegate_egress_user $scrapegate_egress_password $scrapegate_egress_address";
    proxy_set_header X-Worker $pid;
    add_header X-Egress-Bytes    $scrapegate_egress_bytes    always;
    add_header X-Egress-Refusals $scrapegate_egress_refusals always;
"""
ROOMY = accounts(concurrency=100, rate="100000/10s")


@dataclass
class Scrape:
    """One that the backend holds. The test plays the browser, with its ticket."""

    client: object
    seen: Seen
    backend: Backend

    @property
    def ticket(self):
        return self.seen.headers.get("x-egress-proxy")

    def finish(self):
        """The backend answers, and so it does to every other scrape that it holds."""
        self.backend.release()
        return self.client.answer()


class Node:
    """Tickets are for the first proxy.

    `routes` has the directives of more gated locations, and `names` the name server's records.
    """

    def __init__(self, directory, *proxies, routes=(), names=(), backend=None, http="", **settings):
        self.proxy, self.dns, self.backend = proxies[0], Dns(names), backend or Backend()
        self._numbers = itertools.count()
        locations = "".join(
            f"location /{name} {{ scrapegate on; {text} proxy_pass http://scrapers; }}\n"
            for name, text in dict(routes).items()
        )
        defaults = {
            "accounts": ROOMY,
            "backend": self.backend.port,
            "stream": stream(self.dns, *proxies),
            "http": self.proxy.via + PASS_TICKET + http,
            "server": OPERATING + locations + settings.pop("server", ""),
        }
        self.gate = Gate(directory, **defaults | settings).start()

    def send(self, path="/?hold", **options):
        """Starts a scrape, and gives its client and a function that lists its backend requests."""
        mark = f"&n={next(self._numbers)}."
        client = self.gate.send(path + mark, **options)
        return client, lambda: [seen for seen in self.backend.seen if seen.target.endswith(mark)]

    def scrape(self, path="/?hold", **options):
        client, requests = self.send(path, **options)
        return Scrape(client, wait_for(requests, "the scrape to begin")[0], self.backend)

    def logged(self, scrape):
        """Its entry in the gate's access log."""
        mark = scrape.seen.target.rpartition("&")[2]
        return wait_for(
            lambda: [entry for entry in self.gate.logged(0) if entry["uri"].endswith(mark)],
            "the access log",
        )[0]

    def tidy(self):
        """Between the tests that share it."""
        while self.gate.clients:
            self.gate.clients.pop().close()
        self.backend.wait_active(0)
        assert self.gate.complaints() == []

    def stop(self):
        for server in (self.gate, self.backend, self.dns):
            server.stop()
        assert self.gate.complaints() == []
