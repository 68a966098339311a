"""The metrics, alerts and dashboard, as Prometheus's own tool reads them."""

import json
import subprocess

import pytest
import yaml

from harness.gate import TOKENS
from harness.jobs import urls
from harness.system import ROOT
from harness.work import Worker

MONITORING = ROOT / "conf/monitoring"


def promtool(*arguments, **options):
    result = subprocess.run(["promtool", *arguments], capture_output=True, **options)
    return result.returncode, (result.stdout + result.stderr).decode()


def test_the_metrics_are_well_formed(start_jobs):
    acme = start_jobs(runner=False)
    worker = Worker(acme.gate)
    acme.trigger(urls(1))
    worker.report(*worker.claim(), {"waiting": 1})
    token = {"Authorization": f"Bearer {TOKENS['metrics']}"}
    text = acme.gate.get("/scrapegate/metrics", None, token).body

    assert b"scrapegate_redis_up 1" in text and b"scrapegate_waiting_jobs 1" in text
    assert promtool("check", "metrics", input=text) == (0, "")


# One sample a minute: all is well for 20 minutes, and then is not.
HEALTHY = {
    "redis_up": "1x40",
    'backend_tries_total{server="a",class="2xx"}': "0+6000x40",
    'backend_tries_total{server="a",class="5xx"}': "0+60x40",
    'backend_tries_total{server="b",class="2xx"}': "0+60x20 1200x20",
    'backend_tries_total{server="b",class="4xx"}': "0+60x20 1200x20",
    'egress_connections_total{status="PASSED"}': "0+600x40",
    'egress_connections_total{status="TICKET_REQUIRED"}': "0+900x40",
    'egress_connections_total{status="PRIVATE_ADDRESS"}': "0+900x40",
    'egress_connections_total{status="NAME_NOT_RESOLVED"}': "0+300x40",
    "runners": "2x40",
    "claims_failing": "0x40",
    "backlog_age_seconds": "5x40",
    'waiting_jobs_by_reason{code="STORAGE_EXCEEDED"}': "3x40",
    "failed_deliveries_total": "0x10 1x30",
    "spool_up": "1x40",
    "spool_free_bytes": "50x40",
    "spool_size_bytes": "100x40",
}
SICK = 'backend_tries_total{{server="b",class="{}"}}'
EGRESS = 'egress_connections_total{{status="{}"}}'
TROUBLES = [
    ("WithoutRedis", "critical", "redis_up", "1x20 0x20"),
    ("BackendServerIsFailing", "warning", SICK.format("5xx"), "0x9 99x10 99+60x20"),
    ("BackendServerIsFailing", "warning", SICK.format("error"), "0x20 0+2x20"),
    ("EgressIsFull", "warning", EGRESS.format("PROXY_BUSY"), "0x9 9x10 9+1x20"),
    ("EgressIsFailing", "warning", EGRESS.format("PASSED"), "0+600x20 12000x20"),
    ("EgressIsFailing", "warning", EGRESS.format("TARGET_TIMEOUT"), "0x20 0+400x20"),
    ("HasNoRunner", "critical", "runners", "2x10 0 2x9 0x20"),
    ("ClaimsAreFailing", "critical", "claims_failing", "0x20 1x20"),
    ("BacklogIsOld", "warning", "backlog_age_seconds", "0x20 0+60x20"),
    ("JobsAreWaiting", "warning", 'waiting_jobs_by_reason{code="X"}', "1x10 stale _x9 1x20"),
    ("DeliveriesAreFailing", "warning", "failed_deliveries_total", "0x20 0+1x20"),
    ("EventsAreLost", "critical", 'failed_events_total{receiver="operator"}', "0x20 0 1x19"),
    ("SpoolIsNearlyFull", "warning", "spool_free_bytes", "50x20 10x20"),
    ("SpoolIsAway", "critical", "spool_up", "1x20 0x20"),
]


@pytest.mark.parametrize(("name", "severity", "metric", "values"), TROUBLES)
def test_a_trouble_raises_its_alert_and_no_other(tmp_path, name, severity, metric, values):
    alerts = 'count by (alertname, severity) (ALERTS{alertstate="firing"})'
    firing = {"labels": f'{{alertname="Scrapegate{name}",severity="{severity}"}}', "value": 1}
    series = (HEALTHY | {metric: values}).items()
    case = {
        "interval": "1m",
        "input_series": [{"series": f"scrapegate_{m}", "values": v} for m, v in series],
        "promql_expr_test": [
            *({"expr": alerts, "eval_time": f"{n}m", "exp_samples": []} for n in range(21)),
            {"expr": alerts, "eval_time": "40m", "exp_samples": [firing]},
        ],
    }
    test = {"rule_files": [str(MONITORING / "alerts.yml")], "tests": [case]}
    (tmp_path / "test.yml").write_text(yaml.dump(test))

    status, output = promtool("test", "rules", tmp_path / "test.yml")

    assert status == 0, output


def test_the_dashboards_queries_parse(tmp_path):
    panels = json.loads((MONITORING / "dashboard.json").read_text())["panels"]
    queries = [t["expr"].replace("$__rate_interval", "5m") for p in panels for t in p["targets"]]
    rules = [{"record": f"query{n}", "expr": query} for n, query in enumerate(queries)]
    (tmp_path / "rules.yml").write_text(yaml.dump({"groups": [{"name": "all", "rules": rules}]}))

    status, output = promtool("check", "rules", tmp_path / "rules.yml")

    assert status == 0 and f"{len(queries)} rules found" in output
