"""Gates of either build. Their configuration must use only what was released."""

import functools
import uuid

import pytest
from released import NEW, OLD, include
from servers import Receiver, Scraper
from tour import Tour

from harness.gate import accounts
from harness.jobs import BASE, Runner

ROUTES = """
location {base}/ {{
    scrapegate_jobs    spool={spool} deliver_allow=127.0.0.1/32;
    scrapegate_dataset pages scrape=http://127.0.0.1:{port}/scrape;
    {datasets}
}}
location = /start {{
    scrapegate on;
    scrapegate_cost 10;
    scrapegate_job_start id=id "status=/jobs/{{id}}" done=status:completed slots=2 cost=pages;
    proxy_pass http://scrapers;
}}
location ~ ^/jobs/(?<job>\\w+)$ {{
    scrapegate lookup;
    scrapegate_job_owner $job;
    proxy_pass http://scrapers;
}}"""


@pytest.fixture
def backend(running):
    return running(Scraper())


@pytest.fixture
def receiver(running):
    return running(Receiver())


@pytest.fixture(params=["redis", "cluster"])
def store(request):
    """The arguments of scrapegate_redis, for one Redis and for three shards."""
    if request.param == "redis":
        return request.getfixturevalue("redis").url
    return f"{request.getfixturevalue('shared_cluster').url} prefix={uuid.uuid4().hex}"


@pytest.fixture(params=[(OLD, NEW), (NEW, OLD)], ids=["old-new", "new-old"])
def builds(request):
    return request.param


@pytest.fixture
def start_build(new_gate, tmp_path):
    """Starts a gate with the released operating.conf, routes for jobs and the test's spool."""

    def start(build, store, plan=None, http="", server="", datasets="", **settings):
        plan = {"monthly_credits": 1000, "rate": "100000/1h", **(plan or {})}
        gate = new_gate(
            build=build,
            redis=f"{store} timeout=10s",
            registry="redis",
            # Under the default policy, a call that Redis refuses would be decided locally.
            http=f"scrapegate_redis_failure deny; {http}",
            **{"accounts": accounts(**plan), **settings},
        )
        routes = ROUTES.format(base=BASE, spool=tmp_path, port=gate.port, datasets=datasets)
        gate.configure(server=include("operating.conf") + routes + server)
        return gate.start()

    return start


@pytest.fixture
def start_runner(running):
    return lambda gate, build, **options: running(Runner(gate, build=build, **options))


@pytest.fixture
def tour(start_build, start_runner, backend, receiver):
    """Takes a build and the arguments of scrapegate_redis."""
    return functools.partial(Tour, start_build, start_runner, backend, receiver)
