"""Each label's leading n-grams, by count or by χ².

Only +, -, × and ÷ decide, and every processor rounds those alike.
"""

from typing import NamedTuple

import numpy as np

from worker.engine.compiled import I32, I64, Floats, bounds_of, kernel, part, signed, u
from worker.engine.published.counts import CELLS, LABEL_BITS, LABEL_MASK, TOTAL, Counts


class Leaders(NamedTuple):
    """Label i has the places bounds[i]:bounds[i + 1], best first. Equals are in the order of their keys."""

    numbers: I64  # Of the n-grams, in `Counts.grams`.
    counts: I64
    bounds: I64


def leaders(counts: Counts, most: int, *, by_chi2: bool) -> Leaders:
    bounds = bounds_of(np.minimum(counts.by_label[:, CELLS], most))
    totals = counts.by_label[:, TOTAL]
    shares = totals / max(totals.sum(), 1) if by_chi2 else np.empty(0)
    cells = counts.cells.keys.ravel()
    chosen = _select(cells, counts.counts, counts.grams.keys, counts.by_gram, shares, bounds)
    return Leaders(chosen >> 32, chosen & 0xFFFFFFFF, bounds)


@part
def _is_behind(value: float, item: int, other_value: float, other_item: int, keys: I64) -> bool:
    """An item is an n-gram's number << 32 | its count."""
    if value != other_value:
        return value < other_value
    own, other = u(item >> 32), u(other_item >> 32)
    return bool((keys[own, 0], keys[own, 1]) > (keys[other, 0], keys[other, 1]))


@part
def _sink(
    values: Floats, items: I64, first: int, size: int, at: int, value: float, item: int, keys: I64
) -> None:
    """Puts an item at or below `at` in the heap that starts at `first`, whose root is its hindmost item."""
    while 2 * at + 1 < size:
        child = first + 2 * at + 1
        if 2 * at + 2 < size:
            child += _is_behind(
                values[u(child + 1)], items[u(child + 1)], values[u(child)], items[u(child)], keys
            )
        if not _is_behind(values[u(child)], items[u(child)], value, item, keys):
            break
        values[u(first + at)], items[u(first + at)] = values[u(child)], items[u(child)]
        at = child - first
    values[u(first + at)], items[u(first + at)] = value, item


@kernel
def _select(cells: I64, counts: I32, keys: I64, by_gram: I64, shares: Floats, bounds: I64) -> I64:
    """With `shares`, each label's share of all n-grams, the value is the signed χ²; without, the count."""
    labels = len(bounds) - 1
    values, items = np.empty(bounds[-1]), np.empty(bounds[-1], np.int64)
    filled, least_count = np.zeros(labels, np.int64), np.ones(labels, np.int64)
    for cell in range(len(cells)):
        label, count = u(cells[u(cell)] & LABEL_MASK), signed(counts[u(cell)])
        if count < least_count[label]:
            continue
        number, value, most_a_count = cells[u(cell)] >> LABEL_BITS, float(count), 1.0
        if len(shares):
            expected = by_gram[u(number), TOTAL] * shares[label]
            value = (count - expected) * abs(count - expected) / expected
            # χ² is greatest for an n-gram that no other label has, which rules out most cells by count alone.
            most_a_count = (1 - shares[label]) * (1 - shares[label]) / shares[label]
        item, first, size = number << 32 | count, bounds[label], bounds[label + u(1)] - bounds[label]
        if filled[label] < size:
            filled[label] += 1
            at = size - filled[label]
        elif _is_behind(values[first], items[first], value, item, keys):
            at = 0
        else:
            continue
        _sink(values, items, first, size, at, value, item, keys)
        if at == 0 and values[first] > 0:
            least_count[label] = max(1, int(values[first] / most_a_count))

    for label in range(labels):
        first = bounds[label]
        for size in range(bounds[label + 1] - first - 1, 0, -1):
            item, items[first + size] = items[first + size], items[first]
            _sink(values, items, first, size, 0, values[first + size], item, keys)
    return items
