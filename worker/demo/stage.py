"""A worker on an in-process cluster, and the clients that talk to it."""

import json
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

from worker.broker.clients import connect
from worker.broker.embedded import embedded_cluster
from worker.broker.port import NewTopic, Producer, Reader, Record
from worker.broker.topics import ensure_topics, partitions_of
from worker.errors import WorkerError
from worker.service.health import Health, serving
from worker.service.logs import configure_logs
from worker.service.loop import Worker
from worker.service.metrics import NAMESPACE, Metrics
from worker.settings.loading import parse_settings

DOCUMENTS, TAGGED, DEAD, FEEDBACK = "documents", "documents.tagged", "documents.dead", "documents.feedback"
LEARNER = "team"

_PATIENCE_SECONDS = 300  # The first run compiles the kernels.


@dataclass
class Stage:
    bootstrap_servers: str
    metrics_address: str
    _producer: Producer
    _reader: Reader
    _metrics: Metrics
    _worker: Future[None]

    def tag(self, values: Sequence[bytes]) -> Record:
        """Send values, wait for all their results and dead letters, and return the last."""
        self._send(DOCUMENTS, values)
        missing = len(values)
        last: list[Record] = []

        def all_arrived() -> bool:
            nonlocal missing
            if batch := self._reader.poll(0.1):
                missing -= len(batch)
                last[:] = [batch[len(batch) - 1]]
            return missing <= 0

        self.wait_until(all_arrived)
        return last[0]

    def teach(self, text: str, label: str) -> None:
        """Send feedback, and wait until the worker has learned it."""
        labels = {"classifier": LEARNER, "outcome": "learned"}
        before = self._metrics.registry.get_sample_value(f"{NAMESPACE}_lessons_total", labels)
        self._send(FEEDBACK, [json.dumps({"text": text, "label": label}).encode()])
        self.wait_until(
            lambda: self._metrics.registry.get_sample_value(f"{NAMESPACE}_lessons_total", labels) != before
        )

    def wait_until(self, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not condition():
            if self._worker.done():
                self._worker.result()
            if time.monotonic() > deadline:
                raise WorkerError("the demo's worker does not answer")
            time.sleep(0.001)

    def _send(self, topic: str, values: Sequence[bytes]) -> None:
        # Keys spread a burst over the partitions, each of which holds only 5 MiB.
        self._producer.send(topic, [b"%d" % number for number in range(len(values))], values)
        self._producer.confirm()


@contextmanager
def running_worker(examples: Mapping[str, Sequence[str]]) -> Iterator[Stage]:
    with ExitStack() as stack:
        bootstrap_servers = stack.enter_context(embedded_cluster())
        settings = parse_settings(
            {
                "kafka": {
                    "bootstrap_servers": bootstrap_servers,
                    "group_id": "demo",
                    # The cluster takes three seconds to form a group of the classic kind.
                    "properties": {"group.protocol": "consumer", "fetch.wait.max.ms": 10},
                },
                "input": {"topics": [DOCUMENTS]},
                "output": {"topic": TAGGED, "shape": "enriched", "dead_letter_topic": DEAD},
                "classifiers": {
                    "language": {"model": "builtin:language"},
                    "support": {"model": "builtin:support"},
                    LEARNER: {"examples": examples, "learn": True},
                },
                "feedback": {"topic": FEEDBACK},
                "http": {"port": 0},
                "log": {"level": "error", "format": "text"},
            }
        )
        configure_logs(settings.log)
        broker = connect(settings.kafka)
        reader = stack.enter_context(closing(broker.reader()))
        producer = stack.enter_context(closing(broker.producer()))
        with closing(broker.admin()) as admin:
            ensure_topics(admin, [NewTopic(topic) for topic in (DOCUMENTS, TAGGED, DEAD, FEEDBACK)])
            reader.assign({each: 0 for topic in (TAGGED, DEAD) for each in partitions_of(admin, topic)})

        health, metrics, stop = Health(settings.stall_seconds), Metrics(), threading.Event()
        address = stack.enter_context(serving(settings.http, health, metrics.registry))
        worker = Worker(settings, health, metrics, stop, check_topics=False)
        running = stack.enter_context(ThreadPoolExecutor(1, "loop")).submit(worker.run)
        stack.callback(stop.set)
        stage = Stage(bootstrap_servers, f"{address}/metrics", producer, reader, metrics, running)
        stage.wait_until(lambda: not health.why_not_ready())
        yield stage
