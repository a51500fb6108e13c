import json
import logging
import signal
import socket
import subprocess
import sys
import urllib.error
import urllib.request

import pytest

from tests.cluster.waiting import free_ports
from worker.errors import WorkerError
from worker.service.cpus import usable_cpus
from worker.service.health import Health, serving
from worker.service.logs import JsonFormatter, TextFormatter
from worker.service.metrics import Metrics
from worker.settings.schema import HttpSettings

STUCK_LOOP = """
import sys, threading
from worker.service.health import Health
from worker.service.watchdog import supervise

def stuck():
    health.beat()
    health.takes_work = True
    print("stuck", flush=True)
    threading.Event().wait()

health = Health(float(sys.argv[1]))
supervise(stuck, threading.Event(), health, shutdown_seconds=0.2)
"""


@pytest.mark.parametrize(("stall_seconds", "reason"), [(1, "has stood still"), (600, "Shutdown took longer")])
def test_the_watchdog_ends_a_stuck_loop(stall_seconds, reason):
    command = [sys.executable, "-c", STUCK_LOOP, str(stall_seconds)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        process.stdout.readline()
        if "Shutdown" in reason:
            process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 1
        assert reason in process.stderr.read()


def test_without_kafka_it_is_live_but_not_ready_and_stops_cleanly(model_file, start_worker):
    worker = start_worker(
        {
            "kafka": {
                "bootstrap_servers": f"127.0.0.1:{free_ports(1)[0]}",
                "group_id": "g",
                "timeout_seconds": 300,
            },
            "input": {"topics": ["in"]},
            "output": {"topic": "out"},
            "classifiers": {"topic": {"model": str(model_file)}},
        }
    )
    worker.wait_until(lambda: worker.get("/readyz") == (503, "waiting for Kafka\n"))
    assert worker.get("/livez")[0] == 200
    assert worker.stop() == 0


def test_health_pages():
    def statuses():
        found = []
        for path in ("/livez", "/readyz", "/metrics", "/other"):
            try:
                with direct.open(address + path) as response:
                    found.append(response.status)
            except urllib.error.HTTPError as error:
                found.append(error.code)
        return found

    health, direct = Health(600), urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with serving(HttpSettings(port=0), health, Metrics().registry) as address:
        assert statuses() == [200, 503, 200, 404]
        health.beat()
        health.waiting_for = None
        assert statuses() == [200, 200, 200, 404]
        health.stall_seconds = 0
        assert statuses() == [503, 503, 200, 404]


def test_a_taken_port_names_the_setting():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(WorkerError, match=r"http\.port"):
        serving(HttpSettings(port=taken.getsockname()[1]), Health(1), Metrics().registry).__enter__()


def test_a_log_entry_is_one_harmless_line():
    record = logging.makeLogRecord({"msg": "a\nb", "levelname": "INFO", "topic": "\x1b[2J"})
    assert json.loads(JsonFormatter().format(record))["topic"] == "\x1b[2J"
    assert TextFormatter().format(record).endswith(r"a\nb  topic=\x1b[2J")


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, 8),
        ({"cpu.max": "max 100000"}, 8),
        ({"cpu.max": "250000 100000"}, 2),
        ({"cpu.max": "50000 100000"}, 1),
        ({"cpu/cpu.cfs_quota_us": "300000", "cpu/cpu.cfs_period_us": "100000"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 8),
    ],
)
def test_threads_follow_the_cpu_quota(tmp_path, monkeypatch, files, expected):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(8), raising=False)
    (tmp_path / "cpu").mkdir()
    for name, content in files.items():
        (tmp_path / name).write_text(content + "\n")
    assert usable_cpus(tmp_path) == expected
