import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.cluster.records import unique
from tests.cluster.waiting import wait_until
from tests.service.texts import small_model
from worker.service.health import Health
from worker.service.loop import Worker
from worker.service.metrics import Metrics
from worker.settings.loading import parse_settings


@pytest.fixture
def model_file(tmp_path):
    small_model().save(tmp_path / "topic.ngm")
    return tmp_path / "topic.ngm"


@pytest.fixture
def config(kafka_section, new_topic, model_file):
    """The settings of a worker with one small classifier, as a dict to change."""
    return {
        "kafka": kafka_section(commit_interval_seconds=0.05),
        "input": {"topics": [new_topic()]},
        "output": {"topic": unique("tagged"), "dead_letter_topic": unique("dead")},
        "classifiers": {"topic": {"model": str(model_file)}},
    }


class WorkerThread:
    """The real loop inside the test's process, which spares the second that a new one takes to start."""

    def __init__(self, config, check_topics):
        self.health, self._metrics, self._stop = Health(60), Metrics(), threading.Event()
        worker = Worker(parse_settings(config), self.health, self._metrics, self._stop, check_topics)
        self._running = ThreadPoolExecutor(1).submit(worker.run)

    def metric(self, name, **labels):
        return self._metrics.registry.get_sample_value(f"ngram_worker_{name}", labels)

    def wait_until(self, condition):
        wait_until(lambda: (self._running.done() and self._running.result()) or condition())

    def stop(self):
        self._stop.set()
        self._running.result(60)


@pytest.fixture
def run_worker(cluster):
    workers = []

    def run(config):
        workers.append(worker := WorkerThread(config, cluster.real))
        worker.wait_until(lambda: not worker.health.why_not_ready())
        return worker

    yield run
    for worker in workers:
        worker.stop()
