"""python -m tests.soak [--minutes 20] [--client librdkafka]

Keeps one worker under a steady load of documents, bad records and feedback, then tries each stated limit.
"""

import argparse
import json
import random
import statistics
import sys
import tempfile
import time
from contextlib import closing
from itertools import accumulate, count
from pathlib import Path

import psutil
from confluent_kafka import Consumer, Producer, TopicPartition

from tests.cluster.choice import NO_REAL_BROKER, best_cluster
from tests.cluster.records import create_topic, unique
from tests.cluster.workers import WorkerProcess
from worker.engine.limits import MAX_LABEL_CHARACTERS, MAX_LABELS, MAX_TEXT_BYTES, REMEMBERED_IDS
from worker.messages.json_values import MAX_DEPTH

DOCUMENTS_A_SECOND, FEEDBACK_A_SECOND = 2000, 200
WARM_UP_SHARE = 0.2
MOST_DRIFT, MOST_LATE_DRIFT = 0.05, 0.03
MOST_MEMORY, LONGEST_REFUSAL_SECONDS = 10**9, 1
LARGE = 2 * MAX_TEXT_BYTES


class Texts:
    """Made-up words of long-tailed frequency, leaning on one of twenty subjects. No two are alike."""

    def __init__(self):
        self._random = random.Random(0)
        letters = "eeeeaaaiioouttnnsrhldcmpgbkvwé"
        self._words = ["".join(self._random.choices(letters, k=2 + n % 8)) for n in range(50_000)]
        self._weights = list(accumulate(1 / rank for rank in range(1, len(self._words) + 1)))
        self._numbers = count()

    def next(self):
        subject, number = self._random.randrange(20), next(self._numbers)
        words = self._random.choices(self._words, cum_weights=self._weights, k=30)
        words += self._random.choices(self._words[1000 + 50 * subject :][:50], k=4)
        return {"id": f"t-{number}", "text": " ".join([*words, f"#{number}"]), "label": f"subject-{subject}"}


class Soak:
    def __init__(self, bootstrap, client, folder):
        self.bootstrap, self.texts, self.sent = bootstrap, Texts(), {"documents": 0, "feedback": 0}
        self.topics = {
            name: create_topic(bootstrap, unique(name), partitions, max_message_bytes=LARGE)
            for name, partitions in {"documents": 4, "feedback": 2, "tagged": 1, "dead": 1}.items()
        }
        self.producer = Producer(
            {"bootstrap.servers": bootstrap, "message.max.bytes": LARGE, "linger.ms": 20}
        )
        settings = {
            "kafka": {"bootstrap_servers": bootstrap, "group_id": unique("soak"), "client": client},
            "input": {"topics": [self.topics["documents"]]},
            "output": {"topic": self.topics["tagged"], "dead_letter_topic": self.topics["dead"]},
            "classifiers": {
                "language": {"model": "builtin:language"},
                "subject": {"learn": True},
                "many": {"learn": True},
            },
            "feedback": {"topic": self.topics["feedback"]},
        }
        self.worker = WorkerProcess(settings, folder)

    def send(self, topic, value):
        self.sent[topic] += 1
        self.producer.produce(self.topics[topic], value if isinstance(value, bytes) else json.dumps(value))

    def drain(self):
        self.producer.flush()
        read = "ngram_worker_records_in_total"
        self.worker.wait_until(lambda: self.worker.metric(read) >= sum(self.sent.values()), seconds=300)
        self.worker.wait_until(
            lambda: not self.worker.metric("ngram_worker_journal_lag_records"), seconds=300
        )

    def fill_learners(self):
        """Takes the learners to their bounds, which the steady load alone would reach only halfway."""
        for number in range(MAX_LABELS):
            self.send("feedback", self.texts.next() | {"classifier": "many", "label": f"label-{number}"})
        for _ in range(12):
            for _ in range(REMEMBERED_IDS // 10):
                self.send("feedback", self.texts.next() | {"classifier": "subject"})
            self.drain()

    def load(self, seconds):
        """Returns the median allocated memory. Pages of files come and go as the kernel sees fit."""
        process, samples, started = psutil.Process(self.worker.process.pid), [], time.monotonic()
        for tick in range(int(seconds * 10)):
            for number in range(DOCUMENTS_A_SECOND // 10):
                self.send("documents", self.texts.next() if number % 100 else b'{"text": "cut')
            for _ in range(FEEDBACK_A_SECOND // 10):
                self.send("feedback", self.texts.next() | {"classifier": "subject"})
            self.producer.poll(0)
            memory = process.memory_info()
            samples.append(memory.rss - memory.shared)
            time.sleep(max(started + (tick + 1) / 10 - time.monotonic(), 0))
        self.drain()
        return statistics.median(samples)

    def answers(self, topic, values, answer_topic):
        """What comes back, and the seconds from the broker's acknowledgement until the last of it is read."""
        options = {"group.id": "soak", "enable.auto.commit": False, "fetch.wait.max.ms": 20}
        with closing(Consumer({"bootstrap.servers": self.bootstrap} | options)) as consumer:
            partition = TopicPartition(self.topics[answer_topic], 0)
            partition.offset = consumer.get_watermark_offsets(partition)[1]
            consumer.assign([partition])
            for value in values:
                self.send(topic, value)
            self.producer.flush()
            started = time.monotonic()
            return consumer.consume(len(values), 120), time.monotonic() - started

    def peak_memory(self):
        status = Path(f"/proc/{self.worker.process.pid}/status").read_text()
        return 1024 * int(status.partition("VmHWM:")[2].split()[0])


def steady_load(soak, minutes):
    soak.fill_learners()
    medians = []
    for part in range(1, 21):
        medians.append(soak.load(minutes * 60 / 20))
        print(f"  {part * minutes / 20:4.1f} min: {medians[-1] / 1e6:.1f} MB", flush=True)
    # Giving back what the start took is no leak, but it could hide one. So it must also have ended.
    warm, late = medians[round(WARM_UP_SHARE * len(medians)) :], medians[len(medians) // 2 :]
    rise = max(now / lowest for now, lowest in zip(warm, accumulate(warm, min), strict=True)) - 1
    yield rise <= MOST_DRIFT, f"after warm-up, memory rises at most {rise:.1%} over its lowest so far"
    drift = max(late) / min(late) - 1
    yield drift <= MOST_LATE_DRIFT, f"in the second half, memory stays within {drift:.1%}"
    results, dead = (
        soak.worker.metric(f"ngram_worker_{name}_total") for name in ("records_out", "dead_letters")
    )
    summary = (
        f"{results:,.0f} results and {dead:,.0f} dead letters, beside {soak.sent['feedback']:,} feedback"
    )
    yield results + dead == soak.sent["documents"], summary


def limits(soak):
    sentences = {
        "de": "Das Wetter ist heute schön und wir gehen spazieren. ",
        "ru": "Сегодня хорошая погода. ",
    }
    for language, sentence in sentences.items():
        text = (sentence.encode() * (MAX_TEXT_BYTES // len(sentence.encode()))).ljust(MAX_TEXT_BYTES)
        results, seconds = soak.answers("documents", [b'{"text": "%b"}' % text] * 10, "tagged")
        labels = [json.loads(result.value())["tags"]["language"]["label"] for result in results]
        yield labels == [language] * 10, f"ten 16 MiB texts in {language} are classified in {seconds:.1f} s"

    example = soak.texts.next() | {"classifier": "many"}
    past_limits = {
        "16 MiB and a byte": ("documents", b"a" * (MAX_TEXT_BYTES + 1)),
        "129 levels": ("documents", b'{"text": "a", "b": %b}' % (b"[" * MAX_DEPTH + b"]" * MAX_DEPTH)),
        "16 MiB of brackets": ("documents", b'{"a":' + b"[" * (MAX_TEXT_BYTES - 5)),
        "a label of 201 characters": ("feedback", example | {"label": "a" * (MAX_LABEL_CHARACTERS + 1)}),
        "a 1,001st label": ("feedback", example | {"label": "one more"}),
    }
    for name, (topic, value) in past_limits.items():
        (letter,), seconds = soak.answers(topic, [value], "dead")
        cause = dict(letter.headers())["__connect.errors.exception.class.name"].decode()
        yield seconds < LONGEST_REFUSAL_SECONDS, f"{name} is refused as {cause} in {seconds:.2f} s"
    yield soak.peak_memory() < MOST_MEMORY, f"resident memory peaked at {soak.peak_memory() / 1e6:.0f} MB"
    yield soak.worker.stop() == 0, "the worker stops cleanly"


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--client", default="librdkafka")
    options = parser.parse_args()
    with best_cluster() as cluster, tempfile.TemporaryDirectory() as folder:
        if not cluster.real:
            return f"the soak run {NO_REAL_BROKER}"
        soak, failures = Soak(cluster.bootstrap, options.client, Path(folder)), 0
        try:
            soak.worker.wait_ready()
            for checks in (steady_load(soak, options.minutes), limits(soak)):
                for passed, finding in checks:
                    failures += not passed
                    print("ok    " if passed else "FAILED", finding, flush=True)
        finally:
            soak.worker.kill()
    return 1 if failures else 0


sys.exit(main())
