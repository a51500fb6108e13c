"""Settings in, errors out: what every librdkafka client shares."""

import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Producer, TopicPartition

from worker.broker.connection import Connection
from worker.broker.port import BrokerError, Partition, RetryableError
from worker.broker.refusals import refusal
from worker.errors import UsageError

# librdkafka's own names, where they are not the protocol's.
_PROTOCOL_NAMES = {
    "_AUTHENTICATION": "SASL_AUTHENTICATION_FAILED",
    "_SSL": "TLS",
    "_UNSUPPORTED_FEATURE": "UNSUPPORTED_VERSION",
    "TOPIC_EXCEPTION": "INVALID_TOPIC_EXCEPTION",
}
# A connection that drops during a handshake is reported under the same codes as a refusal.
_SIGN_IN_INTERRUPTED = re.compile(r"Local: |Disconnected|Failed to acquire")
_TLS_REFUSED = re.compile(r"certificate|alert|wrong version", re.IGNORECASE)


def _drop_expected(record: logging.LogRecord) -> bool:
    """One set of properties serves all clients, so each warns of the other kinds' properties."""
    return "will be ignored by this" not in record.getMessage()


_log = logging.getLogger("librdkafka")
_log.addFilter(_drop_expected)


class Client:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._timeout = connection.timeout
        self._refusal: BrokerError | None = None
        self._last_trouble = ""

    def _config(self, options: Mapping[str, Any]) -> dict[str, Any]:
        connection = self._connection
        config = {
            "bootstrap.servers": connection.settings.bootstrap_servers,
            "client.id": "ngram-worker",
            "allow.auto.create.topics": False,
            "socket.keepalive.enable": True,
            "socket.nagle.disable": True,
            "reconnect.backoff.max.ms": 3000,
            "logger": _log,
            "log_level": 4,
            "error_cb": self._note_error,
            **_security(connection),
            **options,
            **_properties(connection),
        }
        if config.get("group.protocol") == "consumer":  # There the broker decides these.
            for name in ("session.timeout.ms", "heartbeat.interval.ms", "partition.assignment.strategy"):
                config.pop(name, None)
        if tokens := connection.tokens:
            tokens.current()  # So that a refusal is raised here, in our words.
            extensions = connection.settings.sasl.extensions if connection.settings.sasl else {}
            config["oauth_cb"] = lambda _: (*tokens.current(), "ngram-worker", extensions)
        return config

    def _note_error(self, error: KafkaError) -> None:
        """Failures to connect arrive only here: the call that needed the connection just times out."""
        if error.code() == KafkaError._ALL_BROKERS_DOWN:
            return
        self._last_trouble = error.str()
        what = f"connect to {self._connection.settings.bootstrap_servers}"
        if error.code() in (KafkaError._AUTHENTICATION, KafkaError._SSL) or error.fatal():
            self._refusal = self._refusal or _refusal_in(what, error)

    def _raise_refusal(self) -> None:
        if self._refusal:
            raise self._refusal

    def _translate(self, what: str, error: KafkaError) -> BrokerError:
        silence = error.code() in (KafkaError._TIMED_OUT, KafkaError._TRANSPORT, KafkaError._MSG_TIMED_OUT)
        trouble = f" ({self._last_trouble})" if silence and self._last_trouble else ""
        retryable = RetryableError(f"cannot {what}: {error.str()}{trouble}")
        return self._refusal or _refusal_in(what, error) or retryable

    @contextmanager
    def _trying_to(self, what: str) -> Iterator[None]:
        try:
            yield
        except KafkaException as exception:
            raise self._translate(what, exception.args[0]) from None


def _refusal_in(what: str, error: KafkaError) -> BrokerError | None:
    name, detail = error.name(), error.str()
    if name == "_SSL" and not _TLS_REFUSED.search(detail):
        return None
    if name == "_AUTHENTICATION" and _SIGN_IN_INTERRUPTED.search(detail):
        return None
    if name == "_FATAL" and "fenced by other consumer" in detail:
        name = "FENCED_INSTANCE_ID"
    return refusal(what, _PROTOCOL_NAMES.get(name, name), detail)


def _properties(connection: Connection) -> dict[str, object]:
    """Names from the environment have underscores for dots. Only `log_level` really has one."""
    given = connection.settings.properties.items()
    return {name if name == "log_level" else name.replace("_", "."): value for name, value in given}


def _security(connection: Connection) -> dict[str, str]:
    tls, sasl = connection.settings.tls, connection.settings.sasl
    options: dict[str, object] = {"security.protocol": connection.settings.security_protocol}
    if tls.enabled:
        options |= {
            "ssl.ca.location": tls.ca_file,
            "ssl.certificate.location": tls.certificate_file,
            "ssl.key.location": tls.key_file,
            "ssl.key.password": tls.secret("key_password"),
        }
    if sasl:
        options |= {
            "sasl.mechanism": sasl.mechanism,
            "sasl.username": sasl.username,
            "sasl.password": sasl.secret("password"),
        }
    return {name: str(value) for name, value in options.items() if value}


def validate(connection: Connection) -> None:
    """Let librdkafka judge the properties and certificates, on a client that is given no broker."""
    try:
        Producer({**_security(connection), **_properties(connection), "log_level": 0}).close()
    except KafkaException as exception:
        problem = re.sub(r'Invalid value ".*" for', "Invalid value for", exception.args[0].str())
        raise UsageError(f"librdkafka cannot use kafka.properties or kafka.tls: {problem}") from None


def theirs(offsets: Mapping[Partition, int]) -> list[TopicPartition]:
    return [TopicPartition(*partition, offset) for partition, offset in offsets.items()]


def ours(partitions: list[TopicPartition]) -> dict[Partition, int]:
    """Offsets by partition; negative where there is none."""
    for each in partitions:
        if each.error:
            raise KafkaException(each.error)
    return {Partition(each.topic, each.partition): each.offset for each in partitions}
