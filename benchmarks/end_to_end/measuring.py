"""Measures a contender from outside: by its output topic and by its process."""

import json
import subprocess
import time
from contextlib import closing, contextmanager
from itertools import cycle

import numpy as np
import psutil
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec

from benchmarks.corpora import read_single
from benchmarks.end_to_end.workloads import HEADERS, PARTITIONS, topic_of, values_of
from tests.cluster.records import create_topic, scan, unique, write

SAMPLE_SECONDS = 0.1
WARM_UP_SECONDS = 0.5
START_SECONDS = 120
PACED_RATE = 5000


@contextmanager
def _running(stage, workload, contender, source):
    target = create_topic(stage.bootstrap, unique("bench"), PARTITIONS)
    admin = AdminClient({"bootstrap.servers": stage.bootstrap})
    process = psutil.Popen(contender(stage, workload, source, target), stdin=subprocess.DEVNULL)
    try:
        yield process, target, admin
    finally:
        process.kill()
        process.wait()
        admin.delete_topics([target])[target].result()


def _cpu_seconds(process):
    return sum(process.cpu_times()[:2])


def _written(admin, topic):
    ends = admin.list_offsets({TopicPartition(topic, n): OffsetSpec.latest() for n in range(PARTITIONS)})
    # A new partition has no leader for a moment.
    return sum(end.result().offset for end in ends.values() if not end.exception())


def throughput(stage, workload, contender, seconds):
    """Works off a backlog. Start-up, the first half second and the backlog's last twentieth are left out."""
    with _running(stage, workload, contender, topic_of(stage, workload)) as (process, target, admin):
        deadline = time.monotonic() + START_SECONDS
        while not _written(admin, target):
            assert process.poll() is None and time.monotonic() < deadline, "the contender wrote nothing"
            time.sleep(SAMPLE_SECONDS)
        time.sleep(WARM_UP_SECONDS)
        samples, memory = [], 0
        while len(samples) * SAMPLE_SECONDS <= seconds:
            written = _written(admin, target)
            if written > 0.95 * workload.count:
                break
            samples.append((written, time.monotonic(), _cpu_seconds(process)))
            memory = max(memory, process.memory_info().rss)
            time.sleep(SAMPLE_SECONDS)
        assert len(samples) >= 5, f"the {workload.name} backlog is too small for this machine"
        _check_output(stage, target)
    # Output comes a batch at a time, so a fitted slope is steadier than the difference of two samples.
    written, clock, cpu = np.transpose(samples)
    rate = np.polyfit(clock - clock[0], written, 1)[0]
    cores = np.polyfit(clock - clock[0], cpu, 1)[0]
    return {"messages/s": rate, "CPU µs": 1e6 * cores / rate, "memory MB": memory / 1e6}


def _check_output(stage, topic):
    with closing(scan(stage.bootstrap, topic, at_least=1)) as records:
        record = next(records)
    assert record.key.startswith(b"key-") and record.headers[:1] == HEADERS
    assert "label" in json.loads(record.value)["tags"]["tag"]


def accuracy(stage, workload, contender, _):
    """Each test text once, with a bad record after every fiftieth. Each must get its one answer."""
    texts, labels = read_single(stage.corpora / workload.corpus / "test.jsonl.gz")
    values, bad = [], cycle([b'{"text": "cut', b"\xff\xfe", b'{"body": "elsewhere"}', b'{"a":' + b"[" * 200])
    for number, text in enumerate(texts):
        values += [json.dumps({"id": number, "text": text})] + ([] if number % 50 else [next(bad)])
    source = create_topic(stage.bootstrap, unique("bench"), PARTITIONS)
    write(stage.bootstrap, source, values)
    with _running(stage, workload, contender, source) as (_, target, _):
        results = [json.loads(record.value) for record in scan(stage.bootstrap, target, len(texts))]
        dead = [record.value for record in scan(stage.bootstrap, f"{target}.dead", len(values) - len(texts))]
    assert sorted(result["id"] for result in results) == list(range(len(texts)))
    assert sorted(dead) == sorted(value for value in values if isinstance(value, bytes))
    given = [(result["tags"]["tag"]["label"], labels[result["id"]]) for result in results]
    return {
        "results": len(results),
        "dead letters": len(dead),
        "right %": 100 * np.mean([label == truth for label, truth in given]),
        "abstained %": 100 * np.mean([label is None for label, _ in given]),
    }


def latency(stage, workload, contender, seconds, rate=PACED_RATE):
    """From just before `produce` until a read-committed consumer has the result. Then the cost of idling."""
    source = create_topic(stage.bootstrap, unique("bench"), PARTITIONS)
    values = cycle(values_of(stage, workload))
    common = {"bootstrap.servers": stage.bootstrap, "socket.nagle.disable": True}
    producer = Producer(common | {"linger.ms": 1})
    with (
        _running(stage, workload, contender, source) as (process, target, _),
        closing(Consumer(common | {"group.id": "bench", "enable.auto.commit": False})) as consumer,
    ):
        consumer.assign([TopicPartition(target, number, 0) for number in range(PARTITIONS)])
        producer.produce(source, next(values), b"first")
        assert consumer.poll(START_SECONDS) is not None, "the contender wrote nothing"

        total, sent, delays = int(rate * (seconds + 1)), 0, []
        started = time.monotonic()
        while len(delays) < total:
            assert time.monotonic() - started < seconds + START_SECONDS, "results are missing"
            while sent < min(total, (time.monotonic() - started) * rate):
                producer.produce(source, next(values), b"%d" % time.monotonic_ns(), headers=HEADERS)
                sent += 1
            producer.poll(0)
            results = consumer.consume(1000, 0.001)
            now = time.monotonic_ns()
            delays += [(now - int(result.key())) / 1e6 for result in results]
        idle = _idle_share(process, 2 * seconds)
    median, p99 = np.percentile(delays[rate:], [50, 99])  # The first second warms up.
    return {"median ms": median, "p99 ms": p99, "idle CPU %": 100 * idle}


def _idle_share(process, seconds):
    time.sleep(1)
    before = _cpu_seconds(process)
    time.sleep(seconds)
    return (_cpu_seconds(process) - before) / seconds
