"""The Firecrawl SDK in front of the preset, with a stand-in behind it."""

import json
import subprocess
from pathlib import Path

import pytest

from harness.gate import KEY, WRONG_KEY, accounts
from harness.json_backend import JsonBackend
from harness.system import ROOT


@pytest.fixture
def firecrawl(running):
    return running(JsonBackend())


@pytest.fixture
def sdk(start_node, firecrawl):
    gate = start_node(
        backend=firecrawl.port,
        accounts=accounts(monthly_credits=20),
        mode=None,
        server=f"include {ROOT}/conf/presets/firecrawl.conf;",
    )

    def call(method, *arguments, key=KEY):
        command = ["node", Path(__file__).with_name("firecrawl.mjs")]
        command += [f"http://127.0.0.1:{gate.port}", key, method, json.dumps(arguments)]
        return json.loads(subprocess.check_output(command, timeout=60))

    return call


def test_results_and_refusals_reach_the_program(sdk, firecrawl):
    firecrawl.answer = lambda seen: {"success": True, "data": {"markdown": seen.json["url"]}}

    assert sdk("scrape", "https://a.test/")["markdown"] == "https://a.test/"
    assert sdk("scrape", "https://a.test/", key=WRONG_KEY)["code"] == "API_KEY_INVALID"
    assert sdk("scrape", "https://a.test/", {"timeout": 999999}) == {
        "status": 400,
        "code": "VALIDATION_FAILED",
        "message": "timeout must be at most 180000.",
    }
    assert sdk("search", "a", {"limit": 20})["code"] == "CREDITS_EXHAUSTED"
    assert len(firecrawl.seen) == 1
