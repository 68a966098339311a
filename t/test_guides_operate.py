"""The checklist for going live, and what to do when an alert fires, as they stand in the manual."""

import json
import re
import shutil

import pytest
import yaml

from harness.client import connect
from harness.dns import Dns
from harness.egress import Connection, head, verdict
from harness.events import Listener
from harness.json_backend import JsonBackend
from harness.receiver import ALLOW, Receiver, is_signed
from harness.system import ROOT, free_port, wait_for

GO_LIVE, ALERTS = "docs/guides/go-live.md", "docs/guides/alerts.md"
RULES = yaml.safe_load((ROOT / "conf/monitoring/alerts.yml").read_text())["groups"][0]["rules"]

# Every machine of the page becomes a server of the test's own.
MACHINES = {
    "listen 8080": "listen 127.0.0.1:8080",
    "10.0.0.20": "127.0.0.1",
    "10.0.0.2;": "127.0.0.1:5353;",
    "10.0.0.3;": "127.0.0.3;",
    "10.0.0.4": "127.0.0.1",
    "10.0.0.5": "127.0.0.1",
    "10.0.0.6:8080": "127.0.0.1:8081",
    "10.0.0.11:3000": "127.0.0.1:3001",
    "10.0.0.12:3000": "127.0.0.1:3002",
}


class Service:
    """The machines around the nodes. Redis has the page's settings and the least permissions."""

    def __init__(self, open_guide, start_redis, running):
        settings = re.search(
            r"redis.conf`:\s*```text\n(.*?)```", (ROOT / GO_LIVE).read_text(), re.S
        )
        self.redis = start_redis(*re.sub(r"^\b", "--", settings[1], flags=re.M).split())
        self.permit()
        self.scrapers = [running(JsonBackend()), running(JsonBackend())]
        self.answer(lambda seen: {"page": seen.json["url"]})
        self.receiver, self.open_guide = running(Listener()), open_guide
        self.ports = {6379: self.redis.port, 9000: self.receiver.port, 5353: running(Dns()).port}
        self.ports |= {3001: self.scrapers[0].port, 3002: self.scrapers[1].port, 8081: free_port()}

    def permit(self):
        [acl] = re.findall(r"^ACL SETUSER[^`]*", (ROOT / "docs/redis.md").read_text(), re.M)
        self.redis.client.execute_command(*acl.split())

    def answer(self, function):
        for scraper in self.scrapers:
            scraper.answer = function

    def _open(self, ports, replace):
        node = self.open_guide(GO_LIVE, ports=self.ports | ports, replace=MACHINES | replace)
        assert not any("10.0.0." in block.text for block in node.blocks)
        (node.gate.directory / "redis.password").write_text("PASSWORD\n")
        (node.gate.directory / "log/error.log").symlink_to("../error.log")
        return node

    def first_node(self, replace=()):
        node = self._open({}, dict(replace))
        node.follow("Make the secrets", "Configure each node")
        return node

    def second_node(self, first):
        spool = {"/var/spool/scrapegate": str(first.gate.directory / "spool")}
        node = self._open({8080: self.ports[8081]}, spool)
        for name in ("admin.token", "metrics.token", "events.secret"):
            shutil.copy(first.gate.directory / name, node.gate.directory)
        node.follow("Configure each node")
        return node


@pytest.fixture
def service(open_guide, start_redis, running):
    return Service(open_guide, start_redis, running)


def admin(node, path):
    token = (node.gate.directory / "admin.token").read_text().strip()
    return node.gate.get(f"/scrapegate/admin/{path}", None, {"Authorization": f"Bearer {token}"})


def wait_for_status(node, what, holds):
    wait_for(lambda: holds(admin(node, "status").json), what)


def test_go_live(service):
    first = service.first_node()
    second = service.second_node(first)
    wait_for_status(first, "both", lambda s: len(s["nodes"]) == s["jobs"]["runners"] == 2)

    first.follow("Check it")
    key, job = first.environment["SCRAPEGATE_KEY"], first.environment["JOB"]
    seen = [seen for scraper in service.scrapers for seen in scraper.seen]
    proxies = {int(one.headers["x-egress-proxy"].rpartition(":")[2]) for one in seen}
    assert len(seen) == 5 and proxies == {first.ports[3128], second.ports[3128]}
    service.receiver.wait("shop", "job.finished")
    secret = (first.gate.directory / "events.secret").read_text().strip()
    assert is_signed(service.receiver.accepted[0], secret)
    ledger = "".join(node.gate.log("log/ledger.json") for node in (first, second))
    assert sum(json.loads(line)["cost"] for line in ledger.splitlines()) == 5

    [prometheus] = [yaml.safe_load(x.text) for x in first.blocks if x.language == "yaml"]
    [scrape] = prometheus["scrape_configs"]
    token = (first.gate.directory / scrape["authorization"]["credentials_file"]).read_text()
    assert f'job="{scrape["job_name"]}"' in RULES[0]["expr"]
    for node, target in zip((first, second), scrape["static_configs"][0]["targets"], strict=True):
        login = {"Authorization": f"Bearer {token.strip()}"}
        assert target == f"127.0.0.1:{node.gate.port}"
        assert b"scrapegate_runners 2" in node.gate.get(scrape["metrics_path"], None, login).body

    first.follow("Back up")
    for node in (first, second):
        node.run("systemctl stop scrapegate-runner")
    service.redis.client.flushall()
    shutil.rmtree(first.gate.directory / "spool/v1")
    shutil.rmtree(first.gate.directory / "spool/notes", ignore_errors=True)
    assert admin(first, "workspaces/shop").status == 404

    first.follow("Restore")
    wait_for(lambda: job.encode() in first.gate.get("/datasets/v3/snapshots", key).body, "the list")
    assert sum(row["credits"] for row in admin(second, "history").json["rows"]) == 5
    answer = second.gate.post({"url": "https://example.com/new"}, "/api/v1/scrape", key=key)
    assert answer.headers["x-credits-remaining"] == "9994"


def test_each_alert_names_its_section_and_that_has_commands():
    page = (ROOT / ALERTS).read_text()
    sections = dict(re.findall(r"^### (\w+)\n(.*?)(?=^##|\Z)", page, re.M | re.S))

    assert sorted(sections) == sorted(rule["alert"] for rule in RULES)
    for rule in RULES:
        assert rule["annotations"]["runbook"] == f"{ALERTS}#{rule['alert'].lower()}"
        assert "```sh" in sections[rule["alert"]]


class OnCall:
    """One node of the checklist, with the customer shop and the page about alerts."""

    def __init__(self, service):
        self.node = service.first_node({"spool=": f"{ALLOW} spool="})
        self.node.turn_to(ALERTS, {"10.0.0.4": "127.0.0.1"})
        self.gate, self.followed = self.node.gate, set()

        # A search that finds nothing must fail, also in the middle of a pipeline.
        self.node.environment["SHELLOPTS"] = "pipefail"
        self.node.follow("Begin here")
        self.node.run("scrapegate workspace create shop --plan starter")
        self.key = self.node.run("scrapegate key new shop").strip()

    def follow(self, *alerts):
        self.followed |= set(alerts)
        assert all(self.node.follow(*(f"Scrapegate{alert}" for alert in alerts)))

    def scrape(self, site, **fields):
        return self.gate.post({"url": f"https://{site}/", **fields}, "/api/v1/scrape", key=self.key)

    def trigger(self, *sites, query=""):
        inputs = [{"url": f"https://{site}/"} for site in sites]
        return self.gate.post(inputs, f"/datasets/v3/trigger?dataset_id=pages{query}", key=self.key)

    def wait_for_log(self, name, pattern):
        wait_for(lambda: re.search(pattern, self.gate.log(name)), pattern)

    def wait_for_problem(self, code):
        wait_for_status(self.node, code, lambda s: code in [x["code"] for x in s["problems"]])


def trouble_with_scrapes(service, call):
    def browse(seen):
        """The name server knows no name, and the proxy's port 25 is closed."""
        ticket = seen.headers["x-egress-proxy"]
        for target in ("gone.example:443", "gone.example:25"):
            with Connection(connect(call.node.ports[3128])) as proxy:
                proxy.write(head(f"CONNECT {target} HTTP/1.1", ticket))
                said.append(verdict(proxy.head()))
        return 500, {}

    said = []
    service.answer(browse)
    assert call.scrape("dead.example").status == 500
    assert said == ["502 NAME_NOT_RESOLVED", "403 PORT_CLOSED"]
    service.answer(lambda seen: {})
    for scraper in service.scrapers:
        scraper.delay = 60
    assert call.scrape("slow.example", timeoutMs=1000).code == "UPSTREAM_TIMEOUT"
    for scraper in service.scrapers:
        scraper.delay = 0
    call.wait_for_log("log/ledger.json", "UPSTREAM_TIMEOUT")
    call.follow("BackendIsFailing", "BackendServerIsFailing", "EgressIsFull", "EgressIsFailing")


def trouble_with_jobs(service, call, webhook):
    wait_for_status(call.node, "the runner", lambda status: status["jobs"]["runners"])
    service.receiver.script = [410] * 9
    call.gate.expect("is given up")
    assert call.trigger("a.example", query=f"&endpoint={webhook.url}").status == 200
    call.wait_for_log("runner.log", " d_.*the delivery has failed")
    call.wait_for_log("error.log", "is given up")
    call.follow("DeliveriesAreFailing", "EventsAreLost", "SpoolIsNearlyFull", "BacklogIsOld")

    service.answer(lambda seen: (502, {}))
    call.trigger(*(f"{n}.example" for n in range(9)))
    call.wait_for_problem("jobs_waiting")
    call.follow("JobsAreWaiting")

    service.redis.client.execute_command("ACL", "SETUSER", "gate", "-xreadgroup")
    call.gate.expect("refused a call", "claim")
    call.wait_for_problem("claims_failing")
    call.follow("ClaimsAreFailing", "HasNoRunner")
    service.permit()


def trouble_with_redis(service, call):
    call.gate.expect("is unavailable", "needs reconnecting", "is available")
    service.redis.stop()
    call.wait_for_log("error.log", "is unavailable")
    assert call.gate.get("/api/v1/status", "sk_not_cached").code == "GATE_UNAVAILABLE"
    call.wait_for_problem("gate_unavailable")
    call.follow("IsUnavailable")
    service.redis.start()
    call.follow("WithoutRedis", "RedisIsUnsteady", "RedisIsSlow")


def test_the_commands_for_each_alert_find_its_cause(service, running):
    call = OnCall(service)
    call.gate.expect("token was refused")
    assert call.gate.get("/scrapegate/metrics", None).status == 401

    trouble_with_scrapes(service, call)
    call.follow(
        "Down", "MemoryIsNearlyFull", "TokensAreGuessed", "CapacityIsReached", "SpoolIsAway"
    )
    trouble_with_jobs(service, call, running(Receiver(410)))
    trouble_with_redis(service, call)

    assert {f"Scrapegate{alert}" for alert in call.followed} == {rule["alert"] for rule in RULES}
