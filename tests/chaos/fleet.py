"""Workers and brokers, and the faults that can befall them. Each fault is undone before the next."""

import itertools
import signal
import time

from tests.cluster.records import set_config
from tests.cluster.waiting import wait_until
from tests.cluster.workers import WorkerProcess

SESSION_SECONDS = 3
TIMEOUT_SECONDS = 5


class Fleet:
    def __init__(self, pipeline, nodes, kafka, module, folder, random):
        self._pipeline, self._nodes, self._kafka = pipeline, nodes, kafka
        self._module, self._folder, self._random = module, folder, random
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
        self.workers[name] = WorkerProcess(settings, self._folder, module=self._module)


# Of every ten faults.
FAULTS = [
    *[Fleet.kill_worker] * 3,
    *[Fleet.freeze_worker] * 2,
    *[Fleet.scale] * 3,
    Fleet.kill_broker,
    Fleet.kill_broker_that_output_needs,
]
