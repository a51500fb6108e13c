"""Real `ngram-worker run` processes."""

import signal
import subprocess
import sys
import urllib.error
import urllib.request

import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.cluster.records import unique
from tests.cluster.waiting import free_ports, wait_until


def small_model(folder):
    """The path of a model that tells "billing" from "shipping"."""
    from worker import Classifier

    examples = {
        "billing": ["refund my invoice", "I was charged twice", "the payment failed", "send me a receipt"],
        "shipping": ["where is my parcel", "the courier is late", "tracking number please", "not delivered"],
    }
    labelled = [(text, label) for label, texts in examples.items() for text in texts]
    Classifier.train(*zip(*labelled, strict=True)).save(folder / "small.ngm")
    return str(folder / "small.ngm")


class WorkerProcess:
    """`settings` is the YAML file as a dict; `http` is filled in. `module` may wrap the real command."""

    def __init__(self, settings, folder, env=None, module="worker"):
        (self.port,) = free_ports(1)
        self.config = folder / f"{unique('worker')}.yaml"
        self.config.write_text(yaml.safe_dump(settings | {"http": {"host": "127.0.0.1", "port": self.port}}))
        self._log = self.config.with_suffix(".log")
        with self._log.open("w") as log:
            command = [sys.executable, "-m", module, "run", "--config", self.config]
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env=env)

    @property
    def log(self):
        return self._log.read_text()

    @property
    def running(self):
        return self.process.poll() is None

    def get(self, path):
        """The status and body of a page. The status is 0 while nothing answers."""
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with direct.open(f"http://127.0.0.1:{self.port}{path}", timeout=10) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()
        except OSError:
            return 0, ""

    def samples(self, name, **labels):
        return [
            sample
            for family in text_string_to_metric_families(self.get("/metrics")[1])
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        ]

    def metric(self, name, **labels):
        """The sum of the samples with this full name and these labels."""
        return sum(sample.value for sample in self.samples(name, **labels))

    def wait_until(self, condition, what="a condition", seconds=90):
        """Wait, but fail at once, with the log, if the worker stops."""

        def met():
            running = self.running
            value = condition()
            assert value or running, f"the worker exited with {self.process.returncode}:\n{self.log[-4000:]}"
            return value

        return wait_until(met, lambda: f"{what}; the log ends:\n{self.log[-4000:]}", seconds)

    def wait_ready(self, seconds=120):
        self.wait_until(lambda: self.get("/readyz")[0] == 200, "readiness", seconds)
        return self

    def wait(self, seconds=90):
        """The exit code."""
        wait_until(lambda: not self.running, lambda: f"the exit; the log ends:\n{self.log[-4000:]}", seconds)
        return self.process.returncode

    def stop(self):
        """SIGTERM, and the exit code."""
        self.process.send_signal(signal.SIGTERM)
        return self.wait()

    def kill(self):
        self.process.kill()
        self.process.wait()
