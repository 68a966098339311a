"""A target's concurrency, pace and backoff."""

import itertools
import time

import pytest

from harness.scripted import ScriptedBackend
from harness.sharing import ROUTE, hold, key, queue, served, sharing, statuses, waiting
from harness.system import wait_for

BUSY = "TARGET_BUSY"
SITE = "url=http://www.site.test/"
OTHER = "url=http://other.test/"
OUTCOME = "scrapegate_outcome status=backend retry_after=backend;"


def scrape(gate, query=SITE, workspace="a"):
    return gate.get(f"/?who={workspace}&{query}", key(workspace))


def closed_for(answer):
    """In seconds, as the refusal says."""
    assert (answer.status, answer.code) == (429, BUSY)
    return answer.json["error"]["details"]["retry_after_ms"] / 1000


def test_concurrency_is_shared_by_workspaces_and_hosts(start_either, backend):
    gate = start_either(**sharing("* concurrency=2 wait=0"))
    held = hold(gate, backend, "a", SITE) + hold(gate, backend, "b", "url=shop.site.test")

    refused = scrape(gate)

    assert (refused.status, refused.code, refused.headers["retry-after"]) == (429, BUSY, "1")
    assert refused.json["error"]["details"]["domain"] == "site.test"
    assert scrape(gate, OTHER).status == 200
    backend.release()
    assert statuses(held) + [scrape(gate).status] == [200] * 3


def test_a_busy_target_bans_nobody(start_either):
    settings = sharing("* rate=1/h")
    settings["http"] += "scrapegate_ban 2/1h for=1h;"
    gate = start_either(**settings)

    assert [scrape(gate).code for _ in range(5)] == [200] + [BUSY] * 4
    assert 3590 < closed_for(scrape(gate)) < 3601
    assert int(scrape(gate).headers["retry-after"]) > 3590


def test_a_pace_has_no_burst(start_either, backend):
    gate = start_either(**sharing("* rate=20/s"))
    began = time.monotonic()

    clients = [gate.send(f"/?{SITE}", key(name)) for name in "ab" * 6]

    assert set(statuses(clients)) == {200}
    assert time.monotonic() - began >= 11 / 20


def test_a_pace_goes_round_in_proportion_to_the_plans(start_either, backend):
    gate = start_either(**sharing("* rate=50/s concurrency=1", a=30, b=10, c=1))
    hold(gate, backend, "c", SITE)
    clients = queue(gate, "a", SITE, 10) + queue(gate, "b", SITE, 4)

    backend.release()

    assert set(statuses(clients)) == {200}
    assert served(backend)[1:13].count("b") == 3


def test_waiting_for_a_target_takes_no_place_of_the_pool(start_either, backend):
    gate = start_either(**sharing("* concurrency=1", location="scrapegate_capacity pool 2;"))
    hold(gate, backend, "a", SITE), queue(gate, "a", SITE, 3)

    assert scrape(gate, OTHER, "b").status == 200


def test_scrapes_that_a_full_pool_has_held_back_keep_the_pace(start_either, backend):
    pool = "scrapegate_capacity pool 4 wait=30s;"
    gate = start_either(**sharing("site.test rate=10/s", location=pool))
    hold(gate, backend, "b", OTHER, 4)
    clients = queue(gate, "a", SITE, 4)
    time.sleep(0.4)
    began = time.monotonic()

    backend.release()

    assert set(statuses(clients)) == {200}
    assert time.monotonic() - began >= 3 / 10


def test_a_refusal_of_the_pool_spends_no_pace(start_either, backend):
    gate = start_either(**sharing("site.test rate=1/h", location="scrapegate_capacity pool 1;"))
    held = hold(gate, backend, "b", OTHER)

    assert scrape(gate).code == "CAPACITY_EXCEEDED"
    backend.release()
    assert statuses(held) + [scrape(gate).status] == [200, 200]


def crawl(gate, *urls, query=""):
    body = b'{"urls":["%s"]}' % '","'.join(urls).encode()
    return gate.send(f"/crawl?{query}", key("a"), {"Content-Type": "application/json"}, body)


def with_crawl(*limits, location=""):
    route = f"scrapegate on; scrapegate_target urls[]; {location} proxy_pass http://scrapers;"
    return sharing(*limits, location=location, server=f"location /crawl {{ {route} }}")


def test_a_request_counts_for_each_of_its_targets_and_urls(start_either, backend):
    gate = start_either(**with_crawl("* concurrency=3 wait=0", "slow.test rate=1/m"))
    crawl(gate, *["site.test"] * 3, *["other.test"] * 2, *["slow.test"] * 2, query="hold")
    backend.wait_active(1)

    assert [scrape(gate).code, scrape(gate, OTHER).code] == [BUSY, 200]
    assert 110 < closed_for(scrape(gate, "url=slow.test")) < 121


def test_requests_with_the_same_targets_do_not_wait_for_each_other(start_either, backend):
    gate = start_either(**with_crawl("* concurrency=1 wait=30s"))
    sites = ["a.test", "b.test", "c.test"]
    orders = [*itertools.permutations(sites, 2), *itertools.permutations(sites)]

    clients = [crawl(gate, *urls, query="delay=5") for urls in orders * 2]

    assert (set(statuses(clients)), backend.peak) == ({200}, 1)


def test_a_request_with_the_most_targets_takes_and_frees_them_all(start_either, backend):
    gate = start_either(**with_crawl("* concurrency=1 wait=0"))
    sites = [f"{'x' * 60}{n}.test" for n in range(100)]
    client = crawl(gate, *sites, query="hold")
    backend.wait_active(1)

    assert scrape(gate, f"url={sites[99]}").code == BUSY
    backend.release()
    assert [client.answer().status, crawl(gate, *sites).answer().status] == [200, 200]


def test_a_redirect_keeps_its_places(start_either, backend):
    twice = f"location /twice {{ scrapegate on; {ROUTE} try_files /none /?$args; }}"
    gate = start_either(**sharing("* rate=1/h concurrency=1", server=twice))

    assert [gate.get(f"/twice?{SITE}", key("a")).code for _ in range(2)] == [200, BUSY]


def test_a_dry_run_neither_waits_nor_refuses(start_either):
    gate = start_either(**sharing("* rate=1/5s wait=1m", location="scrapegate_dry_run limits;"))

    assert [scrape(gate).status for _ in range(2)] == [200, 200]
    assert sorted(entry["gate"] for entry in gate.logged(2)) == ["PASSED", BUSY]


def test_a_changed_rate_applies_at_once(start_either):
    gate = start_either(**sharing("* rate=1/h"))
    assert [scrape(gate).code for _ in range(2)] == [200, BUSY]

    gate.reload(**sharing("* rate=20/s"))

    assert scrape(gate).status == 200


@pytest.mark.parametrize(
    ("answer", "seconds"),
    [
        ("status=429&header=Retry-After:120", 120),
        ("status=503&header=Retry-After:86400", 300),
    ],
)
def test_a_target_that_throttles_is_left_alone(start_either, backend, answer, seconds):
    gate = start_either(**sharing("*", location=OUTCOME))
    scrape(gate, f"{SITE}&{answer}")

    assert seconds - 10 < closed_for(scrape(gate, workspace="b")) <= seconds
    assert (scrape(gate, OTHER).status, len(backend.seen)) == (200, 2)


@pytest.mark.parametrize(
    ("limit", "location", "status"),
    [("* backoff=off concurrency=9", OUTCOME, 429), ("*", "", 429), ("*", OUTCOME, 403)],
    ids=["off", "the backend's own", "not a throttle"],
)
def test_what_begins_no_backoff(start, limit, location, status):
    gate = start(**sharing(limit, location=location))

    scrape(gate, f"{SITE}&status={status}&header=Retry-After:120")

    assert scrape(gate).status == 200


def test_a_backoff_doubles_until_its_one_probe_is_answered(start_either, backend):
    gate = start_either(**sharing("* wait=30s", location=OUTCOME))
    in_flight = hold(gate, backend, "a", f"{SITE}&status=429", 3)
    backend.release()
    statuses(in_flight)
    began = time.monotonic()

    # Three answers at once are one strike, and the probe's is the second.
    assert scrape(gate, f"{SITE}&status=429").status == 429
    probed = time.monotonic()
    probe = hold(gate, backend, "a", SITE)
    assert 0.9 < probed - began < 3.9 and time.monotonic() - probed > 1.9

    clients = queue(gate, "b", f"{SITE}&hold", 3)
    assert backend.active == 1
    backend.release()
    assert statuses(probe) == [200]
    backend.wait_active(3)
    backend.release()
    assert statuses(clients) == [200] * 3


def test_a_route_that_cannot_see_the_target_ends_no_backoff(start, backend):
    blind = f"location /blind {{ scrapegate on; {ROUTE} proxy_pass http://scrapers; }}"
    gate = start(**sharing("* wait=30s", location=OUTCOME, server=blind))
    scrape(gate, f"{SITE}&status=429")

    assert gate.get(f"/blind?{SITE}", key("a")).status == 200

    hold(gate, backend, "a", SITE), queue(gate, "b", SITE)


def test_those_that_wait_are_refused_once_a_long_backoff_begins(start_either, backend):
    gate = start_either(**sharing("* concurrency=1 wait=1m", location=OUTCOME))
    hold(gate, backend, "a", f"{SITE}&status=429&header=Retry-After:200")
    client = queue(gate, "b", SITE)[0]

    backend.release()

    assert closed_for(client.answer()) > 190
    assert served(backend) == "a"


def test_a_site_cannot_be_stopped_by_naming_it_beside_one_that_throttles(start):
    gate = start(**with_crawl("*", location=OUTCOME))

    crawl(gate, "mine.test", "site.test", query="status=429&header=Retry-After:200").answer()

    assert scrape(gate).status == 200


def test_a_backoff_reaches_every_node(start_node):
    one, two = (start_node(**sharing("*", location=OUTCOME)) for _ in range(2))

    scrape(one, f"{SITE}&status=429&header=Retry-After:200")

    assert closed_for(scrape(two)) > 190


def test_redis_forgets_the_paces_that_have_ended(start_node, redis):
    gate = start_node(**sharing("* rate=5/s"))
    for n in range(20):
        scrape(gate, f"url=site{n}.test")
    others = (f"url=later{n}.test" for n in itertools.count())

    def old_ones():
        scrape(gate, next(others))
        return [
            field for field in redis.client.hkeys("sg:{~shared}:v1:permits") if "site" in str(field)
        ]

    wait_for(lambda: not old_ones(), "the paces to be dropped")


def test_a_start_that_is_not_used_spends_no_pace(start_either, backend):
    job = 'scrapegate_job_start id=id "status=/{id}" done=status:done slots=9;'
    route = f"location /job {{ scrapegate on; {ROUTE} {job} proxy_pass http://scrapers; }}"
    gate = start_either(**sharing("* rate=1/h", server=route, a=1, b=1))

    gate.get(f"/job?{SITE}", key("b"))

    assert backend.seen == []
    assert scrape(gate).status == 200


def test_a_probe_that_may_have_been_throttled_ends_no_backoff(start, scraper):
    outcome = "scrapegate_outcome status=results[].status;"
    gate = start(**with_crawl("* wait=30s", location=outcome), backend=scraper.port)

    def answered(*codes, urls=("site.test",)):
        scraper.answer = lambda seen: {"results": [{"status": code} for code in codes]}
        assert crawl(gate, *urls).answer().status == 200
        return time.monotonic()

    answered(429)
    began = answered(429, 200, urls=("site.test", "other.test"))
    answered(429)

    # That was the second strike, and not a first.
    assert answered(200) - began > 2


def test_requests_with_many_targets_leave_room_for_the_others(start, backend):
    settings = with_crawl("* concurrency=1 wait=1m")
    settings["http"] += "scrapegate_memory 1m;"
    gate = start(**settings)
    gate.expect("no room for more leases")
    hold(gate, backend, "a", "url=site0.test")

    sizes = [100] * 9 + [50, 25, 12, 6, 3, 3]
    clients = []
    for size in sizes:
        before = waiting(gate) + len(gate.logged(0))
        clients.append(crawl(gate, *(f"site{n}.test" for n in range(size))))
        wait_for(lambda: waiting(gate) + len(gate.logged(0)) > before)  # noqa: B023

    hold(gate, backend, "b", OTHER), hold(gate, backend, "b", SITE)


def test_a_request_that_waits_elsewhere_takes_only_one_interval(start_either, backend):
    """Or it could close a site for minutes, and pay nothing."""
    gate = start_either(**with_crawl("site.test rate=10/s wait=5s", "z.test concurrency=1 wait=1m"))
    hold(gate, backend, "a", "url=z.test")
    client = crawl(gate, *["site.test"] * 99, "z.test")
    wait_for(lambda: waiting(gate) == 1, "a waiting request")

    assert scrape(gate, workspace="b").status == 200
    backend.release()
    assert client.answer().status == 200
    assert closed_for(scrape(gate, workspace="b")) > 5


@pytest.mark.parametrize(
    ("limit", "query", "throttled"),
    [
        ("site.test", f"{OTHER}&{SITE}", 1),
        ("site.test", "urls=other.test&urls=site.test", 1),
        ("*", f"url=raw:page&{SITE}", 1),
        ("*", f"{OTHER}&{SITE}", 2),
    ],
    ids=["no limit", "no limit, in a list", "inline", "two outcomes of one URL"],
)
def test_a_site_is_not_stopped_by_what_another_url_got(start, running, limit, query, throttled):
    backend = running(ScriptedBackend())
    backend.will_send({"history": [429] * throttled, "wait": 300})
    route = f"""scrapegate on; scrapegate_fields_in query; scrapegate_target url urls[] inline=raw:;
        scrapegate_outcome status=history[] retry_after=wait;
        proxy_pass http://127.0.0.1:{backend.port};"""
    gate = start(**sharing(f"{limit} wait=0", server=f"location /history {{ {route} }}"))

    assert gate.get(f"/history?{query}", key("a")).status == 200
    assert scrape(gate, workspace="b").status == 200

    gate.get(f"/history?{SITE}&url=shop.site.test", key("a"))
    assert closed_for(scrape(gate, workspace="b")) > 290
