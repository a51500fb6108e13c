import re

import pytest
import yaml

from tests.deploy.artefacts import ROOT, alert_rules, dashboard, dashboard_queries, run
from worker.service.metrics import Metrics

RULE_TESTS = ROOT / "deploy/monitoring/alerts.test.yaml"
SELECTOR = re.compile(r"(ngram_worker_\w+)(?:\{(.*?)\})?")
SUFFIXES = {"counter": ["_total"], "histogram": ["_bucket", "_sum", "_count"], "gauge": [""]}


@pytest.fixture(scope="module")
def exported():
    """The name of each series that a worker can export."""
    families = Metrics().registry.collect()
    return {family.name + suffix for family in families for suffix in SUFFIXES[family.type]}


def test_every_metric_that_is_used_exists(exported):
    queries = [query for _, query in dashboard_queries()]
    queries += [variable["query"] for variable in dashboard()["templating"]["list"]]
    queries += [rule["expr"] for rule in alert_rules().values()]
    queries += [(ROOT / "docs" / page).read_text() for page in ("operations.md", "runbook.md")]
    used = {name for query in queries for name, _ in SELECTOR.findall(query)}
    # The process's own metrics come from /proc, which only Linux has.
    if not any("_process_" in name for name in exported):
        used = {name for name in used if "_process_" not in name}
    assert used and used - exported == set()


def test_dashboard_queries_parse(program, tmp_path):
    rules = [
        {"record": f"query{number}", "expr": query} for number, (_, query) in enumerate(dashboard_queries())
    ]
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump({"groups": [{"name": "dashboard", "rules": rules}]}))
    assert "SUCCESS" in run(program("promtool"), "check", "rules", tmp_path / "rules.yaml")


def test_alerts_fire_when_they_should_and_only_then(program):
    assert "SUCCESS" in run(program("promtool"), "test", "rules", RULE_TESTS)


@pytest.mark.parametrize("name", alert_rules())
def test_alert_is_tested_documented_and_fit_for_the_chart(name):
    cases = [
        case
        for test in yaml.safe_load(RULE_TESTS.read_text())["tests"]
        for case in test.get("alert_rule_test", [])
    ]
    assert any(case["alertname"] == name and case.get("exp_alerts") for case in cases)
    assert f"\n### {name}\n" in (ROOT / "docs/runbook.md").read_text()
    expression = alert_rules()[name]["expr"]
    assert all('job=~".+"' in labels for _, labels in SELECTOR.findall(expression))
    assert re.search(r"[<>] [0-9.]+\s*$", expression)
