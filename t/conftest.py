import itertools
import resource
import uuid
from pathlib import Path

import pytest

from harness.admin import OPERATING, Admin
from harness.backend import Backend
from harness.clock import Clock
from harness.gate import Gate, accounts
from harness.guide import Guide
from harness.jobs import Customer, Runner, routes
from harness.json_backend import JsonBackend
from harness.redis_groups import Cluster
from harness.redis_server import Redis, Relay

_, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 65536), most_files))

FAILED = pytest.StashKey[bool]()
DIRECTORY = pytest.StashKey[Path]()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    """Removes a test's debug logs, which can be very large, unless it has failed.

    The teardown checks the logs, so they stay until its result is known.
    """
    if (yield).get_result().failed:
        item.stash[FAILED] = True
    if call.when == "teardown" and DIRECTORY in item.stash and FAILED not in item.stash:
        for log in item.stash[DIRECTORY].glob("*/debug.log"):
            log.unlink()


@pytest.fixture
def directories(request, tmp_path_factory):
    """Fresh paths that are short enough to hold a unix socket."""
    base = request.node.stash[DIRECTORY] = tmp_path_factory.mktemp("t")
    return (base / str(n) for n in itertools.count())


@pytest.fixture
def running():
    """Takes a server, and stops it after the test."""
    servers = []
    yield lambda server: servers.append(server) or server
    for server in reversed(servers):
        server.stop()


@pytest.fixture
def backend(running):
    return running(Backend())


@pytest.fixture
def clock_at(directories):
    """Makes a Clock that starts at a time in UTC, such as "2031-01-27 12:00"."""

    def make(moment):
        clock = Clock(next(directories))
        clock.set(moment)
        return clock

    return make


@pytest.fixture
def start_redis(running, directories):
    return lambda *options: running(Redis(next(directories), *options))


@pytest.fixture
def redis(start_redis):
    return start_redis()


@pytest.fixture
def relay(running, redis):
    return running(Relay(redis))


@pytest.fixture
def new_gate(directories, backend):
    """Configures an nginx. Anything unexpected in its logs fails the test."""
    gates = []

    def new(**settings):
        gates.append(Gate(next(directories), **{"backend": backend.port, **settings}))
        return gates[-1]

    yield new
    # A gate may talk to an earlier one, and would complain of its end.
    for gate in reversed(gates):
        gate.stop()
    assert [line for gate in gates for line in gate.complaints()] == []


@pytest.fixture
def start(new_gate):
    """Starts a gate that counts in shared memory, unless it is given `redis=`."""
    return lambda **settings: new_gate(**settings).start()


@pytest.fixture
def start_node(start, redis):
    """Starts one more gate on the test's Redis. A busy machine must not look like an outage."""
    return lambda **settings: start(**{"redis": f"{redis.url} timeout=10s", **settings})


@pytest.fixture
def start_operated(start_node):
    """Starts one more gate that has conf/operating.conf, and accounts in the test's Redis."""
    return lambda **settings: start_node(**{"server": OPERATING, "registry": "redis", **settings})


@pytest.fixture
def admin(start_operated):
    return Admin(start_operated())


@pytest.fixture
def scraper(running):
    """Answers with the URL that it was given."""
    server = running(JsonBackend())
    server.answer = lambda seen: {"page": seen.json["url"]}
    return server


@pytest.fixture
def start_jobs(new_gate, redis, scraper, running):
    """Starts a gate with the `routes` for jobs and a runner, and gives the customer acme."""

    def start(plan=None, settings=None, runner=True, **options):
        defaults = {
            "redis": f"{redis.url} timeout=10s",
            "registry": "redis",
            "backend": scraper.port,
            "accounts": accounts(
                **{"monthly_credits": 10**6, "rate": "100000/10s", **(plan or {})}
            ),
            "location": "scrapegate_cost 1;",
        }
        gate = new_gate(**defaults | (settings or {}))
        gate.configure(server=routes(gate, **options))
        gate.start()
        gate.runner = running(Runner(gate)) if runner else None
        return Customer(gate)

    return start


@pytest.fixture
def open_guide(new_gate):
    """Opens a page of the manual, to follow it; see harness/guide.py."""
    guides = []

    def open_page(page, **options):
        guides.append(Guide(new_gate(accounts=None), page, **options))
        return guides[-1]

    yield open_page
    for guide in guides:
        guide.stop()


@pytest.fixture(scope="session")
def shared_cluster(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("cluster") / "shards")
    yield cluster
    cluster.stop()


@pytest.fixture
def start_on_cluster(start, shared_cluster):
    url = f"{shared_cluster.url} timeout=10s prefix={uuid.uuid4().hex}"
    return lambda **settings: start(redis=url, **settings)


@pytest.fixture(
    params=["start", "start_node", "start_on_cluster"], ids=["memory", "redis", "cluster"]
)
def start_either(request):
    """Runs the test with shared memory, with one Redis and with three shards."""
    return request.getfixturevalue(request.param)
