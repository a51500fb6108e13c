"""Defects of kafka-python itself. When one of these tests fails, the adapter's workaround can go."""

import subprocess
import sys
import threading
import time
from contextlib import closing, suppress

import pytest
from kafka import ConsumerRebalanceListener, KafkaConsumer, KafkaProducer, errors
from kafka.structs import MemberState

from tests.cluster.records import create_topic, unique, write_header_named
from tests.cluster.waiting import wait_until

POLL_AFTER_AN_ERROR = """
import os, signal, sys, traceback, kafka
consumer = kafka.KafkaConsumer(bootstrap_servers=sys.argv[1], auto_offset_reset="earliest")
consumer.assign([kafka.TopicPartition(sys.argv[2], 0)])
try:
    while True:
        consumer.poll(100)
except kafka.errors.CorruptRecordError:
    signal.signal(signal.SIGALRM, lambda _, frame: (traceback.print_stack(frame), os._exit(0)))
    signal.alarm(1)
    consumer.poll(10)
"""


def test_a_poll_after_a_decoding_error_never_returns(real_cluster, new_topic):
    topic = new_topic()
    write_header_named(real_cluster.bootstrap, topic, b"\xff", [b"0", b"1"], row=0)
    script = [sys.executable, "-c", POLL_AFTER_AN_ERROR, real_cluster.bootstrap, topic]
    stack = subprocess.run(script, capture_output=True, text=True, timeout=90).stderr
    assert "in poll" in stack and "Traceback" not in stack


def test_a_join_that_completes_between_polls_is_begun_again(real_cluster, new_topic):
    consumer = KafkaConsumer(new_topic(), bootstrap_servers=real_cluster.bootstrap, group_id=unique("group"))
    with closing(consumer):

        def generation():
            consumer.poll(0)
            time.sleep(0.1)
            return consumer.group_metadata().generation_id

        wait_until(lambda: generation() >= 3)
        assert consumer.group_metadata().state != MemberState.STABLE


def test_flush_hides_a_failed_delivery(real_cluster, new_topic):
    with closing(KafkaProducer(bootstrap_servers=real_cluster.bootstrap)) as producer:
        future = producer.send(new_topic(max_message_bytes=100), b"x" * 1000)
        producer.flush(30)
        assert future.failed()


def test_a_rebalance_listener_cannot_commit(real_cluster, new_topic):
    raised = []

    class Listener(ConsumerRebalanceListener):
        def on_partitions_revoked(self, revoked):
            try:
                consumer.commit()
            except RuntimeError as error:
                raised.append(str(error))

        def on_partitions_assigned(self, assigned):
            pass

    with closing(
        KafkaConsumer(bootstrap_servers=real_cluster.bootstrap, group_id=unique("group"))
    ) as consumer:
        consumer.subscribe([new_topic()], listener=Listener())
        wait_until(lambda: consumer.poll(200) or raised)
    assert "IO thread" in raised[0]


def test_send_refuses_what_a_consumer_can_be_given(real_cluster, new_topic):
    topic = new_topic()
    with closing(KafkaProducer(bootstrap_servers=real_cluster.bootstrap)) as producer:
        with pytest.raises(TypeError):
            producer.send(topic, b"value", headers=[("null", None)])
        with pytest.raises(ValueError, match="key or value"):
            producer.send(topic, None)
        with pytest.raises(errors.MessageSizeTooLargeError):
            producer.send(topic, b"x" * 2_000_000)


def test_a_transaction_and_a_close_outlast_every_timeout(own_broker):
    topic = create_topic(own_broker.bootstrap, unique("topic"))
    brief = {"request_timeout_ms": 500, "max_block_ms": 1000, "transaction_timeout_ms": 1000}
    producer = KafkaProducer(bootstrap_servers=own_broker.bootstrap, transactional_id=topic, **brief)
    stuck = KafkaProducer(bootstrap_servers=own_broker.bootstrap)
    stuck.send(topic, b"sent").get(60)

    def started():
        with suppress(errors.KafkaTimeoutError):
            return producer.init_transactions() is None

    def commit():
        with suppress(errors.KafkaError):
            producer.commit_transaction()

    wait_until(started)
    producer.begin_transaction()
    producer.send(topic, b"sent").get(60)
    with own_broker.node.killed():
        (committing := threading.Thread(target=commit, daemon=True)).start()
        stuck.send(topic, b"stuck")
        with pytest.raises(errors.KafkaTimeoutError):
            stuck.close(0.2)
        committing.join(3)
        assert committing.is_alive()
    for each in (stuck, producer):
        each.close(60)
