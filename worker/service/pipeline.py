"""The batches between their poll and their finish, in order."""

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
from worker.service.tagger import Started, Tagger, pick

log = logging.getLogger(__name__)

_SHORTEST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.25, 10
_MOST_BYTES_IN_BACKGROUND = 16 << 20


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
        # Each batch as polled, its feedback, and its documents.
        self._started: deque[tuple[Batch, Batch, Started | None]] = deque()
        self._pause_seconds = self._retry_at = 0.0
        self._warnings = Throttle(10)

    @property
    def is_scoring(self) -> bool:
        return bool(self._started)

    @property
    def is_paused(self) -> bool:
        return bool(self._pause_seconds)

    def advance(self, batch: Batch) -> None:
        """Start a polled batch, and finish earlier ones. An empty poll finishes them all."""
        if batch:
            self._count(batch)
            self._waiting.append(batch)
        if self._waiting and time.monotonic() >= self._retry_at:
            self._start_waiting()
        while self._started and not (batch and self._has_room()):
            self._finish_oldest()

    def settle(self) -> None:
        """What must happen before a commit."""
        while self._started:
            self._finish_oldest()
        if self._learner:
            self._learner.intake.confirm()

    def drop(self) -> None:
        """After a failure: these batches will be polled again."""
        self._waiting.clear()
        self._started.clear()
        if self._learner:
            self._learner.intake.abort()
        self._resume()

    def _has_room(self) -> bool:
        """Whether all that is started may go on being scored during the next poll."""
        started = [each for _, _, each in self._started if each and each.in_background]
        return (
            len(self._started) == len(started) <= self._tagger.threads
            and sum(each.documents.size for each in started) <= _MOST_BYTES_IN_BACKGROUND
        )

    def _start_waiting(self) -> None:
        try:
            while self._waiting:
                feedback, documents = self._split(self._waiting[0])
                started = self._tagger.start(documents, self._models()) if documents else None
                self._started.append((self._waiting.popleft(), feedback, started))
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

    def _finish_oldest(self) -> None:
        batch, feedback, started = self._started.popleft()
        if started:
            self._tagger.finish(started)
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
