"""The worker's loop: poll, tag, hand over, commit."""

import logging
import threading
import time
from collections import deque
from contextlib import ExitStack
from importlib.metadata import version

from worker.broker.clients import connect
from worker.broker.port import Batch, Broker, NewTopic, Partition, RetryableError
from worker.broker.stream import Stream
from worker.broker.topics import ensure_topics
from worker.broker.waiting import patiently
from worker.engine.classifier import Classifier
from worker.errors import WorkerError
from worker.messages.causes import RegistryOutage
from worker.service.dead_letter_office import DeadLetterOffice
from worker.service.health import Health
from worker.service.label_watch import LabelWatch
from worker.service.logs import Throttle
from worker.service.metrics import Metrics
from worker.service.models import ModelFiles
from worker.service.tagger import Tagger, unwrapper
from worker.settings.schema import Settings

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.25
_REPORT_SECONDS = 0.5
_LONGEST_REGISTRY_PAUSE_SECONDS = 10


class Worker:
    def __init__(
        self,
        settings: Settings,
        health: Health,
        metrics: Metrics,
        stop: threading.Event,
        check_topics: bool = True,
    ) -> None:
        """Loads the models; nothing is asked of Kafka before `run`."""
        self._settings, self._health, self._metrics, self._stop = settings, health, metrics, stop
        self._unwrap = unwrapper(settings.input, health.beat)
        self._files = ModelFiles(settings, metrics)
        self._watches = {
            name: LabelWatch(name, each.learn, metrics) for name, each in settings.classifiers.items()
        }
        self._broker = connect(settings.kafka)
        self._in_hand: deque[Batch] = deque()
        self._registry_pause = self._registry_retry_at = 0.0
        self._reports, self._warnings = Throttle(_REPORT_SECONDS), Throttle(10)
        self._owned: set[Partition] = set()

        for name, model in self._files.models.items():
            model.predict(["Compile the kernels before the group waits for them."])
            log.info("Loaded a model", extra={"classifier": name, "fingerprint": model.fingerprint})
        kafka = settings.kafka
        metrics.info.labels(version("ngram-worker"), kafka.group_id, kafka.client, kafka.delivery).set(1)
        metrics.ready.set_function(lambda: not health.why_not_ready())
        metrics.loop_age.set_function(lambda: health.age)

    def run(self) -> None:
        """Returns once `stop` is set and the work in hand is committed."""
        with ExitStack() as cleanup:
            cleanup.callback(self._stop.set)
            self._files.watch(self._stop)
            try:
                self._start(cleanup)
            except RetryableError:  # Told to stop while waiting for Kafka.
                return
            while not self._stop.is_set():
                self.step()
            self._health.waiting_for = "nothing: the worker is stopping"
            try:
                self._stream.commit()
            except RetryableError as error:
                raise WorkerError(
                    f"stopped without the last commit, so that work is done again: {error}"
                ) from None
        log.info("Stopped")

    def step(self) -> None:
        self._health.beat()
        stream, stage = self._stream, self._metrics.stage
        try:
            with stage["poll"]:
                batch = stream.poll(_POLL_SECONDS)
            if batch:
                self._metrics.batch_records.observe(len(batch))
                self._in_hand.append(batch)
            if self._in_hand and time.monotonic() >= self._registry_retry_at:
                self._work_off()
            if stream.commit_due:
                with stage["commit"]:
                    stream.commit()
        except RetryableError as error:
            if self._warnings.allows("retry"):
                log.warning("The work since the last commit will be done again: %s", error)
            self._in_hand.clear()
            self._end_registry_pause()
            stream.abort()
        self._report()

    def _start(self, cleanup: ExitStack) -> None:
        self._health.waiting_for = "Kafka"
        patiently(lambda: self._prepare_topics(self._broker), "preparing the topics", self._stop)
        source = self._settings.input
        self._stream = Stream(
            self._broker,
            self._settings.kafka,
            source.topics,
            pattern=source.pattern,
            before_commit=lambda: None,
            on_event=self._metrics.count_stream_event,
        )
        cleanup.callback(self._stream.close)
        dead_letters = DeadLetterOffice(self._settings.output.dead_letters, self._stream, self._metrics)
        self._tagger = Tagger(
            self._settings, self._unwrap, self._stream, dead_letters, self._watches, self._metrics
        )

    def _prepare_topics(self, broker: Broker) -> None:
        self._health.beat()
        source, output = self._settings.input, self._settings.output
        admin = broker.admin()
        try:
            inputs = admin.topics(source.topics)
            for topic in source.topics:
                self._metrics.records_in.labels(topic)
                if topic not in inputs:
                    log.warning(
                        "An input topic does not exist yet: check input.topics", extra={"topic": topic}
                    )
            # As wide as the input, so that whatever reads the results can scale as far.
            width = max(map(len, inputs.values()), default=None)
            results = [NewTopic(topic, width) for topic in output.result_topics]
            ensure_topics(admin, [*results, NewTopic(output.dead_letters)])
        finally:
            admin.close()

    def _models(self) -> dict[str, Classifier]:
        return dict(self._files.models)

    def _work_off(self) -> None:
        try:
            while self._in_hand:
                self._tagger.tag(self._in_hand[0], self._models())
                self._stream.finish(self._in_hand.popleft())
        except RegistryOutage as error:
            self._metrics.registry_errors.inc()
            if self._warnings.allows("registry"):
                log.warning("Pausing: %s", error)
            self._registry_pause = min(
                2 * self._registry_pause or _POLL_SECONDS, _LONGEST_REGISTRY_PAUSE_SECONDS
            )
            self._registry_retry_at = time.monotonic() + self._registry_pause
            self._stream.pause(True)
        else:
            self._end_registry_pause()

    def _end_registry_pause(self) -> None:
        if self._registry_pause:
            self._registry_pause = self._registry_retry_at = 0
            self._stream.pause(False)

    def _report(self) -> None:
        waiting_for = (
            "the schema registry" if self._registry_pause else None if self._stream.ready else "Kafka"
        )
        if waiting_for != self._health.waiting_for:
            self._health.waiting_for = waiting_for
            log.info(f"Waiting for {waiting_for}" if waiting_for else "Ready")
        elif not self._reports.allows():
            return
        for name, model in self._models().items():
            self._watches[name].saw_model(model)
        lags = self._stream.lag()
        for partition in self._owned - set(lags):
            self._metrics.lag.remove(*partition)
        for partition, lag in lags.items():
            self._metrics.lag.labels(*partition).set(lag)
        self._owned = set(lags)
