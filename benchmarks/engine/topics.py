"""The default method on topic and intent sets."""

import random
import subprocess
import sys
import tempfile
from functools import partial

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

from benchmarks.corpora import TOPIC_SETS, read, read_single
from benchmarks.engine import peers
from benchmarks.engine.measuring import calibration_error, cpu_seconds, microseconds, right
from worker import Classifier


def accuracy_and_speed(corpora):
    """fastText is given its most accurate setting for accuracy, and its fastest for speed."""
    accuracies = []
    for name in TOPIC_SETS:
        train, (texts, labels) = (
            read_single(corpora / name / f"{part}.jsonl.gz") for part in ("train", "test")
        )
        model, prepared = Classifier.train(*train), peers.prepared(texts)
        is_right, confidence = right(model, texts, labels)
        # Subwords take minutes to train on the long texts, and are less accurate there.
        settings = list(peers.FASTTEXT_SETTINGS)[: 2 if name in ("20news", "r8") else 3]
        fasttexts = [
            peers.train_fasttext(peers.prepared(train[0]), train[1], setting) for setting in settings
        ]
        fasttext = max(np.mean(np.array(peers.fasttext_labels(one, prepared)) == labels) for one in fasttexts)
        svm = peers.train_svm(*train, is_chinese=name.endswith("zh")).score(texts, labels)
        ours, theirs = microseconds((model.predict, texts), (fasttexts[0].predict, prepared))
        accuracies.append((is_right.mean(), fasttext, svm))
        yield {
            "Set": name,
            **_accuracies(accuracies[-1]),
            "Calibration error": f"{calibration_error(is_right, confidence):.3f}",
            "µs a text": f"{ours:.2f}",
            "fastText µs": f"{theirs:.2f}",
            "Times as fast": f"{theirs / ours:.1f}",
        }
    yield {"Set": "mean", **_accuracies(np.mean(accuracies, axis=0))}


def _accuracies(values):
    return {
        name: f"{value:.4f}"
        for name, value in zip(["Accuracy", "fastText", "LinearSVC"], values, strict=True)
    }


def abstention(corpora):
    """On clinc150, at the threshold that turns away 5% of the texts that are in scope."""
    train = read_single(corpora / "clinc150/train.jsonl.gz")
    inside, outside = (read(corpora / f"clinc150/{part}.jsonl.gz")[0] for part in ("test", "out-of-scope"))
    model, svm = Classifier.train(*train), peers.train_svm(*train)
    for name, sureness in [
        ("ngram-worker", lambda texts: model.predict(texts).confidence),
        ("LinearSVC", lambda texts: svm.decision_function(texts).max(axis=1)),
    ]:
        refused = np.mean(sureness(outside) < np.quantile(sureness(inside), 0.05))
        yield {"Classifier": name, "Out-of-scope texts refused": f"{refused:.3f}"}


def multi_label(corpora):
    train, (texts, labels) = (read(corpora / f"reuters/{part}.jsonl.gz") for part in ("train", "test"))
    table = MultiLabelBinarizer().fit(train[1])
    ours = table.transform([one.labels for one in Classifier.train(*train, multi_label=True).predict(texts)])
    svm = make_pipeline(TfidfVectorizer(sublinear_tf=True), OneVsRestClassifier(LinearSVC(random_state=0)))
    for name, chosen in (
        ("ngram-worker", ours),
        ("LinearSVC", svm.fit(train[0], table.transform(train[1])).predict(texts)),
    ):
        scores = {
            f"{how}-F1": f1_score(table.transform(labels), chosen, average=how, zero_division=0)
            for how in ("micro", "macro")
        }
        yield {"Classifier": name} | {how: f"{score:.3f}" for how, score in scores.items()}


def training(corpora):
    """On 20news. The tenfold set is ten variants of each text, each with a tenth of its words changed."""
    path = corpora / "20news/train.jsonl.gz"
    texts, labels = read_single(path)
    Classifier.train(texts[:2000], labels[:2000])  # Loads the kernels.
    shuffler = random.Random(0)
    tenfold = [
        " ".join(word + str(copy) if shuffler.random() < 0.1 else word for word in text.split())
        for copy in range(10)
        for text in texts
    ]
    for name, train in [
        ("ngram-worker", partial(Classifier.train, texts, labels)),
        ("ngram-worker, ten times the data", partial(Classifier.train, tenfold, labels * 10)),
        ("fastText, words", partial(peers.train_fasttext, peers.prepared(texts), labels, "words")),
        ("fastText, word pairs", partial(peers.train_fasttext, peers.prepared(texts), labels, "word pairs")),
    ]:
        yield {"Training": name, "Cost": f"{cpu_seconds(train)[0]:.1f} s of CPU"}
    with tempfile.TemporaryDirectory() as folder:
        measured = "import resource, subprocess, sys; subprocess.check_output(sys.argv[1:]); "
        measured += "usage = resource.getrusage(resource.RUSAGE_CHILDREN); "
        measured += "print(f'{usage.ru_utime + usage.ru_stime:.1f} s of CPU, {usage.ru_maxrss >> 10} MB')"
        command = [sys.executable, "-m", "worker", "train", path, "--output", f"{folder}/model.ngm"]
        cost = subprocess.check_output([sys.executable, "-c", measured, *command], text=True).strip()
    yield {"Training": "`ngram-worker train`, start-up and files included", "Cost": cost}
