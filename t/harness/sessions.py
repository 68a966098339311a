"""WebSockets on a route that is priced by time."""

import contextlib

from .gate import KEY
from .system import wait_for

UPGRADE = {"Upgrade": "websocket", "Connection": "upgrade"}
TIMED = """scrapegate_cost 2 every=1s;
proxy_buffering off;
proxy_set_header Upgrade $http_upgrade;
proxy_set_header Connection $http_connection;"""


class Session:
    def __init__(self, gate, key=KEY, path="/", **headers):
        self.client = gate.send(path, key, UPGRADE | headers)
        self.head = self.client.head()
        assert self.head.status == 101

    def is_open(self):
        with contextlib.suppress(OSError):
            self.client.sock.sendall(b"x")
            return self.client.file.read(1) == b"x"
        return False

    def wait_for_end(self):
        wait_for(lambda: not self.is_open(), "the end of the session")


def ends(gate):
    """The code and the cost in the log of each session, by workspace and key."""
    lines = [line for line in gate.logged(0) if line["status"] == "101"]
    return {(x["workspace"], x["key_id"]): (x["gate"], int(x["cost"])) for x in lines}
