"""Workers and brokers, and the faults that can befall them. A process is back before the next one."""

import itertools
import signal
import time
from contextlib import suppress

from confluent_kafka import KafkaException

from tests.cluster.records import add_partitions, committed, count_offsets, offsets, set_config
from tests.cluster.waiting import wait_until
from tests.cluster.workers import WorkerProcess

SESSION_SECONDS = 3
TIMEOUT_SECONDS = 5


class Fleet:
    def __init__(self, pipeline, feedback_topic, nodes, kafka, module, folder, random):
        self._pipeline, self._nodes, self._kafka = pipeline, nodes, kafka
        self._module, self._folder, self._random = module, folder, random
        self._feedback_topic = feedback_topic
        self._names = (f"replica-{number}" for number in itertools.count())
        self.workers = {}
        for _ in range(3):
            self._start(next(self._names))

    def wait_until(self, condition, what, seconds=180):
        """A worker must get through every fault by itself, so an exit fails the run."""

        def met():
            for name, worker in self.workers.items():
                assert worker.running, (
                    f"{name} exited with {worker.process.returncode}:\n{worker.log[-3000:]}"
                )
            return condition()

        wait_until(met, what, seconds)

    def wait_ready(self):
        self.wait_until(
            lambda: all(each.get("/readyz")[0] == 200 for each in self.workers.values()), "readiness"
        )

    def wait_for_commit(self, count):
        def is_committed():
            with suppress(KafkaException):
                return self._pipeline.committed() >= count

        self.wait_until(is_committed, f"{count:,} records to be committed")

    def wait_for_feedback(self):
        """To the topic's end, which is past the number sent if the teacher's client repeated any."""
        bootstrap, group, topic = self._pipeline.bootstrap, self._pipeline.group, self._feedback_topic

        def state():
            lags = [each.samples("ngram_worker_lag_records") for each in self.workers.values()]
            return f"feedback up to {count_offsets(bootstrap, topic)}", offsets(bootstrap, group, topic), lags

        self.wait_until(lambda: committed(bootstrap, group, topic) == count_offsets(bootstrap, topic), state)

    def fingerprints(self, journal_end):
        """Of the replicas' models, once each has learned the whole journal."""

        def has_learned(worker):
            return worker.metric("ngram_worker_journal_offset") >= journal_end

        self.wait_until(lambda: all(map(has_learned, self.workers.values())), "the journal to be learned")
        shown = (worker.samples("ngram_worker_model_info") for worker in self.workers.values())
        return {sample.labels["fingerprint"] for samples in shown for sample in samples}

    def close(self):
        for worker in self.workers.values():
            worker.kill()

    def kill_worker(self):
        name = self._any_worker()
        self.workers.pop(name).kill()
        # As in a StatefulSet, or as in a Deployment.
        self._start(name if self._random.random() < 0.5 else next(self._names))

    def freeze_worker(self):
        process = self.workers[self._any_worker()].process
        process.send_signal(signal.SIGSTOP)
        # Always past the session timeout, and sometimes past the transaction's as well.
        time.sleep(self._random.uniform(SESSION_SECONDS + 0.5, TIMEOUT_SECONDS + 2))
        process.send_signal(signal.SIGCONT)

    def scale(self):
        """Up or down, between two and four."""
        if len(self.workers) + self._random.choice([-0.5, 0.5]) < 3:
            self._start(next(self._names))
        else:
            leaving = self.workers[name := self._any_worker()]
            leaving.stop()
            del self.workers[name]

    def kill_broker(self):
        self._broker_outage(self._random.uniform(0, SESSION_SECONDS))

    def kill_broker_that_output_needs(self):
        """Input and commits go on, while no result can be written for longer than its timeout."""
        set_config(self._pipeline.bootstrap, self._pipeline.output, "min.insync.replicas", len(self._nodes))
        self._broker_outage(TIMEOUT_SECONDS + SESSION_SECONDS)
        set_config(
            self._pipeline.bootstrap, self._pipeline.output, "min.insync.replicas", len(self._nodes) - 1
        )

    def make_input_anew(self):
        """Twice, so that the new topic is once shorter than the group's offsets and once longer."""
        for count in (600, 1800):
            self._pipeline.make_input_anew()
            self._pipeline.feed(count)
            self.wait_for_commit(self._pipeline.fed)

    def add_input_partitions(self):
        add_partitions(self._pipeline.bootstrap, self._pipeline.input, 2)

    def delete_dead_letter_topic(self):
        self._pipeline.delete_output(self._pipeline.dead)

    def _broker_outage(self, seconds):
        with self._random.choice(self._nodes).killed():
            time.sleep(seconds)
        self.wait_until(self._pipeline.fully_replicated, "the broker to catch up")

    def _any_worker(self):
        return self._random.choice(sorted(self.workers))

    def _start(self, name):
        timeouts = {"session_timeout_seconds": SESSION_SECONDS, "timeout_seconds": TIMEOUT_SECONDS}
        settings = self._pipeline.settings(replica_id=name, **timeouts, **self._kafka)
        settings["processing"] = {"stall_seconds": 60, "threads": 1}
        settings["classifiers"]["topic"]["learn"] = True
        settings["feedback"] = {"topic": self._feedback_topic, "snapshot_examples": 2000}
        self.workers[name] = WorkerProcess(settings, self._folder, module=self._module)


# These come once all that was fed is committed. Otherwise they would themselves delete or reorder records.
TOPIC_FAULTS = [Fleet.make_input_anew, Fleet.add_input_partitions, Fleet.delete_dead_letter_topic]
# Of every 25 faults.
FAULTS = [
    *TOPIC_FAULTS,
    *[Fleet.kill_broker, Fleet.kill_broker_that_output_needs] * 2,
    *[Fleet.kill_worker, Fleet.freeze_worker, Fleet.scale] * 4,
    *[Fleet.kill_worker, Fleet.scale] * 3,
]
