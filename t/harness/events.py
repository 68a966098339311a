"""A receiver of events, and the configuration that names it."""

import base64

from .gate import SECRET
from .receiver import Receiver
from .system import wait_for
from .work import key

EVENTS_SECRET = "whsec_" + base64.b64encode(b"the operator's own secret bytes").decode()


class Listener(Receiver):
    def __init__(self, *script):
        super().__init__(*script)
        self.url += f"?token={SECRET}"

    def events(self, workspace, kind=""):
        """Those that were accepted and whose type begins so, oldest first.

        A jump of Redis's clock ends task leases, so exact repeats count as one.
        """
        found = {seen.body: seen.json for seen in self.accepted}.values()
        found = [x for x in found if x["workspace"] == workspace and x["type"].startswith(kind)]
        return sorted(found, key=lambda event: event["time"])

    def wait(self, workspace, kind, count=1):
        """Gives the data of exactly so many."""
        wait_for(lambda: len(self.events(workspace, kind)) >= count, f"{kind} of {workspace}")
        found = self.events(workspace, kind)
        assert len({event["id"] for event in found}) == len(found) == count
        return [event["data"] for event in found]


def directive(directory, url, options="deliver_allow=127.0.0.1/32"):
    directory.mkdir(exist_ok=True)
    (directory / "events.secret").write_text(EVENTS_SECRET + "\n")
    return f"scrapegate_events {url} secret_file={directory}/events.secret {options};"


def wait_for_first_sweep(redis):
    """That sets the day from which days and periods are announced."""
    wait_for(lambda: redis.client.hget(key("events"), "since"), "the first sweep")
