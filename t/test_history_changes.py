"""Top-ups, corrections and plan changes are listed with their time."""

from harness.admin import OPERATING
from harness.gate import WRONG_KEY

ACCOUNT = "/scrapegate/account"


def test_a_gate_without_a_history_says_what_is_missing(start):
    gate = start(server=OPERATING)
    answer = gate.get(f"{ACCOUNT}/changes")

    assert answer.status == 409
    assert "scrapegate_history" in answer.json["error"]["message"]
    assert gate.get(f"{ACCOUNT}/changes", WRONG_KEY).status == 401


def test_a_new_workspace_has_none(start_operated):
    gate = start_operated(http="scrapegate_history;")

    assert gate.get(f"{ACCOUNT}/changes").json == {"changes": [], "next": None}
