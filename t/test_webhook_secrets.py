"""The secrets that sign webhooks: replacing them, and carrying them to another Redis."""

import json
import time
from datetime import datetime

from harness.admin import OPERATING, Admin, tool
from harness.work import key


def secrets(admin, workspace="acme"):
    return admin.get(f"/workspaces/{workspace}/webhook_secrets").json["secrets"]


def replace(admin, workspace="acme", **body):
    return admin.post(f"/workspaces/{workspace}/webhook_secret", body).json["secret"]


def test_the_last_replaced_secrets_stay_for_a_day(admin, redis):
    assert secrets(admin) == secrets(admin) == []
    made = [replace(admin) for _ in range(6)]
    current, *replaced = secrets(admin)

    assert current == {"secret": made[5], "until": None}
    assert [one["secret"] for one in replaced] == made[4:0:-1]
    for one in replaced:
        assert abs(datetime.fromisoformat(one["until"]).timestamp() - time.time() - 86400) < 600

    replace(admin, secret=made[5]), replace(admin, secret=made[3])
    assert [one["secret"] for one in secrets(admin)] == [made[n] for n in (3, 5, 4, 2, 1)]

    words = redis.client.hget(key("names"), "replaced acme").split()
    redis.client.hset(key("names"), "replaced acme", " ".join([*words[:4], "1000"]))
    assert [one["secret"] for one in secrets(admin)] == [made[3], made[5]]


def test_a_deleted_workspace_leaves_no_secret(admin, redis):
    admin.customer("shop")
    replace(admin, "shop"), replace(admin, "shop")
    assert admin.delete("/workspaces/shop").status == 204
    assert redis.client.hgetall(key("names")) == {}


def test_an_export_carries_the_secrets_that_exist(start_operated, start_redis):
    old = Admin(start_operated())
    new = Admin(start_operated(redis=f"{start_redis().url} timeout=10s"))
    old.customer("shop"), old.customer("idle")
    assert "webhook_secrets" not in json.loads(tool(old.gate, "export"))

    made = {name: {"secret": replace(old, name)} for name in ("acme", "shop")}
    (new.gate.directory / "backup.json").write_text(exported := tool(old.gate, "export"))
    assert (json.loads(exported)["webhook_secrets"], secrets(old, "idle")) == (made, [])

    other = replace(new)
    assert "acme has another webhook secret" in tool(new.gate, "import backup.json", 4)
    assert new.get("/workspaces/shop").status == 404

    assert tool(new.gate, "import backup.json --overwrite --json")["webhook_secrets"] == 2
    assert json.loads(tool(new.gate, "export"))["webhook_secrets"] == made
    assert [one["secret"] for one in secrets(new)] == [made["acme"]["secret"], other]


def test_a_bad_secret_imports_nothing(admin):
    good = {"secret": replace(admin)}
    for name, fields in (("a", {"secret": "whsec_a"}), ("a", {"secret": ""}), ("nobody", good)):
        data = {"version": 1, "workspaces": {"a": {"plan": "starter"}}}
        data["webhook_secrets"] = {name: fields}
        (admin.gate.directory / "bad.json").write_text(json.dumps(data))

        assert f"webhook_secrets.{name}" in tool(admin.gate, "import bad.json", 2)
        assert admin.get("/workspaces/a").status == 404


def test_a_gate_without_redis_exports_no_secrets(start):
    gate = start(server=OPERATING)
    assert "webhook_secrets" not in json.loads(tool(gate, "export"))
