"""One to ten examples a label, beside a small transformer. Each figure is the mean of three draws."""

import random
from collections import defaultdict
from functools import partial

import numpy as np

from benchmarks.corpora import read_single
from benchmarks.engine import peers
from benchmarks.engine.measuring import calibration_error, microseconds, right
from benchmarks.engine.scope import learned, trained

SETS = ["banking77", "clinc150", "agnews", "20news"]
LANGUAGES = ["en", "es", "fr", "id", "ko", "pl", "vi"]
LACKING = "yo"
DRAWS, TEST_TEXTS = 3, 1000


def draws(labels, each):
    """The places of so many examples of every label, in a random order."""
    places = defaultdict(list)
    for place, label in enumerate(labels):
        places[label].append(place)
    for chance in map(random.Random, range(DRAWS)):
        chosen = [place for label in sorted(places) for place in chance.sample(places[label], each)]
        yield chance.sample(chosen, len(chosen))


def at(places, *columns):
    return [[column[place] for place in places] for column in columns]


def parts(corpora, name):
    train, test = (read_single(corpora / name / f"{part}.jsonl.gz") for part in ("train", "test"))
    return train, at(random.Random(0).sample(range(len(test[0])), TEST_TEXTS), *test)


def numbered(texts, labels, test_texts, test_labels):
    """With labels whose names say nothing."""
    numbers = {label: f"label {number}" for number, label in enumerate(sorted(set(labels)))}
    model = trained(texts, [numbers[label] for label in labels])
    return right(model, test_texts, [numbers[label] for label in test_labels])[0].mean()


def figures(examples, test):
    model = trained(*examples)
    is_right, confidence = right(model, *test)
    return {
        "Trained": is_right.mean(),
        "Learned": right(learned(*examples), *test)[0].mean(),
        "Labels numbered": numbered(*examples, *test),
        "Answered by default": np.mean(model.predict(test[0]).label_index >= 0),
        "Calibration error": calibration_error(is_right, confidence),
    }


def mean(rows):
    return {name: np.mean([row[name] for row in rows]) for name in rows[0]}


def shown(row):
    return {name: f"{value:.3f}" for name, value in row.items()}


def accuracy(corpora):
    transformer, sets = peers.Transformer(), {name: parts(corpora, name) for name in SETS}
    asked = {name: transformer.embed(test[0]) for name, (_, test) in sets.items()}
    for each in 1, 3, 10:
        means = []
        for name, (train, test) in sets.items():
            rows = []
            for examples in (at(places, *train) for places in draws(train[1], each)):
                theirs = transformer.train(*examples).score(asked[name], test[1])
                rows.append({"MiniLM": theirs} | figures(examples, test))
            means.append(mean(rows))
            if each == 10:
                yield {"Examples a label": each, "Set": name} | shown(means[-1])
        yield {"Examples a label": each, "Set": "mean"} | shown(mean(means))


def languages(corpora):
    """Ten examples a label. sib200 has the same sentences in each language, and those not drawn are asked."""
    sets = {name: read_single(corpora / f"sib200/{name}.jsonl.gz") for name in [*LANGUAGES, LACKING]}
    chosen = list(draws(sets["en"][1], 10))
    rests = [sorted(set(range(len(sets["en"][1]))) - set(places)) for places in chosen]

    def across(pairs):
        splits = list(zip(chosen, rests, strict=True))
        return [
            figures(at(own, *sets[taught]), at(rest, *sets[asked]))
            for taught, asked in pairs
            for own, rest in splits
        ]

    train, test = parts(corpora, "thucnews-zh")
    for name, rows in [
        (f"sib200: {', '.join(LANGUAGES)}", across((name, name) for name in LANGUAGES)),
        ("sib200: taught in en, asked in the other six", across(("en", name) for name in LANGUAGES[1:])),
        (f"sib200: {LACKING}", across([(LACKING, LACKING)])),
        ("thucnews-zh", [figures(at(places, *train), test) for places in draws(train[1], 10)]),
    ]:
        yield {"Set": name} | shown(mean(rows))


def speed(corpora):
    """With ten examples a label. The transformer is timed on a sample."""
    transformer = peers.Transformer()
    for name in [*SETS, "thucnews-zh"]:
        train, (texts, _) = (read_single(corpora / name / f"{part}.jsonl.gz") for part in ("train", "test"))
        examples, labels = at(next(draws(train[1], 10)), *train)
        fasttext = peers.train_fasttext(peers.prepared(examples), labels, "words")
        ours, *theirs = microseconds(
            (trained(examples, labels).predict, texts),
            (fasttext.predict, peers.prepared(texts)),
            (
                partial(transformer.predict, transformer.train(examples, labels)),
                random.Random(0).sample(texts, 64),
            ),
        )
        yield {
            "Set": name,
            "µs a text": f"{ours:.2f}",
            "fastText µs": f"{theirs[0]:.2f}",
            "Times as fast": f"{theirs[0] / ours:.1f}",
            "MiniLM µs": f"{theirs[1]:,.0f}",
            "Times as fast as that": f"{theirs[1] / ours:,.0f}",
        }
