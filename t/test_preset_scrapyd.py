"""The Scrapyd preset, with the requests that scrapyd-client 2.0 sends."""

import base64
from urllib.parse import urlencode

import pytest

from harness.admin import OPERATING
from harness.gate import KEY, OTHER_KEY, accounts
from harness.jobs import Runner
from harness.scrapyd import TOKEN, Scrapyd
from harness.system import ROOT, wait_for

PRESET = f'set $scraper_token "{TOKEN}"; include {ROOT}/conf/presets/scrapyd.conf;'
SPIDER = [("project", "demo"), ("spider", "page")]
URL = "https://a.test/"
PRIVATE = "http://127.0.0.1:1/"


class Client:
    def __init__(self, gate, key=KEY):
        self.gate = gate
        self.headers = {"Authorization": "Basic " + base64.b64encode(f"{key}:".encode()).decode()}

    def get(self, name, **fields):
        return self.gate.get(f"/{name}.json?{urlencode(fields)}", None, self.headers).json

    def post(self, name, fields):
        headers = self.headers | {"Content-Type": "application/x-www-form-urlencoded"}
        return self.gate.post(urlencode(fields), f"/{name}.json", headers, key=None).json

    def schedule(self, **arguments):
        return self.post("schedule", [*arguments.items(), *SPIDER])

    def cancel(self, job):
        return self.post("cancel", {"project": "demo", "job": job})


def refusal(answer):
    """The code of an answer that the client can raise as an error."""
    assert (answer["status"], answer["message"]) == ("error", answer["error"]["message"])
    return answer["error"]["code"]


@pytest.fixture
def scrapyd(running):
    return running(Scrapyd())


@pytest.fixture
def start_client(start_operated, scrapyd, running):
    def start(**settings):
        gate = start_operated(
            mode=None,
            backend=scrapyd.port,
            server=OPERATING + PRESET,
            accounts=accounts(monthly_credits=100, rate="100000/10s"),
            **settings,
        )
        running(Runner(gate))
        return Client(gate)

    return start


def test_the_clients_lookups_work_and_the_rest_is_an_error_that_it_reads(start_client, scrapyd):
    client = start_client()

    assert client.get("listprojects")["projects"] == ["demo"]
    assert client.get("listspiders", project="demo")["spiders"] == ["page"]
    assert client.get("listversions", project="demo")["versions"] == []
    assert client.get("daemonstatus")["running"] == 0
    assert refusal(client.get("listjobs", project="demo")) == "NOT_FOUND"
    for name in ("addversion", "delversion", "delproject"):
        assert refusal(client.post(name, {"project": "demo", "version": "1"})) == "NOT_FOUND"
    assert refusal(client.get("status", job="0" * 32)) == "JOB_NOT_FOUND"
    assert refusal(Client(client.gate, "unknown").get("listprojects")) == "API_KEY_INVALID"
    assert [seen.headers["x-forwarded-proto"] for seen in scrapyd.seen] == ["http"] * 4


def test_spider_arguments_name_no_private_address_and_change_no_limit(start_client, scrapyd):
    client = start_client()
    refused = [
        *({name: PRIVATE} for name in ("url", "start_url", "urls", "start_urls")),
        *({name: URL + gap + PRIVATE} for name in ("urls", "start_urls") for gap in ",;| \t\r\n"),
        {"url": "file:///etc/hostname"},
        # Scrapyd joins a name and its value with "=", and Scrapy splits them at the first.
        {f"url={PRIVATE}?a": "b"},
        {"download_maxsize=": ""},
        {"download_maxsize": ""},
        {"allowed_domains": ""},
        {"setting": "CONCURRENT_REQUESTS=99"},
        {"priority": "9"},
    ]

    for arguments in refused:
        assert refusal(client.schedule(**arguments)) == "VALIDATION_FAILED", arguments
    assert scrapyd.jobs == {}
    for arguments in ({}, {"url": URL + "?a=1,2"}, {"start_urls": URL}, {"category": "a, b"}):
        assert client.schedule(**arguments)["jobid"] in scrapyd.jobs


def test_only_a_job_that_ran_is_charged(start_client, scrapyd, redis):
    client = start_client()
    assert client.post("schedule", {"project": "none", "spider": "page"})["status"] == "error"
    waiting, cancelled, lost = (client.schedule()["jobid"] for _ in range(3))
    scrapyd.jobs |= {cancelled: "running", lost: "running"}

    assert refusal(Client(client.gate, OTHER_KEY).cancel(waiting)) == "JOB_NOT_FOUND"
    killing = {"project": "demo", "job": cancelled, "signal": "KILL"}
    assert refusal(client.post("cancel", killing)) == "VALIDATION_FAILED"
    assert client.cancel(waiting)["prevstate"] == "pending"
    assert client.cancel(cancelled)["prevstate"] == "running"
    scrapyd.restart()

    wait_for(lambda: redis.leases() == 0 and redis.credits()[1] == 0, "the jobs' end")
    assert redis.credits() == (2, 0)


def test_each_job_is_looked_up_on_its_own_server(start_client, scrapyd, running):
    second = running(Scrapyd())
    client = start_client(upstream=f"server 127.0.0.1:{second.port};", workers=1)
    jobs = [client.schedule()["jobid"] for _ in range(4)]
    assert scrapyd.jobs and second.jobs
    for server in (scrapyd, second):
        server.jobs = dict.fromkeys(server.jobs, "running")

    for job in jobs:
        assert [client.get("status", job=job)["currstate"] for _ in range(2)] == ["running"] * 2
        for path in (f"/items/demo/page/{job}.jl", f"/logs/demo/page/{job}.log"):
            assert client.gate.codes(2, path) == [200] * 2
        assert client.cancel(job)["prevstate"] == "running"
