"""Learning one example at a time. Changing what it computes needs a new `Refined.LEARNER_VERSION`."""

import hashlib
import struct
from collections.abc import Sequence
from math import isqrt

import numpy as np

from worker.engine.cleaning import Cleaned
from worker.engine.method import Example, Ranking
from worker.engine.refined.descent import LEARN, REHEARSE, STEP_SIZE, UNLEARN
from worker.engine.refined.likeness import NO_MEANINGS
from worker.engine.refined.meanings import CONTENDERS, Meanings
from worker.engine.refined.memory import Memory, Remembered, to_examples, to_meanings
from worker.engine.refined.ngrams import Recipe, for_learning
from worker.engine.refined.weights import Weights
from worker.engine.refined.word_vectors import meanings_of

REHEARSALS = 12  # Remembered examples that are solved again after each new one.
PULL = 16  # Even when already right, a new example adds itself to its profile at 1/PULL of the margin.
RARITY_BONUS = 24  # In 16ths: how much wider the margin of the rarest labels is.


def margin(unit: int, examples: int, most_examples: int, bonus: int) -> int:
    """A label with few examples must win them by more, or it would be recognised only in those."""
    share = isqrt((examples << 16) // max(most_examples, examples, 1))
    return unit + unit * bonus * (256 - share) // (16 * 256)


class Learner:
    def __init__(self, memory: Memory, lessons: int = 0, meanings: Meanings | None = None) -> None:
        self.memory = memory
        self.lessons = lessons  # Examples learned one at a time. It seeds the random choices.
        self.meanings = meanings  # None in a model without word vectors.

    def copy(self) -> "Learner":
        return Learner(self.memory.copy(), self.lessons, self.meanings)

    def learn(
        self,
        weights: Weights,
        texts: Cleaned,
        recipe: Recipe,
        examples: Sequence[Example],
        counts: list[int],
        top: int,
    ) -> Ranking:
        """Counts the examples into `counts` as it goes.

        The choice of steps never depends on their results, so all are planned and then run at once.
        """
        involved: dict[Remembered, int] = {}
        steps: list[int] = []
        found = for_learning(texts, recipe), meanings_of(texts) if self.meanings else NO_MEANINGS
        new = [Remembered.of(one.identity, one.labels, *found, i) for i, one in enumerate(examples)]
        involved.update(zip(new, range(len(new)), strict=True))
        pull = 0 if weights.multi_label else weights.unit // PULL
        for example, remembered in zip(examples, new, strict=True):
            example.count_into(counts)
            plan = self._plan(example, remembered, len(counts))
            most, label_count, seed = max(counts, default=0), len(counts), self.lessons & 0xFFFF
            for one, action in plan:
                wanted = margin(weights.unit, counts[one.shelf] if one.labels else 0, most, RARITY_BONUS)
                number = involved.setdefault(one, len(involved))
                steps += number, action, wanted, label_count, seed, (0, pull, -pull)[action]

        solved, planned = to_examples(list(involved)), np.array(steps, np.int64).reshape(-1, STEP_SIZE)
        weights.widen(len(counts))
        if self.meanings:
            meanings, likeness = self.meanings.learn(
                examples, solved, to_meanings(list(involved)), planned, weights.unit
            )
            before = weights.run(solved, planned, max(top, CONTENDERS), likeness).take(slice(len(new)))
            self.meanings = meanings.observe(meanings.right_answers(before, likeness, examples), self.lessons)
        else:
            before = weights.run(solved, planned, top).take(slice(len(new)))
        for one, shares in zip(involved, solved.shares, strict=True):
            one.shares = shares.tobytes()
        return before.leading(top)

    def _plan(self, example: Example, new: Remembered, label_count: int) -> list[tuple[Remembered, int]]:
        memory = self.memory
        self.lessons += 1
        stream = hashlib.shake_128(self.lessons.to_bytes(8, "little")).digest(4 * (REHEARSALS + 1))
        eviction, *draws = struct.unpack(f"<{REHEARSALS + 1}I", stream)

        plan = []
        if earlier := memory.by_identity.get(example.identity):
            memory.remove(earlier)
            plan.append((earlier, UNLEARN))
        memory.make_room_for(len(new.amounts), eviction)
        memory.add(new)
        plan.append((new, LEARN))

        for draw in draws:
            place, label = divmod(draw, max(label_count, 1))
            if label < len(memory.shelves) and (shelf := memory.shelves[label]):
                plan.append((shelf[place % len(shelf)], REHEARSE))
        return plan
