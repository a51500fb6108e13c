"""Measures a worker with both shipped models, one of them learning, against the chart's resources.

Needs Linux and a real broker: pytest -s tests/deploy/check_resources.py
"""

import json
import os
import random
import re
import time
from pathlib import Path

import psutil
import pytest
import yaml
from confluent_kafka import Producer

from tests.cluster.records import unique, write
from tests.deploy.artefacts import CHART
from worker.engine.limits import MAX_TEXT_BYTES

RATE, SECONDS = 5000, 10
SENTENCE = "my new card has not arrived and the transfer to the other account was declined"


def documents(count, size, **fields):
    chance = random.Random(size)
    texts = (" ".join(chance.choices(SENTENCE.split(), k=size // 3))[:size] for _ in range(count))
    return [json.dumps({"text": text, **fields}).encode() for text in texts]


def mebibytes(quantity):
    return int(quantity[:-2]) * {"Mi": 1, "Gi": 1024}[quantity[-2:]]


@pytest.mark.timeout(900)
def test_chart_resources_fit(real_cluster, kafka_section, new_topic, start_worker, tmp_path):
    source, feedback = new_topic(6, max_message_bytes=2 * MAX_TEXT_BYTES), new_topic()
    settings = {
        "kafka": kafka_section(),
        "input": {"topics": [source]},
        "output": {"topic": unique("tagged")},
        "classifiers": {
            "language": {"model": "builtin:language"},
            "intent": {"model": "builtin:support", "learn": True},
        },
        "feedback": {"topic": feedback},
    }
    # Like a new pod, it starts with no compiled kernels.
    worker = start_worker(settings, env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}).wait_ready(
        300
    )
    process, sent = psutil.Process(worker.process.pid), 0

    def cpu_seconds():
        return sum(process.cpu_times()[:2])

    def send(values):
        nonlocal sent
        write(real_cluster.bootstrap, source, values)
        sent += len(values)

    def peak_after(phase):
        worker.wait_until(lambda: worker.metric("ngram_worker_records_out_total") >= sent, phase, 300)
        status = Path(f"/proc/{process.pid}/status").read_text()
        peak = int(re.search(r"VmHWM:\s*(\d+)", status)[1]) >> 10
        print(f"{phase}: peak {peak} MiB so far")
        return peak

    print(f"\nStart: {cpu_seconds():.0f} s of CPU")
    peak_after("Start")
    short, producer = documents(500, 240), Producer({"bootstrap.servers": real_cluster.bootstrap})
    started, cpu_before = time.monotonic(), cpu_seconds()
    while (elapsed := time.monotonic() - started) < SECONDS:
        for number in range(sent, sent := int(elapsed * RATE)):
            producer.produce(source, short[number % len(short)])
        producer.poll(0)
        time.sleep(0.002)
    assert producer.flush(60) == 0
    cores = (cpu_seconds() - cpu_before) / (time.monotonic() - started)
    print(f"{sent / (time.monotonic() - started):.0f} messages a second: {cores:.2f} cores")
    write(real_cluster.bootstrap, feedback, documents(2000, 240, label="card_arrival"))
    worker.wait_until(lambda: worker.metric("ngram_worker_lessons_total") >= 2000, "learning")
    usual = peak_after("Steady load and feedback")
    send(short * 1000 + documents(20, 100_000) * 100)
    peak_after("Backlog of short and 100 KB messages")
    send(documents(1, MAX_TEXT_BYTES - 100) * 4)
    worst = peak_after("16 MiB messages")

    resources = yaml.safe_load((CHART / "values.yaml").read_text())["resources"]
    assert cores <= int(resources["requests"]["cpu"].removesuffix("m")) / 1000
    assert usual <= mebibytes(resources["requests"]["memory"])
    assert worst <= mebibytes(resources["limits"]["memory"])
