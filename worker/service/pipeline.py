"""Takes polled batches in order: documents to the tagger, and feedback to the learner."""

import logging
import time
from collections import Counter, deque
from collections.abc import Callable, Mapping
from dataclasses import fields

from worker.broker.port import Batch
from worker.broker.stream import Stream
from worker.engine.classifier import Classifier
from worker.messages.causes import RegistryOutage
from worker.service.dead_letter_office import DeadLetterOffice
from worker.service.learner import Learner
from worker.service.logs import Throttle
from worker.service.metrics import Metrics
from worker.service.tagger import Tagger, pick

log = logging.getLogger(__name__)

_SHORTEST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.25, 10


class Pipeline:
    def __init__(
        self,
        stream: Stream,
        tagger: Tagger,
        models: Callable[[], Mapping[str, Classifier]],
        feedback_topic: str | None,
        learner: Learner | None,
        dead_letters: DeadLetterOffice,
        metrics: Metrics,
    ) -> None:
        self._stream, self._tagger, self._models = stream, tagger, models
        self._feedback_topic, self._learner = feedback_topic, learner
        self._dead_letters, self._metrics = dead_letters, metrics
        self._waiting: deque[Batch] = deque()  # For the schema registry.
        self._pause_seconds = self._retry_at = 0.0
        self._warnings = Throttle(10)

    @property
    def is_paused(self) -> bool:
        return bool(self._pause_seconds)

    def advance(self, batch: Batch) -> None:
        """Call after every poll, also an empty one: earlier batches may be due for another try."""
        if batch:
            self._count(batch)
            self._waiting.append(batch)
        if self._waiting and time.monotonic() >= self._retry_at:
            self._work_off()

    def before_commit(self) -> None:
        if self._learner:
            self._learner.intake.confirm()

    def drop(self) -> None:
        """After a failure: these batches will be polled again."""
        self._waiting.clear()
        if self._learner:
            self._learner.intake.abort()
        self._resume()

    def _work_off(self) -> None:
        try:
            while self._waiting:
                self._finish(self._waiting[0])
                self._waiting.popleft()
        except RegistryOutage as error:
            self._metrics.registry_errors.inc()
            if self._warnings.allows():
                log.warning("Pausing: %s", error)
            self._pause_seconds = min(
                2 * self._pause_seconds or _SHORTEST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS
            )
            self._retry_at = time.monotonic() + self._pause_seconds
            self._stream.pause(True)
        else:
            self._resume()

    def _resume(self) -> None:
        if self._pause_seconds:
            self._pause_seconds = self._retry_at = 0
            self._stream.pause(False)

    def _finish(self, batch: Batch) -> None:
        feedback, documents = self._split(batch)
        if documents:
            self._tagger.tag(documents, self._models())
        if feedback and self._learner:
            with self._metrics.stage["feedback"]:
                self._dead_letters.send(feedback, self._learner.submit(feedback))
        self._stream.finish(batch)

    def _split(self, batch: Batch) -> tuple[Batch, Batch]:
        """Into feedback and documents."""
        if all(partition.topic != self._feedback_topic for partition in batch.next_offsets):
            return Batch(), batch
        feedback = [row for row, topic in enumerate(batch.topics) if topic == self._feedback_topic]
        documents = [row for row, topic in enumerate(batch.topics) if topic != self._feedback_topic]
        return _select(batch, feedback), _select(batch, documents)

    def _count(self, batch: Batch) -> None:
        self._metrics.batch_records.observe(len(batch))
        topics = {partition.topic for partition in batch.next_offsets}
        counts = {topics.pop(): len(batch)} if len(topics) == 1 else Counter(batch.topics)
        for topic, count in counts.items():
            self._metrics.records_in.labels(topic).inc(count)


def _select(batch: Batch, rows: list[int]) -> Batch:
    return Batch(*(pick(getattr(batch, column.name), rows) for column in fields(batch)))
