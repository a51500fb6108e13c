"""Reads a feedback record as an example. An error's message is logged, so it quotes no text or label."""

from collections.abc import Mapping

import msgspec

from worker.engine.classifier import Classifier
from worker.engine.labels import check_label, check_labels
from worker.engine.limits import MAX_LABEL_CHARACTERS, MAX_TEXT_BYTES
from worker.errors import UsageError
from worker.learning.entries import Example
from worker.messages.causes import Cause, RecordError
from worker.messages.json_values import check_size, check_value, parse

Scalar = str | int | float
Label = Scalar | bool


class _Feedback(msgspec.Struct):
    text: str
    label: Label | list[Label] | None = None
    labels: Label | list[Label] | None = None
    id: Scalar | None = None
    classifier: str | None = None


_DECODER = msgspec.json.Decoder(_Feedback)


def read_feedback(value: bytes | None, source: str, models: Mapping[str, Classifier]) -> tuple[str, Example]:
    """The classifier that it is for, and the example. Raises `RecordError`."""
    if value is None:
        raise _invalid("a tombstone teaches nothing; to take an example back, run `model forget`")
    try:
        feedback = parse(check_value(value), _DECODER)
    except msgspec.ValidationError as error:
        raise _invalid(str(error)) from None
    if len(value) > MAX_TEXT_BYTES:
        check_size(len(feedback.text.encode()), MAX_TEXT_BYTES)
    name = feedback.classifier
    if name is None and len(models) == 1:
        (name,) = models
    if name is None or name not in models:
        raise _invalid(f"`classifier` must name one that learns: {', '.join(models)}")
    # An empty id, as a form leaves, would make every such example a correction of the one before.
    identity = None if feedback.id is None else _spell(feedback.id).strip() or None
    return name, Example(feedback.text, _labels(feedback, models[name].multi_label), source, identity)


def _labels(feedback: _Feedback, multi_label: bool) -> list[str]:
    if (feedback.label is None) == (feedback.labels is None):
        raise _invalid("give either `label` or `labels`")
    given = feedback.labels if feedback.label is None else feedback.label
    try:
        if isinstance(given, list):
            labels = check_labels(list(map(_spell, given)), multi_label=True)
        else:
            labels = [check_label(_spell(given))]
    except UsageError:
        raise _invalid(
            f"give a label of 1 to {MAX_LABEL_CHARACTERS} characters, none of them a control character"
        ) from None
    if len(labels) != 1 and not multi_label:
        raise _invalid(f"there are {len(labels):,} labels, and the classifier takes one a text")
    return labels


def _spell(value: Label | None) -> str:
    """As in training files, where 7, 7.0 and "7" are the same."""
    return value if isinstance(value, str) else str(value).lower().removesuffix(".0")


def _invalid(message: str) -> RecordError:
    return RecordError(Cause.INVALID_FEEDBACK, message)
