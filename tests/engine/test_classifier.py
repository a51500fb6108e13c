import doctest
import pickle
import random
from pathlib import Path

import numpy as np
import pytest

from tests.engine.samples import accuracy, labelled, tickets, words
from worker import Classifier
from worker.engine import classifier
from worker.engine.texts import TextBatch
from worker.errors import UsageError


@pytest.fixture(scope="module")
def model():
    return Classifier.train(*labelled(2000))


@pytest.fixture(scope="module")
def small():
    return Classifier.train(*tickets())


def test_the_docstring_example():
    assert doctest.testmod(classifier) == (0, 2)


def test_it_learns_the_labels(model):
    assert accuracy(model, *labelled(500, seed=1)) > 0.97


def test_order_does_not_change_the_bytes(model):
    examples = list(zip(*labelled(2000), strict=True))
    random.Random(1).shuffle(examples)
    assert Classifier.train(*zip(*examples, strict=True)).to_bytes() == model.to_bytes()


def test_batches_threads_bytes_and_single_texts_agree(model):
    texts = labelled(4000, seed=2)[0]
    together = model.predict(texts, top=3)
    assert together == model.predict([text.encode() for text in texts], top=3, threads=2)
    assert together == model.predict(TextBatch(np.array(texts)), top=3)
    assert together[:50] == [model.predict([text], top=3)[0] for text in texts[:50]]
    assert together[-1] == list(together)[-1]
    assert model.predict([]) == []


def test_confidence_is_calibrated():
    hard = Classifier.train(*labelled(4000, own_share=0.08))
    texts, labels = labelled(4000, seed=1, own_share=0.08)
    guesses = hard.predict(texts, min_confidence=0)
    right = np.array([guess.label for guess in guesses]) == labels
    assert 0.6 < right.mean() < 0.9
    bins = (guesses.confidence * 10).astype(int)
    assert np.abs(np.bincount(bins, right - guesses.confidence)).sum() / len(texts) < 0.04


def test_a_dozen_examples_are_usable(small):
    texts = [
        "refund my invoice please",
        "where is my parcel",
        "reset my password",
        "charged twice this month",
    ]
    assert [guess.label for guess in small.predict(texts)] == ["billing", "shipping", "login", "billing"]


@pytest.mark.parametrize(
    "text", ["xqzj vbnk wrtp", "Der Himmel ist heute blau", "今天天气很好", "lorem ipsum dolor sit amet"]
)
def test_nonsense_is_unfamiliar(small, model, text):
    for guess in small.predict([text])[0], model.predict([text])[0]:
        assert (guess.label, guess.reason) == (None, "unfamiliar")
        assert guess.confidence < 0.5
    assert small.predict([text], min_confidence=0)[0].label in small.labels


def test_abstentions_give_their_reason(small):
    assert {guess.reason for guess in small.predict(["", " \n", "?!", "<p></p>"], min_confidence=0)} == {
        "no_text"
    }
    tag = small.predict(["my parcel"], min_confidence=1)[0].as_tag()
    assert list(tag) == ["label", "reason", "confidence", "score", "model"]
    assert (tag["label"], tag["reason"], tag["model"]) == (None, "low_confidence", small.fingerprint)


def test_labels_narrow_the_candidates_and_top_lists_them(small):
    guess = small.predict(["refund the parcel"], labels=["LOGIN ", "shipping"], top=5, min_confidence=0)[0]
    assert [candidate.label for candidate in guess.top] == ["shipping", "login"]
    assert guess.top[0].confidence > guess.top[1].confidence
    assert sum(candidate.confidence for candidate in guess.top) <= 1
    with pytest.raises(UsageError, match="did you mean 'billing'"):
        small.predict(["a"], labels=["biling"])


def test_spellings_of_a_label_are_one_under_the_commonest():
    model = Classifier.train(["a", "b", "c", "d"], [" Billing", "billing", "Billing ", "bug"])
    assert model.labels == ("Billing", "bug")


def test_scripts_without_spaces_need_no_options():
    model = Classifier.train(
        [
            "股票市场今天大涨",
            "银行利率下调股票",
            "足球比赛昨晚结束",
            "篮球比赛冠军",
            "ฟุตบอลทีมชาติชนะ",
            "ตลาดหุ้นปิดบวก",
        ],
        ["money", "money", "sport", "sport", "sport", "money"],
    )
    guesses = model.predict(["股票下跌", "比赛开始", "นักฟุตบอล", "ราคาหุ้น"], min_confidence=0)
    assert [guess.label for guess in guesses] == ["money", "sport", "sport", "money"]


def test_ngrams_inside_words_are_chosen_when_they_help():
    chooser = random.Random(0)

    def example(i):
        return "".join(chooser.choices("abcdefgh", k=12)) + ["xyz", "zyx"][i % 2] + "hgfe", "ab"[i % 2]

    examples = [example(i) for i in range(1600)]
    model = Classifier.train(*zip(*examples[:1400], strict=True))
    assert accuracy(model, *zip(*examples[1400:], strict=True)) > 0.95


def test_a_rare_label_is_not_drowned():
    texts, labels = labelled(4000, 2)
    kept = [i for i in range(4000) if i % 2 == 0 or i < 80]
    model = Classifier.train([texts[i] for i in kept], [labels[i] for i in kept])
    rare = labelled(400, 2, seed=1)[0][1::2]
    assert accuracy(model, rare, ["label 1"] * 200) > 0.85


def test_a_thousand_labels_take_little_memory():
    model = Classifier.train(*labelled(4000, 1000, own_share=0.9))
    assert accuracy(model, *labelled(1000, 1000, seed=1, own_share=0.9)) > 0.9
    assert model.info().memory_bytes < 40e6


def test_multi_label():
    def examples(seed):
        chooser = random.Random(seed)
        chosen = [sorted(chooser.sample("abcde", chooser.randint(0, 3))) for _ in range(1000)]
        parts = [
            [
                *chooser.choices(words("common", 99), k=8),
                *(word for label in own for word in chooser.choices(words(label, 20), k=4)),
            ]
            for own in chosen
        ]
        return [" ".join(part) for part in parts], chosen

    model = Classifier.train(*examples(0), multi_label=True)
    texts, labels = examples(1)
    guesses = model.predict(texts)
    assert np.mean([sorted(guess.labels) == own for guess, own in zip(guesses, labels, strict=True)]) > 0.95
    assert guesses.chosen.sum(axis=1).tolist() == [len(guess.labels) for guess in guesses]


@pytest.mark.parametrize(
    ("texts", "labels", "options", "message"),
    [
        ([], [], {}, "no examples"),
        (["a"], ["x", "y"], {}, "1 texts and 2 labels"),
        (["a", "b"], ["x", "X"], {}, "at least two labels"),
        (["a", "b"], ["x", ["y", "z"]], {}, "example 2: .*--multi-label"),
        (["a", "b"], ["x", " "], {}, "example 2: a label is empty"),
        (["a", "b"], ["x", 1], {}, "must be text"),
        (["a", "b"], ["x", "y" * 201], {}, "limit is 200"),
        (["a"] * 1001, list(map(str, range(1001))), {}, "limit is 1,000"),
        (["", "?"], ["x", "y"], {}, "any text"),
        (["a", "b"], ["x", "y"], {"method": "svm"}, "refined, chi2, rank"),
        (["a", "b"], ["x", "y"], {"ngrams": [0]}, "from 1 to 16"),
        (["a", "b"], ["x", "y"], {"profile_size": 5}, "chi2 and rank"),
    ],
)
def test_bad_training_input_names_its_cause(texts, labels, options, message):
    with pytest.raises(UsageError, match=message):
        Classifier.train(texts, labels, **options)


def test_one_text_in_place_of_a_list_is_refused(small):
    with pytest.raises(UsageError, match="list of texts"):
        small.predict("where is my parcel")


def test_progress_rises_to_one():
    seen = []
    Classifier.train(*tickets(), progress=lambda _, fraction: seen.append(fraction))
    assert seen == sorted(seen)
    assert (seen[0], seen[-1]) == (0, 1)


def test_explain_points_at_the_original_text(small):
    text = "Éh, <b>REFUND</b> the invoice, not the parcel"
    explanation = small.explain(text)
    weights = {text[start:end]: weight for start, end, weight in explanation.spans}
    assert (explanation.label, explanation.rival) == ("billing", "shipping")
    assert min(weights["REFUND"], weights["invoice"]) > 0 > weights["parcel"]
    assert small.explain("").spans == []


def test_info_names_leading_ngrams_and_the_nearest_profiles():
    texts, labels = tickets()
    model = Classifier.train([*texts, "password reset", "account password"], [*labels, "reset", "reset"])
    info = model.info()
    assert [(profile.label, profile.examples) for profile in info.profiles][:2] == [
        ("billing", 4),
        ("login", 4),
    ]
    assert any("invo" in gram for gram in info.profiles[0].leading)
    assert info.nearest[0][:2] == ("login", "reset")


def test_a_model_can_be_sent_to_another_process(small):
    assert pickle.loads(pickle.dumps(small)).fingerprint == small.fingerprint


def test_the_example_in_the_docs():
    result = doctest.testfile(str(Path(__file__).parents[2] / "docs/python.md"), module_relative=False)
    assert (result.failed, result.attempted) == (0, 6)
