"""A real Prometheus scrapes two workers under load, and answers every query of the dashboard.

Needs prometheus and a real broker: pytest tests/deploy/check_prometheus.py
"""

import json
import math
from urllib.parse import urlencode

import yaml

from tests.cluster.records import unique, write
from tests.cluster.waiting import free_ports, wait_until
from tests.deploy.artefacts import CHART, alert_rules, dashboard_queries, train_model
from tests.deploy.servers import background, fetch

DOCUMENTS = [b"refund my invoice", b'{"text": "reset my password"}', b"12345"] * 300 + [b"{broken"]


def test_every_query_returns_data(program, real_cluster, kafka_section, new_topic, start_worker, tmp_path):
    source, feedback = new_topic(4), new_topic(2)
    model = str(train_model(tmp_path / "queue.ngm"))
    settings = {
        "kafka": kafka_section(),
        "input": {"topics": [source]},
        "output": {"topic": unique("tagged")},
        "classifiers": {"fixed": {"model": model}, "learning": {"model": model, "learn": True}},
        "feedback": {"topic": feedback},
    }
    workers = [start_worker(settings).wait_ready() for _ in range(2)]
    targets = [f"127.0.0.1:{worker.port}" for worker in workers]
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "2s"},
        "rule_files": [str(CHART / "monitoring/alerts.yaml")],
        "scrape_configs": [{"job_name": "tagger", "static_configs": [{"targets": targets}]}],
    }
    (tmp_path / "prometheus.yaml").write_text(yaml.safe_dump(config))
    address = f"127.0.0.1:{free_ports(1)[0]}"

    def api(path, **parameters):
        return json.loads(fetch(f"http://{address}/api/v1/{path}?{urlencode(parameters)}"))["data"]

    def numbers(query):
        values = (float(series["value"][1]) for series in api("query", query=query)["result"])
        return list(filter(math.isfinite, values))

    queries = dict(dashboard_queries(__rate_interval="15s"))
    unanswered = [*dashboard_queries(__rate_interval="15s")]

    def all_answered_under_load():
        write(real_cluster.bootstrap, source, DOCUMENTS, [str(key).encode() for key in range(len(DOCUMENTS))])
        example = {"text": f"refund invoice {unique('n')}", "label": "billing"}
        write(real_cluster.bootstrap, feedback, [json.dumps(example).encode()])
        unanswered[:] = [(title, query) for title, query in unanswered if not numbers(query)]
        return not unanswered and len(numbers("rate(ngram_worker_batch_records_sum[15s]) > 0")) == 2

    def rules():
        return [rule for group in api("rules")["groups"] for rule in group["rules"]]

    with background(
        tmp_path / "prometheus.log",
        program("prometheus"),
        f"--config.file={tmp_path}/prometheus.yaml",
        f"--storage.tsdb.path={tmp_path}/data",
        f"--web.listen-address={address}",
    ):
        wait_until(lambda: fetch(f"http://{address}/-/ready"), "Prometheus")
        wait_until(all_answered_under_load, lambda: f"data for {unanswered}")
        wait_until(lambda: numbers("stddev(ngram_worker_journal_offset) == 0"), "one journal offset")
        assert numbers(queries["Ready replicas"]) == [2]
        assert numbers(queries["Replicas agree"]) == [1]
        wait_until(
            lambda: all(rule["health"] == "ok" for rule in rules()), lambda: f"healthy rules: {rules()}"
        )
        assert {rule["name"] for rule in rules() if rule["state"] != "firing"} == set(alert_rules())
