"""Customers make, rotate and revoke their own keys, and gain nothing by it."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

from harness.admin import OPERATING, Admin
from harness.gate import KEY, SECOND_KEY, accounts, key_entry
from harness.keys import KEYS, Manager, listed

EXHAUSTED = "CREDITS_EXHAUSTED"
RIGHTS = {
    "expires": "2100-01-01",
    "scopes": ["a", "b"],
    "allow": ["127.0.0.0/24"],
    "allow_domains": ["example.com"],
    "deny_domains": ["a.example.com"],
    "rate": ["500/10s", "5000/1d"],
    "monthly_credits": 100,
}
MORE = [
    ("expires", "2100-01-02"),
    ("scopes", ["a", "c"]),
    ("allow", ["127.0.0.0/23"]),
    ("allow", ["127.0.0.1", "::1"]),
    ("allow_domains", ["com"]),
    ("allow_domains", ["example.com", "notexample.com"]),
    ("deny_domains", []),
    ("deny_domains", ["x.a.example.com"]),
    ("rate", ["501/10s", "5000/1d"]),
    ("rate", ["51/1s", "5000/1d"]),
    ("rate", ["10/1s"]),
    ("monthly_credits", 101),
]
LESS = {
    "expires": "2099-01-01",
    "scopes": [],
    "allow": ["127.0.0.1"],
    "allow_domains": ["www.example.com"],
    "deny_domains": ["example.com"],
    "rate": ["50/1s", "1000/1w"],
    "monthly_credits": 0,
}


def manager(admin, name="shop", **fields):
    return Manager(admin.gate, admin.customer(name, {"manage": True, **fields}))


def excess(answer):
    assert (answer.status, answer.code) == (403, "RIGHTS_EXCEEDED"), answer.body
    return answer.json["error"]["details"]["field"]


def test_the_life_of_a_key(start_either):
    gate = start_either()
    if not gate.settings["redis"]:
        gate.reload(server=OPERATING, accounts=accounts(key={"manage": True}))
        owner = Manager(gate, KEY)
        assert owner.list()["two"] == {
            "id": "two",
            "valid": True,
            "created": None,
            "last_used": None,
        }
        changes = owner.make(), owner.rotate("two"), owner.revoke("two")
        assert [answer.code for answer in changes] == ["DEFINED_IN_FILE"] * 3
        assert gate.get(KEYS, SECOND_KEY).code == "MANAGE_REQUIRED"
        return

    gate.reload(server=OPERATING, registry="redis")
    began = int(time.time())
    owner, stranger = manager(Admin(gate)), manager(Admin(gate), "else")

    made = owner.make(id="agent", monthly_credits=5)
    agent = Manager(gate, made.json["key"])
    assert (made.status, owner.list()["agent"]["last_used"]) == (201, None)
    assert gate.get(key=agent.key).code == 200

    shown = owner.list()["agent"]
    assert shown == {k: v for k, v in listed(gate, "shop")["agent"].items() if k in shown}
    created, used = (datetime.fromisoformat(shown.pop(k)) for k in ("created", "last_used"))
    assert began <= created.timestamp() <= used.timestamp() <= time.time()
    assert shown == {
        "id": "agent",
        "valid": True,
        "monthly_credits": 5,
        "credits": {"limit": 5, "used": 1, "reserved": 0, "remaining": 4},
    }

    refused = gate.get(KEYS, agent.key), agent.make(), agent.rotate("agent"), agent.revoke("k")
    assert {(answer.status, answer.code) for answer in refused} == {(403, "MANAGE_REQUIRED")}
    assert [stranger.rotate("agent").status, stranger.revoke("agent").status] == [404, 404]
    assert (list(stranger.list()), owner.make(id="agent").code) == (["k"], "STATE_CONFLICT")

    second = owner.rotate("agent", id="agent2").json["key"]
    assert gate.get(key=agent.key).status == 401
    assert gate.get(key=second).headers["x-credits-remaining"] == "3"
    assert (owner.revoke("agent2").status, gate.get(key=second).status) == (204, 401)
    assert list(owner.list()) == ["k"]
    for change in (
        'key "k" added a key: shop {"ceiling":',
        'key "k" rotated a key: shop agent {',
        'key "k" revoked a key: shop agent2',
    ):
        assert change in gate.log()


def test_a_new_key_has_no_more_than_its_maker(admin):
    owner = manager(admin, **RIGHTS)
    for body in {}, dict.fromkeys(RIGHTS):
        made = owner.make(**body).json
        assert ({name: made[name] for name in RIGHTS}, "manage" in made) == (RIGHTS, False)
    assert made.keys().isdisjoint({"ceiling", "maker_ceiling"})
    for name, value in MORE:
        assert excess(owner.make(**{name: value})) == name
    made = owner.make(**LESS).json
    assert {name: made[name] for name in LESS} == LESS

    mistakes = {
        "sha256": "0" * 64,
        "replaced_by": "k",
        "ceiling": "x",
        "maker_credits": 1000,
        "rate_within_plan": False,
        "created": "2020-01-01",
        "manage": True,
        "id": "a b",
        "expires": "2020-01-01",
        "monthly_credits": "5",
    }
    for name, value in mistakes.items():
        answer = owner.make(**{name: value})
        assert (answer.status, answer.json["error"]["details"]["field"]) == (400, name)
    assert owner.make(scopes=["a"] * 900 + ["b" * 64] * 99).status == 413
    assert len(owner.list()) == 4


def test_a_stronger_key_is_not_rotated_or_revoked(admin):
    owner = manager(admin, **RIGHTS)
    own = {"ceiling": listed(admin.gate, "shop")["k"]["ceiling"]}
    stronger = [*MORE, *dict.fromkeys(RIGHTS.keys() - {"monthly_credits"}).items()]
    for n, (name, value) in enumerate(stronger):
        fields = {**RIGHTS, **own, "id": f"s{n}", name: value}
        assert admin.post("/workspaces/shop/keys", fields).status == 201
        assert excess(owner.rotate(f"s{n}", expires="2099-01-01")) == name
        assert excess(owner.revoke(f"s{n}")) == name

    # A smaller ceiling is still more credits, if it is another one.
    admin.post("/workspaces/shop/keys", {**RIGHTS, "id": "apart", "monthly_credits": 1})
    assert excess(owner.rotate("apart")) == "monthly_credits"

    for expires in "2100-01-02", None:
        assert excess(owner.rotate("k", expires=expires)) == "expires"
    successor = Manager(admin.gate, owner.rotate("k", id="k2", grace="1h").json["key"])
    assert excess(owner.rotate("k2")) == "expires"
    assert owner.make().json["expires"] == successor.list()["k"]["expires"]
    assert successor.revoke("k").status == 204


def test_more_keys_bring_no_more_credits(start_operated):
    gate = start_operated(location="scrapegate_cost 2;", accounts=accounts(concurrency=50))
    owner = manager(Admin(gate), monthly_credits=30)
    keys = [owner.make(id=f"c{n}", monthly_credits=10).json["key"] for n in range(5)]
    assert gate.codes(6, key=keys[0]) == [200] * 5 + [EXHAUSTED]
    with ThreadPoolExecutor(20) as threads:
        codes = threads.map(lambda key: gate.get("/?delay=20", key).code, keys[1:] * 10)
        assert list(codes).count(200) == 10

    assert owner.revoke("c0").status == 204
    owner = Manager(gate, owner.rotate("k", id="k2").json["key"])
    fresh = [owner.make(id=name).json["key"] for name in ("c0", "k")]
    fresh += [owner.rotate("c1").json["key"], owner.key]
    assert [gate.get(key=key).code for key in fresh] == [EXHAUSTED] * 4
    assert owner.list()["c0"]["credits"] == {"limit": 30, "used": 0, "reserved": 0, "remaining": 0}


def test_a_chosen_rate_shrinks_with_the_plan(admin):
    gate, owner = admin.gate, manager(admin)
    assert excess(owner.make(rate="501/10s")) == "rate"
    deputy = Manager(gate, owner.make(rate=["400/10s", "900/1d"], manage=True).json["key"])
    keys = [deputy.key, deputy.make().json["key"], deputy.make(rate="400/1d").json["key"]]

    admin.patch("/workspaces/shop", {"rate": "2/1h"})
    assert [gate.get(key=key).headers["x-ratelimit-limit"] for key in keys] == ["2"] * 3
    assert gate.get("/scrapegate/usage", deputy.key).json["rate"] == ["400/10s", "900/1d", "2/1h"]


def test_a_revoked_manager_cannot_finish_its_request(admin):
    owner = manager(admin)
    client = admin.gate.connect()
    client.sock.sendall(
        f"POST {KEYS} HTTP/1.1\r\nHost: gate\r\nX-Api-Key: {owner.key}\r\n"
        "Content-Length: 2\r\nExpect: 100-continue\r\n\r\n".encode()
    )
    assert client.sock.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
    admin.delete("/workspaces/shop/keys/k")
    admin.post("/workspaces/shop/keys", {"id": "k", "manage": True})
    client.sock.sendall(b"{}")
    assert client.sock.recv(100).startswith(b"HTTP/1.1 401 ")
    assert list(listed(admin.gate, "shop")) == ["k"]


def test_the_bounds(admin, redis):
    owner = manager(admin)
    with ThreadPoolExecutor(10) as threads:
        codes = list(threads.map(lambda _: owner.make().code, range(110)))
    assert (codes.count(201), codes.count("TOO_MANY_KEYS")) == (99, 11)
    one, two, *_ = (name for name in owner.list() if name != "k")
    assert owner.rotate(one, grace="1h").code == "TOO_MANY_KEYS"
    assert owner.rotate(one).status == 201
    assert admin.post("/workspaces/shop/keys", key_entry("sk_more", "more")).status == 201

    made = "sg:{~accounts}:v1:made:shop"
    assert 0 < redis.client.ttl(made) <= 86400
    redis.client.hincrby(made, "count", 899)
    assert owner.rotate(two, id="last").status == 201
    assert "1000 keys in a day" in owner.rotate("last").json["error"]["message"]
    assert owner.revoke("last").status == 204

    admin.delete("/workspaces/shop")
    assert (
        redis.client.exists(made, *(f"sg:{{~accounts}}:v1:keys:{n}" for n in ("created", "used")))
        == 0
    )


def test_large_keys_come_in_short_pages(admin):
    owner, names = manager(admin), [f"n{n:02}" for n in range(20)]
    for name in names:
        assert owner.make(id=name, scopes=["s" * 64] * 120).status == 201
    pages = [[key["id"] for key in page] for page in owner.pages()]
    assert pages == [["k", *names[:9]], names[9:18], names[18:]]


def test_a_use_is_noted_by_the_lookup_alone(admin, redis):
    gate, key = admin.gate, admin.customer("shop")
    stored = redis.client.hvals("sg:{~accounts}:v1:keys")
    assert gate.get(key=key).code == 200
    with redis.counting() as calls:
        assert gate.codes(20, key=key) == [200] * 20
        assert calls("hset") == 0 and calls("zadd") >= 20
    assert redis.client.hvals("sg:{~accounts}:v1:keys") == stored == ['shop {"id":"k"}']
    assert admin.get("/workspaces/shop/keys?details=yes").status == 400


def test_a_full_redis_still_finds_keys(admin, redis):
    key = admin.customer("shop")
    admin.gate.expect("OOM", "[Rr]edis")
    redis.client.config_set("maxmemory", 1)
    assert admin.gate.get(key=key).code == 200
    redis.client.config_set("maxmemory", 0)
    assert redis.client.hlen("sg:{~accounts}:v1:keys:used") == 0
