"""fastText, LinearSVC and a small transformer, set up as well as we know how."""

import re
import tempfile
import warnings

import fasttext
import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from tokenizers import Tokenizer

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


class Transformer:
    """all-MiniLM-L6-v2 as int8 ONNX on one thread, and logistic regression. It is downloaded on first use."""

    def __init__(self):
        names = "tokenizer.json", "onnx/model_quantized.onnx"
        tokenizer, model = (hf_hub_download("Xenova/all-MiniLM-L6-v2", name) for name in names)
        self._tokenizer = Tokenizer.from_file(tokenizer)
        self._tokenizer.enable_truncation(256)
        self._tokenizer.no_padding()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(model, options)

    def embed(self, texts):
        """One at a time, so that none is padded."""
        vectors = []
        for text in texts:
            tokens = np.array([self._tokenizer.encode(text).ids])
            inputs = {
                "input_ids": tokens,
                "attention_mask": np.ones_like(tokens),
                "token_type_ids": 0 * tokens,
            }
            vectors.append(self._session.run(None, inputs)[0][0].mean(axis=0))
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def train(self, texts, labels):
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # Of one example a label.
            return LogisticRegression(C=10, max_iter=1000).fit(self.embed(texts), labels)

    def predict(self, regression, texts):
        return regression.predict(self.embed(texts))
