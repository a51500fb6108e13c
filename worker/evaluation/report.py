"""An evaluation as one HTML page that needs no script and no other file."""

from collections import Counter
from importlib.resources import files

from worker.datasets.examples import Examples
from worker.evaluation import charts
from worker.evaluation.markup import Markup, element, table
from worker.evaluation.metrics import Metrics, confusions, headline, precision_by_coverage, reliability
from worker.evaluation.outcomes import Outcomes

_MATRIX_LABELS = 26
_MISTAKES = 25
_EXCERPT_CHARACTERS = 280
_HEAD = Markup(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""
)


def render_report(model_name: str, examples: Examples, outcomes: Outcomes, metrics: Metrics) -> str:
    title = f"Evaluation of {model_name}"
    style = Markup(files(__package__).joinpath("report.css").read_text(encoding="utf-8"))
    figures = (
        element("div", name, element("b", f"{value:.3f}"), element("small", meaning))
        for name, value, meaning in headline(metrics)
    )
    body = element(
        "body",
        element("h1", title),
        element("p", _summary(metrics)),
        element("div", *figures, class_="figures"),
        element("div", *_confidence_sections(outcomes), class_="pair"),
        _matrix_section(outcomes),
        _confused_section(metrics),
        _mistakes_section(examples, outcomes),
        _labels_section(metrics),
    )
    head = element("head", _HEAD, element("title", title), element("style", style))
    return f"<!DOCTYPE html>\n{element('html', head, body, lang='en')}\n"


def _section(heading: str, explanation: str, *content: Markup) -> Markup:
    return element(
        "section",
        element("h2", heading),
        element("p", explanation),
        element("div", *content, class_="scroll"),
    )


def _summary(metrics: Metrics) -> str:
    summary = f"{metrics.examples:,} examples, {len(metrics.labels):,} labels."
    if metrics.abstentions:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in metrics.abstentions.items())
        summary += f" Abstentions: {reasons}."
    if metrics.unknown_labels:
        summary += f" Labels that the model does not have: {', '.join(metrics.unknown_labels)}."
    return summary


def _confidence_sections(outcomes: Outcomes) -> list[Markup]:
    return [
        _section(
            "Reliability",
            "On the dashed line, confidence is honest; below it, too high. Larger dots hold more texts.",
            charts.reliability_plot(reliability(outcomes)),
        ),
        _section(
            "Precision against coverage",
            "A higher minimum confidence trades answers for precision. Point at a dot to see it.",
            charts.coverage_plot(precision_by_coverage(outcomes)),
        ),
    ]


def _matrix_section(outcomes: Outcomes) -> Markup:
    counts = confusions(outcomes)
    mistakes = Counter[int]()
    for (true, given), count in counts.items():
        mistakes.update({label: count * (true != given) for label in (true, given) if label >= 0})
    shown = sorted(
        (label for label, _ in mistakes.most_common(_MATRIX_LABELS)), key=outcomes.labels.__getitem__
    )
    explanation = "Rows are true labels, and columns the labels given."
    if outcomes.multi_label:
        explanation += " A missed label counts under each label that was wrongly given to the same text."
    if len(shown) < len(mistakes):
        explanation += f" Shown: the {len(shown)} labels of {len(mistakes):,} with most mistakes."
    return _section("Confusion matrix", explanation, charts.confusion_matrix(outcomes.labels, shown, counts))


def _confused_section(metrics: Metrics) -> Markup:
    if not metrics.most_confused:
        return Markup()
    rows = [(pair.true, pair.given, pair.count) for pair in metrics.most_confused]
    return _section(
        "Most confused pairs",
        "Labels that are mixed up in both directions may be one category.",
        table(["True", "Given", "Texts"], rows),
    )


def _mistakes_section(examples: Examples, outcomes: Outcomes) -> Markup:
    rows = [
        (
            ", ".join(outcomes.names(outcomes.truth[at])),
            ", ".join(outcomes.names(outcomes.given[at])),
            float(outcomes.confidence[at]),
            _excerpt(examples.texts[at]),
            examples.places[at],
        )
        for at in outcomes.worst_mistakes(_MISTAKES)
    ]
    if not rows:
        return _section("Worst mistakes", "No text got a wrong label.")
    return _section(
        "Worst mistakes",
        "Wrong labels given with the most confidence. Often it is the example's own label that is wrong.",
        table(["True", "Given", "Confidence", "Text", "Where"], rows),
    )


def _labels_section(metrics: Metrics) -> Markup:
    weakest_first = sorted(metrics.labels.items(), key=lambda item: item[1].f_beta)
    rows = [
        (name, scores.precision, scores.recall, scores.f_beta, scores.examples)
        for name, scores in [
            *weakest_first,
            ("(macro average)", metrics.macro),
            ("(micro average)", metrics.micro),
        ]
    ]
    headings = ["Label", "Precision", "Recall", f"F{metrics.beta:g}", "Examples"]
    return _section("Labels", "The weakest come first.", table(headings, rows))


def _excerpt(text: str) -> str:
    return text if len(text) <= _EXCERPT_CHARACTERS else text[:_EXCERPT_CHARACTERS] + "…"
