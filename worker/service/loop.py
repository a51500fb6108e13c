"""The worker's loop: poll, tag, hand over, commit."""

import logging
import threading
from contextlib import ExitStack, closing
from importlib.metadata import version

from worker.broker.clients import connect
from worker.broker.port import NewTopic, Partition, RetryableError
from worker.broker.stream import Stream
from worker.broker.topics import ensure_topics
from worker.broker.waiting import patiently
from worker.engine.classifier import Classifier
from worker.errors import WorkerError
from worker.service.dead_letter_office import DeadLetterOffice
from worker.service.health import Health
from worker.service.label_watch import LabelWatch
from worker.service.learner import Learner
from worker.service.logs import Throttle
from worker.service.memory import Allocator
from worker.service.metrics import Metrics
from worker.service.models import ModelFiles, warm_up
from worker.service.pipeline import Pipeline
from worker.service.tagger import Tagger, unwrapper
from worker.settings.schema import Settings

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.25
_REPORT_SECONDS = 0.5


class Worker:
    def __init__(
        self,
        settings: Settings,
        health: Health,
        metrics: Metrics,
        stop: threading.Event,
        check_topics: bool = True,
    ) -> None:
        """Loads the models; nothing is asked of Kafka before `run`. Only the demo skips the topic checks."""
        self._settings, self._health, self._metrics, self._stop = settings, health, metrics, stop
        self._broker = connect(settings.kafka)
        self._unwrap = unwrapper(settings.input, health.beat)
        self._files = ModelFiles(settings, metrics)
        self._watches = {
            name: LabelWatch(name, each.learn, metrics) for name, each in settings.classifiers.items()
        }
        self._learner = None
        if settings.learners:
            bases = self._files.models
            self._learner = Learner(settings, self._broker, bases, self._watches, metrics, check_topics)
        self._topics = [*settings.input.topics, *filter(None, [settings.feedback.topic])]
        self._reports, self._warnings = Throttle(_REPORT_SECONDS), Throttle(10)
        self._owned: set[Partition] = set()
        self._allocator = Allocator()

        for name, model in self._files.models.items():
            warm_up(model)
            log.info("Loaded a model", extra={"classifier": name, "fingerprint": model.fingerprint})
        for topic in self._topics:
            metrics.records_in.labels(topic)
        kafka = settings.kafka
        metrics.info.labels(version("ngram-worker"), kafka.group_id, kafka.client, kafka.delivery).set(1)
        metrics.ready.set_function(lambda: not health.why_not_ready())
        metrics.loop_age.set_function(lambda: health.age)

    def run(self) -> None:
        """Returns once `stop` is set and the work in hand is committed."""
        with ExitStack() as cleanup:
            cleanup.callback(self._stop.set)
            self._files.watch(self._stop)
            self._wait_for("Kafka")
            try:
                patiently(self._prepare_topics, "preparing the topics", self._stop)
            except RetryableError:  # Told to stop while waiting.
                return
            if self._learner:
                cleanup.callback(self._learner.close)
                self._catch_up(self._learner)
            self._health.takes_work = True
            self._join_group(cleanup)
            while not self._stop.is_set():
                self.step()
            self._health.waiting_for = "the shutdown to end"
            try:
                self._stream.commit()
            except RetryableError as error:
                raise WorkerError(
                    f"the last commit failed, so that work will be done again: {error}"
                ) from None
        log.info("Stopped")

    def step(self) -> None:
        self._health.beat()
        stream, pipeline, stage = self._stream, self._pipeline, self._metrics.stage
        if self._learner:
            self._learner.replica.raise_if_failed()
        try:
            with stage["poll"]:
                batch = stream.poll(_POLL_SECONDS)
            pipeline.advance(batch)
            if stream.commit_due:
                with stage["commit"]:
                    stream.commit()
        except RetryableError as error:
            if self._warnings.allows():
                log.warning("The work since the last commit will be done again: %s", error)
            stream.abort()
            pipeline.drop()

        waiting_for = "the schema registry" if pipeline.is_paused else None if stream.ready else "Kafka"
        if self._reports.allows() or waiting_for != self._health.waiting_for:
            self._report_models()
            self._report_lag()
            self._wait_for(waiting_for)

    def _prepare_topics(self) -> None:
        self._health.beat()
        source, output = self._settings.input, self._settings.output
        with closing(self._broker.admin()) as admin:
            inputs = admin.topics(source.topics)
            for topic in set(source.topics) - set(inputs):
                log.warning("An input topic does not exist yet: check input.topics", extra={"topic": topic})
            # As wide as the input, so that whatever reads the results can scale as far.
            width = max(map(len, inputs.values()), default=None)
            results = [NewTopic(topic, width) for topic in output.result_topics]
            others = filter(None, [output.dead_letters, self._settings.feedback.topic])
            ensure_topics(admin, [*results, *map(NewTopic, others)])

    def _catch_up(self, learner: Learner) -> None:
        self._wait_for("the journal")
        learner.replica.start()
        while not learner.replica.caught_up and not self._stop.wait(0.05):
            self._health.beat()
            learner.replica.raise_if_failed()
            learner.report()

    def _join_group(self, cleanup: ExitStack) -> None:
        settings, metrics = self._settings, self._metrics
        stream = self._stream = Stream(
            self._broker,
            settings.kafka,
            self._topics,
            pattern=settings.input.pattern,
            before_commit=lambda: self._pipeline.before_commit(),
            on_event=metrics.count_stream_event,
        )
        cleanup.callback(stream.close)
        dead_letters = DeadLetterOffice(settings.output.dead_letters, stream, metrics)
        tagger = Tagger(settings, self._unwrap, stream, dead_letters, self._watches, metrics)
        self._pipeline: Pipeline = Pipeline(
            stream, tagger, self._models, settings.feedback.topic, self._learner, dead_letters, metrics
        )

    def _models(self) -> dict[str, Classifier]:
        return self._files.models | (self._learner.models() if self._learner else {})

    def _wait_for(self, what: str | None) -> None:
        if what != self._health.waiting_for:
            self._health.waiting_for = what
            log.info(f"Waiting for {what}" if what else "Ready")

    def _report_models(self) -> None:
        if self._learner:  # First, so that the fingerprint shown is never older than the offset.
            self._learner.report()
        for name, model in self._models().items():
            self._watches[name].saw_model(model)

    def _report_lag(self) -> None:
        lags = self._stream.lag()
        for partition in self._owned - set(lags):
            self._metrics.lag.remove(*partition)
        for partition, lag in lags.items():
            self._metrics.lag.labels(*partition).set(lag)
        self._owned = set(lags)
        self._allocator.follow(sum(lags.values()))
