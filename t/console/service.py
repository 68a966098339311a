"""A scraping service with everything that the console shows, and traffic for it."""

import time

from harness.admin import Admin
from harness.gate import KEY
from harness.jobs import Customer

HTTP = """scrapegate_history;
    scrapegate_target_limit * concurrency=100;
    scrapegate_target_limit closed.example deny;"""

# "location /" takes the target in the query, and its backend answers as the query says.
SCRAPES = """scrapegate_fields_in query;
    scrapegate_target url;
    scrapegate_outcome status=header:X-Target-Status;
    scrapegate_rendered 20m if=render;
    scrapegate_cost 1 rendered=5;"""

# The route of batches
ROUTES = """location = /page {{
    scrapegate on;
    scrapegate_target url;
    scrapegate_cost 2;
    proxy_pass http://127.0.0.1:{};
}}"""

PLANS = {
    "business": {"concurrency": 50, "rate": "5000/10s", "monthly_credits": 250_000},
    "tiny": {"concurrency": 1, "rate": "3/1h", "monthly_credits": 100},
}


def target(site="example.com", query="", answers=200):
    """The path of a scrape of a site that answers with that status."""
    return f"/?url=https://{site}/&header=X-Target-Status:{answers}&{query}"


class Business:
    def __init__(self, gate, runner):
        self.gate, self.runner = gate, runner
        self.admin, self.jobs = Admin(gate), Customer(gate)

    def scrape(self, count=1, key=KEY, **where):
        return [self.gate.get(target(**where), key) for _ in range(count)]

    def send(self, count, key=KEY, per_second=None, **where):
        """Sends different requests, all at once or at an even pace, and waits for no answer."""
        start, clients = time.monotonic(), []
        for n in range(count):
            if per_second:
                time.sleep(max(start + n / per_second - time.monotonic(), 0))
            clients.append(self.gate.send(f"{target(**where)}&n={n}", key))
        return clients


def statuses(clients):
    return [client.answer().status for client in clients]
