"""What `chi2` and `rank` share: counts are the model, and profiles are derived from them.

Learning only adds counts. `rank` derives the profiles again if the counts have changed, so it always answers
as a model trained from scratch would. Doing that before every example would cost in proportion to the model,
so `learn` judges examples by *standing* profiles, which are stored, and renewed after so much text.
"""

import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, ClassVar, Self

import msgspec
import numpy as np

from worker.engine.characters import Rules
from worker.engine.cleaning import Cleaned
from worker.engine.compiled import I32, I64, Bools, Floats, brief_kernel, u
from worker.engine.method import (
    ANY_DOUBT,
    Arrays,
    Doubt,
    Evidence,
    Example,
    Options,
    Profile,
    Progress,
    Ranking,
)
from worker.engine.published import grams
from worker.engine.published.counts import GRAM_COSTS, MAX_CELLS, TOTAL, Counts
from worker.engine.published.grams import Grams, Recipe
from worker.engine.published.profiles import Profiles
from worker.errors import UsageError

MAX_PROFILE_SIZE = 1_000_000
SCORES_AT_ONCE = 1 << 16
PROGRESS_STEPS = 50
FIXED_WORK = 4_000  # Deriving the smallest profiles takes as long as this many more entries do.


@dataclass(frozen=True)
class Settings:
    recipe: Recipe
    profile_size: int
    idf: str = "categories"
    skip_ranks: int = 0

    def __post_init__(self) -> None:
        if not 1 <= self.profile_size <= MAX_PROFILE_SIZE:
            raise ValueError(f"--profile-size runs from 1 to {MAX_PROFILE_SIZE:,}")
        if not 0 <= self.skip_ranks <= MAX_PROFILE_SIZE:
            raise ValueError(f"--skip-ranks runs from 0 to {MAX_PROFILE_SIZE:,}")


class State(msgspec.Struct):
    settings: Settings
    learner_version: int
    until_renewal: Annotated[int, msgspec.Meta(ge=0, lt=1 << 48)]
    standing_digest: str


@dataclass
class Counting(ABC):
    LEARNER_VERSION: ClassVar[int] = max(GRAM_COSTS)
    RULES: ClassVar[Rules]

    chosen: Settings
    counts: Counts
    learner_version: int = LEARNER_VERSION
    until_renewal: int = 0  # How many more characters the standing profiles judge.
    standing: Profiles | None = None  # None where that is 0.
    standing_digest: str = ""  # Of the counts that they came from.
    _current: Profiles | None = None  # None until they are needed.
    _deriving: threading.Lock = field(default_factory=threading.Lock)

    @classmethod
    @abstractmethod
    def choose(cls, options: Options) -> Settings:
        """Never looks at the examples, or learning more of them could not equal training on all."""

    @abstractmethod
    def derive(self) -> Profiles: ...

    @abstractmethod
    def describe(self, texts: Cleaned) -> Grams:
        """The n-grams by which texts are compared with profiles."""

    @abstractmethod
    def compare(self, profiles: Profiles, keys: I64, rows: I32, bounds: I64) -> tuple[Floats, Floats]:
        """Each text's closeness to each profile, where 0 is nothing in common, and its familiarity."""

    @abstractmethod
    def measure(self, closeness: Floats, familiarity: Floats, sizes: I32) -> tuple[Floats, Floats]:
        """The scores and merits of each text's leading labels."""

    @abstractmethod
    def votes(self, text: Cleaned, keys: I64, label: int) -> Floats:
        """What each of a text's n-grams, repeats included, adds to its closeness to the label."""

    @classmethod
    def prepare(
        cls, texts: Cleaned, examples: Sequence[Example], label_count: int, options: Options
    ) -> "_Training":
        try:
            return _Training(cls, cls.choose(options), texts, _steps(examples), label_count)
        except ValueError as error:
            raise UsageError(str(error)) from None

    @classmethod
    def restore(cls, state: dict[str, Any], arrays: Arrays, label_count: int) -> Self:
        stored = msgspec.convert(state, State)
        counts = Counts.restore(arrays, label_count)
        standing = Profiles.restore(arrays, label_count) if stored.until_renewal else None
        return cls(
            stored.settings,
            counts,
            stored.learner_version,
            stored.until_renewal,
            standing,
            stored.standing_digest,
        )

    def store(self) -> tuple[dict[str, Any], Arrays]:
        state = State(self.chosen, self.learner_version, self.until_renewal, self.standing_digest)
        return msgspec.to_builtins(state), self.counts.store() | (
            self.standing.store() if self.standing else {}
        )

    def copy(self) -> Self:
        """Without the current profiles, which a snapshot would keep alive for nothing."""
        return replace(self, _current=None, counts=self.counts.copy(), _deriving=threading.Lock())

    def digest(self) -> bytes:
        """The versions differ only in when the cap is reached, and agree in their digests until then."""
        state = State(self.chosen, 1, self.until_renewal, self.standing_digest)
        return msgspec.json.encode(state) + self.counts.digest()

    @property
    def gram_cost(self) -> int:
        """A model that this release cannot teach still describes itself."""
        return GRAM_COSTS.get(self.learner_version, 0)

    @property
    def current(self) -> Profiles:
        with self._deriving:
            if self._current is None:
                self._current = self.derive()
            return self._current

    def rank(self, texts: Cleaned, top: int, allowed: Bools, doubt: Doubt = ANY_DOUBT) -> Ranking:
        profiles = self.current
        return self._rank(profiles, texts, top, profiles.precedence[allowed[profiles.precedence]])

    def _rank(self, profiles: Profiles, texts: Cleaned, top: int, candidates: I32) -> Ranking:
        keys, bounds = self.describe(texts)
        rows, sizes = profiles.index.find(keys), (bounds[1:] - bounds[:-1]).astype(np.int32)
        labels, leading = np.full((len(sizes), top), -1, np.int32), np.zeros((len(sizes), top))
        familiarity = np.empty(len(sizes))
        step = SCORES_AT_ONCE // (profiles.label_count + 1)
        for start in range(0, len(sizes), step):
            some = slice(start, start + step)
            closeness, familiarity[some] = self.compare(
                profiles, keys, rows, bounds[start : start + step + 1]
            )
            _choose(closeness, candidates, labels[some], leading[some])
        scores, merits = self.measure(leading, familiarity, sizes)
        if len(candidates) < top:
            scores[:, len(candidates) :] = merits[:, len(candidates) :] = 0
        return Ranking(labels, scores, merits, familiarity, sizes, np.full(len(sizes), np.inf))

    def learn(self, texts: Cleaned, examples: Sequence[Example], counts: Sequence[int], top: int) -> Ranking:
        rankings, start = [], 0
        read = texts.bounds
        while start < len(examples):
            if self.standing is None:
                self.standing, self.standing_digest = self.current, self.counts.digest().hex()
                self.until_renewal = self._renewal_period()
            end = min(int(np.searchsorted(read, read[start] + self.until_renewal)), len(examples))
            run = texts.take(np.arange(start, end))
            rankings += [
                self._rank(self.standing, piece, top, self.standing.precedence) for piece in run.pieces()
            ]
            self._current, self.until_renewal = None, max(0, self.until_renewal - len(run.chars))
            self.counts.count(run, self.chosen.recipe, _steps(examples[start:end]), self.gram_cost)
            if not self.until_renewal:
                self.standing, self.standing_digest = None, ""
            start = end
        return Ranking.join(rankings)

    def _renewal_period(self) -> int:
        """In characters. It follows the work of deriving profiles, so each character bears a fixed share.

        A young model changes quickly, so the period is never more than an eighth of what it has learned.
        """
        work = FIXED_WORK + int(self.current.bounds[-1]) + self.counts.cell_count // 32
        learned = int(self.counts.by_label[:, TOTAL].sum()) // len(self.chosen.recipe.lengths)
        return 1 + min(work, learned // 8)

    def evidence(self, text: Cleaned, label: int, rival: int, doubt: Doubt) -> Evidence:
        (keys, _), starts = grams.locate(text, self.chosen.recipe)
        ends = starts + grams.lengths_of(keys)
        if self.chosen.recipe.scope != "text":  # Padding does not reach into the next word.
            spaces = np.flatnonzero(text.chars == ord(" "))
            ends = np.minimum(ends, spaces[np.searchsorted(spaces, starts, "right")])
        votes = self.votes(text, keys, label) - (self.votes(text, keys, rival) if rival >= 0 else 0)
        return Evidence(starts.astype(np.int64), ends, votes)

    def settings(self) -> dict[str, Any]:
        recipe = self.chosen.recipe
        by_script = {"ngrams, unspaced": recipe.unspaced, "ngrams, ideographic": recipe.ideographic}
        return {
            "ngrams": recipe.lengths,
            **{name: lengths for name, lengths in by_script.items() if lengths != recipe.lengths},
            "taken from": recipe.scope,
            "profile size": self.chosen.profile_size,
            "vocabulary": f"{self.counts.vocabulary(self.gram_cost):,} of {MAX_CELLS:,}",
        }

    def size(self) -> tuple[int, int]:
        in_memory = {self.current, self.standing or self.current}
        return self.counts.gram_count, self.counts.nbytes + sum(profiles.nbytes for profiles in in_memory)

    def profiles(self, leading: int) -> list[Profile]:
        sizes, leaders = np.diff(self.current.bounds).tolist(), self.current.leading(leading)
        return [Profile(size, grams.to_strings(keys)) for size, keys in zip(sizes, leaders, strict=True)]

    def cosines(self) -> Floats:
        return self.current.cosines()


def _steps(examples: Sequence[Example]) -> I64:
    """What `Counts.count` must do. No text is kept, so a correction takes back that of its own text."""
    steps = []
    for text, example in enumerate(examples):
        labels, replaces = example.labels, example.replaces
        steps += [(text, label, -1) for label in replaces if label not in labels]
        steps += [(text, label, 1) for label in labels if label not in replaces or not example.same_text]
    return np.array(steps, np.int64).reshape(-1, 3)


@dataclass
class _Training:
    kind: type[Counting]
    chosen: Settings
    texts: Cleaned
    steps: I64
    label_count: int
    everything: Counts | None = None
    ordinary_level: None = None

    def settle(self) -> bool:
        return True

    def fit(self, subset: I64, progress: Progress) -> Counting:
        """Counts all examples once. A subset is what is left when the others are taken back."""
        gram_cost = GRAM_COSTS[self.kind.LEARNER_VERSION]
        if self.everything is None:
            self.everything = Counts(self.label_count)
            # One label's n-grams at a time stay in the processor's cache.
            by_label = self.steps[np.argsort(self.steps[:, 1], kind="stable")]
            for done, steps in enumerate(np.array_split(by_label, PROGRESS_STEPS), 1):
                self.everything.count(self.texts, self.chosen.recipe, steps, gram_cost)
                progress(done / PROGRESS_STEPS)
        counts = self.everything.copy()
        others = self.steps[~np.isin(self.steps[:, 0], subset)]
        others[:, 2] = -1
        counts.count(self.texts, self.chosen.recipe, others, gram_cost)
        return self.kind(self.chosen, counts)


@brief_kernel
def _choose(closeness: Floats, candidates: I32, labels: I32, leading: Floats) -> None:
    """Fills in each text's closest candidates. Of equals, the earlier candidate leads."""
    top = labels.shape[1]
    for text in range(len(closeness)):
        bar = -np.inf
        for seen in range(len(candidates)):
            value = closeness[u(text), u(candidates[u(seen)])]
            if value > bar:
                place = min(seen, top - 1)
                while place and value > leading[text, place - 1]:
                    labels[text, place], leading[text, place] = (
                        labels[text, place - 1],
                        leading[text, place - 1],
                    )
                    place -= 1
                labels[text, place], leading[text, place] = candidates[seen], value
                if seen >= top - 1:
                    bar = leading[text, top - 1]
