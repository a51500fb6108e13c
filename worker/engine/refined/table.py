"""The profiles in memory: one row of weights for each n-gram, sized to what it holds.

`buckets` is a hash table. Each bucket fills one cache line with 8 keys and then their 8 row references.
`cells` holds the rows end to end. A row starts with a header, size << 20 | capacity << 8 | importance. A
dense row goes on with a 16-bit weight for every label; a sparse one with cells of weight << 16 | label. Row 0
is empty and stands for every unknown n-gram.

The layout affects no result: `Content` is all that a table means.
"""

from typing import Any, NamedTuple

import numpy as np

from worker.engine.compiled import I16, I64, U8, U16, U32, Bools, aligned_zeros, bounds_of
from worker.engine.method import Arrays
from worker.engine.modelfile import array
from worker.engine.refined.rows import (
    BUCKET_CELLS,
    DENSE_ABOVE,
    STATE_SIZE,
    USED_CELLS,
    WIDTH,
    Rows,
    fill,
    read,
)
from worker.engine.vectors import BUCKET_KEYS

OVERREAD = 32  # Vector loads run past the last row by fewer cells than this.


class Content(NamedTuple):
    """Rows by ascending key, each with its weights by ascending label."""

    keys: U32
    importances: U8  # How much an occurrence of the n-gram counts in a text.
    sizes: U16
    labels: U16
    weights: I16

    @classmethod
    def of_entries(cls, keys: U32, labels: U16, weights: I16, importance: int) -> "Content":
        """From one key, label and weight for each entry, sorted by key and then label."""
        starts = np.flatnonzero(np.diff(keys, prepend=0))
        sizes = np.diff(starts, append=len(keys)).astype(np.uint16)
        return cls(keys[starts], np.full(len(starts), importance, np.uint8), sizes, labels, weights)

    def select(self, rows: Bools) -> "Content":
        entries = np.repeat(rows, self.sizes)
        return Content(
            self.keys[rows],
            self.importances[rows],
            self.sizes[rows],
            self.labels[entries],
            self.weights[entries],
        )

    def strengths(self) -> I64:
        """How much each row can sway a result."""
        running = bounds_of(np.abs(self.weights))
        return np.diff(running[bounds_of(self.sizes)])

    def store(self) -> Arrays:
        # The gaps between keys take half the room of the keys.
        return self._replace(keys=np.diff(self.keys, prepend=np.uint32(0)))._asdict()

    @classmethod
    def restore(cls, arrays: Arrays, label_count: int) -> "Content":
        gaps, *rest = (array(arrays, *field) for field in zip(cls._fields, DTYPES, strict=True))
        content = cls(np.cumsum(gaps, dtype=np.uint32), *rest)
        content._check(label_count)
        return content

    def _check(self, label_count: int) -> None:
        if not len(self.keys) == len(self.importances) == len(self.sizes):
            raise ValueError("the rows' arrays differ in length")
        if not self.sizes.sum(dtype=np.int64) == len(self.labels) == len(self.weights):
            raise ValueError("the rows' sizes do not add up")
        if (self.keys[:1] == 0).any() or (self.keys[1:] <= self.keys[:-1]).any():
            raise ValueError("the n-grams are out of order")
        if self.sizes.max(initial=0) > label_count or (self.labels >= label_count).any():
            raise ValueError("a weight belongs to no label")


DTYPES: tuple[type[np.integer[Any]], ...] = np.uint32, np.uint8, np.uint16, np.uint16, np.int16


def width_for(label_count: int) -> int:
    """Dense rows leave room for a few more labels, so that adding one seldom rebuilds the table."""
    step = 4 if label_count <= 32 else 16
    return max(4, -(-label_count // step) * step)


def build(
    content: Content, label_count: int, unknown_importance: int, growth: int = 0, outgrown: Rows | None = None
) -> Rows:
    """A table of this content. With `growth`, there is room for an example of that many n-grams, and more.

    It is never smaller than the `outgrown` one, so a model at its limits holds a steady amount of memory.
    """
    width = width_for(label_count)
    dense_above = 0 if width <= 16 else width // 8
    state = np.zeros(STATE_SIZE, np.int64)
    state[[WIDTH, DENSE_ABOVE, USED_CELLS]] = width, dense_above, 1

    row_count = len(content.keys)
    dense = content.sizes > dense_above
    cell_count = (
        1 + row_count + int(dense.sum()) * (width // 2) + int(content.sizes[~dense].sum(dtype=np.int64))
    )
    if growth:
        row_count, cell_count = (
            row_count * 3 // 2 + growth,
            cell_count * 3 // 2 + 2 * (growth + 1) * (width + 64),
        )
    bucket_cells, cell_count = (row_count // 4 + 1) * BUCKET_CELLS, cell_count + OVERREAD
    if outgrown:
        bucket_cells, cell_count = (
            max(bucket_cells, len(outgrown.buckets)),
            max(cell_count, len(outgrown.cells)),
        )
    cells = aligned_zeros(cell_count, np.int32)
    cells[:] = 0  # Takes the pages now.
    cells[0] = unknown_importance
    rows = Rows(aligned_zeros(bucket_cells, np.uint32), cells, state, np.zeros(width, np.int64))
    fill(rows, *content)
    return rows


def content_of(rows: Rows) -> Content:
    keys = rows.buckets.reshape(-1, BUCKET_CELLS)[:, :BUCKET_KEYS]
    keys = np.sort(keys[keys != 0])
    return Content(keys, *read(rows, keys))


def copy(rows: Rows) -> Rows:
    """Without the spare room, which the next change makes again."""
    buckets = aligned_zeros(len(rows.buckets), np.uint32)
    buckets[:] = rows.buckets
    cells = rows.cells[: rows.state[USED_CELLS] + OVERREAD].copy()
    return Rows(buckets, cells, rows.state.copy(), rows.squares.copy())
