"""A vocabulary as a weight for each n-gram, so that a text's sum of them is about its log-likelihood."""

from dataclasses import replace

import numpy as np

from worker.engine.cleaning import Cleaned
from worker.engine.compiled import bounds_of
from worker.engine.refined.ngrams import Recipe, locate

LONGEST = 5
GLANCE = Recipe(beginnings=(4,), endings=(4,), words=True, unspaced=(1,), prior=True, damped=False)
RECIPE = replace(GLANCE, sliding=tuple(range(1, LONGEST + 1)), unspaced=(1, 2, 3, 4))

UNSEEN_CHARACTER = 1e-5
DISCOUNT, NOVELTY = 0.8, 1.5
TRUST = 1.0, 0.95, 0.7, 0.7, 0.55  # In each length of n-gram. Users' text is unlike the corpus.
# For whole words, and for their beginnings and endings: the share that counts as unseen, the weight of being
# commoner than that, and the weight of being known at all.
WORDS, EDGES = (2e-5, 1.2, 0.5), (3e-5, 0.45, 0.0)
LISTED = 0.35  # The weight of a word that only a word list has.
# Small weights of long n-grams and of words are left out, to save room: the least that is kept, in nats, of
# one that was seen once, and the power of its count by which a commoner one may be smaller.
LEAST_NGRAM, LEAST_WORD = (0.9, 0.55), (0.55, 0.25)

KEY_ROWS = "qwertyuiop asdfghjkl zxcvbnm azerty qwertz йцукенгшщзх фывапролджэ ячсмитьбю".split()
NOISE_KEY, NOISE_OTHER_LETTER, NOISE_SPACE = -3.8, -7.0, -2.0  # Log-probabilities.
NOISE_RUNS = {2: 0.5, 3: 2.5}  # How much likelier noise makes this many neighbouring keys.


def spaced(words):
    """Each word as a text of its own, which is not cleaned again."""
    chars = np.frombuffer("".join(f" {word} " for word in words).encode("utf-32-le"), np.uint32)
    return Cleaned(chars.copy(), bounds_of([len(word) + 2 for word in words]))


def profile(words, listed=(), thrift=1, languages=1):
    """Keys, and their weights in nats. A word pooled from several `languages` is commoner than it seems.

    Nothing says how common the `listed` words are, so they only teach the characters' model.
    """
    words = dict.fromkeys(listed, 0) | words
    text = spaced(words)
    spans = locate(text, RECIPE)
    weights = np.repeat(list(words.values()), np.diff(spans.bounds))
    lengths, slides = spans.ends - spans.starts, spans.slides == 1
    is_word = ~slides & (lengths == np.repeat(text.sizes, np.diff(spans.bounds))) & (lengths > 1)

    # Common words count again as whole words, so the characters' model is flatter, to suit the rare ones.
    flatter = np.where(weights > 0, np.minimum(weights, np.sqrt(weights)), LISTED)
    parts = language_model(text, spans, flatter, [slides & (lengths == n) for n in range(1, LONGEST + 1)])
    kept = [part[:2] for part in parts[:2]] + [pruned(*part, *LEAST_NGRAM, thrift) for part in parts[2:]]
    for chosen, (unseen, scale, known), boost in (
        (is_word & (weights > 0), WORDS, languages**0.5),
        (~slides & ~is_word & (lengths > 1) & (weights > 0), EDGES, 1),
    ):
        keys, which = np.unique(spans.keys[chosen], return_inverse=True)
        counts = np.bincount(which, weights[chosen])
        shares = boost * counts / counts.sum()
        values = scale * np.log1p(shares / unseen) + known * np.minimum(counts, 1)
        kept.append(pruned(keys, values, counts, *LEAST_WORD, thrift))
    return tuple(map(np.concatenate, zip(*kept, strict=True)))


def pruned(keys, weights, counts, least, power, thrift):
    big = np.abs(weights) * counts**power >= least * thrift
    return keys[big], weights[big]


def handicapped(own, letters, cost):
    """The profile, with a cost for each of these letters."""
    keys, weights = own
    spans = locate(spaced(letters), RECIPE)
    is_letter = (spans.ends - spans.starts == 1) & (spaced(letters).chars[spans.starts] != ord(" "))
    return keys, weights - cost * np.isin(keys, spans.keys[is_letter])


def joined(first, second):
    """One profile for a language in two scripts. Where both know an n-gram, the first decides."""
    new = ~np.isin(second[0], first[0])
    return np.append(first[0], second[0][new]), np.append(first[1], second[1][new])


def language_model(text, spans, weights, orders):
    """Interpolated absolute discounting, as a sum. Gives the keys, weights and counts of each length.

    An n-gram's weight is what knowing it adds to the estimate from its shorter ending, plus the cost of
    falling back from it as the context of the next character.
    """
    parts = []
    shorter_at = chances = None
    for chosen, trust in zip(orders, TRUST, strict=True):
        keys, first, which = np.unique(spans.keys[chosen], return_index=True, return_inverse=True)
        counts, starts = np.bincount(which, weights[chosen]), spans.starts[chosen]
        at = np.zeros(len(text.chars), np.int64)  # The n-gram that starts at each place.
        at[starts] = which
        if shorter_at is None:
            at[text.chars == ord(" ")] = at[-1]
            chances = counts / counts.sum() + UNSEEN_CHARACTER
            parts.append((keys, np.log(chances / UNSEEN_CHARACTER), counts))
        else:
            context, ending = shorter_at[starts[first]], shorter_at[starts[first] + 1]
            presence = np.minimum(counts, 1)
            kinds = np.bincount(context, presence, len(chances))
            totals = np.bincount(context, counts, len(chances)) + NOVELTY * kinds
            fallback = np.divide(
                (DISCOUNT + NOVELTY) * kinds, totals, out=np.ones(len(kinds)), where=kinds > 0
            )
            inherited = fallback[context] * chances[ending]
            chances = (counts - DISCOUNT * presence) / totals[context] + inherited
            parts[-1] = parts[-1][0], parts[-1][1] + trust * np.log(fallback), parts[-1][2]
            parts.append((keys, trust * np.log(chances / inherited), counts))
        shorter_at = at
    return parts


def noise(letters):
    """The keys and weights of someone mashing a keyboard, on the scale of the profiles."""
    floor = np.log(UNSEEN_CHARACTER)
    keyboard = "".join(KEY_ROWS)
    weights = {
        letter: (NOISE_KEY if letter in keyboard else NOISE_OTHER_LETTER) - floor for letter in letters
    }
    for length, weight in NOISE_RUNS.items():
        runs = [row[i : i + length] for row in KEY_ROWS for i in range(len(row) - length + 1)]
        weights |= dict.fromkeys([*runs, *(run[::-1] for run in runs)], weight)
    weights |= dict.fromkeys((key * 4 for key in keyboard), 5.0)
    text = spaced(weights)
    spans = locate(text, RECIPE)
    sliding = np.flatnonzero(spans.slides)
    key_of = {text.string(spans.starts[i], spans.ends[i]): spans.keys[i] for i in sliding}
    weights[" "] = NOISE_SPACE - floor
    return np.array([key_of[gram] for gram in weights]), np.array(list(weights.values()))
