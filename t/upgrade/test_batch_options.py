"""A batch with options that version 0.1.0 does not know runs and opens in both builds."""

import gzip
import json

import pytest
from released import NEW, OLD
from servers import records

from harness.jobs import Customer, urls


@pytest.mark.parametrize("runner", [OLD, NEW], ids=["old-runner", "new-runner"])
def test_either_runner_finishes_it(start_build, start_runner, redis, receiver, runner):
    """Only today's runner selects fields. The released one keeps the whole record."""
    new, old = (Customer(start_build(build, redis.url)) for build in (NEW, OLD))
    start_runner(old.gate, runner)
    query = f"webhook={receiver.url}&uncompressed_webhook=false&include_errors=true"
    body = {"input": urls(3), "limit_per_input": 1, "custom_output_fields": "input"}

    job = new.run(body, query)

    wanted = records(urls(3)) if runner == OLD else [{"input": one} for one in urls(3)]
    assert new.records(job) == old.records(job) == wanted
    assert old.delivered(old.progress(job)["delivery_ids"][0])["status"] == "done"
    assert json.loads(gzip.decompress(receiver.accepted[0].body)) == old.get(f"snapshot/{job}").json
