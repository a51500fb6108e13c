"""What `Classifier.predict` gives: columns for speed, read as a sequence of predictions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Any, NamedTuple, overload

import numpy as np

from worker.engine.compiled import I32, U8, Bools, Floats
from worker.engine.method import Ranking

REASONS = (None, "no_text", "unfamiliar", "low_confidence")
NO_TEXT, UNFAMILIAR, LOW_CONFIDENCE = 1, 2, 3
DEFAULT_MIN_CONFIDENCE = 0.5
DECIMALS = 4


class Candidate(NamedTuple):
    label: str
    confidence: float
    score: float


class Prediction(NamedTuple):
    label: str | None  # None is an abstention, and `reason` says why.
    confidence: float
    score: float
    model: str
    reason: str | None = None
    labels: tuple[str, ...] | None = None  # Of a multi-label model, most confident first.
    top: tuple[Candidate, ...] | None = None  # When more than one was asked for.

    def as_tag(self) -> dict[str, Any]:
        tag: dict[str, Any] = {"label": self.label}
        if self.reason:
            tag["reason"] = self.reason
        if self.labels is not None:
            tag["labels"] = list(self.labels)
        tag |= _rounded(self.confidence, self.score) | {"model": self.model}
        if self.top is not None:
            tag["top"] = [{"label": label} | _rounded(*figures) for label, *figures in self.top]
        return tag


def _rounded(confidence: float, score: float) -> dict[str, Any]:
    return {"confidence": round(confidence, DECIMALS), "score": round(score, DECIMALS)}


@dataclass(eq=False, repr=False)
class Predictions(Sequence[Prediction]):
    labels: tuple[str, ...]  # The names behind every index.
    model: str
    ranking: Ranking
    confidences: Floats  # [texts, places], like the ranking.
    reason_index: U8  # Into REASONS.
    top: int
    further_confidence: float | None  # Multi-label: what a label after the first must reach.

    @property
    def best_index(self) -> I32:
        """The best guess, also where the model abstains; -1 where there is none."""
        return self.ranking.labels[:, 0]

    @cached_property
    def label_index(self) -> I32:
        """-1 where the model abstains."""
        return np.where(self.reason_index, np.int32(-1), self.best_index)

    @property
    def confidence(self) -> Floats:
        return self.confidences[:, 0]

    @property
    def score(self) -> Floats:
        return self.ranking.scores[:, 0]

    @cached_property
    def chosen(self) -> Bools | None:
        """Multi-label: [texts, labels]."""
        if self.further_confidence is None:
            return None
        texts, places = np.nonzero(np.arange(self.confidences.shape[1]) < self._label_counts[:, None])
        chosen = np.zeros((len(self), len(self.labels)), np.bool_)
        chosen[texts, self.ranking.labels[texts, places]] = True
        return chosen

    @cached_property
    def _label_counts(self) -> Any:
        further = np.sum(self.confidences[:, 1:] >= (self.further_confidence or 1), axis=1)
        return np.where(self.reason_index, 0, 1 + further)

    def __len__(self) -> int:
        return len(self.reason_index)

    @overload
    def __getitem__(self, index: int) -> Prediction: ...
    @overload
    def __getitem__(self, index: slice) -> list[Prediction]: ...
    def __getitem__(self, index: int | slice) -> Prediction | list[Prediction]:
        if isinstance(index, slice):
            return list(self._build(index))
        start = range(len(self))[index]
        return next(self._build(slice(start, start + 1)))

    def __iter__(self) -> Iterator[Prediction]:
        return self._build(slice(None))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"Predictions({self[:5]!r}{', ...' * (len(self) > 5)})"

    def _build(self, rows: slice) -> Iterator[Prediction]:
        """Column by column, since a Python call for each text would cost more than classifying it."""
        names = (*self.labels, None)
        label = map(names.__getitem__, self.label_index[rows].tolist())
        reason = map(REASONS.__getitem__, self.reason_index[rows].tolist())
        several: Iterator[Any] = repeat(None)
        top: Iterator[Any] = repeat(None)
        if self.further_confidence is not None:
            ranked = zip(self.ranking.labels[rows].tolist(), self._label_counts[rows].tolist(), strict=True)
            several = (tuple(names[i] for i in leading[:count]) for leading, count in ranked)
        if self.top > 1:
            columns = (
                column[rows, : self.top].tolist()
                for column in (self.ranking.labels, self.confidences, self.ranking.scores)
            )
            top = (
                tuple(Candidate(self.labels[i], *figures) for i, *figures in zip(*row, strict=True) if i >= 0)
                for row in zip(*columns, strict=True)
            )
        fields = label, self.confidence[rows].tolist(), self.score[rows].tolist(), repeat(self.model), reason
        return map(tuple.__new__, repeat(Prediction), zip(*fields, several, top, strict=False))
