"""Training on a whole set of examples at once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from worker.engine.cleaning import Cleaned
from worker.engine.compiled import I8, I64, U16, Floats, bounds_of
from worker.engine.method import Example, Progress
from worker.engine.refined import descent, ngrams
from worker.engine.refined.descent import Examples
from worker.engine.refined.learner import margin
from worker.engine.refined.memory import Memory, Remembered
from worker.engine.refined.ngrams import Ngrams, Recipe
from worker.engine.refined.table import Content
from worker.engine.refined.weights import FRESH, TRAINING_LIMITS, Weights, within

UNIT = 4096
PASSES = 4
HEAD_START = 4.0  # The length of a profile before the first pass, in margins.
RARITY_BONUS = 6  # In 16ths; see `margin`.
LARGE_VOCABULARY = 400_000  # Above this, n-grams that occur in one text only are left out.

# Most texts are told apart as well by word beginnings as by every n-gram, with a third of the lookups.
LEAN = Recipe(beginnings=(5,), edges_up_to=160, words=True, pairs=48)
LEAN_FOR_SHORT = Recipe(beginnings=(4, 6), words=True, pairs=48)
SHORT = 120  # Characters in the median text.
RICH = Recipe(sliding=(3, 4), beginnings=(6,), words=True, pairs=48)
# With few examples, or none yet, short texts need all they can give, unless word vectors give it.
SMALL = Recipe(sliding=(4,), sliding_up_to=200, beginnings=(4, 6), words=True, pairs=48)
BESIDE_VECTORS = Recipe(beginnings=(5,), edges_up_to=64, words=True, pairs=16)  # Then, for longer texts.
TRIAL_CHARACTERS = 600_000
FEWEST_FOR_TRIAL = 1_000


@dataclass
class Trainer:
    recipe: Recipe
    examples: Sequence[Example]
    label_count: int
    multi_label: bool
    ngrams: Ngrams

    @classmethod
    def of(
        cls, texts: Cleaned, examples: Sequence[Example], label_count: int, multi_label: bool, recipe: Recipe
    ) -> "Trainer":
        extracted = ngrams.join([ngrams.for_learning(piece, recipe) for piece in texts.pieces()])
        return cls(recipe, examples, label_count, multi_label, extracted)

    def fit(self, subset: I64, progress: Progress) -> tuple[Weights, Examples]:
        """Gives the weights, and the examples with their final shares in them."""
        labels = [example.labels for example in self.examples]
        solved = Examples(
            *self.ngrams,
            np.array([label for own in labels for label in own], np.int32),
            bounds_of([len(own) for own in labels]),
            np.zeros((len(labels), descent.SHARES), np.int32),
        )
        members = self.members(subset)
        weights = Weights.of(self._head_start(members), self.label_count, UNIT, self.multi_label)
        weights.limits = TRAINING_LIMITS

        counts = [len(own) for own in members]
        margins = [margin(UNIT, count, max(counts), RARITY_BONUS) for count in counts]
        steps = np.zeros((len(subset), descent.STEP_SIZE), np.int64)
        steps[:, descent.EXAMPLE] = subset
        steps[:, descent.MARGIN] = [
            max((margins[label] for label in labels[i]), default=0) for i in subset.tolist()
        ]
        steps[:, descent.LABEL_COUNT] = self.label_count
        shuffler = np.random.RandomState(0)  # Unlike `Generator`, its stream is the same in every numpy.
        rounds = [part for _ in range(PASSES) for part in np.array_split(shuffler.permutation(steps), 8)]
        for done, part in enumerate(rounds, 1):
            weights.run(solved, part)
            progress(done / len(rounds))
        return weights, solved

    def members(self, subset: I64) -> list[list[int]]:
        """The examples of each label."""
        members: list[list[int]] = [[] for _ in range(self.label_count)]
        for i in subset.tolist():
            for label in self.examples[i].labels:
                members[label].append(i)
        return members

    def remember(self, members: list[list[int]], solved: Examples, meanings: I8) -> Memory:
        """Takes an example of each label in turn, those that push hardest first, until memory is full."""
        effort = np.abs(solved.shares >> 16).sum(axis=1).tolist()
        unlabelled = [i for i, example in enumerate(self.examples) if not example.labels]
        ranked = [sorted(own, key=lambda i: -effort[i]) for own in [*members, unlabelled]]
        memory = Memory()
        for _, i in sorted((turn, i) for own in ranked for turn, i in enumerate(own)):
            one = Remembered.of(self.examples[i].identity, self.examples[i].labels, self.ngrams, meanings, i)
            if not memory.has_room_for(len(one.amounts)):
                break
            if one.identity not in memory.by_identity:
                one.shares = solved.shares[i].tobytes()
                memory.add(one)
        return memory

    def _count(self, members: list[list[int]]) -> tuple[I64, I64]:
        """Each key << 10 | label that occurs, sorted, and in how many texts."""
        keys, bounds = self.ngrams.keys, self.ngrams.bounds.tolist()
        found = [np.empty(0, np.int64)]
        for label, own in enumerate(members):
            occurring = np.concatenate([keys[:0], *(keys[bounds[i] : bounds[i + 1]] for i in own)])
            distinct, counts = np.unique(occurring, return_counts=True)
            found.append((distinct.astype(np.int64) << 10 | label) << 21 | np.minimum(counts, (1 << 21) - 1))
        entries = np.sort(np.concatenate(found))
        return entries >> 21, entries & (1 << 21) - 1

    def _head_start(self, members: list[list[int]]) -> Content:
        """Profiles from counts alone, and each n-gram's importance: high if few labels share it."""
        entries, counts = self._count(members)
        keys, labels = (entries >> 10).astype(np.uint32), (entries & 1023).astype(np.uint16)
        content = Content.of_entries(keys, labels, np.zeros(len(keys), np.int16), FRESH)
        if len(content.keys) > LARGE_VOCABULARY:
            repeated = (content.sizes > 1) | (counts[bounds_of(content.sizes)[:-1]] > 1)
            content, counts = content.select(repeated), counts[np.repeat(repeated, content.sizes)]
        if not len(counts):
            return content
        starts, labels = bounds_of(content.sizes)[:-1], content.labels

        label_sizes = np.array([max(len(own), 1) for own in members])
        balanced = counts * (label_sizes.mean() / label_sizes)[labels]
        focus = _focus(balanced, starts, content.sizes, self.label_count)
        once = _focus(np.ones(1), np.zeros(1, np.int64), np.ones(1, np.uint16), self.label_count)
        importances = FRESH * np.sqrt(focus / once) * np.add.reduceat(counts, starts) ** -0.1
        importances = np.clip(importances.round(), 1, 255)

        profiles = np.sqrt(counts * np.repeat(importances, content.sizes))
        profiles /= np.sqrt(np.bincount(labels, profiles**2))[labels]
        weights = (profiles * UNIT * (0 if self.multi_label else HEAD_START)).round().astype(np.int16)
        content = content._replace(importances=importances.astype(np.uint8), weights=weights)
        return within(content, TRAINING_LIMITS)


def _focus(counts: Floats, starts: I64, sizes: U16, label_count: int) -> Floats:
    """From near 0 for an n-gram spread over all labels to 1 for one that is common in a single label.

    It is one less the entropy over the labels, as a share of the most there can be, after one count is
    spread evenly so that a rare n-gram does not seem certain.
    """
    label_count = max(label_count, 2)
    totals, spread = np.add.reduceat(counts, starts) + 1, 1 / label_count
    present = np.add.reduceat((counts + spread) * np.log(counts + spread), starts)
    entropy = np.log(totals) - (present + (label_count - sizes) * spread * np.log(spread)) / totals
    focus: Floats = 1.05 - entropy / np.log(label_count)
    return focus


def lean_recipe(texts: Cleaned, for_long: Recipe) -> Recipe:
    return LEAN_FOR_SHORT if np.median(texts.sizes) <= SHORT else for_long


def choose_recipe(texts: Cleaned, examples: Sequence[Example], label_count: int, multi_label: bool) -> Recipe:
    """The lean recipe, unless the rich one is clearly right more often on a held-out part of a sample."""
    if len(examples) < FEWEST_FOR_TRIAL:
        return SMALL
    count = max(FEWEST_FOR_TRIAL // 2, int(np.searchsorted(texts.bounds[1:], TRIAL_CHARACTERS)))
    sample, held_out = texts.take(np.arange(count)), np.arange(count // 2)
    right, lean = [], lean_recipe(texts, LEAN)
    for recipe in lean, RICH:
        trainer = Trainer.of(sample, examples[:count], label_count, multi_label, recipe)
        weights, _ = trainer.fit(np.arange(count // 2, count), lambda _: None)
        best = weights.rank(trainer.ngrams, 2, np.ones(label_count, np.bool_)).labels[held_out, 0].tolist()
        right.append(
            np.array([label in example.labels for label, example in zip(best, examples, strict=False)])
        )
    gains, losses = np.sum(right[1] & ~right[0]), np.sum(right[0] & ~right[1])
    # On a small part of the data, the rich recipe has an edge that it loses on the whole.
    least = max(2.5 * np.sqrt(gains + losses), len(held_out) / 60, 40 * (count < len(examples)))
    return RICH if gains - losses > least else lean
