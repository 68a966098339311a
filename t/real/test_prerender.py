"""Real prerender and Chromium behind the gate; curl, Scrapy and prerender-node in front of it."""

import json
import subprocess
import sys
from urllib.parse import urlencode

import pytest
from scrapers import HERE, run_prerender

from harness.gate import KEY, accounts
from harness.site import RETRY_AFTER, Site
from harness.system import ROOT

PRESET = f"include {ROOT}/conf/presets/prerender.conf;"


@pytest.fixture(scope="module")
def prerender(tmp_path_factory):
    with run_prerender(tmp_path_factory.mktemp("prerender")) as port:
        yield port


@pytest.fixture
def urls(start_node, running, prerender):
    gate = start_node(
        backend=prerender,
        accounts=accounts(concurrency=2),
        mode=None,
        server=f"scrapegate_private_targets allow; {PRESET}",
    )
    return f"http://127.0.0.1:{gate.port}", f"http://127.0.0.1:{running(Site()).port}"


def curl(url, *options):
    command = ["curl", "-sS", "--include", "--compressed", "--noproxy", "*", *options, url]
    head, _, body = subprocess.check_output(command, timeout=90).partition(b"\r\n\r\n")
    return head.decode(), body


def test_curl_gets_a_rendered_page_only_with_a_key(urls):
    url = "{}/render?url={}/page".format(*urls)

    head, body = curl(url, "-H", f"Authorization: Bearer {KEY}")

    assert head.startswith("HTTP/1.1 200") and b"made at /page</p>" in body
    assert b"made at /a</p>" in curl("{}/{}/a".format(*urls), "-H", f"X-Api-Key: {KEY}")[1]
    assert json.loads(curl(url)[1])["error"]["code"] == "API_KEY_MISSING"


def test_prerender_passes_on_a_sites_refusal_which_is_free_and_obeyed(
    start_node, running, prerender, redis
):
    gate = start_node(
        backend=prerender,
        accounts=accounts(monthly_credits=100),
        mode=None,
        http="scrapegate_target_limit * wait=0;",
        server=f"scrapegate_private_targets allow; {PRESET}",
    )
    site = f"/render?url=http://127.0.0.1:{running(Site()).port}"

    answers = [gate.get(site + path) for path in ("/page", "/status/403", "/status/429", "/page")]

    assert [answer.status for answer in answers] == [200, 403, 429, 429]
    assert redis.credits() == (1, 0) and answers[-1].code == "TARGET_BUSY"
    assert RETRY_AFTER / 2 < int(answers[-1].headers["retry-after"]) <= RETRY_AFTER


def test_the_middleware_gives_a_crawler_the_rendered_page(urls):
    gate, site = urls
    command = [
        "node",
        HERE / "middleware.js",
        gate,
        KEY,
        site.removeprefix("http://"),
        "/a?b=c%20d",
    ]

    assert b"made at /a</p>" in subprocess.check_output(command, timeout=90)


def test_a_url_that_prerender_reads_as_another_hosts_is_refused(start, running, prerender):
    gate = start(backend=prerender, mode=None, server=PRESET)
    site = f"127.0.0.1:{running(Site()).port}"

    for url in (f"http://{site}%2F@a.test/", f"http://a.test#@{site}/"):
        query = f"/render?{urlencode({'url': url})}"
        assert b"made at /" in curl(f"http://127.0.0.1:{prerender}{query}")[1]
        assert gate.get(query).code == "VALIDATION_FAILED"


def test_a_page_that_would_compress_to_little_is_still_cut(urls):
    head, body = curl("{}/render?url={}/huge".format(*urls), "-H", f"X-Api-Key: {KEY}")

    assert len(body) == 10485760 and "X-Response-Truncated: true" in head


def test_scrapy_within_its_plan_gets_every_page(urls, tmp_path):
    arguments = {"gate": urls[0], "site": urls[1], "key": KEY, "pages": 8}
    command = [sys.executable, "-m", "scrapy", "runspider", HERE / "spider.py", "-o", "out.json"]
    command += ["-s", "CONCURRENT_REQUESTS=2", *(f"-a{n}={v}" for n, v in arguments.items())]

    subprocess.run(command, cwd=tmp_path, check=True, timeout=180)

    texts = [item["text"] for item in json.loads((tmp_path / "out.json").read_text())]
    assert sorted(texts) == [f"made at /page/{n}" for n in range(8)]
