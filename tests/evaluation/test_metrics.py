"""Figures that can be checked by hand, and a comparison with the textbook's definitions."""

from html.parser import HTMLParser
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from worker.datasets.examples import Examples
from worker.engine.predictions import REASONS
from worker.evaluation.metrics import Confusion, CoveragePoint, Scores, measure, precision_by_coverage
from worker.evaluation.outcomes import Outcomes
from worker.evaluation.report import render_report


def single(rows, labels="abc", threshold=0.5):
    """Rows of (true label, best guess or None, confidence)."""
    best = np.array([-1 if guess is None else labels.index(guess) for _, guess, _ in rows])
    confidence = np.array([row[2] for row in rows])
    reasons = np.where(
        best < 0, REASONS.index("no_text"), (confidence < threshold) * REASONS.index("low_confidence")
    )
    predictions = SimpleNamespace(
        labels=tuple(labels),
        label_index=np.where(reasons, -1, best),
        best_index=best,
        reason_index=reasons,
        confidence=confidence,
        chosen=None,
    )
    return Outcomes.compare(predictions, [(row[0],) for row in rows])


def multiple(rows):
    """Rows of (true labels, given labels), among a, b and c."""
    chosen = np.array([[label in labels for label in "abc"] for _, labels in rows])
    predictions = SimpleNamespace(
        labels=tuple("abc"),
        best_index=chosen.argmax(axis=1),
        reason_index=np.zeros(len(rows), int),
        confidence=np.full(len(rows), 0.5),
        chosen=chosen,
    )
    return Outcomes.compare(predictions, [tuple(true) for true, _ in rows])


ROWS = [
    ("a", "a", 0.95),
    ("A", "a", 0.95),
    ("a", "b", 0.75),
    ("b", "b", 0.75),
    ("b", "b", 0.25),
    ("z", None, 0.0),
]


def test_single_label_figures():
    metrics = measure(single(ROWS))
    assert (metrics.accuracy, metrics.coverage, metrics.accuracy_when_answered) == (3 / 6, 4 / 6, 3 / 4)
    assert metrics.best_guess_accuracy == 4 / 6
    assert metrics.labels == {
        "a": Scores(1, 2 / 3, 0.8, 3),
        "b": Scores(0.5, 0.5, 0.5, 2),
        "z": Scores(0, 0, 0, 1),
    }
    assert metrics.macro.f_beta == pytest.approx(1.3 / 3)
    assert metrics.micro == Scores(3 / 4, 3 / 6, 0.6, 6)
    assert metrics.calibration_error == pytest.approx((2 * 0.05 + 2 * 0.25 + 0.75) / 5)
    assert metrics.abstentions == {"low_confidence": 1, "no_text": 1}
    assert (metrics.unknown_labels, metrics.most_confused) == (["z"], [Confusion("a", "b", 1)])


def test_a_threshold_never_parts_equal_confidences():
    assert precision_by_coverage(single(ROWS)) == [
        CoveragePoint(0.95, 2 / 6, 1),
        CoveragePoint(0.75, 4 / 6, 3 / 4),
        CoveragePoint(0.25, 5 / 6, 4 / 5),
    ]


def test_worst_mistakes_are_the_most_confident_wrong_answers():
    outcomes = single([("a", "b", 0.6), ("a", "a", 0.99), ("a", "c", 0.9), ("a", "b", 0.1)])
    assert outcomes.worst_mistakes(5) == [2, 0]


def test_a_missed_label_is_confused_only_with_one_given_wrongly():
    metrics = measure(multiple([("ab", "ac"), ("ab", "a"), ("a", "ab")]))
    assert metrics.most_confused == [Confusion("b", "c", 1)]


label_sets = st.sets(st.sampled_from("abc"))


@given(st.lists(st.tuples(label_sets, label_sets), min_size=1), st.sampled_from([0.5, 1, 2]))
def test_multi_label_figures_follow_the_definitions(rows, beta):
    def reference(labels):
        decisions = [(label in true, label in chosen) for true, chosen in rows for label in labels]
        hits = decisions.count((True, True))
        if not hits:
            return 0, 0, 0
        precision = hits / (hits + decisions.count((False, True)))
        recall = hits / (hits + decisions.count((True, False)))
        return precision, recall, (1 + beta**2) * precision * recall / (beta**2 * precision + recall)

    metrics = measure(multiple(rows), beta)
    assert set(metrics.labels) == {label for true, chosen in rows for label in true | chosen}
    for labels, scores in [*metrics.labels.items(), ("abc", metrics.micro)]:
        assert (scores.precision, scores.recall, scores.f_beta) == pytest.approx(reference(labels))
    assert metrics.accuracy == sum(true == chosen for true, chosen in rows) / len(rows)


class Page(HTMLParser):
    def __init__(self, outcomes, text="a text"):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        count = len(outcomes.truth)
        examples = Examples([text] * count, places=[text] * count)
        self.feed(render_report(text, examples, outcomes, measure(outcomes)))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


def test_report_is_self_contained_and_users_text_stays_text():
    markup = '"><script src=x></script></title></svg><img src=x onerror=y>'
    page = Page(
        single([(markup, "b", 0.9), ("b", markup, 0.8), (markup + "?", "b", 0.7)], [markup, "b"]), markup
    )
    assert page.tags.count("svg") == 3
    assert not {"script", "img", "link"} & set(page.tags) and not {"src", "href", "onerror"} & page.attributes
    assert markup in page.text


@pytest.mark.parametrize(
    "outcomes", [single([("a", None, 0.0)]), single([("a", "a", 1.0)]), multiple([("", "")])]
)
def test_report_without_mistakes_or_answers(outcomes):
    assert "No text got a wrong label." in Page(outcomes).text


def test_matrix_of_many_labels_shows_those_with_most_mistakes():
    labels = [f"label{number}" for number in range(1000)]
    page = Page(single([*((label, label, 0.9) for label in labels), ("label998", "label999", 0.9)], labels))
    assert "label998 → label999: 1 of 2" in page.text
    assert page.tags.count("rect") < 1000
