"""`make bench-jobs` and `make chaos-jobs OPTIONS=--released` can run the released build."""

from released import OLD

from harness.jobs import routes


def test_a_released_gate_takes_the_routes_for_jobs(new_gate, redis):
    gate = new_gate(build=OLD, redis=redis.url)

    gate.configure(server=routes(gate))

    assert gate.check() is None
