import string

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.engine.samples import tickets
from worker import Classifier
from worker.engine.texts import TextBatch

FOREIGN = {"Überweisung zurückgebucht": "de", "платёж отклонён банком": "ru", "error e4012": "code"}


@pytest.fixture(scope="module", params=["trained", "learned"])
def model(request):
    texts, labels = tickets()
    examples = [*texts, *FOREIGN], [*labels, *FOREIGN.values()]
    if request.param == "trained":
        return Classifier.train(*examples)
    learner = Classifier.empty()
    learner.learn(*examples)
    return Classifier.from_bytes(learner.to_bytes())


def mended(model, texts):
    method, cleaned = model._profiles, TextBatch(texts).cleaned(model.rules)
    read = [cleaned.string(*cleaned.bounds[i : i + 2]).strip() for i in range(len(texts))]
    rows, changed, origins = method.mend(cleaned, np.zeros((len(texts), 2)), np.inf)
    assert len(origins) == len(changed.chars) and (np.diff(origins) >= 0).all()
    for i, row in enumerate(rows):
        read[row] = changed.string(*changed.bounds[i : i + 2]).strip()
    return read


def test_every_single_slip_is_read_as_the_word(model):
    word = "subscription"
    cuts = [(word[:at], word[at:]) for at in range(len(word) + 1)]
    slips = {
        head + letter + rest
        for head, tail in cuts
        for letter in ["", *string.ascii_lowercase]
        for rest in (tail, tail[1:])
    }
    slips |= {head + tail[1] + tail[0] + tail[2:] for head, tail in cuts[:-2]}
    assert [
        read for read in mended(model, sorted(slips - {"subscriptions"})) if word not in read.split()
    ] == []


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("pa55w0rd", "password"),
        ("payrnent cleclinecl", "payment declined"),
        ("paaaarcel pleeeeease", "parcel please"),
        ("mycardpayment", "my card payment"),
        ("uberweisung", "überweisung"),
        ("платж отклнён", "платёж отклонён"),
    ],
)
def test_other_noise_is_undone(model, typed, meant):
    assert mended(model, [typed]) == [meant]


@pytest.mark.parametrize("text", ["the cart is hard", "error e4013", "4711", "退款 快递"])
def test_real_words_and_codes_are_left_alone(model, text):
    assert mended(model, [text]) == [text]


def test_no_english_word_is_crowded_out_of_the_table(model):
    words = "bill firms farmer prime finance values admits figures meteor celebrated unsolicited astronomers"
    assert mended(model, words.split()) == words.split()


def test_a_misspelt_text_gets_its_label_and_its_words_are_marked(model):
    text = "so: Pssaword resett, accuont lokced"
    explanation = model.explain(text)
    assert explanation.prediction.label == "login"
    assert {"resett", "accuont", "lokced"} <= {
        text[span.start : span.end] for span in explanation.spans if span.weight > 0
    }


@given(st.lists(st.text("acdlmnrvy01 пл中", max_size=90), max_size=5))
def test_any_text_stays_single_spaced_whatever_its_neighbours(model, texts):
    together = mended(model, texts)
    assert together == [mended(model, [text])[0] for text in texts]
    assert not any("  " in text for text in together)
