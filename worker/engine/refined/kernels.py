"""The compiled code that reads and changes a table of weights. `table.py` describes the layout.

All that decides a weight is integer arithmetic or a square root, so every processor gives the same bytes.
"""

from typing import NamedTuple

import numpy as np

from worker.engine.compiled import (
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
from worker.engine.vectors import (
    BUCKET_KEYS,
    PAIR_LANES,
    find_key,
    prefetch,
    scale_pairs,
    sum_8_lanes,
    sum_32_lanes,
)

BUCKET_CELLS = 2 * BUCKET_KEYS
BLOCK = 128  # This many products of a weight and a factor fit in 32 bits.
AHEAD = 24  # How many n-grams ahead a bucket is fetched.
MAX_WEIGHT = 32767
LABEL_BITS = 10
EXCLUDED = -(1 << 62)

# Places in `Rows.state`.
WIDTH, DENSE_ABOVE, USED_CELLS, ROW_COUNT, ENTRY_COUNT, DIGEST, STATE_SIZE = range(7)
# Columns of a step, and its actions.
EXAMPLE, ACTION, MARGIN, LABEL_COUNT, SEED, PULL, STEP_SIZE = range(7)
REHEARSE, LEARN, UNLEARN = range(3)
SHARES = 16  # How many labels one example can push on.


class Rows(NamedTuple):
    buckets: U32
    cells: I32
    state: I64
    squares: I64  # For each label, the squared length of its profile.


class Scratch(NamedTuple):
    totals: I64
    sums: I32
    lists: tuple[I32, I32, I32, I32]  # Dense rows and their factors; sparse rows and their factors.
    labels: I32
    values: I32


class Examples(NamedTuple):
    keys: U32
    amounts: U8
    bounds: I64
    labels: I32
    label_bounds: I64
    shares: I32  # [examples, SHARES]: how hard each pushes on which label so far, packed like a sparse cell.


@part
def _hash(key: int, salt: int) -> int:
    value = (key << 16 | salt) * 0x2545F4914F6CDD1D
    return (value ^ (value >> 31)) * 0x5851F42D4C957F2D | 1


@part
def _bucket(buckets: U32, key: int) -> int:
    return (key * (len(buckets) // BUCKET_CELLS) >> 32) * BUCKET_CELLS


@part
def _slot(buckets: U32, key: int) -> int:
    """The place of the key in `buckets`, or else of the free slot where it belongs."""
    at = _bucket(buckets, key)
    while True:
        lane = min(find_key(buckets, at, key), find_key(buckets, at, 0))
        if lane < BUCKET_KEYS:
            return signed(at + lane)
        at = at + BUCKET_CELLS if at + BUCKET_CELLS < len(buckets) else 0


@part
def _reference(buckets: U32, key: int) -> int:
    """Where the key's row starts, times two, plus one if it is dense. Unknown keys share the empty row 0."""
    return signed(buckets[u(_slot(buckets, key) + BUCKET_KEYS)])


@part
def _factor(header: int, amount: int) -> int:
    return ((header & 255) * amount + 127) >> 7


@part
def _add_up(rows: Rows, keys: U32, amounts: U8, start: int, end: int, scratch: Scratch) -> tuple[float, int]:
    """Sets the totals to a text's dot product with each profile. Gives its length, and its known n-grams.

    Rows are first all located and requested, and only then read, so that their cache misses overlap.
    """
    buckets, cells, width = rows.buckets, rows.cells, rows.state[WIDTH]
    totals, sums, labels, values = scratch.totals, scratch.sums, scratch.labels, scratch.values
    dense_rows, dense_factors, sparse_rows, sparse_factors = scratch.lists
    for label in range(width):
        totals[u(label)] = 0
    squares = known = 0
    for block in range(start, end, BLOCK):
        dense = sparse = 0
        for i in range(block, min(block + BLOCK, end)):
            prefetch(buckets, _bucket(buckets, signed(keys[u(min(i + AHEAD, len(keys) - 1))])))
            reference = _reference(buckets, signed(keys[u(i)]))
            row, is_dense = reference >> 1, reference & 1
            prefetch(cells, row)
            prefetch(cells, row + min(width >> 1, 15))
            dense_rows[u(dense)], dense_factors[u(dense)] = row + 1, amounts[u(i)]
            sparse_rows[u(sparse)], sparse_factors[u(sparse)] = row, amounts[u(i)]
            dense += is_dense
            sparse += 1 - is_dense
            known += row != 0

        pairs = 0
        for i in range(sparse):
            row = signed(sparse_rows[u(i)])
            header = signed(cells[u(row)])
            factor, size = _factor(header, sparse_factors[u(i)]), header >> 20
            squares += factor * factor
            scale_pairs(cells, row + 1, factor, labels, values, pairs)
            if size > PAIR_LANES:
                for lane in range(PAIR_LANES, size, PAIR_LANES):
                    scale_pairs(cells, row + 1 + lane, factor, labels, values, pairs + lane)
            pairs += size

        for i in range(dense):
            factor = _factor(signed(cells[u(dense_rows[u(i)] - 1)]), dense_factors[u(i)])
            dense_factors[u(i)] = factor
            squares += factor * factor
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
def _next_best(ranks: I64, count: int, below: int) -> int:
    best = EXCLUDED
    for label in range(count):
        rank = ranks[u(label)]
        best = max(best, rank if rank < below else EXCLUDED)
    return best


@part
def _to_rank(total: int, label: int) -> int:
    """One number that orders by total, and then puts the lower label first."""
    return total << LABEL_BITS | (~label & (1 << LABEL_BITS) - 1)


@part
def _label_of(rank: int) -> int:
    return ~rank & (1 << LABEL_BITS) - 1


@part
def _select(
    totals: I64, allowed: Bools, count: int, scale: float, labels: I32, merits: Floats, at: int
) -> None:
    """Writes the leading labels and their scaled totals to row `at`. Spends `totals`."""
    for label in range(count):
        totals[u(label)] = _to_rank(totals[u(label)], label) if allowed[u(label)] else EXCLUDED
    best = -EXCLUDED
    for place in range(labels.shape[1]):
        best = _next_best(totals, count, best)
        labels[at, place] = _label_of(best) if best != EXCLUDED else -1
        merits[at, place] = (best >> LABEL_BITS) * scale if best != EXCLUDED else 0.0


@kernel
def rank(
    rows: Rows, keys: U32, amounts: U8, bounds: I64, allowed: Bools, unit: int, top: int
) -> tuple[I32, Floats, Floats, Floats, I32]:
    """The fields of a `Ranking`."""
    texts = len(bounds) - 1
    labels, merits = np.empty((texts, top), np.int32), np.empty((texts, top))
    scores, familiarity, sizes = np.empty((texts, top)), np.empty(texts), np.empty(texts, np.int32)
    scratch = _scratch(rows.state)
    # All profiles count as padded to the length of the longest, so the cosine orders as the dot product does.
    longest = 1
    for squares in rows.squares:
        longest = max(longest, squares)
    to_cosine = unit / np.sqrt(longest)
    for text in range(texts):
        length, known = _add_up(rows, keys, amounts, bounds[text], bounds[text + 1], scratch)
        _select(scratch.totals, allowed, len(allowed), 1 / (length * unit), labels, merits, text)
        for place in range(top):
            scores[text, place] = merits[text, place] * to_cosine
        sizes[text] = bounds[text + 1] - bounds[text]
        familiarity[text] = known / max(sizes[text], 1)
    return labels, scores, merits, familiarity, sizes


@kernel
def _scratch(state: I64) -> Scratch:
    lists = np.empty((4, BLOCK + 1), np.int32)
    pairs = BLOCK * state[DENSE_ABOVE] + PAIR_LANES
    return Scratch(
        np.empty(state[WIDTH], np.int64),
        np.empty(state[WIDTH] + 32, np.int32),
        (lists[0], lists[1], lists[2], lists[3]),
        np.empty(pairs, np.int32),
        np.empty(pairs, np.int32),
    )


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
def _weight(cells: I32, halves: I16, reference: int, label: int) -> int:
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
def _add_row(rows: Rows, key: int, capacity: int, importance: int) -> int:
    slot = _slot(rows.buckets, key)
    rows.buckets[slot] = key
    rows.state[ROW_COUNT] += 1
    rows.state[DIGEST] += _hash(key, 0xFFFF) * importance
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
    rows.state[DIGEST] += _hash(key, label) * (weight - old)


@part
def _adjust(rows: Rows, halves: I16, key: int, reference: int, label: int, change: int) -> int:
    """Adds to one weight. Gives the row's reference, which changes when a full row has to move."""
    cells = rows.cells
    place = _place(cells, reference, label)
    if place < 0:
        row = reference >> 1
        size, capacity = cells[row] >> 20, cells[row] >> 8 & 0xFFF
        if size == capacity:
            reference = _allocate(rows, _slot(rows.buckets, key), 2 * size + 2, cells[row] & 255)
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
                reference = _add_row(rows, key, size, signed(importances[i]))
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
        prefetch(cells, _reference(rows.buckets, signed(keys[min(i + AHEAD, len(keys) - 1)])) >> 1)
        reference = _reference(rows.buckets, signed(keys[i]))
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


@brief_kernel
def votes(rows: Rows, keys: U32, label: int) -> I64:
    """What one occurrence of each n-gram adds for the label."""
    halves, found = rows.cells.view(np.int16), np.empty(len(keys), np.int64)
    for i in range(len(keys)):
        reference = _reference(rows.buckets, signed(keys[i]))
        found[i] = _weight(rows.cells, halves, reference, label) * (rows.cells[reference >> 1] & 255)
    return found


@part
def _solve_one_label(scores: I64, count: int, truth: int, margin: int, rivals: int, shares: I64) -> None:
    """The shares that best trade this example's shortfall against its nearest rivals for their size."""
    wanted = scores[truth] - margin
    for label in range(count):
        scores[u(label)] = _to_rank(scores[u(label)] - wanted, label)
    scores[truth] = EXCLUDED
    best, shortfalls, push, taken = -EXCLUDED, 0, 0, 0
    while taken < rivals:
        best = _next_best(scores, count, best)
        if best >> LABEL_BITS <= push:
            break
        shortfalls += best >> LABEL_BITS
        taken += 1
        shares[taken] = best
        push = shortfalls // (2 + taken)
    total = 0
    for i in range(1, taken + 1):
        share = min(((shares[i] >> LABEL_BITS) - push) >> 1, MAX_WEIGHT // rivals)
        shares[i] = -share << 16 | _label_of(shares[i])
        total += share
    # Where more labels than that lie well ahead, the true one must climb past the rest by itself.
    if taken == rivals:
        behind = (_next_best(scores, count, best) >> LABEL_BITS) - margin
        total = max(total, min(behind + margin // 2, MAX_WEIGHT) if behind > margin // 4 else 0)
    shares[0] = total << 16 | truth


@part
def _solve_several_labels(
    scores: I64, count: int, truths: I32, first: int, end: int, margin: int, unit: int, shares: I64
) -> None:
    """As above, for each label alone: true ones should score the margin, and others next to nothing."""
    for label in range(count):
        scores[u(label)] = _to_rank(scores[u(label)] - unit // 16, label)
    for i in range(first, end):
        scores[truths[i]] = _to_rank(margin - (scores[truths[i]] >> LABEL_BITS) - unit // 16, truths[i])
    best = -EXCLUDED
    for taken in range(SHARES):
        best = _next_best(scores, count, best)
        if best >> LABEL_BITS <= 0:
            break
        share = -min((best >> LABEL_BITS) * 3 // 4, MAX_WEIGHT)
        for i in range(first, end):
            share = -share if truths[i] == _label_of(best) else share
        shares[taken] = share << 16 | _label_of(best)


@part
def _meet(rows: Rows, halves: I16, key: int, label: int, seed: int, fading: I32) -> None:
    """Gives a new n-gram a row. A known one loses importance under a label that it does not favour."""
    reference = _reference(rows.buckets, key)
    if reference == 0:
        _add_row(rows, key, 4, rows.cells[0] & 255)
    elif _weight(rows.cells, halves, reference, label) <= 0:
        old = signed(rows.cells[reference >> 1] & 255)
        new = (fading[old] + (_hash(key, seed) >> 40 & 0xFFFF)) >> 16  # Rounds up or down at random.
        rows.cells[reference >> 1] += new - old
        rows.state[DIGEST] += _hash(key, 0xFFFF) * (new - old)


@part
def _push(
    rows: Rows, halves: I16, examples: Examples, example: int, length: float, changes: I64, count: int
) -> None:
    """Moves the profiles of the changed labels along the example."""
    inverse = signed((1 << 30) / length)
    for i in range(examples.bounds[example], examples.bounds[example + 1]):
        key = signed(examples.keys[u(i)])
        reference = _reference(rows.buckets, key)
        if reference:
            part_of_length = _factor(signed(rows.cells[u(reference >> 1)]), examples.amounts[u(i)]) * inverse
            for c in range(count):
                change = ((changes[c] >> 16) * part_of_length + (1 << 29)) >> 30
                if change:
                    reference = _adjust(rows, halves, key, reference, changes[c] & 0xFFFF, change)


@part
def _differences(old: I32, example: int, new: I64, least: int, changes: I64) -> int:
    """Lists how each label's share changes and records the new shares, unless no change is worth making."""
    count = largest = 0
    for i in range(2 * SHARES):
        share = new[i] if i < SHARES else signed(old[example, i - SHARES])
        if share >> 16:
            at = 0
            while at < count and changes[at] & 0xFFFF != share & 0xFFFF:
                at += 1
            if at == count:
                changes[at] = share & 0xFFFF
                count += 1
            changes[at] += (share >> 16 if i < SHARES else -(share >> 16)) << 16
    for i in range(count):
        largest = max(largest, abs(changes[i] >> 16))
    if largest < least:
        return 0
    for i in range(SHARES):
        old[example, i] = new[i]
    return count


@kernel
def run_steps(
    rows: Rows,
    examples: Examples,
    steps: I64,
    first_step: int,
    parameters: tuple[int, int, bool, int, int],
    fading: I32,
    before: tuple[I32, Floats, Floats],
) -> int:
    """Coordinate descent on the dual of a support vector machine: each step re-solves one example's shares.

    A LEARN step writes the example's ranking to `before` first. Gives the number of the first step not taken,
    which is short of the end when the table needs more room or has passed a limit.
    """
    unit, rivals, multi_label, max_rows, max_entries = parameters
    halves, state, scratch = rows.cells.view(np.int16), rows.state, _scratch(rows.state)
    keys, amounts, scores = examples.keys, examples.amounts, np.empty(state[WIDTH], np.int64)
    shares, changes, everything = (
        np.empty(SHARES, np.int64),
        np.empty(2 * SHARES + 1, np.int64),
        np.ones(1024, np.bool_),
    )
    for step in range(first_step, len(steps)):
        example, action, count = steps[step, EXAMPLE], steps[step, ACTION], steps[step, LABEL_COUNT]
        start, end = examples.bounds[example], examples.bounds[example + 1]
        if (
            state[USED_CELLS] + (end - start + 1) * (state[WIDTH] + 64) > len(rows.cells)
            or 3 * (state[ROW_COUNT] + (end - start) * (action == LEARN)) > len(rows.buckets)
            or state[ROW_COUNT] > max_rows
            or state[ENTRY_COUNT] > max_entries
        ):
            return step

        first, last = examples.label_bounds[example], examples.label_bounds[example + 1]
        truth = examples.labels[first] if first < last else 0  # Multi-label examples may have none.
        if action == LEARN:
            length, known = _add_up(rows, keys, amounts, start, end, scratch)
            _select(scratch.totals, everything, count, 1 / (length * unit), before[0], before[1], example)
            before[2][example] = known / max(end - start, 1)
            for i in range(start, end):
                _meet(rows, halves, signed(keys[i]), truth, steps[step, SEED], fading)

        length, _ = _add_up(rows, keys, amounts, start, end, scratch)
        inverse = 1 / length
        for label in range(count):
            scores[u(label)] = signed(scratch.totals[u(label)] * inverse)
        for i in range(SHARES):  # The scores as they would be without this example.
            scores[examples.shares[example, i] & 0xFFFF] -= examples.shares[example, i] >> 16
            shares[i] = 0
        if action != UNLEARN and multi_label:
            _solve_several_labels(
                scores, count, examples.labels, first, last, steps[step, MARGIN], unit, shares
            )
        elif action != UNLEARN:
            _solve_one_label(scores, count, truth, steps[step, MARGIN], rivals, shares)
        changed = _differences(examples.shares, example, shares, unit >> 6, changes)
        if steps[step, PULL]:
            changes[changed] = steps[step, PULL] << 16 | truth
            changed += 1
        if changed:
            _push(rows, halves, examples, example, length, changes, changed)
    return len(steps)
