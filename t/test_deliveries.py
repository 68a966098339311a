"""Webhooks: what arrives, how it is signed, and what happens when it does not."""

import gzip
import json
import ssl
import time
from urllib.parse import quote

import pytest

from harness.admin import Admin
from harness.gate import OTHER_KEY, SECRET
from harness.jobs import Customer, Runner, urls
from harness.receiver import ALLOW, Receiver, deliver, is_signed
from harness.system import certify, wait_for


@pytest.fixture
def receiver(running):
    return running(Receiver())


def test_the_endpoint_gets_the_records_and_notify_a_notice(start_jobs, receiver, running, redis):
    acme, notified = start_jobs(options=ALLOW), running(Receiver())
    header = quote(f"Bearer {SECRET}")
    job = acme.run(urls(30), f"endpoint={receiver.url}&notify={notified.url}&auth_header={header}")
    shown = [acme.delivered(one) for one in acme.progress(job)["delivery_ids"]]
    [records], [notice] = receiver.seen, notified.seen

    assert records.json == acme.get(f"snapshot/{job}").json
    assert notice.json == acme.progress(job)
    assert [(one["status"], one["records"], one["attempts"]) for one in shown] == [
        ("done", 30, 1),
        ("done", 0, 1),
    ]
    secret = acme.get("webhook_secret").json["secret"]
    for seen in (records, notice):
        assert is_signed(seen, secret)
        assert abs(int(seen.headers["webhook-timestamp"]) - time.time()) < 60
        assert (seen.headers["authorization"], seen.headers["x-snapshot-id"]) == (
            f"Bearer {SECRET}",
            job,
        )
    assert SECRET not in str(redis.client.hvals("sg:{~jobs}:v1:tasks"))
    assert Customer(acme.gate, OTHER_KEY).get(f"delivery/{shown[0]['delivery_id']}").status == 404


def test_each_workspace_has_a_secret_that_can_be_replaced(start_jobs, receiver):
    acme = start_jobs(options=ALLOW)
    job, old = acme.run(urls(1)), acme.get("webhook_secret").json["secret"]
    assert Admin(acme.gate).get("/workspaces/acme/webhook_secret").json["secret"] == old
    assert Customer(acme.gate, OTHER_KEY).get("webhook_secret").json["secret"] != old
    assert acme.post("webhook_secret", {"secret": "whsec_short"}).status == 400

    new = acme.post("webhook_secret").json["secret"]
    acme.delivered(deliver(acme, job, receiver.url))
    assert new != old and is_signed(receiver.seen[0], new, old)


def test_a_snapshot_is_sent_again_in_any_form(start_jobs, receiver):
    acme = start_jobs(options=ALLOW)
    job = acme.run(urls(5))
    acme.delivered(deliver(acme, job, receiver.url, format="csv", compress=True))
    [seen] = receiver.seen
    assert gzip.decompress(seen.body) == acme.get(f"snapshot/{job}?format=csv").body
    assert is_signed(seen, acme.get("webhook_secret").json["secret"])


def test_a_receiver_that_fails_hangs_and_recovers_gets_every_record(start_jobs, running):
    receiver = running(Receiver(500, 200, None, 200, 302))
    settings = {"http": "scrapegate_lease_ttl 2s;"}
    acme = start_jobs(settings=settings, options=f"{ALLOW} webhook_timeout=1s")
    job = acme.run(urls(45), f"endpoint={receiver.url}&stream_max_lines=10")
    wait_for(lambda: len(receiver.seen) >= 5)
    acme.gate.runner.kill()
    running(Runner(acme.gate))
    shown = acme.delivered(acme.progress(job)["delivery_ids"][0])

    parts = {seen.headers["webhook-id"]: seen for seen in receiver.accepted}
    assert [record for seen in parts.values() for record in seen.json] == acme.get(
        f"snapshot/{job}"
    ).json
    assert [seen.headers["x-snapshot-part"] for seen in parts.values()] == list("12345")
    assert all(seen.body == parts[seen.headers["webhook-id"]].body for seen in receiver.seen)
    assert {seen.target for seen in receiver.seen} == {"/hook"}
    assert (shown["status"], shown["files"], shown["records"]) == ("done", 5, 45)
    assert [error["message"] for error in shown["errors"][:2]] == [
        "The destination answered with status 500.",
        "The destination did not answer in time.",
    ]


def test_streamed_batches_go_out_while_the_job_runs(start_jobs, scraper, receiver):
    scraper.delay = 0.05
    acme = start_jobs(options=ALLOW)
    job = acme.trigger(urls(5000), f"endpoint={receiver.url}&stream_max_lines=10")
    wait_for(lambda: len(receiver.accepted) >= 3)
    assert acme.progress(job)["status"] == "running"

    acme.post(f"snapshot/{job}/cancel")
    acme.delivered(acme.finish(job)["delivery_ids"][0])
    assert receiver.records() == acme.get(f"snapshot/{job}").json
    assert {len(seen.json) for seen in receiver.accepted[:-1]} == {10}


def test_a_slow_receiver_delays_no_other(start_jobs, running, receiver):
    slow, acme = running(Receiver(*[None] * 100)), start_jobs(options=ALLOW)
    job = acme.run(urls(1))
    for _ in range(60):
        deliver(acme, job, slow.url)
    slow.wait_active(4)

    # One server in 16 shares the slow one's lane.
    quick = [running(Receiver()) for _ in range(8)]
    for one in quick:
        deliver(acme, job, one.url)
    wait_for(lambda: any(one.accepted for one in quick), "the workspace's other receivers")
    other = Customer(acme.gate, OTHER_KEY)
    assert other.delivered(deliver(other, other.run(urls(1)), receiver.url))["status"] == "done"
    assert not any(seen.ended for seen in slow.seen)


@pytest.mark.parametrize(
    ("query", "status"),
    [
        ("stream_max_lines=9&endpoint={}", 400),
        ("stream_max_lines=10&endpoint={}", 200),
        ("stream_max_lines=100000&endpoint={}", 200),
        ("stream_max_lines=100001&endpoint={}", 400),
        ("stream_max_lines=10&notify={}", 400),
        ("endpoint=file:///etc/hostname", 400),
        ("notify=ftp://127.0.0.1/", 400),
        ("endpoint={}%0D%0AX:1", 400),
        ("endpoint={}&auth_header=a%0D%0AX-Evil:1", 400),
        ("endpoint={}&auth_header=a%00b", 400),
    ],
)
def test_destinations_are_checked(start_jobs, receiver, query, status):
    answer = start_jobs(options=ALLOW).post(f"trigger?{query.format(receiver.url)}", urls(1))
    assert answer.status == status


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "0x7f.1", "[::ffff:127.0.0.1]"])
def test_a_private_address_is_refused_however_it_is_named(start_jobs, receiver, host):
    acme = start_jobs(options="deliver_allow=127.0.0.2/32")
    shown = acme.delivered(deliver(acme, acme.run(urls(1)), f"http://{host}:{receiver.port}/"))
    assert (shown["status"], shown["attempts"], receiver.connections) == ("failed", 1, 0)
    assert "private address" in shown["errors"][0]["message"]


def test_tls_is_verified(start_jobs, running, receiver):
    acme = start_jobs(options=ALLOW)
    certify(acme.gate.directory, "hook", "-addext", "subjectAltName=IP:127.0.0.1")
    certificate, key = (acme.gate.directory / name for name in ("hook.crt", "hook.key"))
    receiver.tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    receiver.tls.load_cert_chain(certificate, key)

    delivery = deliver(acme, acme.run(urls(1)), receiver.url.replace("http", "https"))
    errors = wait_for(lambda: acme.get(f"delivery/{delivery}").json["errors"])
    assert ("certificate" in errors[0]["message"], receiver.seen) == (True, [])

    acme.gate.runner.drain()
    running(Runner(acme.gate, "--ca", certificate))
    assert acme.delivered(delivery)["status"] == "done"


@pytest.mark.parametrize("room", [0, -1])
def test_the_size_of_a_webhook(start_jobs, scraper, receiver, room):
    scraper.answer = lambda seen: {}
    size = len(json.dumps({"input": urls(1)[0]}, separators=(",", ":"))) + 1
    acme = start_jobs(options=f"{ALLOW} webhook_max={size + room}")
    job = acme.run(urls(1), f"endpoint={receiver.url}&format=ndjson")
    shown = acme.delivered(acme.progress(job)["delivery_ids"][0])
    again = acme.post(
        f"deliver/{job}",
        {"deliver": {"type": "webhook", "endpoint": receiver.url}, "format": "ndjson"},
    )

    if room:
        assert (shown["status"], again.status, receiver.seen) == ("failed", 400, [])
        assert "storage" in shown["errors"][0]["message"]
        assert "storage" in again.json["error"]["message"]
    else:
        assert (shown["status"], again.status, len(receiver.seen[0].body)) == ("done", 200, size)
