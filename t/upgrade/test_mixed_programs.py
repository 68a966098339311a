"""Runners and tools of one build work with gates of the other."""

import json
import math

from released import NEW, OLD, commands, lost
from servers import is_signed, records

from harness.admin import Admin, tool
from harness.gate import KEY, OTHER_KEY
from harness.jobs import BASE, Customer, inputs_of, urls
from harness.system import free_port, wait_for


def balance(gate):
    credits = Admin(gate).get("/workspaces/acme/credits").json
    return credits["used"], credits["reserved"]


def test_a_runner_does_every_kind_of_task_for_the_others_gate(
    start_build, start_runner, builds, redis, backend, receiver
):
    gate = start_build(builds[1], redis.url)
    runner, acme = start_runner(gate, builds[0]), Customer(gate)
    crawl = gate.post({}, "/start").json["id"]
    backend.jobs[crawl] = {"status": "completed", "pages": 7}

    job = acme.run(urls(40), f"endpoint={receiver.url}/records&notify={receiver.url}/notice")

    assert acme.records(job) == records(urls(40))
    deliveries = [acme.delivered(one) for one in acme.progress(job)["delivery_ids"]]
    assert [one["status"] for one in deliveries] == ["done", "done"]
    sent = {seen.target: seen for seen in receiver.accepted}
    assert sent["/records"].json == acme.get(f"snapshot/{job}").json
    assert lost({"status": "ready", "records": 40}, sent["/notice"].json) == []
    assert is_signed(sent["/records"], acme.get("webhook_secret").json["secret"])
    wait_for(lambda: balance(gate) == (47, 0), "the charges")
    runner.drain()


def test_a_job_is_stored_run_and_read_through_different_gates(
    start_build, start_runner, builds, store, backend
):
    """The runner gets its work from b, and shows its tickets to a, whose dataset the job has."""
    a, b = (start_build(build, store) for build in builds)
    start_runner(b, builds[1])

    job = Customer(a).run(urls(20))

    assert Customer(a).records(job) == Customer(b).records(job) == records(urls(20))
    assert backend.peak <= 5
    wait_for(lambda: balance(a) == balance(b) == (20, 0), "the charges")
    crawl = a.post({}, "/start").json["id"]
    assert [b.get(f"/jobs/{crawl}", key).code for key in (KEY, OTHER_KEY)] == [200, "JOB_NOT_FOUND"]


def test_a_runner_takes_over_the_others_job(start_build, start_runner, builds, redis, backend):
    a, b = (start_build(build, redis.url, http="scrapegate_lease_ttl 3s;") for build in builds)
    first = start_runner(a, builds[0])
    backend.label, backend.permits = "first", 10
    job = Customer(a).trigger(urls(30))
    wait_for(lambda: Customer(b).progress(job)["done"] == 10, "the first records")

    first.kill()
    backend.wait_active(0)
    backend.label, backend.permits = "second", math.inf
    start_runner(b, builds[1])

    assert Customer(b).finish(job)["status"] == "ready"
    for customer in (Customer(a), Customer(b)):
        assert inputs_of(customer.records(job)) == urls(30)
        labels = [record["by"] for record in customer.get(f"snapshot/{job}").json]
        assert labels == ["first"] * 10 + ["second"] * 20
    wait_for(lambda: balance(b) == (30, 0), "one charge for each input")


def test_every_command_of_the_old_tool_with_a_new_gate(start_build, start_runner, redis, backend):
    gate = start_build(
        NEW,
        redis.url,
        http="""scrapegate_ban 99/1h for=forever; scrapegate_domain_pause 1/1h;
            scrapegate_lease_ttl 3s;""",
        location="scrapegate_target url; scrapegate_response_limit 200;",
    )
    customer = {"SCRAPEGATE_URL": f"http://127.0.0.1:{gate.port}{BASE}", "SCRAPEGATE_KEY": KEY}
    runner = start_runner(gate, OLD)
    lines = ["runner"]

    def run(line, status=0):
        lines.append(line)
        return tool(gate, line, status, build=OLD, **customer)

    assert run("health --json")["status"] == "ok" and "starter" in run("plan list")
    run("workspace create shop --plan starter --monthly-credits 3")
    run("workspace set shop --concurrency 8")
    assert run("workspace show shop --json")["limits"]["concurrency"] == 8
    assert "shop" in run("workspace list")

    first = run("key new shop --id ci")
    key = run("key rotate shop ci --id ci2 --grace 1h")
    run("key revoke shop ci")
    assert [one["id"] for one in run("key list shop --json")["keys"]] == ["ci2"]
    run("workspace suspend shop")
    assert [gate.get(key=one).status for one in (first, key)] == [401, 403]
    run("workspace resume shop")

    run("credits add shop 10 --idempotency-key 1")
    assert gate.post({"url": "big.test"}, "/?size=201", key=key).status == 200
    wait_for(lambda: "big.test" in run("pause list shop"), "the pause")
    assert run("credits show shop --json")["remaining"] == 12
    run("pause lift shop big.test")
    assert run("usage shop --json")["paused_domains"] == []

    lease = run("lease take shop --ttl 1m --json")["id"]
    run(f"lease renew shop {lease} --ttl 1h")
    assert lease in run("lease list shop")
    run(f"lease free shop {lease}")
    run("block add 192.0.2.7")

    (gate.directory / "backup.json").write_text(run("export"))
    run("workspace delete shop"), run("block lift 192.0.2.7")
    assert "no workspace" in run("usage shop", 3)
    run("import backup.json --overwrite")
    assert run("credits show shop --json")["remaining"] == 12 and "192.0.2.7" in run("block list")

    (gate.directory / "urls.json").write_text(json.dumps(urls(1)))
    job = run("job submit urls.json")
    run(f"job fetch {job} --output pages.json")
    assert json.loads((gate.directory / "pages.json").read_text()) == records(urls(1))
    assert run(f"job show {job} --json")["status"] == "ready"
    backend.permits = 0
    job = run("job submit urls.json")
    run(f"job cancel {job}")
    # A runner waits for its input in flight, so another one has to end the job.
    runner.kill()
    start_runner(gate, OLD)
    assert Customer(gate).finish(job)["stopped"]["code"] == "CANCELLED"

    assert [name for name in commands() if not any(x.startswith(name) for x in lines)] == []


def test_an_old_runner_overwrites_no_results_after_a_claim_was_lost(
    start_build, start_runner, redis, backend
):
    gate = start_build(NEW, redis.url, http="scrapegate_lease_ttl 2s;")
    acme, tasks = Customer(gate), "sg:{~jobs}:v1:tasks"
    backend.permits, runner = 0, start_runner(gate, NEW)
    job = acme.trigger(urls(20))

    def run_five_and_die(runner, done):
        backend.permits = 5
        wait_for(lambda: acme.progress(job)["done"] == done, "five more records")
        runner.kill()
        backend.wait_active(0)

    run_five_and_die(runner, 5)
    lost_claim = json.loads(redis.client.hget(tasks, job)) | {"turn": 0, "state": "{}"}
    redis.client.hset(tasks, job, json.dumps(lost_claim))
    run_five_and_die(start_runner(gate, NEW), 10)
    backend.permits = math.inf
    start_runner(gate, OLD)

    assert acme.finish(job)["status"] == "ready"
    assert acme.records(job) == records(urls(20))


def test_the_released_tool_takes_the_health_of_a_gate_whose_server_fails(
    start_build, start_runner, redis
):
    gone = f"127.0.0.1:{free_port()}"
    gate = start_build(NEW, redis.url, scrapers=f"upstream scrapers {{ server {gone}; }}")
    gate.expect("connect.. failed")
    start_runner(gate, OLD)
    gate.codes(5)

    wait_for(lambda: tool(gate, "health --json", build=OLD)["status"] == "server_failing")
    assert "server_failing" in tool(gate, "health", build=OLD)
