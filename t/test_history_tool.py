"""The tool lists a history, and an export carries it."""

import json
import re

import pytest

from harness.admin import OPERATING, Admin, tool
from harness.gate import accounts
from harness.history import charge, date, joined, journal, sums, table, today

SETTINGS = {
    "http": "scrapegate_history; scrapegate_cost $arg_c;",
    "server": OPERATING,
    "registry": "redis",
    "accounts": accounts(rate="1000/1s"),
}
SINCE = date(today() - 400)


@pytest.fixture
def start_other(start, redis):
    """A gate whose Redis seems empty."""
    return lambda prefix, **more: start(
        redis=f"{redis.url} timeout=10s prefix={prefix}", **SETTINGS | more
    )


def everything(gate):
    get = Admin(gate).get
    queries = [f"/history?from={SINCE}{by}" for by in ("", "&by=key", "&by=outcome", "&by=domain")]
    return {
        **{query: sorted(map(json.dumps, joined(get, query))) for query in queries},
        "requests": joined(get, "/workspaces/new/requests?limit=1000", "requests"),
        "job": get("/workspaces/new/requests/j1").json,
        "changes": joined(get, "/workspaces/new/changes", "changes"),
        "credits": get("/workspaces/new/credits").json,
    }


def test_usage_of_one_workspace_and_of_all(start_node, redis):
    gate = start_node(**SETTINGS)
    key = Admin(gate).customer(metadata={"stripe": "cus_1"})
    journal(redis.client, [charge(today() - 300 + n // 5, key=f"k{n % 5}") for n in range(1200)])
    name = gate.get("/?c=7", key).headers["x-request-id"]

    found = table(tool(gate, f"usage --from {SINCE} --by key --csv"))
    assert (len(found), sums(found)[1]) == (1201, 1207)
    assert list(found[-1].values())[2:] == ["k", "1", "7", "2", '{"stripe":"cus_1"}']
    assert table(tool(gate, f"usage new --from {SINCE} --by key --csv")) == found[-1:]
    shown = tool(gate, f"usage --from {SINCE} --by key --json")["rows"]
    assert sums(shown) == sums(found) and shown[-1]["metadata"] == {"stripe": "cus_1"}
    heading, *lines = tool(gate, f"usage --from {SINCE} --by key").splitlines()
    assert " ".join(heading.split()) == "WORKSPACE DAY KEY REQUESTS CREDITS BYTES METADATA"
    assert len(lines) == 1201
    assert tool(gate, "usage other --to 2001-01-01 --json") == {"rows": []}
    assert "concurrency" in tool(gate, "usage new --json")

    assert re.search(r"^cost +7$", tool(gate, f"request show new {name}"), re.M)
    assert tool(gate, "request list new --key k").splitlines()[1].split()[1] == name
    assert len(tool(gate, "request list acme --key k1 --json")["requests"]) == 200

    assert "that id" in tool(gate, "request show new a/b", 3)
    assert "no workspace" in tool(gate, "usage nobody --csv", 3)
    assert "from: must be a day" in tool(gate, "usage --from 1/2/2031 --csv", 2)
    assert "by: must be" in tool(gate, "usage new --by site", 2)
    assert "either" in tool(gate, "usage --csv --json", 2)


def test_an_export_carries_the_history_and_a_repeat_doubles_nothing(start_node, start_other, redis):
    old, new = start_node(**SETTINGS), start_other("new")
    admin = Admin(old)
    key = admin.customer(monthly_credits=100, key={"monthly_credits": 10})
    for day in today() - 40, today() - 1, today():
        many = [
            charge(day, 1, f"k{n:063}", f"{'d' * 200}{n}.test", f"j{n % 3}") for n in range(520)
        ]
        journal(redis.client, many, "new")
    admin.post("/workspaces/new/credits", {"add": -20})
    assert [old.get("/?c=6", key).status, old.get("/?c=3").status] == [200, 200]
    text = tool(old, "export")
    (new.directory / "a.json").write_text(text)
    (new.directory / "b.json").write_text(json.dumps(json.loads(text), indent=1, sort_keys=True))

    assert tool(new, "import a.json --json")["histories"] == 2
    assert everything(new) == everything(old)
    tool(new, "import b.json --overwrite")
    assert everything(new) == everything(old)

    assert redis.client.hget("new:{acme}:v1:credits", "used") == "3"
    assert [new.get(f"/?c={cost}", key).status for cost in (5, 4)] == [402, 200]
    rows = joined(Admin(new).get, f"/workspaces/new/history?from={SINCE}&by=key")
    assert sums(rows)[1] == 3 * 520 + 10
    assert "history" not in json.loads(tool(old, "export --no-history"))


def test_a_history_is_checked_before_anything_is_imported(start_node, start_other, redis):
    gate, plain = start_node(**SETTINGS), start_other("plain", http="")
    Admin(gate).customer()
    assert list(json.loads(tool(gate, "export"))) == ["version", "workspaces", "credits", "bans"]
    gate.get("/?c=3")
    Admin(gate).delete("/workspaces/new")
    text = tool(gate, "export") + "\n"
    day = f"{today()} total"

    def refusal(text, status=2, gate=gate):
        (gate.directory / "a.json").write_text(text)
        said = tool(gate, "import a.json", status)
        assert "nothing was imported" in said
        return said

    assert "acme has a history" in refusal(text, 4)
    assert "scrapegate_history" in refusal(text, 4, plain)
    assert "cut off" in refusal(text[:-3], 2, plain)
    assert "no workspace" in refusal(text.replace('"acme"', '"gone"'))
    assert "history[0].piece.days[0]" in refusal(text.replace("total", "sum"))

    for part, item in [
        ("days", f"{day}\n- 1 x 1"),
        ("days", f"{day}\n- -1 1 1"),
        ("requests", "1\t1\t-1\t" + "a\t" * 11),
        ("days", f"{day}\na 1 1 1"),
        ("days", f"{today()} key"),
        ("days", "1000000 total\n- 1 1 1"),
        ("requests", "1\t1\t0\tid"),
        ("jobs", "1\t1\t0\t" + "a\t" * 15),
        ("changes", "1 []"),
        ("ceilings", "1 abc 1"),
        ("unmetered", "1 2 03"),
    ]:
        answer = Admin(gate).post("/workspaces/acme/history/pieces", {part: [item]})
        assert answer.json["error"]["details"] == {"field": f"{part}[0]"}
