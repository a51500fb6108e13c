"""Cavnar and Trenkle: profiles of the most frequent n-grams, compared by how far each is out of place."""

from typing import Any, ClassVar

import numpy as np

from worker.engine.characters import Rules
from worker.engine.cleaning import Cleaned
from worker.engine.compiled import I32, I64, Floats, bounds_of, kernel, u
from worker.engine.method import Options
from worker.engine.published import grams
from worker.engine.published.counting import Counting, Settings
from worker.engine.published.grams import Grams, Recipe
from worker.engine.published.index import Index
from worker.engine.published.profiles import Postings, Profiles
from worker.engine.published.selection import leaders
from worker.errors import UsageError

DEFAULT_LENGTHS = (1, 2, 3, 4, 5)
DEFAULT_PROFILE_SIZE = 300


class Rank(Counting):
    """A profile's values count down from the profile size K, so that 0 can stand for an absent n-gram."""

    rules: ClassVar[Rules] = "letters"

    @classmethod
    def choose(cls, options: Options) -> Settings:
        if options.idf != Options.idf:
            raise UsageError("--idf is for the chi2 method")
        return Settings(
            Recipe.uniform("padded words", options.ngrams or DEFAULT_LENGTHS),
            DEFAULT_PROFILE_SIZE if options.profile_size is None else options.profile_size,
            skip_ranks=options.skip_ranks,
        )

    def derive(self) -> Profiles:
        size, skip = self.chosen.profile_size, self.chosen.skip_ranks
        numbers, _, bounds = leaders(self.counts, skip + size, by_chi2=False)
        sizes = np.diff(bounds)
        ranks = np.arange(len(numbers)) - np.repeat(bounds[:-1], sizes) - skip
        keys = self.counts.grams.keys.take(numbers[ranks >= 0], axis=0)
        values = (size - ranks[ranks >= 0]).astype(np.int32)
        bounds = bounds_of(np.maximum(sizes - skip, 0))
        return Profiles(keys, values, np.zeros_like(values), bounds, self.counts.precedence())

    def describe(self, texts: Cleaned) -> Grams:
        return grams.commonest(texts, self.chosen.recipe, self.chosen.skip_ranks, self.chosen.profile_size)

    def compare(self, profiles: Profiles, keys: I64, rows: I32, bounds: I64) -> tuple[Floats, Floats]:
        return _savings(rows, bounds, profiles.postings, profiles.label_count, self.chosen.profile_size)

    def measure(self, closeness: Floats, familiarity: Floats, sizes: I32) -> tuple[Floats, Floats]:
        farthest = sizes[:, None] * float(self.chosen.profile_size)
        return farthest - closeness, 2 * closeness / np.maximum(farthest, 1)

    def votes(self, text: Cleaned, keys: I64, label: int) -> Floats:
        size, ranked = self.chosen.profile_size, Index(2)
        ranked.add(self.describe(text).keys)
        values = self.current.column(label)[self.current.index.find(ranked.keys)]
        savings = np.append(np.where(values, size - abs(size - np.arange(len(values)) - values), 0), 0)
        ranks = ranked.find(keys)
        votes: Floats = savings[ranks] / np.bincount(ranks + 1)[ranks + 1]  # Repeats share the saving.
        return votes

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"skipped ranks": self.chosen.skip_ranks}


@kernel
def _savings(
    rows: I32, bounds: I64, postings: Postings, label_count: int, size: int
) -> tuple[Floats, Floats]:
    """How much less each distance is than if the profile had none of the text's n-grams."""
    starts, labels, values, _ = postings
    savings, familiarity = np.empty((len(bounds) - 1, label_count)), np.zeros(len(bounds) - 1)
    sums, found = np.zeros(label_count, np.int64), np.empty(min(size, bounds[-1] - bounds[0]) + 1, np.int64)
    for text in range(len(bounds) - 1):
        first, known = bounds[text], 0
        for rank in range(bounds[text + 1] - first):
            found[u(known)] = rank
            known += rows[u(first + rank)] >= 0
        for i in range(known):
            row, value = u(rows[u(first + found[u(i)])]), size - found[u(i)]
            for posting in range(starts[row], starts[row + u(1)]):
                sums[labels[u(posting)]] += size - abs(value - values[u(posting)])
        for label in range(label_count):
            savings[u(text), u(label)], sums[u(label)] = sums[u(label)], 0
        familiarity[text] = known / max(bounds[text + 1] - first, 1)
    return savings, familiarity
