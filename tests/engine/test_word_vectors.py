"""A model of few examples knows related words. The texts are model-written."""

import functools
import hashlib
import random

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.engine import plain_meanings
from tests.engine.samples import accuracy, cleaned, labelled
from tests.engine.test_kernels import reference_key
from tests.engine.test_scope import CHAT, learned, of, trained
from worker import Classifier
from worker.engine import modelfile
from worker.engine.characters import Rules
from worker.engine.method import Example
from worker.engine.refined import word_vectors
from worker.engine.refined.likeness import NO_MEANINGS, directions_of, likeness_of
from worker.engine.refined.meanings import with_names
from worker.engine.texts import TextBatch
from worker.errors import ModelError

TEAMS = {
    "billing": ["I was charged twice", "please refund my payment", "the invoice is wrong"],
    "bug": ["the app crashes", "an error appears on the screen", "the page freezes"],
    "delivery": ["my parcel has not arrived", "where is my order", "the courier was late"],
}
PARAPHRASES = {
    "You billed me double": "billing",
    "software keeps failing": "bug",
    "shipment delayed": "delivery",
}
TRANSLATIONS = {
    "Ma facture est fausse": "billing",
    "应用程序崩溃了": "bug",
    "Mein Paket ist nicht angekommen": "delivery",
}
YORUBA = {
    "owó": ["Wọ́n yọ owó lẹ́ẹ̀mejì nínú àpò mi", "Ẹ jọ̀wọ́ ẹ dá owó mi padà"],
    "ẹrù": ["Ẹrù mi kò tíì dé ilé", "Níbo ni ẹrù tí mo rà wà"],
}


def share_of(model):
    return model._profiles.learner.meanings.share


@pytest.fixture(scope="module")
def stored():
    with np.load(word_vectors.TABLE_FILE) as file:
        return dict(file)


@pytest.mark.parametrize("make", [trained, learned])
def test_paraphrases_and_other_languages_get_their_labels(make):
    model, asked = make(of(**TEAMS)), PARAPHRASES | TRANSLATIONS
    assert not set(" ".join(PARAPHRASES).split()) & set(" ".join(of(**TEAMS)[0]).split())
    assert [one.label for one in model.predict(asked)] == list(asked.values())
    assert sum(one.reason == "unfamiliar" for one in model.predict(CHAT)) >= 8
    assert "% of the match" in model.info().settings["word vectors"]


def test_explain_marks_a_word_that_no_example_had():
    text = "so the shipment is what I ask about"
    explanation = trained(of(**TEAMS)).explain(text)
    strongest = max(explanation.spans, key=lambda span: span.weight)
    assert (explanation.label, text[strongest.start : strongest.end]) == ("delivery", "shipment")


def test_evidence_adds_up_to_the_lead():
    model, text = trained(of(**TEAMS)), "the invoice for my shipment is late"
    ranking = model.predict([text]).ranking
    evidence = model._profiles.evidence(
        TextBatch([text]).cleaned(model.rules), *ranking.labels[0], model._calibration.doubt
    )
    lead = (ranking.merits[0, 0] - ranking.merits[0, 1]) / (1 - share_of(model))
    assert evidence.weights.sum() == pytest.approx(lead, abs=0.02)


@pytest.mark.parametrize("make", [trained, learned])
def test_a_name_counts_as_an_example_unless_names_say_nothing(make):
    examples = ["a striker scored twice", "shares fell sharply", "add salt and stir"]
    names = ["Sports", "stockMarket", "cooking_recipes"]
    assert [one.label for one in make((examples, names)).predict(["tennis", "investors", "cuisine"])] == names
    misleading = make((examples, ["cooking", "sports", "market"]))
    assert misleading.predict(["the goalkeeper"], min_confidence=0)[0].label == "cooking"


@pytest.mark.parametrize("make", [trained, learned])
def test_a_language_that_the_table_lacks_goes_by_its_ngrams(make):
    model, asked = make(of(**YORUBA)), ["Ẹ dá owó náà padà fún mi", "Ẹrù náà kò tíì dé"]
    without = model.copy()
    without._profiles.learner.meanings = None
    assert [one.label for one in model.predict(asked)] == list(YORUBA)
    assert model.predict(asked).confidence == pytest.approx(without.predict(asked).confidence, abs=0.05)


@pytest.mark.parametrize("make", [trained, learned])
def test_word_vectors_are_dropped_where_they_do_not_help(make):
    """Here the label goes by one word among others that mean far more."""
    chance, subjects = random.Random(0), " ".join([*CHAT, *of(**TEAMS)[0]]).split()
    labels = [chance.choice(["the", "a", "some"]) for _ in range(1600)]
    texts = [
        " ".join([label, *chance.sample([word for word in subjects if len(word) > 4], 4)]) for label in labels
    ]
    model = make((texts[:1500], labels[:1500]))
    assert model.info().settings["word vectors"] == "not used"
    assert accuracy(model, texts[1500:], labels[1500:]) == 1


def test_labels_that_are_not_about_meaning_get_all_the_ngrams_instead():
    languages = {
        "a": "the house is old; the dog is hungry; the train is late; the water is cold; the book is new",
        "b": "das Haus ist alt; der Hund ist hungrig; der Zug ist spät; das Wasser ist kalt; das Buch ist da",
        "c": "la casa es vieja; el perro es grande; el tren es lento; el agua es fría; el libro es nuevo",
    }
    model = trained(of(**{label: texts.split("; ") for label, texts in languages.items()}))
    assert model.info().settings["word vectors"] == "not used"
    assert "sliding" in model.info().settings and "sliding" not in trained(of(**TEAMS)).info().settings


def test_a_sample_of_the_examples_may_lack_a_label():
    examples = [Example((0,), 1, names=("cats",)), Example((2,), 2, names=("dogs",))]
    assert with_names(NO_MEANINGS, examples, 4).any(axis=1).tolist() == [True, False, True, False]


def test_an_empty_model_takes_an_example_without_a_label():
    assert Classifier.empty(multi_label=True).learn(["hello there"], [[]])[0].outcome == "learned"


def test_a_long_text_is_mended_too():
    text = "ye5terday we wr0te to you ab0ut th1s and n0body an5wered, so here it is aga1n: "
    text += "the 1nv0ice y0u sent me is wr0ng, plea5e refvnd it"
    assert trained(of(**TEAMS)).predict([text])[0].label == "billing"


def test_they_count_for_less_as_examples_grow():
    shares = [share_of(trained(labelled(4 * each))) for each in (1, 10, 100)]
    assert shares[0] == 0.8 and shares == sorted(set(shares), reverse=True)


def test_a_correction_takes_its_meaning_back_and_wins_against_the_others():
    model, text = trained(of(**TEAMS)), "the invoice was charged wrongly"
    never_wrong = model.copy()
    for label in "bug", "delivery":
        model.learn([text], [label], ids=["t"])
        assert model.predict([text])[0].label == label
    never_wrong.learn([text], ["delivery"])
    assert np.array_equal(*(one._profiles.learner.meanings.sums for one in (model, never_wrong)))


def test_the_model_does_not_depend_on_how_lessons_are_cut_or_saved():
    chance = random.Random(0)
    labels = chance.choices(list(TEAMS), k=150)
    texts = [f"{chance.choice(TEAMS[label])} {chance.choice(CHAT)}" for label in labels]
    whole, cut = learned((texts, labels)), Classifier.empty()
    for start in range(0, len(texts), 7):
        cut = Classifier.from_bytes(cut.to_bytes())
        cut.learn(texts[start : start + 7], labels[start : start + 7])
    assert whole._profiles.learner.meanings.record.any()
    assert cut.to_bytes() == whole.to_bytes()
    assert cut.predict(PARAPHRASES) == whole.predict(PARAPHRASES)


def test_a_model_names_its_table(stored):
    # Saved models depend on it.
    assert hashlib.sha256(b"".join(map(bytes, stored.values()))).hexdigest()[:12] == word_vectors.DIGEST
    header, arrays = modelfile.decode(trained(of(**TEAMS)).to_bytes())
    header["state"]["word_vectors"] = "another"
    with pytest.raises(ModelError, match=r"word vectors.*upgrade"):
        Classifier.from_bytes(b"".join(modelfile.parts_of(header, arrays)))


def test_the_table_is_small():
    assert word_vectors.TABLE_FILE.stat().st_size <= 20e6
    assert sum(part.base.nbytes for part in word_vectors.table()[:2]) <= 40e6


@given(
    st.lists(
        st.sampled_from(["the", "card", "re", "ü", "ing", "qx", "7", "банк", "中", "文", " ", " "]),
        max_size=30,
    )
)
@example(["payment "] * 127 + ["unbelievable"])
@example(["中文"] * 600)
def test_meanings_match_the_plain_twin(stored, parts):
    def vector_of(piece):
        (rows,) = np.nonzero(stored["keys"] == reference_key(piece, 0))
        if len(rows):
            codes = stored["codes"][rows[0]].astype(int)
            return (2 * np.hstack([codes % 16, codes // 16]) - 15) * int(stored["weights"][rows[0]])
        return None

    text = "".join(parts)
    (found,) = word_vectors.meanings_of(TextBatch([text]).cleaned(Rules("words")))
    assert found == pytest.approx(plain_meanings.meaning(cleaned(text), functools.cache(vector_of)), abs=0.51)


@pytest.mark.parametrize("label_count", [2, 5, 70])
@pytest.mark.parametrize("agreement", [0, 0.1, 2])
def test_likeness_matches_the_plain_twin(label_count, agreement):
    chance = np.random.default_rng(label_count)
    subjects = chance.normal(0, 12, (label_count, 128)) + chance.normal(0, 8, 128)
    examples = [(one + chance.normal(0, 16, (chance.integers(1, 9), 128))).round() for one in subjects]
    names = (agreement * subjects / 2 + chance.normal(0, 16, subjects.shape)).astype(np.int8)
    sums = np.array([[*own.sum(axis=0), len(own)] for own in examples], np.int64)
    asked = np.vstack(examples).astype(np.int8)
    found = likeness_of(directions_of(sums, names, 1.0), asked)
    for values, expected in zip(
        found[:2], plain_meanings.likeness(examples, names.astype(float), asked), strict=True
    ):
        assert values == pytest.approx(expected, abs=0.02)
