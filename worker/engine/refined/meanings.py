"""What each label's examples mean, as the sum of their word vectors, and how far to go by that."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from worker.engine.characters import Rules
from worker.engine.compiled import I8, I64, brief_kernel, signed
from worker.engine.method import Arrays, Example, Ranking
from worker.engine.modelfile import array
from worker.engine.refined.descent import ACTION, EXAMPLE, LABEL_COUNT, LEARN, MARGIN, REHEARSE, Examples
from worker.engine.refined.likeness import (
    COUNT,
    EVEN_MIX,
    NO_MEANINGS,
    Directions,
    Likeness,
    compare,
    directions_of,
    new_likeness,
)
from worker.engine.refined.word_vectors import meanings_of
from worker.engine.texts import TextBatch
from worker.engine.vectors import DIMENSIONS

# The usual mix is multiplied by one of these: whichever was right most often on examples not yet learned.
BOLDNESS = np.array([0, 0.5, 1, 2])
# A few examples mislead by chance, so some start ahead: by so many right answers after PLENTY, else by less.
HEAD_STARTS, PLENTY = np.array([0, 4, 7, 0]), 144
WORTH_THE_TIME = 100  # Word vectors must also gain one right answer in this many.
TRIED = len(BOLDNESS)  # The column of a record after the right answers.
CONTENDERS = 8  # Another mix is tried on so many leading labels.
PERIOD = 32  # A learner chooses anew after so many lessons.
LONGEST_RECORD = 2048  # Then it is halved, so that the latest examples decide.
OVERRULING = 2  # N-grams must make up for what meaning gets wrong this many times, since margins are soft.
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")


@dataclass
class Meanings:
    sums: I64 = field(default_factory=lambda: np.zeros((0, COUNT + 1), np.int64))
    names: I8 = field(default_factory=NO_MEANINGS.copy)  # What the labels' names mean.
    record: I64 = field(default_factory=lambda: np.zeros(TRIED + 1, np.int64))
    pending: I64 = field(default_factory=lambda: np.zeros(TRIED + 1, np.int64))  # Of this period.

    @classmethod
    def of(cls, meanings: I8, members: list[list[int]], names: I8, record: I64) -> "Meanings":
        sums = [[*meanings[own].sum(axis=0, dtype=np.int64), len(own)] for own in members]
        return cls(np.array(sums, np.int64).reshape(-1, COUNT + 1), names, record)

    @cached_property
    def choice(self) -> int:
        """Of a boldness."""
        points = self.record[:TRIED] + HEAD_STARTS * np.sqrt(np.clip(self.record[TRIED], 1, PLENTY) / PLENTY)
        points[0] += self.record[TRIED] // WORTH_THE_TIME
        return int(np.argmax(points))

    @cached_property
    def directions(self) -> Directions:
        return directions_of(self.sums, self.names, BOLDNESS[self.choice])

    @property
    def is_relied_on(self) -> bool:
        return bool(BOLDNESS[self.choice] >= 1)

    @property
    def share(self) -> float:
        """Of a merit, for a text that the table can read."""
        return self.directions.mix / (self.directions.mix + EVEN_MIX)

    def learn(
        self, new: Sequence[Example], solved: Examples, meanings: I8, steps: I64, unit: int
    ) -> tuple["Meanings", Likeness]:
        """Takes the steps of `descent`, and widens their margins where meaning speaks for a wrong label.

        Also gives each new example's likeness from just before it was learned.
        """
        names = with_names(self.names, new, steps[-1, LABEL_COUNT])
        sums = np.pad(self.sums, [(0, len(names) - len(self.sums)), (0, 0)])
        before = _run_steps(sums, names, BOLDNESS[self.choice], solved, meanings, steps, unit, len(new))
        return replace(self, sums=sums, names=names), before

    def right_answers(self, ranking: Ranking, likeness: Likeness, examples: Sequence[Example]) -> I64:
        """A record of how each boldness would have done in that ranking."""
        labels, rows = ranking.labels, np.arange(len(examples))[:, None]
        leanings = likeness.leanings[rows, labels]
        merits = np.where(labels >= 0, ranking.merits / likeness.kept[:, None], -np.inf)
        others = np.outer(BOLDNESS - BOLDNESS[self.choice], likeness.usual_mixes)
        best = labels[rows.T, np.argmax(merits + others[:, :, None] * leanings, axis=2)].T.tolist()
        tests = [(guesses, one.labels) for guesses, one in zip(best, examples, strict=True) if one.is_test]
        right = [[*(guess in truth for guess in guesses), True] for guesses, truth in tests]
        record: I64 = np.array(right, np.int64).reshape(-1, TRIED + 1).sum(axis=0)
        return record

    def observe(self, right_answers: I64, lessons: int) -> "Meanings":
        """After that many lessons. A period of mostly mistakes was picked for them, and says nothing."""
        record, pending = self.record, self.pending + right_answers
        if lessons % PERIOD == 0:
            if 5 * pending[:TRIED].max() >= 2 * pending[TRIED]:
                record = (record + pending) >> int(record[TRIED] >= LONGEST_RECORD)
            pending = np.zeros_like(pending)
        return replace(self, record=record, pending=pending)

    def digest(self) -> bytes:
        return hashlib.sha256(b"".join(values.tobytes() for values in self.store().values())).digest()

    def store(self) -> Arrays:
        return {
            f"meanings.{name}": getattr(self, name).ravel() for name in ("sums", "names", "record", "pending")
        }

    @classmethod
    def restore(cls, arrays: Arrays, label_count: int) -> "Meanings":
        sums = array(arrays, "meanings.sums", np.int64).reshape(label_count, COUNT + 1)
        most = 127 * np.minimum(sums[:, COUNT:], 1 << 32)
        if ((sums > most) | (sums < -most)).any():
            raise ValueError("a label's meaning is more than its examples can give")
        names = array(arrays, "meanings.names", np.int8).reshape(label_count, DIMENSIONS)
        records = (
            array(arrays, f"meanings.{name}", np.int64, below=1 << 40) for name in ("record", "pending")
        )
        return cls(sums, names, *(record.reshape(TRIED + 1) for record in records))


def with_names(known: I8, examples: Sequence[Example], label_count: int) -> I8:
    """Adds the meanings of the names of the labels that are new. One without an example goes unnamed."""
    if label_count == len(known):
        return known
    names = {label: name for one in examples for label, name in zip(one.labels, one.names, strict=True)}
    texts = [_HUMP.sub(" ", names.get(label, "")) for label in range(len(known), label_count)]
    return np.vstack([known, meanings_of(TextBatch(texts).cleaned(Rules("words")))])


@brief_kernel
def _run_steps(
    sums: I64, names: I8, boldness: float, examples: Examples, meanings: I8, steps: I64, unit: int, new: int
) -> Likeness:
    before, now = new_likeness(new, len(sums)), new_likeness(1, len(sums))
    directions = directions_of(sums[:0], names, boldness)
    for step in range(len(steps)):
        example, action, count = steps[step, EXAMPLE], steps[step, ACTION], steps[step, LABEL_COUNT]
        truths = examples.labels[examples.label_bounds[example] : examples.label_bounds[example + 1]]
        if len(directions.alongs) != count:
            directions = directions_of(sums[:count], names, boldness)
        if action == LEARN:
            compare(directions, meanings, example, before, example)
        if action != REHEARSE:
            sign = 1 if action == LEARN else -1
            for label in truths:
                sums[label, COUNT] += sign
                for i in range(DIMENSIONS):
                    sums[label, i] += sign * meanings[example, i]
            directions = directions_of(sums[:count], names, boldness)
        if directions.mix and len(truths):
            compare(directions, meanings, example, now, 0)
            best = own = now.leanings[0, truths[0]]
            for label in range(count):
                best = max(best, now.leanings[0, label])
            for label in truths:
                own = max(own, now.leanings[0, label])
            steps[step, MARGIN] += signed((best - own) * directions.mix * unit * OVERRULING)
    return before
