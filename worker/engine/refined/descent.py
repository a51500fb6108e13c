"""The compiled code that moves the profiles toward examples. `tests/engine/plain_descent.py` is its twin.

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
    Floats,
    kernel,
    part,
    signed,
    u,
)
from worker.engine.refined.likeness import Likeness, blend, recognised
from worker.engine.refined.rows import (
    DIGEST,
    ENTRY_COUNT,
    MAX_WEIGHT,
    ROW_COUNT,
    USED_CELLS,
    WIDTH,
    Rows,
    add_row,
    adjust,
    entry_hash,
    reference_of,
    weight_of,
)
from worker.engine.refined.scoring import (
    EXCLUDED,
    LABEL_BITS,
    add_up,
    factor_of,
    label_of,
    new_scratch,
    next_best,
    select,
    take_off_backgrounds,
    telling_match,
    to_rank,
)

# Columns of a step, and its actions.
EXAMPLE, ACTION, MARGIN, LABEL_COUNT, SEED, PULL, STEP_SIZE = range(7)
REHEARSE, LEARN, UNLEARN = range(3)
SHARES = 16  # How many labels one example can push on.


class Examples(NamedTuple):
    keys: U32
    amounts: U8
    bounds: I64
    labels: I32
    label_bounds: I64
    shares: I32  # [examples, SHARES]: how hard each pushes on which label so far, packed like a sparse cell.


@part
def _solve_one_label(scores: I64, count: int, truth: int, margin: int, rivals: int, shares: I64) -> None:
    """The shares that best trade this example's shortfall against its nearest rivals for their size."""
    wanted = scores[truth] - margin
    for label in range(count):
        scores[u(label)] = to_rank(scores[u(label)] - wanted, label)
    scores[truth] = EXCLUDED
    best, shortfalls, push, taken = -EXCLUDED, 0, 0, 0
    while taken < rivals:
        best = next_best(scores, count, best)
        if best >> LABEL_BITS <= push:
            break
        shortfalls += best >> LABEL_BITS
        taken += 1
        shares[taken] = best
        push = shortfalls // (2 + taken)
    total = 0
    for i in range(1, taken + 1):
        share = min(((shares[i] >> LABEL_BITS) - push) >> 1, MAX_WEIGHT // rivals)
        shares[i] = -share << 16 | label_of(shares[i])
        total += share
    # Where more labels than that lie well ahead, the true one must climb past the rest by itself.
    if taken == rivals:
        behind = (next_best(scores, count, best) >> LABEL_BITS) - margin
        total = max(total, min(behind + margin // 2, MAX_WEIGHT) if behind > margin // 4 else 0)
    shares[0] = total << 16 | truth


@part
def _solve_several_labels(
    scores: I64, count: int, truths: I32, first: int, end: int, margin: int, unit: int, shares: I64
) -> None:
    """As above, for each label alone: true ones should score the margin, and others next to nothing."""
    for label in range(count):
        scores[u(label)] = to_rank(scores[u(label)] - unit // 16, label)
    for i in range(first, end):
        scores[truths[i]] = to_rank(margin - (scores[truths[i]] >> LABEL_BITS) - unit // 16, truths[i])
    best = -EXCLUDED
    for taken in range(SHARES):
        best = next_best(scores, count, best)
        if best >> LABEL_BITS <= 0:
            break
        share = -min((best >> LABEL_BITS) * 3 // 4, MAX_WEIGHT)
        for i in range(first, end):
            share = -share if truths[i] == label_of(best) else share
        shares[taken] = share << 16 | label_of(best)


@part
def _meet(rows: Rows, halves: I16, key: int, label: int, seed: int, fading: I32) -> None:
    """Gives a new n-gram a row. A known one loses importance under a label that it does not favour."""
    reference = reference_of(rows.buckets, key)
    if reference == 0:
        add_row(rows, key, 4, rows.cells[0] & 255)
    elif weight_of(rows.cells, halves, reference, label) <= 0:
        old = signed(rows.cells[reference >> 1] & 255)
        new = (fading[old] + (entry_hash(key, seed) >> 40 & 0xFFFF)) >> 16  # Rounds up or down at random.
        rows.cells[reference >> 1] += new - old
        rows.state[DIGEST] += entry_hash(key, 0xFFFF) * (new - old)


@part
def _push(
    rows: Rows, halves: I16, examples: Examples, example: int, length: float, changes: I64, count: int
) -> None:
    """Moves the profiles of the changed labels along the example."""
    inverse = signed((1 << 30) / length)
    for i in range(examples.bounds[example], examples.bounds[example + 1]):
        key = signed(examples.keys[u(i)])
        reference = reference_of(rows.buckets, key)
        if reference:
            part_of_length = (
                factor_of(signed(rows.cells[u(reference >> 1)]), examples.amounts[u(i)]) * inverse
            )
            for c in range(count):
                change = ((changes[c] >> 16) * part_of_length + (1 << 29)) >> 30
                if change:
                    reference = adjust(rows, halves, key, reference, changes[c] & 0xFFFF, change)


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
    ordinary: U16,
    examples: Examples,
    steps: I64,
    first_step: int,
    parameters: tuple[int, int, bool, int, int, int],
    fading: I32,
    likeness: Likeness,
    before: tuple[I32, Floats, Floats, Floats],
) -> int:
    """Coordinate descent on the dual of a support vector machine: each step re-solves one example's shares.

    A LEARN step first writes the example's ranking, blended with its likeness, to `before`. Gives the
    first step not taken, which is short of the end when the table needs more room or has passed a limit.
    """
    unit, rivals, multi_label, backgrounds, max_rows, max_entries = parameters
    halves, state, scratch = rows.cells.view(np.int16), rows.state, new_scratch(rows.state, examples.bounds)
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
            length, known = add_up(rows, keys, amounts, start, end, scratch)
            named = count - backgrounds
            take_off_backgrounds(scratch.totals, backgrounds, named)
            scale = blend(scratch.totals, named, length * unit, likeness, example)
            select(scratch.totals, everything, named, scale, before[0], before[1], example)
            best = before[0][example, 0]
            familiar, close = recognised(likeness, example, best)
            before[2][example] = max(known / max(end - start, 1), familiar)
            if len(ordinary) and best >= 0:
                match = telling_match(rows, halves, ordinary, keys, amounts, start, end, best, scratch)
                before[3][example] = max(match + close, 0.0)
            for i in range(start, end):
                _meet(rows, halves, signed(keys[i]), truth, steps[step, SEED], fading)

        length, _ = add_up(rows, keys, amounts, start, end, scratch)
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
