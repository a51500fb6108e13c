"""No record wedges a partition or vanishes. Docstrings name the public report that a test answers."""

import json

import pytest

from tests.cluster.records import read, write, write_header_named
from tests.cluster.streams import Copier, numbered
from worker.broker.port import BrokerError


def test_poison_is_dead_lettered_and_its_neighbours_go_on(client, pipeline, start_worker):
    """dpkp/kafka-python#545 and robinhood/faust#586: a bad record took its batch or the consumer along."""
    good = b'{"text": "refund my invoice"}'
    poison = [b'{"text": ', b"\xff\xfe\x00", b'{"a":' * 5000, b'{"text": 7}']
    values = [good, *(value for bad in poison for value in (bad, good))]
    write(pipeline.bootstrap, pipeline.input, values, keys=[b"one partition"] * len(values))
    worker = start_worker(pipeline.settings(client=client))
    assert [record.value for record in read(pipeline.bootstrap, pipeline.dead, 4)] == poison
    write(pipeline.bootstrap, pipeline.input, [good], keys=[b"one partition"])
    results = read(pipeline.bootstrap, pipeline.output, 6)
    assert [json.loads(record.value)["source"]["offset"] for record in results] == [0, 2, 4, 6, 8, 9]
    assert worker.stop() == 0


def test_null_header_values_and_a_record_of_nothing_pass(
    client, real_cluster, new_topic, kafka_settings, opened
):
    source, target = new_topic(), new_topic()
    write(real_cluster.bootstrap, source, [b"text", None], headers=[[("null", None), ("", b"x")], None])
    copier = opened(Copier(kafka_settings(client=client), source, target))
    copier.run_until(lambda: copier.events["committed"] and len(copier.polled) == 2)
    text, nothing = read(real_cluster.bootstrap, target, 2)
    empty = None if client == "librdkafka" else b""
    assert text.headers == [("null", empty), ("", b"x")]
    assert (nothing.key, nothing.value) == (empty, None)


def test_a_header_name_that_is_not_utf8(client, real_cluster, new_topic, kafka_settings, opened):
    source, target = new_topic(2), new_topic()
    write_header_named(real_cluster.bootstrap, source, b"\xff", numbered(5), row=3)
    copier = opened(Copier(kafka_settings(client=client), source, target))
    if client == "kafka-python":
        with pytest.raises(
            BrokerError, match=f"record at {source}:0:3: a header.* set kafka.client to librdkafka"
        ):
            copier.run_until(lambda: False)
        copier.close()
        assert [record.value for record in read(real_cluster.bootstrap, target)] == numbered(3)
        copier = opened(Copier(kafka_settings(client="librdkafka"), source, target))
    copier.run_until(lambda: b"4" in copier.polled and copier.events["committed"])
    copies = read(real_cluster.bootstrap, target, 5)
    assert [record.value for record in copies] == numbered(5)
    assert [record.headers[0][0] for record in copies] == [*["fine"] * 3, "ngram-worker.headers-lost", "fine"]
