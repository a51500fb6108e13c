"""chi2 and rank beside their papers and fastText: python -m benchmarks.published CORPORA [TABLE...]

Run it where both this project and benchmarks/peers.txt are installed.
"""

import argparse
import statistics
import threading
import time
from itertools import cycle, islice, product
from pathlib import Path

import numpy as np
from sklearn.metrics import f1_score

from benchmarks.corpora import TOPIC_SETS, read, read_single
from benchmarks.engine import peers
from benchmarks.engine.measuring import calibration_error, cpu_seconds, microseconds, right
from worker import Classifier

METHODS = "chi2", "rank"
FINGERPRINTS = Path("/usr/share/libexttextcat")  # Debian's libexttextcat-data.
CATEGORIES = {
    "reuters": "earn acq money-fx grain crude trade interest wheat ship corn",
    "20news": "alt.atheism misc.forsale rec.autos rec.motorcycles rec.sport.baseball sci.electronics sci.med "
    "soc.religion.christian talk.politics.mideast sci.crypt",
}
LENGTHS = {"n=2": [2], "n=3": [3], "n=4": [4], "n=5": [5], "n=2–5": [2, 3, 4, 5]}
# The F1 that Elberrichi and Aljohar report, by profile size and then in the order of LENGTHS.
PAPER = {
    "reuters": {
        100: [0.447, 0.649, 0.698, 0.709, 0.689],
        200: [0.451, 0.648, 0.705, 0.707, 0.701],
        400: [0.451, 0.652, 0.702, 0.704, 0.706],
        600: [0.451, 0.654, 0.699, 0.703, 0.706],
        800: [0.451, 0.653, 0.698, 0.703, 0.706],
        1200: [0.451, 0.653, 0.698, 0.703, 0.698],
    },
    "20news": {
        100: [0.386, 0.705, 0.769, 0.786, 0.747],
        200: [0.394, 0.726, 0.791, 0.805, 0.779],
        400: [0.394, 0.734, 0.817, 0.824, 0.804],
        600: [0.394, 0.736, 0.825, 0.830, 0.821],
        800: [0.394, 0.736, 0.829, 0.835, 0.830],
        1200: [0.394, 0.736, 0.829, 0.835, 0.834],
    },
}


def paper_split(corpora, name):
    """The paper's ten categories. A text counts once for each of them that it has."""
    for part in "train", "test":
        examples = zip(*read(corpora / name / f"{part}.jsonl.gz"), strict=True)
        kept = CATEGORIES[name].split()
        yield list(zip(*[(text, one) for text, own in examples for one in own if one in kept], strict=True))


def f1(model, test, average="macro"):
    guesses = [one.label or "" for one in model.predict(test[0], min_confidence=0)]
    return f1_score(test[1], guesses, labels=model.labels, average=average, zero_division=0)


def paper_table(corpora, name):
    """Each cell is the paper's F1, our macro-F1, and ours with --idf weighted."""
    train, test = paper_split(corpora, name)
    for size, theirs in PAPER[name].items():
        row = {"K": size}
        for (heading, ngrams), published in zip(LENGTHS.items(), theirs, strict=True):
            options = {"method": "chi2", "ngrams": ngrams, "profile_size": size}
            ours = (
                f1(Classifier.train(*train, **options, idf=idf), test) for idf in ("categories", "weighted")
            )
            row[heading] = " / ".join(f"{value:.3f}".removeprefix("0") for value in (published, *ours))
        yield row


def weightings(corpora):
    """At n=5 and K=1200, and `refined` with no options."""
    variants = {
        f"chi2 --idf {idf}": {"method": "chi2", "ngrams": [5], "profile_size": 1200, "idf": idf}
        for idf in ("categories", "printed", "weighted")
    }
    splits = {name: list(paper_split(corpora, name)) for name in CATEGORIES}
    for variant, options in (variants | {"refined": {}}).items():
        row = {"Method": variant}
        for name, (train, test) in splits.items():
            model = Classifier.train(*train, **options)
            row |= {f"{name} {average}": f"{f1(model, test, average):.3f}" for average in ("macro", "micro")}
            if name == "reuters":
                by_label = dict(zip(model.labels, f1(model, test, None), strict=True))
                alike = np.mean([by_label.pop(label) for label in ("grain", "wheat", "corn")])
                row |= {
                    "grain, wheat, corn": f"{alike:.3f}",
                    "other seven": f"{np.mean([*by_label.values()]):.3f}",
                }
        yield row


def languages(corpora):
    """`rank` on the sentences of lang-test, with their languages as the candidates."""
    test = read_single(corpora / "lang-test/sentences.jsonl.gz")
    train = _having(read_single(corpora / "lang-train/train.jsonl.gz"), set(test[1]))
    for size in 300, 3000:
        yield _language_row(
            f"lang-train, K={size}", Classifier.train(*train, method="rank", profile_size=size), test
        )
    if FINGERPRINTS.is_dir():
        model = Classifier.from_textcat([FINGERPRINTS])
        yield _language_row("libexttextcat-data", model, _having(test, set(model.labels)))


def _having(examples, labels):
    return list(
        map(list, zip(*[one for one in zip(*examples, strict=True) if one[1] in labels], strict=True))
    )


def _language_row(name, model, test):
    is_right, confidence = right(model, *test)
    return {
        "Profiles": name,
        "Candidates": len(model.labels),
        "Languages tested": len(set(test[1])),
        "Accuracy": f"{is_right.mean():.3f}",
        "Calibration error": f"{calibration_error(is_right, confidence):.3f}",
        "µs a sentence": f"{microseconds((model.predict, test[0][::10]))[0]:.1f}",
    }


def defaults(corpora):
    """With no options. fastText has its fastest setting, and is timed without and with preparing the text."""
    for name in TOPIC_SETS:
        train, (texts, labels) = (
            read_single(corpora / name / f"{part}.jsonl.gz") for part in ("train", "test")
        )
        row, sample = {"Set": name}, texts[::3]
        for method in METHODS:
            model = Classifier.train(*train, method=method)
            is_right, confidence = right(model, texts, labels)
            row[method] = f"{is_right.mean():.3f}"
            row[f"{method} error"] = f"{calibration_error(is_right, confidence):.3f}"
            row[f"{method} µs"] = f"{microseconds((model.predict, sample))[0]:.1f}"
        fasttext = peers.train_fasttext(peers.prepared(train[0][::5]), train[1][::5], "words")
        scoring, preparing = microseconds(
            (fasttext.predict, peers.prepared(sample)), (peers.prepared, sample)
        )
        yield row | {"fastText µs": f"{scoring:.1f} + {preparing:.1f}"}


def learning(corpora):
    """Models of several sizes learn agnews's texts, under their own labels, while another thread tags."""
    texts = read(corpora / "agnews/test.jsonl.gz")[0]
    for name, method in product(["agnews", "20news", "clinc150"], METHODS):
        train = read_single(corpora / name / "train.jsonl.gz")
        Classifier.train(train[0][::50], train[1][::50], method=method).learn(
            texts[:9], train[1][:9]
        )  # Compiles.
        seconds, model = cpu_seconds(
            lambda train=train, method=method: Classifier.train(*train, method=method)
        )
        megabytes = len(model.to_bytes()) / 1e6, model.info().memory_bytes / 1e6
        labels = list(islice(cycle(model.labels), len(texts)))
        delays = []
        for text, label in zip(texts[:21], labels, strict=False):
            start = time.perf_counter()
            model.learn([text], [label])
            model.predict([text])
            delays.append(time.perf_counter() - start)
        yield {
            "Model": f"{method}, {name}",
            "Training, s": f"{seconds:.1f}",
            "File, MB": f"{megabytes[0]:.1f}",
            "Memory, MB": f"{megabytes[1]:.0f}",
            "Learn one, then tag it, ms": f"{statistics.median(delays) * 1e3:.0f}",
            **_flood(model, texts[21:], labels[21:]),
        }


def _flood(model, texts, labels):
    learner = threading.Thread(target=model.learn, args=(texts, labels))
    start, tagged = time.perf_counter(), 0
    learner.start()
    while learner.is_alive():
        tagged += len(model.predict(texts[:1000]))
    seconds = time.perf_counter() - start
    return {
        "Learned a second": f"{len(texts) / seconds:,.0f}",
        "Tagged meanwhile": f"{tagged / seconds:,.0f}",
    }


TABLES = {
    "reuters": lambda corpora: paper_table(corpora, "reuters"),
    "20news": lambda corpora: paper_table(corpora, "20news"),
    "weightings": weightings,
    "languages": languages,
    "defaults": defaults,
    "learning": learning,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("tables", nargs="*", help=f"of {', '.join(TABLES)}; all by default")
    arguments = parser.parse_args()
    for table in arguments.tables or TABLES:
        rows = list(TABLES[table](arguments.corpora))
        lines = [rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows)]
        print(f"\n## {table}\n", *(f"| {' | '.join(map(str, line))} |" for line in lines), sep="\n")
