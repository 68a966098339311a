"""The optional features, as the settings that the chaos programs share.

These limits are too wide to refuse anything. A customer that is to meet a limit has its own.
"""

from harness.egress import LOG_FORMAT, Proxy
from harness.events import Listener, directive

PLAN = {"workspace_rate": "1000000/1s", "overage_credits": 30}
KEY = {"monthly_credits": 10**9}

# Only clients that call from another loopback address are locked out or banned.
HTTP = """
    scrapegate_history requests=100000;
    scrapegate_exempt  127.0.0.1;
    scrapegate_lockout 5/10s for=1s;
    scrapegate_ban     5/10s for=1s;"""

ROUTE = """
    scrapegate_idempotency {idempotency};
    scrapegate_deadline    60s {deadline};
    scrapegate_set_field   owner {owner};"""
ROUTE_OPTIONS = {
    "idempotency": "1h",
    "deadline": "field=timeout",
    "owner": "$scrapegate_workspace",
}


class Features:
    """What all nodes of a deployment share. `events` is the operator's receiver."""

    def __init__(self, directory):
        self.events = Listener()
        self.http = HTTP + directive(directory, self.events.url)

    def stop(self):
        self.events.stop()


class NodeFeatures:
    """What each node has for itself: `settings` for its Gate, and an egress proxy."""

    def __init__(self):
        self.proxy = Proxy()
        self.settings = {"registry": "redis", "stream": LOG_FORMAT + self.proxy.server()}

    def route(self, **options):
        """The directives of a scrape route."""
        return ROUTE.format(**ROUTE_OPTIONS | options) + self.proxy.via
