"""Writing and reading topics without the worker's own adapters, so that tests judge it independently."""

import time
import uuid
from contextlib import closing
from itertools import repeat

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource, NewTopic
from kafka import KafkaProducer

from tests.cluster.waiting import wait_until
from worker.broker.embedded import is_embedded
from worker.broker.port import Record


def unique(prefix):
    return f"{prefix}-{uuid.uuid4().hex[:8]}"


def create_topic(bootstrap, name, partitions=1, **configs):
    """Configs have underscores: `max_message_bytes=1000`. The in-process cluster ignores all options."""
    admin = AdminClient({"bootstrap.servers": bootstrap, "allow.auto.create.topics": True})
    if not is_embedded(admin.list_topics(timeout=60).cluster_id):
        configs = {option.replace("_", "."): str(value) for option, value in configs.items()}
        admin.create_topics([NewTopic(name, partitions, config=configs)])[name].result(60)
        wait_until(lambda: name in admin.list_topics(timeout=60).topics, f"topic {name}")
    wait_until(lambda: admin.list_topics(name, timeout=60).topics[name].partitions, f"topic {name}")
    return name


def set_config(bootstrap, topic, name, value):
    entry = ConfigEntry(name, str(value), incremental_operation=AlterConfigOpType.SET)
    resource = ConfigResource("topic", topic, incremental_configs=[entry])
    admin = AdminClient({"bootstrap.servers": bootstrap, "log_level": 0})
    admin.incremental_alter_configs([resource])[resource].result(60)
    wait_until(lambda: admin.describe_configs([resource])[resource].result(60)[name].value == entry.value)


def write(bootstrap, topic, values, keys=None, headers=None, **properties):
    """`keys` and `headers` have one entry for each value. Properties are librdkafka's, with underscores."""
    failures = []
    producer = Producer(
        {
            "bootstrap.servers": bootstrap,
            "enable.idempotence": True,
            "partitioner": "murmur2_random",
            "message.max.bytes": 64 << 20,
            "queue.buffering.max.messages": 0,
            "delivery.report.only.error": True,
            "on_delivery": lambda error, _: failures.append(error),
            "log_level": 3,
        }
        | {name.replace("_", "."): value for name, value in properties.items()}
    )
    producer.list_topics(topic, timeout=60)  # Spares the wait for librdkafka's once-a-second scan.
    for value, key, its_headers in zip(values, keys or repeat(None), headers or repeat(None), strict=False):
        producer.produce(topic, value, key, headers=its_headers)
    assert producer.flush(120) == 0 and not failures, failures[:1]


def write_header_named(bootstrap, topic, name, values, row):
    """One batch in which one record has a header whose name is any bytes, which no client's API allows."""

    class Name(str):
        def encode(self, *_):
            return name

    with closing(KafkaProducer(bootstrap_servers=bootstrap, linger_ms=1000)) as producer:
        sent = [
            producer.send(topic, value, partition=0, headers=[(Name("?") if each == row else "fine", b"1")])
            for each, value in enumerate(values)
        ]
        producer.flush(60)
        assert all(future.succeeded() for future in sent), sent[0].exception


def _consumer(bootstrap, group, **properties):
    return Consumer(
        {"bootstrap.servers": bootstrap, "group.id": group, "enable.auto.commit": False} | properties
    )


def _partitions(consumer, topic):
    return consumer.list_topics(topic, timeout=60).topics[topic].partitions


def scan(bootstrap, topic, at_least=0, seconds=90):
    """Yield committed records from the start, until the topic's end and `at_least` are both reached."""
    consumer = _consumer(bootstrap, "tests", **{"enable.partition.eof": True, "fetch.wait.max.ms": 20})
    try:
        partitions = wait_until(lambda: _partitions(consumer, topic), f"topic {topic}", seconds)
        consumer.assign([TopicPartition(topic, number, OFFSET_BEGINNING) for number in partitions])
        deadline, count, ended = time.monotonic() + seconds, 0, set()
        while count < at_least or len(ended) < len(partitions):
            if time.monotonic() > deadline:
                raise TimeoutError(f"{topic} has {count} records after {seconds} s; expected {at_least}")
            for message in consumer.consume(10_000, 0.02):
                if not message.error():
                    count += 1
                    ended.discard(message.partition())
                    position = topic, message.partition(), message.offset(), message.timestamp()[1]
                    yield Record(*position, message.key(), message.value(), message.headers())
                elif message.error().code() == KafkaError._PARTITION_EOF:
                    ended.add(message.partition())
                else:
                    raise KafkaException(message.error())
    finally:
        consumer.close()


def read(bootstrap, topic, at_least=0, seconds=90):
    return list(scan(bootstrap, topic, at_least, seconds))


def committed(bootstrap, group, topic):
    """The sum of a group's offsets on a topic."""
    consumer = _consumer(bootstrap, group, log_level=0)
    try:
        partitions = [TopicPartition(topic, number) for number in _partitions(consumer, topic)]

        def offsets():
            try:
                return consumer.committed(partitions, timeout=60)
            except KafkaException as error:  # A broker that has just started has no coordinator yet.
                if "COORDINATOR" not in error.args[0].name():
                    raise

        return sum(max(partition.offset, 0) for partition in wait_until(offsets, "the group's coordinator"))
    finally:
        consumer.close()
