"""The tool never starts a second job on a released gate, which ignores Idempotency-Key."""

import json

from released import NEW, OLD

from harness.job_tool import Relay, job, job_run, save
from harness.jobs import Customer, inputs_of, urls


def jobs_of(acme):
    return [one["snapshot_id"] for one in acme.get("snapshots").json["snapshots"]]


def test_a_released_gate_gets_a_trigger_once(start_build, start_runner, redis, running):
    acme = Customer(start_build(OLD, redis.url))
    start_runner(acme.gate, OLD)
    save(acme, json.dumps([one | {"note": "n" * 100000} for one in urls(5)]))

    assert "too old" in job(acme, "submit list --idempotency-key mine", 2)
    assert jobs_of(acme) == []
    assert len(inputs_of(json.loads(job(acme, "submit list --wait")))) == 5

    relay = running(Relay(acme.gate))
    relay.change = lambda line, answer: b"" if line == "POST trigger" else answer
    ended = job_run(acme, "submit", "list", port=relay.port)

    assert ended.returncode == 6 and "scrapegate job list" in ended.stderr
    assert relay.lines == ["PUT trigger", "POST trigger"]
    assert len(jobs_of(acme)) == 2
    assert all(name in job(acme, "list") for name in jobs_of(acme))


def test_a_repeat_passes_over_a_released_gate(start_build, start_runner, redis, running):
    old, new = (start_build(build, redis.url) for build in (OLD, NEW))
    start_runner(new, NEW)
    acme, relay = Customer(new), running(Relay(new))
    relay.port_for = lambda line: old.port if len(relay.lines) == 2 else new.port
    relay.change = lambda line, answer: b"" if len(relay.lines) == 1 else answer
    save(acme, json.dumps(urls(3)))

    ended = job_run(acme, "submit", "list", port=relay.port)

    assert relay.lines == ["PUT trigger"] * 3
    assert jobs_of(acme) == [ended.stdout.strip()]
