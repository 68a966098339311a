"""scrapegate_slots: one scrape takes several slots, all or none."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.admin import OPERATING, Admin, metrics
from harness.gate import KEY, OTHER_KEY, accounts
from harness.system import wait_for

BUSY, FULL = "CONCURRENCY_LIMIT_EXCEEDED", "CAPACITY_EXCEEDED"
QUEUE = "scrapegate_concurrency queue;"
OUTAGE = "scrapegate: .*Redis"


def wide(location="", concurrency=5, **plan):
    return {
        "accounts": accounts(concurrency=concurrency, rate="100000/1m", **plan),
        "server": OPERATING,
        "location": f"scrapegate_slots urls[]; {location}",
    }


def send(gate, urls, path="/", key=KEY):
    body = json.dumps({"urls": ["https://a.test/"] * urls}).encode()
    return gate.send(path, key, {"Content-Type": "application/json"}, body)


def crawl(gate, urls, **options):
    return send(gate, urls, **options).answer()


def hold(gate, backend, urls, **options):
    before = backend.active
    client = send(gate, urls, "/?hold", **options)
    backend.wait_active(before + 1)
    return client


def queue(gate, urls, path):
    before = metrics(gate)["queued_requests"]
    client = send(gate, urls, path)
    wait_for(lambda: metrics(gate)["queued_requests"] > before, "the queue")
    return client


def usage(gate):
    return gate.get("/scrapegate/usage").json


def wait_in_line(redis, entries):
    wait_for(lambda: redis.client.strlen("sg:{acme}:v1:line") == 24 * entries, "the wait list")


def test_a_slot_for_each_url_up_to_the_plans(start_either, backend):
    gate = start_either(**wide())

    left = [crawl(gate, urls).headers["concurrency-remaining"] for urls in (0, 1, 3, 5, 100)]
    assert left == ["4", "4", "2", "0", "0"]

    held = hold(gate, backend, 3)
    refused = crawl(gate, 3)
    assert (refused.code, refused.headers["concurrency-remaining"]) == (BUSY, "2")
    assert [crawl(gate, urls).code for urls in (2, 100)] == [200, BUSY]
    assert usage(gate)["concurrency"]["in_use"] == metrics(gate)["slots_in_use"] == 3
    ids = [x["id"] for page in Admin(gate).pages("/workspaces/acme/leases", 2) for x in page]
    assert ids == [ids[0], f"{ids[0]}-2", f"{ids[0]}-3"]

    backend.release()
    assert (held.answer().status, crawl(gate, 5).status) == (200, 200)


def test_a_number_gives_the_slots_and_a_location_may_opt_out(start):
    gate = start(
        accounts=accounts(concurrency=5000),
        http="scrapegate_check_number tabs default=2; scrapegate_slots tabs;",
        server="location /one { scrapegate on; scrapegate_slots off; proxy_pass http://scrapers; }",
    )

    def taken(body, path="/"):
        return 5000 - int(gate.post(body, path).headers["concurrency-remaining"])

    assert [taken({"tabs": tabs}) for tabs in (-3, 0, 4, 1e15)] == [1, 1, 4, 1000]
    assert [taken({}), taken({"tabs": 4}, "/one")] == [2, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("scrapegate_slots tabs;", 'needs "scrapegate_check_count"'),
        ("scrapegate_slots a[]; scrapegate_slots off;", "is duplicate"),
    ],
)
def test_mistakes(new_gate, text, message):
    assert message in new_gate(location=text).check()


def test_credits_and_slots_are_taken_together(start_node, backend, redis):
    gate = start_node(**wide("scrapegate_cost 1 per=urls[];", 1000, monthly_credits=2500))
    held = hold(gate, backend, 1200)

    assert [crawl(gate, urls).code for urls in (2, 1400)] == [BUSY, "CREDITS_EXHAUSTED"]
    assert (redis.leases(), redis.credits()) == (1000, (0, 1200))
    backend.release()
    held.answer()
    assert (redis.leases(), redis.credits()) == (0, (1200, 0))


def test_a_pool_gives_as_many(start_either, backend):
    small = "location /small { scrapegate on; scrapegate_slots urls[]; scrapegate_capacity small 2;"
    small += "proxy_pass http://scrapers; }"
    gate = start_either(**wide("scrapegate_capacity browsers 7;") | {"server": OPERATING + small})
    hold(gate, backend, 100)

    assert [crawl(gate, urls, key=OTHER_KEY).code for urls in (3, 2)] == [FULL, 200]
    assert crawl(gate, 5, path="/small", key=OTHER_KEY).status == 200


def test_small_requests_wait_behind_a_wide_one(start_either, backend):
    gate = start_either(**wide(QUEUE))
    hold(gate, backend, 1)
    clients = [queue(gate, 100, "/wide"), queue(gate, 1, "/small")]

    backend.release()

    assert [client.answer().status for client in clients] == [200, 200]
    assert ([seen.target for seen in backend.seen[1:]], backend.peak) == (["/wide", "/small"], 1)


def test_other_nodes_get_only_the_slots_that_it_does_not_need(start_node, backend, redis):
    one, two = (start_node(**wide(QUEUE)) for _ in range(2))
    hold(one, backend, 2)
    clients = [queue(one, 4, "/wide")]
    wait_in_line(redis, 4)
    clients.append(queue(two, 2, "/small"))
    wait_in_line(redis, 6)

    backend.release()

    assert [client.answer().status for client in clients] == [200, 200]
    assert [seen.target for seen in backend.seen[1:]] == ["/wide", "/small"]


def test_other_nodes_are_told_when_a_wide_request_gives_up(start_node, backend, redis):
    one, two = (start_node(**wide(QUEUE)) for _ in range(2))
    hold(one, backend, 1)
    leaving = queue(one, 5, "/wide")
    wait_in_line(redis, 5)
    for gate in (one, two):
        queue(gate, 1, "/?hold")
    wait_in_line(redis, 6)
    assert redis.calls("publish") == 0

    leaving.close()

    backend.wait_active(3)
    assert redis.calls("publish") > 0


def test_a_waiting_request_follows_a_smaller_plan(start_node, backend):
    gate = start_node(**wide(QUEUE))
    hold(gate, backend, 1)
    clients = [queue(gate, 5, "/wide")]
    gate.reload(**wide(QUEUE, concurrency=2))
    clients.append(queue(gate, 1, "/small"))

    backend.release()

    assert [client.answer().status for client in clients] == [200, 200]


def test_a_mixed_load_on_two_nodes_stays_within_the_limit(start_node, backend, redis):
    gates = [start_node(**wide(QUEUE)) for _ in range(2)]
    busy, totals, answer = [], [], backend._answer

    async def count(seen, *rest):
        busy.append(urls := len(seen.json["urls"]))
        totals.append(sum(busy))
        try:
            return await answer(seen, *rest)
        finally:
            busy.remove(urls)

    backend._answer = count
    with ThreadPoolExecutor(12) as pool:
        answers = pool.map(lambda n: crawl(gates[n % 2], n % 5 + 1, path="/?delay=2"), range(100))

    assert {answer.status for answer in answers} == {200}
    assert (max(totals), redis.leases()) == (5, 0)


def test_a_killed_workers_slots_are_freed(start_either, backend):
    gate = start_either(**wide())
    hold(gate, backend, 4)

    gate.kill_workers()

    wait_for(lambda: crawl(gate, 5).status == 200, "the slots", within=10)


def test_every_slot_is_renewed(start_node, backend, redis):
    gate = start_node(**wide(), http="scrapegate_lease_ttl 1s;")
    hold(gate, backend, 3)

    def expiries():
        return [x for _, x in redis.client.zrange("sg:{acme}:v1:leases", 0, -1, withscores=True)]

    first = max(expiries())
    wait_for(lambda: min(expiries()) > first, "a renewal")
    assert redis.leases() == 3


def test_the_slots_outlast_an_outage_and_an_empty_redis(start_node, backend, redis):
    gate = start_node(**wide(), workers=1)
    gate.expect(OUTAGE)
    held = [hold(gate, backend, 2)]
    redis.stop()
    wait_for(lambda: "is unavailable" in gate.log())

    assert crawl(gate, 4).code == BUSY
    held.append(hold(gate, backend, 3))
    redis.start()

    wait_for(lambda: redis.leases() == 5, "the leases")
    backend.release()
    assert [client.answer().status for client in held] == [200, 200]
    assert redis.leases() == 0


def test_the_sizing_counts_every_slot(start):
    gate = start(**wide(concurrency=8))
    for urls in (2, 6):
        crawl(gate, urls, path="/?delay=100")

    shown = wait_for(lambda: (found := usage(gate))["requests"]["scraped"] == 2 and found)

    per_slot = 1000 / shown["latency_ms"]["mean"]
    assert shown["sizing"]["max_requests_per_second"] == pytest.approx(8 / 4 * per_slot, rel=0.02)
    at_once = shown["requests"]["per_second"] * shown["latency_ms"]["p95"] / 1000
    assert shown["sizing"]["peak_slots"] == 6
    assert 6 <= shown["sizing"]["slots_needed_at_p95"] <= max(6, 4 * at_once + 1.01)


def test_wide_leases_and_dead_waiters_cost_redis_few_commands(start_node, redis, backend):
    gate = start_node(**wide(QUEUE, concurrency=1000), workers=1)
    send(gate, 1000, "/?hold")
    backend.wait_active(1)
    for _ in range(20):
        send(gate, 1000)
    wait_for(lambda: metrics(gate)["queued_requests"] == 20)

    gate.kill_workers()

    wait_for(lambda: redis.leases() == 0, "the slots")
    assert redis.calls("zadd") + redis.calls("zrem") < 500
