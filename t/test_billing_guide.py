"""The commands of docs/billing.md, and its receiver against a stand-in for Stripe."""

import csv
import json
import os
import re
import subprocess
import sys
import time
import urllib.error
import urllib.request
from types import SimpleNamespace
from urllib.parse import parse_qsl

import pytest

from harness.clock import Clock
from harness.events import EVENTS_SECRET
from harness.json_backend import JsonBackend
from harness.receiver import signature
from harness.system import BUILD, ROOT, free_port, kill_group, listening, spawn, wait_for

GUIDE = (ROOT / "docs/billing.md").read_text()
RECEIVER = ROOT / "docs/stripe_receiver.py"
FIELDS = {"event_name", "identifier", "timestamp", "payload[stripe_customer_id]", "payload[value]"}
DAY = 86400


class Stripe(JsonBackend):
    """POST /v1/billing/meter_events. `failures` are statuses to give first."""

    def __init__(self):
        super().__init__()
        self.events, self.failures, self.ahead, self.answer = {}, [], 0, self._create
        self.url = f"http://127.0.0.1:{self.port}"

    def _create(self, seen):
        form = dict(parse_qsl(seen.body.decode()))
        if self.failures:
            return self.failures.pop(0), {}
        if seen.headers["authorization"] != "Bearer sk_test_1":
            return 401, {}
        if seen.target != "/v1/billing/meter_events" or set(form) != FIELDS:
            return 400, {}
        if not -35 * DAY < int(form["timestamp"]) - time.time() - self.ahead < 300:
            return 400, {"error": {"code": "timestamp_too_far_in_past"}}
        if (name := form["identifier"]) in self.events:
            return 400, {"error": {"message": f"An event already exists with identifier {name}."}}
        self.events[name] = form
        return {"object": "billing.meter_event", "identifier": name}

    def values(self):
        return [int(form["payload[value]"]) for form in self.events.values()]


@pytest.fixture
def stripe(running):
    return running(Stripe())


@pytest.fixture
def background(running):
    def start(*command, **options):
        process = spawn(*command, **options)
        running(SimpleNamespace(stop=lambda: kill_group(process)))

    return start


def test_the_guide(new_gate, start_redis, directories, backend, stripe, background):
    clock, port = Clock(next(directories)), free_port()
    with clock.given():
        redis = start_redis()
    gate = new_gate(accounts=None, mode=None, workers=1)
    api = free_port()
    text = GUIDE
    for written, real in {
        "redis://127.0.0.1:6379": f"{redis.url} timeout=10s",
        ":8080": f":{api}",
        ":3000": f":{backend.port}",
        ":9000/": f":{port}/",
        "--port 9000": f"--port {port}",
        "https://api.stripe.com": stripe.url,
        "/usr/share/nginx/scrapegate": str(ROOT),
        "python3 stripe_receiver.py": f"{sys.executable} {RECEIVER}",
    }.items():
        assert written in text
        text = text.replace(written, real)
    plans, conf = (re.search(rf"```{x}\n(.*?)```", text, re.S)[1] for x in ("json", "nginx"))
    secrets, runner, receiver, *steps = re.findall(r"```sh\n(.*?)```", text, re.S)
    settings = {"PATH": f"{BUILD}:{os.environ['PATH']}", "no_proxy": "*"}
    place = {"cwd": gate.directory, "env": os.environ | settings}

    def run(*parts):
        script = "".join([runner.splitlines(keepends=True)[0], *parts])
        return subprocess.check_output(["bash", "-ec", script], text=True, timeout=60, **place)

    run(secrets)
    (gate.directory / "accounts.json").write_text(plans)
    (gate.directory / "stripe.key").write_text("sk_test_1\n")
    gate.configure(http=conf, workers=1)
    gate.start()
    background("bash", "-ec", runner + receiver + "wait", **place)

    # Midnight must not come between the steps.
    gate.expect("needs reconnecting", "LATE the call")
    wait_for(lambda: time.time() % DAY < DAY - 60, "midnight", 90)
    said = run(*steps[:-1], "echo; echo\n", steps[-1])
    *lines, requests = said.rpartition("\n\n")[2].splitlines()
    rows = {row["key"]: int(row["credits"]) for row in csv.DictReader(lines)}
    assert rows == {"owner": 80, "agent": 10}
    assert sorted(one["cost"] for one in json.loads(requests)["requests"]) == [0] + [10] * 9

    wait_for(lambda: redis.client.hget("sg:{~jobs}:v1:events", "since"), "the first sweep")
    stripe.ahead, midnight = DAY, int(time.time()) // DAY * DAY + DAY
    clock.shift(1.0001)
    wait_for(lambda: stripe.events, "the meter event")
    ((name, form),) = stripe.events.items()
    assert form == {
        "event_name": "credits",
        "identifier": name,
        "timestamp": str(midnight - 1),
        "payload[stripe_customer_id]": "cus_123",
        "payload[value]": "90",
    }
    commands = re.findall(r"^\|.*?`(scrapegate [^`]*)`", text, re.M)
    assert len(commands) == 3
    wait_for(lambda: '"ok"' in run("scrapegate health --json || true"), "Redis")
    run("\n".join(commands))


def test_the_receiver_bills_each_signed_day_once(stripe, background, tmp_path):
    port = free_port()
    (tmp_path / "secret").write_text(EVENTS_SECRET + "\n")
    (tmp_path / "key").write_text("sk_test_1\n")
    options = ["--port", port, "--secret-file", "secret", "--stripe-key-file", "key"]
    environment = os.environ | {"no_proxy": "*"}
    background(
        sys.executable, RECEIVER, *options, "--stripe", stripe.url, cwd=tmp_path, env=environment
    )
    wait_for(lambda: listening(port), "the receiver")
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def post(name, credits, secret=EVENTS_SECRET, age=0, days_ago=0, **fields):
        event = {
            "id": name,
            "type": "day.closed",
            "time": time.strftime("%FT00:00:00Z", time.gmtime(time.time() - days_ago * DAY)),
            "metadata": {"stripe_customer": "cus_1"},
            "data": {"credits": credits},
        }
        body = json.dumps(event | fields).encode()
        headers = {"webhook-id": name, "webhook-timestamp": str(int(time.time()) - age)}
        signed = signature(SimpleNamespace(headers=headers, body=body), secret)
        headers["webhook-signature"] = f"v1,b3RoZXI= {signed}"
        try:
            request = urllib.request.Request(f"http://127.0.0.1:{port}/", body, headers)
            return opener.open(request, timeout=60).status
        except urllib.error.HTTPError as error:
            return error.code

    assert post("a", 1, secret="whsec_" + "A" * 32) == post("a", 1, age=400) == 401
    assert post("a", 0) == post("a", 1, metadata={}) == post("a", 1, type="credits.low") == 204
    assert stripe.seen == []

    stripe.failures = [500, 429]
    assert [post("a", 5) for _ in range(4)] == [502, 502, 204, 204]
    assert (post("b", -2), post("c", 9, days_ago=36)) == (204, 502)
    assert (stripe.values(), len(stripe.seen)) == ([5, -2], 5)

    # As if it had died before it noted the id.
    (tmp_path / "sent.sqlite3").unlink()
    assert (post("a", 5), stripe.values()) == (204, [5, -2])
