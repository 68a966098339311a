"""What the released build has stored opens whole in today's, once that has replaced it."""

import contextlib
import json
import math
import subprocess
from datetime import datetime

import pytest
from released import NEW, OLD, TREE, lost
from servers import is_signed, records

from harness.admin import Admin, tool
from harness.gate import KEY, OTHER_KEY, SECOND_KEY, WRONG_KEY, key_entry
from harness.jobs import Customer, inputs_of, urls
from harness.system import PATIENCE, ROOT, wait_for

BANS = "scrapegate_ban 99/1h for=forever;"
SPENT, PAUSED = "RATE_LIMIT_EXCEEDED", "TARGET_RESPONSE_TOO_LARGE"
FAR = "2100-01-01T00:00:00Z"
SHOP = {
    "concurrency": 7,
    "rate": ["50/1h", "90/1d"],
    "monthly_credits": 40,
    "max_batch_size": 30,
    "running_jobs": 3,
}
SHOP_KEY = {"expires": FAR, "scopes": ["a"], "allow": ["127.0.0.1/32"], "rate": ["9/1h"]}
SCOPED = "location /b { scrapegate on; scrapegate_scope b; proxy_pass http://scrapers; }"


def upgrade(gate):
    """Restarts nginx with today's module, and the same configuration and files."""
    gate.stop()
    gate.configure(build=NEW)
    gate.start()


def shown(gate, *paths):
    answers = {path: Admin(gate).get(path) for path in paths}
    assert {answer.status for answer in answers.values()} == {200}
    return {path: answer.json for path, answer in answers.items()}


def usage(gate):
    return Admin(gate).get("/workspaces/acme/usage").json


def balance(gate, workspace="acme"):
    credits = Admin(gate).get(f"/workspaces/{workspace}/credits").json
    return credits["used"], credits["reserved"], credits["remaining"]


def blocks(gate):
    return {block["address"]: block for block in Admin(gate).get("/blocks").json["blocks"]}


def same_time(one, other):
    """The gate adds the time left in Redis to its own clock, so a slow reply shifts an end."""
    return abs(datetime.fromisoformat(one) - datetime.fromisoformat(other)).total_seconds() <= 10


def test_the_accounts_file_of_key_new(new_gate):
    gate = new_gate(server=SCOPED, location="scrapegate_scope a;")
    path = gate.directory / "accounts.json"
    new_key = "key new --accounts accounts.json --workspace shop"
    fields = "--plan starter --expires 2100-01-01 --scope a --allow 127.0.0.1/32 --rate 3/1h"
    key = tool(gate, f"{new_key} --id ci {fields}", build=OLD)
    plain = tool(gate, f"{new_key} --id plain", build=OLD)
    written = path.read_bytes()

    gate.start()

    assert gate.get(key=key).headers["x-ratelimit-limit"] == "3"
    assert lost({"workspace": "shop", "key_id": "ci", "plan": "starter"}, gate.logged(1)[0]) == []
    assert gate.get("/b", key).code == "SCOPE_MISSING"
    assert gate.get(key=key, source="127.0.0.2").code == "IP_NOT_ALLOWED"
    assert [gate.get("/b", one).status for one in (plain, KEY)] == [200, 200]

    tool(gate, f"{new_key} --id added")
    rewritten = json.loads(path.read_text())
    assert rewritten["workspaces"]["shop"]["keys"].pop()["id"] == "added"
    assert lost(json.loads(written), rewritten) == []


def test_workspaces_and_keys_of_the_admin_api(start_build, store):
    gate = start_build(OLD, store, server=SCOPED)
    admin, keys = Admin(gate), "/workspaces/shop/keys"
    first = admin.customer("shop", SHOP_KEY, billing_day=9, **SHOP)
    second = admin.post(f"{keys}/k/rotate", {"id": "k2", "grace": "1d"}).json["key"]
    admin.post(keys, key_entry(revoked := "sk_revoked", "revoked", revoked=True))
    deleted = admin.post(keys, {"id": "deleted"}).json["key"]
    admin.delete(f"{keys}/deleted")
    admin.post(keys, key_entry("sk_imported", "imported"))
    suspended = admin.customer("idle", suspended=True)
    before = shown(gate, "/workspaces", keys, "/workspaces/idle/keys")

    upgrade(gate)

    after = shown(gate, *before)
    assert lost(before, after) == []
    assert lost({"billing_day": 9, "limits": SHOP}, admin.get("/workspaces/shop").json) == []
    listed = {key["id"]: key for key in after[keys]["keys"]}
    assert set(listed) == {"k", "k2", "revoked", "imported"}
    assert lost(key_entry(second, "k2", **SHOP_KEY), listed["k2"]) == []
    assert listed["k"]["replaced_by"] == "k2"
    assert [gate.get(key=key).code for key in (first, second, "sk_imported")] == [200] * 3
    assert [gate.get(key=key).code for key in (revoked, deleted)] == ["API_KEY_INVALID"] * 2
    assert gate.get(key=suspended).code == "WORKSPACE_SUSPENDED"
    assert gate.get("/b", second).code == "SCOPE_MISSING"
    assert gate.get(key=second, source="127.0.0.2").code == "IP_NOT_ALLOWED"


def test_credits_and_the_receipt_of_a_top_up(start_build, store):
    gate = start_build(OLD, store, {"monthly_credits": 10}, location="scrapegate_cost 3;")
    credits = "/workspaces/acme/credits"
    top_up = credits, {"add": 5}, {"Idempotency-Key": "invoice-1"}
    Admin(gate).post(*top_up)
    gate.codes(4)
    wait_for(lambda: balance(gate) == (12, 0, 3), "the charges")
    before = shown(gate, credits)

    upgrade(gate)

    assert lost(before, shown(gate, credits)) == []
    assert Admin(gate).post(*top_up).json["remaining"] == 3
    assert gate.codes(2) == [200, "CREDITS_EXHAUSTED"]


def test_windows_leases_and_usage_counts(start_build, store):
    gate = start_build(OLD, store, {"rate": "5/1h", "concurrency": 1})
    assert gate.codes(6) + gate.codes(2, key=SECOND_KEY) == [200] * 5 + [SPENT] + [200] * 2
    leases = "/workspaces/acme/leases"
    lease = Admin(gate).post(leases, {"ttl": "1h"}).json["id"]
    assert gate.get(key=SECOND_KEY).code == "CONCURRENCY_LIMIT_EXCEEDED"
    counts = {"scraped": 7, "over_rate": 1, "over_concurrency": 1, "over_credits": 0}
    wait_for(lambda: not lost(counts, usage(gate)["requests"]), "the usage")
    latency = usage(gate)["latency_ms"]

    upgrade(gate)

    expected = {"requests": counts, "latency_ms": latency, "concurrency": {"in_use": 1}}
    assert lost(expected, usage(gate)) == []
    assert Admin(gate).delete(f"{leases}/{lease}").status == 204
    assert gate.codes(1) + gate.codes(3, key=SECOND_KEY) == [SPENT, 200, 200, SPENT]


def test_bans_lockouts_and_the_counts_toward_them(start_build, store):
    gate = start_build(OLD, store, http=f"{BANS} scrapegate_lockout 2/1h;")
    Admin(gate).put("/blocks/127.0.0.2")
    Admin(gate).put("/blocks/2001:db8::1", {"for": "9d"})
    gate.codes(2, key=WRONG_KEY, source="127.0.0.3")
    gate.codes(1, key=WRONG_KEY, source="127.0.0.4")
    before = blocks(gate)

    upgrade(gate)

    after = blocks(gate)
    kinds = {"127.0.0.2": "ban", "2001:db8::/64": "ban", "127.0.0.3": "lockout"}
    assert {address: block["kind"] for address, block in after.items()} == kinds
    assert after["127.0.0.2"]["until"] is None
    for address in ("2001:db8::/64", "127.0.0.3"):
        assert same_time(before[address]["until"], after[address]["until"])
    wait_for(lambda: gate.get(source="127.0.0.2").code == "IP_BLOCKED", "the ban")
    wait_for(lambda: gate.get(source="127.0.0.3").code == SPENT, "the lockout")
    codes = [gate.get(key=key, source="127.0.0.4").code for key in (KEY, WRONG_KEY, KEY)]
    assert codes == [200, "API_KEY_INVALID", SPENT]


def test_pauses_and_the_cuts_toward_them(start_build, store):
    route = "scrapegate_target url; scrapegate_response_limit 5;"
    gate = start_build(OLD, store, http="scrapegate_domain_pause 2/1h;", location=route)

    def cut(host, **options):
        return gate.post({"url": host}, "/?size=9", **options).code

    assert [cut("a.test"), cut("b.test"), cut("b.test"), cut("b.test")] == [200] * 3 + [PAUSED]
    [before] = usage(gate)["paused_domains"]

    upgrade(gate)

    [after] = usage(gate)["paused_domains"]
    assert after["host"] == "b.test" and same_time(before["until"], after["until"])
    assert [cut("b.test"), cut("b.test", key=OTHER_KEY)] == [PAUSED, 200]
    assert [cut("a.test"), cut("a.test")] == [200, PAUSED]


def test_a_finished_job(start_build, start_runner, store, receiver):
    gate = start_build(OLD, store, location="scrapegate_target url;")
    runner, acme = start_runner(gate, OLD), Customer(gate)
    job = acme.run([*urls(12), {"url": "http://localhost/refused/by/the/gate"}])
    forms = ["", "include_errors=true", "format=csv", "format=ndjson", "batch_size=1000&part=1"]

    def download():
        answers = {form: acme.get(f"snapshot/{job}?{form}") for form in forms}
        assert {answer.status for answer in answers.values()} == {200}
        return {form: answer.body for form, answer in answers.items()}

    downloads, progress = download(), acme.progress(job)
    runner.drain()

    upgrade(gate)

    assert lost(progress, acme.progress(job)) == []
    assert lost([progress], acme.get("snapshots").json["snapshots"]) == []
    assert lost({"status": "ready", "inputs": 13, "records": 12, "errors": 1}, progress) == []
    assert download() == downloads
    *pages, error = acme.records(job)
    assert (pages, error["error_code"]) == (records(urls(12)), "VALIDATION_FAILED")
    assert Customer(gate, OTHER_KEY).get(f"snapshot/{job}").code == "JOB_NOT_FOUND"

    start_runner(gate, NEW)
    webhook = {"deliver": {"type": "webhook", "endpoint": receiver.url}}
    delivery = acme.post(f"deliver/{job}", webhook).json["delivery_id"]
    assert acme.delivered(delivery)["status"] == "done"
    assert receiver.accepted[0].json == json.loads(downloads[""])


def drain(runner, scraper):
    """Lets the inputs in flight end a few at a time, so that the runner stops before the job."""
    runner.signal("SIGTERM")
    for _ in range(15):
        with contextlib.suppress(subprocess.TimeoutExpired):
            runner.process.wait(0.5)
            break
        scraper.permits = 5
    assert runner.process.wait(PATIENCE) == 0


@pytest.mark.parametrize("end", ["drained", "killed"])
def test_a_running_job_and_its_streamed_delivery(
    start_build, start_runner, store, backend, receiver, end
):
    gate = start_build(OLD, store, http="scrapegate_lease_ttl 3s;")
    runner, acme = start_runner(gate, OLD), Customer(gate)
    backend.permits = 10
    job = acme.trigger(urls(100), f"endpoint={receiver.url}&stream_max_lines=10")
    [delivery] = acme.progress(job)["delivery_ids"]
    wait_for(lambda: acme.get(f"delivery/{delivery}").json["files"] == 1, "the first file")
    if end == "drained":
        drain(runner, backend)
    runner.kill()
    before = acme.progress(job)

    upgrade(gate)

    assert lost(before, acme.progress(job)) == []
    assert before["status"] == "running" and 10 <= before["done"] < 100
    backend.label, backend.permits = "new", math.inf
    start_runner(gate, NEW)
    assert lost({"status": "ready", "records": 100, "errors": 0}, acme.finish(job)) == []
    stored = acme.get(f"snapshot/{job}").json
    assert inputs_of(acme.records(job)) == urls(100)
    assert [one["by"] for one in stored[: before["done"]]] == ["old"] * before["done"]
    assert stored[-1]["by"] == "new"
    wait_for(lambda: balance(gate) == (100, 0, 900), "one charge for each input")

    assert lost({"status": "done", "files": 10, "records": 100}, acme.delivered(delivery)) == []
    files = {seen.headers["webhook-id"]: seen.json for seen in receiver.accepted}
    assert [one for file in files.values() for one in file] == stored


def test_pending_deliveries(start_build, start_runner, store, receiver):
    gate = start_build(OLD, store)
    runner, acme = start_runner(gate, OLD), Customer(gate)
    receiver.status = 500
    job = acme.run(urls(3), f"endpoint={receiver.url}/hook&auth_header=Bearer%20hook")
    bucket = {"type": "s3", "endpoint": receiver.url, "bucket": "results", "directory": "daily"}
    bucket["filename"] = {"template": "pages", "extension": "json"}
    bucket["credentials"] = {"aws-access-key": "ACCESS", "aws-secret-key": "hidden"}
    deliveries = acme.progress(job)["delivery_ids"]
    deliveries.append(acme.post(f"deliver/{job}", {"deliver": bucket}).json["delivery_id"])
    secret = acme.get("webhook_secret").json["secret"]

    def states():
        return [acme.get(f"delivery/{one}").json for one in deliveries]

    wait_for(lambda: all(one["errors"] for one in states()), "the first attempts")
    runner.drain()
    before, refused = states(), {seen.target: seen for seen in receiver.seen}

    upgrade(gate)

    assert lost(before, states()) == [] and {one["status"] for one in before} == {"pending"}
    receiver.status = 200
    start_runner(gate, NEW)
    for one, old in zip(deliveries, before, strict=True):
        done = {"status": "done", "files": 1, "records": 3, "errors": old["errors"]}
        assert lost(done | {"attempts": old["attempts"] + 1}, acme.delivered(one)) == []
    hook, file = sorted(receiver.accepted, key=lambda seen: seen.target)
    assert hook.json == file.json == acme.get(f"snapshot/{job}").json == refused["/hook"].json
    assert hook.headers["webhook-id"] == refused["/hook"].headers["webhook-id"]
    assert hook.headers["authorization"] == "Bearer hook" and is_signed(hook, secret)
    assert file.target == "/results/daily/pages.json"
    assert "Credential=ACCESS/" in file.headers["authorization"]


def test_a_backends_job_keeps_its_owner_slots_and_credits(
    start_build, start_runner, store, backend
):
    gate = start_build(OLD, store, http="scrapegate_lease_ttl 1m;")
    runner = start_runner(gate, OLD)
    job = gate.post({}, "/start").json["id"]
    wait_for(lambda: backend.seen[-1].target == f"/jobs/{job}", "a poll")
    runner.drain()

    upgrade(gate)

    def access():
        return [gate.get(f"/jobs/{job}", key).code for key in (SECOND_KEY, OTHER_KEY)]

    assert access() == [200, "JOB_NOT_FOUND"] and balance(gate) == (0, 10, 990)
    assert lost({"concurrency": {"in_use": 2}, "jobs": {"running": 1}}, usage(gate)) == []

    backend.jobs[job] = {"status": "completed", "pages": 7}
    start_runner(gate, NEW)
    wait_for(lambda: usage(gate)["jobs"]["running"] == 0, "the job's end")
    assert (balance(gate), usage(gate)["concurrency"]["in_use"]) == ((7, 0, 993), 0)
    assert access() == [200, "JOB_NOT_FOUND"]


def test_an_export(start_build, start_redis):
    old = start_build(OLD, start_redis().url, http=BANS)
    new = start_build(NEW, start_redis().url, http=BANS)
    key = Admin(old).customer("shop", SHOP_KEY, billing_day=9, **SHOP)
    Admin(old).customer("idle", suspended=True)
    tool(old, "credits add shop 7", build=OLD)
    tool(old, "block add 127.0.0.2", build=OLD)
    tool(old, "block add 2001:db8::1 --for 9d", build=OLD)
    old.codes(3, key=key), old.codes(2)
    wait_for(lambda: (balance(old, "shop"), balance(old)) == ((3, 0, 44), (2, 0, 998)))
    (new.directory / "backup.json").write_text(tool(old, "export", build=OLD))

    counts = tool(new, "import backup.json --json")

    assert lost({"workspaces": 2, "keys": 2, "credits": 4, "bans": 2}, counts) == []
    paths = "/workspaces", "/workspaces/shop/keys", "/workspaces/shop/credits"
    assert lost(shown(old, *paths), shown(new, *paths)) == []
    assert balance(new) == (2, 0, 998)
    assert new.get(key=key).headers["x-credits-remaining"] == "43"
    assert blocks(new)["127.0.0.2"]["until"] is None
    assert same_time(*(blocks(gate)["2001:db8::/64"]["until"] for gate in (old, new)))


@pytest.mark.parametrize("tree", [TREE, ROOT], ids=["released-conf", "todays-conf"])
def test_the_ledger_goes_on_with_the_same_fields(start_node, tree):
    route = """access_log ledger.json scrapegate_ledger if=$ledger_entry;
        scrapegate_cost 7; scrapegate_response_limit 5; scrapegate_target $arg_url;"""
    gate = start_node(build=OLD, http=f"include {TREE}/conf/ledger.conf;", location=route)

    def write_line(count):
        gate.get(key=WRONG_KEY), gate.get("/?url=a.test&size=9")
        wait_for(lambda: gate.log("ledger.json").count("\n") == count, "the ledger")

    write_line(1)
    gate.configure(http=f"include {tree}/conf/ledger.conf;")
    upgrade(gate)
    write_line(2)

    old, new = map(json.loads, gate.log("ledger.json").splitlines())
    for name in ("time", "id", "seconds", "queue_seconds"):
        assert type(old.pop(name)) is type(new[name])
    assert lost(old, new) == []
    caller = {"version": 1, "workspace": "acme", "key_id": "one", "target": "a.test"}
    outcome = {"decision": "PASSED", "status": "200", "cost": 7, "bytes": 5, "truncated": True}
    assert lost(caller | outcome, new) == []
