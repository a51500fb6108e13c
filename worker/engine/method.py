"""What `Classifier` needs from a classification method.

A method sees cleaned text and label numbers. Repeats, confidence and the file are the classifier's.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from worker.engine.characters import Rules
from worker.engine.cleaning import Cleaned
from worker.engine.compiled import I32, I64, Bools, Floats, part

Labels = tuple[int, ...]
Arrays = dict[str, NDArray[Any]]
Progress = Callable[[float], None]

RIVAL_SHARE = 0.4


@dataclass(frozen=True)
class Options:
    """What the user chose for training. None leaves the choice to the method."""

    multi_label: bool = False
    ngrams: tuple[int, ...] | None = None
    profile_size: int | None = None
    idf: str | None = None
    skip_ranks: int = 0


class Ranking(NamedTuple):
    """The leading labels for each text, best first. Where labels run out: label -1, and 0 for the rest."""

    labels: I32  # [texts, top]
    scores: Floats  # [texts, top]: the method's own measure, as users see it.
    # [texts, top]: what confidence is estimated from. Higher is better, 0 or less is no evidence, and a
    # clear match is about 1. What `learn` returns must come out the same on every processor.
    merits: Floats
    familiarity: Floats  # [texts]: the share of the text's n-grams that the model knows.
    sizes: I32  # [texts]: how many n-grams the text has.
    # [texts]: the best label's match beyond ordinary language, for `Scope`. Infinite if not measured.
    telling: Floats

    @classmethod
    def blank(cls, texts: int, top: int) -> "Ranking":
        shape = texts, top
        labels = np.full(shape, -1, np.int32)
        return cls(
            labels,
            np.zeros(shape),
            np.zeros(shape),
            np.zeros(texts),
            np.zeros(texts, np.int32),
            np.full(texts, np.inf),
        )

    def take(self, texts: Any) -> "Ranking":
        return Ranking._make(column[texts] for column in self)

    def leading(self, top: int) -> "Ranking":
        return self._replace(
            labels=self.labels[:, :top], scores=self.scores[:, :top], merits=self.merits[:, :top]
        )

    def put(self, texts: I64, others: "Ranking") -> None:
        column: Any
        for column, values in zip(self, others, strict=True):
            column[texts] = values

    @classmethod
    def join(cls, pieces: Sequence["Ranking"]) -> "Ranking":
        return pieces[0] if len(pieces) == 1 else cls(*map(np.concatenate, zip(*pieces, strict=True)))


@part
def strength_of(merits: Floats, text: Any) -> Any:
    """How well a text matches its best label: its merit, less a share of the runner-up's."""
    return merits[text, 0] - RIVAL_SHARE * merits[text, 1]


class Doubt(NamedTuple):
    """Which texts a method may spare a closer look."""

    sure_strength: float = np.inf  # Those that reach this.
    # `Ranking.telling` is needed only for a text below this strength, or below this familiarity.
    telling_below: tuple[float, float] = np.inf, 0.0
    enough_telling: float = np.inf  # And only up to this.


ANY_DOUBT = Doubt()


class Example(NamedTuple):
    labels: Labels  # May name the next unused label numbers, which adds them. Empty if no label applies.
    identity: int  # A 63-bit digest of the example's id, or of its content.
    replaces: Labels = ()  # The labels that the same example had before, if this is a correction.
    same_text: bool = False  # Whether a correction has the text that it had before.
    names: tuple[str, ...] = ()  # Of its labels.
    # Whether the guess before it is learned says how good the model is. In a run of one label, all are right.
    is_test: bool = True

    def count_into(self, counts: list[int]) -> None:
        """Updates each label's number of examples."""
        counts += [0] * (max(self.labels, default=-1) + 1 - len(counts))
        for label in self.replaces:
            counts[label] = max(counts[label] - 1, 0)
        for label in self.labels:
            counts[label] += 1


class Evidence(NamedTuple):
    """How far the cleaned characters starts[i]:ends[i] speak for a label and against its rival."""

    starts: I64
    ends: I64
    weights: Floats


class Profile(NamedTuple):
    ngram_count: int
    leading: list[str]


class Training(Protocol):
    """A training set, prepared once and then fitted on several subsets."""

    @property
    def ordinary_level(self) -> float | None:
        """For `Scope`, if its models measure `Ranking.telling`."""

    def fit(self, subset: I64, progress: Progress) -> "Method": ...

    def settle(self) -> bool:
        """Fixes what it chooses by the examples that fits left out. Whether all those fits chose so."""


class Method(Protocol):
    LEARNER_VERSION: ClassVar[int]
    RULES: ClassVar[Rules]  # By which new models clean text.

    @property
    def learner_version(self) -> int:
        """Of this model. A method learns by every version up to its LEARNER_VERSION."""

    @classmethod
    def prepare(
        cls, texts: Cleaned, examples: Sequence[Example], label_count: int, options: Options
    ) -> Training:
        """Raises `UsageError` on an option that does not apply. There may be no examples and no labels."""

    @classmethod
    def restore(cls, state: dict[str, Any], arrays: Arrays, label_count: int) -> Self:
        """Raises `ValueError` or `KeyError` on anything that would let a kernel read out of bounds."""

    def store(self) -> tuple[dict[str, Any], Arrays]:
        """JSON values and integer arrays. Equal content gives equal values, however it was reached."""

    def copy(self) -> Self: ...

    def digest(self) -> bytes:
        """Of the whole content, kept up as it changes."""

    def rank(self, texts: Cleaned, top: int, allowed: Bools, doubt: Doubt = ANY_DOUBT) -> Ranking:
        """Several threads may rank at once, but never during `learn`."""

    def learn(self, texts: Cleaned, examples: Sequence[Example], counts: Sequence[int], top: int) -> Ranking:
        """Learns in order, and gives each example's ranking from just before it was learned.

        `counts` has each label's number of examples before these.
        Neither the model nor the rankings may depend on how the examples are cut into calls.
        """

    def evidence(self, text: Cleaned, label: int, rival: int, doubt: Doubt) -> Evidence:
        """For one text. The rival is -1 where there is none."""

    def settings(self) -> dict[str, Any]:
        """What `model info` shows."""

    def size(self) -> tuple[int, int]:
        """Distinct n-grams, and bytes of memory."""

    def profiles(self, leading: int) -> list[Profile]: ...

    def cosines(self) -> Floats:
        """Between each pair of profiles: [labels, labels]."""
