"""The labels' profiles, laid out so that one look-up of an n-gram serves every label."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from worker.engine.compiled import I16, I32, I64, U16, Floats, bounds_of, kernel, signed, u
from worker.engine.method import Arrays
from worker.engine.modelfile import array
from worker.engine.published.grams import order_of
from worker.engine.published.index import Index

MAX_VALUE = 1 << 21  # The squares of a whole profile add up exactly, and so in any order.
LANES = 16
SLOTS_A_KEY = 8


class Postings(NamedTuple):
    """Row r's n-gram has values[i] in the profile of labels[i], for i in bounds[r]:bounds[r + 1]."""

    bounds: I32
    labels: U16
    values: I32
    weights: I32  # For each row.


class WideRows(NamedTuple):
    """The rows that many labels share, again with a column for every label: quicker to go through."""

    places: I32  # Row r is table[places[r + 1]], unless that place is -1.
    table: I16  # Its width is a multiple of LANES.


class Profiles:
    """Immutable. Label i has the entries bounds[i]:bounds[i + 1]. No result depends on their order."""

    def __init__(self, keys: I64, values: I32, weights: I32, bounds: I64, precedence: I32) -> None:
        """An entry's value is its own; its weight is the n-gram's. `precedence` lists the labels in use."""
        self.values, self.bounds, self.precedence = values, bounds, precedence
        self.index = Index(2, SLOTS_A_KEY)
        self.index.reserve(len(keys) // 2)
        self.rows = self.index.add(keys)
        inverted = _invert(self.rows, values, weights, bounds, len(self.index))
        self.postings, self.norms = Postings(*inverted[:-1]), inverted[-1]

    @property
    def label_count(self) -> int:
        return len(self.bounds) - 1

    @property
    def nbytes(self) -> int:
        return self.index.nbytes + sum(values.nbytes for values in (self.rows, self.values, *self.postings))

    @cached_property
    def wide_rows(self) -> WideRows:
        width = -(-self.label_count // LANES) * LANES
        fits = self.values.max(initial=0) <= np.iinfo(np.int16).max
        return WideRows(*_widen(self.postings, width, width // LANES + 1 if fits else width + 1))

    def keys_of(self, label: int) -> I64:
        return self.index.keys.take(self.rows[self.entries(label)], axis=0)

    def leading(self, label: int, most: int) -> I64:
        """The keys with the highest values."""
        keys = self.keys_of(label)
        return keys[order_of(keys, self.values[self.entries(label)])[:most]]

    def entries(self, label: int) -> slice:
        return slice(self.bounds[label], self.bounds[label + 1])

    def column(self, label: int) -> I32:
        """The label's value for each row, and 0 for row -1. All are 0 for label -1."""
        column = np.zeros(len(self.index) + 1, np.int32)
        if label >= 0:
            column[self.rows[self.entries(label)]] = self.values[self.entries(label)]
        return column

    def cosines(self) -> Floats:
        cosines: Floats = _products(self.postings, self.label_count) / np.outer(self.norms, self.norms)
        return cosines

    def store(self) -> Arrays:
        """In the order of the keys, which does not depend on how the counts came about."""
        by_key = order_of(self.index.keys)
        rows = np.argsort(by_key)[self.rows]
        order = np.argsort(np.repeat(np.arange(self.label_count) << 32, np.diff(self.bounds)) | rows)
        return {
            "profiles.keys": self.index.keys[by_key].ravel(),
            "profiles.weights": self.postings.weights[by_key],
            "profiles.rows": rows[order],
            "profiles.values": self.values[order],
            "profiles.sizes": np.diff(self.bounds),
            "profiles.precedence": self.precedence,
        }

    @classmethod
    def restore(cls, arrays: Arrays, most_labels: int) -> "Profiles":
        keys = array(arrays, "profiles.keys", np.int64).reshape(-1, 2)
        weights = array(arrays, "profiles.weights", np.int32)
        rows = array(arrays, "profiles.rows", np.int32, min(len(keys), len(weights)))
        values = array(arrays, "profiles.values", np.int32)
        sizes = array(arrays, "profiles.sizes", np.int64, len(rows) + 1)
        precedence = array(arrays, "profiles.precedence", np.int32, len(sizes))
        if not sizes.sum() == len(rows) == len(values) or len(sizes) > most_labels:
            raise ValueError("the profiles do not match their sizes")
        return cls(keys[rows], values, weights[rows], bounds_of(sizes), precedence)


@kernel
def _invert(
    rows: I32, values: I32, weights: I32, bounds: I64, row_count: int
) -> tuple[I32, U16, I32, I32, Floats]:
    """The postings, which leave out values of 0, and the length of each profile."""
    ends, row_weights = np.zeros(row_count + 2, np.int32), np.zeros(row_count, np.int32)
    for i in range(len(rows)):
        ends[u(rows[i] + 2)] += values[i] != 0
        row_weights[u(rows[i])] = weights[i]
    for row in range(row_count):
        ends[row + 2] += ends[row + 1]
    labels, by_row = np.empty(ends[-1], np.uint16), np.empty(ends[-1], np.int32)
    norms = np.empty(len(bounds) - 1)
    for label in range(len(norms)):
        square = 0
        for i in range(bounds[label], bounds[label + 1]):
            if values[i]:
                at = u(ends[u(rows[i] + 1)])
                ends[u(rows[i] + 1)] += 1
                labels[at], by_row[at] = label, values[i]
                square += signed(values[i]) * values[i]
        norms[label] = np.sqrt(square) if square > 0 else 1.0
    return ends[:-1], labels, by_row, row_weights, norms


@kernel
def _widen(postings: Postings, width: int, least_labels: int) -> tuple[I32, I16]:
    bounds, labels, values, _ = postings
    places, count = np.full(len(bounds), -1, np.int32), 0
    for row in range(len(bounds) - 1):
        if bounds[row + 1] - bounds[row] >= least_labels:
            places[row + 1] = count
            count += 1
    table = np.zeros((count, width), np.int16)
    for row in range(len(bounds) - 1):
        if places[row + 1] >= 0:
            for i in range(bounds[row], bounds[row + 1]):
                table[places[row + 1], labels[u(i)]] = values[u(i)]
    return places, table


@kernel
def _products(postings: Postings, label_count: int) -> Floats:
    bounds, labels, values, _ = postings
    products = np.zeros((label_count, label_count))
    for row in range(len(bounds) - 1):
        for i in range(bounds[row], bounds[row + 1]):
            for j in range(bounds[row], bounds[row + 1]):
                products[labels[u(i)], labels[u(j)]] += float(values[u(i)]) * values[u(j)]
    return products
