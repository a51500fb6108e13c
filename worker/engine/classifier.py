"""The classifier that users hold."""

import hashlib
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Self

import msgspec
import numpy as np

from worker.engine import calibration, characters, modelfile, training
from worker.engine.calibration import Calibration
from worker.engine.characters import Rules
from worker.engine.cleaning import Cleaned
from worker.engine.compiled import Bools
from worker.engine.explanation import Explanation, deciding_spans, set_aside
from worker.engine.info import ModelInfo, ProfileInfo, nearest_pairs
from worker.engine.labels import LabelSet, check_label
from worker.engine.lessons import Checked, Lesson, Seen, Window, check_examples, in_turns
from worker.engine.locks import SharedLock
from worker.engine.mail.worth import LiveTrial
from worker.engine.method import Example, Options, Ranking
from worker.engine.methods import method_named
from worker.engine.predictions import DEFAULT_MIN_CONFIDENCE, Predictions
from worker.engine.scope import Sample
from worker.engine.texts import Text, TextBatch
from worker.errors import ModelError, UsageError

MOST_LABELS_A_TEXT = 32


class _Header(msgspec.Struct):
    method: str
    rules: Rules
    multi_label: bool
    labels: list[str]
    counts: list[Annotated[int, msgspec.Meta(ge=0)]]
    state: dict[str, Any]
    trial: LiveTrial = msgspec.field(default_factory=LiveTrial)


class Classifier:
    """Gives texts labels, and goes on learning. Safe to use from several threads.

    >>> model = Classifier.train(["my card was charged twice", "the app crashes"], ["billing", "bug"])
    >>> model.predict(["charged twice again"])[0].label
    'billing'
    """

    def __init__(
        self,
        method: str,
        trained: training.Trained,
        window: Window | None = None,
        trial: LiveTrial | None = None,
    ) -> None:
        """Use `train`, `empty` or `load`."""
        self.method = method
        self.multi_label = trained.calibration.multi_label
        self._profiles, self.rules, self._labels, self._counts, self._calibration = trained
        self._window = window or Window()
        self._trial = trial or LiveTrial()
        self._lock = SharedLock()
        self._refresh()

    @classmethod
    def train(
        cls,
        texts: Iterable[Text],
        labels: Iterable[str | Sequence[str]],
        *,
        method: str = "refined",
        ngrams: Iterable[int] | None = None,
        profile_size: int | None = None,
        multi_label: bool = False,
        idf: str | None = None,
        skip_ranks: int = 0,
        progress: training.Report | None = None,
    ) -> Self:
        """The same examples give the same model, in whatever order they come."""
        texts, labels = _paired(texts, labels)
        if not texts:
            raise UsageError("there are no examples to train on")
        lengths = tuple(sorted(set(ngrams))) if ngrams else None
        options = Options(multi_label, lengths, profile_size, idf, skip_ranks)
        return cls(method, training.train(method_named(method), texts, labels, options, progress or _silent))

    @classmethod
    def empty(cls, method: str = "refined", multi_label: bool = False) -> Self:
        """A model that abstains until `learn` has taught it two labels."""
        return cls(method, training.train(method_named(method), [], [], Options(multi_label), _silent))

    @classmethod
    def from_textcat(cls, paths: Iterable[str | os.PathLike[str]]) -> Self:
        """A `rank` model from TextCat's .lm fingerprints, or folders of them."""
        from worker.engine.published.textcat import read_fingerprints

        return cls("rank", read_fingerprints([Path(path) for path in paths]))

    @classmethod
    def load(cls, model: str | os.PathLike[str]) -> Self:
        """From a file, or a shipped `builtin:NAME`."""
        try:
            return cls.from_bytes(modelfile.locate(model).read_bytes(), str(model))
        except OSError as error:
            raise ModelError(f"cannot read the model {model}: {error.strerror}") from None

    @classmethod
    def from_bytes(cls, data: bytes, name: str = "data") -> Self:
        try:
            fields, arrays = modelfile.decode(data)
            header = msgspec.convert(fields, _Header)
            if not 1 <= header.rules.version <= characters.VERSION:
                raise ModelError(
                    f"it cleans text by version {header.rules.version}, which this release lacks; upgrade"
                )
            labels = LabelSet(map(check_label, header.labels))
            if not len(labels.names) == len(header.labels) == len(header.counts):
                raise ValueError("the labels do not match their counts")
            profiles = method_named(header.method).restore(header.state, arrays, len(labels.names))
            trained = training.Trained(
                profiles,
                header.rules,
                labels,
                header.counts,
                Calibration.restore(arrays, header.multi_label, labels.names),
            )
            return cls(header.method, trained, Window.restore(arrays, len(labels.names)), header.trial)
        except ModelError as error:
            raise ModelError(f"cannot use the model {name}: {error}") from None
        except (ValueError, KeyError, TypeError, AttributeError, OverflowError) as error:
            raise ModelError(f"cannot use the model {name}: it is damaged ({error})") from None

    def to_bytes(self) -> bytes:
        return b"".join(self.to_parts())

    def to_parts(self) -> list[memoryview]:
        """What `to_bytes` joins, for a caller that need not hold a large model's bytes twice."""
        with self._lock:
            state, arrays = self._profiles.store()
            header = _Header(
                self.method, self.rules, self.multi_label, list(self.labels), self._counts, state, self._trial
            )
            fields = msgspec.to_builtins(header)
            arrays |= self._calibration.store() | self._window.store()
        return modelfile.parts_of(fields, arrays)

    def save(self, path: str | os.PathLike[str]) -> None:
        modelfile.write_atomically(Path(path), self.to_bytes())

    def copy(self) -> Self:
        with self._lock:
            trained = training.Trained(
                self._profiles.copy(),
                self.rules,
                LabelSet(self.labels),
                self._counts.copy(),
                self._calibration,
            )
            return type(self)(self.method, trained, self._window.copy(), replace(self._trial))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_bytes, (self.to_bytes(),)

    def __repr__(self) -> str:
        return f"<Classifier {self.method}, {len(self.labels)} labels, {self.fingerprint}>"

    @property
    def learner_known(self) -> bool:
        """Whether this release learns exactly as the one that made the model."""
        return 1 <= self._profiles.learner_version <= self._profiles.LEARNER_VERSION

    def predict(
        self,
        texts: Iterable[Text] | TextBatch,
        *,
        min_confidence: float | None = None,
        labels: Sequence[str] | None = None,
        top: int = 1,
        threads: int = 1,
    ) -> Predictions:
        """One prediction for each text. With `min_confidence=0`, any text that has words gets a label."""
        min_confidence = DEFAULT_MIN_CONFIDENCE if min_confidence is None else min_confidence
        if not 0 <= min_confidence <= 1:
            raise UsageError(f"the least confidence must lie between 0 and 1, not {min_confidence}")
        if top < 1:
            raise UsageError(f"top must be at least 1, not {top}")
        batch = texts if isinstance(texts, TextBatch) else TextBatch(texts, shared=False)
        with self._lock:
            allowed = self._every_label if labels is None else self._only(labels)
            places = max(2, min(max(top, MOST_LABELS_A_TEXT * self.multi_label), len(allowed)))

            def judge(piece: Cleaned) -> tuple[Any, ...]:
                ranking = self._profiles.rank(piece, places, allowed, self._calibration.doubt)
                verdicts = self._calibration.judge(ranking, piece.bounds, min_confidence, len(allowed) >= 2)
                return *ranking, *verdicts

            pieces = batch.map(judge, self._reading, threads)
            *ranking, confidences, reasons = (
                pieces[0] if len(pieces) == 1 else map(np.concatenate, zip(*pieces, strict=True))
            )
            further = (min_confidence or DEFAULT_MIN_CONFIDENCE) if self.multi_label else None
            return Predictions(
                self.labels, self.fingerprint, Ranking(*ranking), confidences, reasons, top, further
            )

    def learn(
        self,
        texts: Iterable[Text],
        labels: Iterable[str | Sequence[str]],
        ids: Iterable[str | None] | None = None,
        *,
        strict: bool = True,
    ) -> list[Lesson]:
        """Learns in order. A new label is added, a repeat is skipped, and a relabelling corrects.

        A bad example raises `UsageError` before anything is learned; with `strict=False` it alone is refused.
        """
        if not self.learner_known:
            raise ModelError(
                f"the model learns by version {self._profiles.learner_version}, which this release lacks"
            )
        texts, labels = _paired(texts, labels)
        ids = [None] * len(texts) if ids is None else list(ids)
        if len(ids) != len(texts):
            raise UsageError(f"there are {len(texts):,} texts and {len(ids):,} ids")
        checked = check_examples(texts, labels, ids, self.rules, self.labels, self.multi_label, strict)
        lessons = []
        for turn in in_turns(checked):
            batch = TextBatch([b"" if isinstance(one, Lesson) else one.text for one in turn])
            batch.cleaned(self._reading)  # The batch keeps this, so it need not hold back `predict`.
            with self._lock.alone():
                lessons += self._learn_turn(turn, batch)
                self._refresh()
        return lessons

    def explain(self, text: str, *, labels: Sequence[str] | None = None) -> Explanation:
        """The spans of the text that speak for its best label, and for the runner-up; and those set aside."""
        predictions = self.predict([text], labels=labels)
        best, rival = predictions.ranking.labels[0, :2].tolist()
        with self._lock:
            how = self._profiles, self._reading, self._calibration.doubt
            spans = deciding_spans(*how, text, best, rival) if best >= 0 else []
            aside = set_aside(self._reading, text)
        names = (*predictions.labels, None)
        return Explanation(predictions[0], names[best], names[rival], spans, aside)

    def info(self, leading: int = 8) -> ModelInfo:
        with self._lock:
            described = zip(self.labels, self._counts, self._profiles.profiles(leading), strict=True)
            return ModelInfo(
                self.method,
                self.fingerprint,
                self.multi_label,
                {
                    "cleaning": f"{self.rules.name}, version {self.rules.version}",
                    "reads": "the writer's own words" if self._reading.own_words else "whole texts",
                    "learner": f"version {self._profiles.learner_version}",
                    **self._profiles.settings(),
                },
                *self._profiles.size(),
                [ProfileInfo(label, count, *profile) for label, count, profile in described],
                nearest_pairs(self.labels, self._profiles.cosines()),
            )

    def _only(self, labels: Sequence[str]) -> Bools:
        if isinstance(labels, str) or not labels:
            raise UsageError("give the labels to choose from as a list of one or more")
        allowed = np.zeros(len(self.labels), np.bool_)
        allowed[[self._labels.number(label) for label in labels]] = True
        return allowed

    def _learn_turn(self, turn: Sequence[Checked | Lesson], batch: TextBatch) -> list[Lesson]:
        lessons: list[Lesson] = []
        examples: dict[int, Example] = {}
        for place, one in enumerate(turn):
            if isinstance(one, Lesson):
                lessons.append(one)
                continue
            known = len(self._labels.names)
            seen = Seen(one.digest, self._labels.add(one.labels))
            earlier = self._window.seen.get(one.identity)
            if seen == earlier:
                lessons.append(Lesson("repeat"))
                continue
            lessons.append(Lesson("corrected" if earlier else "learned"))
            # No model could know a new label. Those without a scope must keep the records that they had.
            is_new = len(self._labels.names) > known and self._calibration.scope
            is_test = not (earlier or is_new or self._window.seems_sorted())
            self._window.record(one.identity, seen)
            replaces = earlier.labels if earlier else ()
            same_text, names = bool(earlier and earlier.text == seen.text), self._labels.names_of(seen.labels)
            examples[place] = Example(seen.labels, one.identity, replaces, same_text, names, is_test)
        if not examples:
            return lessons

        top = calibration.places(self.multi_label)
        rankings, samples = [], []
        for texts, run in self._trial.runs(self._profiles, self.rules, batch, examples, self._counts):
            rankings.append(self._profiles.learn(texts, run, self._counts, top))
            matches = rankings[-1].telling.tolist()
            for example, match, size in zip(run, matches, texts.sizes.tolist(), strict=True):
                example.count_into(self._counts)
                # A correction does not say how well a label's texts usually match. Nor do the samples from
                # when the label had half its examples or less.
                labels = () if example.replaces else example.labels
                samples += [Sample(one, match, size, self._counts[one] // 2) for one in labels]
        before, scope = Ranking.join(rankings), self._calibration.scope
        scope = scope and scope.observe(samples, self._labels.names)
        records = calibration.to_records(before, [example.labels for example in examples.values()])
        self._calibration = self._calibration.observe(
            records[[one.is_test for one in examples.values()]], scope
        )
        for place, right in zip(examples, calibration.was_right(records).tolist(), strict=True):
            lessons[place] = lessons[place]._replace(was_right=right)
        return lessons

    def _refresh(self) -> None:
        self.labels = self._labels.names
        self._reading = self._trial.reading(self.rules)
        self._every_label = np.ones(len(self.labels), np.bool_)
        summary = self.method, self.multi_label, self.labels, self._window.digest
        content = ascii(summary).encode() + self._profiles.digest() + self._calibration.digest
        if self._calibration.scope:
            content += self._calibration.scope.digest
        if self.rules.version > 1:  # Journals hold fingerprints from when there was only that version.
            content += msgspec.json.encode(self.rules)
        if self.rules.own_words:
            content += msgspec.json.encode(self._trial)
        self.fingerprint = hashlib.sha256(content).hexdigest()[:12]


def _paired(
    texts: Iterable[Text], labels: Iterable[str | Sequence[str]]
) -> tuple[list[Text], list[str | Sequence[str]]]:
    if isinstance(texts, str | bytes) or isinstance(labels, str):
        raise UsageError("give a list of texts and a list of labels, not one of each")
    texts, labels = list(texts), list(labels)
    if len(texts) != len(labels):
        raise UsageError(f"there are {len(texts):,} texts and {len(labels):,} labels")
    return texts, labels


def _silent(_stage: str, _fraction: float) -> None:
    pass
