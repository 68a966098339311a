"""What a node says about itself: its version, and the API's lines in the debug log."""

import re

from harness.admin import OPERATING, Admin, tool
from harness.gate import TOKENS
from harness.system import ROOT, wait_for

HEADER = (ROOT / "src/core/base/sg_version.h").read_text()
(VERSION,) = re.findall(r'#define SG_VERSION "(.+)"', HEADER)


def test_health_has_the_version_in_a_header_only(start):
    answer = Admin(start(server=OPERATING), None).get("/health")

    assert (answer.status, answer.headers["x-scrapegate-version"]) == (200, VERSION)
    assert answer.json == {"status": "ok", "store": "memory"}


def test_health_has_the_version_in_an_outage(start_operated, redis):
    admin = Admin(start_operated(), None)
    admin.gate.expect("Redis at")
    redis.stop()
    wait_for(lambda: admin.get("/health").status == 503, "the outage")

    answer = admin.get("/health")

    assert (answer.status, answer.headers["x-scrapegate-version"]) == (503, VERSION)
    assert answer.json == {"status": "unavailable", "store": "redis"}


def test_the_tool_shows_the_version_of_the_gate(start):
    shown = tool(start(server=OPERATING), "health --json")

    assert shown == {"status": "ok", "store": "memory", "version": VERSION}


def test_metrics_have_the_version(start):
    token = {"Authorization": f"Bearer {TOKENS['metrics']}"}

    lines = start(server=OPERATING).get("/scrapegate/metrics", None, token).body.decode()

    assert "# TYPE scrapegate_build_info gauge" in lines.splitlines()
    assert f'scrapegate_build_info{{version="{VERSION}"}} 1' in lines.splitlines()


def test_the_debug_log_has_routes_and_answers_but_no_paths(start):
    gate = start(server=OPERATING, debug=True)
    gate.expect("token was refused")

    Admin(gate).get("/workspaces/acme")
    Admin(gate).get("/private")
    Admin(gate, None).get("/plans")
    gate.get("/scrapegate/usage")

    assert re.findall(r"scrapegate: api (.*)", gate.log("debug.log")) == [
        'route: GET "workspaces/*", role: admin',
        "answer: 200 PASSED",
        "route: none, role: admin",
        "answer: 404 NOT_FOUND",
        'route: GET "plans", role: anyone',
        "answer: 401 TOKEN_INVALID",
        'route: GET "", role: not checked',
        "answer: 200 PASSED",
    ]
