"""The compiled code that compares texts with the profiles."""

from typing import NamedTuple

import numpy as np

from worker.engine.compiled import (
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    Bools,
    Floats,
    brief_kernel,
    kernel,
    part,
    signed,
    u,
)
from worker.engine.method import Doubt, strength_of
from worker.engine.refined.likeness import Directions, blend, compare, new_likeness, recognised
from worker.engine.refined.ordinary import place_of, rarity_of
from worker.engine.refined.rows import AHEAD, DENSE_ABOVE, WIDTH, Rows, bucket_of, reference_of, weight_of
from worker.engine.vectors import PAIR_LANES, prefetch, scale_pairs, sum_8_lanes, sum_32_lanes

BLOCK = 128  # This many products of a weight and a factor fit in 32 bits.
LABEL_BITS = 10
EXCLUDED = -(1 << 62)
CLEAR_MATCH = 0.25  # The cosine that counts as 1.


class Scratch(NamedTuple):
    totals: I64
    sums: I32
    references: U32  # The rows of the text that was last added up.
    lists: tuple[I32, I32, I32, I32]  # Dense rows and their factors; sparse rows and their factors.
    labels: I32
    values: I32


@kernel
def new_scratch(state: I64, bounds: I64) -> Scratch:
    longest = 0
    for text in range(len(bounds) - 1):
        longest = max(longest, bounds[text + 1] - bounds[text])
    lists = np.empty((4, BLOCK + 1), np.int32)
    pairs = BLOCK * state[DENSE_ABOVE] + PAIR_LANES
    return Scratch(
        np.empty(state[WIDTH], np.int64),
        np.empty(state[WIDTH] + 32, np.int32),
        np.empty(longest, np.uint32),
        (lists[0], lists[1], lists[2], lists[3]),
        np.empty(pairs, np.int32),
        np.empty(pairs, np.int32),
    )


@part
def factor_of(header: int, amount: int) -> int:
    return ((header & 255) * amount + 127) >> 7


@part
def add_up(rows: Rows, keys: U32, amounts: U8, start: int, end: int, scratch: Scratch) -> tuple[float, int]:
    """Sets the totals to a text's dot product with each profile. Gives its length, and its known n-grams.

    Rows are first all located and requested, and only then read, so that their cache misses overlap.
    """
    buckets, cells, width = rows.buckets, rows.cells, rows.state[WIDTH]
    totals, sums, labels, values = scratch.totals, scratch.sums, scratch.labels, scratch.values
    dense_rows, dense_factors, sparse_rows, sparse_factors = scratch.lists
    references, has_sparse_rows = scratch.references, rows.state[DENSE_ABOVE] > 0
    for label in range(width):
        totals[u(label)] = 0
    squares = known = 0
    for block in range(start, end, BLOCK):
        count = min(BLOCK, end - block)
        for i in range(count):
            prefetch(buckets, bucket_of(buckets, signed(keys[u(min(block + i + AHEAD, len(keys) - 1))])))
            references[u(block - start + i)] = reference = reference_of(buckets, signed(keys[u(block + i)]))
            prefetch(cells, reference >> 1)
            prefetch(cells, (reference >> 1) + min(width >> 1, 15))

        dense = sparse = pairs = 0
        for i in range(count):
            reference = references[u(block - start + i)]
            row, is_dense = signed(reference) >> 1, reference & 1
            factor = factor_of(signed(cells[u(row)]), amounts[u(block + i)])
            squares += factor * factor
            known += row != 0
            dense_rows[u(dense)], dense_factors[u(dense)] = row + 1, factor
            dense += is_dense
            if has_sparse_rows:
                sparse_rows[u(sparse)], sparse_factors[u(sparse)] = row, factor
                sparse += 1 - is_dense

        for i in range(sparse):
            row, factor = signed(sparse_rows[u(i)]), signed(sparse_factors[u(i)])
            size = signed(cells[u(row)]) >> 20
            scale_pairs(cells, row + 1, factor, labels, values, pairs)
            if size > PAIR_LANES:
                for lane in range(PAIR_LANES, size, PAIR_LANES):
                    scale_pairs(cells, row + 1 + lane, factor, labels, values, pairs + lane)
            pairs += size

        if width <= 8:
            sum_8_lanes(cells, dense_rows, dense_factors, dense, 0, sums)
        else:
            for lane in range(0, width, 32):
                sum_32_lanes(cells, dense_rows, dense_factors, dense, lane, sums)

        for i in range(pairs):
            sums[u(labels[u(i)])] += values[u(i)]
        for label in range(width):
            totals[u(label)] += sums[u(label)]
    return np.sqrt(max(squares, 1)), known


@part
def take_off_backgrounds(totals: I64, backgrounds: int, label_count: int) -> None:
    """Leaves the labels' totals at the front, each less that of the best background."""
    if backgrounds:
        best = totals[0]
        for background in range(backgrounds):
            best = max(best, totals[u(background)])
        for label in range(label_count):
            totals[u(label)] = totals[u(backgrounds + label)] - best


@part
def next_best(ranks: I64, count: int, below: int) -> int:
    best = EXCLUDED
    for label in range(count):
        rank = ranks[u(label)]
        best = max(best, rank if rank < below else EXCLUDED)
    return best


@part
def to_rank(total: int, label: int) -> int:
    """One number that orders by total, and then puts the lower label first."""
    return total << LABEL_BITS | (~label & (1 << LABEL_BITS) - 1)


@part
def label_of(rank: int) -> int:
    return ~rank & (1 << LABEL_BITS) - 1


@part
def select(
    totals: I64, allowed: Bools, count: int, scale: float, labels: I32, merits: Floats, at: int
) -> None:
    """Writes the leading labels and their scaled totals to row `at`. Spends `totals`."""
    for label in range(count):
        totals[u(label)] = to_rank(totals[u(label)], label) if allowed[u(label)] else EXCLUDED
    best = -EXCLUDED
    for place in range(labels.shape[1]):
        best = next_best(totals, count, best)
        labels[at, place] = label_of(best) if best != EXCLUDED else -1
        merits[at, place] = (best >> LABEL_BITS) * scale if best != EXCLUDED else 0.0


@part
def telling_match(
    rows: Rows,
    halves: I16,
    ordinary: U16,
    keys: U32,
    amounts: U8,
    start: int,
    end: int,
    label: int,
    scratch: Scratch,
) -> float:
    """The cosine of the text last added up, where n-grams count as they are rare in ordinary language."""
    total = squares = 0
    for i in range(start, end):
        prefetch(ordinary, place_of(signed(keys[u(min(i + AHEAD, len(keys) - 1))]))[0])
        key, reference = signed(keys[u(i)]), signed(scratch.references[u(i - start)])
        factor = factor_of(signed(rows.cells[u(reference >> 1)]), amounts[u(i)]) * rarity_of(ordinary, key)
        total += factor * weight_of(rows.cells, halves, reference, label)
        squares += factor * factor
    cosine: float = max(total, 0) / (np.sqrt(max(squares, 1)) * np.sqrt(max(rows.squares[label], 1)))
    return cosine / CLEAR_MATCH


@kernel
def rank(
    rows: Rows,
    ordinary: U16,
    keys: U32,
    amounts: U8,
    bounds: I64,
    allowed: Bools,
    unit: int,
    backgrounds: int,
    top: int,
    doubt: Doubt,
    directions: Directions,
    meanings: I8,
) -> tuple[I32, Floats, Floats, Floats, I32, Floats]:
    """The fields of a `Ranking`. Meanings are needed only if the directions have a mix."""
    texts = len(bounds) - 1
    labels, merits = np.empty((texts, top), np.int32), np.empty((texts, top))
    scores, familiarity, sizes = np.empty((texts, top)), np.empty(texts), np.empty(texts, np.int32)
    telling = np.full(texts, np.inf)
    halves, scratch = rows.cells.view(np.int16), new_scratch(rows.state, bounds)
    # All profiles count as padded to the length of the longest, so the cosine orders as the dot product does.
    longest = 1
    for squares in rows.squares:
        longest = max(longest, squares)
    to_cosine = 1 / (np.sqrt(longest) / unit + directions.mix)
    likeness = new_likeness(1, len(allowed))
    for text in range(texts):
        start, end = bounds[text], bounds[text + 1]
        length, known = add_up(rows, keys, amounts, start, end, scratch)
        take_off_backgrounds(scratch.totals, backgrounds, len(allowed))
        if directions.mix:
            compare(directions, meanings, text, likeness, 0)
        scale = blend(scratch.totals, len(allowed), length * unit, likeness, 0)
        select(scratch.totals, allowed, len(allowed), scale, labels, merits, text)
        for place in range(top):
            scores[text, place] = merits[text, place] / likeness.kept[0] * to_cosine
        best, sizes[text] = labels[text, 0], end - start
        familiar, close = recognised(likeness, 0, best)
        familiarity[text] = max(known / max(sizes[text], 1), familiar)
        is_strange = familiarity[text] < doubt.telling_below[1]
        is_weak = strength_of(merits, text) < doubt.telling_below[0] and close < doubt.enough_telling
        if len(ordinary) and best >= 0 and (is_strange or is_weak):
            match = telling_match(rows, halves, ordinary, keys, amounts, start, end, best, scratch)
            telling[text] = max(match + close, 0.0)
    return labels, scores, merits, familiarity, sizes, telling


@brief_kernel
def votes_for(rows: Rows, keys: U32, label: int) -> I64:
    """What one occurrence of each n-gram adds for the label."""
    halves, found = rows.cells.view(np.int16), np.empty(len(keys), np.int64)
    for i in range(len(keys)):
        reference = reference_of(rows.buckets, signed(keys[i]))
        found[i] = weight_of(rows.cells, halves, reference, label) * (rows.cells[reference >> 1] & 255)
    return found
