"""Deliveries and webhook secrets, with gates, runners and tools of both builds."""

import json

import pytest
from released import NEW, OLD
from servers import is_signed

from harness.admin import Admin, tool
from harness.bucket import Bucket
from harness.jobs import Customer, urls
from harness.receiver import deliver
from harness.system import wait_for


def order(customer, job, destination):
    return customer.post(f"deliver/{job}", {"deliver": destination}).json["delivery_id"]


def secrets(gate, workspace):
    found = Admin(gate).get(f"/workspaces/{workspace}/webhook_secrets").json["secrets"]
    return [one["secret"] for one in found]


def test_an_old_runner_stores_any_name_and_leaves_a_token_to_a_new_one(
    start_build, start_runner, store, running
):
    gate, plain, temporary = start_build(NEW, store), running(Bucket()), running(Bucket(token="t"))
    runner, acme = start_runner(gate, OLD), Customer(gate)
    named = plain.destination(bucket="my_data", directory="dt=1/a b?#", filename={"template": "é"})
    job = acme.run({"input": urls(15), "deliver": named}, "stream_max_lines=10")

    assert acme.delivered(acme.progress(job)["delivery_ids"][0])["status"] == "done"
    assert list(plain.files) == [f"/my_data/dt=1/a b?#/é_0000{n}.json" for n in (1, 2)]

    delivery = order(acme, job, temporary.destination())
    wait_for(lambda: acme.get(f"delivery/{delivery}").json["errors"], "the old runner's attempt")
    runner.drain()
    assert (acme.get(f"delivery/{delivery}").json["status"], temporary.seen) == ("pending", [])
    start_runner(gate, NEW)
    assert acme.delivered(delivery)["status"] == "done"
    assert list(temporary.files) == [f"/results/{job}.json"]


def test_a_new_runner_streams_for_an_old_gate_and_refuses_its_bad_endpoint(
    start_build, start_runner, redis, backend, receiver, running
):
    gate, bucket = start_build(OLD, redis.url), running(Bucket())
    start_runner(gate, NEW)
    acme, backend.permits = Customer(gate), 10
    job = acme.trigger(urls(25), f"endpoint={receiver.url}&stream_max_lines=10")
    wait_for(lambda: len(receiver.accepted) == 1, "the first file")
    backend.permits = 15
    assert acme.delivered(acme.finish(job)["delivery_ids"][0])["files"] == 3

    shown = acme.delivered(order(acme, job, bucket.destination(endpoint=f"{bucket.url}/?a")))
    assert (shown["status"], bucket.seen) == ("failed", [])
    assert acme.delivered(order(acme, job, bucket.destination(directory="a/b")))["files"] == 1
    assert list(bucket.files) == [f"/results/a/b/{job}.json"]


def test_the_new_secret_alone_signs_if_either_side_is_old(
    start_build, start_runner, builds, store, receiver
):
    gates = {build: start_build(build, store) for build in builds}
    start_runner(gates[builds[0]], builds[1])
    acme = Customer(gates[NEW])
    job, _ = acme.run(urls(1)), acme.get("webhook_secret")
    new = acme.post("webhook_secret").json["secret"]

    assert acme.delivered(deliver(acme, job, receiver.url))["status"] == "done"
    assert is_signed(receiver.accepted[0], new)
    assert Customer(gates[OLD]).get("webhook_secret").json["secret"] == new


@pytest.mark.parametrize("count", [1, 2])
def test_a_workspace_that_an_old_gate_deleted_passes_on_no_secret(start_build, redis, count):
    old, new = start_build(OLD, redis.url), start_build(NEW, redis.url)
    Admin(new).customer("shop")
    earlier = [Admin(new).post("/workspaces/shop/webhook_secret").json for _ in range(count)]
    assert Admin(old).delete("/workspaces/shop").status == 204

    Admin(new).customer("shop")
    own = Admin(new).get("/workspaces/shop/webhook_secret").json["secret"]
    assert secrets(new, "shop") == [own]
    assert {"secret": own} not in earlier


def test_an_old_gate_exports_no_secret_and_imports_one(start_build, redis, start_redis):
    old, new = start_build(OLD, redis.url), start_build(NEW, redis.url)
    Admin(old).customer("shop")
    exported = tool(old, "export")
    assert (json.loads(exported), secrets(new, "shop")) == (json.loads(tool(new, "export")), [])
    (old.directory / "backup.json").write_text(exported)
    tool(old, "import backup.json --overwrite", build=OLD)

    secret = Admin(old).post("/workspaces/shop/webhook_secret").json
    other = start_build(OLD, start_redis().url)
    (other.directory / "backup.json").write_text(tool(new, "export"))
    tool(other, "import backup.json")
    assert Admin(other).get("/workspaces/shop/webhook_secret").json == secret
