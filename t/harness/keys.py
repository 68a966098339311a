"""A customer's calls of the routes for keys."""

from .admin import Admin

KEYS = "/scrapegate/account/keys"


class Manager:
    def __init__(self, gate, key):
        self.gate, self.key = gate, key

    def list(self):
        return {key["id"]: key for page in self.pages() for key in page}

    def pages(self):
        cursor = ""
        while cursor is not None:
            page = self.gate.get(f"{KEYS}?cursor={cursor}", self.key).json
            cursor = page["next"]
            yield page["keys"]

    def make(self, **fields):
        return self.gate.post(fields, KEYS, key=self.key)

    def rotate(self, name, **fields):
        return self.gate.post(fields, f"{KEYS}/{name}/rotate", key=self.key)

    def revoke(self, name):
        return self.gate.get(f"{KEYS}/{name}", self.key, method="DELETE")


def listed(gate, workspace):
    """The admin's listing with its details, by id."""
    keys = Admin(gate).get(f"/workspaces/{workspace}/keys?details=true").json["keys"]
    return {key["id"]: key for key in keys}
