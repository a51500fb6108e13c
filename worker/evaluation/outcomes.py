"""What a model said of each example, beside the truth."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from worker.engine.labels import label_key
from worker.engine.predictions import REASONS, Predictions


@dataclass(frozen=True)
class Outcomes:
    """Labels are indices into `labels`: first the model's own, then those that only the examples have."""

    labels: tuple[str, ...]
    model_label_count: int
    multi_label: bool
    truth: list[frozenset[int]]
    given: list[frozenset[int]]
    reasons: list[str | None]
    # The leading label even where the model abstained; -1 where it had none.
    best: list[int]
    best_is_right: NDArray[np.bool_]
    confidence: NDArray[np.float64]

    @classmethod
    def compare(cls, predictions: Predictions, true_labels: Sequence[Sequence[str]]) -> "Outcomes":
        labels = list(predictions.labels)
        index = {label_key(label): at for at, label in enumerate(labels)}
        as_set: dict[tuple[str, ...], frozenset[int]] = {}
        for names in dict.fromkeys(map(tuple, true_labels)):
            for name in names:
                if index.setdefault(label_key(name), len(labels)) == len(labels):
                    labels.append(name)
            as_set[names] = frozenset(index[label_key(name)] for name in names)
        truth = [as_set[tuple(names)] for names in true_labels]

        if predictions.chosen is None:
            # The last entry serves the index -1, an abstention.
            singles = [*(frozenset([at]) for at in range(len(labels))), frozenset[int]()]
            given = [singles[at] for at in predictions.label_index.tolist()]
        else:
            given = [frozenset(row.nonzero()[0].tolist()) for row in predictions.chosen]
        best = predictions.best_index.tolist()
        return cls(
            labels=tuple(labels),
            model_label_count=len(predictions.labels),
            multi_label=predictions.chosen is not None,
            truth=truth,
            given=given,
            reasons=[REASONS[at] for at in predictions.reason_index.tolist()],
            best=best,
            best_is_right=np.array([at in true for at, true in zip(best, truth, strict=True)], dtype=bool),
            confidence=predictions.confidence,
        )

    def names(self, labels: frozenset[int]) -> list[str]:
        return sorted(self.labels[at] for at in labels)

    def worst_mistakes(self, count: int) -> list[int]:
        """The examples that got a wrong label, the most confident first."""
        wrong = [at for at, true in enumerate(self.truth) if self.given[at] - true]
        return sorted(wrong, key=lambda at: (self.best_is_right[at], -self.confidence[at]))[:count]
