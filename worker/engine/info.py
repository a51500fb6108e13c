"""A model, described."""

from typing import Any, NamedTuple

import numpy as np

from worker.engine.compiled import Floats

NEAREST_PAIRS = 10


class ProfileInfo(NamedTuple):
    label: str
    examples: int
    ngram_count: int
    leading: list[str]


class ModelInfo(NamedTuple):
    method: str
    fingerprint: str
    multi_label: bool
    settings: dict[str, Any]
    ngram_count: int
    memory_bytes: int
    profiles: list[ProfileInfo]
    nearest: list[tuple[str, str, float]]


def nearest_pairs(labels: tuple[str, ...], cosines: Floats) -> list[tuple[str, str, float]]:
    firsts, seconds = np.triu_indices(len(labels), 1)
    nearest = np.argsort(-cosines[firsts, seconds], kind="stable")[:NEAREST_PAIRS]
    return [
        (labels[a], labels[b], float(cosines[a, b]))
        for a, b in zip(firsts[nearest], seconds[nearest], strict=True)
    ]
