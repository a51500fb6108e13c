"""How well a text must match to count as one of a label's own, and not as ordinary language.

It serves methods that measure the match that remains when common n-grams count for little. Ordinary text
then stays below a known level. A label whose own texts do so too, such as ham, is not held to it.
"""

import hashlib
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from worker.engine.compiled import I16, Floats
from worker.engine.method import Arrays
from worker.engine.modelfile import array

KEPT = 128  # Samples of each label.
PRECISION = 1024  # Figures are stored as whole multiples of one part in this many.
NO_SAMPLE = -1
# The more labels there are, the better an ordinary text's best match is by chance.
RISE_WITH_LABELS, HIGHEST_LEVEL = 0.06, 0.45
FEW_SAMPLES = 16
DISTINCT = 0.7, 1.3  # A label is held to none or all of the level where its median is these multiples of it.


class Sample(NamedTuple):
    label: int
    match: float
    kept: int = KEPT  # How many of the label's latest samples still hold, this one included.


class Scope:
    """Immutable. `samples` has the matches of each label's latest examples, before they were learned."""

    def __init__(self, level: float, samples: I16 | None = None) -> None:
        """`level` is the match that few ordinary texts reach in a model of two labels."""
        self._level = round(level * PRECISION)
        self._samples = np.empty((0, KEPT), np.int16) if samples is None else samples

    def observe(self, seen: Iterable[Sample], label_count: int) -> "Scope":
        samples = np.full((label_count, KEPT), NO_SAMPLE, np.int16)
        samples[: len(self._samples)] = self._samples
        for label, match, kept in seen:
            samples[label, :-1] = samples[label, 1:]
            samples[label, -1] = round(match * PRECISION) if match < np.inf else NO_SAMPLE
            samples[label, : max(KEPT - kept, 0)] = NO_SAMPLE
        return Scope(self._level / PRECISION, samples)

    @cached_property
    def least_matches(self) -> Floats:
        """For each label."""
        label_count = len(self._samples)
        rise = RISE_WITH_LABELS * np.log(max(label_count / 2, 1))
        level = min(self._level / PRECISION + rise, HIGHEST_LEVEL)
        ranked = np.sort(self._samples) / PRECISION
        every, sizes = np.sort(ranked[ranked >= 0]), (ranked >= 0).sum(axis=1)
        if not len(every):
            return np.full(label_count, level)
        # Few of the model's own texts may be refused, as far as the samples can tell which those are.
        lowest = every[len(every) * FEW_SAMPLES // (len(every) + FEW_SAMPLES)]
        own = ranked[np.arange(label_count), KEPT - 1 - np.maximum(sizes - 1, 0) // 2]
        medians = np.where(sizes, own, every[len(every) // 2])
        least: Floats = np.interp(medians, np.multiply(DISTINCT, level), [0, min(level, lowest)])
        return least

    @cached_property
    def holds_any_label(self) -> bool:
        return bool(self.least_matches.any())

    @cached_property
    def digest(self) -> bytes:
        return hashlib.sha256(b"%d " % self._level + self._samples.tobytes()).digest()

    def store(self) -> Arrays:
        return {"scope.level": np.array([self._level]), "scope.samples": self._samples.ravel()}

    @classmethod
    def restore(cls, arrays: Arrays, label_count: int) -> "Scope | None":
        if "scope.level" not in arrays:
            return None
        (level,) = array(arrays, "scope.level", np.int64, below=PRECISION).tolist()
        return cls(level / PRECISION, array(arrays, "scope.samples", np.int16).reshape(label_count, KEPT))
