"""Which parts of a text decided its label."""

from typing import NamedTuple

import numpy as np

from worker.engine.characters import IDEOGRAPHIC, SPACE, Rules, characters
from worker.engine.cleaning import clean_with_origins
from worker.engine.mail.lines import KINDS
from worker.engine.mail.own_words import kinds_set_aside, words_that_count
from worker.engine.method import Doubt, Method
from worker.engine.predictions import Prediction
from worker.engine.texts import pack


class Span(NamedTuple):
    """text[start:end] speaks for the label with a positive weight, else for the rival. Sizes sum to 1."""

    start: int
    end: int
    weight: float


class Aside(NamedTuple):
    """text[start:end] did not count: a quote, code, header, greeting, signature, footer or markup."""

    start: int
    end: int
    kind: str


class Explanation(NamedTuple):
    prediction: Prediction
    label: str | None  # The best guess, also where the prediction abstains.
    rival: str | None
    spans: list[Span]
    set_aside: list[Aside]


def deciding_spans(
    method: Method, rules: Rules, doubt: Doubt, text: str, label: int, rival: int
) -> list[Span]:
    """One span for each word or ideograph. An n-gram's evidence is shared among its letters."""
    packed = pack([text])
    cleaned, origins = clean_with_origins(words_that_count(packed, rules), rules)
    starts, ends, weights = method.evidence(cleaned, label, rival, doubt)
    is_letter = cleaned.chars != SPACE
    letters_before = np.concatenate([[0], np.cumsum(is_letter)])
    each = weights / np.maximum(letters_before[ends] - letters_before[starts], 1)
    size = len(is_letter) + 1
    by_letter = np.cumsum(np.bincount(starts, each, size) - np.bincount(ends, each, size))[:-1] * is_letter

    alone = characters(rules).scripts[cleaned.chars] == IDEOGRAPHIC
    firsts = np.flatnonzero(is_letter & (alone | ~np.roll(is_letter, 1)))
    lasts = np.flatnonzero(is_letter & (alone | ~np.roll(is_letter, -1)))
    totals = np.add.reduceat(by_letter, firsts) if len(firsts) else np.empty(0)
    totals /= np.abs(totals).sum() or 1

    # Origins count bytes of the packed text; spans count characters of the original.
    data = packed.data[packed.starts[0] : packed.ends[0]]
    characters_before = np.concatenate([[0], np.cumsum(data & 0xC0 != 0x80)])
    where = characters_before[origins - packed.starts[0]]
    spans = map(
        Span, where[firsts].tolist(), np.maximum(where[lasts + 1], where[lasts] + 1).tolist(), totals.tolist()
    )
    return [span for span in spans if abs(span.weight) > 1e-9]


def set_aside(rules: Rules, text: str) -> list[Aside]:
    """Neighbours of one kind are joined."""
    packed = pack([text])
    own = slice(packed.starts[0], packed.ends[0])
    firsts = packed.data[own] & 0xC0 != 0x80  # Of each character's bytes.
    kinds = kinds_set_aside(packed, rules)[own][firsts]
    places = np.flatnonzero((kinds > 0) | (words_that_count(packed, rules).data[own][firsts] > SPACE))
    runs = np.split(places, np.flatnonzero(np.diff(kinds[places])) + 1)
    return [Aside(int(run[0]), int(run[-1]) + 1, KINDS[kinds[run[0]]]) for run in runs if kinds[run].any()]
