"""A table of weights that grows as it learns, up to fixed limits."""

import numpy as np

from worker.engine.compiled import I64, Bools, Floats, bounds_of
from worker.engine.method import Ranking
from worker.engine.refined import kernels, table
from worker.engine.refined.kernels import Examples, Rows
from worker.engine.refined.ngrams import Ngrams
from worker.engine.refined.table import Content

FRESH = 128  # The importance of an n-gram that was never seen, or seen once.
RIVALS = 3  # How many wrong labels one example pushes away.
# Past either limit, the weakest quarter goes.
MAX_ROWS = 2_500_000
MAX_ENTRIES = 12_000_000


def _fading(power: int) -> list[int]:
    """An n-gram that has misled n times has importance FRESH / n ** (1 / power). This takes n to n + 1, times 2 ** 16."""
    table = []
    for importance in range(256):
        ratio = min(importance / FRESH, 1)
        table.append(max(1 << 16, round(importance * (1 + ratio**power) ** (-1 / power) * (1 << 16))))
    return table


FADING = np.array(_fading(4), np.int32)


class Weights:
    def __init__(self, rows: Rows, unit: int, multi_label: bool) -> None:
        self.rows = rows
        self.unit = unit  # The margin by which an example's label should win, in integer weights.
        self.multi_label = multi_label

    @classmethod
    def of(
        cls, content: Content, label_count: int, unit: int, multi_label: bool, growth: int = 0
    ) -> "Weights":
        return cls(table.build(content, label_count, FRESH, growth), unit, multi_label)

    def copy(self) -> "Weights":
        return Weights(table.copy(self.rows), self.unit, self.multi_label)

    def content(self) -> Content:
        return table.content_of(self.rows)

    def rank(self, ngrams: Ngrams, top: int, allowed: Bools) -> Ranking:
        return Ranking(*kernels.rank(self.rows, *ngrams, allowed, self.unit, top))

    def widen(self, label_count: int) -> None:
        if label_count > len(self.rows.squares):
            self.rows = table.build(self.content(), label_count, FRESH, growth=1)

    def run(self, examples: Examples, steps: I64, top: int = 1) -> Ranking:
        """Takes the steps. Gives, for each example that has a LEARN step, its ranking just before."""
        before = Ranking.blank(len(examples.shares), top)
        before.sizes[:] = np.diff(examples.bounds)
        written = before.labels, before.merits, before.familiarity
        parameters = self.unit, RIVALS, self.multi_label, MAX_ROWS, MAX_ENTRIES
        taken = 0
        while (
            taken := kernels.run_steps(self.rows, examples, steps, taken, parameters, FADING, written)
        ) < len(steps):
            content = within(self.content(), MAX_ROWS, MAX_ENTRIES)
            self.rows = table.build(
                content, len(self.rows.squares), FRESH, growth=int(before.sizes.max()) + 1
            )
        return before

    def cosines(self, label_count: int) -> Floats:
        content, products = self.content(), np.zeros((label_count, label_count))
        row_of_entry = np.repeat(np.arange(len(content.keys)), content.sizes)
        bounds, step = bounds_of(content.sizes), 4_000_000 // max(label_count, 1)
        for start in range(0, len(content.keys), step):
            entries = slice(bounds[start], bounds[min(start + step, len(content.keys))])
            block = np.zeros((step, label_count), np.float32)
            block[row_of_entry[entries] - start, content.labels[entries]] = content.weights[entries]
            products += block.T @ block
        lengths = np.sqrt(np.maximum(products.diagonal(), 1))
        return products / np.outer(lengths, lengths)


def within(content: Content, max_rows: int, max_entries: int) -> Content:
    """Content past a limit is cut to its strongest rows, three quarters of the way to the limits."""
    if len(content.keys) <= max_rows and len(content.weights) <= max_entries:
        return content
    strongest = np.argsort(-content.strengths(), kind="stable")[: max_rows * 3 // 4]
    kept = np.zeros(len(content.keys), np.bool_)
    kept[strongest[bounds_of(content.sizes[strongest])[1:] <= max_entries * 3 // 4]] = True
    return content.select(kept)
