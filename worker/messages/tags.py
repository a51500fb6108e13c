"""A classifier's tags as JSON: `Prediction.as_tag`, for a whole batch at once."""

import functools

import numpy as np
from msgspec.json import encode

from worker.engine.predictions import REASONS, Predictions
from worker.messages.columns import Column, decimals, join


def encode_tags(predictions: Predictions, with_candidates: bool) -> list[bytes]:
    return join(tag_columns(predictions, with_candidates))


def tag_columns(predictions: Predictions, with_candidates: bool) -> list[Column]:
    if with_candidates or predictions.chosen is not None:
        return [[encode(prediction.as_tag()) for prediction in predictions]]
    label_index = predictions.label_index
    outcomes = np.where(label_index < 0, predictions.reason_index, label_index + len(REASONS))
    return [
        _openings(tuple(predictions.labels))[outcomes].tolist(),
        decimals(predictions.confidence),
        b',"score":',
        decimals(predictions.score),
        b',"model":%b}' % encode(predictions.model),
    ]


@functools.lru_cache(64)
def _openings(labels: tuple[str, ...]) -> np.ndarray:
    """How a tag starts for each reason to abstain, and then for each label."""
    outcomes = [b'null,"reason":' + encode(reason) for reason in REASONS] + list(map(encode, labels))
    return np.array([b'{"label":%b,"confidence":' % outcome for outcome in outcomes], object)
