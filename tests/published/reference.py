"""The two methods, written plainly from their papers. Texts are already clean: lower case, single spaces."""

import math
import random
from collections import Counter

ALPHABETS = ["abcdeé", "cdefgh", "абвгде", "的一是不了人", "𐐨𐐩𐐪𐐫"]


def corpus(seed, size, labels=4, alphabets=ALPHABETS):
    """Distinct texts. Each label has favourite words, and shares the rest."""
    words = random.Random(0)
    common = ["".join(words.choices(words.choice(alphabets), k=words.randint(1, 7))) for _ in range(300)]
    rng, examples = random.Random(seed), {}
    while len(examples) < size:
        label = rng.randrange(labels)
        favourites = random.Random(label).sample(common, 12)
        text = " ".join(rng.choice(rng.choice([common, favourites])) for _ in range(rng.randint(1, 14)))
        examples[text] = f"label{label}"
    return list(examples), list(examples.values())


def windows(text, lengths):
    text = f" {text} "
    return Counter(text[i : i + n] for n in lengths for i in range(len(text) - n + 1)) or Counter([text])


def word_grams(text, lengths, padded=True):
    grams = Counter()
    for word in text.split():
        for n in lengths:
            token = " " + word + " " * (n - 1 if padded else n > 1)
            grams.update(token[i : i + n] for i in range(len(token) - n + 1))
    return grams


def best_first(values):
    return sorted(values, key=lambda gram: (-values[gram], len(gram), gram))


def by_label(texts, labels, extract, lengths):
    counts = {label: Counter() for label in labels}
    for text, label in zip(texts, labels, strict=True):
        counts[label].update(extract(text, lengths))
    return counts


def chi2(texts, labels, lengths, size, idf):
    """A function from a text to its cosine with each label."""
    counts = by_label(texts, labels, windows, lengths)
    totals = sum(counts.values(), Counter())
    values, chosen = {}, {}
    for label, own in counts.items():
        share = own.total() / totals.total()
        expected = {gram: totals[gram] * share for gram in own}
        values[label] = {g: (own[g] - e) * abs(own[g] - e) / e for g, e in expected.items()}
        chosen[label] = best_first(values[label])[:size]
    holders = Counter(gram for grams in chosen.values() for gram in grams)
    spread = holders if idf == "printed" else Counter(gram for own in counts.values() for gram in own)
    offset = {"categories": 0, "printed": -1, "weighted": 1}[idf]
    weight = {gram: math.log2(len(counts) / spread[gram]) + offset for gram in holders}
    amounts = values if idf == "weighted" else counts
    profiles = {label: {g: max(amounts[label][g], 0) * weight[g] for g in chosen[label]} for label in counts}

    def cosine(one, other):
        lengths = math.hypot(*one.values()) * math.hypot(*other.values())
        return sum(value * other.get(gram, 0) for gram, value in one.items()) / lengths if lengths else 0

    def scores(text):
        vector = {gram: n * weight[gram] for gram, n in windows(text, lengths).items() if gram in weight}
        return {label: cosine(vector, profile) for label, profile in profiles.items()}

    return scores


def distance(ranked, profile, size):
    places = {gram: place for place, gram in enumerate(profile)}
    return sum(abs(place - places[gram]) if gram in places else size for place, gram in enumerate(ranked))


def rank(texts, labels, lengths, size, skip):
    """A function from a text to its distance from each label."""
    counts = by_label(texts, labels, word_grams, lengths)
    profiles = {label: best_first(own)[skip : skip + size] for label, own in counts.items()}

    def scores(text):
        ranked = best_first(word_grams(text, lengths))[: skip + size][-size:]
        return {label: distance(ranked, profile, size) for label, profile in profiles.items()}

    return scores
