"""How well a text must match to count as one of a label's own, and not as ordinary language.

It serves methods that measure the match that remains when common n-grams count for little. Ordinary text
then stays below a known level. A label whose own texts do so too, such as ham, is not held to it.

A few varied examples match each other no better than ham does. So until a label has more, it is held to the
level unless its name, or the gap to the other labels, shows that it is the one for all else.
"""

import hashlib
import re
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from worker.engine.compiled import I16, I64, Bools, Floats
from worker.engine.labels import label_key
from worker.engine.method import Arrays
from worker.engine.modelfile import array

KEPT = 128  # Samples of each label.
PRECISION = 1024  # Figures are stored as whole multiples of one part in this many.
NO_SAMPLE = -1
# The more labels there are, the better an ordinary text's best match is by chance.
RISE_WITH_LABELS, HIGHEST_LEVEL = 0.06, 0.45
FEW_SAMPLES = 16
DISTINCT = 0.7, 1.3  # A label is held to none or all of the level where its median is these multiples of it.
TRUSTED = 12, 32  # With so many samples, that median counts not at all, and in full.
POOLED = 12  # So many samples of any label tell as much as one of its own.
SENTENCE = 60  # In characters. The profiles of longer texts match ordinary text, and their own, less well.
# Over so many samples, a catch-all's mean is below this share of the other labels', and of twice the level.
CATCH_ALL_SAMPLES, CATCH_ALL_GAP = 8, 0.3
# Breadth rises from 0 to 1 over these numbers, and these shares, of samples that fall short.
BROAD_SAMPLES, BROAD_SHARE = (5, 8), (0.13, 0.2)
_CATCH_ALL_NAME = re.compile(
    r"ham|no[nt]?.?spam|legit(imate)?|normal|neutral|others?|none|misc(ellaneous)?|general|unknown|irrelevant"
    r"|off.?topic|out.?of.?scope|oos|chit.?chat|small.?talk|sonstiges|autres?|otros?|altro|outros?|overig"
    r"|прочее|другое|其他|その他"
)


class Sample(NamedTuple):
    label: int
    match: float
    characters: int
    kept: int = KEPT  # How many of the label's latest samples still hold, this one included.


class Scope:
    """Immutable. `samples` has the matches of each label's latest examples, before they were learned."""

    def __init__(
        self,
        level: float,
        names: Sequence[str] = (),
        samples: I16 | None = None,
        seen: int = 0,
        characters: int = 0,
    ) -> None:
        """`level` is the match that few ordinary texts reach in a model of two labels."""
        self._level, self._seen, self._characters = round(level * PRECISION), seen, characters
        self._names = names
        self._samples = np.empty((0, KEPT), np.int16) if samples is None else samples

    def observe(self, new: Sequence[Sample], names: Sequence[str]) -> "Scope":
        samples = np.full((len(names), KEPT), NO_SAMPLE, np.int16)
        samples[: len(self._samples)] = self._samples
        for label, match, _, kept in new:
            samples[label, :-1] = samples[label, 1:]
            samples[label, -1] = round(match * PRECISION) if match < np.inf else NO_SAMPLE
            samples[label, : max(KEPT - kept, 0)] = NO_SAMPLE
        characters = self._characters + sum(one.characters for one in new)
        return Scope(self._level / PRECISION, names, samples, self._seen + len(new), characters)

    @cached_property
    def least_matches(self) -> Floats:
        """For each label."""
        label_count = len(self._samples)
        rise = RISE_WITH_LABELS * np.log(max(label_count / 2, 1))
        level = min(self._level / PRECISION + rise, HIGHEST_LEVEL)
        is_named = np.array([bool(_CATCH_ALL_NAME.fullmatch(label_key(name))) for name in self._names], bool)
        ranked = np.sort(np.where(is_named[:, None], NO_SAMPLE, self._samples)) / PRECISION
        sizes = (ranked >= 0).sum(axis=1)
        is_held = ~(is_named | _are_far_below(ranked.clip(0).sum(axis=1), sizes, level))
        every = np.sort(ranked[(ranked >= 0) & is_held[:, None]])
        wary = level * min(np.sqrt(SENTENCE * (self._seen + 1) / (self._characters + 1)), 1)
        least: Floats = np.interp(np.maximum(sizes, len(every) / POOLED), TRUSTED, [wary, 0]) * is_held
        if not len(every):
            return least
        # Few of the model's own texts may be refused, as far as the samples can tell which those are.
        lowest = every[len(every) * FEW_SAMPLES // (len(every) + FEW_SAMPLES)]
        own = ranked[np.arange(label_count), KEPT - 1 - np.maximum(sizes - 1, 0) // 2]
        medians = np.where(sizes, own, every[len(every) // 2])
        measured = np.interp(medians, np.multiply(DISTINCT, level), [0, min(level, lowest)])
        np.maximum(least, measured * is_held, out=least)
        return least

    @cached_property
    def breadth(self) -> float:
        """From 0 to 1: how surely many of the model's own texts fall short, as with broad subjects."""
        is_sample = self._samples >= 0
        short = np.sum(is_sample & (self._samples < PRECISION * self.least_matches[:, None]))
        share = short / max(is_sample.sum(), 1)
        return float(np.interp(short, BROAD_SAMPLES, [0, 1]) * np.interp(share, BROAD_SHARE, [0, 1]))

    @cached_property
    def holds_any_label(self) -> bool:
        return bool(self.least_matches.any())

    @property
    def _figures(self) -> tuple[int, int, int]:
        return self._level, self._seen, self._characters

    @cached_property
    def digest(self) -> bytes:
        return hashlib.sha256(b"%d %d %d " % self._figures + self._samples.tobytes()).digest()

    def store(self) -> Arrays:
        return {"scope.figures": np.array(self._figures), "scope.samples": self._samples.ravel()}

    @classmethod
    def restore(cls, arrays: Arrays, names: Sequence[str]) -> "Scope | None":
        if "scope.figures" not in arrays:
            return None
        level, seen, characters = array(arrays, "scope.figures", np.int64, below=1 << 56).tolist()
        samples = array(arrays, "scope.samples", np.int16).reshape(len(names), KEPT)
        return cls(level / PRECISION, names, samples, seen, characters)


def _are_far_below(totals: Floats, sizes: I64, level: float) -> Bools:
    others = np.minimum((totals.sum() - totals) / np.maximum(sizes.sum() - sizes, 1), 2 * level)
    found: Bools = (sizes >= CATCH_ALL_SAMPLES) & (totals < CATCH_ALL_GAP * others * sizes)
    return found
