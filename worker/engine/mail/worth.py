"""Whether what would be set aside is worth reading after all, as quotes are in a discussion group."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from worker.engine.characters import Rules
from worker.engine.cleaning import Cleaned
from worker.engine.compiled import Bools
from worker.engine.method import Example, Method, Options
from worker.engine.texts import Text, TextBatch, to_utf8

FEWEST_FOR_TRIAL = 400
MOST_FOR_TRIAL = 2_000
FEWEST_CHANGED = 20  # Texts of the sample that have anything to set aside.
DECIDED = 30  # The live trial ends when either way of reading is this many right answers ahead.


def whole(rules: Rules) -> Rules:
    return replace(rules, own_words=False)


def choose_rules(
    kind: type[Method], texts: Sequence[Text], examples: Sequence[Example], label_count: int, options: Options
) -> Rules:
    """Own words, unless whole texts are clearly right more often on the held-out halves of a sample."""
    rules = kind.RULES
    if not rules.own_words or len(examples) < FEWEST_FOR_TRIAL:
        return rules
    batch, examples = TextBatch(texts[:MOST_FOR_TRIAL], shared=False), examples[:MOST_FOR_TRIAL]
    own_words, whole_texts = batch.cleaned(rules), batch.cleaned(whole(rules))
    changed = np.sum(own_words.sizes != whole_texts.sizes)
    if changed < FEWEST_CHANGED:
        # Many texts of several lines, with hardly a greeting among them, are not mail. Looking costs time.
        several_lines = sum(b"\n" in to_utf8(text, 0).strip() for text in batch.texts)
        return whole(rules) if several_lines >= max(FEWEST_FOR_TRIAL, 100 * changed) else rules
    # Copies of a text are neighbours, so they stay on one side.
    halves = np.array_split(np.arange(len(examples)), 2)
    right = np.empty((2, len(examples)), np.bool_)
    for way, cleaned in enumerate([own_words, whole_texts]):
        training = kind.prepare(cleaned, examples, label_count, options)
        for held_out, rest in halves, halves[::-1]:
            method, asked = training.fit(rest, lambda _: None), [examples[i] for i in held_out]
            right[way, held_out] = _is_right(method, cleaned.take(held_out), asked, label_count)
    gains, losses = np.sum(right[1] & ~right[0]), np.sum(right[0] & ~right[1])
    # The bar is low, since whole texts that merely tie cost little.
    return whole(rules) if gains - losses > 1.5 * np.sqrt(gains + losses) else rules


@dataclass
class LiveTrial:
    """The same question for a model that learns. Each example is first judged both ways.

    Once whole texts have won, the model classifies by them. It learns from them only when feedback is not
    sorted: the labels of the day would claim every word that the earlier ones never got to see.
    """

    points: int = 0  # How far whole texts are ahead.
    learns_whole: bool = False

    def reading(self, rules: Rules) -> Rules:
        """The rules by which to classify now."""
        return whole(rules) if self.points >= DECIDED else rules

    def runs(
        self,
        method: Method,
        rules: Rules,
        batch: TextBatch,
        examples: dict[int, Example],
        counts: list[int],
    ) -> Iterator[tuple[Cleaned, list[Example]]]:
        """The examples, given by their places in the batch, in runs to be learned before the next is taken.

        `counts` must be kept up as the runs are learned.
        """
        places, listed, start = np.array(list(examples)), list(examples.values()), 0
        texts = batch.cleaned(whole(rules) if self.learns_whole else rules).take(places)
        is_open = rules.own_words and rules.name != "language" and self.points > -DECIDED
        whole_texts = batch.cleaned(whole(rules)).take(places) if is_open and not self.learns_whole else texts
        for i in np.flatnonzero(texts.sizes != whole_texts.sizes).tolist():
            if i > start:
                yield texts.take(np.arange(start, i)), listed[start:i]
                start = i
            if abs(self.points) < DECIDED and len(counts) >= 2 and not listed[i].replaces:
                own, other = (
                    _is_right(method, either.take(np.array([i])), [listed[i]], len(counts))[0]
                    for either in (texts, whole_texts)
                )
                self.points += int(other) - int(own)
            if self.points >= DECIDED and listed[i].is_test:
                self.learns_whole, texts = True, whole_texts
                break
        yield texts.take(np.arange(start, len(listed))), listed[start:]


def _is_right(method: Method, texts: Cleaned, examples: Sequence[Example], label_count: int) -> Bools:
    allowed = np.ones(label_count, np.bool_)
    best = (
        label for piece in texts.pieces() for label in method.rank(piece, 2, allowed).labels[:, 0].tolist()
    )
    return np.array([label in example.labels for label, example in zip(best, examples, strict=True)])
