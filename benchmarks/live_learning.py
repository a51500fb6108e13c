"""python -m benchmarks.live_learning CORPORA [correction|flood] [--client C] [--method M]

Times real workers from outside, on the broker that the tests would use. The base is trained on agnews.
"""

import argparse
import json
import random
import string
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import cycle
from pathlib import Path

import numpy as np
import psutil
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient

from benchmarks.corpora import read_single
from tests.cluster.choice import NO_REAL_BROKER, best_cluster
from tests.cluster.records import create_topic, unique, write
from tests.cluster.waiting import wait_until
from tests.cluster.workers import WorkerProcess
from worker import Classifier

PARTITIONS = 6
BASE_EXAMPLES = 2000
PROBE_SECONDS = 0.01


class Deployment(ExitStack):
    """Workers, and a steady stream of documents whose delay is recorded."""

    def __init__(self, bootstrap, options):
        super().__init__()
        self.bootstrap, self.folder = bootstrap, Path(self.enter_context(tempfile.TemporaryDirectory()))
        texts, labels = read_single(options.corpora / "agnews" / "train.jsonl.gz")
        self.examples = list(zip(texts, labels, strict=True))
        random.Random(0).shuffle(self.examples)
        self.base = Classifier.train(*zip(*self.examples[:BASE_EXAMPLES], strict=True), method=options.method)
        self.base.save(self.folder / "base.ngm")

        group = unique("bench")
        self.callback(self._delete_topics, group)
        self.input = create_topic(bootstrap, f"{group}.in", PARTITIONS)
        self.output = create_topic(bootstrap, f"{group}.out", PARTITIONS)
        # kafka-python might give a replica nothing but partitions of feedback.
        width = 1 if options.client == "kafka-python" else PARTITIONS
        self.feedback = create_topic(bootstrap, f"{group}.feedback", width)
        self.settings = {
            "kafka": {"bootstrap_servers": bootstrap, "group_id": group, "client": options.client},
            "input": {"topics": [self.input]},
            "output": {"topic": self.output},
            "classifiers": {
                "topic": {"model": f"{self.folder}/base.ngm", "learn": True, "min_confidence": 0}
            },
            "feedback": {"topic": self.feedback},
        }
        common = {"bootstrap.servers": bootstrap, "socket.nagle.disable": True}
        self.producer = Producer(common | {"linger.ms": 1})
        self.callback(self.producer.flush, 10)
        self._results = self.enter_context(
            closing(Consumer(common | {"group.id": "bench", "enable.auto.commit": False}))
        )
        self._results.assign([TopicPartition(self.output, number, 0) for number in range(PARTITIONS)])
        self._documents = cycle([json.dumps({"text": text}) for text in texts])
        self._rate, self._sent, self._began = options.rate, 0, None
        self.delays = []

    def start_worker(self):
        worker = WorkerProcess(self.settings, self.folder)
        self.callback(worker.kill)
        return worker

    def turn(self):
        """Keeps the stream going for a moment, and returns the results of probes."""
        self._began = self._began or time.monotonic()
        while self._sent < (time.monotonic() - self._began) * self._rate:
            self.producer.produce(self.input, next(self._documents), b"%d" % time.monotonic_ns())
            self._sent += 1
        self.producer.poll(0)
        results, now = self._results.consume(5000, 0.004), time.monotonic_ns()
        self.delays += [(now - int(each.key())) / 1e6 for each in results if each.key()]
        return [json.loads(each.value()) for each in results if not each.key()]

    def warm_up(self):
        while len(self.delays) < 2 * self._rate:
            self.turn()
        self.delays.clear()

    def report_tagging(self):
        median, p99 = np.percentile(self.delays, [50, 99])
        print(f"  tagging {self._rate:,} a second meanwhile: median {median:.0f} ms, p99 {p99:.0f} ms")

    def _delete_topics(self, group):
        admin = AdminClient({"bootstrap.servers": self.bootstrap})
        own = [topic for topic in admin.list_topics(timeout=60).topics if topic.startswith(group)]
        for deletion in admin.delete_topics(own).values():
            deletion.result()


def correction(deployment, options):
    """From sending one example until its text gets the new label from every replica."""
    workers = [deployment.start_worker() for _ in range(3)]

    def shares():
        return [len(each.samples("ngram_worker_lag_records", topic=deployment.input)) for each in workers]

    wait_until(lambda: all(found := shares()) and sum(found) == PARTITIONS, "each replica to get input")
    deployment.warm_up()
    chance, seconds = random.Random(0), []
    for trial in range(options.corrections):
        text = " ".join("".join(chance.choices(string.ascii_lowercase, k=7)) for _ in range(30))
        (before,) = set(_probe(deployment, f"before {trial}", text, lambda label: True))
        label = chance.choice([each for each in deployment.base.labels if each != before])
        started = time.monotonic()
        deployment.producer.produce(
            deployment.feedback, json.dumps({"text": text, "label": label}), str(trial)
        )
        _probe(deployment, f"after {trial}", text, label.__eq__)
        seconds.append(time.monotonic() - started)
    median, p99, most = 1000 * np.percentile(seconds, [50, 99, 100])
    print(f"{len(seconds)} corrections: median {median:.0f} ms, p99 {p99:.0f} ms, most {most:.0f} ms")
    deployment.report_tagging()


def _probe(deployment, name, text, is_awaited):
    """Sends the text to each partition again and again, until all have given an awaited label."""
    labels, next_at, deadline = {}, 0, time.monotonic() + 30
    while len(labels) < PARTITIONS:
        assert time.monotonic() < deadline, "the result did not change"
        if time.monotonic() >= next_at:
            next_at = time.monotonic() + PROBE_SECONDS
            for number in set(range(PARTITIONS)) - set(labels):
                deployment.producer.produce(
                    deployment.input, json.dumps({"id": name, "text": text}), partition=number
                )
        for result in deployment.turn():
            if result["id"] == name and is_awaited(label := result["tags"]["topic"]["label"]):
                labels[result["source"]["partition"]] = label
    return labels.values()


def _made_up(examples, count):
    """The corpus is too small, so each text joins halves of two with the same label."""
    chance, by_label = random.Random(0), defaultdict(list)
    for text, label in examples:
        by_label[label].append(text)
    for number, (text, label) in enumerate(chance.choices(examples, k=count)):
        other = chance.choice(by_label[label])
        yield {"id": number, "text": text[: len(text) // 2] + other[len(other) // 2 :], "label": label}


def flood(deployment, options):
    """One replica learns a backlog; the moment it is done, another starts."""
    values = list(map(json.dumps, _made_up(deployment.examples, options.examples)))
    worker = deployment.start_worker().wait_ready()
    deployment.warm_up()
    started, next_look = time.monotonic(), 0
    with ThreadPoolExecutor() as pool:
        sending = pool.submit(write, deployment.bootstrap, deployment.feedback, values)
        while True:
            deployment.turn()
            if time.monotonic() >= next_look:
                next_look = time.monotonic() + 0.5
                assert worker.running, worker.log
                if worker.metric("ngram_worker_lessons_total", outcome="learned") == len(values):
                    break
        sending.result()
    print(f"{len(values):,} examples: {len(values) / (time.monotonic() - started):,.0f} a second")
    deployment.report_tagging()

    started = time.monotonic()
    late = deployment.start_worker()
    while late.get("/readyz")[0] != 200:
        assert late.running, late.log
        until = time.monotonic() + 0.1
        while time.monotonic() < until:
            deployment.turn()
    replayed = late.metric("ngram_worker_lessons_total")
    print(
        f"  a new replica is ready after {time.monotonic() - started:.1f} s, having replayed {replayed:,.0f}"
    )
    assert late.metric("ngram_worker_model_fingerprint") == worker.metric("ngram_worker_model_fingerprint")
    print(f"  memory of the first: {psutil.Process(worker.process.pid).memory_info().rss / 1e6:.0f} MB")


def main():
    measures = {"correction": correction, "flood": flood}
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("only", nargs="?", choices=measures)
    parser.add_argument("--client", default="librdkafka")
    parser.add_argument("--method", default="refined")
    parser.add_argument("--rate", type=int, default=2000, help="documents a second")
    parser.add_argument("--corrections", type=int, default=300)
    parser.add_argument("--examples", type=int, default=200_000)
    options = parser.parse_args()
    with best_cluster() as cluster:
        assert cluster.real, NO_REAL_BROKER
        for name in [options.only] if options.only else measures:
            with Deployment(cluster.bootstrap, options) as deployment:
                measures[name](deployment, options)


if __name__ == "__main__":
    main()
