"""Builds language.ngm: python profiles/build_language.py CORPORA profiles/language.ngm

Each language is a character language model of its words. So is each background: keyboard noise, names,
romanised text and languages that get no label. A text that a background explains best gets an abstention.
"""

import sys
from pathlib import Path
from string import ascii_lowercase

import numpy as np
from language.languages import (
    BACKGROUNDS,
    LANGUAGES,
    NAMES_START,
    NARROWED_STEP,
    NOISE_START,
    RARITY,
    SECOND_SCRIPT,
    STEP,
)
from language.vocabularies import RULES, cleaned, commonest, pooled, proper_names, read, vocabulary, words_of
from language.weights import GLANCE, RECIPE, handicapped, joined, noise, profile, spaced
from language.wordlists import read_lists

from worker.engine.calibration import Calibration, places, to_records
from worker.engine.classifier import Classifier
from worker.engine.labels import LabelSet
from worker.engine.refined import names
from worker.engine.refined.learner import Learner
from worker.engine.refined.memory import Memory
from worker.engine.refined.method import Glance, Refined
from worker.engine.refined.ngrams import locate
from worker.engine.refined.table import Content
from worker.engine.refined.weights import FRESH, Weights
from worker.engine.training import Trained

DECISIVE_LEAD = 0.6
STEPS_A_NAT = 32
UNIT = 2 * STEPS_A_NAT
# In nats a letter. Many texts are equally good Serbian, Bosnian and Croatian, and only the last two have no
# other script. Bosnian borrows from both, which would win it too many of their texts.
LETTER_COSTS = {"sr-Latn": 0.05, "bs": 0.006}
NARROWED_PRIOR = 1  # Any key would do.
BACKGROUND_THRIFT = 1.5  # How many times as large a weight must be for a background to keep it.
# How many texts of each length calibrate: of English, falling with each step of rarity, and of each
# language that gets no label.
ENGLISH_TEXTS, FEWER_TEXTS, LABELLESS_TEXTS = 150, 0.7, 3


def backgrounds(sentences, seen):
    """Each one's profile, and its head starts among all languages and among some."""
    letters = {letter for language in LANGUAGES for letter in "".join(seen[language])}
    yield noise(sorted(one for one in letters if one < "\u0530" and one.isalpha())), [NOISE_START] * 2
    yield profile(proper_names(sentences), thrift=BACKGROUND_THRIFT), [NAMES_START] * 2
    for start, members in BACKGROUNDS:
        yield profile(pooled(members, seen), thrift=BACKGROUND_THRIFT, languages=len(members)), [start] * 2


def languages(seen, lists):
    """As `backgrounds`."""

    def profile_of(name):
        own = profile(vocabulary(name, seen), lists.get(name, ()))
        return handicapped(own, ascii_lowercase, LETTER_COSTS[name]) if name in LETTER_COSTS else own

    for language in LANGUAGES:
        own = profile_of(language)
        if language in SECOND_SCRIPT:
            own = joined(profile_of(SECOND_SCRIPT[language]), own)
        yield own, [-STEP * RARITY[language], -NARROWED_STEP * RARITY[language]]


def table_of(profiles):
    priors = [locate(spaced(["a"]), RECIPE).keys[0], NARROWED_PRIOR]
    entries, values = [], []
    for number, ((keys, weights), head_starts) in enumerate(profiles):
        keys, which = np.unique(np.append(keys, priors), return_inverse=True)
        weights = np.bincount(which, np.append(weights, head_starts))
        entries.append(keys.astype(np.int64) << 16 | number)
        values.append((weights * STEPS_A_NAT).round().astype(np.int16))
    entries, values = np.concatenate(entries), np.concatenate(values)
    order = np.argsort(entries)
    keys, numbers = (entries[order] >> 16).astype(np.uint32), entries[order].astype(np.uint16)
    return Weights.of(Content.of_entries(keys, numbers, values[order], FRESH), len(profiles), UNIT, False)


def fit(sentences, lists):
    seen = {language: words_of(sources) for language, sources in sentences.items()}
    profiles = [*backgrounds(sentences, seen), *languages(seen, lists)]
    weights = table_of(profiles)
    weights.backgrounds = len(profiles) - len(LANGUAGES)
    leaders = [{} for _ in range(weights.backgrounds)]
    for number, language in enumerate(LANGUAGES, weights.backgrounds):
        leaders.append(
            names.updated({}, weights.rows, spaced(commonest(seen[language], 200)), number, GLANCE)
        )
    glance = Glance(GLANCE, DECISIVE_LEAD)
    return Refined(RECIPE, weights, Learner(Memory()), leaders, glance, narrowed_prior=NARROWED_PRIOR)


def hold_out(sentences):
    """Sets aside a whole source where a language can spare one: users' text comes from none of them."""
    rest, held_out = dict(sentences), {}
    for language, sources in sentences.items():
        sizes = {source: sum(map(len, own)) for source, own in sources.items()}
        spare = [
            source for source in ("cv", "udhr") if 3000 < sizes.get(source, 0) < 0.5 * sum(sizes.values())
        ]
        if spare:
            held_out[language] = sources[spare[0]]
            rest[language] = {source: own for source, own in sources.items() if source != spare[0]}
    return rest, held_out


def calibrate(method, held_out):
    """On whole sentences, and on one, two and four words from a random place."""
    kinds = [
        (name, (label,), round(ENGLISH_TEXTS * FEWER_TEXTS ** RARITY[language]))
        for label, language in enumerate(LANGUAGES)
        for name in (language, SECOND_SCRIPT.get(language))
    ]
    kinds += [(name, (), LABELLESS_TEXTS) for _, members in BACKGROUNDS for name in members]
    random, texts, truths = np.random.RandomState(0), [], []
    for name, truth, count in kinds:
        for length in [1, 2, 4, 30] * count * (name in held_out):
            words = held_out[name][random.randint(len(held_out[name]))].split()
            start = random.randint(max(len(words) - length, 0) + 1)
            texts.append(" ".join(words[start : start + length]))
            truths.append(truth)
    ranking = method.rank(cleaned(texts), places(False), np.ones(len(LANGUAGES), np.bool_))
    return Calibration(False, to_records(ranking, truths)[ranking.sizes > 0])


def build(corpora):
    sentences, lists = read(corpora), read_lists(corpora)
    rest, held_out = hold_out(sentences)
    calibration = calibrate(fit(rest, lists), held_out)
    counts = [sum(map(len, sentences[language].values())) for language in LANGUAGES]
    method = fit(sentences, lists)
    return Classifier("refined", Trained(method, RULES, LabelSet(LANGUAGES), counts, calibration))


if __name__ == "__main__":
    build(Path(sys.argv[1])).save(sys.argv[2])
