"""Reading with librdkafka."""

import logging
import re
from collections.abc import Mapping, Sequence
from typing import Any, overload

from confluent_kafka import KafkaError, Message, TopicPartition
from msgspec import msgpack

from worker.broker.connection import FETCH_BYTES, Connection
from worker.broker.librdkafka.client import ConsumingClient, theirs
from worker.broker.librdkafka.fetch_size import FetchSize
from worker.broker.port import Batch, BrokerError, Partition
from worker.broker.refusals import gap
from worker.broker.weight import BATCH_RECORDS, BATCH_WEIGHT, HEADER_WEIGHT, RECORD_WEIGHT

log = logging.getLogger(__name__)

# A batch is taken in slices, since a record's weight is known only once it has been taken.
_SLICE_RECORDS = 512
_LOST_HEADERS = ("ngram-worker.headers-lost", b"the name of a header was not UTF-8")
_UNREADABLE = (KafkaError._BAD_MSG, KafkaError._BAD_COMPRESSION, KafkaError._NOT_IMPLEMENTED)
_OPTIONS = {
    "auto.offset.reset": "error",
    "check.crcs": True,
    # The client's own position also moves past markers, but may be left over from an earlier assignment.
    "enable.partition.eof": True,
    "max.partition.fetch.bytes": FETCH_BYTES // 2,
    "queued.max.messages.kbytes": 2 * FETCH_BYTES // 1024,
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


class Reader(ConsumingClient):
    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._size = FetchSize(connection.clock)
        self._size_in_use = 0
        self._is_reassigned = False
        self._slice_records = 1
        self._seen: set[Partition] = set()
        self._next: dict[Partition, int] = {}
        self._obstacle: BrokerError | None = None

    def assign(self, offsets: Mapping[Partition, int]) -> None:
        if not self._seen.issuperset(offsets):
            self.close()
        self._seen.update(offsets)
        self._next, self._obstacle = dict(offsets), None
        self._start()

    def poll(self, timeout: float) -> Batch:
        if self._size_in_use != self._size.bytes:
            self._start()
        batch = Batch() if self._obstacle else self._take_batch(timeout)
        if self._obstacle and not batch:
            raise self._obstacle
        return batch

    def positions(self) -> dict[Partition, int]:
        return dict(self._next)

    def lag(self) -> dict[Partition, int]:
        if not self._size_in_use:
            return {}
        ends = (self._client.get_watermark_offsets(TopicPartition(*p), cached=True)[1] for p in self._next)
        return {
            p: max(end - at, 0) for (p, at), end in zip(self._next.items(), ends, strict=True) if end >= 0
        }

    def close(self) -> None:
        self._size.start_small()
        self._close_client()

    def _options(self) -> dict[str, Any]:
        # librdkafka wants a group even here. It is never joined.
        group = {"group.id": self._connection.settings.group_id}
        sizes = {"fetch.max.bytes": self._size.bytes, "queued.min.messages": self._size.queued_records}
        return _OPTIONS | group | sizes

    def _close_client(self) -> None:
        self._size_in_use = 0
        super()._close_client()

    def _start(self) -> None:
        self._is_reassigned = self._size_in_use == self._size.bytes
        if not self._is_reassigned:  # A client keeps the size that it was made with.
            self._close_client()
            log.debug("starting a reader", extra={"fetch_bytes": self._size.bytes})
        with self._trying_to("read"):
            for topic in {partition.topic for partition in self._next}:
                self._look_up(self._client, topic)
            self._client.assign(theirs(self._next))
        self._size_in_use = self._size.bytes

    def _take_batch(self, timeout: float) -> Batch:
        messages: list[Message] = []
        keys: list[Any] = []
        headers: list[Any] = []
        notices: list[Message] = []
        weight, is_dry = 0, False
        while not is_dry and weight < BATCH_WEIGHT and len(messages) < BATCH_RECORDS:
            taken, its_notices, is_dry = self._take_slice(0 if messages else timeout)
            notices += its_notices
            if taken:
                its_keys, its_headers = list(map(Message.key, taken)), _headers(taken)
                weight += self._weigh(taken, its_keys, its_headers)
                messages += taken
                keys += its_keys
                headers += its_headers

        def column(getter: Any) -> list[Any]:
            return list(map(getter, messages))

        names = {partition.topic for partition in self._seen}
        topics = [*names] * len(messages) if len(names) == 1 else column(Message.topic)  # Spares a str each.
        places = topics, column(Message.partition), column(Message.offset)
        batch = Batch(*places, _Timestamps(messages), keys, column(Message.value), headers)
        self._next |= batch.next_offsets
        for notice in notices:
            self._heed(notice)
        if is_dry:
            self._size.ran_dry(behind=bool(batch) and any(self.lag().values()), partitions=len(self._next))
        return batch

    def _take_slice(self, timeout: float) -> tuple[list[Message], list[Message], bool]:
        """Records, notices in the shape of records, and whether that was all that the client held."""
        with self._trying_to("read"):
            taken = self._client.consume(self._slice_records, 0)
            is_dry = len(taken) < self._slice_records
            # With a timeout, consume() would wait for a full slice.
            if not taken and timeout and (first := self._client.poll(timeout)) is not None:
                self._size.ran_dry(behind=any(self.lag().values()), partitions=len(self._next))
                taken, is_dry = [first], False
        self._raise_refusal()
        if not any(map(Message.error, taken)):
            return taken, [], is_dry
        for row, each in enumerate(taken):
            # librdkafka would go on with the next batch, and this one's records would vanish.
            if (error := each.error()) and error.code() in _UNREADABLE:
                taken, is_dry = taken[: row + 1], True
                break
        return [each for each in taken if not each.error()], [each for each in taken if each.error()], is_dry

    def _weigh(self, messages: list[Message], keys: list[Any], headers: list[Any]) -> int:
        value_bytes = sum(map(len, messages))
        objects = RECORD_WEIGHT * len(messages) + HEADER_WEIGHT * sum(map(len, filter(None, headers)))
        weight = value_bytes + len(msgpack.encode([keys, headers])) + objects
        self._size.took(len(messages), value_bytes, weight)
        self._slice_records = min(BATCH_WEIGHT * len(messages) // weight + 1, _SLICE_RECORDS)
        return weight

    def _heed(self, notice: Any) -> None:
        error, partition = notice.error(), Partition(notice.topic(), notice.partition())
        if error.code() == KafkaError._PARTITION_EOF:
            self._next[partition] = max(notice.offset(), self._next[partition])
        elif error.code() == KafkaError._AUTO_OFFSET_RESET:
            cut = re.search(r"truncation .* end offset is (\d+)", error.str())
            if partition in self._next and (cut or not self._is_reassigned):
                self._obstacle = gap(partition, self._next[partition], int(cut[1]) if cut else None)
            else:  # Such a notice outlives its assignment. If the gap is real, a new client meets it too.
                self._close_client()
        elif error.code() in _UNREADABLE:
            problem = "the batch is damaged, or unpacks to more than 32 MiB"
            self._obstacle = BrokerError(f"cannot read {_position(notice)}: {problem} ({error.str()})")
        elif error.code() != KafkaError.GROUP_AUTHORIZATION_FAILED:
            self._raise(f"read {partition.topic}", error)
