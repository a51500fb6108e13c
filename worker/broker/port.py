"""What the worker needs from a Kafka client. `worker.broker.clients.connect` gives an adapter.

Records move as columns, so that the hot path builds no object for each message.
Every call has a deadline.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Protocol

from worker.errors import WorkerError

Headers = Sequence[tuple[str, bytes | None]]


class BrokerError(WorkerError):
    """Kafka refused something, and waiting will not help. The message says what to fix."""

    def __init__(self, message: str, code: str = "") -> None:
        super().__init__(message)
        self.code = code  # The name that Kafka's protocol gives the error, if it has one.


class RetryableError(BrokerError):
    """An outage, a timeout or a rebalance got in the way. The same work may succeed later."""


class GapError(BrokerError):
    """A reader asked for an offset that its partition does not hold."""


class TooLargeError(RetryableError):
    """The broker refused a record that was thought to fit."""

    def __init__(self, topic: str) -> None:
        super().__init__(f"the broker refused a record for {topic} as too large")
        self.topic = topic


class Partition(NamedTuple):
    topic: str
    number: int

    def __str__(self) -> str:
        return f"{self.topic}:{self.number}"


class Span(NamedTuple):
    """The offsets that a partition holds: `start` is the first, `end` is one past the last."""

    start: int
    end: int


class Record(NamedTuple):
    topic: str
    partition: int
    offset: int
    timestamp: int  # Milliseconds since 1970, or -1.
    key: bytes | None
    value: bytes | None  # None is a tombstone.
    headers: Headers | None


@dataclass(frozen=True)
class Batch:
    """Records as columns of equal length, in order within each partition."""

    topics: Sequence[str] = ()
    partitions: Sequence[int] = ()
    offsets: Sequence[int] = ()
    timestamps: Sequence[int] = ()
    keys: Sequence[bytes | None] = ()
    values: Sequence[bytes | None] = ()
    headers: Sequence[Headers | None] = ()

    @classmethod
    def of(cls, records: Sequence[Record]) -> "Batch":
        return cls(*zip(*records, strict=True))

    def __len__(self) -> int:
        return len(self.offsets)

    def __getitem__(self, row: int) -> Record:
        return Record._make(column[row] for column in self._columns())

    def __iter__(self) -> Iterator[Record]:
        return map(Record._make, zip(*self._columns(), strict=True))

    @cached_property
    def next_offsets(self) -> dict[Partition, int]:
        """Where each partition goes on after this batch."""
        return {partition: offset + 1 for partition, offset in self._last_offsets(iter).items()}

    def first_offsets(self) -> dict[Partition, int]:
        return self._last_offsets(reversed)

    def _last_offsets(self, order: Callable[[Sequence[Any]], Iterator[Any]]) -> dict[Partition, int]:
        topics, numbers, offsets = map(order, (self.topics, self.partitions, self.offsets))
        if self.topics and self.topics.count(topic := self.topics[0]) == len(
            self
        ):  # Spares a tuple a record.
            return {Partition(topic, n): last for n, last in dict(zip(numbers, offsets, strict=True)).items()}
        last = dict(zip(zip(topics, numbers, strict=True), offsets, strict=True))
        return {Partition(*partition): offset for partition, offset in last.items()}

    def _columns(self) -> tuple[Sequence[object], ...]:
        return (
            self.topics,
            self.partitions,
            self.offsets,
            self.timestamps,
            self.keys,
            self.values,
            self.headers,
        )


@dataclass(frozen=True)
class NewTopic:
    """A topic to create, with the cluster's default replication."""

    name: str
    partitions: int | None = None  # None: the cluster's default.
    configs: Mapping[str, str] = field(default_factory=dict)


class Listener(Protocol):
    """Hears of rebalances, always from inside `Consumer.poll` and on its thread."""

    def assigned(self, partitions: Collection[Partition]) -> None: ...

    def revoked(self, partitions: Collection[Partition]) -> None:
        """These go to another member. See `Consumer.commits_on_revoke`."""

    def lost(self, partitions: Collection[Partition]) -> None:
        """These may already belong to another member. Work on them must not be committed."""

    def expired(self, partition: Partition, offsets: int) -> None:
        """Retention deleted this many offsets before the group read them."""


class Reader(Protocol):
    """Reads committed records from chosen offsets, outside the group. For one thread at a time."""

    def assign(self, offsets: Mapping[Partition, int]) -> None:
        """Read exactly these partitions, from these offsets."""

    def poll(self, timeout: float) -> Batch:
        """Whatever is ready; waits only while there is nothing. Raises GapError instead of skipping."""

    def positions(self) -> dict[Partition, int]:
        """The next offset of each partition. It also moves past transaction markers and aborted records."""

    def lag(self) -> dict[Partition, int]:
        """Offsets not yet polled, as of the last fetch and without a round trip. Unknowns are left out."""

    def close(self) -> None: ...


class Consumer(Protocol):
    """A member of the group. The worker uses it through `worker.broker.stream.Stream`."""

    commits_on_revoke: bool
    """False if work must be committed before each poll, because `Listener.revoked` is told too late."""

    def subscribe(self, topics: Sequence[str]) -> None: ...

    def poll(self, timeout: float) -> Batch:
        """Whatever is ready; waits only while there is nothing."""

    def commit(self, offsets: Mapping[Partition, int]) -> None: ...

    def membership(self) -> object:
        """Proof of membership, by which the group fences a transaction."""

    def rewind(self) -> None:
        """Go back to the group's committed offsets."""

    def pause(self, paused: bool) -> None:
        """Stop or resume fetching, also for partitions that are assigned later."""

    def lag(self) -> dict[Partition, int]: ...

    def close(self) -> None:
        """Leave the group without committing."""


class Producer(Protocol):
    """Writes in order, without duplicates of its own, and partitions keys as the Java client does.

    After a RetryableError, what was not confirmed may or may not be written: call `abort` and send it again.
    For one thread at a time.
    """

    def send(
        self,
        topic: str,
        keys: Sequence[bytes | None],
        values: Sequence[bytes | None],
        headers: Sequence[Headers | None] | None = None,
        partition: int | None = None,
    ) -> list[int]:
        """Queue records, waiting while the buffer is full. Returns the rows left out as too large."""

    def size_limit(self, topic: str) -> int:
        """The most bytes of key, value and headers that `send` takes in one record."""

    def confirm(self) -> None:
        """Return only if the brokers have acknowledged every record sent."""

    def begin(self) -> None:
        """Open a transaction. Only for a transactional producer, like `commit`."""

    def commit(self, offsets: Mapping[Partition, int], membership: object) -> None:
        """Commit the transaction's records and the group's offsets as one."""

    def abort(self) -> None:
        """Drop what is queued, abort any transaction and be ready to start again."""

    def close(self) -> None:
        """Drop what is not confirmed."""


class Admin(Protocol):
    def ping(self) -> None:
        """Ask a broker something: empty polls do not prove that one is there."""

    def topics(self, names: Collection[str] | None = None) -> dict[str, list[Partition]]:
        """The partitions of those named topics that exist, or of all topics in sight."""

    def create_topics(self, topics: Sequence[NewTopic], dry_run: bool = False) -> None:
        """Create topics; one that is already there is left as it is."""

    def topic_configs(self, topic: str) -> dict[str, str]:
        """The settings in force, defaults included."""

    def spans(self, partitions: Collection[Partition]) -> dict[Partition, Span]:
        """What a reader can get now: an open transaction holds `end` back."""

    def delete_records(self, partition: Partition, before: int) -> None: ...

    def committed(self, group: str, partitions: Collection[Partition]) -> dict[Partition, int]:
        """A group's offsets. Partitions without one are left out."""

    def set_committed(self, group: str, offsets: Mapping[Partition, int]) -> None:
        """Store offsets for a group without members: a bookmark kept in Kafka."""

    def allowed(self, topic: str) -> frozenset[str] | None:
        """What this user may do with a topic ("READ", "WRITE", ...), or None if the cluster does not say."""

    def close(self) -> None: ...


class Broker(Protocol):
    """Makes clients for one cluster. They connect on first use, so making one never waits."""

    def consumer(self, listener: Listener) -> Consumer: ...

    def reader(self) -> Reader: ...

    def producer(self, transactional: bool = False) -> Producer: ...

    def admin(self) -> Admin: ...
