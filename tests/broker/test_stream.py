"""The delivery guarantee, for each client and mode. Docstrings name the public report that a test answers."""

import threading
import time

import pytest
from confluent_kafka.admin import AdminClient, NewPartitions

from tests.cluster.records import committed, create_topic, read, set_config, unique, write
from tests.cluster.streams import Copier, numbered
from tests.cluster.waiting import wait_until
from worker.broker.port import BrokerError, Partition, RetryableError


class Scene:
    """Two topics and a group."""

    def __init__(self, bootstrap, settings, opened):
        self.bootstrap, self._settings, self._opened = bootstrap, settings, opened
        self.source = create_topic(bootstrap, unique("in"), 2)
        self.target = create_topic(bootstrap, unique("out"), 1)

    def copier(self, **settings):
        return self._opened(Copier(self._settings(**settings), self.source, self.target))

    def feed(self, count, start=0):
        write(self.bootstrap, self.source, numbered(count, start), keys=numbered(count, start))

    def committed(self):
        return committed(self.bootstrap, self._settings().group_id, self.source)

    def copies(self, at_least=0):
        return sorted((record.value for record in read(self.bootstrap, self.target, at_least)), key=int)


@pytest.fixture(params=["at-least-once", "exactly-once"])
def delivery(request):
    return request.param


@pytest.fixture
def scene(real_cluster, kafka_settings, client, opened):
    return Scene(real_cluster.bootstrap, lambda **more: kafka_settings(client=client, **more), opened)


def run_together(copiers, condition):
    """Members take a thread each, since a rebalance needs all of them to poll."""
    done = threading.Event()
    threads = [threading.Thread(target=copier.run_until, args=[done.is_set]) for copier in copiers]
    for thread in threads:
        thread.start()
    try:
        wait_until(condition, lambda: [copier.events for copier in copiers])
    finally:
        done.set()
        for thread in threads:
            thread.join()


def test_a_new_group_copies_from_the_start_and_a_restart_goes_on(scene, delivery):
    scene.feed(100)
    first = scene.copier(delivery=delivery)
    first.run_until(lambda: len(first.polled) == 100)
    first.stream.commit()
    first.close()
    second = scene.copier(delivery=delivery)
    idle = {Partition(scene.source, 0): 0, Partition(scene.source, 1): 0}
    second.run_until(lambda: second.stream.ready and second.stream.lag() == idle)
    scene.feed(10, 100)
    second.run_until(lambda: len(second.polled) == 10)
    second.stream.commit()
    assert scene.copies(110) == numbered(110)


def test_closing_commits_nothing(scene, delivery):
    """ag2ai/faststream#1190: closing committed a message that had failed."""
    scene.feed(20)
    copier = scene.copier(delivery=delivery)
    copier.copy(copier.next_batch())
    copier.close()
    assert scene.committed() == 0
    assert delivery == "at-least-once" or scene.copies() == []


def test_aborted_work_comes_again_without_gaps(scene, delivery):
    """confluentinc/confluent-kafka-python#1443: seeking between batch calls lost messages."""
    scene.feed(12_000)
    copier = scene.copier(delivery=delivery)
    for _ in range(2):
        copier.copy(copier.next_batch())
        copier.stream.commit()
        copier.copy(copier.next_batch())
        copier.stream.abort()
    copier.run_until(lambda: scene.committed() == 12_000 if len(set(copier.polled)) == 12_000 else False)
    copies = scene.copies(12_000)
    assert set(copies) == set(numbered(12_000))
    assert delivery == "at-least-once" or len(copies) == 12_000


def test_offsets_stay_put_when_output_is_refused(scene, delivery):
    """quixio/quix-streams#333: nobody looked at the delivery results."""
    copier = scene.copier(delivery=delivery)
    scene.feed(1)
    copier.run_until(lambda: copier.events["committed"])
    set_config(scene.bootstrap, scene.target, "max.message.bytes", 2000)
    large = b"9" * 3000
    write(scene.bootstrap, scene.source, [b"1", large, b"2"], keys=[b"k"] * 3)
    with pytest.raises(RetryableError):
        copier.copy(copier.next_batch())
        copier.stream.commit()
    copier.stream.abort()
    # The retry learns the new limit, so the partition moves on.
    assert scene.committed() == 1
    copier.run_until(lambda: copier.events["committed"] > 1 and scene.committed() == 4)
    assert set(copier.too_large) == {large}
    assert set(scene.copies(3)) == set(numbered(3))


def test_scaling_up_and_down_repeats_nothing(scene, delivery):
    first = scene.copier(delivery=delivery, commit_interval_seconds=5)
    scene.feed(100)
    first.run_until(lambda: len(first.polled) == 100)
    second = scene.copier(delivery=delivery)
    run_together([first, second], lambda: first.owned == second.owned == 1)
    assert first.events["revoked"] == 1, "the rebalance is cooperative"
    assert len(first.stream.lag()) <= 1
    scene.feed(100, 100)
    run_together([first, second], lambda: second.events["committed"])
    second.stream.commit()
    second.close()
    scene.feed(100, 200)
    first.run_until(lambda: len({*first.polled, *second.polled}) == 300)
    first.stream.commit()
    first.run_until(lambda: scene.committed() == 300)
    assert scene.copies(300) == numbered(300)


def test_work_on_lost_partitions_is_never_committed(scene, delivery):
    """dpkp/kafka-python#1716: slow processing led to eviction, and then to commits that failed for ever."""
    quick = {"delivery": delivery, "session_timeout_seconds": 2, "max_poll_interval_seconds": 2}
    scene.feed(50)
    slow = scene.copier(**quick)
    stale = slow.next_batch()
    other = scene.copier(delivery=delivery)
    other.run_until(lambda: len(other.polled) == 50)
    other.stream.commit()
    other.close()
    with pytest.raises(RetryableError):
        slow.copy(stale)
        slow.stream.commit()
    slow.stream.abort()
    assert scene.committed() == 50
    scene.feed(10, 50)
    slow.run_until(lambda: slow.events["committed"] and scene.committed() == 60)
    assert slow.events["lost"]
    assert delivery == "at-least-once" or scene.copies(60) == numbered(60)


def test_a_rebalance_while_paused_leaves_nothing_paused(scene):
    """quixio/quix-streams#1132: partitions stayed paused after a rebalance."""
    scene.feed(50)
    paused = scene.copier()
    paused.next_batch()
    paused.stream.abort()
    paused.stream.pause(True)
    paused.polled.clear()
    other = scene.copier()
    other.stream.pause(True)
    run_together([paused, other], lambda: paused.owned == other.owned == 1)
    other.close()
    paused.run_until(lambda: paused.owned == 2)
    assert other.polled == paused.polled == []
    paused.stream.pause(False)
    paused.run_until(lambda: len(paused.polled) >= 50)
    assert sorted(paused.polled, key=int) == numbered(50)


def test_a_static_member_comes_back_without_a_rebalance(scene):
    static = {"static_membership": True, "session_timeout_seconds": 20}
    staying, leaving = scene.copier(replica_id="a", **static), scene.copier(replica_id="b", **static)
    run_together([staying, leaving], lambda: staying.owned == leaving.owned == 1)
    before = staying.events.copy()
    leaving.close()
    back = scene.copier(replica_id="b", **static)
    run_together([staying, back], lambda: back.owned == 1)
    assert staying.events == before


def test_a_successor_ends_the_transaction_left_open(scene):
    named = {"delivery": "exactly-once", "replica_id": "pod-0", "timeout_seconds": 300}
    scene.feed(20)
    crashed = scene.copier(static_membership=True, **named)
    crashed.copy(crashed.next_batch())
    successor = scene.copier(static_membership=True, **named)
    successor.run_until(lambda: successor.events["committed"] and scene.committed() == 20)
    with pytest.raises(BrokerError):
        crashed.stream.commit()
    assert scene.copies(20) == numbered(20)


def test_a_replica_whose_id_is_taken_stops(scene):
    same = {"static_membership": True, "replica_id": "twin"}
    first = scene.copier(**same)
    first.run_until(lambda: first.owned)
    second = scene.copier(**same)
    second.run_until(lambda: second.owned)
    scene.feed(10)
    with pytest.raises(BrokerError, match=r"same kafka\.replica_id"):
        first.run_until(lambda: False)


def test_offsets_lost_to_retention_are_counted(scene, broker, opened, caplog):
    write(scene.bootstrap, scene.source, numbered(2), keys=[b"k"] * 2)
    first = scene.copier()
    partition = Partition(scene.source, first.next_batch().partitions[0])
    first.close()
    write(scene.bootstrap, scene.source, numbered(8, 2), keys=[b"k"] * 8)
    admin = opened(broker.admin())
    admin.set_committed(scene._settings().group_id, {partition: 2})
    admin.delete_records(partition, 7)
    second = scene.copier()
    second.run_until(lambda: len(second.polled) == 3)
    assert second.events["expired"] == 5
    assert "retention deleted records" in caplog.text


def test_a_pattern_takes_in_whole_names_and_later_topics(scene, client, kafka_settings, opened, monkeypatch):
    monkeypatch.setattr("worker.broker.lookout._LISTING_SECONDS", 0)
    prefix = unique("logs")
    copier = opened(Copier(kafka_settings(client=client), None, scene.target, pattern=rf"{prefix}\.\d+"))
    copier.run_until(lambda: copier.stream.ready)
    for suffix in ("1.other", "1", "22"):
        write(scene.bootstrap, create_topic(scene.bootstrap, f"{prefix}.{suffix}"), [suffix.encode()])
    copier.run_until(lambda: len(set(copier.polled)) >= 2)
    assert set(copier.polled) == {b"1", b"22"}


def test_an_input_topic_may_come_later(scene, client, kafka_settings, opened):
    source = unique("later")
    copier = opened(Copier(kafka_settings(client=client), source, scene.target))
    copier.run_until(lambda: copier.stream.ready)
    write(scene.bootstrap, create_topic(scene.bootstrap, source), [b"1"])
    assert list(copier.next_batch().values) == [b"1"]


def test_added_partitions_are_read_even_with_the_shortest_polls(scene, client):
    """kafka-python forgets a rejoin for new partitions if the poll ends before it does."""
    refresh = "metadata.max.age.ms" if client == "kafka-python" else "topic.metadata.refresh.interval.ms"
    copier = scene.copier(session_timeout_seconds=2, properties={refresh: 500})
    copier.run_until(lambda: copier.owned == 2)
    admin = AdminClient({"bootstrap.servers": scene.bootstrap})
    admin.create_partitions([NewPartitions(scene.source, 3)])[scene.source].result(60)
    wait_until(lambda: copier.poll(0) or copier.owned == 3)
    scene.feed(30)
    copier.run_until(lambda: len(set(copier.polled)) == 30)


def test_other_work_between_polls_does_not_keep_a_member_out(scene):
    """kafka-python throws away a join that completes between two polls."""
    first, second = scene.copier(), scene.copier()
    first.run_until(lambda: first.owned == 2)

    def busy_member_joined():
        second.step()
        time.sleep(0.5)
        return second.owned

    run_together([first], busy_member_joined)
    assert second.owned == 1
