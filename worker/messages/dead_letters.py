"""Dead letters: the original record, plus Kafka Connect's headers for its position and its fault."""

from dataclasses import dataclass

from worker.broker.port import Headers, Record
from worker.messages.causes import Cause, RecordError

_PREFIX = "__connect.errors."
_OMITTED = "ngram-worker.omitted"
_STAGES = {Cause.RESULT_TOO_LARGE: "KAFKA_PRODUCE", Cause.FIELD_TAKEN: "TRANSFORMATION"}
_LONGEST_MESSAGE = 300


def dead_letter_headers(record: Record, error: RecordError) -> Headers:
    return [*original_headers(record), *_error_headers(record, error)]


def short_dead_letter_headers(record: Record, error: RecordError) -> Headers:
    """For a dead letter without the original's key, value and headers, which are too large for the topic."""
    return [*_error_headers(record, error), (_OMITTED, b"%d" % len(record.value or b""))]


def original_headers(record: Record) -> Headers:
    """Without those of an earlier failure, so that a record that fails again does not grow."""
    return [header for header in record.headers or () if not header[0].startswith((_PREFIX, _OMITTED))]


def _error_headers(record: Record, error: RecordError) -> Headers:
    fields = {
        "topic": record.topic,
        "partition": record.partition,
        "offset": record.offset,
        "stage": _STAGES.get(error.cause, "VALUE_CONVERTER"),
        "exception.class.name": error.cause,
        "exception.message": str(error)[:_LONGEST_MESSAGE],
    }
    return [(_PREFIX + name, str(value).encode(errors="replace")) for name, value in fields.items()]


@dataclass(frozen=True)
class DeadLetter:
    """What a dead letter's headers say of its original."""

    topic: str
    partition: int
    offset: int
    cause: str
    message: str
    is_short: bool

    @classmethod
    def read(cls, record: Record) -> "DeadLetter | None":
        """None for a record that is no dead letter."""
        headers = {name: (value or b"").decode(errors="replace") for name, value in record.headers or ()}
        try:
            return cls(
                headers[_PREFIX + "topic"],
                int(headers[_PREFIX + "partition"]),
                int(headers[_PREFIX + "offset"]),
                headers[_PREFIX + "exception.class.name"],
                headers.get(_PREFIX + "exception.message", ""),
                _OMITTED in headers,
            )
        except (KeyError, ValueError):
            return None
