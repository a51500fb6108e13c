from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.engine.samples import accuracy, labelled, tickets
from worker import Classifier
from worker.engine import lessons
from worker.engine.refined import memory, weights
from worker.errors import ModelError, UsageError


def outcomes(learned):
    return [lesson.outcome for lesson in learned]


def test_an_empty_model_abstains_until_it_has_two_labels():
    model = Classifier.empty()
    assert model.predict(["my parcel"], min_confidence=0)[0].reason == "unfamiliar"
    model.learn(["where is my parcel"], ["shipping"])
    assert model.predict(["my parcel"], min_confidence=0)[0].reason == "unfamiliar"
    model.learn(["refund the invoice"], ["billing"])
    assert [guess.label for guess in model.predict(["my parcel", "an invoice"])] == ["shipping", "billing"]


@pytest.mark.parametrize("small_limits", [False, True])
def test_the_bytes_depend_only_on_the_examples_and_their_order(monkeypatch, small_limits):
    if small_limits:
        monkeypatch.setattr(weights, "LEARNING_LIMITS", weights.Limits(3000, 20_000))
        monkeypatch.setattr(memory, "MAX_EXAMPLES", 100)
        monkeypatch.setattr(lessons, "REMEMBERED_IDS", 500)
    texts, labels = labelled(900, 37)
    ids = [str(i % 451) for i in range(900)]
    whole, cut = Classifier.empty(), Classifier.empty()
    expected, learned = whole.learn(texts, labels, ids), []
    for start, end in [(0, 1), (1, 2), (2, 301), (301, 308), (308, 900)]:
        learned += cut.learn(texts[start:end], labels[start:end], ids[start:end])
        cut = Classifier.from_bytes(cut.to_bytes()).copy()
    assert learned == expected
    assert (cut.fingerprint, cut.to_bytes()) == (whole.fingerprint, whole.to_bytes())
    if small_limits:
        assert whole.info().ngram_count < 3200
        assert whole.info().settings["remembered examples"] == 100


def test_a_repeat_counts_once_and_the_latest_label_wins():
    model = Classifier.train(*tickets())
    text = "the voucher code was not accepted"
    assert outcomes(model.learn([text], ["login"], ["t-1"])) == ["learned"]
    before = model.to_bytes()
    assert outcomes(model.learn([text], ["Login "], ["t-1"])) == ["repeat"]
    assert model.to_bytes() == before
    assert model.learn([text], ["shipping"], ["t-1"]) == [("corrected", False, None)]
    assert model.predict([text])[0].label == "shipping"
    assert [profile.examples for profile in model.info().profiles] == [4, 4, 5]
    assert outcomes(model.learn([text, text], ["billing"] * 2)) == ["learned", "repeat"]


def test_examples_sorted_by_label_are_not_forgotten():
    examples = sorted(zip(*labelled(2000, 10), strict=True), key=lambda example: example[1])
    model = Classifier.empty()
    model.learn(*zip(*examples, strict=True))
    assert accuracy(model, *labelled(1000, 10, seed=1)) > 0.93


def test_a_label_is_added_by_its_own_examples_alone():
    examples = list(zip(*labelled(3000, 10), strict=True))
    model = Classifier.train(*zip(*(one for one in examples if one[1] != "label 9"), strict=True))
    model.learn([text for text, label in examples if label == "label 9"][:100], ["label 9"] * 100)
    texts, labels = labelled(1000, 10, seed=1)
    assert accuracy(model, texts[9::10], labels[9::10]) > 0.95
    assert accuracy(model, texts, labels) > 0.95


def test_confidence_follows_learning_and_survives_a_diet_of_mistakes():
    model = Classifier.empty()
    model.learn(*labelled(4000, own_share=0.1))
    texts, labels = labelled(2000, seed=1, own_share=0.1)

    def overconfidence():
        return model.predict(texts).confidence.mean() - accuracy(model, texts, labels)

    assert abs(overconfidence()) < 0.05
    more, truths = labelled(6000, seed=2, own_share=0.1)
    wrong = np.flatnonzero(
        np.array([guess.label for guess in model.predict(more, min_confidence=0)]) != truths
    )
    model.learn([more[i] for i in wrong], [truths[i] for i in wrong])
    assert abs(overconfidence()) < 0.08


def test_a_bad_example_stops_everything_or_is_refused_alone():
    model = Classifier.train(*tickets())
    before = model.fingerprint
    texts, labels = ["a gift card", "a voucher", "?"], ["gifts", ["one", "two"], "gifts"]
    with pytest.raises(UsageError, match="example 2"):
        model.learn(texts, labels)
    assert (model.fingerprint, len(model.labels)) == (before, 3)
    assert outcomes(model.learn(texts, labels, strict=False)) == ["learned", "refused", "refused"]


def test_the_thousand_and_first_label_is_refused():
    model = Classifier.empty()
    learned = model.learn([f"word{i}" for i in range(1001)], map(str, range(1001)), strict=False)
    assert outcomes(learned) == ["learned"] * 1000 + ["refused"]
    assert "limit is 1,000" in learned[-1].cause
    assert model.predict(["word777"], min_confidence=0)[0].label == "777"


def test_a_model_from_an_unknown_learner_classifies_but_does_not_learn():
    model = Classifier.train(*tickets())
    model._profiles.learner_version = 99
    loaded = Classifier.from_bytes(model.to_bytes())
    assert loaded.predict(["my parcel"])[0].label == "shipping"
    with pytest.raises(ModelError, match="version 99"):
        loaded.learn(["a"], ["b"])


def test_a_batch_is_scored_by_one_version_while_another_thread_learns():
    model, probe = Classifier.train(*labelled(400)), labelled(1, seed=3)[0] * 5000
    with ThreadPoolExecutor(1) as pool:
        learning = pool.submit(model.learn, *labelled(4000, 30, seed=4))
        scores = {}
        while not learning.done():
            guesses = model.predict(probe)
            scores.setdefault(guesses.model, set()).update(guesses.score.tolist())
    assert len(learning.result()) == 4000
    assert {len(own) for own in scores.values()} == {1}
