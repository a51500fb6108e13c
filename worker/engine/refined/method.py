"""The `refined` method, as `Classifier` uses it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Annotated, Any, ClassVar, Self

import msgspec
import numpy as np

from worker.engine.characters import Rules
from worker.engine.cleaning import Cleaned
from worker.engine.compiled import I64, Bools, Floats
from worker.engine.limits import MAX_LABELS
from worker.engine.method import (
    ANY_DOUBT,
    Arrays,
    Doubt,
    Evidence,
    Example,
    Labels,
    Options,
    Profile,
    Progress,
    Ranking,
)
from worker.engine.refined import names, ngrams, ordinary, word_vectors
from worker.engine.refined.evidence import evidence_of
from worker.engine.refined.learner import Learner
from worker.engine.refined.likeness import NO_DIRECTIONS, NO_MEANINGS, Directions, likeness_of
from worker.engine.refined.meanings import CONTENDERS, PERIOD, Meanings, with_names
from worker.engine.refined.memory import Memory
from worker.engine.refined.ngrams import LONGEST, Ngrams, Recipe
from worker.engine.refined.rows import DIGEST, ROW_COUNT
from worker.engine.refined.scoring import LABEL_BITS
from worker.engine.refined.slips import Mended, Speller
from worker.engine.refined.table import Content
from worker.engine.refined.trainer import BESIDE_VECTORS, SMALL, Trainer, choose_recipe, lean_recipe
from worker.engine.refined.weights import Limits, Weights
from worker.errors import ModelError, UsageError

NAMING_EXAMPLES = 40  # Of each label, when training.
NAMING_PERIOD = 128
MOST_TRIED = 3_000  # Of the examples that a fit leaves out, to choose the weight of word vectors by.
MOST_BACKGROUNDS = (1 << LABEL_BITS) - MAX_LABELS
MENDED_TRUST = 0.4
READABLE = 0.8  # The mean length of meanings that can stand in for most n-grams, as a share of the full.
SURE_WITH_VECTORS = 0.6  # The strength that needs no mending, where there is no record to say.


@dataclass(frozen=True)
class Glance:
    """A cheaper recipe to try first. Its answer stands if the best label's merit leads by `lead`."""

    recipe: Recipe
    lead: float


class State(msgspec.Struct, omit_defaults=True):
    recipe: Recipe
    glance: Glance | None
    unit: Annotated[int, msgspec.Meta(ge=1, le=8192)]
    multi_label: bool
    limits: tuple[
        Annotated[int, msgspec.Meta(ge=0, le=1 << 25)], Annotated[int, msgspec.Meta(ge=0, le=1 << 27)]
    ]
    learner_version: int
    lessons: Annotated[int, msgspec.Meta(ge=0)]
    names: list[list[tuple[str, Annotated[int, msgspec.Meta(ge=1, lt=1 << 32)]]]]
    ordinary: str | None = None  # The digest of its table of ordinary language.
    word_vectors: str | None = None  # And of its word vectors.
    backgrounds: Annotated[int, msgspec.Meta(ge=0, le=MOST_BACKGROUNDS)] = 0
    narrowed_prior: Annotated[int, msgspec.Meta(ge=0, lt=1 << 32)] = 0


@dataclass
class Refined:
    LEARNER_VERSION: ClassVar[int] = 1
    RULES: ClassVar[Rules] = Rules("words", own_words=True)

    recipe: Recipe
    weights: Weights
    learner: Learner
    names: list[names.Names]
    glance: Glance | None = None
    learner_version: int = LEARNER_VERSION
    speller: Speller | None = None
    # The key of other head starts, for when the user names the candidates and so expects even the rare ones.
    narrowed_prior: int = 0

    @classmethod
    def prepare(
        cls, texts: Cleaned, examples: Sequence[Example], label_count: int, options: Options
    ) -> "_Training":
        if options.profile_size is not None or options.skip_ranks or options.idf:
            raise UsageError("--profile-size, --idf and --skip-ranks are for the chi2 and rank methods")
        if options.ngrams is None:
            recipe = choose_recipe(texts, examples, label_count, options.multi_label)
        elif all(1 <= length <= LONGEST for length in options.ngrams):
            recipe = Recipe(options.ngrams, words=True, unspaced=options.ngrams, ideographic=options.ngrams)
        else:
            raise UsageError(f"n-gram lengths run from 1 to {LONGEST}")
        return _Training(texts, Trainer.of(texts, examples, label_count, options.multi_label, recipe))

    @classmethod
    def restore(cls, state: dict[str, Any], arrays: Arrays, label_count: int) -> Self:
        stored = msgspec.convert(state, State)
        profile_count = stored.backgrounds + label_count
        content = Content.restore(arrays, profile_count)
        if len(stored.names) != profile_count:
            raise ValueError("the number of labels differs between parts")
        weights = Weights.of(content, profile_count, stored.unit, stored.multi_label)
        weights.limits, weights.backgrounds = Limits(*stored.limits), stored.backgrounds
        speller = None
        if stored.ordinary:
            if stored.ordinary != ordinary.digest():
                raise ModelError("it needs a table of ordinary language that this release lacks; upgrade")
            weights.ordinary, speller = ordinary.table(), Speller.restore(arrays)
        meanings = None
        if stored.word_vectors:
            if stored.word_vectors != word_vectors.DIGEST:
                raise ModelError("it needs a table of word vectors that this release lacks; upgrade")
            meanings = Meanings.restore(arrays, profile_count)
        learner = Learner(Memory.restore(arrays, profile_count, bool(meanings)), stored.lessons, meanings)
        own_names = [dict(own) for own in stored.names]
        rest = stored.glance, stored.learner_version, speller, stored.narrowed_prior
        return cls(stored.recipe, weights, learner, own_names, *rest)

    def store(self) -> tuple[dict[str, Any], Arrays]:
        state = State(
            self.recipe,
            self.glance,
            self.weights.unit,
            self.weights.multi_label,
            self.weights.limits,
            self.learner_version,
            self.learner.lessons,
            [sorted(own.items()) for own in self.names],
            ordinary.digest() if self.speller else None,
            word_vectors.DIGEST if self.learner.meanings else None,
            self.weights.backgrounds,
            self.narrowed_prior,
        )
        arrays = self.weights.content().store() | self.learner.memory.store(bool(self.learner.meanings))
        for part in filter(None, [self.speller, self.learner.meanings]):
            arrays |= part.store()
        return msgspec.to_builtins(state), arrays

    def copy(self) -> Self:
        return replace(
            self, weights=self.weights.copy(), learner=self.learner.copy(), names=self.names.copy()
        )

    def digest(self) -> bytes:
        numbers = (
            int(self.weights.rows.state[DIGEST]),
            self.learner.memory.digest,
            self.learner.lessons,
        )
        parts = repr((numbers, self.recipe, self.glance, self.weights.unit, self.learner_version)).encode()
        if self.weights.backgrounds or self.narrowed_prior:
            parts += b"%d %d" % (self.weights.backgrounds, self.narrowed_prior)
        if self.learner.meanings:
            parts += word_vectors.DIGEST.encode() + self.learner.meanings.digest()
        return parts + (ordinary.digest().encode() + self.speller.digest if self.speller else b"")

    @property
    def _directions(self) -> Directions:
        return self.learner.meanings.directions if self.learner.meanings else NO_DIRECTIONS

    def rank(self, texts: Cleaned, top: int, allowed: Bools, doubt: Doubt = ANY_DOUBT) -> Ranking:
        """Texts that a quick look leaves in doubt get a closer one."""

        def look(texts: Cleaned, recipe: Recipe, doubt: Doubt = doubt) -> Ranking:
            found = ngrams.extract(texts, recipe)
            if self.narrowed_prior and not allowed.all():
                # The prior is the first n-gram of each text that has any.
                found.keys[found.bounds[:-1][np.diff(found.bounds) > 0]] = self.narrowed_prior
            return self._rank(texts, found, top, allowed, doubt)

        ranking = look(texts, self.glance.recipe if self.glance else self.recipe)
        if self.glance:
            doubted = np.flatnonzero(ranking.merits[:, 0] - ranking.merits[:, 1] < self.glance.lead)
            if len(doubted):
                ranking.put(doubted, look(texts.take(doubted), self.recipe))
        if self.speller and len((mended := self.mend(texts, ranking.merits, doubt.sure_strength)).rows):
            closer, as_written = look(mended.texts, self.recipe, ANY_DOUBT), ranking.telling[mended.rows]
            # Some word of an ordinary text is often one slip from a known one, so that counts for less.
            closer.telling[:] = MENDED_TRUST * closer.telling + (1 - MENDED_TRUST) * as_written
            ranking.put(mended.rows, closer)
        return ranking

    def _rank(self, texts: Cleaned, found: Ngrams, top: int, allowed: Bools, doubt: Doubt) -> Ranking:
        meanings = word_vectors.meanings_of(texts) if self._directions.mix else NO_MEANINGS
        return self.weights.rank(found, top, allowed, doubt, self._directions, meanings)

    def mend(self, texts: Cleaned, merits: Floats, sure_strength: float) -> Mended:
        """A model that goes by word vectors has few examples, so a word that it lacks is seldom a slip."""
        assert self.speller
        usual_share = 0.0
        if self._directions.mix:
            usual_share = self.speller.unlisted_share
            sure_strength = sure_strength if sure_strength < np.inf else SURE_WITH_VECTORS
        return self.speller.mend(
            texts, merits, sure_strength, usual_share, self.weights.rows.buckets, self.recipe
        )

    def learn(self, texts: Cleaned, examples: Sequence[Example], counts: Sequence[int], top: int) -> Ranking:
        self.glance = None  # It would see only a part of what is learned.
        self.speller = self.speller and self.speller.having_read(texts)
        examples = [
            one._replace(labels=self._profiles_of(one.labels), replaces=self._profiles_of(one.replaces))
            for one in examples
        ]
        rankings, start, counts = [], 0, [0] * self.weights.backgrounds + list(counts)
        for end, example in enumerate(examples, 1):
            unnamed = [label for label in example.labels if self._needs_names(label, example)]
            ends_period = self.learner.meanings and (self.learner.lessons + end - start) % PERIOD == 0
            if unnamed or ends_period or end == len(examples):
                run = texts.take(np.arange(start, end)), self.recipe, examples[start:end]
                rankings.append(self.learner.learn(self.weights, *run, counts, top))
                self.names += [{} for _ in range(len(self.names), len(counts))]
                start = end
            for label in unnamed:
                text = texts.take(np.array([end - 1]))
                self.names[label] = names.updated(
                    self.names[label], self.weights.rows, text, label, self.recipe
                )
        return Ranking.join(rankings)

    def _profiles_of(self, labels: Labels) -> Labels:
        return tuple(self.weights.backgrounds + label for label in labels)

    def _needs_names(self, label: int, example: Example) -> bool:
        """Naming is slow, so a label's first examples do it, and then a sample of the rest."""
        return label >= len(self.names) or len(self.names[label]) < 3 or example.identity % NAMING_PERIOD == 0

    def evidence(self, text: Cleaned, label: int, rival: int, doubt: Doubt) -> Evidence:
        model = self.weights, self.recipe, self._directions
        if self.speller:
            contenders = np.isin(range(len(self.names) - self.weights.backgrounds), [label, rival])
            quick = self._rank(text, ngrams.extract(text, self.recipe), 2, contenders, ANY_DOUBT)
            mended = self.mend(text, quick.merits, doubt.sure_strength)
            if len(mended.rows):
                starts, ends, weights = evidence_of(mended.texts, label, rival, *model)
                return Evidence(mended.origins[starts], mended.origins[ends - 1] + 1, weights)
        return evidence_of(text, label, rival, *model)

    def settings(self) -> dict[str, Any]:
        recipe = {
            name: value for name, value in asdict(self.recipe).items() if value != getattr(Recipe, name)
        }
        share = self.learner.meanings.share if self.learner.meanings else 0
        vectors = f"{share:.0%} of the match, table {word_vectors.DIGEST}" if share else "not used"
        return {
            **recipe,
            "word vectors": vectors,
            "remembered examples": len(self.learner.memory.by_identity),
        }

    def size(self) -> tuple[int, int]:
        rows = self.weights.rows
        memory = rows.buckets.nbytes + rows.cells.nbytes + 5 * self.learner.memory.ngram_count
        return int(rows.state[ROW_COUNT]), memory

    def profiles(self, leading: int) -> list[Profile]:
        content = self.weights.content()
        sizes = np.bincount(content.labels[content.weights > 0], minlength=len(self.names)).tolist()
        leaders = (names.leading(own, self.weights.rows, label) for label, own in enumerate(self.names))
        profiles = [Profile(size, own[:leading]) for size, own in zip(sizes, leaders, strict=True)]
        return profiles[self.weights.backgrounds :]

    def cosines(self) -> Floats:
        first = self.weights.backgrounds
        return self.weights.cosines(len(self.names))[first:, first:]


class _Training:
    def __init__(self, texts: Cleaned, trainer: Trainer) -> None:
        self.texts, self.meanings, self.trainer = texts, word_vectors.meanings_of(texts), trainer
        self.speller = Speller().having_read(texts)
        self.names = with_names(NO_MEANINGS, trainer.examples, trainer.label_count)
        self.record = Meanings().record  # Of each fit so far, on the examples that it left out.
        self.choices: list[int] = []  # That those fits made by it.
        self.is_settled = False

    @property
    def ordinary_level(self) -> float:
        # Profiles that start from counts lean toward common n-grams; those of the learner alone do not.
        return 0.26 if self.trainer.examples and not self.trainer.multi_label else 0.2

    def fit(self, subset: I64, progress: Progress) -> Refined:
        trainer = self.trainer
        weights, solved = trainer.fit(subset, progress)
        members = trainer.members(subset)
        model = Refined(trainer.recipe, weights, Learner(Memory()), [{} for _ in members])
        if len(subset) == len(trainer.examples):  # The others only serve to calibrate.
            model.weights = Weights.of(weights.content(), len(members), weights.unit, weights.multi_label)
            model.learner.memory = trainer.remember(members, solved, self.meanings)
            for label, own in enumerate(members):
                sample = self.texts.take(np.array(own[:NAMING_EXAMPLES], np.int64))
                model.names[label] = names.updated({}, model.weights.rows, sample, label, trainer.recipe)
        model.learner.meanings = self._meanings(model.weights, members, subset)
        model.weights.ordinary = ordinary.table()
        model.speller = self.speller
        return model

    def _meanings(self, weights: Weights, members: list[list[int]], subset: I64) -> Meanings:
        meanings = Meanings.of(self.meanings, members, self.names, self.record)
        left_out = np.setdiff1d(np.arange(len(self.meanings)), subset)[:MOST_TRIED]
        if len(left_out) and not self.is_settled:
            found = ngrams.extract(self.texts.take(left_out), self.trainer.recipe)
            asked = meanings.directions, self.meanings[left_out]
            ranking = weights.rank(found, CONTENDERS, np.ones(len(members), np.bool_), ANY_DOUBT, *asked)
            examples = [self.trainer.examples[i] for i in left_out]
            self.record = self.record + meanings.right_answers(ranking, likeness_of(*asked), examples)
            meanings = replace(meanings, record=self.record)
            self.choices.append(meanings.choice)
        return meanings

    def settle(self) -> bool:
        self.is_settled, old = True, self.trainer
        if old.recipe is SMALL and old.examples and Meanings(record=self.record).is_relied_on:
            lengths = np.linalg.norm(self.meanings, axis=1) / word_vectors.FULL_LENGTH
            if lengths.mean() >= READABLE:
                recipe = lean_recipe(self.texts, BESIDE_VECTORS)
                self.trainer = Trainer.of(self.texts, old.examples, old.label_count, old.multi_label, recipe)
                return False
        return len(set(self.choices)) <= 1
