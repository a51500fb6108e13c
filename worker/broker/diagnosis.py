"""Asks a cluster whether a worker could run on it, and changes none of its data."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Literal

from worker.broker.clients import connect
from worker.broker.port import Admin, BrokerError, NewTopic, Partition, RetryableError
from worker.broker.topics import matching_topics
from worker.broker.waiting import patiently
from worker.errors import WorkerError
from worker.settings.schema import Settings

_PATIENCE_SECONDS = 10
_NO_SUCH_PARTITION = 2**31 - 1


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "warning", "problem"]
    subject: str
    text: str


class _CautionError(WorkerError):
    """The worker can run all the same."""


def attempt(subject: str, test: Callable[[], str]) -> Finding:
    try:
        return Finding("ok", subject, test())
    except WorkerError as error:
        return Finding("warning" if isinstance(error, _CautionError) else "problem", subject, str(error))


def topic_permissions(settings: Settings) -> dict[str, set[str]]:
    """The least that the worker needs on each topic that the settings name."""
    writing = {"WRITE", "DESCRIBE_CONFIGS"}
    needs = {topic: {"READ"} for topic in settings.input.topics}
    needs |= dict.fromkeys([*settings.output.result_topics, settings.output.dead_letters], writing)
    if settings.feedback.topic:
        needs[settings.feedback.topic] = {"READ"}
        needs |= dict.fromkeys([settings.journal_topic, settings.snapshot_topic], writing | {"READ"})
    return needs


def diagnose(
    settings: Settings, inspect: Callable[[Admin, str], None] = lambda admin, topic: None
) -> Iterator[Finding]:
    """`inspect` raises WorkerError for an existing topic whose settings do not suit its use."""
    # The running replica of that name would be fenced.
    kafka = settings.kafka.model_copy(update={"replica_id": "check"})
    broker = connect(kafka)
    with closing(broker.admin()) as admin:
        yield (connection := attempt("connection", partial(_connection, admin, settings)))
        if connection.level != "ok":
            return
        needs = topic_permissions(settings)
        if pattern := settings.input.pattern:
            matches = matching_topics(admin, pattern)
            needs |= {topic: {"READ"} for topic in matches}
            if not matches:
                yield Finding("warning", "input.pattern", "matches the whole name of no topic in sight")
        for topic, permissions in needs.items():
            yield attempt(f"topic {topic}", partial(_topic, admin, settings, topic, permissions, inspect))
        yield attempt(f"group {kafka.group_id}", partial(_group, admin, kafka.group_id, next(iter(needs))))
    if kafka.delivery == "exactly-once":
        with closing(broker.producer(transactional=True)) as producer:

            def transactions() -> str:
                patiently(producer.abort, "starting transactions", seconds=_PATIENCE_SECONDS)
                return "allowed"

            yield attempt("transactions", transactions)


def _connection(admin: Admin, settings: Settings) -> str:
    kafka = settings.kafka
    try:
        admin.ping()
    except RetryableError as error:
        raise BrokerError(
            f"{error}. Check kafka.bootstrap_servers, that the addresses which the brokers advertise can be "
            f"reached, and that the listener speaks {kafka.security_protocol} (kafka.tls, kafka.sasl)"
        ) from None
    return f"{kafka.bootstrap_servers}, {kafka.security_protocol}, with {kafka.client}"


def _topic(
    admin: Admin, settings: Settings, topic: str, needed: set[str], inspect: Callable[[Admin, str], None]
) -> str:
    try:
        partitions = admin.topics([topic]).get(topic)
    except BrokerError as error:
        if error.code != "TOPIC_AUTHORIZATION_FAILED":
            raise
        raise BrokerError(_grant(needed)) from None
    if not partitions:
        if settings.input.reads(topic):
            raise BrokerError("does not exist: create it, or correct input.topics")
        try:
            admin.create_topics([NewTopic(topic)], dry_run=True)
        except RetryableError:
            raise
        except BrokerError as error:
            raise BrokerError(f"does not exist: create it, or let the worker do so ({error})") from None
        return "does not exist yet; the worker will create it"
    allowed = admin.allowed(topic)
    if allowed is None:
        raise _CautionError("exists, but the cluster does not tell what this user may do with it")
    if missing := needed - allowed:
        raise BrokerError(_grant(missing))
    inspect(admin, topic)
    return f"{len(partitions)} partition{'s' * (len(partitions) > 1)}"


def _grant(permissions: set[str]) -> str:
    names = (permission.title().replace("_", "") for permission in sorted(permissions))
    return f"grant this user {' and '.join(names)} on the topic"


def _group(admin: Admin, group: str, topic: str) -> str:
    def store_nothing() -> None:
        """The broker checks the group's permission first, and then finds no such partition."""
        try:
            admin.set_committed(group, {Partition(topic, _NO_SUCH_PARTITION): 0})
        except BrokerError as error:
            if error.code not in ("UNKNOWN_TOPIC_OR_PARTITION", "TOPIC_AUTHORIZATION_FAILED"):
                raise

    patiently(store_nothing, "asking the group's coordinator", seconds=_PATIENCE_SECONDS)
    return "allowed"
