"""Consuming with librdkafka, in the group and outside it."""

import logging
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, overload

import confluent_kafka
from confluent_kafka import OFFSET_BEGINNING, KafkaError, KafkaException, Message, TopicPartition

from worker.broker.connection import CLOSE_SECONDS, FETCH_BYTES, Connection
from worker.broker.librdkafka.client import Client, ours, theirs
from worker.broker.port import Batch, BrokerError, Listener, Partition, RetryableError
from worker.broker.refusals import gap
from worker.broker.waiting import within

log = logging.getLogger(__name__)

_BATCH_RECORDS = 5000
_BATCH_BYTES = 1 << 20
_LOST_HEADERS = ("ngram-worker.headers-lost", b"the name of a header was not UTF-8")
_UNREADABLE = (KafkaError._BAD_MSG, KafkaError._BAD_COMPRESSION, KafkaError._NOT_IMPLEMENTED)
_OPTIONS = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "isolation.level": "read_committed",
    "check.crcs": True,
    "fetch.max.bytes": FETCH_BYTES,
    "max.partition.fetch.bytes": FETCH_BYTES // 2,
    "queued.max.messages.kbytes": 2 * FETCH_BYTES // 1024,
    "queued.min.messages": 4 * _BATCH_RECORDS,
    # The defaults stall a busy partition for up to a second each time the prefetch queue fills.
    "fetch.queue.backoff.ms": 5,
    "fetch.wait.max.ms": 100,
}


class _Timestamps(Sequence[int]):
    """Read on demand: few are needed, and each costs as much as the other columns together."""

    def __init__(self, messages: list[Message]) -> None:
        self._messages = messages

    def __len__(self) -> int:
        return len(self._messages)

    @overload
    def __getitem__(self, row: int) -> int: ...
    @overload
    def __getitem__(self, row: slice) -> Sequence[int]: ...
    def __getitem__(self, row: int | slice) -> int | Sequence[int]:
        if isinstance(row, slice):
            return _Timestamps(self._messages[row])
        return self._messages[row].timestamp()[1]


def _headers(messages: list[Any]) -> list[Any]:
    """Asks each message once: after a failure, a second call returns a list that crashes the interpreter."""
    headers: list[Any] = []
    unread = map(Message.headers, messages)
    dropped = []
    while len(headers) < len(messages):
        try:
            headers.extend(unread)
        except (SystemError, UnicodeDecodeError):
            dropped.append(messages[len(headers)])
            headers.append([_LOST_HEADERS])
    if dropped:
        details = {"records": len(dropped), "first": _position(dropped[0])}
        log.warning("dropped the headers of records: a name is not UTF-8", extra=details)
    return headers


def _position(message: Message) -> str:
    return f"{message.topic()}:{message.partition()}:{message.offset()}"


def _batch(messages: list[Message]) -> Batch:
    def column(getter: Any) -> list[Any]:
        return list(map(getter, messages))

    return Batch(
        column(Message.topic),
        column(Message.partition),
        column(Message.offset),
        _Timestamps(messages),
        column(Message.key),
        column(Message.value),
        _headers(messages),
    )


class _Fetching(Client):
    def __init__(self, connection: Connection, options: Mapping[str, Any]) -> None:
        super().__init__(connection)
        self._options = {**_OPTIONS, "socket.timeout.ms": connection.timeout_ms, **options}
        self._batch_records = 100
        # For each partition, the next offset to be polled, where known.
        self._next: dict[Partition, int] = {}

    @cached_property
    def _client(self) -> confluent_kafka.Consumer:
        with self._trying_to("start a consumer"):
            return confluent_kafka.Consumer(self._config(self._options))

    def positions(self) -> dict[Partition, int]:
        # librdkafka's position moves past markers, but is unset until the first record.
        with self._trying_to("read positions"):
            known = ours(self._client.position(theirs(self._next)))
        return {partition: max(offset, known[partition]) for partition, offset in self._next.items()}

    def lag(self) -> dict[Partition, int]:
        ends = {partition: self._watermarks(partition)[1] for partition in self._next}
        return {
            each: max(ends[each] - offset, 0) for each, offset in self.positions().items() if ends[each] >= 0
        }

    def close(self) -> None:
        if client := vars(self).pop("_client", None):
            with suppress(KafkaException, RetryableError):
                within(CLOSE_SECONDS, "leave the group", client.close)

    def _watermarks(self, partition: Partition) -> tuple[int, int]:
        """As of the last fetch; negative before the first."""
        return self._client.get_watermark_offsets(TopicPartition(*partition), cached=True)

    def _fetch(self, timeout: float) -> tuple[list[Message], list[Message]]:
        """Records, and errors in the shape of records."""
        with self._trying_to("read"):
            messages = self._client.consume(self._batch_records, 0)
            # With a timeout, consume() would wait for a full batch.
            if not messages and timeout and (first := self._client.poll(timeout)) is not None:
                messages = [first, *self._client.consume(self._batch_records, 0)]
        self._raise_refusal()
        if messages:  # consume() counts records, so aim at a size by the size of the last ones.
            fitting = _BATCH_BYTES * len(messages) // (sum(map(len, messages)) + 1)
            self._batch_records = min(fitting + 1, _BATCH_RECORDS)
        if not any(map(Message.error, messages)):
            return messages, []
        return [each for each in messages if not each.error()], [each for each in messages if each.error()]

    def _raise_if_lasting(self, notice: Any) -> None:
        error = notice.error()
        if error.code() in _UNREADABLE:
            # librdkafka would go on with the next batch, and these records would vanish.
            raise BrokerError(f"cannot read {_position(notice)}: the batch is damaged ({error.str()})")
        problem = self._translate(f"read {notice.topic() or 'as a member of the group'}", error)
        if not isinstance(problem, RetryableError):
            raise problem
        log.warning("the consumer reports trouble", extra={"cause": str(problem)})


class Reader(_Fetching):
    def __init__(self, connection: Connection) -> None:
        # librdkafka wants a group even here. It is never joined.
        super().__init__(connection, {"group.id": connection.settings.group_id, "auto.offset.reset": "error"})
        self._gap: Partition | None = None

    def assign(self, offsets: Mapping[Partition, int]) -> None:
        with self._trying_to("read"):
            for topic in {partition.topic for partition in offsets}:
                self._look_up(self._client, topic)
            self._client.assign(theirs(offsets))
        self._next, self._gap = dict(offsets), None

    def poll(self, timeout: float) -> Batch:
        messages, notices = ([], []) if self._gap else self._fetch(timeout)
        batch = _batch(messages)
        self._next |= batch.next_offsets
        for notice in notices:
            error: Any = notice.error()
            if error.code() == KafkaError._AUTO_OFFSET_RESET:
                self._gap = Partition(notice.topic() or "", notice.partition() or 0)
            elif error.code() != KafkaError.GROUP_AUTHORIZATION_FAILED:
                self._raise_if_lasting(notice)
        if self._gap and not batch:
            raise gap(self._gap, self._next[self._gap])
        return batch


class Consumer(_Fetching):
    commits_on_revoke = True

    def __init__(self, connection: Connection, listener: Listener) -> None:
        options = {"auto.offset.reset": "earliest", "partition.assignment.strategy": "cooperative-sticky"}
        super().__init__(connection, connection.membership_options() | options)
        self._listener = listener
        self._owned: set[Partition] = set()
        self._taken: set[Partition] = set()  # During the current poll.
        self._polled: set[Partition] = set()  # Those that a rewind must move.
        self._member_id: str | None = None
        self._paused = False

    def subscribe(self, topics: Sequence[str]) -> None:
        with self._trying_to("join the group"):
            if topics:
                self._client.subscribe(list(topics), self._on_assign, self._on_revoke, self._on_lost)
            else:
                self._client.unsubscribe()

    def poll(self, timeout: float) -> Batch:
        self._taken.clear()
        messages, notices = self._fetch(timeout)
        for notice in notices:
            self._raise_if_lasting(notice)
        if self._taken:
            gone = self._taken - self._owned
            messages = [each for each in messages if (each.topic(), each.partition()) not in gone]
        batch = _batch(messages)
        self._polled.update(batch.next_offsets)
        if not self._taken.isdisjoint(self._polled):
            raise RetryableError("partitions were taken and given back during one poll")
        if batch:
            self._check_continuity(batch)
        return batch

    def commit(self, offsets: Mapping[Partition, int]) -> None:
        """Without a coordinator, librdkafka gives up after the session timeout."""
        deadline = time.monotonic() + self._timeout
        while True:
            try:
                ours(self._client.commit(offsets=theirs(offsets), asynchronous=False))
                return
            except KafkaException as exception:
                # The group takes commits again once it has agreed; giving up would repeat the work.
                rebalancing = exception.args[0].code() == KafkaError.REBALANCE_IN_PROGRESS
                if not rebalancing or time.monotonic() > deadline:
                    raise self._translate("commit", exception.args[0]) from None
                time.sleep(0.05)

    def membership(self) -> object:
        with self._trying_to("commit"):
            membership, member_id = self._client.consumer_group_metadata(), self._client.memberid()
        # An evicted member has no id, and a broker takes offsets unchecked if they name no member.
        if not self._member_id or member_id != self._member_id:
            raise RetryableError("cannot commit: this replica is no longer in the group")
        return membership

    def rewind(self) -> None:
        with self._trying_to("go back to the committed offsets"):
            for partition, offset in self._committed(list(self._polled)).items():
                self._client.seek(TopicPartition(*partition, offset if offset >= 0 else OFFSET_BEGINNING))
                self._next.pop(partition, None)
                self._polled.remove(partition)

    def pause(self, paused: bool) -> None:
        if paused != self._paused and self._owned:
            partitions = [TopicPartition(*partition) for partition in self._owned]
            with self._trying_to("pause or resume"):
                (self._client.pause if paused else self._client.resume)(partitions)
        self._paused = paused

    def lag(self) -> dict[Partition, int]:
        fetched = [each for each in self._owned - self._next.keys() if self._watermarks(each)[1] >= 0]
        with suppress(KafkaException):
            self._learn_starts(fetched, timeout=0.5)
        with suppress(BrokerError):  # The next poll raises it, where it is handled.
            return super().lag() if self._next else {}
        return {}

    def _committed(self, partitions: list[Partition], timeout: float | None = None) -> dict[Partition, int]:
        """Waits for open transactions that hold offsets of these partitions."""
        wanted = [TopicPartition(*partition) for partition in partitions]
        return ours(self._client.committed(wanted, timeout or self._timeout)) if wanted else {}

    def _learn_starts(self, partitions: list[Partition], timeout: float | None = None) -> None:
        for partition, offset in self._committed(partitions, timeout).items():
            self._next[partition] = offset if offset >= 0 else max(self._watermarks(partition)[0], 0)

    def _check_continuity(self, batch: Batch) -> None:
        with self._trying_to("read the committed offsets"):
            self._learn_starts([partition for partition in batch.next_offsets if partition not in self._next])
        for partition, first in batch.first_offsets().items():
            expected = self._next[partition]
            if first < expected <= self._watermarks(partition)[1]:
                # A rebalance resumes from librdkafka's own position, which can trail a batch call.
                raise RetryableError(f"{partition} went back from offset {expected} to {first}")
            # Markers and compaction leave holes too, but only retention moves the log's start.
            if first > expected and (missed := min(first, self._watermarks(partition)[0]) - expected) > 0:
                self._listener.expired(partition, missed)
        self._next |= batch.next_offsets

    def _on_assign(self, client: confluent_kafka.Consumer, partitions: list[TopicPartition]) -> None:
        client.incremental_assign(partitions)
        # librdkafka remembers a pause even for a partition that went away and came back.
        (client.pause if self._paused else client.resume)(partitions)
        assigned = set(ours(partitions))
        if (member_id := client.memberid()) != self._member_id and self._owned:
            # Evicted in mid-rebalance, librdkafka keeps partitions that others may have worked on since.
            kept = set(self._owned)
            self._listener.lost(self._release(kept))
            self._polled |= kept
            assigned |= kept
        self._member_id = member_id
        self._owned |= assigned
        self._listener.assigned(assigned)

    def _on_revoke(self, _: confluent_kafka.Consumer, partitions: list[TopicPartition]) -> None:
        self._listener.revoked(self._release(set(ours(partitions))))

    def _on_lost(self, _: confluent_kafka.Consumer, partitions: list[TopicPartition]) -> None:
        self._listener.lost(self._release(set(ours(partitions))))

    def _release(self, released: set[Partition]) -> set[Partition]:
        self._owned -= released
        self._polled -= released
        self._taken |= released
        for partition in released:
            self._next.pop(partition, None)
        return released
