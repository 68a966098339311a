"""The metrics, alerts and dashboard, as Prometheus's own tool reads them."""

import json
import subprocess

import yaml

from harness.gate import TOKENS
from harness.system import ROOT

MONITORING = ROOT / "conf/monitoring"


def promtool(*arguments, **options):
    result = subprocess.run(["promtool", *arguments], capture_output=True, **options)
    return result.returncode, (result.stdout + result.stderr).decode()


def test_the_metrics_are_well_formed(admin):
    admin.gate.get()
    token = {"Authorization": f"Bearer {TOKENS['metrics']}"}
    text = admin.gate.get("/scrapegate/metrics", None, token).body

    assert b"scrapegate_redis_up 1" in text and promtool("check", "metrics", input=text) == (0, "")


def test_an_outage_raises_its_alert_and_no_other(tmp_path):
    name = "ScrapegateWithoutRedis"
    firing = f'ALERTS{{alertname="{name}",alertstate="firing",severity="critical"}}'
    case = {
        "interval": "1m",
        "input_series": [{"series": "scrapegate_redis_up", "values": "1 1 0 0 0"}],
        "promql_expr_test": [
            {"expr": "ALERTS", "eval_time": "1m", "exp_samples": []},
            {"expr": "ALERTS", "eval_time": "4m", "exp_samples": [{"labels": firing, "value": 1}]},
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
