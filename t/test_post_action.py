"""With post_action, nginx redirects a request whose client has hung up, even while it waits."""

import pytest

from harness.admin import OPERATING, Admin
from harness.gate import TOKENS, accounts
from harness.redis_server import Relay
from harness.system import wait_for

AFTER = "location = /after { scrapegate off; proxy_pass http://scrapers/after?hold; }"
ROUTE = "scrapegate_cost 7; post_action /after;"


def gate_with(start, url, location):
    return start(
        redis=f"{url} timeout=10s",
        workers=1,
        debug=True,
        accounts=accounts(concurrency=1, monthly_credits=100),
        server=f"{OPERATING} {AFTER} location /scrape {{ scrapegate on; {ROUTE} {location} "
        "proxy_pass http://scrapers; }",
    )


def logs(gate, text):
    wait_for(lambda: any(text in line for line in gate.debug_lines()), text)


def assert_only_the_post_action_ran(gate, backend, redis, scrapes):
    def credits():
        return Admin(gate).get("/workspaces/acme/credits").json

    wait_for(lambda: not redis.leases("acme") and credits()["reserved"] == 0, "the release")
    assert credits()["used"] == scrapes
    assert [seen.target for seen in backend.seen[scrapes:]] == ["/after?hold"]


def test_a_client_that_leaves_the_queue_pays_nothing(start, redis, backend):
    gate = gate_with(start, redis.url, "scrapegate_concurrency queue;")
    holder = gate.send("/?stall")
    backend.wait_active(1)
    client = gate.send("/scrape")
    wait_for(lambda: redis.client.exists("sg:{acme}:v1:line"), "the request to wait")

    client.close()

    backend.wait_active(2)
    metrics = gate.get(
        "/scrapegate/metrics", None, {"Authorization": f"Bearer {TOKENS['metrics']}"}
    )
    assert "scrapegate_queued_requests 0" in metrics.body.decode().splitlines()
    backend.release()
    assert holder.answer().status == 200
    assert_only_the_post_action_ran(gate, backend, redis, scrapes=1)


@pytest.mark.parametrize(
    ("script", "tag"), [("multi_op", "acme"), ("permit_ops", "~pool:browsers")]
)
def test_a_client_that_leaves_before_a_verdict_pays_nothing(
    start, redis, running, backend, script, tag
):
    relay = running(Relay(redis))
    gate = gate_with(start, relay.url, "scrapegate_capacity browsers 1;")
    relay.hold = f"{{{tag}}}:v1:leases".encode()
    client = gate.send("/scrape")
    logs(gate, f"{script} {{{tag}}} submitted")

    client.close()

    backend.wait_active(1)
    relay.hold = None
    logs(gate, "the request has ended before its verdict")
    backend.release()
    assert_only_the_post_action_ran(gate, backend, redis, scrapes=0)
    wait_for(lambda: not redis.leases("~pool:browsers"), "the pool's slot")
