"""The compiled n-grams and table against plain Python."""

import math
import os
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.engine.plain_descent import PlainDescent
from worker.engine.characters import Rules
from worker.engine.compiled import bounds_of
from worker.engine.refined import ngrams
from worker.engine.refined.descent import SHARES, Examples
from worker.engine.refined.ngrams import Ngrams, Recipe
from worker.engine.refined.table import Content
from worker.engine.refined.weights import FRESH, Weights
from worker.engine.texts import TextBatch

MASK = (1 << 64) - 1
RECIPES = [
    Recipe(beginnings=(4, 6), words=True, pairs=3),
    Recipe(sliding=(1, 2, 5), endings=(3,), prior=True, damped=False),
    Recipe(beginnings=(3,), endings=(2,), edges_up_to=2, pairs=48),
    Recipe(sliding=(4,), sliding_up_to=30, words=True),
]


def reference_key(gram, slides):
    value = 0
    for character in gram:
        value = ((value << 13 | value >> 51) ^ ord(character) * 0x9E3779B97F4A7C15) & MASK
    return max(((value ^ value >> 32 ^ slides) * 0xD6E8FEB86659FD93 & MASK) >> 32, 1)


def reference_ngrams(text, recipe):
    words = text.split()
    grams = [(" ", 0)] * (recipe.prior and bool(words))
    for i, word in enumerate(words):
        padded = f" {word} "
        lengths = recipe.sliding if len(text) - 1 <= recipe.sliding_up_to else ()
        if word[0] in "中文":
            lengths = recipe.ideographic
        elif word[0] in "กา":
            lengths = recipe.unspaced
        else:
            grams += [(padded, 0)] * recipe.words
            if sum(earlier[0] not in "中文กา" for earlier in words[:i]) < recipe.edges_up_to:
                grams += [(padded[:n], 0) for n in recipe.beginnings if n < len(padded)]
                grams += [(padded[-n:], 0) for n in recipe.endings if n < len(padded)]
            if 0 < i < recipe.pairs and words[i - 1][0] not in "中文กา":
                grams.append((f" {words[i - 1]}{padded}", 0))
        grams += [(padded[at : at + n], 1) for n in lengths for at in range(n == 1, len(padded) - n + 1)]
    counts = Counter(reference_key(*gram) for gram in grams)
    if recipe.damped:
        return {key: min(round(64 * (1 + math.log(count))), 255) for key, count in counts.items()}
    return dict(counts)


@pytest.mark.parametrize("recipe", RECIPES)
@given(st.lists(st.text("aab я中文กา  ", max_size=80), max_size=6))
def test_ngrams_match_the_reference(recipe, texts):
    cleaned = TextBatch(texts).cleaned(Rules("words"))
    keys, amounts, bounds = ngrams.extract(cleaned, recipe)
    for i in range(len(texts)):
        own = slice(bounds[i], bounds[i + 1])
        expected = reference_ngrams(cleaned.string(*cleaned.bounds[i : i + 2]), recipe)
        assert sorted(zip(keys[own].tolist(), amounts[own].tolist(), strict=True)) == sorted(expected.items())


def test_keys_never_change():
    # Saved models depend on them.
    assert ngrams.extract(TextBatch(["Kafka"]).cleaned(Rules("words")), Recipe(words=True)).keys.tolist() == [
        3555823934
    ]


@pytest.mark.parametrize("label_count", [2, 9, 20, 77, 1000])
def test_scores_are_the_cosines_of_a_plain_matrix(label_count):
    random = np.random.default_rng(label_count)
    keys = np.unique(random.integers(1, 1 << 32, 900, dtype=np.uint32))
    density = random.random((len(keys), 1)) ** 4
    matrix = random.integers(-32767, 32768, (len(keys), label_count)) * (
        random.random((len(keys), label_count)) < density
    )
    importances = random.integers(1, 256, len(keys), dtype=np.uint8)
    rows, labels = np.nonzero(matrix)
    sizes = np.count_nonzero(matrix, axis=1).astype(np.uint16)
    content = Content(
        keys, importances, sizes, labels.astype(np.uint16), matrix[rows, labels].astype(np.int16)
    )
    weights = Weights.of(content, label_count, 4096, False)
    assert all(map(np.array_equal, weights.content(), content))

    allowed = np.arange(label_count) != 1
    for size in 0, 1, 130, 800:
        chosen = random.permutation(len(keys))[:size]
        amounts = random.integers(1, 256, size + 1, dtype=np.uint8)
        text = Ngrams(
            np.append(keys[chosen], np.uint32(7)), amounts, np.array([0, size + 1])
        )  # 7 is unknown.
        ranking = weights.rank(text, 2, allowed)

        vector = np.ceil(np.append(importances[chosen], FRESH).astype(int) * amounts / 128)
        cosines = vector[:-1] @ matrix[chosen] / np.linalg.norm(vector) / np.linalg.norm(matrix, axis=0).max()
        best = [label for label in np.argsort(-cosines, kind="stable") if allowed[label]][:2]
        assert ranking.labels[0].tolist() == [*best, -1][:2]
        assert ranking.scores[0, : len(best)] == pytest.approx(cosines[best])
        assert ranking.familiarity[0] == size / (size + 1)


@pytest.mark.parametrize("multi_label", [False, True])
@pytest.mark.parametrize("label_count", [2, 6, 40])
def test_learning_moves_the_weights_as_the_plain_twin_does(label_count, multi_label):
    random, count = np.random.default_rng(label_count), 60
    vocabulary = np.unique(random.integers(1, 1 << 32, 200))
    texts = [
        {int(key): int(random.integers(1, 256)) for key in random.choice(vocabulary, size)}
        for size in random.choice([1, 5, 20, 150], count)
    ]
    truths = [
        sorted(random.permutation(label_count)[: random.integers(3) if multi_label else 1].tolist())
        for _ in texts
    ]
    steps = []
    for example in range(count):
        steps += [
            (example, "learn"),
            *((int(old), "rehearse") for old in random.integers(example + 1, size=4)),
        ]
        steps += [(example // 2, "unlearn")] * (example % 7 == 0)

    plain, coded = PlainDescent(4096, multi_label), []
    for seed, (example, action) in enumerate(steps):
        code = ["rehearse", "learn", "unlearn"].index(action)
        rest = int(random.integers(4096, 10_000)), label_count, seed, [0, 256, -256][code]
        plain.step(example, texts[example], truths[example], action, *rest)
        coded.append((example, code, *rest))

    nothing = Content.of_entries(*(np.empty(0, dtype) for dtype in (np.uint32, np.uint16, np.int16)), FRESH)
    weights = Weights.of(nothing, label_count, 4096, multi_label)
    examples = Examples(
        np.array([key for text in texts for key in text], np.uint32),
        np.array([amount for text in texts for amount in text.values()], np.uint8),
        bounds_of(list(map(len, texts))),
        np.array([label for own in truths for label in own], np.int32),
        bounds_of(list(map(len, truths))),
        np.zeros((count, SHARES), np.int32),
    )
    weights.run(examples, np.array(coded))

    content = weights.content()
    places = zip(np.repeat(content.keys, content.sizes).tolist(), content.labels.tolist(), strict=True)
    assert dict(zip(places, content.weights.tolist(), strict=True)) == {
        place: weight for place, weight in plain.weights.items() if weight
    }
    assert dict(zip(content.keys.tolist(), content.importances.tolist(), strict=True)) == plain.importances


WORKOUT = """
from tests.engine.hostile import hostile
from tests.engine.samples import cleaned, labelled, tickets
from worker import Classifier
from worker.engine.characters import KEPT_KINDS, Rules
from worker.engine.cleaning import clean_with_origins
from worker.engine.texts import pack
for text in hostile(1500):  # One at a time, so that none has another's room to spare.
    for rules in KEPT_KINDS:
        print(ascii(cleaned(text, rules)), clean_with_origins(pack([text]), Rules(rules))[1].sum())
texts, labels = labelled(600, 40)
model = Classifier.train(texts[:300], labels[:300])
model.learn(texts[300:] + ["<b>新</b> &amp; ก", "a" * 70000], labels[300:] + ["new", "new"])
model.learn(texts[:20], labels[1:21])
print(Classifier.train(*labelled(1000, length=4)).labels)
few = Classifier.train(*tickets())
few.learn(tickets()[0] * 4, (tickets()[1] + ["new"]) * 3 + labels[:9])
print(few.explain("中文 " * 700 + "invoice").label, few.explain("the invoice pssaword").spans[0][:2])
several = Classifier.empty(multi_label=True)
several.learn(texts[:90], [[], *zip(labels[:89], labels[1:90])])
odd = ["", "a", b"\\xff\\xf0", "㍿" * 99, "<a b='", "&#", "A/b/c", "x " * 400000]
for one in model, few, several, Classifier.load("builtin:language"):
    print(one.fingerprint, [guess.label for guess in one.predict(odd + texts[:5], min_confidence=0, top=3)])
"""


def test_any_processor_learns_the_same_and_no_index_is_out_of_bounds(tmp_path):
    def run(**environment):
        command = [sys.executable, "-c", WORKOUT]
        return subprocess.check_output(command, env=os.environ | environment, text=True)

    assert run(NUMBA_BOUNDSCHECK="1", NUMBA_CPU_NAME="generic", NUMBA_CACHE_DIR=str(tmp_path)) == run()
