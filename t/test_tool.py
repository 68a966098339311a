"""The command line, as an operator uses it."""

import json
import os
import re
import subprocess

import pytest

from harness.admin import Admin, tool
from harness.gate import TOKENS, accounts
from harness.system import BUILD, ROOT, free_port, wait_for

BANS = "scrapegate_ban 99/1m for=forever;"


def curl(gate, key, path="/"):
    command = ["curl", "-sS", "--noproxy", "*", "-H", f"X-Api-Key: {key}", "-w", "\n%{http_code}"]
    output = subprocess.check_output([*command, f"http://127.0.0.1:{gate.port}{path}"], text=True)
    body, status = output.rsplit("\n", 1)
    return json.loads(body) if path != "/" else int(status)


def commands():
    text = subprocess.check_output([BUILD / "scrapegate", "--help"], text=True)
    return re.findall(r"^  ([a-z]+(?: [a-z]+)?)[][A-Z -]*  [a-z]", text, re.M)


def test_a_customer_from_creation_to_revocation_on_two_nodes(start_operated):
    a, b = start_operated(), start_operated()

    tool(a, "workspace create shop --plan starter --monthly-credits 3")
    key = tool(a, "key new shop --id ci")
    assert [curl(gate, key) for gate in (b, a, b, a, b)] == [200, 200, 200, 402, 402]
    assert curl(b, key, "/scrapegate/usage")["diagnosis"] == "out_of_credits"

    for gate in (a, b):
        tool(gate, "credits add shop 1000 --idempotency-key invoice-1")
    assert [curl(gate, key) for gate in (a, b)] == [200, 200]
    assert tool(b, "usage shop --json")["credits"]["remaining"] == 998

    rotated = tool(b, "key rotate shop ci --id ci2")
    assert (curl(a, rotated), curl(b, key)) == (200, 401)
    wait_for(lambda: curl(a, key) == 401, "the other node")

    tool(a, "key revoke shop ci2")
    assert curl(a, rotated) == 401
    wait_for(lambda: curl(b, rotated) == 401, "the other node")
    assert tool(b, "key list shop --json") == {"keys": []}


def test_an_export_gives_an_empty_redis_the_same_accounts(start_operated, start_redis):
    settings = {"accounts": accounts(monthly_credits=50), "http": BANS}
    old = start_operated(**settings)
    new = start_operated(**settings, redis=f"{start_redis().url} timeout=10s")
    key = Admin(old).customer("shop", {"scopes": ["a"], "expires": "2999-01-01"}, billing_day=9)
    Admin(old).customer("idle", suspended=True, rate=["1/1s", "9/1d"])
    for line in ("credits add shop 7", "block add 192.0.2.1", "block add 2001:db8::1 --for 9d"):
        tool(old, line)
    old.codes(3, key=key), old.codes(2)

    (new.directory / "backup.json").write_text(exported := tool(old, "export"))
    counts = tool(new, "import backup.json --json")

    assert counts == {"workspaces": 2, "keys": 2, "credits": 4, "webhook_secrets": 0, "bans": 2}
    assert json.loads(tool(new, "export")) == json.loads(exported) and key not in exported
    for line in ("workspace list", "credits show shop", "credits show acme"):
        assert tool(new, line) == tool(old, line)
    (before,), (after,) = (tool(gate, "key list shop --json")["keys"] for gate in (old, new))
    assert after == {**before, "created": after["created"], "last_used": None}
    assert new.get(key=key).headers["x-credits-remaining"] == "53"
    assert "--overwrite" in tool(new, "import backup.json", 4)
    tool(new, "import backup.json --overwrite")
    assert new.get(key=key).headers["x-credits-remaining"] == "53"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2}, "version"),
        ({"workspaces": {"a": {"plan": "starter"}, "b": {"plan": "gold"}}}, "workspaces.b.plan"),
        ({"credits": {"a": {"used": -1, "added": 0}}}, "credits.a.used"),
        ({"bans": {"nowhere": {}}}, "bans.nowhere"),
        ({"bans": {"10.0.0.0/8": {}}}, "bans.10.0.0.0/8"),
    ],
)
def test_a_bad_export_imports_nothing(admin, change, cause):
    data = {"version": 1, "workspaces": {"a": {"plan": "starter"}}} | change
    (admin.gate.directory / "bad.json").write_text(json.dumps(data))

    assert cause in tool(admin.gate, "import bad.json", 2)
    assert admin.get("/workspaces/a").status == 404


def test_a_conflict_holds_up_nothing_else(admin):
    gate = admin.gate
    admin.customer("a"), admin.customer("b")
    (gate.directory / "backup.json").write_text(tool(gate, "export"))
    tool(gate, "key rotate a k --grace 1h"), tool(gate, "key revoke b k")

    assert "but for the 1 keys" in tool(gate, "import backup.json --overwrite", 4)
    assert len(tool(gate, "key list b --json")["keys"]) == 1


def test_tables_and_records_for_people(start_operated):
    gate = start_operated(http=BANS)
    tool(gate, "workspace create a-long-name --plan starter --concurrency 20 --rate 1/1s")
    tool(gate, "workspace set a-long-name --unset rate --monthly-credits 5")
    tool(gate, "workspace suspend a-long-name")
    tool(gate, "block add 192.0.2.7")
    lease = tool(gate, "lease take acme --ttl 1m --json")["id"]

    assert tool(gate, "workspace list").splitlines()[:3] == [
        "ID           SOURCE  PLAN     CONCURRENCY  MONTHLY_CREDITS  SUSPENDED",
        "a-long-name  redis   starter  20           5                yes",
        "acme         file    starter  5            -                -",
    ]
    assert re.search(r"^limits.rate +500/10s$", tool(gate, "workspace show a-long-name"), re.M)
    assert re.search(r"^concurrency.in_use +1$", tool(gate, "usage acme"), re.M)
    assert lease in tool(gate, "lease list acme") and "192.0.2.7" in tool(gate, "block list")
    assert tool(gate, "pause list acme").split() == ["HOST", "UNTIL"]
    for line in (
        f"lease free acme {lease}",
        "block lift 192.0.2.7",
        "workspace delete a-long-name",
    ):
        assert tool(gate, line) == ""


def test_exit_codes(admin, backend):
    gate = admin.gate
    gate.expect("a wrong token was refused")
    nowhere = f"http://127.0.0.1:{free_port()}"
    scraper = f"http://127.0.0.1:{backend.port}"

    assert "--plan is required" in tool(gate, "workspace create x", 2)
    assert "unknown plan" in tool(gate, "workspace create x --plan gold", 2)
    assert "whole number" in tool(gate, "credits add acme 1,000", 2)
    assert "an id is" in tool(gate, "workspace delete acme/keys/one", 2)
    assert "not an option" in tool(gate, "workspace list --token x", 2)
    assert "no workspace" in tool(gate, "usage nobody", 3)
    assert "accounts file" in tool(gate, "key revoke acme one", 4)
    assert "token" in tool(gate, "plan list --token-file metrics.token", 5)
    assert "--idempotency-key" in tool(gate, f"credits add acme 1 --admin {nowhere}", 6)
    assert "no answer of the admin API" in tool(gate, f"plan list --admin {scraper}", 1)


def test_the_token_comes_from_a_file_or_the_environment(admin):
    (admin.gate.directory / "saved").write_bytes(f"\ufeff{TOKENS['admin']} \r\n\r\n".encode())
    no_file = {"SCRAPEGATE_TOKEN_FILE": ""}

    assert "starter" in tool(admin.gate, "plan list --token-file saved")
    assert "starter" in tool(admin.gate, "plan list", **no_file, SCRAPEGATE_TOKEN=TOKENS["admin"])
    assert "token is missing" in tool(admin.gate, "plan list", 2, **no_file)
    assert tool(admin.gate, "health --json", **no_file)["status"] == "ok"


def test_the_version_is_printed_and_the_option_is_described():
    header = (ROOT / "src/core/base/sg_version.h").read_text()
    (version,) = re.findall(r'#define SG_VERSION "(.+)"', header)

    printed = subprocess.check_output([BUILD / "scrapegate", "--version"], text=True)

    assert printed == f"scrapegate {version}\n"
    assert "--version" in subprocess.check_output([BUILD / "scrapegate", "--help"], text=True)
    assert r"\-\-version" in (ROOT / "docs/scrapegate.1").read_text()


def test_every_command_has_help_whose_example_is_understood(new_gate):
    gate = new_gate()
    (gate.directory / "backup.json").write_text("{}")

    (gate.directory / "urls.txt").write_text("https://a.test/")
    customer = {"SCRAPEGATE_URL": f"http://127.0.0.1:{gate.port}", "SCRAPEGATE_KEY": "sk_a"}

    for command in commands():
        example = tool(gate, f"{command} --help").rpartition("  scrapegate ")[2]
        assert example.startswith(command)
        if command == "runner":
            assert "URL" in tool(gate, example, 2, SCRAPEGATE_ADMIN="http://[")
        else:
            assert "connect" in tool(gate, example.partition(">")[0], 6, **customer)


def test_the_man_page_has_every_command_and_option(new_gate):
    gate = new_gate()
    man = ["man", "--warnings", "-l", ROOT / "docs/scrapegate.1"]
    page = subprocess.run(man, capture_output=True, text=True, env=os.environ | {"MANWIDTH": "999"})

    assert page.stderr == "" and len(commands()) > 25
    for command in commands():
        assert re.search(rf"^ +{command}\b", page.stdout, re.M), command
        for option in re.findall(r"--[a-z0-9-]+", tool(gate, f"{command} --help")):
            assert option in page.stdout
