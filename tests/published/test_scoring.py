from collections import Counter

import numpy as np
import pytest

from tests.published import reference
from worker import Classifier
from worker.engine.characters import Rules
from worker.engine.method import ANY_DOUBT
from worker.engine.published import grams
from worker.engine.published.index import Index
from worker.engine.texts import TextBatch
from worker.errors import UsageError

METHODS = ["chi2", "rank"]
TEXTS, LABELS = reference.corpus(1, 200)
QUERIES = [*reference.corpus(2, 30)[0], "a", "zz", "c " * 300 + "de", " ".join(TEXTS)]
SUPPORT = {
    "billing": [
        "my card was charged twice",
        "please refund the payment",
        "the invoice is wrong",
        "why this charge",
    ],
    "bug": [
        "the app crashes on start",
        "an error on every screen",
        "the page will not load",
        "it crashed again",
    ],
    "login": [
        "i forgot my password",
        "cannot log in to my account",
        "reset the password",
        "my account is locked",
    ],
}


def support_model(method):
    pairs = [(text, label) for label, texts in SUPPORT.items() for text in texts]
    return Classifier.train(*zip(*pairs, strict=True), method=method)


def all_scores(model, texts):
    predictions = model.predict(texts, min_confidence=0, top=len(model.labels))
    return [{candidate.label: candidate.score for candidate in one.top} for one in predictions]


@pytest.mark.parametrize("idf", ["categories", "printed", "weighted"])
@pytest.mark.parametrize(("lengths", "size"), [((5,), 40), ((1, 2, 3, 6), 300), ((2,), 1), ((3, 4), 100_000)])
def test_chi2_gives_the_reference_cosines(idf, lengths, size):
    model = Classifier.train(TEXTS, LABELS, method="chi2", ngrams=lengths, profile_size=size, idf=idf)
    expected = reference.chi2(TEXTS, LABELS, lengths, size, idf)
    for text, scores in zip(QUERIES, all_scores(model, QUERIES), strict=True):
        assert scores == pytest.approx(expected(text), abs=2e-5)
        assert list(scores.values()) == sorted(scores.values(), reverse=True)


@pytest.mark.parametrize(
    ("lengths", "size", "skip", "labels"),
    [((1, 2, 3, 4, 5), 300, 0, 4), ((2, 6), 25, 10, 4), ((1, 3), 60, 0, 40), ((1, 2, 4), 40_000, 0, 4)],
)
def test_rank_gives_the_reference_distances(lengths, size, skip, labels):
    examples = reference.corpus(1, 200, labels)
    model = Classifier.train(*examples, method="rank", ngrams=lengths, profile_size=size, skip_ranks=skip)
    expected = reference.rank(*examples, lengths, size, skip)
    for text, scores in zip(QUERIES, all_scores(model, QUERIES), strict=True):
        assert scores == expected(text)
        assert list(scores.values()) == sorted(scores.values())


def test_words_are_padded_as_in_the_paper():
    cleaned = TextBatch(["TEXT"]).cleaned(Rules("letters"))
    keys, _ = grams.occurrences(cleaned, grams.Recipe.uniform("padded words", (3,)))
    assert grams.to_strings(keys) == [" te", "tex", "ext", "xt ", "t  "]


@pytest.mark.parametrize("text", QUERIES[:8])
def test_unpadded_words_give_the_reference_ngrams(text):
    cleaned, recipe = TextBatch([text]).cleaned(Rules("letters")), grams.Recipe.uniform("words", (1, 2, 5))
    expected = reference.word_grams(text, recipe.lengths, padded=False)
    assert Counter(grams.to_strings(grams.occurrences(cleaned, recipe).keys)) == expected
    assert (
        grams.to_strings(grams.commonest(cleaned, recipe, 0, 30).keys) == reference.best_first(expected)[:30]
    )


@pytest.mark.parametrize("width", [1, 2])
def test_the_index_tells_apart_keys_that_share_slots(width):
    keys = np.random.default_rng(0).integers(0, 150 if width == 2 else 20_000, (30_000, width))
    index, numbers = Index(width), {}
    added = [numbers.setdefault(tuple(key), len(numbers)) for key in keys[:9_000].tolist()]
    assert index.add(keys[:9_000]).tolist() == added
    assert index.find(keys).tolist() == [numbers.get(tuple(key), -1) for key in keys.tolist()]


@pytest.mark.parametrize("method", METHODS)
def test_batches_threads_and_single_texts_agree(method):
    model = Classifier.train(*reference.corpus(1, 1_000, labels=200), method=method)
    texts = ["", *reference.corpus(3, 2_000)[0]]
    together = model.predict(texts, threads=2)
    assert together[::97] == [model.predict([text])[0] for text in texts[::97]]
    assert together[0].reason == "no_text"


@pytest.mark.parametrize("method", METHODS)
def test_a_dozen_examples_are_usable_and_not_sure_of_nonsense(method):
    model = support_model(method)
    texts = [
        "refund my payment",
        "the app crashed",
        "forgot the password",
        "qxzv wkjh bnmp",
        "Привет, мир",
        "42",
    ]
    assert [one.label for one in model.predict(texts)] == ["billing", "bug", "login", None, None, None]
    assert model.predict(["refund my payment"], labels=["bug", "login"]).best_index[0] in (1, 2)


@pytest.mark.parametrize("method", METHODS)
def test_short_chinese_texts_need_no_options(method):
    model = Classifier.train(
        ["股票市场今天大涨", "银行利率下调", "足球比赛今晚开始", "篮球队赢了比赛"],
        list("ffss"),
        method=method,
    )
    assert [one.label for one in model.predict(["股票下跌", "足球队"], min_confidence=0)] == ["f", "s"]


@pytest.mark.parametrize("method", METHODS)
def test_a_text_can_have_several_labels(method):
    rng = np.random.default_rng(0)
    words = {
        "fruit": ["apple", "mango", "grape"],
        "tool": ["hammer", "drill", "wrench"],
        "pet": ["kitten", "puppy"],
    }
    labels = [rng.choice(list(words), rng.integers(1, 3), replace=False).tolist() for _ in range(400)]
    texts = [" ".join(rng.choice(words[label]) for label in own for _ in range(4)) for own in labels]
    model = Classifier.train(texts, labels, method=method, multi_label=True)
    both, one = model.predict(
        ["apple grape mango apple puppy kitten puppy kitten", "drill hammer wrench drill"]
    )
    assert (set(both.labels), one.labels) == ({"fruit", "pet"}, ("tool",))


@pytest.mark.parametrize("method", METHODS)
def test_explain_marks_the_deciding_word(method):
    text = "Hello, so: PASSWORD trouble"
    explanation = support_model(method).explain(text)
    start, end, weight = max(explanation.spans, key=lambda span: span.weight)
    assert (explanation.label, text[start:end].strip()) == ("login", "PASSWORD")
    assert weight > 0.5


@pytest.mark.parametrize("method", METHODS)
def test_votes_add_up_to_the_closeness(method):
    profiles = Classifier.train(TEXTS, LABELS, method=method, profile_size=50)._profiles
    text = TextBatch([" ".join(TEXTS[:5])]).cleaned(profiles.RULES)
    keys, bounds = profiles.describe(text)
    closeness = profiles.compare(profiles.current, keys, profiles.current.index.find(keys), bounds)[0][0]
    votes = np.array([profiles.evidence(text, label, -1, ANY_DOUBT).weights.sum() for label in range(4)])
    assert votes / votes.sum() == pytest.approx(closeness / closeness.sum())


def test_info_shows_leading_ngrams_and_the_nearest_profiles():
    texts = ["wheat wheat grain", "wheat grain grain", "crude crude oil"]
    info = Classifier.train(texts, ["wheat", "grain", "oil"], method="chi2", ngrams=[5]).info(leading=3)
    assert info.profiles[1].leading == [" crud", "crude", "rude "]
    assert info.nearest[0][:2] == ("grain", "wheat") and info.nearest[1][2] == 0
    ranked = Classifier.train(TEXTS, LABELS, method="rank", profile_size=20).info(leading=30).profiles[0]
    counts = reference.by_label(TEXTS, LABELS, reference.word_grams, range(1, 6))["label0"]
    assert (ranked.ngram_count, ranked.leading) == (20, reference.best_first(counts)[:20])


@pytest.mark.parametrize(
    ("method", "options", "cause"),
    [
        ("chi2", {"ngrams": [7]}, "from 1 to 6"),
        ("rank", {"ngrams": [0, 2]}, "from 1 to 6"),
        ("chi2", {"profile_size": 0}, "--profile-size runs"),
        ("chi2", {"skip_ranks": 5}, "for the rank method"),
        ("chi2", {"idf": "other"}, "one of categories"),
        ("rank", {"idf": "printed"}, "for the chi2 method"),
        ("rank", {"skip_ranks": -1}, "--skip-ranks runs"),
    ],
)
def test_an_option_that_cannot_apply_is_refused(method, options, cause):
    with pytest.raises(UsageError, match=cause):
        Classifier.train(TEXTS, LABELS, method=method, **options)
