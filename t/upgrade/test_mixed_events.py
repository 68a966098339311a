"""Gates and runners of the release keep the tasks of events for newer ones."""

import json

from released import NEW, OLD

from harness.admin import Admin
from harness.events import EVENTS_SECRET, Listener, directive
from harness.jobs import Customer, urls
from harness.receiver import is_signed
from harness.system import wait_for
from harness.work import key


def test_events_wait_for_a_new_runner_at_a_new_gate(
    start_build, start_runner, redis, running, tmp_path
):
    def events():
        tasks = [json.loads(text) for text in redis.client.hvals(key("tasks"))]
        return [task for task in tasks if task["kind"] == "event"]

    def are_handed_back(turn):
        found = events()
        return len(found) == 2 and all(x["turn"] >= turn and "entry" not in x for x in found)

    operator, own = running(Listener()), running(Listener())
    new = start_build(NEW, redis.url, http=directive(tmp_path / "secret", operator.url))
    old = start_build(OLD, redis.url)
    customer = Admin(new).customer(webhook=own.url, metadata={"crm": 7})
    secret = Admin(new).get("/workspaces/new/webhook_secret").json["secret"]
    assert old.get("/", customer).status == 200

    runner = start_runner(new, OLD)
    job = Customer(new, customer).run(urls(3))
    wait_for(lambda: are_handed_back(2), "the old runner to hand both back")
    runner.drain()
    assert "needs a newer runner" in runner.log()

    # They would be due in a minute.
    redis.client.zadd(key("due"), {task["id"]: 1 for task in events()})
    runner = start_runner(old, NEW)
    wait_for(lambda: are_handed_back(4), "the old gate to give out both")
    runner.drain()
    assert operator.seen == own.seen == []

    start_runner(new, NEW)
    for listener, signer in (operator, EVENTS_SECRET), (own, secret):
        assert [data["job"] for data in listener.wait("new", "job.finished")] == [job]
        assert is_signed(listener.accepted[0], signer)
    assert operator.events("new")[0]["metadata"] == {"crm": 7}
