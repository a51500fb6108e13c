"""The compiled code that finds and changes rows of weights. `table.py` describes the layout."""

from typing import NamedTuple

import numpy as np

from worker.engine.compiled import (
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    kernel,
    part,
    signed,
    u,
)
from worker.engine.vectors import BUCKET_KEYS, find_key, prefetch

BUCKET_CELLS = 2 * BUCKET_KEYS
AHEAD = 24  # How many n-grams ahead a bucket is fetched.
MAX_WEIGHT = 32767

# Places in `Rows.state`.
WIDTH, DENSE_ABOVE, USED_CELLS, ROW_COUNT, ENTRY_COUNT, DIGEST, STATE_SIZE = range(7)


class Rows(NamedTuple):
    buckets: U32
    cells: I32
    state: I64
    squares: I64  # For each label, the squared length of its profile.


@part
def entry_hash(key: int, salt: int) -> int:
    value = (key << 16 | salt) * 0x2545F4914F6CDD1D
    return (value ^ (value >> 31)) * 0x5851F42D4C957F2D | 1


@part
def bucket_of(buckets: U32, key: int) -> int:
    return (key * (len(buckets) // BUCKET_CELLS) >> 32) * BUCKET_CELLS


@part
def slot_of(buckets: U32, key: int) -> int:
    """The place of the key in `buckets`, or else of the free slot where it belongs."""
    at = bucket_of(buckets, key)
    while True:
        lane = find_key(buckets, at, key)
        if lane < BUCKET_KEYS:
            return signed(at + lane)
        at = at + BUCKET_CELLS if at + BUCKET_CELLS < len(buckets) else 0


@part
def reference_of(buckets: U32, key: int) -> int:
    """Where the key's row starts, times two, plus one if it is dense. Unknown keys share the empty row 0."""
    return signed(buckets[u(slot_of(buckets, key) + BUCKET_KEYS)])


@part
def _place(cells: I32, reference: int, label: int) -> int:
    """The place of a label's weight among the 16-bit halves of the cells, or -1."""
    row = reference >> 1
    if reference & 1:
        return 2 * row + 2 + label
    for cell in range(row + 1, row + 1 + (cells[u(row)] >> 20)):
        if cells[u(cell)] & 0xFFFF == label:
            return 2 * cell + 1
    return -1


@part
def weight_of(cells: I32, halves: I16, reference: int, label: int) -> int:
    place = _place(cells, reference, label)
    return signed(halves[u(place)]) if place >= 0 else 0


@part
def _allocate(rows: Rows, slot: int, capacity: int, importance: int) -> int:
    """Gives the key in `slot` a new, empty row with room for `capacity` labels."""
    state = rows.state
    row, is_dense = state[USED_CELLS], capacity > state[DENSE_ABOVE]
    state[USED_CELLS] += 1 + (state[WIDTH] >> 1 if is_dense else capacity)
    rows.cells[row] = importance | (0 if is_dense else capacity << 8)
    rows.buckets[slot + BUCKET_KEYS] = row << 1 | is_dense
    return signed(row << 1 | is_dense)


@part
def add_row(rows: Rows, key: int, capacity: int, importance: int) -> int:
    slot = slot_of(rows.buckets, key)
    rows.buckets[slot] = key
    rows.state[ROW_COUNT] += 1
    rows.state[DIGEST] += entry_hash(key, 0xFFFF) * importance
    return _allocate(rows, slot, capacity, importance)


@part
def _new_place(cells: I32, reference: int, label: int) -> int:
    """As `_place`, for a label that the row lacks and has room for."""
    row = reference >> 1
    if reference & 1:
        return 2 * row + 2 + label
    cell = row + 1 + (cells[row] >> 20)
    cells[cell] = label
    cells[row] += 1 << 20
    return signed(2 * cell + 1)


@part
def _set(rows: Rows, halves: I16, place: int, key: int, label: int, weight: int) -> None:
    old = signed(halves[u(place)])
    halves[u(place)] = weight
    rows.squares[u(label)] += weight * weight - old * old
    rows.state[ENTRY_COUNT] += signed(weight != 0) - signed(old != 0)
    rows.state[DIGEST] += entry_hash(key, label) * (weight - old)


@part
def adjust(rows: Rows, halves: I16, key: int, reference: int, label: int, change: int) -> int:
    """Adds to one weight. Gives the row's reference, which changes when a full row has to move."""
    cells = rows.cells
    place = _place(cells, reference, label)
    if place < 0:
        row = reference >> 1
        size, capacity = cells[row] >> 20, cells[row] >> 8 & 0xFFF
        if size == capacity:
            reference = _allocate(rows, slot_of(rows.buckets, key), 2 * size + 2, cells[row] & 255)
            for cell in range(row + 1, row + 1 + size):
                halves[_new_place(cells, reference, cells[cell] & 0xFFFF)] = cells[cell] >> 16
        place = _new_place(cells, reference, label)
    _set(rows, halves, place, key, label, max(-MAX_WEIGHT, min(MAX_WEIGHT, halves[u(place)] + change)))
    return reference


@kernel
def fill(rows: Rows, keys: U32, importances: U8, sizes: U16, labels: U16, weights: I16) -> None:
    """Adds rows to an empty table. Those with most labels are the common n-grams, and go side by side."""
    halves = rows.cells.view(np.int16)
    for fewest, most in ((8, 1 << 16), (3, 8), (0, 3)):
        end = 0
        for i in range(len(keys)):
            key, size = signed(keys[i]), signed(sizes[i])
            end += size
            if fewest <= size < most:
                reference = add_row(rows, key, size, signed(importances[i]))
                for entry in range(end - size, end):
                    label = signed(labels[entry])
                    _set(
                        rows,
                        halves,
                        _new_place(rows.cells, reference, label),
                        key,
                        label,
                        signed(weights[entry]),
                    )


@kernel
def read(rows: Rows, keys: U32) -> tuple[U8, U16, U16, I16]:
    """For these keys: importances, sizes, and the labels and weights that are not 0, by ascending label."""
    cells, halves = rows.cells, rows.cells.view(np.int16)
    importances, sizes = np.empty(len(keys), np.uint8), np.empty(len(keys), np.uint16)
    labels, weights = (
        np.empty(rows.state[ENTRY_COUNT], np.uint16),
        np.empty(rows.state[ENTRY_COUNT], np.int16),
    )
    n = 0
    for i in range(len(keys)):
        prefetch(cells, reference_of(rows.buckets, signed(keys[min(i + AHEAD, len(keys) - 1)])) >> 1)
        reference = reference_of(rows.buckets, signed(keys[i]))
        row, first = reference >> 1, n
        for entry in range(rows.state[WIDTH] if reference & 1 else cells[row] >> 20):
            label = entry if reference & 1 else cells[row + 1 + entry] & 0xFFFF
            weight = halves[2 * row + 2 + entry] if reference & 1 else cells[row + 1 + entry] >> 16
            if weight != 0:
                at = n
                while at > first and labels[at - 1] > label:
                    labels[at], weights[at] = labels[at - 1], weights[at - 1]
                    at -= 1
                labels[at], weights[at] = label, weight
                n += 1
        importances[i], sizes[i] = cells[row] & 255, n - first
    return importances, sizes, labels[:n], weights[:n]
