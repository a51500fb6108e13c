"""From a ranking to the chance that each of its labels is right.

What a model stores is a record of how it did on examples that it had not learned, in integers. The curve
through them is derived, so floating point never reaches the model's bytes.
"""

import hashlib
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from worker.engine.compiled import I16, I32, I64, U8, Bools, Floats, brief_kernel, kernel, part
from worker.engine.limits import MAX_LABELS
from worker.engine.method import Arrays, Doubt, Labels, Ranking, strength_of
from worker.engine.modelfile import array
from worker.engine.predictions import LOW_CONFIDENCE, NO_TEXT, UNFAMILIAR
from worker.engine.scope import PRECISION, Scope

MAX_RECORDS = 6_000
WINDOW = 256  # Examples learned one at a time join the record in windows of this many.
# Columns of a record: a bit for each leading label that was right, the first of them, the text's familiarity
# and size, and from MERITS on the merit of each.
RIGHT, LABEL, FAMILIARITY, SIZE, MERITS = range(5)
TERMS = 8  # Listed in `_terms`.

# The curves before any evidence, for the first label and for the others, and how firmly each term is held.
ONE_LABEL_PRIOR = np.array([[-0.7, 2.5, 3.8, 0, 0, 0, 0.2, 8.0]] * 2)
SEVERAL_LABELS_PRIOR = np.array([[-1.5, 1.2, 2.5, 3.5, 0, 0, 0, 8.0], [-3.0, 2.0, 1.0, 9.0, 0, 0, 0, 8.0]])
FIRMNESS = np.diag([0.5, 0.1, 0.1, 0.1, 0.5, 3.0, 3.0, 0.1])
FEW_RECORDS = 300  # Fewer than this mislead by chance, so the prior is held more firmly still.
WEAK_SHARE = 1 / 28  # At most this much of the record counts as weak matches.
DRIFT = 0.1  # Held-out texts are more like the rest than later ones will be, so high odds shrink by this.
LEAST_FAMILIARITY = 0.04
TELLING_ALONE = 0.8  # A match that stands among unknown words, as an error code does.
UNFAMILIAR_CONFIDENCE = 0.3  # At most.
BROAD_ACCURACY = 0.9  # Of texts in scope that match like ordinary ones, as a share of the usual.
# The weakest matches in the record, and their confidence: at most this, and less by the fall at no strength.
DOUBTED_SHARE, DOUBTED_CONFIDENCE, DOUBTED_FALL = 0.17, 0.89, 0.2
MOST_GROWTH = 1.4  # Of a learner's merits since its record was made.
# What is derived from the records alone, and so holds as long as they do.
_OF_RECORDS = "_curves", "_weak_matches", "_least_familiarity", "_sure_strength", "digest"
_ANY_MATCH = np.zeros(MAX_LABELS)


def places(multi_label: bool) -> int:
    """How many leading labels a record holds."""
    return 8 if multi_label else 3


def to_records(ranking: Ranking, truths: Sequence[Labels]) -> I16:
    right = [
        [label in truth for label in labels]
        for labels, truth in zip(ranking.labels.tolist(), truths, strict=True)
    ]
    top = ranking.labels.shape[1]
    columns = [
        np.array(right, np.int64).reshape(-1, top) @ (1 << np.arange(top)),
        ranking.labels[:, 0],
        ranking.familiarity * PRECISION,
        ranking.sizes,
        ranking.merits * PRECISION,
    ]
    records: I16 = np.clip(np.column_stack(columns).round(), -32767, 32767).astype(np.int16)
    return records


class Calibration:
    """Immutable, so that a model's copies can share one."""

    def __init__(
        self,
        multi_label: bool,
        records: I16 | None = None,
        pending: I16 | None = None,
        scope: Scope | None = None,
    ) -> None:
        none = np.empty((0, MERITS + places(multi_label)), np.int16)
        self.multi_label = multi_label
        self.records = none if records is None else records
        self.pending = none if pending is None else pending
        self.scope = scope

    def observe(self, records: I16, scope: Scope | None) -> "Calibration":
        """Takes in how the model did on examples just before it learned them."""
        kept, pending = self.records, np.concatenate([self.pending, records])
        while len(pending) >= WINDOW:
            window, pending = pending[:WINDOW], pending[WINDOW:]
            # People often send only the mistakes, which would teach the model that it is always wrong.
            if was_right(window).mean() >= 0.75 * (was_right(kept).mean() if len(kept) else 0.4):
                kept = np.concatenate([kept, window])[-max(MAX_RECORDS, len(kept)) :]
        observed = Calibration(self.multi_label, kept, pending, scope)
        if kept is self.records:
            observed.__dict__ |= {name: self.__dict__[name] for name in _OF_RECORDS if name in self.__dict__}
        return observed

    def judge(
        self, ranking: Ranking, bounds: I64, min_confidence: float, can_tell: bool
    ) -> tuple[Floats, U8]:
        """The confidence in each ranked label, and the reason to abstain on each text, if any.

        Where there is no text or no choice of labels, the ranking is blanked.
        """
        least_matches = self.scope.least_matches if self.scope else _ANY_MATCH
        limits = (
            self._weak_matches,
            least_matches,
            self._ordinary_confidence,
            self._least_familiarity,
            self._sure_strength,
            float(min_confidence),
        )
        return _judge(*ranking, bounds, self._curves, *limits, self.multi_label, can_tell)

    @cached_property
    def _least_familiarity(self) -> float:
        """Half of what nearly all held-out texts reach. A text below it is unlike anything learned."""
        usual = np.quantile(self.records[:, FAMILIARITY], 0.02) / PRECISION if len(self.records) else 0
        return max(min(float(usual) / 2, 0.3), LEAST_FAMILIARITY)

    @cached_property
    def _ordinary_confidence(self) -> float:
        """The most for a text that matches like ordinary ones. With broad subjects, many are in scope."""
        right = was_right(np.concatenate([self.records, self.pending]))
        accuracy = max(BROAD_ACCURACY * right.sum() / max(len(right), 1), UNFAMILIAR_CONFIDENCE)
        breadth = self.scope.breadth if self.scope else 0
        return float(UNFAMILIAR_CONFIDENCE + breadth * (accuracy - UNFAMILIAR_CONFIDENCE))

    @cached_property
    def doubt(self) -> Doubt:
        is_held = self.scope and self.scope.holds_any_label
        telling_below = self._sure_strength if is_held else -np.inf, self._least_familiarity
        enough = self.scope.least_matches.max(initial=0) if self.scope else 0
        return Doubt(self._sure_strength, telling_below, float(enough))

    @cached_property
    def _sure_strength(self) -> float:
        """Below it, a text gets a closer look and is never given a confidence of 0.9.

        A subject next to a learned one is no ordinary text, but matches like the label's weaker ones.
        """
        if not self.scope or len(self.records) < WINDOW:
            return np.inf
        # The record of a learner lags behind it by about as much as its later half leads the quarter before.
        _, earlier, *later = np.array_split(np.maximum(_strengths(self.records), 0), 4)
        latest = np.concatenate(later)
        growth = np.clip(np.median(latest) / max(np.median(earlier), 1 / PRECISION), 1, MOST_GROWTH)
        return float(np.quantile(latest, DOUBTED_SHARE) * growth)

    @cached_property
    def _weak_matches(self) -> Floats:
        """For each label: the strengths at which confidence is that of an unfamiliar text, and is free.

        A text on a subject that was never learned matches every label weakly, even where one leads clearly.
        The record has no such texts, so the limit is set where its weakest matches are often wrong.
        """
        records = self.records[self.records[:, MERITS] > 0]
        if len(records) < FEW_RECORDS or self.multi_label:
            return np.zeros((MAX_LABELS, 2))
        strengths = _strengths(records)
        labels = records[:, LABEL] % MAX_LABELS
        totals = np.bincount(labels, strengths, MAX_LABELS) + 5 * strengths.mean()
        usual = totals / (np.bincount(labels, minlength=MAX_LABELS) + 5)
        relative = strengths / usual[labels]
        order = np.argsort(relative, kind="stable")
        # A long text is weak for many reasons, and held-out ones share passages with the rest.
        share = WEAK_SHARE * min(1, 64 / max(np.median(records[:, SIZE]), 1))
        weakest = was_right(records[order[: int(len(order) * share)]])
        doubtful = np.flatnonzero(np.cumsum(weakest) <= 0.6 * np.arange(1, len(weakest) + 1))
        limits = relative[order[[doubtful[-1], doubtful[-1] * 3 // 2]]] if len(doubtful) else np.zeros(2)
        return np.outer(usual, limits)

    @cached_property
    def digest(self) -> bytes:
        return hashlib.sha256(self.records.tobytes()).digest()

    @cached_property
    def _curves(self) -> Floats:
        priors = SEVERAL_LABELS_PRIOR if self.multi_label else ONE_LABEL_PRIOR
        records = self.records
        terms = _all_terms(
            records[:, MERITS:] / PRECISION,
            records[:, FAMILIARITY] / PRECISION,
            records[:, SIZE].astype(np.int32),
        )
        right = records[:, RIGHT, None] >> np.arange(terms.shape[1]) & 1
        present = records[:, MERITS:] != 0
        first = np.arange(terms.shape[1]) == 0
        groups = present & first, present & ~first
        return np.array(
            [_fit(terms[group], right[group], prior) for group, prior in zip(groups, priors, strict=True)]
        )

    def store(self) -> Arrays:
        arrays = {"calibration.records": self.records.ravel(), "calibration.pending": self.pending.ravel()}
        return arrays | (self.scope.store() if self.scope else {})

    @classmethod
    def restore(cls, arrays: Arrays, multi_label: bool, labels: Sequence[str]) -> "Calibration":
        parts = (array(arrays, f"calibration.{name}", np.int16) for name in ("records", "pending"))
        records, pending = (values.reshape(-1, MERITS + places(multi_label)) for values in parts)
        return cls(multi_label, records, pending, Scope.restore(arrays, labels))


def was_right(records: I16) -> Bools:
    right: Bools = (records[:, RIGHT] & 1 == 1) & (records[:, MERITS] > 0)
    return right


def _strengths(records: I16) -> Floats:
    strengths: Floats = strength_of(records[:, MERITS:] / PRECISION, slice(None))
    return strengths


def _fit(terms: Floats, right: I32, prior: Floats) -> Floats:
    """Logistic regression, drawn toward the prior. Each Newton step is halved until it helps."""
    firmness = FIRMNESS * (1 + FEW_RECORDS / max(len(right), 1))

    def loss(curve: Floats) -> float:
        logits = np.einsum("ij,j", terms, curve)
        return float(
            np.sum(np.logaddexp(0, logits) - right * logits)
            + (curve - prior) @ firmness @ (curve - prior) / 2
        )

    curve, best = prior, loss(prior)
    for _ in range(40):
        chances = 0.5 + 0.5 * np.tanh(np.einsum("ij,j", terms, curve) / 2)
        slope = np.einsum("ij,i", terms, chances - right) + firmness @ (curve - prior)
        step = np.linalg.solve(
            np.einsum("ij,ik", terms * (chances * (1 - chances))[:, None], terms) + firmness, slope
        )
        while (reached := loss(curve - step)) > best + 1e-9:
            step /= 2
        curve, best, gain = curve - step, reached, best - reached
        if gain < 1e-4:
            break
    return curve


@part
def _terms(merits: Floats, text: int, place: int, familiarity: float, log_size: float) -> tuple[float, ...]:
    merit = merits[text, place]
    lead = merit - merits[text, 0 if place else 1]
    root = np.sign(lead) * np.sqrt(abs(lead))
    strangeness = min(familiarity - 0.3, 0.0)  # What keeps a small model from being sure of a chance match.
    return 1.0, lead, root, merit, familiarity, log_size, lead * log_size, strangeness


@part
def _log_size(size: int) -> float:
    return float(np.log(min(max(size, 1), 4096) / 64))


@kernel
def _all_terms(merits: Floats, familiarity: Floats, sizes: I32) -> Floats:
    terms = np.empty((len(merits), merits.shape[1], TERMS))
    for text in range(len(merits)):
        for place in range(merits.shape[1]):
            own = _terms(merits, text, place, familiarity[text], _log_size(sizes[text]))
            for term in range(TERMS):
                terms[text, place, term] = own[term]
    return terms


@brief_kernel
def _judge(
    labels: I32,
    scores: Floats,
    merits: Floats,
    familiarity: Floats,
    sizes: I32,
    telling: Floats,
    bounds: I64,
    curves: Floats,
    weak_matches: Floats,
    least_matches: Floats,
    ordinary_confidence: float,
    least_familiarity: float,
    sure_strength: float,
    min_confidence: float,
    multi_label: bool,
    can_tell: bool,
) -> tuple[Floats, U8]:
    confidences, reasons = np.empty(merits.shape), np.empty(len(merits), np.uint8)
    for text in range(len(merits)):
        has_text = bounds[text + 1] - bounds[text] > 1
        is_known = merits[text, 0] > 0 and (
            familiarity[text] >= least_familiarity or TELLING_ALONE <= telling[text] < np.inf
        )
        is_familiar = is_known and telling[text] >= least_matches[labels[text, 0]]
        # The record holds next to nothing like an unfamiliar text, so its curve cannot be trusted there.
        most, left, log_size = 1.0 if is_familiar else UNFAMILIAR_CONFIDENCE, 1.0, _log_size(sizes[text])
        if is_known and not is_familiar:
            most = ordinary_confidence
        strength = strength_of(merits, text)
        if 0 < strength < sure_strength < np.inf and not multi_label:
            most = min(most, DOUBTED_CONFIDENCE - DOUBTED_FALL * (1 - strength / sure_strength))
        weak, sound = weak_matches[labels[text, 0], 0], weak_matches[labels[text, 0], 1]
        if 0 < strength < sound:
            if strength < weak:
                most = UNFAMILIAR_CONFIDENCE * strength / weak
            else:
                most = min(most, 1 - (1 - UNFAMILIAR_CONFIDENCE) * (sound - strength) / (sound - weak))
        for place in range(merits.shape[1]):
            if merits[text, place] <= 0:
                most = min(most, UNFAMILIAR_CONFIDENCE)
            if not (has_text and can_tell):
                labels[text, place], scores[text, place] = -1, 0.0
            own, logit = _terms(merits, text, place, familiarity[text], log_size), 0.0
            for term in range(TERMS):
                logit += curves[min(place, 1), term] * own[term]
            logit -= DRIFT * (logit - 1)
            most = min(1 / (1 + np.exp(-logit)), most, left) if labels[text, place] >= 0 else 0.0
            left -= 0.0 if multi_label else most
            confidences[text, place] = most
        if not has_text:
            reasons[text] = NO_TEXT
        elif labels[text, 0] < 0 or (min_confidence > 0 and not is_familiar):
            reasons[text] = UNFAMILIAR
        else:
            reasons[text] = LOW_CONFIDENCE if confidences[text, 0] < min_confidence else 0
    return confidences, reasons
