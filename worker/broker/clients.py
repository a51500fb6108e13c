"""Chooses the adapter. Only the chosen client library is imported."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from worker.broker.connection import Connection
from worker.broker.port import Admin, Broker, Consumer, Listener, Producer, Reader
from worker.broker.producer import CheckedProducer, Writer
from worker.settings.kafka import KafkaSettings


@dataclass(frozen=True)
class _Adapter:
    connection: Connection
    open_consumer: Callable[[Connection, Listener], Consumer]
    open_reader: Callable[[Connection], Reader]
    open_writer: Callable[[Connection, bool, int], Writer]
    open_admin: Callable[[Connection], Admin]

    def consumer(self, listener: Listener) -> Consumer:
        return self.open_consumer(self.connection, listener)

    def reader(self) -> Reader:
        return self.open_reader(self.connection)

    def producer(self, transactional: bool = False) -> Producer:
        open_writer = partial(self.open_writer, self.connection, transactional)
        return CheckedProducer(open_writer, self.admin, transactional)

    def admin(self) -> Admin:
        return self.open_admin(self.connection)


def connect(settings: KafkaSettings) -> Broker:
    """Raises UsageError for properties or certificates that the client cannot use."""
    connection = Connection(settings)
    if settings.client == "librdkafka":
        from worker.broker import librdkafka as c

        c.validate(connection)
        return _Adapter(connection, c.Consumer, c.Reader, c.Writer, c.Admin)
    from worker.broker import kafka_python as python

    python.validate(connection)
    return _Adapter(connection, python.Consumer, python.Reader, python.Writer, python.Admin)
