"""The figures of an evaluation. An abstention costs accuracy and recall, but not precision."""

from collections import Counter
from dataclasses import dataclass
from itertools import product
from statistics import fmean

import numpy as np

from worker.evaluation.outcomes import Outcomes

# Stands for the label given where the model gave none in place of the true one.
NOTHING = -1
_RELIABILITY_BINS = 10
_CONFUSED_PAIRS = 10
_CURVE_POINTS = 200


@dataclass(frozen=True)
class Scores:
    precision: float
    recall: float
    f_beta: float
    examples: int


@dataclass(frozen=True)
class Confusion:
    true: str
    given: str
    count: int


@dataclass(frozen=True)
class ReliabilityBin:
    confidence: float
    accuracy: float
    examples: int


@dataclass(frozen=True)
class CoveragePoint:
    min_confidence: float
    coverage: float
    precision: float


@dataclass(frozen=True)
class Metrics:
    """What `evaluate --json` prints."""

    examples: int
    multi_label: bool
    accuracy: float
    coverage: float
    accuracy_when_answered: float
    best_guess_accuracy: float
    calibration_error: float
    beta: float
    macro: Scores
    micro: Scores
    labels: dict[str, Scores]
    abstentions: dict[str, int]
    unknown_labels: list[str]
    most_confused: list[Confusion]


def measure(outcomes: Outcomes, beta: float = 1.0) -> Metrics:
    total = len(outcomes.truth)
    pairs = Counter(zip(outcomes.truth, outcomes.given, strict=True))
    hits, given, true = Counter[int](), Counter[int](), Counter[int]()
    for (true_labels, given_labels), count in pairs.items():
        for counter, labels in (
            (hits, true_labels & given_labels),
            (given, given_labels),
            (true, true_labels),
        ):
            counter.update(dict.fromkeys(labels, count))
    # As in scikit-learn, a label that is neither true nor given anywhere stays out of the macro average.
    by_label = {
        outcomes.labels[at]: _scores(hits[at], given[at], true[at], beta)
        for at in sorted(true.keys() | given.keys(), key=outcomes.labels.__getitem__)
    }
    answered = sum(count for (_, given_labels), count in pairs.items() if given_labels)
    exact = {true_labels: count for (true_labels, labels), count in pairs.items() if true_labels == labels}
    bins = reliability(outcomes)
    mistakes = [(pair, count) for pair, count in confusions(outcomes).most_common() if _is_mix_up(*pair)]
    return Metrics(
        examples=total,
        multi_label=outcomes.multi_label,
        accuracy=_share(sum(exact.values()), total),
        coverage=_share(answered, total),
        accuracy_when_answered=_share(sum(count for labels, count in exact.items() if labels), answered),
        best_guess_accuracy=_share(int(outcomes.best_is_right.sum()), total),
        calibration_error=_share(
            sum(part.examples * abs(part.accuracy - part.confidence) for part in bins),
            sum(part.examples for part in bins),
        ),
        beta=beta,
        macro=_average(list(by_label.values()) or [_scores(0, 0, 0, beta)]),
        micro=_scores(hits.total(), given.total(), true.total(), beta),
        labels=by_label,
        abstentions=dict(Counter(filter(None, outcomes.reasons)).most_common()),
        unknown_labels=sorted(outcomes.labels[outcomes.model_label_count :]),
        most_confused=[
            Confusion(outcomes.labels[true_label], outcomes.labels[given_label], count)
            for (true_label, given_label), count in mistakes[:_CONFUSED_PAIRS]
        ],
    )


def confusions(outcomes: Outcomes) -> Counter[tuple[int, int]]:
    """Counts of (true, given). A missed label pairs with each one given wrongly, or else with NOTHING."""
    counts = Counter[tuple[int, int]]()
    for (true, given), count in Counter(zip(outcomes.truth, outcomes.given, strict=True)).items():
        right = [(label, label) for label in true & given]
        counts.update(dict.fromkeys([*right, *product(true - given, given - true or [NOTHING])], count))
    return counts


def reliability(outcomes: Outcomes) -> list[ReliabilityBin]:
    """How often the best guess is right, in bins of confidence of equal width. Empty bins are left out."""
    guessed = np.array(outcomes.best) >= 0
    confidence, right = outcomes.confidence[guessed], outcomes.best_is_right[guessed]
    bin_of = np.minimum((confidence * _RELIABILITY_BINS).astype(int), _RELIABILITY_BINS - 1)
    members = (bin_of == number for number in np.unique(bin_of))
    return [
        ReliabilityBin(float(confidence[inside].mean()), float(right[inside].mean()), int(inside.sum()))
        for inside in members
    ]


def precision_by_coverage(outcomes: Outcomes) -> list[CoveragePoint]:
    """What each threshold on confidence would give, from the strictest to 0."""
    guessed = np.flatnonzero(np.array(outcomes.best) >= 0)
    if not len(guessed):
        return []
    order = guessed[np.argsort(-outcomes.confidence[guessed], kind="stable")]
    confidence, right = outcomes.confidence[order], np.cumsum(outcomes.best_is_right[order])
    # A threshold cannot part equal confidences, so each point is the last of its ties.
    wanted = confidence[np.linspace(0, len(order) - 1, _CURVE_POINTS).astype(int)]
    answered = np.unique(np.searchsorted(-confidence, -wanted, side="right"))
    return [
        CoveragePoint(float(confidence[count - 1]), count / len(outcomes.best), int(right[count - 1]) / count)
        for count in answered.tolist()
    ]


def _is_mix_up(true: int, given: int) -> bool:
    return given not in (true, NOTHING)


def _share(part: float, whole: float) -> float:
    return part / whole if whole else 0.0


def _scores(hits: int, given: int, true: int, beta: float) -> Scores:
    f_beta = _share((1 + beta**2) * hits, beta**2 * true + given)
    return Scores(_share(hits, given), _share(hits, true), f_beta, true)


def _average(scores: list[Scores]) -> Scores:
    return Scores(
        fmean(score.precision for score in scores),
        fmean(score.recall for score in scores),
        fmean(score.f_beta for score in scores),
        sum(score.examples for score in scores),
    )


def headline(metrics: Metrics) -> list[tuple[str, float, str]]:
    """The main figures, each with its name and meaning."""
    right = "exactly the right labels" if metrics.multi_label else "the right label"
    f_name = f"F{metrics.beta:g}"
    return [
        ("Accuracy", metrics.accuracy, f"of all texts got {right}"),
        ("Coverage", metrics.coverage, "of all texts got an answer"),
        ("Accuracy when answered", metrics.accuracy_when_answered, f"of the answered texts got {right}"),
        ("Best guess", metrics.best_guess_accuracy, "of all texts had a right label in the lead"),
        (f"Macro {f_name}", metrics.macro.f_beta, "with every label weighing the same"),
        (f"Micro {f_name}", metrics.micro.f_beta, "with every decision weighing the same"),
        ("Calibration error", metrics.calibration_error, "is the mean gap between confidence and accuracy"),
    ]
