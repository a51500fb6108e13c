"""Learning one example at a time, on 20news."""

import random

import numpy as np

from benchmarks.corpora import read_single
from benchmarks.engine.measuring import calibration_error, cpu_seconds, right
from worker import Classifier

NEW_EXAMPLES = 100


def _shuffled(corpora):
    examples = list(zip(*read_single(corpora / "20news/train.jsonl.gz"), strict=True))
    random.Random(0).shuffle(examples)
    return examples, read_single(corpora / "20news/test.jsonl.gz")


def from_nothing(corpora):
    examples, test = _shuffled(corpora)
    for order, ordered in (
        ("shuffled", examples),
        ("sorted by label", sorted(examples, key=lambda one: one[1])),
    ):
        model = Classifier.empty()
        seconds, _ = cpu_seconds(
            lambda model=model, ordered=ordered: model.learn(*zip(*ordered, strict=True))
        )
        is_right, confidence = right(model, *test)
        yield {
            "Order": order,
            "Accuracy": f"{is_right.mean():.3f}",
            "Calibration error": f"{calibration_error(is_right, confidence):.3f}",
            "Examples a second": f"{len(examples) / seconds:,.0f}",
        }


def new_label(corpora):
    """Each newsgroup in turn is left out of training, and then taught by its examples alone."""
    examples, (texts, labels) = _shuffled(corpora)
    results = []
    for new in sorted(set(labels)):
        model = Classifier.train(*zip(*(one for one in examples if one[1] != new), strict=True))
        is_new = np.array(labels) == new
        before, _ = right(model, texts, labels)
        model.learn([text for text, label in examples if label == new][:NEW_EXAMPLES], [new] * NEW_EXAMPLES)
        after, _ = right(model, texts, labels)
        results.append((after[is_new].mean(), before[~is_new].mean() - after[~is_new].mean()))
        yield {
            "New label": new,
            "Its recall": f"{results[-1][0]:.3f}",
            "The others lose": f"{results[-1][1]:.3f}",
        }
    recall, loss = np.mean(results, axis=0)
    yield {"New label": "mean", "Its recall": f"{recall:.3f}", "The others lose": f"{loss:.3f}"}
