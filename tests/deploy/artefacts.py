"""The files under deploy/, as the tests and checks read them."""

import json
import subprocess
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
CHART = ROOT / "deploy/helm/ngram-worker"
COMPOSE = ROOT / "deploy/compose"

MINIMAL_CONFIG = {
    "kafka": {"bootstrap_servers": "kafka:9092", "group_id": "tagger"},
    "input": {"topics": ["documents"]},
    "output": {"topic": "documents.tagged"},
    "classifiers": {"language": {"model": "builtin:language"}},
}


def run(*command, **options):
    """Standard output; a failure shows both streams."""
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command[0]} failed:\n{done.stdout[-4000:]}{done.stderr[-4000:]}"
    return done.stdout


def alert_rules():
    groups = yaml.safe_load((CHART / "monitoring/alerts.yaml").read_text())["groups"]
    return {rule["alert"]: rule for group in groups for rule in group["rules"]}


def dashboard():
    return json.loads((CHART / "monitoring/dashboard.json").read_text())


def dashboard_queries(**variables):
    """(panel title, query) with Grafana's variables filled in."""
    variables = {"namespace": ".*", "job": "tagger", "classifier": ".*", "__rate_interval": "1m"} | variables
    for panel in dashboard()["panels"]:
        for target in panel.get("targets", []):
            query = target["expr"]
            for name, value in variables.items():
                query = query.replace(f"${name}", value)
            yield panel["title"], query


def train_model(path):
    """A small model that tells `billing` from `login`."""
    from worker import Classifier

    billing = ["refund my invoice", "the invoice was charged twice", "refund the payment", "payment charged"]
    login = ["reset my password", "password does not work", "cannot sign in to the account", "account locked"]
    Classifier.train(billing + login, ["billing"] * 4 + ["login"] * 4).save(path)
    return path
