"""A model knows what it does not know."""

import random

import numpy as np
import pytest

from tests.engine.samples import labelled, tickets
from worker import Classifier
from worker.engine import modelfile
from worker.engine.copies import first_copies
from worker.engine.method import strength_of
from worker.engine.refined import ordinary
from worker.engine.texts import TextBatch
from worker.errors import ModelError

LOST = [
    "I lost my card",
    "my card was lost or stolen",
    "someone has stolen my card",
    "what do I do about a lost card",
    "I think my wallet and card were stolen",
]
REFUND = [
    "where is my refund",
    "how can I get a refund for this order",
    "I want a refund for my order",
    "the refund has not arrived",
    "can you refund my last order",
]
CHAT = [
    "are you coming to dinner tonight",
    "what is the weather going to be like",
    "I think my sister has a new dog",
    "where is the nearest beach",
    "how can I get better at chess",
    "can you bring some milk for the cake",
    "what do I wear to a wedding",
    "the train was late this morning",
    "I want to learn the piano",
    "my garden needs more rain",
]
# These hardly share a word.
VARIED = {
    "office": "the printer is jammed; VPN keeps dropping; I need a new laptop; wifi is slow upstairs; "
    "install Photoshop please; my monitor flickers; keyboard is broken; no access to the shared drive; "
    "headset has no sound; my computer will not boot",
    "staff": "how many vacation days are left; I need my payslip; request parental leave; I am sick today; "
    "when is the salary review; enrol me in the pension plan; my overtime was not paid; questions about "
    "health insurance; what is my notice period; is there a training budget",
}


def trained(examples):
    return Classifier.train(*examples)


def learned(examples):
    model = Classifier.empty()
    model.learn(*examples)
    return model


def of(**texts):
    return [text for own in texts.values() for text in own], [
        label for label, own in texts.items() for _ in own
    ]


@pytest.mark.parametrize("make", [trained, learned])
def test_common_words_are_no_evidence(make):
    model = make(of(lost=LOST, refund=REFUND))
    # Most of these open with the very words of an example.
    assert [one.reason for one in model.predict(CHAT)].count("unfamiliar") >= 8
    asked = ["my card got stolen on the bus", "still waiting for the refund"]
    assert [one.label for one in model.predict(asked)] == ["lost", "refund"]
    assert all(one.label for one in model.predict(CHAT, min_confidence=0))


@pytest.mark.parametrize("make", [trained, learned])
def test_varied_examples_are_not_taken_for_ordinary_text(make):
    model = make(of(**{label: texts.split("; ") for label, texts in VARIED.items()}))
    assert sum(one.label is None for one in model.predict(CHAT)) >= 9
    asked = ["the printer is out of toner", "where is my payslip"]
    assert [one.label for one in model.predict(asked)] == ["office", "staff"]


def test_a_label_far_below_the_others_takes_ordinary_text_whatever_its_name():
    model = trained(of(lost=LOST, refund=REFUND, rest=CHAT))
    assert model.predict(["are you going to the match"])[0].label == "rest"


def test_a_large_model_goes_by_its_samples_though_each_label_has_few():
    texts, labels = labelled(4000, label_count=200, own_share=0.6, length=6)
    scope = Classifier.train(texts, labels)._calibration.scope
    assert np.mean(scope._samples[scope._samples >= 0] < 1024 * scope.least_matches.max()) < 0.02


@pytest.mark.parametrize("labels", [("login", "disk", "network"), ("normal", "Unknown", "general")])
def test_a_known_code_stands_among_new_words(labels):
    """Also where every label is a catch-all, so that none is held to a level."""
    frames = ["error {} on login", "got {} today", "what is {}", "{} again", "it says {}", "failed with {}"]
    codes = zip(labels, ["E1042", "E2077", "E3310"], strict=True)
    model = trained(of(**{label: [one.format(code) for one in frames] for label, code in codes}))
    assert model._calibration.scope.holds_any_label == ("login" in labels)
    assert model.predict(["Since yesterday morning our printer keeps showing E2077"])[0].label == labels[1]


@pytest.mark.parametrize("make", [trained, learned])
def test_ordinary_text_is_answered_where_it_is_in_scope(make):
    model = make(of(spam=REFUND, ham=CHAT))
    asked = ["are you going to the match", "I think the cat is in the kitchen", "what is on tonight"]
    assert [one.label for one in model.predict(asked)] == ["ham"] * 3


def test_a_learner_is_not_judged_by_its_first_examples():
    """They all matched weakly, since it knew nothing yet."""
    examples, (later, _) = (labelled(600, 10, seed, own_share=0.6, length=6) for seed in (0, 1))
    live = learned(examples)
    assert live._calibration.scope.least_matches.min() > 0.18
    # Its limit for a closer look keeps up with its merits, which grow as it learns.
    strengths = strength_of(live.predict(later).ranking.merits, slice(None))
    assert 0.08 < np.mean(strengths < live._calibration.doubt.sure_strength) < 0.3


def test_a_model_names_its_table_of_ordinary_language():
    assert ordinary.digest() == "093148f4ad17"  # Saved models depend on it.
    header, arrays = modelfile.decode(trained(tickets()).to_bytes())
    header["state"]["ordinary"] = "another"
    with pytest.raises(ModelError, match=r"ordinary language.*upgrade"):
        Classifier.from_bytes(b"".join(modelfile.parts_of(header, arrays)))


def test_near_copies_are_found_under_a_shared_template():
    texts, _ = labelled(200, length=12)
    footer = " this message and all that is attached to it are meant only for the person named" * 3
    copies = [
        f"Ticket {at * 7 + copy}: {text} ref-{'xyz'[copy]}{at:x}{footer}"
        for copy in range(3)
        for at, text in enumerate(texts)
    ]
    cleaned = TextBatch([*copies, "", "alone"]).cleaned(Classifier.empty().rules)
    assert first_copies(cleaned).tolist() == [*range(200)] * 3 + [600, 601]


def test_near_copies_do_not_raise_confidence():
    chance, (texts, _) = random.Random(0), labelled(400, length=12)
    guessed = [chance.choice("abcd") for _ in texts[:200]]
    model = Classifier.train(
        [f"Ticket {chance.randrange(10**5)}: {text}" for text in texts[:200] * 5], guessed * 5
    )
    assert np.mean(model.predict(texts[200:]).confidence) < 0.35
