"""fastText and LinearSVC, set up as well as we know how."""

import re
import tempfile

import fasttext
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

FASTTEXT_SETTINGS = {"words": {}, "word pairs": {"wordNgrams": 2}, "subwords": {"minn": 3, "maxn": 5}}


def prepared(texts):
    """Lower-case words, and a space around each Chinese character."""
    return [" ".join(re.findall(r"[\u4e00-\u9fff]|[^\W\u4e00-\u9fff]+", text.lower())) for text in texts]


def train_fasttext(prepared_texts, labels, setting):
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        lines = [f"__label__{label} {text}\n" for text, label in zip(prepared_texts, labels, strict=True)]
        file.writelines(sorted(lines, key=hash))  # It does not shuffle, and learns badly from a sorted file.
        file.flush()
        # With fewer than about ten threads it leaves part of its weights unset, and can end in NaN.
        options = {"dim": 32, "epoch": 50, "lr": 0.5, "thread": 12, "verbose": 0}
        return fasttext.train_supervised(file.name, **options, **FASTTEXT_SETTINGS[setting])


def fasttext_labels(model, prepared_texts):
    return [labels[0].removeprefix("__label__") for labels in model.predict(prepared_texts)[0]]


def train_svm(texts, labels, is_chinese=False):
    ngrams = TfidfVectorizer(
        analyzer="char_wb", ngram_range=(1, 3) if is_chinese else (2, 5), sublinear_tf=True
    )
    return make_pipeline(ngrams, LinearSVC(random_state=0)).fit(texts, labels)
