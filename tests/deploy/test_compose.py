import shutil

import yaml

from tests.deploy.artefacts import CHART, COMPOSE, run
from worker.settings.loading import load_settings

SERVICES = yaml.safe_load((COMPOSE / "compose.yaml").read_text())["services"]


def test_ports_are_on_loopback_only():
    ports = [port for service in SERVICES.values() for port in service.get("ports", [])]
    assert ports and all(port.startswith("127.0.0.1:") for port in ports)


def test_mounted_files_exist():
    sources = [
        volume.partition(":")[0] for service in SERVICES.values() for volume in service.get("volumes", [])
    ]
    files = [source for source in sources if source.startswith(".")]
    assert files and [file for file in files if not (COMPOSE / file).is_file()] == []


def test_settings_load_and_fit_the_stack():
    settings = load_settings(COMPOSE / "worker.yaml", {})
    assert (
        f"://{settings.kafka.bootstrap_servers}"
        in SERVICES["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
    )
    assert (
        f"in {' '.join([*settings.input.topics, settings.feedback.topic])};"
        in SERVICES["topics"]["command"][0]
    )


def test_prometheus_accepts_its_configuration(program, tmp_path):
    for file in (COMPOSE / "prometheus.yaml", CHART / "monitoring/alerts.yaml"):
        shutil.copy(file, tmp_path)
    assert "1 rule files found" in run(program("promtool"), "check", "config", tmp_path / "prometheus.yaml")
