"""Polls the admin API's status."""

from .admin import Admin
from .system import wait_for

# These depend on how busy the machine is, and how full its disk.
OF_THE_MACHINE = {"redis_slow", "spool_nearly_full"}


def status(gate, holds=lambda shown: True, **options):
    """The first status of which that holds, with `found` for its problems' subjects by code."""

    def look():
        answer = Admin(gate).get("/status")
        assert answer.status == 200
        shown = answer.json | {"found": {}}
        for problem in shown["problems"]:
            if problem["code"] not in OF_THE_MACHINE and problem["severity"] != "note":
                shown["found"].setdefault(problem["code"], []).append(problem["subject"])
        return holds(shown) and shown

    return wait_for(look, "the status", **options)
