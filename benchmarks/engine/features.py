"""Each feature through the API and the commands, at a usual size and at ten times that."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks.corpora import read, read_single
from benchmarks.engine.measuring import microseconds
from worker import Classifier
from worker.engine.texts import TextBatch

COMMAND = [sys.executable, "-m", "worker"]


def _with_labels(corpora, count):
    """agnews has too few labels, so these are a text's newsgroup and its place in it."""
    texts, labels = read_single(corpora / "20news/train.jsonl.gz")
    groups = sorted(set(labels))
    numbers = [(groups.index(label) + 20 * i) % count for i, label in enumerate(labels)]
    return Classifier.train([text[:400] for text in texts], map(str, numbers))


def api(corpora):
    train, (texts, _) = read_single(corpora / "agnews/train.jsonl.gz"), read(corpora / "agnews/test.jsonl.gz")
    model, language = Classifier.train(*train), Classifier.load("builtin:language")
    chinese = Classifier.train(*read_single(corpora / "thucnews-zh/train.jsonl.gz"))
    several = Classifier.train(*read(corpora / "reuters/train.jsonl.gz"), multi_label=True)
    support = Classifier.load("builtin:support")
    sentences = zip(*read_single(corpora / "lang-test/sentences.jsonl.gz"), strict=True)
    non_latin = [
        text for text, label in sentences if label in ("ru", "ar", "hi", "th", "ja", "ko", "el", "ta")
    ]

    def two_models(texts):
        batch = TextBatch(texts)
        return model.predict(batch), support.predict(batch)

    cases = {
        "`refined`, agnews": (model.predict, texts),
        "the same, two threads": (partial(model.predict, threads=2), texts),
        "the same, read as a list": (lambda texts: list(model.predict(texts)), texts),
        "the same, one call a text": (
            lambda texts: [model.predict([text])[0] for text in texts],
            texts[:500],
        ),
        "the same, 100 KB texts": (
            model.predict,
            [" ".join(texts[i : i + 425]) for i in range(0, 4250, 425)],
        ),
        "the same and `builtin:support`, one batch": (two_models, texts),
        "`chi2`": (Classifier.train(*train, method="chi2").predict, texts),
        "`rank`": (Classifier.train(*train, method="rank").predict, texts),
        **{
            f"{count:,} labels": (_with_labels(corpora, count).predict, texts) for count in (2, 20, 100, 1000)
        },
        "multi-label, 90 labels": (several.predict, texts),
        "Chinese headlines": (chinese.predict, read(corpora / "thucnews-zh/test.jsonl.gz")[0]),
        "`builtin:language`, agnews": (language.predict, texts),
        "`builtin:language`, other scripts": (language.predict, non_latin),
    }
    for name, (function, own) in cases.items():
        usual, tenfold = microseconds((function, own), (function, own * 10))
        yield {
            "Case": name,
            "Texts": len(own),
            "µs a text": f"{usual:.2f}",
            "With ten times as many": f"{tenfold:.2f}",
        }


def _seconds(arguments, rounds=3, **environment):
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        subprocess.run([*COMMAND, *arguments], check=True, capture_output=True, env=os.environ | environment)
        times.append(time.perf_counter() - start)
    return f"{statistics.median(times):.2f}"


def commands(corpora):
    texts, labels = read_single(corpora / "agnews/test.jsonl.gz")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model, other, one = folder / "model.ngm", folder / "other.ngm", folder / "one.txt"
        one.write_text("Guten Morgen\n")
        first_result = ["classify", one, "--model", "builtin:language"]
        yield {"Command": "`--help`", "Seconds": _seconds(["--help"], 7)}
        yield {"Command": "`classify`, one line", "Seconds": _seconds(first_result)}
        cold = _seconds(first_result, 1, NUMBA_CACHE_DIR=str(folder / "cache"))
        yield {"Command": "the same, with nothing compiled", "Seconds": cold}
        for copies in 1, 10:
            data = folder / f"{copies}.jsonl"
            records = (
                {"text": f"{text} {copy}", "label": label}
                for copy in range(copies)
                for text, label in zip(texts, labels, strict=True)
            )
            data.write_text("".join(json.dumps(record) + "\n" for record in records))
            for arguments in (
                ["train", data, "--output", model],
                ["classify", data, "--model", model],
                ["evaluate", data, "--model", model],
                ["learn", data, "--model", model, "--output", other],
            ):
                yield {
                    "Command": f"`{arguments[0]}`, {len(texts) * copies:,} texts",
                    "Seconds": _seconds(arguments, 1),
                }
