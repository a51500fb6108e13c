"""Why a record cannot be used. A cause is a dead letter's header and a metric's label."""

from enum import StrEnum

from worker.errors import WorkerError


class Cause(StrEnum):
    INVALID_JSON = "invalid_json"
    NOT_UTF8 = "not_utf8"
    NO_TEXT = "no_text"
    TOO_LARGE = "too_large"
    TOO_DEEP = "too_deep"
    WRONG_FORMAT = "wrong_format"
    INVALID_PAYLOAD = "invalid_payload"
    UNKNOWN_SCHEMA = "unknown_schema"
    FIELD_TAKEN = "field_taken"
    RESULT_TOO_LARGE = "result_too_large"
    INVALID_FEEDBACK = "invalid_feedback"
    FEEDBACK_REFUSED = "feedback_refused"


class RecordError(Exception):
    """One record is dead-lettered, and its neighbours go on. The message is logged: it holds no text."""

    def __init__(self, cause: Cause, message: str) -> None:
        super().__init__(message)
        self.cause = cause


class RegistryOutage(WorkerError):
    """The schema registry does not answer. No record is to blame, so the worker waits."""
