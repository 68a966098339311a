"""The operator's list of who is in trouble, and who uses most."""

import re
import time

from harness.activity import (
    LOG,
    compact,
    counted,
    ids,
    key_of,
    page,
    rows,
    scrape,
    store,
    workspaces,
)
from harness.admin import OPERATING, PREFIX, Admin, tool
from harness.clock import Clock
from harness.distance import Distance
from harness.gate import accounts
from harness.redis_groups import raw
from harness.system import ROOT, wait_for

BUSY = [f"busy{n:04}" for n in range(1200)]


def operated(start, named, plan=None, **settings):
    data = accounts(concurrency=50, rate="100000/10s", **plan or {}) | {"workspaces": named}
    return Admin(start(accounts=data, server=OPERATING, **settings))


def figures(admin, **query):
    return [(r["id"], r["requests"], r["troubled"], r["credits"]) for r in rows(admin, **query)]


def test_sorts_search_and_the_passing_of_time(start_either, directories, request):
    # Only Redis keeps credits.
    metered = "memory" not in request.node.name
    plan, price = ({"monthly_credits": 1000}, 3) if metered else ({}, 0)
    clock = Clock(next(directories))
    clock.set("2031-01-27 23:40")
    named = workspaces(["big", "idle", "Mixed.Case+1", "twin"])
    named |= workspaces(["small"], rate="1/1h") | workspaces(["large"], rate="40/1h")
    named |= workspaces(["worst"], rate="2/1h") | workspaces(["off"], suspended=True)
    with clock.given():
        admin = operated(start_either, named, plan, location="scrapegate_cost 3;")
    sent = {"big": 50, "large": 42, "worst": 9, "Mixed.Case+1": 4, "twin": 4, "small": 2}
    scrape(admin.gate, [name for name, count in sent.items() for _ in range(count)], 1)
    counted(admin, 111)

    refused = {"large": 2, "worst": 7, "small": 1}
    everyone = [(n, c, refused.get(n, 0), price * (c - refused.get(n, 0))) for n, c in sent.items()]
    paying = sorted((row for row in everyone if row[3]), key=lambda row: -row[3])
    for query in ({"over": "minutes", "limit": 1}, {"over": "day", "limit": 4}, {}):
        assert figures(admin, sort="requests", **query) == everyone
        assert figures(admin, sort="credits", **query) == paying
        # Two in 42 are no trouble, and one in two is.
        assert ids(admin, **query) == ["worst", "small"]
        idle = [("idle", 0, 0, 0), ("off", 0, 0, 0)]
        assert figures(admin, sort="id", **query) == sorted(everyone + idle)

    shown = page(admin, sort="id")
    assert (shown["total"], shown["next"]) == (8, None)
    assert {row["id"]: row["diagnosis"] for row in shown["workspaces"]} == {
        **dict.fromkeys(["big", "large", "Mixed.Case+1", "twin"], "unhindered"),
        **dict.fromkeys(["small", "worst"], "throttled"),
        "idle": "idle",
        "off": "suspended",
    }
    for row in shown["workspaces"]:
        assert row["limits"] == admin.get(f"/workspaces/{row['id']}").json["limits"]
        assert (row["source"], row["suspended"]) == ("file", row["id"] == "off")
        usage = admin.get(f"/workspaces/{row['id']}/usage").json
        told = usage["requests"]["total"], usage["requests"]["credits"], usage["diagnosis"]
        assert (row["requests"], row["credits"], row["diagnosis"]) == told

    for sort in ("requests", "credits" if metered else "requests", "id"):
        assert ids(admin, sort=sort, search="D.cASE+") == ["Mixed.Case+1"]
        assert ids(admin, sort=sort, search="G", limit=1) == ["big", "large"]
        assert ids(admin, sort=sort, search="b.g") == ids(admin, sort=sort, search="%é\0") == []
    assert ids(admin, search="AL") == ["small"]
    assert ids(admin, search="") == ["worst", "small"]

    clock.set("2031-01-27 23:43")
    scrape(admin.gate, ["twin"] * 5, 1)
    counted(admin, 116)
    assert ids(admin) == ["worst", "small"]

    clock.set("2031-01-27 23:46")
    counted(admin, 5)
    assert (ids(admin), figures(admin, sort="requests")) == ([], [("twin", 5, 0, 5 * price)])
    assert ids(admin, over="day") == ["worst", "small"]
    assert figures(admin, sort="id", over="day", search="twin") == [("twin", 9, 0, 9 * price)]

    clock.set("2031-01-28 00:01")
    counted(admin, 0, over="day")
    scrape(admin.gate, ["big"], 1)
    counted(admin, 1, over="day")
    assert ids(admin, sort="requests") == ["big"]


def test_a_small_throttled_workspace_among_1200_busy_ones(start_node, redis):
    [acl] = re.findall(r"^ACL SETUSER[^`]*", (ROOT / "docs/redis.md").read_text(), re.M)
    redis.client.execute_command(*acl.split())
    url = f"redis://gate:PASSWORD@127.0.0.1:{redis.port} timeout=10s"
    admin = operated(start_node, workspaces(BUSY) | workspaces(["shy"], rate="1/1h"), redis=url)

    scrape(admin.gate, BUSY * 2)
    scrape(admin.gate, ["shy"] * 2, 1)

    [row] = wait_for(lambda: [r for r in rows(admin) if r["requests"] == 2], "the trouble")
    assert (row["id"], row["troubled"]) == ("shy", 1)
    wait_for(lambda: rows(admin)[0]["diagnosis"] == "throttled", "its usage")

    def last():
        shown = page(admin, sort="requests", cursor=1199)["workspaces"]
        return [(row["id"], row["requests"]) for row in shown]

    # Equal counts are in the order of their ids, so all others have two as well.
    wait_for(lambda: last() == [("busy1199", 2), ("shy", 2)], "all of them")
    assert ids(admin) == ["shy"]
    assert ids(admin, sort="requests", search="Y1199") == ["busy1199"]

    # Those that have left the file are passed over, two in each of a request's 500 rounds.
    admin.gate.reload(accounts=accounts() | {"workspaces": workspaces(["shy"])})
    shown = page(admin, sort="requests", limit=1)
    assert shown == {"workspaces": [], "total": 1, "next": "1000"}
    assert ids(admin, sort="requests") == ["shy"]
    assert raw(redis, "ACL", "LOG") == []


def test_requests_that_wait_are_trouble_before_they_end(start_either, backend):
    named = workspaces(["stuck"], concurrency=1) | workspaces(["pooled", "working"])
    location = "scrapegate_concurrency queue timeout=60s; scrapegate_capacity all 2 wait=60s;"
    admin = operated(start_either, named, location=location)
    clients = [admin.gate.send("/?hold", key_of(name)) for name in ("working", *["stuck"] * 6)]
    backend.wait_active(2)
    clients += [admin.gate.send("/?hold", key_of("pooled")) for _ in range(2)]

    wait_for(lambda: figures(admin) == [("stuck", 5, 5, 0), ("pooled", 2, 2, 0)], "the waits")

    def diagnoses():
        return [row["diagnosis"] for row in rows(admin, sort="id")]

    wait_for(lambda: diagnoses() == ["service_busy", "queued", "unhindered"], "the diagnoses")


def test_compacting_the_log_keeps_the_sums_and_frees_the_entries(start_node, redis):
    [acl] = re.findall(r"^ACL SETUSER[^`]*", (ROOT / "docs/redis.md").read_text(), re.M)
    redis.client.execute_command(*acl.split())
    url = f"redis://gate:PASSWORD@127.0.0.1:{redis.port} timeout=10s"
    named = workspaces(BUSY[:100])
    early, late = (operated(start_node, named, redis=url, workers=1) for _ in range(2))
    scrape(early.gate, BUSY[:100])
    counted(early, 100)
    first = redis.client.hget(LOG, "first")

    # A worker was killed while it compacted, and its claim has ended.
    redis.client.hset(LOG, mapping={"claim": 1, "claimed": 1, "claim_end": 1})
    compact(redis, lambda: scrape(late.gate, BUSY[:1], 1))
    scrape(late.gate, BUSY[:2], 1)

    # One reads on from where it was, and the other begins with the pages.
    counted(early, 103)
    assert not redis.client.hexists(LOG, first)
    late.gate.reload()
    expected = [(name, {0: 3, 1: 2}.get(n, 1), 0, 0) for n, name in enumerate(BUSY[:100])]
    for admin in (early, late):
        for over in ("minutes", "day"):
            assert figures(admin, sort="requests", over=over) == expected
    assert raw(redis, "ACL", "LOG") == []

    # Neither shows its own copy once Redis has lost the log.
    redis.client.delete(LOG)
    assert figures(early, sort="requests") == []
    scrape(late.gate, BUSY[5:6], 1)
    counted(early, 1), counted(late, 1)


def test_nodes_add_up_and_a_look_needs_redis(start_node, redis, running):
    far, named = running(Distance(redis)), workspaces(["shop"])
    near = operated(start_node, named)
    admin = operated(start_node, named, redis=f"{far.url} timeout=10s", workers=1)
    for gate in (near.gate, admin.gate):
        scrape(gate, ["shop"] * 3, 1)
    counted(admin, 6)

    # A client leaves during each round trip of a look in turn.
    token = {"Authorization": f"Bearer {admin.token}"}
    far.round_trip = 0.04
    for trips in range(1, 6):
        client = admin.gate.send(f"{PREFIX}/activity?sort=requests", None, token)
        time.sleep(0.04 * trips - 0.02)
        client.close()
    assert figures(admin, sort="requests") == [("shop", 6, 0, 0)]

    # A worker that stops hands over what it has gathered.
    scrape(near.gate, ["shop"] * 2, 1)
    near.gate.reload()
    counted(admin, 8)

    for gate in (near.gate, admin.gate):
        gate.expect("scrapegate: .*Redis")
    redis.stop()
    assert near.get("/activity").code == "GATE_UNAVAILABLE"


def test_counts_of_long_ago_leave_the_present_ones_alone(start_node, directories):
    """A node that was cut off from Redis sends such counts, as does one whose clock is behind."""
    clocks = [Clock(next(directories)) for _ in range(2)]
    nodes = []
    for clock in clocks:
        clock.set("2031-01-27 12:10")
        with clock.given():
            nodes.append(operated(start_node, workspaces(["shop", "last"]), workers=1))
    present, behind = nodes
    scrape(present.gate, ["shop"] * 3, 1)
    counted(present, 3)

    for moment, name in (("25 12:10", "shop"), ("27 12:00", "shop"), ("27 12:10", "last")):
        clocks[1].set(f"2031-01-{moment}")
        scrape(behind.gate, [name], 1)
    wait_for(lambda: "last" in ids(present, sort="requests"), "the counts")

    assert figures(present, sort="requests", search="shop") == [("shop", 3, 0, 0)]
    assert figures(present, sort="requests", search="shop", over="day") == [("shop", 4, 0, 0)]


def test_workspaces_of_the_file_and_of_redis(start_node, redis):
    in_file = [f"w{n:05}" for n in range(0, 9000, 2)]
    in_redis = [f"w{n:05}" for n in range(0, 9000, 3)]
    store(redis.client, in_redis)
    admin = operated(start_node, workspaces(in_file), registry="redis")
    everyone = sorted({*in_file, *in_redis})

    wait_for(lambda: page(admin, limit=1)["total"] == len(everyone), "the hidden ones")
    for search, limit in (("99", 7), ("W0899", 25), ("000", 100), ("nobody", 25)):
        found = rows(admin, sort="id", search=search, limit=limit)
        assert [(row["id"], row["source"]) for row in found] == [
            (name, "redis" if int(name[1:]) % 2 else "file")
            for name in everyone
            if search.lower() in name
        ]
    shown = page(admin, sort="id", search="w08997")
    assert (len(shown["workspaces"]), shown["next"]) == (1, None)
    shown = page(admin, sort="id", limit=60, cursor="w04000")
    assert [row["id"] for row in shown["workspaces"]] == [n for n in everyone if n > "w04000"][:60]


def test_what_the_admin_api_changes(start_operated, redis):
    named = accounts(rate="1000/10s")
    named["plans"]["gone"] = {"concurrency": 1}
    named["workspaces"] |= workspaces(["leaving"])
    admin = Admin(start_operated(accounts=named, location="scrapegate_cost 2;"))
    gate = admin.gate
    gate.codes(3, key=admin.customer("poor", monthly_credits=4))
    gate.codes(2, key=admin.customer("deleted"))
    gate.codes(4, key=admin.customer("planless", plan="gone"))
    gate.codes(5, key=key_of("leaving"))
    admin.customer("trial", expires="2020-01-01")
    counted(admin, 14)

    def diagnosis(name):
        return rows(admin, sort="id", search=name)[0]["diagnosis"]

    assert figures(admin) == [("poor", 3, 1, 4)]
    assert (diagnosis("poor"), diagnosis("trial")) == ("out_of_credits", "expired")
    assert admin.post("/workspaces/poor/credits", {"add": 100}).status == 200
    assert diagnosis("poor") == admin.get("/workspaces/poor/usage").json["diagnosis"]
    assert diagnosis("poor") == "unhindered"

    assert admin.delete("/workspaces/deleted").status == 204
    admin.customer("deleted")
    assert figures(admin, sort="id", over="day", search="deleted") == [("deleted", 0, 0, 0)]

    gate.expect("unknown plan")
    gate.reload(accounts=accounts())
    found = rows(admin, sort="requests", limit=1)
    assert [(row["id"], row["plan"], row["limits"] is None) for row in found] == [
        ("planless", "gone", True),
        ("poor", "starter", False),
    ]
    assert found[0]["diagnosis"] == "service_unavailable"
    assert all(redis.client.pttl(key) > 0 for key in redis.client.keys("sg:{~activity}*"))

    lines = tool(gate, "workspace top --sort credits --search O --limit 1").splitlines()
    assert [line.split() for line in lines] == [
        ["ID", "PLAN", "REQUESTS", "TROUBLED", "CREDITS", "DIAGNOSIS"],
        ["poor", "starter", "3", "1", "4", "unhindered"],
    ]
    assert "sort" in tool(gate, "workspace top --sort size", 2)


def test_bad_parameters_are_named(start):
    admin = operated(start, workspaces(["one"]))

    for query, field in {
        "sort=size": "sort",
        "sort=": "sort",
        "sort=id&sort=id": "sort",
        "over=week": "over",
        "limit=0": "limit",
        "limit=1001": "limit",
        "cursor=one": "cursor",
        "cursor=-1": "cursor",
        "sort=id&cursor=a/b": "cursor",
        "search=" + "x" * 65: "search",
        "search=%ff": "search",
        "serach=x": "serach",
    }.items():
        answer = admin.get(f"/activity?{query}")
        assert (answer.status, answer.json["error"]["details"]["field"]) == (400, field), query

    assert page(admin, cursor=4294967295) == {"workspaces": [], "total": 1, "next": None}
    admin.gate.expect("without a token")
    assert Admin(admin.gate, token=None).get("/activity").status == 401
