"""The Firecrawl SDK in front of the preset, over TLS, with a stand-in behind it."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from harness.admin import OPERATING
from harness.firecrawl import Firecrawl
from harness.gate import KEY, OTHER_KEY, WRONG_KEY, accounts
from harness.jobs import Runner
from harness.system import BUILD, ROOT, certify, free_port, wait_for

URL = "https://a.test/"
PAGES = [f"{URL}{n}" for n in range(3)]


@pytest.fixture(scope="module")
def node():
    """Before Node 22 there is no WebSocket, and a watcher polls."""
    command = [ROOT / "tools/conda-program", BUILD, "node", "nodejs=24", "own"]
    return subprocess.check_output(command, text=True, timeout=600).strip()


@pytest.fixture
def firecrawl(running):
    return running(Firecrawl())


@pytest.fixture
def sdk(new_gate, redis, running, firecrawl, node):
    port = free_port()
    gate = new_gate(
        redis=f"{redis.url} timeout=10s",
        backend=firecrawl.port,
        accounts=accounts(monthly_credits=10000),
        mode=None,
        server=f"""{OPERATING} include {ROOT}/conf/presets/firecrawl.conf;
            listen 127.0.0.1:{port} ssl; ssl_certificate tls.crt; ssl_certificate_key tls.key;""",
    )
    certify(gate.directory, "tls", "-addext", "subjectAltName=IP:127.0.0.1")
    running(Runner(gate.start()))
    environment = os.environ | {"NODE_EXTRA_CA_CERTS": str(gate.directory / "tls.crt")}

    def call(method, *arguments, key=KEY):
        command = [node, Path(__file__).with_name("firecrawl.mjs")]
        command += [call.url, key, method, json.dumps(arguments)]
        return json.loads(subprocess.check_output(command, env=environment, timeout=60))

    call.url = f"https://127.0.0.1:{port}"
    return call


def texts(job):
    return [document["markdown"] for document in job["data"]]


def test_results_and_refusals_reach_the_program(sdk, redis):
    assert sdk("scrape", URL)["markdown"] == URL
    assert [link["url"] for link in sdk("map", URL)["links"]] == PAGES
    assert len(sdk("search", "a")["web"]) == 10
    wait_for(lambda: redis.credits() == (12, 0), "the charges")

    assert sdk("scrape", URL, key=WRONG_KEY)["code"] == "API_KEY_INVALID"
    assert sdk("scrape", URL, {"timeout": 999999}) == {
        "status": 400,
        "code": "VALIDATION_FAILED",
        "message": "timeout must be at most 180000.",
    }
    too_dear = sdk("crawl", URL)
    assert (too_dear["code"], "limit" in too_dear["message"]) == ("CREDITS_EXHAUSTED", True)
    assert sdk("getCreditUsage")["code"] == "NOT_FOUND"


@pytest.mark.parametrize(("method", "target"), [("crawl", URL), ("batchScrape", PAGES)])
def test_a_job_with_default_arguments_gives_every_page(sdk, redis, method, target):
    assert texts(sdk(method, target)) == PAGES
    wait_for(lambda: (redis.leases(), redis.credits()) == (0, (3, 0)), "the charge")


@pytest.mark.parametrize(("kind", "target"), [("Crawl", URL), ("BatchScrape", PAGES)])
def test_the_links_errors_and_cancelling_of_a_job(sdk, firecrawl, redis, kind, target):
    firecrawl.first_status = "scraping"
    job = sdk(f"start{kind}", target)
    first_page = sdk(f"get{kind}Status", job["id"], {"autoPaginate": False})

    assert job["url"].startswith(f"{sdk.url}/v2/")
    assert first_page["next"] == f"{job['url']}?skip=2"
    assert sdk(f"get{kind}Errors", job["id"])["robotsBlocked"] == [f"{URL}robots"]
    assert sdk(f"cancel{kind}", job["id"], key=OTHER_KEY)["code"] == "JOB_NOT_FOUND"
    assert sdk(f"cancel{kind}", job["id"]) is True
    wait_for(lambda: (redis.leases(), redis.credits()) == (0, (3, 0)), "the charge")


@pytest.mark.parametrize(
    ("start", "target", "kind"),
    [("startCrawl", URL, "crawl"), ("startBatchScrape", PAGES, "batch")],
)
def test_a_watcher_follows_its_own_job(sdk, firecrawl, start, target, kind):
    watched = (sdk(start, target)["id"], {"kind": kind})

    assert sdk("watcher", *watched) == {"documents": PAGES, "status": "completed"}
    assert sdk("watcher", *watched, key=OTHER_KEY) == {"documents": [], "status": "failed"}
    assert sum("upgrade" in seen.headers for seen in firecrawl.seen) == 1
