"""How often each n-gram occurs under each label: all that `chi2` and `rank` learn."""

import hashlib
from copy import copy

import numpy as np

from worker.engine.cleaning import Cleaned
from worker.engine.compiled import I32, I64, Bools, kernel, part, signed, u
from worker.engine.limits import MAX_LABELS
from worker.engine.method import Arrays
from worker.engine.modelfile import array
from worker.engine.published import grams
from worker.engine.published.grams import LONGEST, Recipe
from worker.engine.published.index import Index, grown

MAX_CELLS = 8_000_000  # The cap on vocabulary. A cell is one n-gram under one label.
COUNT_BITS = 28  # With a label and the number of an n-gram, a count still fits in 63 bits.
MAX_COUNT = (1 << COUNT_BITS) - 1
LABEL_BITS = MAX_LABELS.bit_length()
LABEL_MASK = (1 << LABEL_BITS) - 1
GRAMS_AT_ONCE = 1 << 18
BYTE = 255  # In a file, a count from this on is kept in a second list.
MIX = np.uint64(0xD6E8FEB86659FD93)

# Columns of `Counts.by_gram`, and of `Counts.by_label`.
TOTAL, CELLS, DIGEST = range(3)


class Counts:
    def __init__(self, label_count: int) -> None:
        self.by_label = np.zeros((label_count, 3), np.int64)
        self._clear()

    def _clear(self) -> None:
        self.grams = Index(2)
        self.cells = Index(1)  # A key is the n-gram's number << LABEL_BITS | the label.
        self.by_gram = np.zeros((0, 2), np.int64)
        self._counts = np.zeros(0, np.int32)
        self.by_label[:] = 0

    @property
    def counts(self) -> I32:
        """For each cell. A correction can leave 0, and such a cell is as good as absent."""
        return self._counts[: len(self.cells)]

    @property
    def cell_count(self) -> int:
        return int(self.by_label[:, CELLS].sum())

    @property
    def gram_count(self) -> int:
        return int(np.count_nonzero(self.by_gram[:, TOTAL]))

    @property
    def nbytes(self) -> int:
        return (
            self.grams.nbytes
            + self.cells.nbytes
            + self.counts.nbytes
            + self.by_gram[: len(self.grams)].nbytes
        )

    def digest(self) -> bytes:
        return hashlib.sha256(self.by_label.astype("<i8").tobytes()).digest()

    def changed_since(self, by_label: I64) -> Bools:
        """Which labels have other counts than when `by_label` was copied."""
        changed = np.ones(len(self.by_label), np.bool_)
        changed[: len(by_label)] = (self.by_label[: len(by_label)] != by_label).any(axis=1)
        return changed

    def precedence(self) -> I32:
        """The labels that have n-grams, largest first. It settles ties without regard to label numbers."""
        order = np.lexsort((self.by_label[:, DIGEST], -self.by_label[:, TOTAL]))
        return order[: np.count_nonzero(self.by_label[:, TOTAL])].astype(np.int32)

    def count(self, texts: Cleaned, recipe: Recipe, steps: I64) -> None:
        """Takes steps of (text, label, +1 or -1) in order. The cap applies after each, in any grouping."""
        if len(steps) and steps[:, 1].max() >= len(self.by_label):
            self.by_label = grown(self.by_label, steps[:, 1].max() + 1)
        most = np.cumsum(texts.sizes[steps[:, 0]] * recipe.most_a_character)
        start = 0
        while start < len(steps):
            room = min(GRAMS_AT_ONCE, MAX_CELLS - self.cell_count) + (most[start - 1] if start else 0)
            end = max(start + 1, int(np.searchsorted(most, room, "right")))
            numbers, labels, signs = steps[start:end].T
            keys, bounds = grams.occurrences(texts.take(numbers), recipe)
            sizes = np.diff(bounds)
            self.add(self.grams.add(keys), np.repeat(labels, sizes), np.repeat(signs, sizes))
            if self.cell_count > MAX_CELLS:
                self._keep(self._worth_keeping())
            elif len(self.cells) > 2 * self.cell_count + GRAMS_AT_ONCE:
                self._keep(self.counts > 0)
            start = end

    def add(self, numbers: I32, labels: I64, amounts: I64) -> None:
        """Adds to the cells of n-grams that `self.grams` has numbered. No count falls below 0."""
        cells = self.cells.add((numbers.astype(np.int64) << LABEL_BITS | labels).reshape(-1, 1))
        if len(self.cells) > len(self._counts):
            self._counts = grown(self._counts, 2 * len(self.cells))
        if len(self.grams) > len(self.by_gram):
            self.by_gram = grown(self.by_gram, 2 * len(self.grams))
        _add(cells, numbers, labels, amounts, self.grams.keys, self._counts, self.by_gram, self.by_label)

    def _worth_keeping(self) -> Bools:
        """All but the rarest cells, so that a quarter of the cap is free. Small labels keep all they have."""
        is_large = self.by_label[:, CELLS] > MAX_CELLS // (2 * len(self.precedence()))
        at_risk = is_large[self.cells.keys[:, 0] & LABEL_MASK] & (self.counts > 0)
        last_to_go = self.cell_count - MAX_CELLS * 3 // 4 - 1
        least = np.partition(self.counts[at_risk], last_to_go)[last_to_go]
        kept: Bools = self.counts > least * at_risk
        return kept

    def _keep(self, kept: Bools) -> None:
        keys, cells, counts = self.grams.keys, self.cells.keys[kept, 0], self.counts[kept]
        self._clear()
        self._fill(keys, cells >> LABEL_BITS, cells & LABEL_MASK, counts)

    def _fill(self, keys: I64, places: I64, labels: I64, counts: I32) -> None:
        """Gives the n-gram keys[places[i]] the count counts[i] under labels[i]."""
        self.cells.reserve(len(counts))
        for start in range(0, len(counts), GRAMS_AT_ONCE):
            some = slice(start, start + GRAMS_AT_ONCE)
            numbers = self.grams.add(keys.take(places[some], axis=0))
            self.add(numbers, labels[some], counts[some].astype(np.int64))

    def copy(self) -> "Counts":
        twin = copy(self)
        twin.grams, twin.cells, twin.by_label = self.grams.copy(), self.cells.copy(), self.by_label.copy()
        twin.by_gram, twin._counts = self.by_gram[: len(self.grams)].copy(), self.counts.copy()
        return twin

    def store(self) -> Arrays:
        """Sorted, so equal counts give equal arrays. An n-gram omits what it shares with the one before."""
        order = np.flatnonzero(self.by_gram[:, TOTAL])
        order = order[grams.order_of(self.grams.keys[order])]
        keys = self.grams.keys[order]
        letters = grams.to_letters(keys)
        is_new = np.ones(letters.shape, np.bool_)
        is_new[1:] = np.logical_or.accumulate(letters[1:] != letters[:-1], axis=1)
        endings = letters[is_new & (letters > 0)].astype("<u4").tobytes().decode("utf-32-le").encode()

        places = np.zeros(len(self.grams), np.int64)
        places[order] = np.arange(len(order))
        cells, counts = self.cells.keys[self.counts > 0, 0], self.counts[self.counts > 0]
        cells = np.sort(
            (places[cells >> LABEL_BITS] << LABEL_BITS | cells & LABEL_MASK) << COUNT_BITS | counts
        )
        counts = cells & MAX_COUNT
        return {
            "grams.lengths": grams.lengths_of(keys),
            "grams.shared": LONGEST - is_new.sum(axis=1),
            "grams.endings": np.frombuffer(endings, np.uint8),
            "grams.cells": self.by_gram[order, CELLS],
            "cells.labels": cells >> COUNT_BITS & LABEL_MASK,
            "cells.counts": np.minimum(counts, BYTE),
            "cells.large_counts": counts[counts >= BYTE],
        }

    @classmethod
    def restore(cls, arrays: Arrays, label_count: int) -> "Counts":
        """Goes through `add`, so the tables are sound whatever the arrays hold."""
        lengths, shared = (
            array(arrays, f"grams.{name}", np.uint8, LONGEST + 1) for name in ("lengths", "shared")
        )
        sizes = array(arrays, "grams.cells", np.int64, label_count + 1)
        labels = array(arrays, "cells.labels", np.int64, label_count)
        counts = array(arrays, "cells.counts", np.int32, BYTE + 1).copy()
        if not len(lengths) == len(shared) == len(sizes) or not sizes.sum() == len(labels) == len(counts):
            raise ValueError("the n-grams do not match their counts")
        if len(counts) > MAX_CELLS:
            raise ValueError("there are more n-grams than the cap allows")
        counts[counts == BYTE] = array(arrays, "cells.large_counts", np.int32, MAX_COUNT + 1)

        endings = array(arrays, "grams.endings", np.uint8).tobytes().decode().encode("utf-32-le")
        letters, columns = np.zeros((len(lengths), LONGEST), np.uint32), np.arange(LONGEST)
        letters[(shared[:, None] <= columns) & (columns < lengths[:, None])] = np.frombuffer(endings, "<u4")
        for column in range(LONGEST):
            spelled_at = np.maximum.accumulate(np.arange(len(shared)) * (shared <= column))
            letters[:, column] = letters[spelled_at, column]

        restored = cls(label_count)
        restored.grams.reserve(len(sizes))
        restored._fill(grams.from_letters(letters), np.repeat(np.arange(len(sizes)), sizes), labels, counts)
        return restored


@part
def _hash(keys: I64, number: int) -> int:
    value = u(keys[u(number), 0]) * MIX
    value = (value ^ value >> u(32) ^ u(keys[u(number), 1])) * MIX
    return signed((value ^ value >> u(32)) * MIX)


@kernel
def _add(
    cells: I32, numbers: I32, labels: I64, amounts: I64, keys: I64, counts: I32, by_gram: I64, by_label: I64
) -> None:
    for i in range(len(cells)):
        cell, number, label = u(cells[i]), u(numbers[i]), u(labels[i])
        before = signed(counts[cell])
        after = min(max(before + amounts[i], 0), MAX_COUNT)
        appeared = min(after, 1) - min(before, 1)
        counts[cell] = after
        by_gram[number, TOTAL] += after - before
        by_gram[number, CELLS] += appeared
        by_label[label, TOTAL] += after - before
        by_label[label, CELLS] += appeared
        # A sum that wraps around, and so does not depend on order.
        by_label[label, DIGEST] = signed(
            u(by_label[label, DIGEST]) + u(after - before) * u(_hash(keys, number))
        )
