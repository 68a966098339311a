"""A key's own monthly_credits are exact, whatever spends them."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from jsonschema import validate

from harness.admin import OPERATING, USAGE, Admin, tool
from harness.clock import Clock, travel
from harness.gate import KEY, SECOND_KEY, accounts
from harness.jobs import Customer, urls
from harness.keys import listed
from harness.system import wait_for

EXHAUSTED = "CREDITS_EXHAUSTED"
COST = "scrapegate_cost $arg_c;"
JOB = """location = /start {
    scrapegate on;
    scrapegate_cost 10;
    scrapegate_job_start id=id "status=/jobs/{id}" done=status:completed slots=1 cost=pages;
    proxy_pass http://scrapers;
}"""


def credits(gate, key=KEY):
    """Used, reserved and remaining."""
    usage = gate.get("/scrapegate/usage", key).json
    validate(usage, USAGE)
    return tuple(usage["key_credits"][name] for name in ("used", "reserved", "remaining"))


def test_they_need_redis(new_gate):
    said = new_gate(accounts=accounts(key={"monthly_credits": 5})).check()
    assert '"monthly_credits" of key "one" of workspace "acme" need "scrapegate_redis"' in said


def test_parallel_requests_on_two_nodes(start_operated, backend, redis):
    file = accounts(key={"monthly_credits": 100}, concurrency=100, monthly_credits=1000)
    nodes = [start_operated(accounts=file, location=COST) for _ in range(2)]

    held = nodes[0].send("/?c=40&hold&status=500")
    backend.wait_active(1)
    assert credits(nodes[1]) == (0, 40, 60)
    with ThreadPoolExecutor(30) as threads:
        codes = threads.map(lambda n: nodes[n % 2].get("/?c=3&delay=20").code, range(90))
        assert Counter(codes) == {200: 20, EXHAUSTED: 70}
    backend.release()
    assert held.answer().status == 500
    assert (credits(nodes[1]), redis.credits()) == ((60, 0, 40), (60, 0))

    error = nodes[0].get("/?c=41").json["error"]
    assert (error["details"]["scope"], error["details"]["cost"]) == ("key", 41)
    assert nodes[0].get("/?c=40").headers["x-credits-remaining"] == "0"
    assert nodes[0].get("/scrapegate/usage").json["diagnosis"] == "out_of_credits"
    assert nodes[0].get("/?c=900", SECOND_KEY).code == 200
    assert "key_credits" not in nodes[0].get("/scrapegate/usage", SECOND_KEY).json
    assert listed(nodes[0], "acme")["one"]["credits"] == {
        "limit": 100,
        "used": 100,
        "reserved": 0,
        "remaining": 0,
    }


def test_a_killed_worker_gives_its_reservation_back(start_operated, backend):
    gate = start_operated(accounts=accounts(key={"monthly_credits": 10}), location=COST)
    assert gate.get("/?c=3").code == 200
    gate.send("/?c=7&hold")
    backend.wait_active(1)
    assert gate.get("/?c=1").code == EXHAUSTED

    gate.kill_workers()
    wait_for(lambda: credits(gate) == (3, 0, 7), "the reservation")
    assert gate.codes(2, "/?c=7") == [200, EXHAUSTED]


def test_an_unmetered_workspace_rotation_and_the_period(start, start_redis, directories, backend):
    clock = Clock(next(directories))
    clock.set("2031-01-27")
    with clock.given():
        redis = start_redis()
    operated = {"server": OPERATING, "registry": "redis", "redis": f"{redis.url} timeout=10s"}
    gate = start(location=COST, workers=1, **operated)
    free = Admin(gate).customer("shop", billing_day=5)
    first = tool(gate, "key new shop --id agent --monthly-credits 10")
    assert gate.get("/?c=6", first).headers["x-credits-remaining"] == "4"

    second = tool(gate, "key rotate shop agent --id agent2 --grace 1h")
    assert [gate.get("/?c=2", key).code for key in (first, second) * 2] == [200, 200] + [
        EXHAUSTED
    ] * 2
    assert gate.get("/?c=1", second).json["error"]["details"]["resets_at"] == "2031-02-05T00:00:00Z"
    assert gate.get("/?c=1000", free).code == 200

    tool(gate, "key revoke shop agent")
    namesake = tool(gate, "key new shop --id agent --monthly-credits 10")
    assert (credits(gate, namesake), credits(gate, second)) == ((0, 0, 10), (10, 0, 0))
    row = tool(gate, "key list shop").splitlines()[2].split()
    assert (row[0], row[-4:-2], row[-1][:10]) == ("agent2", ["10", "0"], "2031-01-27")

    travel(gate, redis, clock, "2031-02-05")
    assert gate.get("/scrapegate/usage", second).json["key_credits"]["used"] == 0
    assert [gate.get(f"/?c={cost}", second).code for cost in (11, 10, 1)] == [
        EXHAUSTED,
        200,
        EXHAUSTED,
    ]


def test_batches(start_jobs, scraper, redis):
    gate = start_jobs().gate
    admin = Admin(gate)
    free = admin.customer("shop")
    key = admin.post("/workspaces/shop/keys", {"id": "a", "monthly_credits": 20}).json["key"]
    customer = Customer(gate, key)

    # An empty list is charged by the gate, and refunded when the runner finds no record in it.
    scraper.answer = lambda seen: [] if seen.json["url"][-1] in "01" else {"page": 1}
    job = customer.run(urls(10))
    assert (customer.progress(job)["cost"], credits(gate, key)) == (8, (8, 0, 12))

    def rotate_midway(_):
        answered.append(True)
        if len(answered) == 3:
            rotated.update(admin.post("/workspaces/shop/keys/a/rotate", {}).json)
        return {"page": 1}

    answered, rotated, scraper.answer = [], {}, rotate_midway
    owner = Customer(gate, free)
    job = customer.trigger(urls(100))
    stopped, key = owner.finish(job), rotated["key"]

    assert (stopped["status"], stopped["records"], stopped["cost"]) == ("failed", 12, 12)
    assert stopped["stopped"]["code"] == EXHAUSTED
    assert "The API key has too few of its own credits" in stopped["stopped"]["message"]
    assert (credits(gate, key), redis.credits("shop")) == ((20, 0, 0), (20, 0))

    assert owner.post(f"snapshot/{job}/resume").status == 200
    assert owner.finish(job)["records"] == 100
    assert (credits(gate, key), redis.credits("shop")) == ((20, 0, 0), (108, 0))


def test_backends_jobs(start_jobs, scraper, redis):
    file = accounts(key={"monthly_credits": 25})
    gate = start_jobs(settings={"accounts": file}, server=JOB).gate
    state = {"status": "running"}
    scraper.answer = lambda _: {"id": f"j{len(scraper.seen)}", **state}

    answers = [gate.post({}, "/start") for _ in range(3)]
    assert [answer.code for answer in answers] == [200, 200, EXHAUSTED]
    assert answers[2].json["error"]["details"]["scope"] == "key"
    assert credits(gate) == (0, 20, 5)

    state.update(status="completed", pages=4)
    wait_for(lambda: credits(gate) == (8, 0, 17), "the charges")
    assert gate.post({}, "/start").code == 200


def test_no_node_decides_for_such_a_key_without_redis(start, redis):
    gate = start(redis=redis.url, accounts=accounts(key={"monthly_credits": 10}))
    gate.expect("[Rr]edis")
    redis.stop()
    assert [gate.get(key=key).code for key in (KEY, SECOND_KEY)] == ["GATE_UNAVAILABLE", 200]
