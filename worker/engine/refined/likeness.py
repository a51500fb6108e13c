"""The compiled code that compares a text's meaning with each label's, and blends that with its n-grams.

Sums and products are of integers. Only single divisions and square roots are not, and every processor rounds
those alike.
"""

from typing import NamedTuple

import numpy as np

from worker.engine.compiled import I8, I16, I64, Floats, brief_kernel, part, signed, u
from worker.engine.refined.word_vectors import FULL_LENGTH
from worker.engine.vectors import DIMENSIONS, dot

COUNT = DIMENSIONS  # The column of a label's sum that says how many meanings are in it.
CENTRE_LENGTH = 8192
# A label's name counts as so many examples, as far as names lie nearer their own examples than others.
NAME_EXAMPLES, FULL_AGREEMENT = 2, 0.08
# Chance gives n meanings a sum of sqrt(n). One below this share of that is not stretched to full length,
FAINT_SUM = 0.7
FAINT_DIFFERENCE = 0.4  # nor is a label's difference from what all share, below this length.
# The weight of meaning beside n-grams: with one example a label, and at least. It falls by examples ** 0.75.
FIRST_MIX, LEAST_MIX = 8.0, 0.25
EVEN_MIX = 2.0  # At this mix, each makes half of a merit.
# Few off-topic texts pass this closeness, which rises with the root of the number of labels, up to so many.
ORDINARY_CLOSENESS, RISE, RISING_LABELS = 0.23, 0.04, 10
TELLING_GAIN, MOST_LOSS = 3.0, 0.25  # Of a telling match, by how far a text is past that or short of it.
STRANGE_CLOSENESS = 0.05  # The rest counts as familiarity.


class Directions(NamedTuple):
    """What a text's meaning is compared with."""

    centres: I16  # One for each label, and last the one that all share.
    alongs: Floats  # How much of each label's centre is the shared one.
    stretches: Floats  # What brings the rest of it to full length.
    usual_mix: float
    mix: float


class Likeness(NamedTuple):
    """Of some texts to every label."""

    closeness: Floats  # [texts, labels]: the cosine with the label's centre.
    leanings: Floats  # [texts, labels]: the same without what all labels share.
    ordinary: Floats  # [texts]: the closeness that says nothing.
    usual_mixes: Floats  # [texts]
    mixes: Floats  # [texts]: the weight of the leanings.
    kept: Floats  # [texts]: what the blend is multiplied by, so that a clear match stays about 1.


NO_DIRECTIONS = Directions(np.zeros((1, DIMENSIONS), np.int16), np.empty(0), np.empty(0), 0.0, 0.0)
NO_MEANINGS = np.empty((0, DIMENSIONS), np.int8)


@brief_kernel
def new_likeness(texts: int, labels: int) -> Likeness:
    shape = texts, max(labels, 1)  # A ranking's label -1 must find a place.
    return Likeness(
        np.zeros(shape), np.zeros(shape), np.zeros(texts), np.zeros(texts), np.zeros(texts), np.ones(texts)
    )


@part
def _set_centre(centres: I16, row: int, total: I64, least_length: float) -> None:
    squares = 0
    for i in range(DIMENSIONS):
        squares += total[i] * total[i]
    scale = CENTRE_LENGTH / max(np.sqrt(squares), least_length, 1.0)
    for i in range(DIMENSIONS):
        centres[row, i] = np.int32(total[i] * scale)


@brief_kernel
def directions_of(sums: I64, names: I8, boldness: float) -> Directions:
    count = len(sums)
    centres, total = np.zeros((count + 1, DIMENSIONS), np.int16), np.empty(DIMENSIONS, np.int64)
    shared, name_weight = np.zeros(DIMENSIONS, np.int64), 0
    for with_names in False, True:
        shared[:] = 0
        for label in range(count):
            examples = sums[label, COUNT]
            weight, shift = name_weight * (examples > 0), 8 * (examples > 1 << 16)  # Squares must fit.
            for i in range(DIMENSIONS):
                total[i] = sums[label, i] + (weight * names[label, i] >> 8) >> shift
            _set_centre(centres, label, total, FAINT_SUM * (FULL_LENGTH >> shift) * np.sqrt(examples))
            for i in range(DIMENSIONS):
                shared[i] += centres[label, i]
        if with_names:
            break
        agreement = 0
        for label in range(count):
            agreement += count * dot(centres, label, names, label)
            for i in range(DIMENSIONS):
                agreement -= shared[i] * names[label, i]
        share = agreement / (max(count * (count - 1), 1) * CENTRE_LENGTH * FULL_LENGTH * FULL_AGREEMENT)
        name_weight = signed(256 * NAME_EXAMPLES * min(max(share, 0.0), 1.0))
    _set_centre(centres, count, shared, 0.0)

    alongs, stretches = np.empty(count), np.empty(count)
    for label in range(count):
        alongs[label] = along = dot(centres, label, centres, count) / CENTRE_LENGTH**2
        rest = dot(centres, label, centres, label) / CENTRE_LENGTH**2 - along * along
        stretches[label] = 1 / np.sqrt(max(rest, FAINT_DIFFERENCE * FAINT_DIFFERENCE))
    roots = 0  # Of the labels' numbers of examples, so that one large label does not decide.
    for label in range(count):
        roots += signed(np.sqrt(sums[label, COUNT] << 16))
    root = max(roots / (256 * max(count, 1)), 1.0)
    usual_mix = max(FIRST_MIX / (root * np.sqrt(root)), LEAST_MIX)
    return Directions(centres, alongs, stretches, usual_mix, boldness * usual_mix)


@part
def compare(directions: Directions, meanings: I8, text: int, likeness: Likeness, row: int) -> None:
    centres, count, scale = directions.centres, len(directions.alongs), 1 / (CENTRE_LENGTH * FULL_LENGTH)
    shared = dot(meanings, text, centres, count) * scale
    for label in range(count):
        likeness.closeness[u(row), u(label)] = dot(meanings, text, centres, label)
    for label in range(count):  # Apart from the products, this takes vector steps.
        likeness.closeness[u(row), u(label)] = closeness = likeness.closeness[u(row), u(label)] * scale
        leaning = (closeness - shared * directions.alongs[u(label)]) * directions.stretches[u(label)]
        likeness.leanings[u(row), u(label)] = leaning
    trust = np.sqrt(dot(meanings, text, meanings, text)) / FULL_LENGTH
    likeness.ordinary[row] = trust * (ORDINARY_CLOSENESS + RISE * np.sqrt(min(count, RISING_LABELS)))
    likeness.usual_mixes[row], likeness.mixes[row] = directions.usual_mix, directions.mix
    likeness.kept[row] = EVEN_MIX / (EVEN_MIX + directions.mix * trust)


@brief_kernel
def likeness_of(directions: Directions, meanings: I8) -> Likeness:
    likeness = new_likeness(len(meanings), len(directions.alongs))
    for text in range(len(meanings)):
        compare(directions, meanings, text, likeness, text)
    return likeness


@part
def blend(totals: I64, count: int, length: float, likeness: Likeness, row: int) -> float:
    """Adds the leanings to a text's totals, among which `length` counts as 1. Gives the new scale."""
    weight = likeness.mixes[row] * length
    if weight:
        for label in range(count):
            totals[u(label)] += signed(likeness.leanings[u(row), u(label)] * weight)
    scale: float = likeness.kept[row] / length
    return scale


@part
def recognised(likeness: Likeness, row: int, label: int) -> tuple[float, float]:
    """The familiarity that a text has by its meaning alone, and what that adds to its telling match."""
    if likeness.mixes[row] == 0 or label < 0:
        return 0.0, 0.0
    closeness = likeness.closeness[row, label]
    gain = (closeness - likeness.ordinary[row]) * TELLING_GAIN
    return closeness - STRANGE_CLOSENESS, max(gain, -MOST_LOSS)
