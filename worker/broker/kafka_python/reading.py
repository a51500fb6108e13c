"""Consuming with kafka-python, in the group and outside it."""

import time
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from functools import cached_property, partial
from itertools import chain
from operator import itemgetter
from typing import Any

from kafka import KafkaConsumer, OffsetAndMetadata, TopicPartition, errors
from kafka.coordinator.assignors.cooperative_sticky import CooperativeStickyAssignor
from kafka.structs import MemberState

from worker.broker.connection import CLOSE_SECONDS, FETCH_BYTES, Connection
from worker.broker.kafka_python.client import open_client, trying_to
from worker.broker.port import Batch, BrokerError, Listener, Partition, RetryableError
from worker.broker.refusals import gap
from worker.broker.waiting import within

_JOIN_SECONDS = 3
_UNREADABLE = (errors.CorruptRecordError, errors.UnsupportedCodecError)
# The fields of a ConsumerRecord, in the order of a Batch's columns.
_COLUMNS = itemgetter(0, 1, 3, 4, 6, 7, 8)
_OPTIONS = {
    "enable_auto_commit": False,
    "isolation_level": "read_committed",
    "auto_offset_reset": "none",
    "max_poll_records": 5000,
    "fetch_max_bytes": FETCH_BYTES,
}


def theirs(offsets: Mapping[Partition, int]) -> dict[Any, Any]:
    return {TopicPartition(*partition): OffsetAndMetadata(offset) for partition, offset in offsets.items()}


def _cause(error: Exception) -> str:
    # The error's own text quotes the record.
    return "a header's name is not UTF-8" if "UnicodeDecodeError" in str(error) else type(error).__name__


class _Fetching:
    def __init__(self, connection: Connection, options: Mapping[str, Any]) -> None:
        self._connection = connection
        self._options = {**_OPTIONS, **options}
        self._placed: set[Partition] = set()  # Those with a position.

    @cached_property
    def _client(self) -> Any:
        return open_client(KafkaConsumer, self._connection, self._options)

    def positions(self) -> dict[Partition, int]:
        with trying_to("read positions"):
            found = {
                each: self._client.position(TopicPartition(*each), timeout_ms=0) for each in self._placed
            }
        return {partition: offset for partition, offset in found.items() if offset is not None}

    def lag(self) -> dict[Partition, int]:
        with suppress(RetryableError):
            ends = {each: self._client.highwater(TopicPartition(*each)) for each in self._placed}
            return {
                p: max(ends[p] - offset, 0) for p, offset in self.positions().items() if ends[p] is not None
            }
        return {}

    def close(self) -> None:
        self._placed = set()
        if client := vars(self).pop("_client", None):
            close = partial(client.close, autocommit=False, timeout_ms=CLOSE_SECONDS * 1000)
            with suppress(errors.KafkaError, RetryableError):
                within(CLOSE_SECONDS + 1, "leave the group", close)

    def _fetch(self, timeout: float) -> Batch:
        try:
            fetched = self._client.poll(timeout * 1000)
        except _UNREADABLE as error:
            # Another poll would spin for ever, and a seek would skip the rest of the batch.
            raise BrokerError(
                f"kafka-python cannot read the record at {self._find_unreadable()}: {_cause(error)}; "
                "set kafka.client to librdkafka"
            ) from None
        if not fetched:
            return Batch()
        *columns, headers = _COLUMNS(tuple(zip(*chain.from_iterable(fetched.values()), strict=True)))
        return Batch(*columns, [each or None for each in headers])  # type: ignore[call-arg]

    def _find_unreadable(self) -> str:
        """The error does not say which partition it came from, so try each one's next record."""
        behind = self.lag()
        suspects = {each: offset for each, offset in self.positions().items() if behind.get(each)}
        for partition, offset in suspects.items():
            with closing(open_client(KafkaConsumer, self._connection, _OPTIONS)) as trial:
                trial.assign([TopicPartition(*partition)])
                trial.seek(TopicPartition(*partition), offset)
                try:
                    trial.poll(_JOIN_SECONDS * 1000, max_records=1)
                except _UNREADABLE:
                    return f"{partition}:{offset}"
        return " or ".join(f"{partition}:{offset}" for partition, offset in self.positions().items())


class Reader(_Fetching):
    def __init__(self, connection: Connection) -> None:
        super().__init__(connection, {})

    def assign(self, offsets: Mapping[Partition, int]) -> None:
        self._client.assign(list(theirs(offsets)))
        for partition, offset in offsets.items():
            self._client.seek(TopicPartition(*partition), offset)
        self._placed = set(offsets)

    def poll(self, timeout: float) -> Batch:
        with trying_to(f"read {', '.join(sorted({each.topic for each in self._placed}))}"):
            try:
                return self._fetch(timeout)
            except errors.OffsetOutOfRangeError as error:
                ((partition, offset),) = error.args[0].items()
                raise gap(Partition(*partition), offset) from None


class Consumer(_Fetching):
    """Uses no rebalance listener: it runs on a thread that cannot commit, and misses some lost partitions.

    Instead all work is committed before each poll, and each new generation starts from the committed offsets.
    """

    commits_on_revoke = False

    def __init__(self, connection: Connection, listener: Listener) -> None:
        options = {name.replace(".", "_"): value for name, value in connection.membership_options().items()}
        super().__init__(connection, options | {"partition_assignment_strategy": [CooperativeStickyAssignor]})
        self._listener = listener
        self._topics: list[str] = []
        self._paused = False
        self._rebalancing_since: float | None = None
        self._owned: set[Partition] = set()
        self._member_id = ""
        self._membership: Any = None  # The generation that the positions belong to.

    def subscribe(self, topics: Sequence[str]) -> None:
        self._leave()
        self._topics = list(topics)

    def poll(self, timeout: float) -> Batch:
        if not self._topics:
            time.sleep(timeout)
            return Batch()
        with trying_to("read as a member of the group"):
            if not self._client.subscription():
                self._join()
            batch = self._fetch_in_group(timeout)
            self._see_rebalance_through()
            membership = self._client.group_metadata()
            if membership == self._membership:
                return batch
            self._follow(membership)
            return Batch()

    def commit(self, offsets: Mapping[Partition, int]) -> None:
        with trying_to("commit"):
            self._client.commit(theirs(offsets), timeout_ms=self._connection.timeout_ms)

    def membership(self) -> object:
        # Not the client's present one: once evicted it names no member, and a broker would not check that.
        if self._membership is None:
            raise RetryableError("cannot commit: this replica is no longer in the group")
        return self._membership

    def rewind(self) -> None:
        self._membership = None

    def pause(self, paused: bool) -> None:
        self._paused = paused
        if self._owned:
            (self._client.pause if paused else self._client.resume)(*self._client.assignment())

    def _join(self) -> None:
        client = self._client
        client.subscribe(self._topics)
        # A leader that joins before it knows the partitions assigns none.
        for topic in self._topics:
            within(self._connection.timeout, f"look up {topic}", partial(client.partitions_for_topic, topic))

    def _leave(self) -> None:
        self.close()
        self._membership, self._member_id, self._rebalancing_since = None, "", None
        if left := self._owned:
            self._owned = set()
            self._listener.revoked(left)

    def _see_rebalance_through(self) -> None:
        """A join that completes between two polls is begun again, or else forgotten for good."""
        started = time.monotonic()
        while self._client.group_metadata().state == MemberState.REBALANCING:
            self._membership = None
            self._rebalancing_since = self._rebalancing_since or started
            # A group waits one session timeout for a dead member, so allow for that.
            if (
                time.monotonic() - self._rebalancing_since
                > 2 * self._connection.settings.session_timeout_seconds
            ):
                self._leave()
                raise RetryableError("the rebalance did not end; joining the group afresh")
            if time.monotonic() - started > _JOIN_SECONDS:
                return
            self._fetch_in_group(0.1)
        self._rebalancing_since = None

    def _fetch_in_group(self, timeout: float) -> Batch:
        try:
            return self._fetch(timeout)
        except errors.NoOffsetForPartitionError:
            self._membership = None
        except errors.OffsetOutOfRangeError as error:
            ((partition, offset),) = error.args[0].items()
            if self._client.group_metadata() == self._membership:
                self._restart(partition, offset)
        return Batch()

    def _restart(self, partition: Any, missing: int) -> None:
        start = self._client.beginning_offsets([partition])[partition]
        if missing < start:
            self._listener.expired(Partition(*partition), start - missing)
        self._client.seek(partition, start)

    def _follow(self, membership: Any) -> None:
        self._membership, self._placed = None, set()
        if self._member_id and membership.member_id != self._member_id:
            lost, self._owned, self._member_id = self._owned, set(), ""
            self._listener.lost(lost)
        if membership.state != MemberState.STABLE:
            return
        self._member_id = membership.member_id
        assignment = self._client.assignment()
        before, self._owned = self._owned, {Partition(*each) for each in assignment}
        if before - self._owned:
            self._listener.revoked(before - self._owned)
        self._listener.assigned(self._owned - before)
        self.pause(self._paused)
        timeout_ms = self._connection.timeout_ms
        offsets = {each: self._client.committed(each, timeout_ms=timeout_ms) for each in assignment}
        if fresh := [partition for partition, offset in offsets.items() if offset is None]:
            offsets |= self._client.beginning_offsets(fresh)
        for partition, offset in offsets.items():
            self._client.seek(partition, offset)
        self._membership, self._placed = membership, set(self._owned)
