"""A table of weights that grows as it learns, up to fixed limits."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from worker.engine.compiled import I8, I64, U16, Bools, Floats, bounds_of
from worker.engine.method import ANY_DOUBT, Doubt, Ranking
from worker.engine.refined import descent, scoring, table
from worker.engine.refined.descent import Examples
from worker.engine.refined.likeness import NO_DIRECTIONS, NO_MEANINGS, Directions, Likeness, new_likeness
from worker.engine.refined.ngrams import Ngrams
from worker.engine.refined.ordinary import NO_TABLE
from worker.engine.refined.rows import Rows
from worker.engine.refined.table import Content

FRESH = 128  # The importance of an n-gram that was never seen, or seen once.
RIVALS = 3  # How many wrong labels one example pushes away.
# An n-gram that has misled n times has importance FRESH / cbrt(n). This takes n to n + 1, times 2 ** 16.
FADING = np.array(
    [round(max(1, now / (1 + min(now / FRESH, 1) ** 3) ** (1 / 3)) * (1 << 16)) for now in range(256)],
    np.int32,
)


class Limits(NamedTuple):
    """Past either, the weakest quarter of the table goes."""

    rows: int
    entries: int


LEARNING_LIMITS = Limits(1_000_000, 6_000_000)
TRAINING_LIMITS = Limits(3_000_000, 16_000_000)


@dataclass
class Weights:
    rows: Rows
    unit: int  # The margin by which an example's label should win, in integer weights.
    multi_label: bool
    limits: Limits
    ordinary: U16 = field(default_factory=lambda: NO_TABLE)
    # So many profiles come before those of the labels, and stand for text that should get none. A ranking
    # leaves them out, and measures each label against the best of them. To the learner they are rivals.
    backgrounds: int = 0

    @classmethod
    def of(cls, content: Content, label_count: int, unit: int, multi_label: bool) -> "Weights":
        """A finished model, which may grow to the usual limits, or by a quarter if it is near them."""
        rows, entries = len(content.keys) * 5 // 4, len(content.weights) * 5 // 4
        limits = Limits(max(rows, LEARNING_LIMITS.rows), max(entries, LEARNING_LIMITS.entries))
        return cls(table.build(content, label_count, FRESH), unit, multi_label, limits)

    def copy(self) -> "Weights":
        return replace(self, rows=table.copy(self.rows))

    def content(self) -> Content:
        return table.content_of(self.rows)

    def rank(
        self,
        ngrams: Ngrams,
        top: int,
        allowed: Bools,
        doubt: Doubt = ANY_DOUBT,
        directions: Directions = NO_DIRECTIONS,
        meanings: I8 = NO_MEANINGS,
    ) -> Ranking:
        fields = scoring.rank(
            self.rows,
            self.ordinary,
            *ngrams,
            allowed,
            self.unit,
            self.backgrounds,
            top,
            doubt,
            directions,
            meanings,
        )
        return self._with_background_as_rival(Ranking(*fields))

    def _with_background_as_rival(self, ranking: Ranking) -> Ranking:
        """No label leads by more than it leads the best background, whose merit is 0."""
        if self.backgrounds:
            np.maximum(ranking.merits, np.minimum(ranking.merits[:, :1], 0), out=ranking.merits)
        return ranking

    def widen(self, label_count: int) -> None:
        if label_count > len(self.rows.squares):
            self.rows = table.build(self.content(), label_count, FRESH, growth=1)

    def run(self, examples: Examples, steps: I64, top: int = 1, likeness: Likeness | None = None) -> Ranking:
        """Takes the steps. Gives, for each example that has a LEARN step, its ranking just before."""
        before = Ranking.blank(len(examples.shares), top)
        before.sizes[:] = np.diff(examples.bounds)
        written = before.labels, before.merits, before.familiarity, before.telling
        parameters = self.unit, RIVALS, self.multi_label, self.backgrounds, *self.limits
        likeness, taken = likeness or new_likeness(len(examples.shares), 0), 0
        while (
            taken := descent.run_steps(
                self.rows, self.ordinary, examples, steps, taken, parameters, FADING, likeness, written
            )
        ) < len(steps):
            content = within(self.content(), self.limits)
            growth = int(before.sizes.max()) + 1
            self.rows = table.build(content, len(self.rows.squares), FRESH, growth, outgrown=self.rows)
        return self._with_background_as_rival(before)

    def cosines(self, label_count: int) -> Floats:
        """Of the positive weights only: training pushes labels that are alike furthest apart."""
        content, products = self.content(), np.zeros((label_count, label_count))
        row_of_entry = np.repeat(np.arange(len(content.keys)), content.sizes)
        bounds, step = bounds_of(content.sizes), 4_000_000 // max(label_count, 1)
        for start in range(0, len(content.keys), step):
            entries = slice(bounds[start], bounds[min(start + step, len(content.keys))])
            block = np.zeros((step, label_count), np.float32)
            block[row_of_entry[entries] - start, content.labels[entries]] = np.maximum(
                content.weights[entries], 0
            )
            products += block.T @ block
        lengths = np.sqrt(np.maximum(products.diagonal(), 1))
        products /= np.outer(lengths, lengths)
        return products


def within(content: Content, limits: Limits) -> Content:
    """Content past a limit is cut to its strongest rows, three quarters of the way to the limits."""
    if len(content.keys) <= limits.rows and len(content.weights) <= limits.entries:
        return content
    strongest = np.argsort(-content.strengths(), kind="stable")[: limits.rows * 3 // 4]
    kept = np.zeros(len(content.keys), np.bool_)
    kept[strongest[bounds_of(content.sizes[strongest])[1:] <= limits.entries * 3 // 4]] = True
    return content.select(kept)
