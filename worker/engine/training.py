"""From labelled texts to a fitted method and the record of how it does on texts it has not seen."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from worker.engine.calibration import MAX_RECORDS, Calibration, places, to_records
from worker.engine.characters import Rules
from worker.engine.compiled import I16, I64
from worker.engine.copies import first_copies
from worker.engine.labels import LabelSet, check_labels, label_key
from worker.engine.lessons import digest_of
from worker.engine.mail.worth import choose_rules
from worker.engine.method import Example, Method, Options, Progress, Ranking
from worker.engine.scope import Sample, Scope
from worker.engine.texts import Text, TextBatch, to_utf8
from worker.errors import UsageError

Report = Callable[[str, float], None]

FOLDS = 5
ENOUGH_HELD_OUT = 2_000  # No further fold is fitted once this many examples have been held out.


class Trained(NamedTuple):
    method: Method
    rules: Rules
    labels: LabelSet
    counts: list[int]
    calibration: Calibration


def train(
    kind: type[Method],
    texts: Sequence[Text],
    labels: Sequence[str | Sequence[str]],
    options: Options,
    report: Report,
) -> Trained:
    report("Reading", 0.0)
    label_set, examples = _number(texts, labels, options.multi_label)
    if examples and len(label_set.names) < 2:
        raise UsageError(f"training needs at least two labels, and the examples have {len(label_set.names)}")
    # Sorted by digest, the examples are in a random order that does not depend on the order given.
    order = sorted(range(len(examples)), key=lambda i: (examples[i].identity, examples[i].labels))
    examples = [examples[i] for i in order]
    texts = [texts[i] for i in order]
    rules = choose_rules(kind, texts, examples, len(label_set.names), options)
    cleaned = TextBatch(texts, shared=False).cleaned(rules)
    if examples and cleaned.sizes.max() <= 1:
        raise UsageError("no example has any text to learn from")
    training = kind.prepare(cleaned, examples, len(label_set.names), options)

    folds = _folds(examples, first_copies(cleaned).tolist())
    everything, allowed = np.arange(len(examples)), np.ones(len(label_set.names), np.bool_)

    def stage(name: str, number: int) -> Progress:
        return lambda fraction: report(name, 0.1 + 0.9 * (number + fraction) / (len(folds) + 1))

    def held_out(is_reported: bool) -> tuple[I16, list[Sample]]:
        records, top = [Calibration(options.multi_label).records], places(options.multi_label)
        seen: list[Sample] = []
        for number, fold in enumerate(folds):
            progress = stage("Calibrating", number) if is_reported else lambda _: None
            method = training.fit(np.setdiff1d(everything, fold), progress)
            pieces = cleaned.take(fold).pieces()
            ranking = Ranking.join([method.rank(piece, top, allowed) for piece in pieces])
            truths = [examples[i].labels for i in fold]
            records.append(to_records(ranking, truths)[ranking.sizes > 0])
            found = zip(truths, ranking.telling.tolist(), cleaned.sizes[fold].tolist(), strict=True)
            for own, match, size in compress(found, ranking.sizes):
                seen += [Sample(label, match, size) for label in own]
            del method
        return np.concatenate(records), seen

    records, seen = held_out(is_reported=True)
    if not training.settle():  # The record must be of models like the final one.
        records, seen = held_out(is_reported=False)

    method = training.fit(everything, stage("Training", len(folds)))
    report("Training", 1.0)
    scope = Scope(level).observe(seen, label_set.names) if (level := training.ordinary_level) else None
    calibration = Calibration(options.multi_label, records, scope=scope)
    counts = Counter(label for example in examples for label in example.labels)
    return Trained(method, rules, label_set, [counts[label] for label in range(len(allowed))], calibration)


def _number(
    texts: Sequence[Text], labels: Sequence[str | Sequence[str]], multi_label: bool
) -> tuple[LabelSet, list[Example]]:
    """Labels are numbered alphabetically, each under its most common spelling."""
    checked = []
    for number, given in enumerate(labels, 1):
        try:
            checked.append(tuple(check_labels(given, multi_label)))
        except UsageError as error:
            raise UsageError(f"example {number}: {error}") from None
    spellings = Counter(name for names in checked for name in names)
    commonest = {
        label_key(name): name for name in sorted(spellings, key=lambda name: (spellings[name], name))
    }
    label_set = LabelSet(name for _, name in sorted(commonest.items()))
    numbers = {names: label_set.add(names) for names in set(checked)}
    identities = (digest_of(to_utf8(text, i)) for i, text in enumerate(texts))
    spelt = {names: label_set.names_of(own) for names, own in numbers.items()}
    return label_set, [
        Example(numbers[names], identity, names=spelt[names])
        for names, identity in zip(checked, identities, strict=True)
    ]


def _folds(examples: Sequence[Example], originals: list[int]) -> list[I64]:
    """Each label is dealt evenly. Near copies stay together, or they would flatter the model."""
    groups = [min(example.labels, default=-1) for example in examples]
    sizes = Counter(group for group, _ in set(zip(groups, originals, strict=True)))
    dealt: Counter[int] = Counter()
    folds: list[list[int]] = [[] for _ in range(FOLDS)]
    fold_of: dict[int, int] = {}
    for i, (group, original) in enumerate(zip(groups, originals, strict=True)):
        if sizes[group] > 1:  # A label's only example cannot be held out.
            if original not in fold_of:
                dealt[group] += 1
                fold_of[original] = (dealt[group] + group) % FOLDS
            folds[fold_of[original]].append(i)
    needed = -(-ENOUGH_HELD_OUT * FOLDS // max(len(examples), 1))
    return [np.array(fold[:MAX_RECORDS]) for fold in folds[:needed] if 0 < len(fold) < len(examples)]
